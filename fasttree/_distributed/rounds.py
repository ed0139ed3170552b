"""The rounds of boosting on shards."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasttree._core.train.boosting import Interactions, NewtonParams, interaction_bits
from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._core.train.settings import POOLED_CATEGORIES
from fasttree._distributed.cart import new_driver_context
from fasttree._distributed.dataset import Dataset
from fasttree._distributed.growth import DriverGrower, DriverNode
from fasttree._distributed.queries import Query, Reply, by_partition
from fasttree._distributed.shard_set import Routine, ShardSet, in_parallel
from fasttree._distributed.shard_state import ShardRows, ShardState, all_rows
from fasttree._distributed.shards import Shard
from fasttree._model.boosted import add_trees, starting_raw
from fasttree._model.newton_rounds import Extent, merge_extents, store_derivatives
from fasttree._model.objectives import Objective
from fasttree._model.rounds import BoostedRows, BoostingParams, Rounds, newton_steps
from fasttree._model.tree import Floats, Tree


class ShardRounds(Rounds):
    """Floats are summed by partition, so grouping partitions into shards changes no result."""

    def __init__(
        self,
        shard_set: ShardSet,
        dataset: Dataset,
        boosting: BoostingParams,
        steps: NewtonParams,
        interactions: Interactions,
        start: Floats,
    ) -> None:
        super().__init__(boosting)
        self.shard_set, self.steps, self.interactions = shard_set, steps, interactions
        self.params, self._n_partitions = dataset.setup.params, dataset.n_partitions
        self.has_hessians = dataset.is_weighted or boosting.objective.has_hessians
        self._growers: list[NewtonDriverGrower] = []
        shard_set.queue_step(_init_raw, start=start)

    def grow(self, seeds: list[int]) -> list[tuple[GrownArrays, Floats]]:
        shard_set, objective = self.shard_set, self.boosting.objective
        reply = shard_set.ask([Query(_extents, 0, (), (objective, self._n_partitions))])[0]
        extents = reply.maxima.reshape(self._n_partitions, len(seeds), 2)
        by_tree = extents[extents[:, 0, 0] != -np.inf].swapaxes(0, 1).tolist()
        self._growers = [
            NewtonDriverGrower(self, index, seed, reply.sums[0], merge_extents(by_tree[index]))
            for index, seed in enumerate(seeds)
        ]
        factors = [grower.factors for grower in self._growers]
        shard_set.queue_step(_derive, objective=objective, factors=factors)
        shard_set.run_routine(in_parallel(grower.grow() for grower in self._growers))
        grown = [grower.to_arrays() for grower in self._growers]
        return [(each, newton_steps(each, self.steps)) for each in grown]

    def add_to_raw(self, trees: list[Tree]) -> None:
        leaves = [
            [driver_node.keys() for driver_node in grower.root.walk() if driver_node.is_leaf]
            for grower in self._growers
        ]
        self.shard_set.queue_step(_add_round, trees=trees, leaves=leaves)

    def losses(self) -> dict[str, float]:
        query = Query(_losses, 0, (), (self.boosting.objective, self._n_partitions))
        totals = self.shard_set.ask([query])[0].maxima.reshape(-1, 4).T
        loss, weight, held_out_loss, held_out_weight = (math.fsum(x[x > -np.inf]) for x in totals)
        held_out = {"validation": held_out_loss / held_out_weight} if held_out_weight else {}
        return {"training": loss / weight} | held_out


class NewtonDriverGrower(DriverGrower):
    def __init__(
        self, rounds: ShardRounds, tree_index: int, seed: int, n_rows: int, extent: Extent
    ) -> None:
        shard_set, params = rounds.shard_set, rounds.params._replace(seed=seed)
        boosting, interactions, (largest, total) = rounds.boosting, rounds.interactions, extent
        super().__init__(shard_set, tree_index, boosting.objective.n_raws, params, boosting.task)
        self.needs_deviations = bool((shard_set.binning.n_categories > POOLED_CATEGORIES).any())
        context = new_driver_context(shard_set, params, self.task, None, False)
        self.factors = context.set_newton_params(
            n_rows,
            largest,
            total if rounds.has_hessians else None,
            rounds.steps,
            interaction_bits(interactions, self.task.n_features),
            interactions.most_columns,
        )
        self.root = DriverNode(tree_index, context.root(seed, n_rows))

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
        sums = (yield from self.rows_in(driver_node).ask(_leaf_sums)).sums
        return load_engine().to_leaf_sums(sums[np.newaxis], self.factors), driver_node.remote.count


def _init_raw(shard: Shard, _state: ShardState, start: Floats) -> ShardState:
    def raw_of(known: Floats | None, n_rows: int) -> Floats:
        return starting_raw(start, n_rows) if known is None else known

    held_out = [
        part.held_out and raw_of(part.held_out_raw, len(part.held_out.targets))
        for part in shard.parts
    ]
    return ShardState({}, raw=raw_of(shard.raw, len(shard.codes)), held_out_raw=held_out)


def _rows_of(shard: Shard, state: ShardState, span: slice) -> BoostedRows:
    return BoostedRows(shard.targets[0, span], shard.weights_in(span), state.raw[:, span])


def _extents(shard_rows: ShardRows, objective: Objective, n_partitions: int) -> Reply:
    """Return the number of rows, and each partition's extent of the derivatives of each tree.

    The derivatives are computed again when they are rounded, so that no copy has to be kept.
    """
    shard, state = shard_rows.shard, shard_rows.state

    def extents(_position: int, span: slice) -> list[Extent]:
        rows, by_part = _rows_of(shard, state, span), [[(0.0, 0.0)] * len(state.raw)]
        for part in map(rows.take, rows.parts(objective)):
            cells = np.empty((*part.raw.shape, 2), np.int64)
            by_part.append(store_derivatives(objective, part, cells))
        return list(map(merge_extents, zip(*by_part, strict=True)))

    return Reply(len(shard.codes), by_partition(shard, n_partitions, extents))


def _derive(
    shard: Shard, state: ShardState, objective: Objective, factors: Sequence[Any]
) -> ShardState:
    cells, rows = np.empty((*state.raw.shape, 2), np.int64), _rows_of(shard, state, slice(None))
    for part in rows.parts(objective):
        store_derivatives(objective, rows.take(part), cells[:, part])
        for own_cells, own_factors in zip(cells[:, part], factors, strict=True):
            load_engine().round_derivatives(own_cells, own_factors)
    return state._replace(rows=dict.fromkeys(range(len(cells)), all_rows(shard)), cells=cells)


def _leaf_sums(rows: ShardRows) -> Reply:
    return Reply(load_engine().sum_derivatives(rows.state.cells[rows.tree], rows.row_ids))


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
        found = _rows_of(shard, state, span).total_loss(objective)
        held_out, raw = shard.parts[position].held_out, state.held_out_raw[position]
        if held_out is None or raw is None:
            return [*found, 0, 0]
        return [*found, *BoostedRows(held_out.targets, held_out.weights, raw).total_loss(objective)]

    return Reply(maxima=by_partition(shard, n_partitions, totals))
