"""Rounds whose trees are grown on bins, from the gradients and hessians of the loss."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.boosting import BoostingContext, NewtonJob, NewtonParams
from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.objectives import Objective
from fasttree._model.rounds import BoostedRows, BoostingParams, LocalRounds, newton_steps
from fasttree._model.tree import Floats

Cells = NDArray[np.int64]  # by tree and row, two words; see criteria/derivatives.pxi
Magnitudes = tuple[float, float]  # of some rows: the largest gradient, and the sum of hessians


def store_derivatives(objective: Objective, rows: BoostedRows, cells: Cells) -> list[Magnitudes]:
    """Put some rows' weighted derivatives in their cells. Return each tree's magnitudes."""
    gradients, hessians = rows.derive(objective)
    if rows.weights is not None:
        gradients *= rows.weights
        hessians = rows.weights[np.newaxis] if hessians is None else hessians * rows.weights
    by_tree: Iterable[Any] = [None] if hessians is None else hessians
    totals = [len(rows.y)] if hessians is None else hessians.sum(axis=1).tolist()
    largest = map(load_engine().store_derivatives, gradients, by_tree, cells, strict=True)
    return list(zip(largest, totals, strict=True))


def merge_magnitudes(magnitudes: Iterable[Magnitudes]) -> Magnitudes:
    largest, totals = zip(*magnitudes, strict=True)
    return max(largest), math.fsum(totals)


def leaf_type(max_leaves: int) -> type[np.uint8 | np.int32]:
    """Return the type for each row's leaf. Bytes make writing them in tree order much faster."""
    return np.uint8 if max_leaves < 256 else np.int32


class NewtonRounds(LocalRounds):
    def __init__(
        self,
        boosting: BoostingParams,
        rows: BoostedRows,
        table: Blocks | SparseRows | None,
        context: BoostingContext,
        steps: NewtonParams,
    ) -> None:
        super().__init__(
            boosting, rows, table, context.team, context.tree_team, leaf_type(context.max_leaves)
        )
        self._grow, self._steps = context.grow, steps
        self._cells = np.empty((*rows.raw.shape, 2), np.int64)
        self._has_hessians = boosting.objective.has_hessians or rows.weights is not None

    def derive(self) -> None:
        by_part = self.for_parts(
            lambda part: store_derivatives(
                self.objective, self.rows.take(part), self._cells[:, part]
            )
        )
        self._magnitudes = list(map(merge_magnitudes, zip(*by_part, strict=True)))

    def grow_tree(self, thread_id: int, index: int, seed: int) -> tuple[GrownArrays, Floats]:
        largest, total = self._magnitudes[index]
        job = NewtonJob(
            seed,
            self._cells[index],
            largest,
            total if self._has_hessians else None,
            self.chosen,
            self.objective.has_best_step,
            self.leaves[index],
        )
        grown = self._grow(thread_id, job)
        return grown, newton_steps(grown, self._steps)
