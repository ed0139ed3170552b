"""Data frames and series. Narwhals recognises them, and a module for each library reads them.

Those modules call the library's own dictionary encoding, which narwhals does not offer.
"""

import importlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from fasttree._inputs.columns import Column, from_array
from fasttree._inputs.errors import listing

_READERS = {"pandas": "pandas_columns", "polars": "polars_columns", "pyarrow": "arrow_columns"}


class Frame(NamedTuple):
    """Columns that are read on demand, so that those which a model ignores cost nothing."""

    names: Sequence[Hashable] | None
    shape: tuple[int, int]
    columns: Sequence[Any]
    read: Callable[[Any], Column] = from_array


def as_frame(X: Any) -> Frame | None:
    """Open a data frame, or return None for anything else."""
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    if type(X).__name__ == "RecordBatch":
        X = importlib.import_module("pyarrow").table(X)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        check_distinct(list(getattr(X, "column_names", X.columns)))
        raise
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    reader, native = _reader_for(frame)
    return Frame(frame.columns, frame.shape, reader.split(native), reader.read)


def read_series(data: Any) -> Column | None:
    """Read a series, or return None for anything else."""
    if not hasattr(data, "to_numpy"):
        return None
    import narwhals as nw

    if hasattr(type(data), "columns"):
        return None
    series = nw.from_native(data, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or not len(series):
        return None
    reader, native = _reader_for(series)
    column: Column = reader.read(native)
    return column


def check_distinct(names: Sequence[Hashable]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"X has duplicate column names: {listing(repeated)}. Rename or drop them."
        ) from None


def _reader_for(wrapped: Any) -> tuple[Any, Any]:
    """Return a module that reads columns, and the data for it. Rarer libraries go by pandas."""
    library = wrapped.implementation.value
    native = wrapped.to_native() if library in _READERS else wrapped.to_pandas()
    module = _READERS.get(library, _READERS["pandas"])
    return importlib.import_module(f"fasttree._inputs.{module}"), native
