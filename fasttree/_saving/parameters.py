"""Estimator parameters in the form that a file stores."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._inputs.folds import UnsavedFolds


def plain_parameter(name: str, value: Any) -> Any:
    """Convert a parameter to plain values. What a file cannot hold is replaced."""
    if name == "cv" and not isinstance(value, Integral | UnsavedFolds):
        return UnsavedFolds(repr(value) if hasattr(value, "split") else "a list of folds")
    if name == "scoring" and callable(value):
        return "loss"
    if name == "loss" and callable(value):
        return "custom"
    if name == "oob_score":
        return bool(value)
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # fit advanced its state, so saving it would not reproduce the fit
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain_parameter(name, item) for key, item in value.items()}
    is_series = hasattr(value, "keys") and list(value.keys()) != list(range(len(value)))
    if is_series and name in ("categorical_features", "monotonic_cst"):  # its index names features
        by_name = dict(value)
        if name != "categorical_features":
            return by_name
        if value.dtype == bool:
            return [column for column, chosen in by_name.items() if chosen]
    if isinstance(value, Collection) and not isinstance(value, str):
        items = [plain_parameter(name, item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value
