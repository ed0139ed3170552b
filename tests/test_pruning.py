"""Cost-complexity pruning, against a search of all subtrees."""

import itertools

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import CRITERIA, estimator, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._model.pruning import prune, pruning_path

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def column(values):
    return np.array(values, float)[:, np.newaxis]


def subtrees(tree, node=0):
    """Return every subtree from this node down, as a list of its leaves."""
    if tree.children_left[node] < 0:
        return [[node]]
    sides = subtrees(tree, tree.children_left[node]), subtrees(tree, tree.children_right[node])
    return [[node], *(left + right for left, right in itertools.product(*sides))]


def impurity_of(tree, leaves):
    weights = tree.weighted_n_node_samples
    return (weights[leaves] * tree.impurity[leaves]).sum() / weights[0]


@every_criterion
@given(rows=st.lists(st.tuples(*[st.integers(1, 4)] * 4), min_size=1, max_size=30))
def test_each_alpha_gives_the_smallest_subtree_of_least_cost(criterion, rows):
    *columns, y, weights = np.array(rows).T
    tree = estimator(criterion).fit(np.column_stack(columns), y, weights).tree_
    options = [(leaves, impurity_of(tree, leaves)) for leaves in subtrees(tree)]
    alphas, impurities = pruning_path(tree)
    assert alphas[0] == 0
    assert (np.diff(alphas) > 0).all()

    sizes = []
    for alpha, following, impurity in zip(alphas, [*alphas[1:], 100], impurities, strict=True):
        for tried in (max(alpha, 1e-9), following - 1e-9):
            least = min(cost + tried * len(leaves) for leaves, cost in options)
            best = min(
                (leaves for leaves, cost in options if cost + tried * len(leaves) < least + 1e-13),
                key=len,
            )
            pruned = prune(tree, tried)
            assert_array_equal(pruned.value[pruned.children_left < 0], tree.value[best])
            assert impurity == pytest.approx(impurity_of(tree, best))
        sizes.append(len(best))
    assert sizes == sorted({*sizes, 1}, reverse=True)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_the_path_is_that_of_scikit_learn(criterion):
    rng = np.random.default_rng(0)
    X = column(range(1000))  # in one column, and with these weights, no two cuts tie
    y, weights = rng.integers(0, 3, 1000) + (X[:, 0] > 300), rng.integers(10_000, 20_000, 1000)
    ours = estimator(criterion).fit(X, y, weights)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=criterion)
    expected = theirs.cost_complexity_pruning_path(X, y, weights)
    last_of_equals = np.append(np.diff(expected.ccp_alphas) > 1e-14, True)
    alphas, impurities = pruning_path(ours.tree_)
    assert_allclose(alphas, expected.ccp_alphas[last_of_equals], atol=1e-14)
    assert_allclose(impurities, expected.impurities[last_of_equals], atol=1e-12)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (0.1, 0.7), (1e-100, 0), (1, 1e8)])
def test_equal_alphas_are_listed_once(unit, offset):
    y = offset + unit * np.array([0, 1, 10, 11, 20, 21, 30, 31])
    tree = DecisionTreeRegressor().fit(column([1, 2, 3, 4, 11, 12, 13, 14]), y).tree_
    exact = np.array([0, 0.0625, 12.5, 100]) * unit**2
    assert_allclose(pruning_path(tree)[0], exact)
    assert [prune(tree, alpha).n_leaves for alpha in exact] == [8, 4, 2, 1]


def test_a_split_without_gain_goes_at_any_alpha_above_zero():
    xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    tree = DecisionTreeClassifier(max_depth=1).fit(*xor).tree_
    assert np.array(pruning_path(tree)).tolist() == [[0], [0.5]]
    assert [prune(tree, alpha).n_leaves for alpha in (0, 1e-300)] == [2, 1]


def test_targets_whose_variance_overflows():
    tree = DecisionTreeRegressor().fit(column(range(4)), [0, 1, 1e200, 3e200]).tree_
    assert pruning_path(tree)[0].tolist() == [0, 0.125, np.inf]
    assert prune(tree, 1).n_leaves == 3


@every_criterion
def test_a_pruned_tree_is_like_a_grown_one(criterion):
    X, y = mixed_table(criterion, 500)
    tree = estimator(criterion, max_depth=2).fit(X, y).tree_
    stump = estimator(criterion, max_depth=1).fit(X, y).tree_
    pruned = prune(tree, pruning_path(tree)[0][-2])
    for name, array in stump.nodes._asdict().items():
        assert_allclose(getattr(pruned.nodes, name), array, err_msg=name, strict=True)


def test_a_very_deep_tree():
    X, y = column(range(5000)), np.arange(5000) % 2
    tree = DecisionTreeClassifier().fit(X, y, np.linspace(2, 1, 5000) ** 9).tree_
    alphas, impurities = pruning_path(tree)
    middle = len(alphas) // 2
    pruned = prune(tree, alphas[middle])
    assert 1000 < pruned.max_depth < tree.max_depth
    assert impurity_of(pruned, pruned.children_left < 0) == pytest.approx(impurities[middle])
