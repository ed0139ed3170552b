"""Dask's collections as partitions in which `X`, `y` and the weights have the same rows."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from dask.utils import key_split

from fasttree._inputs.errors import DataError
from fasttree._inputs.numbers import as_items
from fasttree._inputs.sparse import is_sparse


class OtherCutsError(Exception):
    """A column that seemed to be cut where `X` is, and is not."""


class Partition:
    def __init__(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        self.X, self.y, self.sample_weight = X, y, sample_weight

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __sizeof__(self) -> int:
        return int(sum(map(sizeof, vars(self).values())))

    def check_rows(self) -> None:
        for column in (self.y, self.sample_weight):
            if np.ndim(column) and len(column) != len(self):
                raise OtherCutsError
            if hasattr(column, "iloc") and hasattr(self.X, "iloc"):
                ours, theirs = self.X.index, column.index
                if not ours.equals(theirs) and ours.sort_values().equals(theirs.sort_values()):
                    raise _reordered()


def _reordered() -> ValueError:
    return ValueError(
        "X, y and the weights may have their rows in different orders: a shuffle, as in merge or "
        "set_index, orders them anew each time that it runs. Keep them in one frame, persist that "
        "or write it to Parquet, and only then select each."
    )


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
    return hasattr(type(collection), "map_partitions")  # a delayed value has any attribute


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


def open_partitions(X: Any, y: Any, weights: Any, client: Any, trusts_cuts: bool) -> list[Any]:
    """Return a delayed `Partition` for each of `X`. Rows pair up by position, as in memory.

    With `trusts_cuts`, collections of as many partitions are taken to be cut alike.
    """
    X = by_rows(X)
    if is_sparse(X._meta) or hasattr(X._meta, "todense"):
        raise DataError("X is sparse, and fasttree.dask needs a dense table.")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    given = {name: _as_column(column, name, client) for name, column in given.items()}
    alike = [name for name, each in given.items() if trusts_cuts and _are_alike(X, each)]
    partitions, sources = _join(X, {name: given.pop(name) for name in alike})
    sources += [column for column in given.values() if column.ndim]
    if len(set(map(_unordered_shuffles, sources))) > 1:
        raise _reordered()
    lengths = cache(partial(_lengths, X, partitions, client))
    for name, column in given.items():
        if not column.ndim:
            blocks = [column] * len(partitions)
        elif not dask.is_dask_collection(column):
            _check_length(name, len(column), sum(lengths()))
            blocks = list(map(delayed_once, np.split(column, np.cumsum(lengths())[:-1])))
        elif (
            len(blocks := _blocks(column)) != len(partitions)
            or not trusts_cuts
            or (_known_lengths(X) != _known_lengths(column))
        ):
            blocks = _recut(name, blocks, _lengths(column, blocks, client), lengths())
        partitions = list(map(dask.delayed(partial(_add_column, name)), partitions, blocks))
    return partitions


def _as_column(column: Any, name: str, client: Any) -> Any:
    if (
        dask.is_dask_collection(column)
        and not isinstance(column, da.Array)
        and not is_frame(column)
    ):
        column = column.compute(scheduler=client)  # one value, or a delayed array
    if not dask.is_dask_collection(column):
        return as_items(column, name)
    return column if is_frame(column) else column.rechunk(dict.fromkeys(range(1, column.ndim), -1))


def _are_alike(X: Any, column: Any) -> bool:
    return is_frame(X) and is_frame(column) and bool(X.divisions == column.divisions)


def _join(X: Any, frames: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Make one expression of the frames, so that Dask runs what they share only once.

    Return its partitions, and what computes each of the frames.
    """
    if not frames:
        return list(map(dask.delayed(Partition), _blocks(X))), [X]
    joint = X.map_partitions(
        partial(_new_partition, list(frames)),
        *frames.values(),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    return _blocks(joint), joint.optimize(fuse=False).expr.dependencies()


def _new_partition(names: list[str], X: Any, *columns: Any) -> Partition:
    return Partition(X, **dict(zip(names, columns, strict=True)))


def _add_column(name: str, partition: Partition, column: Any) -> Partition:
    return Partition(**vars(partition) | {name: column})


def _unordered_shuffles(source: Any) -> frozenset[Any]:
    """Dask's shuffle on disk, its default without a cluster, keeps no order in a partition."""
    steps = source.walk() if hasattr(type(source), "walk") else ()  # of an expression
    if names := frozenset(step._name for step in steps if type(step).__name__ == "DiskShuffle"):
        return names  # since its keys are new in each graph
    graph = source.__dask_graph__() if hasattr(source, "__dask_graph__") else ()
    return frozenset(key for key in graph if key_split(key) == "zpartd")


def _blocks(collection: Any) -> list[Any]:
    """They may be fewer than its partitions, since Dask joins small files."""
    blocks = collection.to_delayed()
    return list(blocks if is_frame(collection) else blocks.ravel())


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = not is_frame(collection) and not np.isnan(collection.shape[0])
    return tuple(collection.chunks[0]) if is_known else None


def _lengths(collection: Any, blocks: list[Any], client: Any) -> tuple[int, ...]:
    known = _known_lengths(collection)
    return known or tuple(dask.compute(*map(dask.delayed(len), blocks), scheduler=client))


def _recut(
    name: str, blocks: list[Any], own: tuple[int, ...], wanted: tuple[int, ...]
) -> list[Any]:
    _check_length(name, sum(own), sum(wanted))
    starts, cuts = np.cumsum([0, *own]), []
    for start, end in pairwise(np.cumsum([0, *wanted])):
        overlaps = range(starts.searchsorted(start, "right") - 1, starts.searchsorted(end))
        spans = [(max(start - starts[at], 0), end - starts[at]) for at in overlaps]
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
