"""On Dask, rows of `X`, `y` and the weights are paired rightly or refused, on every run."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from partitioned import cut
from support import assert_identical

import fasttree as ft
from fasttree.dask import fit, predict

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"key": RNG.integers(50, size=2000), "x": RNG.integers(-50, 50, 2000)})
TABLE = TABLE.assign(y=TABLE["x"] > 0, weight=1 + TABLE["key"] % 3, id=RNG.permutation(2000))
FRAME = dd.from_pandas(TABLE, 4)
SHUFFLED = {
    "merge": FRAME.merge(dd.from_pandas(pd.DataFrame({"key": range(50)}), 4), broadcast=False),
    "set_index": FRAME.set_index("key"),
}
every_shuffle = pytest.mark.parametrize("frame", SHUFFLED.values(), ids=SHUFFLED)


def n_leaves(*given):
    """Two, if the rows are paired rightly."""
    return fit(ft.DecisionTreeClassifier(max_depth=3), *given).get_n_leaves()


def assert_refused(*given):
    with pytest.raises(ValueError, match=r"different orders.*name the columns"):
        n_leaves(*given)


@every_shuffle
def test_shuffled_inputs_that_were_computed_apart_are_refused(frame):
    X, y = frame[["x"]], frame["y"]
    assert_refused(X.persist(), y.persist())
    assert_refused(X.persist(), y.compute())
    assert_refused(X.values.persist(), y.values.persist())
    assert_refused(X.persist().values, y.persist().values)
    assert_refused(frame[["x", "y"]].persist(), "y", frame["weight"].persist())


@every_shuffle
def test_one_persisted_frame_may_be_taken_apart(frame):
    whole = frame.persist()
    assert n_leaves(whole[["x"]], whole["y"], whole["weight"]) == 2
    assert n_leaves(whole[["x"]].values, whole["y"]) == 2


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("id")])
def test_inputs_whose_labels_prove_their_order_may_be_persisted_apart(frame):
    assert n_leaves(frame[["x"]].persist(), frame["y"].persist()) == 2


@every_shuffle
def test_named_columns_are_the_target_and_the_weights(frame):
    model = fit(ft.DecisionTreeRegressor(), frame[["y", "x", "weight"]], "y", "weight")
    expected = ft.DecisionTreeRegressor().fit(TABLE[["x"]], TABLE["y"], TABLE["weight"])
    assert_identical(model, expected)
    assert_array_equal(model.feature_names_in_, ["x"])


def test_several_targets_may_be_named():
    model = fit(ft.DecisionTreeRegressor(), FRAME[["x", "key", "weight"]], ["key", "weight"])
    assert_identical(model, ft.DecisionTreeRegressor().fit(TABLE[["x"]], TABLE[["key", "weight"]]))
    with pytest.raises(ValueError, match="y='Y' names no column"):
        n_leaves(FRAME, "Y")


def test_rows_that_from_pandas_sorted_are_not_paired_with_unsorted_ones():
    table = TABLE.sample(frac=1, random_state=0)
    X, y = dd.from_pandas(table[["x"]], 4), table["y"]
    for unsorted in (y, y.to_numpy(), da.from_array(y.to_numpy())):
        for form in (X, X.persist(), X.values):
            assert_refused(form, unsorted)
    assert_refused(X, cut(y))
    assert_refused(X.persist(), cut(y))
    assert_refused(da.from_array(table[["x"]].to_numpy()), dd.from_pandas(y, 4))
    assert n_leaves(X, y.sort_index()) == n_leaves(X, dd.from_pandas(y, 3)) == 2
    assert n_leaves(dd.from_pandas(table[["x"]], 4, sort=False), y.to_numpy()) == 2


def test_labels_in_another_order_are_found_across_partitions():
    assert_refused(cut(TABLE[["x"]].sort_values("x")), TABLE["y"])
    assert_refused(cut(TABLE[["x"]]), cut(TABLE["y"][::-1], (1000,)))


def test_dropped_names_are_warned_of_once():
    model = ft.DecisionTreeClassifier().fit(TABLE[["x"]], TABLE["y"])
    with pytest.warns(UserWarning, match="valid feature names"):
        predicted = predict(model, cut(TABLE[["x"]].to_numpy()))
    assert_array_equal(predicted.compute(), TABLE["y"])
