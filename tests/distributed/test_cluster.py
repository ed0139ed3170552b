"""Fits on a real cluster of worker processes, on the loopback address."""

import os
import signal
import time
from contextlib import contextmanager
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from distributed.sizeof import safe_sizeof
from numpy.testing import assert_array_equal
from partitioned import budgeted, coarse_frame, forked_workers, partitioned
from sklearn.base import clone
from support import assert_identical, param, saved

import fasttree as ft
from fasttree._distributed.cluster import RemoteCluster
from fasttree._distributed.resident import ResidentShard, _ask_resident_shards
from fasttree._distributed.shard_set import ShardSet
from fasttree.dask import fit, predict

# A worker that is killed leaves its sockets open.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

BOOSTER = ft.HistGradientBoostingRegressor(
    max_iter=2, max_depth=3, early_stopping=True, scoring="r2", random_state=0
)
MODELS = [
    param(ft.DecisionTreeRegressor(min_samples_leaf=4), long=True),
    ft.RandomForestRegressor(2, min_samples_leaf=20, random_state=0),
    param(BOOSTER, long=True),
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        forked_workers(),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def on_each_fetch(hook, methods=("_fetch", "call_workers")):
    """Call `hook(number, results)` whenever results of tasks or direct calls reach the driver."""
    numbers = iter(range(10**9))

    def watched(method):
        def call(*arguments):
            results = method(*arguments)
            if results:
                hook(next(numbers), results)
            return results

        return call

    patches = {name: watched(getattr(RemoteCluster, name)) for name in methods}
    with mock.patch.multiple(RemoteCluster, **patches):
        yield


def on_each_direct_call(hook):
    return on_each_fetch(hook, ["call_workers"])


def test_arrays_reach_tasks_and_the_driver_aligned(client):
    def odd_sizes():
        return [np.zeros(size, dtype) for size in range(1, 9) for dtype in (np.uint8, np.int64)]

    def are_aligned(arrays):
        return all(array.flags.aligned for array in arrays)

    with RemoteCluster(client) as cluster:
        tasks = [cluster.task(are_aligned, odd_sizes()), cluster.task(odd_sizes)]
        on_worker, fetched = cluster.run([], tasks)[1]
    assert on_worker
    assert are_aligned(fetched)


def test_workers_without_a_shard_do_not_log_direct_calls(client):
    with RemoteCluster(client) as cluster:
        assert cluster.call_workers(_ask_resident_shards, [], 0, [], []) == [{}, {}]
    assert "_ask_resident_shards" not in str(client.get_worker_logs())


def keys_left(client):
    for _ in range(100):
        held = client.run(lambda dask_worker: list(dask_worker.data))
        keys = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        if not (keys := keys + [key for own in held.values() for key in own]):
            break
        time.sleep(0.1)
    return keys


def test_the_current_client_grows_the_local_tree_and_predicts(client):
    X, y = coarse_frame("gini")
    fetches = []
    with budgeted("subtrees"), on_each_fetch(lambda number, _: fetches.append(number)):
        model = fit(ft.DecisionTreeClassifier(), partitioned(X), partitioned(y))
    assert fetches
    assert_identical(model, ft.DecisionTreeClassifier().fit(X, y))
    assert_array_equal(predict(model, partitioned(X)).compute(), y)
    assert keys_left(client) == []


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_killing_a_worker_changes_nothing(client, model):
    X, y = coarse_frame("squared_error")
    killed = []

    def kill(number, _results):
        if number == 6:
            held = client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()))
            killed.append(max(held.values())[1])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    with budgeted("subtrees"):
        expected = fit(clone(model), partitioned(X), y, client=client)
        with on_each_fetch(kill):
            found = fit(clone(model), partitioned(X), y, client=client)
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
    assert saved(found) == saved(expected)


def test_direct_calls_give_the_booster_of_tasks_and_leave_nothing_behind(client):
    X, y = coarse_frame("gini", n_classes=3)
    model = ft.HistGradientBoostingClassifier(
        max_iter=2, max_depth=3, early_stopping=True, random_state=0
    )
    with mock.patch.object(ShardSet, "make_resident"):
        expected = fit(clone(model), partitioned(X), y)
    n_answered = []
    with on_each_direct_call(lambda _, results: n_answered.append(sum(map(len, results)))):
        assert saved(fit(model, partitioned(X), y)) == saved(expected)
    assert len(n_answered) > 10
    assert len(set(n_answered)) == 1
    assert "_ask_resident_shards" not in str(client.get_worker_logs())
    assert keys_left(client) == []


def spill_everything(dask_worker):
    while dask_worker.data.fast:
        dask_worker.data.evict()


def die_in_next_direct_call(dask_worker):
    def die(*_):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    for held in dask_worker.data.values():
        if isinstance(held, ResidentShard):
            held.ask = die


@pytest.mark.parametrize("accident", [spill_everything, die_in_next_direct_call])
def test_tasks_take_over_when_a_resident_state_is_lost(client, accident):
    X, y = coarse_frame("squared_error")
    model, calls = ft.HistGradientBoostingRegressor(max_iter=2, max_depth=3), []

    def strike(number, _results):
        calls.append(number)
        if number == 8:  # in the second tree
            client.run(accident)

    expected = fit(clone(model), partitioned(X), y)
    with on_each_direct_call(strike):
        assert saved(fit(model, partitioned(X), y)) == saved(expected)
    client.wait_for_workers(2)
    assert calls[-1] <= 9


@pytest.mark.parametrize("moment", [0, 1, 4])
def test_an_interrupted_fit_frees_its_memory_and_leaves_the_data(client, moment):
    X, y = coarse_frame("squared_error")
    kept = partitioned(X[["tenths", "missing"]].to_numpy()).persist()
    wait(kept)

    def interrupt(number, _results):
        if number == moment:
            raise KeyboardInterrupt

    with on_each_fetch(interrupt), pytest.raises(KeyboardInterrupt) as caught:
        fit(ft.HistGradientBoostingRegressor(), kept, y)
    assert kept.sum().compute() != 0
    client.cancel(kept)
    assert keys_left(client) == []
    assert caught.traceback  # which still holds the frames of the fit


def test_an_error_on_a_worker_reaches_the_caller_and_frees_the_memory(client):
    X, y = coarse_frame("squared_error")
    with pytest.raises(ValueError, match="y contains NaN") as caught:
        fit(ft.DecisionTreeRegressor(), partitioned(X), np.where(y > 3, np.nan, y))
    assert keys_left(client) == []
    assert "partition 6" in caught.value.__notes__[0]


def test_what_reaches_the_driver_does_not_grow_with_the_rows(client):
    def bytes_for(n_rows):
        X, sizes = da.random.default_rng(0).normal(size=(n_rows, 4), chunks=(n_rows // 4, 4)), []
        with on_each_fetch(lambda _, results: sizes.append(safe_sizeof(results))):
            fit(ft.DecisionTreeClassifier(max_depth=3), X, X[:, 0] * X[:, 1] > X[:, 2])
        return sum(sizes)

    assert bytes_for(1_000_000) < 1.2 * bytes_for(100_000) < 300_000


def test_inputs_that_are_partitioned_differently_leave_no_error_in_the_logs(client):
    def errors():
        logs = client.get_worker_logs().values()
        return [line for log in logs for level, line in log if level == "ERROR"]

    X, y = coarse_frame("gini")
    before = errors()
    model = fit(
        ft.DecisionTreeClassifier(), partitioned(X, (100,)), partitioned(pd.Series(y), (200,))
    )
    assert_identical(model, ft.DecisionTreeClassifier().fit(X, y))
    assert errors() == before
