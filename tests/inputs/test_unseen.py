"""Categories that `fit` did not see, or saw only in rows without weight."""

import io

import numpy as np
import pandas as pd
import pytest
from frame_libraries import any_library, fit
from numpy.testing import assert_array_equal
from support import assert_identical, saved

from fasttree import (
    DecisionTreeClassifier,
    UnseenCategoryWarning,
    load,
)


@any_library
def test_unseen_categories_follow_on_unseen(frame):
    model = fit(frame({"tree": ["ash", "ash", "oak", None]}), [0, 0, 1, 2])
    later = frame({"tree": ["yew", "oak"]})
    with pytest.warns(UnseenCategoryWarning, match="'tree'.*'yew'") as caught:
        assert_array_equal(model.predict(later), [2, 1])
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(model.set_params(on_unseen="ignore").predict(later), [2, 1])
    with pytest.raises(ValueError, match=r"'tree'.*'yew'.*on_unseen"):
        model.set_params(on_unseen="error").predict(later)


def test_a_category_that_no_row_uses_is_not_unseen():
    model = fit(pd.DataFrame({"x": ["a", "b"]}), on_unseen="error")
    assert model.predict(pd.DataFrame({"x": pd.Categorical(["b"], ["z", "b"])})) == [1]


def test_a_new_category_joins_the_pooled_ones():
    categories = ["common"] * 100 + [f"rare{number}" for number in range(40)]
    model = fit(pd.DataFrame({"x": categories}), [0] * 100 + [1] * 40)
    assert_array_equal(model.predict(pd.DataFrame({"x": ["new", "rare3", None]})), [1, 1, 0])
    assert model.predict_one({"x": "new"}) == 1


SHOPS = [f"shop {letter}{number}" for letter in "abcd" for number in range(10)] * 50 + ["kiosk"]


@any_library
def test_on_unseen_error_refuses_a_new_category_of_a_pooled_column(frame):
    model = fit(frame({"shop": SHOPS}), on_unseen="error")
    with pytest.raises(ValueError, match=r"'shop'.*'stall'.*on_unseen"):
        model.predict(frame({"shop": [*SHOPS, "stall"]}))
    with pytest.raises(ValueError, match="'stall'"):
        model.predict_one({"shop": "stall"})


@any_library
def test_a_pooled_column_warns_if_far_more_rows_are_new_than_were_rare(frame):
    model = load(io.BytesIO(saved(fit(frame({"shop": SHOPS})))))
    model.predict(frame({"shop": [*SHOPS, *["stall"] * 20]}))
    with pytest.warns(UnseenCategoryWarning, match=r"'SHOP A0'.*100% of its values.*0\.05%"):
        model.predict(frame({"shop": [name.upper() for name in SHOPS]}))


def test_new_ids_give_no_warning():
    ids = pd.DataFrame({"id": [f"A-{number}" for number in range(2000)]})
    model = fit(ids[:1000], np.arange(1000.0))
    assert_array_equal(model.predict(ids[1000:]), [499.5] * 1000)


def test_categories_of_rows_with_zero_weight_do_not_count():
    categories = ["m", "n", "n", *(f"a{number}" for number in range(40))]
    table, y = pd.DataFrame({"x": categories}), np.arange(43) > 0
    model = DecisionTreeClassifier(on_unseen="error").fit(table, y, np.arange(43) < 3)
    assert_identical(model, DecisionTreeClassifier().fit(table[:3], y[:3]))
    assert_array_equal(model.predict(table), y)


def test_the_warning_rounds_no_share_to_none_or_all():
    shops = SHOPS[:-1] * 20 + ["kiosk"]
    model = fit(pd.DataFrame({"shop": shops}))
    with pytest.warns(UnseenCategoryWarning, match=r" 99\.8% of its values.* 0\.0025% of"):
        model.predict(pd.DataFrame({"shop": ["stall"] * 499 + ["kiosk"]}))
