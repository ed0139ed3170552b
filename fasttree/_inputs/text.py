"""Text that spells something else: a number, a date or an amount."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from fasttree._inputs.values import Time, plain_time

_ISO_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO = (
    rf"(?P<date>\d{{4}}-\d\d-\d\d(?:[T ]{_ISO_CLOCK}(?:Z|[+-]\d\d(?::?\d\d)?)?)?)"
    rf"|(?P<month>(?:19|20)\d\d-\d\d)|{_ISO_CLOCK}"
)

# The patterns below only recognise text, in order to refuse it. They never read its value.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:1[89]|2[01])\d\d"
_CLOCK = r"\d{1,3}:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?"
_CALENDARS = (
    rf"{_DAY}(?P<mark>[/.-]) ?{_DAY}(?P=mark) ?(?:{_YEAR}|\d\d)",  # 3/4/2024
    rf"{_YEAR}\D{_DAY}\D{_DAY}\D?",  # 2024/3/4
    rf"{_DAY}\.?[ /-]?(?:{_MONTH},?[ /-]?\d\d|[^\W\d]{{3,9}}\.?,?[ /-]?{_YEAR})",  # 4-Mar-24
    rf"{_MONTH}[ /-]?{_DAY}(?:,?[ /-](?:{_YEAR}|\d\d))?|{_DAY}[ -]{_MONTH}",  # March 4, 2024
    rf"(?:{_MONTH}|q[1-4]|[01]?\d)[ /.-]{_YEAR}",  # 3/2024
    rf"{_YEAR}(?:[ /-](?:{_MONTH}|[01]?\d)|[ -]?(?:q[1-4]|[wm]\d\d?(?:-\d)?))",  # 2024Q1
    rf"{_YEAR}\d{{4}}[t _]\d{{4,6}}z?",  # 20240304T101500
    r"-?\d{1,6} days?",
)
_OTHER_TIME = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?:{'|'.join(_CALENDARS)})"
    rf"(?:(?:,? |t| at )\+?{_CLOCK}.{{0,32}})?|{_CLOCK}(?: ?[z+-].{{0,5}})?"
    rf"|[a-z]{{3}} {_MONTH} +{_DAY} {_CLOCK}.{{0,16}}"  # Mon Mar 4 10:15:00 2024
)
_CURRENCY = r"[A-Z]{0,3}[$\u00a2-\u00a5\u20a0-\u20cf]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|Rs\.?|kr"
_DIGITS = r"\d{1,3}(?:[,.'\s]\d{2,3}){0,5}[,.'\s]\d{3}(?:[.,]\d+)?|\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
_AMOUNT = (
    rf"[(<>~+\u2212-]?\s?(?:(?:{_CURRENCY})\s?)?[(-]?[.,]?(?:{_DIGITS})[)+-]?"
    r"(?:\s?(?P<unit>[^\d\s_.,:-][^\d_]{0,11}[23]?))?"
)

_LEAST_SHARE = 0.9  # of a column's distinct values, for it to be nearly all of one kind
_MOST_UNITS = 3  # as in g, kg and t. More endings are those of labels, as in the seats 12A to 12F
_LONGEST = 64  # characters in a date or an amount


def parse_number(text: str) -> int | float | None:
    """Return the number that some text spells, if any."""
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return None


def parse_time(text: str) -> Time | None:
    """Return the date, month or time of day that some text spells in ISO 8601, if any."""
    if not (found := re.fullmatch(_ISO, text := text.strip())):
        return None
    try:
        if found.lastgroup is None:
            return plain_time(dt.time.fromisoformat(text))
        return plain_time(dt.datetime.fromisoformat(text + "-01" * (found.lastgroup == "month")))
    except ValueError:  # such as the 30th of February
        return None


def parse_times(values: Sequence[Any]) -> list[Time] | None:
    """Return plain values as times, if each is one or spells one in ISO 8601."""
    times = []
    for value in values:
        if not isinstance(time := parse_time(value) if isinstance(value, str) else value, Time):
            return None
        times.append(time)
    return times


def exceptions_to_numbers(values: Sequence[Any]) -> list[str] | None:
    """If nearly all values are numbers or spell them, return the others."""
    return _exceptions(values, lambda text: parse_number(text) is not None)


def exceptions_to_times(values: Sequence[Any]) -> list[str] | None:
    """If nearly all values look like dates or times, in any format, return the others."""
    return _exceptions(values, re.compile(_OTHER_TIME, re.IGNORECASE).fullmatch)


def exceptions_to_amounts(values: Sequence[Any]) -> list[str] | None:
    """If nearly all values look like amounts, such as $4,802 or 12 kg, return the others."""
    pattern, units = re.compile(_AMOUNT), Counter[str]()

    def is_amount(text: str) -> bool:
        if (found := pattern.fullmatch(text)) and found["unit"]:
            units[found["unit"].lower()] += 1
        return found is not None

    others = _exceptions(values, is_amount)
    n_in_other_units = sum(count for _, count in units.most_common()[_MOST_UNITS:])
    return others if n_in_other_units <= (1 - _LEAST_SHARE) * len(values) else None


def _exceptions(values: Sequence[Any], is_usual: Callable[[str], object]) -> list[str] | None:
    """Return the text among the values that is not usual, or None once there is too much."""
    others, most = [], len(values) - _LEAST_SHARE * len(values)
    for value in values:
        if isinstance(value, str) and not (len(value) <= _LONGEST and is_usual(value.strip())):
            others.append(value)
            if len(others) > most:
                return None
    return others
