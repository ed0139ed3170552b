"""Data frames of any library, through narwhals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import narwhals as nw


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """Wrap a data frame, or return None for anything else."""
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"X has duplicate column names. Rename or drop them. {error}") from error
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def read_columns(frame: nw.DataFrame[Any], names: Sequence[Any]) -> list[NDArray[Any]]:
    """Return each named column as a matrix of one column, sharing memory where it can."""
    return [_read_column(frame.get_column(name))[:, np.newaxis] for name in names]


def _read_column(column: nw.Series[Any]) -> NDArray[Any]:
    import narwhals as nw

    dtype = column.dtype
    if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object, nw.Unknown)):
        raise ValueError(
            f"Column {column.name!r} of X has the type {dtype}, and numbers are needed. "
            "Convert or encode it first."
        )
    values: NDArray[Any] = column.to_numpy()
    if dtype.is_integer() and values.dtype.kind == "f" and (np.abs(values) >= 2**53).any():
        return np.array(column.to_list(), object)  # a hole made floats of these, which rounds
    return values
