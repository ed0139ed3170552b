"""A shard's place in the trees that are growing.

Each step makes a new `Work` and changes no old one, so Dask can repeat whatever a lost worker did.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._distributed.shards import Shard
from fasttree._model.tree import Floats

Index = NDArray[np.uint32]
Scale = dict[str, Any]


class Work(NamedTuple):
    rows: dict[int, Index]  # by the key of a node. A root's is the number of its tree
    weights: Sequence[NDArray[Any] | None] = ()  # by tree; in boosting, the hessians

    # In boosting, by tree.
    gradients: Sequence[Floats] = ()  # until they are rounded into cells
    cells: Sequence[NDArray[np.int64]] = ()
    raw: Any = None
    held_raw: Sequence[Floats | None] = ()  # by part


class Rows:
    """Those of a shard that lie in some nodes of one tree."""

    def __init__(self, shard: Shard, work: Work, tree: int, keys: Sequence[int]) -> None:
        self.shard, self.work, self.tree, self._keys = shard, work, tree, keys

    @cached_property
    def index(self) -> Index:
        parts = [self.work.rows[key] for key in self._keys]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def weights(self) -> Floats | None:
        weights = self.work.weights[self.tree]
        return None if weights is None else self.take(weights).astype(np.float64, copy=False)

    @cached_property
    def targets(self) -> list[NDArray[Any]]:
        """By output."""
        taken = list(map(self.take, self.shard.targets))
        return taken if taken[0].dtype.kind == "f" else [each.astype(np.uint32) for each in taken]

    def take(self, by_row: NDArray[Any]) -> NDArray[Any]:
        if len(self._keys) == 1 and len(self.index) == len(by_row):
            return by_row
        taken: NDArray[Any] = load_engine().take_rows(by_row, self.index)
        return taken

    def reporters(self, n_classes: int, scale: Scale, origins: Sequence[float]) -> list[Any]:
        """One for each output."""
        reporter, codes = load_engine().ShardNode, self.shard.codes
        if self.work.cells:
            return [reporter(codes, self.index, self.work.cells[self.tree], None, 0, scale)]
        return [
            reporter(
                codes, self.index, targets, self.weights, n_classes, scale | {"origin": origin}
            )
            for targets, origin in zip(self.targets, origins, strict=True)
        ]


Step = Callable[[Shard, Work], Work]


def advance(shard: Shard, work: Work, steps: Sequence[Step]) -> Work:
    for step in steps:
        work = step(shard, work)
    return work


def all_rows(shard: Shard) -> Index:
    return np.arange(len(shard.codes), dtype=np.uint32)


def init_roots(shard: Shard, _work: Work, n_trees: int) -> Work:
    return Work(dict.fromkeys(range(n_trees), all_rows(shard)), [shard.weights] * n_trees)


class Division(NamedTuple):
    key: int
    column: int
    sides: NDArray[np.uint8]  # by code
    children: tuple[int, int]


def divide(shard: Shard, work: Work, divisions: Sequence[Division]) -> Work:
    rows, partition_row_ids = work.rows.copy(), load_engine().partition_row_ids
    for key, column, sides, (left, right) in divisions:
        codes = shard.column(column)
        rows[left], rows[right] = partition_row_ids(codes, sides, rows.pop(key))
    return work._replace(rows=rows)
