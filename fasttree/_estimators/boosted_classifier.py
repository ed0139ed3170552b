"""Gradient boosting for classification."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators import descriptions
from fasttree._estimators.boosters import BaseBooster, EarlyStopping, InteractionCst, Scoring
from fasttree._estimators.docstrings import fill_docstring
from fasttree._estimators.models import FitData
from fasttree._estimators.parameters import CategoricalFeatures, MonotonicCst, OnUnseen, Seed
from fasttree._estimators.scores import label_indices
from fasttree._estimators.tasks import Classifier, ClassWeight
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.tree import Floats


@fill_docstring(descriptions.BOOSTED_CLASSIFIER)
class HistGradientBoostingClassifier(Classifier, BaseBooster):
    """Histogram-based gradient boosting for classification.

    Training runs in rounds, each of which corrects the errors of the rounds before it. A round
    adds one tree, or one tree for each class if there are three or more classes.
    `X` may hold text, categories, dates and missing values, with no encoder or imputer.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from fasttree import HistGradientBoostingClassifier
    >>> X = [[size] for size in range(100)]
    >>> y = ["small"] * 50 + ["large"] * 50
    >>> model = HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    >>> model.predict([[10], [90]]).tolist()
    ['small', 'large']
    >>> model.n_iter_
    20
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
        indices = label_indices(y, fit_data.classes, n_rows)
        if (indices < 0).any():
            raise ValueError(
                f"y_val has a class that does not occur in y, first in row {indices.argmin()}. "
                "Remove such rows from the validation set, or add rows of that class to the "
                "training set."
            )
        return indices[:, 0], weigh_classes(self.class_weight, fit_data.classes, indices, weights)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels.
        """
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        indices = model._predict_indices(X)
        labels: NDArray[Any] = model.classes_[indices]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Predict the class probabilities of each row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        model = self._snapshot or self
        raw = model._raw(X)
        return model._objective.predict(raw)

    def decision_function(self, X: Any) -> Floats:
        """Return the raw scores of each row, before they are turned into probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, the log odds of ``classes_[1]``. With more, a score for each class.
            The softmax of those scores is `predict_proba`.
        """
        model = self._snapshot or self
        return _decisions(model._raw(X))

    def predict_one(self, row: Any) -> Any:
        """Predict the class of one row, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.

        Returns
        -------
        object
            The class label, as a Python object.
        """
        model = self._snapshot or self
        index = _most_probable(model._raw_of_one(row))[0]
        return model._one_row.labels[index]

    def predict_proba_one(self, row: Any) -> Floats:
        """Predict one row's class probabilities, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.

        Returns
        -------
        ndarray of shape (n_classes,)
            The probabilities, in the order of `classes_`.
        """
        model = self._snapshot or self
        raw = model._raw_of_one(row)
        probabilities: Floats = model._objective.predict(raw)[0]
        return probabilities

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the predicted classes after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of `predict` with the rounds so far.
        """
        model = self._pinned()
        return (model.classes_[_most_probable(raw)] for raw in model._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield the class probabilities after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            The result of `predict_proba` with the rounds so far.
        """
        model = self._pinned()
        return (model._objective.predict(raw) for raw in model._stages(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield the raw scores after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Yields
        ------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The result of `decision_function` with the rounds so far.
        """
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
