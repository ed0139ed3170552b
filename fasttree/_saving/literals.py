"""Class labels, categories, feature names and parameters as JSON that keeps their types.

A value of a type that JSON lacks is written as {"$": tag, "value": parts}. A file can name
only the tags below, and never a module or a class.
"""

import datetime as dt
import json
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.folds import UnsavedFolds
from fasttree._inputs.values import Kind, Time


class Codec(NamedTuple):
    """How to take a value apart into simpler values, and how to build it from them."""

    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _pandas() -> Any:
    return import_module("pandas")


def _zone_name(time: Any) -> str | None:
    """Return the name of a time's zone, if `ZoneInfo` can rebuild the same time from it."""
    if (name := getattr(time.tzinfo, "zone", None)) is None:
        return getattr(time.tzinfo, "key", None)
    # A pytz zone carries its own offset and ignores `fold`. Its name is not enough in an hour that
    # the clocks repeat, or if it was attached without `localize`.
    try:
        offsets = {time.replace(tzinfo=ZoneInfo(name), fold=fold).utcoffset() for fold in (0, 1)}
    except ZoneInfoNotFoundError:
        return None
    return name if offsets == {time.utcoffset()} else None


def _zoned_codec(read: Callable[[str], Any]) -> Codec:
    """Store a time as its local reading and its zone's name, or else with its UTC offset."""

    def parts(time: Any) -> list[Any]:
        zone = _zone_name(time)
        return [(time.replace(tzinfo=None) if zone else time).isoformat(), zone, time.fold]

    def build(text: str, zone: str | None, fold: int) -> Any:
        time = read(str(text))
        return time if zone is None else time.replace(tzinfo=ZoneInfo(zone), fold=fold)

    return Codec(parts, build)


def _text_codec(build: Callable[[str], Any]) -> Codec:
    return Codec(lambda value: [str(value)], lambda text: build(str(text)))


def _time(kind: str, microseconds: float) -> Time:
    if not abs(microseconds) < 2**63:
        raise ValueError("a time is out of range")
    return Time(Kind[kind.upper()], microseconds)


# The tag of a type is its library and its name.
_CODECS = {
    "builtins.tuple": Codec(list, lambda *items: items),
    "builtins.dict": Codec(lambda mapping: list(map(list, mapping.items())), lambda *a: dict(a)),
    "builtins.bytes": Codec(lambda value: [value.hex()], bytes.fromhex),
    "builtins.float": _text_codec(float),
    "decimal.Decimal": _text_codec(Decimal),
    "fractions.Fraction": Codec(lambda v: [*v.as_integer_ratio()], lambda n, d: Fraction(n, d)),
    "uuid.UUID": _text_codec(UUID),
    "datetime.date": _text_codec(dt.date.fromisoformat),
    "datetime.time": _zoned_codec(dt.time.fromisoformat),
    "datetime.datetime": _zoned_codec(dt.datetime.fromisoformat),
    "datetime.timedelta": Codec(lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    "numpy.datetime64": Codec(lambda value: [np.array([value])], lambda array: array[0]),
    "numpy.timedelta64": Codec(lambda value: [np.array([value])], lambda array: array[0]),
    "numpy.ndarray": Codec(  # of objects or of StringDType
        lambda array: [array.dtype.kind, array.tolist()],
        lambda kind, items: np.fromiter(items, object).astype({"O": "O", "T": "T"}[kind]),
    ),
    "pandas.Timestamp": _zoned_codec(lambda text: _pandas().Timestamp(text)),
    "pandas.Timedelta": _text_codec(lambda text: _pandas().Timedelta(text)),
    "pandas.Period": Codec(
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, unit: _pandas().Period(ordinal=ordinal, freq=unit),
    ),
    "pandas.Interval": Codec(
        lambda interval: [interval.left, interval.right, interval.closed],
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    "fasttree.Time": Codec(lambda time: [time.kind.name.lower(), time.microseconds], _time),
    "fasttree.UnsavedFolds": _text_codec(UnsavedFolds),
}


def to_json(value: Any, arrays: dict[str, NDArray[Any]], path: str = "") -> Any:
    """Convert a value to what `json` can write.

    Arrays are moved to `arrays`, each named after its path within the value.
    """
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        if set(map(type, value)) <= {str, int}:
            return value
        return [to_json(item, arrays, f"{path}{index}/") for index, item in enumerate(value)]
    if kind is dict and all(type(key) is str and key.isidentifier() for key in value):
        return {key: to_json(item, arrays, f"{path}{key}/") for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
        arrays[name := f"{path[:-1]}.npy"] = value
        return {"$": "array", "value": name}
    tag = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    if tag not in _CODECS:
        raise TypeError(
            f"The model holds {value!r}, of type {kind.__name__}, which only pickle can save. "
            "Before fit, convert such labels, categories or feature names to text or numbers."
        )
    return {"$": tag, "value": to_json(_CODECS[tag].parts(value), arrays, path)}


def from_json(text: bytes, read_array: Callable[[str], NDArray[Any]]) -> Any:
    def build(mapping: dict[str, Any]) -> Any:
        if "$" not in mapping:
            return mapping
        tag, parts = mapping["$"], mapping["value"]
        return read_array(parts) if tag == "array" else _CODECS[tag].build(*parts)

    return json.loads(text, object_hook=build)
