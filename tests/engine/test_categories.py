"""Splits on columns of more categories than brute force can try."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from brute_force import Oracle
from numpy.testing import assert_array_equal
from support import CRITERIA, REGRESSION, estimator

from fasttree import export_text


def codes(n_categories, n_rows, rng):
    return rng.permutation(np.arange(n_rows) % n_categories)[:, np.newaxis]


@pytest.mark.parametrize("n_categories", [13, 63, 64, 300])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_one_split_parts_two_hidden_groups_of_categories(criterion, n_categories):
    rng = np.random.default_rng(n_categories)
    X = codes(n_categories, 40 * n_categories, rng)
    group = rng.permutation(np.arange(n_categories) % 2)[X[:, 0]]
    y = 1 + 3 * group + rng.integers(0, 3, len(X))  # six classes, or two ranges of targets
    model = estimator(criterion, max_depth=1, categorical_features=[0]).fit(X, y)
    leaves = model.apply(X)
    assert_array_equal(leaves == leaves[0], group == group[0])


@pytest.mark.parametrize("criterion", ["gini", "absolute_error"])
def test_twelve_categories_are_searched_in_full(criterion):
    rng = np.random.default_rng(0)
    X, y = codes(12, 36, rng), rng.integers(0, 5, 36)
    model = estimator(criterion, max_depth=1, categorical_features=[0]).fit(X, y)
    Oracle(model, X, y).check_tree()


@pytest.mark.parametrize("seed", range(5))
def test_the_heuristic_for_many_classes_comes_close_to_the_best(seed):
    rng = np.random.default_rng(seed)
    X = codes(14, 700, rng)
    y = np.array([rng.choice(4, p=p) for p in rng.dirichlet(np.ones(4), 14)[X[:, 0]]])
    counts = pd.crosstab(X[:, 0], y).to_numpy()
    left = np.array(list(itertools.product([0, 1], repeat=14))[1:-1]) @ counts
    sides = np.stack([left, counts.sum(axis=0) - left])
    least = (sides.sum(axis=2) - (sides**2).sum(axis=2) / sides.sum(axis=2)).sum(axis=0).min()

    tree = estimator("gini", max_depth=1, categorical_features=[0]).fit(X, y).tree_
    whole, *parts = tree.impurity * tree.n_node_samples
    assert whole - sum(parts) >= 0.9 * (whole - least)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_leaf_minimum_can_favour_a_subset_out_of_order(criterion):
    """The middle category is so large that each prefix leaves a side too small."""
    X = np.repeat([0, 1, 2], [3, 20, 3])[:, np.newaxis]
    y = np.r_[0, 0, 0, np.arange(20) < 4, 1, 1, 1]
    model = estimator(criterion, min_samples_leaf=5, categorical_features=[0]).fit(X, y)
    assert sorted(model.tree_.n_node_samples) == [6, 20, 26]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_many_categories_do_not_win_by_memorising(criterion):
    """By chance alone, each of the other columns would gain more than the weak first one."""
    rng = np.random.default_rng(0)
    signal = rng.integers(0, 2, 8000)
    y = 10 + rng.normal(size=8000) + 0.3 * signal
    y = y if criterion in REGRESSION else y > 10
    X = np.c_[signal, np.arange(8000), rng.integers(0, 2000, 8000), rng.integers(0, 400, 8000)]
    model = estimator(criterion, max_depth=1, categorical_features=[1, 2, 3]).fit(X, y)
    assert model.tree_.feature[0] == 0


@pytest.mark.parametrize("criterion", CRITERIA)
def test_rare_categories_go_together_and_unseen_ones_with_them(criterion):
    X = np.r_[np.zeros(100), 1 + np.arange(40)][:, np.newaxis]
    y = 1 + (X[:, 0] > 0)
    model = estimator(criterion, categorical_features=[0]).fit(X, y)
    assert_array_equal(model.predict([[0], [7], [99]]), [1, 2, 2])


def test_a_category_that_a_node_did_not_see_follows_its_heavier_child():
    X = np.array([[0, 0]] * 3 + [[0, 1]] * 5 + [[1, 2]] * 9 + [[1, 0], [1, 1]])
    y = np.r_[[0] * 3, [1] * 5, [50] * 11]
    model = estimator("squared_error", categorical_features=[1]).fit(X, y)
    assert model.predict([[0, 2]]) == 1


@pytest.mark.parametrize("n_categories", [40, 600])
@pytest.mark.parametrize("pattern", ["{}", "level {} é", "the same start, {}, and the same end"])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_arrow_strings_of_any_length_keep_their_identity(kind, pattern, n_categories):
    categories = [
        None,
        "",
        "a",
        "a\0",
        *(pattern.format("x" * (i % 9) + str(i)) + "." for i in range(n_categories)),
    ]
    words = categories * 10
    y = np.resize(np.arange(len(categories)), len(words))
    whole = pa.array(["cut off", *words], kind)[1:]
    for chunks in [whole], [whole[:7], whole[7:]]:
        table = pa.table({"word": pa.chunked_array(chunks)})
        model = estimator("squared_error").fit(table, y)
        assert list(model.categories_[0]) == sorted(categories[1:])
        assert_array_equal(model.predict(table), y)


def test_a_printed_surrogate_places_the_rows_that_it_routed():
    X = [[0, 0]] * 6 + [[1, 0.248]] * 6 + [[0, 0.248], [np.nan, 0.122]]
    model = estimator("gini", missing="surrogate", max_depth=1).fit(X, [0] * 6 + [1] * 6 + [0, 1])
    assert "feature_1 <= 0.124" in export_text(model)
