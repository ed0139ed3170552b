"""Many trees as one predictor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.traversal import Averager
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.prediction import answer_in_parts, answer_table, count_rows
from fasttree._model.quantiles import Neighbours
from fasttree._model.samples import Sample
from fasttree._model.tree import Floats, Tree

_QUICK_VISITS = 50_000  # of a row to a tree; more are worth a second thread
_PART_VISITS = 8_000_000  # made between chances for Ctrl-C
_PART_VALUES = 1 << 22
_PART_ROWS = 2048


class Ensemble:
    """Trees of one task. What prediction needs of them is laid out on first use."""

    def __init__(self, trees: list[Tree], samples: list[Sample | None]) -> None:
        self.trees = trees
        self.samples = samples
        self.quick_rows = max(_QUICK_VISITS // len(trees), 1)

    @cached_property
    def averager(self) -> Averager:
        """The pure leaves of one class share an answer, as most of a forest's leaves are pure."""
        task = self.trees[0].task
        n_pure = task.class_counts[0] if len(task.class_counts) == 1 else 0
        answers, labels, n_answers = [np.eye(n_pure)] if n_pure else [], [], n_pure
        for tree in self.trees:
            values = tree.leaf_values()
            label = np.full(len(values), -1, np.int32)
            if n_pure:
                leaves, classes = np.divmod(np.flatnonzero(values), n_pure)
                is_pure = (np.bincount(leaves)[leaves] == 1) & (values[leaves, classes] == 1)
                label[leaves[is_pure]] = classes[is_pure]
            mixed = np.flatnonzero(label < 0)
            label[mixed] = np.arange(n_answers, n_answers + len(mixed))
            n_answers += len(mixed)
            answers.append(values[mixed] if n_pure else values)
            labels.append(label)
        arrays = [tree.arrays for tree in self.trees]
        return Averager(arrays, task.n_features, labels, np.concatenate(answers), n_pure)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.trees, self.samples)

    def mean(self, table: Blocks | SparseRows, n_jobs: int | None) -> Floats:
        """Return the mean of the trees' `leaf_values` for each row."""
        averager = self.averager

        def answer(rows: Any) -> Any:
            if isinstance(rows, SparseRows):
                return averager.mean_sparse(*rows)
            return averager.mean(rows, len(rows))

        return self._in_parts(table, answer, n_jobs)

    def leaves(self, table: Blocks | SparseRows, n_jobs: int | None) -> NDArray[np.intp]:
        """Return a column of leaf ids for each tree."""
        return self._in_parts(table, self._leaves_of_part, n_jobs)

    def quantiles(self, table: Blocks | SparseRows, levels: Floats, n_jobs: int | None) -> Floats:
        """Return an array by row, output and quantile."""
        neighbours = self.neighbours

        def answer(rows: Any) -> Floats:
            return neighbours.quantiles(self._leaves_of_part(rows), levels)

        return self._in_parts(table, answer, n_jobs, neighbours.rows_per_leaf)

    def _leaves_of_part(self, rows: Any) -> NDArray[np.intp]:
        table = rows if isinstance(rows, SparseRows) else [rows]
        return np.array([answer_table(tree.router, table, None, 1) for tree in self.trees]).T

    def _in_parts(
        self, table: Blocks | SparseRows, answer: Any, n_jobs: int | None, effort: int = 1
    ) -> NDArray[Any]:
        # A part has to repay bringing each tree into cache, and still stay there itself.
        most_rows = max(self.trees[0].node_count, _PART_ROWS)
        most_rows = min(most_rows, _PART_VISITS // len(self.trees) // effort)
        if not isinstance(table, SparseRows):
            most_rows = min(most_rows, _PART_VALUES // self.trees[0].n_features)
        useful_threads = count_rows(table) * effort // self.quick_rows
        return answer_in_parts(table, answer, max(most_rows, 32), useful_threads, n_jobs)

    def feature_importances(self) -> Floats:
        """Each tree has an equal say. Copies do the work, so that no tree keeps its statistics."""
        copies = (Tree(tree.arrays, tree.task) for tree in self.trees)
        totals: Floats = sum(
            (tree.compute_feature_importances() for tree in copies),
            np.zeros(self.trees[0].n_features),
        )
        return totals / (totals.sum() or 1)
