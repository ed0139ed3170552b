"""All that is kept of a tree, in memory and on disk. docs/format.md describes each array."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.tree.packing import drop_zeros, narrowed, restore_zeros

Vector = NDArray[Any]
"""Read-only, and of the smallest type that holds its numbers exactly."""

_EMPTY = narrowed(np.empty(0, np.uint8))


class TreeArrays(NamedTuple):
    """Nodes, splits and leaves are each in preorder."""

    kinds: Vector = _EMPTY  # by node: see sides.pxd

    # By split.
    feature: Vector = _EMPTY
    threshold: Vector = _EMPTY
    margin: Vector = _EMPTY

    # By test, for splits on categories or sums and those with surrogates, which follow theirs.
    test_feature: Vector = _EMPTY
    test_threshold: Vector = _EMPTY
    test_margin: Vector = _EMPTY
    test_flags: Vector = _EMPTY
    test_agreement: Vector = _EMPTY
    test_sizes: Vector = _EMPTY  # two for each: how many levels it lists for each side
    levels: Vector = _EMPTY

    # For oblique splits: a count for each node with tests, and the others by term.
    term_counts: Vector = _EMPTY
    term_feature: Vector = _EMPTY
    term_weight: Vector = _EMPTY
    term_share: Vector = _EMPTY

    # By leaf. The last three are by node if a node's value does not follow from its leaves'.
    n_rows: Vector = _EMPTY
    weight: Vector = _EMPTY
    means: Vector = _EMPTY
    spread_marks: Vector = _EMPTY  # a bit for each item of the spread, set if it is not zero
    spread: Vector = _EMPTY


def pack(arrays: dict[str, NDArray[Any]]) -> TreeArrays:
    """Take arrays of any type and shape, with the spread in full."""
    marks, spread = drop_zeros(arrays["spread"].ravel())
    whole: dict[str, NDArray[Any]] = arrays | {"spread_marks": marks, "spread": spread}
    return TreeArrays(**{name: narrowed(array) for name, array in whole.items() if array.size})


def unpack_spread(arrays: TreeArrays, shape: tuple[int, ...]) -> NDArray[np.float64]:
    nonzeros = np.asarray(arrays.spread, np.float64)
    return restore_zeros(arrays.spread_marks, nonzeros, math.prod(shape)).reshape(shape)


def starts_of(sizes: NDArray[Any]) -> NDArray[np.intp]:
    """Return where runs of these sizes start, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.intp)
    np.cumsum(sizes, dtype=np.intp, out=starts[1:])
    return starts


def spread_indices(arrays: TreeArrays) -> NDArray[np.intp]:
    """Return where each item of `spread` lies in the whole matrix, without making that."""
    used = np.flatnonzero(arrays.spread_marks)
    which, bits = np.unpackbits(
        arrays.spread_marks[used, np.newaxis], 1, bitorder="little"
    ).nonzero()
    indices: NDArray[np.intp] = 8 * used[which] + bits
    return indices
