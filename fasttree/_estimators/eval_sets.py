"""The sets of rows that early stopping scores after each round."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import FitData
from fasttree._inputs.folds import hold_out
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks, read_table
from fasttree._inputs.targets import check_squares
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.boosted import as_one_matrix
from fasttree._model.prediction import count_rows, take_rows

MAX_SCORED_ROWS = 10_000  # the most training rows that a scorer is given


class ValidationArguments(NamedTuple):
    """`X_val`, `y_val` and `sample_weight_val`, as the user passed them."""

    X: Any
    y: Any
    weights: Any


class EvalSet(NamedTuple):
    """An encoded set of rows that is scored after each round."""

    table: Blocks | SparseRows
    targets: NDArray[Any]
    weights: Weights | None
    X: Any  # the same rows of the user's table, if a scorer needs them


class EvalSets(NamedTuple):
    """The sets that one fit scores. The training loss needs no set of its own."""

    validation: EvalSet | None = None
    training: EvalSet | None = None  # a sample of the training rows, only for a scorer


def choose_validation(
    estimator: Any, fit_data: FitData, X: Any, given: ValidationArguments, seed: int, stops: bool
) -> tuple[FitData, EvalSets]:
    """Return the fit data, in which held-out rows have a weight of 0, and the sets to score."""
    if not stops:
        return fit_data, EvalSets()
    training, has_scorer = fit_data.training, estimator.scoring != "loss"
    targets, weights = training.targets[:, 0], training.weights
    if estimator.loss == "squared_error":
        check_squares(training.targets, weights, "early stopping")

    def part(rows: NDArray[np.intp]) -> EvalSet:
        table = as_one_matrix(take_rows(fit_data.rows(), rows))
        user_rows = rows_of(X, rows) if has_scorer else None
        return EvalSet(table, targets[rows], None if weights is None else weights[rows], user_rows)

    validation, remaining = None, weights
    if given.X is not None:
        check_row_order(X_val=given.X, y_val=given.y, sample_weight_val=given.weights)
        table = read_table(given.X, fit_data.schema, type(estimator).__name__, estimator.on_unseen)
        given_weights = read_weights(given.weights, count_rows(table))
        given_y, given_weights = estimator._read_validation(
            given.y, given_weights, count_rows(table), fit_data
        )
        validation = EvalSet(as_one_matrix(table), given_y, given_weights, given.X)
    elif (size := estimator.validation_fraction) is not None:
        n_rows = len(targets) if weights is None else np.count_nonzero(weights)
        count = count_held_out(size, int(n_rows))
        rows = hold_out(count, targets if fit_data.classes else None, weights, len(targets), seed)
        validation = part(rows)
        remaining = np.ones(len(targets)) if weights is None else weights.copy()
        remaining[rows] = 0
    sample = None
    if has_scorer:
        rows = np.arange(len(targets)) if remaining is None else np.flatnonzero(remaining)
        sample = part(np.sort(np.random.default_rng(seed).permutation(rows)[:MAX_SCORED_ROWS]))
    fit_data = fit_data._replace(training=training._replace(weights=remaining))
    return fit_data, EvalSets(validation, sample)


def count_held_out(size: float, n_rows: int) -> int:
    return int(size) if isinstance(size, Integral) else math.ceil(float(size) * n_rows)


def call_scorer(model: Any, rows: EvalSet) -> float:
    """Score a model on one set of rows with its `scoring` parameter."""
    from sklearn.metrics import check_scoring

    y = model._classes[0][rows.targets] if model._classes else rows.targets
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    return float(check_scoring(model, model.scoring)(model, rows.X, y, **weights))


def rows_of(X: Any, rows: NDArray[np.intp]) -> Any:
    """Select rows of the user's `X`, and keep its type."""
    from sklearn.utils import _safe_indexing  # documented API, despite the underscore

    return _safe_indexing(X, rows)
