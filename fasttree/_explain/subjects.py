"""Checking and reading what is to be shown: a model, and rows to go with it."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import Model
from fasttree._estimators.scores import place_labels, read_outputs
from fasttree._estimators.single import SingleTree
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.prediction import count_rows, float_rows
from fasttree._model.tree import Floats, Tree


def fitted_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be one of fasttree's estimators, not {type(model).__name__}. "
            "From a pipeline or a search, pass the model inside it."
        )
    _ = model._schema  # raises before `fit`
    return model


def only_tree(model: Any, argument: str = "model") -> Tree:
    if isinstance(model, SingleTree):
        return model.tree_
    advice = "From a pipeline or a search, pass the tree inside it."
    if isinstance(model, Model):
        advice = "For many trees there are explain, shap_values and plot_importances; and each of "
        advice += "a forest's estimators_ is a tree."
    raise TypeError(f"{argument} must be a fasttree tree, not {type(model).__name__}. {advice}")


def check_at_least(**arguments: tuple[Any, int]) -> None:
    for name, (value, least) in arguments.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be an int of at least {least}. Got {value!r} instead.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be {' or '.join(map(repr, choices))}. Got {value!r} instead."
        )


def dense_rows(table: Blocks | SparseRows, n_columns: int) -> Floats:
    """Return a table as one row-major matrix."""
    if not isinstance(table, SparseRows):
        return np.ascontiguousarray(float_rows(table, 0, count_rows(table)), np.float64)
    rows = np.zeros((count_rows(table), n_columns))
    rows[np.arange(len(rows)).repeat(np.diff(table.indptr)), table.indices] = table.data
    return rows


def read_targets(model: Model, y: Any, n_rows: int) -> NDArray[Any]:
    """Return a column for each output: of values, or of places among the classes, or -1."""
    if model._classes:
        return place_labels(y, model._classes, n_rows)
    return read_outputs(y, model.n_outputs_, n_rows)


def class_place(model: Model, label: Any, output: int = 0) -> int:
    labels = model._classes[output] if model._classes else ()
    places = [place for place, known in enumerate(labels) if known == label]
    if not places:
        known = f"its classes are {list(labels.tolist())}" if len(labels) else "it is a regressor"  # type: ignore[union-attr]
        raise ValueError(f"target_class={label!r} is not a class of the model: {known}.")
    return places[0]


def as_plain(value: Any) -> Any:
    """Return a label, level or name as what JSON can hold: as it is, or else as its text."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)
