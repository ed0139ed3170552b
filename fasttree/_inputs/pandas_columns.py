"""Reading the columns of pandas."""

from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from fasttree._inputs import arrow_columns
from fasttree._inputs.columns import Coded, Column, from_array, from_times

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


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
