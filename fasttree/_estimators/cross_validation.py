"""`ccp_alpha="cv"`: growing the full tree and each fold's tree from columns encoded once."""

from collections.abc import Callable
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._core.train.growing import GrownArrays, TreeJob, grow_trees
from fasttree._core.train.settings import TrainingSet, TreeParams
from fasttree._estimators.models import FitData
from fasttree._estimators.progress import progress
from fasttree._estimators.tree_params import resolve_sizes
from fasttree._inputs.folds import Fold, assign_folds, read_folds
from fasttree._inputs.targets import check_squares
from fasttree._model.arrays import pack
from fasttree._model.prediction import leaves_of
from fasttree._model.pruning import SubtreeSequence, pruning_path
from fasttree._model.tree import Tree
from fasttree._model.validation import FoldLosses, Results, choose_alpha, score_fold, score_path


def make_folds(cv: Any, X: Any, y: Any, fit_data: FitData) -> list[Fold]:
    training = fit_data.training
    n_rows = len(training.targets)
    if not isinstance(cv, Integral):
        return read_folds(cv, X, y, training.weights, n_rows)
    labels = training.targets[:, 0] if training.n_classes else None
    return assign_folds(int(cv), labels, training.weights, n_rows, fit_data.params.seed)


def grow_with_cv(
    estimator: Any, fit_data: FitData, folds: list[Fold]
) -> tuple[Tree, float, Results]:
    """Return the pruned tree, its alpha and the scores of all alphas."""
    training, params, task, rows = (
        fit_data.training,
        fit_data.params,
        fit_data.task,
        fit_data.rows(),
    )
    cost, scoring = estimator._pruning_cost, getattr(estimator, "cv_scoring", "impurity")
    if not training.n_classes:
        check_squares(training.targets, training.weights, "ccp_alpha='cv'")

    def grow_one(
        number: int, grow: Callable[[TreeJob], GrownArrays]
    ) -> SubtreeSequence | FoldLosses:
        result: SubtreeSequence | FoldLosses
        if number == 0:  # the full tree takes longest, so it starts first
            result = pruning_path(
                Tree(pack(grow(TreeJob(params, copy(training.weights)))), task), cost
            )
        else:
            fold = folds[number - 1]
            tree = Tree(pack(grow(_fold_job(estimator, training, params, fold))), task)
            weights = None if training.weights is None else training.weights[fold.held_out]
            leaves = leaves_of(tree.predictor, rows, fold.held_out)
            targets = training.targets.take(fold.held_out, axis=0)
            result = score_fold(tree, leaves, targets, weights, cost, scoring)
        advance(1)
        return result

    with progress(estimator.verbose, len(folds) + 1, "tree") as advance:
        grown: list[Any] = grow_trees(training, params, len(folds) + 1, grow_one, estimator.n_jobs)
    path, *trials = grown
    results = score_path(path, trials, scoring)
    alpha = choose_alpha(results, estimator.cv_rule)
    return path.subtree(alpha), alpha, results


def _fold_job(estimator: Any, training: TrainingSet, params: TreeParams, fold: Fold) -> TreeJob:
    """Return the job for one fold's tree. Repeats of a row in the fold multiply its weight."""
    weights = copy(training.weights)
    counts = fold.multiplicities(len(training.targets))
    if fold.training is not None and counts.max() > 1:
        weights = counts * (1.0 if weights is None else weights)
    params = params._replace(**resolve_sizes(estimator, int(np.count_nonzero(counts))))
    return TreeJob(params, weights, (counts > 0).view(np.uint8))
