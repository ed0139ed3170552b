"""Reading Polars columns."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._inputs.codes import factorize
from fasttree._inputs.columns import (
    CodedColumn,
    Column,
    from_array,
    from_decimals,
    from_objects,
    from_times,
)
from fasttree._inputs.strings import encode_few

_WIDER_THAN_NUMPY = ("Int128", "UInt128")
_KINDS: dict[type, str] = {
    **dict.fromkeys((pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64), "n"),
    **dict.fromkeys((pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64), "n"),
    pl.Boolean: "b",
}
_VALUES_PER_VIEW = 8  # so many values are read as tuples in the time of one column's view
_MAX_ROWS_AS_LIST = 1000  # Python encodes so few rows faster than Polars starts a query


HAS_DISTINCT_NAMES = True  # Polars itself refuses duplicates


def names(frame: Any) -> list[str]:
    return list(frame.columns)


def kinds(frame: Any) -> str:
    return "".join(map(_KINDS.get, map(type, frame.dtypes), repeat("o")))


def matrix(frame: Any, n_used: int) -> NDArray[Any] | None:
    # The frame's own `to_numpy` runs on Polars' threads, and so hangs after a fork.
    is_faster = frame.height * frame.width <= _VALUES_PER_VIEW * n_used
    return np.array(frame.rows(), np.float64) if is_faster else None


def vectors(frame: Any, indices: Sequence[int]) -> list[NDArray[Any]]:
    # Making a Series of each column takes longer than viewing its memory.
    try:
        columns = map(frame._df.to_series, indices)
        return [column.to_numpy(writable=False, allow_copy=True) for column in columns]
    except AttributeError, TypeError:
        return [column.to_numpy() for column in select(frame, indices)]


def select(frame: Any, indices: Sequence[int]) -> list[Any]:
    return list(map(frame.to_series, indices))


def read(column: Any) -> Column:
    dtype = column.dtype
    if isinstance(dtype, pl.Enum):
        return CodedColumn(dtype.categories.to_list(), _physical(column), True, True)
    if isinstance(dtype, pl.Categorical):
        return CodedColumn(*_dictionary(column), True)
    if isinstance(dtype, pl.String):
        few = hasattr(column, "__arrow_c_stream__") and encode_few(column)  # since Polars 1.3
        return CodedColumn(*(few or _dictionary(column)))
    if isinstance(dtype, pl.Datetime | pl.Date | pl.Duration):
        return from_times(column.to_numpy(), getattr(dtype, "time_zone", None) is not None)
    if isinstance(dtype, pl.Decimal):  # a cast through text rounds as Python does
        return from_decimals(column.cast(pl.String).cast(pl.Float64).to_numpy(), column.to_list)
    if dtype.is_float():
        return from_array(column.to_numpy())
    if isinstance(dtype, pl.Boolean) or (
        dtype.is_integer() and str(dtype) not in _WIDER_THAN_NUMPY
    ):
        if not column.null_count():
            return from_array(column.to_numpy())
        return from_array(column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy())
    return from_objects(column.to_list())


def _dictionary(column: Any) -> tuple[list[Any], NDArray[np.int32]]:
    if len(column) <= _MAX_ROWS_AS_LIST:
        return factorize(column.to_list())
    if isinstance(column.dtype, pl.String):
        # Since Polars 1.32, a plain cast would add these values to the global list of categories.
        own_categories = [pl.Categories.random()] if hasattr(pl, "Categories") else []
        column = column.cast(pl.Categorical(*own_categories))
    # The codes may point into a long shared list, so read each value from a row that has it.
    codes = _physical(column)
    rows = np.full(codes.max() + 2, -1, np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    used = np.flatnonzero(rows[:-1] >= 0)
    new_codes = np.full_like(rows, -1)
    new_codes[used] = np.arange(len(used))
    return [column[row] for row in rows[used].tolist()], new_codes.take(codes)


def _physical(column: Any) -> NDArray[np.int64]:
    """Return the codes of a categorical column, with -1 for null.

    Polars' `fill_null(-1)` would run on its threads, and so hang after a fork.
    """
    codes = column.to_physical()
    if not codes.null_count():
        return np.asarray(codes.to_numpy(), np.int64)
    return np.asarray(np.fmax(codes.cast(pl.Float64).to_numpy(), -1), np.int64)  # null is NaN
