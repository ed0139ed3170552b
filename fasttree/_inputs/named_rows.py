"""Rows that carry the names of their columns: mappings, series, named tuples and records."""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from fasttree._inputs.columns import from_objects
from fasttree._inputs.errors import format_values
from fasttree._inputs.frames import Frame, check_distinct


def open_row(row: Any) -> tuple[Sequence[Hashable] | None, list[Any]]:
    """Return the names in a series, named tuple, record or sequence, if any, and its values."""
    is_flat = len(getattr(row, "shape", ())) <= 1 and not isinstance(row, str | bytes | Set)
    if not is_flat or not np.iterable(row):
        raise TypeError(
            "row must be one mapping or flat sequence of values, but it is a "
            f"{type(row).__name__}. To predict several rows, call predict."
        )
    return _names(row), list(row)


def is_placeholder_name(name: Hashable, position: int) -> bool:
    """Recognise the name that a named tuple gives to a field whose own name is no identifier."""
    return name == f"_{position}"


def frame_of_rows(X: Any) -> Frame | None:
    """Open a list of rows that have names, or return None for anything else."""
    if not isinstance(X, list | tuple) or not X or not (names := _column_names(X[0])):
        return None
    check_distinct(names)
    rows = [_as_mapping(row) for row in X]
    for number, row in enumerate(rows):
        if unshared := row.keys() ^ rows[0].keys():
            raise ValueError(
                f"Rows 0 and {number} of X differ in the columns "
                f"{format_values(sorted(unshared, key=str))}. Give every row the same keys. "
                "Use None for a missing value."
            )
    columns = [[row[name] for row in rows] for name in names]
    return Frame(names, (len(rows), len(names)), columns, from_objects)


def _names(row: Any) -> Sequence[Hashable] | None:
    if hasattr(row, "keys"):
        return list(row.keys())
    dtype = getattr(row, "dtype", None)
    return getattr(row, "_fields", None) or getattr(dtype, "names", None)


def _column_names(row: Any) -> Sequence[Hashable] | None:
    """Return a row's names if all are strings.

    Other labels do not name features: a window cut from a series is labelled by times or rows.
    """
    names = _names(row) if len(getattr(row, "shape", ())) <= 1 else None
    for position, name in enumerate(names or ()):
        if not isinstance(name, str) or is_placeholder_name(name, position):
            return None
    return names


def _as_mapping(row: Any) -> Mapping[Hashable, Any]:
    if isinstance(row, Mapping):
        return row
    names = _names(row)
    return {} if names is None else dict(zip(names, row, strict=True))
