"""Each kind of pruning, against a search of all subtrees."""

import itertools

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import (
    CRITERIA,
    assert_identical,
    assert_same_splits,
    column,
    estimator,
    mixed_table,
    row_losses,
)

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from fasttree._model.losses import training_losses
from fasttree._model.pruning import keep_splits, prune, pruning_path

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def subtrees(tree, node=0):
    """Return every subtree from this node down, as a list of its leaves."""
    if tree.children_left[node] < 0:
        return [[node]]
    sides = subtrees(tree, tree.children_left[node]), subtrees(tree, tree.children_right[node])
    return [[node], *(left + right for left, right in itertools.product(*sides))]


def path_of(tree, cost="impurity"):
    path = pruning_path(tree, cost)
    return path.alphas, path.totals(training_losses(tree, cost))


def impurity_of(tree, leaves, cost="impurity"):
    weights = tree.weighted_n_node_samples
    by_node = tree.impurity if cost == "impurity" else 1 - tree.value[:, 0].max(axis=1)
    return (weights[leaves] * by_node[leaves]).sum() / weights[0]


small_tables = st.lists(st.tuples(*[st.integers(1, 4)] * 4), min_size=1, max_size=30)


@pytest.mark.parametrize(
    ("criterion", "cost"), [*((each, "impurity") for each in CRITERIA), ("gini", "error")]
)
@given(rows=small_tables)
def test_each_alpha_gives_the_smallest_subtree_of_least_cost(criterion, cost, rows):
    *columns, y, weights = np.array(rows).T
    tree = estimator(criterion).fit(np.column_stack(columns), y, weights).tree_
    options = [(leaves, impurity_of(tree, leaves, cost)) for leaves in subtrees(tree)]
    alphas, impurities = path_of(tree, cost)
    assert alphas[0] == 0
    assert (np.diff(alphas) > 0).all()

    sizes = []
    for alpha, following, impurity in zip(alphas, [*alphas[1:], 100], impurities, strict=True):
        for tried in (max(alpha, 1e-9), following - 1e-9):
            least = min(loss + tried * len(leaves) for leaves, loss in options)
            best = min(
                (leaves for leaves, loss in options if loss + tried * len(leaves) < least + 1e-13),
                key=len,
            )
            pruned = prune(tree, tried, cost)
            assert_array_equal(pruned.value[pruned.children_left < 0], tree.value[best])
            assert impurity == pytest.approx(impurity_of(tree, best, cost))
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
    alphas, impurities = path_of(ours.tree_)
    assert_allclose(alphas, expected.ccp_alphas[last_of_equals], atol=1e-14)
    assert_allclose(impurities, expected.impurities[last_of_equals], atol=1e-12)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (0.1, 0.7), (1e-100, 0), (1, 1e8)])
def test_equal_alphas_are_listed_once(unit, offset):
    y = offset + unit * np.array([0, 1, 10, 11, 20, 21, 30, 31])
    tree = DecisionTreeRegressor().fit(column([1, 2, 3, 4, 11, 12, 13, 14]), y).tree_
    exact = np.array([0, 0.0625, 12.5, 100]) * unit**2
    assert_allclose(path_of(tree)[0], exact)
    assert [prune(tree, alpha).n_leaves for alpha in exact] == [8, 4, 2, 1]


def test_a_split_without_gain_goes_at_any_alpha_above_zero():
    xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    tree = DecisionTreeClassifier(max_depth=1).fit(*xor).tree_
    assert np.array(path_of(tree)).tolist() == [[0], [0.5]]
    assert [prune(tree, alpha).n_leaves for alpha in (0, 1e-300)] == [2, 1]


def test_targets_whose_variance_overflows():
    tree = DecisionTreeRegressor().fit(column(range(4)), [0, 1, 1e200, 3e200]).tree_
    assert path_of(tree)[0].tolist() == [0, 0.125, np.inf]
    assert prune(tree, 1).n_leaves == 3


@every_criterion
@pytest.mark.parametrize(
    "parameters",
    [{}, {"categorical_features": [2, 3, 9], "missing": "surrogate"}, {"monotonic_cst": [1] * 12}],
)
def test_a_pruned_tree_is_like_a_grown_one(criterion, parameters):
    X, y = mixed_table(criterion, 500, n_classes=2)
    model = estimator(criterion, max_depth=3, **parameters).fit(X, y)
    shallow = estimator(criterion, max_depth=2, **parameters).fit(X, y)
    tree = keep_splits(model.tree_, model.tree_.depths[model.tree_.splits] < 2)
    pruned = model._with_tree(tree)
    assert_same_splits(pruned, shallow)
    assert export_text(pruned) == export_text(shallow)
    assert_allclose(tree.impurity, shallow.tree_.impurity)
    assert_allclose(pruned.feature_importances_, shallow.feature_importances_)
    assert_array_equal(pruned.apply(X), shallow.apply(X))


@pytest.mark.parametrize(
    "parameters",
    [{"criterion": each} for each in CRITERIA] + [{"criterion": "gini", "ccp_cost": "error"}],
)
def test_prune_gives_what_a_fit_would_and_leaves_the_model_alone(parameters):
    X, y = mixed_table(parameters["criterion"], 500)
    model = estimator(**parameters).fit(X, y)
    alphas = model.cost_complexity_pruning_path(X, y).ccp_alphas
    pruned = model.prune(alphas[-4])
    assert 1 < pruned.get_n_leaves() < model.get_n_leaves()
    assert_identical(pruned, clone(pruned).fit(X, y))
    assert_identical(pruned, model.prune(alphas[-8]).prune(alphas[-4]))
    assert_identical(model, estimator(**parameters).fit(X, y))
    assert pruned.predict_one(X[0]) == pruned.predict(X[:1])[0]
    assert pruned.prune(0).ccp_alpha == pruned.ccp_alpha_ == alphas[-4]
    assert model.ccp_alpha == 0


@pytest.mark.parametrize("alpha", [-1, np.nan, "cv", None])
def test_prune_refuses_what_is_no_alpha(alpha):
    with pytest.raises(ValueError, match="ccp_alpha"):
        DecisionTreeClassifier().fit([[0], [1]], [0, 1]).prune(alpha)


@every_criterion
@given(rows=small_tables, others=small_tables)
def test_reduced_error_pruning_gives_the_smallest_subtree_that_does_best(criterion, rows, others):
    *columns, y, _ = np.array(rows).T
    model = estimator(criterion).fit(np.column_stack(columns), y)
    *columns, held_y, weights = np.array([*others, rows[0]]).T
    X, tree = np.column_stack(columns), model.tree_
    predicted = tree.value[:, 0, 0]
    if criterion in ("gini", "entropy"):
        predicted = model.classes_[tree.value[:, 0].argmax(axis=1)]
    by_row = row_losses(criterion, held_y[:, np.newaxis], predicted)
    by_node = weights @ (by_row * model.decision_path(X).toarray())
    least = min(by_node[leaves].sum() for leaves in subtrees(tree))
    best = min((each for each in subtrees(tree) if by_node[each].sum() < least + 1e-9), key=len)
    pruned = model.prune_reduced_error(X, held_y, weights).tree_
    assert_array_equal(pruned.value[pruned.children_left < 0], tree.value[best])


@pytest.mark.parametrize("size", [1e-170, 1e160])
def test_reduced_error_pruning_in_any_unit(size):
    X, y = column(range(4)), [0, 0, size, size]
    assert DecisionTreeRegressor().fit(X, y).prune_reduced_error(X, y).get_n_leaves() == 2


def test_reduced_error_pruning_weighs_classes_as_the_fit_did():
    X, y = column([0] * 90 + [1] * 10), [0] * 97 + [1] * 3
    for class_weight, n_leaves in [(None, 1), ("balanced", 2), ({1: 10}, 2)]:
        model = DecisionTreeClassifier(class_weight=class_weight).fit(X, y)
        assert model.prune_reduced_error(X, y).get_n_leaves() == n_leaves


@pytest.mark.parametrize(
    ("y", "message"), [([7, 8], "No row of y"), (["a", "b"], "type"), (np.eye(2), "2 output")]
)
def test_reduced_error_pruning_refuses_other_targets(y, message):
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.prune_reduced_error([[0], [1]], y)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_simplify_keeps_the_predictions_and_only_the_splits_that_change_them(n_outputs):
    X, y = mixed_table("gini", 3000, n_classes=2)
    y = y if n_outputs == 1 else np.column_stack([y, X[:, 4]])
    model = DecisionTreeClassifier(min_samples_leaf=20).fit(X, y)
    simple, fresh = model.simplify(), mixed_table("gini", 3000, seed=1)[0]
    assert simple.get_n_leaves() < model.get_n_leaves()
    assert_array_equal(simple.predict(fresh), model.predict(fresh))
    predicted = simple.predict(X)
    for rows in simple.decision_path(X).toarray().T[simple.tree_.children_left >= 0]:
        assert len(np.unique(predicted[rows == 1], axis=0)) > 1


def test_a_very_deep_tree():
    X, y = column(range(5000)), np.arange(5000) % 2
    tree = DecisionTreeClassifier().fit(X, y, np.linspace(2, 1, 5000) ** 9).tree_
    alphas, impurities = path_of(tree)
    middle = len(alphas) // 2
    pruned = prune(tree, alphas[middle])
    assert 1000 < pruned.max_depth < tree.max_depth
    assert impurity_of(pruned, pruned.children_left < 0) == pytest.approx(impurities[middle])
