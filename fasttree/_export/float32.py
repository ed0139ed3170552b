"""Thresholds that lie on a short decimal, for targets that narrow values to float32.

0.2 is the threshold between 0.1 and 0.3, and goes left. As float32 it is 0.200000003, and would go
right. That matters only for a model that was fitted on float64. One that was fitted on float32 has
seen the narrowed values themselves.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fasttree._model.tree import Floats, Tree

_DIGITS = 6  # every decimal of so many digits has a float32 to itself


def are_float32(values: Floats, scales: Floats) -> NDArray[np.bool_]:
    """Allow for the rounding of values that were worked out from numbers of these sizes."""
    with np.errstate(all="ignore"):
        found: NDArray[np.bool_] = np.abs(values.astype(np.float32) - values) <= 1e-15 * scales
    return found


def _columns_of_float64(tree: Tree, are_midpoints: bool) -> NDArray[np.intp]:
    """A training value lies a margin away from each threshold: on both sides, for a midpoint."""
    splits = tree.splits[np.isfinite(tree.threshold[tree.splits])]
    thresholds, margins = tree.threshold[splits], tree.margin[splits]
    with np.errstate(all="ignore"):
        beside = are_float32(thresholds + np.outer([-1, 1], margins), np.abs(thresholds) + margins)
    saw_float32 = beside.all(axis=0) if are_midpoints else beside.any(axis=0)
    return np.unique(tree.feature[splits[~saw_float32]])


def narrowed_thresholds(tree: Tree, are_midpoints: bool) -> Floats:
    """Return thresholds by node that give each short decimal, once narrowed, the side it had."""
    thresholds = tree.threshold
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    is_float64 = np.isin(tree.feature, _columns_of_float64(tree, are_midpoints))
    places = np.flatnonzero(is_float64 & np.isfinite(nearest))
    decimals = np.array([float(f"{value:.{_DIGITS}g}") for value in nearest[places].tolist()])
    goes_left = decimals <= thresholds[places]
    strays = (decimals.astype(np.float32) == nearest[places]) & (
        goes_left != (nearest[places] <= thresholds[places])
    )
    moved = np.where(goes_left, nearest[places], np.nextafter(nearest[places], -np.float32("inf")))
    result = thresholds.copy()
    result[places[strays]] = moved[strays]
    return result


def lies_on_decimal(threshold: float) -> bool:
    """Say whether a short decimal lies on a threshold, and would change sides as float32."""
    decimal = float(f"{threshold:.{_DIGITS}g}")
    if not (math.isclose(decimal, threshold, rel_tol=1e-12) and abs(decimal) < 1e38):
        return False
    return (decimal <= threshold) != (float(np.float32(decimal)) <= threshold)
