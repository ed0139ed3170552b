"""Dask's collections as partitions in which `X`, `y` and the weights have the same rows."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof

from fasttree._inputs.errors import DataError
from fasttree._inputs.numbers import as_items
from fasttree._inputs.sparse import is_sparse


class Partition:
    def __init__(self, X: Any, y: Any, weights: Any = None) -> None:
        self.X, self.y, self.weights = X, y, weights

    def __sizeof__(self) -> int:
        return int(sum(map(sizeof, vars(self).values())))


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        error.add_note(f"This is in partition {number}, and rows count from its start.")
        raise


def delayed_once(value: Any) -> Any:
    """Make a value a task of its own, which Dask then neither looks into nor sends twice."""
    return dask.delayed(value, name=f"fasttree-shared-{uuid.uuid4().hex}", traverse=False)


def is_frame(collection: Any) -> bool:
    return hasattr(collection, "map_partitions")


def by_rows(X: Any) -> Any:
    """Return a table whose partitions have all its columns."""
    if not (isinstance(X, da.Array) or (is_frame(X) and hasattr(X, "divisions"))):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}. For data in memory, "
            "call the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but has {X.ndim} dimension(s).")
    return X if is_frame(X) else X.rechunk({1: -1})


def open_partitions(X: Any, y: Any, weights: Any, client: Any) -> list[Any]:
    """Return a delayed `Partition` for each of `X`."""
    X = by_rows(X)
    if is_sparse(X._meta) or hasattr(X._meta, "todense"):
        raise DataError("X is sparse, and fasttree.dask needs a dense table.")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    if is_frame(X) and all(is_frame(each) and _seems_aligned(X, each) for each in given.values()):
        # As one expression, or a shuffle might run once for each and order their rows differently.
        joint = X.map_partitions(
            Partition,
            *given.values(),
            meta=(None, object),
            enforce_metadata=False,
            align_dataframes=False,
        )
        return _blocks(joint)
    lengths = cache(partial(_lengths, X, client))
    columns = [_beside(X, lengths, column, name, client) for name, column in given.items()]
    return [dask.delayed(Partition)(*parts) for parts in zip(_blocks(X), *columns, strict=True)]


def _blocks(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks if is_frame(collection) else blocks.ravel())


def _beside(
    X: Any, lengths: Callable[[], tuple[int, ...]], column: Any, name: str, client: Any
) -> list[Any]:
    """Cut a column where `X` is cut. Rows pair up by position, as they do in memory."""
    if not dask.is_dask_collection(column):
        column = as_items(column, name)
        if column.ndim == 0:
            return [column] * int(X.npartitions)
        _check_length(name, len(column), sum(lengths()))
        return list(map(delayed_once, np.split(column, np.cumsum(lengths())[:-1])))
    if not is_frame(column):
        column = column.rechunk(dict.fromkeys(range(1, column.ndim), -1))
    if _seems_aligned(X, column):
        return _blocks(column)
    blocks, own = _blocks(column), np.cumsum([0, *_lengths(column, client)])
    _check_length(name, own[-1], sum(lengths()))
    cuts = []
    for start, end in pairwise(np.cumsum([0, *lengths()])):
        overlaps = range(own.searchsorted(start, "right") - 1, own.searchsorted(end))
        spans = [(max(start - own[at], 0), end - own[at]) for at in overlaps]
        cuts.append(dask.delayed(partial(_splice, spans))(*(blocks[at] for at in overlaps)))
    return cuts


def _splice(spans: list[tuple[int, int]], *blocks: Any) -> Any:
    pairs = zip(blocks, spans, strict=True)
    return np.concatenate([np.asarray(block)[a:b] for block, (a, b) in pairs] or [np.empty(0)])


def _check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"{name} has {length} values, but X has {n_rows} rows. Pass one for each row."
        )


def _seems_aligned(X: Any, column: Any) -> bool:
    """If the lengths are unknown, each partition checks its own."""
    if X.npartitions != column.npartitions:
        return False
    if is_frame(X) and is_frame(column):
        return bool(X.divisions == column.divisions)
    known = [not is_frame(each) and not np.isnan(each.shape[0]) for each in (X, column)]
    return bool(X.chunks[0] == column.chunks[0]) if all(known) else not any(known)


def _lengths(collection: Any, client: Any) -> tuple[int, ...]:
    if not is_frame(collection) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    lengths = map(dask.delayed(len), _blocks(collection))
    return tuple(dask.compute(*lengths, scheduler=client))
