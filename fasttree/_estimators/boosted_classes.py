"""The methods of a boosted classifier, whatever its kind of tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import FitData
from fasttree._estimators.scores import accuracy, label_indices
from fasttree._estimators.tasks import Classifier
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.tree import Floats


class BoostedClassifier(Classifier, BaseBooster):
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

    def predict(self, X: Any, offset: Any = None) -> NDArray[Any]:
        """Predict the class of each row.

        It is the most probable class, unless `decision_threshold` or `cost_matrix` chooses another.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels.
        """
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        indices = model._predict_indices(X, offset)
        labels: NDArray[Any] = model.classes_[indices]
        return labels

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Predict the class probabilities of each row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        model = self._snapshot or self
        raw = model._raw(X, offset)
        return model._objective.predict(raw)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """Predict the natural logarithm of the class probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The logarithm of `predict_proba`. A probability of 0 gives -inf.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset))

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Return the raw scores of each row, before they are turned into probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, the log odds of ``classes_[1]``, or half of them under exponential
            loss. With more, a score for each class, whose softmax is `predict_proba`.
        """
        model = self._snapshot or self
        return _as_scores(model._raw(X, offset))

    def predict_one(self, row: Any, offset: Any = None) -> Any:
        """Predict the class of one row, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.
        offset : float or sequence of floats, default=None
            A raw score to add to the row's. A model that was fitted with an offset needs it.

        Returns
        -------
        object
            The class label, as a Python object.
        """
        model = self._snapshot or self
        index = model._classes_of(model._raw_of_one(row, offset))[0]
        return model._one_row.labels[index]

    def predict_proba_one(self, row: Any, offset: Any = None) -> Floats:
        """Predict one row's class probabilities, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.
        offset : float or sequence of floats, default=None
            A raw score to add to the row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_classes,)
            The probabilities, in the order of `classes_`.
        """
        model = self._snapshot or self
        raw = model._raw_of_one(row, offset)
        probabilities: Floats = model._objective.predict(raw)[0]
        return probabilities

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Yield the predicted classes after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of `predict` with the rounds so far.
        """
        model = self._pinned()
        return (model.classes_[model._classes_of(raw)] for raw in model._stages(X, offset))

    def staged_predict_proba(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """Yield the class probabilities after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            The result of `predict_proba` with the rounds so far.
        """
        model = self._pinned()
        return (model._objective.predict(raw) for raw in model._stages(X, offset))

    def staged_decision_function(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """Yield the raw scores after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Yields
        ------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The result of `decision_function` with the rounds so far.
        """
        model = self._pinned()
        return map(_as_scores, model._stages(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the accuracy of the predictions for `X`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        y : array-like of shape (n_rows,)
            The true class labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.
        offset : float or array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        float
            The weighted fraction of the rows that are predicted right.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        model = self._pinned()
        return accuracy(y, model._classes, model._predict_indices(X, offset), sample_weight)

    def _predict_indices(self, X: Any, offset: Any = None) -> NDArray[np.intp]:
        return self._classes_of(self._raw(X, offset))

    def _classes_of(self, raw: Floats) -> NDArray[np.intp]:
        if self._decision is None:
            return (raw[:, 0] > 0).astype(np.intp) if self.n_classes_ == 2 else raw.argmax(1)
        if self._cutoff is not None:
            return self._cutoff.choose(raw[:, 0])
        return self._decision.choose(self._objective.predict(raw))


def _as_scores(raw: Floats) -> Floats:
    """Return raw predictions in the shape of `decision_function`."""
    return raw[:, 0] if raw.shape[1] == 1 else raw
