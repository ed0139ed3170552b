"""Fits on a cluster of one-thread worker processes, beside `xgboost.dask`."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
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
    "A tree of depth 8": (1, {"max_depth": 8, "eta": 1.0}),
    "Boosting": (100, {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "eta": 0.1}),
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


def _labels(X: np.ndarray) -> np.ndarray:
    """The last column is the noise, and no model sees it."""
    return X[:, 0] * X[:, 1] + X[:, 2:10] @ np.linspace(1, 0.2, 8) + X[:, -1] > 0


def _table(n_rows: int, dtype: Any, seed: int = 0) -> tuple[Any, Any]:
    import dask.array as da

    chunks = (_PARTITION_ROWS, -1)
    normal = da.random.default_rng(seed).standard_normal((n_rows, 33), chunks, dtype=dtype)
    y = normal.map_blocks(_labels, drop_axis=1, dtype=bool)
    return normal[:, :-1].map_blocks(np.ascontiguousarray), y


def _ours(work: str, X: Any, y: Any, n_rounds: int = 100) -> Any:
    from fasttree.dask import fit

    if work == "Boosting":
        return fit(fasttree.HistGradientBoostingClassifier(max_iter=n_rounds, **_SIZES[work]), X, y)
    return fit(fasttree.DecisionTreeClassifier(**_SIZES[work]), X, y)


def _xgboost(client: Any, work: str, X: Any, y: Any) -> Any:
    from xgboost import dask as peer
    from xgboost.collective import Config

    n_rounds, sizes = _XGBOOST_SIZES[work]
    return peer.train(
        client,
        {"objective": "binary:logistic", "max_bin": 255, "nthread": 1, **sizes},
        peer.DaskQuantileDMatrix(client, X, y, max_bin=255),
        n_rounds,
        coll_cfg=Config(tracker_host_ip="127.0.0.1"),
    )["booster"]


def _accuracy(predict: Callable[[np.ndarray], np.ndarray]) -> str:
    X, y = (each.compute() for each in _table(_PARTITION_ROWS, np.float32, seed=1))
    return f"{np.mean((predict(X) > 0.5) == y):.4f}"


def speed(n_rows: int) -> None:
    """The table is float32, and in the workers' memory before the clock starts."""
    from distributed import wait

    runs = {}
    for n_workers in (1, 2):
        with _cluster(n_workers) as client:
            X, y = client.persist(_table(n_rows, np.float32))
            wait([X, y])
            for work in _SIZES:
                calls = [partial(_ours, work, X, y), partial(_xgboost, client, work, X, y)]
                runs[work, n_workers] = interleaved(calls[:n_workers])
    headings = ["One worker", "Two", "Ratio", "Accuracy", "xgboost.dask", "Accuracy", "Ratio"]
    report = Report(f"Dask, {n_rows:,} x 32", ["Work", *headings])
    for work in _SIZES:
        (one,), (two, peer) = runs[work, 1], runs[work, 2]
        report.row(
            [
                work,
                *(duration(each.seconds) for each in (one, two)),
                report.ratio("One worker", one.seconds / two.seconds),
                _accuracy(two.result.predict),
                duration(peer.seconds),
                _accuracy(peer.result.inplace_predict),
                report.ratio(work, peer.seconds / two.seconds),
            ]
        )


def beyond_memory(worker_bytes: int = 1_000_000_000) -> None:
    """A float64 table of three times the memory of two workers, made anew at each reading."""
    n_rows = 3 * 2 * worker_bytes // (32 * 8)
    headings = ["Work", "Time", "Accuracy", "Workers lost", "Driver MB"]
    report = Report(f"Dask, {n_rows:,} x 32 float64 on 2 x {megabytes(worker_bytes)} MB", headings)
    for work in _SIZES:
        with _cluster(2, memory_limit=worker_bytes) as client:
            before = set(client.nthreads())
            run = first_call(partial(_ours, work, *_table(n_rows, np.float64), n_rounds=4))
            lost = len(before - set(client.nthreads()))
        cells = [duration(run.seconds), _accuracy(run.result.predict), str(lost)]
        report.row([work, *cells, megabytes(run.peak_bytes)])
