"""Forced splits: a list of them that stands for the top of a tree, with the root's first."""

import math
from collections.abc import Callable, Iterator

from fasttree._core.train.settings import ForcedSplit, TreeParams
from fasttree._model.tree import LEAF, Tree

ForcedSplits = tuple[ForcedSplit, ...]


def split_at(tree: Tree, node: int) -> ForcedSplit:
    """Return the forced split that sends rows where a node of a tree does."""
    test = tree.tests_at(node)[0]
    return ForcedSplit(
        test.feature,
        test.threshold,
        test.left_categories,
        test.right_categories,
        bool(test.others_left),
        bool(tree.missing_go_to_left[node]),
    )


def with_child(split: ForcedSplit, side: str, index: int) -> ForcedSplit:
    return split._replace(left=index) if side == "left" else split._replace(right=index)


def subtree_of(splits: ForcedSplits, top: int | None) -> ForcedSplits:
    """Return the splits from `top` down. The list must be in preorder."""
    if top is None:
        return ()
    last = top
    while child := splits[last].right or splits[last].left:
        last = child
    return tuple(
        split._replace(
            left=split.left and split.left - top, right=split.right and split.right - top
        )
        for split in splits[top : last + 1]
    )


def forced_nodes(splits: ForcedSplits, tree: Tree) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Yield each split's index, its node in a grown tree, and the sides that lead there.

    If a split could not be made, its node is a leaf, and the splits below it are left out.
    """
    waiting: list[tuple[int | None, int, tuple[str, ...]]] = [(0, 0, ())] if splits else []
    while waiting:
        index, node, path = waiting.pop()
        if index is None:
            continue
        yield index, node, path
        if (right := int(tree.right[node])) != LEAF:
            waiting.append((splits[index].right, right, (*path, "right")))
            waiting.append((splits[index].left, node + 1, (*path, "left")))


def with_missing_sides(
    params: TreeParams, has_missing: Callable[[int], bool], grow: Callable[[TreeParams], Tree]
) -> TreeParams:
    """Send the missing values of each given split to the side that gains more.

    The engine does that itself, except with medians. Then the top of the tree is grown with either
    side, one depth at a time. `has_missing` says whether a column has missing values.
    """
    if params.criterion != "absolute_error" or params.max_surrogates is not None:
        return params
    splits, level, depth = list(params.forced), [0], 1
    while level:
        given = [index for index in level if splits[index].threshold is not None]
        if undecided := [index for index in given if has_missing(splits[index].column)]:
            losses = []
            for side in (False, True):
                for index in undecided:
                    splits[index] = splits[index]._replace(missing_left=side)
                top = params._replace(forced=tuple(splits), max_depth=depth, max_leaf_nodes=None)
                losses.append(_losses_after(top.forced, grow(top)))
            for index in undecided:
                is_left = losses[1][index] < losses[0][index]
                splits[index] = splits[index]._replace(missing_left=is_left)
        children = (child for index in level for child in (splits[index].left, splits[index].right))
        level, depth = [child for child in children if child is not None], depth + 1
    return params._replace(forced=tuple(splits))


def _losses_after(splits: ForcedSplits, tree: Tree) -> list[float]:
    """Return the loss of each split's two children, or infinity if the tree lacks the split."""
    by_node, losses = tree.impurity_losses(), [math.inf] * len(splits)
    for index, node, _ in forced_nodes(splits, tree):
        if (right := tree.right[node]) != LEAF:
            losses[index] = float(by_node[node + 1] + by_node[right])
    return losses
