"""Forests on shards. Several trees grow at once, and each shard draws its own bootstrap rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fasttree._core.tree.packing import narrowed
from fasttree._distributed import budget
from fasttree._distributed.cart import grow_trees
from fasttree._distributed.dataset import Dataset
from fasttree._distributed.queries import Query, Reply
from fasttree._distributed.shard_set import ShardSet
from fasttree._distributed.shard_state import ShardRows, ShardState, init_roots
from fasttree._distributed.shards import Shard
from fasttree._estimators.bagging import count_draws, finish_member, member_seeds
from fasttree._estimators.forests import Forest
from fasttree._estimators.progress import progress
from fasttree._inputs.weights import apply_factors, class_factors
from fasttree._model.samples import SampleSource
from fasttree._model.tree import Floats, Tree

_MAX_TREES_AT_ONCE = 32
_BYTES_PER_ROW = 16  # of a tree that is growing


def fit_forest(forest: Forest, dataset: Dataset) -> None:
    members = forest._warm_members(dataset.setup)
    if seeds := member_seeds(forest, len(members)):
        trees = _grow_forest(forest, dataset, seeds)
        members += forest._grown_members(dataset.setup, trees, [None] * len(trees))
    forest._set_fitted(forest._attributes_of(dataset.setup, members))


def _grow_forest(forest: Any, dataset: Dataset, seeds: list[int]) -> list[Tree]:
    shard_set, setup, trees = dataset.build_shards(), dataset.setup, list[Tree]()
    weights = dataset.partition_weights(shard_set) if forest.bootstrap else {}
    total = np.array([sum(weights.values())])
    n_draws = count_draws(forest.max_samples, total, dataset.n_rows) if weights else 0
    n_at_once = min(
        _MAX_TREES_AT_ONCE,
        budget.BUDGET.forest_bytes // (_BYTES_PER_ROW * shard_set.max_rows),
        budget.BUDGET.histogram_bytes
        // (shard_set.n_bins.sum() * 16 * max(sum(setup.task.class_counts), 2)),
    )
    with progress(forest.verbose, len(seeds), "tree") as advance:
        while batch := seeds[len(trees) : len(trees) + max(n_at_once, 1)]:
            if n_draws:
                shard_set.queue_step(
                    _draw_bootstraps,
                    seeds=batch,
                    draws=[_draws_by_partition(n_draws, weights, s) for s in batch],
                )
            else:
                shard_set.queue_step(init_roots, n_trees=len(batch))
            if n_draws and getattr(forest, "class_weight", None) == "balanced_subsample":
                _balance_classes(shard_set, setup.classes, len(batch))
            params = [setup.params._replace(seed=seed) for seed in batch]
            grown = grow_trees(shard_set, params, setup.task, bool(n_draws) or dataset.is_weighted)
            trees += [finish_member(forest, arrays, setup.task) for arrays in grown]
            advance(len(batch))
    return trees


def _draws_by_partition(n_draws: int, weights: Mapping[int, float], seed: int) -> dict[int, int]:
    """Divide the draws among partitions at random, which gives one bootstrap of all rows."""
    shares = np.array(list(weights.values()))
    counts = np.random.default_rng(seed).multinomial(n_draws, shares / shares.sum())
    return dict(zip(weights, counts.tolist(), strict=True))


def _draw_bootstraps(
    shard: Shard, _state: ShardState, seeds: Sequence[int], draws: Sequence[Mapping[int, int]]
) -> ShardState:
    drawers = {
        part.number: SampleSource(part.n_rows, 0, shard.weights_in(span), None).drawer()
        for part, span in shard.spans()
        if part.n_rows
    }

    def count(seed: int, by_partition: Mapping[int, int]) -> Any:
        by_part = (
            draw(number << 32 | seed, by_partition[number]) for number, draw in drawers.items()
        )
        return narrowed(np.concatenate([[], *by_part]))

    counts = list(map(count, seeds, draws, strict=True))
    return ShardState(
        {tree: np.flatnonzero(own).astype(np.uint32) for tree, own in enumerate(counts)}, counts
    )


def _balance_classes(shard_set: ShardSet, classes: list[Any], n_trees: int) -> None:
    width = max(map(len, classes))
    replies = shard_set.ask([Query(_class_draws, n, (n,), (width,)) for n in range(n_trees)])
    factors = [
        class_factors("balanced", classes, reply.sums.reshape(-1, width).astype(float).__getitem__)
        for reply in replies
    ]
    shard_set.queue_step(_weigh_classes, factors=factors)


def _class_draws(rows: ShardRows, width: int) -> Reply:
    return Reply([np.bincount(labels, rows.weights, width) for labels in rows.targets])


def _weigh_classes(shard: Shard, state: ShardState, factors: Sequence[list[Floats]]) -> ShardState:
    pairs = zip(factors, state.weights, strict=True)
    return state._replace(
        weights=[apply_factors(own, shard.targets.T, drawn) for own, drawn in pairs]
    )
