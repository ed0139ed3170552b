"""The second reading of the table, which turns each partition into a shard."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train.growing import load_engine
from fasttree._distributed.partitions import Partition, naming_partition
from fasttree._distributed.shards import BYTE_CATEGORIES, Binning, Part, Shard
from fasttree._estimators.scores import place_labels
from fasttree._estimators.watching import Watched, rows_of
from fasttree._inputs.folds import hold_out
from fasttree._inputs.schema import Schema
from fasttree._inputs.tables import Blocks, read_dense_table
from fasttree._inputs.targets import read_values
from fasttree._inputs.weights import apply_factors, read_any_weights
from fasttree._model.boosted import BoostedTrees, as_one_matrix
from fasttree._model.tree import Floats


class Reading(NamedTuple):
    """How to read every partition."""

    schema: Schema
    classes: list[NDArray[Any]]
    factors: list[Floats]  # by output and class, if there are class weights
    is_weighted: bool
    seed: int = 0  # of the rows that are held out
    earlier: Any = None  # the trees and start of a booster that is to go on


class Quota(NamedTuple):
    """How many of one partition's rows there are, are held out, and are shown to a scorer."""

    n_rows: int
    n_held: int = 0
    n_held_shown: int = 0
    n_shown: int = 0


def bin_partition(
    number: int, quota: Quota, partition: Partition, reading: Reading, edges: NDArray[np.uint64]
) -> Shard:
    X, n_rows = partition.X, quota.n_rows
    with naming_partition(number):
        if X.shape[0] != n_rows or not partition.is_cut_alike:
            raise _changed()
        table = read_dense_table(X, reading.schema, "X")
        targets, weights = _read_targets(reading, partition, n_rows)

    def watch(rows: NDArray[np.intp], own: Any = None) -> Watched:
        numbers = [] if own is not None else as_one_matrix(_some(table, rows))
        return Watched(numbers, targets[rows, 0], None if weights is None else weights[rows], own)

    is_kept = np.ones(n_rows, bool) if weights is None else weights > 0
    held = _hold_out(reading, quota.n_held, targets[:, 0], weights, number)
    counted = np.flatnonzero(is_kept)
    is_kept[held] = False
    rows, shown = np.flatnonzero(is_kept), {}
    for name, among, count in (
        ("training", rows, quota.n_shown),
        ("validation", held, quota.n_held_shown),
    ):
        if count and len(among):
            drawn = np.sort(np.random.default_rng(number).permutation(among)[:count])
            shown[name] = watch(drawn, rows_of(X, drawn))
    watched = watch(held) if len(held) else None
    part = Part(number, len(rows), watched, watched and _raw(reading, watched.table), shown)
    codes, wide, extremes = _code(_some(table, counted), reading.schema.count_categories(), edges)
    if len(held):  # which were coded too, since a bin may have no others
        stays = np.flatnonzero(is_kept[counted])
        codes, wide = codes[stays], {column: own[stays] for column, own in wide.items()}
    raw = None if reading.earlier is None else _raw(reading, _some(table, rows))
    by_output = np.ascontiguousarray(_some([targets], rows)[0].T)
    return Shard(
        [part], codes, wide, by_output, None if weights is None else weights[rows], raw, extremes
    )


def _some(table: Blocks, rows: NDArray[np.intp]) -> Blocks:
    return table if len(rows) == len(table[0]) else [block[rows] for block in table]


def _changed() -> ValueError:
    return ValueError(
        "The data changed between its two readings. Persist it, or give a seed to whatever is "
        "random in it."
    )


def _read_targets(
    reading: Reading, partition: Partition, n_rows: int
) -> tuple[NDArray[Any], Floats | None]:
    weights = read_any_weights(partition.sample_weight, n_rows) if reading.is_weighted else None
    if not reading.classes:
        return read_values(partition.y, n_rows), weights
    places = place_labels(partition.y, reading.classes, n_rows)
    if places.min() < 0:
        raise _changed()
    if reading.factors:
        weights = apply_factors(reading.factors, places, weights)
    return places.astype(np.min_scalar_type(max(map(len, reading.classes)))), weights


def _hold_out(
    reading: Reading, count: int, targets: NDArray[Any], weights: Floats | None, number: int
) -> NDArray[np.intp]:
    """Training keeps a row of each class that the partition has."""
    if count:
        counted = targets if weights is None else targets[weights > 0]
        count = min(count, len(counted) - (len(np.unique(counted)) if reading.classes else 1))
    if count <= 0:
        return np.empty(0, np.intp)
    labels = targets if reading.classes else None
    return hold_out(count, labels, weights, len(targets), reading.seed + number)


def _raw(reading: Reading, table: Any) -> Floats | None:
    if reading.earlier is None:
        return None
    if not len(table[0]):
        return np.empty((len(reading.earlier[1]), 0))
    return BoostedTrees(*reading.earlier).raw_by_turn(table, 1)


def _code(
    table: Blocks, n_categories: NDArray[np.int32], edges: NDArray[np.uint64]
) -> tuple[NDArray[np.uint8], dict[int, NDArray[np.int32]], Floats]:
    engine, wide = load_engine(), {}
    for column in np.flatnonzero(n_categories > BYTE_CATEGORIES).tolist():
        values = table[column][:, 0]
        wide[column] = np.where(values < n_categories[column], values, n_categories[column]).astype(
            np.int32
        )
    if not len(table[0]):
        return np.empty((0, len(n_categories)), np.uint8), wide, np.full((2, *edges.shape), np.nan)
    binner = engine.Binner(engine.Table(table), n_categories, None, BYTE_CATEGORIES, Team(1), False)
    codes, extremes = binner.code_by(edges)
    return codes, wide, extremes


def count_edges(edges: NDArray[np.uint64]) -> Any:
    return (edges < np.iinfo(np.uint64).max).sum(axis=1)


def binning_of(
    n_categories: NDArray[np.int32], extremes: Floats, n_edges: Sequence[int]
) -> Binning:
    n_known = (~np.isnan(extremes[0])).sum(axis=1)
    if not np.array_equal(n_known[n_categories == 0], np.compress(n_categories == 0, n_edges)):
        raise _changed()
    return Binning(
        n_categories, np.where(n_categories, n_categories, n_known).astype(np.int32), extremes
    )
