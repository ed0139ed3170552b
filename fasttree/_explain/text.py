"""A tree as indented text."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.single import SingleTree
from fasttree._explain.wording import word_name, word_number, word_share, word_split
from fasttree._inputs.errors import listing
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
    if not isinstance(decision_tree, SingleTree):
        raise TypeError(
            f"decision_tree must be a fasttree tree, not {type(decision_tree).__name__}. "
            "From a pipeline or a search, pass the tree inside it."
        )
    tree = decision_tree.tree_
    max_depth = tree.max_depth if max_depth is None else max_depth
    _check_at_least(max_depth=(max_depth, 0), spacing=(spacing, 1), decimals=(decimals, 0))
    schema = decision_tree._schema
    numbered = [f"feature_{column}" for column in range(tree.n_features)]
    columns = _names("feature_names", feature_names, schema.names if schema.has_names else numbered)
    classes = _class_names(class_names, decision_tree)

    lines = []
    waiting: list[tuple[int, int, str | None]] = [(0, 0, None)]  # node, depth and its condition
    while waiting:
        node, depth, condition = waiting.pop()
        if condition is not None:
            lines.append(_indented(condition, depth - 1, spacing))
        if tree.right[node] == LEAF:
            leaf = _word_leaf(tree, node, classes, decimals, show_weights)
            lines.append(_indented(leaf, depth, spacing))
        elif depth > max_depth:
            stub = f"truncated branch of depth {_levels(tree, node)}"
            lines.append(_indented(stub, depth, spacing))
        else:
            conditions = word_split(tree, node, schema, columns, decimals)
            branches = zip(tree.branches(node), conditions, strict=True)
            waiting += [(child, depth + 1, words) for child, words in branches][::-1]
    if tree.spreads_missing and tree.saw_missing.any():
        lines.append("missing values: shared among the branches, by their weights\n")
    if (directions := tree.task.directions) is not None:
        lines.append(_word_directions(directions, columns, classes))
    return "".join(lines)


def _check_at_least(**arguments: tuple[Any, int]) -> None:
    for name, (value, least) in arguments.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be an int of at least {least}. Got {value!r} instead.")


def _names(argument: str, given: Iterable[Any] | None, fitted: Any) -> list[str]:
    if isinstance(given, Mapping):
        if strangers := given.keys() - set(fitted):
            raise ValueError(
                f"{argument} renames {listing(list(strangers))}, which the model does not have."
            )
        given = [given.get(name, name) for name in fitted]
    elif given is not None and not np.iterable(given):
        raise TypeError(f"{argument} must be a sequence or a dict of names. Got {given!r} instead.")
    names = [word_name(name) for name in (fitted if given is None else given)]
    if len(names) != len(fitted):
        raise ValueError(f"{argument} must contain {len(fitted)} elements, got {len(names)}.")
    return names


def _class_names(given: Iterable[Any] | None, model: Any) -> list[list[str]]:
    """Return the names of each output's classes; none in regression."""
    if not hasattr(model, "classes_"):
        return []
    if model.n_outputs_ == 1:
        return [_names("class_names", given, model.classes_)]
    by_output = model.classes_ if given is None else list(given)
    if len(by_output) != model.n_outputs_ or not all(map(_is_naming, by_output)):
        raise ValueError(f"class_names must have a list for each of {model.n_outputs_} outputs.")
    return [_names("class_names", *pair) for pair in zip(by_output, model.classes_, strict=True)]


def _is_naming(names: Any) -> bool:
    return isinstance(names, Mapping) or np.ndim(names) == 1


def _indented(text: str, depth: int, spacing: int) -> str:
    return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"


def _levels(tree: Tree, node: int) -> int:
    last = node
    while tree.right[last] != LEAF:
        last = tree.right[last]
    return int(tree.depths[node : last + 1].max() - tree.depths[node]) + 1


def _word_leaf(
    tree: Tree, node: int, classes: list[list[str]], decimals: int, show_weights: bool
) -> str:
    n_rows = f"{tree.n_rows[node]:.2f}".removesuffix(".00")
    rows = "1 row" if n_rows == "1" else f"{n_rows} rows"
    if not classes:
        return f"value: {_word_amounts(tree.value[node, :, 0], decimals)} ({rows})"
    labels, percents, weights = [], [], []
    for names, padded in zip(classes, tree.value[node], strict=True):
        shares = padded[: len(names)]
        labels.append(names[shares.argmax()])
        percents.append(word_share(shares.max()))
        weights.append(_word_amounts(shares * tree.weighted_n_node_samples[node], decimals))
    text = f"class: {_by_output(labels)} ({rows}, {_by_output(percents)})"
    return f"weights: {_by_output(weights)} {text}" if show_weights else text


def _by_output(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"[{', '.join(words)}]"


def _word_directions(
    directions: NDArray[np.int8], columns: list[str], classes: list[list[str]]
) -> str:
    subject = f"the probability of class {classes[0][1]}" if classes else "the value"
    clauses = [
        f"never {verb} with {', '.join(columns[column] for column in constrained)}"
        for verb, direction in (("falls", 1), ("rises", -1))
        if len(constrained := np.flatnonzero(directions == direction))
    ]
    return f"monotonic: {subject} {' and '.join(clauses)}\n"


def _word_amounts(amounts: Iterable[float], decimals: int) -> str:
    return f"[{', '.join(_word_amount(amount, decimals) for amount in amounts)}]"


def _word_amount(amount: float, decimals: int) -> str:
    """Round as asked, unless that would show an amount as zero."""
    vanishes = abs(amount) <= 0.5 * 10.0**-decimals
    return word_number(float(amount), decimals, abs(amount) / 20 if vanishes else np.inf)
