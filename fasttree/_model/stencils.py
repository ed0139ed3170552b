"""Laying out small trees for `Stencils`, which reads each column as a few planes of bytes."""

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import Stencils
from fasttree._model.tree import Floats, Tree

MAX_LEAVES = 128

_CUTS_PER_PLANE = 254
_TESTS_PER_PLANE = 7  # a bit each, below the sign

Planes = NDArray[np.int8]
SplitTests = NDArray[np.intp]
"""A row for each split: its plane, its mask and its limit."""


def make_stencils(trees: list[Tree], start: Floats) -> Stencils:
    """The trees have one output and no surrogates."""
    trees = [tree.scratch() for tree in trees]
    feature = np.concatenate([tree.arrays.feature for tree in trees])
    threshold = np.concatenate([tree.arrays.threshold for tree in trees]).astype(np.float64)
    missing_left = np.concatenate([tree.missing_go_to_left[tree.splits] for tree in trees]) > 0
    owners = [(tree, node) for tree in trees for node in tree.splits.tolist()]
    firsts = np.concatenate([tree.leaf_places[tree.splits] for tree in trees])
    rights = np.concatenate([tree.leaf_places[tree.right[tree.splits]] for tree in trees])

    columns, n_planes = [], 0
    questions = np.empty((len(feature), 3), np.intp)
    order = feature.argsort(kind="stable")
    for splits in (
        np.split(order, np.flatnonzero(np.diff(feature[order])) + 1) if len(order) else []
    ):
        is_categorical = bool(np.isnan(threshold[splits[0]]))
        cuts = np.unique(threshold[splits[: 0 if is_categorical else None]])
        if is_categorical:
            planes, asked = _level_planes([owners[split] for split in splits])
        else:
            places = cuts.searchsorted(threshold[splits])
            planes, asked = _rank_planes(places, missing_left[splits], len(cuts))
        questions[splits] = asked + np.array([n_planes, 0, 0])
        columns.append((int(feature[splits[0]]), cuts, is_categorical, planes))
        n_planes += len(planes)
    return Stencils(
        columns,
        np.column_stack([questions, firsts, rights - firsts]).astype(np.int32),
        np.array([tree.n_leaves - 1 for tree in trees], np.intp),
        np.concatenate([tree.leaf_values()[:, 0] for tree in trees]),
        start,
    )


def _rank_planes(
    places: NDArray[np.intp], missing_left: NDArray[np.bool_], n_cuts: int
) -> tuple[Planes, SplitTests]:
    """A plane holds a stretch of the ranks, with missing values below them all or above."""
    stretches, limits = np.divmod(places, _CUTS_PER_PLANE)
    kinds, used = np.unique(2 * stretches + missing_left, return_inverse=True)
    ranks = np.arange(n_cuts + 2) - _CUTS_PER_PLANE * (kinds[:, np.newaxis] // 2)
    planes = ranks.clip(0, _CUTS_PER_PLANE) - 128
    planes[:, -1] = np.where(kinds % 2, -128, 127)
    return planes.astype(np.int8), np.column_stack([used, np.full_like(used, -1), limits - 128])


def _level_planes(owners: list[tuple[Tree, int]]) -> tuple[Planes, SplitTests]:
    """A plane has a bit for each of a few splits, set for the levels that go right."""
    tests = [tree.tests_at(node)[0] for tree, node in owners]
    n_categories = max(max(test.categories, default=0) for test in tests) + 1
    used, bits = np.divmod(np.arange(len(tests)), _TESTS_PER_PLANE)
    planes = np.zeros((used[-1] + 1, n_categories + 2), np.int8)
    for (tree, node), test, plane, bit in zip(owners, tests, used, bits, strict=True):
        missing_left = tree.missing_go_to_left[node]
        goes_left = np.full(
            n_categories + 2,
            missing_left if test.others_left is None else test.others_left,
            np.int8,
        )
        goes_left[list(test.left_categories)], goes_left[list(test.right_categories)] = 1, 0
        goes_left[-1] = missing_left
        planes[plane] |= (1 - goes_left) << int(bit)
    return planes, np.column_stack([used, 1 << bits, np.zeros_like(bits)])
