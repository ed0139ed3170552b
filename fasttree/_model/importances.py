"""How much each column lowers a tree's impurity."""

import numpy as np
from numpy.typing import NDArray

from fasttree._model.arrays import TreeArrays
from fasttree._model.structure import Floats


def as_shares(totals: Floats) -> Floats:
    """Divide by the sum, unless all are zero."""
    return totals / (totals.sum() or 1)


def gains_from_means(
    means: Floats, weight: Floats, splits: NDArray[np.intp], right: NDArray[np.int32], rescale: bool
) -> Floats:
    """Return each split's decrease in squared error, from the difference of its children's means.

    This works even if the variances overflow or underflow. With `rescale`, all gains are divided by
    a common factor, which keeps them in range too.
    """
    left = splits + 1
    gaps = means[left] / 2 - means[right] / 2
    gaps /= (np.abs(gaps).max(initial=0) or 1) if rescale else 0.5
    total = np.where(weight[splits] > 0, weight[splits], 1)  # an edit may leave a node empty
    gains: Floats = weight[left] / weight[0] * weight[right] / total
    gains *= (gaps**2).mean(axis=1)
    return gains


def sum_by_column(
    arrays: TreeArrays, by_split: Floats, n_terms: NDArray[np.intp] | None, n_columns: int
) -> Floats:
    """Sum an amount per split by column.

    An oblique split, whose `n_terms` is above 0, divides its amount among its terms' columns.
    """
    columns, amounts = arrays.feature, by_split
    if n_terms is not None:
        splits = np.arange(len(n_terms)).repeat(n_terms)
        shares = arrays.term_share / np.bincount(splits, arrays.term_share)[splits]
        columns = np.append(columns[n_terms == 0], arrays.term_feature)
        amounts = np.append(by_split[n_terms == 0], by_split[splits] * shares)
    return np.bincount(columns, amounts, n_columns).astype(np.float64)
