"""CART: what classification and regression trees share."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import GrownArrays, grow_tree
from fasttree._core.train.settings import TreeParams
from fasttree._estimators.editing import EditableTree
from fasttree._estimators.forced_splits import (
    adapt_forced_splits,
    check_forced_splits,
    read_forced_splits,
)
from fasttree._estimators.lookahead import check_lookahead, grow_with_lookahead
from fasttree._estimators.models import FitData, FitSetup
from fasttree._estimators.parameters import (
    Alpha,
    CvRule,
    Folds,
    ForcedSplitsParameter,
    Growth,
    MaxFeatures,
    Missing,
    Seed,
    Shrinkage,
    Splitter,
)
from fasttree._estimators.progress import progress
from fasttree._inputs.schema import Schema
from fasttree._model.arrays import pack
from fasttree._model.losses import training_losses
from fasttree._model.pruning import prune, pruning_path
from fasttree._model.tree import Tree
from fasttree._saving.state import FittedState, is_count, is_vector


class PruningPath(dict[str, NDArray[np.float64]]):
    """The result of `cost_complexity_pruning_path`: two arrays, by key or as attributes.

    Attributes
    ----------
    ccp_alphas : ndarray
        0, and then each alpha at which the tree gets smaller.
    impurities : ndarray
        The cost of the tree at each of those alphas.
    """

    @property
    def ccp_alphas(self) -> NDArray[np.float64]:
        return self["ccp_alphas"]

    @property
    def impurities(self) -> NDArray[np.float64]:
        return self["impurities"]


def _is_table(results: Any, names: tuple[str, ...]) -> bool:
    return (
        tuple(results) == names
        and all(is_vector(column, "if") for column in results.values())
        and len(set(map(len, results.values()))) == 1
    )


class DecisionTree(EditableTree):
    """Fitting, and the methods that do not depend on the kind of target."""

    _extra_names = (
        "max_features_",
        "ccp_alpha_",
        "cv_results_",
        "shrinkage_results_",
        "is_edited_",
    )

    splitter: Splitter
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: MaxFeatures
    random_state: Seed
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: Alpha
    shrinkage: Shrinkage
    cv: Folds
    cv_rule: CvRule
    max_bins: int | None
    missing: Missing
    max_surrogates: int
    growth: Growth
    n_candidates: int
    forced_splits: ForcedSplitsParameter

    max_features_: int
    ccp_alpha_: float
    cv_results_: dict[str, NDArray[Any]]
    shrinkage_results_: dict[str, NDArray[Any]]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
    ) -> Self:
        """Grow the tree. Then prune and shrink it, if `ccp_alpha` and `shrinkage` say so.

        If `fit` fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The training rows. Features may be numbers, booleans, text, categories, dates or
            durations. None, NaN, NaT and null are missing values.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Class labels of one sortable type for a classifier, or finite numbers for a regressor.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. A weight of 3 acts like three copies of the row, except for
            `min_samples_split` and `min_samples_leaf`. A weight of 0 leaves the row out.
        check_input : bool, default=True
            Ignored. It is accepted for compatibility with scikit-learn.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its customer. If `cv` is a number, each group stays in one
            fold. If it is a splitter, it is given the groups. They are used only if `ccp_alpha`
            or `shrinkage` is "cv".

        Returns
        -------
        self
            The fitted estimator.
        """
        fit_data = adapt_forced_splits(self._read_fit_data(X, y, sample_weight), self.n_jobs)
        if "cv" in (self.ccp_alpha, self.shrinkage):
            from fasttree._estimators.cross_validation import grow_with_cv, make_folds

            folds = make_folds(self.cv, X, y, groups, fit_data)
            tree, extras = grow_with_cv(self, fit_data, folds)
            self._set_pruned_tree(fit_data.setup, tree, **extras)
        else:
            with progress(self.verbose, len(fit_data.training.targets), "row") as advance:
                grown = self._grow(fit_data, advance)
            self._set_grown_tree(fit_data.setup, grown)
        return self

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        if self.growth == "lookahead":
            check_lookahead(self)
        params = super()._resolve_params(n_rows, schema, directions)
        return params._replace(forced=read_forced_splits(self, schema))

    def _grow(self, fit_data: FitData, on_progress: Callable[[int], object]) -> GrownArrays:
        if self.growth == "lookahead":
            return grow_with_lookahead(self, fit_data, on_progress)
        return grow_tree(fit_data.training, fit_data.params, self.n_jobs, on_progress)

    def _set_grown_tree(self, setup: FitSetup, grown: GrownArrays) -> None:
        alpha = float(self.ccp_alpha)
        tree = Tree(pack(grown), setup.task)
        check_forced_splits(tree, setup.params, setup.schema)
        tree = prune(tree, alpha, self._pruning_cost)
        self._set_pruned_tree(setup, tree.with_shrinkage(float(self.shrinkage)), ccp_alpha_=alpha)

    def _set_pruned_tree(self, setup: FitSetup, tree: Tree, **extras: Any) -> None:
        extras["max_features_"] = setup.params.max_features
        self._set_fitted_state(FittedState(setup.schema, setup.classes, [tree]), extras)

    @property
    def shrinkage_(self) -> float:
        """The strength of hierarchical shrinkage in the fitted tree."""
        return self.tree_.task.shrinkage

    @property
    def _splitter(self) -> Splitter:
        return self.splitter

    def _are_valid_extras(self, extras: dict[str, Any], fitted: FittedState) -> bool:
        from fasttree._model.validation import RESULT_NAMES, SHRINKAGE_RESULT_NAMES

        tables = {"cv_results_": RESULT_NAMES, "shrinkage_results_": SHRINKAGE_RESULT_NAMES}
        return (
            extras.keys() <= set(self._extra_names)
            and is_count(extras["max_features_"], fitted.schema.n_columns)
            and type(extras["ccp_alpha_"]) is float
            and extras["ccp_alpha_"] >= 0
            and extras.get("is_edited_", True) is True
            and all(_is_table(extras[name], tables[name]) for name in tables.keys() & extras.keys())
        )

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Grow a full tree, and return the alphas at which pruning makes it smaller.

        The estimator itself is neither fitted nor changed.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The training rows, as for `fit`.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The targets, as for `fit`.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.

        Returns
        -------
        dict
            Two arrays, which you can also read as attributes. "ccp_alphas" holds 0, and then each
            alpha at which the tree gets smaller. "impurities" holds the tree's cost at each alpha.
            The cost is the weighted mean impurity of the leaves. With ``ccp_cost="error"`` it is
            the fraction of the sample weight that is misclassified, or the mean cost under
            `decision_threshold` or `cost_matrix`.
        """
        unpruned = copy.copy(self)
        unpruned.ccp_alpha = unpruned.shrinkage = 0.0
        unpruned.random_state = copy.deepcopy(self.random_state)
        tree = unpruned.fit(X, y, sample_weight).tree_
        path = pruning_path(tree, self._pruning_cost)
        costs = path.totals(training_losses(tree, self._pruning_cost))
        return PruningPath(ccp_alphas=path.alphas, impurities=costs)

    def prune(self, ccp_alpha: float) -> Self:
        """Return the tree that a fit with this `ccp_alpha` would give, without fitting again.

        Pruned splits cannot be restored, so an alpha below `ccp_alpha_` changes nothing.

        Parameters
        ----------
        ccp_alpha : float
            The cost of each leaf, at least 0. Higher values prune more.

        Returns
        -------
        estimator
            A new, fitted estimator of the same class. The original stays as it was.
        """
        model = self._pinned()
        pruned = model._pruned(ccp_alpha)
        pruned.ccp_alpha = pruned.ccp_alpha_ = max(float(ccp_alpha), model.ccp_alpha_)
        pruned.shrinkage = model.shrinkage_
        return pruned
