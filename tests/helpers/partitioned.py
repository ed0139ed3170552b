"""Partitioned tables, and memory budgets that force each strategy of a fit on Dask."""

import sys
from contextlib import contextmanager
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed.utils import get_mp_context
from support import REGRESSION

from fasttree._distributed import budget

BUDGETS = {
    "histograms": {"subtree_bytes": 1},
    "subtrees": {"subtree_bytes": 3000},
    "cramped": {
        "subtree_bytes": 1500,
        "histogram_bytes": 1,
        "cached_bytes": 0,
        "shard_bytes": 80_000,
    },
    "default": {},
}

UNEVEN = (0, 3, 250, 0, 1, 146)


def budgeted(name):
    return mock.patch.object(budget, "BUDGET", budget.BUDGET._replace(**BUDGETS[name], fan_in=3))


@contextmanager
def forked_workers():
    """On Linux, fork a cluster's workers from a process that has made the slow imports."""
    method = "forkserver" if sys.platform == "linux" else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        if method == "forkserver":
            modules = ["distributed", "dask.dataframe", "fasttree.dask"]
            get_mp_context().set_forkserver_preload(modules)
        yield


def partitioned(data, sizes=UNEVEN):
    """Return a Dask collection with partitions of the given sizes, and one for the other rows."""
    sizes = (*sizes, len(data) - sum(sizes))
    if isinstance(data, np.ndarray):
        return da.from_array(data, (sizes, *data.shape[1:]))
    ends = np.cumsum(sizes)
    parts = [dask.delayed(data.iloc[end - n : end]) for n, end in zip(sizes, ends, strict=True)]
    return dd.from_delayed(parts, meta=data.iloc[:0], verify_meta=False)


def coarse_frame(criterion, n_rows=600, seed=0, n_classes=4):
    """Return a table with a bin for every value.

    It is sorted by target, so its partitions lack some classes and categories.
    """
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(8, n_rows))
    signal = normal.T @ rng.uniform(0.3, 1, 8) + rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "constant": 7.0,
            "tenths": normal[0].round(1),
            "missing": np.where(normal[0] + normal[1] > 1, np.nan, (normal[2] * 3).round()),
            "flag": normal[3] > 0,
            "far": 10**15 + (normal[4] * 9).astype(int),
            "few": np.array(["ash", "elm", "oak", "yew", None])[(signal // 2).astype(int) % 5],
            "many": [f"level {int(x * 12)}" for x in normal[5]],
            "wide": [f"id {x}" for x in rng.integers(400, size=n_rows) * (normal[6] > -1)],
            "size": pd.cut(normal[7], 4, labels=["S", "M", "L", "XL"]),
            "day": np.datetime64("2020-01-01") + (normal[1] * 5).astype("m8[D]"),
            "empty": np.nan,
        }
    )
    order = signal.argsort()
    frame, signal = frame.iloc[order].reset_index(drop=True), signal[order]
    if criterion in REGRESSION:
        return frame, (np.maximum(signal, 0) if criterion == "poisson" else signal).round(1)
    return frame, np.array(list("abcdef"))[np.arange(n_rows) * n_classes // n_rows]
