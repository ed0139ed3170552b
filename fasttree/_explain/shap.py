"""`shap_values`."""

from typing import Any

from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import Model
from fasttree._explain.rows import dense_rows
from fasttree._explain.subjects import (
    fitted_model,
)
from fasttree._model.shapley import shapley_values
from fasttree._model.tree import Floats


def shap_values(model: Model, X: Any) -> tuple[Any, Any]:
    """Return how much each column moves each row's prediction, and the mean that it moves from.

    These are the exact Shapley values of path-dependent TreeSHAP. A row's add up to its
    `predict` or `predict_proba`, less the mean; for a booster, to its raw prediction, such as
    the log odds.

    Returns
    -------
    values : ndarray of shape (n_rows, n_columns) or (n_rows, n_columns, n_outputs)
        The last axis has the classes, or a regressor's several outputs. A booster of two classes
        has only the second. A classifier with several outputs gives a list of such arrays.
    expected_value : float or ndarray of shape (n_outputs,)
    """
    model = fitted_model(model)._pinned()
    rows = dense_rows(model._read_table(X), model.n_features_in_)
    values, expected = column_contributions(model, rows)
    if model.n_outputs_ > 1 and model._classes:
        return model._by_output(values), model._by_output(expected)  # type: ignore[attr-defined]
    if len(expected) == 1 and (isinstance(model, BaseBooster) or not model._classes):
        return values[:, :, 0], float(expected[0])
    return values, expected


def column_contributions(model: Model, rows: Floats) -> tuple[Floats, Floats]:
    """Return the values by row, column and output, and the mean of each output."""
    trees = model._fitted_state().trees
    if any(tree.is_oblique for tree in trees):
        raise ValueError(
            "This model has oblique splits, which depend on several columns at once, and so have "
            "no exact Shapley values, by which a forest is also explained. Fit with "
            "splitter='best'; or call explain on a single tree, such as one of estimators_."
        )
    start = model._boosted.start if isinstance(model, BaseBooster) else None
    return shapley_values(trees, rows, start, model.n_jobs)
