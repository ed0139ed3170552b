"""What `fasttree.dask` reads and refuses, and its predictions, on Dask's local scheduler."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from fresh_python import run_python
from numpy.testing import assert_array_equal
from partitioned import coarse_frame, partitioned
from scipy.sparse import csr_array
from support import (
    assert_identical,
    estimator,
    saved,
)

import fasttree as ft
from fasttree.dask import fit, predict, predict_proba

pytestmark = pytest.mark.usefixtures("three_shards")

RNG = np.random.default_rng(1)
WHOLE_WEIGHTS = RNG.integers(4, size=600).astype(float)


def test_rows_pair_up_however_each_collection_is_partitioned(tmp_path):
    X, y = coarse_frame("gini")
    X, weights = X.drop(columns="size"), WHOLE_WEIGHTS
    local = estimator("gini").fit(X, y, weights)
    X.assign(y=y, weight=weights).to_parquet(tmp_path / "table.parquet", row_group_size=170)
    read = dd.read_parquet(tmp_path, split_row_groups=True)
    shuffled = read.shuffle("far", shuffle_method="disk")
    for given in [
        (read[list(X)], read.y, read.weight),
        (shuffled[list(X)], shuffled.y, shuffled.weight),
        (read[list(X)], partitioned(y), pd.Series(weights)),
        (read[list(X)], read.y, dask.delayed(weights)),
        (
            partitioned(X, (100,)),
            partitioned(pd.Series(y), (200,)),
            partitioned(pd.Series(weights), (100,)),
        ),
        (partitioned(X), read.y.astype("category"), read.weight.values),
        (read[list(X)].astype({"few": "category"}), y.tolist(), partitioned(pd.Series(weights))),
    ]:
        assert_identical(fit(estimator("gini"), *given), local)


def test_small_files_that_dask_joins_by_the_columns_read(tmp_path):
    table = pd.DataFrame(RNG.integers(9, size=(1200, 14))).add_prefix("x")
    dd.from_pandas(table, 12).to_parquet(tmp_path)
    read, X, y = dd.read_parquet(tmp_path), table.iloc[:, :12], table.x13
    for given in [(read.x13, 2.0), (read.x13.values, np.full(1200, 2.0))]:
        assert_identical(
            fit(estimator("gini"), read[list(X)], *given), estimator("gini").fit(X, y, 2.0)
        )


def test_a_shuffle_runs_once_for_all_inputs_or_they_are_refused():
    table = pd.DataFrame({"key": RNG.integers(500, size=4000), "x": RNG.integers(99, size=4000)})
    keys = dd.from_pandas(pd.DataFrame({"key": range(500), "other": 0}), 3)
    merged = dd.from_pandas(table.assign(y=table.x > 50), 3).merge(keys, broadcast=False)
    X, y, model, rows = (
        merged[["x"]],
        merged.y,
        estimator("gini"),
        merged[["x", "y"]].astype(float).values,
    )
    for given in [(X, y), (X, y, 2.0), (X + 1, ~y, merged.key + 1), (rows[:, :1], rows[:, 1])]:
        assert fit(model, *given).get_n_leaves() == 2
    for given in [
        (X, y.values),
        (X.values, y.values),
        (X.persist(), y),
        (X, y.compute()),
        (merged.map_partitions(lambda part: part[["x"]]), y),
        (partitioned(table, ()), partitioned(table.x[::-1], ())),
    ]:
        with pytest.raises(ValueError, match="different orders"):
            fit(model, *given)


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeRegressor(criterion="absolute_error"),
        ft.DecisionTreeRegressor(missing="surrogate"),
        ft.DecisionTreeRegressor(splitter="oblique"),
        ft.DecisionTreeRegressor(ccp_alpha="cv"),
        ft.DecisionTreeRegressor(shrinkage="cv"),
        ft.DecisionTreeRegressor(max_depth=0),
        ft.RandomForestRegressor(oob_score=True),
        ft.RandomForestRegressor(keep_targets=True),
        ft.HistGradientBoostingRegressor(loss="quantile"),
        ft.HistGradientBoostingRegressor(loss="huber"),
        ft.HistGradientBoostingRegressor(loss=abs),
        ft.HistGradientBoostingRegressor(subsample=0.5),
        ft.GradientBoostingRegressor(),
        ft.C45Classifier(),
    ],
    ids=repr,
)
def test_what_is_not_supported_is_refused_by_name_before_any_work(model):
    unreadable = da.from_delayed(dask.delayed(pytest.fail)("It was read."), (4, 2), float)
    name, _, parameter = repr(model).partition("(")
    with pytest.raises(
        (ValueError, TypeError), match=parameter.partition("=")[0].strip(")") or name
    ):
        fit(model, unreadable, np.arange(4))


def test_a_column_must_be_of_one_kind_in_all_partitions():
    mixed = pd.DataFrame({"a": np.array([1] * 400 + ["x"] * 50, object)})
    with (
        dask.config.set({"dataframe.convert-string": False}),
        pytest.raises(ValueError, match="'a' of X holds numbers and text"),
    ):
        fit(ft.DecisionTreeRegressor(), partitioned(mixed), np.arange(450))


def test_bad_input_is_named_and_leaves_the_estimator_as_it_was():
    X, y = np.arange(900.0).reshape(450, 2), np.arange(450.0)
    model = ft.DecisionTreeRegressor(criterion="poisson").fit(X, y)
    before = saved(model)
    for given, message in [
        ((X, y), "Dask array"),
        ((partitioned(X).map_blocks(csr_array), y), "sparse"),
        ((partitioned(X), y[1:]), "449 values"),
        ((partitioned(X), np.where(y == 260, np.nan, y)), "(?s)row 6.*partition 5"),
        ((partitioned(X), y - 1), "negative"),
        ((partitioned(X), y, 0), "every weight is zero"),
        ((partitioned(X), y, -y), "sample_weight is -"),
        ((partitioned(X)[:0], y[:0]), "no rows"),
        ((partitioned(X).map_blocks(lambda x: RNG.integers(200, size=x.shape)), y), "changed"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit(model, *given)
    assert saved(model) == before


@pytest.mark.parametrize("model", [ft.DecisionTreeClassifier(), ft.RandomForestClassifier(3)])
def test_prediction_is_lazy_and_by_partition(model, tmp_path):
    X, y = coarse_frame("gini")
    X.index += 1000
    model.fit(X, y)
    frame = partitioned(X[X.columns[::-1]])
    classes, shares = predict(model, frame), predict_proba(model, frame)
    expected = model.predict(X), model.predict_proba(X)
    model.fit(numbers := X[["tenths", "missing"]].to_numpy(), np.c_[y, y[::-1]])
    assert classes.npartitions == frame.npartitions
    classes.to_frame().to_parquet(tmp_path)
    assert classes.compute().to_dict() == dict(zip(X.index, expected[0], strict=True))
    assert_array_equal(shares.compute()[list("abcd")], expected[1])
    assert_array_equal(predict(model, partitioned(numbers).rechunk({1: 1})), model.predict(numbers))
    model.fit(numbers, y)
    assert_array_equal(
        predict(model, partitioned(numbers)).compute(), model.predict(numbers), strict=True
    )
    with pytest.raises(ValueError, match="expecting 2"):
        predict(model, frame)


def test_without_dask_the_command_to_install_it_is_given():
    printed = run_python(
        "import sys; sys.modules['dask'] = None\n"
        "try: import fasttree.dask\nexcept ImportError as error: print(error)"
    )
    assert 'pip install "dask[' in printed
