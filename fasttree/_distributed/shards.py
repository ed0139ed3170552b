"""Shards: the binned rows of some partitions, which never change."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.eval_sets import EvalSet
from fasttree._model.tree import Floats

BYTE_CATEGORIES = 255  # a column with more categories is "wide": its codes do not fit in a byte
_TRANSPOSED_ROWS = 4096  # rows transposed at a time, few enough to stay in the cache


class Binning(NamedTuple):
    """The bins of every column. Missing values have the code that follows the `n_known` others."""

    n_categories: NDArray[np.int32]  # 0 if it is ordered
    n_known: NDArray[np.int32]
    extremes: Floats  # the lowest and then the highest value, by column and code


class ShardPartition(NamedTuple):
    """What a shard keeps for each partition, so that grouping partitions changes no result."""

    number: int
    n_rows: int
    held_out: EvalSet | None
    held_out_raw: Floats | None
    scored: dict[str, EvalSet]


class Shard(NamedTuple):
    """Binned training rows. Rows of zero weight are left out."""

    parts: list[ShardPartition]
    codes: NDArray[np.uint8]  # by row and column
    wide_codes: dict[int, NDArray[np.int32]]  # by wide column, its codes
    targets: NDArray[Any]  # by output and row
    weights: Floats | None
    raw: Floats | None  # in a warm start, the raw predictions by class and row
    extremes: Floats  # as in `Binning`
    by_column: NDArray[np.uint8] | None = None  # transposed codes, which split nodes faster

    def column(self, column: int) -> NDArray[Any]:
        by_column = self.codes.T if self.by_column is None else self.by_column
        return self.wide_codes.get(column, by_column[column])

    def weights_in(self, span: slice) -> Floats | None:
        return None if self.weights is None else self.weights[span]

    def spans(self) -> list[tuple[ShardPartition, slice]]:
        ends = np.cumsum([part.n_rows for part in self.parts]).tolist()
        return [
            (part, slice(end - part.n_rows, end))
            for part, end in zip(self.parts, ends, strict=True)
        ]


def join_shards(*shards: Shard) -> Shard:
    def joined(field: Callable[[Shard], Any], axis: int = 0) -> Any:
        return None if field(shards[0]) is None else np.concatenate([*map(field, shards)], axis)

    return Shard(
        [part for shard in shards for part in shard.parts],
        joined(lambda shard: shard.codes),
        {
            at: np.concatenate([shard.wide_codes[at] for shard in shards])
            for at in shards[0].wide_codes
        },
        joined(lambda shard: shard.targets, 1),
        joined(lambda shard: shard.weights),
        joined(lambda shard: shard.raw, 1),
        widest_extremes(*map(extremes_of, shards)),
    )


def join_with_columns(*shards: Shard) -> Shard:
    shard = join_shards(*shards)
    by_column = np.empty(shard.codes.shape[::-1], np.uint8)
    for start in range(0, len(shard.codes), _TRANSPOSED_ROWS):
        by_column[:, start : start + _TRANSPOSED_ROWS] = shard.codes[
            start : start + _TRANSPOSED_ROWS
        ].T
    return shard._replace(by_column=by_column)


def extremes_of(shard: Shard) -> Floats:
    return shard.extremes


def widest_extremes(*parts: Floats) -> Floats:
    lowest, highest = np.stack(parts, 1)
    return np.stack([np.fmin.reduce(lowest), np.fmax.reduce(highest)])
