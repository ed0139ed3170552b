"""`export_rules` and `explain`."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shown_models import LABELS, VALUES, X, every_tree, fitted, with_missing_values

import fasttree as ft
from fasttree import explain, export_rules


def meets(rows, condition):
    """Read a condition as the documentation says, from the frame itself."""
    if "terms" in condition:
        values = sum(weight * rows[name].astype(float) for name, weight in condition["terms"])
    else:
        values = rows[condition["column"]]
    is_missing, passes = values.isna().to_numpy(), np.ones(len(rows), bool)
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
    if "in" in condition:
        passes = values.isin(condition["in"]).to_numpy()
    elif "not_in" in condition:
        passes = ~values.isin(condition["not_in"]).to_numpy()
    if "above" in condition:
        passes = passes & (values.astype(float) > condition["above"]).to_numpy()
    if "up_to" in condition:
        passes = passes & (values.astype(float) <= condition["up_to"]).to_numpy()
    without = np.full(len(rows), condition["missing"])
    for split in condition.get("surrogates", []):
        answers = [meets(rows, test[word]) for test in split["tests"] for word in ("yes", "no")]
        without &= np.select(answers, [True, False] * len(split["tests"]), split["otherwise"])
    return np.where(is_missing, without, passes)


@every_tree
def test_applying_the_rules_reproduces_apply(kind):
    model, _ = fitted(kind)
    rules = json.loads(json.dumps(export_rules(model), allow_nan=False))
    assert len(rules) == model.get_n_leaves()
    distinct = {str(condition): condition for rule in rules for condition in rule["conditions"]}
    for rows in [X] if model.tree_.spreads_missing else [X, with_missing_values()]:
        leaves = model.apply(rows)
        masks = {text: meets(rows, condition) for text, condition in distinct.items()}
        for rule in rules:
            met = np.all([np.ones(len(rows)), *(masks[str(c)] for c in rule["conditions"])], axis=0)
            assert_array_equal(met, leaves == rule["leaf"], err_msg=rule["rule"])
            subjects = [str(c.get("terms") or c["column"]) for c in rule["conditions"]]
            assert len(set(subjects)) == len(subjects)


def test_the_text_of_numeric_rules_is_a_query_for_their_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)) / 1000, columns=["a", "b"])
    for model in (ft.DecisionTreeClassifier(), ft.C45Classifier()):
        leaves = model.fit(frame, np.hypot(frame["a"], frame["b"]) > 0.001).apply(frame)
        for rule in export_rules(model):
            assert_array_equal(frame.eval(rule["rule"]), leaves == rule["leaf"])


def test_conditions_are_merged_and_say_where_missing_values_go():
    frame = pd.DataFrame({"age": [20, 25, 35, 40, 50, 60, None]})
    rules = export_rules(ft.DecisionTreeClassifier().fit(frame, list("aabbccc")))
    assert [(rule["rule"], rule["prediction"], rule["support"]) for rule in rules] == [
        ("age <= 30", "a", 2),
        ("30 < age <= 45", "b", 2),
        ("(age > 45 or missing)", "c", 3),
    ]


def test_observed_rates_ignore_class_weights():
    y = VALUES.quantile(0.95) < VALUES
    model = ft.DecisionTreeClassifier(max_depth=2, class_weight="balanced").fit(X, y)
    rules, leaves = pd.DataFrame(export_rules(model, X, y, target_class=True)), model.apply(X)
    for rule in rules.itertuples():
        own = y[leaves == rule.leaf]
        interval = stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
        assert (rule.count, rule.rate) == (len(own), pytest.approx(own.mean()))
        assert (rule.rate_low, rule.rate_high) == pytest.approx(interval, abs=1e-12)
        assert (rule.lift, rule.recall) == pytest.approx(
            (own.mean() / y.mean(), own.sum() / y.sum())
        )
    assert (rules["probability"] - rules["rate"]).max() > 0.4


def test_observed_means_and_rules_that_no_row_meets():
    model, _ = fitted("values")
    rules, leaves = export_rules(model, X[:150], VALUES[:150]), model.apply(X[:150])
    json.dumps(rules, allow_nan=False)
    assert {min(rule["count"], 3) for rule in rules} == {0, 1, 2, 3}
    for rule in rules:
        own = VALUES[:150][leaves == rule["leaf"]]
        assert rule["mean"] == (pytest.approx(own.mean()) if len(own) else None)
        if len(own) > 1:
            reach = stats.t.ppf(0.975, len(own) - 1) * own.sem()
            assert rule["mean_high"] - rule["mean"] == pytest.approx(reach, rel=0.01)
        else:
            assert rule["mean_high"] is None


@every_tree
def test_rules_with_rows_are_plain_data(kind):
    model, y = fitted(kind)
    rules = export_rules(model, X, y)
    assert json.loads(json.dumps(rules, allow_nan=False)) == rules
    assert pd.DataFrame(rules)["count"].sum() == len(X)


def test_bad_arguments_are_named():
    model, _ = fitted("classes")
    with pytest.raises(ValueError, match="'huge' is not a class"):
        export_rules(model, X, LABELS, target_class="huge")
    with pytest.raises(TypeError, match="estimators_"):
        export_rules(ft.RandomForestClassifier(2).fit(X, LABELS))
    with pytest.raises(ft.NotFittedError):
        explain(ft.C45Classifier(), X)


@every_tree
def test_an_explanation_has_the_models_own_prediction(kind):
    model, rows = fitted(kind)[0], with_missing_values()
    found = explain(model, rows)
    assert_array_equal([each.prediction for each in found], model.predict(rows))
    assert_array_equal([each.leaf for each in found], model.apply(rows))
    for each in found:
        assert sum(path.share for path in each.paths) == pytest.approx(1)
        if len(each.paths) == 1 and each.paths[0].leaf == each.leaf:
            assert len(each.conditions) == model.tree_.depths[each.leaf]
            assert all(condition in str(each) for condition in each.conditions)
    assert explain(model, rows.iloc[3].to_dict()) == explain(model, rows.iloc[3]) == found[3:4]


def test_an_explanation_as_text():
    frame = pd.DataFrame({"age": [20, 25, 35, 40, 50, None], "town": list("aabbba")})
    model = ft.DecisionTreeClassifier().fit(frame[["age"]], list("nnyyyn"))
    assert str(explain(model, pd.DataFrame({"age": [36.5, None]}))) == (
        "Row 0: y (100%), from leaf 2 with 3 training rows\n"
        "  age > 30 (it is 36.5)\n\n"
        "Row 1: n (100%), from leaf 1 with 3 training rows\n"
        "  age is missing, which goes with age <= 30"
    )
    model = ft.DecisionTreeClassifier(missing="surrogate", random_state=1)
    model.fit(frame.assign(town=list("aabbaa")), list("nnyyyn"))
    assert explain(model, {"age": None, "town": "b"})[0].conditions == [
        "age is missing, and town = b stands in for age > 30"
    ]


def test_the_printed_value_meets_the_printed_condition():
    model = ft.DecisionTreeClassifier().fit([[0.0], [2 / 3]], [0, 1])
    for value in (0.331, 0.3333333, 1 / 3, 0.33333334, 0.334):
        text = explain(model, [[value]])[0].conditions[0]
        sign, bound, shown = re.fullmatch(r"\S+ (\S+) (\S+) \(it is (\S+)\)", text).groups()
        assert (float(shown) <= float(bound)) == (sign == "<=") == (value <= 1 / 3)


def test_c45_lists_every_leaf_that_a_row_with_missing_values_reached():
    model, rows = fitted("c45")[0], with_missing_values()
    found = explain(model, rows)
    assert max(len(each.paths) for each in found) > 3
    shares = model.tree_.shares
    mixed = [sum(path.share * shares[path.leaf] for path in each.paths) for each in found]
    assert_allclose(mixed, model.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("kind", [ft.RandomForestClassifier, ft.HistGradientBoostingClassifier])
@pytest.mark.parametrize("y", [LABELS, VALUES > 10], ids=["three", "two"])
def test_many_trees_are_explained_by_their_features(kind, y):
    model = kind(random_state=0).fit(X, y)
    values = ft.shap_values(model, X[:20])[0]
    values = np.stack([-values, values], axis=2) if values.ndim == 2 else values
    for each, label, by_class in zip(
        explain(model, X[:20]), model.predict(X), values, strict=False
    ):
        own = by_class[:, list(model.classes_).index(label)]
        assert each.prediction == label
        assert_allclose([each.contributions.get(name, 0) for name in X], own, atol=1e-12)
        assert f"{X.columns[np.abs(own).argmax()]} is " in str(each).splitlines()[1]


def test_a_category_without_a_branch_meets_no_rule():
    frame = pd.DataFrame({"a": list("p" * 10 + "q" * 20), "b": list("wwwwxxxyyy" + "wxyz" * 5)})
    model = ft.C45Classifier().fit(frame, [0] * 4 + [1] * 6 + [2] * 20)
    rules = export_rules(model, pd.DataFrame({"a": ["p", "p"], "b": ["z", "x"]}), [1, 1])
    assert [(rule["rule"], rule["recall"]) for rule in rules if rule["count"]] == [
        ("a = p and b = x", 0.5)
    ]


def test_small_predictions_keep_their_digits():
    model = ft.DecisionTreeRegressor().fit([[0], [1]], [0.006, 0.014])
    assert [str(each).split(",")[0] for each in explain(model, [[0], [1]])] == ["0.006", "0.014"]
