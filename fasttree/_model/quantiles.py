"""Quantile regression forests, which predict from the training targets in a row's leaves."""

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.quantiles import merge_ties, pool_quantiles
from fasttree._model.samples import TreeSample
from fasttree._model.tree import Floats, Tree


class LeafTargets:
    """The ranks of each leaf's distinct training targets, with their shares of its weight."""

    def __init__(self, trees: list[Tree], samples: list[TreeSample | None]) -> None:
        firsts: dict[int, int] = {}  # the offset of each source's targets, by the source's id
        targets: list[Floats] = []
        rows, shares, sizes = [], [], []
        for tree, sample in zip(trees, samples, strict=True):
            if sample is None or sample.rows is None or sample.weights is None:
                raise ValueError(
                    "predict_quantiles needs the training targets of every tree. "
                    "Fit the forest with keep_targets=True."
                )
            if id(sample.source) not in firsts:
                firsts[id(sample.source)] = sum(map(len, targets))
                targets.append(np.asarray(sample.source.targets))
            n_rows, weights = tree.arrays.n_rows.astype(np.int64), sample.weights.astype(np.float64)
            rows.append(sample.rows.astype(np.int64) + firsts[id(sample.source)])
            totals = np.add.reduceat(weights, n_rows.cumsum() - n_rows)
            shares.append(weights / totals.repeat(n_rows))
            sizes.append(by_node := np.zeros(tree.node_count, np.int64))
            by_node[~tree.has_kind("is_split")] = n_rows

        self._roots = np.cumsum([0, *map(len, sizes[:-1])])
        starts = np.concatenate([[0], *sizes]).cumsum()
        all_rows, all_shares = np.concatenate(rows), np.concatenate(shares)
        self._outputs = []
        for column in np.concatenate(targets).T:
            distinct, ranks = np.unique(column, return_inverse=True)
            by_leaf = merge_ties(
                starts, ranks.astype(np.int32)[all_rows], all_shares, len(distinct)
            )
            self._outputs.append((distinct, by_leaf))
        n_targets = max(len(ranks) for _, (_, ranks, _) in self._outputs)
        self.targets_per_leaf = n_targets // sum(tree.n_leaves for tree in trees)

    def quantiles(self, leaves: NDArray[np.intp], quantiles: Floats) -> Floats:
        """Return quantiles by row, output and quantile, given each row's leaf in each tree."""
        order = quantiles.argsort()
        nodes = np.ascontiguousarray(leaves + self._roots, np.int64)
        found = np.empty((len(leaves), len(self._outputs), len(quantiles)))
        for output, (distinct, by_leaf) in enumerate(self._outputs):
            ranks = pool_quantiles(nodes, *by_leaf, len(distinct), quantiles[order])
            found[:, output, order] = distinct[ranks]
        return found
