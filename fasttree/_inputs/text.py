"""Text that spells a number, a date or an amount, as a CSV reader may leave it.

Numbers and ISO 8601 times have one reading, so they can be parsed. Other dates and amounts are only
recognised, so that `fit` can refuse to treat them as categories.
"""

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from fasttree._inputs.times import datetimes_microseconds
from fasttree._inputs.values import Kind, Time

_ISO_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_FORMS = {
    Kind.DATE: rf"{_ISO_DAY}(?:[T ]{_ISO_CLOCK}|T\d\d)?|(?:19|20)\d\d-\d\d",
    # An hour alone takes no negative offset, because T10-15 often means 10:15.
    Kind.INSTANT: rf"{_ISO_DAY}(?:[T ]{_ISO_CLOCK}|T\d\d(?!-))(?:Z|[+-]\d\d(?::?\d\d)?)",
    Kind.CLOCK: _ISO_CLOCK,
}

# The patterns below only recognise text, so that it can be refused. They never read its value.
# A form that ids share, such as 12A or 1.2.10, is left out.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_MONTH_NUMBER = r"(?:0?[1-9]|1[0-2])"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"(?:1[89]|2[01])\d\d"
_AM_PM = r" ?[ap]\.?m\.?"
_CLOCK = rf"\d{{1,3}}:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?(?:{_AM_PM})?"
_DATE_FORMS = (
    rf"{_DAY}(?P<mark>[/.-]) ?{_DAY}(?P=mark) ?{_YEAR}",  # 3/4/2024
    rf"{_DAY}(?:/{_DAY}/|-{_DAY}-)\d\d|(?=\d\d\.\d\d){_DAY}\.{_DAY}\.\d\d",  # 3/4/24, 04.03.24
    rf"{_MONTH_NUMBER}/{_DAY}|{_DAY}/{_MONTH_NUMBER}",  # 03/04
    rf"{_YEAR}\D(?:{_DAY}|{_MONTH})\D{_DAY}\D?",  # 2024/3/4, 2024-Mar-04
    rf"{_DAY}\.?[ /-]?(?:{_MONTH},?[ /-]?\d\d|[^\W\d]{{3,9}}\.?,?[ /-]?{_YEAR})",  # 4-Mar-24
    rf"{_MONTH}[ /-]?{_DAY}(?:,?[ /-](?:{_YEAR}|\d\d))?|{_DAY}[ -]{_MONTH}",  # March 4, 2024
    rf"(?:{_MONTH}|q[1-4]|[01]?\d)[ /.-]{_YEAR}",  # 3/2024
    rf"{_YEAR}(?:[ /-](?:{_MONTH}|[01]?\d)|[ -]?(?:q[1-4]|[wm]\d\d?(?:-\d)?))",  # 2024Q1
    rf"{_YEAR}\d{{4}}[t _]\d{{4,6}}z?",  # 20240304T101500
    r"-?\d{1,6} days?",
)
_CLOCK_AFTER_DATE = (
    rf"(?:,? | at |[t_:-])\+?(?:{_CLOCK}|\d\d?{_AM_PM}|\d\d[.-]\d\d[.-]\d\d).{{0,32}}"
    r"|[t ][0-2]\d(?:z|-\d\d)?"
)
_ANY_TIME = (
    rf"(?:{_CLOCK},? )?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?"
    rf"(?:{'|'.join(_DATE_FORMS)})(?:{_CLOCK_AFTER_DATE})?"
    rf"|{_CLOCK}(?: ?[z+-].{{0,5}})?"
    rf"|[a-z]{{3}} {_MONTH} +{_DAY} {_CLOCK}.{{0,16}}"  # Mon Mar 4 10:15:00 2024
    r"|p(?:\d+[ymwd]){0,3}t(?:[\d.]+[hms]){1,3}"  # PT2H15M
)

# Only a list can tell SEK 4801 from SKU 1042. Before a number with cents or with grouped digits,
# any short capitalised word counts as a currency.
_CURRENCY_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN"
    "|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_CURRENCY = (
    rf"[A-Z]{{0,3}}\$|(?:{_CURRENCY_CODES})(?!-|0\d)|Rs\.?|Rp|kr"
    r"|(?P<symbol>[A-Z][A-Za-z]{1,2}|[A-Z](?=\s))"  # RM48.01 and R 48.01, but not the code E11.65
    r"(?=\s?(?:\d+[.,]\d\d|\d{1,3}(?:[.,]\d{3})+(?:[.,]\d\d)?)$)"
)
_DIGITS = (
    r"\d{1,3}(?:,\d\d|[,.'\s]\d{3}){0,5}[,.'\s]\d{3}(?:[.,]\d+)?|\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
)
_UNIT = (
    r"[^\d\s_.,:@-][^\d_@]{0,11}[23]?"  # kg, m2
    r"|(?<=\s)[a-z][a-z ]{12,24}"  # square meters, but not Washington Avenue
    r"|[^\W\d_]{1,4}[23]?(?:/\d*\s?[^\W\d_]{1,5}[23]?){1,2}"  # l/100km, kWh/m2/yr
)
_LARGER_UNITS = (
    r"(?:\d+\s?(?:(?!x)[a-z]{1,7}|['\u2032]),?\s?){1,3}(?=\d+\s?[a-z\"'\u2033])"  # 2h 15m
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_ID = rf"\d+[A-JLN-Z]|{_OCTET}(?:\.{_OCTET}){{3}}"  # 12A or an IP address, but not 120K or 5M
_AMOUNT = (
    rf"(?!(?:{_ID})$)(?:[<>]=|[(<>~+\u2212\u2248\u2264\u2265-])?\s?"
    rf"(?:(?:{_CURRENCY})\s?|{_LARGER_UNITS})?[(-]?[.,]?(?:{_DIGITS})"
    rf"(?:[)+]|[,./]?-(?!\S))?(?:\s?(?P<unit>{_UNIT}))?"
)

_MIN_SHARE = 0.9  # a column is refused if this share of its distinct values are quantities
_MAX_UNITS = 3  # such as g, oz and lb. More endings suggest labels, such as the seats 12a to 12f
_SAMPLE_SIZE = 200  # distinct values
_MAX_LENGTH = 64  # longer text is never a date or an amount


def parse_number(text: str) -> int | float | None:
    """Return the number that some text spells, if any."""
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return None


def may_be_time(text: str) -> bool:
    """Say whether text starts with a digit, as ISO 8601 times and seasons do."""
    return text.lstrip()[:1].isdigit()


def parse_times(texts: Sequence[str]) -> tuple[Kind, list[int]] | None:
    """Return the kind and the microseconds of some texts, if all are ISO 8601 times of one kind."""
    if not may_be_time(texts[0]):
        return None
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
        return kind, datetimes_microseconds(list(map(dt.datetime.fromisoformat, texts)))
    except ValueError:  # such as the 30th of February
        return None


def parse_time(text: str) -> Time | None:
    """Return the date, month or time of day that some text spells in ISO 8601, if any."""
    found = parse_times([text])
    return found and Time(found[0], found[1][0])


def are_seasons(values: Sequence[Any]) -> bool:
    """Say whether all values span two years, as 2003-04 does. Such text also spells a month."""
    return bool(values) and all(
        isinstance(value, str)
        and (found := re.fullmatch(r"\s*(\d{4})-(\d\d)\s*", value))
        and (int(found[1]) + 1) % 100 == int(found[2])
        for value in values
    )


def may_be_quantities(values: Sequence[Any]) -> bool:
    """Return False if a random sample shows that many of the distinct values are labels.

    This spares matching every value of a long column. The chance of a wrong False is under 1e-40.
    """
    if len(values) <= 10 * _SAMPLE_SIZE:
        return True
    from random import Random

    sample = Random(0).sample(values, _SAMPLE_SIZE)
    recognisers = re.compile(_ANY_TIME, re.IGNORECASE).fullmatch, _match_amount
    texts = [value.strip() for value in sample if isinstance(value, str)]
    n_labels = sum(
        len(text) > _MAX_LENGTH
        or (parse_number(text) is None and not any(each(text) for each in recognisers))
        for text in texts
    )
    return n_labels < _SAMPLE_SIZE / 2


def find_non_numbers(values: Sequence[Any]) -> list[str] | None:
    """Return the values that are not numbers, or None if there are too many of them."""
    return _find_others(values, lambda text: parse_number(text) is not None)


def find_non_times(values: Sequence[Any]) -> list[str] | None:
    """Return the values that do not look like dates or times, or None if there are too many."""
    return _find_others(values, re.compile(_ANY_TIME, re.IGNORECASE).fullmatch)


def find_non_amounts(values: Sequence[Any]) -> list[str] | None:
    """Return the values that do not look like amounts, or None if there are too many.

    Amounts are such as $4,802 or 12 kg. A column with many different units also gives None.
    """
    units = Counter[str]()

    def is_amount(text: str) -> bool:
        if (found := _match_amount(text)) and (unit := found["unit"] or found["symbol"]):
            units[_without_si_prefix(unit.lower())] += 1
        return found is not None

    others = _find_others(values, is_amount)
    n_in_other_units = sum(count for _, count in units.most_common()[_MAX_UNITS:])
    return others if n_in_other_units <= (1 - _MIN_SHARE) * len(values) else None


def _match_amount(text: str) -> re.Match[str] | None:
    if not text.isascii():  # `re` has no class for currency signs, so $ stands for all of them
        text = "".join("$" if unicodedata.category(char) == "Sc" else char for char in text)
    return _amount_pattern().fullmatch(text)


@cache
def _amount_pattern() -> re.Pattern[str]:
    return re.compile(_AMOUNT)


def _without_si_prefix(unit: str) -> str:
    """Reduce b, kb, mb and gib to one unit. The unit must be in lower case."""
    return unit[-1] if unit[:-1] in ("k", "m", "g", "t", "ki", "mi", "gi", "ti") else unit


def _find_others(values: Sequence[Any], matches: Callable[[str], object]) -> list[str] | None:
    """Return the strings that do not match, or None as soon as there are too many of them."""
    others, max_others = [], len(values) - _MIN_SHARE * len(values)
    for value in values:
        if isinstance(value, str) and not (len(value) <= _MAX_LENGTH and matches(value.strip())):
            others.append(value)
            if len(others) > max_others:
                return None
    return others
