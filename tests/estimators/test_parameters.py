"""Parameters: scikit-learn's names and defaults, their checks, and what they resolve to."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_array_equal
from support import KINDS, assert_identical, small

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"a": RNG.random(90), "b": RNG.random(90), "c": RNG.choice([*"xyz"], 90)})
Y = (FRAME.a - FRAME.b + RNG.normal(0, 0.5, 90) > 0).to_numpy()


@pytest.mark.parametrize(
    "family",
    [
        "DecisionTree",
        "ExtraTree",
        "RandomForest",
        "ExtraTrees",
        "HistGradientBoosting",
        "GradientBoosting",
    ],
)
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_scikit_learns_parameters_come_first(family, task):
    peer = sklearn.tree if family.endswith("Tree") else sklearn.ensemble
    ours, theirs = (
        inspect.signature(getattr(module, family + task)).parameters for module in (fasttree, peer)
    )
    assert list(ours)[: len(theirs)] == list(theirs)
    different = {name for name in theirs if ours[name].default != theirs[name].default}
    assert different <= {"categorical_features"}


BAD = {
    "criterion": ["squared_error", None],
    "splitter": ["worst", None],
    "max_depth": [0, 2.0, "3"],
    "min_samples_split": [1, 0.0, 1.5],
    "min_samples_leaf": [0, 1.0],
    "min_weight_fraction_leaf": [-0.1, 0.6, np.nan],
    "max_features": [0, 1.1, "auto"],
    "random_state": [-1, "seed"],
    "max_leaf_nodes": [1, 2.5],
    "min_impurity_decrease": [-1, np.inf, 2**1024],
    "class_weight": ["even", [1, 2]],
    "ccp_alpha": [-0.1, np.nan, None],
    "monotonic_cst": [1, "a", {1, 0, -1}, np.zeros((3, 1))],
    "categorical_features": ["c", 2, {"c": False}],
    "missing": ["drop"],
    "max_surrogates": [-1, 1.5],
    "on_unseen": ["raise"],
    "n_jobs": [0, 1.5],
    "verbose": [-1],
}


@pytest.mark.parametrize(("name", "value"), [(name, bad) for name in BAD for bad in BAD[name]])
def test_a_parameter_out_of_range_is_named(name, value):
    model = DecisionTreeClassifier(**{name: value})
    with pytest.raises(ValueError, match=f"'{name}' parameter of DecisionTreeClassifier must be"):
        model.fit(FRAME, Y)


@pytest.mark.parametrize("kind", KINDS)
def test_narrow_integers_act_as_plain_ones(kind):
    sizes = {"max_iter": 50, "n_estimators": 50, "max_depth": 100, "max_leaf_nodes": 100}
    X, y = np.tile(FRAME[["a", "b"]], (2, 1)), np.tile(Y + (FRAME.a > 0.5).to_numpy(int), 2)
    narrow = small(kind, **{name: np.int8(size) for name, size in sizes.items()})
    assert_array_equal(narrow.fit(X, y).predict(X), small(kind, **sizes).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("categorical_features", ["c", "d"], "X lacks: 'd'"),
        ("categorical_features", [3], r"must be in \[0.*Got 3"),
        ("categorical_features", [-1], r"must be in \[0.*Got -1"),
        ("categorical_features", [True], r"mask must have shape \(3,\)"),
        ("categorical_features", ["c", 0], "all of one type"),
        ("monotonic_cst", [1, 0], "X has 3 features"),
        ("monotonic_cst", [2, 0, 0], "-1, 0 or 1"),
        ("monotonic_cst", {"a": 0.5}, "-1, 0 or 1"),
        ("monotonic_cst", {"d": 1}, "X lacks: 'd'"),
        ("monotonic_cst", {"c": 1}, r"give 0 to the column\(s\) 'c'"),
        ("class_weight", {True: -1}, "-1.0 for the class True"),
        ("class_weight", {"yes": 2}, r"keys \['yes'\], which are not in y"),
    ],
)
def test_a_parameter_must_suit_the_data(name, value, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        DecisionTreeClassifier(**{name: value}).fit(FRAME, Y)


@pytest.mark.parametrize(
    "parameter", [{"categorical_features": ["a"]}, {"monotonic_cst": {"a": 1}}]
)
def test_names_need_a_frame(parameter):
    with pytest.raises(ValueError, match=r"no names.*by position"):
        DecisionTreeClassifier(**parameter).fit(FRAME.to_numpy(), Y)


@pytest.mark.parametrize(
    ("y", "task"), [(np.arange(90) % 3, "multiclass"), (np.c_[Y, Y], "multiple outputs")]
)
def test_monotonic_constraints_need_one_quantity(y, task):
    with pytest.raises(ValueError, match=f"not supported with {task}"):
        DecisionTreeClassifier(monotonic_cst={"a": 1}).fit(FRAME, y)


@pytest.mark.parametrize("directions", [{"b": -1, "a": 1}, pd.Series({"b": -1, "a": 1})])
def test_monotonic_constraints_go_by_name(directions):
    model = DecisionTreeClassifier(monotonic_cst=directions).fit(FRAME, Y)
    assert_identical(model, DecisionTreeClassifier(monotonic_cst=[1, -1, 0]).fit(FRAME, Y))
    probabilities = [model.predict_proba(FRAME.assign(a=a))[:, 1] for a in np.linspace(0, 1, 20)]
    assert np.diff(probabilities, axis=0).min() >= 0 < np.diff(probabilities, axis=0).max()


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, -1], None, "negative"),
        ([0, 0], None, "not positive"),
        ([0, 3], [1, 0], "not positive"),
        ([[1, 0], [2, 0]], None, "not positive"),
    ],
)
def test_poisson_needs_counts(y, weights, message):
    with pytest.raises(ValueError, match=f"y .*{message}.*Poisson"):
        DecisionTreeRegressor(criterion="poisson").fit([[0], [1]], y, weights)


def test_a_search_can_set_friedman_mse():
    with pytest.warns(FutureWarning, match="friedman_mse"):
        model = DecisionTreeRegressor().set_params(criterion="friedman_mse")
    assert_identical(model.fit(FRAME, Y), DecisionTreeRegressor().fit(FRAME, Y))


def test_friedman_mse_is_an_old_name():
    with pytest.warns(FutureWarning, match="friedman_mse"):
        assert DecisionTreeRegressor(criterion="friedman_mse").criterion == "squared_error"


@pytest.mark.parametrize(("asked", "count"), [("sqrt", 10), ("log2", 6), (0.25, 25), (1e-9, 1)])
def test_max_features_is_resolved(asked, count):
    assert (
        DecisionTreeRegressor(max_features=asked).fit(np.eye(100)[:2], [0, 1]).max_features_
        == count
    )


def test_random_cuts_repeat_only_with_a_seed():
    def root(seed):
        return ExtraTreeRegressor(random_state=seed).fit(FRAME[["a"]], Y).tree_.threshold[0]

    assert root(1) == root(1) != root(2)
    assert root(None) != root(None)


def test_the_pruning_path_is_that_of_the_tree_that_fit_grows():
    seed = np.random.RandomState(0)
    model = DecisionTreeClassifier(ccp_alpha=9.0, max_features=1, random_state=seed)
    path = model.cost_complexity_pruning_path(FRAME, Y)
    assert not hasattr(model, "tree_")
    assert_array_equal(path.ccp_alphas, path["ccp_alphas"])
    tree = model.set_params(ccp_alpha=path.ccp_alphas[2:4].mean()).fit(FRAME, Y).tree_
    loss = (tree.impurity * tree.weighted_n_node_samples)[tree.children_left < 0].sum() / 90
    assert loss == pytest.approx(path.impurities[2])
