"""The target `y`: class labels or real numbers, in a column for each output."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.codes import factorize
from fasttree._inputs.columns import CodedColumn
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.frames import read_series, split_frame
from fasttree._inputs.numbers import as_array, as_items, as_numbers, is_missing

Labels = tuple[NDArray[Any], NDArray[np.uint32]]
"""The sorted classes of one output, and a new array of each row's place among them."""


def read_values(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return a new row-major matrix of finite targets."""
    values = as_numbers(_as_matrix(as_array(_joined(y), "y"), n_rows), "y").astype(
        np.float64, order="C"
    )
    _require_finite(values)
    return values


def check_counts(values: NDArray[np.float64], weights: NDArray[np.float64] | None) -> None:
    """Check the targets of the Poisson criterion."""
    if values.min() < 0:
        raise ValueError(
            f"Some values of y are negative, such as {values.min()}, and the Poisson criterion "
            "is for counts and rates. Choose another criterion."
        )
    if not (values if weights is None else values[weights > 0]).any(axis=0).all():
        raise ValueError(
            "The weighted sum of y is not positive, which the Poisson criterion needs of each "
            "output. Choose another criterion."
        )


def check_squares(values: NDArray[Any], weights: NDArray[np.float64] | None, use: str) -> None:
    """Check targets for a use that reports losses in their unit, squared."""
    counted = values if weights is None else values[weights > 0]
    half_range = float((counted.max(axis=0) / 2 - counted.min(axis=0) / 2).max())
    if half_range and not 1e-100 < half_range < 1e150:
        raise ValueError(
            f"y ranges over {2 * half_range:.1e}, and {use} needs a range from 1e-99 to 1e150, "
            "so that float64 can hold its square. Rescale y."
        )


def read_labels(y: Any, n_rows: int) -> tuple[list[NDArray[Any]], NDArray[np.uint32]]:
    """Return each output's sorted classes, and a new matrix of the rows' places among them."""
    if type(y) is not np.ndarray and (text := _code_text_series(y, n_rows)) is not None:
        return [text[0]], text[1][:, np.newaxis]
    labels = _as_matrix(as_items(_joined(y), "y"), n_rows)
    if labels.shape[1] == 1:
        only, codes = _code(labels[:, 0])
        classes, places = [only], codes[:, np.newaxis]
    else:
        outputs = [_code(column) for column in labels.T]
        classes = [each for each, _ in outputs]
        places = np.column_stack([codes for _, codes in outputs])
    if labels.dtype.kind == "O" and isinstance(y, list | tuple):
        classes = _in_numpys_dtype(classes)
    return classes, places


def label_list(classes: NDArray[Any]) -> list[Any]:
    """Return the classes as Python's own objects, apart from times, which could become integers."""
    return list(classes) if classes.dtype.kind in "mM" else list(classes.tolist())


def _joined(y: Any) -> Any:
    """Convert a frame a column at a time, and leave all else as it is.

    As a whole, pandas would make objects of nullable integers, and Polars hang after a fork.
    """
    if not (columns := [np.asarray(column) for column in split_frame(y)]):
        return y
    kinds = {column.dtype.kind for column in columns}
    are_alike = kinds <= set("iuf") or kinds in ({"b"}, {"m"}, {"M"})
    return np.stack(columns, axis=1, dtype=None if are_alike else object)


def _in_numpys_dtype(classes: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Give the labels of a list the dtype that NumPy would, unless that changes any."""
    labels = [label for each in classes for label in each]
    typed = np.array(labels)
    if typed.ndim != 1 or list(typed) != labels:
        return classes
    return [each.astype(typed.dtype) for each in classes]


def _code_text_series(y: Any, n_rows: int) -> Labels | None:
    """Use the library's own dictionary, which spares making a string of each row."""
    try:
        column = read_series(y)
        if not isinstance(column, CodedColumn) or len(column.codes) != n_rows:
            return None
        entries = column.entries()
    except ColumnError:
        return None
    if not all(code >= 0 and type(column.values[code]) is str for code in entries):
        return None
    return _in_order(column, entries, np.dtype(object))


def _code(labels: NDArray[Any]) -> Labels:
    if labels.dtype.kind in "OUST":
        return _code_objects(labels)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the labels of y as strings.")
    if labels.dtype.kind not in "biu":
        _require_finite(labels)
    if labels.dtype.kind == "f" and (fractional := labels != np.floor(labels)).any():
        raise _continuous(labels[fractional.argmax()].item())
    if labels.dtype.kind in "biuf":
        labels = labels.copy()  # or a write after this check could ask for gigabytes of counts
        lowest, highest = int(labels.min()), int(labels.max())
        if highest - lowest <= len(labels) + 256 and max(-lowest, highest) < 2**31:
            return _code_close_numbers(labels, lowest)
    classes, places = np.unique(labels, return_inverse=True)
    return classes, places.astype(np.uint32)


def _code_close_numbers(labels: NDArray[Any], lowest: int) -> Labels:
    offsets = labels.astype(np.intp)
    if lowest:
        offsets -= lowest
    present = np.bincount(offsets) > 0
    classes = (present.nonzero()[0] + lowest).astype(labels.dtype)
    if len(classes) < len(present):
        offsets = (present.cumsum() - 1)[offsets]
    return classes, offsets.astype(np.uint32)


def _code_objects(labels: NDArray[Any]) -> Labels:
    items = labels.tolist()
    try:
        column = CodedColumn(*factorize(items))
        if column.codes.min() < 0 or any(map(is_missing, column.values)):
            raise _missing(next(row for row, item in enumerate(items) if is_missing(item)), "NaN")
        classes, codes = _in_order(column, dict(enumerate(column.values)), labels.dtype)
    except (TypeError, OverflowError) as error:  # the latter, of times in far-apart units
        kinds = ", ".join(sorted({type(item).__name__ for item in items}))
        raise ValueError(
            f"The labels in y cannot be sorted: their types are {kinds}. "
            "Give them one type, such as str."
        ) from error
    for label in column.values:
        if isinstance(label, numbers.Real) and label % 1 != 0:
            raise _continuous(label)
    return classes, codes


def _in_order(column: CodedColumn, labels: dict[int, Any], dtype: np.dtype[Any]) -> Labels:
    ordered = sorted(set(labels.values()))
    places = {label: place for place, label in enumerate(ordered)}
    codes = column.recode({code: places[label] for code, label in labels.items()}, np.uint32)
    classes = np.fromiter(ordered, object, len(ordered)).astype(dtype)
    return classes, codes.astype(np.uint32, copy=False)


def _as_matrix(y: NDArray[Any], n_rows: int) -> NDArray[Any]:
    if y.ndim == 0 and y.item() is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(
            "y should be a 1d array with a target for each row, or have a column for each "
            f"output, but its shape is {y.shape}."
        )
    if len(y) != n_rows:
        raise ValueError(f"y has {len(y)} values, but X has {n_rows} rows. Pass one for each row.")
    return y[:, np.newaxis] if y.ndim == 1 else y


def _require_finite(values: NDArray[Any]) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        place = np.unravel_index(finite.argmin(), finite.shape)
        raise _missing(int(place[0]), "NaN" if is_missing(values[place]) else "infinity")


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
