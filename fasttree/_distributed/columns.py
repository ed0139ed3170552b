"""The schema of a table whose partitions may each lack a level, or any value at all."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import RARE_ROWS
from fasttree._inputs.categories import Categories, share_of_rare
from fasttree._inputs.columns import CodedColumn, Column
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.inference import Encoding, learn_column, learn_times
from fasttree._inputs.scales import NUMBERS, NumericEncoding
from fasttree._inputs.schema import Schema
from fasttree._inputs.values import Kind

_EMPTY = NumericEncoding(Kind.NOTHING)


class Levels(NamedTuple):
    """A column that may be categories without an order. Only all partitions together can tell."""

    counts: Counter[Any]  # of the rows that have any weight
    declared: bool | None


Finding = Encoding | Levels


@contextmanager
def naming_column(position: int, names: Sequence[Hashable] | None) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise error.naming(position if names is None else names[position]) from None


def find_column(
    column: Column, declared: bool | None, counted: NDArray[np.bool_] | None
) -> tuple[Finding, NDArray[Any] | None]:
    """Return what a partition knows of a column, and its numbers if they have an order."""
    if declared is None and isinstance(column, CodedColumn) and column.is_categorical:
        declared = True
    if not (declared or (declared is None and isinstance(column, CodedColumn))):
        return learn_column(column, declared, counted)
    coded = column.coded()
    entries = coded.entries()
    if not declared and (times := learn_times(coded, entries)):
        return times
    entries = {code: value for code, value in entries.items() if value is not None}
    if coded.is_ordered or not (declared or any(isinstance(v, str) for v in entries.values())):
        return learn_column(coded, declared, counted)
    codes = coded.codes if counted is None else coded.codes[counted]
    rows = np.bincount(codes.astype(np.intp) + 1, minlength=len(coded.values) + 1)[1:].tolist()
    counts: Counter[Any] = Counter()
    for code, value in entries.items():
        counts[value] += rows[code]
    return Levels(counts, declared) if counts else _EMPTY, None


def merge_findings(findings: Sequence[Finding]) -> Finding:
    first, *others = [each for each in findings if each != _EMPTY] or [_EMPTY]
    for other in others:
        if isinstance(first, Levels) and isinstance(other, Levels):
            counts = first.counts.copy()
            counts.update(other.counts)
            first = Levels(counts, first.declared or other.declared)
        elif isinstance(first, Categories) and isinstance(other, Categories):
            if first.values != other.values:
                raise ColumnError(
                    "is ordered, but its partitions list different levels. Give all one dtype."
                )
        elif _family(first) is not _family(other):
            kinds = " and ".join(sorted({_family(first), _family(other)}))
            raise ColumnError(
                f"holds {kinds} in different partitions. Give all one dtype, or if its values are "
                "labels, name it in categorical_features."
            )
        elif (
            isinstance(first, NumericEncoding)
            and isinstance(other, NumericEncoding)
            and first != other
        ):
            first = NumericEncoding(_family(first), first.parses_text or other.parses_text)
    return first


def _family(finding: Finding) -> Kind:
    if isinstance(finding, NumericEncoding):
        return finding.kind.family
    return Kind.TEXT if isinstance(finding, Levels) else Kind.OBJECT


def schema_of(findings: Sequence[Finding], names: tuple[Hashable, ...] | None) -> Schema:
    encodings = {}
    for position, finding in enumerate(findings):
        with naming_column(position, names):
            encoding = _learn_levels(finding) if isinstance(finding, Levels) else finding
        if encoding != NUMBERS:
            encodings[position] = encoding
    return Schema(len(findings), names, encodings)


def _learn_levels(levels: Levels) -> Encoding:
    """A few rows of each level are enough to tell the rare ones, and those of no weight."""
    counts = np.array(list(levels.counts.values()))
    codes = np.arange(len(counts)).repeat(counts.clip(1, RARE_ROWS))
    encoding, _ = learn_column(
        CodedColumn(list(levels.counts), codes), levels.declared, counts[codes] > 0
    )
    if isinstance(encoding, Categories) and encoding.is_pooled:
        encoding.rare_share = share_of_rare(counts)
    return encoding
