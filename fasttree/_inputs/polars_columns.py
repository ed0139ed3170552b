"""Reading the columns of Polars."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._inputs.columns import Coded, Column, from_array, from_objects, from_times

_WIDER_THAN_NUMPY = ("Int128", "UInt128")


def split(frame: Any) -> list[Any]:
    return list(frame.get_columns())


def read(column: Any) -> Column:
    dtype = column.dtype
    if isinstance(dtype, pl.Enum):
        return Coded(dtype.categories.to_list(), _physical(column), True, True)
    if isinstance(dtype, pl.Categorical):
        return _read_categorical(column)
    if isinstance(dtype, pl.String):
        # A cast to Categorical would leave these values in the categories that all columns share.
        distinct = column.unique().drop_nulls()
        return Coded(distinct.to_list(), _physical(column.cast(pl.Enum(distinct))))
    if isinstance(dtype, pl.Datetime | pl.Date | pl.Duration):
        return from_times(column.to_numpy(), getattr(dtype, "time_zone", None) is not None)
    if dtype.is_float():
        return from_array(column.to_numpy())
    if isinstance(dtype, pl.Boolean) or (
        dtype.is_integer() and str(dtype) not in _WIDER_THAN_NUMPY
    ):
        if not column.null_count():
            return from_array(column.to_numpy())
        return from_array(column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy())
    return from_objects(column.to_list())


def _read_categorical(column: Any) -> Coded:
    """Its codes may point into a long list that other columns share."""
    distinct = column.unique().drop_nulls()
    shared_codes = _physical(distinct)
    places = np.full(shared_codes.max(initial=0) + 2, -1, np.int32)
    places[shared_codes] = np.arange(len(shared_codes))
    return Coded(distinct.to_list(), places.take(_physical(column)), True)


def _physical(column: Any) -> NDArray[np.int64]:
    codes = column.to_physical()
    if codes.null_count():
        codes = codes.cast(pl.Int64).fill_null(-1)
    return np.asarray(codes.to_numpy(), np.int64)
