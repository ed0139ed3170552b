"""The rounds of boosting on shards."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasttree._core.train.boosting import NewtonParams, interaction_bits
from fasttree._core.train.growing import POOLED_CATEGORIES, GrownArrays, TreeParams, load_engine
from fasttree._distributed.cart import new_planner
from fasttree._distributed.growth import DriverNode, Growth
from fasttree._distributed.questions import Answer, Question, by_partition
from fasttree._distributed.shard_set import Request, ShardSet, together
from fasttree._distributed.shards import Shard
from fasttree._distributed.work import Rows, Work, all_rows
from fasttree._model.boosted import add_trees, starting_raw
from fasttree._model.objectives import Objective
from fasttree._model.rounds import (
    BoostingParams,
    Derivatives,
    newton_steps,
    shrunk_tree,
    total_loss,
)
from fasttree._model.tree import Floats, Task, Tree


class ShardRounds:
    """The twin of `Rounds`. Float sums are taken by partition, so no grouping changes them."""

    def __init__(
        self,
        shard_set: ShardSet,
        boosting: BoostingParams,
        steps: NewtonParams,
        params: TreeParams,
        task: Task,
        start: Floats,
        n_partitions: int,
        is_weighted: bool,
    ) -> None:
        self.shard_set, self.boosting, self.steps = shard_set, boosting, steps
        self.params, self.task = params, task
        self.has_hessians = is_weighted or boosting.objective.has_hessians
        self.n_trees_per_round, self._n_partitions = len(start), n_partitions
        shard_set.do(_begin, start=start)

    def add_round(self, seed: int) -> list[Tree]:
        shard_set, turns = self.shard_set, range(self.n_trees_per_round)
        shard_set.do(_derive, objective=self.boosting.objective)
        sizes = shard_set.ask([Question(_sizes, turn, (), (self._n_partitions,)) for turn in turns])
        growths = [NewtonGrowth(self, turn, (seed + turn) % 2**64, sizes[turn]) for turn in turns]
        shard_set.do(_round, factors=[growth.factors for growth in growths])
        shard_set.pursue(together(growth.grow() for growth in growths))
        trees, leaves = [], []
        for growth in growths:
            grown = growth.to_arrays()
            values = newton_steps(grown, self.steps)
            trees.append(shrunk_tree(grown, values, self.boosting, self.task))
            leaves.append(
                [driver_node.keys() for driver_node in growth.root.walk() if driver_node.is_leaf]
            )
        shard_set.do(_add, trees=trees, leaves=leaves)
        return trees

    def losses(self) -> tuple[float, float | None]:
        """Return the mean loss of the training rows, and of those held out if there are any."""
        asked = Question(_losses, 0, (), (self.boosting.objective, self._n_partitions))
        totals = self.shard_set.ask([asked])[0].peaks.reshape(-1, 4).T
        loss, weight, held_loss, held_weight = (math.fsum(x[x > -np.inf]) for x in totals)
        return loss / weight, held_loss / held_weight if held_weight else None


class NewtonGrowth(Growth):
    def __init__(self, rounds: ShardRounds, turn: int, seed: int, sizes: Answer) -> None:
        shard_set, params, task = rounds.shard_set, rounds.params._replace(seed=seed), rounds.task
        super().__init__(shard_set, turn, rounds.n_trees_per_round, params, task)
        self.needs_scatter = bool((shard_set.binning.n_categories > POOLED_CATEGORIES).any())
        largest, totals, self._heaviest = sizes.peaks[0], sizes.peaks[2:], sizes.peaks[1]
        total = math.fsum(totals[totals > -np.inf]) if rounds.has_hessians else None
        self._has_hessians, interactions = rounds.has_hessians, rounds.boosting.interactions
        planner = new_planner(shard_set, params, task, None, False)
        bits = interaction_bits(interactions, task.n_features)
        self.factors = planner.set_newton_params(
            sizes.sums[0], largest, total, rounds.steps, bits, interactions.most_columns
        )
        self.root = DriverNode(turn, planner.root(seed, sizes.sums[0]))

    def grow(self) -> Request[None]:
        self.root.remote.set_stats(0)
        histogram, _ = yield from together([self.count(self.root), self.scatter(self.root)])
        self.weigh(self.root, histogram)
        if self.root.remote.may_split:
            yield from self.search(self.root, histogram)
        yield from self.grow_below_root()

    def describe(self, driver_node: DriverNode) -> Request[tuple[GrownArrays, float]]:
        """Cells round the hessians coarsely, so a leaf's are summed again."""
        count = hessians = driver_node.remote.count
        if self._has_hessians:
            hessians = yield from self.patch(driver_node).total(count, largest=self._heaviest)
        gradients = driver_node.remote.stats[:, 1] / self.factors["gradient"]
        return {
            "weight": np.array([hessians], float),
            "means": gradients,
            "spread": np.zeros(2),
        }, count


def _begin(shard: Shard, _work: Work, start: Floats) -> Work:
    def raw_of(known: Floats | None, n_rows: int) -> Floats:
        return starting_raw(start, n_rows) if known is None else known

    held = [part.held and raw_of(part.held_raw, len(part.held.targets)) for part in shard.parts]
    return Work({}, raw=raw_of(shard.raw, len(shard.codes)), held_raw=held)


def _derive(shard: Shard, work: Work, objective: Objective) -> Work:
    derivatives = Derivatives(objective, shard.targets[0], shard.weights, work.raw)
    for part in derivatives.parts:
        derivatives.derive(part)
    hessians = list(map(derivatives.hessians_of, range(len(work.raw))))
    return work._replace(rows={}, cells=(), gradients=list(derivatives.gradients), weights=hessians)


def _sizes(rows: Rows, n_partitions: int) -> Answer:
    """The rows; the largest gradient and hessian, and each partition's total of those."""
    gradients, hessians = rows.work.gradients[rows.tree], rows.work.weights[rows.tree]
    largest = np.maximum(gradients.max(initial=0), -gradients.min(initial=0))
    if hessians is None:
        return Answer(len(gradients), [largest, 1])
    totals = by_partition(rows.shard, n_partitions, lambda _, span: hessians[span].sum())
    return Answer(len(gradients), [largest, hessians.max(initial=0), *totals.ravel()])


def _round(shard: Shard, work: Work, factors: Sequence[Any]) -> Work:
    cells = list(map(load_engine().round_cells, work.gradients, work.weights, factors, strict=True))
    return work._replace(
        rows=dict.fromkeys(range(len(cells)), all_rows(shard)), gradients=(), cells=cells
    )


def _add(
    shard: Shard, work: Work, trees: list[Tree], leaves: Sequence[Sequence[Sequence[int]]]
) -> Work:
    raw, add_to_rows = work.raw.copy(), load_engine().add_to_rows
    for tree, by_leaf, sums in zip(trees, leaves, raw, strict=True):
        for keys, value in zip(by_leaf, tree.leaf_values()[:, 0], strict=True):
            for key in keys:
                add_to_rows(sums, work.rows[key], value)
    held_raw = [None if each is None else each.copy() for each in work.held_raw]
    for part, own in zip(shard.parts, held_raw, strict=True):
        if part.held is not None and own is not None:
            add_trees(trees, part.held.table, own, 1)
    return Work({}, raw=raw, held_raw=held_raw)


def _losses(rows: Rows, objective: Objective, n_partitions: int) -> Answer:
    """By partition: the loss and weight of its training rows, and of those that it holds out."""
    shard, work = rows.shard, rows.work

    def totals(place: int, span: slice) -> list[float]:
        weights = shard.weights_in(span)
        found = total_loss(objective, shard.targets[0, span], work.raw[:, span], weights)
        held, raw = shard.parts[place].held, work.held_raw[place]
        if held is None or raw is None:
            return [*found, 0, 0]
        return [*found, *total_loss(objective, held.targets, raw, held.weights)]

    return Answer(peaks=by_partition(shard, n_partitions, totals))
