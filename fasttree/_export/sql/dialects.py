"""What differs between databases: quoting, numbers, and reading a column as a double."""

import math
from typing import Any

import numpy as np

from fasttree._export.formula import ExportError
from fasttree._inputs.values import Kind


class Dialect:
    """What most databases share."""

    title: str
    most_spread_steps = 100_000  # in all paths of a tree that spreads rows, times its classes
    greatest, least = "GREATEST", "LEAST"

    def name(self, name: str) -> str:
        return self._quoted(name, '"')

    def name_key(self, name: str) -> bytes:
        """Names with equal keys are one column to the database."""
        return name.encode(errors="replace").lower()

    def text(self, text: str) -> str:
        return self._quoted(text, "'")

    def _quoted(self, text: str, mark: str) -> str:
        if "\0" in text:
            raise ExportError(f"{text!r} holds a NUL character, which SQL cannot spell.")
        return mark + text.replace(mark, 2 * mark) + mark

    def number(self, value: float) -> str:
        if math.isinf(value):
            return self.double(f"'{'-' * (value < 0)}Infinity'")
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"  # or it would be a decimal

    def label(self, label: Any) -> str:
        label = (
            label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufU" else label
        )
        if isinstance(label, int):
            return str(label).upper()
        return self.number(label) if isinstance(label, float) else self.text(str(label))

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS DOUBLE PRECISION)"

    def known(self, double: str) -> str:
        """Make NaN, which would be above all numbers, as missing as NULL."""
        return f"NULLIF({double}, 'NaN')"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def among(self, value: str, listed: str) -> str:
        return f"{value} IN ({listed})"

    def whole(self, column: str) -> str:
        """Read a column of integers, which may be stored as floats, in full."""
        return f"CASE WHEN {self.known(self.double(column))} IS NOT NULL THEN {column} END"

    def quantity(self, column: str, kind: Kind) -> str:
        """Read a column as the number that thresholds are compared with."""
        if kind is Kind.BOOLEAN:
            return self.double(f"CAST({column} AS INTEGER)")
        if kind in (Kind.NUMBER, Kind.NOTHING):
            return self.known(self.double(column))
        return self.double(self._microseconds(column, kind))

    def _microseconds(self, column: str, kind: Kind) -> str:
        raise NotImplementedError


class DuckDb(Dialect):
    title = "DuckDB"
    most_spread_steps = 400  # since its planning grows with their square, or faster

    def among(self, value: str, listed: str) -> str:
        """It would plan a join for each long IN, which takes minutes for a large tree."""
        return f"list_contains([{listed}], {value})"

    def _microseconds(self, column: str, kind: Kind) -> str:
        return f"epoch_us({column})"


class PostgreSql(Dialect):
    title = "PostgreSQL"

    def name_key(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63]

    def text(self, text: str) -> str:
        """A setting decides what a backslash means, except after an E."""
        return "E" * ("\\" in text) + super().text(text.replace("\\", "\\\\"))

    def _microseconds(self, column: str, kind: Kind) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"


class Sqlite(Dialect):
    title = "SQLite"
    greatest, least = "MAX", "MIN"

    def name(self, name: str) -> str:
        """In double quotes, a name that the table lacks would silently be text."""
        return self._quoted(name, "`")

    def number(self, value: float) -> str:
        """SQLite may misread the last bit of a decimal, but divides integers exactly as we do."""
        if math.isinf(value):
            return f"{'-' * (value < 0)}9e999"
        top, bottom = value.as_integer_ratio()
        if abs(top) < 10**9 and bottom <= 1024:
            return repr(float(value))
        for digits in range(1, 10):
            if abs(value) < 1e6 and round(value * 10**digits) / 10**digits == value:
                return f"({round(value * 10**digits)} / {10**digits}.0)"
        fraction, exponent = math.frexp(value)
        whole, part = divmod(abs(exponent - 53), 62)
        sign = "/" if exponent < 53 else "*"
        factors = [f" {sign} {1 << bits}" for bits in [part, *[62] * whole]]
        return f"({int(fraction * 2**53)} * 1.0{''.join(factors)})"

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS REAL)"

    def known(self, double: str) -> str:
        return double  # SQLite has NULL for NaN

    def as_text(self, column: str) -> str:
        return f"{super().as_text(column)} COLLATE BINARY"

    def _microseconds(self, column: str, kind: Kind) -> str:
        """`strftime` alone would round to milliseconds."""
        if kind is not Kind.DATE:
            raise ExportError(
                f"The column {column} holds {kind}, for which SQLite has no standard form. "
                "Fit on that column as a number."
            )
        fraction = f"ROUND(CAST('0' || SUBSTR({column}, 20) AS REAL) * 1000000)"
        return f"strftime('%s', SUBSTR({column}, 1, 19)) * 1000000 + CAST({fraction} AS INTEGER)"


DIALECTS = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgresql": PostgreSql()}
