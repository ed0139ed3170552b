"""Deciding what a training column is, and refusing those that could be two things."""

from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import POOLED_CATEGORIES
from fasttree._inputs.categories import Categories, learn_categories
from fasttree._inputs.columns import CodedColumn, Column, NumericColumn, ValuesByCode
from fasttree._inputs.errors import ColumnError, listing
from fasttree._inputs.numbers import first_collision_column
from fasttree._inputs.scales import NUMBERS, NumericEncoding
from fasttree._inputs.text import (
    are_seasons,
    find_non_amounts,
    find_non_numbers,
    find_non_times,
    may_be_quantities,
    parse_number,
)
from fasttree._inputs.values import Kind, kind_of, unusable_value_error

Encoding = NumericEncoding | Categories

_DECLARE = "declare it categorical, by its dtype or in categorical_features"

# Text that would make useless categories: how to recognise it, what it is, and how to convert it.
_REFUSED_TEXT = (
    (
        find_non_numbers,
        "numbers",
        "numbers, as pandas.to_numeric(column, errors='coerce') does",
    ),
    (find_non_times, "dates or times", "those, as pandas.to_datetime does given their format"),
    (
        find_non_amounts,
        "amounts",
        "numbers: remove any units, or pass thousands and decimal to pandas.read_csv",
    ),
)


def learn_column(
    column: Column, declared: bool | None, has_weight: NDArray[np.bool_] | None
) -> tuple[Encoding, NDArray[Any]]:
    """Return a column's encoding and its numbers.

    `declared` says whether it is categorical; None leaves that to its dtype and values.
    """
    if isinstance(column, NumericColumn) and not declared:
        return _encoding_of_numeric_column(column), column.numbers()
    coded = column.coded()
    values_by_code = coded.entries()
    values = [value for value in values_by_code.values() if value is not None]
    if declared is None and (coded.is_categorical or are_seasons(values)):
        declared = True
    if not declared and (times := learn_times(coded, values_by_code)):
        return times
    if declared is None:
        declared = _is_text(values)
    if declared and values:
        return learn_categories(coded, values_by_code, has_weight)
    encoding = _numeric_encoding_of_values(values)
    return encoding, encoding.encode_coded(coded, values_by_code)


def learn_times(
    column: CodedColumn, values_by_code: ValuesByCode
) -> tuple[NumericEncoding, NDArray[Any]] | None:
    """Read a column of ISO 8601 text. Return None for any other."""
    if (times := column.parse_times(values_by_code)) is None:
        return None
    # One value is no evidence of seasons here: a Dask partition may hold only April 2003.
    values = [value for value in values_by_code.values() if value is not None]
    if len(values) > 1 and are_seasons(values):
        return None
    return _encoding_of_numeric_column(times)._replace(parses_text=True), times.numbers()


def collision_error() -> ColumnError:
    return ColumnError(
        "has distinct values that are equal as float64, the type of thresholds. Subtract an "
        "offset, such as its minimum, or convert it with astype(float) to accept that; or if "
        f"they are labels, {_DECLARE}."
    )


def _encoding_of_numeric_column(column: NumericColumn) -> NumericEncoding:
    if column.is_empty():
        return NumericEncoding(Kind.NOTHING)
    if first_collision_column(column.non_missing()[:, np.newaxis]) is not None:
        raise collision_error()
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
    for find_others, what, conversion in _REFUSED_TEXT:
        if (others := find_others(values)) is not None:
            example = next(filterfalse(set(others).__contains__, values))
            apart = f", apart from {listing(sorted(others))}" if others else ""
            raise ColumnError(
                f"is text with {len(values):,} distinct values, all {what} such as {example!r}"
                f"{apart}. If that is what they are, convert it to {conversion}. "
                f"If they are labels, {_DECLARE}."
            )


def _is_non_numeric_text(value: Any) -> bool:
    return isinstance(value, str) and parse_number(value) is None


def _numeric_encoding_of_values(values: list[Any]) -> NumericEncoding:
    """Return the scale of distinct values that are not to be categories."""
    families = _families(values)
    if not families:
        return NumericEncoding(Kind.NOTHING)
    if Kind.OBJECT in families:
        raise unusable_value_error(
            next(value for value in values if kind_of(value) is Kind.OBJECT), _DECLARE
        )
    if not families <= {Kind.NUMBER, Kind.TEXT}:
        if len(families) == 1:
            return NumericEncoding(families.pop())
        examples = list({kind_of(value).family: value for value in values}.values())
        raise ColumnError(
            f"mixes {' and '.join(sorted(families))}, such as {listing(examples)}. "
            f"Convert it to one type, or {_DECLARE}."
        )
    if texts := list(filter(_is_non_numeric_text, values)):
        raise ColumnError(
            f"holds text such as {texts[0]!r}, but is not among the categorical_features. "
            "Add it to them, pass categorical_features='from_dtype', or convert it to numbers."
        )
    numbers = {parse_number(value) if isinstance(value, str) else value for value in values}
    if len({NUMBERS.encode_one(number, []) for number in numbers}) < len(numbers):
        raise collision_error()
    if all(isinstance(value, bool) for value in values):
        return NumericEncoding(Kind.BOOLEAN)
    return NumericEncoding(Kind.NUMBER, parses_text=Kind.TEXT in families)
