"""Splits and numbers in words, for every way of showing a tree."""

import math
from collections.abc import Sequence

from fasttree._model.tree import Tree

_CLEARANCE = 0.99  # the error of a printed number must be clearly, not just barely, tolerable


def word_split(tree: Tree, node: int, names: Sequence[str], decimals: int) -> tuple[str, str]:
    """Return the conditions for going left and right.

    Missing values are mentioned where the node had some in training.
    """
    nodes = tree.nodes
    name = names[nodes.feature[node]]
    threshold = float(nodes.threshold[node])
    if threshold == math.inf:
        return f"{name} is not missing", f"{name} is missing"
    number = word_number(threshold, decimals, float(nodes.margin[node]))
    left, right = f"{name} <= {number}", f"{name} >  {number}"
    if not nodes.saw_missing[node]:
        return left, right
    return (
        (f"{left} or missing", right) if nodes.missing_left[node] else (left, f"{right} or missing")
    )


def word_number(value: float, decimals: int, tolerance: float) -> str:
    """Write a number with `decimals`, or with as many more as bring it within the tolerance.

    Sizes that would need a long run of zeros get an exponent.
    """
    if not math.isfinite(value):
        return str(value)
    style = "f" if value == 0 or 1e-6 <= abs(value) < 1e16 else "e"
    while True:
        text = f"{value:z.{decimals}{style}}"
        if float(text) == value or abs(float(text) - value) < tolerance * _CLEARANCE:
            return text
        decimals += 1


def word_name(name: object) -> str:
    """Keep a name on one line, with any control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
