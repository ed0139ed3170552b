"""fasttree against the trees that rpart and Weka's J48 grew on synthetic and on real tables.

The synthetic cases always run, with the results in reference/. The real cases need `data_folder`.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from real_tables import read
from synthetic_tables import RECIPES, checksum, synthetic_table

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor

CLASSES = [name for name, recipe in RECIPES.items() if recipe.n_classes]
REAL = ["kyphosis", "pima", "bank_marketing", "soybean", "letter", "california_housing"]
REAL_CLASSES = [
    "house_votes",
    "soybean",
    "mushroom",
    "hypothyroid",
    "pima",
    "titanic",
    "letter",
    "adult",
]


@pytest.fixture
def load(request):
    def load_case(tool, name):
        """Return a tool's results on a table, and the table's features and target."""
        if name in RECIPES:
            path = Path(__file__).parents[1] / "reference" / f"{tool}.json"
            case, table = json.loads(path.read_text())["cases"][name], synthetic_table(name)
            assert checksum(name) == case["checksum"], f"{tool} was run on a different table"
            return case, table.iloc[:, :-1], table.iloc[:, -1]
        data_folder = request.getfixturevalue("data_folder")
        path = data_folder.parent / "reference" / f"{tool}.json"
        if not path.exists():
            pytest.skip(f"{tool}'s trees are not beside the real tables")
        return json.loads(path.read_text())["cases"][name], *read(data_folder, name)

    return load_case


def fit_as_rpart(case, fit, X, y, **parameters):
    X = X.drop(columns=case["dropped_columns"])
    if case["complete_rows_only"]:
        complete = X.notna().all(axis=1)
        X, y = X[complete], y[complete]
    if X.isna().any(axis=None):
        parameters["missing"] = "surrogate"
    kind = DecisionTreeClassifier if case["method"] == "class" else DecisionTreeRegressor
    model = kind(
        max_depth=fit["control"]["maxdepth"],
        min_samples_split=fit["control"]["minsplit"],
        min_samples_leaf=fit["control"]["minbucket"],
        categorical_features=case["categorical_columns"] or None,
        random_state=0,
        **parameters,
    )
    return model.fit(X, y), X, y


def sides_of(model, test):
    names = model.categories_[test.feature]
    return [
        [names[category] for category in side]
        for side in (test.left_categories, test.right_categories)
    ]


@pytest.mark.parametrize("name", [*RECIPES, *REAL])
def test_depth_four_trees_are_those_of_rpart(load, name):
    case, X, y = load("rpart", name)
    fit = case["fits"]["depth4"]
    model, X, y = fit_as_rpart(case, fit, X, y)
    root, expected = model.tree_.tests_at(0)[0], fit["root_split"]
    assert X.columns[root.feature] == expected["variable"]
    if "threshold" in expected:
        assert root.threshold == pytest.approx(expected["threshold"])
    else:
        assert sorted(sides_of(model, root)) == sorted(
            [expected["left_levels"], expected["right_levels"]]
        )

    if "training_mse" in fit:
        assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(fit["training_mse"])
    else:
        assert np.sum(model.predict(X) != y) == fit["training_misclassified"]
    assert model.get_n_leaves() == fit["leaves"]
    if name in RECIPES:
        is_leaf = model.tree_.children_left < 0
        assert sorted(model.tree_.n_node_samples[is_leaf]) == fit["leaf_sizes"]


def path_as_rpart(case, fit, X, y):
    """Return each subtree's CP, splits and relative error, from the root down."""
    cost = {"ccp_cost": "error"} if case["method"] == "class" else {}
    model, X, y = fit_as_rpart(case, fit, X, y, **cost)
    path = model.cost_complexity_pruning_path(X, y)
    alphas, risks = path.ccp_alphas[::-1], path.impurities[::-1]
    assert risks[0] * len(y) == pytest.approx(fit["root_risk"])
    n_splits = [model.prune(max(alpha, 1e-300)).get_n_leaves() - 1 for alpha in alphas[:100]]
    return alphas[:100] / risks[0], np.array(n_splits), risks[:100] / risks[0]


@pytest.mark.parametrize(
    "name", [*RECIPES, "kyphosis", "soybean", "bank_marketing", "california_housing"]
)
def test_the_pruning_path_is_that_of_rpart(load, name):
    case, X, y = load("rpart", name)
    fit = case["fits"]["default"]
    table = pd.DataFrame(fit["cptable"])
    cp, n_splits, errors = path_as_rpart(case, fit, X, y)
    assert cp[: len(table) - 1] == pytest.approx(table["CP"][:-1])
    assert n_splits[: len(table)].tolist() == table["nsplit"].tolist()
    assert errors[: len(table)] == pytest.approx(table["rel_error"])


@pytest.mark.parametrize("setting", ["default", "fine", "depth4"])
@pytest.mark.parametrize("name", [*RECIPES, *REAL])
def test_no_subtree_of_rpart_costs_less(load, name, setting):
    case, X, y = load("rpart", name)
    fit = case["fits"][setting]
    _, n_splits, errors = path_as_rpart(case, fit, X, y)
    for row in pd.DataFrame(fit["cptable"]).to_dict("records"):
        cp = max(row["CP"], 0)
        assert (errors + cp * n_splits).min() <= row["rel_error"] + cp * row["nsplit"] + 1e-9


@pytest.mark.parametrize(
    ("name", "setting"), [*((name, "depth4") for name in RECIPES), ("house_votes", "default")]
)
def test_root_surrogates_are_those_of_rpart(load, name, setting):
    case, X, y = load("rpart", name)
    fit = case["fits"][setting]
    model, X, _ = fit_as_rpart(case, fit, X, y, missing="surrogate")
    tests, root = model.tree_.tests_at(0), fit["root_split"]
    expected = [root, *fit["root_surrogates"]]
    # rpart may have the two children in the other order.
    if "threshold" in root:
        is_mirrored = root["left_is"] != "<"
    else:
        is_mirrored = sides_of(model, tests[0])[0] != root["left_levels"]
    order = -1 if is_mirrored else 1
    for test, theirs in zip(tests, expected, strict=True):
        assert X.columns[test.feature] == theirs["variable"]
        if "threshold" in theirs:
            assert test.threshold == pytest.approx(theirs["threshold"])
            assert (test.low_left != is_mirrored) == (theirs["left_is"] == "<")
        else:
            assert sides_of(model, test)[::order] == [theirs["left_levels"], theirs["right_levels"]]
        assert test.agreement == pytest.approx(theirs.get("agreement", 1))
    children = [1, model.tree_.children_right[0]][::order]
    assert model.tree_.n_node_samples[children].tolist() == [root["n_left"], root["n_right"]]


@pytest.mark.parametrize("pruning", ["default", "unpruned"])
@pytest.mark.parametrize(
    "name",
    [*CLASSES, *REAL_CLASSES],
)
def test_c45_trees_are_those_of_j48(load, name, pruning):
    """On adult a few nearly equal gains fall otherwise, since J48 takes 1e-6 as no difference."""
    case, X, y = load("j48", name)
    expected = case[pruning]
    slack = 0.01 if name == "adult" else 0
    model = C45Classifier(prune=pruning == "default", on_unseen="ignore").fit(X, y)
    assert X.columns[model.tree_.feature[0]] == expected["root_attribute"]
    n_leaves = expected["leaves"] - expected["empty_leaves"]
    assert model.get_n_leaves() == pytest.approx(n_leaves, rel=slack)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    correct = [(model.fit(X[~f], y[~f]).predict(X[f]) == y[f]).sum() for f in folds]
    assert correct == pytest.approx(expected["fold_correct"], rel=slack / 10)
