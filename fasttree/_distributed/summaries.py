"""The first pass over the data, which finds its size, schema, targets and bin edges."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._distributed.bin_edges import BinSample, edges_of, merge_samples, sample_partition
from fasttree._distributed.columns import (
    ColumnSummary,
    merge_column_summaries,
    naming_column,
    schema_of,
    summarize_column,
)
from fasttree._distributed.pairing import check_checksums, compare_labels
from fasttree._distributed.partitions import Partition, naming_partition
from fasttree._inputs.feature_parameters import declared_categorical
from fasttree._inputs.frames import Frame
from fasttree._inputs.numeric_encoding import NUMBERS
from fasttree._inputs.schema import Schema
from fasttree._inputs.tables import by_column, learn_table, open_training_table, read_dense_table
from fasttree._inputs.targets import label_list, read_labels, read_values
from fasttree._inputs.weights import read_any_weights
from fasttree._model.objectives import Objective
from fasttree._model.tree import Floats


class SummaryParams(NamedTuple):
    """What the first pass needs to know about the estimator."""

    has_classes: bool
    class_weight: Any
    categorical_features: Any
    max_bins: int
    n_partitions: int
    schema: Schema | None = None  # of a warm start


class TargetTotals(NamedTuple):
    """One output's classes, or a few representative targets, with the total weight of each."""

    values: NDArray[Any]
    weights: Floats


class RowSummary(NamedTuple):
    """What the driver learns of the rows."""

    sizes: dict[int, tuple[int, int]]  # by nonempty partition: all rows, nonzero-weight rows
    totals: list[TargetTotals]
    is_weighted: bool
    label_checksums: Counter[str]  # see `compare_labels`


class LengthMismatch:
    """Replaces a summary if a partition of `y` or the weights differs in length from that of `X`.

    It is not an exception, since workers would log one although the fit recovers.
    """


class TableSummary(NamedTuple):
    row_summary: RowSummary
    names: tuple[Hashable, ...] | None
    column_summaries: list[ColumnSummary]
    bin_sample: BinSample


def summarize_partition(
    params: SummaryParams, number: int, partition: Partition
) -> TableSummary | LengthMismatch | None:
    if not partition.has_equal_lengths:
        return LengthMismatch()
    if not (n_rows := len(partition)):
        return None
    checksums = Counter(compare_labels(vars(partition)))
    with naming_partition(number):
        check_checksums(checksums)
        weights = read_any_weights(partition.sample_weight, n_rows)
        totals, has_weight = _summarize_targets(params, partition.y, weights, n_rows)
        names, column_summaries, columns = _summarize_columns(params, partition.X, has_weight)
    rows = np.arange(n_rows) if has_weight is None else np.flatnonzero(has_weight)
    is_weighted = weights is not None and bool((weights != 1).any())
    return TableSummary(
        RowSummary({number: (n_rows, len(rows))}, totals, is_weighted, checksums),
        names,
        column_summaries,
        sample_partition(columns, rows, weights, params.max_bins, params.n_partitions),
    )


def _summarize_targets(
    params: SummaryParams, y: Any, weights: Floats | None, n_rows: int
) -> tuple[list[TargetTotals], NDArray[np.bool_] | None]:
    """Return each output's totals, and a mask of the rows of nonzero weight (None if all are)."""
    has_weight = np.ones(n_rows, bool) if weights is None else weights > 0
    if not params.has_classes:
        totals = [_summarize_values(values, weights) for values in read_values(y, n_rows).T]
        return totals, None if has_weight.all() else has_weight
    classes, codes = read_labels(y, n_rows)
    listed = (
        params.class_weight if isinstance(params.class_weight, Sequence) else [params.class_weight]
    )
    for labels, label_codes, given in zip(classes, codes.T, listed, strict=False):
        if isinstance(given, Mapping):
            has_weight &= np.array([given.get(label) != 0 for label in label_list(labels)])[
                label_codes
            ]
    totals = [
        TargetTotals(labels, np.bincount(label_codes, weights, len(labels)).astype(np.float64))
        for labels, label_codes in zip(classes, codes.T, strict=True)
    ]
    return totals, None if has_weight.all() else has_weight


def _summarize_values(values: Floats, weights: Floats | None) -> TargetTotals:
    """Return the mean with all the weight, and the extremes for the estimator's checks."""
    total = len(values) if weights is None else weights.sum()
    mean = Objective().start(values, weights)[0] if total else values[0]
    return TargetTotals(np.array([values.min(), values.max(), mean]), np.array([0.0, 0, total]))


def _summarize_columns(
    params: SummaryParams, X: Any, has_weight: NDArray[np.bool_] | None
) -> tuple[tuple[Hashable, ...] | None, list[ColumnSummary], list[NDArray[Any] | None]]:
    if (schema := params.schema) is not None:
        numbers = [column for block in read_dense_table(X, schema, "X") for column in block.T]
        pairs = zip(numbers, schema.count_categories(), strict=True)
        return None, [], [None if n_categories else column for column, n_categories in pairs]
    table = open_training_table(X)
    names = table.names if isinstance(table, Frame) else None
    declared = declared_categorical(params.categorical_features, names, table.shape[1])
    if not isinstance(table, Frame) and not declared:
        matrix = learn_table(table, None, None, dense=True)[1][0]
        return None, [NUMBERS] * table.shape[1], list(matrix.T)
    frame = table if isinstance(table, Frame) else by_column(table)
    column_summaries, columns = [], []
    for position, column in enumerate(frame.columns):
        is_declared = None if declared is None else position in declared
        with naming_column(position, names):
            column_summary, values = summarize_column(frame.read(column), is_declared, has_weight)
        column_summaries.append(column_summary)
        columns.append(values)
    return None if names is None else tuple(names), column_summaries, columns


def merge_summaries(
    *given: TableSummary | LengthMismatch | None,
) -> TableSummary | LengthMismatch | None:
    if any(isinstance(each, LengthMismatch) for each in given):
        return LengthMismatch()
    summaries = [each for each in given if isinstance(each, TableSummary)]
    if not summaries:
        return None
    names, column_summaries = summaries[0].names, []
    if any(
        each.names != names or len(each.column_summaries) != len(summaries[0].column_summaries)
        for each in summaries
    ):
        raise ValueError("The partitions of X do not all have the same columns, in one order.")
    for position, parts in enumerate(
        zip(*(each.column_summaries for each in summaries), strict=True)
    ):
        with naming_column(position, names):
            column_summaries.append(merge_column_summaries(parts))
    row_summaries = [each.row_summary for each in summaries]
    row_summary = RowSummary(
        {number: size for each in row_summaries for number, size in each.sizes.items()},
        list(map(_join_totals, zip(*(each.totals for each in row_summaries), strict=True))),
        any(each.is_weighted for each in row_summaries),
        sum((each.label_checksums for each in row_summaries), Counter()),
    )
    return TableSummary(
        row_summary, names, column_summaries, merge_samples([each.bin_sample for each in summaries])
    )


def _join_totals(parts: Sequence[TargetTotals]) -> TargetTotals:
    values, weights = zip(*parts, strict=True)
    if len({each.dtype.kind in "biuf" for each in values}) > 1:  # or numbers would become text
        values = tuple(each.astype(object) for each in values)
    return TargetTotals(np.concatenate(values), np.concatenate(weights))


def finish_summary(
    summary: TableSummary | LengthMismatch | None,
) -> tuple[RowSummary, Schema] | LengthMismatch:
    if isinstance(summary, LengthMismatch):
        return summary
    if summary is None:
        raise ValueError("X has no rows in any partition. Check the step that selected them.")
    check_checksums(summary.row_summary.label_checksums)
    return summary.row_summary, schema_of(summary.column_summaries, summary.names)


def choose_edges(summary: TableSummary | LengthMismatch | None) -> NDArray[np.uint64] | None:
    return edges_of(summary.bin_sample) if isinstance(summary, TableSummary) else None
