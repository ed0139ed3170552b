"""An export holds no training value that its answers do not need."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from exported_models import boundary_rows, every_model, fitted
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._explain.rows import read_rows
from fasttree._model.categories import needed_categories

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": RNG.normal(50_000, 9_000, 900),
        "email": [f"secret{n}@example.org" for n in range(900)],
        "shop": [f"secret stall {n}" if n % 3 == 0 else f"chain {n % 3}" for n in range(900)],
        "unused": [f"secret team {n // 3 % 5}" for n in range(900)],
    }
)
y = (X["shop"] == "chain 1") & (X["income"] > 45_000)

EXPORTS = {
    "c": ft.export_c,
    "sql": ft.export_sql,
    "onnx": lambda model: str(pytest.importorskip("onnx") and ft.export_onnx(model)),
    "page": ft.export_html,
    "page with rows": lambda model: ft.export_html(model, X, y, show_rows=900),
    "map": lambda model: ft.export_html(model, X, y, columns=["email", "unused"]),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_rare_and_unused_categories_are_left_out(export):
    text = EXPORTS[export](ft.DecisionTreeClassifier().fit(X, y))
    assert "chain 1" in text
    assert "secret" not in text


@pytest.mark.parametrize("export", ["c", "sql", "onnx"])
@pytest.mark.parametrize(
    "model",
    [ft.RandomForestClassifier(5, random_state=0), ft.HistGradientBoostingClassifier(max_iter=5)],
    ids=repr,
)
def test_ensembles_leave_rare_categories_out(model, export):
    assert "secret" not in EXPORTS[export](model.fit(X.drop(columns="unused"), y))


DISPLAYS = {
    "page": lambda model, X: ft.export_html(model),
    "map": lambda model, X: ft.export_html(model, X, show_rows=500),
    "graphviz": lambda model, X: ft.export_graphviz(model),
    "notebook": lambda model, X: model._repr_html_(),
}


def addresses_in(text):
    return set(re.findall(r"u\d+@secret\.org", text))


@pytest.mark.parametrize("display", DISPLAYS)
def test_a_display_names_one_side_of_a_feature_that_is_large_but_not_pooled(display):
    X = pd.DataFrame({"mail": [f"u{n % 3000}@secret.org" for n in range(30_000)], "x": 0})
    model = ft.DecisionTreeClassifier().fit(X, X["mail"] == "u1@secret.org")
    assert addresses_in(DISPLAYS[display](model, X)) == {"u1@secret.org"}
    assert "mail != u1@secret.org" in DISPLAYS[display](model, X)


@pytest.mark.parametrize("display", DISPLAYS)
@pytest.mark.parametrize("n_rare", [0, 30])
@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(max_depth=2),
        ft.DecisionTreeClassifier(max_depth=1, missing="surrogate"),
        ft.ExtraTreeClassifier(max_depth=2, random_state=0),
    ],
    ids=repr,
)
def test_a_display_names_no_more_categories_than_c_needs(model, n_rare, display):
    rng = np.random.default_rng(0)
    users = np.r_[np.arange(2000) % 40, 100 + np.arange(n_rare)]
    X = pd.DataFrame({"mail": [f"u{n}@secret.org" for n in users]})
    X["x"] = (users < 5) + rng.normal(size=len(X)) / 9
    model.fit(X, X["x"] > 0.5 if model.missing == "learn" else X["x"] > 0.9)
    assert addresses_in(DISPLAYS[display](model, X)) <= addresses_in(ft.export_c(model))


def test_a_display_names_both_sides_of_a_small_feature():
    X = pd.DataFrame({"mail": [f"u{n % 5}@secret.org" for n in range(100)]})
    model = ft.DecisionTreeClassifier().fit(X, X["mail"] == "u1@secret.org")
    assert addresses_in(ft.export_graphviz(model)) == set(X["mail"])


@every_model
def test_a_category_that_is_left_out_gets_the_predictions_of_a_new_one(kind):
    model = fitted(kind)
    schema, _, trees = model._fitted_state()
    rows = read_rows(model, boundary_rows(kind))
    expected = model._values_of(rows)
    for column, codes in needed_categories(trees, schema).items():
        is_kept = np.isin(rows[:, column], codes) | np.isnan(rows[:, column])
        rows[~is_kept, column] = schema.categories[column].new_code
    assert_array_equal(model._values_of(rows), expected)


def numbers_in(value):
    if isinstance(value, dict | list):
        return set().union(*map(numbers_in, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, float) else set()


@pytest.mark.parametrize("show_rows", [0, 7])
def test_the_page_holds_only_the_rows_that_are_asked_for(show_rows):
    page = ft.export_html(ft.DecisionTreeClassifier().fit(X, y), X, y, show_rows=show_rows)
    content = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert len(numbers_in(content) & set(X["income"])) == show_rows
    assert len(content["map"]["targets"]) == show_rows
