"""Reading the columns of pandas."""

from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from numpy.typing import NDArray

from fasttree._inputs import arrow_columns
from fasttree._inputs.columns import SHORT_ROWS, Coded, Column, from_array, from_times
from fasttree._inputs.numbers import as_numbers

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_NUMBERS = np.typecodes["AllInteger"] + "fd"


def names(frame: Any) -> list[Any]:
    return list(frame.columns.tolist())


def numbers(frame: Any) -> list[NDArray[Any]] | None:
    dtypes = set(frame.dtypes.to_numpy())
    if not all(isinstance(dtype, np.dtype) and dtype.char in _NUMBERS for dtype in dtypes):
        return None
    if len(frame) <= SHORT_ROWS:
        return [as_numbers(frame.to_numpy(np.float64), "X")]
    return [as_numbers(np.asarray(array), "X")[:, np.newaxis] for array in split(frame)]


def split(frame: Any) -> list[Any]:
    # Making a Series of each column takes longer than encoding a few thousand rows of it.
    if hasattr(frame, "_iter_column_arrays"):
        return list(frame._iter_column_arrays())
    return [series.array for _, series in frame.items()]


def read(column: Any) -> Column:
    array = column.array if isinstance(column, pd.Series) else column
    if isinstance(array, np.ndarray):
        return from_array(array)
    if isinstance(array, pd.Categorical):
        return Coded(array.categories.tolist(), array.codes, True, bool(array.ordered))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return arrow_columns.read(array.__arrow_array__())
    if isinstance(array, _NULLABLE):
        return from_array(array.to_numpy(array.dtype.numpy_dtype, na_value=False), array.isna())
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        return from_times(array.tz_convert(None).to_numpy(), has_zone=True)
    return from_array(np.asarray(array))
