"""Data frames and series of any library.

Narwhals recognises the library. A reader module for each library then reads the columns with its
own dictionary encoding, which narwhals does not offer. A reader has four functions: `names` lists
the column names, `split` returns the native columns, `read` converts one of them to a `Column`, and
`numbers` reads a whole frame if it holds only plain numbers.
"""

import importlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fasttree._core.train.settings import SparseColumns
from fasttree._inputs.columns import Column, from_array
from fasttree._inputs.errors import format_values

_READERS = {"pandas": "pandas_columns", "polars": "polars_columns", "pyarrow": "arrow_columns"}
_FRAME_TYPES = {("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")}


class SparseFrame(NamedTuple):
    """The columns of a frame as a CSC matrix, which may hold NaN."""

    columns: SparseColumns
    booleans: list[int]  # the positions of the boolean columns


class Frame(NamedTuple):
    """A table whose columns are read on demand, so that unused columns cost nothing."""

    names: Sequence[Hashable] | None
    shape: tuple[int, int]
    columns: Sequence[Any]
    read: Callable[[Any], Column] = from_array
    numbers: Callable[[], list[NDArray[Any]] | None] = lambda: None
    """Reads all columns at once, if they are plain numbers: as one matrix, or one for each."""
    sparse: Callable[[Sequence[int]], SparseFrame | None] = lambda _positions: None
    """Reads the given columns as a sparse matrix, if the library stores them as sparse numbers."""


class _NativeFrame:
    """A library's own frame, which is split into columns only if one is read."""

    def __init__(self, reader: Any, frame: Any) -> None:
        self._reader, self._frame = reader, frame

    @cached_property
    def _columns(self) -> Any:
        return self._reader.split(self._frame)

    def read(self, position: int) -> Any:
        return self._reader.read(self._columns[position])

    def numbers(self) -> Any:
        return self._reader.numbers(self._frame)

    def sparse(self, positions: Sequence[int]) -> Any:
        read = getattr(self._reader, "sparse", None)  # only pandas has sparse columns
        return read and read([self._columns[position] for position in positions])


def as_frame(X: Any) -> Frame | None:
    """Open a data frame, or return None for anything else."""
    if (opened := _open(X)) is None:
        return None
    reader, X = opened
    names, native = reader.names(X), _NativeFrame(reader, X)
    check_distinct(names)
    return Frame(names, X.shape, range(len(names)), native.read, native.numbers, native.sparse)


def split_frame(data: Any) -> list[Any]:
    """Return the columns of a data frame as its library holds them; none for anything else."""
    opened = _open(data)
    return list(opened[0].split(opened[1])) if opened else []


def _open(X: Any) -> tuple[Any, Any] | None:
    """Return the reader module for a data frame and the frame to give it, or else None."""
    kind = type(X)
    if not hasattr(kind, "columns"):
        return None
    library = kind.__module__.partition(".")[0]
    if (library, kind.__name__) in _FRAME_TYPES:  # narwhals takes longer than a small prediction
        return _reader(library), X
    wrapped = _wrap_frame(X)
    return None if wrapped is None else _reader_for(wrapped)


def _wrap_frame(X: Any) -> Any:
    import narwhals as nw

    if type(X).__name__ == "RecordBatch":
        X = importlib.import_module("pyarrow").table(X)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        check_distinct(list(getattr(X, "column_names", X.columns)))
        raise
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, with X.collect().")
    return frame if isinstance(frame, nw.DataFrame) else None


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
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"X has duplicate column names: {format_values(repeated)}. Rename or drop them."
        ) from None


def _reader_for(wrapped: Any) -> tuple[Any, Any]:
    """Return the reader module and the data to give it. Other libraries convert to pandas."""
    library = wrapped.implementation.value
    if library in _READERS:
        return _reader(library), wrapped.to_native()
    return _reader("pandas"), wrapped.to_pandas()


@cache
def _reader(library: str) -> Any:
    return importlib.import_module(f"fasttree._inputs.{_READERS[library]}")
