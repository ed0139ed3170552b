"""`forced_splits`, against trees that are fitted on each side's rows alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

TOP = {"feature": 1, "threshold": 0.3, "right": {"feature": 2, "threshold": -0.5}}


def table(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 6))
    X[:, 5] = X[:, 5].round()
    return X, X[:, 0] + X[:, 3] * X[:, 5] + rng.normal(size=n_rows), rng.random(n_rows) + 0.1


@pytest.mark.parametrize("n_rows", [25, 500, 20_000])
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_below_the_forced_splits_each_part_grows_as_it_would_alone(n_rows, criterion, form):
    X, y, weights = table(n_rows)
    kind = DecisionTreeClassifier if criterion == "gini" else DecisionTreeRegressor
    y = y > 0 if criterion == "gini" else y
    model = kind(criterion=criterion, max_depth=3, forced_splits=TOP).fit(form(X), y, weights)
    tree, right = model.tree_, X[:, 1] > 0.3
    losses = tree.weighted_n_node_samples * tree.impurity * (tree.right < 0)
    second = tree.right[0]
    parts = [(~right, 1, 2), (right & (X[:, 2] <= -0.5), second + 1, 1)]
    for rows, node, depth in [*parts, (right & (X[:, 2] > -0.5), tree.right[second], 1)]:
        alone = (
            kind(criterion=criterion, max_depth=depth).fit(X[rows], y[rows], weights[rows]).tree_
        )
        expected = (alone.weighted_n_node_samples * alone.impurity)[alone.leaves].sum()
        assert tree.n_node_samples[node] == rows.sum()
        assert losses[node : tree.ends[node]].sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 3},
        {"max_leaf_nodes": 9, "max_bins": 4},
        {"max_features": 1},
        {"splitter": "random"},
        {"splitter": "oblique", "max_depth": 4},
        {"missing": "surrogate", "max_depth": 4},
        {"min_impurity_decrease": 9.0, "min_samples_leaf": 200},
        {"ccp_alpha": 9.0},
        {"ccp_alpha": "cv", "shrinkage": "cv"},
        {"monotonic_cst": [1, 0, 0, 0, 0, 0]},
    ],
    ids=str,
)
def test_every_way_of_growing_and_pruning_keeps_them(parameters, tmp_path):
    X, y, _ = table(400)
    X[::7, 1:3] = np.nan
    model = DecisionTreeRegressor(forced_splits=TOP, random_state=0, **parameters).fit(X, y)
    tree = model.tree_
    reached = np.bincount(model.apply(X), minlength=tree.node_count)
    np.testing.assert_array_equal(reached[tree.leaves], tree.n_node_samples[tree.leaves])
    fasttree.save(model, tmp_path / "model")
    for copy in (fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pruned = copy.prune(1e9).tree_
        assert pruned.feature.tolist() == [1, -2, 2, -2, -2]
        assert pruned.threshold[[0, 2]].tolist() == [0.3, -0.5]
    assert model.prune_reduced_error(X[:5], np.full(5, y.mean())).get_n_leaves() >= 3
    assert np.isfinite(model.cost_complexity_pruning_path(X, y).ccp_alphas).all()


def test_a_feature_alone_gets_its_best_split():
    X, y, _ = table(9000)
    for column in range(6):
        model = DecisionTreeRegressor(max_depth=1, forced_splits={"feature": column}).fit(X, y)
        alone = DecisionTreeRegressor(max_depth=1).fit(X[:, [column]], y)
        assert model.tree_.feature[0] == column
        assert model.tree_.threshold[0] == alone.tree_.threshold[0]


@pytest.mark.parametrize("missing_target", [0, 5])
def test_missing_values_go_to_the_side_that_fits_them(missing_target):
    X, y = [[1], [2], [3], [9], [np.nan]], [0, 0, 0, 5, missing_target]
    model = DecisionTreeRegressor(max_depth=1, forced_splits={"feature": 0, "threshold": 4})
    assert model.fit(X, y).predict(X).tolist() == y


def test_pure_nodes_are_split_too():
    X, _, _ = table(50)
    tree = DecisionTreeClassifier(forced_splits=TOP).fit(X, np.zeros(50)).tree_
    right = X[X[:, 1] > 0.3]
    assert tree.n_node_samples[2:4].tolist() == [len(right), (right[:, 2] <= -0.5).sum()]


@pytest.mark.parametrize("n_rows", [30, 300, 3000])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_a_split_of_a_pure_node_leaves_its_sibling_alone(n_rows, side, criterion):
    X, y, _ = table(n_rows)
    kind = DecisionTreeClassifier if criterion == "gini" else DecisionTreeRegressor
    is_pure = (X[:, 4] > 0) == (side == "right")
    y = np.where(is_pure, 1, y > 0)
    root = {"feature": 4, "threshold": 0}
    plain, model = (
        kind(criterion=criterion, max_depth=4, forced_splits=forced).fit(X, y)
        for forced in (root, root | {side: TOP})
    )
    tree = model.tree_
    assert tree.n_leaves == plain.get_n_leaves() + 2
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    reached = np.bincount(model.apply(X), minlength=tree.node_count)
    np.testing.assert_array_equal(reached[tree.leaves], tree.n_node_samples[tree.leaves])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_rows_on_a_decimal_threshold_go_left_in_any_precision(dtype, form):
    X, y = form(np.array([[0], [0.1], [0.2], [0.3]], dtype)), [0, 1, 4, 9]
    split = {"feature": 0, "threshold": 0.1}
    forced = DecisionTreeRegressor(max_depth=1, forced_splits=split).fit(X, y)
    edited = DecisionTreeRegressor(max_depth=1).fit(X, y).with_split(0, X, y, **split)
    for model in (forced, edited):
        assert model.predict(X).tolist() == [0.5, 0.5, 6.5, 6.5]


def test_dates_and_categories_are_given_by_value(tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "shop": list("abc") * 20})
    y = np.arange(60.0)
    forced = {"feature": "shop", "categories": ["b"]}
    forced["right"] = {"feature": "day", "threshold": pd.Timestamp("2024-02-01")}
    model = DecisionTreeRegressor(max_leaf_nodes=3, forced_splits=forced).fit(X, y)
    groups = np.where(X.shop == "b", 0, 1 + (X.day > "2024-02-01"))
    np.testing.assert_allclose(model.predict(X), pd.Series(y).groupby(groups).transform("mean"))
    assert "2024-02-01" in fasttree.export_text(model)
    fasttree.save(model, tmp_path / "model")
    assert fasttree.load(tmp_path / "model").forced_splits == forced


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"forced_splits": {"column": 0}}, "must be a dict with the key 'feature'"),
        ({"forced_splits": {"feature": 0, "left": 3}}, r"forced_splits\['left'\] must be"),
        ({"forced_splits": {"feature": 0, "left": {}}}, "Got {} instead"),
        ({"forced_splits": {"feature": "age"}}, "have no names"),
        ({"forced_splits": {"feature": 0, "threshold": 99}}, "leaves a side with no rows"),
        ({"forced_splits": TOP | {"left": TOP}}, r"\['left'\], feature 1 leaves a side"),
        ({"forced_splits": TOP | {"left": TOP}, "ccp_alpha": "cv"}, "leaves a side"),
        ({"forced_splits": TOP | {"left": TOP}, "growth": "lookahead", "max_depth": 4}, "a side"),
        ({"forced_splits": {"feature": 0}, "min_samples_leaf": 99}, "has no best split"),
        ({"forced_splits": {"feature": 0}, "splitter": "random"}, "needs a threshold"),
        ({"forced_splits": TOP, "max_depth": 1}, "max_depth=1"),
        ({"forced_splits": TOP, "max_leaf_nodes": 2}, "max_leaf_nodes=2"),
        (
            {"forced_splits": {"feature": 0, "threshold": 0}, "monotonic_cst": [-1] + [0] * 5},
            "monotonic constraint",
        ),
    ],
)
def test_a_split_that_cannot_be_made_is_an_error(parameters, message):
    model = DecisionTreeRegressor(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(*table(100))
    assert not hasattr(model, "n_features_in_")


def test_a_dict_that_holds_itself_is_refused():
    forced = {"feature": 0}
    forced["left"] = forced
    with pytest.raises(ValueError, match="at most 64"):
        DecisionTreeRegressor(forced_splits=forced).fit(*table(10))


@pytest.mark.parametrize("growth", ["greedy", "lookahead"])
@pytest.mark.parametrize("seed", range(6))
def test_with_medians_missing_values_go_to_the_side_that_gains_more(growth, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    y = X[:, 1] + X[:, 2] + rng.normal(size=200)
    X[rng.random(200) < 0.2, 1], X[X[:, 2] < -1, 2] = np.nan, np.nan
    model = DecisionTreeRegressor(
        criterion="absolute_error", max_depth=3, growth=growth, forced_splits=TOP
    ).fit(X, y)
    rows = np.ones(200, bool)
    for node, split in (0, TOP), (model.tree_.right[0], TOP["right"]):
        values, threshold = X[:, split["feature"]], split["threshold"]
        lefts = [values <= threshold, ~(values > threshold)]
        losses = [
            sum(np.abs(part - np.median(part)).sum() for part in (y[rows & left], y[rows & ~left]))
            for left in lefts
        ]
        side = np.argmin(losses)
        edited = model.with_split(node, X, y, threshold=threshold)
        assert model.tree_.missing_go_to_left[node] == side == edited.tree_.missing_go_to_left[node]
        rows &= ~lefts[side]


def test_categories_that_one_fit_would_use_up_are_refused():
    model = DecisionTreeClassifier(forced_splits={"feature": 0, "categories": iter("a")})
    with pytest.raises(ValueError, match=r"forced_splits has an iterator.*Pass a list"):
        model.fit([["a"], ["b"]], [0, 1])


@pytest.mark.parametrize("towns", [{"a": 1, "b": 2}.keys(), pd.Series(["a", "b"], [4, 7])])
def test_parameters_in_any_collection_survive_edits_and_storage(towns, tmp_path):
    X, y = pd.DataFrame({"town": list("abcabc")}), [0, 1, 1, 0, 1, 0]
    model = DecisionTreeClassifier(
        categorical_features={"town": 1}.keys(),
        forced_splits={"feature": "town", "categories": towns},
    ).fit(X, y)
    fasttree.save(model, tmp_path / "model")
    stored = fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for other in (*stored, model.collapse(1)):
        assert fasttree.export_text(other.fit(X, y)) == fasttree.export_text(model)
