"""Checking that trees from different fits can belong to one model."""

from typing import Any

import numpy as np

from fasttree._saving.state import State

# How messages name the keys of `shared_state`. Other keys are shown as they are.
_DESCRIPTIONS = {
    "n_columns": "number of features",
    "names": "feature names",
    "encodings": "feature types and categories",
    "n_outputs": "number of outputs",
    "directions": "monotonic_cst",
    "has_offset": "use of an offset",
    "quantile": "quantile or alpha",
}


def first_difference(one: State, other: State) -> str | None:
    """Describe the first item in which two results of `shared_state` differ, or return None."""

    def plain(value: Any) -> Any:
        if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
            return list(map(plain, value))
        return value.tolist() if isinstance(value, np.ndarray) else value

    changed = (name for name in one if plain(one[name]) != plain(other[name]))
    return next((_DESCRIPTIONS.get(name, name) for name in changed), None)


def check_warm_start(before: State, after: State) -> None:
    if change := first_difference(after, before):
        raise ValueError(
            f"With warm_start=True, the new trees must have the same {change} as the earlier "
            "trees. Keep the parameters and the features of the earlier fit. Pass rows of every "
            "class, and no new category. To fit a new model instead, set warm_start=False."
        )
