"""Forests on shards: several trees at once, each on rows that the shards draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fasttree._core.tree.packing import narrowed
from fasttree._distributed import budget
from fasttree._distributed.cart import grow_trees
from fasttree._distributed.opening import Opening
from fasttree._distributed.questions import Answer, Question
from fasttree._distributed.shard_set import ShardSet
from fasttree._distributed.shards import Shard
from fasttree._distributed.work import Rows, Work, init_roots
from fasttree._estimators.bagging import count_draws, finish_member, member_seeds
from fasttree._estimators.forests import Forest
from fasttree._estimators.progress import progress
from fasttree._inputs.weights import apply_factors, class_factors
from fasttree._model.samples import SampleSource
from fasttree._model.tree import Floats, Tree

_MOST_AT_ONCE = 32
_BYTES_PER_ROW = 16  # of a tree that is growing


def fit_forest(forest: Forest, opening: Opening) -> None:
    members = forest._warm_members(opening.setup)
    if seeds := member_seeds(forest, len(members)):
        trees = _grow_forest(forest, opening, seeds)
        members += forest._grown_members(opening.setup, trees, [None] * len(trees))
    forest._set_fitted(forest._attributes_of(opening.setup, members))


def _grow_forest(forest: Any, opening: Opening, seeds: list[int]) -> list[Tree]:
    shard_set, setup, trees = opening.open_shard_set(), opening.setup, list[Tree]()
    chances = opening.weigh_partitions(shard_set) if forest.bootstrap else {}
    total = np.array([sum(chances.values())])
    n_draws = count_draws(forest.max_samples, total, opening.n_rows) if chances else 0
    n_at_once = min(
        _MOST_AT_ONCE,
        budget.BUDGET.forest_bytes // (_BYTES_PER_ROW * shard_set.most_rows),
        budget.BUDGET.histogram_bytes
        // (shard_set.n_bins.sum() * 16 * max(sum(setup.task.class_counts), 2)),
    )
    with progress(forest.verbose, len(seeds), "tree") as advance:
        while batch := seeds[len(trees) : len(trees) + max(n_at_once, 1)]:
            if n_draws:
                shard_set.do(
                    _draw, seeds=batch, quotas=[_share(n_draws, chances, s) for s in batch]
                )
            else:
                shard_set.do(init_roots, n_trees=len(batch))
            if n_draws and getattr(forest, "class_weight", None) == "balanced_subsample":
                _balance(shard_set, setup.classes, len(batch))
            params = [setup.params._replace(seed=seed) for seed in batch]
            grown = grow_trees(shard_set, params, setup.task, bool(n_draws) or opening.is_weighted)
            trees += [finish_member(forest, arrays, setup.task) for arrays in grown]
            advance(len(batch))
    return trees


def _share(n_draws: int, chances: Mapping[int, float], seed: int) -> dict[int, int]:
    """Draw each row's partition here, so that the whole is one bootstrap of all rows."""
    shares = np.array(list(chances.values()))
    counts = np.random.default_rng(seed).multinomial(n_draws, shares / shares.sum())
    return dict(zip(chances, counts.tolist(), strict=True))


def _draw(
    shard: Shard, _work: Work, seeds: Sequence[int], quotas: Sequence[Mapping[int, int]]
) -> Work:
    drawers = {
        part.number: SampleSource(part.n_rows, 0, shard.weights_in(span), None).drawer()
        for part, span in shard.spans()
        if part.n_rows
    }

    def count(seed: int, quota: Mapping[int, int]) -> Any:
        by_part = (draw(number << 32 | seed, quota[number]) for number, draw in drawers.items())
        return narrowed(np.concatenate([[], *by_part]))

    counts = list(map(count, seeds, quotas, strict=True))
    return Work(
        {tree: np.flatnonzero(own).astype(np.uint32) for tree, own in enumerate(counts)}, counts
    )


def _balance(shard_set: ShardSet, classes: list[Any], n_trees: int) -> None:
    width = max(map(len, classes))
    answers = shard_set.ask([Question(_class_draws, n, (n,), (width,)) for n in range(n_trees)])
    factors = [
        class_factors("balanced", classes, answer.sums.reshape(-1, width).astype(float).__getitem__)
        for answer in answers
    ]
    shard_set.do(_weigh_classes, factors=factors)


def _class_draws(rows: Rows, width: int) -> Answer:
    return Answer([np.bincount(labels, rows.weights, width) for labels in rows.targets])


def _weigh_classes(shard: Shard, work: Work, factors: Sequence[list[Floats]]) -> Work:
    pairs = zip(factors, work.weights, strict=True)
    return work._replace(
        weights=[apply_factors(own, shard.targets.T, drawn) for own, drawn in pairs]
    )
