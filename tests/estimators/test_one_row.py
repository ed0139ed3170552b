"""`predict_one` answers as `predict` does, for a row in any container."""

import copy
import datetime as dt
import pickle
from collections import OrderedDict, defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fasttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    NotFittedError,
    UnseenCategoryWarning,
)

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "tree": RNG.choice(["ash", "elm", "oak", None], 80),
        "girth": RNG.choice([0.5, 1.5, 2.5, np.nan], 80),
        "age": RNG.integers(-2, 9, 80),
        "alive": RNG.random(80) < 0.5,
        "plot": pd.Categorical(RNG.choice([10, 20, 30], 80)),
        "size": pd.Categorical(RNG.choice(["s", "m", "l"], 80), ["s", "m", "l"], ordered=True),
        "seen": pd.to_datetime(RNG.choice(["2024-01-01", "2024-06-01", None], 80)),
    }
)
LABELS = RNG.choice(["keep", "fell", "trim"], 80)
RECORDS = FRAME.to_dict("records")
ROWS = {
    "dicts": RECORDS,
    "polars dicts": pl.from_pandas(FRAME).to_dicts(),
    "reversed, with extras": [{"note": [], **dict(reversed(row.items()))} for row in RECORDS],
    "other mappings": [OrderedDict(row) for row in RECORDS],
    "lists": [list(row.values()) for row in RECORDS],
    "arrays": list(FRAME.to_numpy()),
    "series": [row[::-1] for _, row in FRAME.iterrows()],
    "named tuples": list(FRAME.itertuples()),
    "records": list(FRAME.to_records()),
}


@pytest.fixture
def model():
    return DecisionTreeClassifier(min_samples_leaf=2).fit(FRAME, LABELS)


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
def test_one_row_is_answered_as_in_a_table(model, rows):
    assert [model.predict_one(row) for row in rows] == model.predict(FRAME).tolist()
    assert_array_equal([model.predict_proba_one(row) for row in rows], model.predict_proba(FRAME))
    regressor = DecisionTreeRegressor().fit(FRAME, np.arange(80))
    assert [regressor.predict_one(row) for row in rows] == regressor.predict(FRAME).tolist()


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_list_of_rows_is_a_table(model, rows):
    assert_array_equal(model.apply(rows), model.apply(FRAME))


def test_a_list_of_mappings_names_the_training_columns():
    model = DecisionTreeRegressor().fit([{"a": 0, "b": "x"}, {"b": "y", "a": 0}], [1, 5])
    assert_array_equal(model.predict(pd.DataFrame({"b": ["y", "x"], "a": 0})), [5, 1])
    with pytest.raises(ValueError, match=r"Rows 0 and 1 of X differ in the columns 'b'"):
        model.predict([{"a": 0, "b": "x"}, {"a": 0}])


def test_windows_of_a_series_go_by_position():
    series = pd.Series([3, 1, 4, 1, 5])
    model = DecisionTreeRegressor().fit([series[at : at + 2] for at in range(3)], series[2:])
    assert_array_equal(model.predict([[3, 1], [1, 4], [4, 1]]), [4, 1, 5])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_named_tuples_may_have_lost_names_that_are_not_identifiers():
    table = pd.DataFrame({"a": [0, 0], "b": [1, 1], "leaf size": [1, 2]})
    model = DecisionTreeRegressor().fit(table, [1, 5])
    rows = list(table.itertuples(index=False))
    assert [model.predict_one(row) for row in rows] == model.predict(rows).tolist() == [1, 5]
    with pytest.raises(ValueError, match="column"):
        model.predict_one(next(table.iloc[:, ::-1].itertuples(index=False)))


def test_answers_are_plain_values_of_their_own(model):
    assert type(model.predict_one(RECORDS[0])) is str
    model.predict_proba_one(RECORDS[0])[:] = 9
    assert model.predict_proba_one(RECORDS[0]).sum() == pytest.approx(1)


@pytest.mark.parametrize("row", [[2, 0], (2.0, None), np.array([2, 0]), {1: 0, 0: 2}, [10**30, 0]])
def test_a_model_without_names_goes_by_position(row):
    assert DecisionTreeRegressor().fit([[0, 0], [2, 0]], [1, 5]).predict_one(row) == 5


def test_copies_and_refits_answer_for_their_own_tree(model):
    before = model.predict_one(RECORDS[0])
    copies = pickle.loads(pickle.dumps(model)), copy.copy(model), copy.deepcopy(model)
    assert model.fit(FRAME[["age"]], ["other"] * 80).predict_one(RECORDS[0]) == "other"
    assert [other.predict_one(RECORDS[0]) for other in copies] == [before] * 3


def test_an_unseen_category_follows_on_unseen(model):
    row, as_missing = RECORDS[0] | {"tree": "yew"}, RECORDS[0] | {"tree": None}
    with pytest.warns(UnseenCategoryWarning, match="'tree'.*'yew'") as caught:
        assert_array_equal(model.predict_proba_one(row), model.predict_proba_one(as_missing))
    assert [warning.filename for warning in caught] == [__file__]
    assert model.set_params(on_unseen="ignore").predict_one(row) == model.predict_one(as_missing)
    with pytest.raises(ValueError, match=r"'tree'.*'yew'"):
        model.set_params(on_unseen="error").predict_one(row)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"tree": "ash"}, "lacks 6 of the columns.*'girth'"),
        (defaultdict(int, tree="ash"), "lacks 6 of the columns"),
        (RECORDS[0] | {"age": "7"}, "'age' of X holds text"),
        (RECORDS[0] | {"tree": 7}, "'tree' of X holds numbers"),
        (RECORDS[0] | {"seen": 7}, "'seen' of X holds numbers"),
        (RECORDS[0] | {"age": dt.date.min}, "'age' of X holds dates"),
        (RECORDS[0] | {"tree": ["ash"]}, "'tree' of X holds .* of type list"),
        ([1, 2], "2 features, but the model is expecting 7"),
        (FRAME[:1], "one mapping or flat sequence.*call predict"),
        ("seventh", "one mapping or flat sequence"),
        (None, "one mapping or flat sequence"),
    ],
)
def test_a_bad_row_is_refused(model, row, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.predict_one(row)


def test_names_mean_nothing_to_a_model_without_them():
    with pytest.raises(ValueError, match=r"without names.*as a list"):
        DecisionTreeRegressor().fit([[0, 0]], [1]).predict_one({"a": 0, "b": 0})


def test_it_needs_a_fit():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().predict_one([1])
