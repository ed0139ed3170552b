"""On Dask, rows of `X`, `y` and the weights are paired rightly or refused, on every run."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from partitioned import partitioned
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
    "sort_values": FRAME.sort_values("key", ignore_index=True),
}
every_shuffle = pytest.mark.parametrize("frame", SHUFFLED.values(), ids=SHUFFLED)


@pytest.fixture
def from_csv(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    return dd.read_csv(tmp_path / "table.csv", blocksize=10_000)


def n_leaves(*given):
    """Two, if the rows are paired rightly."""
    return fit(ft.DecisionTreeClassifier(max_depth=3), *given).get_n_leaves()


def assert_refused(*given):
    with pytest.raises(ValueError, match=r"different orders.*name the columns"):
        n_leaves(*given)


@every_shuffle
def test_shuffled_inputs_that_were_computed_apart_are_refused(frame):
    X, y = frame[["x"]], frame["y"]
    kept_X, kept_y, computed_y = X.persist(), y.persist(), y.compute()
    assert_refused(kept_X, kept_y)
    assert_refused(kept_X, computed_y)
    assert_refused(kept_X, computed_y.to_numpy())
    assert_refused(kept_X.values, computed_y.to_numpy())
    assert_refused(X.values.persist(), y.values.persist())
    assert_refused(kept_X.values, kept_y.values)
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
    assert_refused(X, partitioned(y))
    assert_refused(X.persist(), partitioned(y))
    assert_refused(da.from_array(table[["x"]].to_numpy()), dd.from_pandas(y, 4))
    assert n_leaves(X, y.sort_index()) == n_leaves(X, dd.from_pandas(y, 3)) == 2
    assert n_leaves(dd.from_pandas(table[["x"]], 4, sort=False), y.to_numpy()) == 2


@pytest.mark.parametrize(
    "table",
    [TABLE[::-1], TABLE, TABLE[TABLE["key"] > 3], TABLE[TABLE["key"] > 3][::-1]],
    ids=["reversed", "in order", "filtered", "filtered and reversed"],
)
def test_where_a_sort_by_from_pandas_is_hidden_a_numpy_target_is_refused(table):
    """The tables that are in order give the same partitions as the reversed ones."""
    X, y = dd.from_pandas(table[["x"]], 4), table["y"]
    array = X.to_dask_array(lengths=True)
    for form in (X.persist(), array, array.persist()):
        assert_refused(form, y.to_numpy())
    assert n_leaves(X.persist(), y.sort_index()) == 2
    assert n_leaves(array, dd.from_pandas(y, 4).to_dask_array(lengths=True)) == 2


def test_resetting_the_index_does_not_hide_a_sort_by_from_pandas():
    table = TABLE.sample(frac=1, random_state=0)
    X, y = dd.from_pandas(table[["x"]], 4).reset_index(drop=True), table["y"]
    for unsorted in (y.to_numpy(), y.reset_index(drop=True), dd.from_pandas(y, 4, sort=False)):
        assert_refused(X.persist(), unsorted)
    assert_refused(dd.from_pandas(table[["x"]], 4).values, partitioned(y))


def test_row_numbers_with_gaps_do_not_prove_an_order():
    keys = dd.from_pandas(pd.DataFrame({"key": range(5, 50), "known": 1}), 4)
    frame = FRAME.merge(keys, how="outer", broadcast=False).dropna()
    assert_refused(frame[["x"]].persist(), frame["y"].persist())


def test_columns_that_were_persisted_in_one_call_are_accepted(from_csv):
    X, y, weights = dask.persist(from_csv[["x"]], from_csv["y"], from_csv["weight"])
    assert n_leaves(X, y, weights) == 2


@every_shuffle
def test_shuffled_columns_that_were_persisted_in_one_call_are_right_or_refused(frame):
    try:
        found = n_leaves(*dask.persist(frame[["x"]], frame["y"]))
    except ValueError as error:
        found = str(error)
    assert found == 2 or "different orders" in found


def test_a_frame_that_was_persisted_as_read_takes_a_target_in_memory(from_csv, tmp_path):
    FRAME.to_parquet(tmp_path / "parquet", write_index=False)
    for frame in (from_csv.persist(), dd.read_parquet(tmp_path / "parquet").persist()):
        y = frame["y"].compute()
        assert n_leaves(frame[["x"]], y) == n_leaves(frame[["x"]].values, y.to_numpy()) == 2
    assert n_leaves(from_csv[["x"]].persist(), from_csv["y"].persist()) == 2
    shuffled = from_csv.shuffle("key")
    assert_refused(shuffled[["x"]].persist(), shuffled["y"].compute().to_numpy())


def test_a_frame_that_was_made_from_an_array_takes_a_target_in_memory():
    X = dd.from_dask_array(partitioned(TABLE[["x"]].to_numpy(), (500,)), columns=["x"])
    assert n_leaves(X, TABLE["y"].to_numpy()) == 2


def test_labels_in_another_order_are_found_across_partitions():
    assert_refused(partitioned(TABLE[["x"]].sort_values("x")), TABLE["y"])
    assert_refused(partitioned(TABLE[["x"]]), partitioned(TABLE["y"][::-1], (1000,)))


def test_dropped_names_are_warned_of_once():
    model = ft.DecisionTreeClassifier().fit(TABLE[["x"]], TABLE["y"])
    with pytest.warns(UserWarning, match="valid feature names"):
        predicted = predict(model, partitioned(TABLE[["x"]].to_numpy()))
    assert_array_equal(predicted.compute(), TABLE["y"])


@every_shuffle
def test_predictions_line_up_with_their_rows_or_are_refused(frame):
    model = ft.DecisionTreeClassifier().fit(TABLE[["x"]], TABLE["y"])
    with pytest.raises(ValueError, match=r"local shuffle.*X\.persist"):
        predict(model, frame)
    for steady in (frame.persist(), FRAME.set_index("key", shuffle_method="tasks")):
        assert (predict(model, steady) == steady["y"]).all().compute()
