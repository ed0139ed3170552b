"""`predict_quantiles`, against the targets in each row's leaves."""

import numpy as np
import pytest
from forest_answers import both_families, counts_of
from numpy.testing import assert_allclose, assert_array_equal
from support import forest, mixed_table

from fasttree import RandomForestRegressor


@both_families
@pytest.mark.parametrize("parameters", [{}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.1}], ids=str)
@pytest.mark.parametrize("least_bisected", [0, 10**9], ids=["bisection", "pooling"])
def test_quantiles_are_of_the_targets_in_a_rows_leaves(
    family, parameters, least_bisected, monkeypatch
):
    monkeypatch.setattr("fasttree._model.quantiles._TARGETS_PER_BISECTION", least_bisected)
    X, y = mixed_table("squared_error", 330)
    y, weights = np.column_stack([y, y.round()])[:300], np.random.default_rng(0).random(300)
    model = forest("squared_error", family, n_estimators=7, keep_targets=True, **parameters)
    model.fit(X[:300], y, weights)
    counts = counts_of(model, 300) if model.bootstrap else np.tile(weights, (7, 1))
    requested, trained = [0.95, 0, 0.3141, 1], model.apply(X[:300]).T
    found = model.predict_quantiles(X[300:], requested)
    for leaves, quantiles, mean in zip(
        model.apply(X[300:]), found, model.predict(X[300:]), strict=True
    ):
        fractions = counts * (trained == leaves[:, np.newaxis])
        fractions = (fractions / fractions.sum(axis=1, keepdims=True)).mean(axis=0)
        assert_allclose(fractions @ y, mean)
        expected = np.quantile(
            y[fractions > 0],
            requested,
            axis=0,
            weights=fractions[fractions > 0],
            method="inverted_cdf",
        )
        assert_array_equal(quantiles, expected.T)


def test_quantiles_cover_new_rows():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    y = 5 * X[:, 0] + X[:, 1] * rng.normal(size=8000)
    model = forest("squared_error", min_samples_leaf=20, keep_targets=True).fit(X[:4000], y[:4000])
    low, high = model.predict_quantiles(X[4000:], [0.1, 0.9]).T
    assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.8, abs=0.04)
    assert_array_equal(model.predict_quantiles(X[4000:], 0.1), low)
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict_quantiles(X, [90])
    with pytest.raises(ValueError, match="keep_targets=True"):
        forest("squared_error", n_estimators=1).fit(X, y).predict_quantiles(X, 0.5)


def test_quantiles_of_a_monotonic_forest_are_refused():
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = RandomForestRegressor(3, keep_targets=True, monotonic_cst=[1, 0]).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="monotonic_cst"):
        model.predict_quantiles(X, 0.5)
