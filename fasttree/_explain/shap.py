"""`shap_values`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fasttree._estimators.boosters import Booster
from fasttree._estimators.models import Model
from fasttree._explain.subjects import dense_rows, fitted_model
from fasttree._model.shapley import Credits, Summand
from fasttree._model.tree import Floats, Tree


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
    rows = dense_rows(fitted_model(model)._read_table(X), model.n_features_in_)
    values, expected = credit_columns(model, rows)
    if model.n_outputs_ > 1 and model._classes:
        return model._by_output(values), model._by_output(expected)  # type: ignore[attr-defined]
    if len(expected) == 1 and (isinstance(model, Booster) or not model._classes):
        return values[:, :, 0], float(expected[0])
    return values, expected


def credit_columns(model: Model, rows: Floats) -> tuple[Floats, Floats]:
    """Return the values by row, column and output, and the mean of each output."""
    trees = model._learned().trees
    if any(tree.is_oblique for tree in trees):
        raise ValueError(
            "This model has oblique splits, which depend on several columns at once, and so have "
            "no exact Shapley values. Fit with splitter='best', or explain one of its trees."
        )
    is_binary = trees[0].class_counts == (2,)  # the first class then mirrors the second
    if isinstance(model, Booster):
        start, summands = model._boosted.start, _boosted(trees, len(model._boosted.start))
    else:
        start = np.zeros(1 if is_binary else trees[0].n_outputs * trees[0].max_n_classes)
        summands = _averaged(trees, first_class=int(is_binary))
    credits = Credits(rows, start, model.n_jobs)
    with credits.team:
        for summand in summands:
            credits.add(summand)
    values, expected = credits.values, credits.expected
    if is_binary:
        return np.concatenate([0 - values, values], axis=2), np.append(1 - expected, expected)
    return values, expected


def _averaged(trees: list[Tree], first_class: int) -> Iterator[Summand]:
    for tree in trees:
        passing = Tree(tree.arrays, tree.task)  # so that the model keeps nothing more
        answers = passing.shares[:, first_class:] / len(trees)
        yield Summand(passing, passing.weighted_n_node_samples, answers)


def _boosted(trees: list[Tree], n_turns: int) -> Iterator[Summand]:
    """A booster's weights are hessians, so its rows are counted instead."""
    for number, tree in enumerate(trees):
        passing = Tree(tree.arrays, tree.task)
        answers = passing.leaf_values()[passing.leaf_places]
        yield Summand(passing, passing.n_rows, answers, number % n_turns)
