"""How much each column lowers a tree's impurity."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fasttree._model.tree import Floats, Tree


def tree_importances(tree: Tree, normalize: bool) -> Floats:
    splits, weight = tree.splits, tree.summary.weight
    if tree.criterion == "squared_error" and not _is_representable(tree.impurity[0]):
        # The gap between the children gives the same falls, up to a factor.
        left, right = splits + 1, tree.right[splits]
        gaps = tree.shares[left] / 2 - tree.shares[right] / 2
        gaps /= (np.abs(gaps).max(initial=0) or 1) if normalize else 0.5
        falls = weight[left] / weight[0] * weight[right] / weight[splits]
        falls *= (gaps**2).mean(axis=1)
    else:
        falls = np.maximum(tree.falls(tree.impurity_losses())[splits], 0)
    totals = _by_column(tree, falls)
    return as_shares(totals) if normalize else totals


def as_shares(totals: Floats) -> Floats:
    """Zeros stay zeros."""
    return totals / (totals.sum() or 1)


def _is_representable(variance: float) -> bool:
    return bool(1e-200 < variance < math.inf)


def _by_column(tree: Tree, by_split: Floats) -> Floats:
    """An oblique split shares its amount among its terms."""
    arrays = tree.arrays
    columns, amounts = arrays.feature, by_split
    if tree.is_oblique:
        counts = tree.questions.term_counts[tree.splits]
        splits = np.arange(len(counts)).repeat(counts)
        shares = arrays.term_share / np.bincount(splits, arrays.term_share)[splits]
        columns = np.append(columns[counts == 0], arrays.term_feature)
        amounts = np.append(by_split[counts == 0], by_split[splits] * shares)
    return np.bincount(columns, amounts, tree.n_features).astype(np.float64)
