"""`fit` and prediction on odd arrays, frames and sparse matrices."""

import datetime as dt
import io
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from fuzz.draws import refusals
from numpy.testing import assert_array_equal
from scipy import sparse
from support import KINDS, small

import fasttree as ft

REFUSALS = (ValueError, TypeError)
FAMILIES = [
    ["a", "b", "", "1", "1e999", "nan", "a\0", "é", "2020-01-01"],
    [True, False],
    [dt.date.min, dt.date(2020, 1, 1), dt.date.max],
    [dt.datetime.min, dt.datetime(2020, 1, 1), dt.datetime.max, pd.Timestamp.max, pd.NaT],
    [dt.datetime(year, 1, 1, tzinfo=dt.UTC) for year in (1, 2020, 9999)],
    [dt.timedelta.min, dt.timedelta(0), dt.timedelta(1), pd.Timedelta(1), dt.timedelta.max],
    [dt.time(0), dt.time.max, dt.time(1, tzinfo=dt.UTC)],
    [
        np.datetime64(2**62, "Y"),
        np.datetime64(1, "as"),
        np.timedelta64(1, "M"),
        np.datetime64(0, "D"),
    ],
    [Decimal("0.1"), Decimal("1e999"), Decimal("NaN"), Decimal("sNaN"), Fraction(1, 3), 10**400],
    [b"a", b"\xff", 1j, (1, 2), [1], {}, pd.NA, pd.Period("2020"), pd.Interval(0, 1), np.ma.masked],
]
DTYPES = ["O", "f8", "f4", "f2", "g", ">f8", "i1", "i8", "u8", ">i4", "?", "U3", "S2", "T", "c8"]
DTYPES += ["M8[D]", "M8[ns]", "M8[Y]", "m8[s]", "m8[M]"]
PANDAS = [None, "O", "category", "string", "Int64", "Float32", "boolean", "Sparse", "M8[s]"]
PANDAS += [pd.CategoricalDtype(ordered=True), "double[pyarrow]"]
POLARS = [None, pl.Categorical, pl.Object, pl.Int128, pl.Decimal(38, 2), pl.Date, pl.Duration("ms")]
LAYOUTS = [np.asarray, np.asfortranarray, np.flip, np.ma.masked_invalid, np.matrix, np.ravel, list]
SETTINGS = [
    {},
    {"categorical_features": [0]},
    {"categorical_features": None},
    {"missing": "surrogate"},
    {"splitter": "oblique"},
    {"max_bins": 3},
    {"criterion": "absolute_error"},
    {"criterion": "poisson", "loss": "poisson"},
    {"class_weight": "balanced", "max_features": 1},
    {"ccp_alpha": "cv", "cv": 2},
    {"growth": "lookahead", "max_depth": 2},
    {"forced_splits": {"feature": 0}},
]


def column(draws, n_rows):
    """Mostly of one family, as a mixed column is refused early."""
    family = draws.below(len(FAMILIES) + 5)

    def value():
        stray = draws.below(16)
        index = draws.below(len(FAMILIES) + 5) if stray == 15 else family
        if stray == 14:
            return None
        if index < 5:
            return draws.number() if index > 2 else draws.below(5)
        return draws.one_of(FAMILIES[index - 5])

    values = [value() for _ in range(1 + draws.below(6))]
    return [values[row % len(values)] for row in range(n_rows)]


def table(draws, n_rows, n_columns):
    columns = {f"c{index}": column(draws, n_rows) for index in range(n_columns)}
    rows, form = list(zip(*columns.values(), strict=True)), draws.below(8)
    if form == 0:
        return rows
    if form == 1:
        return [dict(zip(columns, row, strict=True)) for row in rows]
    if form == 2:
        return draws.one_of(LAYOUTS)(np.array(rows, draws.one_of(DTYPES)))
    if form == 3:
        stored = sparse.coo_array(np.array(rows, draws.one_of(["f8", "f4", "i8", "?", "g"])))
        return stored.asformat(draws.one_of(["coo", "csr", "csc", "lil", "dok", "bsr"]))
    if form == 4:
        kinds = {name: draws.one_of(POLARS) for name in columns}
        return pl.DataFrame([pl.Series(name, columns[name], kinds[name]) for name in columns])
    if form == 5:
        shapes = [pa.array, lambda values: pa.array(values).dictionary_encode()]
        shapes.append(lambda values: pa.chunked_array([pa.array(values)[1:], pa.array(values)[:1]]))
        return pa.table({name: draws.one_of(shapes)(each) for name, each in columns.items()})
    return pd.DataFrame(
        {name: pd.Series(each, dtype=draws.one_of(PANDAS)) for name, each in columns.items()}
    )


def any_table(draws, n_rows, n_columns):
    try:
        return table(draws, n_rows, n_columns)
    except Exception, pl.exceptions.PanicException:  # the library itself cannot hold this
        return np.resize(draws.number(), (n_rows, n_columns))


def steer(draws, model, X, y):
    """A tree takes back each split that it offers, and takes or refuses any other."""
    with refusals() as refused:
        candidates = model.candidate_splits(0, X, y)
    for given in [] if refused else candidates:
        del given["gain"]
        assert ft.export_text(model.with_split(0, X, y, **given).round_thresholds())
    values = column(draws, 2)
    given = {"feature": 0} | draws.one_of([{"threshold": values[0]}, {"categories": values}])
    with refusals():
        assert ft.export_text(model.with_split(0, X, y, **given).round_thresholds())
    with refusals():
        assert ft.export_text(model.set_params(forced_splits=given).fit(X, y))


def trial(draws):
    """Data is refused, or gives a model that takes it again. Return whether it was fitted."""
    model = small(draws.one_of(KINDS), n_jobs=1, **draws.one_of(SETTINGS))
    n_rows, n_columns = draws.one_of([6, 1, 2, 17, 40, 300]), 1 + draws.below(3)
    X = any_table(draws, n_rows, n_columns)
    y = column(draws, n_rows) if draws.below(4) == 3 else np.arange(n_rows) % 3
    weights = column(draws, n_rows) if draws.below(8) == 7 else None
    try:
        model.fit(X, y, weights)
    except REFUSALS:
        return False
    predicted = model.predict(X)
    assert len(predicted) == n_rows
    if hasattr(model, "tree_"):
        assert ft.export_text(model)
    with suppress(TypeError):  # labels that only pickle can save
        ft.save(model, file := io.BytesIO())
        assert_array_equal(ft.load(io.BytesIO(file.getvalue())).predict(X), predicted)
    with suppress(*REFUSALS):
        model.predict_one(column(draws, n_columns))
    with suppress(*REFUSALS):
        model.predict(any_table(draws, 3, n_columns))
    if hasattr(model, "with_split"):
        steer(draws, model, X, y)
    return True
