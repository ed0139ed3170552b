"""A tree as indented text."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._estimators.trees import DecisionTree
from fasttree._explain.wording import word_name, word_number, word_split
from fasttree._model.tree import LEAF, Tree


def export_text(
    decision_tree: DecisionTree,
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
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
    feature_names, class_names : sequence, optional
        By default, the names that the model was fitted with.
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
    if not isinstance(decision_tree, DecisionTree):
        raise TypeError(
            f"decision_tree must be a fasttree tree, not {type(decision_tree).__name__}. "
            "From a pipeline or a search, pass the tree inside it."
        )
    tree = decision_tree.tree_
    max_depth = tree.max_depth if max_depth is None else max_depth
    _check_at_least(max_depth=(max_depth, 0), spacing=(spacing, 1), decimals=(decimals, 0))
    numbered = [f"feature_{column}" for column in range(tree.n_features)]
    columns = _names(
        "feature_names", feature_names, getattr(decision_tree, "feature_names_in_", numbered)
    )
    classes = None
    if hasattr(decision_tree, "classes_"):
        classes = _names("class_names", class_names, decision_tree.classes_)

    lines = []
    waiting: list[tuple[int, int, str | None]] = [(0, 0, None)]  # node, depth and its condition
    while waiting:
        node, depth, condition = waiting.pop()
        if condition is not None:
            lines.append(_indented(condition, depth - 1, spacing))
        right = int(tree.nodes.right[node])
        if right == LEAF:
            leaf = _word_leaf(tree, node, classes, decimals, show_weights)
            lines.append(_indented(leaf, depth, spacing))
        elif depth > max_depth:
            stub = f"truncated branch of depth {_levels(tree, node)}"
            lines.append(_indented(stub, depth, spacing))
        else:
            to_left, to_right = word_split(tree, node, columns, decimals)
            waiting += [(right, depth + 1, to_right), (node + 1, depth + 1, to_left)]
    return "".join(lines)


def _check_at_least(**arguments: tuple[Any, int]) -> None:
    for name, (value, least) in arguments.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be an int of at least {least}. Got {value!r} instead.")


def _names(argument: str, given: Iterable[Any] | None, fitted: Any) -> list[str]:
    names = [word_name(name) for name in (fitted if given is None else given)]
    if len(names) != len(fitted):
        raise ValueError(f"{argument} must contain {len(fitted)} elements, got {len(names)}.")
    return names


def _indented(text: str, depth: int, spacing: int) -> str:
    return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"


def _levels(tree: Tree, node: int) -> int:
    last = node
    while tree.nodes.right[last] != LEAF:
        last = tree.nodes.right[last]
    return int(tree.depths[node : last + 1].max() - tree.depths[node]) + 1


def _word_leaf(
    tree: Tree, node: int, classes: list[str] | None, decimals: int, show_weights: bool
) -> str:
    nodes = tree.nodes
    value = nodes.value[node, 0]
    rows = "1 row" if nodes.n_rows[node] == 1 else f"{nodes.n_rows[node]} rows"
    if classes is None:
        return f"value: [{_word_amount(value[0], decimals)}] ({rows})"
    majority = int(np.argmax(value))
    percent = min(round(100 * value[majority]), 100 if np.count_nonzero(value) == 1 else 99)
    text = f"class: {classes[majority]} ({rows}, {percent}%)"
    if show_weights:
        weights = (_word_amount(weight, decimals) for weight in value * nodes.weight[node])
        return f"weights: [{', '.join(weights)}] {text}"
    return text


def _word_amount(amount: float, decimals: int) -> str:
    """Round as asked, unless that would show an amount as zero."""
    vanishes = abs(amount) <= 0.5 * 10.0**-decimals
    return word_number(float(amount), decimals, abs(amount) / 20 if vanishes else np.inf)
