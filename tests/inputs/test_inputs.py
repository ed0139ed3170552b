"""Arrays, sparse matrices, targets and weights: any form works, or the error gives the fix."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support import KINDS, assert_identical, small, unaligned

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, HistGradientBoostingRegressor

RNG = np.random.default_rng(0)
X = (RNG.integers(1, 9, (60, 4)) * (RNG.random((60, 4)) < 0.6)).astype(float)
Y = (X[:, 0] + X[:, 1] + RNG.integers(0, 3, 60)).astype(int) % 3


def fit(table=X, y=Y, **arguments):
    return DecisionTreeClassifier().fit(table, y, **arguments)


def objects(kind):
    return np.array([[kind(int(value)) for value in row] for row in X], object)


DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">f8", ">i4", "O"]
SPARSE = [f"{layout}_array" for layout in ("csr", "csc", "coo", "lil", "dok", "bsr")]
FORMS = {
    **{dtype: X.astype(dtype) for dtype in DTYPES},
    **{name: getattr(sparse, name)(X) for name in [*SPARSE, "csr_matrix"]},
    "sparse integers": sparse.csc_array(X.astype("i1")),
    "column-major": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned(X),
    "lists": X.tolist(),
    "list of arrays": list(X),
    "masked": np.ma.masked_array(X),
    "records": np.rec.fromarrays(X.T, names="a,b,c,d"),
    "decimals": objects(Decimal),
    "fractions": objects(Fraction),
    "NumPy scalars": objects(np.int16),
}


def test_the_tree_itself_refuses_a_damaged_sparse_matrix():
    X = sparse.csr_array(np.eye(3))
    tree = DecisionTreeClassifier().fit(X, [0, 1, 2]).tree_
    X.indptr[1] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        tree.apply(X)


@pytest.mark.parametrize("table", FORMS.values(), ids=FORMS)
def test_any_form_of_a_table_gives_the_same_tree(table):
    clean = fit()
    assert_identical(fit(table), clean)
    assert_array_equal(clean.predict_proba(table), clean.predict_proba(X))


@pytest.mark.parametrize(
    "missing_value", [None, pd.NA, pd.NaT, np.float32("nan"), Decimal("NaN"), "masked"]
)
def test_every_kind_of_missing_value_is_recognised(missing_value):
    missing = X == 3
    table = X.astype(object)
    table[missing] = missing_value
    if isinstance(missing_value, str):
        table = np.ma.masked_array(X.astype(int), missing)
    assert_identical(fit(table), fit(np.where(missing, np.nan, X)))


def test_large_tables_are_predicted_in_parts():
    rows = RNG.integers(0, len(X), 70_000)
    model = fit().set_params(n_jobs=2)
    for table in (X[rows], X[rows].astype("i2"), sparse.csr_array(X[rows]), pd.DataFrame(X[rows])):
        assert_array_equal(model.apply(table), model.apply(X)[rows])


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_unsorted_and_repeated_sparse_entries_are_summed_in_a_copy(layout):
    parts = np.array([1.0, 2, 4, 0, 5]), np.array([2, 0, 2, 1, 0]), np.array([0, 3, 4, 5])
    table = getattr(sparse, f"{layout}_array")(tuple(part.copy() for part in parts), shape=(3, 3))
    model = fit(table, [0, 1, 2])
    assert_identical(model, fit(table.toarray(), [0, 1, 2]))
    assert_array_equal(model.predict(table), [0, 1, 2])
    for now, before in zip((table.data, table.indices, table.indptr), parts, strict=True):
        assert_array_equal(now, before)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("index", [0, 1, -1])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize(("value", "dtype"), [(10**6, "i4"), (-1, "i4"), (2**32 + 1, "i8")])
def test_damaged_sparse_indices_are_refused(layout, index, part, value, dtype):
    table = sparse.csr_array(X).asformat(layout)
    setattr(table, part, getattr(table, part).astype(dtype))
    getattr(table, part)[index] = value
    for use in (fit, fit().predict):
        with pytest.raises(ValueError, match="X is a damaged sparse matrix"):
            use(table)


def untidy(dense, layout, habit):
    """Store a table in a way that SciPy allows, but would not choose."""
    rng = np.random.default_rng(0)
    lines = dense if layout == "csr" else dense.T
    line, index = np.nonzero((lines != 0) | (rng.random(lines.shape) < 0.01))
    data = lines[line, index].astype("f4" if habit == "float32" else "f8")
    if habit == "repeated":
        line, index, data = line.repeat(2), index.repeat(2), data.repeat(2) / 2
    order = np.lexsort((index if habit == "sorted" else rng.random(len(line)), line))
    table = getattr(sparse, f"{layout}_array")(dense.shape)
    table.data, dtype = data[order], "i8" if habit == "int64" else "i4"
    table.indices = index[order].astype(dtype)
    table.indptr = line.searchsorted(np.arange(len(lines) + 1)).astype(dtype)
    return table


@pytest.mark.covering(1)
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("habit", ["sorted", "shuffled", "repeated", "float32", "int64"])
@pytest.mark.parametrize(("n_columns", "density"), [(6, 0.5), (700, 0.01)])
def test_sparse_rows_get_the_answers_of_dense_ones(layout, habit, n_columns, density):
    rng = np.random.default_rng(0)
    shape = (2300, n_columns)  # several blocks, and a part of one
    dense = rng.integers(-8, 9, shape) * (rng.random(shape) < density) / 2
    dense[:, n_columns // 4 : 3 * n_columns // 4] = 0
    y = (dense @ rng.normal(size=n_columns) > 0)[:300] * 1
    assert_identical(fit(untidy(dense[:300], layout, habit), y), fit(dense[:300], y))
    variants = [{"missing": "surrogate"}, {"splitter": "oblique"}, {"max_depth": 1}]
    models = [*map(small, KINDS), *(DecisionTreeRegressor(**each) for each in variants)]
    models.append(small(HistGradientBoostingRegressor, min_samples_leaf=300))  # it has no splits
    for model in models:
        model.fit(dense[:300], y)
    dense[rng.random(shape) < density / 10] = np.nan
    for rows in (dense, dense[:1], dense[:10], np.zeros((3, n_columns))):
        table = untidy(rows, layout, habit)
        for model in models:
            answer = getattr(model, "predict_proba", model.predict)
            assert_array_equal(answer(table), answer(rows))


def test_a_sparse_table_is_never_made_dense():
    n = 200_000  # dense, it would take 320 GB
    table = sparse.eye_array(n, format="csr")
    y = np.arange(n) == 7
    assert_array_equal(fit(table, y).predict(table), y)


def test_sparse_tables_hold_only_numbers():
    with pytest.raises(ValueError, match=r"sparse.*Feature 2.*toarray"):
        DecisionTreeClassifier(categorical_features=[2]).fit(sparse.csr_array(X), Y)
    model = DecisionTreeClassifier(categorical_features=[2]).fit(X, Y)
    with pytest.raises(ValueError, match=r"sparse.*Feature 2.*toarray"):
        model.predict(sparse.csr_array(X))


WORDS = np.array(["ash", "elm", "oak"])
LABELS = {
    "negative": Y * 5 - 7,
    "far apart": Y * 2**60,
    "unsigned": Y.astype("u8") + 2**63,
    "whole floats": Y.astype("f4"),
    "dates": Y.astype("M8[ns]"),
    "text": WORDS[Y],
    "bytes": WORDS.astype("S")[Y],
    "objects": WORDS.astype(object)[Y],
    "list": WORDS[Y].tolist(),
    "pandas": pd.Series(WORDS[Y]),
    "categorical": pd.Series(pd.Categorical(WORDS[Y], ["oak", "yew", "ash", "elm"])),
    "categorical numbers": pd.Series(pd.Categorical(Y, [2, 0, 1])),
    "nullable": pd.Series(Y, dtype="Int8"),
    "polars": pl.Series(WORDS[Y]),
    "pyarrow": pa.chunked_array([WORDS[Y[:9]], WORDS[Y[9:]]]),
    "one column": pd.DataFrame({"y": WORDS[Y]}),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_any_type_of_label_comes_back(labels):
    model, clean = fit(y=labels), fit()
    assert_identical(model, clean)
    assert_array_equal(model.classes_, np.unique(np.asarray(labels)))
    assert_array_equal(model.predict(X), model.classes_[clean.predict(X)])
    assert model.predict_one(X[0]) == model.predict(X)[0]
    assert model.score(X, labels) == clean.score(X, Y)


BIG = [2**60, 2**60 + 1]
BAD_TABLES = {
    r"1D array.*reshape": X[:, 0],
    r"shape is \(60, 4, 1\).*2D": X[:, :, None],
    r"shape is \(\).*2D": None,
    "X has no rows": X[:0],
    "X has no columns": X[:, :0],
    "same length": [[1, 2], [3]],
    "Complex data.*real part": X[:2] + 1j,
    "Feature 1 of X.*dict.*convert": np.array([[1, {}], [2, 3]], object),
    "Feature 0 of X.*too large.*Rescale": [[10**400], [1]],
    "Feature 1 of X.*equal as float64.*offset": np.array([[0, 0], BIG]).T,
    "Feature 1 of X.*equal as float64": [[0.5, BIG[0]], [0.5, BIG[1]]],
    "Feature 0 of X.*equal as float64": sparse.csr_array(np.array([BIG]).T),
    "X contains NaN, first in column 1.*Fill": sparse.csr_array([[0, np.nan], [1, 0]]),
    "1,073,741,824 rows.*sample": np.broadcast_to(0.0, (2**30, 1)),
    "1,073,741,825 rows.*sample": np.broadcast_to("text", (2**30 + 1, 1)),
    "16,777,217 columns.*fewer": np.broadcast_to(0.0, (2, 2**24 + 1)),
}


@pytest.mark.parametrize(("message", "table"), BAD_TABLES.items(), ids=list(BAD_TABLES))
def test_a_bad_table_is_refused(message, table):
    with pytest.raises(ValueError, match=message):
        fit(table, [0, 1])


@pytest.mark.parametrize("table", [X[:, :3], X[:, :3].tolist(), sparse.csr_array(X[:, :3])])
def test_the_width_must_stay_the_same(table):
    with pytest.raises(ValueError, match="X has 3 features, but DecisionTreeClassifier is exp"):
        fit().predict(table)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([0, 1], "y has 2 values, but X has 3 rows"),
        (pd.Series(["a", "b"]), "y has 2 values, but X has 3 rows"),
        (np.zeros((3, 1, 1)), r"y should be.*\(3, 1, 1\)"),
        (np.zeros((3, 0)), r"y should be.*\(3, 0\)"),
        ([0, np.nan, 1], "y contains NaN, first in row 1.*drop"),
        ([0, 1, 1j], "Complex data not supported.* y"),
        ([0, 1, None], "y contains NaN, first in row 2"),
        ([[0, 0], [0, 0], [0, np.inf]], "y contains infinity, first in row 2"),
    ],
)
def test_a_bad_target_is_refused(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X[:3], y)


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (DecisionTreeClassifier, [0, 0.5, 1], "continuous.*0.5.*DecisionTreeRegressor"),
        (DecisionTreeClassifier, ["a", 1, "b"], "y cannot be sorted.*int, str"),
        (DecisionTreeClassifier, ["a", np.nan, "b"], "y contains NaN, first in row 1"),
        (DecisionTreeClassifier, pl.Series(["a", "b", None]), "y contains NaN, first in row 2"),
        (DecisionTreeRegressor, ["1", "2", "3"], "y holds text.*Convert"),
    ],
)
def test_a_target_must_suit_the_task(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X[:3], y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "shape.*one weight for each row"),
        ([1, -1, 1], "-1.0 in row 1.*give it 0"),
        ([1, 1, np.nan], "nan in row 2"),
        ([np.inf, 1, 1], "inf in row 0"),
        ([0, 0, 0], "every weight is zero"),
        ([1e308] * 3, "Scale it down"),
        (["a", "b", "c"], "text"),
    ],
)
def test_a_bad_weight_is_refused(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        fit(X[:3], Y[:3], sample_weight=weights)
