"""Inferring the encoding of a training column, and refusing ambiguous columns."""

from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import POOLED_CATEGORIES
from fasttree._inputs.categories import Categories, learn_categories
from fasttree._inputs.codes import used_codes
from fasttree._inputs.columns import CodedColumn, Column, NumericColumn, ValuesByCode
from fasttree._inputs.errors import ColumnError, format_values
from fasttree._inputs.numbers import first_collision_column
from fasttree._inputs.numeric_encoding import NUMBERS, NumericEncoding
from fasttree._inputs.text import (
    are_seasons,
    find_non_amounts,
    find_non_numbers,
    find_non_times,
    may_be_quantities,
    may_be_time,
    parse_number,
)
from fasttree._inputs.values import Kind, kind_of, unusable_value_error

Encoding = NumericEncoding | Categories

_DECLARE = "declare it categorical with its dtype or with categorical_features"

# Text that would make useless categories: the function that recognises it, and for the message,
# what it is and how to convert it.
_REFUSED_TEXT = (
    (find_non_numbers, "numbers", "with pandas.to_numeric(column, errors='coerce')"),
    (find_non_times, "dates or times", "with pandas.to_datetime or pandas.to_timedelta"),
    (
        find_non_amounts,
        "amounts",
        "to numbers: remove any units, or pass thousands and decimal to pandas.read_csv",
    ),
)


def learn_column(
    column: Column, declared: bool | None, has_weight: NDArray[np.bool_] | None
) -> tuple[Encoding, NDArray[Any]]:
    """Return a training column's encoding and its encoded values.

    `declared` says whether the user made it categorical. None leaves that to its dtype and values.
    `has_weight` marks the rows with a positive sample weight, and is None if all have one.
    """
    if isinstance(column, NumericColumn) and not declared:
        return _encoding_of_numeric_column(column), column.numbers()
    coded = column.coded()
    if declared is not False and has_weight is None and _has_final_codes(coded):
        return Categories(coded.values), coded.codes.astype(np.uint8)
    values_by_code = coded.values_by_code()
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
    """Encode a column of ISO 8601 text as times. Return None for any other column."""
    if (times := column.parse_times(values_by_code)) is None:
        return None
    # One value is no evidence of seasons here: a Dask partition may hold only April 2003.
    values = [value for value in values_by_code.values() if value is not None]
    if len(values) > 1 and are_seasons(values):
        return None
    return _encoding_of_numeric_column(times)._replace(parses_text=True), times.numbers()


def collision_error() -> ColumnError:
    """Return the error for distinct values that become equal as float64."""
    return ColumnError(
        "has distinct values that are equal as float64, so no threshold can separate them. To keep "
        "them apart, subtract an offset such as the minimum. To accept the rounding, convert it "
        f"with astype(float). If the values are labels, {_DECLARE}."
    )


def _has_final_codes(column: CodedColumn) -> bool:
    """Say whether a column is already as `learn_categories` would leave it, as most text is.

    Its values are then a few labels in order, which all occur, and none is missing.
    """
    values = column.values
    return (
        len(values) <= POOLED_CATEGORIES
        and not column.is_ordered
        and set(map(type, values)) == {str}
        and not may_be_time(values[-1])
        and sorted(set(values)) == values
        and used_codes(column.codes, len(values)) == list(range(len(values)))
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
    """Say whether distinct values are text, possibly mixed with numbers.

    Raise if the text spells quantities.
    """
    if _families(values) - {Kind.NUMBER} != {Kind.TEXT}:
        return False
    if len(values) > POOLED_CATEGORIES and may_be_quantities(values):
        _refuse_quantities(values)
    return True


def _refuse_quantities(values: list[Any]) -> None:
    """Raise if nearly all values spell numbers, dates or amounts.

    As categories they would lose their order, and most new rows would have unseen ones.
    """
    for find_others, what, conversion in _REFUSED_TEXT:
        if (others := find_others(values)) is not None:
            example = next(filterfalse(set(others).__contains__, values))
            apart = f", apart from {format_values(sorted(others))}" if others else ""
            raise ColumnError(
                f"is text, but its {len(values):,} distinct values look like {what} such as "
                f"{example!r}{apart}. As categories they would lose their order. If they are "
                f"{what}, convert it {conversion}. If they are labels, {_DECLARE}."
            )


def _is_non_numeric_text(value: Any) -> bool:
    return isinstance(value, str) and parse_number(value) is None


def _numeric_encoding_of_values(values: list[Any]) -> NumericEncoding:
    """Return the encoding of a column that is not categorical, given its distinct values."""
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
            f"mixes {' and '.join(sorted(families))}, such as {format_values(examples)}. "
            f"Convert it to one type, or {_DECLARE}."
        )
    if texts := list(filter(_is_non_numeric_text, values)):
        raise ColumnError(
            f"holds text such as {texts[0]!r}, but is not listed in categorical_features. Add it "
            "to that list, pass categorical_features='from_dtype', or convert it to numbers."
        )
    numbers = {parse_number(value) if isinstance(value, str) else value for value in values}
    if len({NUMBERS.encode_one(number, []) for number in numbers}) < len(numbers):
        raise collision_error()
    if all(isinstance(value, bool) for value in values):
        return NumericEncoding(Kind.BOOLEAN)
    return NumericEncoding(Kind.NUMBER, parses_text=Kind.TEXT in families)
