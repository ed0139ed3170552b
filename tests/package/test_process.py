"""How fasttree behaves in a process: failures, interrupts, output and imports."""

import copy
import itertools
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from fresh_python import run_python
from support import assert_identical, mixed_table

from fasttree import DecisionTreeClassifier, RandomForestClassifier
from fasttree._core.threads import CancelledError, Team
from fasttree._estimators import bagging, cross_validation, trees

X, y = mixed_table("gini", 400_000)  # enough for every thread to report its progress


@pytest.fixture(params=["unfitted", "fitted"])
def model(request):
    model = DecisionTreeClassifier()
    return model.fit([[0], [1]], ["a", "b"]) if request.param == "fitted" else model


@contextmanager
def left_as_it_was(model):
    before, threads = dict(vars(model)), set(threading.enumerate())
    yield
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
    assert set(threading.enumerate()) <= threads


@contextmanager
def interruptible():
    """A process started in the background inherits an order to ignore the signal."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, inherited)


def on_progress(monkeypatch, listener, module=trees):
    """Have the engine call `listener` while it grows, in place of a progress bar."""

    @contextmanager
    def progress(*_):
        yield lambda _steps: listener()

    monkeypatch.setattr(module, "progress", progress)


@pytest.mark.parametrize(
    ("parameters", "arguments", "culprit"),
    [
        ({"max_depth": 0}, {}, "max_depth"),
        ({"class_weight": {0: -1}}, {}, "class_weight"),
        ({}, {"X": X[:0]}, "X has no rows"),
        ({}, {"y": np.full(10, np.nan)}, "y contains NaN"),
        ({}, {"sample_weight": np.zeros(10)}, "sample_weight"),
    ],
)
def test_bad_input_changes_nothing(model, parameters, arguments, culprit):
    model.set_params(**parameters)
    with left_as_it_was(model), pytest.raises(ValueError, match=culprit):
        model.fit(**{"X": X[:10], "y": np.arange(10) % 2} | arguments)


@pytest.mark.covering(1)
@pytest.mark.parametrize("max_leaf_nodes", [None, 100_000])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_changes_nothing(model, monkeypatch, n_jobs, max_leaf_nodes):
    calls = itertools.count()
    on_progress(monkeypatch, lambda: next(calls) == 0 and signal.raise_signal(signal.SIGINT))
    model.set_params(n_jobs=n_jobs, max_leaf_nodes=max_leaf_nodes)
    with interruptible(), left_as_it_was(model), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_failure_on_another_thread_reaches_the_caller(model, monkeypatch, n_jobs):
    failed = threading.Event()

    def fail():
        if n_jobs > 1 and threading.current_thread() is threading.main_thread():
            failed.wait(0.5)  # leave the work to the others
            return
        failed.set()
        raise MemoryError("no room")

    with monkeypatch.context() as patch:
        on_progress(patch, fail)
        model.set_params(n_jobs=n_jobs)
        with left_as_it_was(model), pytest.raises(MemoryError, match="no room"):
            model.fit(X, y)
    assert_identical(model.fit(X[:500], y[:500]), DecisionTreeClassifier().fit(X[:500], y[:500]))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_only_verbose_prints(capfd, n_jobs):
    model = DecisionTreeClassifier(max_depth=4, n_jobs=n_jobs)
    quiet = copy.copy(model).fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert_identical(model.set_params(verbose=1).fit(X, y), quiet)
    out, err = capfd.readouterr()
    assert out == ""
    assert "100%" in err
    assert "400k/400k" in err


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("module", "model"),
    [
        (bagging, RandomForestClassifier(50)),
        (cross_validation, DecisionTreeClassifier(ccp_alpha="cv", cv=50)),
    ],
    ids=["forest", "folds"],
)
def test_ctrl_c_stops_many_trees(monkeypatch, module, model, n_jobs):
    calls = itertools.count()
    on_progress(
        monkeypatch, lambda: next(calls) == 0 and signal.raise_signal(signal.SIGINT), module
    )
    model.set_params(n_jobs=n_jobs)
    with interruptible(), left_as_it_was(model), pytest.raises(KeyboardInterrupt):
        model.fit(X[:50_000], y[:50_000])
    assert next(calls) < 20


def test_a_forest_counts_its_trees(capfd):
    RandomForestClassifier(120, verbose=1).fit(X[:100], y[:100])
    assert "120/120" in capfd.readouterr().err


def test_arrays_need_no_library_but_numpy():
    loaded = run_python(
        "import sys, fasttree\n"
        "model = fasttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1])\n"
        "model.score([[0]], [0]), fasttree.export_text(model), repr(model)\n"
        "print(*sys.modules)"
    ).split()
    assert "numpy" in loaded
    assert not {"sklearn", "narwhals", "tqdm", "scipy", "pandas", "joblib"}.intersection(loaded)


def test_the_default_threads_are_those_that_joblib_counts(monkeypatch):
    """joblib takes the least of this setting, the affinity and a container's CPU quota."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    printed = run_python(
        "from fasttree._core.threads import count_threads\n"
        "print([count_threads(9, n_jobs) for n_jobs in (None, -1, 3)])"
    )
    assert printed == "[1, 1, 3]\n"


@pytest.mark.parametrize("cancelled_thread", [0, 1])
def test_a_team_passes_on_the_cancellation_of_an_enclosing_team(cancelled_thread):
    """Otherwise a tree's other threads would wait forever for the cancelled one's node."""
    with Team(1) as ended:
        pass

    def work(thread_id):
        if thread_id == cancelled_thread:
            ended.check()

    with Team(2) as inner, pytest.raises(CancelledError):
        inner.run(work, 2)


def test_ctrl_c_while_a_thread_starts_leaves_no_thread_at_work(monkeypatch):
    """A thread that outlived the call might read the caller's C stack."""
    start, has_begun, finished = threading.Thread.start, threading.Event(), []

    def interrupted_start(thread):
        start(thread)
        has_begun.wait()
        raise KeyboardInterrupt

    def work(thread_id):
        has_begun.set()
        time.sleep(0.05)
        finished.append(thread_id)

    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt), Team(2) as team:
        team.run(work, 2)
    assert finished == [1]
