"""Moving each threshold to where the tree loses least, while all else stays fixed.

A search chooses a threshold by the impurity of two leaves. Once the node has subtrees, each of its
rows has a loss in either subtree, and one pass over the sorted rows finds the best threshold.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import TreeParams
from fasttree._core.tree.nodes import sum_over_leaves
from fasttree._model.decisions import prediction_errors
from fasttree._model.prediction import predict_table
from fasttree._model.routed_rows import ColumnReader, LabelledRows
from fasttree._model.tree import Floats, Tree

Indices = NDArray[np.intp]

_ROUNDING = 1e-12  # a smaller share of the losses at stake is no gain
_LEAST_MEAN = 1e-300  # in the Poisson loss; only a forced split makes a leaf of mean 0


class ThresholdSearch:
    """Moves one tree's thresholds, within the limits of `params` on the size of nodes."""

    def __init__(self, tree: Tree, data: LabelledRows, params: TreeParams) -> None:
        self._tree, self._data, self._params = tree, data, params
        self._columns = ColumnReader(data.table, tree.n_features)
        self._thresholds = tree.arrays.threshold.astype(np.float64)
        self._min_weight = params.min_weight_fraction_leaf * data.weights.sum()

    def best_thresholds(self) -> Floats:
        """Return a threshold for each split. The nodes of one depth share no rows."""
        tree, thresholds = self._tree, self._thresholds
        leaves = np.where(self._data.weights > 0, self._leaves(thresholds), -1)
        is_movable = np.isfinite(thresholds) & ~tree.has_kind("forced")[tree.splits]
        depths = tree.depths[tree.splits]
        for depth in np.unique(depths[is_movable]):
            level = is_movable & (depths == depth)
            left = self._leaves(np.where(level, math.inf, thresholds))
            right = self._leaves(np.where(level, -math.inf, thresholds))
            for split in level.nonzero()[0].tolist():
                self._move(split, leaves, left, right)
        return thresholds

    def _leaves(self, thresholds: Floats) -> Indices:
        tree = Tree(self._tree.arrays._replace(threshold=thresholds), self._tree.task)
        return predict_table(tree.predictor, self._data.table, None, n_jobs=1)

    def _move(self, split: int, leaves: Indices, left: Indices, right: Indices) -> None:
        """Move one threshold if that gains, and update `leaves`.

        `left` and `right` are the leaves that rows reach by either side. They are the same for a
        row with a missing value.
        """
        node = self._tree.splits[split]
        rows = np.flatnonzero((node < leaves) & (leaves < self._tree.ends[node]))
        left, right = left[rows], right[rows]
        values = self._columns.read(self._tree.feature[node], rows)
        gains = (self._losses(rows, right) - self._losses(rows, left)) * self._data.weights[rows]
        threshold = _best_threshold(values[gains != 0], gains[gains != 0], self._thresholds[split])
        if threshold is None:
            return
        reached = np.where(values <= threshold, left, right)
        if self._keeps_limits(node, rows, reached):
            self._thresholds[split], leaves[rows] = threshold, reached

    def _losses(self, rows: Indices, leaves: Indices) -> Floats:
        """Return the loss of each row in a leaf, up to a term that is the same in any leaf."""
        tree, targets = self._tree, self._data.targets[rows]
        if tree.class_counts:
            classes = tree.predicted_classes[leaves].reshape(targets.shape)
            losses = prediction_errors(targets, classes, tree.task.decision)
        elif tree.criterion == "poisson":
            means = tree.value[leaves, :, 0].clip(_LEAST_MEAN)
            losses = means - targets * np.log(means)
        else:
            errors = np.abs(targets - tree.value[leaves, :, 0])
            losses = errors if tree.criterion == "absolute_error" else errors**2
        total: Floats = losses.sum(axis=1, dtype=np.float64)
        return total

    def _keeps_limits(self, node: int, rows: Indices, leaves: Indices) -> bool:
        """Return whether a node's subtree would be allowed, if its rows reached these leaves."""
        tree, params, weights = self._tree, self._params, self._data.weights[rows]
        if tree.criterion == "poisson":  # as in growth, no leaf may come to predict 0
            for is_positive in (self._data.targets[rows] > 0).T:
                if not np.isin(leaves, leaves[is_positive], kind="table").all():
                    return False
        indices = tree.leaf_indices[leaves]
        by_leaf = [np.bincount(indices, each, tree.n_leaves) for each in (None, weights)]
        below = slice(node + 1, tree.ends[node])
        n_rows, weight = sum_over_leaves(tree.right, np.column_stack(by_leaf))[below].T
        least_rows = np.where(tree.right[below] < 0, 1, params.min_samples_split)
        has_rows = n_rows >= np.maximum(least_rows, params.min_samples_leaf)
        return bool((has_rows & (weight >= self._min_weight)).all())


def _best_threshold(values: Floats, gains: Floats, current: float) -> float | None:
    """Return a better threshold, or None. `gains` says what each row gains by going left."""
    order = values.argsort()
    ascending, totals = values[order], gains[order].cumsum()
    cuts = np.flatnonzero(ascending[:-1] < ascending[1:])
    if len(cuts) == 0:
        return None
    best = cuts[totals[cuts].argmax()]
    if totals[best] <= gains[values <= current].sum() + _ROUNDING * np.abs(gains).sum():
        return None
    below, above = ascending[best : best + 2].tolist()
    middle: float = below / 2 + above / 2
    return middle if below <= middle < above else below
