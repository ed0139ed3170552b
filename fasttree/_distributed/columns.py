"""Inferring the schema of a table whose partitions may each lack some categories, or all values."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import RARE_ROWS
from fasttree._inputs.categories import Categories, share_of_rare
from fasttree._inputs.columns import CodedColumn, Column
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.inference import Encoding, learn_column, learn_times
from fasttree._inputs.numeric_encoding import NUMBERS, NumericEncoding
from fasttree._inputs.schema import Schema
from fasttree._inputs.values import Kind

_EMPTY = NumericEncoding(Kind.NOTHING)


class CategoryCounts(NamedTuple):
    """The values of a column that may be categorical. Its encoding depends on all partitions."""

    counts: Counter[Any]  # for each value, its number of rows of nonzero weight
    declared: bool | None


ColumnSummary = Encoding | CategoryCounts


@contextmanager
def naming_column(position: int, names: Sequence[Hashable] | None) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise error.with_feature_name(position if names is None else names[position]) from None


def summarize_column(
    column: Column, declared: bool | None, has_weight: NDArray[np.bool_] | None
) -> tuple[ColumnSummary, NDArray[Any] | None]:
    """Return a partition's summary of a column, and the column's numbers if it is ordered."""
    if declared is None and isinstance(column, CodedColumn) and column.is_categorical:
        declared = True
    if not (declared or (declared is None and isinstance(column, CodedColumn))):
        return learn_column(column, declared, has_weight)
    coded = column.coded()
    entries = coded.values_by_code()
    if not declared and (times := learn_times(coded, entries)):
        return times
    entries = {code: value for code, value in entries.items() if value is not None}
    if coded.is_ordered or not (declared or any(isinstance(v, str) for v in entries.values())):
        return learn_column(coded, declared, has_weight)
    codes = coded.codes if has_weight is None else coded.codes[has_weight]
    rows = np.bincount(codes.astype(np.intp) + 1, minlength=len(coded.values) + 1)[1:].tolist()
    counts: Counter[Any] = Counter()
    for code, value in entries.items():
        counts[value] += rows[code]
    return CategoryCounts(counts, declared) if counts else _EMPTY, None


def merge_column_summaries(column_summaries: Sequence[ColumnSummary]) -> ColumnSummary:
    first, *others = [each for each in column_summaries if each != _EMPTY] or [_EMPTY]
    for other in others:
        if isinstance(first, CategoryCounts) and isinstance(other, CategoryCounts):
            counts = first.counts.copy()
            counts.update(other.counts)
            first = CategoryCounts(counts, first.declared or other.declared)
        elif isinstance(first, Categories) and isinstance(other, Categories):
            if first.values != other.values:
                raise ColumnError(
                    "is ordered, but its partitions list different categories. Give them one dtype."
                )
        elif _family(first) is not _family(other):
            kinds = " and ".join(sorted({_family(first), _family(other)}))
            raise ColumnError(
                f"holds {kinds} in different partitions. Give them one dtype, or if the values are "
                "labels, name it in categorical_features."
            )
        elif (
            isinstance(first, NumericEncoding)
            and isinstance(other, NumericEncoding)
            and first != other
        ):
            first = NumericEncoding(_family(first), first.parses_text or other.parses_text)
    return first


def _family(column_summary: ColumnSummary) -> Kind:
    if isinstance(column_summary, NumericEncoding):
        return column_summary.kind.family
    return Kind.TEXT if isinstance(column_summary, CategoryCounts) else Kind.OBJECT


def schema_of(
    column_summaries: Sequence[ColumnSummary], names: tuple[Hashable, ...] | None
) -> Schema:
    encodings = {}
    for position, column_summary in enumerate(column_summaries):
        with naming_column(position, names):
            encoding = (
                _learn_categories(column_summary)
                if isinstance(column_summary, CategoryCounts)
                else column_summary
            )
        if encoding != NUMBERS:
            encodings[position] = encoding
    return Schema(len(column_summaries), names, encodings)


def _learn_categories(categories: CategoryCounts) -> Encoding:
    """Infer an encoding from a few rows per category, enough to find rare and zero-weight ones."""
    counts = np.array(list(categories.counts.values()))
    codes = np.arange(len(counts)).repeat(counts.clip(1, RARE_ROWS))
    encoding, _ = learn_column(
        CodedColumn(list(categories.counts), codes), categories.declared, counts[codes] > 0
    )
    if isinstance(encoding, Categories) and encoding.is_pooled:
        encoding.rare_share = share_of_rare(counts)
    return encoding
