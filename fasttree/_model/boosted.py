"""Boosted trees as one predictor."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fasttree._core.predict.traversal import HAS_BYTE_VECTORS, BitmaskPredictor, EnsemblePredictor
from fasttree._core.tree.packing import narrowed
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.bitmask import MAX_LEAVES, make_bitmask_predictor
from fasttree._model.ensemble import Ensemble
from fasttree._model.importances import as_shares
from fasttree._model.prediction import count_rows, float_rows, predict_table
from fasttree._model.tree import Floats, Tree

_MIN_BITMASK_ROWS = 128  # a smaller batch does not justify building the bitmask predictor


class BoostedTrees(Ensemble):
    """Boosted trees, round after round. Tree i adds to raw prediction i % len(start).

    The leaf values already include the learning rate.
    """

    def __init__(self, trees: list[Tree], start: Floats) -> None:
        super().__init__(trees)
        self.start = start
        self.has_small_trees = (
            HAS_BYTE_VECTORS and max(tree.n_leaves for tree in trees) <= MAX_LEAVES
        )
        if self.has_small_trees:
            self.quick_rows = _MIN_BITMASK_ROWS - 1
            self.visit_cost = 0.15

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // len(self.start)

    @cached_property
    def predictor(self) -> EnsemblePredictor:
        return self._make_predictor(self.start, divisor=1)

    @cached_property
    def bitmask_predictor(self) -> BitmaskPredictor:
        return make_bitmask_predictor(self.trees, self.start)

    def total(self, table: Blocks | SparseRows, n_jobs: int | None) -> Floats:
        if not (self.has_small_trees and count_rows(table) >= _MIN_BITMASK_ROWS):
            return super().total(table, n_jobs)
        bitmask_predictor = self.bitmask_predictor
        if isinstance(table, SparseRows):
            return self._in_parts(table, lambda rows: bitmask_predictor.total_sparse(*rows), n_jobs)
        return self._in_parts(table, bitmask_predictor.total, n_jobs)

    def stages(self, table: Blocks | SparseRows, n_jobs: int | None) -> Iterator[Floats]:
        """Yield the raw predictions by row after each round."""
        raw = starting_raw(self.start, count_rows(table))
        table = as_one_matrix(table)
        for first in range(0, len(self.trees), len(raw)):
            add_trees(self.trees[first : first + len(raw)], table, raw, n_jobs)
            yield raw.T.copy()


def with_leaf_values(tree: Tree, values: Floats) -> Tree:
    return Tree(tree.arrays._replace(means=narrowed(values.flatten())), tree.task)


def gain_shares(trees: list[Tree]) -> Floats:
    """Return each feature's share of the total gain.

    A split's gain is the variance between its children's values, times their weight.
    """
    largest = np.float64(max(np.abs(tree.arrays.means).max() for tree in trees) or 1.0)
    totals = np.zeros(trees[0].n_features)
    for tree in trees:
        scaled = with_leaf_values(tree, tree.arrays.means / largest)
        totals += scaled.compute_feature_importances(False) * scaled.summary.weight[0]
    return as_shares(totals)


def starting_raw(start: Floats, n_rows: int, offset: Floats | None = None) -> Floats:
    """Return the raw predictions before any tree, of shape (trees per round, rows)."""
    return (
        np.tile(start[:, np.newaxis], n_rows) if offset is None else offset + start[:, np.newaxis]
    )


def raw_of(
    trees: list[Tree],
    start: Floats,
    table: Blocks | SparseRows,
    offset: Floats | None,
    n_jobs: int | None,
) -> Floats:
    """Return the raw predictions after any trees, in the shape of `starting_raw`."""
    if not trees:
        return np.ascontiguousarray(starting_raw(start, count_rows(table), offset))
    raw = BoostedTrees(trees, start).total(table, n_jobs).T
    return np.ascontiguousarray(raw if offset is None else raw + offset)


def as_one_matrix(table: Blocks | SparseRows) -> Any:
    """Convert a dense table to one float matrix, so that each tree need not convert it again."""
    return table if isinstance(table, SparseRows) else [float_rows(table, 0, count_rows(table))]


def add_trees(
    trees: list[Tree], table: Blocks | SparseRows, raw: Floats, n_jobs: int | None
) -> None:
    """Add one round's trees to `raw`, which has a row for each tree."""
    for tree, sums in zip(trees, raw, strict=True):
        scratch = tree.scratch()
        by_node = tree.leaf_values()[scratch.leaf_indices, 0]
        sums += predict_table(scratch.predictor, table, by_node, n_jobs)
