"""The base classes of all classifiers and all regressors, of one tree or many."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.decision_params import resolve_decision
from fasttree._estimators.models import Model, Targets
from fasttree._estimators.parameters import CostMatrix, check_parameter
from fasttree._estimators.scores import accuracy, r_squared
from fasttree._inputs.errors import warn
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.targets import check_counts, read_labels, read_values
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.decisions import Decision
from fasttree._saving.state import FittedState

ClassCriterion = Literal["gini", "entropy", "log_loss"]
ValueCriterion = Literal["squared_error", "absolute_error", "poisson"]
ClassWeight = Mapping[Any, float] | Sequence[Mapping[Any, float]] | Literal["balanced"] | None


class Classifier(Model):
    _estimator_type = "classifier"
    _criteria = get_args(ClassCriterion)

    class_weight: Any
    decision_threshold: float | None
    cost_matrix: CostMatrix

    classes_: Any
    n_classes_: Any

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        classes, codes = read_labels(y, n_rows)
        return Targets(codes, classes, weigh_classes(self._class_weight(), classes, codes, weights))

    def _class_weight(self) -> Any:
        return self.class_weight

    def _predict_indices(self, X: Any) -> NDArray[np.integer[Any]]:
        """Return the index of each row's predicted class. Several outputs get a column each."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Any:
        raise NotImplementedError

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithm of the class probabilities.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or list of ndarrays
            The logarithm of `predict_proba`, in the same shape. A probability of 0 gives -inf.
        """
        model = self._pinned()
        probabilities = model.predict_proba(X)
        with np.errstate(divide="ignore"):
            return (
                np.log(probabilities) if model.n_outputs_ == 1 else list(map(np.log, probabilities))
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions for `X`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true class labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.

        Returns
        -------
        float
            The weighted fraction of the rows that are predicted right. With several outputs, a
            row counts only if all its outputs are right.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        model = self._pinned()
        indices = model._predict_indices(X)
        return accuracy(y, model._classes, indices, sample_weight)

    def with_decision(
        self, *, decision_threshold: float | None = None, cost_matrix: CostMatrix = None
    ) -> Self:
        """Return a model with the same trees and probabilities, and another rule for `predict`.

        The rule replaces any that this model has. Without arguments, the new model predicts the
        most probable class.

        Parameters
        ----------
        decision_threshold : float, default=None
            With two classes, predict ``classes_[1]`` where its probability is at least this.
        cost_matrix : array-like of shape (n_classes, n_classes), default=None
            Predict the class of least expected cost. ``cost_matrix[i][j]`` is the cost of
            predicting ``classes_[j]`` for a row of ``classes_[i]``.

        Returns
        -------
        estimator
            A new, fitted estimator of the same class. The original stays as it was. Scores of the
            earlier rule are left out: `oob_score_`, and with ``cv_scoring="error"`` also
            `cv_results_` and `shrinkage_results_`.

        Examples
        --------
        >>> from fasttree import DecisionTreeClassifier
        >>> X, y = [[1]] * 4 + [[8]] * 4, [0, 0, 0, 0, 0, 0, 0, 1]
        >>> tree = DecisionTreeClassifier().fit(X, y)
        >>> tree.with_decision(decision_threshold=0.2).predict([[1], [8]]).tolist()
        [0, 1]
        """
        model = copy.copy(self._pinned())
        class_counts = tuple(map(len, model._fitted_state().classes))
        given = {"decision_threshold": decision_threshold, "cost_matrix": cost_matrix}
        for name, value in given.items():
            check_parameter(model, name, value)
        model.set_params(**copy.deepcopy(given))
        model._set_decision(resolve_decision(model, class_counts))
        return model

    def _set_decision(self, decision: Decision | None) -> None:
        schema, classes, trees = self._fitted_state()
        extras = self._extras()
        extras.pop("oob_score_", None)
        if getattr(self, "cv_scoring", None) == "error":
            extras.pop("cv_results_", None)
            extras.pop("shrinkage_results_", None)
        trees = [tree.with_decision(decision) for tree in trees]
        self._set_fitted_state(FittedState(schema, copy.deepcopy(classes), trees), extras)

    def _by_output(self, probabilities: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Split concatenated probabilities into an array for each output, without padding."""
        padded = np.split(probabilities, self.n_outputs_, axis=-1)
        return [each[..., :count] for each, count in zip(padded, self.n_classes_, strict=True)]


def labels_at(classes: Any, indices: NDArray[np.integer[Any]]) -> NDArray[Any]:
    """Return the labels in `classes_` at indices from `Classifier._predict_indices`."""
    if indices.ndim == 1:
        labels: NDArray[Any] = classes[indices]
        return labels
    return np.column_stack([each[column] for each, column in zip(classes, indices.T, strict=True)])


class Regressor(Model):
    _estimator_type = "regressor"
    _criteria = get_args(ValueCriterion)

    def _with_current_values(self, params: dict[str, Any]) -> dict[str, Any]:
        criterion = params.get("criterion")
        is_deprecated = isinstance(criterion, str) and criterion == "friedman_mse"
        # A booster has a loss in place of a criterion, and warns of any criterion in `fit`.
        if not is_deprecated or self._criterion_name != "criterion":
            return params
        warn(
            "criterion='friedman_mse' is a deprecated name for 'squared_error'. Pass that instead.",
            FutureWarning,
        )
        return params | {"criterion": "squared_error"}

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        values = read_values(y, n_rows)
        if self.criterion == "poisson":
            check_counts(values, weights)
        return Targets(values, [], weights)

    def predict(self, X: Any) -> NDArray[np.float64]:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R squared, of the predictions for `X`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.

        Returns
        -------
        float
            R squared, averaged over the outputs. Perfect predictions get 1, and predicting the
            mean of `y` gets 0. A single row gives NaN.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return r_squared(y, self.predict(X), sample_weight)
