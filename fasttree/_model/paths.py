"""Paths from the root. `owners` has each node's parent, and -1 for the root.

A multiway split counts as one node, so the owner of each of its branches is its top node.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.tree.nodes import trace_paths
from fasttree._model.arrays import starts_of
from fasttree._optional import optional

Integers = NDArray[np.intp]


def depths_of(owners: Integers) -> Integers:
    # Pointer jumping: each pass doubles the number of ancestors that every node has counted.
    above = np.maximum(owners, 0)
    depths = (owners >= 0).astype(np.intp)
    while above.any():
        depths += depths[above]
        above = above[above]
    return depths


def paths(owners: Integers, depths: Integers, leaves: Integers) -> tuple[Integers, Integers]:
    """Return the nodes from the root to each leaf, concatenated, and each path's offset."""
    starts = starts_of(depths[leaves] + 1)
    return trace_paths(owners, leaves, starts), starts


def path_matrix(owners: Integers, depths: Integers, leaves: Integers) -> Any:
    csr_matrix = optional("scipy.sparse", "scipy").csr_matrix
    visited, starts = paths(owners, depths, leaves)
    return csr_matrix((np.ones_like(visited), visited, starts), shape=(len(leaves), len(owners)))
