"""The fitted tree that every learner produces."""

import math
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree._core.nodes import clip_values, falls_in, link_nodes, merge_up, share_out, sum_up
from fasttree._core.packing import narrowed
from fasttree._core.traversal import FLAGS, KINDS, Router
from fasttree._inputs.sparse import is_sparse, read_sparse_rows
from fasttree._model.arrays import TreeArrays, pack, unpack_spread

LEAF = -1
"""The child of a leaf."""

_NO_COLUMN = -2  # also a leaf's threshold, as in scikit-learn

Array = TypeVar("Array", bound=NDArray[Any])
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

    def __init__(self, arrays: TreeArrays, task: Task) -> None:
        # Only these are kept. All else is worked out from them when it is first asked for.
        self.arrays = arrays
        self.task = task

    @classmethod
    def of_zero(cls, task: Task) -> "Tree":
        """Return a regression tree that adds nothing."""
        leaf: dict[str, NDArray[Any]] = {"kinds": np.zeros(1, int), "n_rows": np.ones(1, int)}
        leaf |= {"weight": np.ones(1), "means": np.zeros(1), "spread": np.zeros(2)}
        return cls(pack(leaf), task)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.arrays, self.task)

    def tests_at(self, node: int) -> list[Test]:
        """Return a node's split, and then its surrogates, best first."""
        first, end = self.test_starts[node : node + 2]
        if first == end:
            return [
                Test(int(self.feature[node]), self.threshold.item(node), self.margin.item(node))
            ]
        return [self._test(place) for place in range(first, end)]

    def _test(self, place: int) -> Test:
        arrays = self.arrays
        flags = {name for name, bit in FLAGS.items() if arrays.test_flags[place] & bit}
        first, middle, end = self._level_starts[2 * place : 2 * place + 3]
        return Test(
            feature=int(arrays.test_feature[place]),
            threshold=float(arrays.test_threshold[place]),
            margin=float(arrays.test_margin[place]),
            low_left="low_right" not in flags,
            left_levels=tuple(arrays.levels[first:middle].tolist()),
            right_levels=tuple(arrays.levels[middle:end].tolist()),
            others_left="others_left" in flags if flags & {"others_left", "others_right"} else None,
            agreement=float(arrays.test_agreement[place]),
        )

    @cached_property
    def test_starts(self) -> NDArray[np.intp]:
        """Where each node's tests start among all, and where the last node's end."""
        is_first = np.append(self.arrays.test_flags & FLAGS["surrogate"] == 0, True)
        return np.flatnonzero(is_first)[_starts(self.has_kind("has_tests"))]

    @cached_property
    def _level_starts(self) -> NDArray[np.intp]:
        return _starts(self.arrays.test_sizes)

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
    def right(self) -> NDArray[np.int32]:
        """Each node's right child. Nodes are in preorder, so its left child is the next."""
        return _frozen(link_nodes(self.arrays.kinds))

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        """The nodes that are not leaves."""
        return _frozen(np.flatnonzero(self.right != LEAF))

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        return _frozen(np.flatnonzero(self.right == LEAF))

    @cached_property
    def leaf_places(self) -> NDArray[np.intp]:
        """By node: its place among the leaves, if it is one."""
        return _frozen(_starts(self.arrays.kinds == 0)[:-1])

    def leaf_values(self) -> Floats:
        """Return each leaf's `value` as a row, and keep nothing that it took."""
        arrays, shape = self.arrays, (self.n_leaves, self.n_outputs, self.max_n_classes)
        if self.task.directions is not None or self.criterion == "absolute_error":
            values = Tree(arrays, self.task).value[arrays.kinds == 0]
        elif self.class_counts:
            share_out(values := unpack_spread(arrays, shape), "gini")
        else:
            values = arrays.means.astype(np.float64)
        return np.reshape(values, (self.n_leaves, -1))

    def sums(self) -> Sums:
        arrays, outputs = self.arrays, self.n_outputs
        if self.class_counts:
            classes = unpack_spread(arrays, (self.n_leaves, outputs * self.max_n_classes))
            by_node = sum_up(self.right, classes).reshape(self.node_count, outputs, -1)
            return Sums(np.empty(0), np.empty(0), by_node)
        weight = self._summed(arrays.weight)
        means = arrays.means.astype(np.float64).reshape(-1, outputs)
        spread = unpack_spread(arrays, (len(means), 1 + outputs))
        if len(means) < self.node_count:
            means, spread = merge_up(self.right, weight, means, spread, self.criterion == "poisson")
        return Sums(weight, means, spread)

    def _summed(self, by_leaf: NDArray[Any]) -> Floats:
        return sum_up(self.right, by_leaf.astype(np.float64)[:, np.newaxis])[:, 0]

    @cached_property
    def summary(self) -> Summary:
        weight, means, spread = self.sums()
        if self.class_counts:
            summary = Summary(*share_out(spread, self.criterion), spread)
        else:
            summary = Summary(weight, spread[:, 0].copy(), means[:, :, np.newaxis])
        if (directions := self.task.directions) is not None:
            by_node = self._by_node(directions[self.arrays.feature], 0, np.int8)
            clip_values(self.right, by_node, summary.value[:, 0])
        return Summary(*map(_frozen, summary))

    def _by_node(self, by_split: NDArray[Any], at_leaves: float, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.full(self.node_count, at_leaves, dtype)
        array[self.splits] = by_split
        return _frozen(array)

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
        return self.router.depth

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
        return _frozen(np.where(self.right == LEAF, LEAF, np.arange(1, self.node_count + 1)))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _frozen(self.right.astype(np.intp))

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return self._by_node(self.arrays.feature, _NO_COLUMN, np.intp)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _frozen(self._summed(self.arrays.n_rows).astype(np.intp))

    @cached_property
    def threshold(self) -> Floats:
        return self._by_node(self.arrays.threshold, _NO_COLUMN, np.float64)

    @cached_property
    def margin(self) -> Floats:
        """A threshold can move less than this and still split the training rows the same."""
        return self._by_node(self.arrays.margin, 0, np.float64)

    @property
    def split_kind(self) -> NDArray[np.int8]:
        """-1 for a leaf, 0 for a threshold and 1 for a set of categories."""
        return np.where(self.right == LEAF, -1, np.isnan(self.threshold)).astype(np.int8)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return _frozen(self.has_kind("sends_missing_left").astype(np.uint8))

    @cached_property
    def saw_missing(self) -> NDArray[np.bool_]:
        """Whether that side was learned, rather than the heavier one."""
        return _frozen(self.has_kind("saw_missing"))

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
        places: NDArray[np.int64] = self.summary.value.argmax(axis=2).astype(np.int64, copy=False)
        return _frozen(places[:, 0] if self.n_outputs == 1 else places)

    @cached_property
    def parents(self) -> NDArray[np.intp]:
        """Each node's parent. The root's is -1."""
        parents = np.arange(-1, self.node_count - 1)
        parents[self.right[self.splits]] = self.splits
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

    def falls(self, losses: Floats) -> Floats:
        """Return how much each node's split lowers a loss that is given by node."""
        return falls_in(self.right, losses)

    def impurity_losses(self) -> Floats:
        """Return each node's impurity times its share of the weight."""
        weight, impurity, _ = self.summary
        losses: Floats = weight / weight[0] * impurity
        return losses

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return how much each column's splits lower the impurity."""
        splits, weight = self.splits, self.summary.weight
        if self.criterion == "squared_error" and not _is_representable(self.impurity[0]):
            # The gap between the children gives the same falls, up to a factor.
            left, right = splits + 1, self.right[splits]
            gaps = self.shares[left] / 2 - self.shares[right] / 2
            gaps /= (np.abs(gaps).max(initial=0) or 1) if normalize else 0.5
            falls = weight[left] / weight[0] * weight[right] / weight[splits]
            falls *= (gaps**2).mean(axis=1)
        else:
            falls = np.maximum(self.falls(self.impurity_losses())[splits], 0)
        totals = np.bincount(self.arrays.feature, falls, self.n_features).astype(np.float64)
        return totals / (totals.sum() or 1) if normalize else totals

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf of each row of a matrix, dense or sparse, with categories as codes."""
        leaves = None
        if not is_sparse(X):
            leaves = self.router.answer(np.require(X, np.float64, ["A", "E"]), None, len(X))
        elif X.shape[1:] == (self.n_features,):
            leaves = self.router.answer_sparse(*read_sparse_rows(X), None)
        if leaves is None:
            raise ValueError(f"X must have rows of {self.n_features} columns, not {np.shape(X)}.")
        return leaves

    def predict(self, X: Any) -> Floats:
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
        starts = _starts(self.depths[leaves] + 1)
        visited = np.zeros(starts[-1], np.intp)
        at, places = leaves, starts[1:] - 1
        while len(at):
            visited[places] = at
            at = self.parents[at]
            at, places = at[at > 0], places[at > 0] - 1
        return visited, starts


def _unpickled(arrays: TreeArrays, task: Task) -> Tree:
    return Tree(TreeArrays(*map(narrowed, arrays)), task)  # native and read-only again


def _starts(sizes: NDArray[Any]) -> NDArray[np.intp]:
    starts = np.zeros(len(sizes) + 1, np.intp)
    np.cumsum(sizes, dtype=np.intp, out=starts[1:])
    return starts


def _is_representable(variance: float) -> bool:
    return bool(1e-200 < variance < math.inf)


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
