"""Deciding what a training column is, and refusing those that could be two things."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import POOLED_LEVELS
from fasttree._inputs.categories import Categories, learn_categories
from fasttree._inputs.columns import Column, Measured
from fasttree._inputs.errors import ColumnError, listing
from fasttree._inputs.numbers import first_merged_column
from fasttree._inputs.scales import NUMBERS, Scale
from fasttree._inputs.values import Kind, kind_of, parse_number, unusable

Encoding = Scale | Categories

_ODD_SHARE = 0.1  # with no more of its levels than this being words, text is "nearly all numbers"

_DECLARE = "declare it categorical, by its dtype or in categorical_features"


def learn_column(
    column: Column, declared: bool | None, counted: NDArray[np.bool_] | None
) -> tuple[Encoding, NDArray[Any]]:
    """Return a column's encoding and its numbers.

    `declared` says whether it is categorical; None leaves that to its dtype and values.
    """
    if isinstance(column, Measured) and not declared:
        return _measured_scale(column), column.numbers()
    coded = column.coded()
    entries = coded.entries()
    values = [value for value in entries.values() if value is not None]
    if declared is None:
        declared = coded.is_categorical or _is_text(values)
    if declared and values:
        return learn_categories(coded, entries, counted)
    scale = _coded_scale(values)
    return scale, scale.encode_entries(coded, entries)


def merged_values() -> ColumnError:
    return ColumnError(
        "has distinct values that are equal as float64, the type of thresholds. Subtract an "
        "offset, such as its minimum, or convert it with astype(float) to accept that; or if "
        f"they are labels, {_DECLARE}."
    )


def _measured_scale(column: Measured) -> Scale:
    if column.is_empty():
        return Scale(Kind.NOTHING)
    if first_merged_column(column.known()[:, np.newaxis]) is not None:
        raise merged_values()
    return NUMBERS if column.kind is Kind.NUMBER else Scale(column.kind)


def _families(values: list[Any]) -> set[Kind]:
    if set(map(type, values)) == {str}:
        return {Kind.TEXT}
    return {kind.family for kind in set(map(kind_of, values))}


def _is_text(values: list[Any]) -> bool:
    """Say whether distinct values are text, perhaps with numbers among it."""
    if _families(values) - {Kind.NUMBER} != {Kind.TEXT}:
        return False
    if len(values) <= POOLED_LEVELS:
        return True
    words = []
    for value in values:
        if _is_word(value):
            words.append(value)
            if len(words) > _ODD_SHARE * len(values):
                return True
    odd = f" apart from {listing(sorted(words))}" if words else ""
    raise ColumnError(
        f"is text with {len(values):,} distinct values, all numbers{odd}. If they are amounts, "
        "convert it to numbers, as pandas.to_numeric(column, errors='coerce') does. "
        f"If they are labels, {_DECLARE}."
    )


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and parse_number(value) is None


def _coded_scale(values: list[Any]) -> Scale:
    """Return the scale of distinct values that are not to be categories."""
    families = _families(values)
    if not families:
        return Scale(Kind.NOTHING)
    if Kind.OBJECT in families:
        raise unusable(next(value for value in values if kind_of(value) is Kind.OBJECT), _DECLARE)
    if not families <= {Kind.NUMBER, Kind.TEXT}:
        if len(families) == 1:
            return Scale(families.pop())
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
        return Scale(Kind.BOOLEAN)
    return Scale(Kind.NUMBER, parses_text=Kind.TEXT in families)
