"""Columns of categories, which are matched by value and never by a library's codes."""

import math
from collections.abc import Collection, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import POOLED_CATEGORIES, RARE_ROWS
from fasttree._inputs.codes import used_codes
from fasttree._inputs.columns import CodedColumn, Column, ValuesByCode
from fasttree._inputs.errors import UnseenCategoryWarning, listing, warn
from fasttree._inputs.scales import changed_kind_error
from fasttree._inputs.values import Kind, kind_of, plain

_EXACT_IN_FLOAT32 = 2**24
_SIGNIFICANCE = 1e-3  # a chance below which new categories are not put down to luck


class Categories:
    """The levels of a column. A level's code is its place among them."""

    takes_numbers = False

    def __init__(
        self,
        values: list[Any],
        is_ordered: bool = False,
        is_pooled: bool = False,
        weightless: Collection[Any] = (),
        rare_share: float = 1.0,
    ) -> None:
        self.values = values
        self.is_ordered = is_ordered
        self.is_pooled = is_pooled  # so a new level is one more rare one
        self.weightless = weightless  # new to the tree, but no surprise to the user
        self.rare_share = rare_share  # of the training rows, if it is pooled

    @property
    def new_code(self) -> float:
        return len(self.values) if self.is_pooled else math.nan

    @cached_property
    def codes(self) -> dict[Any, float]:
        return dict.fromkeys(self.weightless, self.new_code) | _codes_by_value(self.values)

    @cached_property
    def families(self) -> set[Kind]:
        return {kind_of(value).family for value in self.codes}

    def encode(self, column: Column, unseen: list[Any]) -> NDArray[Any]:
        coded = column.coded()
        codes = {code: self.encode_one(value, unseen) for code, value in coded.entries().items()}
        return _recode(coded, codes, len(self.values))

    def count_unseen_rows(self, column: Column, numbers: NDArray[Any], has_unseen: bool) -> int:
        """Count the rows of an encoded column whose level is not among these."""
        if self.is_pooled:
            return int(np.count_nonzero(numbers == self.new_code))
        if not (has_unseen or self.weightless):
            return 0
        coded, known = column.coded(), {None, *self.values}
        is_new = {code: float(value not in known) for code, value in coded.entries().items()}
        return int(np.count_nonzero(coded.recode(is_new, np.uint8)))

    def encode_one(self, value: Any, unseen: list[Any]) -> float:
        """Return the code for a plain value, and add it to `unseen` if the user should know."""
        if (code := self.codes.get(value)) is not None:
            return code
        if value is None:
            return math.nan
        if kind_of(value).family not in self.families:
            raise changed_kind_error(value, " and ".join(sorted(self.families)))
        unseen.append(value)
        return self.new_code

    def report_unseen(
        self, name: Hashable, unseen: list[Any], codes: NDArray[Any], on_unseen: str
    ) -> None:
        """Warn or raise, given a column's new categories and the codes of all its rows."""
        if on_unseen == "ignore":
            return
        found = f"Column {name!r} of X has categories that fit did not see: {listing(unseen)}."
        treatment = "rare categories" if self.is_pooled else "missing"
        if on_unseen != "warn":
            raise ValueError(
                f"{found} Set on_unseen to 'warn' or 'ignore' to treat them as {treatment}."
            )
        if self.is_pooled:
            n_known = int(np.count_nonzero(codes >= 0))
            share = int(np.count_nonzero(codes == self.new_code)) / n_known
            if not _is_far_above(share, self.rare_share, n_known):
                return
            found += f" That is {share:.0%} of its values, where {self.rare_share:.2%} were rare."
        warn(
            f"{found} They are treated as {treatment}; on_unseen='ignore' does so quietly.",
            UnseenCategoryWarning,
        )


def _is_far_above(share: float, expected: float, n_rows: int) -> bool:
    """Say whether a share of some rows exceeds the expected one by much, and not by chance."""
    if share <= expected + min(expected + 0.05, 0.25):
        return False
    divergence = share * math.log(share / expected)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - expected))
    return math.exp(-n_rows * divergence) < _SIGNIFICANCE  # Chernoff's bound on that chance


def learn_categories(
    column: CodedColumn, values_by_code: ValuesByCode, has_weight: NDArray[np.bool_] | None
) -> tuple[Categories, NDArray[Any]]:
    """Return a training column's levels and codes. Only `has_weight` rows have any weight."""
    if column.is_ordered:  # a level that these rows lack still has its rank
        ranked = [value for value in dict.fromkeys(map(plain, column.values)) if value is not None]
        categories = Categories(ranked, is_ordered=True)
        return categories, categories.encode(column, [])

    present = set(values_by_code.values())
    weightless: set[Any] = set()
    if has_weight is not None:
        weighted = {
            values_by_code[code]
            for code in used_codes(column.codes[has_weight], len(column.values))
        }
        present, weightless = weighted, present - weighted - {None}
    values = _sorted(present - {None})
    codes_by_value = _codes_by_value(values)
    numbers = {code: codes_by_value.get(value, math.nan) for code, value in values_by_code.items()}
    codes = _recode(column, numbers, len(values))
    rare_share = _rare_share(codes, has_weight) if len(values) > POOLED_CATEGORIES else 0.0
    return Categories(values, False, rare_share > 0, _sorted(weightless), rare_share), codes


def _codes_by_value(values: list[Any]) -> dict[Any, float]:
    return dict(zip(values, range(len(values)), strict=True))


def _sorted(values: set[Any]) -> list[Any]:
    """Sort by kind and then by value. Other objects may have no order, so go by their text."""
    if set(map(type, values)) <= {str}:
        return sorted(values)

    def key(value: Any) -> tuple[Kind, Any]:
        family = kind_of(value).family
        return family, repr(value) if family is Kind.OBJECT else value

    return sorted(values, key=key)


def _recode(column: CodedColumn, codes: dict[int, float], n_categories: int) -> NDArray[Any]:
    if math.isnan(sum(codes.values())):
        return column.recode(codes, np.float32 if n_categories < _EXACT_IN_FLOAT32 else np.float64)
    return column.recode(codes, np.uint8 if n_categories < 256 else np.int32)


def _rare_share(codes: NDArray[Any], has_weight: NDArray[np.bool_] | None) -> float:
    """Return the share of the rows with a value whose category is rare."""
    if has_weight is not None:
        codes = codes[has_weight]
    if codes.dtype.kind == "f":
        codes = codes[~np.isnan(codes)].astype(np.intp)
    return share_of_rare(np.bincount(codes))


def share_of_rare(counts: NDArray[Any]) -> float:
    """Take the number of rows in each category."""
    return float(counts[counts < RARE_ROWS].sum() / counts.sum())
