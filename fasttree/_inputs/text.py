"""Text that spells something else: a number, a date or an amount."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from fasttree._inputs.times import moments_microseconds
from fasttree._inputs.values import Kind, Time

_ISO_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_FORMS = {
    Kind.DATE: rf"{_ISO_DAY}(?:[T ]{_ISO_CLOCK})?|(?:19|20)\d\d-\d\d",
    Kind.INSTANT: rf"{_ISO_DAY}[T ]{_ISO_CLOCK}(?:Z|[+-]\d\d(?::?\d\d)?)",
    Kind.CLOCK: _ISO_CLOCK,
}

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
_SAMPLED = 200  # distinct values
_LONGEST = 64  # characters in a date or an amount


def parse_number(text: str) -> int | float | None:
    """Return the number that some text spells, if any."""
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return None


def parse_times(texts: Sequence[str]) -> tuple[Kind, list[int]] | None:
    """Return the kind and the microseconds of some texts, if all are ISO 8601 times of one kind."""
    forms = (each for each in _ISO_FORMS.items() if re.fullmatch(each[1], texts[0].strip()))
    if not (found := next(forms, None)):
        return None
    (kind, form), texts = found, list(map(str.strip, texts))
    if not all(map(re.compile(form).fullmatch, texts)):
        return None
    if kind is Kind.CLOCK:
        texts = [f"1970-01-01T{text}" for text in texts]
    elif min(map(len, texts)) == len("2024-03"):
        texts = [text + "yyyy-mm-01"[len(text) :] for text in texts]
    try:
        return kind, moments_microseconds(list(map(dt.datetime.fromisoformat, texts)))
    except ValueError:  # such as the 30th of February
        return None


def parse_time(text: str) -> Time | None:
    """Return the date, month or time of day that some text spells in ISO 8601, if any."""
    found = parse_times([text])
    return found and Time(found[0], found[1][0])


def may_be_quantities(values: Sequence[Any]) -> bool:
    """Rule out by a sample, which errs with a chance under 1e-40, most columns of many labels."""
    if len(values) <= 10 * _SAMPLED:
        return True
    from random import Random

    sample = Random(0).sample(values, _SAMPLED)
    patterns = re.compile(_OTHER_TIME, re.IGNORECASE), re.compile(_AMOUNT)
    texts = [value.strip() for value in sample if isinstance(value, str)]
    n_labels = sum(
        len(text) > _LONGEST
        or (parse_number(text) is None and not any(each.fullmatch(text) for each in patterns))
        for text in texts
    )
    return n_labels < _SAMPLED / 2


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
