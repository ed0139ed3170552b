"""Cost-complexity pruning: the smallest subtree of least impurity plus alpha for each leaf."""

import numpy as np
from numpy.typing import NDArray

from fasttree._core.weakest_links import removal_alphas
from fasttree._model.tree import LEAF, Nodes, Tree

Floats = NDArray[np.float64]

_NO_GAIN = 1e-13  # of a node's loss; a smaller gain is rounding error
_SAME_ALPHA = 1 + 1e-10  # alphas within this ratio differ by rounding alone

_AS_A_LEAF = {
    "right": LEAF,
    "feature": -2,
    "threshold": -2,
    "margin": 0,
    "missing_left": 0,
    "saw_missing": 0,
    "test": -1,
}


def pruning_path(tree: Tree) -> tuple[Floats, Floats]:
    """Return 0 and each alpha at which the tree shrinks, and the impurity of its leaves there."""
    losses, gains = _losses_and_gains(tree.nodes)
    alphas, steps = _pruning_steps(tree, gains)
    unpruned = losses[tree.nodes.right == LEAF].sum()
    return alphas, unpruned + np.bincount(steps, gains).cumsum()


def prune(tree: Tree, ccp_alpha: float) -> Tree:
    """Return the best subtree. An alpha of 0 keeps even the splits that gain nothing."""
    if ccp_alpha == 0:
        return tree
    alphas, steps = _pruning_steps(tree, _losses_and_gains(tree.nodes)[1])
    return _keep_splits(tree, (alphas > ccp_alpha * _SAME_ALPHA)[steps])


def _losses_and_gains(nodes: Nodes) -> tuple[Floats, Floats]:
    """Return each node's impurity times its share of the weight, and what its split saves."""
    splits = np.flatnonzero(nodes.right != LEAF)
    gains = np.zeros(len(nodes.right))
    with np.errstate(invalid="ignore"):  # the variance of huge targets is infinite
        losses = nodes.weight / nodes.weight[0] * nodes.impurity
        gains[splits] = losses[splits] - losses[splits + 1] - losses[nodes.right[splits]]
    gains[np.isnan(gains)] = np.inf
    gains[gains < _NO_GAIN * losses] = 0
    return losses, gains


def _pruning_steps(tree: Tree, gains: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return the distinct alphas, and for each node the place of the one that ends its split."""
    _ = tree.router  # which checks the structure that the kernel trusts
    by_node = removal_alphas(tree.nodes.right, gains)
    distinct = np.unique(by_node)
    alphas = distinct[np.append(True, distinct[1:] > distinct[:-1] * _SAME_ALPHA)]
    return alphas, np.searchsorted(alphas, by_node, side="right") - 1


def _keep_splits(tree: Tree, splits: NDArray[np.bool_]) -> Tree:
    """Return the subtree with the marked splits, which must include the parent of each."""
    kept = np.append(True, splits[tree.parents[1:]])
    arrays = {name: array[kept] for name, array in tree.nodes._asdict().items()}
    new_ids = kept.cumsum(dtype=np.int32) - 1
    arrays["right"] = new_ids[arrays["right"]]
    leaves = ~splits[kept]
    for name, value in _AS_A_LEAF.items():
        arrays[name][leaves] = value
    return Tree(Nodes(**arrays), tree.tests, tree.n_features, tree.class_counts, tree.criterion)
