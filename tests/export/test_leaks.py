"""An export holds no training value that its answers do not need."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from exported_models import every_model, fitted, trying_rows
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


@every_model
def test_a_category_that_is_left_out_gets_the_answers_of_a_new_one(kind):
    model = fitted(kind)
    schema, _, trees = model._fitted_state()
    rows = read_rows(model, trying_rows(kind))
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
