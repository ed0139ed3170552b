"""What differs between databases: quoting, numbers, and reading a column as a double."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from fasttree._export.float32 import real_threshold
from fasttree._export.formula import ExportError
from fasttree._inputs.values import TIME_KINDS, Kind

_TIME_TYPES = {Kind.DATE: "TIMESTAMP", Kind.INSTANT: "TIMESTAMPTZ", Kind.CLOCK: "TIME"}


class Dialect:
    """The SQL that most databases share. Subclasses override what differs."""

    title: str
    max_leaves = 2_000_000  # in one expression, counting a leaf each time that it is written
    max_path_steps = 100_000  # for C4.5: the total length of all paths, times the classes
    greatest, least = "GREATEST", "LEAST"
    true, false = "TRUE", "FALSE"
    time_kinds: Collection[Kind] = TIME_KINDS  # the kinds of time that the database can read
    binary_collation: str  # the collation that compares text exactly

    def for_size(self, n_leaves: int) -> Dialect:
        """Return the variant of this dialect that suits a model with `n_leaves`."""
        return self

    def name(self, name: str) -> str:
        return self._quoted(name, '"')

    def name_key(self, name: str) -> bytes:
        """Return a key that is equal for names that the database treats as one column."""
        return name.encode(errors="replace").lower()

    def text(self, text: str) -> str:
        return self._quoted(text, "'")

    def _quoted(self, text: str, quote: str) -> str:
        if "\0" in text:
            raise ExportError(
                f"{text!r} contains a NUL character, which SQL does not allow. "
                "Remove the character from the data, and fit again."
            )
        return quote + text.replace(quote, 2 * quote) + quote

    def number(self, value: float) -> str:
        if math.isinf(value):
            return self.double(f"'{'-' * (value < 0)}Infinity'")
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"  # without an exponent, the type is DECIMAL

    def label(self, label: Any) -> str:
        label = (
            label.item() if isinstance(label, np.generic) and label.dtype.kind in "biufU" else label
        )
        if isinstance(label, bool):
            return self.true if label else self.false
        if isinstance(label, int):
            return str(label)
        return self.number(label) if isinstance(label, float) else self.text(str(label))

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS DOUBLE PRECISION)"

    def nan_to_null(self, double: str) -> str:
        """Turn NaN into NULL. The database would otherwise order NaN above all numbers."""
        return f"NULLIF({double}, 'NaN')"

    def as_text(self, column: str) -> str:
        """Read a column as exact text. Its own collation might ignore case or accents."""
        return f"CAST({column} AS TEXT) COLLATE {self.binary_collation}"

    def as_decimal(self, column: str) -> str:
        """Read a column of numbers as the database's clients receive them."""
        return self.as_number(column, Kind.NUMBER)

    def decimal_threshold(self, column: str, threshold: float) -> str:
        """Write a threshold for a column of numbers that was fitted on float64."""
        return self.number(threshold)

    def is_in(self, value: str, literals: list[str]) -> str:
        return f"{value} IN ({', '.join(literals)})"

    def as_integer(self, column: str) -> str:
        """Read a column of integers without rounding them. It may be stored as floats."""
        return f"CASE WHEN {self.nan_to_null(self.double(column))} IS NOT NULL THEN {column} END"

    def as_number(self, column: str, kind: Kind) -> str:
        """Read a column as the number that thresholds are compared with."""
        if kind is Kind.BOOLEAN:
            return self.double(f"CAST({column} AS INTEGER)")
        if kind in (Kind.NUMBER, Kind.NOTHING):
            return self.nan_to_null(self.double(column))
        return self.double(self._microseconds(column, kind))

    def parse_time(self, column: str, kind: Kind) -> str:
        """Convert a column to times. It may hold times already, or ISO 8601 text."""
        text = f"TRIM(CAST({column} AS TEXT))"
        if kind is Kind.DATE:  # a month stands for its first day
            text = f"{text} || SUBSTR('yyyy-mm-01', LENGTH({text}) + 1)"
        return self._time_from(text, kind)

    def _time_from(self, text: str, kind: Kind) -> str:
        return f"CAST({text} AS {_TIME_TYPES[kind]})"

    def _microseconds(self, column: str, kind: Kind) -> str:
        raise NotImplementedError


class DuckDb(Dialect):
    title = "DuckDB"
    binary_collation = '"binary"'
    max_path_steps = 400  # DuckDB's planning time is at least quadratic in the steps

    def is_in(self, value: str, literals: list[str]) -> str:
        """Avoid IN. DuckDB plans a join for each long IN, which takes minutes for a large tree."""
        return f"list_contains([{', '.join(literals)}], {value})"

    def _microseconds(self, column: str, kind: Kind) -> str:
        return f"epoch_us({column})"


class PostgreSql(Dialect):
    title = "PostgreSQL"
    binary_collation = '"C"'

    def name_key(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63]

    def text(self, text: str) -> str:
        """Quote text. A backslash depends on a server setting, except in an E'...' string."""
        return "E" * ("\\" in text) + super().text(text.replace("\\", "\\\\"))

    def as_decimal(self, column: str) -> str:
        """Read a `real` as the decimal that it prints as, which is what clients receive."""
        printed, exact = self.double(f"CAST({column} AS TEXT)"), self.double(column)
        return self.nan_to_null(self._if_real(column, printed, exact))

    def decimal_threshold(self, column: str, threshold: float) -> str:
        """Give a `real` column a threshold of its own, but only if that changes a value's side."""
        if (moved := real_threshold(threshold)) == threshold:
            return self.number(threshold)
        return self._if_real(column, self.number(moved), self.number(threshold))

    def _if_real(self, column: str, then: str, otherwise: str) -> str:
        is_real = f"pg_typeof({column}) = CAST('real' AS regtype)"
        return f"CASE WHEN {is_real} THEN {then} ELSE {otherwise} END"

    def _microseconds(self, column: str, kind: Kind) -> str:
        return f"EXTRACT(EPOCH FROM {column}) * 1000000"


class Sqlite(Dialect):
    title = "SQLite"
    max_leaves = 250_000  # SQLite prepares this many in seconds
    greatest, least = "MAX", "MIN"
    true, false = "1", "0"  # since TRUE would read a column of that name
    time_kinds = (Kind.DATE,)
    binary_collation = "BINARY"

    def for_size(self, n_leaves: int) -> Dialect:
        return self if n_leaves <= 500 else LargeSqlite()

    def name(self, name: str) -> str:
        """Quote with backticks. In double quotes, an unknown name would silently become text."""
        return self._quoted(name, "`")

    def number(self, value: float) -> str:
        """Write an exact number. SQLite may misread a decimal's last bit, but not a quotient's."""
        if math.isinf(value):
            return f"{'-' * (value < 0)}9e999"
        top, bottom = value.as_integer_ratio()
        if abs(top) < 10**9 and bottom <= 1024:
            return repr(float(value))
        for digits in range(1, 10):
            if abs(value) < 1e6 and round(value * 10**digits) / 10**digits == value:
                return f"({round(value * 10**digits)} / {10**digits}.0)"
        fraction, exponent = math.frexp(value)
        n_whole, part = divmod(abs(exponent - 53), 62)
        sign = "/" if exponent < 53 else "*"
        factors = [f" {sign} {1 << bits}" for bits in [part, *[62] * n_whole]]
        return f"({int(fraction * 2**53)} * 1.0{''.join(factors)})"

    def double(self, expression: str) -> str:
        return f"CAST({expression} AS REAL)"

    def nan_to_null(self, double: str) -> str:
        return double  # SQLite has NULL for NaN

    def _time_from(self, text: str, kind: Kind) -> str:
        return text

    def _microseconds(self, column: str, kind: Kind) -> str:
        """Read the fraction of a second apart, because SQLite rounds it to milliseconds."""
        fraction = f"ROUND(CAST('0' || SUBSTR({column}, 20, 7) AS REAL) * 1000000)"
        return f"strftime('%s', SUBSTR({column}, 1, 19)) * 1000000 + CAST({fraction} AS INTEGER)"


class LargeSqlite(Sqlite):
    """SQLite for large models, which wraps each constant in a function call.

    To prepare a statement, SQLite compares each bare constant with all earlier ones. That takes
    quadratic time.
    """

    def number(self, value: float) -> str:
        return f"IFNULL({super().number(value)}, 0)"

    def is_in(self, value: str, literals: list[str]) -> str:
        """Wrap only the constants of a short list. SQLite builds a table for a longer one."""
        is_short = len(literals) <= 2
        return super().is_in(value, [f"IFNULL({x}, 0)" for x in literals] if is_short else literals)


DIALECTS = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgresql": PostgreSql()}
