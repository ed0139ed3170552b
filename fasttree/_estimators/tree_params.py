"""Turning an estimator's validated parameters into the core's `TreeParams`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import TreeParams
from fasttree._estimators.parameters import is_int
from fasttree._inputs.feature_parameters import read_monotonic_cst
from fasttree._inputs.schema import Schema


def resolve_directions(
    monotonic_cst: Any, schema: Schema, n_outputs: int, n_classes: tuple[int, ...]
) -> NDArray[np.int8] | None:
    """Return each column's monotonic direction (-1, 0 or 1), or None if none is constrained."""
    if monotonic_cst is None:
        return None
    if n_outputs > 1 or sum(n_classes) > 2:
        task = "multiple outputs" if n_outputs > 1 else "multiclass classification"
        raise ValueError(
            f"Monotonicity constraints are not supported with {task}. Set monotonic_cst=None, or "
            "fit a separate model for each output or class."
        )
    directions = read_monotonic_cst(monotonic_cst, schema)
    return directions if directions.any() and n_classes != (1,) else None


def resolve_tree_params(
    estimator: Any, n_rows: int, schema: Schema, directions: NDArray[np.int8] | None
) -> TreeParams:
    """Return the `TreeParams` of a CART tree or a forest, for a table of `n_rows` rows."""
    n_columns = schema.n_columns
    max_features = _count_features(estimator.max_features, n_columns)
    random_cuts = estimator._splitter == "random"
    has_surrogates = getattr(estimator, "missing", None) == "surrogate"
    return TreeParams(
        criterion=str(estimator.criterion),
        **resolve_sizes(estimator, n_rows),
        min_weight_fraction_leaf=float(estimator.min_weight_fraction_leaf),
        min_impurity_decrease=float(estimator.min_impurity_decrease),
        max_features=max_features,
        max_leaf_nodes=resolve_max_leaves(estimator.max_leaf_nodes, n_rows),
        seed=draw_seed(estimator.random_state, is_random=random_cuts or max_features < n_columns),
        random_cuts=random_cuts,
        monotonic=directions,
        max_bins=None if estimator.max_bins is None else int(estimator.max_bins),
        max_surrogates=min(int(estimator.max_surrogates), n_columns - 1)
        if has_surrogates
        else None,
        oblique_columns=_oblique_columns(schema, directions)
        if estimator._splitter == "oblique"
        else None,
    )


def _oblique_columns(
    schema: Schema, directions: NDArray[np.int8] | None
) -> NDArray[np.int32] | None:
    """Return the columns that an oblique split may sum, or None if there are fewer than two.

    A column qualifies if it holds numbers or booleans, and has no monotonic constraint.
    """
    allowed = np.ones(schema.n_columns, bool) if directions is None else directions == 0
    for column, encoding in schema.encodings.items():
        allowed[column] &= encoding.takes_numbers
    return np.flatnonzero(allowed).astype(np.int32) if allowed.sum() > 1 else None


def resolve_sizes(estimator: Any, n_rows: int) -> dict[str, Any]:
    """Return the size limits that depend on the number of rows, as ints."""

    def rows(size: Any) -> int:
        return min(int(size) if is_int(size) else math.ceil(float(size) * n_rows), n_rows + 1)

    return {
        "max_depth": n_rows if estimator.max_depth is None else rows(estimator.max_depth),
        "min_samples_split": rows(estimator.min_samples_split),
        "min_samples_leaf": rows(estimator.min_samples_leaf),
    }


def resolve_max_leaves(max_leaves: Any, n_rows: int) -> int | None:
    """Return the leaf limit, or None if no tree could exceed it. None avoids best-first growth."""
    return None if max_leaves is None or max_leaves >= n_rows else int(max_leaves)


def _count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        count = math.isqrt(n_columns) if max_features == "sqrt" else n_columns.bit_length() - 1
    else:
        count = int(max_features if is_int(max_features) else float(max_features) * n_columns)
    return min(max(count, 1), n_columns)


def draw_seed(random_state: Any, is_random: bool) -> int:
    """Return the seed of a fit. `is_random` says whether the fit draws rows, columns or cuts.

    With `random_state=None`, a fit that draws none of them gets a fixed seed, so that it breaks
    ties the same way on every run.
    """
    if is_int(random_state):
        return int(random_state) % 2**64
    if random_state is None and not is_random:
        return 0
    source = np.random if random_state is None else random_state
    return int.from_bytes(source.bytes(8), "little")
