"""The fitted tree that every learner produces."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import FLAGS, KINDS, FractionalPredictor, Router
from fasttree._core.tree.nodes import (
    clip_values,
    link_nodes,
    loss_decreases,
    merge_leaf_moments,
    normalize_class_weights,
    sum_over_leaves,
)
from fasttree._core.tree.packing import narrowed
from fasttree._inputs.sparse import is_sparse, read_sparse_rows
from fasttree._model.arrays import TreeArrays, pack, starts_of, unpack_spread
from fasttree._model.importances import as_shares, gains_from_means, sum_by_column
from fasttree._model.paths import depths_of, path_matrix
from fasttree._model.prediction import spread_table
from fasttree._model.split_tests import SplitTests, Test

LEAF = -1
"""The child of a leaf."""

_UNDEFINED = -2  # also a leaf's threshold, as in scikit-learn

Floats = NDArray[np.float64]


class Task(NamedTuple):
    """What the trees of one model have in common."""

    n_features: int
    n_outputs: int
    class_counts: tuple[int, ...]  # by output; empty in regression
    criterion: str
    directions: NDArray[np.int8] | None  # by column, if any is monotonic


class Sums(NamedTuple):
    """The statistics that `TreeArrays` has for leaves, with a row for every node."""

    weight: Floats  # empty for classes, like `means`
    means: Floats
    spread: Floats  # the weight of each class by output; or the impurity, and each mean's residue


class Summary(NamedTuple):
    """What is shown of each node."""

    weight: Floats
    impurity: Floats
    value: Floats  # by node, output and class: its share; or one prediction
    observed: Floats  # the same in the training rows, before monotonic constraints clip it


class Tree:
    """A binary tree, with the arrays of scikit-learn's `tree_`. All are read-only.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        The ids of a node's children, or -1 for a leaf.
    feature, threshold : ndarray of shape (node_count,)
        Rows with ``X[:, feature] <= threshold`` go left. Both are -2 for a leaf, and
        the threshold is NaN for a split on categories or on a sum of columns.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where missing values go left.
    value : ndarray of shape (node_count, 1, max_n_classes)
        The weighted share of each class, or the weighted mean.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        Of the training rows in the node, apart from any of zero weight.
    """

    # Only these are kept. All else is worked out from them when it is first asked for.
    arrays: TreeArrays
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
        """Return a regression tree that adds nothing."""
        leaf: dict[str, NDArray[Any]] = {"kinds": np.zeros(1, int), "n_rows": np.ones(1, int)}
        leaf |= {"weight": np.ones(1), "means": np.zeros(1), "spread": np.zeros(2)}
        return cls(pack(leaf), task)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.arrays, self.task)

    def scratch(self) -> Tree:
        """Return a twin to work on, so that this tree keeps nothing that is worked out there."""
        return Tree(self.arrays, self.task)

    def tests_at(self, node: int) -> list[Test]:
        """Return a node's split, and then its surrogates, best first."""
        if self.questions.is_tested[node]:
            return self.questions.at(node)
        return [Test(int(self.feature[node]), self.threshold.item(node), self.margin.item(node))]

    def branches(self, node: int) -> list[int]:
        """Return a node's children, of which a multiway node has one for each of its levels."""
        children, stack = [], [int(self.right[node]), node + 1]
        while stack:
            child = stack.pop()
            if self.is_joined[child]:
                stack += [int(self.right[child]), child + 1]
            else:
                children.append(child)
        return children

    def missing_branch(self, node: int) -> int:
        """Return the child that `apply` gives a missing value, unless a surrogate places it."""
        while True:
            node = node + 1 if self.missing_go_to_left[node] else int(self.right[node])
            if not self.is_joined[node]:
                return node

    @cached_property
    def questions(self) -> SplitTests:
        return SplitTests(self.arrays)

    @cached_property
    def is_joined(self) -> NDArray[np.bool_]:
        """Whether each node is only a further part of a multiway node above it."""
        return _read_only(self.has_kind("joined"))

    @property
    def spreads_missing(self) -> bool:
        """Whether a missing value goes down all branches, as in C4.5."""
        return bool(self.arrays.kinds[0] & KINDS["spreads_missing"])

    @property
    def is_oblique(self) -> bool:
        return len(self.arrays.term_feature) > 0

    @property
    def has_surrogates(self) -> bool:
        return bool((self.arrays.test_flags & FLAGS["surrogate"]).any())

    def has_kind(self, kind: str) -> NDArray[np.bool_]:
        marked: NDArray[np.bool_] = self.arrays.kinds & KINDS[kind] != 0
        return marked

    @cached_property
    def router(self) -> Router:
        return Router(self.arrays, self.n_features)

    @cached_property
    def spreader(self) -> FractionalPredictor:
        return FractionalPredictor(self.arrays, self.n_features, self.left_shares, self.shares)

    @property
    def left_shares(self) -> Floats:
        """By split: the share of its weight that went left."""
        weight = self.summary.weight
        return weight[self.splits + 1] / weight[self.splits]

    @cached_property
    def right(self) -> NDArray[np.int32]:
        """Each node's right child. Nodes are in preorder, so its left child is the next."""
        # Kernels index by it, and no flag can make bytes writable again.
        return np.frombuffer(link_nodes(self.arrays.kinds).tobytes(), np.int32)

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        """The nodes that are not leaves."""
        return _read_only(np.flatnonzero(self.right != LEAF))

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        return _read_only(np.flatnonzero(self.right == LEAF))

    @cached_property
    def leaf_places(self) -> NDArray[np.intp]:
        """By node: its place among the leaves, if it is one."""
        return _read_only(starts_of(self.arrays.kinds == 0)[:-1])

    def leaf_values(self) -> Floats:
        """Return each leaf's `value` as a row, and keep nothing that it took."""
        arrays, shape = self.arrays, (self.n_leaves, self.n_outputs, self.max_n_classes)
        if self.task.directions is not None or self.criterion == "absolute_error":
            values = self.scratch().value[arrays.kinds == 0]
        elif self.class_counts:
            normalize_class_weights(values := unpack_spread(arrays, shape), "gini")
        else:
            values = arrays.means.astype(np.float64)
        return np.reshape(values, (self.n_leaves, -1))

    def sums(self) -> Sums:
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

    def _summed(self, by_leaf: NDArray[Any]) -> Floats:
        return sum_over_leaves(self.right, by_leaf.astype(np.float64)[:, np.newaxis])[:, 0]

    @cached_property
    def summary(self) -> Summary:
        weight, means, spread = self.sums()
        if self.class_counts:
            (weight, impurity), observed = normalize_class_weights(spread, self.criterion), spread
        else:
            impurity, observed = spread[:, 0].copy(), means[:, :, np.newaxis]
        value = observed
        if (directions := self.task.directions) is not None:
            by_node = self._by_node(directions[self.arrays.feature], 0, np.int8)
            clip_values(self.right, by_node, (value := observed.copy())[:, 0])
        return Summary(*map(_read_only, (weight, impurity, value, observed)))

    def _by_node(self, by_split: NDArray[Any], at_leaves: float, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.full(self.node_count, at_leaves, dtype)
        array[self.splits] = by_split
        return _read_only(array)

    @property
    def n_features(self) -> int:
        return self.task.n_features

    @property
    def class_counts(self) -> tuple[int, ...]:
        return self.task.class_counts

    @property
    def criterion(self) -> str:
        return self.task.criterion

    @property
    def node_count(self) -> int:
        return len(self.arrays.kinds)

    @property
    def capacity(self) -> int:
        return self.node_count

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        return int(self.depths.max()) if self.spreads_missing else self.router.depth

    @property
    def n_outputs(self) -> int:
        return self.task.n_outputs

    @property
    def max_n_classes(self) -> int:
        return max(self.class_counts, default=1)

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self.class_counts or [1] * self.n_outputs, np.intp)

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return _read_only(np.where(self.right == LEAF, LEAF, np.arange(1, self.node_count + 1)))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _read_only(self.right.astype(np.intp))

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return self._by_node(self.arrays.feature, _UNDEFINED, np.intp)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _read_only(np.rint(self.n_rows).astype(np.intp))

    @cached_property
    def n_rows(self) -> Floats:
        """`n_node_samples`, with the fractions of any rows that were spread over branches."""
        return _read_only(self._summed(self.arrays.n_rows))

    @cached_property
    def threshold(self) -> Floats:
        by_node = self._by_node(self.arrays.threshold, _UNDEFINED, np.float64)
        return _read_only(np.where(self.questions.term_counts, np.nan, by_node))

    @cached_property
    def margin(self) -> Floats:
        """A threshold can move less than this and still split the training rows the same."""
        return self._by_node(self.arrays.margin, 0, np.float64)

    @property
    def split_kind(self) -> NDArray[np.int8]:
        """-1 for a leaf, 0 for a threshold, 1 for a set of categories and 2 for a sum."""
        kinds = np.where(self.questions.term_counts, 2, np.isnan(self.threshold))
        return np.where(self.right == LEAF, -1, kinds).astype(np.int8)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return _read_only(self.has_kind("sends_missing_left").astype(np.uint8))

    @cached_property
    def saw_missing(self) -> NDArray[np.bool_]:
        """Whether that side was learned, rather than the heavier one."""
        return _read_only(self.has_kind("saw_missing"))

    @property
    def weighted_n_node_samples(self) -> Floats:
        return self.summary.weight

    @property
    def impurity(self) -> Floats:
        return self.summary.impurity

    @property
    def value(self) -> Floats:
        return self.summary.value

    @cached_property
    def means(self) -> Floats:
        """What each node of a regression tree predicts: a row, if there are several outputs."""
        return self.summary.value[:, 0, 0] if self.n_outputs == 1 else self.summary.value[:, :, 0]

    @cached_property
    def shares(self) -> Floats:
        """A row for each node: `max_n_classes` shares for each output in turn."""
        return self.summary.value.reshape(self.node_count, -1)

    @cached_property
    def majorities(self) -> NDArray[np.int64]:
        """The place of each node's first heaviest class: a row, if there are several outputs."""
        indices: NDArray[np.int64] = self.summary.value.argmax(axis=2).astype(np.int64, copy=False)
        return _read_only(indices[:, 0] if self.n_outputs == 1 else indices)

    @cached_property
    def parents(self) -> NDArray[np.intp]:
        """Each node's parent. The root's is -1."""
        parents = np.arange(-1, self.node_count - 1)
        parents[self.right[self.splits]] = self.splits
        return _read_only(parents)

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """By node: the id after the last of its subtree."""
        n_leaves = self._summed(np.ones(self.n_leaves)).astype(np.intp)
        return _read_only(np.arange(self.node_count) + 2 * n_leaves - 1)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """The node that each is a branch of: its parent, or the top of a multiway node."""
        owners = self.parents.copy()
        while (inner := self.is_joined[owners]).any():  # the root's -1 is a leaf's place
            owners[inner] = owners[owners[inner]]
        return _read_only(owners)

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        """The number of splits above each node. A multiway node counts once."""
        return _read_only(depths_of(self.owners))

    def compute_node_depths(self) -> NDArray[np.intp]:
        """Return the number of nodes on the path to each node, so 1 for the root."""
        return self.depths + 1

    def falls(self, losses: Floats) -> Floats:
        """Return how much each node's split lowers a loss that is given by node."""
        return loss_decreases(self.right, losses)

    def impurity_losses(self) -> Floats:
        """Return each node's impurity times its share of the weight."""
        weight, impurity, *_ = self.summary
        losses: Floats = weight / weight[0] * impurity
        return losses

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return how much each column's splits lower the impurity."""
        splits = self.splits
        if self.criterion == "squared_error" and not 1e-200 < self.impurity[0] < np.inf:
            weight, right = self.summary.weight, self.right[splits]
            gains = gains_from_means(self.shares, weight, splits, right, normalize)
        else:
            gains = np.maximum(self.falls(self.impurity_losses())[splits], 0)
        n_terms = self.questions.term_counts[splits] if self.is_oblique else None
        totals = sum_by_column(self.arrays, gains, n_terms, self.n_features)
        return as_shares(totals) if normalize else totals

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf of each row of a matrix, dense or sparse, with categories as codes."""
        leaves = None
        if not is_sparse(X):
            leaves = self.router.answer(np.require(X, np.float64, ["A", "E"]), None, len(X))
        elif X.shape[1:] == (self.n_features,):
            leaves = self.router.predict_sparse(*read_sparse_rows(X), None)
        if leaves is None:
            raise ValueError(f"X must have rows of {self.n_features} columns, not {np.shape(X)}.")
        return leaves

    def predict(self, X: Any) -> Floats:
        """Return the `value` of each row's leaf, less the axis of outputs if there is one."""
        values = self.value[self.apply(X)]
        if self.spreads_missing:
            rows = read_sparse_rows(X) if is_sparse(X) else [np.require(X, np.float64, ["A", "E"])]
            return spread_table(self.spreader, rows, n_jobs=1)
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        return self.path_matrix(self.apply(X))

    def path_matrix(self, leaves: NDArray[np.intp]) -> Any:
        """Return a SciPy CSR matrix with a 1 for each node on the way to each leaf."""
        return path_matrix(self.owners, self.depths, leaves)


def _unpickled(arrays: TreeArrays, task: Task) -> Tree:
    return Tree(TreeArrays(*map(narrowed, arrays)), task)  # native and read-only again


def _read_only[Array: NDArray[Any]](array: Array) -> Array:
    array.setflags(write=False)
    return array
