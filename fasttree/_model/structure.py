"""The nodes and splits of a fitted tree, apart from what they predict."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import FLAGS, KINDS
from fasttree._core.tree.nodes import link_nodes, loss_decreases, sum_over_leaves
from fasttree._model.arrays import TreeArrays, starts_of, used_columns
from fasttree._model.paths import depths_of, path_matrix
from fasttree._model.split_tests import SplitTests, Test

LEAF = -1
"""The child of a leaf."""

_UNDEFINED = -2  # a leaf's feature and threshold, as in scikit-learn

Floats = NDArray[np.float64]


class TreeStructure:
    """The base of `Tree`, with the attributes that do not depend on the task."""

    arrays: TreeArrays

    def tests_at(self, node: int) -> list[Test]:
        """Return the tests of a node's split and of its surrogates.

        Parameters
        ----------
        node : int
            The id of a node that is not a leaf.

        Returns
        -------
        list of Test
            The split, and then its surrogates, best first. Each is a named tuple whose fields
            include `feature`, `threshold`, `left_categories`, `right_categories` and `terms`.
        """
        if self.split_tests.is_tested[node]:
            return self.split_tests.at(node)
        return [Test(int(self.feature[node]), self.threshold.item(node), self.margin.item(node))]

    def branches(self, node: int) -> list[int]:
        """Return a node's children, counting a multiway split as one node.

        Parameters
        ----------
        node : int
            The id of a node that is not a leaf.

        Returns
        -------
        list of int
            The ids of the children, from left to right.
        """
        children, stack = [], [int(self.right[node]), node + 1]
        while stack:
            child = stack.pop()
            if self.is_joined[child]:
                stack += [int(self.right[child]), child + 1]
            else:
                children.append(child)
        return children

    def missing_branch(self, node: int) -> int:
        """Return the child that `apply` sends a missing value to, if no surrogate decides.

        Parameters
        ----------
        node : int
            The id of a node that is not a leaf.

        Returns
        -------
        int
            The id of one of `branches(node)`.
        """
        while True:
            node = node + 1 if self.missing_go_to_left[node] else int(self.right[node])
            if not self.is_joined[node]:
                return node

    @cached_property
    def split_tests(self) -> SplitTests:
        """The decoded tests of categorical splits, oblique splits and surrogates."""
        return SplitTests(self.arrays)

    @cached_property
    def _used_columns(self) -> list[int]:
        return used_columns([self.arrays])

    @cached_property
    def is_joined(self) -> NDArray[np.bool_]:
        """Whether each node continues the multiway split of its parent."""
        return read_only(self.has_kind("joined"))

    @property
    def spreads_missing(self) -> bool:
        """Whether a missing value goes down all branches, as in C4.5."""
        return bool(self.arrays.kinds[0] & KINDS["spreads_missing"])

    @property
    def is_oblique(self) -> bool:
        """Whether any split is on a weighted sum of features."""
        return len(self.arrays.term_feature) > 0

    @property
    def has_surrogates(self) -> bool:
        """Whether any split has a surrogate."""
        return bool((self.arrays.test_flags & FLAGS["surrogate"]).any())

    @property
    def has_empty(self) -> bool:
        """Whether any node has no training rows, as can happen after an edit."""
        return not self.arrays.n_rows.all()

    def has_kind(self, kind: str) -> NDArray[np.bool_]:
        """Return which nodes have a flag set.

        Parameters
        ----------
        kind : str
            "is_split", "sends_missing_left", "saw_missing", "has_tests", "spreads_missing",
            "joined" or "forced".

        Returns
        -------
        ndarray of shape (node_count,)
            True for the nodes that have the flag.
        """
        marked: NDArray[np.bool_] = self.arrays.kinds & KINDS[kind] != 0
        return marked

    @cached_property
    def right(self) -> NDArray[np.int32]:
        """Each node's right child. Nodes are in preorder, so its left child is the next."""
        # The kernels trust these indices, and an array backed by bytes can never be made writable.
        return np.frombuffer(link_nodes(self.arrays.kinds).tobytes(), np.int32)

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        """The ids of the nodes that are not leaves."""
        return read_only(np.flatnonzero(self.right != LEAF))

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        """The ids of the leaves."""
        return read_only(np.flatnonzero(self.right == LEAF))

    @cached_property
    def leaf_indices(self) -> NDArray[np.intp]:
        """The number of leaves before each node. For a leaf, that is its index in `leaves`."""
        return read_only(starts_of(self.arrays.kinds == 0)[:-1])

    def _summed(self, by_leaf: NDArray[Any]) -> Floats:
        return sum_over_leaves(self.right, by_leaf.astype(np.float64)[:, np.newaxis])[:, 0]

    def _by_node(self, by_split: NDArray[Any], at_leaves: float, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.full(self.node_count, at_leaves, dtype)
        array[self.splits] = by_split
        return read_only(array)

    @property
    def node_count(self) -> int:
        """The number of nodes, including leaves."""
        return len(self.arrays.kinds)

    @property
    def capacity(self) -> int:
        """The same as `node_count`, for code written for scikit-learn."""
        return self.node_count

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (self.node_count + 1) // 2

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        """The id of each node's left child, or -1 for a leaf."""
        return read_only(np.where(self.right == LEAF, LEAF, np.arange(1, self.node_count + 1)))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        """The id of each node's right child, or -1 for a leaf."""
        return read_only(self.right.astype(np.intp))

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        """The feature that each node splits on, or -2 for a leaf."""
        return self._by_node(self.arrays.feature, _UNDEFINED, np.intp)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        """The number of training rows in each node, without those of zero weight."""
        return read_only(np.rint(self.n_rows).astype(np.intp))

    @cached_property
    def n_rows(self) -> Floats:
        """`n_node_samples` before rounding. C4.5 sends fractions of rows down several branches."""
        return read_only(self._summed(self.arrays.n_rows))

    @cached_property
    def threshold(self) -> Floats:
        """Each node's threshold: -2 for a leaf, and NaN for a categorical or oblique split."""
        by_node = self._by_node(self.arrays.threshold, _UNDEFINED, np.float64)
        return read_only(np.where(self.split_tests.term_counts, np.nan, by_node))

    @cached_property
    def margin(self) -> Floats:
        """The distance from each node's threshold to the nearest training value."""
        return self._by_node(self.arrays.margin, 0, np.float64)

    @property
    def split_kind(self) -> NDArray[np.int8]:
        """By node: -1 for a leaf, 0 for a threshold, 1 for categories, 2 for an oblique split."""
        kinds = np.where(self.split_tests.term_counts, 2, np.isnan(self.threshold))
        return np.where(self.right == LEAF, -1, kinds).astype(np.int8)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """By node: 1 if missing values go to the left child, and otherwise 0."""
        return read_only(self.has_kind("sends_missing_left").astype(np.uint8))

    @cached_property
    def saw_missing(self) -> NDArray[np.bool_]:
        """Whether each node learned its side for missing values, or just uses the heavier child."""
        return read_only(self.has_kind("saw_missing"))

    @cached_property
    def parents(self) -> NDArray[np.intp]:
        """Each node's parent. The root's is -1."""
        parents = np.arange(-1, self.node_count - 1)
        parents[self.right[self.splits]] = self.splits
        return read_only(parents)

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """For each node, the id that follows the last node of its subtree."""
        n_leaves = self._summed(np.ones(self.n_leaves)).astype(np.intp)
        return read_only(np.arange(self.node_count) + 2 * n_leaves - 1)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """Each node's parent, where the top node of a multiway split stands for all its parts."""
        owners = self.parents.copy()
        while (inner := self.is_joined[owners]).any():  # index -1 is a leaf, so it is never joined
            owners[inner] = owners[owners[inner]]
        return read_only(owners)

    @cached_property
    def nearest_reached(self) -> NDArray[np.intp]:
        """Each node itself if it has training rows, and otherwise its nearest ancestor that has."""
        nodes = np.where(self.n_rows > 0, np.arange(self.node_count), self.parents)
        while not np.array_equal(nodes, higher := nodes[nodes]):
            nodes = higher
        return read_only(nodes)

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        """The number of splits above each node. A multiway node counts once."""
        return read_only(depths_of(self.owners))

    def compute_node_depths(self) -> NDArray[np.intp]:
        """Return the depth of each node, counted as scikit-learn does.

        Returns
        -------
        ndarray of shape (node_count,)
            The number of nodes on the path to each node, which is 1 for the root.
        """
        return self.depths + 1

    def fractions_left(self, amounts: Floats) -> Floats:
        """Return the fraction of an amount that each split sends left.

        Parameters
        ----------
        amounts : ndarray of shape (node_count,)
            An amount that adds up over children, such as each node's weight.

        Returns
        -------
        ndarray of shape (n_leaves - 1,)
            A fraction for each of `splits`. It is 0.5 where the amount is 0.
        """
        left, whole = amounts[self.splits + 1], amounts[self.splits]
        fractions: Floats = np.divide(left, whole, out=np.full(len(left), 0.5), where=whole > 0)
        return fractions

    def falls(self, losses: Floats) -> Floats:
        """Return how much each node's split decreases a loss.

        Parameters
        ----------
        losses : ndarray of shape (node_count,)
            The loss of each node if it were a leaf.

        Returns
        -------
        ndarray of shape (node_count,)
            Each node's loss minus those of its children, or 0 for a leaf.
        """
        return loss_decreases(self.right, losses)

    def path_matrix(self, leaves: NDArray[np.intp]) -> Any:
        """Return the nodes on the paths to some leaves. This needs SciPy.

        Parameters
        ----------
        leaves : ndarray of shape (n_samples,)
            The node ids of the leaves.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_samples, node_count)
            A 1 for each node on the path to a leaf.
        """
        return path_matrix(self.owners, self.depths, leaves)


def read_only[Array: NDArray[Any]](array: Array) -> Array:
    array.setflags(write=False)
    return array
