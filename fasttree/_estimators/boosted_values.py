"""The methods of a boosted regressor, whatever its kind of tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import FitData, Targets
from fasttree._estimators.scores import r_squared, read_outputs
from fasttree._estimators.tasks import Regressor
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.targets import check_counts, read_values
from fasttree._inputs.weights import Weights
from fasttree._model.tree import Floats

_MAX_TARGET = 1e250  # so that sums of weighted errors stay finite


class BoostedRegressor(Regressor, BaseBooster):
    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        values = self._checked_targets(read_values(y, n_rows))
        if self.loss in ("poisson", "tweedie"):
            check_counts(values, weights, f"loss={self.loss!r}")
        return Targets(values, [], weights)

    def _read_validation(
        self, y: Any, weights: Weights | None, n_rows: int, fit_data: FitData
    ) -> tuple[NDArray[Any], Weights | None]:
        values = self._checked_targets(read_outputs(y, 1, n_rows))
        if self.loss in ("poisson", "tweedie") and values.min() < 0:
            raise ValueError(
                f"y_val has negative values, such as {values.min()}, but loss={self.loss!r} needs "
                "counts or rates."
            )
        return values[:, 0], weights

    def _checked_targets(self, values: Floats) -> Floats:
        power = getattr(self, "power", None) if self.loss == "tweedie" else None
        if (self.loss == "gamma" or power == 2) and values.min() <= 0:
            raise ValueError(
                "The gamma loss needs strictly positive targets, but the smallest target is "
                f"{values.min()}. If some are zero, use loss='tweedie' with a power below 2."
            )
        if np.abs(values).max() > _MAX_TARGET:
            raise ValueError(
                f"y has a value that is too large for boosting. The limit is {_MAX_TARGET} in "
                "absolute value. Rescale y."
            )
        return values

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted values.
        """
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        raw = model._raw(X, offset)
        return model._objective.predict(raw)

    def predict_one(self, row: Any, offset: Any = None) -> float:
        """Predict the target of one row, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.
        offset : float, default=None
            A raw score to add to the row's. A model that was fitted with an offset needs it.

        Returns
        -------
        float
            The predicted value.
        """
        model = self._snapshot or self
        raw = model._raw_of_one(row, offset)
        return float(model._objective.predict(raw)[0])

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """Yield the predictions after each round that the model kept.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        offset : float or array-like of shape (n_rows,), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of `predict` with the rounds so far.
        """
        model = self._pinned()
        return (model._objective.predict(raw) for raw in model._stages(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the coefficient of determination, R squared, of the predictions for `X`.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.
        y : array-like of shape (n_rows,)
            The true targets.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.
        offset : float or array-like of shape (n_rows,), default=None
            A raw score to add to each row's. A model that was fitted with an offset needs it.

        Returns
        -------
        float
            R squared. Perfect predictions get 1, and predicting the mean of `y` gets 0.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        return r_squared(y, self.predict(X, offset), sample_weight)
