"""Conversion of dates, times and durations to microseconds, and back to text."""

import datetime as dt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.errors import ColumnError

SECOND = 10**9  # in nanoseconds, as text shows up to nine decimals
DAY = 86_400 * SECOND

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_TICKS_PER_MICROSECOND = {"ns": 10**3, "ps": 10**6, "fs": 10**9, "as": 10**12}


def array_microseconds(times: NDArray[Any]) -> NDArray[Any]:
    """Convert datetime64 or timedelta64 values to microseconds. NaT gives an arbitrary number."""
    dtype_kind, (unit, _) = times.dtype.kind, np.datetime_data(times.dtype)
    if ticks := _TICKS_PER_MICROSECOND.get(unit):
        # Divide as integers: NumPy's cast overflows at the earliest dates, and floats round.
        counts = times.astype(f"{dtype_kind}8[{unit}]", copy=False).view(np.int64)
        whole = counts // ticks
        # A duration keeps its fraction of a microsecond, since that may be all there is of it.
        return whole + counts % ticks / ticks if dtype_kind == "m" else whole
    try:
        converted = times.astype(f"{dtype_kind}8[us]", copy=False)
        if converted is not times:
            _check_round_trip(times, converted)
    except OverflowError:
        raise _out_of_range_error() from None
    return converted.view(np.int64)


def _out_of_range_error() -> ColumnError:
    return ColumnError("holds times beyond 290,000 years. Check the unit of its dtype.")


def _check_round_trip(times: NDArray[Any], converted: NDArray[Any]) -> None:
    """Raise if a cast overflowed, which older versions of NumPy do not report."""
    if not np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
        raise OverflowError


def date_microseconds(date: dt.date) -> int:
    """Return the microseconds since 1970-01-01. A time zone is converted to UTC."""
    if not isinstance(date, dt.datetime):
        return (date - _EPOCH.date()) // _MICROSECOND
    return datetimes_microseconds([date])[0]


def datetimes_microseconds(datetimes: list[dt.datetime]) -> list[int]:
    """Return the microseconds since 1970-01-01. Either all or none must have a time zone."""
    epoch = _EPOCH if datetimes[0].tzinfo is None else _UTC_EPOCH
    return [(each - epoch) // _MICROSECOND for each in datetimes]


def duration_microseconds(duration: dt.timedelta) -> int:
    if abs(microseconds := duration // _MICROSECOND) >= 2**63:
        raise _out_of_range_error()
    return microseconds


def clock_microseconds(time: dt.time) -> int:
    """Return the microseconds since midnight, ignoring any time zone."""
    return date_microseconds(dt.datetime.combine(_EPOCH, time, tzinfo=None))


def format_date(microseconds: int) -> str:
    day, remainder = divmod(microseconds * 1000, DAY)
    date = str(np.datetime64(day, "D"))
    return f"{date} {format_clock(remainder)}" if remainder else date


def format_duration(nanoseconds: int) -> str:
    days, remainder = divmod(abs(nanoseconds), DAY)
    parts = [f"{days} day{'' if days == 1 else 's'}"] if days or not remainder else []
    text = " ".join([*parts, format_clock(remainder)] if remainder else parts)
    return f"-{text}" if nanoseconds < 0 else text


def format_clock(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, SECOND)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:09}".rstrip("0") if fraction else text
