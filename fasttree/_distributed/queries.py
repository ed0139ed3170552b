"""What the driver asks about a node's rows, and how the shards' replies are merged."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._distributed.shard_state import ScaleFields, ShardRows, ShardState
from fasttree._distributed.shards import Shard
from fasttree._model.tree import Floats


class Reply(NamedTuple):
    """A shard's reply. Merging adds up the integer `sums` and takes the largest of the `maxima`.

    A minimum is sent negated. Neither operation depends on how rows are grouped into shards.
    """

    sums: Any = ()  # of integers
    maxima: Any = ()


class Query(NamedTuple):
    function: Callable[..., Reply]  # takes the rows, and then the arguments
    tree: int
    keys: tuple[int, ...]
    arguments: tuple[Any, ...]


class PackedReplies(NamedTuple):
    """Concatenated replies, which are sent and merged as three arrays."""

    sums: NDArray[np.int64]
    maxima: Floats
    ends: NDArray[np.intp]  # where each reply ends in `sums` and in `maxima`

    def replies(self) -> list[Reply]:
        sums, maxima = (np.split(self[field], self.ends[:-1, field]) for field in range(2))
        return list(map(Reply, sums, maxima, strict=True))


def run_queries(shard: Shard, state: ShardState, queries: Sequence[Query]) -> PackedReplies:
    sums, maxima = [], []
    rows, last = None, None
    for function, tree, keys, arguments in queries:
        if (tree, keys) != last:
            rows, last = ShardRows(shard, state, tree, keys), (tree, keys)
        reply = function(rows, *arguments)
        sums.append(np.asarray(reply.sums, np.int64).ravel())
        maxima.append(np.asarray(reply.maxima, np.float64).ravel())
    ends = np.cumsum([(len(a), len(b)) for a, b in zip(sums, maxima, strict=True)], axis=0)
    return PackedReplies(np.concatenate(sums), np.concatenate(maxima), ends)


def merge_replies(first: PackedReplies, *others: PackedReplies) -> PackedReplies:
    sums, maxima = first.sums, first.maxima
    for other in others:
        sums, maxima = sums + other.sums, np.maximum(maxima, other.maxima)
    return PackedReplies(sums, maxima, first.ends)


def weight_range(rows: ShardRows) -> Reply:
    """Return the row count and rounded total weight; the top weight, and if any is fractional."""
    weights, count = rows.weights, len(rows.row_ids)
    if weights is None:
        return Reply([count, count], [1, False])
    whole = np.minimum(weights, 2 * load_engine().LARGEST_WHOLE_WEIGHT).round()
    return Reply([count, whole.sum()], [weights.max(initial=0), (whole != weights).any()])


def target_range(rows: ShardRows) -> Reply:
    """Return each output's lowest target, negated, and its highest."""
    return Reply(maxima=[[-y.min(initial=np.inf), y.max(initial=-np.inf)] for y in rows.targets])


def lowest_target_of_heaviest(rows: ShardRows, heaviest: float) -> Reply:
    """Return each output's lowest target among the rows of the largest weight, negated."""
    is_heavy = rows.weights == heaviest
    return Reply(maxima=[-y.min(initial=np.inf, where=is_heavy) for y in rows.targets])


def stats(rows: ShardRows, n_classes: int, scale: ScaleFields, origins: Sequence[float]) -> Reply:
    return Reply(
        [each.sum_by_group(None, 1) for each in rows.shard_nodes(n_classes, scale, origins)]
    )


def histogram(
    rows: ShardRows,
    n_classes: int,
    scale: ScaleFields,
    origins: Sequence[float],
    n_bins: NDArray[np.int32],
) -> Reply:
    """Return the cells by bin of each column, then by output and class."""
    ends, by_output = n_bins.cumsum(), []
    for shard_node in rows.shard_nodes(n_classes, scale, origins):
        by_output.append(bins := shard_node.build_histogram(n_bins))
        for column, codes in rows.shard.wide_codes.items():
            first = ends[column] - n_bins[column]
            bins[first : ends[column]] = shard_node.sum_by_group(rows.take(codes), n_bins[column])
    return Reply(by_output[0] if len(by_output) == 1 else np.stack(by_output, axis=1))


def deviations(
    rows: ShardRows, scale: ScaleFields, origins: Sequence[float], means: Sequence[float]
) -> Reply:
    pairs = zip(rows.shard_nodes(0, scale, origins), means, strict=True)
    found = [shard_node.deviations(mean) for shard_node, mean in pairs]
    return Reply([each[0] for each in found], [each[1:] for each in found])


def _terms(rows: ShardRows, output: int | None, draft: Any) -> Any:
    """Return the terms of one output's next moment, or the weights if `output` is None."""
    if output is None:
        return rows.weights
    return load_engine().terms_of_moment(draft, rows.targets[output], rows.weights)


def largest_term(rows: ShardRows, output: int | None, draft: Any) -> Reply:
    return Reply(maxima=np.abs(_terms(rows, output, draft)).max(initial=0))


def limbs(rows: ShardRows, output: int | None, draft: Any, largest: float, n_terms: int) -> Reply:
    return Reply(load_engine().limbs_of(_terms(rows, output, draft), largest, n_terms))


def by_partition(shard: Shard, n_partitions: int, measure: Callable[[int, slice], Any]) -> Floats:
    """Return maxima that merge into one row per partition. An empty partition's row stays -inf."""
    measured = [measure(position, span) for position, (_, span) in enumerate(shard.spans())]
    maxima = np.full((n_partitions, np.size(measured[0])), -np.inf)
    maxima[[part.number for part in shard.parts]] = np.reshape(measured, (len(measured), -1))
    return maxima
