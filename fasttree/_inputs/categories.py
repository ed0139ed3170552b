"""Columns of categories, which are matched by value and never by a library's codes."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import POOLED_LEVELS, RARE_ROWS
from fasttree._inputs.codes import used_codes
from fasttree._inputs.columns import Coded, Column, Entries
from fasttree._inputs.scales import changed_kind
from fasttree._inputs.values import Kind, kind_of, plain

_EXACT_IN_FLOAT32 = 2**24


class Categories:
    """The levels of a column. A level's code is its place among them."""

    takes_numbers = False

    def __init__(
        self,
        levels: list[Any],
        is_ordered: bool = False,
        is_pooled: bool = False,
        weightless: Collection[Any] = (),
    ) -> None:
        self.levels = levels
        self.is_ordered = is_ordered
        self.is_pooled = is_pooled  # so a new level is one more rare one
        self.weightless = weightless  # new to the tree, but no surprise to the user

    @property
    def new_code(self) -> float:
        return len(self.levels) if self.is_pooled else math.nan

    @cached_property
    def codes(self) -> dict[Any, float]:
        return dict.fromkeys(self.weightless, self.new_code) | _places(self.levels)

    @cached_property
    def families(self) -> set[Kind]:
        return {kind_of(level).family for level in self.codes}

    def encode(self, column: Column, unseen: list[Any]) -> NDArray[Any]:
        coded = column.coded()
        codes = {code: self.encode_one(value, unseen) for code, value in coded.entries().items()}
        return _recode(coded, codes, len(self.levels))

    def count_new(self, column: Column, numbers: NDArray[Any], has_unseen: bool) -> int:
        """Count the rows of an encoded column whose level is not among these."""
        if self.is_pooled:
            return int(np.count_nonzero(numbers == self.new_code))
        if not (has_unseen or self.weightless):
            return 0
        coded, known = column.coded(), {None, *self.levels}
        is_new = {code: float(value not in known) for code, value in coded.entries().items()}
        return int(np.count_nonzero(coded.recode(is_new, np.uint8)))

    def encode_one(self, value: Any, unseen: list[Any]) -> float:
        """Return the code for a plain value, and add it to `unseen` if the user should know."""
        if (code := self.codes.get(value)) is not None:
            return code
        if value is None:
            return math.nan
        if kind_of(value).family not in self.families:
            raise changed_kind(value, " and ".join(sorted(self.families)))
        if not self.is_pooled:
            unseen.append(value)
        return self.new_code


def learn_categories(
    column: Coded, entries: Entries, counted: NDArray[np.bool_] | None
) -> tuple[Categories, NDArray[Any]]:
    """Return a training column's levels and codes. Only `counted` rows have any weight."""
    if column.is_ordered:  # a level that these rows lack still has its rank
        ranked = [level for level in dict.fromkeys(map(plain, column.values)) if level is not None]
        categories = Categories(ranked, is_ordered=True)
        return categories, categories.encode(column, [])

    present = set(entries.values())
    weightless: set[Any] = set()
    if counted is not None:
        weighed = {entries[code] for code in used_codes(column.codes[counted], len(column.values))}
        present, weightless = weighed, present - weighed - {None}
    levels = _sorted(present - {None})
    places = _places(levels)
    numbers = {code: places.get(value, math.nan) for code, value in entries.items()}
    codes = _recode(column, numbers, len(levels))
    is_pooled = len(levels) > POOLED_LEVELS and _has_rare_level(codes, counted)
    return Categories(levels, False, is_pooled, _sorted(weightless)), codes


def _places(levels: list[Any]) -> dict[Any, float]:
    return dict(zip(levels, range(len(levels)), strict=True))


def _sorted(levels: set[Any]) -> list[Any]:
    """Sort by kind and then by value. Other objects may have no order, so go by their text."""
    if set(map(type, levels)) <= {str}:
        return sorted(levels)

    def key(level: Any) -> tuple[Kind, Any]:
        family = kind_of(level).family
        return family, repr(level) if family is Kind.OBJECT else level

    return sorted(levels, key=key)


def _recode(column: Coded, codes: dict[int, float], n_levels: int) -> NDArray[Any]:
    if math.isnan(sum(codes.values())):
        return column.recode(codes, np.float32 if n_levels < _EXACT_IN_FLOAT32 else np.float64)
    return column.recode(codes, np.uint8 if n_levels < 256 else np.int32)


def _has_rare_level(codes: NDArray[Any], counted: NDArray[np.bool_] | None) -> bool:
    if counted is not None:
        codes = codes[counted]
    if codes.dtype.kind == "f":
        codes = codes[~np.isnan(codes)].astype(np.intp)
    return bool(np.bincount(codes).min() < RARE_ROWS)
