"""Fits on a cluster of one-thread worker processes, beside `xgboost.dask`."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import fasttree
from bench.measure import first_call, interleaved
from bench.report import Report, duration, megabytes

_PARTITION_ROWS = 250_000
_SIZES = {
    "A tree of depth 8": {"max_depth": 8},
    "Boosting": {"max_leaf_nodes": 31, "l2_regularization": 1.0, "early_stopping": False},
}
_XGBOOST_SIZES = {
    "A tree of depth 8": {"n_estimators": 1, "max_depth": 8, "learning_rate": 1.0},
    "Boosting": {
        "grow_policy": "lossguide",
        "max_leaves": 31,
        "max_depth": 0,
        "learning_rate": 0.1,
    },
}


@contextmanager
def _cluster(n_workers: int, **options: Any) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, local_directory=folder, **loopback, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _targets(X: np.ndarray, classes: bool) -> np.ndarray:
    """The last column is the noise, and no model sees it."""
    y = X[:, 0] * X[:, 1] + X[:, 2:10] @ np.linspace(1, 0.2, 8) + X[:, -1]
    return y > 0 if classes else y


def _table(n_rows: int, classes: bool, dtype: Any, seed: int = 0) -> tuple[Any, Any]:
    import dask.array as da

    chunks = (_PARTITION_ROWS, -1)
    normal = da.random.default_rng(seed).standard_normal((n_rows, 33), chunks, dtype=dtype)
    y = normal.map_blocks(_targets, classes, drop_axis=1, dtype=bool if classes else float)
    return normal[:, :-1].map_blocks(np.ascontiguousarray), y


def _ours(work: str, classes: bool, X: Any, y: Any) -> Callable[[], Any]:
    from fasttree.dask import fit

    family = "HistGradientBoosting" if work == "Boosting" else "DecisionTree"
    kind = getattr(fasttree, family + ("Classifier" if classes else "Regressor"))
    return lambda: fit(kind(**_SIZES[work]), X, y)


def _xgboost(work: str, classes: bool, X: Any, y: Any) -> Callable[[], Any]:
    from xgboost import dask as peer
    from xgboost.collective import Config

    kind = peer.DaskXGBClassifier if classes else peer.DaskXGBRegressor
    settings = {"max_bin": 255, "n_jobs": 1, "coll_cfg": Config(tracker_host_ip="127.0.0.1")}
    return lambda: kind(**settings, **_XGBOOST_SIZES[work]).fit(X, y)


def _score(model: Any, classes: bool) -> str:
    """Return the accuracy, or R squared."""
    X, y = (each.compute() for each in _table(100_000, classes, np.float32, seed=1))
    if hasattr(model, "get_booster"):
        predicted = model.get_booster().inplace_predict(X)
    else:
        predicted = model.predict(X)
    return (
        f"{np.mean((predicted > 0.5) == y) if classes else 1 - np.var(predicted - y) / y.var():.4f}"
    )


def speed(n_rows: int, works: tuple[str, ...] = tuple(_SIZES)) -> None:
    """The table is float32, and in the workers' memory before the clock starts."""
    from distributed import wait

    headings = ["One worker", "Two", "Ratio", "Score", "xgboost.dask", "Score", "Ratio"]
    report = Report(f"Dask, {n_rows:,} x 32", ["Work", *headings])
    for classes in (True, False):
        runs = {}
        for n_workers in (1, 2):
            with _cluster(n_workers) as client:
                X, y = client.persist(_table(n_rows, classes, np.float32))
                wait([X, y])
                for work in works:
                    fitters = [_ours, _xgboost][:n_workers]
                    runs[work, n_workers] = interleaved([f(work, classes, X, y) for f in fitters])
        for work in works:
            (one,), (two, peer) = runs[work, 1], runs[work, 2]
            report.row(
                [
                    f"{work}, {'classes' if classes else 'regression'}",
                    *(duration(each.seconds) for each in (one, two)),
                    report.ratio("One worker", one.seconds / two.seconds),
                    _score(two.result, classes),
                    duration(peer.seconds),
                    _score(peer.result, classes),
                    report.ratio(work, peer.seconds / two.seconds),
                ]
            )


def beyond_memory(worker_bytes: int = 1_000_000_000) -> None:
    """A float64 table of three times the memory of two workers, made anew at each reading."""
    n_rows = 3 * 2 * worker_bytes // (32 * 8)
    headings = ["Work", "Time", "Score", "Workers lost", "Driver MB"]
    report = Report(f"Dask, {n_rows:,} x 32 float64 on 2 x {megabytes(worker_bytes)} MB", headings)
    for work in _SIZES:
        with _cluster(2, memory_limit=worker_bytes) as client:
            before = set(client.nthreads())
            run = first_call(_ours(work, True, *_table(n_rows, True, np.float64)))
            lost = len(before - set(client.nthreads()))
        cells = [duration(run.seconds), _score(run.result, True), str(lost)]
        report.row([work, *cells, megabytes(run.peak_bytes)])
