"""The second pass over the data, which bins each partition into a shard."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train.growing import load_engine
from fasttree._distributed.partitions import Partition, naming_partition
from fasttree._distributed.shards import BYTE_CATEGORIES, Binning, Shard, ShardPartition
from fasttree._estimators.eval_sets import EvalSet, rows_of
from fasttree._estimators.scores import label_indices
from fasttree._inputs.folds import hold_out
from fasttree._inputs.schema import Schema
from fasttree._inputs.tables import Blocks, read_dense_table
from fasttree._inputs.targets import read_values
from fasttree._inputs.weights import apply_factors, read_any_weights
from fasttree._model.boosted import as_one_matrix, raw_of
from fasttree._model.tree import Floats


class ReadParams(NamedTuple):
    """How to read every partition."""

    schema: Schema
    classes: list[NDArray[Any]]
    factors: list[Floats]  # the class weights, by output and class; empty if there are none
    is_weighted: bool
    seed: int = 0  # for choosing the held-out rows
    earlier: Any = None  # in a warm start, the booster's trees and initial prediction


class RowCounts(NamedTuple):
    """A partition's number of rows, and how many of them to hold out or to pass to a scorer."""

    n_rows: int
    n_held_out: int = 0
    n_held_out_scored: int = 0
    n_training_scored: int = 0


def bin_partition(
    number: int,
    counts: RowCounts,
    partition: Partition,
    params: ReadParams,
    edges: NDArray[np.uint64],
) -> Shard:
    X, n_rows = partition.X, counts.n_rows
    with naming_partition(number):
        if X.shape[0] != n_rows or not partition.has_equal_lengths:
            raise _data_changed()
        table = read_dense_table(X, params.schema, "X")
        targets, weights = _read_targets(params, partition, n_rows)

    def to_watched(rows: NDArray[np.intp], own: Any = None) -> EvalSet:
        numbers = [] if own is not None else as_one_matrix(_take_rows(table, rows))
        return EvalSet(numbers, targets[rows, 0], None if weights is None else weights[rows], own)

    is_kept = np.ones(n_rows, bool) if weights is None else weights > 0
    held_out = _hold_out(params, counts.n_held_out, targets[:, 0], weights, number)
    nonzero = np.flatnonzero(is_kept)
    is_kept[held_out] = False
    rows, scored = np.flatnonzero(is_kept), {}
    for name, candidates, count in (
        ("training", rows, counts.n_training_scored),
        ("validation", held_out, counts.n_held_out_scored),
    ):
        if count and len(candidates):
            drawn = np.sort(np.random.default_rng(number).permutation(candidates)[:count])
            scored[name] = to_watched(drawn, rows_of(X, drawn))
    eval_set = to_watched(held_out) if len(held_out) else None
    info = ShardPartition(
        number, len(rows), eval_set, eval_set and _raw(params, eval_set.table), scored
    )
    codes, wide_codes, extremes = _bin_table(
        _take_rows(table, nonzero), params.schema.count_categories(), edges
    )
    if len(held_out):  # held-out rows were binned too, since a bin may hold no other row
        training = np.flatnonzero(is_kept[nonzero])
        codes, wide_codes = (
            codes[training],
            {column: own[training] for column, own in wide_codes.items()},
        )
    raw = None if params.earlier is None else _raw(params, _take_rows(table, rows))
    by_output = np.ascontiguousarray(_take_rows([targets], rows)[0].T)
    return Shard(
        [info],
        codes,
        wide_codes,
        by_output,
        None if weights is None else weights[rows],
        raw,
        extremes,
    )


def _take_rows(table: Blocks, rows: NDArray[np.intp]) -> Blocks:
    return table if len(rows) == len(table[0]) else [block[rows] for block in table]


def _data_changed() -> ValueError:
    return ValueError(
        "The data changed between the two times that fit read it. Persist it, or seed every "
        "random step that produces it."
    )


def _read_targets(
    params: ReadParams, partition: Partition, n_rows: int
) -> tuple[NDArray[Any], Floats | None]:
    weights = read_any_weights(partition.sample_weight, n_rows) if params.is_weighted else None
    if not params.classes:
        return read_values(partition.y, n_rows), weights
    labels = label_indices(partition.y, params.classes, n_rows)
    if labels.min() < 0:
        raise _data_changed()
    if params.factors:
        weights = apply_factors(params.factors, labels, weights)
    return labels.astype(np.min_scalar_type(max(map(len, params.classes)))), weights


def _hold_out(
    params: ReadParams, count: int, targets: NDArray[Any], weights: Floats | None, number: int
) -> NDArray[np.intp]:
    """Choose the validation rows, leaving a training row of each class in the partition."""
    if count:
        nonzero = targets if weights is None else targets[weights > 0]
        count = min(count, len(nonzero) - (len(np.unique(nonzero)) if params.classes else 1))
    if count <= 0:
        return np.empty(0, np.intp)
    labels = targets if params.classes else None
    return hold_out(count, labels, weights, len(targets), params.seed + number)


def _raw(params: ReadParams, table: Any) -> Floats | None:
    if params.earlier is None:
        return None
    if not len(table[0]):
        return np.empty((len(params.earlier[1]), 0))
    trees, start = params.earlier
    return raw_of(trees, start, table, None, 1)


def _bin_table(
    table: Blocks, n_categories: NDArray[np.int32], edges: NDArray[np.uint64]
) -> tuple[NDArray[np.uint8], dict[int, NDArray[np.int32]], Floats]:
    engine, wide_codes = load_engine(), {}
    for column in np.flatnonzero(n_categories > BYTE_CATEGORIES).tolist():
        values = table[column][:, 0]
        wide_codes[column] = np.where(
            values < n_categories[column], values, n_categories[column]
        ).astype(np.int32)
    if not len(table[0]):
        return (
            np.empty((0, len(n_categories)), np.uint8),
            wide_codes,
            np.full((2, *edges.shape), np.nan),
        )
    binner = engine.Binner(engine.Table(table), n_categories, None, BYTE_CATEGORIES, Team(1), False)
    codes, extremes = binner.code_by(edges)
    return codes, wide_codes, extremes


def count_edges(edges: NDArray[np.uint64]) -> Any:
    return (edges < np.iinfo(np.uint64).max).sum(axis=1)


def binning_of(
    n_categories: NDArray[np.int32], extremes: Floats, n_edges: Sequence[int]
) -> Binning:
    n_known = (~np.isnan(extremes[0])).sum(axis=1)
    if not np.array_equal(n_known[n_categories == 0], np.compress(n_categories == 0, n_edges)):
        raise _data_changed()
    return Binning(
        n_categories, np.where(n_categories, n_categories, n_known).astype(np.int32), extremes
    )
