"""Dask's collections as partitions in which `X`, `y` and the weights have the same rows."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof

from fasttree._distributed.pairing import history_of, needs_labels, require_labels
from fasttree._inputs.errors import DataError, format_values
from fasttree._inputs.matching import has_row_labels
from fasttree._inputs.numbers import as_items
from fasttree._inputs.sparse import is_sparse


class LengthMismatchError(Exception):
    """`y` or the weights have as many partitions as `X`, but of other lengths."""


class Partition:
    def __init__(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        self.X, self.y, self.sample_weight = X, y, sample_weight

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __sizeof__(self) -> int:
        return int(sum(map(sizeof, vars(self).values())))

    @property
    def has_equal_lengths(self) -> bool:
        columns = self.y, self.sample_weight
        return all(len(column) == len(self) for column in columns if np.ndim(column))


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        error.add_note(f"The error is in partition {number}. Row numbers count from its start.")
        raise


def delayed_once(value: Any) -> Any:
    """Make a value a task of its own, which Dask then neither looks into nor sends twice."""
    return dask.delayed(value, name=f"fasttree-shared-{uuid.uuid4().hex}", traverse=False)


def is_frame(collection: Any) -> bool:
    return hasattr(type(collection), "map_partitions")  # a delayed value has any attribute


def as_row_partitioned(X: Any) -> Any:
    """Return a table whose partitions have all its columns."""
    if not (isinstance(X, da.Array) or (is_frame(X) and hasattr(X, "divisions"))):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}. For data in memory, "
            "call the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but has {X.ndim} dimension(s).")
    return X if is_frame(X) else X.rechunk({1: -1})


def open_partitions(
    X: Any, y: Any, weights: Any, client: Any, assume_same_lengths: bool
) -> list[Any]:
    """Return a delayed `Partition` for each of `X`. Rows pair up by position, as in memory.

    `assume_same_lengths` pairs inputs with equally many partitions without counting their rows.
    """
    X = as_row_partitioned(X)
    if is_sparse(X._meta) or hasattr(X._meta, "todense"):
        raise DataError("X is sparse, and fasttree.dask needs a dense table.")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    named = {name: each for name, each in given.items() if _names_columns(X, name, each)}
    given = {name: _as_column(given[name], name, client) for name in given if name not in named}
    joined = {
        name: each
        for name, each in given.items()
        if assume_same_lengths and _have_same_divisions(X, each)
    }
    partitions, sources = _join(X, joined)
    table = history_of(sources["X"])
    unproven = [
        name
        for name, column in given.items()
        if column.ndim and needs_labels(table, history_of(sources.get(name, column)))
    ]
    lengths = cache(partial(_lengths, X, partitions, client))
    for name, column in given.items():
        if name not in joined:
            blocks = _partition_like(
                X, len(partitions), lengths, name, column, client, assume_same_lengths
            )
            partitions = list(
                map(dask.delayed(partial(_add_column, name)), partitions, blocks, strict=True)
            )
    if named or unproven:
        finish = partial(_check_and_select, named, unproven, is_frame(X) and X.known_divisions)
        partitions = list(map(dask.delayed(finish), partitions))
    return partitions


def _names_columns(X: Any, argument: str, given: Any) -> bool:
    """Say whether `y` or the weights are given as a column's name, or `y` as a list of those."""
    columns = list(X.columns) if is_frame(X) else []
    if isinstance(given, str) and given not in columns:
        raise ValueError(
            f"{argument}={given!r} names no column of X. "
            + (
                f"Its columns are {format_values(columns)}."
                if columns
                else "Pass a Dask data frame."
            )
        )
    if argument == "y" and isinstance(given, list) and 0 < len(given) < len(columns):
        return all(isinstance(name, str) and name in columns for name in given)
    kinds = (str, tuple, Integral) if argument == "y" else (str, tuple)  # a number is a weight
    return isinstance(given, kinds) and given in columns


def _partition_like(
    X: Any,
    n_partitions: int,
    lengths: Callable[[], tuple[int, ...]],
    name: str,
    column: Any,
    client: Any,
    assume_same_lengths: bool,
) -> list[Any]:
    """Return a block of a column for each partition of `X`."""
    if not column.ndim:
        return [column] * n_partitions
    if not dask.is_dask_collection(column):
        _check_length(name, len(column), sum(lengths()))
        spans = pairwise(np.cumsum([0, *lengths()]))
        return [delayed_once(_rows_between(column, *span)) for span in spans]
    blocks = _blocks(column)
    if (
        len(blocks) == n_partitions
        and assume_same_lengths
        and _known_lengths(X) == _known_lengths(column)
    ):
        return blocks
    return _repartition(name, blocks, _lengths(column, blocks, client), lengths())


def _check_and_select(
    named: dict[str, Any], unproven: list[str], has_divisions: bool, partition: Partition
) -> Partition:
    """Check the labels of the inputs whose order is unproven, and take named columns out of `X`."""
    X = partition.X
    if len(partition) and partition.has_equal_lengths:
        for name in unproven:
            require_labels(X, getattr(partition, name), has_divisions)
    for each in named.values():
        X = X.drop(columns=each, errors="ignore")
    columns = {name: partition.X[each] for name, each in named.items()}
    return Partition(**vars(partition) | columns | {"X": X})


def _as_column(column: Any, name: str, client: Any) -> Any:
    if (
        dask.is_dask_collection(column)
        and not isinstance(column, da.Array)
        and not is_frame(column)
    ):
        column = column.compute(scheduler=client)  # one value, or a delayed array
    if not dask.is_dask_collection(column):
        return column if has_row_labels(column) else as_items(column, name)
    return column if is_frame(column) else column.rechunk(dict.fromkeys(range(1, column.ndim), -1))


def _have_same_divisions(X: Any, column: Any) -> bool:
    return is_frame(X) and is_frame(column) and bool(X.divisions == column.divisions)


def _join(X: Any, frames: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Make one expression of the frames, so that Dask runs what they share only once.

    Return its partitions, and what computes each of the frames.
    """
    if not frames:
        return list(map(dask.delayed(Partition), _blocks(X))), {"X": X}
    joint = X.map_partitions(
        partial(_new_partition, list(frames)),
        *frames.values(),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    steps = joint.optimize(fuse=False).expr.dependencies()
    return _blocks(joint), dict(zip(["X", *frames], steps, strict=True))


def _new_partition(names: list[str], X: Any, *columns: Any) -> Partition:
    return Partition(X, **dict(zip(names, columns, strict=True)))


def _add_column(name: str, partition: Partition, column: Any) -> Partition:
    return Partition(**vars(partition) | {name: column})


def _blocks(collection: Any) -> list[Any]:
    """Return the delayed partitions. Dask joins small files, so `npartitions` may be more."""
    blocks = collection.to_delayed()
    return list(blocks if is_frame(collection) else blocks.ravel())


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = not is_frame(collection) and not np.isnan(collection.shape[0])
    return tuple(collection.chunks[0]) if is_known else None


def _lengths(collection: Any, blocks: list[Any], client: Any) -> tuple[int, ...]:
    known = _known_lengths(collection)
    return known or tuple(dask.compute(*map(dask.delayed(len), blocks), scheduler=client))


def _repartition(
    name: str, blocks: list[Any], lengths: tuple[int, ...], wanted: tuple[int, ...]
) -> list[Any]:
    _check_length(name, sum(lengths), sum(wanted))
    starts, repartitioned = np.cumsum([0, *lengths]), []
    for start, end in pairwise(np.cumsum([0, *wanted])):
        overlaps = range(starts.searchsorted(start, "right") - 1, starts.searchsorted(end))
        spans = [(max(start - starts[at], 0), end - starts[at]) for at in overlaps]
        repartitioned.append(
            dask.delayed(partial(_splice, spans))(*(blocks[at] for at in overlaps))
        )
    return repartitioned


def _splice(spans: list[tuple[int, int]], *blocks: Any) -> Any:
    parts = [_rows_between(block, *span) for block, span in zip(blocks, spans, strict=True)]
    if parts and has_row_labels(parts[0]):
        from pandas import concat  # type: ignore[import-untyped]

        return concat([part for part in parts if len(part)] or parts)
    return np.concatenate(parts or [np.empty(0)])


def _rows_between(column: Any, start: int, end: int) -> Any:
    return (column.iloc if has_row_labels(column) else column)[start:end]


def _check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"{name} has {length} values, but X has {n_rows} rows. Pass one for each row."
        )
