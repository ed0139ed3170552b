"""The rounds of boosting on shards."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasttree._core.train.boosting import NewtonParams, interaction_bits
from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._core.train.settings import POOLED_CATEGORIES, TreeParams
from fasttree._distributed.cart import new_driver_context
from fasttree._distributed.growth import DriverGrower, DriverNode
from fasttree._distributed.queries import Query, Reply, by_partition
from fasttree._distributed.shard_set import Routine, ShardSet, in_parallel
from fasttree._distributed.shard_state import ShardRows, ShardState, all_rows
from fasttree._distributed.shards import Shard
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
    """The distributed form of `Rounds`.

    Floats are summed by partition, so the grouping of partitions into shards changes no result.
    """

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
        shard_set.queue_step(_init_raw, start=start)

    def add_round(self, seed: int) -> list[Tree]:
        shard_set, tree_indices = self.shard_set, range(self.n_trees_per_round)
        shard_set.queue_step(_compute_derivatives, objective=self.boosting.objective)
        ranges = shard_set.ask(
            [
                Query(_derivative_ranges, tree_index, (), (self._n_partitions,))
                for tree_index in tree_indices
            ]
        )
        growers = [
            NewtonDriverGrower(self, tree_index, (seed + tree_index) % 2**64, ranges[tree_index])
            for tree_index in tree_indices
        ]
        shard_set.queue_step(_quantize, factors=[grower.factors for grower in growers])
        shard_set.run_routine(in_parallel(grower.grow() for grower in growers))
        trees, leaves = [], []
        for grower in growers:
            grown = grower.to_arrays()
            values = newton_steps(grown, self.steps)
            trees.append(shrunk_tree(grown, values, self.boosting, self.task))
            leaves.append(
                [driver_node.keys() for driver_node in grower.root.walk() if driver_node.is_leaf]
            )
        shard_set.queue_step(_add_round, trees=trees, leaves=leaves)
        return trees

    def losses(self) -> tuple[float, float | None]:
        """Return the mean loss of the training rows, and of those held out if there are any."""
        query = Query(_losses, 0, (), (self.boosting.objective, self._n_partitions))
        totals = self.shard_set.ask([query])[0].maxima.reshape(-1, 4).T
        loss, weight, held_out_loss, held_out_weight = (math.fsum(x[x > -np.inf]) for x in totals)
        return loss / weight, held_out_loss / held_out_weight if held_out_weight else None


class NewtonDriverGrower(DriverGrower):
    def __init__(self, rounds: ShardRounds, tree_index: int, seed: int, ranges: Reply) -> None:
        shard_set, params, task = rounds.shard_set, rounds.params._replace(seed=seed), rounds.task
        super().__init__(shard_set, tree_index, rounds.n_trees_per_round, params, task)
        self.needs_deviations = bool((shard_set.binning.n_categories > POOLED_CATEGORIES).any())
        largest, totals, self._heaviest = ranges.maxima[0], ranges.maxima[2:], ranges.maxima[1]
        total = math.fsum(totals[totals > -np.inf]) if rounds.has_hessians else None
        self._has_hessians, interactions = rounds.has_hessians, rounds.boosting.interactions
        context = new_driver_context(shard_set, params, task, None, False)
        bits = interaction_bits(interactions, task.n_features)
        self.factors = context.set_newton_params(
            ranges.sums[0], largest, total, rounds.steps, bits, interactions.most_columns
        )
        self.root = DriverNode(tree_index, context.root(seed, ranges.sums[0]))

    def grow(self) -> Routine[None]:
        self.root.remote.set_stats(0)
        histogram, _ = yield from in_parallel(
            [self.build_histogram(self.root), self.add_deviations(self.root)]
        )
        self.set_stats_from(self.root, histogram)
        if self.root.remote.may_split:
            yield from self.search(self.root, histogram)
        yield from self.grow_below_root()

    def leaf_arrays(self, driver_node: DriverNode) -> Routine[tuple[GrownArrays, float]]:
        """Sum the leaf's hessians again, since its cells hold them only coarsely rounded."""
        count = hessians = driver_node.remote.count
        if self._has_hessians:
            hessians = yield from self.rows_in(driver_node).total(count, largest=self._heaviest)
        gradients = driver_node.remote.stats[:, 1] / self.factors["gradient"]
        return {
            "weight": np.array([hessians], float),
            "means": gradients,
            "spread": np.zeros(2),
        }, count


def _init_raw(shard: Shard, _state: ShardState, start: Floats) -> ShardState:
    def raw_of(known: Floats | None, n_rows: int) -> Floats:
        return starting_raw(start, n_rows) if known is None else known

    held_out = [
        part.held_out and raw_of(part.held_out_raw, len(part.held_out.targets))
        for part in shard.parts
    ]
    return ShardState({}, raw=raw_of(shard.raw, len(shard.codes)), held_out_raw=held_out)


def _compute_derivatives(shard: Shard, state: ShardState, objective: Objective) -> ShardState:
    derivatives = Derivatives(objective, shard.targets[0], shard.weights, state.raw)
    for part in derivatives.parts:
        derivatives.derive(part)
    hessians = list(map(derivatives.hessians_of, range(len(state.raw))))
    return state._replace(
        rows={}, cells=(), gradients=list(derivatives.gradients), weights=hessians
    )


def _derivative_ranges(rows: ShardRows, n_partitions: int) -> Reply:
    """Return the row count; the largest gradient and hessian, and hessian sums by partition."""
    gradients, hessians = rows.state.gradients[rows.tree], rows.state.weights[rows.tree]
    largest = np.maximum(gradients.max(initial=0), -gradients.min(initial=0))
    if hessians is None:
        return Reply(len(gradients), [largest, 1])
    totals = by_partition(rows.shard, n_partitions, lambda _, span: hessians[span].sum())
    return Reply(len(gradients), [largest, hessians.max(initial=0), *totals.ravel()])


def _quantize(shard: Shard, state: ShardState, factors: Sequence[Any]) -> ShardState:
    cells = list(
        map(load_engine().round_cells, state.gradients, state.weights, factors, strict=True)
    )
    return state._replace(
        rows=dict.fromkeys(range(len(cells)), all_rows(shard)), gradients=(), cells=cells
    )


def _add_round(
    shard: Shard, state: ShardState, trees: list[Tree], leaves: Sequence[Sequence[Sequence[int]]]
) -> ShardState:
    raw, add_to_rows = state.raw.copy(), load_engine().add_to_rows
    for tree, by_leaf, sums in zip(trees, leaves, raw, strict=True):
        for keys, value in zip(by_leaf, tree.leaf_values()[:, 0], strict=True):
            for key in keys:
                add_to_rows(sums, state.rows[key], value)
    held_out_raw = [None if each is None else each.copy() for each in state.held_out_raw]
    for part, own in zip(shard.parts, held_out_raw, strict=True):
        if part.held_out is not None and own is not None:
            add_trees(trees, part.held_out.table, own, 1)
    return ShardState({}, raw=raw, held_out_raw=held_out_raw)


def _losses(rows: ShardRows, objective: Objective, n_partitions: int) -> Reply:
    """Return each partition's loss and weight, for its training rows and its held-out rows."""
    shard, state = rows.shard, rows.state

    def totals(position: int, span: slice) -> list[float]:
        weights = shard.weights_in(span)
        found = total_loss(objective, shard.targets[0, span], state.raw[:, span], weights)
        held_out, raw = shard.parts[position].held_out, state.held_out_raw[position]
        if held_out is None or raw is None:
            return [*found, 0, 0]
        return [*found, *total_loss(objective, held_out.targets, raw, held_out.weights)]

    return Reply(maxima=by_partition(shard, n_partitions, totals))
