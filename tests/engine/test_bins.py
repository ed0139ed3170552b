"""`max_bins`, against the exact tree and against bins that are read back from the thresholds."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import WEIGHTS, parameters, row_limits, sampling, surrogates, training_sets
from support import (
    CRITERIA,
    EAGER_THREADS,
    INSTRUCTION_SETS,
    WAYS,
    assert_identical,
    assert_same_splits,
    estimator,
    forest,
    mixed_table,
    tuned,
)

from fasttree import DecisionTreeRegressor

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)

OPTIONS = [
    {},
    {"max_features": 3},
    {"splitter": "random"},
    {"missing": "surrogate"},
    {"categorical_features": [1, 3, 9], "max_leaf_nodes": 100},
]


def bins_of(x, max_bins, weights=None):
    """A full tree of a rising target has a leaf for each bin."""
    model = DecisionTreeRegressor(max_bins=max_bins).fit(
        x[:, np.newaxis], x.argsort().argsort(), weights
    )
    return np.unique(model.apply(x[:, np.newaxis]), return_inverse=True)[1]


@every_criterion
@given(data=st.data())
def test_enough_bins_give_the_exact_tree(criterion, data):
    n_outputs, n_categorical = data.draw(st.sampled_from([(1, 0), (1, 1), (2, 0)]))
    X, y, weights = data.draw(training_sets(criterion, WEIGHTS, n_outputs, n_categorical))
    chosen = {"random_state": 0, "categorical_features": list(range(n_categorical)) or None}
    chosen |= data.draw(parameters(row_limits, sampling, surrogates))
    counted = X if weights is None else X[weights > 0]
    needed = max(2, *(len(np.unique(column[~np.isnan(column)])) for column in counted.T))
    with tuned(**data.draw(st.sampled_from(WAYS))):
        binned = estimator(criterion, max_bins=needed, **chosen).fit(X, y, weights)
    assert_identical(binned, estimator(criterion, **chosen).fit(X, y, weights))


def test_a_value_that_the_sample_misses_still_gets_its_bin():
    x = np.arange(1_000_000) % 100.0
    x[12_345:12_445] += 0.5
    X = np.column_stack([x, np.where(np.arange(len(x)) == 777, 1.0, np.nan)])
    y = x + 1000 * (X[:, 1] == 1)
    assert_identical(
        DecisionTreeRegressor(max_bins=200).fit(X, y), DecisionTreeRegressor().fit(X, y)
    )


@pytest.mark.parametrize("n_rows", [1000, 400_000])
@pytest.mark.parametrize("max_bins", [2, 10, 100])
def test_bins_are_quantiles(n_rows, max_bins):
    x = np.random.default_rng(0).standard_cauchy(n_rows)
    assert_allclose(np.bincount(bins_of(x, max_bins)), [n_rows / max_bins] * max_bins, rtol=0.12)


def test_a_common_value_takes_one_bin_and_leaves_the_others():
    x = np.r_[np.zeros(9000), np.random.default_rng(0).normal(size=1000)]
    counts = np.sort(np.bincount(bins_of(x, 21)))
    assert len(counts) == 21
    assert counts[-1] == 9000
    assert counts[-2] < 80


@every_criterion
def test_weights_act_as_repeated_rows(criterion):
    X, y = mixed_table(criterion, 2000)
    y, weights = y.round(1), np.random.default_rng(0).poisson(2, 2000)
    assert_same_splits(
        estimator(criterion, max_bins=16).fit(X, y, weights),
        estimator(criterion, max_bins=16).fit(X.repeat(weights, axis=0), y.repeat(weights)),
    )


def test_a_threshold_is_midway_between_the_extremes_of_the_nodes_neighbouring_bins():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 3)), rng.normal(size=3000)
    bins = np.column_stack([bins_of(x, 20) for x in X.T])
    model = DecisionTreeRegressor(max_bins=20).fit(X, y)
    tree, paths = model.tree_, model.decision_path(X).toarray().T > 0
    assert_array_equal(tree.feature, DecisionTreeRegressor().fit(bins, y).tree_.feature)
    for node in tree.splits:
        x, codes = X[:, tree.feature[node]], bins[:, tree.feature[node]]
        below, above = codes[paths[node + 1]].max(), codes[paths[tree.right[node]]].min()
        middle = (x[codes == below].max() + x[codes == above].min()) / 2
        assert tree.threshold[node] == pytest.approx(middle)


@pytest.mark.covering(1)
@every_criterion
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_raw_rows_reach_the_leaves_that_they_were_trained_into(criterion, options):
    X, y = mixed_table(criterion, 3000)
    model = estimator(criterion, max_bins=12, random_state=0, n_jobs=1, **options).fit(X, y)
    tree = model.tree_
    assert_array_equal(model.decision_path(X).sum(axis=0).A1, tree.n_node_samples)
    ways = [*WAYS, *({"instruction_set": name} for name in INSTRUCTION_SETS), EAGER_THREADS]
    for way in ways:
        with tuned(**way):
            other = estimator(criterion, max_bins=12, random_state=0, n_jobs=3, **options)
            assert_identical(model, other.fit(X[::-1], y[::-1]))


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
def test_forests(family):
    X, y = mixed_table("gini", 2000)
    few = X[:, [2, 3, 4, 5, 9]]
    binned = forest("gini", family, n_estimators=5, max_bins=255)
    assert_identical(binned.fit(few, y), forest("gini", family, n_estimators=5).fit(few, y))
    assert binned.set_params(max_bins=2).fit(X[:, :1], y)[0].get_n_leaves() == 2


@pytest.mark.parametrize(("n_whole", "max_bins"), [(200, 255), (127, 255), (50, 63), (12, 16)])
@pytest.mark.parametrize("n_in_tail", [0, 40])
@pytest.mark.parametrize("sign", [1, -1])
def test_bins_do_not_run_out_among_heaped_values(n_whole, max_bins, n_in_tail, sign):
    whole = np.arange(n_whole)
    tail = n_whole + np.arange(n_in_tail * n_whole) / 100
    x = sign * np.r_[whole.repeat(100), whole + 0.5, tail]
    model = DecisionTreeRegressor(max_bins=max_bins).fit(x[:, None], x)
    assert np.bincount(model.apply(x[:, None])).max() <= 2.5 * len(x) / max_bins


def test_threads_add_little_memory_to_the_binning_of_a_wide_table():
    X = np.random.default_rng(0).normal(size=(300, 2000)).astype(np.float32)

    def peak_bytes(n_jobs):
        tracemalloc.start()
        try:
            DecisionTreeRegressor(max_bins=255, max_depth=1, n_jobs=n_jobs).fit(X, X[:, 0])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(12) < 1.5 * peak_bytes(1)
