"""The first reading of the table: its size, schema, targets and the edges of its bins."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._distributed.columns import (
    Finding,
    find_column,
    merge_findings,
    naming_column,
    schema_of,
)
from fasttree._distributed.pairing import check_checksums, compare_labels
from fasttree._distributed.partitions import Partition, naming_partition
from fasttree._distributed.sketches import Sketch, edges_of, merge_sketches, sketch_partition
from fasttree._inputs.frames import Frame
from fasttree._inputs.scales import NUMBERS
from fasttree._inputs.schema import Schema
from fasttree._inputs.selection import declared_categorical
from fasttree._inputs.tables import by_column, learn_table, open_training_table, read_dense_table
from fasttree._inputs.targets import label_list, read_labels, read_values
from fasttree._inputs.weights import read_any_weights
from fasttree._model.objectives import Objective
from fasttree._model.tree import Floats


class Brief(NamedTuple):
    """What a survey needs to know of the estimator."""

    has_classes: bool
    class_weight: Any
    categorical_features: Any
    max_bins: int
    n_partitions: int
    schema: Schema | None = None  # of a warm start


class Totals(NamedTuple):
    """Of one output: its sorted classes or a few values, and the weight that each stands for."""

    values: NDArray[Any]
    weights: Floats


class Headcount(NamedTuple):
    """What the driver learns of the rows."""

    sizes: dict[int, tuple[int, int]]  # by partition that has rows: all, and those of any weight
    totals: list[Totals]
    is_weighted: bool
    label_checksums: Counter[str]  # see `compare_labels`


class OtherCuts:
    """Stands for a survey where `y` or the weights proved not to be cut where `X` is.

    It is no error, since workers would log that, and the fit goes on.
    """


class Survey(NamedTuple):
    headcount: Headcount
    names: tuple[Hashable, ...] | None
    findings: list[Finding]
    sketch: Sketch


def survey_partition(brief: Brief, number: int, partition: Partition) -> Survey | OtherCuts | None:
    if not partition.is_cut_alike:
        return OtherCuts()
    if not (n_rows := len(partition)):
        return None
    checksums = Counter(compare_labels(vars(partition)))
    with naming_partition(number):
        check_checksums(checksums)
        weights = read_any_weights(partition.sample_weight, n_rows)
        totals, counted = _survey_targets(brief, partition.y, weights, n_rows)
        names, findings, columns = _survey_table(brief, partition.X, counted)
    rows = np.arange(n_rows) if counted is None else np.flatnonzero(counted)
    is_weighted = weights is not None and bool((weights != 1).any())
    return Survey(
        Headcount({number: (n_rows, len(rows))}, totals, is_weighted, checksums),
        names,
        findings,
        sketch_partition(columns, rows, weights, brief.max_bins, brief.n_partitions),
    )


def _survey_targets(
    brief: Brief, y: Any, weights: Floats | None, n_rows: int
) -> tuple[list[Totals], NDArray[np.bool_] | None]:
    """Also return which rows have any weight, unless all do."""
    counted = np.ones(n_rows, bool) if weights is None else weights > 0
    if not brief.has_classes:
        totals = [_survey_values(values, weights) for values in read_values(y, n_rows).T]
        return totals, None if counted.all() else counted
    classes, codes = read_labels(y, n_rows)
    listed = (
        brief.class_weight if isinstance(brief.class_weight, Sequence) else [brief.class_weight]
    )
    for labels, places, given in zip(classes, codes.T, listed, strict=False):
        if isinstance(given, Mapping):
            counted &= np.array([given.get(label) != 0 for label in label_list(labels)])[places]
    totals = [
        Totals(labels, np.bincount(places, weights, len(labels)).astype(np.float64))
        for labels, places in zip(classes, codes.T, strict=True)
    ]
    return totals, None if counted.all() else counted


def _survey_values(values: Floats, weights: Floats | None) -> Totals:
    """The extremes are for the estimator's checks, and weigh nothing."""
    total = len(values) if weights is None else weights.sum()
    mean = Objective().start(values, weights)[0] if total else values[0]
    return Totals(np.array([values.min(), values.max(), mean]), np.array([0.0, 0, total]))


def _survey_table(
    brief: Brief, X: Any, counted: NDArray[np.bool_] | None
) -> tuple[tuple[Hashable, ...] | None, list[Finding], list[NDArray[Any] | None]]:
    if (schema := brief.schema) is not None:
        numbers = [column for block in read_dense_table(X, schema, "X") for column in block.T]
        pairs = zip(numbers, schema.count_categories(), strict=True)
        return None, [], [None if n_categories else column for column, n_categories in pairs]
    table = open_training_table(X)
    names = table.names if isinstance(table, Frame) else None
    declared = declared_categorical(brief.categorical_features, names, table.shape[1])
    if not isinstance(table, Frame) and not declared:
        matrix = learn_table(table, None, None, dense=True)[1][0]
        return None, [NUMBERS] * table.shape[1], list(matrix.T)
    frame = table if isinstance(table, Frame) else by_column(table)
    findings, columns = [], []
    for position, column in enumerate(frame.columns):
        is_declared = None if declared is None else position in declared
        with naming_column(position, names):
            finding, values = find_column(frame.read(column), is_declared, counted)
        findings.append(finding)
        columns.append(values)
    return None if names is None else tuple(names), findings, columns


def merge_surveys(*given: Survey | OtherCuts | None) -> Survey | OtherCuts | None:
    if any(isinstance(each, OtherCuts) for each in given):
        return OtherCuts()
    surveys = [each for each in given if isinstance(each, Survey)]
    if not surveys:
        return None
    names, findings = surveys[0].names, []
    if any(
        each.names != names or len(each.findings) != len(surveys[0].findings) for each in surveys
    ):
        raise ValueError("The partitions of X do not all have the same columns, in one order.")
    for position, parts in enumerate(zip(*(each.findings for each in surveys), strict=True)):
        with naming_column(position, names):
            findings.append(merge_findings(parts))
    counts = [each.headcount for each in surveys]
    headcount = Headcount(
        {number: size for each in counts for number, size in each.sizes.items()},
        list(map(_join_totals, zip(*(each.totals for each in counts), strict=True))),
        any(each.is_weighted for each in counts),
        sum((each.label_checksums for each in counts), Counter()),
    )
    return Survey(headcount, names, findings, merge_sketches([each.sketch for each in surveys]))


def _join_totals(parts: Sequence[Totals]) -> Totals:
    values, weights = zip(*parts, strict=True)
    if len({each.dtype.kind in "biuf" for each in values}) > 1:  # or numbers would become text
        values = tuple(each.astype(object) for each in values)
    return Totals(np.concatenate(values), np.concatenate(weights))


def conclude(survey: Survey | OtherCuts | None) -> tuple[Headcount, Schema] | OtherCuts:
    if isinstance(survey, OtherCuts):
        return survey
    if survey is None:
        raise ValueError("X has no rows in any partition. Check the step that selected them.")
    check_checksums(survey.headcount.label_checksums)
    return survey.headcount, schema_of(survey.findings, survey.names)


def choose_edges(survey: Survey | OtherCuts | None) -> NDArray[np.uint64] | None:
    return edges_of(survey.sketch) if isinstance(survey, Survey) else None
