"""Gradient boosting for classification."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.boosters import BaseBooster, EarlyStopping, InteractionCst, Scoring
from fasttree._estimators.models import FitData
from fasttree._estimators.parameters import CategoricalFeatures, MonotonicCst, OnUnseen, Seed
from fasttree._estimators.scores import place_labels
from fasttree._estimators.tasks import Classifier, ClassWeight
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.tree import Floats


class HistGradientBoostingClassifier(Classifier, BaseBooster):
    """Gradient-boosted trees on binned columns: one a round for two classes, else one a class.

    Parameters
    ----------
    learning_rate : float
        The share of its Newton step that each leaf takes.
    max_iter : int
        The most rounds.
    max_leaf_nodes, max_depth, min_samples_leaf : int
        The size of each tree, which makes its best splits first. The first two may be None.
    l2_regularization : float
        Added to the hessian of each leaf.
    max_features : float
        The share of the columns to draw at each node.
    max_bins : int
        From 2 to 255, besides one for missing values. It does not limit categories.
    interaction_cst : "pairwise", "no_interactions" or lists of columns, optional
        The groups of columns, by position or name, that may share a path. Those in no group make
        one more.
    warm_start : bool
        Keep the fitted rounds, and add more up to `max_iter`.
    early_stopping : bool or "auto"
        "auto" stops early above 10,000 rows, or if `fit` is given `X_val`.
    scoring : "loss", a scikit-learn scorer or its name, or None
        What to stop by. None is `score`.
    validation_fraction : float, int or None
        The rows to hold out for that. None judges by the training rows.
    n_iter_no_change, tol : int, float
        Stop when so many rounds have not raised the score by this much, and keep the best round.

    The other parameters are those of `DecisionTreeClassifier`.

    Attributes
    ----------
    n_iter_, n_trees_per_iteration_ : int
    do_early_stopping_ : bool
    train_score_, validation_score_ : ndarray
        With early stopping, the score at the start and after each round. A loss is negated.
    """

    _criteria = ("log_loss",)

    def __init__(
        self,
        loss: Literal["log_loss"] = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        warm_start: bool = False,
        early_stopping: EarlyStopping = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Seed = None,
        class_weight: ClassWeight = None,
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _read_validation(
        self, y: Any, weights: Weights | None, n_rows: int, fit_data: FitData
    ) -> tuple[NDArray[Any], Weights | None]:
        indices = place_labels(y, fit_data.classes, n_rows)
        if (indices < 0).any():
            raise ValueError(
                f"y_val has a class that does not occur in y, first in row {indices.argmin()}. "
                "Remove such rows from the validation set, or add rows of that class to the "
                "training set."
            )
        return indices[:, 0], weigh_classes(self.class_weight, fit_data.classes, indices, weights)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class of each row."""
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        indices = model._predict_indices(X)
        labels: NDArray[Any] = model.classes_[indices]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        model = self._snapshot or self
        raw = model._raw(X)
        return model._objective.predict(raw)

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds of ``classes_[1]``; or for more classes, a logit for each."""
        model = self._snapshot or self
        return _decisions(model._raw(X))

    def predict_one(self, row: Any) -> Any:
        """Return the class of one row: a mapping by column name, or a sequence of values."""
        model = self._snapshot or self
        index = _most_probable(model._raw_of_one(row))[0]
        return model._one_row.labels[index]

    def predict_proba_one(self, row: Any) -> Floats:
        """Return one row's probability of each class, in the order of `classes_`."""
        model = self._snapshot or self
        raw = model._raw_of_one(row)
        probabilities: Floats = model._objective.predict(raw)[0]
        return probabilities

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield `predict` after each round."""
        model = self._pinned()
        return (model.classes_[_most_probable(raw)] for raw in model._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield `predict_proba` after each round."""
        model = self._pinned()
        return (model._objective.predict(raw) for raw in model._stages(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        model = self._pinned()
        return map(_decisions, model._stages(X))

    def _predict_indices(self, X: Any) -> NDArray[np.intp]:
        return _most_probable(self._raw(X))


def _decisions(raw: Floats) -> Floats:
    return raw[:, 0] if raw.shape[1] == 1 else raw


def _most_probable(raw: Floats) -> NDArray[np.intp]:
    indices: NDArray[np.intp] = (
        (raw[:, 0] > 0).astype(np.intp) if raw.shape[1] == 1 else raw.argmax(1)
    )
    return indices
