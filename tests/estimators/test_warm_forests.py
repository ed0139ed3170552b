"""Forests that change after `fit`: by a warm start, or through their list of trees."""

import copy

import numpy as np
import pandas as pd
import pytest
from forest_answers import answer, both_tasks
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import table
from support import assert_identical, forest, mixed_table

from fasttree import ExtraTreesRegressor, HistGradientBoostingRegressor


@both_tasks
def test_warm_starts_give_the_forest_of_one_fit(criterion):
    X, y = mixed_table(criterion, 200)
    whole = forest(criterion, n_estimators=40, oob_score=True).fit(X, y)
    model = forest(criterion, n_estimators=3, warm_start=True).fit(X, y)
    model.predict(X)
    model.set_params(n_estimators=40, oob_score=True).fit(X, y)
    assert_identical(model, whole)
    assert_array_equal(answer(model, X), answer(whole, X))
    assert model.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="does not fit new trees"):
        model.fit(X, y)


def test_a_warm_start_on_other_rows_keeps_each_trees_own_sample():
    X, y = mixed_table("squared_error", 500)
    model = forest("squared_error", n_estimators=3, warm_start=True, keep_targets=True)
    before = model.fit(X[:200], y[:200]).estimators_samples_
    model.set_params(n_estimators=6).fit(X[200:], y[200:] + 1000)
    assert_array_equal(model.estimators_samples_[:3], before)
    low, high = model.predict_quantiles(X, [0.5, 0.51]).T
    assert low.max() < 500 < high.min()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.assign(tree="teak"), y), "categories"),
        (lambda X, y: (X.add_prefix("my "), y), "feature names"),
        (lambda X, y: (X, y + 1), "classes"),
    ],
)
def test_a_warm_start_refuses_data_that_the_earlier_trees_would_misread(change, message):
    X, y = table(), np.arange(120) % 2
    model = forest("gini", n_estimators=2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.set_params(n_estimators=4).fit(*change(X, y))
    assert len(model) == 2


@pytest.mark.parametrize(
    ("kind", "size"),
    [(ExtraTreesRegressor, "n_estimators"), (HistGradientBoostingRegressor, "max_iter")],
)
def test_a_warm_start_reads_fewer_categories_and_another_order_as_fit_did(kind, size):
    X = pd.DataFrame({"tree": ["ash", "elm", "oak"] * 40, "age": 1.0})
    y = np.tile([0.0, 10.0, 20.0], 40)
    model = kind(warm_start=True, **{size: 100}).fit(X, y)
    later = X["tree"] != "ash"
    model.set_params(**{size: 200}).fit(X[later].iloc[:, ::-1], y[later])
    assert_allclose(model.predict(X[later]), y[later], atol=0.01)
    assert model.categories_ == [["ash", "elm", "oak"], None]


def test_the_forest_is_whatever_its_list_of_trees_holds():
    X, y = mixed_table("squared_error", 200)
    model = forest("squared_error", n_estimators=4).fit(X, y)
    model.predict(X)
    model.estimators_ = model.estimators_[:2]
    model.estimators_ += ExtraTreesRegressor(1).fit(X, -y).estimators_
    model[0].fit(X, 2 * y)
    expected = np.mean([each.predict(X) for each in model], axis=0)
    for each in (model, copy.deepcopy(model)):
        assert_allclose(each.predict(X), expected)
    model.estimators_ += ExtraTreesRegressor(1).fit(X[:, :3], y).estimators_
    with pytest.raises(ValueError, match="number of features"):
        model.predict(X)
