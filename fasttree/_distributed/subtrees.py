"""Small subtrees, which one worker gathers and grows since histograms would take more bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import GrownArrays, RootStats, SubtreeRoot, grow_binned
from fasttree._core.train.settings import TrainingSet, TreeParams
from fasttree._distributed import budget
from fasttree._distributed.shard_set import ShardSet
from fasttree._distributed.shard_state import ShardRows, ShardState
from fasttree._distributed.shards import Binning, Shard


class SubtreeJob(NamedTuple):
    """A node, with everything that is needed to grow its subtree."""

    tree: int
    key: int
    n_bytes: int
    params: TreeParams
    class_counts: tuple[int, ...]
    root_stats: RootStats | None  # this and `subtree_root` are None for a tree's root
    subtree_root: SubtreeRoot | None


class GatheredRows(NamedTuple):
    codes: NDArray[np.uint8]
    wide_codes: dict[int, NDArray[np.int32]]
    targets: NDArray[Any]  # by row and output
    weights: NDArray[np.float64] | None


def grow_subtrees(
    shard_set: ShardSet, jobs: Sequence[SubtreeJob]
) -> list[tuple[GrownArrays, float]]:
    """Return each subtree's arrays and weight. At most two batches per thread run at once."""
    cluster = shard_set.cluster
    results: dict[int, tuple[GrownArrays, float]] = {}
    sizes = [job.n_bytes for job in jobs]
    waiting = budget.balanced_batches(sizes, budget.BUDGET.subtree_bytes, cluster.n_threads)
    while waiting:
        wave, waiting = waiting[: 2 * cluster.n_threads], waiting[2 * cluster.n_threads :]
        pairs, tasks = shard_set.shards_with_states(), []
        for batch in wave:
            batch_jobs = [jobs[number] for number in batch]
            nodes = [(job.tree, job.key) for job in batch_jobs]
            by_shard = [cluster.task(gather_rows, *pair, nodes) for pair in pairs]
            tasks.append(cluster.task(grow_gathered, shard_set.binning, batch_jobs, *by_shard))
        for batch, grown in zip(wave, shard_set.run(tasks), strict=True):
            results.update(zip(batch, grown, strict=True))
    return [results[number] for number in range(len(jobs))]


def gather_rows(
    shard: Shard, state: ShardState, nodes: Sequence[tuple[int, int]]
) -> list[GatheredRows]:
    gathered = []
    for tree, key in nodes:
        rows = ShardRows(shard, state, tree, [key])
        wide_codes = {column: rows.take(codes) for column, codes in shard.wide_codes.items()}
        codes = shard.codes.take(rows.row_ids, axis=0)
        gathered.append(
            GatheredRows(codes, wide_codes, np.column_stack(rows.targets), rows.weights)
        )
    return gathered


def grow_gathered(
    binning: Binning, jobs: Sequence[SubtreeJob], *by_shard: list[GatheredRows]
) -> list[tuple[GrownArrays, float]]:
    return [_grow(binning, job, rows) for job, *rows in zip(jobs, *by_shard, strict=True)]


def _grow(
    binning: Binning, job: SubtreeJob, by_shard: Sequence[GatheredRows]
) -> tuple[GrownArrays, float]:
    codes = np.concatenate([gathered.codes for gathered in by_shard])
    table: list[NDArray[Any]] = []
    for column, n_categories in enumerate(binning.n_categories.tolist()):
        values = codes[:, column]
        if column in by_shard[0].wide_codes:
            values = np.concatenate([gathered.wide_codes[column] for gathered in by_shard])
        table.append(
            (np.where(values < n_categories, values, np.nan) if n_categories else values)[:, None]
        )
    targets = np.concatenate([gathered.targets for gathered in by_shard])
    weights = [gathered.weights for gathered in by_shard if gathered.weights is not None]
    training = TrainingSet(
        table,
        binning.n_categories,
        targets,
        job.class_counts,
        np.concatenate(weights) if weights else None,
    )
    return grow_binned(training, codes, binning, job.params, job.root_stats, job.subtree_root)
