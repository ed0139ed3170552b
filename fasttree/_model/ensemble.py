"""Many trees as one predictor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import EnsemblePredictor
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.arrays import used_columns
from fasttree._model.prediction import count_rows, predict_in_parts, predict_table
from fasttree._model.tree import Floats, Tree

_QUICK_VISITS = 50_000  # rows times trees; a larger call is worth a second thread
_PART_VISITS = 8_000_000  # the most rows times trees between checks for Ctrl-C
_PART_VALUES = 1 << 22
_PART_ROWS = 8192
_WIDE_FEATURES = 64  # a wider part is not prefetched
_CACHED_VALUES = 1 << 17  # the size of a part that is not prefetched
_SORTED_TREES = 20  # with so many trees, rows are sorted by their leaf in the first
_SORTED_ROWS = 2048  # if there are this many rows, and as many nodes in that tree


class Ensemble:
    """The base of forests and boosted models. The compiled predictor is built on first use."""

    def __init__(self, trees: list[Tree]) -> None:
        self.trees = trees
        # `quick_rows` is the largest batch to predict in one call, on the calling thread.
        self.quick_rows = max(_QUICK_VISITS // len(trees), 1)
        self.visit_cost = 1.0  # the time of one row in one tree, relative to descent

    @cached_property
    def predictor(self) -> EnsemblePredictor:
        raise NotImplementedError

    @cached_property
    def used_columns(self) -> list[int]:
        return used_columns(tree.arrays for tree in self.trees)

    @cached_property
    def is_oblique(self) -> bool:
        return any(tree.is_oblique for tree in self.trees)

    def _make_predictor(self, start: Floats, divisor: float) -> EnsemblePredictor:
        """Build the predictor and its table of leaf values.

        All pure leaves of a class share one row of the table, since most leaves of a forest are
        pure.
        """
        task = self.trees[0].task
        n_pure = task.class_counts[0] if len(task.class_counts) == 1 else 0
        table, labels, n_labels = [np.eye(n_pure)] if n_pure else [], [], n_pure
        for tree in self.trees:
            values = tree.leaf_values()
            label = np.full(len(values), -1, np.int32)
            if n_pure:
                leaves, classes = np.divmod(np.flatnonzero(values), n_pure)
                is_pure = (np.bincount(leaves)[leaves] == 1) & (values[leaves, classes] == 1)
                label[leaves[is_pure]] = classes[is_pure]
            mixed = np.flatnonzero(label < 0)
            label[mixed] = np.arange(n_labels, n_labels + len(mixed))
            n_labels += len(mixed)
            table.append(values[mixed] if n_pure else values)
            labels.append(label)
        arrays = [tree.arrays for tree in self.trees]
        return EnsemblePredictor(
            arrays, task.n_features, labels, np.concatenate(table), n_pure, start, divisor
        )

    def total(self, table: Blocks | SparseRows, n_jobs: int | None) -> Floats:
        """Return each row's combined `leaf_values`: the mean for a forest, the sum for boosting."""
        return self._in_parts(table, self._add, n_jobs)

    def _add(self, rows: Any) -> Any:
        if isinstance(rows, SparseRows):
            return self.predictor.total_sparse(*rows)
        if (
            len(self.trees) < _SORTED_TREES
            or min(len(rows), self.trees[0].node_count) < _SORTED_ROWS
            or self.is_oblique  # partitioning groups the rows itself
        ):
            return self.predictor.total(rows, len(rows))
        # Rows that share a leaf of one tree take similar paths in the others. Side by side, they
        # share cached nodes and wait less for each other.
        order = predict_table(self.trees[0].predictor, [rows], None, n_jobs=1).argsort()
        by_leaf = self.predictor.total(rows.take(order, axis=0), len(rows))
        totals = np.empty_like(by_leaf)
        totals[order] = by_leaf
        return totals

    def leaves(self, table: Blocks | SparseRows, n_jobs: int | None) -> NDArray[np.intp]:
        """Return a column of leaf ids for each tree."""
        return self._in_parts(table, self._leaves_of_part, n_jobs)

    def _leaves_of_part(self, rows: Any) -> NDArray[np.intp]:
        table = rows if isinstance(rows, SparseRows) else [rows]
        return np.array([predict_table(tree.predictor, table, None, 1) for tree in self.trees]).T

    def _in_parts(
        self, table: Blocks | SparseRows, predict: Any, n_jobs: int | None, effort: int = 1
    ) -> NDArray[Any]:
        # A part must be large enough to justify loading each tree into cache, and small enough to
        # stay in cache itself.
        max_rows = max(self.trees[0].node_count, _PART_ROWS)
        is_prefetched = self.trees[0].n_features <= _WIDE_FEATURES and not self.is_oblique
        if not is_prefetched and not isinstance(table, SparseRows):
            cached_rows = _CACHED_VALUES // self.trees[0].n_features
            max_rows = max(self.trees[0].node_count // 4, cached_rows)
        max_rows = min(max_rows, _PART_VISITS // len(self.trees) // effort)
        max_rows = min(max_rows, _PART_VALUES // self.trees[0].max_n_classes)
        if not isinstance(table, SparseRows):
            max_rows = min(max_rows, _PART_VALUES // self.trees[0].n_features)
        visits = count_rows(table) * len(self.trees) * effort * self.visit_cost
        useful_threads = int(visits // _QUICK_VISITS)
        return predict_in_parts(table, predict, max(max_rows, 32), useful_threads, n_jobs)
