"""`plot_tree`."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

from fasttree._display.colours import FAINT, INK
from fasttree._display.formatter import Style
from fasttree._estimators.single import SingleTree
from fasttree._explain.arguments import check_both_or_neither
from fasttree._explain.node_labels import LabelOptions, NodeLabels
from fasttree._explain.plots.canvas import given_axes, plain_text_style, pyplot
from fasttree._explain.plots.distributions import Distributions
from fasttree._explain.plots.key import make_key
from fasttree._explain.plots.layout import LINE, PADDING, Layout, Measure, lay_out

_STYLE = Style(max_surrogates=1)
_LINE_WIDTH = 26
_FONT, _MIN_FONT, _MAX_FONT = 9.0, 7.0, 14.0
_WHOLE_SIZE = (24 * 72, 14 * 72)  # in points: the largest new figure for a whole tree
_PARTIAL_SIZE = (16 * 72, 10 * 72)  # the largest new figure for a tree that does not fit whole
_CHARTED_SIZE = (16 * 72, 14 * 72)  # the same, where charts make the boxes taller
_LARGEST_SIDE = 200 * 72  # of a figure that Matplotlib can still save
_BORDER = 1.5  # in units of the font's size


def plot_tree(
    decision_tree: SingleTree,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | bool | None = None,
    label: str = "all",
    filled: bool = True,
    fill_colors: Iterable[Any] | None = None,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    target_class: Any = None,
    max_categories: int | None = 4,
    X: Any = None,
    y: Any = None,
) -> list[Any]:
    """Draw a tree with Matplotlib.

    Each box starts with the condition that leads to it. Dashed boxes count what is left out.

    Parameters
    ----------
    decision_tree : estimator
        A fitted single tree, such as a `DecisionTreeClassifier` or one of a forest's `estimators_`.
    max_depth : int, default=None
        Show all nodes down to this depth. By default, show as many as fit at a readable size.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.
    class_names : sequence, dict or bool, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from labels to names.
        With several outputs, pass a list with one such item for each output. A bool has no effect.
    label : {"all", "root", "none"}, default="all"
        Which boxes label their numbers, as in "samples = 10".
    filled : bool, default=True
        Whether to colour each box by its class or value.
    fill_colors : list of Matplotlib colours, default=None
        One colour for each class, or a single one for a regressor. Boxes get tints of them.
    impurity : bool, default=True
        Whether to show each node's impurity.
    node_ids : bool, default=False
        Whether to show each node's id.
    proportion : bool, default=False
        Whether to show fractions of the rows and of the classes, instead of counts.
    rounded : bool, default=False
        Whether to round the corners of the boxes.
    precision : int, default=3
        The number of decimals. A threshold gets more if it needs them to separate the rows.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. By default, the current axes if they are empty, or else a new figure.
    fontsize : float, default=None
        The size of the text, in points. By default, it is chosen to fit the axes.
    target_class : label or list of labels, default=None
        One of `classes_`. Each box then shows its probability, and is coloured by how far that is
        above or below the root's. With several outputs, pass a list with one class for each output.
    max_categories : int or None, default=4
        How many categories, or terms of an oblique split, a condition lists before it counts the
        rest. None lists them all.
    X : table of shape (n_rows, n_features), default=None
        Rows to draw. With `y`, each split shows the distribution of the rows that reach it.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The targets of `X`. With several outputs, the distributions show the first.

    Returns
    -------
    annotations : list of matplotlib.text.Annotation
        The text of each box.

    Raises
    ------
    TypeError
        If `decision_tree` is not a single tree.
    ValueError
        If `target_class` is not a class of the model, or only one of `X` and `y` is passed.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> annotations = fasttree.plot_tree(tree, feature_names=["width"])
    >>> [each.get_text().splitlines()[0] for each in annotations]
    ['all rows', 'width <= 5', 'width > 5']
    """
    options = LabelOptions(
        max_depth,
        feature_names,
        class_names,
        label,
        impurity,
        node_ids,
        proportion,
        precision,
        target_class,
        max_categories,
    )
    labels = NodeLabels(
        decision_tree, options, _STYLE, _LINE_WIDTH, fill_colors if filled else None
    )
    check_both_or_neither(X=X, y=y)
    measure = _measurer()
    distributions = None if X is None else Distributions(labels, measure, X, y)
    key = make_key(labels, distributions, filled, measure)
    ax = given_axes(ax)

    def fitted(size: Any, font: float) -> Layout:
        width, height = (side / font - 2 * _BORDER for side in size)
        if max_depth is not None:
            width = height = math.inf
        charts = distributions.chart if distributions else None
        return lay_out(labels, measure, width, height, key, charts)

    if ax is None:
        layout = fitted(_WHOLE_SIZE, font := fontsize or _FONT)
        if not layout.is_whole:
            layout = fitted(_CHARTED_SIZE if distributions else _PARTIAL_SIZE, font)
        sides = [max(layout.width, 30) + 2 * _BORDER, layout.height + 2 * _BORDER]
        font = min(font, _LARGEST_SIDE / max(sides))
        size = [side * font for side in sides]
        ax = pyplot().figure(figsize=[side / 72 for side in size]).add_axes((0, 0, 1, 1))
    else:
        size = (ax.get_window_extent().size * 72 / ax.figure.dpi).tolist()
        layout = fitted(size, fontsize or _MIN_FONT)
        filling = min(
            size[0] / (layout.width + 2 * _BORDER), size[1] / (layout.height + 2 * _BORDER)
        )
        font = fontsize or min(filling, _MAX_FONT)
    if ax.has_data() or ax.texts:
        ax.clear()
    ax.set_axis_off()
    width, height = (side / font for side in size)
    width, height = max(width, layout.width), max(height, layout.height)
    ax.set_xlim((layout.width - width) / 2, (layout.width + width) / 2)
    ax.set_ylim((layout.height + height) / 2, (layout.height - height) / 2)
    annotations = _draw(ax, labels, layout, font, filled, rounded)
    key.draw(ax, (layout.width - key.width) / 2, layout.height - key.height, font)
    return annotations


def _measurer() -> Measure:
    pyplot()
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    families = plain_text_style()["fontfamily"]

    @cache
    def measure(line: str) -> float:
        font = FontProperties(family=families, size=100)
        width: float = text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
        return 1.04 * width / 100  # hinting widens small text

    return measure


def _draw(
    ax: Any, labels: NodeLabels, layout: Layout, font: float, filled: bool, rounded: bool
) -> list[Any]:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import FancyBboxPatch

    nodes = [box.node for box in layout.boxes if box.node is not None]
    fills = dict(zip(nodes, labels.fills(nodes), strict=True)) if filled else {}
    text = plain_text_style() | {"size": font, "ha": "center", "va": "center", "color": INK}
    text |= {"linespacing": 1.15, "annotation_clip": False}
    annotations = []
    for box in layout.boxes:
        is_placeholder = box.node is None
        ax.add_patch(
            FancyBboxPatch(
                (box.x - box.width / 2, box.top),
                box.width,
                box.height,
                "round,pad=0,rounding_size=0.5" if rounded else "square,pad=0",
                facecolor=fills.get(box.node, "white"),  # type: ignore[arg-type]
                edgecolor=FAINT if is_placeholder or box.children else INK,
                linestyle="--" if is_placeholder else "-",
                linewidth=font / 11,
                clip_on=False,
            )
        )
        middle = box.x, box.top + box.text_height / 2
        if chart := box.chart:
            chart.draw(ax, box.x - chart.width / 2, box.top + box.text_height, font)
        annotations.append(ax.annotate("\n".join(box.lines), middle, **text))
        if box.n_title_lines:
            rule = box.top + PADDING + LINE * (box.n_title_lines + 0.5)
            ax.hlines(rule, box.x - box.width / 2, box.x + box.width / 2, FAINT, lw=font / 22)
    edges = [
        [(box.x, box.top + box.height), (box.x, bend), (child.x, bend), (child.x, child.top)]
        for box in layout.boxes
        for child in box.children
        for bend in [child.top - 1]
    ]
    ax.add_collection(LineCollection(edges, colors=FAINT, linewidths=font / 11), autolim=False)
    return annotations
