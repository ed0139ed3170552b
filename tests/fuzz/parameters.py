"""Values for every parameter of every estimator. Most are valid, and many are at a limit."""

import numpy as np
from support import KINDS, small

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

SIZES = [0.0, 0.01, 1.0, 30, 5e-324, 1e-300, 1e300]
FRACTIONS = [0.5, 0.9, 0.01, 1e-300, 1 - 2**-53, 1.0]
FLAGS = [True, False]
FAVOURED = ["criterion", "loss", "forced_splits", "growth", "ccp_alpha", "shrinkage"]


def lopsided(y, raw):
    cost = np.where(y > raw.T, 9.0, 1.0).T
    return cost * (raw.T - y).T, cost


def flat(y, raw):
    return (raw.T - y).T, np.zeros_like(raw)


def mean_leaf(model, X, y, **others):
    return float(model.apply(X).mean())


class Constant:
    """An estimator for `init`."""

    def fit(self, X, y, sample_weight=None):
        self.n_classes = len(np.unique(y))

    def predict(self, X):
        return np.ones(X.shape[0])

    def predict_proba(self, X):
        return np.full((X.shape[0], self.n_classes), 1 / self.n_classes)


OPTIONS = {
    "alpha": FRACTIONS,
    "bootstrap": FLAGS,
    "categorical_features": [None, [0], [1], [0, 1]],
    "ccp_alpha": ["cv", "cv", *SIZES],
    "ccp_cost": ["error"],
    "class_weight": ["balanced", "balanced_subsample", {0: 0}, {0: 1e-30, 1: 1e30}],
    "confidence": [0.5, 0.01, 1e-300],
    "cv": [2, 3, [([0, 1, 2], [3, 4])]],
    "cv_rule": ["min"],
    "cv_scoring": ["error", "log_loss", "roc_auc"],
    "decision_threshold": [0.0, *FRACTIONS],
    "early_stopping": FLAGS,
    "growth": ["lookahead"],
    "init": ["zero", Constant()],
    "interaction_cst": ["pairwise", "no_interactions", [[0], [0, 1]], [[]]],
    "keep_targets": FLAGS,
    "l1_regularization": SIZES,
    "l2_regularization": SIZES,
    "learning_rate": SIZES,
    "max_bins": [2, 3, 16, 255],
    "max_depth": [1, 2, 3, None, 2**70],
    "max_features": [1, 0.5, 1e-300, "sqrt"],
    "max_iter": [1, 2, 9],
    "max_leaf_nodes": [2, 3, 7, None, 2**70],
    "max_samples": [1, 0.5, 2.0],
    "max_surrogates": [0, 1, 2**70],
    "min_hessian_leaf": SIZES,
    "min_impurity_decrease": SIZES,
    "min_samples_leaf": [1, 1, 5, 0.3, 2**70],
    "min_samples_split": [5, 0.5, 1.0, 2**70],
    "min_weight_fraction_leaf": [0.1, 0.5, 1e-300],
    "missing": ["surrogate"],
    "monotonic_cst": [{0: 1}, {1: -1}, {"size": 1}, {"count": -1, "day": 1}],
    "n_candidates": [1, 2, 1024],
    "n_estimators": [1, 2, 9],
    "n_iter_no_change": [1, 2, 2**70],
    "n_jobs": [2, 3],
    "on_unseen": ["ignore"],
    "oob_score": FLAGS,
    "power": [1, 1.001, 1.999, 2],
    "prune": FLAGS,
    "quantile": [0, *FRACTIONS],
    "random_state": [1, 2**32, 2**70],
    "scoring": [None, mean_leaf],
    "shrinkage": ["cv", "cv", *SIZES],
    "splitter": ["best", "random", "oblique"],
    "subsample": FRACTIONS,
    "subtree_raising": FLAGS,
    "tol": SIZES,
    "validation_fraction": [None, 1, *FRACTIONS],
    "verbose": [0],
    "warm_start": FLAGS,
}


def cost_matrix(draws, data):
    size = len(np.unique(data.y))
    return [[draws.one_of([0, 1, 5, -1, 1e-300, 1e100]) for _ in range(size)] for _ in range(size)]


def split(draws, data):
    """A feature, alone or with a threshold or categories. These are mostly among its values."""
    feature, form = draws.below(data.X.shape[1]), draws.below(4)

    def value():
        return draws.number() if draws.below(8) == 7 else data.value(draws, feature)

    if form == 2:
        return {"feature": feature, "categories": [value() for _ in range(1 + draws.below(2))]}
    return {"feature": feature} | ({"threshold": value()} if form % 2 else {})


def forced_splits(draws, data, depth=0):
    sides = [side for side in ("left", "right") if depth < 2 and draws.below(4) == 3]
    return split(draws, data) | {side: forced_splits(draws, data, depth + 1) for side in sides}


def parameter(draws, model, name, data):
    if draws.below(32) == 31 and name not in ("n_jobs", "max_iter", "max_samples", "verbose"):
        return draws.number()
    if name == "cost_matrix":
        return cost_matrix(draws, data)
    if name == "forced_splits":
        return forced_splits(draws, data)
    if name in ("criterion", "loss"):
        functions = [lopsided, flat] * hasattr(model, "max_iter")
        is_ignored = name != model._criterion_name
        return "deprecated" if is_ignored else draws.one_of([*model._criteria, *functions])
    return draws.one_of(OPTIONS[name])


def with_drawn_parameters(draws, model, data, count):
    names = sorted(model.get_params(deep=False))
    names += 3 * [name for name in names if name in FAVOURED]
    for _ in range(count):
        name = draws.one_of(names)
        model.set_params(**{name: parameter(draws, model, name, data)})
    return model


def any_estimator(draws, data):
    kind = draws.one_of(KINDS + 2 * [DecisionTreeClassifier, DecisionTreeRegressor])
    model = small(kind, n_jobs=1, max_leaf_nodes=draws.one_of([6, None]), quantile=0.3)
    return with_drawn_parameters(draws, model, data, draws.below(7))
