"""Checking a tree's parameters, and resolving them against the size of a table."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fasttree._core.growing import Rules


class InvalidParameterError(ValueError, TypeError):
    """A parameter is of the wrong type or out of range."""


def _is_int(value: Any, least: float = -math.inf) -> bool:
    return isinstance(value, int | Integral) and bool(value >= least)  # type: ignore[operator]


def _is_real(value: Any, least: float, most: float) -> bool:
    return isinstance(value, float | int | Real) and least <= float(value) <= most


def _is_fraction(value: Any) -> bool:
    return not _is_int(value) and _is_real(value, 0, 1) and value > 0


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_seed(value: Any) -> bool:
    return _is_int(value, 0) or isinstance(value, np.random.RandomState | np.random.Generator)


_ALLOWED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "max_depth": (lambda v: v is None or _is_int(v, 1), "None or an int of at least 1"),
    "min_samples_split": (
        lambda v: _is_int(v, 2) or _is_fraction(v),
        "an int of at least 2, or a float in (0, 1]",
    ),
    "min_samples_leaf": (
        lambda v: _is_int(v, 1) or (_is_fraction(v) and v < 1),
        "an int of at least 1, or a float in (0, 1)",
    ),
    "min_weight_fraction_leaf": (lambda v: _is_real(v, 0, 0.5), "a float in [0, 0.5]"),
    "max_features": (
        lambda v: v is None or _is_int(v, 1) or _is_fraction(v) or _is_word(v, "sqrt", "log2"),
        "None, an int of at least 1, a float in (0, 1], 'sqrt' or 'log2'",
    ),
    "max_leaf_nodes": (lambda v: v is None or _is_int(v, 2), "None or an int of at least 2"),
    "min_impurity_decrease": (
        lambda v: _is_real(v, 0, math.inf) and v < math.inf,
        "a finite float of at least 0",
    ),
    "class_weight": (
        lambda v: v is None or isinstance(v, Mapping) or _is_word(v, "balanced"),
        "None, 'balanced' or a dict from class to weight",
    ),
    "random_state": (
        lambda v: v is None or _is_seed(v),
        "None, an int of at least 0, or a NumPy RandomState or Generator",
    ),
    "n_jobs": (lambda v: v is None or (_is_int(v) and v != 0), "None or an int other than 0"),
    "verbose": (lambda v: _is_int(v, 0) or isinstance(v, np.bool_), "an int of at least 0"),
}


def check_parameters(estimator: Any, criteria: tuple[str, ...]) -> None:
    values = vars(estimator)
    if not _is_word(estimator.criterion, *criteria):
        raise _invalid(estimator, "criterion", " or ".join(map(repr, criteria)))
    for name, (allows, allowed) in _ALLOWED.items():
        if name in values and not allows(values[name]):
            raise _invalid(estimator, name, allowed)


def _invalid(estimator: Any, name: str, allowed: str) -> InvalidParameterError:
    return InvalidParameterError(
        f"The {name!r} parameter of {type(estimator).__name__} must be {allowed}. "
        f"Got {getattr(estimator, name)!r} instead."
    )


def resolve_rules(estimator: Any, n_rows: int, n_columns: int) -> Rules:
    """Turn checked parameters into plain numbers."""

    def rows(size: Any) -> int:
        return min(int(size) if _is_int(size) else math.ceil(size * n_rows), n_rows + 1)

    max_features = _count_features(estimator.max_features, n_columns)
    max_leaves = estimator.max_leaf_nodes
    return Rules(
        criterion=estimator.criterion,
        max_depth=n_rows if estimator.max_depth is None else rows(estimator.max_depth),
        min_samples_split=rows(estimator.min_samples_split),
        min_samples_leaf=rows(estimator.min_samples_leaf),
        min_weight_fraction_leaf=float(estimator.min_weight_fraction_leaf),
        min_impurity_decrease=float(estimator.min_impurity_decrease),
        max_features=max_features,
        max_leaf_nodes=None if max_leaves is None or max_leaves >= n_rows else int(max_leaves),
        seed=_draw_seed(estimator.random_state, samples_columns=max_features < n_columns),
    )


def _count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        count = math.isqrt(n_columns) if max_features == "sqrt" else n_columns.bit_length() - 1
    else:
        count = int(max_features if _is_int(max_features) else max_features * n_columns)
    return min(max(count, 1), n_columns)


def _draw_seed(random_state: Any, samples_columns: bool) -> int:
    """With no `random_state`, ties fall the same way each time, but samples stay random."""
    if _is_int(random_state):
        return int(random_state) % 2**64
    if random_state is None and not samples_columns:
        return 0
    source = np.random if random_state is None else random_state
    return int.from_bytes(source.bytes(8), "little")
