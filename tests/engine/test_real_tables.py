"""Real tables, against the trees that rpart and Weka's J48 grew on them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor


def reference(data_folder, tool):
    path = data_folder.parent / "reference" / f"{tool}.json"
    if not path.exists():
        pytest.skip(f"{tool}'s trees are not beside the real tables")
    return json.loads(path.read_text())["cases"]


@pytest.fixture(scope="module")
def rpart(data_folder):
    return reference(data_folder, "rpart")


def read(data_folder, name):
    frame = pd.read_csv(data_folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def fit_as_rpart(data_folder, name, case, fit, **parameters):
    X, y = read(data_folder, name)
    X = X.drop(columns=case["dropped_columns"])
    if case["complete_rows_only"]:
        complete = X.notna().all(axis=1)
        X, y = X[complete], y[complete]
    kind = DecisionTreeClassifier if case["method"] == "class" else DecisionTreeRegressor
    model = kind(
        max_depth=fit["control"]["maxdepth"],
        min_samples_split=fit["control"]["minsplit"],
        min_samples_leaf=fit["control"]["minbucket"],
        categorical_features=case["categorical_columns"] or None,
        **parameters,
    )
    return model.fit(X, y), X, y


def sides_of(model, test):
    names = model.categories_[test.feature]
    return [
        [names[category] for category in side]
        for side in (test.left_categories, test.right_categories)
    ]


@pytest.mark.parametrize(
    "name", ["kyphosis", "pima", "bank_marketing", "soybean", "letter", "california_housing"]
)
def test_depth_four_trees_are_those_of_rpart(data_folder, rpart, name):
    fit = rpart[name]["fits"]["depth4"]
    model, X, y = fit_as_rpart(data_folder, name, rpart[name], fit)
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


def path_as_rpart(data_folder, name, case, fit):
    """Return each subtree's CP, splits and relative error, from the root down."""
    cost = {"ccp_cost": "error"} if case["method"] == "class" else {}
    model, X, y = fit_as_rpart(data_folder, name, case, fit, **cost)
    path = model.cost_complexity_pruning_path(X, y)
    alphas, risks = path.ccp_alphas[::-1], path.impurities[::-1]
    assert risks[0] * len(y) == pytest.approx(fit["root_risk"])
    n_splits = [model.prune(max(alpha, 1e-300)).get_n_leaves() - 1 for alpha in alphas[:100]]
    return alphas[:100] / risks[0], np.array(n_splits), risks[:100] / risks[0]


@pytest.mark.parametrize("name", ["kyphosis", "soybean", "bank_marketing", "california_housing"])
def test_the_pruning_path_is_that_of_rpart(data_folder, rpart, name):
    fit = rpart[name]["fits"]["default"]
    table = pd.DataFrame(fit["cptable"])
    cp, n_splits, errors = path_as_rpart(data_folder, name, rpart[name], fit)
    assert cp[: len(table) - 1] == pytest.approx(table["CP"][:-1])
    assert n_splits[: len(table)].tolist() == table["nsplit"].tolist()
    assert errors[: len(table)] == pytest.approx(table["rel_error"])


@pytest.mark.parametrize("setting", ["default", "fine", "depth4"])
@pytest.mark.parametrize(
    "name", ["kyphosis", "pima", "bank_marketing", "soybean", "letter", "california_housing"]
)
def test_no_subtree_of_rpart_costs_less(data_folder, rpart, name, setting):
    fit = rpart[name]["fits"][setting]
    _, n_splits, errors = path_as_rpart(data_folder, name, rpart[name], fit)
    for row in fit["cptable"]:
        cp = max(row["CP"], 0)
        assert (errors + cp * n_splits).min() <= row["rel_error"] + cp * row["nsplit"] + 1e-9


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit()], ids=["shuffled", "by time"])
def test_cross_validation_keeps_a_tree_for_a_rare_event(data_folder, cv):
    X, delay = read(data_folder, "flights")
    X, y, held_out = X.drop(columns="tailnum"), delay >= 120, np.arange(len(X)) % 5 == 0
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=cv, on_unseen="ignore")
    model.fit(X[~held_out], y[~held_out])
    assert roc_auc_score(y[held_out], model.predict_proba(X[held_out])[:, 1]) > 0.6


def test_root_surrogates_are_those_of_rpart(data_folder, rpart):
    case = rpart["house_votes"]
    fit = case["fits"]["default"]
    model, X, _ = fit_as_rpart(data_folder, "house_votes", case, fit, missing="surrogate")
    tests = model.tree_.tests_at(0)
    expected = [fit["root_split"], *fit["root_surrogates"]]
    order = 1 if sides_of(model, tests[0])[0] == expected[0]["left_levels"] else -1
    for test, theirs in zip(tests, expected, strict=True):
        assert X.columns[test.feature] == theirs["variable"]
        assert sides_of(model, test)[::order] == [theirs["left_levels"], theirs["right_levels"]]
        assert test.agreement == pytest.approx(theirs.get("agreement", 1))
    children = [1, model.tree_.children_right[0]][::order]
    sizes = [expected[0]["n_left"], expected[0]["n_right"]]
    assert model.tree_.n_node_samples[children].tolist() == sizes


def test_columns_of_many_categories_help_only_if_they_hold_something(data_folder):
    X, y = read(data_folder, "adult")
    rng, held_out = np.random.default_rng(0), np.arange(len(y)) % 5 == 0

    def accuracy(**columns):
        table = X.assign(**{name: [f"v{x}" for x in column] for name, column in columns.items()})
        model = DecisionTreeClassifier(max_depth=6, on_unseen="ignore")
        return model.fit(table[~held_out], y[~held_out]).score(table[held_out], y[held_out])

    noise = rng.integers(0, 2000, len(y))
    following = 1000 * (y == y[0]).to_numpy() + noise % 1000
    informative = np.where(rng.random(len(y)) < 0.7, following, noise)
    plain, useless, useful = (
        accuracy(),
        accuracy(id=range(len(y)), noise=noise),
        accuracy(code=informative),
    )
    assert useless >= plain - 0.005
    assert useful >= plain + 0.05


@pytest.mark.parametrize("pruning", ["default", "unpruned"])
@pytest.mark.parametrize(
    "name",
    ["house_votes", "soybean", "mushroom", "hypothyroid", "pima", "titanic", "letter", "adult"],
)
def test_c45_trees_are_those_of_j48(data_folder, name, pruning):
    """On adult a few nearly equal gains fall otherwise, since J48 takes 1e-6 as no difference."""
    expected = reference(data_folder, "j48")[name][pruning]
    slack = 0.01 if name == "adult" else 0
    X, y = read(data_folder, name)
    model = C45Classifier(prune=pruning == "default", on_unseen="ignore").fit(X, y)
    assert X.columns[model.tree_.feature[0]] == expected["root_attribute"]
    n_leaves = expected["leaves"] - expected["empty_leaves"]
    assert model.get_n_leaves() == pytest.approx(n_leaves, rel=slack)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    correct = [(model.fit(X[~f], y[~f]).predict(X[f]) == y[f]).sum() for f in folds]
    assert correct == pytest.approx(expected["fold_correct"], rel=slack / 10)
