"""The two forms that a column of any library is read into: coded and numeric."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fasttree._inputs.codes import exact_floats, factorize, used_codes
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.numbers import LARGEST_EXACT_INTEGER, as_numbers
from fasttree._inputs.text import parse_times
from fasttree._inputs.times import array_microseconds
from fasttree._inputs.values import TIME_KINDS, Kind, Time, plain, unusable_value_error

MAX_ROWS_TO_COPY = 2048
"""Up to this many rows, a library copies a frame faster than Python makes views of its columns."""

_MAX_COPIED_PER_USED = 8  # with more columns for each used one, views are faster at any size

ValuesByCode = dict[int, Any]
"""The plain value of each code that occurs in a column. A missing value is None."""


class CodedColumn(NamedTuple):
    """A dictionary-encoded column: a list of values, and each row's index into it.

    The list may have unused, repeated or missing values.
    """

    values: list[Any]
    codes: NDArray[np.signedinteger[Any]]  # -1 is missing
    is_categorical: bool = False  # whether the dtype is categorical, which a string dtype is not
    is_ordered: bool = False

    def values_by_code(self) -> ValuesByCode:
        """Return the plain value of each code that occurs in the column."""
        values = [*self.values, None]
        return {
            code: value if type(value := values[code]) is str else plain(value)
            for code in used_codes(self.codes, len(self.values))
        }

    def recode(self, numbers: dict[int, float], dtype: DTypeLike) -> NDArray[Any]:
        """Replace each row's code by its number. `numbers` must have every code that occurs."""
        codes, replacements = list(numbers), list(numbers.values())
        if codes and codes == replacements and codes[0] >= 0 and codes[-1] < 256:
            # Copy: training reads the codes twice, and the caller could change a view in between.
            return self.codes.astype(np.uint8)
        table = np.zeros(len(self.values) + 1, dtype)
        table[codes] = replacements
        recoded: NDArray[Any] = table.take(self.codes)
        return recoded

    def coded(self) -> CodedColumn:
        return self

    def parse_times(self, values_by_code: ValuesByCode) -> NumericColumn | None:
        """Return the column as times, if its values are all ISO 8601 text of one kind."""
        first = next((value for value in values_by_code.values() if value is not None), None)
        if not isinstance(first, str) or parse_times([first]) is None:
            return None
        texts = {code: value for code, value in values_by_code.items() if value is not None}
        if set(map(type, texts.values())) != {str} or not (found := parse_times([*texts.values()])):
            return None
        by_code = np.zeros(len(self.values) + 1, np.int64)
        is_missing = np.ones(len(by_code), bool)
        codes = np.fromiter(texts, np.intp, len(texts))
        by_code[codes], is_missing[codes] = found[1], False
        missing = is_missing.take(self.codes) if len(texts) < len(values_by_code) else None
        return NumericColumn(by_code.take(self.codes), found[0], missing)


class NumericColumn(NamedTuple):
    """A column of numbers, not yet rounded to float64. Times are given in microseconds."""

    values: NDArray[Any]
    kind: Kind
    missing: NDArray[np.bool_] | None = None  # a mask; NaN in `values` is missing too

    def numbers(self) -> NDArray[Any]:
        """Return the values as the core reads them, without a copy if possible."""
        numbers = as_numbers(self.values, "X")
        return numbers if self.missing is None else np.where(self.missing, np.nan, numbers)

    def non_missing(self) -> NDArray[Any]:
        return self.values if self.missing is None else self.values[~self.missing]

    def is_empty(self) -> bool:
        present = self.non_missing()
        return not len(present) or bool(present[0] != present[0] and np.isnan(present).all())

    def coded(self) -> CodedColumn:
        distinct, codes = np.unique(self.values, return_inverse=True)
        if self.missing is not None:
            codes[self.missing] = -1
        values = distinct.tolist()
        if self.kind in TIME_KINDS:
            values = [Time(self.kind, value) for value in values]
        return CodedColumn(values, codes)


Column = CodedColumn | NumericColumn


def is_faster_to_copy(shape: tuple[int, int], n_used: int) -> bool:
    """Say whether pandas or PyArrow copies a whole frame faster than it views `n_used` columns."""
    return shape[0] <= MAX_ROWS_TO_COPY and shape[1] <= _MAX_COPIED_PER_USED * n_used


def from_array(array: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Column:
    """Read a vector of any dtype. `missing` is allowed only for numbers and booleans."""
    dtype_kind = array.dtype.kind
    if dtype_kind in "biuf":
        kind = Kind.BOOLEAN if dtype_kind == "b" else Kind.NUMBER
        return NumericColumn(
            array, kind, missing if missing is not None and missing.any() else None
        )
    if dtype_kind in "mM":
        return from_times(array, has_zone=False)
    if dtype_kind == "c":
        raise ColumnError(
            "is complex. Complex data not supported: pass its real part or its magnitude."
        )
    return from_objects(array.tolist())


def from_times(times: NDArray[Any], has_zone: bool) -> NumericColumn:
    """Read datetime64 or timedelta64 values. Those that have a time zone are given in UTC."""
    kind = Kind.DURATION if times.dtype.kind == "m" else Kind.INSTANT if has_zone else Kind.DATE
    missing = np.isnat(times)
    return NumericColumn(array_microseconds(times), kind, missing if missing.any() else None)


def from_decimals(rounded: NDArray[np.float64], exact: Callable[[], list[Any]]) -> Column:
    """Read decimals as floats, unless they are so large that distinct integers could collide."""
    is_large = (np.abs(rounded) >= LARGEST_EXACT_INTEGER).any()
    return from_objects(exact()) if is_large else NumericColumn(rounded, Kind.NUMBER)


def from_objects(items: list[Any]) -> Column:
    from decimal import Decimal  # slow to import

    if (numbers := exact_floats(items, {int, Decimal, np.int64, np.int32, np.float32})) is not None:
        return NumericColumn(numbers, Kind.NUMBER)
    try:
        return CodedColumn(*factorize(items))
    except TypeError:
        unhashable = next((item for item in items if not isinstance(item, Hashable)), items[0])
        raise unusable_value_error(unhashable) from None
