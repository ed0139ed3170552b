"""`export_html`."""

from collections.abc import Iterable
from html import escape
from typing import Any

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._display.target_class import read_target_class
from fasttree._estimators.single import SingleTree
from fasttree._explain.arguments import (
    check_at_least,
    check_both_or_neither,
    check_optional_targets,
    single_tree,
)
from fasttree._explain.wrappers import unwrapped
from fasttree._inputs.text import parse_number

MAX_NODES = 200_000

_STYLE = Style(at_most="\N{LESS-THAN OR EQUAL TO}", hides_unneeded=True)
_SCRIPTS = (  # each may use the earlier ones as it loads
    *("tree", "routing", "predictions", "dom", "format", "colours", "scores", "sliders", "curve"),
    *("lines", "outline", "leaves", "details", "form", "axis", "grid", "painter", "map", "main"),
)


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
    title: str | None = None,
    target_class: Any = None,
) -> str:
    """Return an interactive HTML page for exploring a tree. The page needs no network.

    Parameters
    ----------
    model : estimator
        A fitted single tree, such as a `DecisionTreeClassifier` or one of a forest's `estimators_`.
    X : table of shape (n_rows, n_features), default=None
        Training rows or held-out rows. Their ranges set the axes of a map of two features. The page
        holds only their totals and ranges, unless you pass `show_rows`.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The targets of `X`. With them, the page scores the tree on `X`.
    X_val : table of shape (n_val_rows, n_features), default=None
        Held-out rows, which are only scored. The page marks the size of tree that is best on them.
    y_val : array-like of shape (n_val_rows,) or (n_val_rows, n_outputs), default=None
        The targets of `X_val`.
    columns : pair of names or indices, default=None
        The two features that the map shows at first. By default, the two most important ones.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.
    class_names : sequence or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from labels to names.
        With several outputs, pass a list with one such item for each output.
    show_rows : int, default=0
        How many rows of `X` to draw as dots on the map, up to 20,000. The page then holds their
        targets, and their values of the features that the tree or the map uses. Share such a page
        only with people who may see those rows.
    title : str, default=None
        The heading of the page, and the name of its tab. By default, "Decision tree".
    target_class : label, default=None
        One of `classes_`. The page then colours and labels each node by the rate of this class,
        and not by the class that the node predicts. That suits a rare event. With several outputs,
        pass a list with one class for each output.

    Returns
    -------
    html : str
        The whole page. Save it as UTF-8.

    Raises
    ------
    TypeError
        If `model` is not a single tree, or `title` is not a string.
    ValueError
        If the tree has more than 200,000 nodes, or `target_class` is not one of its classes.

    Examples
    --------
    >>> import fasttree
    >>> X, y = [[1, 0], [2, 1], [8, 0], [9, 1]], ["small", "small", "large", "large"]
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, y)
    >>> fasttree.export_html(tree, X, y).splitlines()[0]
    '<!DOCTYPE html>'
    """
    import json
    from importlib.resources import files

    from fasttree._explain.page.content import describe_page

    model = unwrapped(model)
    tree = single_tree(model)
    if tree.node_count > MAX_NODES:
        raise ValueError(
            f"This tree has {tree.node_count:,} nodes, but export_html takes at most "
            f"{MAX_NODES:,}. Prune the tree, or fit it with max_leaf_nodes."
        )
    check_optional_targets(X, y)
    check_both_or_neither(X_val=X_val, y_val=y_val)
    check_at_least(show_rows=(show_rows, 0))
    if show_rows and X is None:
        raise ValueError("show_rows was passed without X. Pass the rows to show as X.")
    if not isinstance(title, str | None):
        raise TypeError(f"title must be a string or None. Got {title!r} instead.")
    formatter = SplitFormatter(model, _STYLE, feature_names, class_names)
    formatter.classes = [list(map(_class_label, names)) for names in formatter.classes]
    targets = read_target_class(model, target_class)
    content = describe_page(model, formatter, (X, y), (X_val, y_val), columns, show_rows, targets)

    def read(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    # The user's text cannot become markup, because every "<" in it is escaped.
    parts = {
        "title": escape(title or "Decision tree"),
        "style": read("page.css"),
        "script": "\n".join(read(f"{name}.js") for name in _SCRIPTS),
        "content": json.dumps(content, separators=(",", ":"), allow_nan=False).replace(
            "<", "\\u003c"
        ),
    }
    return read("page.html").format(**parts)


def _class_label(name: str) -> str:
    """The page writes a class after its rate, where a bare number is hard to read: "70% 1"."""
    return name if parse_number(name) is None else f"class {name}"
