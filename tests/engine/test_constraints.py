"""Monotonic columns, and random cuts."""

import numpy as np
import pytest
from brute_force import Oracle
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.tree import DecisionTreeRegressor
from strategies import parameters, row_limits, sampling, surrogates, training_sets
from support import CRITERIA, REGRESSION, SEARCHES, assert_identical, estimator, mixed_table, tuned

import fasttree as ft


def response(model, X):
    return model.predict(X) if model.criterion in REGRESSION else model.predict_proba(X)[:, -1]


@pytest.mark.parametrize("criterion", CRITERIA)
@given(data=st.data())
def test_predictions_are_monotonic(criterion, data):
    X, y, weights = data.draw(training_sets(criterion))
    y = y if criterion in REGRESSION else y % 2
    directions = [data.draw(st.sampled_from([1, -1, 0])) for _ in X.T]
    chosen = {"random_state": 0} | data.draw(parameters(row_limits, sampling, surrogates))
    model = estimator(criterion, monotonic_cst=directions, **chosen).fit(X, y, weights)
    for column, direction in enumerate(directions):
        values = np.unique(X[~np.isnan(X[:, column]), column])
        grid = np.repeat(X, len(values), axis=0)
        grid[:, column] = np.tile(values, len(X))
        if len(grid):
            curves = response(model, grid).reshape(len(X), -1)
            assert (direction * np.diff(curves) >= 0).all()


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_root_is_the_best_split_in_the_right_direction(criterion, direction):
    X, y = mixed_table(criterion, 150, n_classes=2)
    model = estimator(criterion, max_depth=1, monotonic_cst=[direction] * X.shape[1]).fit(X, y)
    oracle, rows = Oracle(model, X, y), list(range(len(y)))

    def allows(left, right):
        return direction * (right.outputs[0].mean - left.outputs[0].mean) >= 0

    best = max(oracle.best_gain(rows, column, allows) or 0 for column in range(X.shape[1]))
    assert oracle.gain(0, rows, oracle.divide(0, rows)) == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_search_keeps_to_the_same_bounds(criterion):
    X, y = mixed_table(criterion, 2000, n_classes=2)
    chosen = {"monotonic_cst": [1, -1, 0] * 4, "categorical_features": [2, 5]}
    model = estimator(criterion, **chosen).fit(X, y)
    for search in SEARCHES.values():
        with tuned(**search):
            assert_identical(model, estimator(criterion, **chosen).fit(X[::-1], y[::-1]))


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_random_cuts_send_rows_where_training_did(criterion):
    X, y = mixed_table(criterion, 1000)
    model = estimator(criterion, splitter="random", random_state=0, categorical_features=[3, 9])
    assert_array_equal(model.fit(X, y).predict(X), y)


def test_random_thresholds_are_uniform_over_the_range():
    X, y = np.array([[-1.0], [-0.9], [0.0], [3.0]]), np.arange(4)
    model = estimator("gini", splitter="random", max_depth=1)
    drawn = [
        model.set_params(random_state=seed).fit(X, y).tree_.threshold[0] for seed in range(500)
    ]
    assert stats.kstest(drawn, stats.uniform(-1, 4).cdf).pvalue > 0.001


@pytest.mark.parametrize("seed", range(10))
def test_constrained_trees_predict_as_those_of_scikit_learn(seed):
    """A free column may be cut where a side leaves the node's bounds, and is then clipped."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 4)).astype(np.float32)
    y = X[:, 0] - X[:, 1] + X[:, 2] * (1 + X[:, 3]) + rng.normal(size=500)
    chosen = {"monotonic_cst": [1, -1, 0, 0], "max_depth": 4, "min_samples_leaf": 10}
    ours = estimator("squared_error", **chosen).fit(X, y)
    assert_allclose(ours.predict(X), DecisionTreeRegressor(**chosen).fit(X, y).predict(X))


def clipped(kind):
    """The leaf of x = 0 and z = 1 has 9 events in 10 rows, but may not pass the middle, 0.6."""
    X = [[0, 0]] * 30 + [[0, 1]] * 10 + [[1, 0]] * 40
    y = [1] * 3 + [0] * 27 + [1] * 9 + [0] + [1] * 36 + [0] * 4
    model = kind(monotonic_cst=[1, 0]).fit(X, y)
    assert model.tree_.value[model.apply([[0, 1]]), 0, -1] == pytest.approx(0.6)
    return model


def test_displays_show_a_clipped_leafs_observed_counts():
    model = clipped(ft.DecisionTreeClassifier)
    line = "weights: [1.00, 9.00] class: 1 (10 rows, 60%, constrained from 90%)"
    assert line in ft.export_text(model, show_weights=True)
    assert "value = [1, 9]" in ft.export_graphviz(model)
    rule = ft.export_rules(model, target_class=1)[1]
    assert (rule["probability"], rule["unconstrained"]) == pytest.approx((0.6, 0.9))


@pytest.mark.parametrize(
    ("kind", "observed"), [(ft.DecisionTreeClassifier, "90%"), (ft.DecisionTreeRegressor, "0.9")]
)
@pytest.mark.parametrize(
    "show",
    [
        ft.export_text,
        ft.export_graphviz,
        ft.export_html,
        lambda model: model._repr_html_(),
        lambda model: str(ft.explain(model, [0, 1])),
    ],
)
def test_displays_mark_a_clipped_value(kind, observed, show):
    text = show(clipped(kind))
    assert text.count("constrained from") == text.count(f"constrained from {observed}") == 1
