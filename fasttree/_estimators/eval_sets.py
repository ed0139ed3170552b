"""The sets of rows that are scored after each round of boosting."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import FitData
from fasttree._inputs.folds import Rows, hold_out, hold_out_groups
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.offsets import read_offset
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks, read_table
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.boosted import as_one_matrix
from fasttree._model.prediction import count_rows, take_rows
from fasttree._model.tree import Floats

MAX_SCORED_ROWS = 10_000  # the most training rows that a scorer is given


class ValidationArguments(NamedTuple):
    """`X_val`, `y_val`, `sample_weight_val` and `offset_val`, as the user passed them."""

    X: Any = None
    y: Any = None
    weights: Any = None
    offset: Any = None

    def check_complete(self, has_offset: bool) -> None:
        is_given = self.X is not None
        if is_given != (self.y is not None) or (self.weights is not None and not is_given):
            raise ValueError(
                "The validation set is incomplete. Pass both X_val and y_val, or neither. Pass "
                "sample_weight_val only together with both."
            )
        if (self.offset is not None) != (is_given and has_offset):
            raise ValueError("Pass offset_val if, and only if, you pass both X_val and offset.")


class EvalSet(NamedTuple):
    """An encoded set of rows that is scored after each round."""

    table: Blocks | SparseRows
    targets: NDArray[Any]
    weights: Weights | None
    X: Any  # the same rows of the user's table, if a scorer needs them
    offset: Floats | None = None


def draw_validation_rows(
    fit_data: FitData, size: float, groups: Rows | None, seed: int
) -> tuple[Rows, Weights]:
    """Return the rows to hold out, and training weights in which those rows have 0."""
    targets, weights = fit_data.training.targets[:, 0], fit_data.training.weights
    labels = targets if fit_data.classes else None
    count = count_held_out(size, len(targets) if weights is None else np.count_nonzero(weights))
    if groups is None:
        rows = hold_out(count, labels, weights, len(targets), seed)
    else:
        rows = hold_out_groups(count, groups, labels, weights, seed)
    remaining = np.ones(len(targets)) if weights is None else weights.copy()
    remaining[rows] = 0
    return rows, remaining


def draw_scored_rows(n_rows: int, weights: Weights | None, seed: int) -> Rows:
    """Return the training rows that a scorer is given."""
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    return np.sort(np.random.default_rng(seed).permutation(rows)[:MAX_SCORED_ROWS])


def take_eval_set(fit_data: FitData, rows: Rows, offset: Floats | None, scored_X: Any) -> EvalSet:
    """Make a set from some rows of `fit`. `scored_X` is the user's `X`, if a scorer needs it."""
    targets, weights = fit_data.training.targets[:, 0], fit_data.training.weights
    return EvalSet(
        as_one_matrix(take_rows(fit_data.rows(), rows)),
        targets[rows],
        None if weights is None else weights[rows],
        None if scored_X is None else rows_of(scored_X, rows),
        None if offset is None else offset[:, rows],
    )


def read_eval_set(
    estimator: Any, fit_data: FitData, given: ValidationArguments, n_raws: int
) -> EvalSet:
    check_row_order(
        X_val=given.X, y_val=given.y, sample_weight_val=given.weights, offset_val=given.offset
    )
    table = read_table(given.X, fit_data.schema, type(estimator).__name__, estimator.on_unseen)
    n_rows = count_rows(table)
    weights = read_weights(given.weights, n_rows)
    y, weights = estimator._read_validation(given.y, weights, n_rows, fit_data)
    offset = read_offset(given.offset, n_rows, n_raws, "offset_val")
    return EvalSet(as_one_matrix(table), y, weights, given.X, offset)


def count_held_out(size: float, n_rows: Any) -> int:
    return int(size) if isinstance(size, Integral) else math.ceil(float(size) * int(n_rows))


def call_scorer(model: Any, rows: EvalSet) -> float:
    """Score a model on one set of rows with its `scoring` parameter."""
    from sklearn.metrics import check_scoring

    y = model._classes[0][rows.targets] if model._classes else rows.targets
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    return float(check_scoring(model, model.scoring)(model, rows.X, y, **weights))


def rows_of(X: Any, rows: NDArray[np.intp]) -> Any:
    """Select rows of the user's `X`, and keep its type."""
    from sklearn.utils import _safe_indexing, indexable  # documented API, despite the underscore

    return _safe_indexing(indexable(X)[0], rows)
