"""Running out of memory, and giving it all back. The tests need Linux with glibc."""

import ctypes
import gc
import itertools
import platform
import sys
import threading
import weakref
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_apart
from scipy.sparse import csr_array
from support import KINDS, mixed_table, param, saved, small

import fasttree as ft

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc and /proc")

HUNGRY = [
    ft.DecisionTreeClassifier(),
    ft.DecisionTreeRegressor(criterion="absolute_error", max_depth=3),
    ft.DecisionTreeRegressor(splitter="oblique", max_depth=3),
    ft.C45Classifier(min_samples_leaf=500),
    ft.RandomForestClassifier(2, random_state=0),
    ft.HistGradientBoostingClassifier(max_iter=2, random_state=0),
]
M_MMAP_THRESHOLD = -3


@contextmanager
def capped(spare_megabytes):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (spare_megabytes << 20), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def fit_under_rising_caps(step):
    """Each fit runs out at a later point than the last, until one ends."""
    # Otherwise glibc keeps the memory that one fit frees, and the next fit needs none.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 1 << 16)
    X, y = mixed_table("gini", 60_000)
    for model in HUNGRY:
        expected = saved(model.set_params(n_jobs=1).fit(X, y))
        before = saved(model.fit(X[:99], y[:99]))
        for spare in itertools.count(0, step):
            with suppress(MemoryError), capped(spare):
                model.fit(X, y)
                break
            assert saved(model) == before
        assert spare > 1
        assert saved(model) == expected


def fit_with_no_room_for_threads():
    X, y = mixed_table("gini", 60_000)
    threading.stack_size(1 << 29)
    model = ft.RandomForestClassifier(4, n_jobs=3)
    with capped(256), pytest.raises(MemoryError, match="Lower n_jobs"):
        model.fit(X, y)
    assert len(model.fit(X, y)) == 4


@pytest.mark.parametrize("step", [3, param(1, long=True)])
def test_a_fit_under_a_cap_raises_memory_error_and_the_process_goes_on(step):
    assert run_apart(fit_under_rising_caps, step) == ""


def test_no_room_for_threads_is_a_memory_error_too():
    assert run_apart(fit_with_no_room_for_threads) == ""


class MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def in_use():
    """Return the bytes that malloc has allocated, and the number of Python's own small blocks."""
    gc.collect()
    sys._clear_internal_caches()  # they hold a few hundred names, which come and go
    report = ctypes.CDLL(None).mallinfo2
    report.restype = MallocInfo
    counts = report().counts
    return np.array([counts[4] + counts[7], sys.getallocatedblocks()])  # hblkhd and uordblks


def fit_often(n_repeats):
    """Print how much more is in use after each case has been fitted so many times."""
    X, y = mixed_table("gini", 60)
    frame = pd.DataFrame({"size": X[:, 0], "tree": np.resize(["ash", "elm", "oak"], len(X))})
    cases = [(small(kind), X, X[0]) for kind in KINDS] + [
        (ft.DecisionTreeClassifier(missing="surrogate"), frame, [0.5, "oak"]),
        (ft.DecisionTreeClassifier(), csr_array(np.nan_to_num(X)), X[0]),
        (ft.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=5), X, X[0]),
        (ft.DecisionTreeRegressor(splitter="oblique", ccp_alpha=0.01), X, X[0]),
    ]

    def use(n_times):
        for model, table, row in cases * n_times:
            model.fit(table, y).predict(table)
            model.predict_one(row)

    use(30)  # fills the caches of Python and NumPy
    before = in_use()
    use(n_repeats)
    print(*in_use() - before)


@pytest.mark.skipif(not hasattr(ctypes.pythonapi, "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize("n_repeats", [100, param(625, long=True)])
def test_thousands_of_fits_and_predictions_leak_nothing(n_repeats):
    n_bytes, n_blocks = map(int, run_apart(fit_often, n_repeats).split())
    assert n_bytes < n_repeats * 32  # the least that malloc allocates
    assert n_blocks < n_repeats


def fit_on_dask_often():
    """Print how many more bytes are in use after fits that build hundreds of histograms."""
    import dask
    import dask.array as da

    from fasttree.dask import fit

    dask.config.set(scheduler="sync")
    X, y = (da.from_array(each, 200) for each in mixed_table("gini", 400))
    model = ft.HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5)
    fit(model, X, y)
    before = in_use()
    fit(model, X, y)
    print((in_use() - before)[0])


@pytest.mark.skipif(not hasattr(ctypes.pythonapi, "mallinfo2"), reason="needs glibc 2.33")
def test_the_histograms_of_shards_leak_nothing():
    pytest.importorskip("dask")
    assert int(run_apart(fit_on_dask_often)) < 100_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_is_freed_without_the_cycle_collector(kind):
    model = small(kind).fit(*mixed_table("gini", 60))
    model.predict_one([0] * 12)
    tree = weakref.ref(model._fitted_state().trees[0])
    del model
    assert tree() is None
