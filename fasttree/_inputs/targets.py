"""The target `y`: class labels or real numbers."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.numbers import as_array, as_numbers, is_missing


def read_values(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return a new array of finite targets."""
    values = as_numbers(_as_vector(y, n_rows), "y").astype(np.float64)
    _require_finite(values)
    return values


def read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """Return the sorted classes, and a new array of each row's place among them."""
    labels = _as_vector(y, n_rows)
    if labels.dtype.kind in "US" and not hasattr(y, "dtype"):
        # NumPy has made text of everything in a list, a NaN or a number too.
        classes, codes = _code_objects(np.array(y, object).ravel())
        return classes.astype(labels.dtype), codes
    if labels.dtype.kind in "OUST":
        return _code_objects(labels)
    if labels.dtype.kind not in "biu":
        _require_finite(labels)
    if labels.dtype.kind in "fc" and (fractional := labels != np.floor(labels.real)).any():
        raise _continuous(labels[fractional.argmax()].item())
    if labels.dtype.kind in "biuf":
        lowest, highest = int(labels.min()), int(labels.max())
        if highest - lowest <= n_rows + 256 and max(-lowest, highest) < 2**31:
            return _code_close_numbers(labels, lowest)
    classes, places = np.unique(labels, return_inverse=True)
    return classes, places.astype(np.uint32)


def _code_close_numbers(labels: NDArray[Any], lowest: int) -> tuple[NDArray[Any], NDArray[Any]]:
    offsets = labels.astype(np.intp)
    if lowest:
        offsets -= lowest
    present = np.bincount(offsets) > 0
    classes = (present.nonzero()[0] + lowest).astype(labels.dtype)
    if len(classes) < len(present):
        offsets = (present.cumsum() - 1)[offsets]
    return classes, offsets.astype(np.uint32)


def _code_objects(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    items = labels.tolist()
    try:
        distinct = set(items)
        if any(map(is_missing, distinct)):
            raise _missing(next(row for row, item in enumerate(items) if is_missing(item)), "NaN")
        ordered = sorted(distinct)
    except TypeError as error:
        kinds = ", ".join(sorted({type(item).__name__ for item in items}))
        raise ValueError(
            f"The labels in y cannot be sorted: their types are {kinds}. "
            "Give them one type, such as str."
        ) from error
    for label in ordered:
        if isinstance(label, numbers.Real) and label % 1 != 0:
            raise _continuous(label)
    place = {label: code for code, label in enumerate(ordered)}
    codes = np.fromiter(map(place.__getitem__, items), np.uint32, len(items))
    return np.fromiter(ordered, object, len(ordered)).astype(labels.dtype), codes


def _as_vector(y: Any, n_rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    vector = as_array(y, "y")
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with a target for each row, but its shape is "
            f"{vector.shape}. Pass one column."
        )
    if len(vector) != n_rows:
        raise ValueError(
            f"y has {len(vector)} values, but X has {n_rows} rows. Pass one for each row."
        )
    return vector


def _require_finite(values: NDArray[Any]) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(finite.argmin())
        raise _missing(row, "NaN" if is_missing(values[row]) else "infinity")


def _missing(row: int, what: str) -> ValueError:
    return ValueError(
        f"y contains {what}, first in row {row}. Every row needs a target: drop the rows "
        "without one, or fill them in."
    )


def _continuous(label: object) -> ValueError:
    return ValueError(
        f"Unknown label type: continuous. y holds fractions such as {label}. Use "
        "DecisionTreeRegressor, or if these are classes, pass them as strings."
    )
