"""Boosted models of each loss, and tables that suit them."""

import numpy as np
import pytest
import sklearn.ensemble
from support import mixed_table

from fasttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor

LOSSES = ["binary", "multiclass", "squared_error", "absolute_error", "quantile", "poisson", "gamma"]
LOSSES += ["huber", "tweedie"]

every_loss = pytest.mark.parametrize("loss", LOSSES)
both_tasks = pytest.mark.parametrize("loss", ["binary", "squared_error"])


def booster(loss, **parameters):
    if loss in ("binary", "multiclass"):
        return HistGradientBoostingClassifier(**parameters)
    return HistGradientBoostingRegressor(loss, quantile=0.8, **parameters)


def sklearn_equivalent(model):
    kind = getattr(sklearn.ensemble, type(model).__name__)
    return kind(
        **{name: value for name, value in model.get_params().items() if name in kind().get_params()}
    )


def targets(loss, signal):
    if loss in ("binary", "multiclass"):
        return np.digitize(signal, np.quantile(signal, [0.6] if loss == "binary" else [0.3, 0.7]))
    return np.exp(signal / signal.std() / 2) if loss in ("poisson", "gamma", "tweedie") else signal


def table(loss, n_rows=3000):
    X, signal = mixed_table("squared_error", n_rows)
    return X, targets(loss, signal)


def few_values(loss, n_rows=4000):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (n_rows, 4)).astype(float)
    signal = np.sin(X[:, 0] / 5) + X[:, 1] * X[:, 2] / 400 + rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, targets(loss, signal), rng.uniform(0.5, 2, n_rows)


def raw_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)
