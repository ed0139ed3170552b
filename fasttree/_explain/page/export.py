"""`export_html`."""

from collections.abc import Iterable
from typing import Any

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._estimators.single import SingleTree
from fasttree._explain.subjects import check_at_least, single_tree
from fasttree._inputs.matching import check_row_order

MAX_NODES = 200_000

_STYLE = Style(at_most="\N{LESS-THAN OR EQUAL TO}", max_items=30, hides_unneeded=True)
_SCRIPTS = ("model.js", "outline.js", "map.js", "panels.js", "main.js")


def export_html(
    model: SingleTree,
    X: Any = None,
    y: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    columns: Any = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    show_rows: int = 0,
) -> str:
    """Return one interactive page that shows a tree, and needs no network.

    Parameters
    ----------
    X, y : optional
        Rows to score, whose ranges are also the axes of a map of two columns. The page holds only
        totals of them, unless `show_rows` asks for more.
    X_val, y_val : optional
        Held-out rows, which are only scored.
    columns : two names or positions, optional
        The map's first axes. By default, the two columns of most importance.
    feature_names, class_names : sequence or dict, optional
        As for `export_text`.
    show_rows : int
        How many rows of `X` to draw as dots on the map, up to 20,000. The page then holds their
        targets and their values in the columns that the tree uses, so share it as you would those.
    """
    import json
    from importlib.resources import files

    from fasttree._explain.page.content import describe_page

    tree = single_tree(model)
    if tree.node_count > MAX_NODES:
        raise ValueError(
            f"This tree has {tree.node_count:,} nodes, and a page takes {MAX_NODES:,}. Prune it."
        )
    if (X is None and y is not None) or (X_val is None) != (y_val is None):
        raise ValueError("y needs X, and X_val and y_val go together.")
    check_at_least(show_rows=(show_rows, 0))
    if show_rows and X is None:
        raise ValueError("show_rows needs X, the rows to show.")
    check_row_order(X=X, y=y)
    check_row_order(X_val=X_val, y_val=y_val)
    formatter = SplitFormatter(model, _STYLE, feature_names, class_names)
    content = describe_page(model, formatter, (X, y), (X_val, y_val), columns, show_rows)

    def read(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    # No text of the user's is ever markup: scripts read it from JSON that has no "<" in it.
    parts = {
        "style": read("page.css"),
        "script": "\n".join(map(read, _SCRIPTS)),
        "content": json.dumps(content, separators=(",", ":"), allow_nan=False).replace(
            "<", "\\u003c"
        ),
    }
    return read("page.html").format(**parts)
