"""Deciding what a training column is, and refusing those that could be two things."""

from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import POOLED_CATEGORIES
from fasttree._inputs.categories import Categories, learn_categories
from fasttree._inputs.columns import CodedColumn, Column, Entries, NumericColumn
from fasttree._inputs.errors import ColumnError, listing
from fasttree._inputs.numbers import first_merged_column
from fasttree._inputs.scales import NUMBERS, NumericEncoding
from fasttree._inputs.text import (
    are_seasons,
    exceptions_to_amounts,
    exceptions_to_numbers,
    exceptions_to_times,
    may_be_quantities,
    parse_number,
)
from fasttree._inputs.values import Kind, kind_of, unusable

Encoding = NumericEncoding | Categories

_DECLARE = "declare it categorical, by its dtype or in categorical_features"

# Text that would make useless categories: how to recognise it, what it is, and how to convert it.
_UNREAD_TEXT = (
    (
        exceptions_to_numbers,
        "numbers",
        "numbers, as pandas.to_numeric(column, errors='coerce') does",
    ),
    (exceptions_to_times, "dates or times", "those, as pandas.to_datetime does given their format"),
    (
        exceptions_to_amounts,
        "amounts",
        "numbers: remove any units, or pass thousands and decimal to pandas.read_csv",
    ),
)


def learn_column(
    column: Column, declared: bool | None, counted: NDArray[np.bool_] | None
) -> tuple[Encoding, NDArray[Any]]:
    """Return a column's encoding and its numbers.

    `declared` says whether it is categorical; None leaves that to its dtype and values.
    """
    if isinstance(column, NumericColumn) and not declared:
        return _measured_scale(column), column.numbers()
    coded = column.coded()
    entries = coded.entries()
    values = [value for value in entries.values() if value is not None]
    if declared is None and (coded.is_categorical or are_seasons(values)):
        declared = True
    if not declared and (times := learn_times(coded, entries)):
        return times
    if declared is None:
        declared = _is_text(values)
    if declared and values:
        return learn_categories(coded, entries, counted)
    scale = _coded_scale(values)
    return scale, scale.encode_entries(coded, entries)


def learn_times(
    column: CodedColumn, entries: Entries
) -> tuple[NumericEncoding, NDArray[Any]] | None:
    """Read a column of ISO 8601 text. Return None for any other."""
    if (times := column.parse_times(entries)) is None:
        return None
    # One value is no evidence of seasons here: a Dask partition may hold only April 2003.
    values = [value for value in entries.values() if value is not None]
    if len(values) > 1 and are_seasons(values):
        return None
    return _measured_scale(times)._replace(parses_text=True), times.numbers()


def merged_values() -> ColumnError:
    return ColumnError(
        "has distinct values that are equal as float64, the type of thresholds. Subtract an "
        "offset, such as its minimum, or convert it with astype(float) to accept that; or if "
        f"they are labels, {_DECLARE}."
    )


def _measured_scale(column: NumericColumn) -> NumericEncoding:
    if column.is_empty():
        return NumericEncoding(Kind.NOTHING)
    if first_merged_column(column.known()[:, np.newaxis]) is not None:
        raise merged_values()
    return NUMBERS if column.kind is Kind.NUMBER else NumericEncoding(column.kind)


def _families(values: list[Any]) -> set[Kind]:
    if set(map(type, values)) == {str}:
        return {Kind.TEXT}
    return {kind.family for kind in set(map(kind_of, values))}


def _is_text(values: list[Any]) -> bool:
    """Say whether distinct values are text, perhaps with numbers among it."""
    if _families(values) - {Kind.NUMBER} != {Kind.TEXT}:
        return False
    if len(values) > POOLED_CATEGORIES and may_be_quantities(values):
        _refuse_quantities(values)
    return True


def _refuse_quantities(values: list[Any]) -> None:
    """As categories they would have no order, and new rows would mostly have new ones."""
    for find_exceptions, what, conversion in _UNREAD_TEXT:
        if (others := find_exceptions(values)) is not None:
            example = next(filterfalse(set(others).__contains__, values))
            apart = f", apart from {listing(sorted(others))}" if others else ""
            raise ColumnError(
                f"is text with {len(values):,} distinct values, all {what} such as {example!r}"
                f"{apart}. If that is what they are, convert it to {conversion}. "
                f"If they are labels, {_DECLARE}."
            )


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and parse_number(value) is None


def _coded_scale(values: list[Any]) -> NumericEncoding:
    """Return the scale of distinct values that are not to be categories."""
    families = _families(values)
    if not families:
        return NumericEncoding(Kind.NOTHING)
    if Kind.OBJECT in families:
        raise unusable(next(value for value in values if kind_of(value) is Kind.OBJECT), _DECLARE)
    if not families <= {Kind.NUMBER, Kind.TEXT}:
        if len(families) == 1:
            return NumericEncoding(families.pop())
        examples = list({kind_of(value).family: value for value in values}.values())
        raise ColumnError(
            f"mixes {' and '.join(sorted(families))}, such as {listing(examples)}. "
            f"Convert it to one type, or {_DECLARE}."
        )
    if words := list(filter(_is_word, values)):
        raise ColumnError(
            f"holds text such as {words[0]!r}, but is not among the categorical_features. "
            "Add it to them, pass categorical_features='from_dtype', or convert it to numbers."
        )
    numbers = {parse_number(value) if isinstance(value, str) else value for value in values}
    if len({NUMBERS.encode_one(number, []) for number in numbers}) < len(numbers):
        raise merged_values()
    if all(isinstance(value, bool) for value in values):
        return NumericEncoding(Kind.BOOLEAN)
    return NumericEncoding(Kind.NUMBER, parses_text=Kind.TEXT in families)
