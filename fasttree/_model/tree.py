"""The fitted tree that every learner produces."""

import math
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree._core.traversal import FLAGS, Router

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
    value: NDArray[np.float64]  # by node, output and class: its share; or one prediction
    test: NDArray[np.int32]  # its first in `Tests`, or -1 if it has a threshold and no more


class Tests(NamedTuple):
    """The splits on categories, and those with surrogates. Surrogates follow their split."""

    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]  # NaN for categories
    margin: NDArray[np.float64]
    flags: NDArray[np.uint8]  # see sides.pxd
    agreement: NDArray[np.float64]
    level_starts: NDArray[np.int64]  # test i lists its left levels from 2i, its right from 2i + 1
    levels: NDArray[np.int32]  # each list is sorted


class Test(NamedTuple):
    """One question about a row: a node's split, or a surrogate for it."""

    feature: int
    threshold: float = math.nan  # NaN for categories
    margin: float = 0.0
    low_left: bool = True  # values up to the threshold go left; only surrogates reverse that
    left_levels: tuple[int, ...] = ()
    right_levels: tuple[int, ...] = ()
    others_left: bool | None = None  # where unlisted levels go; None treats them as missing
    agreement: float = 1.0  # with the split, over the rows that have the split's column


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

    def __init__(
        self,
        nodes: Nodes,
        tests: Tests,
        n_features: int,
        n_classes: tuple[int, ...],
        criterion: str,
    ) -> None:
        for array in (*nodes, *tests):
            _frozen(array)
        self.nodes = nodes
        self.tests = tests
        self.n_features = n_features
        self.class_counts = n_classes  # empty in regression
        self.criterion = criterion

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.nodes, self.tests, self.n_features, self.class_counts, self.criterion)

    def tests_at(self, node: int) -> list[Test]:
        """Return a node's split, and then its surrogates, best first."""
        nodes = self.nodes
        if nodes.test[node] < 0:
            split = int(nodes.feature[node]), float(nodes.threshold[node])
            return [Test(*split, float(nodes.margin[node]))]
        first = end = int(nodes.test[node])
        flags = self.tests.flags
        while end == first or (end < len(flags) and flags[end] & FLAGS["surrogate"]):
            end += 1
        return [self._test(place) for place in range(first, end)]

    def _test(self, place: int) -> Test:
        tests = self.tests
        flags = {name for name, bit in FLAGS.items() if tests.flags[place] & bit}
        first, middle, end = tests.level_starts[2 * place : 2 * place + 3]
        return Test(
            feature=int(tests.feature[place]),
            threshold=float(tests.threshold[place]),
            margin=float(tests.margin[place]),
            low_left="low_right" not in flags,
            left_levels=tuple(tests.levels[first:middle].tolist()),
            right_levels=tuple(tests.levels[middle:end].tolist()),
            others_left="others_left" in flags if flags & {"others_left", "others_right"} else None,
            agreement=float(tests.agreement[place]),
        )

    @cached_property
    def router(self) -> Router:
        return Router(self.nodes, self.tests, self.n_features)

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
    def n_outputs(self) -> int:
        return int(self.nodes.value.shape[1])

    @property
    def max_n_classes(self) -> int:
        return int(self.nodes.value.shape[2])

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self.class_counts or [1] * self.n_outputs, np.intp)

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
    def split_kind(self) -> NDArray[np.int8]:
        """-1 for a leaf, 0 for a threshold and 1 for a set of categories."""
        return np.where(self.nodes.right == LEAF, -1, np.isnan(self.threshold)).astype(np.int8)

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
        return self.nodes.value

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """What each node of a regression tree predicts: a row, if there are several outputs."""
        return self.nodes.value[:, 0, 0] if self.n_outputs == 1 else self.nodes.value[:, :, 0]

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """A row for each node: `max_n_classes` shares for each output in turn."""
        return self.nodes.value.reshape(self.node_count, -1)

    @cached_property
    def majorities(self) -> NDArray[np.int64]:
        """The place of each node's first heaviest class: a row, if there are several outputs."""
        places: NDArray[np.int64] = self.nodes.value.argmax(axis=2).astype(np.int64, copy=False)
        return _frozen(places[:, 0] if self.n_outputs == 1 else places)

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
        if self.criterion == "squared_error" and not _is_representable(nodes.impurity[0]):
            # The gap between the children gives the same falls, up to a factor.
            gaps = self.shares[left] / 2 - self.shares[right] / 2
            gaps /= (np.abs(gaps).max(initial=0) or 1) if normalize else 0.5
            falls = (
                share[left] * nodes.weight[right] / nodes.weight[splits] * (gaps**2).mean(axis=1)
            )
        else:
            loss = share * nodes.impurity
            falls = loss[splits] - loss[left] - loss[right]
            falls[falls < 1e-14 * loss[splits]] = 0
        totals = np.bincount(nodes.feature[splits], falls, self.n_features).astype(np.float64)
        return totals / (totals.sum() or 1) if normalize else totals

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf of each row of a matrix, dense or sparse, with categories as codes."""
        leaves = None
        if not hasattr(X, "tocsr"):
            leaves = self.router.answer(np.require(X, np.float64, ["A", "E"]), None, len(X))
        elif X.shape[1:] == (self.n_features,):
            rows = X.tocsr().astype(np.float64)
            rows.sum_duplicates()
            arrays = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int64)
            leaves = self.router.answer_sparse(*arrays, None)
        if leaves is None:
            raise ValueError(f"X must have rows of {self.n_features} columns, not {np.shape(X)}.")
        return leaves

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the `value` of each row's leaf, less the axis of outputs if there is one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        return self.path_matrix(self.apply(X))

    def path_matrix(self, leaves: NDArray[np.intp]) -> Any:
        """Return a SciPy CSR matrix with a 1 for each node on the way to each leaf."""
        try:
            from scipy.sparse import csr_matrix
        except ImportError as error:
            raise ImportError("decision_path needs SciPy: pip install scipy") from error

        visited, starts = self.paths(leaves)
        shape = (len(leaves), self.node_count)
        return csr_matrix((np.ones_like(visited), visited, starts), shape=shape)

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


def _is_representable(variance: float) -> bool:
    return bool(1e-200 < variance < math.inf)


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
