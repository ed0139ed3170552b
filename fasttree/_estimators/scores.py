"""What `score` returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.targets import read_labels, read_values
from fasttree._inputs.weights import read_weights


def accuracy(y: Any, classes: NDArray[Any], predicted: NDArray[Any], sample_weight: Any) -> float:
    """Score predictions that are given as places in `classes`."""
    labels, codes = read_labels(y, len(predicted))
    if isinstance(labels[0], str | bytes) != isinstance(classes[0], str | bytes):
        raise ValueError(
            f"y has labels such as {labels[0]!r}, but the model's are such as {classes[0]!r}. "
            "Give y the type that it had in fit."
        )
    place = {label: code for code, label in enumerate(classes)}
    correct = np.array([place.get(label, -1) for label in labels])[codes] == predicted
    return float(np.average(correct, weights=read_weights(sample_weight, len(predicted))))


def r_squared(y: Any, predicted: NDArray[np.float64], sample_weight: Any) -> float:
    """Follow scikit-learn: NaN for one row, and for a constant target 1 if it is met, else 0."""
    values = read_values(y, len(predicted))
    weights = read_weights(sample_weight, len(predicted))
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
