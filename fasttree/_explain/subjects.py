"""Checking what is to be shown: a model, and the arguments that go with it."""

from numbers import Integral
from typing import Any

import numpy as np

from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._model.tree import Tree


def fitted_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be one of fasttree's estimators, not {type(model).__name__}. "
            "From a pipeline or a search, pass the model inside it."
        )
    _ = model._schema  # raises before `fit`
    return model


def single_tree(model: Any, argument: str = "model") -> Tree:
    if isinstance(model, SingleTree):
        return model.tree_
    advice = "From a pipeline or a search, pass the tree inside it."
    if isinstance(model, Model):
        advice = "For many trees there are explain, shap_values and plot_importances; and each of "
        advice += "a forest's estimators_ is a tree."
    raise TypeError(f"{argument} must be a fasttree tree, not {type(model).__name__}. {advice}")


def check_at_least(**arguments: tuple[Any, int]) -> None:
    for name, (value, minimum) in arguments.items():
        if not isinstance(value, Integral) or value < minimum:
            raise ValueError(f"{name} must be an int of at least {minimum}. Got {value!r} instead.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be {' or '.join(map(repr, choices))}. Got {value!r} instead."
        )


def class_index(model: Model, label: Any, output: int = 0) -> int:
    labels = model._classes[output] if model._classes else ()
    indices = [index for index, known in enumerate(labels) if known == label]
    if not indices:
        known = f"its classes are {list(labels.tolist())}" if len(labels) else "it is a regressor"  # type: ignore[union-attr]
        raise ValueError(f"target_class={label!r} is not a class of the model: {known}.")
    return indices[0]


def to_json_value(value: Any) -> Any:
    """Return a label, level or name as what JSON can hold: as it is, or else as its text."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)
