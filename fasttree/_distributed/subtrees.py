"""Subtrees of few rows, which one worker gathers and grows: histograms would take more bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import (
    GrownArrays,
    RootStats,
    SubtreeRoot,
    TrainingSet,
    TreeParams,
    grow_binned,
)
from fasttree._distributed import budget
from fasttree._distributed.shard_set import ShardSet
from fasttree._distributed.shards import Binning, Shard
from fasttree._distributed.work import Rows, Work


class Order(NamedTuple):
    """A node, and all that a grower needs to go on from it."""

    tree: int
    key: int
    n_bytes: int
    params: TreeParams
    class_counts: tuple[int, ...]
    root_stats: RootStats | None  # None for a root, like the next
    subtree_root: SubtreeRoot | None


class Parcel(NamedTuple):
    codes: NDArray[np.uint8]
    wide: dict[int, NDArray[np.int32]]
    targets: NDArray[Any]  # by row and output
    weights: NDArray[np.float64] | None


def grow_subtrees(shard_set: ShardSet, orders: Sequence[Order]) -> list[tuple[GrownArrays, float]]:
    """Return each one's arrays and weight. Only a batch or two for each thread is under way."""
    cluster = shard_set.cluster
    results: dict[int, tuple[GrownArrays, float]] = {}
    sizes = [order.n_bytes for order in orders]
    waiting = budget.batches(sizes, budget.BUDGET.parcel_bytes, cluster.n_threads)
    while waiting:
        wave, waiting = waiting[: 2 * cluster.n_threads], waiting[2 * cluster.n_threads :]
        places, tasks = shard_set.places(), []
        for batch in wave:
            own = [orders[number] for number in batch]
            nodes = [(order.tree, order.key) for order in own]
            parcels = [cluster.task(pack_parcels, *place, nodes) for place in places]
            tasks.append(cluster.task(grow_parcels, shard_set.binning, own, *parcels))
        for batch, grown in zip(wave, shard_set.run(tasks), strict=True):
            results.update(zip(batch, grown, strict=True))
    return [results[number] for number in range(len(orders))]


def pack_parcels(shard: Shard, work: Work, nodes: Sequence[tuple[int, int]]) -> list[Parcel]:
    parcels = []
    for tree, key in nodes:
        rows = Rows(shard, work, tree, [key])
        wide = {column: rows.take(codes) for column, codes in shard.wide.items()}
        codes = shard.codes.take(rows.index, axis=0)
        parcels.append(Parcel(codes, wide, np.column_stack(rows.targets), rows.weights))
    return parcels


def grow_parcels(
    binning: Binning, orders: Sequence[Order], *by_shard: list[Parcel]
) -> list[tuple[GrownArrays, float]]:
    return [
        _grow(binning, order, parcels) for order, *parcels in zip(orders, *by_shard, strict=True)
    ]


def _grow(binning: Binning, order: Order, parcels: Sequence[Parcel]) -> tuple[GrownArrays, float]:
    codes = np.concatenate([parcel.codes for parcel in parcels])
    table: list[NDArray[Any]] = []
    for column, n_categories in enumerate(binning.n_categories.tolist()):
        values = codes[:, column]
        if column in parcels[0].wide:
            values = np.concatenate([parcel.wide[column] for parcel in parcels])
        table.append(
            (np.where(values < n_categories, values, np.nan) if n_categories else values)[:, None]
        )
    targets = np.concatenate([parcel.targets for parcel in parcels])
    weights = [parcel.weights for parcel in parcels if parcel.weights is not None]
    training = TrainingSet(
        table,
        binning.n_categories,
        targets,
        order.class_counts,
        np.concatenate(weights) if weights else None,
    )
    return grow_binned(training, codes, binning, order.params, order.root_stats, order.subtree_root)
