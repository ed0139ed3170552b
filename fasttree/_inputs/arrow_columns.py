"""Reading PyArrow columns. PyArrow is imported lazily, because pandas can run without it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.columns import (
    CodedColumn,
    Column,
    from_array,
    from_decimals,
    from_objects,
    from_times,
    is_faster_to_copy,
)
from fasttree._inputs.strings import encode_few


def names(table: Any) -> list[str]:
    return list(table.schema.names)


def kinds(table: Any) -> str:
    by_id = _kinds_by_id()
    return "".join([by_id.get(dtype.id, "o") for dtype in table.schema.types])


@cache
def _kinds_by_id() -> dict[int, str]:
    import pyarrow as pa  # type: ignore[import-untyped]

    numbers = [pa.from_numpy_dtype(np.dtype(char)).id for char in np.typecodes["AllInteger"] + "fd"]
    return dict.fromkeys(numbers, "n") | {pa.bool_().id: "b"}


@cache
def _string_ids() -> set[int]:
    import pyarrow as pa

    return {pa.string().id, pa.large_string().id, pa.string_view().id}


def matrix(table: Any, n_used: int) -> NDArray[Any] | None:
    if not is_faster_to_copy(table.shape, n_used) or not hasattr(table, "to_tensor"):
        return None
    try:
        return np.asarray(table.to_tensor(null_to_nan=True, row_major=False).to_numpy())
    except TypeError:  # a tensor cannot hold booleans
        return None


def vectors(table: Any, indices: Sequence[int]) -> list[NDArray[Any]]:
    return [np.require(column.to_numpy(), requirements="A") for column in select(table, indices)]


def select(table: Any, indices: Sequence[int]) -> list[Any]:
    return list(map(table.column, indices))


def read(column: Any) -> Column:
    """Read a chunked array."""
    dtype = column.type
    if dtype.id in _string_ids():
        few = encode_few(column)
        return CodedColumn(*(few or _dictionary(column.cast("large_string").dictionary_encode())))
    from pyarrow import types

    if types.is_dictionary(dtype):
        return CodedColumn(*_dictionary(column), True, dtype.ordered)
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return from_times(column.to_numpy(), has_zone=getattr(dtype, "tz", None) is not None)
    if column.null_count and (types.is_integer(dtype) or types.is_boolean(dtype)):
        filled = column.fill_null(False if types.is_boolean(dtype) else 0)
        return from_array(filled.to_numpy(), column.is_null().to_numpy())
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_boolean(dtype):
        return from_array(column.to_numpy())
    if types.is_decimal(dtype):  # a cast through text rounds as Python does
        return from_decimals(
            column.cast("large_string").cast("float64").to_numpy(), column.to_pylist
        )
    return from_objects(column.to_pylist())


def _dictionary(column: Any) -> tuple[list[Any], NDArray[Any]]:
    from pyarrow import ArrowInvalid

    try:
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    except ArrowInvalid:  # the dictionaries hold a null, or together overflow their index type
        return _concatenate_dictionaries(column.chunks)
    return array.dictionary.to_pylist(), _codes(array)


def _concatenate_dictionaries(chunks: list[Any]) -> tuple[list[Any], NDArray[Any]]:
    """Join the chunks' dictionaries without removing repeats, and shift the codes to match."""
    values: list[Any] = []
    parts = []
    for chunk in chunks:
        codes = _codes(chunk).astype(np.int64)
        parts.append(np.where(codes < 0, -1, codes + len(values)))
        values += chunk.dictionary.to_pylist()
    return values, np.concatenate(parts)


def _codes(array: Any) -> NDArray[Any]:
    indices = array.indices.cast("int64").fill_null(-1) if array.null_count else array.indices
    codes: NDArray[Any] = indices.to_numpy()
    return codes.astype(np.int64) if codes.dtype.kind == "u" else codes
