"""Histogram-based gradient boosting for regression."""

from typing import Literal, get_args

from fasttree._estimators import boosting_descriptions
from fasttree._estimators.boosted_values import BoostedRegressor
from fasttree._estimators.docstrings import fill_docstring
from fasttree._estimators.hist_boosters import EarlyStopping, HistBooster, InteractionCst, Scoring
from fasttree._estimators.parameters import (
    CategoricalFeatures,
    MonotonicCst,
    OnUnseen,
    Seed,
    hist_boosting_constraints,
)
from fasttree._model.objectives import LossFunction
from fasttree._saving.state import State

Loss = Literal[
    "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
]


@fill_docstring(boosting_descriptions.HIST_REGRESSOR)
class HistGradientBoostingRegressor(BoostedRegressor, HistBooster):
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

    _criteria = (*get_args(Loss), "custom")
    _own_constraints = hist_boosting_constraints(*get_args(Loss))

    quantile: float | None
    power: float
    alpha: float

    def __init__(
        self,
        loss: Loss | LossFunction = "squared_error",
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
        power: float = 1.5,
        alpha: float = 0.9,
        subsample: float = 1.0,
        l1_regularization: float = 0.0,
        min_hessian_leaf: float | None = None,
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _loss_parameters(self) -> State:
        if self.loss == "quantile":
            if self.quantile is None:
                raise ValueError(
                    "loss='quantile' needs a quantile to predict, but quantile is None. Pass a "
                    "number from 0 to 1, such as quantile=0.9."
                )
            return {"quantile": float(self.quantile)}
        if self.loss == "huber":
            return {"quantile": float(self.alpha)}
        return (
            {"power": float(self.power)} if self.loss == "tweedie" else super()._loss_parameters()
        )
