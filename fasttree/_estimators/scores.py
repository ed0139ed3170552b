"""Accuracy and R squared, and reading a `y` that is passed after `fit`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.targets import read_labels, read_values
from fasttree._inputs.weights import Weights, read_weights


def accuracy(
    y: Any, classes: list[NDArray[Any]], predicted: NDArray[Any], sample_weight: Any
) -> float:
    """Score predictions that are given as indices into each output's `classes`."""
    indices = label_indices(y, classes, len(predicted))
    correct = (indices == predicted.reshape(indices.shape)).all(axis=1)
    return float(np.average(correct, weights=read_weights(sample_weight, len(predicted))))


def r_squared(y: Any, predicted: NDArray[np.float64], sample_weight: Any) -> float:
    predicted = predicted.reshape(len(predicted), -1)
    values = read_outputs(y, predicted.shape[1], len(predicted))
    weights = read_weights(sample_weight, len(predicted))
    outputs = zip(values.T, predicted.T, strict=True)
    return float(np.mean([_r_squared(*output, weights) for output in outputs]))


def label_indices(y: Any, classes: list[NDArray[Any]], n_rows: int) -> NDArray[np.intp]:
    """Return each label's index among its output's classes, or -1, in a column for each output."""
    labels, codes = read_labels(y, n_rows)
    _check_outputs(len(labels), len(classes))
    outputs = zip(labels, classes, codes.T, strict=True)
    return np.column_stack(
        [_class_indices(given, known)[column] for given, known, column in outputs]
    )


def read_outputs(y: Any, n_outputs: int, n_rows: int) -> NDArray[np.float64]:
    values = read_values(y, n_rows)
    _check_outputs(values.shape[1], n_outputs)
    return values


def _check_outputs(given: int, fitted: int) -> None:
    if given != fitted:
        raise ValueError(
            f"y has {given} output(s), but the model predicts {fitted}. Pass y with one column "
            "for each output that fit saw."
        )


def _class_indices(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Return each label's index in `classes`, or -1 for an unknown label."""
    if isinstance(labels[0], str | bytes) != isinstance(classes[0], str | bytes):
        raise ValueError(
            f"y has labels such as {labels[0]!r}, but the model has classes such as "
            f"{classes[0]!r}. Convert y to the type of the labels that fit saw."
        )
    index_of = {label: code for code, label in enumerate(classes)}
    return np.array([index_of.get(label, -1) for label in labels])


def _r_squared(
    values: NDArray[np.float64], predicted: NDArray[np.float64], weights: Weights | None
) -> float:
    """Return R squared for one output, with scikit-learn's special cases.

    A single row gives NaN. A constant target gives 1 if it is predicted exactly, and 0 otherwise.
    """
    if len(values) < 2:
        return float("nan")
    if weights is not None:
        values, predicted, weights = (array[weights > 0] for array in (values, predicted, weights))
    if values.min() == values.max():
        return float((predicted == values).all())
    exponent = np.frexp(np.abs(values).max())[1]  # rescaling keeps the squares in range
    values, predicted = np.ldexp(values, -exponent), np.ldexp(predicted, -exponent)
    error = np.average((values - predicted) ** 2, weights=weights)
    variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance)
