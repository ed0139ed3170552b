"""Reading `forced_splits`, and checking that a tree could make them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fasttree._core.train.settings import ForcedSplit, TreeParams
from fasttree._estimators.models import FitData
from fasttree._inputs.errors import format_values
from fasttree._inputs.given_splits import read_split
from fasttree._inputs.schema import Schema
from fasttree._model.forced import ForcedSplits, forced_nodes, with_child, with_missing_sides
from fasttree._model.routed_rows import ColumnReader
from fasttree._model.stumps import grow_preserving
from fasttree._model.tree import LEAF, Tree

MAX_DEPTH = 64

_KEYS = ("feature", "threshold", "categories", "left", "right")


def read_forced_splits(estimator: Any, schema: Schema) -> ForcedSplits:
    """Return the splits of the nested dicts, in preorder."""
    splits: list[ForcedSplit] = []
    waiting: list[tuple[Any, tuple[str, ...], int]] = [(estimator.forced_splits, (), -1)]
    while waiting:
        given, path, parent = waiting.pop()
        if given is None:
            continue
        _check_room(estimator, len(path) + 1, len(splits) + 2)
        if path:
            splits[parent] = with_child(splits[parent], path[-1], len(splits))
        splits.append(_read_split(given, schema, _name(path), estimator.splitter))
        waiting += [(given.get(side), (*path, side), len(splits) - 1) for side in ("right", "left")]
    return tuple(splits)


def _name(path: tuple[str, ...]) -> str:
    return "forced_splits" + "".join(f"[{side!r}]" for side in path)


def _check_room(estimator: Any, depth: int, n_leaves: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"forced_splits may be at most {MAX_DEPTH} splits deep.")
    for name, needed in ("max_depth", depth), ("max_leaf_nodes", n_leaves):
        if needed > (getattr(estimator, name) or math.inf):
            raise ValueError(
                f"forced_splits does not fit in a tree with {name}={getattr(estimator, name)}. "
                f"Raise {name}, or force fewer splits."
            )


def _read_split(given: Any, schema: Schema, name: str, splitter: str) -> ForcedSplit:
    if not isinstance(given, Mapping) or "feature" not in given or not set(given) <= set(_KEYS):
        has_keys = isinstance(given, Mapping) and len(given) > 0
        found = f"the keys {format_values(list(given))}" if has_keys else repr(given)
        raise ValueError(
            f"{name} must be a dict with the key 'feature', and optionally 'threshold' or "
            f"'categories', 'left' and 'right'. Got {found} instead."
        )
    if isinstance(given.get("categories"), Iterator):
        raise ValueError(
            f"{name} has an iterator as its categories, which only one fit could read. Pass a list."
        )
    column, threshold, categories = read_split(
        schema, given["feature"], given.get("threshold"), given.get("categories"), name
    )
    if categories is not None:
        return ForcedSplit(column, math.nan, categories, by_user=True)
    if threshold is None and splitter == "random":
        raise ValueError(
            f"{name} needs a threshold or categories, since splitter='random' does not search for "
            "a feature's best split."
        )
    return ForcedSplit(column, threshold, by_user=True)


def adapt_forced_splits(fit_data: FitData, n_jobs: int | None) -> FitData:
    """Settle what depends on the rows: each threshold's precision, and the missing values' side."""
    params, training = fit_data.params, fit_data.training
    if not params.forced:
        return fit_data
    columns = ColumnReader(fit_data.rows(), fit_data.schema.n_columns)

    def as_stored(split: ForcedSplit) -> ForcedSplit:
        if split.threshold is None:
            return split
        return split._replace(threshold=columns.as_stored(split.column, split.threshold))

    def has_missing(column: int) -> bool:
        return bool(np.isnan(columns.read_all(column)).any())

    def grow(top: TreeParams) -> Tree:
        return grow_preserving(training, top, fit_data.task, n_jobs)

    params = params._replace(forced=tuple(map(as_stored, params.forced)))
    return fit_data._replace(params=with_missing_sides(params, has_missing, grow))


def check_forced_splits(tree: Tree, params: TreeParams, schema: Schema) -> None:
    """Raise if the tree lacks one of its forced splits."""
    for index, node, path in forced_nodes(params.forced, tree):
        if tree.right[node] != LEAF:
            continue
        split = params.forced[index]
        if split.threshold is None:
            reason = (
                "has no best split there: the node is pure, the feature is constant, or the limits "
                "on a leaf's size allow no split. Give a threshold or categories"
            )
        else:
            reason = "leaves a side with no rows. Choose a split that divides the node's rows"
        if params.monotonic is not None and params.monotonic[split.column]:
            reason = f"breaks its monotonic constraint, or {reason}"
        raise ValueError(f"In {_name(path)}, feature {schema.name(split.column)!r} {reason}.")
