"""Regression trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.parameters import (
    Alpha,
    CategoricalFeatures,
    CvRule,
    Folds,
    MaxFeatures,
    Missing,
    MonotonicCst,
    OnUnseen,
    Seed,
    Splitter,
)
from fasttree._estimators.tasks import Regressor, ValueCriterion
from fasttree._estimators.trees import DecisionTree
from fasttree._inputs.targets import check_counts
from fasttree._inputs.weights import Weights


class DecisionTreeRegressor(Regressor, DecisionTree):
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

    def __init__(
        self,
        *,
        criterion: ValueCriterion = "squared_error",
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
        max_bins: int | None = None,
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        cv: Folds = 5,
        cv_rule: CvRule = "1se",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _read_held_out(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[NDArray[Any], Weights | None]:
        values = self._read_known_targets(y, n_rows)
        if self.tree_.criterion == "poisson":
            check_counts(values, weights)
        return values, weights

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the value of each row's leaf, in a column for each of several outputs."""
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        tree = model.tree_
        return model._answer(X, tree, tree.means)

    def predict_one(self, row: Any) -> Any:
        """Return the value for one row: a mapping by column name, or a sequence of values."""
        model = self._snapshot or self
        tree = model.tree_
        return model._one_row.predict(row, model.on_unseen, tree)


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default tries one random cut of each column."""

    def __init__(
        self,
        *,
        criterion: ValueCriterion = "squared_error",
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
        max_bins: int | None = None,
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        cv: Folds = 5,
        cv_rule: CvRule = "1se",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())
