"""The state of the growing trees on one shard.

Each step returns a new `ShardState` and changes no old one, so Dask can repeat a lost step.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._distributed.shards import Shard
from fasttree._model.tree import Floats

RowIds = NDArray[np.uint32]
ScaleFields = dict[str, Any]


class ShardState(NamedTuple):
    rows: dict[int, RowIds]  # by node key; a root's key is the index of its tree
    weights: Sequence[NDArray[Any] | None] = ()  # by tree, except in boosting

    # In boosting.
    cells: Any = None  # by tree and row
    raw: Any = None
    held_out_raw: Sequence[Floats | None] = ()  # by partition


class ShardRows:
    """The rows of one shard that are in some nodes of one tree."""

    def __init__(self, shard: Shard, state: ShardState, tree: int, keys: Sequence[int]) -> None:
        self.shard, self.state, self.tree, self._keys = shard, state, tree, keys

    @cached_property
    def row_ids(self) -> RowIds:
        parts = [self.state.rows[key] for key in self._keys]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def weights(self) -> Floats | None:
        weights = self.state.weights[self.tree]
        return None if weights is None else self.take(weights).astype(np.float64, copy=False)

    @cached_property
    def targets(self) -> list[NDArray[Any]]:
        """The rows' targets, with an array for each output."""
        taken = list(map(self.take, self.shard.targets))
        return taken if taken[0].dtype.kind == "f" else [each.astype(np.uint32) for each in taken]

    def take(self, by_row: NDArray[Any]) -> NDArray[Any]:
        if len(self._keys) == 1 and len(self.row_ids) == len(by_row):
            return by_row
        taken: NDArray[Any] = load_engine().take_rows(by_row, self.row_ids)
        return taken

    def shard_nodes(
        self, n_classes: int, scale: ScaleFields, origins: Sequence[float]
    ) -> list[Any]:
        """Return the engine's view of these rows, one for each output."""
        shard_node, codes = load_engine().ShardNode, self.shard.codes
        if self.state.cells is not None:
            return [shard_node(codes, self.row_ids, self.state.cells[self.tree], None, 0, scale)]
        return [
            shard_node(
                codes, self.row_ids, targets, self.weights, n_classes, scale | {"origin": origin}
            )
            for targets, origin in zip(self.targets, origins, strict=True)
        ]


Step = Callable[[Shard, ShardState], ShardState]


def apply_steps(shard: Shard, state: ShardState, steps: Sequence[Step]) -> ShardState:
    for step in steps:
        state = step(shard, state)
    return state


def all_rows(shard: Shard) -> RowIds:
    return np.arange(len(shard.codes), dtype=np.uint32)


def init_roots(shard: Shard, _state: ShardState, n_trees: int) -> ShardState:
    return ShardState(dict.fromkeys(range(n_trees), all_rows(shard)), [shard.weights] * n_trees)


class NodeSplit(NamedTuple):
    key: int
    column: int
    sides: NDArray[np.uint8]  # by code
    children: tuple[int, int]


def split_nodes(shard: Shard, state: ShardState, splits: Sequence[NodeSplit]) -> ShardState:
    rows, partition_row_ids = state.rows.copy(), load_engine().partition_row_ids
    for key, column, sides, (left, right) in splits:
        codes = shard.column(column)
        rows[left], rows[right] = partition_row_ids(codes, sides, rows.pop(key))
    return state._replace(rows=rows)
