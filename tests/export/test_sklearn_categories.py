"""`to_sklearn` for models with categorical features, run by scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from shown_models import LABELS, VALUES, with_missing_values
from shown_models import X as WITH_DATES
from support import small

import fasttree as ft
from fasttree import ExportError, to_sklearn

pytestmark = pytest.mark.skipif(sklearn.__version__.startswith("1.9."), reason="needs 1.10")


def without_dates(frame):
    """`town` has pooled categories, `grade` ordered ones, and `store` numbers out of order."""
    store = pd.Categorical(frame["count"] % 4, [3, 0, 2, 1], ordered=True)
    return frame.drop(columns="day").assign(store=store).astype({"flag": float, "size": "f4"})


X = without_dates(WITH_DATES)
X.loc[::9, "town"] = None
ROWS = pd.concat(
    [X, without_dates(with_missing_values()), X[:60].assign(tree="new"), X[:60].assign(town="new")]
)


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ft.DecisionTreeClassifier(), LABELS),
        (ft.DecisionTreeClassifier(decision_threshold=0.2, max_depth=4), VALUES > 10),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), np.c_[VALUES, -VALUES]),
        (ft.ExtraTreeRegressor(), VALUES),
        (ft.RandomForestClassifier(5), LABELS),
        (ft.ExtraTreesRegressor(5), VALUES),
        (ft.HistGradientBoostingClassifier(max_iter=5), LABELS),
        (ft.HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=3), VALUES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_known_missing_and_unseen_categories_get_the_models_predictions(model, y):
    model.set_params(random_state=0, on_unseen="ignore").fit(X, y)
    converted = pickle.loads(pickle.dumps(to_sklearn(model)))
    with_none = ROWS.astype({"town": object, "tree": object}).replace({np.nan: None})
    for rows in (ROWS, ROWS.assign(town=with_none["town"].array, tree=with_none["tree"].array)):
        assert_allclose(answers(converted, rows), answers(model, rows), rtol=1e-12)


@pytest.mark.parametrize("kind", [ft.DecisionTreeRegressor, ft.HistGradientBoostingRegressor])
@pytest.mark.parametrize("labels", [[7, 3, 5], [0.5, 2.5, -1.0], [True, False, True], list("abc")])
def test_a_table_of_categories_alone_converts_from_any_container(kind, labels):
    column, y = np.tile(labels, 30), np.tile([1.0, 9.0, 2.0], 30)
    for table in (column[:, None], pd.DataFrame({"a": column}), pl.DataFrame({"a": column})):
        model = small(kind, categorical_features=[0]).fit(table, y)
        assert_allclose(to_sklearn(model).predict(table), model.predict(table), rtol=1e-12)


def test_unused_categories_are_accepted_and_left_out():
    frame = pd.DataFrame({"x": range(900), "email": [f"secret {n}" for n in range(900)], "id": 4})
    model = ft.DecisionTreeRegressor(categorical_features=["email", "id"])
    converted = to_sklearn(model.fit(frame, frame["x"] > 400))
    assert_allclose(converted.predict(frame), frame["x"] > 400)
    assert b"secret" not in pickle.dumps(converted)


def test_refusals_give_their_reason(monkeypatch):
    frame = pd.DataFrame({"shop": [f"shop {n % 300}" for n in range(9000)]})
    y = np.arange(9000) % 300
    with pytest.raises(ExportError, match=r"categories of feature 'shop'.* room for 254"):
        to_sklearn(ft.DecisionTreeRegressor().fit(frame, y))
    with pytest.raises(ExportError, match="GradientBoostingRegressor does not take"):
        to_sklearn(ft.GradientBoostingRegressor(n_estimators=1).fit(frame, y))
    with pytest.raises(ExportError, match="neither all text nor all numbers"):
        to_sklearn(
            ft.DecisionTreeRegressor(categorical_features=[0]).fit([[2**60 + 1], [1]], y[:2])
        )
    monkeypatch.setattr(sklearn, "__version__", "1.9.0")
    with pytest.raises(ExportError, match=r"only for scikit-learn 1\.10"):
        to_sklearn(ft.DecisionTreeRegressor(max_depth=1).fit(frame, y))
