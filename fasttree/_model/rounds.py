"""The rounds of gradient boosting."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fasttree._core.train.boosting import (
    BoostingContext,
    Interactions,
    NewtonParams,
    open_boosting_context,
)
from fasttree._core.train.growing import GrownArrays
from fasttree._core.train.settings import TrainingSet, TreeParams
from fasttree._model.arrays import pack
from fasttree._model.objectives import Objective, Poisson, Targets
from fasttree._model.tree import Floats, Task, Tree

MAX_LOG_STEP = 2.0
"""The largest leaf value under a logarithmic link. Newton steps for a rare class would overshoot.
"""

_MIN_HESSIAN = 1e-3  # the smallest hessian sum of a leaf, in units of the mean sample weight
_MIN_WEIGHT = 1e-300
_PART_VALUES = 1 << 15  # derivatives are computed this many at a time, to stay in cache


class BoostingParams(NamedTuple):
    objective: Objective
    learning_rate: float
    l2: float
    interactions: Interactions


class Derivatives:
    """The negative gradients and hessians of the weighted loss, with a row per tree of a round."""

    def __init__(
        self, objective: Objective, y: Targets, weights: Floats | None, raw: Floats
    ) -> None:
        self._objective, self._y, self._weights, self._raw = objective, y, weights, raw
        self.gradients = np.empty_like(raw)
        self._hessians = np.empty_like(raw) if objective.has_hessians else None
        size = max(_PART_VALUES // len(raw), 1024)
        self.parts = [slice(start, start + size) for start in range(0, len(y), size)]

    def derive(self, part: slice) -> None:
        gradients = self.gradients[:, part]
        hessians = gradients if self._hessians is None else self._hessians[:, part]
        self._objective.derive(self._y[part], self._raw[:, part], gradients, hessians)
        if self._weights is not None:
            gradients *= self._weights[part]
            if self._hessians is not None:
                hessians *= self._weights[part]

    def hessians_of(self, tree_index: int) -> Floats | None:
        """Return the hessians for one tree of the round, or None if they are all 1."""
        return self._weights if self._hessians is None else self._hessians[tree_index]


def total_loss(
    objective: Objective, y: Targets, raw: Floats, weights: Floats | None
) -> tuple[float, float]:
    """Return the weighted loss of some rows, and their weight."""
    losses = objective.losses(y, raw)
    if weights is None:
        return float(losses.sum()), len(y)
    return float((losses * weights).sum()), float(weights.sum())


def limit_steps(
    boosting: BoostingParams, mean_weight: float, start: Callable[[], Floats]
) -> NewtonParams:
    objective, unit = boosting.objective, mean_weight
    if type(objective) is Poisson:  # Poisson hessians have the unit of the targets
        unit *= min(1.0, math.exp(start()[0]))
    max_step = MAX_LOG_STEP / boosting.learning_rate if objective.is_logarithmic else math.inf
    return NewtonParams(boosting.l2, max_step, _MIN_HESSIAN * unit)


def newton_steps(grown: GrownArrays, steps: NewtonParams) -> Floats:
    """Return each leaf's Newton step.

    `grown` has each leaf's sum of gradients in `means`, and its sum of hessians in `weight`.
    """
    newton: Floats = grown["means"].ravel() / (np.maximum(grown["weight"], _MIN_WEIGHT) + steps.l2)
    return newton.clip(-steps.max_step, steps.max_step)


def shrunk_tree(grown: GrownArrays, values: Floats, boosting: BoostingParams, task: Task) -> Tree:
    weight = np.maximum(grown["weight"], _MIN_WEIGHT)
    return Tree(pack(grown | {"weight": weight, "means": values * boosting.learning_rate}), task)


class Rounds:
    """Grows rounds of trees, and adds them to `raw`, the training rows' raw predictions."""

    def __init__(
        self,
        context: BoostingContext,
        boosting: BoostingParams,
        steps: NewtonParams,
        training: TrainingSet,
        task: Task,
        raw: Floats,
    ) -> None:
        self.context, self.boosting, self.steps, self.task = context, boosting, steps, task
        self.y, self.weights, self.raw = training.targets[:, 0], training.weights, raw
        self.derivatives = Derivatives(boosting.objective, self.y, self.weights, raw)

    def add_round(self, seed: int) -> list[Tree]:
        """Grow the trees of one round. Tree i uses the seed `seed + i`."""
        team, trees = self.context.team, {}

        def grow(thread: int, tree_index: int) -> None:
            trees[tree_index] = self._add_tree(thread, tree_index, (seed + tree_index) % 2**64)

        tree_indices = range(len(self.raw))
        self._for_parts(self.derivatives.derive)
        if len(self.context.growers) > 1:
            team.map(grow, tree_indices)
        else:
            for tree_index in tree_indices:
                grow(0, tree_index)
        return [trees[tree_index] for tree_index in tree_indices]

    def _for_parts(self, work: Callable[[slice], object]) -> None:
        parts = self.derivatives.parts
        if len(parts) > 2:
            self.context.team.map(lambda _thread, part: work(part), parts)
        else:
            for part in parts:
                work(part)

    def _add_tree(self, thread: int, tree_index: int, seed: int) -> Tree:
        grower, raw, derivatives = (
            self.context.growers[thread],
            self.raw[tree_index],
            self.derivatives,
        )
        grown = self.context.grow(
            grower, seed, derivatives.gradients[tree_index], derivatives.hessians_of(tree_index)
        )
        if self.boosting.objective.best_step(self.y[:1], raw[:1], None) is None:
            values = newton_steps(grown, self.steps)
        else:
            values = self._best_steps(grown, grower.rows_by_leaf(), raw)
        tree = shrunk_tree(grown, values, self.boosting, self.task)
        grower.add_values(tree.leaf_values()[:, 0], raw)
        return tree

    def _best_steps(self, grown: GrownArrays, rows: Targets, raw: Floats) -> Floats:
        best_step, weights = self.boosting.objective.best_step, self.weights
        return np.array(
            [
                best_step(self.y[leaf], raw[leaf], None if weights is None else weights[leaf])
                for leaf in np.split(rows.astype(np.intp), grown["n_rows"].cumsum()[:-1])
            ]
        )

    def loss(self) -> float:
        """Return the weighted mean loss of the training rows."""
        totals: list[tuple[float, float]] = []

        def add(part: slice) -> None:
            weights = None if self.weights is None else self.weights[part]
            totals.append(
                total_loss(self.boosting.objective, self.y[part], self.raw[:, part], weights)
            )

        self._for_parts(add)
        loss, weight = map(math.fsum, zip(*totals, strict=True))
        return loss / weight


@contextmanager
def open_rounds(
    training: TrainingSet,
    params: TreeParams,
    task: Task,
    boosting: BoostingParams,
    raw: Floats,
    n_jobs: int | None,
) -> Iterator[Rounds]:
    y, weights = training.targets[:, 0], training.weights
    mean_weight = 1.0 if weights is None else float(weights.sum() / np.count_nonzero(weights))
    steps = limit_steps(boosting, mean_weight, lambda: boosting.objective.start(y, weights))
    with open_boosting_context(
        training, params, steps, boosting.interactions, len(raw), n_jobs
    ) as context:
        yield Rounds(context, boosting, steps, training, task, raw)
