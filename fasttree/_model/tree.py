"""The fitted tree that every learner produces."""

from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree._core.traversal import Router

LEAF = -1
"""The child of a leaf."""

Array = TypeVar("Array", bound=NDArray[Any])


class Nodes(NamedTuple):
    """One item for each node, in preorder: a left child comes straight after its parent."""

    right: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]  # values up to this go left
    margin: NDArray[np.float64]  # the threshold can move less than this and split the same
    missing_left: NDArray[np.uint8]
    saw_missing: NDArray[np.uint8]  # that side was learned, rather than the heavier one
    n_rows: NDArray[np.int32]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]  # a row of class shares, or the mean


class Tree:
    """A binary tree, with the arrays of scikit-learn's `tree_`. All are read-only.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        The ids of a node's children, or -1 for a leaf.
    feature, threshold : ndarray of shape (node_count,)
        Rows with ``X[:, feature] <= threshold`` go left. Both are -2 for a leaf.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where missing values go left.
    value : ndarray of shape (node_count, 1, max_n_classes)
        The weighted share of each class, or the weighted mean.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        Of the training rows in the node, apart from any of zero weight.
    """

    n_outputs = 1

    def __init__(self, nodes: Nodes, n_features: int, criterion: str) -> None:
        for array in nodes:
            _frozen(array)
        self.nodes = nodes
        self.n_features = n_features
        self.criterion = criterion

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.nodes, self.n_features, self.criterion)

    @cached_property
    def router(self) -> Router:
        nodes = self.nodes
        return Router(
            nodes.right, nodes.feature, nodes.threshold, nodes.missing_left, self.n_features
        )

    @property
    def node_count(self) -> int:
        return len(self.nodes.right)

    @property
    def capacity(self) -> int:
        return self.node_count

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        return self.router.depth

    @property
    def max_n_classes(self) -> int:
        return int(self.nodes.value.shape[1])

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array([self.max_n_classes], np.intp)

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return _frozen(np.where(self.nodes.right == LEAF, LEAF, np.arange(1, self.node_count + 1)))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _frozen(self.nodes.right.astype(np.intp))

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return _frozen(self.nodes.feature.astype(np.intp))

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _frozen(self.nodes.n_rows.astype(np.intp))

    @property
    def threshold(self) -> NDArray[np.float64]:
        return self.nodes.threshold

    @property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return self.nodes.missing_left

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self.nodes.weight

    @property
    def impurity(self) -> NDArray[np.float64]:
        return self.nodes.impurity

    @property
    def value(self) -> NDArray[np.float64]:
        return self.nodes.value[:, np.newaxis, :]

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """What each node of a regression tree predicts."""
        return self.nodes.value[:, 0]

    @cached_property
    def majorities(self) -> NDArray[np.int64]:
        """The place of each node's heaviest class; of equals, the first."""
        return _frozen(self.nodes.value.argmax(axis=1).astype(np.int64, copy=False))

    @cached_property
    def parents(self) -> NDArray[np.intp]:
        """Each node's parent. The root's is -1."""
        parents = np.arange(-1, self.node_count - 1)
        splits = np.flatnonzero(self.nodes.right != LEAF)
        parents[self.nodes.right[splits]] = splits
        return _frozen(parents)

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        """The number of splits above each node."""
        # Each round doubles how far up every node has counted.
        above = np.maximum(self.parents, 0)
        depths = (self.parents >= 0).astype(np.intp)
        while above.any():
            depths += depths[above]
            above = above[above]
        return _frozen(depths)

    def compute_node_depths(self) -> NDArray[np.intp]:
        """Return the number of nodes on the path to each node, so 1 for the root."""
        return self.depths + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Return how much each column's splits lower the impurity."""
        nodes = self.nodes
        splits = np.flatnonzero(nodes.right != LEAF)
        left, right = splits + 1, nodes.right[splits]
        share = nodes.weight / nodes.weight[0]
        if self.criterion in ("gini", "squared_error"):
            # The gap between the children gives the same fall, without overflow or cancellation.
            gaps = nodes.value[left] / 2 - nodes.value[right] / 2
            gaps /= (np.abs(gaps).max(initial=0) or 1) if normalize else 0.5
            falls = share[left] * nodes.weight[right] / nodes.weight[splits] * (gaps**2).sum(axis=1)
        else:
            loss = share * nodes.impurity
            falls = loss[splits] - loss[left] - loss[right]
            falls[falls < 1e-14 * loss[splits]] = 0
        totals = np.bincount(nodes.feature[splits], falls, self.n_features).astype(np.float64)
        return totals / (totals.sum() or 1) if normalize else totals

    def paths(self, leaves: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the nodes from the root to each leaf, end to end, and where each path starts."""
        starts = np.zeros(len(leaves) + 1, np.intp)
        np.cumsum(self.depths[leaves] + 1, out=starts[1:])
        visited = np.zeros(starts[-1], np.intp)
        at, places = leaves, starts[1:] - 1
        while len(at):
            visited[places] = at
            at = self.parents[at]
            at, places = at[at > 0], places[at > 0] - 1
        return visited, starts


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
