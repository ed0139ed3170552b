"""A binned sparse table gives the model of the dense one."""

import numpy as np
import pytest
from boosted_tables import booster, every_loss, targets
from scipy.sparse import csc_array, csr_array
from sklearn.base import clone
from support import EAGER_THREADS, INSTRUCTION_SETS, assert_identical, estimator, forest, tuned


def sparse_table(n_rows=2000, n_columns=60, seed=0):
    """Columns from full to empty: of either sign or both, continuous, rounded or binary."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1::4], X[:, 2::4], X[:, 3::8] = np.abs(X[:, 1::4]), -np.abs(X[:, 2::4]).round(1), 1
    X[:, 4:] *= rng.random((n_rows, n_columns - 4)) < np.geomspace(0.999, 1e-4, n_columns - 4)
    signal = X @ (rng.normal(size=n_columns) / (X.std(axis=0) + 0.1)) + rng.normal(size=n_rows)
    X[:3, 5] = np.inf, -np.inf, -0.0
    return X, signal, rng.integers(0, 4, n_rows)


def assert_sparse_is_dense(model, X, *arguments):
    assert_identical(clone(model).fit(csr_array(X), *arguments), model.fit(X, *arguments))


@every_loss
@pytest.mark.parametrize("weighted", [False, True])
def test_boosting(loss, weighted):
    X, signal, weights = sparse_table()
    model = booster(loss, max_iter=5, min_samples_leaf=5)
    assert_sparse_is_dense(model, X, targets(loss, signal), weights if weighted else None)


@pytest.mark.parametrize("loss", ["binary", "squared_error"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_bins": 2},
        {"max_bins": 7, "max_leaf_nodes": None, "min_samples_leaf": 1},
        {"max_features": 0.02, "max_leaf_nodes": 200, "min_samples_leaf": 2},
        {"max_features": 0.5, "subsample": 0.5},
        {"l1_regularization": 5.0, "l2_regularization": 50.0, "min_hessian_leaf": 8.0},
        {"learning_rate": 3.0, "max_depth": 4},
        {"interaction_cst": "pairwise"},
        {"monotonic_cst": [1, -1, 0] * 20},
        {"early_stopping": True, "scoring": None},
    ],
    ids=str,
)
def test_the_controls_of_boosting(loss, parameters):
    X, signal, _ = sparse_table(seed=1)
    model = booster(loss, max_iter=4, random_state=0, **parameters)
    assert_sparse_is_dense(model, X, targets(loss, signal))


@pytest.mark.parametrize("engine", INSTRUCTION_SETS)
@pytest.mark.parametrize("loss", ["binary", "multiclass"])
def test_long_chains_of_small_splits_on_any_engine_and_threads(loss, engine):
    """Most columns are then searched by the bound of an earlier node."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 600)) * (rng.random((3000, 600)) < 0.01)
    y = targets(loss, (X != 0) @ rng.exponential(size=600) + rng.normal(size=3000))
    with tuned(instruction_set=engine, **EAGER_THREADS):
        model = booster(loss, max_iter=4, max_leaf_nodes=100, min_samples_leaf=3, n_jobs=5)
        assert_sparse_is_dense(model, X, y)


@pytest.mark.parametrize("max_bins", [2, 9, 255])
@pytest.mark.parametrize(
    "model",
    [
        estimator("gini"),
        estimator("squared_error", splitter="random", random_state=0),
        estimator("absolute_error", max_depth=4),
        estimator("entropy", missing="surrogate", max_depth=5),
        estimator("squared_error", ccp_alpha="cv", max_depth=6),
        forest("gini", n_estimators=2),
        forest("squared_error", "ExtraTrees", n_estimators=2, max_features=3),
    ],
    ids=str,
)
def test_trees_and_forests(model, max_bins):
    X, signal, weights = sparse_table()
    y = targets("multiclass" if hasattr(model, "class_weight") else "squared_error", signal)
    assert_sparse_is_dense(clone(model).set_params(max_bins=max_bins), X, y, weights)


def test_bins_from_a_sample_of_the_rows():
    X, signal, _ = sparse_table(300_000, 12)
    assert_sparse_is_dense(booster("squared_error", max_iter=2, max_bins=30), X, signal)


def test_fractional_weights_that_tie_at_a_quantile():
    model = estimator("squared_error", max_bins=2)
    assert_sparse_is_dense(model, np.arange(4.0)[:, np.newaxis], range(4), [0.3, 0.2, 0.2, 0.1])


def test_stored_zeros_count_as_zeros():
    X, signal, _ = sparse_table()
    stored = csc_array(X + (np.arange(len(X)) % 3 == 0)[:, np.newaxis] * 1e-300)
    stored.data[np.abs(stored.data) < 1e-200] = 0
    model = booster("squared_error", max_iter=3, max_bins=5)
    assert_identical(clone(model).fit(stored, signal), model.fit(X, signal))
