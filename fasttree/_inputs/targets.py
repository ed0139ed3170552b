"""The target `y`: class labels or real numbers, in a column for each output."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.codes import factorize, used_codes
from fasttree._inputs.columns import CodedColumn
from fasttree._inputs.errors import ColumnError
from fasttree._inputs.frames import read_series, split_frame
from fasttree._inputs.numbers import as_array, as_items, as_numbers, is_missing

Labels = tuple[NDArray[Any], NDArray[np.uint32]]
"""The sorted classes of one output, and a new array of each row's class index."""


def read_values(y: Any, n_rows: int) -> NDArray[np.float64]:
    """Return a new row-major matrix of finite targets."""
    values = as_numbers(_as_matrix(as_array(_frame_as_array(y), "y"), n_rows), "y").astype(
        np.float64, order="C"
    )
    _require_finite(values)
    return values


def check_counts(
    values: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    user: str = "The Poisson criterion",
) -> None:
    """Check the targets of a criterion or loss that takes logarithms. `user` names it."""
    if values.min() < 0:
        raise ValueError(
            f"Some values of y are negative, such as {values.min()}. {user} needs counts or "
            "rates. Correct those values, or choose another criterion or loss."
        )
    if not (values if weights is None else values[weights > 0]).any(axis=0).all():
        raise ValueError(
            f"The weighted sum of y is not positive. {user} needs a positive sum for each output. "
            "Choose another criterion or loss."
        )


def check_squares(values: NDArray[Any], weights: NDArray[np.float64] | None, use: str) -> None:
    """Check that float64 can hold the squared errors of y. `use` names what needs them."""
    weighted = values if weights is None else values[weights > 0]
    half_range = float((weighted.max(axis=0) / 2 - weighted.min(axis=0) / 2).max())
    if half_range and not 1e-100 < half_range < 1e150:
        raise ValueError(
            f"y ranges over {2 * half_range:.1e}, but {use} needs a range from 1e-99 to 1e150, "
            "so that float64 can hold its square. Rescale y."
        )


def read_labels(y: Any, n_rows: int) -> tuple[list[NDArray[Any]], NDArray[np.uint32]]:
    """Return each output's sorted classes, and a new matrix of each row's class indices."""
    if type(y) is not np.ndarray and (text := _encode_text_series(y, n_rows)) is not None:
        return [text[0]], text[1][:, np.newaxis]
    labels = _as_matrix(as_items(_frame_as_array(y), "y"), n_rows)
    if labels.shape[1] == 1:
        only, codes = _encode(labels[:, 0])
        classes, indices = [only], codes[:, np.newaxis]
    else:
        outputs = [_encode(column) for column in labels.T]
        classes = [each for each, _ in outputs]
        indices = np.column_stack([codes for _, codes in outputs])
    if labels.dtype.kind == "O" and isinstance(y, list | tuple):
        classes = _with_inferred_dtype(classes)
    return classes, indices


def label_list(classes: NDArray[Any]) -> list[Any]:
    """Return the classes as Python objects. Times stay NumPy's, or they could become integers."""
    return list(classes) if classes.dtype.kind in "mM" else list(classes.tolist())


def _frame_as_array(y: Any) -> Any:
    """Convert a data frame column by column, and return anything else unchanged.

    Converting it whole would turn pandas' nullable integers into objects, and would make Polars
    hang after a fork.
    """
    if not (columns := [np.asarray(column) for column in split_frame(y)]):
        return y
    kinds = {column.dtype.kind for column in columns}
    are_alike = kinds <= set("iuf") or kinds in ({"b"}, {"m"}, {"M"})
    return np.stack(columns, axis=1, dtype=None if are_alike else object)


def _with_inferred_dtype(classes: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Give classes that came from a list the dtype that NumPy infers, unless that alters any."""
    labels = [label for each in classes for label in each]
    typed = np.array(labels)
    if typed.ndim != 1 or list(typed) != labels:
        return classes
    return [each.astype(typed.dtype) for each in classes]


def _encode_text_series(y: Any, n_rows: int) -> Labels | None:
    """Encode a series of strings with its library's dictionary, or return None for any other y.

    This avoids making a Python string for each row.
    """
    try:
        column = read_series(y)
        if not isinstance(column, CodedColumn) or len(column.codes) != n_rows:
            return None
        values_by_code = column.values_by_code()
    except ColumnError:
        return None
    if not all(code >= 0 and type(column.values[code]) is str for code in values_by_code):
        return None
    return _sort_classes(column, values_by_code, np.dtype(object))


def _encode(labels: NDArray[Any]) -> Labels:
    if labels.dtype.kind in "OUST":
        return _encode_objects(labels)
    labels = labels.copy()  # kernels index by the result, so no other thread may change its source
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the labels of y as strings.")
    if labels.dtype.kind not in "biu":
        _require_finite(labels)
    if labels.dtype.kind == "f" and (fractional := labels != np.floor(labels)).any():
        raise _continuous_labels_error(labels[fractional.argmax()].item())
    if labels.dtype.kind in "biuf":
        lowest, highest = int(labels.min()), int(labels.max())
        if highest - lowest <= min(len(labels) + 256, 2**30) and max(-lowest, highest) < 2**31:
            return _encode_small_range(labels, lowest, highest - lowest + 1)
    classes, indices = np.unique(labels, return_inverse=True)
    return classes, indices.astype(np.uint32)


def _encode_small_range(labels: NDArray[Any], lowest: int, span: int) -> Labels:
    """Encode whole numbers that lie close together, by marking those present instead of sorting."""
    offsets = (labels.astype(np.intp) - lowest if lowest else labels).astype(np.uint32)
    used = np.array(used_codes(offsets.view(np.int32), span))
    if len(used) < span:
        indices = np.zeros(span, np.uint32)
        indices[used] = np.arange(len(used))
        offsets = indices[offsets]
    return (used + lowest).astype(labels.dtype), offsets


def _encode_objects(labels: NDArray[Any]) -> Labels:
    items = labels.tolist()
    try:
        column = CodedColumn(*factorize(items))
        if column.codes.min() < 0 or any(map(is_missing, column.values)):
            raise _missing_target_error(
                next(row for row, item in enumerate(items) if is_missing(item)), "NaN"
            )
        classes, codes = _sort_classes(column, dict(enumerate(column.values)), labels.dtype)
    except (TypeError, OverflowError) as error:  # times in very different units overflow
        kinds = ", ".join(sorted({type(item).__name__ for item in items}))
        raise ValueError(
            f"The labels in y cannot be sorted: their types are {kinds}. "
            "Give them one type, such as str."
        ) from error
    for label in column.values:
        if isinstance(label, numbers.Real) and label % 1 != 0:
            raise _continuous_labels_error(label)
    return classes, codes


def _sort_classes(column: CodedColumn, labels: dict[int, Any], dtype: np.dtype[Any]) -> Labels:
    ordered = sorted(set(labels.values()))
    indices = {label: index for index, label in enumerate(ordered)}
    codes = column.recode({code: indices[label] for code, label in labels.items()}, np.uint32)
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
        index = np.unravel_index(finite.argmin(), finite.shape)
        raise _missing_target_error(
            int(index[0]), "NaN" if is_missing(values[index]) else "infinity"
        )


def _missing_target_error(row: int, what: str) -> ValueError:
    return ValueError(
        f"y contains {what}, first in row {row}. Every row needs a finite target, so drop "
        "such rows or fill in their targets."
    )


def _continuous_labels_error(label: object) -> ValueError:
    return ValueError(
        f"Unknown label type: continuous. y holds fractions such as {label}. To predict a "
        "quantity, use a regressor such as DecisionTreeRegressor. If the values are classes, pass "
        "them as strings."
    )
