"""What a fitted tree answers, and the parameters that choose which nodes to grow."""

import copy
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import CRITERIA, assert_identical, estimator, mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, NotFittedError

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def walk(tree, row):
    """Return the nodes that a row visits, reading only the public arrays."""
    path = [0]
    while tree.children_left[node := path[-1]] >= 0:
        value = float(row[tree.feature[node]])
        left = tree.missing_go_to_left[node] if math.isnan(value) else value <= tree.threshold[node]
        path.append(int((tree.children_left if left else tree.children_right)[node]))
    return path


def gain(tree, node):
    """Return how much a split lowers the impurity of the whole tree."""
    nodes = [node, tree.children_left[node], tree.children_right[node]]
    fractions = tree.weighted_n_node_samples[nodes] / tree.weighted_n_node_samples[0]
    return fractions * tree.impurity[nodes] @ [1, -1, -1]


def splits(tree):
    return np.flatnonzero(tree.children_left >= 0)


LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
}


@pytest.mark.covering(2)
@pytest.mark.parametrize("missing", ["none", "late", "many"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("max_depth", "n_columns"), [(1, 1), (4, 3), (7, 40), (9, 5), (None, 20)])
def test_batches_of_any_size_and_layout_follow_a_plain_walk(max_depth, n_columns, dtype, missing):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (3000, n_columns)) / 10
    X[rng.random(X.shape) < 0.02] = np.nan
    model = DecisionTreeRegressor(max_depth=max_depth, n_jobs=2).fit(X, rng.normal(size=len(X)))

    distinct = (rng.integers(0, 80, (500, n_columns)) / 20).astype(dtype)  # thresholds included
    first_missing = {"none": 500, "late": 250, "many": 0}[missing]
    distinct[first_missing:][rng.random((500 - first_missing, n_columns)) < 0.2] = np.nan
    leaves = np.array([walk(model.tree_, row)[-1] for row in distinct])
    for size in (1, 2, 4, 5, 63, 64, 65, 127, 128, 129, 257, 2048, 2049, 32_769, 66_001):
        picks = np.arange(size) % 500
        for layout in LAYOUTS.values():
            batch = layout(distinct[picks])
            assert_array_equal(model.apply(batch), leaves[picks])
            assert_array_equal(model.predict(batch), model.tree_.value[leaves[picks], 0, 0])


@every_criterion
def test_decision_path(criterion):
    X, y = mixed_table(criterion, 400)
    model = estimator(criterion).fit(X[:300], y[:300])
    paths = model.decision_path(X)
    walks = [walk(model.tree_, row) for row in X]
    assert (paths.format, paths.shape) == ("csr", (400, model.tree_.node_count))
    assert [np.flatnonzero(row).tolist() for row in paths.toarray()] == walks
    assert model.get_depth() == max(map(len, walks)) - 1
    assert model.get_n_leaves() == len({path[-1] for path in walks})


@pytest.mark.parametrize("n_classes", [2, 7])
def test_probabilities_are_the_weighted_class_fractions_of_a_leaf(n_classes):
    X, codes = mixed_table("gini", 500, n_classes=n_classes)
    labels = np.array(list("gfedcba"))[codes]
    weights = np.random.default_rng(0).random(500)
    model = DecisionTreeClassifier(max_depth=6).fit(X, labels, weights)
    leaves = model.apply(X)
    totals = (leaves[:, np.newaxis] == leaves) * weights @ (labels[:, np.newaxis] == model.classes_)
    fractions = totals / totals.sum(axis=1, keepdims=True)
    assert (fractions == 0).any()
    assert_allclose(model.predict_proba(X), fractions)
    assert_allclose(np.exp(model.predict_log_proba(X)), fractions)
    assert_array_equal(model.predict(X), model.classes_[fractions.argmax(axis=1)])


@every_criterion
def test_importances_are_fractions_of_the_decrease_in_impurity(criterion):
    X, y = mixed_table(criterion, 500)
    model = estimator(criterion, max_depth=5).fit(X, y, np.random.default_rng(0).random(500))
    falls = np.zeros(X.shape[1])
    for node in splits(model.tree_):
        falls[model.tree_.feature[node]] += gain(model.tree_, node)
    assert_allclose(model.tree_.compute_feature_importances(normalize=False), falls)
    assert_allclose(model.feature_importances_, falls / falls.sum())


@every_criterion
def test_a_tree_of_one_leaf(criterion):
    X = np.arange(20.0).reshape(10, 2)
    model = estimator(criterion).fit(X, [3] * 10)
    assert (model.get_depth(), model.get_n_leaves()) == (0, 1)
    assert model.predict(X).tolist() == [3] * 10
    assert model.decision_path(X).toarray().tolist() == [[1]] * 10
    assert model.feature_importances_.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "children_left": [1, 2, -1, -1, -1],
        "children_right": [4, 3, -1, -1, -1],
        "feature": [1, 1, -2, -2, -2],
        "threshold": [3, 1.5, -2, -2, -2],
        "missing_go_to_left": [0, 1, 0, 0, 0],
        "n_node_samples": [4, 2, 1, 1, 2],
        "weighted_n_node_samples": [8, 4, 3, 1, 4],
        "impurity": [38 / 64, 3 / 8, 0, 0, 0],
        "value": [[[3 / 8, 1 / 8, 0.5]], [[0.75, 0.25, 0]], [[1, 0, 0]], [[0, 1, 0]], [[0, 0, 1]]],
    }.items(),
)
def test_the_arrays_of_a_small_tree(name, expected):
    X = [[0, 1], [0, 2], [0, 4], [0, np.nan]]
    array = getattr(DecisionTreeClassifier().fit(X, list("abcc"), [3, 1, 2, 2]).tree_, name)
    assert array.tolist() == expected
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 0


@pytest.mark.parametrize(("weights", "accuracy"), [(None, 1 / 3), ([6, 1, 1], 0.75)])
def test_accuracy(weights, accuracy):
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    assert model.score([[0], [1], [1]], ["a", "a", "new"], weights) == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("y", "weights", "r_squared"),
    [([0, 4], None, 1), ([1, 3], None, 0), ([0, 8], [1, 3], 0), ([0, 8], None, 0.5)],
)
def test_r_squared(y, weights, r_squared):
    model = DecisionTreeRegressor().fit([[0], [1]], [0, 4])
    assert model.score([[0], [1]], y, weights) == pytest.approx(r_squared)


@every_criterion
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_pickling(criterion, duplicate):
    X, y = mixed_table(criterion, 400)
    model = estimator(criterion, max_depth=6).fit(X[:300], y[:300])
    predictions = model.predict(X)
    copied = duplicate(model)
    assert_identical(copied, model)
    assert copied.get_params() == model.get_params()
    assert_array_equal(copied.predict(X), predictions)


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "apply", "decision_path"]
)
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError, match=r"DecisionTreeClassifier is not fitted.*fit\("):
        getattr(DecisionTreeClassifier(), method)([[0]])


@pytest.mark.covering(1)
@every_criterion
@pytest.mark.parametrize("n_leaves", [2, 3, 10, 57, 200, 5000])
def test_best_first_growth_takes_the_full_trees_splits_greedily(criterion, n_leaves):
    X, y = mixed_table(criterion, 1500)
    weights = np.random.default_rng(0).uniform(1, 2, 1500)  # so that no two gains tie
    full = estimator(criterion).fit(X, y, weights).tree_
    gains = {node: gain(full, node) for node in splits(full)}
    leaves, taken = {0}, []
    while len(leaves) < n_leaves and leaves & gains.keys():
        taken.append(best := max(leaves & gains.keys(), key=gains.get))
        leaves ^= {best, full.children_left[best], full.children_right[best]}

    tree = estimator(criterion, max_leaf_nodes=n_leaves).fit(X, y, weights).tree_
    assert_array_equal(tree.n_node_samples, full.n_node_samples[sorted([*taken, *leaves])])
    assert_array_equal(tree.threshold[splits(tree)], full.threshold[sorted(taken)])


@pytest.mark.parametrize("n_leaves", [2, 20, 200])
def test_best_first_growth_gives_each_node_its_median(n_leaves):
    X, y = mixed_table("squared_error", 500)
    model = DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=n_leaves).fit(X, y)
    medians = [np.median(y[rows == 1]) for rows in model.decision_path(X).toarray().T]
    assert_allclose(model.tree_.value.ravel(), medians)


def test_best_first_growth_keeps_to_the_depth():
    model = DecisionTreeRegressor(max_leaf_nodes=30, max_depth=3)
    model.fit(*mixed_table("squared_error", 1000))
    assert (model.get_depth(), model.get_n_leaves()) == (3, 8)


@pytest.mark.parametrize(
    ("max_features", "count"), [(None, 40), (3, 3), (0.5, 20), (0.001, 1), ("sqrt", 6), ("log2", 5)]
)
def test_max_features_is_resolved(max_features, count):
    model = DecisionTreeClassifier(max_features=max_features).fit(np.eye(2, 40), [0, 1])
    assert model.max_features_ == count


@pytest.mark.covering(1)
@pytest.mark.parametrize("n_rows", [12, 300])
@pytest.mark.parametrize("max_features", [1, 2, 4])
def test_a_split_is_the_best_of_a_fair_draw_of_columns(max_features, n_rows):
    # Column c misplaces c rows, so the first column of a draw wins.
    y = np.arange(n_rows) >= n_rows // 2
    X = np.column_stack([y | (np.arange(n_rows) < c) for c in range(5)])
    models = (
        DecisionTreeClassifier(max_features=max_features, max_depth=1, random_state=seed).fit(X, y)
        for seed in range(1000)
    )
    wins = Counter(model.tree_.feature[0] for model in models)
    chances = [math.comb(4 - c, max_features - 1) / math.comb(5, max_features) for c in range(5)]
    assert [wins[c] / 1000 for c in range(5)] == pytest.approx(chances, rel=0.25)


@every_criterion
def test_drawing_constant_columns_does_not_stop_growth(criterion):
    X, y = np.zeros((200, 30)), 1 + np.arange(200) // 7 % 3
    X[:, 11] = np.arange(200)
    model = estimator(criterion, max_features=1, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_draws(source):
    X, y = mixed_table("gini", 300)
    first, again, other = (
        DecisionTreeClassifier(max_features=2, random_state=source(seed)).fit(X, y)
        for seed in (1, 1, 2)
    )
    assert_identical(first, again)
    assert first.tree_.feature.tolist() != other.tree_.feature.tolist()
