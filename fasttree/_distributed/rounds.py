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
from fasttree._model.newton_rounds import Magnitudes, leaf_type, merge_magnitudes, store_derivatives
from fasttree._model.objectives import Objective
from fasttree._model.rounds import BoostedRows, BoostingParams, Rounds, newton_steps
from fasttree._model.tree import Floats, Tree

# On a Dask worker, malloc takes fresh pages for each array of 128 kB or more, which doubles the
# time that derivatives take. Parts of so many values stay below that.
_PART_VALUES = 1 << 13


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
        shard_set.queue_step(_init_raw, start=start)

    def grow(self, seeds: list[int]) -> list[tuple[GrownArrays, Floats]]:
        shard_set, objective = self.shard_set, self.boosting.objective
        shard_set.queue_step(_derive, objective=objective)
        reply = shard_set.ask([Query(_magnitudes, 0, (), (self._n_partitions,))])[0]
        found = reply.maxima.reshape(self._n_partitions, len(seeds), 2)
        by_tree = found[found[:, 0, 0] != -np.inf].swapaxes(0, 1).tolist()
        growers = [
            NewtonDriverGrower(self, index, seed, reply.sums[0], merge_magnitudes(by_tree[index]))
            for index, seed in enumerate(seeds)
        ]
        shard_set.queue_step(_start_trees, factors=[grower.factors for grower in growers])
        shard_set.run_routine(in_parallel(grower.grow() for grower in growers))
        grown = [grower.to_arrays() for grower in growers]
        return [(each, newton_steps(each, self.steps)) for each in grown]

    def add_to_raw(self, trees: list[Tree]) -> None:
        self.shard_set.queue_step(_add_round, trees=trees)

    def losses(self) -> dict[str, float]:
        query = Query(_losses, 0, (), (self.boosting.objective, self._n_partitions))
        totals = self.shard_set.ask([query])[0].maxima.reshape(-1, 4).T
        loss, weight, held_out_loss, held_out_weight = (math.fsum(x[x != -np.inf]) for x in totals)
        held_out = {"validation": held_out_loss / held_out_weight} if held_out_weight else {}
        return {"training": loss / weight} | held_out


class NewtonDriverGrower(DriverGrower):
    def __init__(
        self, rounds: ShardRounds, tree_index: int, seed: int, n_rows: int, magnitudes: Magnitudes
    ) -> None:
        shard_set, params = rounds.shard_set, rounds.params._replace(seed=seed)
        boosting, interactions, (largest, total) = rounds.boosting, rounds.interactions, magnitudes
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

    def leaf_arrays(self, leaves: list[DriverNode]) -> Routine[list[tuple[GrownArrays, float]]]:
        keys = [leaf.keys() for leaf in leaves]
        self.shard_set.queue_step(_sum_leaves, tree=self.number, keys_by_leaf=keys)
        (reply,) = yield [Query(_leaf_sums, self.number, (), ())]
        return [
            (load_engine().to_leaf_sums(sums, self.factors), leaf.remote.count)
            for leaf, sums in zip(leaves, reply.sums.reshape(-1, 1, 2), strict=True)
        ]


def _init_raw(shard: Shard, state: ShardState, start: Floats) -> ShardState:
    def raw_of(known: Floats | None, n_rows: int) -> Floats:
        return starting_raw(start, n_rows) if known is None else known.copy()

    held_out = [
        part.held_out and raw_of(part.held_out_raw, len(part.held_out.targets))
        for part in shard.parts
    ]
    return state._replace(raw=raw_of(shard.raw, len(shard.codes)), held_out_raw=held_out)


def _rows_of(shard: Shard, state: ShardState, span: slice) -> BoostedRows:
    return BoostedRows(shard.targets[0, span], shard.weights_in(span), state.raw[:, span])


def _derive(shard: Shard, state: ShardState, objective: Objective) -> ShardState:
    """Store the derivatives, which cannot be rounded until all shards' magnitudes are known."""
    can_reuse, magnitudes = state.in_place and state.cells is not None, []
    cells = state.cells if can_reuse else np.empty((*state.raw.shape, 2), np.int64)
    for _, span in shard.spans():
        rows, by_part = _rows_of(shard, state, span), [[(0.0, 0.0)] * len(cells)]
        for part in rows.parts(objective, _PART_VALUES):
            by_part.append(store_derivatives(objective, rows.take(part), cells[:, span][:, part]))
        magnitudes.append(list(map(merge_magnitudes, zip(*by_part, strict=True))))
    return state._replace(cells=cells, magnitudes=np.array(magnitudes))


def _magnitudes(rows: ShardRows, n_partitions: int) -> Reply:
    """Return the number of rows, and the magnitudes of the derivatives by partition and tree."""
    maxima = by_partition(rows.shard, n_partitions, lambda at, _: rows.state.magnitudes[at])
    return Reply(len(rows.shard.codes), maxima)


def _start_trees(shard: Shard, state: ShardState, factors: Sequence[Any]) -> ShardState:
    cells = state.writable(state.cells)
    for own_cells, own_factors in zip(cells, factors, strict=True):
        load_engine().round_derivatives(own_cells, own_factors)
    roots = {tree: all_rows(shard) for tree in range(len(cells))}
    return state._replace(rows=roots, cells=cells, leaves={}, leaf_sums={})


def _sum_leaves(
    shard: Shard, state: ShardState, tree: int, keys_by_leaf: Sequence[Sequence[int]]
) -> ShardState:
    rows = state.rows.copy()
    sizes = np.array([sum(len(rows[key]) for key in keys) for keys in keys_by_leaf], np.intp)
    row_ids = np.concatenate([rows.pop(key) for keys in keys_by_leaf for key in keys])
    leaves = np.empty(len(shard.codes), leaf_type(len(sizes)))
    load_engine().assign_leaves(row_ids.view(np.int32), sizes, leaves, None)
    sums = load_engine().sum_leaves(state.cells[tree], leaves, len(sizes))
    return state._replace(
        rows=rows, leaves=state.leaves | {tree: leaves}, leaf_sums=state.leaf_sums | {tree: sums}
    )


def _leaf_sums(rows: ShardRows) -> Reply:
    return Reply(rows.state.leaf_sums[rows.tree])


def _add_round(shard: Shard, state: ShardState, trees: list[Tree]) -> ShardState:
    raw, add_leaf_values = state.writable(state.raw), load_engine().add_leaf_values
    for index, tree in enumerate(trees):
        add_leaf_values(raw[index], state.leaves[index], tree.leaf_values().ravel())
    held_out_raw = [None if each is None else state.writable(each) for each in state.held_out_raw]
    for part, own in zip(shard.parts, held_out_raw, strict=True):
        if part.held_out is not None and own is not None:
            add_trees(trees, part.held_out.table, own, 1)
    cells = state.cells if state.in_place else None  # for the next round to write over
    return state._replace(raw=raw, held_out_raw=held_out_raw, cells=cells, leaves=None)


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
