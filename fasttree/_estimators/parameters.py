"""The types of the parameters, and their checks."""

import math
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    ItemsView,
    Iterable,
    KeysView,
    Mapping,
    Set,
    ValuesView,
)
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, Literal, Protocol

import numpy as np

from fasttree._inputs.folds import UnsavedFolds
from fasttree._model.decisions import MAX_COST


class FoldSplitter(Protocol):
    def split(self, X: Any, y: Any, /) -> Iterable[Any]: ...


# A `type` statement is evaluated lazily, which avoids the slow import of `numpy.random`.
type Seed = int | np.random.RandomState | np.random.Generator | None
Splitter = Literal["best", "random", "oblique"]
MaxFeatures = float | Literal["sqrt", "log2"] | None
MonotonicCst = Iterable[int] | Mapping[Any, int] | None
CategoricalFeatures = Literal["from_dtype"] | Iterable[Hashable] | None
CostMatrix = Iterable[Iterable[float]] | None
Missing = Literal["learn", "surrogate"]
OnUnseen = Literal["warn", "ignore", "error"]
Alpha = float | Literal["cv"]
Shrinkage = float | Literal["cv"]
Folds = int | FoldSplitter | Iterable[tuple[Any, Any]]
Growth = Literal["greedy", "lookahead"]
ForcedSplitsParameter = Mapping[str, Any] | None
CvRule = Literal["1se", "min"]

MAX_TREES = 2**20

Constraint = tuple[Callable[[Any], bool], str]
"""A test of a parameter's value, and a description of the valid values for the error message."""


class InvalidParameterError(ValueError, TypeError):
    """A parameter is of the wrong type or out of range."""


def is_int(value: Any, least: float = -math.inf) -> bool:
    return isinstance(value, int | Integral) and bool(value >= least)  # type: ignore[operator]


def _is_real(value: Any, least: float, most: float) -> bool:
    try:
        return isinstance(value, float | int | Real) and least <= float(value) <= most
    except OverflowError:
        return False


def _is_fraction(value: Any) -> bool:
    return not is_int(value) and _is_real(value, 0, 1) and value > 0


def _is_option(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _is_seed(value: Any) -> bool:
    return is_int(value, 0) or isinstance(value, np.random.RandomState | np.random.Generator)


def _is_collection(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, Collection) and getattr(value, "ndim", 1) == 1


def _is_selection(value: Any) -> bool:
    return _is_collection(value) and not isinstance(value, Mapping)


def _is_groups(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_selection, value))


def _is_class_weight(value: Any) -> bool:
    listed = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(each, Mapping) for each in listed)


def _is_cost_matrix(value: Any) -> bool:
    """A data frame is not taken, since its labels might be in another order than the classes."""
    rows = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(rows, list | tuple) and all(
        _is_collection(row)
        and isinstance(row, list | tuple | np.ndarray)
        and len(row) == len(rows)
        and all(_is_real(cost, -MAX_COST, MAX_COST) for cost in row)
        for row in rows
    )


def _makes_folds(value: Any) -> bool:
    if isinstance(value, str | bytes | type):
        return False
    return hasattr(value, "split") or isinstance(value, Iterable | UnsavedFolds)


def _one_of(*options: str) -> Constraint:
    return lambda value: _is_option(value, *options), " or ".join(map(repr, options))


NON_NEGATIVE: Constraint = (
    lambda v: _is_real(v, 0, math.inf) and v < math.inf,
    "a finite float of at least 0",
)
_NUMBER_OR_CV: Constraint = (
    lambda v: _is_option(v, "cv") or NON_NEGATIVE[0](v),
    f"'cv' or {NON_NEGATIVE[1]}",
)
_FLAG: Constraint = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_BINS: Constraint = (lambda v: is_int(v, 2) and v <= 255, "an int from 2 to 255")
_COUNT: Constraint = (lambda v: is_int(v, 1), "an int of at least 1")
FOREST_CLASS_WEIGHT: Constraint = (
    lambda v: v is None or _is_option(v, "balanced", "balanced_subsample") or _is_class_weight(v),
    "None, 'balanced', 'balanced_subsample', a dict from class to weight, or a list of such dicts",
)

_CONSTRAINTS: dict[str, Constraint] = {
    "splitter": _one_of("best", "random", "oblique"),
    "max_depth": (lambda v: v is None or is_int(v, 1), "None or an int of at least 1"),
    "min_samples_split": (
        lambda v: is_int(v, 2) or _is_fraction(v),
        "an int in the range [2, inf) or a float in the range (0.0, 1.0]",
    ),
    "min_samples_leaf": (
        lambda v: is_int(v, 1) or (_is_fraction(v) and v < 1),
        "an int in the range [1, inf) or a float in the range (0.0, 1.0)",
    ),
    "min_weight_fraction_leaf": (lambda v: _is_real(v, 0, 0.5), "a float in [0, 0.5]"),
    "max_features": (
        lambda v: v is None or is_int(v, 1) or _is_fraction(v) or _is_option(v, "sqrt", "log2"),
        "None, an int of at least 1, a float in (0, 1], 'sqrt' or 'log2'",
    ),
    "max_leaf_nodes": (lambda v: v is None or is_int(v, 2), "None or an int of at least 2"),
    "min_impurity_decrease": NON_NEGATIVE,
    "ccp_alpha": _NUMBER_OR_CV,
    "shrinkage": _NUMBER_OR_CV,
    "growth": _one_of("greedy", "lookahead"),
    "n_candidates": (lambda v: is_int(v, 1) and v <= 1024, "an int from 1 to 1024"),
    "forced_splits": (lambda v: v is None or isinstance(v, Mapping), "None or a dict"),
    "ccp_cost": _one_of("impurity", "error"),
    "cv": (
        lambda v: is_int(v, 2) or _makes_folds(v),
        "an int of at least 2, a scikit-learn splitter, or a list of pairs of training and "
        "held-out rows",
    ),
    "cv_rule": _one_of("1se", "min"),
    "cv_scoring": _one_of("brier", "error", "log_loss", "roc_auc"),
    "monotonic_cst": (
        lambda v: v is None or (_is_collection(v) and not isinstance(v, Set)),
        "None, an array-like with -1, 0 or 1 for each feature, or a dict of those by feature name",
    ),
    "categorical_features": (
        lambda v: v is None or _is_option(v, "from_dtype") or _is_selection(v),
        "'from_dtype', None, or a list of feature names, of indices or of booleans",
    ),
    "missing": _one_of("learn", "surrogate"),
    "max_surrogates": (lambda v: is_int(v, 0), "an int of at least 0"),
    "on_unseen": _one_of("warn", "ignore", "error"),
    "class_weight": (
        lambda v: v is None or _is_option(v, "balanced") or _is_class_weight(v),
        "None, 'balanced', a dict from class to weight, or a list of such dicts",
    ),
    "decision_threshold": (
        lambda v: v is None or (_is_real(v, 0, 1) and not isinstance(v, bool)),
        "None or a float from 0 to 1",
    ),
    "cost_matrix": (
        lambda v: v is None or _is_cost_matrix(v),
        "None, or a square array or list of lists of finite numbers up to 1e100 in size, with a "
        "row and a column for each class in the order of classes_",
    ),
    "random_state": (
        lambda v: v is None or _is_seed(v),
        "None, an int of at least 0, or a NumPy RandomState or Generator",
    ),
    "n_estimators": (lambda v: is_int(v, 1) and v <= MAX_TREES, f"an int from 1 to {MAX_TREES}"),
    "bootstrap": _FLAG,
    "max_samples": (
        lambda v: v is None or (NON_NEGATIVE[0](v) and v > 0),
        "None, an int of at least 1 or a float above 0",
    ),
    "oob_score": (lambda v: _FLAG[0](v) or callable(v), "True, False or a function"),
    "warm_start": _FLAG,
    "keep_targets": _FLAG,
    "max_bins": (lambda v: v is None or _BINS[0](v), f"None or {_BINS[1]}"),
    "n_jobs": (lambda v: v is None or (is_int(v) and v != 0), "None or an int other than 0"),
    "verbose": (lambda v: is_int(v, 0) or isinstance(v, np.bool_), "an int of at least 0"),
}

_FRACTION: Constraint = (lambda v: _is_real(v, 0, 1) and v > 0, "a float in (0, 1]")
_INNER_FRACTION: Constraint = (lambda v: _is_real(v, 0, 1) and 0 < v < 1, "a float in (0, 1)")
_BOOSTING = {"subsample": _FRACTION, "alpha": _INNER_FRACTION, "tol": NON_NEGATIVE}

_HIST_BOOSTING: dict[str, Constraint] = _BOOSTING | {
    "power": (lambda v: _is_real(v, 1, 2), "a float from 1 to 2"),
    "quantile": (lambda v: v is None or _is_real(v, 0, 1), "None or a float from 0 to 1"),
    "learning_rate": (lambda v: NON_NEGATIVE[0](v) and v > 0, "a finite float above 0"),
    "max_iter": _COUNT,
    "min_samples_leaf": _COUNT,
    "min_hessian_leaf": (lambda v: v is None or NON_NEGATIVE[0](v), f"None or {NON_NEGATIVE[1]}"),
    "l1_regularization": NON_NEGATIVE,
    "l2_regularization": NON_NEGATIVE,
    "max_features": (_is_fraction, "a float in (0, 1]"),
    "max_bins": _BINS,
    "interaction_cst": (
        lambda v: v is None or _is_option(v, "pairwise", "no_interactions") or _is_groups(v),
        "None, 'pairwise', 'no_interactions' or a list of lists of features",
    ),
    "early_stopping": (lambda v: _FLAG[0](v) or _is_option(v, "auto"), "True, False or 'auto'"),
    "scoring": (
        lambda v: v is None or isinstance(v, str) or callable(v),
        "'loss', None, a scikit-learn scorer or its name",
    ),
    "validation_fraction": (
        lambda v: v is None or is_int(v, 1) or (_is_fraction(v) and v < 1),
        "None, an int of at least 1 or a float in (0, 1)",
    ),
    "n_iter_no_change": _COUNT,
}


def hist_boosting_constraints(*losses: str) -> dict[str, Constraint]:
    """A loaded model has the loss "custom" in place of its function."""
    loss: Constraint = (
        lambda v: _is_option(v, *losses, "custom") or (callable(v) and not isinstance(v, type)),
        f"{_one_of(*losses)[1]} or a function",
    )
    return _HIST_BOOSTING | {"loss": loss}


def exact_boosting_constraints(init_method: str) -> dict[str, Constraint]:
    def is_estimator(value: Any) -> bool:
        return hasattr(value, "fit") and hasattr(value, init_method)

    return _BOOSTING | {
        "learning_rate": NON_NEGATIVE,
        "criterion": _one_of("deprecated", "squared_error", "friedman_mse"),
        "ccp_alpha": NON_NEGATIVE,
        "init": (
            lambda v: v is None or _is_option(v, "zero") or is_estimator(v),
            f"None, 'zero' or an estimator with the methods fit and {init_method}",
        ),
        "validation_fraction": _INNER_FRACTION,
        "n_iter_no_change": (lambda v: v is None or is_int(v, 1), "None or an int of at least 1"),
    }


MULTIWAY_CONSTRAINTS: dict[str, Constraint] = {
    "confidence": (lambda v: _is_real(v, 0, 0.5) and v > 0, "a float in (0, 0.5]"),
    "min_samples_leaf": _COUNT,
    "prune": _FLAG,
    "subtree_raising": _FLAG,
}


def check_parameters(estimator: Any) -> None:
    values = vars(estimator)
    criteria = {estimator._criterion_name: _one_of(*estimator._criteria)}
    for name, (allows, allowed) in (criteria | _CONSTRAINTS | estimator._own_constraints).items():
        if name in values and not allows(values[name]):
            raise _invalid(estimator, name, values[name], allowed)


def check_parameter(estimator: Any, name: str, value: Any) -> None:
    allows, allowed = _CONSTRAINTS[name]
    if not allows(value):
        raise _invalid(estimator, name, value, allowed)


def without_views(value: Any) -> Any:
    """Replace views of dicts, such as `dict.keys()`, since they cannot be copied or pickled."""
    if type(value) in (dict, MappingProxyType):
        return {key: without_views(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_views, value))
    return list(value) if isinstance(value, KeysView | ValuesView | ItemsView) else value


def _invalid(estimator: Any, name: str, value: Any, allowed: str) -> InvalidParameterError:
    return InvalidParameterError(
        f"The {name!r} parameter of {type(estimator).__name__} must be {allowed}. "
        f"Got {value!r} instead."
    )
