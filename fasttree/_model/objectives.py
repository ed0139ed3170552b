"""The loss functions of gradient boosting.

Raw predictions have a row for each tree of a round, and a column for each row of the data.
`gradients` always holds the negative gradients.
"""

import math
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._model.tree import Floats

Targets = NDArray[Any]
Link = Literal["identity", "exp", "logistic", "softmax"]  # from raw predictions to predictions

_MIN_SHARE = 1e-15  # the prior probability of a class that no training row has
_MAX_EXPONENT = 700.0


class Objective:
    """Half the squared error, and the base of the other objectives."""

    n_raws = 1  # the number of trees in a round
    has_hessians: ClassVar[bool] = False  # if False, a row's hessian is its sample weight
    link: ClassVar[Link] = "identity"  # the function that `predict` applies; exports apply it too

    @property
    def is_logarithmic(self) -> bool:
        """Whether raw predictions are logarithms, whose steps can be limited without a unit."""
        return self.link != "identity"

    def start(self, y: Targets, weights: Floats | None) -> Floats:
        """Return the best constant raw prediction."""
        return np.array([_mean(y, weights)])

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        """Write each row's negative gradient and any hessian, without sample weights."""
        np.subtract(y, raw, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        errors: Floats = y - raw[0]
        return errors**2 / 2

    def best_step(self, y: Targets, raw: Floats, weights: Floats | None) -> float | None:
        """Return the best value for a leaf of these rows, or None to use the Newton step."""
        return None

    def predict(self, raw: Floats) -> Floats:
        """Apply the link to raw predictions of shape (rows, n_raws), which it may overwrite."""
        return raw[:, 0]


class Quantile(Objective):
    def __init__(self, quantile: float, factor: float = 1.0) -> None:
        self.quantile = quantile
        self.factor = factor

    def start(self, y: Targets, weights: Floats | None) -> Floats:
        return np.array([_quantile(y, weights, self.quantile)])

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        # A row that is predicted exactly gets a gradient of 0. Otherwise many such rows would mask
        # the rows whose targets are higher.
        np.multiply(y > raw, self.factor * self.quantile, out=gradients)
        gradients -= (y < raw) * (self.factor * (1 - self.quantile))

    def losses(self, y: Targets, raw: Floats) -> Floats:
        errors = y - raw[0]
        losses: Floats = self.factor * np.maximum(
            self.quantile * errors, (self.quantile - 1) * errors
        )
        return losses

    def best_step(self, y: Targets, raw: Floats, weights: Floats | None) -> float:
        return _quantile(y - raw, weights, self.quantile)


class Poisson(Objective):
    has_hessians = True
    link = "exp"

    def start(self, y: Targets, weights: Floats | None) -> Floats:
        return np.log([max(_mean(y, weights), 1e-300)])

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        np.subtract(y, _exp(raw, hessians), out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        losses: Floats = _exp(raw[0]) - y * raw[0]
        return losses

    def predict(self, raw: Floats) -> Floats:
        return _exp(raw[:, 0])


class Gamma(Poisson):
    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        np.divide(y, _exp(raw, hessians), out=hessians)
        np.subtract(hessians, 1, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        losses: Floats = raw[0] + y / _exp(raw[0])
        return losses


class Multinomial(Objective):
    has_hessians = True
    link: ClassVar[Link] = "softmax"

    def __init__(self, n_classes: int) -> None:
        self.n_raws = self.n_classes = n_classes

    def start(self, y: Targets, weights: Floats | None) -> Floats:
        totals = np.bincount(y, weights, self.n_classes)
        logarithms: Floats = np.log(np.maximum(totals / totals.sum(), _MIN_SHARE))
        logarithms -= logarithms.mean()
        return logarithms

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        shares = np.exp(np.subtract(raw, raw.max(axis=0), out=hessians), out=hessians)
        shares *= 1 / shares.sum(axis=0)
        np.subtract(y == np.arange(self.n_classes, dtype=y.dtype)[:, np.newaxis], shares, gradients)
        hessians *= 1 - shares

    def losses(self, y: Targets, raw: Floats) -> Floats:
        shifted = raw - raw.max(axis=0)
        losses: Floats = np.log(np.exp(shifted).sum(axis=0)) - shifted[y, np.arange(len(y))]
        return losses

    def predict(self, raw: Floats) -> Floats:
        by_class = raw.T.copy()  # NumPy is slow along short rows
        by_class -= by_class.max(axis=0)
        np.exp(by_class, out=by_class)
        np.divide(by_class.T, by_class.sum(axis=0)[:, np.newaxis], out=raw)
        return raw


class Binomial(Multinomial):
    """The raw prediction is the log odds of the second class."""

    link = "logistic"

    def __init__(self) -> None:
        self.n_classes = 2

    def start(self, y: Targets, weights: Floats | None) -> Floats:
        return np.diff(super().start(y, weights))

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        odds = _exp(raw, gradients)
        np.reciprocal(np.add(odds, 1, out=hessians), out=hessians)
        shares = np.multiply(odds, hessians, out=gradients)
        hessians *= shares
        np.subtract(y, shares, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        losses: Floats = np.log1p(np.exp(-np.abs(raw[0]))) + np.maximum(raw[0], 0) - y * raw[0]
        return losses

    def predict(self, raw: Floats) -> Floats:
        odds = _exp(raw[:, 0])
        return np.column_stack([1 / (1 + odds), odds / (1 + odds)])


def objective_named(loss: str, quantile: float | None, n_classes: int) -> Objective:
    if loss == "log_loss":
        return Binomial() if n_classes == 2 else Multinomial(n_classes)
    if loss == "quantile":
        return Quantile(float(quantile or 0))
    if loss == "absolute_error":
        return Quantile(0.5, factor=2)
    return {"squared_error": Objective, "poisson": Poisson, "gamma": Gamma}[loss]()


def _exp(raw: Floats, out: Floats | None = None) -> Floats:
    limited = np.clip(raw, -_MAX_EXPONENT, _MAX_EXPONENT, out=out)
    return np.exp(limited, out=limited)


def _mean(y: Targets, weights: Floats | None) -> float:
    """Return the weighted mean. It is summed relative to one target, so a constant is exact."""
    origin = y[0 if weights is None else weights.argmax()]
    shares = 1 / len(y) if weights is None else weights / weights.sum()
    return float(origin + np.sum((y - origin) * shares))


def _quantile(values: Floats, weights: Floats | None, quantile: float) -> float:
    """Return the first value whose cumulative weight reaches the quantile.

    If the cumulative weight equals the quantile, return the midpoint of that value and the next.
    """
    if weights is None:
        index = quantile * len(values)
        indices = np.clip(
            [math.ceil(index - 1e-9) - 1, math.floor(index + 1e-9)], 0, len(values) - 1
        )
        pair = np.partition(values, indices)[indices]
    else:
        order = np.flatnonzero(weights)
        order = order[values[order].argsort()]
        totals = weights[order].cumsum()
        indices = totals.searchsorted(quantile * totals[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
        pair = values[order[indices.clip(0, len(order) - 1)]]
    return float(pair[0] + (pair[1] / 2 - pair[0] / 2))
