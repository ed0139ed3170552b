"""Reading the columns of PyArrow, which is imported late as pandas may come without it."""

from typing import Any

import numpy as np

from fasttree._inputs.columns import (
    Coded,
    Column,
    from_array,
    from_decimals,
    from_objects,
    from_times,
)


def split(table: Any) -> list[Any]:
    return list(table.columns)


def read(column: Any) -> Column:
    """Read a chunked array."""
    from pyarrow import types  # type: ignore[import-untyped]

    dtype = column.type
    if types.is_dictionary(dtype):
        return Coded(*_dictionary(column), True, dtype.ordered)
    if types.is_string(dtype) or types.is_large_string(dtype):
        return Coded(*_dictionary(column.dictionary_encode()))
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return from_times(column.to_numpy(), has_zone=getattr(dtype, "tz", None) is not None)
    if column.null_count and (types.is_integer(dtype) or types.is_boolean(dtype)):
        filled = column.fill_null(False if types.is_boolean(dtype) else 0)
        return from_array(filled.to_numpy(), column.is_null().to_numpy())
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_boolean(dtype):
        return from_array(column.to_numpy())
    if types.is_decimal(dtype):  # by way of text, which rounds as Python does
        return from_decimals(
            column.cast("large_string").cast("float64").to_numpy(), column.to_pylist
        )
    if str(dtype) == "string_view":
        return read(column.cast("large_string"))
    return from_objects(column.to_pylist())


def _dictionary(column: Any) -> tuple[list[Any], Any]:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if array.null_count:
        codes = array.indices.cast("int64").fill_null(-1).to_numpy()
    else:
        codes = array.indices.to_numpy()
    return array.dictionary.to_pylist(), codes.astype(
        np.int64
    ) if codes.dtype.kind == "u" else codes
