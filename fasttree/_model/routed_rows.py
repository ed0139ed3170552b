"""The rows of a table, sorted so that those of each node of a tree are adjacent."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import SparseColumns
from fasttree._inputs.sparse import SparseRows, columns_from_rows
from fasttree._inputs.tables import Blocks
from fasttree._model.arrays import starts_of
from fasttree._model.prediction import count_rows, predict_table
from fasttree._model.split_tests import Test
from fasttree._model.tree import Floats, Tree


class LabelledRows(NamedTuple):
    """`X`, `y` and `sample_weight`, encoded as a fitted model's training rows were."""

    table: Blocks | SparseRows
    targets: NDArray[Any]  # a column for each output: values, or indices of classes
    weights: Floats


class ColumnReader:
    """Reads some rows of one column of a table, whether it is dense or sparse."""

    def __init__(self, table: Blocks | SparseRows, n_columns: int) -> None:
        self._table, self._n_columns = table, n_columns

    def read(self, column: int, rows: NDArray[np.intp]) -> Floats:
        if not isinstance(self._table, SparseRows):
            return np.asarray(self._dense_columns[column][rows], np.float64)
        data, indices, indptr, _ = self._sparse_columns
        start, end = indptr[column : column + 2]
        if start == end:
            return np.zeros(len(rows))
        positions = indices[start:end].searchsorted(rows)
        found = np.minimum(start + positions, end - 1)
        is_stored = indices[found] == rows
        values: Floats = np.where(is_stored, data[found], 0.0)
        return values

    def read_all(self, column: int) -> Floats:
        return self.read(column, np.arange(count_rows(self._table)))

    def as_stored(self, column: int, threshold: float) -> float:
        """Return a user's threshold as the column holds that number.

        In float32, 0.1 is 0.100000001. Rows that hold it must go left of the threshold 0.1.
        """
        with np.errstate(over="ignore"):
            narrow = np.float32(threshold)
        stored = float(narrow)
        if stored > threshold and float(str(narrow)) == threshold:
            return stored if stored in self.read_all(column) else threshold
        return threshold

    @cached_property
    def _dense_columns(self) -> list[NDArray[Any]]:
        return [column for block in self._table for column in block.T]

    @cached_property
    def _sparse_columns(self) -> SparseColumns:
        return columns_from_rows(SparseRows(*self._table), self._n_columns)


class RoutedRows:
    """The rows of positive weight in each node. It uses only the splits of the tree."""

    def __init__(self, tree: Tree, data: LabelledRows, n_jobs: int | None) -> None:
        self.tree, self.data = tree, data
        self.column = ColumnReader(data.table, tree.n_features).read
        kept = np.flatnonzero(data.weights)
        leaves = predict_table(tree.predictor, data.table, None, n_jobs)[kept]
        # Sorting by weight and target too makes all sums independent of the order of the rows.
        order = np.lexsort((*data.targets[kept].T, data.weights[kept], leaves))
        self.rows, self.leaves = kept[order], leaves[order]
        self._starts = starts_of(np.bincount(leaves, minlength=tree.node_count))

    def span(self, node: int) -> slice:
        """Return the part of `rows` that reaches a node."""
        return slice(self._starts[node], self._starts[self.tree.ends[node]])

    def at(self, node: int) -> NDArray[np.intp]:
        return self.rows[self.span(node)]

    def values(self, test: Test, rows: NDArray[np.intp]) -> Floats:
        """Return what a test compares, for some rows: its column, or its sum of columns."""
        return test.values_of(lambda column: self.column(column, rows))
