"""Finding the rows of a table that reach each node of a tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._model.tree import Floats, Tree


class NodeRows(NamedTuple):
    """The rows at a split. C4.5 lists a row once for each branch that a part of it takes."""

    values: Floats  # what the split tests: its feature, or an oblique split's sum
    targets: NDArray[Any]
    shares: Floats  # the fraction of the row; less than 1 only in C4.5
    sides: NDArray[np.intp]  # 0 for the left branch, and 1 for the right

    def where(self, kept: NDArray[np.bool_]) -> NodeRows:
        return NodeRows(self.values[kept], self.targets[kept], self.shares[kept], self.sides[kept])


class RowsByNode:
    """Encoded rows, and the nodes where prediction ends for each."""

    def __init__(self, tree: Tree, rows: Floats, targets: NDArray[Any]) -> None:
        self.tree, self.rows, self.targets = tree, rows, targets
        self.indices, self.shares = np.arange(len(rows)), np.ones(len(rows))
        self.ends = tree.apply(rows)
        if tree.spreads_missing:
            reach = tree.fractional_predictor.reach
            parts = [(index, *part) for index, row in enumerate(rows) for part in reach(row)]
            indices, ends, self.shares = np.reshape(parts, (-1, 3)).T
            self.indices, self.ends = indices.astype(np.intp), ends.astype(np.intp)

    def at(self, node: int) -> NodeRows:
        reaches = (node <= self.ends) & (self.ends < self.tree.ends[node])
        indices, split = self.indices[reaches], self.tree.tests_at(node)[0]
        values = split.values_of(lambda column: self.rows[indices, column])
        sides = (self.ends[reaches] >= self.tree.right[node]).astype(np.intp)
        return NodeRows(values, self.targets[indices], self.shares[reaches], sides)
