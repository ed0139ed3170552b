"""`ccp_alpha="cv"`: growing the tree and one for each fold from the same encoded columns."""

from collections.abc import Callable
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._core.train.growing import Grown, Plan, Rules, TrainingSet, grow_trees
from fasttree._estimators.models import Lesson
from fasttree._estimators.progress import progress
from fasttree._estimators.rules import resolve_sizes
from fasttree._inputs.folds import Fold, deal_folds, read_folds
from fasttree._inputs.targets import check_squares
from fasttree._model.arrays import pack
from fasttree._model.prediction import leaves_of
from fasttree._model.pruning import Path, pruning_path
from fasttree._model.tree import Tree
from fasttree._model.validation import Results, Trial, choose_alpha, score_path, try_fold


def make_folds(cv: Any, X: Any, y: Any, lesson: Lesson) -> list[Fold]:
    training = lesson.training
    n_rows = len(training.targets)
    if not isinstance(cv, Integral):
        return read_folds(cv, X, y, training.weights, n_rows)
    labels = training.targets[:, 0] if training.n_classes else None
    return deal_folds(int(cv), labels, training.weights, n_rows, lesson.rules.seed)


def grow_validated(
    estimator: Any, lesson: Lesson, folds: list[Fold]
) -> tuple[Tree, float, Results]:
    """Return the pruned tree, its alpha and the scores of all alphas."""
    training, rules, task, rows = lesson.training, lesson.rules, lesson.task, lesson.rows()
    cost, scoring = estimator._pruning_cost, getattr(estimator, "cv_scoring", "impurity")
    if not training.n_classes:
        check_squares(training.targets, training.weights, "ccp_alpha='cv'")

    def tend(number: int, grow: Callable[[Plan], Grown]) -> Path | Trial:
        result: Path | Trial
        if number == 0:  # the largest goes first
            result = pruning_path(Tree(pack(grow(Plan(rules, copy(training.weights)))), task), cost)
        else:
            fold = folds[number - 1]
            tree = Tree(pack(grow(_plan(estimator, training, rules, fold))), task)
            weights = None if training.weights is None else training.weights[fold.held_out]
            leaves = leaves_of(tree.router, rows, fold.held_out)
            targets = training.targets.take(fold.held_out, axis=0)
            result = try_fold(tree, leaves, targets, weights, cost, scoring)
        advance(1)
        return result

    with progress(estimator.verbose, len(folds) + 1, "tree") as advance:
        grown: list[Any] = grow_trees(training, rules, len(folds) + 1, tend, estimator.n_jobs)
    path, *trials = grown
    results = score_path(path, trials, scoring)
    alpha = choose_alpha(results, estimator.cv_rule)
    return path.subtree(alpha), alpha, results


def _plan(estimator: Any, training: TrainingSet, rules: Rules, fold: Fold) -> Plan:
    weights = copy(training.weights)
    times = fold.multiplicities(len(training.targets))
    if fold.training is not None and times.max() > 1:
        weights = times * (1.0 if weights is None else weights)
    rules = rules._replace(**resolve_sizes(estimator, int(np.count_nonzero(times))))
    return Plan(rules, weights, (times > 0).view(np.uint8))
