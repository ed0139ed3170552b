"""The round of gradient boosting, for any kind of tree and wherever the rows are."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train.boosting import NewtonParams
from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._core.train.sampling import draw_without_replacement
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.arrays import pack
from fasttree._model.boosted import add_trees
from fasttree._model.objectives import Objective, Targets
from fasttree._model.tree import Floats, Task, Tree

Mask = NDArray[np.uint8]

_MIN_WEIGHT = 1e-300
_MAX_VALUE = 1e300  # of a leaf, so that the sum of all trees is finite
_PART_VALUES = 1 << 15  # derivatives are computed this many at a time, to stay in cache


class BoostingParams(NamedTuple):
    objective: Objective
    learning_rate: float
    subsample: float
    task: Task


class BoostedRows(NamedTuple):
    """Training rows with their raw predictions, which have a row for each tree of a round."""

    y: Targets
    weights: Floats | None
    raw: Floats

    def parts(self, objective: Objective, n_values: int = _PART_VALUES) -> list[slice]:
        size = len(self.y) if objective.needs_all_rows else max(n_values // len(self.raw), 1024)
        return [slice(start, start + size) for start in range(0, len(self.y), size)]

    def take(self, part: slice) -> BoostedRows:
        weights = None if self.weights is None else self.weights[part]
        return BoostedRows(self.y[part], weights, np.ascontiguousarray(self.raw[:, part]))

    def derive(self, objective: Objective) -> tuple[Floats, Floats | None]:
        """Return the negative gradients, and the hessians unless all are 1. Neither is weighted."""
        gradients = np.empty(self.raw.shape)
        hessians = np.empty(self.raw.shape) if objective.has_hessians else None
        objective.derive(self.y, self.raw, gradients, gradients if hessians is None else hessians)
        return gradients, hessians

    def total_loss(self, objective: Objective) -> tuple[float, float]:
        """Return the weighted sum of the rows' losses, and the sum of their weights."""
        if self.weights is None:
            return float(objective.losses(self.y, self.raw).sum()), len(self.y)
        with np.errstate(over="ignore"):  # a row of weight 0 may have any target
            losses = objective.losses(self.y, self.raw)
        losses[self.weights == 0] = 0
        return float((losses * self.weights).sum()), float(self.weights.sum())


def newton_steps(grown: GrownArrays, steps: NewtonParams) -> Floats:
    """Return each leaf's Newton step.

    `grown` has each leaf's sum of gradients in `means`, and its sum of hessians in `weight`.
    """
    totals = grown["means"]
    sizes = np.maximum(np.abs(totals) - steps.l1, 0)
    with np.errstate(over="ignore"):
        sizes /= np.maximum(grown["weight"] + steps.l2, _MIN_WEIGHT)
    newton: Floats = np.copysign(np.minimum(sizes, steps.max_step), totals)
    return newton


class Rounds:
    """Grows rounds of trees, and adds them to the training rows' raw predictions."""

    def __init__(self, boosting: BoostingParams) -> None:
        self.boosting = boosting

    def add_round(self, seed: int) -> list[Tree]:
        """Grow the trees of one round. Tree i uses the seed `seed + i`."""
        seeds = [(seed + index) % 2**64 for index in range(self.boosting.objective.n_raws)]
        try:
            trees = [self._shrunk_tree(*each) for each in self.grow(seeds)]
        except OverflowError as error:
            raise ValueError(
                "The fit overflowed, as it does if the rounds diverge. Lower learning_rate, which "
                f"is {self.boosting.learning_rate}, or rescale very large targets or weights."
            ) from error
        self.add_to_raw(trees)
        return trees

    def _shrunk_tree(self, grown: GrownArrays, values: Floats) -> Tree:
        if not float(np.abs(values).max()) * self.boosting.learning_rate <= _MAX_VALUE:
            raise OverflowError("A leaf's value is too large.")
        shrunk = {
            "weight": np.maximum(grown["weight"], _MIN_WEIGHT),
            "means": values * self.boosting.learning_rate,
            "spread": np.zeros((len(values), 2)),
        }
        return Tree(pack(grown | shrunk), self.boosting.task)

    def grow(self, seeds: list[int]) -> list[tuple[GrownArrays, Floats]]:
        """Take the derivatives, and return each tree's arrays and its leaves' unshrunk values."""
        raise NotImplementedError

    def add_to_raw(self, trees: list[Tree]) -> None:
        """Add the trees that were made from the last result of `grow`."""
        raise NotImplementedError

    def losses(self) -> dict[str, float]:
        """Return the mean loss of the "training" rows, and of any "validation" rows held here."""
        raise NotImplementedError


class LocalRounds(Rounds):
    """Rounds on rows that are in this process. A subclass derives, and grows each tree.

    `table` is needed only with a subsample, to predict the rows that a round does not draw.
    """

    def __init__(
        self,
        boosting: BoostingParams,
        rows: BoostedRows,
        table: Blocks | SparseRows | None,
        team: Team,
        tree_team: Team,
        leaf_type: type[np.uint8 | np.int32] = np.int32,
    ) -> None:
        super().__init__(boosting)
        self.rows, self._table, self._team, self._tree_team = rows, table, team, tree_team
        self.parts = rows.parts(boosting.objective)
        # By tree and row: the leaf's index, or the number of leaves if the tree did not see it.
        self.leaves = np.empty(rows.raw.shape, leaf_type)
        self.eligible = None if rows.weights is None else (rows.weights > 0).view(np.uint8)
        # Of the current round: the rows that its trees see, or None for all; and its objective.
        self.chosen, self.objective = self.eligible, boosting.objective

    def derive(self) -> None:
        raise NotImplementedError

    def grow_tree(self, thread_id: int, index: int, seed: int) -> tuple[GrownArrays, Floats]:
        """Fill `leaves[index]`, and return the tree's arrays and Newton steps.

        If the objective has a best step, the arrays also have the "rows", ordered by leaf.
        """
        raise NotImplementedError

    def grow(self, seeds: list[int]) -> list[tuple[GrownArrays, Floats]]:
        y, weights, raw = self.rows
        trees = {}

        def grow_one(thread_id: int, index: int) -> None:
            grown, values = self.grow_tree(thread_id, index, seeds[index])
            rows = grown.pop("rows", None)
            if rows is not None and self.objective.has_best_step:
                values = self._best_steps(np.split(rows, grown["n_rows"].cumsum()[:-1]))
            trees[index] = grown, values

        if self.boosting.subsample < 1:
            self.chosen = self._draw_rows(seeds[0])
        self.objective = self.boosting.objective.at(y, raw, weights)
        self.derive()
        self._tree_team.map(grow_one, range(len(seeds)))
        return [trees[index] for index in range(len(seeds))]

    def _draw_rows(self, seed: int) -> Mask:
        eligible = np.ones(len(self.rows.y), np.uint8) if self.eligible is None else self.eligible
        n_draws = max(int(self.boosting.subsample * np.count_nonzero(eligible)), 1)
        return draw_without_replacement(seed, n_draws, eligible)

    def _best_steps(self, rows_by_leaf: list[NDArray[np.intp]]) -> Floats:
        residuals, weights = self.rows.y - self.rows.raw[0], self.rows.weights
        best_step = self.objective.best_step
        return np.array(
            [
                best_step(residuals[rows], None if weights is None else weights[rows])
                for rows in rows_by_leaf
            ]
        )

    def add_to_raw(self, trees: list[Tree]) -> None:
        if self._table is not None:
            add_trees(trees, self._table, self.rows.raw, self._team.size)
            return
        add_leaf_values = load_engine().add_leaf_values
        for tree, leaves, raw in zip(trees, self.leaves, self.rows.raw, strict=True):
            add_leaf_values(raw, leaves, tree.leaf_values().ravel())

    def for_parts[Result](self, work: Callable[[slice], Result]) -> list[Result]:
        """Return the result of `work` for each part of the rows, on threads if there are many."""
        if len(self.parts) <= 2:
            return list(map(work, self.parts))
        results: dict[int, Result] = {}

        def work_on(_thread_id: int, part: slice) -> None:
            results[part.start] = work(part)

        self._team.map(work_on, self.parts)
        return [results[part.start] for part in self.parts]

    def mean_loss(self, objective: Objective, weights: Floats | None) -> float:
        """Return the mean loss of the rows under these weights, or NaN if all are 0."""
        rows = self.rows._replace(weights=weights)
        totals = self.for_parts(lambda part: rows.take(part).total_loss(objective))
        loss, weight = map(math.fsum, zip(*totals, strict=True))
        return loss / weight if weight else math.nan

    def losses(self) -> dict[str, float]:
        return {"training": self.mean_loss(self.boosting.objective, self.rows.weights)}
