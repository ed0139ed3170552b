"""Regression forests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.forests import Forest, OobScore
from fasttree._estimators.models import FitData
from fasttree._estimators.parameters import (
    CategoricalFeatures,
    MaxFeatures,
    MonotonicCst,
    OnUnseen,
    Seed,
    Splitter,
)
from fasttree._estimators.regressor import DecisionTreeRegressor, ExtraTreeRegressor
from fasttree._estimators.scores import r_squared
from fasttree._estimators.tasks import Regressor, ValueCriterion
from fasttree._inputs.numbers import as_array, as_numbers
from fasttree._inputs.weights import Weights
from fasttree._model.tree import Floats


class ForestRegressor(Regressor, Forest):
    _oob_name = "oob_prediction_"
    _extra_names = ("oob_score_", _oob_name)

    keep_targets: bool

    oob_prediction_: Floats

    def predict(self, X: Any) -> Floats:
        """Return the mean of the trees' values, in a column for each of several outputs."""
        model = self._pinned()
        return _squeeze_outputs(model._mean(X))

    def predict_one(self, row: Any) -> Any:
        """Return the value for one row: a mapping by column name, or a sequence of values."""
        model = self._pinned()
        means = model._mean_of_one(row)
        return means.item() if model.n_outputs_ == 1 else means[0]

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Return quantiles of the training targets that share each row's leaves.

        The forest has to be fitted with ``keep_targets=True``. Each tree has an equal say, which
        the rows in its leaf share by their weight. A quantile is always one of those targets.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_quantiles)
            Without the second axis for one output, and without the last for a single number.
        """
        model = self._pinned()
        ensemble = model._current_ensemble()
        if ensemble.trees[0].task.directions is not None:
            raise ValueError(
                "predict_quantiles does not work on a forest with monotonic_cst. The constraint "
                "applies only to the means of the leaves, so the quantiles could violate it. Fit "
                "the forest without monotonic_cst. For a monotonic quantile, use "
                "HistGradientBoostingRegressor(loss='quantile')."
            )
        requested = as_numbers(as_array(quantiles, "quantiles"), "quantiles").astype(np.float64)
        if requested.ndim > 1 or not ((requested >= 0) & (requested <= 1)).all():
            raise ValueError(
                f"quantiles must be a number or a list of numbers from 0 to 1. Got {quantiles!r}."
            )
        found = ensemble.quantiles(model._read_table(X), requested.ravel(), model.n_jobs)
        return _squeeze_outputs(found if requested.ndim else found[:, :, 0])

    def _compare_out_of_bag(self, means: Floats, fit_data: FitData) -> tuple[Floats, Any, Any]:
        return (
            _squeeze_outputs(means),
            _squeeze_outputs(fit_data.training.targets),
            _squeeze_outputs(means),
        )

    def _default_score(self, y: Any, predicted: Any, weights: Weights | None) -> float:
        return r_squared(y, predicted, weights)


def _squeeze_outputs(by_output: NDArray[Any]) -> NDArray[Any]:
    """Drop the axis of the outputs if there is only one output."""
    return by_output[:, 0] if by_output.shape[1] == 1 else by_output


class RandomForestRegressor(ForestRegressor):
    """Regression trees, each grown on a bootstrap.

    Parameters
    ----------
    keep_targets : bool
        Keep the training targets, and which of them are in each leaf, for `predict_quantiles`.

    The other parameters and the attributes are those of `RandomForestClassifier` and
    `DecisionTreeRegressor`. `oob_score` gives R squared, and sets `oob_prediction_`.
    """

    _member = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ValueCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: OobScore = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        splitter: Splitter = "best",
        max_bins: int | None = None,
        on_unseen: OnUnseen = "warn",
        keep_targets: bool = False,
    ) -> None:
        self._store_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """As `RandomForestRegressor`, but with one random cut of each column, and no bootstrap."""

    _member = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ValueCriterion = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: OobScore = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        max_bins: int | None = None,
        on_unseen: OnUnseen = "warn",
        keep_targets: bool = False,
    ) -> None:
        self._store_parameters(locals())
