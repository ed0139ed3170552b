"""The gain filters of absolute error and Poisson, and the lanes of random cuts, change no split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import INSTRUCTION_SETS, assert_identical, estimator, tuned

N_ROWS = 400
TARGETS = {
    "smooth": lambda rng, signal: 20 + signal,
    "counts": lambda rng, signal: rng.poisson(np.exp(signal / 3)),
    "mostly zero": lambda rng, signal: np.exp(signal) * (rng.random(N_ROWS) < 0.1),
    "heavy tails": lambda rng, signal: np.abs(signal + rng.standard_cauchy(N_ROWS)),
    "far from zero": lambda rng, signal: 1e9 + signal.round(),
    "many magnitudes": lambda rng, signal: np.exp(8 * signal),
}


def draw_table(rng, n_columns):
    """Return features with missing values, ties and one that is constant, and a weak signal."""
    X = rng.normal(size=(N_ROWS, n_columns))
    signal = X[:, 0] / 2 + rng.normal(size=N_ROWS)
    X[:, 1::4][rng.random(N_ROWS) < 0.3] = np.nan
    X[:, 2::4] = X[:, 2::4].round()
    X[:, 3:4] = 1
    return X, signal


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
def test_an_output_is_split_as_two_copies_of_it_are(criterion, target):
    """Several outputs use neither filter."""
    rng = np.random.default_rng(0)
    X, signal = draw_table(rng, 9)
    y = TARGETS[target](rng, signal)
    for weights in (None, rng.integers(4, size=N_ROWS), rng.exponential(size=N_ROWS)):
        for min_samples_leaf in (1, 4):
            model = estimator(criterion, random_state=0, min_samples_leaf=min_samples_leaf)
            expected = model.fit(X, np.column_stack([y, y]), weights).tree_
            for name in INSTRUCTION_SETS:
                with tuned(instruction_set=name, bin_cost=np.inf):
                    found = model.fit(X, y, weights).tree_
                assert_array_equal(found.feature, expected.feature)
                assert_array_equal(found.threshold, expected.threshold)
                assert_array_equal(found.n_node_samples, expected.n_node_samples)


@pytest.mark.parametrize("max_leaf_nodes", [20, 60, 150])
def test_leaves_of_best_first_growth_predict_their_medians(max_leaf_nodes):
    """Small nodes are split ahead of their turn, which reorders the rows of some leaves."""
    X, y = draw_table(np.random.default_rng(0), 5)
    model = estimator("absolute_error", max_leaf_nodes=max_leaf_nodes).fit(X, y)
    leaves = model.apply(X)
    assert_allclose(model.predict(X), [np.median(y[leaves == leaf]) for leaf in leaves])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [1, 3, 5, 7, 8, 19])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_random_cuts_of_gathered_values_are_those_of_sorted_indexes(criterion, n_columns, dtype):
    X, signal = draw_table(np.random.default_rng(n_columns), n_columns)
    X, y = X.astype(dtype), np.floor(signal / 2)
    chosen = {"splitter": "random", "random_state": 0, "min_samples_leaf": 1 + n_columns % 3}
    with tuned(gathered_share=0):
        expected = estimator(criterion, **chosen).fit(X, y)
    for name in INSTRUCTION_SETS:
        with tuned(instruction_set=name):
            assert_identical(expected, estimator(criterion, **chosen).fit(X, y))
