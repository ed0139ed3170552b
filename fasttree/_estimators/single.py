"""The methods that all estimators with a single tree share: CART, C4.5 and ID3."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.base import SetByFit
from fasttree._estimators.models import Model
from fasttree._estimators.parameters import check_parameter, without_views
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.losses import held_out_losses
from fasttree._model.prediction import predict_table
from fasttree._model.pruning import prune, prune_by_losses
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState


class SingleTree(Model):
    _max_trees = 1
    _derived_names = (*Model._derived_names, "tree_")

    tree_: Tree = SetByFit()  # type: ignore[assignment]

    def _fitted_state(self) -> FittedState:
        return FittedState(self._schema, self._classes, [self.tree_])

    def _derived_attributes(self, fitted: FittedState) -> dict[str, Any]:
        return super()._derived_attributes(fitted) | {"tree_": fitted.trees[0]}

    @property
    def _pruning_cost(self) -> str:
        return str(getattr(self, "ccp_cost", "impurity"))

    def _pruned(self, ccp_alpha: float) -> Self:
        tree = self.tree_
        if isinstance(ccp_alpha, str):
            raise ValueError(
                f"prune needs a number as ccp_alpha, but got {ccp_alpha!r}. To choose the number "
                "by cross-validation, fit a decision tree with ccp_alpha='cv'."
            )
        check_parameter(self, "ccp_alpha", ccp_alpha)
        if hasattr(self, "ccp_cost"):
            check_parameter(self, "ccp_cost", self.ccp_cost)
        return self._with_tree(prune(tree, float(ccp_alpha), self._pruning_cost))

    def prune_reduced_error(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return the smallest subtree that has the lowest loss on held-out rows.

        A classifier's loss is its error rate, weighted by `sample_weight` and any `class_weight`.
        With `decision_threshold` or `cost_matrix`, it is the mean cost. A regressor's loss is its
        `criterion`. Each row is scored at the leaf that `apply` returns for it. The remaining nodes
        keep their training statistics.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            Rows that `fit` did not see.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true targets of those rows.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.

        Returns
        -------
        estimator
            A new, fitted estimator of the same class. The original stays as it was.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        model = self._pinned()
        tree = model.tree_
        leaves = model._answer(X, tree, None)
        weights = read_weights(sample_weight, len(leaves))
        targets, weights = model._read_held_out(y, weights, len(leaves))
        losses = held_out_losses(tree, leaves, targets, weights, "error", any_unit=True)
        return model._with_tree(prune_by_losses(tree, losses))

    def _read_held_out(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[NDArray[Any], Weights | None]:
        """Return the targets and weights of held-out rows, as `held_out_losses` takes them."""
        raise NotImplementedError

    def _with_tree(self, tree: Tree) -> Self:
        """Return a copy of the estimator with another tree. The two share no mutable state."""
        other = copy.copy(self)
        for name in (
            "random_state",
            "class_weight",
            "monotonic_cst",
            "categorical_features",
            "cost_matrix",
            "forced_splits",
        ):
            if name in vars(self):
                setattr(other, name, copy.deepcopy(without_views(getattr(self, name))))
        extras = self._extras()
        extras.pop("cv_results_", None)
        extras.pop("shrinkage_results_", None)
        other._set_fitted_state(
            FittedState(self._schema, copy.deepcopy(self._classes), [tree]), extras
        )
        return other

    def _answer(self, X: Any, tree: Tree, answers: NDArray[Any] | None) -> NDArray[Any]:
        """Return `answers[leaf]` for each row's leaf, or the leaf's id if `answers` is None."""
        quick = tree.predictor.answer(X, answers, self._quick_rows)
        if quick is not None:
            return quick
        table = self._read_table(X, tree._used_columns)
        return predict_table(tree.predictor, table, answers, self.n_jobs)

    def _used_columns(self) -> list[int]:
        return self.tree_._used_columns

    def _values_of(self, rows: Floats) -> Floats:
        return self.tree_.predict(rows).reshape(len(rows), self.n_outputs_, -1)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Return the id of the leaf that each row reaches.

        In C4.5 and ID3, a row with a missing value follows the branch with the most sample weight.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows, with the features that `fit` saw.
        check_input : bool, default=True
            Ignored. It is accepted for compatibility with scikit-learn.

        Returns
        -------
        ndarray of shape (n_rows,)
            The leaf ids, which are indices into the arrays of `tree_`.
        """
        model = self._pinned()
        return model._answer(X, model.tree_, None)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return the nodes that each row passes through. This method needs SciPy.

        In C4.5 and ID3, a row with a missing value follows the branch with the most sample weight.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The rows, with the features that `fit` saw.
        check_input : bool, default=True
            Ignored. It is accepted for compatibility with scikit-learn.

        Returns
        -------
        CSR matrix of shape (n_rows, n_nodes)
            A 1 for each node on a row's path from the root to its leaf.
        """
        model = self._pinned()
        tree = model.tree_
        return tree.path_matrix(model._answer(X, tree, None))

    def get_depth(self) -> int:
        """Return the depth of the tree.

        Returns
        -------
        int
            The number of splits on the longest path from the root to a leaf.
        """
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves.

        Returns
        -------
        int
            The number of leaves, which is 1 for a tree without splits.
        """
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's fraction of the total decrease in impurity. All 0 if there is none."""
        return self.tree_.compute_feature_importances()
