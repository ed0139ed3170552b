"""`plot_regions`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fasttree._display.colours import FAINT, INK, class_colour, class_tints
from fasttree._display.formatter import SplitFormatter, Style
from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import Model
from fasttree._explain.arguments import fitted_model
from fasttree._explain.axes import Axis, choose_columns, make_axis
from fasttree._explain.plots.canvas import axes_or_new, plain_text_style
from fasttree._explain.plots.jitter import jittered, with_room
from fasttree._explain.rows import read_sample
from fasttree._explain.wrappers import unwrapped
from fasttree._model.decisions import choose_classes
from fasttree._model.tree import Floats, Tree

_DRAWN_ROWS = 3000
_DRAWN_VALUES = 10_000_000  # a wide table has fewer rows drawn, to stay under this
_AVERAGED_ROWS = 100
_MAX_VISITS = 40_000_000  # of a row to a tree; fewer rows are averaged to stay near this
_MAX_EDGES = 120  # of the grid, along one axis
_OBLIQUE_EDGES = 300
_MAX_OUTLINED_REGIONS = 80
_MAX_LEGEND_CLASSES = 20
_MARKERS = "os^Dv<>P"


def plot_regions(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
    ax: Any = None,
) -> Any:
    """Plot a model's predictions over two features, with rows of `X` drawn on top.

    If the model uses further features, the prediction is averaged over the values that they have
    in up to 100 rows of `X`. With several outputs, the plot shows the first. Whole numbers are
    jittered, so that rows do not hide each other, but never across a threshold.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model of fasttree.
    X : table of shape (n_rows, n_features)
        Rows that set the ranges of the axes. Up to 3,000 of them are drawn.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The targets of `X`, which colour the rows.
    columns : pair of names or indices, default=None
        The two features to plot. By default, the two most important ones.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.
    class_names : sequence or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from labels to names.
        With several outputs, pass a list with one such item for each output.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. By default, the current axes if they are empty, or else a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If the model has only one feature, or `columns` does not name two of its features.

    Examples
    --------
    >>> import fasttree
    >>> X, y = [[1, 0], [2, 1], [8, 0], [9, 1]], ["small", "small", "large", "large"]
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, y)
    >>> ax = fasttree.plot_regions(tree, X, y, feature_names=["width", "height"])
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('width', 'height')
    """
    model = unwrapped(model)
    formatter = SplitFormatter(fitted_model(model), Style(), feature_names, class_names)
    if isinstance(model, BaseBooster):
        model._report_omitted_offset("The plotted predictions are")
    chosen = choose_columns(model, formatter, columns)
    max_rows = min(_DRAWN_ROWS, _DRAWN_VALUES // model.n_features_in_ + 1)
    rows, targets, total = read_sample(model, X, y, max_rows)
    trees = model._fitted_state().trees
    axes = [make_axis(formatter, column, rows[:, column]) for column in chosen]
    axes = [with_room(axis, rows[:, axis.column], axis.band) for axis in axes]
    edges = [_edges(axis, trees) for axis in axes]
    used = set(model._used_columns())
    n_averaged = _MAX_VISITS // (len(edges[0]) * len(edges[1]) * (len(trees) + len(rows[0]) // 8))
    n_averaged = min(max(n_averaged, 8), _AVERAGED_ROWS) if used - set(chosen) else 1
    predictions = _mean_predictions(model, rows[:n_averaged], axes, edges)

    ax = axes_or_new(ax, 8.5, 6)
    rng = np.random.default_rng(0)
    points = [_dot_positions(axis, rows[:, axis.column], trees, rng) for axis in axes]
    dots = {"s": float(np.clip(9000 / len(rows), 9, 30)), "linewidths": 0.35, "clip_on": False}
    if formatter.classes:
        _draw_classes(ax, formatter, edges, predictions, points, targets, dots)
    else:
        _draw_values(ax, edges, predictions[:, :, 0], points, targets, dots)
    if len(trees) == 1 and not trees[0].is_oblique:
        _outline(ax, edges, predictions)
    _label(ax, formatter, axes)
    title = "Prediction" + ", averaged over the other features" * (n_averaged > 1)
    if len(rows) < total:
        title += f"; {len(rows):,} of {total:,} rows"
    ax.set_title(title, loc="left", size="medium")
    return ax


def _edges(axis: Axis, trees: list[Tree]) -> Floats:
    """Return the grid's edges on an axis: the thresholds, unless they are too many or oblique."""
    if axis.categories:
        inner = np.linspace(axis.band, 1, len(axis.categories) + 1)
    elif any(tree.is_oblique for tree in trees):
        inner = np.linspace(axis.band, 1, _OBLIQUE_EDGES if len(trees) == 1 else _MAX_EDGES)
    else:
        inner = np.unique(axis.position(_thresholds(axis, trees)))
        inner = inner if len(inner) <= _MAX_EDGES else np.linspace(axis.band, 1, _MAX_EDGES)
    return np.union1d([0, axis.band, 1], inner)


def _thresholds(axis: Axis, trees: list[Tree]) -> Floats:
    """Return the sorted thresholds of the splits and surrogates on an axis."""
    found = [t.arrays.threshold[t.arrays.feature == axis.column] for t in trees]
    found += [t.arrays.test_threshold[t.arrays.test_feature == axis.column] for t in trees]
    thresholds: Floats = np.unique(np.concatenate(found, dtype=float))
    return thresholds[~np.isnan(thresholds)]


def _dot_positions(axis: Axis, values: Floats, trees: list[Tree], rng: Any) -> Floats:
    """Place the rows on an axis. Any jitter of a number could cross an oblique split on it."""
    is_oblique = any(axis.column in tree.arrays.term_feature for tree in trees)
    return jittered(axis, values, None if is_oblique else _thresholds(axis, trees), rng)


def _mean_predictions(model: Model, rows: Floats, axes: list[Axis], edges: list[Floats]) -> Floats:
    """Return the first output's mean prediction, by the grid's row and column, and by class."""
    middles = [
        axis.value((position[1:] + position[:-1]) / 2)
        for axis, position in zip(axes, edges, strict=True)
    ]
    strip = rows.repeat(len(middles[0]), axis=0)
    strip[:, axes[0].column] = np.tile(middles[0], len(rows))
    predictions = []
    for value in middles[1]:
        strip[:, axes[1].column] = value
        found = model._values_of(strip)[:, 0].reshape(len(rows), len(middles[0]), -1)
        predictions.append((found / len(rows)).sum(axis=0))
    return np.array(predictions)


def _draw_classes(
    ax: Any,
    formatter: SplitFormatter,
    edges: Any,
    shares: Floats,
    points: Any,
    targets: Any,
    dots: Any,
) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.markers import MarkerStyle

    names, decision = formatter.classes[0], formatter.decision
    colours = class_tints(shares.reshape(-1, shares.shape[2]), decision).reshape(
        *shares.shape[:2], 3
    )
    ax.pcolormesh(*edges, 1 - 0.75 * (1 - colours), rasterized=True)
    classes = np.full(len(points[0]), -1) if targets is None else targets
    counts = np.bincount(classes + 1, minlength=len(names) + 1)
    # The dots are one collection in shuffled order, so that no class covers another.
    dot_colours = [class_colour(index) if index >= 0 else FAINT for index in classes.tolist()]
    styles = [MarkerStyle(marker) for marker in _MARKERS]
    shapes = [style.get_path().transformed(style.get_transform()) for style in styles]
    dots = ax.scatter(*points, color=dot_colours, edgecolors="white", **dots)
    dots.set_paths([shapes[max(index, 0) % len(shapes)] for index in classes.tolist()])
    seen = np.union1d(classes[classes >= 0], choose_classes(shares, decision))
    commonest_first = sorted(seen.tolist(), key=lambda index: -counts[index + 1])
    named = sorted(commonest_first[:_MAX_LEGEND_CLASSES])
    keys = [Line2D([], [], color=class_colour(n), marker=_marker(n), linestyle="") for n in named]
    title = f"{len(named)} of {len(seen)} classes" if len(named) < len(seen) else None
    legend = ax.legend(
        keys, ["?"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title=title
    )
    for text, index in zip(legend.get_texts(), named, strict=True):
        text.set(text=names[index], **plain_text_style())


def _marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def _draw_values(ax: Any, edges: Any, means: Floats, points: Any, targets: Any, dots: Any) -> None:
    bulk: Any = [] if targets is None else np.quantile(targets, [0.02, 0.98])
    ends = np.r_[means.min(), means.max(), bulk]
    slack = 0 if np.ptp(ends) else abs(ends[0]) / 8 or 1
    scale = {"cmap": "viridis", "vmin": ends.min() - slack, "vmax": ends.max() + slack}
    mesh = ax.pcolormesh(*edges, means, rasterized=True, **scale)
    colours = {"color": FAINT} if targets is None else {"c": targets, **scale}
    ax.scatter(*points, edgecolors="white", **colours, **dots)
    ax.figure.colorbar(
        mesh, ax=ax, label="predicted" if targets is None else "predicted and observed"
    )


def _outline(ax: Any, edges: list[Floats], predictions: Floats) -> None:
    """Draw the borders between regions, unless there are too many regions."""
    if (
        len(np.unique(predictions.reshape(-1, predictions.shape[2]), axis=0))
        > _MAX_OUTLINED_REGIONS
    ):
        return
    across, up = edges
    line = {"colors": INK, "linewidth": 0.5, "alpha": 0.45, "zorder": 1}
    row, column = np.nonzero((predictions[:, 1:] != predictions[:, :-1]).any(axis=2))
    ax.vlines(across[column + 1], up[row], up[row + 1], **line)
    row, column = np.nonzero((predictions[1:] != predictions[:-1]).any(axis=2))
    ax.hlines(up[row + 1], across[column], across[column + 1], **line)


def _label(ax: Any, formatter: SplitFormatter, axes: list[Axis]) -> None:
    is_crowded = sum(len(text) + 2 for _, text in axes[0].ticks) > 60
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    for side, axis, rotation in zip((ax.xaxis, ax.yaxis), axes, (slant, {}), strict=True):
        side.set_ticks(
            [position for position, _ in axis.ticks],
            [text for _, text in axis.ticks],
            **plain_text_style(),
            **rotation,
        )
        side.set_label_text(formatter.columns[axis.column], **plain_text_style())
    for divide, axis in zip((ax.axvline, ax.axhline), axes, strict=True):
        if axis.band:
            divide(axis.band, color="white", linewidth=3, zorder=1.5)
    ax.set(xlim=(0, 1), ylim=(0, 1))
