"""Thresholds for targets that round a feature's values to float32.

0.2 is the threshold between 0.1 and 0.3, and goes left. As float32 it is 0.200000003, and would go
right. So each float32 is taken to stand for the decimal that it prints as, which is the shortest
that rounds to it. Only the float32 nearest to a threshold can be on another side than its decimal.

That applies only to a feature that was fitted on float64. A model that was fitted on float32 has
seen the rounded values themselves, and its thresholds are right as they are.
"""

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import FLAGS
from fasttree._model.tree import Floats, Tree

_INFINITY = np.float32("inf")


def are_float32(values: Floats, scales: Floats) -> NDArray[np.bool_]:
    """Say which values are float32, apart from the error of arithmetic on numbers of `scales`."""
    with np.errstate(all="ignore"):
        found: NDArray[np.bool_] = np.abs(values.astype(np.float32) - values) <= 1e-15 * scales
    return found


def are_short_decimals(values: Floats) -> NDArray[np.bool_]:
    """Say which values are the decimals that their float32 print as, apart from rounding error."""
    with np.errstate(all="ignore"):
        decimals = values.astype(np.float32).astype(str).astype(np.float64)
        found: NDArray[np.bool_] = np.abs(decimals - values) <= 1e-15 * np.abs(values)
    return found


def float64_columns(trees: list[Tree], are_midpoints: bool) -> set[int]:
    """Return the columns in which some training value beside a threshold is not a float32.

    Such a value lies one margin from the threshold: on both sides of a midpoint, and on one side of
    a random cut. A threshold of C4.5 is a training value itself. A column that appears only in
    oblique splits has no threshold to tell by, and counts as float64.
    """
    only_in_sums = {column for tree in trees for column in tree.arrays.term_feature.tolist()}
    float64: set[int] = set()
    for tree in trees:
        arrays, splits = tree.arrays, tree.splits
        is_surrogate = arrays.test_flags & FLAGS["surrogate"] != 0
        columns = np.r_[tree.feature[splits], arrays.test_feature[is_surrogate]]
        thresholds = np.r_[tree.threshold[splits], arrays.test_threshold[is_surrogate]]
        margins = np.r_[tree.margin[splits], arrays.test_margin[is_surrogate]]
        with np.errstate(all="ignore"):
            neighbours = thresholds + np.outer([-1, 1], 0 if tree.spreads_missing else margins)
            are_exact = are_float32(neighbours, np.abs(thresholds) + margins)
        saw_float32 = are_exact.all(axis=0) if are_midpoints else are_exact.any(axis=0)
        is_finite = np.isfinite(neighbours).all(axis=0)
        only_in_sums.difference_update(columns[is_finite].tolist())
        float64.update(columns[is_finite & ~saw_float32].tolist())
    return float64 | only_in_sums


def _float32_threshold(threshold: float, nearest: np.float32, decimal: float) -> float:
    """Move a threshold, if needed, so that its nearest float32 is on the side of `decimal`."""
    if (decimal <= threshold) == (float(nearest) <= threshold):
        return threshold
    return float(nearest if decimal <= threshold else np.nextafter(nearest, -_INFINITY))


def narrowed_thresholds(tree: Tree, columns: set[int]) -> Floats:
    """Return each node's threshold for float32 input. Only those of `columns` may move."""
    thresholds = tree.threshold.copy()
    with np.errstate(all="ignore"):
        nearest = thresholds.astype(np.float32)
        below, above = (thresholds + np.outer([-1, 1], tree.margin)).astype(np.float32) == nearest
    # A training value that rounds to the nearest float32, and is on the correct side, stays there.
    is_pinned = np.where(nearest <= thresholds, below & ~above, above & ~below)
    is_pinned |= (nearest == thresholds) & (tree.margin == 0)
    may_move = np.isin(tree.feature, list(columns)) & np.isfinite(nearest) & ~is_pinned
    for node in np.flatnonzero(may_move).tolist():
        decimal = float(np.format_float_scientific(nearest[node]))
        thresholds[node] = _float32_threshold(thresholds.item(node), nearest[node], decimal)
    return thresholds


def real_threshold(threshold: float) -> float:
    """Return the threshold that treats each `real` of PostgreSQL as the decimal it prints as."""
    if not abs(threshold) < 3.4e38:
        return threshold
    nearest = np.float32(threshold)
    low, high = (
        (float(np.nextafter(nearest, end)) + float(nearest)) / 2 for end in (-_INFINITY, _INFINITY)
    )
    decimal, digits = float(np.format_float_scientific(nearest)), 0
    while not low < decimal < high:  # unlike NumPy, PostgreSQL prints no tie between two float32
        digits += 1
        decimal = float(f"{float(nearest):.{digits}g}")
    return _float32_threshold(threshold, nearest, decimal)
