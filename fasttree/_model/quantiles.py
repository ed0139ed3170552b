"""Quantile regression forests, which predict from the training targets in a row's leaves."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.quantiles import merge_ties, pool_quantiles
from fasttree._model.samples import TreeSample
from fasttree._model.tree import Floats, Tree

_TARGETS_PER_BISECTION = 200  # pooling so many targets takes as long as finding one quantile
_TOLERANCE = 1e-12  # for rounding in a sum of shares


class RankedTargets:
    """One output's distinct targets, and by leaf their ranks and their shares of its weight."""

    def __init__(
        self, targets: Floats, starts: NDArray[np.int64], rows: NDArray[np.int64], shares: Floats
    ) -> None:
        self.distinct, ranks = np.unique(targets, return_inverse=True)
        self.starts, self.ranks, self.shares = merge_ties(
            starts, ranks.astype(np.int32)[rows], shares, len(self.distinct)
        )
        sizes = np.diff(self.starts)
        self.usual_size = np.average(sizes, weights=sizes)  # large leaves get more of the rows

    def quantiles(self, leaves: NDArray[np.int64], quantiles: Floats) -> Floats:
        """Return some sorted quantiles of the targets in each row's leaves."""
        total_share = leaves.shape[1] * (1 - _TOLERANCE)  # each tree adds a share of 1
        needed = np.where(quantiles < 1, quantiles * total_share, np.inf)
        if self.usual_size > _TARGETS_PER_BISECTION * len(needed):
            return self.distinct[self._bisect(leaves, needed)]
        by_leaf = self.starts, self.ranks, self.shares
        return self.distinct[pool_quantiles(leaves, *by_leaf, len(self.distinct), needed)]

    def _bisect(self, leaves: NDArray[np.int64], needed: Floats) -> NDArray[np.int64]:
        """Return what `pool_quantiles` does, in time that is logarithmic in the leaves' sizes."""
        keys, cumulative = self._sorted_by_leaf
        starts, offsets = self.starts[leaves], leaves * len(self.distinct)
        lowest = (keys[starts] - offsets).min(axis=1)
        highest = (keys[self.starts[leaves + 1] - 1] - offsets).max(axis=1)
        found = np.empty((len(leaves), len(needed)), np.int64)
        for index, share in enumerate(needed):
            low, high = lowest, highest
            while (low < high).any():
                middle = (low + high) // 2
                ends = keys.searchsorted(offsets + middle[:, np.newaxis], "right")
                is_short = cumulative[ends - 1].sum(axis=1, where=ends > starts) < share
                low = np.where(is_short, np.minimum(middle + 1, high), low)
                high = np.where(is_short, high, middle)
            found[:, index] = low
        return found

    @cached_property
    def _sorted_by_leaf(self) -> tuple[NDArray[np.int64], Floats]:
        """Keys that sort by leaf and then by rank, and the share of its leaf up to each key."""
        leaves = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        keys = leaves * len(self.distinct) + self.ranks
        order = keys.argsort()
        by_leaf = np.split(self.shares[order], np.unique(self.starts)[1:-1])
        return keys[order], np.concatenate([shares.cumsum() for shares in by_leaf])


class LeafTargets:
    """The training targets in each leaf of a forest."""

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
        self._outputs = [
            RankedTargets(column, starts, all_rows, all_shares)
            for column in np.concatenate(targets).T
        ]
        n_targets = max(len(output.ranks) for output in self._outputs)
        self.targets_per_leaf = n_targets // sum(tree.n_leaves for tree in trees)

    def quantiles(self, leaves: NDArray[np.intp], quantiles: Floats) -> Floats:
        """Return quantiles by row, output and quantile, given each row's leaf in each tree."""
        order = quantiles.argsort()
        nodes = np.ascontiguousarray(leaves + self._roots, np.int64)
        found = np.empty((len(leaves), len(self._outputs), len(quantiles)))
        for index, output in enumerate(self._outputs):
            found[:, index, order] = output.quantiles(nodes, quantiles[order])
        return found
