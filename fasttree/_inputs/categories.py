"""The encoding of categorical columns.

Categories are matched by value, never by the codes of a data frame library.
"""

import math
from collections.abc import Collection, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import POOLED_CATEGORIES, RARE_ROWS
from fasttree._inputs.codes import used_codes
from fasttree._inputs.columns import CodedColumn, Column, ValuesByCode
from fasttree._inputs.errors import UnseenCategoryWarning, format_values, warn
from fasttree._inputs.numeric_encoding import changed_kind_error
from fasttree._inputs.values import Kind, kind_of, plain

_EXACT_IN_FLOAT32 = 2**24
_SIGNIFICANCE = 1e-3  # of the test that a pooled column has too many unseen categories


class Categories:
    """The categories of one column. A category's code is its index in `values`."""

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
        # Training pooled the rare categories, so an unseen category counts as one more rare one.
        self.is_pooled = is_pooled
        # Categories found only in rows of zero weight. They are encoded as unseen, without warning.
        self.weightless = weightless
        self.rare_share = rare_share  # the share of training rows in rare categories, if pooled

    @property
    def new_code(self) -> float:
        """The code of an unseen category: one past the last if pooled, and otherwise NaN."""
        return len(self.values) if self.is_pooled else math.nan

    @cached_property
    def codes(self) -> dict[Any, float]:
        return dict.fromkeys(self.weightless, self.new_code) | _codes_by_value(self.values)

    @cached_property
    def families(self) -> set[Kind]:
        return {kind_of(value).family for value in self.codes}

    def encode(self, column: Column, unseen: list[Any]) -> NDArray[Any]:
        """Return the code of each row, and add any unseen categories to `unseen`."""
        coded = column.coded()
        codes = {
            code: self.encode_one(value, unseen) for code, value in coded.values_by_code().items()
        }
        return _recode(coded, codes, len(self.values))

    def count_unseen_rows(self, column: Column, numbers: NDArray[Any], has_unseen: bool) -> int:
        """Count the rows whose category is not in `values`. `numbers` is the encoded column."""
        if self.is_pooled:
            return int(np.count_nonzero(numbers == self.new_code))
        if not (has_unseen or self.weightless):
            return 0
        coded, known = column.coded(), {None, *self.values}
        is_new = {code: float(value not in known) for code, value in coded.values_by_code().items()}
        return int(np.count_nonzero(coded.recode(is_new, np.uint8)))

    def encode_one(self, value: Any, unseen: list[Any]) -> float:
        """Return the code of a plain value, and add the value to `unseen` if fit did not see it."""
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
        """Warn or raise as `on_unseen` says. `codes` has the codes of all the column's rows."""
        if on_unseen == "ignore":
            return
        found = (
            f"Feature {name!r} of X has categories that fit did not see: {format_values(unseen)}."
        )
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
            found += (
                f" They make up {100 * share:.3g}% of its values, but only "
                f"{100 * self.rare_share:.2g}% of its training values were in rare categories."
            )
        warn(
            f"{found} They are treated as {treatment}. Set on_unseen='ignore' to silence this.",
            UnseenCategoryWarning,
        )


def _is_far_above(share: float, expected: float, n_rows: int) -> bool:
    """Say whether a share of `n_rows` rows is far above the expected one, beyond chance."""
    if share <= expected + min(expected + 0.05, 0.25):
        return False
    divergence = share * math.log(share / expected)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - expected))
    return math.exp(-n_rows * divergence) < _SIGNIFICANCE  # the Chernoff bound


def learn_categories(
    column: CodedColumn, values_by_code: ValuesByCode, has_weight: NDArray[np.bool_] | None
) -> tuple[Categories, NDArray[Any]]:
    """Return a training column's categories, and the code of each row.

    `has_weight` marks the rows with a positive sample weight, and is None if all have one.
    """
    if column.is_ordered:  # keep the categories that no training row has, since they have a rank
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
    """Sort by kind and then by value. Arbitrary objects may have no order, so use their repr."""
    if set(map(type, values)) <= {str}:
        return sorted(values)

    def key(value: Any) -> tuple[Kind, Any]:
        family = kind_of(value).family
        return family, repr(value) if family is Kind.OBJECT else value

    return sorted(values, key=key)


def _recode(column: CodedColumn, codes: dict[int, float], n_categories: int) -> NDArray[Any]:
    """Return each row's code, as a float only if some are NaN."""
    if math.isnan(sum(codes.values())):
        return column.recode(codes, np.float32 if n_categories < _EXACT_IN_FLOAT32 else np.float64)
    return column.recode(codes, np.uint8 if n_categories < 256 else np.int32)


def _rare_share(codes: NDArray[Any], has_weight: NDArray[np.bool_] | None) -> float:
    """Return the share of the non-missing rows that are in rare categories."""
    if has_weight is not None:
        codes = codes[has_weight]
    if codes.dtype.kind == "f":
        codes = codes[~np.isnan(codes)].astype(np.intp)
    return share_of_rare(np.bincount(codes))


def share_of_rare(counts: NDArray[Any]) -> float:
    """Return the share of rows in rare categories, given the row count of each category."""
    return float(counts[counts < RARE_ROWS].sum() / counts.sum())
