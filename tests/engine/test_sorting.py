"""Columns are put in their true order, however their values are spread."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import INSTRUCTION_SETS, tuned

from fasttree import DecisionTreeRegressor


def with_some(values, replacements):
    """They lie between the rows that are sampled."""
    values[1 : 2 * len(replacements) : 2] = replacements
    return values


SPREADS = {
    "normal": lambda normal: normal,
    "sorted": np.sort,
    "skewed": lambda normal: np.exp(3 * normal),
    "far from zero": lambda normal: 1.7e9 + normal * 1e-3,
    "tiny": lambda normal: normal * 1e-310,
    "huge": lambda normal: normal * 1e307,
    "two clusters": lambda normal: np.sign(normal) * 1e6 + normal,
    "some ties": lambda normal: (normal * len(normal)).round(),
    "a few close": lambda normal: with_some(normal, 0.3 + 1e-15 * np.arange(7)[::-1]),
    "many close": lambda normal: with_some(normal, 0.3 + 1e-15 * np.arange(60)[::-1]),
    "decimals": lambda normal: (normal * 300).round() / 100,
    "many octaves": lambda normal: np.sign(normal) * 2.0 ** (normal * 200),
    "extremes": lambda normal: with_some(normal, [1e300, -1e300, 1e200, -0.0, 0.0, -1e-300]),
}


@pytest.mark.parametrize("n_rows", [300, 2048, 2049, 20_000])
@pytest.mark.parametrize("spread", SPREADS)
def test_each_distinct_value_gets_its_leaf(spread, n_rows):
    values = SPREADS[spread](np.random.default_rng(n_rows).normal(size=n_rows))
    distinct, ranks = np.unique(values, return_inverse=True)
    X = values[:, np.newaxis]
    for name in INSTRUCTION_SETS:
        with tuned(instruction_set=name, coarse_bins=0):
            model = DecisionTreeRegressor().fit(X, ranks)
        assert model.get_n_leaves() == len(distinct)
        assert_array_equal(model.predict(X), ranks)


@pytest.mark.parametrize("spread", ["normal", "two clusters", "decimals", "extremes"])
def test_a_column_that_is_sorted_in_parts(spread):
    values = SPREADS[spread](np.random.default_rng(0).normal(size=140_000))
    X, ranks = values[:, np.newaxis], np.unique(values, return_inverse=True)[1]
    assert_array_equal(DecisionTreeRegressor().fit(X, ranks).predict(X), ranks)


@pytest.mark.parametrize("n_rows", [2000, 20_000])
def test_rare_missing_and_infinite_values_go_to_the_ends(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows)
    values = with_some(values, [np.nan, np.inf, -np.inf, np.nan, 1e300])
    X, ranks = values[:, np.newaxis], np.unique(values, return_inverse=True)[1]
    assert_array_equal(DecisionTreeRegressor().fit(X, ranks).predict(X), ranks)
