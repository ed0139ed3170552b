"""Checks of the model and the arguments that the displays and exports take."""

from numbers import Integral
from typing import Any

import numpy as np

from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.wrappers import wrapper_advice
from fasttree._inputs.matching import check_row_order
from fasttree._model.tree import Tree


def fitted_model(model: Any) -> Model:
    if not isinstance(model, Model):
        advice = wrapper_advice(model) or (
            "If it is a pipeline or a search, pass the fitted estimator inside it."
        )
        raise TypeError(
            f"model must be one of fasttree's estimators, not {type(model).__name__}. {advice}"
        )
    _ = model._schema  # raises before `fit`
    return model


def single_tree(model: Any, argument: str = "model") -> Tree:
    if isinstance(model, SingleTree):
        return model.tree_
    advice = (
        wrapper_advice(model) or "If it is a pipeline or a search, pass the fitted tree inside it."
    )
    if isinstance(model, Model):
        advice = (
            "For a model with many trees, use explain, shap_values or plot_importances. "
            "To show one of its trees, pass an item of its estimators_."
        )
    raise TypeError(f"{argument} must be a fasttree tree, not {type(model).__name__}. {advice}")


def check_at_least(**arguments: tuple[Any, int]) -> None:
    """Check integer arguments. Each is passed as ``name=(value, minimum)``."""
    for name, (value, minimum) in arguments.items():
        if not isinstance(value, Integral) or value < minimum:
            raise ValueError(f"{name} must be an int of at least {minimum}. Got {value!r} instead.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be {' or '.join(map(repr, choices))}. Got {value!r} instead."
        )


def check_both_or_neither(**pair: Any) -> None:
    """Check a table and its targets, which are optional only together."""
    if len({value is None for value in pair.values()}) > 1:
        raise ValueError(f"Only one of {' and '.join(pair)} was passed. Pass both, or neither.")
    check_row_order(**pair)


def check_optional_targets(X: Any, y: Any) -> None:
    if X is None and y is not None:
        raise ValueError("y was passed without X. Pass the rows of these targets as X.")
    check_row_order(X=X, y=y)


def to_json_value(value: Any) -> Any:
    """Return a label, category or name as it is if JSON can hold it, and otherwise as text."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)
