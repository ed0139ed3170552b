"""The fitted tree that every learner produces."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import FractionalPredictor, TreePredictor
from fasttree._core.tree.nodes import (
    clip_values,
    merge_leaf_moments,
    normalize_class_weights,
    sum_over_leaves,
)
from fasttree._core.tree.packing import narrowed
from fasttree._core.tree.shrinkage import shrink_values
from fasttree._inputs.sparse import is_sparse, read_sparse_rows
from fasttree._model.arrays import TreeArrays, pack, unpack_spread
from fasttree._model.decisions import Decision, choose_classes
from fasttree._model.importances import as_shares, gains_from_means, sum_by_column
from fasttree._model.prediction import predict_fractional
from fasttree._model.structure import LEAF, Floats, TreeStructure, read_only

__all__ = ["LEAF", "Floats", "Task", "Tree"]


class Task(NamedTuple):
    """What the trees of one model have in common."""

    n_features: int
    n_outputs: int
    class_counts: tuple[int, ...]  # by output; empty in regression
    criterion: str
    directions: NDArray[np.int8] | None  # the monotonic constraint of each column, if any
    decision: Decision | None = None  # None predicts the most probable class
    shrinkage: float = 0.0  # the strength of hierarchical shrinkage

    @property
    def adjusts_values(self) -> bool:
        """Whether a node may predict something other than what its training rows show."""
        return self.directions is not None or self.shrinkage > 0


class Sums(NamedTuple):
    """The statistics that `TreeArrays` has for leaves, with a row for every node."""

    weight: Floats  # empty in classification
    means: Floats  # empty in classification
    spread: Floats  # the weight of each class by output; or the impurity, and each mean's residue


class Summary(NamedTuple):
    """The statistics of each node, as `Tree` presents them."""

    weight: Floats
    impurity: Floats
    value: Floats  # by node, output and class: the probability, or in regression the prediction
    observed: Floats  # `value` before shrinkage and monotonic constraints


class Tree(TreeStructure):
    """The nodes of a fitted tree, as the read-only arrays of scikit-learn's `tree_`.

    You get a tree from the `tree_` attribute of a fitted estimator. Its nodes are numbered in
    preorder: a node, then its left subtree, then its right subtree.

    Parameters
    ----------
    arrays : TreeArrays
        The stored splits and leaf statistics.
    task : Task
        The numbers of features, outputs and classes, the criterion, any monotonic constraints or
        decision rule, and the strength of shrinkage.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        The ids of each node's children, or -1 for a leaf.
    feature, threshold : ndarray of shape (node_count,)
        Rows with ``X[:, feature] <= threshold`` go left. Both are -2 for a leaf. The threshold is
        NaN for a categorical or oblique split, which `tests_at` describes.
    split_kind : ndarray of shape (node_count,)
        -1 for a leaf, 0 for a threshold, 1 for a categorical split and 2 for an oblique split.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where missing values go left.
    is_joined : ndarray of shape (node_count,)
        True for a node that continues the multiway split of its parent. See `branches`.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        Each node's class probabilities, or in regression its prediction.
    impurity : ndarray of shape (node_count,)
        The impurity of the training rows in each node.
    n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The number and the total weight of the training rows in each node. Rows of zero weight are
        not counted.
    node_count, n_leaves : int
        The number of nodes, and of leaves.
    max_depth : int
        The largest number of splits on a path from the root to a leaf.
    n_features, n_outputs : int
        The number of features, and of outputs.
    n_classes : ndarray of shape (n_outputs,)
        The number of classes of each output, which is 1 in regression.
    max_n_classes : int
        The largest item of `n_classes`.

    Examples
    --------
    >>> from fasttree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8]], ["a", "a", "b"]).tree_
    >>> tree.children_left.tolist(), tree.threshold.tolist()
    ([1, -1, -1], [5.0, -2.0, -2.0])
    >>> tree.apply([[0], [9]]).tolist()
    [1, 2]
    """

    # Only `arrays` and `task` are stored. Every other attribute is derived on first use.
    task: Task

    def __init__(self, arrays: TreeArrays, task: Task) -> None:
        vars(self).update(arrays=arrays, task=task)

    def __setattr__(self, name: str, _value: object) -> None:
        raise AttributeError(
            f"tree_.{name} cannot be set. Prediction reads its own copy of the tree, and would "
            "miss the change."
        )

    @classmethod
    def of_zero(cls, task: Task) -> Tree:
        """Return a regression tree of one leaf that predicts 0.

        Parameters
        ----------
        task : Task
            The task of the model, which must have one output.

        Returns
        -------
        Tree
            The new tree.
        """
        leaf: dict[str, NDArray[Any]] = {"kinds": np.zeros(1, int), "n_rows": np.ones(1, int)}
        leaf |= {"weight": np.ones(1), "means": np.zeros(1), "spread": np.zeros(2)}
        return cls(pack(leaf), task)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.arrays, self.task)

    def scratch(self) -> Tree:
        """Return a tree that shares these arrays, but caches its derived attributes separately.

        Returns
        -------
        Tree
            A temporary copy. Dropping it frees whatever was computed on it.
        """
        return Tree(self.arrays, self.task)

    def with_decision(self, decision: Decision | None) -> Tree:
        """Return a tree that shares these arrays, and chooses its classes by another rule.

        Parameters
        ----------
        decision : Decision or None
            The rule. None chooses the most probable class.

        Returns
        -------
        Tree
            The new tree.
        """
        return Tree(self.arrays, self.task._replace(decision=decision))

    def with_shrinkage(self, strength: float) -> Tree:
        """Return the tree with another strength of hierarchical shrinkage.

        Parameters
        ----------
        strength : float
            The strength, which replaces the tree's own. With 0, nodes are not shrunk.

        Returns
        -------
        Tree
            A tree with the same splits and training statistics.
        """
        if strength == self.task.shrinkage:
            return self
        return Tree(self.arrays, self.task._replace(shrinkage=float(strength)))

    @cached_property
    def predictor(self) -> TreePredictor:
        """The compiled predictor that sends each row to one leaf."""
        return TreePredictor(self.arrays, self.n_features)

    @cached_property
    def fractional_predictor(self) -> FractionalPredictor:
        """The compiled predictor that divides a row among branches, as in C4.5."""
        return FractionalPredictor(self.arrays, self.n_features, self.left_shares, self.shares)

    @property
    def left_shares(self) -> Floats:
        """For each split, the fraction of its training weight that went left."""
        return self.fractions_left(self.summary.weight)

    def leaf_values(self) -> Floats:
        """Return the `value` of each leaf, without caching the values of all nodes.

        Returns
        -------
        ndarray of shape (n_leaves, n_outputs * max_n_classes)
            A row for each leaf, in the order of `leaves`.
        """
        arrays, shape = self.arrays, (self.n_leaves, self.n_outputs, self.max_n_classes)
        if self.task.adjusts_values or self.criterion == "absolute_error" or self.has_empty:
            values = self.scratch().value[arrays.kinds == 0]
        elif self.class_counts:
            normalize_class_weights(values := unpack_spread(arrays, shape), "gini")
        else:
            values = arrays.means.astype(np.float64)
        return np.reshape(values, (self.n_leaves, -1))

    def sums(self) -> Sums:
        """Compute the training statistics of every node from those of the leaves.

        Returns
        -------
        Sums
            The weight of each class; or in regression the weights, means and impurities.
        """
        arrays, outputs = self.arrays, self.n_outputs
        if self.class_counts:
            classes = unpack_spread(arrays, (self.n_leaves, outputs * self.max_n_classes))
            by_node = sum_over_leaves(self.right, classes).reshape(self.node_count, outputs, -1)
            return Sums(np.empty(0), np.empty(0), by_node)
        weight = self._summed(arrays.weight)
        means = arrays.means.astype(np.float64).reshape(-1, outputs)
        spread = unpack_spread(arrays, (len(means), 1 + outputs))
        if len(means) < self.node_count:
            means, spread = merge_leaf_moments(
                self.right, weight, means, spread, self.criterion == "poisson"
            )
        return Sums(weight, means, spread)

    @cached_property
    def summary(self) -> Summary:
        """The weight, impurity and value of every node."""
        weight, means, spread = self.sums()
        if self.class_counts:
            (weight, impurity), observed = normalize_class_weights(spread, self.criterion), spread
        else:
            impurity, observed = spread[:, 0].copy(), means[:, :, np.newaxis]
        if self.has_empty:
            impurity[weight == 0], observed = 0, observed[self.nearest_reached]
        value = observed
        if strength := self.task.shrinkage:
            flat = observed.reshape(self.node_count, -1)
            value = shrink_values(self.right, weight, flat, strength).reshape(observed.shape)
            value = value[self.nearest_reached] if self.has_empty else value
        # Clipping comes last, because shrinkage can reverse the order of two leaves.
        if (directions := self.task.directions) is not None:
            by_node = self._by_node(directions[self.arrays.feature], 0, np.int8)
            clip_values(self.right, by_node, (value := value.copy())[:, 0])
        return Summary(*map(read_only, (weight, impurity, value, observed)))

    @property
    def n_features(self) -> int:
        """The number of features in training."""
        return self.task.n_features

    @property
    def class_counts(self) -> tuple[int, ...]:
        """The number of classes of each output. It is empty in regression."""
        return self.task.class_counts

    @property
    def criterion(self) -> str:
        """The name of the criterion that `impurity` measures."""
        return self.task.criterion

    @property
    def max_depth(self) -> int:
        """The largest number of splits on a path. A multiway split counts once."""
        return int(self.depths.max()) if self.spreads_missing else self.predictor.depth

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return self.task.n_outputs

    @property
    def max_n_classes(self) -> int:
        """The largest number of classes of any output, or 1 in regression."""
        return max(self.class_counts, default=1)

    @property
    def n_classes(self) -> NDArray[np.intp]:
        """The number of classes of each output, or 1 for each output in regression."""
        return np.array(self.class_counts or [1] * self.n_outputs, np.intp)

    @property
    def weighted_n_node_samples(self) -> Floats:
        """The total sample weight of the training rows in each node."""
        return self.summary.weight

    @property
    def impurity(self) -> Floats:
        """The impurity of the training rows in each node."""
        return self.summary.impurity

    @property
    def value(self) -> Floats:
        """The class probabilities or the predicted value, by node, output and class."""
        return self.summary.value

    @cached_property
    def means(self) -> Floats:
        """Each node's prediction in regression, with a column per output if there are several."""
        return self.summary.value[:, 0, 0] if self.n_outputs == 1 else self.summary.value[:, :, 0]

    @cached_property
    def shares(self) -> Floats:
        """`value` with one row per node, which has `max_n_classes` items for each output."""
        return self.summary.value.reshape(self.node_count, -1)

    @cached_property
    def predicted_classes(self) -> NDArray[np.int64]:
        """The index of the class that each node predicts, with a column per output if several."""
        indices = choose_classes(self.value, self.task.decision).astype(np.int64, copy=False)
        return read_only(indices[:, 0] if self.n_outputs == 1 else indices)

    def impurity_losses(self) -> Floats:
        """Return each node's weighted impurity.

        Returns
        -------
        ndarray of shape (node_count,)
            The impurity times the node's fraction of the total sample weight.
        """
        weight, impurity, *_ = self.summary
        losses: Floats = weight / weight[0] * impurity
        return losses

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return how much the splits on each feature decrease the impurity.

        Parameters
        ----------
        normalize : bool, default=True
            Whether to scale the importances to sum to 1. If all are 0, they stay 0.

        Returns
        -------
        ndarray of shape (n_features,)
            The importance of each feature.
        """
        splits = self.splits
        if self.criterion == "squared_error" and not 1e-200 < self.impurity[0] < np.inf:
            weight, right = self.summary.weight, self.right[splits]
            gains = gains_from_means(
                self.with_shrinkage(0).shares, weight, splits, right, normalize
            )
        else:
            gains = np.maximum(self.falls(self.impurity_losses())[splits], 0)
        n_terms = self.split_tests.term_counts[splits] if self.is_oblique else None
        totals = sum_by_column(self.arrays, gains, n_terms, self.n_features)
        return as_shares(totals) if normalize else totals

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf that each row reaches.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, as numbers. A category is given as its index in the estimator's
            `categories_`, and a missing value as NaN.

        Returns
        -------
        ndarray of shape (n_samples,)
            The node id of each row's leaf.
        """
        leaves = None
        if not is_sparse(X):
            leaves = self.predictor.answer(np.require(X, np.float64, ["A", "E"]), None, len(X))
        elif X.shape[1:] == (self.n_features,):
            leaves = self.predictor.predict_sparse(*read_sparse_rows(X), None)
        if leaves is None:
            raise ValueError(f"X must have rows of {self.n_features} columns, not {np.shape(X)}.")
        return leaves

    def predict(self, X: Any) -> Floats:
        """Return the `value` of each row's leaf.

        In a C4.5 tree, a row that reaches several nodes gets the weighted mean of their values.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, as numbers. A category is given as its index in the estimator's
            `categories_`, and a missing value as NaN.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs, max_n_classes)
            The values. The axis of outputs is left out if there is only one output.
        """
        values = self.value[self.apply(X)]
        if self.spreads_missing:
            rows = read_sparse_rows(X) if is_sparse(X) else [np.require(X, np.float64, ["A", "E"])]
            return predict_fractional(self.fractional_predictor, rows, n_jobs=1)
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """Return the nodes that each row passes through. This needs SciPy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, as numbers. A category is given as its index in the estimator's
            `categories_`, and a missing value as NaN.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_samples, node_count)
            A 1 for each node on a row's path.
        """
        return self.path_matrix(self.apply(X))


def _unpickled(arrays: TreeArrays, task: Task) -> Tree:
    # `narrowed` makes the arrays read-only again, and gives them the native byte order.
    return Tree(TreeArrays(*map(narrowed, arrays)), task)
