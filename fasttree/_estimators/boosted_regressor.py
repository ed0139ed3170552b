"""Gradient boosting for regression."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators import descriptions
from fasttree._estimators.boosters import BaseBooster, EarlyStopping, InteractionCst, Scoring
from fasttree._estimators.docstrings import fill_docstring
from fasttree._estimators.models import FitData, Targets
from fasttree._estimators.parameters import CategoricalFeatures, MonotonicCst, OnUnseen, Seed
from fasttree._estimators.scores import read_outputs
from fasttree._estimators.tasks import Regressor
from fasttree._inputs.targets import check_counts, read_values
from fasttree._inputs.weights import Weights
from fasttree._model.tree import Floats

Loss = Literal["squared_error", "absolute_error", "quantile", "poisson", "gamma"]

_MAX_TARGET = 1e250  # so that sums of weighted errors stay finite


@fill_docstring(descriptions.BOOSTED_REGRESSOR)
class HistGradientBoostingRegressor(Regressor, BaseBooster):
    """Histogram-based gradient boosting for regression.

    Training runs in rounds. Each round adds one tree, which corrects the errors of the trees
    before it.
    `X` may hold text, categories, dates and missing values, with no encoder or imputer.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from fasttree import HistGradientBoostingRegressor
    >>> X = [[size] for size in range(100)]
    >>> y = [10] * 50 + [30] * 50
    >>> model = HistGradientBoostingRegressor().fit(X, y)
    >>> model.predict([[10], [90]]).round(1).tolist()
    [10.0, 30.0]
    """

    _criteria = get_args(Loss)

    quantile: float | None

    def __init__(
        self,
        loss: Loss = "squared_error",
        *,
        quantile: float | None = None,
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
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        return Targets(self._checked_targets(read_values(y, n_rows), weights), [], weights)

    def _read_validation(
        self, y: Any, weights: Weights | None, n_rows: int, fit_data: FitData
    ) -> tuple[NDArray[Any], Weights | None]:
        return self._checked_targets(read_outputs(y, 1, n_rows), weights)[:, 0], weights

    def _checked_targets(self, values: Floats, weights: Weights | None) -> Floats:
        if self.loss == "poisson":
            check_counts(values, weights)
        if self.loss == "gamma" and values.min() <= 0:
            raise ValueError(
                "loss='gamma' needs strictly positive targets, but the smallest target is "
                f"{values.min()}. If the targets are zero or positive, use loss='poisson'."
            )
        if np.abs(values).max() > _MAX_TARGET:
            raise ValueError(
                f"y has a value that is too large for boosting. The limit is {_MAX_TARGET} in "
                "absolute value. Rescale y."
            )
        return values

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict, with the features that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted values.
        """
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        raw = model._raw(X)
        return model._objective.predict(raw)

    def predict_one(self, row: Any) -> float:
        """Predict the target of one row, without the cost of building a table for it.

        Parameters
        ----------
        row : mapping, series, named tuple or sequence
            The row's values, by feature name or in the order that `fit` saw. Every feature must
            be present. Pass None for a missing value.

        Returns
        -------
        float
            The predicted value.
        """
        model = self._snapshot or self
        raw = model._raw_of_one(row)
        return float(model._objective.predict(raw)[0])

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield the predictions after each round that the model kept.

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
        return (model._objective.predict(raw) for raw in model._stages(X))
