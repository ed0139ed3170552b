"""`export_graphviz`: a tree in the DOT language."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from fasttree._display.colours import node_fills
from fasttree._display.formatter import ROOT_TITLE, Style
from fasttree._estimators.single import SingleTree
from fasttree._explain.node_labels import LabelOptions, NodeLabels
from fasttree._model.tree import LEAF

_LINE_WIDTH = 36


def export_graphviz(
    decision_tree: SingleTree,
    out_file: str | os.PathLike[str] | IO[str] | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | bool | None = None,
    label: str = "all",
    filled: bool = True,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Return a tree as DOT text, or write that to `out_file`.

    Each box opens with the condition that leads to it. The arguments are those of `plot_tree`, and:

    Parameters
    ----------
    out_file : path or text file, optional
    leaves_parallel : bool
        Put all leaves in the last rank.
    rotate : bool
        Go from left to right.
    special_characters : bool
        Write "less than or equal" as one sign.
    fontname : str
    """
    options = LabelOptions(
        max_depth, feature_names, class_names, label, impurity, node_ids, proportion, precision
    )
    at_most = "\N{LESS-THAN OR EQUAL TO}" if special_characters else "<="
    style = Style(at_most=at_most, max_items=12, max_surrogates=2)
    labels = NodeLabels(decision_tree, options, style, _LINE_WIDTH)
    if not isinstance(fontname, str) or not re.fullmatch(r"[\w ,.:=+-]+", fontname):
        # Graphviz would copy it into SVG as it is.
        raise ValueError(f"fontname must be the name of a font. Got {fontname!r} instead.")
    shown = dict(_shown_nodes(labels))
    styles = ["filled"] * filled + ["rounded"] * rounded
    font = _quoted([fontname])
    lines = [
        "digraph Tree {",
        f"graph [rankdir={'LR' if rotate else 'TB'}, ordering=out, fontname={font}] ;",
        f'node [shape=box, style="{", ".join(styles)}", color="black", fontname={font}] ;',
    ]
    last_rank = []
    for (node, title), fill in zip(
        shown.items(), node_fills(labels.tree, list(shown)), strict=True
    ):
        text = _quoted([*labels.wrapped(title), *labels.statistics(node)])
        lines.append(f"{node} [label={text}" + f', fillcolor="{fill}"' * filled + "] ;")
        if node:
            lines.append(f"{labels.tree.owners[node]} -> {node} ;")
        if labels.tree.right[node] == LEAF:
            last_rank.append(str(node))
        elif not labels.shows_children(node):
            lines.append(
                f"cut{node} [label={_quoted(labels.omitted_text([node]))}, style=dashed] ;"
            )
            lines.append(f"{node} -> cut{node} [style=dashed] ;")
            last_rank.append(f"cut{node}")
    if leaves_parallel:
        lines.append(f"{{rank=same ; {' ; '.join(last_rank)}}} ;")
    if note := labels.note():
        lines.append(f"label={_quoted([note])} ;")
    dot = "\n".join([*lines, "}\n"])

    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        with open(out_file, "w", encoding="utf-8") as file:
            file.write(dot)
    else:
        out_file.write(dot)
    return None


def _shown_nodes(labels: NodeLabels) -> Iterator[tuple[int, str]]:
    stack = [(0, ROOT_TITLE)]
    while stack:
        node, title = stack.pop()
        yield node, title
        if labels.shows_children(node):
            stack += reversed(labels.branches(node).items())


def _quoted(lines: list[str]) -> str:
    """Graphviz reads backslashes and HTML entities even in a plain label."""
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'
