"""Plain values: one Python form for a single value, whichever library it came from."""

import datetime as dt
import numbers
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from fasttree._inputs import times
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.numbers import LARGEST_EXACT_INTEGER, is_missing


class Kind(StrEnum):
    """What a column holds, in the words that messages use."""

    NOTHING = "only missing values"
    NUMBER = "numbers"
    BOOLEAN = "booleans"
    TEXT = "text"
    DATE = "dates without a time zone"
    INSTANT = "dates with a time zone"
    DURATION = "durations"
    CLOCK = "times of day"
    OBJECT = "objects"

    @property
    def family(self) -> Kind:
        """The kind that this one is interchangeable with. Booleans count as numbers."""
        return Kind.NUMBER if self is Kind.BOOLEAN else self


TIME_KINDS = (Kind.DATE, Kind.INSTANT, Kind.DURATION, Kind.CLOCK)


@dataclass(frozen=True, order=True, slots=True)
class Time:
    """A date, a duration or a time of day."""

    kind: Kind
    microseconds: float

    def __float__(self) -> float:
        return float(self.microseconds)

    def __repr__(self) -> str:
        """Format the time without trailing zeros in its fraction of a second."""
        whole, fraction = divmod(self.microseconds, 1)
        nanoseconds = int(whole) * 1000 + round(fraction * 1000)
        if self.kind is Kind.DURATION:
            return times.format_duration(nanoseconds)
        if self.kind is Kind.CLOCK:
            return times.format_clock(nanoseconds)
        return times.format_date(int(self.microseconds)) + " UTC" * (self.kind is Kind.INSTANT)


_KINDS = {str: Kind.TEXT, int: Kind.NUMBER, float: Kind.NUMBER, bool: Kind.BOOLEAN}


def kind_of(value: object) -> Kind:
    """Return the kind of a plain value."""
    return value.kind if isinstance(value, Time) else _KINDS.get(type(value), Kind.OBJECT)


def plain(value: Any) -> Any:
    """Convert a value to None if it is missing, or else to a str, bool, int, float or `Time`.

    Values that mean the same become equal, such as 3.0 and 3, or a date and its midnight. Any other
    hashable object is returned as it is.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if value is np.ma.masked:
        return None
    try:
        hash(value)
    except TypeError:
        raise unusable_value_error(value) from None
    if is_missing(value):
        return None
    if isinstance(value, dt.date | dt.timedelta | dt.time | np.datetime64 | np.timedelta64):
        return _plain_time(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Number) and not isinstance(value, complex | np.complexfloating):
        return _plain_number(value)
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, whatever a subclass prints
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "to_timestamp"):  # a pandas Period
        return _plain_time(value.to_timestamp())
    if hasattr(value, "as_py"):  # an Arrow scalar
        return plain(value.as_py())
    return value


def unusable_value_error(value: object, other_fix: str = "drop it") -> ColumnError:
    return ColumnError(
        f"holds {value!r}, of type {type(value).__name__}. Each value in that argument must be a "
        f"string, a number, a date or missing. Either convert the feature, or {other_fix}."
    )


def _plain_number(number: Any) -> int | float:
    if isinstance(number, float | np.floating) and not abs(float(number)) < LARGEST_EXACT_INTEGER:
        return float(number)
    try:
        whole = int(number)
    except OverflowError:  # an infinite Decimal
        return float(number)
    return whole if whole == number else float(number)


def _plain_time(value: Any) -> Time:
    if hasattr(value, "to_timedelta64"):  # pandas keeps nanoseconds
        value = value.to_timedelta64()
    if isinstance(value, np.generic):
        kind = Kind.DATE if isinstance(value, np.datetime64) else Kind.DURATION
        return Time(kind, times.array_microseconds(np.array([value])).item())
    if isinstance(value, dt.timedelta):
        return Time(Kind.DURATION, times.duration_microseconds(value))
    if isinstance(value, dt.time):
        return Time(Kind.CLOCK, times.clock_microseconds(value))
    kind = Kind.DATE if getattr(value, "tzinfo", None) is None else Kind.INSTANT
    return Time(kind, times.date_microseconds(value))
