"""The rounds of gradient boosting."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fasttree._core.boosting import Interactions, Nursery, Steps, open_nursery
from fasttree._core.growing import Grown, Rules, TrainingSet
from fasttree._model.arrays import pack
from fasttree._model.objectives import Objective, Poisson, Targets
from fasttree._model.tree import Floats, Task, Tree

MAX_LOG_STEP = 2.0
"""The most that a leaf adds to a logarithm. A rare class's Newton steps would overshoot."""

_MIN_HESSIAN = 1e-3  # of a leaf, in mean weights
_PART_VALUES = 1 << 15  # whose derivatives are worked out at a time, in cache


class Recipe(NamedTuple):
    objective: Objective
    learning_rate: float
    l2: float
    interactions: Interactions


class Rounds:
    """Adds trees to the raw predictions of the training rows, which have a row for each turn."""

    def __init__(
        self,
        nursery: Nursery,
        recipe: Recipe,
        steps: Steps,
        training: TrainingSet,
        task: Task,
        raw: Floats,
    ) -> None:
        self.nursery, self.recipe, self.steps, self.task, self.raw = (
            nursery,
            recipe,
            steps,
            task,
            raw,
        )
        self.y: Targets = training.targets[:, 0]
        self.weights = training.weights
        self.gradients = np.empty_like(raw)
        self.hessians = np.empty_like(raw) if recipe.objective.has_hessians else None
        size = max(_PART_VALUES // len(raw), 1024)
        self.parts = [slice(start, start + size) for start in range(0, len(self.y), size)]

    def add_round(self, seed: int) -> list[Tree]:
        """Grow a tree for each turn, from the seeds that follow this one."""
        team, trees = self.nursery.team, {}

        def grow(member: int, turn: int) -> None:
            trees[turn] = self._add_tree(member, turn, (seed + turn) % 2**64)

        turns = range(len(self.raw))
        self._for_parts(self._derive)
        if len(self.nursery.boosters) > 1:
            team.map(grow, turns)
        else:
            for turn in turns:
                grow(0, turn)
        return [trees[turn] for turn in turns]

    def _for_parts(self, work: Callable[[int, slice], object]) -> None:
        if len(self.parts) > 2:
            self.nursery.team.map(work, self.parts)
        else:
            for part in self.parts:
                work(0, part)

    def _derive(self, _member: int, part: slice) -> None:
        gradients = self.gradients[:, part]
        hessians = gradients if self.hessians is None else self.hessians[:, part]
        self.recipe.objective.derive(self.y[part], self.raw[:, part], gradients, hessians)
        if self.weights is not None:
            gradients *= self.weights[part]
            if self.hessians is not None:
                hessians *= self.weights[part]

    def _add_tree(self, member: int, turn: int, seed: int) -> Tree:
        booster, raw = self.nursery.boosters[member], self.raw[turn]
        hessians = self.weights if self.hessians is None else self.hessians[turn]
        grown = self.nursery.grow(booster, seed, self.gradients[turn], hessians)
        grown["weight"] = np.maximum(grown["weight"], 1e-300)
        if self.recipe.objective.best_step(self.y[:1], raw[:1], None) is None:
            newton = grown["means"][:, 0] / (grown["weight"] + self.steps.l2)
            values = newton.clip(-self.steps.max_step, self.steps.max_step)
        else:
            values = self._best_steps(grown, booster.rows_by_leaf(), raw)
        grown["means"] = values * self.recipe.learning_rate
        tree = Tree(pack(grown), self.task)
        booster.add_values(tree.leaf_values()[:, 0], raw)
        return tree

    def _best_steps(self, grown: Grown, rows: Targets, raw: Floats) -> Floats:
        best_step, weights = self.recipe.objective.best_step, self.weights
        return np.array(
            [
                best_step(self.y[leaf], raw[leaf], None if weights is None else weights[leaf])
                for leaf in np.split(rows.astype(np.intp), grown["n_rows"].cumsum()[:-1])
            ]
        )

    def loss(self) -> float:
        """Return the weighted mean loss of the training rows."""
        totals: dict[int, float] = {}

        def add(_member: int, part: slice) -> None:
            losses = self.recipe.objective.losses(self.y[part], self.raw[:, part])
            totals[part.start] = (
                losses if self.weights is None else losses * self.weights[part]
            ).sum()

        self._for_parts(add)
        return math.fsum(totals.values()) / float(
            len(self.y) if self.weights is None else self.weights.sum()
        )


@contextmanager
def open_rounds(
    training: TrainingSet, rules: Rules, task: Task, recipe: Recipe, raw: Floats, n_jobs: int | None
) -> Iterator[Rounds]:
    objective, weights = recipe.objective, training.weights
    unit = 1.0 if weights is None else float(weights.sum() / np.count_nonzero(weights))
    if type(objective) is Poisson:  # whose hessians are in the unit of the targets
        unit *= min(1.0, math.exp(objective.start(training.targets[:, 0], weights)[0]))
    max_step = MAX_LOG_STEP / recipe.learning_rate if objective.is_logarithmic else math.inf
    steps = Steps(recipe.l2, max_step, _MIN_HESSIAN * unit)
    with open_nursery(training, rules, steps, recipe.interactions, len(raw), n_jobs) as nursery:
        yield Rounds(nursery, recipe, steps, training, task, raw)
