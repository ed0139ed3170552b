"""A tree as indented text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._display.formatter import SPREAD_NOTE, SplitFormatter, Style, join_outputs
from fasttree._display.numerals import format_amounts, format_count
from fasttree._display.tree_properties import has_spread_rows
from fasttree._estimators.single import SingleTree
from fasttree._explain.subjects import check_at_least, single_tree
from fasttree._model.tree import LEAF, Tree


def export_text(
    decision_tree: SingleTree,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Return the rules of a fitted tree, one line for each branch and leaf.

    Parameters
    ----------
    decision_tree : a fitted model of one tree
    feature_names, class_names : sequence or dict, optional
        By default, the names that the model was fitted with; a dict replaces some of those.
        With several outputs, `class_names` has an item for each.
    max_depth : int or None
        Splits below this depth are summed up in one line. None shows all.
    spacing : int
        The width of each level's indent.
    decimals : int
        The fewest decimals. A threshold gets more if it needs them to part the training rows
        as the tree does, and a mean if it would show as zero.
    show_weights : bool
        Show the weight of each class in each leaf.
    """
    tree = single_tree(decision_tree, "decision_tree")
    max_depth = tree.max_depth if max_depth is None else max_depth
    check_at_least(max_depth=(max_depth, 0), spacing=(spacing, 1), decimals=(decimals, 0))
    formatter = SplitFormatter(
        decision_tree, Style(decimals, aligned=True), feature_names, class_names
    )

    lines = []
    stack: list[tuple[int, int, str | None]] = [(0, 0, None)]  # node, depth and its condition
    while stack:
        node, depth, condition = stack.pop()
        if condition is not None:
            lines.append(_indented(condition, depth - 1, spacing))
        if tree.right[node] == LEAF:
            leaf = _format_leaf(tree, node, formatter, show_weights)
            lines.append(_indented(leaf, depth, spacing))
        elif depth > max_depth:
            stub = f"truncated branch of depth {_subtree_depth(tree, node)}"
            lines.append(_indented(stub, depth, spacing))
        else:
            conditions = formatter.branches(tree, node)
            branches = zip(tree.branches(node), conditions, strict=True)
            stack += [(child, depth + 1, text) for child, text in branches][::-1]
    if has_spread_rows(tree):
        lines.append(f"{SPREAD_NOTE}\n")
    if (directions := tree.task.directions) is not None:
        lines.append(_format_constraints(directions, formatter.columns, formatter.classes))
    return "".join(lines)


def _indented(text: str, depth: int, spacing: int) -> str:
    return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"


def _subtree_depth(tree: Tree, node: int) -> int:
    return int(tree.depths[node : tree.ends[node]].max() - tree.depths[node]) + 1


def _format_leaf(tree: Tree, node: int, formatter: SplitFormatter, show_weights: bool) -> str:
    rows, decimals = format_count(tree.n_rows[node], "row", separator=""), formatter.style.decimals
    clipping = formatter.clipping_note(tree, node)
    if not formatter.classes:
        return f"value: {format_amounts(tree.value[node, :, 0], decimals)} ({rows}{clipping})"
    labels, shares = formatter.prediction_parts(tree.value[node])
    text = f"class: {labels} ({rows}, {shares}{clipping})"
    if not show_weights:
        return text
    observed = tree.summary.observed[node] * tree.summary.weight[node]
    by_class = zip(formatter.classes, observed, strict=True)
    weights = [format_amounts(padded[: len(names)], decimals) for names, padded in by_class]
    return f"weights: {join_outputs(weights)} {text}"


def _format_constraints(
    directions: NDArray[np.int8], columns: list[str], classes: list[list[str]]
) -> str:
    subject = f"the probability of class {classes[0][1]}" if classes else "the value"
    clauses = [
        f"never {verb} with {', '.join(columns[column] for column in constrained)}"
        for verb, direction in (("falls", 1), ("rises", -1))
        if len(constrained := np.flatnonzero(directions == direction))
    ]
    return f"monotonic: {subject} {' and '.join(clauses)}\n"
