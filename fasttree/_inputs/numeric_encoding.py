"""The encoding of columns that are not categorical: numbers, booleans and times."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.columns import CodedColumn, Column, NumericColumn, ValuesByCode
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.text import parse_number, parse_time
from fasttree._inputs.values import TIME_KINDS, Kind, kind_of


class NumericEncoding(NamedTuple):
    """How the values of a column become the numbers that thresholds are compared with."""

    kind: Kind
    parses_text: bool = False  # whether fit parsed the column from text

    @property
    def takes_numbers(self) -> bool:
        """Whether a column of plain numbers can be used as it is."""
        return self.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.NOTHING)

    def encode(self, column: Column, unseen: list[Any]) -> NDArray[Any]:
        if isinstance(column, NumericColumn) and (
            column.kind.family is self.kind.family or self.kind is Kind.NOTHING
        ):
            return column.numbers()
        coded = column.coded()
        values_by_code = coded.values_by_code()
        times = coded.parse_times(values_by_code) if self.kind in TIME_KINDS else None
        if times is not None and times.kind is self.kind:
            return times.numbers()
        return self.encode_coded(coded, values_by_code)

    def encode_coded(self, column: CodedColumn, values_by_code: ValuesByCode) -> NDArray[Any]:
        numbers = {code: self.encode_one(value, []) for code, value in values_by_code.items()}
        return column.recode(numbers, np.float64)

    def encode_one(self, value: Any, unseen: list[Any]) -> float:
        """Return the number for a plain value. Only `Categories` ever adds to `unseen`."""
        if value is None or self.kind is Kind.NOTHING:  # no split uses an empty column
            return math.nan
        if isinstance(value, str):
            value = self._parsed(value)
        if kind_of(value).family is not self.kind.family:
            raise changed_kind_error(value, self.kind)
        try:
            return float(value)
        except OverflowError:
            raise ColumnError("holds a number too large for float64. Rescale it.") from None

    def _parsed(self, text: str) -> Any:
        """Parse text if this column allows it, and otherwise return it unchanged.

        Any column of times allows ISO 8601, because that has only one reading.
        """
        if self.kind in TIME_KINDS:
            return parse_time(text) or text
        number = parse_number(text) if self.parses_text else None
        return text if number is None else number


NUMBERS = NumericEncoding(Kind.NUMBER)


def changed_kind_error(value: Any, before: str) -> ColumnError:
    return ColumnError(
        f"holds {kind_of(value)}, such as {value!r}, but in fit it held {before}. "
        "Convert it to the type that it had in fit."
    )
