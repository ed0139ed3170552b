"""Writing to a call's input or to `tree_` may spoil the answer, but cannot crash Python."""

import threading
import warnings
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_apart
from scipy.sparse import csc_array, csr_array
from support import KINDS, mixed_table, param, small

import fasttree as ft
from fasttree._inputs import targets

N_ROWS = 6000  # enough for prediction to give up the GIL
WILD = {"f": [np.nan, np.inf, -1e30, 1e9, -1, 0, 0.5, 3], "i": [-(2**31), -1, 0, 3, 2**31 - 1]}
FORMS = ["float64", "float32", "frame", "csr", "csc"]
VARIANTS = [
    {"criterion": "absolute_error", "max_depth": 4},
    {"criterion": "poisson", "max_leaf_nodes": 30},
    {"missing": "surrogate", "max_depth": 5},
    {"splitter": "oblique", "max_depth": 5},
    {"max_bins": 16},
    {"categorical_features": [3, 9], "on_unseen": "ignore"},
]


def models():
    variants = [ft.DecisionTreeRegressor(**each) for each in VARIANTS]
    return [small(kind) for kind in KINDS] + variants


def scribble(array, rng):
    wild = np.array(WILD["f" if array.dtype.kind == "f" else "i"]).astype(array.dtype)
    array.flat[rng.integers(array.size, size=1 + array.size // 8)] = rng.choice(wild)


@contextmanager
def scribbled(arrays):
    """Keep corrupting and restoring the arrays, so that they change after a check passes."""
    done, rng = threading.Event(), np.random.default_rng(0)
    originals = [array.copy() for array in arrays]

    def write():
        while not done.is_set():
            for array, original in zip(arrays, originals, strict=True):
                scribble(array, rng)
                done.wait(1e-4)
                array[...] = original
                done.wait(1e-4)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def count_answers(*calls):
    n_answers = 0
    for call, *arguments in calls:
        with suppress(Exception):
            call(*arguments)
            n_answers += 1
    return n_answers


def write_to_input(form, n_rounds):
    """Return the number of calls that got as far as an answer."""
    warnings.simplefilter("ignore")
    X, y = mixed_table("gini", N_ROWS)
    weights = 1.0 + y
    if form == "frame":
        trees = pd.Categorical.from_codes(y, ["ash", "elm", "oak", "yew"])
        table = pd.DataFrame({**dict(enumerate(X.T)), 12: trees}, copy=False)
        arrays = [X, table[12].array._codes]
    elif form in ("csr", "csc"):
        table = {"csr": csr_array, "csc": csc_array}[form](np.nan_to_num(X))
        arrays = [table.data, table.indices, table.indptr]
    else:
        table = X = X.astype(form)
        arrays = [X]
    n_answers = 0
    for model in models():
        calls = [(model.fit, table, y, weights), (model.predict, table)] * n_rounds
        for written in (arrays, [y, weights]):
            with scribbled(written):
                n_answers += count_answers(*calls)
    return n_answers


def write_to_inputs(forms, n_rounds):
    print(min(write_to_input(form, n_rounds) for form in forms))


@pytest.mark.parametrize(
    ("forms", "n_rounds"), [(FORMS[1:], 1), *(param([form], 12, long=True) for form in FORMS)]
)
def test_writing_to_the_input_during_a_call(forms, n_rounds):
    assert int(run_apart(write_to_inputs, forms, n_rounds)) > len(KINDS)


def test_a_label_that_changes_after_its_range_was_found(monkeypatch):
    y, encode = np.arange(50) % 2, targets._encode_small_range

    def write_then_encode(*arguments):
        y[0] = -1
        return encode(*arguments)

    monkeypatch.setattr(targets, "_encode_small_range", write_then_encode)
    assert targets.read_labels(y, 50)[1].ravel().tolist() == [0, 1] * 25


def arrays_in(tree):
    """Return a tree's stored and derived arrays, made writable."""
    kept = [each if isinstance(each, tuple) else [each] for each in vars(tree).values()]
    arrays = [each for group in kept for each in group if isinstance(each, np.ndarray)]
    for array in arrays:
        with suppress(ValueError):
            array.flags.writeable = True
    return [array for array in arrays if array.size and array.flags.writeable]


def write_to_trees():
    """Print the number of calls that got as far as an answer."""
    warnings.simplefilter("ignore")
    X, y = mixed_table("gini", 200)
    rng, n_answers = np.random.default_rng(0), 0
    for model in models():
        calls = [(model.predict, X), (model.predict_one, X[0]), (ft.shap_values, model, X[:5])]
        calls += [(getattr, model, "feature_importances_")]
        calls += [(getattr(model, name, None), X) for name in ("predict_proba", "decision_path")]
        calls += [(getattr(model, "prune", None), 0.01), (getattr(model, "simplify", None),)]
        for was_used in (False, True):
            for index in range(40):
                tree = model.fit(X, y)._fitted_state().trees[0]
                if was_used:
                    count_answers(*calls)
                if index >= len(arrays := arrays_in(tree)):
                    break
                scribble(arrays[index], rng)
                n_answers += count_answers(*calls)
    print(n_answers)


def test_writing_to_a_tree():
    assert int(run_apart(write_to_trees)) > len(KINDS)
