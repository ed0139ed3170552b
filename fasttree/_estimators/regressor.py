"""Regression trees."""

import warnings
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import Targets
from fasttree._estimators.parameters import (
    Alpha,
    CategoricalFeatures,
    Folds,
    MaxFeatures,
    Missing,
    MonotonicCst,
    OnUnseen,
    Rule,
    Seed,
    Splitter,
)
from fasttree._estimators.scores import r_squared, read_outputs
from fasttree._estimators.trees import DecisionTree
from fasttree._inputs.targets import check_counts, read_values
from fasttree._inputs.weights import Weights

Criterion = Literal["squared_error", "absolute_error", "poisson"]


class DecisionTreeRegressor(DecisionTree):
    """An exact regression tree (CART).

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}
        The impurity to lower. Leaves predict the weighted median under "absolute_error", and
        else the weighted mean. "poisson" needs targets of at least 0.
    monotonic_cst : array-like or dict by column name, optional
        1 or -1 for a column makes the prediction never fall, or never rise, as that column rises.

    The other parameters and the attributes are those of `DecisionTreeClassifier`, apart from
    the ones about classes. Cross-validation scores by the criterion.
    """

    _estimator_type = "regressor"
    _criteria = get_args(Criterion)

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        cv: Folds = 5,
        cv_rule: Rule = "1se",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        criterion = _current_name(criterion)
        self._keep_parameters(locals())

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name. They are checked at the next `fit`."""
        if "criterion" in params:
            params["criterion"] = _current_name(params["criterion"])
        return super().set_params(**params)

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        values = read_values(y, n_rows)
        if self.criterion == "poisson":
            check_counts(values, weights)
        return Targets(values, [], weights)

    def _read_held_out(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[NDArray[Any], Weights | None]:
        values = read_outputs(y, self.n_outputs_, n_rows)
        if self.tree_.criterion == "poisson":
            check_counts(values, weights)
        return values, weights

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the value of each row's leaf, in a column for each of several outputs."""
        tree = self.tree_
        return self._answer(X, tree, tree.means)

    def predict_one(self, row: Any) -> Any:
        """Return the value for one row: a mapping by column name, or a sequence of values."""
        tree = self.tree_
        return self._one_row.predict(row, self.on_unseen, tree)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R squared, averaged over the outputs."""
        return r_squared(y, self.predict(X), sample_weight)


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default tries one random cut of each column."""

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        random_state: Seed = None,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        cv: Folds = 5,
        cv_rule: Rule = "1se",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        criterion = _current_name(criterion)
        self._keep_parameters(locals())


def _current_name(criterion: Any) -> Any:
    """Replace the old name as soon as it is given, as `clone` wants parameters to stay put."""
    if not isinstance(criterion, str) or criterion != "friedman_mse":
        return criterion
    warnings.warn(
        "criterion='friedman_mse' is a deprecated name for 'squared_error'. Pass that instead.",
        FutureWarning,
        stacklevel=3,
    )
    return "squared_error"
