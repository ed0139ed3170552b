"""The loss functions of gradient boosting.

Raw predictions have a row for each tree of a round, and a column for each row of the data.
`gradients` always holds the negative gradients.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._inputs.numbers import as_array, as_numbers
from fasttree._model.tree import Floats

Targets = NDArray[Any]
Link = Literal["identity", "exp", "logistic", "softmax"]  # from raw predictions to predictions
LossFunction = Callable[[Any, Any], tuple[Any, Any]]

_MIN_SHARE = 1e-15  # the prior probability of a class that no training row has
_MAX_EXPONENT = 700.0
_MAX_START_STEPS = 100
_START_TOLERANCE = 1e-9


class Objective:
    """Half the squared error, and the base of the other objectives."""

    n_raws = 1  # the number of trees in a round
    has_hessians: ClassVar[bool] = False  # if False, a row's hessian is its sample weight
    has_best_step: ClassVar[bool] = False  # if False, a leaf's value is the Newton step
    needs_all_rows: ClassVar[bool] = False  # whether `derive` must get all rows in one call
    link: Link = "identity"  # the function that `predict` applies; exports apply it too
    link_factor: ClassVar[float] = 1.0  # raw predictions are multiplied by this before the link

    @property
    def is_logarithmic(self) -> bool:
        """Whether raw predictions are logarithms, whose steps can be limited without a unit."""
        return self.link != "identity"

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        """Return the best constant to add to the offset, which is shaped like raw predictions."""
        return np.array([_mean(_residuals(y, offset), weights)])

    def hessian_unit(self, y: Targets, weights: Floats | None) -> float:
        """Return the factor, at most 1, by which small targets scale the hessians down."""
        return 1.0

    def at(self, y: Targets, raw: Floats, weights: Floats | None) -> Objective:
        """Return the objective of a round that begins with these raw predictions."""
        return self

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        """Write each row's negative gradient and any hessian, without sample weights."""
        np.subtract(y, raw, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        errors: Floats = y - raw[0]
        return errors**2 / 2

    def best_step(self, residuals: Floats, weights: Floats | None) -> float:
        """Return the best value for a leaf whose rows have these residuals."""
        raise NotImplementedError

    def predict(self, raw: Floats) -> Floats:
        """Apply the link to raw predictions of shape (rows, n_raws), which it may overwrite."""
        return raw[:, 0]


class Quantile(Objective):
    """The pinball loss, times `factor`.

    A quantile that falls between two residuals is their midpoint if `averages`, or else the lower.
    """

    has_best_step = True

    def __init__(self, quantile: float, averages: bool, factor: float = 1.0) -> None:
        self.quantile, self.averages, self.factor = quantile, averages, factor

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        residuals = _residuals(y, offset)
        if weights is None and not self.averages:  # as scikit-learn's `DummyRegressor`
            return np.quantile(residuals, [self.quantile])
        return np.array([_quantile(residuals, weights, self.quantile, self.averages)])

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

    def best_step(self, residuals: Floats, weights: Floats | None) -> float:
        return _quantile(residuals, weights, self.quantile, self.averages)


class Huber(Quantile):
    """Half the squared error up to `delta`, and linear beyond it. It starts from the median.

    Each round sets `delta` to the quantile `alpha` of the absolute residuals.
    """

    def __init__(self, alpha: float, averages: bool, delta: float = math.inf) -> None:
        super().__init__(0.5, averages)
        self.alpha, self.delta = alpha, delta

    def at(self, y: Targets, raw: Floats, weights: Floats | None) -> Huber:
        sizes = np.abs(y - raw[0])
        delta = _quantile(sizes, weights, self.alpha, self.averages)
        if delta == 0:  # most rows are predicted exactly, and the rest would get no gradient
            wrong = sizes > 0 if weights is None else (sizes > 0) & (weights > 0)
            delta = float(sizes[wrong].min()) if wrong.any() else 0.0
        return Huber(self.alpha, self.averages, delta)

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        np.subtract(y, raw, out=gradients).clip(-self.delta, self.delta, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        sizes = np.abs(y - raw[0])
        clipped = np.minimum(sizes, self.delta)
        losses: Floats = clipped * (sizes - clipped / 2)
        return losses

    def best_step(self, residuals: Floats, weights: Floats | None) -> float:
        """Return Friedman's estimate, which takes one step from the median."""
        median = super().best_step(residuals, weights)
        return median + _mean((residuals - median).clip(-self.delta, self.delta), weights)


class Tweedie(Objective):
    """Half the Tweedie deviance, less a constant. A `power` of 1 is Poisson, and 2 is gamma."""

    has_hessians = True
    link: Link = "exp"

    def __init__(self, power: float) -> None:
        self.power = power

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        if offset is None:
            return np.log([max(_mean(y, weights), 1e-300)])
        if np.ptp(offset) > _MAX_EXPONENT:
            raise ValueError(
                f"offset runs from {offset.min():g} to {offset.max():g}, but under this loss it is "
                f"a logarithm, and may vary by at most {_MAX_EXPONENT:g}. For an exposure, pass "
                "np.log(exposure)."
            )
        centre = _mean(offset[0], weights)  # subtracted, so that no exponential overflows
        observed, expected = (_mean(each, weights) for each in self._terms(y, offset[0] - centre))
        return np.log([max(observed / expected, 1e-300)]) - centre

    def hessian_unit(self, y: Targets, weights: Floats | None) -> float:
        return math.exp(min(0.0, (2 - self.power) * self.start(y, weights)[0]))

    def _terms(self, y: Targets, raw: Floats) -> tuple[Floats, Floats]:
        """Return the two terms whose difference is the negative gradient."""
        observed = y if self.power == 1 else y * _training_exp((1 - self.power) * raw)
        expected = np.ones(1) if self.power == 2 else _training_exp((2 - self.power) * raw)
        return observed, np.broadcast_to(expected, raw.shape)

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        observed, expected = self._terms(y, raw[0])
        np.subtract(observed, expected, out=gradients[0])
        np.add((self.power - 1) * observed, (2 - self.power) * expected, out=hessians[0])

    def losses(self, y: Targets, raw: Floats) -> Floats:
        observed, expected = self._terms(y, raw[0])
        losses: Floats = raw[0].copy() if self.power == 2 else expected / (2 - self.power)
        losses += -y * raw[0] if self.power == 1 else observed / (self.power - 1)
        return losses

    def predict(self, raw: Floats) -> Floats:
        return _exp(raw[:, 0])


class Multinomial(Objective):
    has_hessians = True
    link: Link = "softmax"

    def __init__(self, n_classes: int) -> None:
        self.n_raws = self.n_classes = n_classes

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        totals = np.bincount(y, weights, self.n_classes)
        priors: Floats = np.log(np.maximum(totals / totals.sum(), _MIN_SHARE))
        start: Floats = priors - priors.mean()
        if offset is None:
            return start
        # Iterative scaling: move each class until its mean probability is its prior.
        for _ in range(_MAX_START_STEPS):
            shares = _softmax(offset + start[:, np.newaxis], np.empty_like(offset))
            steps = priors - np.log(np.average(shares, 1, weights).clip(1e-300))
            start += steps - steps.mean()
            if np.ptp(steps) < _START_TOLERANCE:
                break
        return start

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        load_engine().derive_softmax(y.astype(np.uint32, copy=False), raw, gradients, hessians)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        shifted = raw - raw.max(axis=0)
        own = shifted[y, np.arange(len(y))]
        losses: Floats = np.log(_training_exp(shifted).sum(axis=0)) - own
        return losses

    def predict(self, raw: Floats) -> Floats:
        by_class = raw.T.copy()  # NumPy is slow along short rows
        by_class -= by_class.max(axis=0)
        np.exp(by_class, out=by_class)
        np.divide(by_class.T, by_class.sum(axis=0)[:, np.newaxis], out=raw)
        return raw


class Binomial(Multinomial):
    """The raw prediction is the log odds of the second class."""

    link: Link = "logistic"

    def __init__(self) -> None:
        self.n_classes = 2

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        by_class = None if offset is None else np.vstack([np.zeros_like(offset), offset])
        return np.diff(super().start(y, weights, by_class))

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        labels = y.astype(np.uint32, copy=False)
        load_engine().derive_logistic(labels, raw[0], gradients[0], hessians[0])

    def losses(self, y: Targets, raw: Floats) -> Floats:
        labels = np.ascontiguousarray(y, np.uint32)
        losses: Floats = load_engine().logistic_losses(labels, np.ascontiguousarray(raw[0]))
        return losses

    def predict(self, raw: Floats) -> Floats:
        # Unlike odds / (1 + odds), this never falls by rounding as the raw prediction rises. So a
        # threshold on the probability is exactly a threshold on the raw prediction.
        odds = _exp(raw[:, 0])
        return 1 / (1 + np.column_stack([odds, 1 / odds]))


class Exponential(Binomial):
    """AdaBoost's loss. The raw prediction is half the log odds of the second class."""

    link_factor = 2.0

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        return super().start(y, weights, None if offset is None else 2 * offset) / 2

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        hessians[0] = self.losses(y, raw)
        np.multiply(hessians, 2.0 * y - 1, out=gradients)

    def losses(self, y: Targets, raw: Floats) -> Floats:
        return _training_exp((1 - 2.0 * y) * raw[0])

    def predict(self, raw: Floats) -> Floats:
        return super().predict(2 * raw)


class CustomLoss(Objective):
    """A user's function of the targets and raw predictions, with the link of another objective."""

    has_hessians = needs_all_rows = True

    def __init__(self, function: LossFunction, linked: Objective) -> None:
        self.function, self.n_raws, self.link = function, linked.n_raws, linked.link

    def start(self, y: Targets, weights: Floats | None, offset: Floats | None = None) -> Floats:
        return np.zeros(self.n_raws)

    def derive(self, y: Targets, raw: Floats, gradients: Floats, hessians: Floats) -> None:
        by_row = raw[0] if self.n_raws == 1 else raw.T
        # Copies, which the function may keep or change. Unsigned labels would wrap in `2 * y - 1`.
        result = self.function(y.astype(np.int64 if y.dtype.kind == "u" else float), by_row.copy())
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(
                "The loss function must return a pair of arrays, the gradients and the hessians, "
                f"but it returned a {type(result).__name__}."
            )
        np.negative(_read_derivatives(result[0], "gradients", by_row.shape).T, out=gradients)
        np.maximum(_read_derivatives(result[1], "hessians", by_row.shape).T, 0, out=hessians)
        if not hessians.any() and gradients.any():
            raise ValueError(
                "The loss function returned no positive hessian, so a leaf has no best value. If "
                "the loss has no curvature, return hessians of 1."
            )


def _read_derivatives(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    label = f"The loss function's {name}"
    values = as_numbers(as_array(given, label), label).astype(np.float64, copy=False)
    if values.shape != shape:
        raise ValueError(f"{label} have the shape {values.shape}, but must have raw's, {shape}.")
    if not (is_finite := np.isfinite(values)).all():
        first = np.unravel_index(is_finite.argmin(), shape)
        raise ValueError(f"{label} must be finite, but are {values[first]} in row {first[0]}.")
    return values


def objective_named(loss: dict[str, Any], n_classes: int, averages: bool) -> Objective:
    """Return the objective for a "loss", "quantile" and "power". See `Quantile` for `averages`.

    The loss "custom" gets an objective that has only the right link.
    """
    match loss["loss"]:
        case "exponential" if n_classes == 2:
            return Exponential()
        case "log_loss" | "custom" if n_classes:
            return Binomial() if n_classes == 2 else Multinomial(n_classes)
        case "squared_error" | "custom":
            return Objective()
        case "absolute_error":
            return Quantile(0.5, averages, factor=2)
        case "quantile":
            return Quantile(float(loss["quantile"]), averages)
        case "huber":
            return Huber(float(loss["quantile"]), averages)
        case "poisson" | "gamma" | "tweedie":
            return Tweedie(float({"poisson": 1, "gamma": 2}.get(loss["loss"], loss["power"])))
    raise ValueError(
        f"loss={loss['loss']!r} is only suitable for a binary classification problem, but y has "
        f"{n_classes} classes. Use loss='log_loss'."
    )


def _exp(raw: Floats) -> Floats:
    limited = np.clip(raw, -_MAX_EXPONENT, _MAX_EXPONENT)
    return np.exp(limited, out=limited)


def _training_exp(values: Floats) -> Floats:
    """Overwrite values with their `_exp`, by a kernel that is the same on every platform."""
    load_engine().exponentiate(values.reshape(-1, copy=False))
    return values


def _softmax(raw: Floats, out: Floats) -> Floats:
    shares = _training_exp(np.subtract(raw, raw.max(axis=0), out=out))
    shares *= 1 / shares.sum(axis=0)
    return shares


def _residuals(y: Targets, offset: Floats | None) -> Floats:
    residuals: Floats = y if offset is None else y - offset[0]
    return residuals


def _mean(y: Targets, weights: Floats | None) -> float:
    """Return the weighted mean. It is summed relative to one target, so a constant is exact."""
    origin = y[0 if weights is None else weights.argmax()]
    shares = 1 / len(y) if weights is None else weights / weights.sum()
    return float(origin + np.sum((y - origin) * shares))


def _quantile(values: Floats, weights: Floats | None, quantile: float, averages: bool) -> float:
    """Return the first value whose cumulative weight reaches the quantile.

    If the cumulative weight equals the quantile, `averages` gives the midpoint with the next value.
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
    return float(pair[0] + (pair[1] / 2 - pair[0] / 2) if averages else pair[0])
