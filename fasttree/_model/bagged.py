"""The trees of a forest as one predictor."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.traversal import Adder
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.ensemble import Ensemble
from fasttree._model.importances import as_shares
from fasttree._model.prediction import answer_table
from fasttree._model.quantiles import Neighbours
from fasttree._model.samples import Sample
from fasttree._model.tree import Floats, Tree


class Bagged(Ensemble):
    """Trees with an equal say, and the rows that each was grown on."""

    def __init__(self, trees: list[Tree], samples: list[Sample | None]) -> None:
        super().__init__(trees)
        self.samples = samples

    @cached_property
    def adder(self) -> Adder:
        width = self.trees[0].n_outputs * self.trees[0].max_n_classes
        return self._make_adder(np.zeros(width), divisor=len(self.trees))

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.trees, self.samples)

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

    def feature_importances(self) -> Floats:
        """Each tree has an equal say."""
        by_tree = (tree.scratch().compute_feature_importances() for tree in self.trees)
        return as_shares(sum(by_tree, np.zeros(self.trees[0].n_features)))
