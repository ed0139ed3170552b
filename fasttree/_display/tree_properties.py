"""Properties of a tree that several displays need."""

import numpy as np

from fasttree._model.tree import Tree


def is_weighted(tree: Tree) -> bool:
    return not np.allclose(tree.weighted_n_node_samples, tree.n_rows)


def has_spread_rows(tree: Tree) -> bool:
    """Say whether any training row went down several branches."""
    return bool(tree.spreads_missing and tree.saw_missing.any())


def count_leaves(tree: Tree, nodes: list[int]) -> int:
    """Count the leaves under some nodes, none of which may be below another."""
    return int((tree.ends[nodes] - nodes + 1).sum()) // 2
