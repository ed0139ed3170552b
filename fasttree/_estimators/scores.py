"""What `score` returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.targets import read_labels, read_values
from fasttree._inputs.weights import Weights, read_weights


def accuracy(
    y: Any, classes: list[NDArray[Any]], predicted: NDArray[Any], sample_weight: Any
) -> float:
    """Score predictions that are given as places in each output's `classes`."""
    labels, codes = read_labels(y, len(predicted))
    predicted = _like(codes, predicted)
    correct = np.ones(len(predicted), bool)
    for output, known in enumerate(classes):
        correct &= _places(labels[output], known)[codes[:, output]] == predicted[:, output]
    return float(np.average(correct, weights=read_weights(sample_weight, len(predicted))))


def r_squared(y: Any, predicted: NDArray[np.float64], sample_weight: Any) -> float:
    values = read_values(y, len(predicted))
    weights = read_weights(sample_weight, len(predicted))
    outputs = zip(values.T, _like(values, predicted).T, strict=True)
    return float(np.mean([_r_squared(*output, weights) for output in outputs]))


def _like(targets: NDArray[Any], predicted: NDArray[Any]) -> NDArray[Any]:
    predicted = predicted.reshape(len(predicted), -1)
    if targets.shape != predicted.shape:
        raise ValueError(
            f"y has {targets.shape[1]} output(s), but the model predicts {predicted.shape[1]}. "
            "Give y the columns that it had in fit."
        )
    return predicted


def _places(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Return each label's place among the classes, or -1."""
    if isinstance(labels[0], str | bytes) != isinstance(classes[0], str | bytes):
        raise ValueError(
            f"y has labels such as {labels[0]!r}, but the model's are such as {classes[0]!r}. "
            "Give y the type that it had in fit."
        )
    place = {label: code for code, label in enumerate(classes)}
    return np.array([place.get(label, -1) for label in labels])


def _r_squared(
    values: NDArray[np.float64], predicted: NDArray[np.float64], weights: Weights | None
) -> float:
    """Follow scikit-learn: NaN for one row, and for a constant target 1 if it is met, else 0."""
    if len(values) < 2:
        return float("nan")
    if weights is not None:
        values, predicted, weights = (array[weights > 0] for array in (values, predicted, weights))
    if values.min() == values.max():
        return float((predicted == values).all())
    exponent = np.frexp(np.abs(values).max())[1]  # squares must neither overflow nor vanish
    values, predicted = np.ldexp(values, -exponent), np.ldexp(predicted, -exponent)
    error = np.average((values - predicted) ** 2, weights=weights)
    variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance)
