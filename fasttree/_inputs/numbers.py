"""Conversion of array-likes to arrays of numbers that the core can read."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.errors import DataError

LARGEST_EXACT_INTEGER = 2**53


def as_array(data: Any, name: str) -> NDArray[Any]:
    """Convert to an array of any dtype. Masked items become missing values."""
    if type(data) is np.ndarray:
        return data
    if hasattr(data, "toarray"):
        raise DataError(f"{name} is sparse, but a dense array is needed. Pass {name}.toarray().")
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        if data.dtype.kind in "mM":
            return np.where(np.ma.getmaskarray(data), np.array("NaT", data.dtype), data.data)
        kind = data.dtype if data.dtype.kind == "f" else object
        return np.where(np.ma.getmaskarray(data), np.array(np.nan, kind), data.data.astype(kind))
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular. Give every row the same length.") from error


def as_items(data: Any, name: str) -> NDArray[Any]:
    """Convert to an array, keeping a list's items as objects if NumPy would alter them.

    NumPy turns a number or NaN beside text into text, and rounds a large integer beside a float.
    """
    array = as_array(data, name)
    if not isinstance(data, list | tuple) or array.dtype.kind in "biuO" or array.dtype.names:
        return array
    if array.dtype.kind in "fc":
        largest = np.abs(array).max(initial=0, where=np.isfinite(array))
        if float(largest) < LARGEST_EXACT_INTEGER:
            return array
    if array.dtype.kind in "mM":  # as objects, the rows of a datetime64 array would be integers
        data = [list(row) if isinstance(row, np.ndarray) else row for row in data]
    return np.array(data, object)


def is_missing(item: Any) -> bool:
    """Recognise None and the values that do not equal themselves: NaN, NaT and pandas' NA."""
    try:
        equal = item == item
    except ArithmeticError:  # a Decimal's signalling NaN
        return True
    return item is None or not isinstance(equal, bool | np.bool_) or not equal


def as_numbers(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Return an aligned, native array of integers, booleans, float32 or float64.

    The array is copied only if necessary.
    """
    dtype = array.dtype
    if dtype.kind in "biu" or dtype.char in "fd":
        if dtype.isnative and array.flags.aligned:
            return array
        return array.astype(dtype.newbyteorder("="))
    if dtype.kind == "f":
        return array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    if dtype.kind == "O":
        return _objects_as_numbers(array, name)
    if dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: pass the real part of {name}, or its magnitude."
        )
    what = "text" if dtype.kind in "UST" else f"values of type {dtype}"
    raise ValueError(f"{name} holds {what}, but numbers are needed. Convert or encode it first.")


def _objects_as_numbers(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    items = array.ravel().tolist()
    plain = numbers.Real | np.bool_
    if not all(issubclass(kind, plain) for kind in set(map(type, items))):
        items = [item if isinstance(item, plain) else _as_number(item, name) for item in items]
    try:
        return np.array(items, np.float64).reshape(array.shape)
    except OverflowError as error:
        raise ValueError(f"{name} holds a number too large for float64. Rescale it.") from error


def _as_number(item: object, name: str) -> float:
    if isinstance(item, str | bytes):
        raise ValueError(
            f"{name} holds text such as {item!r}, but numbers are needed. "
            "Convert or encode it first."
        )
    if np.ndim(item) == 0 and is_missing(item):  # type: ignore[arg-type]
        return np.nan
    try:
        return float(item)  # type: ignore[arg-type]
    except TypeError as error:
        raise TypeError(f"{name} holds {item!r}, but numbers are needed: {error}") from error


def first_collision_column(original: NDArray[Any]) -> int | None:
    """Return the first column whose distinct values become equal as float64, if there is one."""
    if original.dtype.kind in "iu" and original.dtype.itemsize == 8:
        if (
            max(int(original.max(initial=0)), -int(original.min(initial=0)))
            <= LARGEST_EXACT_INTEGER
        ):
            return None
    elif original.dtype.kind != "f" or original.itemsize <= 8:
        return None
    for position, column in enumerate(original.T):
        rounded = column.astype(np.float64)
        suspect = np.abs(rounded) >= (0 if column.dtype.kind == "f" else LARGEST_EXACT_INTEGER)
        if len(np.unique(column[suspect])) > len(np.unique(rounded[suspect])):
            return position
    return None
