"""The two forms in which a column is read, whichever library holds it."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fasttree._inputs.codes import exact_floats, factorize, used_codes
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.numbers import LARGEST_EXACT_INTEGER, as_numbers
from fasttree._inputs.text import parse_times
from fasttree._inputs.times import array_microseconds
from fasttree._inputs.values import TIME_KINDS, Kind, Time, plain, unusable

SHORT_ROWS = 2048
"""A column of so few is copied by its library sooner than Python can make a view of it."""

Entries = dict[int, Any]
"""The plain value of each code that a column uses; None where that is missing."""


class CodedColumn(NamedTuple):
    """A list of values, and each row's place in it. Values may be unused, repeated or missing."""

    values: list[Any]
    codes: NDArray[np.signedinteger[Any]]  # -1 is missing
    is_categorical: bool = False  # by its dtype, as plain text is not
    is_ordered: bool = False

    def entries(self) -> Entries:
        values = [*self.values, None]
        return {
            code: value if type(value := values[code]) is str else plain(value)
            for code in used_codes(self.codes, len(self.values))
        }

    def recode(self, numbers: dict[int, float], dtype: DTypeLike) -> NDArray[Any]:
        """Return each row's number, given one for each code in use."""
        codes, replacements = list(numbers), list(numbers.values())
        if codes == replacements and self.codes.itemsize == 1 and codes[0] >= 0:
            return self.codes.astype(np.uint8)  # not a view: a fit reads levels twice
        table = np.zeros(len(self.values) + 1, dtype)
        table[codes] = replacements
        recoded: NDArray[Any] = table.take(self.codes)
        return recoded

    def coded(self) -> CodedColumn:
        return self

    def parse_times(self, entries: Entries) -> NumericColumn | None:
        """Return the column as times, if its values are all ISO 8601 text of one kind."""
        first = next((value for value in entries.values() if value is not None), None)
        if not isinstance(first, str) or parse_times([first]) is None:
            return None
        texts = {code: value for code, value in entries.items() if value is not None}
        if set(map(type, texts.values())) != {str} or not (found := parse_times([*texts.values()])):
            return None
        by_code = np.zeros(len(self.values) + 1, np.int64)
        is_missing = np.ones(len(by_code), bool)
        codes = np.fromiter(texts, np.intp, len(texts))
        by_code[codes], is_missing[codes] = found[1], False
        holes = is_missing.take(self.codes) if len(texts) < len(entries) else None
        return NumericColumn(by_code.take(self.codes), found[0], holes)


class NumericColumn(NamedTuple):
    """A number for each row, still exact. Times are microseconds."""

    values: NDArray[Any]
    kind: Kind
    holes: NDArray[np.bool_] | None = None  # beside any NaN

    def numbers(self) -> NDArray[Any]:
        """Return what the core reads, sharing memory where it can."""
        numbers = as_numbers(self.values, "X")
        return numbers if self.holes is None else np.where(self.holes, np.nan, numbers)

    def known(self) -> NDArray[Any]:
        return self.values if self.holes is None else self.values[~self.holes]

    def is_empty(self) -> bool:
        known = self.known()
        return not len(known) or bool(known[0] != known[0] and np.isnan(known).all())

    def coded(self) -> CodedColumn:
        distinct, codes = np.unique(self.values, return_inverse=True)
        if self.holes is not None:
            codes[self.holes] = -1
        values = distinct.tolist()
        if self.kind in TIME_KINDS:
            values = [Time(self.kind, value) for value in values]
        return CodedColumn(values, codes)


Column = CodedColumn | NumericColumn


def from_array(array: NDArray[Any], holes: NDArray[np.bool_] | None = None) -> Column:
    """Read a vector of any dtype. Only one of numbers or booleans may come with `holes`."""
    letter = array.dtype.kind
    if letter in "biuf":
        kind = Kind.BOOLEAN if letter == "b" else Kind.NUMBER
        return NumericColumn(array, kind, holes if holes is not None and holes.any() else None)
    if letter in "mM":
        return from_times(array, has_zone=False)
    if letter == "c":
        raise ColumnError("is complex. Complex data not supported: pass its real part or size.")
    return from_objects(array.tolist())


def from_times(times: NDArray[Any], has_zone: bool) -> NumericColumn:
    """Read datetime64 or timedelta64 values. Those that have a time zone are given in UTC."""
    kind = Kind.DURATION if times.dtype.kind == "m" else Kind.INSTANT if has_zone else Kind.DATE
    holes = np.isnat(times)
    return NumericColumn(array_microseconds(times), kind, holes if holes.any() else None)


def from_decimals(rounded: NDArray[np.float64], exact: Callable[[], list[Any]]) -> Column:
    """Take the floats, unless they are so large that whole numbers could have merged."""
    is_large = (np.abs(rounded) >= LARGEST_EXACT_INTEGER).any()
    return from_objects(exact()) if is_large else NumericColumn(rounded, Kind.NUMBER)


def from_objects(items: list[Any]) -> Column:
    from decimal import Decimal  # slow to import

    if (numbers := exact_floats(items, {int, Decimal, np.int64, np.int32, np.float32})) is not None:
        return NumericColumn(numbers, Kind.NUMBER)
    try:
        return CodedColumn(*factorize(items))
    except TypeError:
        odd = next((item for item in items if not isinstance(item, Hashable)), items[0])
        raise unusable(odd) from None
