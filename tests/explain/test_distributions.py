"""The charts in `plot_tree`, and the jitter in `plot_regions`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose, assert_array_equal
from shown_models import KINDS, X, every_tree, fitted, with_missing_values
from support import param

import fasttree as ft
from fasttree._display.colours import class_colour
from fasttree._explain.plots.node_rows import RowsByNode
from fasttree._explain.rows import read_rows


def drawn(annotations, kind):
    return [each for each in annotations[0].axes.collections if isinstance(each, kind)]


def root_bars(annotations, class_index):
    """Return the extent of each bar of a class in the root's chart."""
    bars = drawn(annotations, PolyCollection)[0]
    return [
        path.get_extents()
        for path, colour in zip(bars.get_paths(), bars.get_facecolors(), strict=True)
        if to_hex(colour) == class_colour(class_index)
    ]


def root_divider(annotations):
    lines = drawn(annotations, LineCollection)[0]
    styles = zip(lines.get_segments(), lines.get_linestyles(), strict=True)
    return next(segment[0] for segment, (_, dashes) in styles if dashes)


@every_tree
def test_the_training_rows_reach_each_split_as_in_training(kind):
    model, _ = fitted(kind)
    tree = model.tree_
    routed = RowsByNode(tree, read_rows(model, X), np.zeros(len(X)))
    nodes = tree.splits[~tree.is_joined[tree.splits]]
    assert_allclose([routed.at(n).shares.sum() for n in nodes], tree.n_rows[nodes], atol=0.01)


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(0, 1, 200),
        np.arange(200) // 20,
        np.r_[np.arange(199) // 40, 10**6],
        np.geomspace(1e-3, 1e200, 200),
        pd.date_range("2024-01-01", periods=200),
    ],
    ids=["floats", "whole", "tail", "huge", "dates"],
)
@pytest.mark.parametrize("kind", [ft.DecisionTreeClassifier, ft.C45Classifier])
def test_a_histogram_has_each_class_on_its_side_of_the_threshold(values, kind):
    frame, y = pd.DataFrame({"x": values}), np.arange(200) >= 160
    annotations = ft.plot_tree(kind().fit(frame, y), X=frame, y=y)
    low, high = root_bars(annotations, 0), root_bars(annotations, 1)
    assert max(bar.x1 for bar in low) <= root_divider(annotations)[0] <= min(b.x0 for b in high)


def test_a_histogram_counts_rows_and_shows_even_one():
    rows = np.repeat([0, 1, 2, 3], [300, 150, 30, 1])[:, np.newaxis]
    y = rows[:, 0] > 1
    annotations = ft.plot_tree(ft.DecisionTreeClassifier().fit(rows, y), X=rows, y=y)
    heights = np.array([bar.height for n in (0, 1) for bar in root_bars(annotations, n)])
    assert_allclose(heights / heights[0], [1, 0.5, 0.1, 0.04])


def test_categories_are_drawn_by_branch_whatever_the_order_of_columns():
    frame = pd.DataFrame({"noise": 0.0, "town": list("abbcccdddd") + [None] * 5})
    y = frame["town"].isin(["a", "c"])
    annotations = ft.plot_tree(
        ft.DecisionTreeClassifier().fit(frame, y), X=frame.iloc[:, ::-1], y=y
    )
    levels = {text.get_text(): text.get_position()[1] for text in annotations[0].axes.texts}
    is_above = {name: levels[name] < root_divider(annotations)[1] for name in [*"abcd", "missing"]}
    assert is_above["a"] == is_above["c"] != is_above["b"] == is_above["d"] == is_above["missing"]
    widths = np.array([bar.width for n in (0, 1) for bar in root_bars(annotations, n)])
    assert_allclose(widths / widths.min(), [2, 4, 5, 1, 3])


def test_regression_draws_each_row_on_its_side():
    rows, y = np.arange(60)[:, np.newaxis] // 10, np.arange(60) // 40
    annotations = ft.plot_tree(ft.DecisionTreeRegressor().fit(rows, y), X=rows, y=y)
    across, down = drawn(annotations, PathCollection)[0].get_offsets().T
    assert_array_equal(across > root_divider(annotations)[0], down == down.min())
    assert np.count_nonzero(down == down.min()) == 20


@pytest.mark.parametrize(
    "kind", [param(kind, long=kind not in ("values", "c45", "edited")) for kind in KINDS]
)
def test_no_text_of_a_chart_overlaps_or_is_cut_off(kind):
    model, y = fitted(kind)
    target = "large" if "large" in np.ravel(y).tolist() else None
    rows = with_missing_values()
    ax = ft.plot_tree(model, X=rows, y=y[:150], target_class=target, max_depth=2)[0].axes
    ax.figure.draw_without_rendering()
    extents = [text.get_window_extent().padded(-0.5) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(extents, 2))
    assert all(ax.bbox.contains(*corner) for each in extents for corner in each.corners())


def test_rows_that_miss_a_split_and_wrong_rows():
    model, y = fitted("classes")
    texts = ft.plot_tree(model, X=X[:1], y=["unheard of"], max_depth=2)[0].axes.texts
    assert {"no rows of X", "a new class"} <= {text.get_text() for text in texts}
    with pytest.raises(ValueError, match="Pass both"):
        ft.plot_tree(model, X=X)
    with pytest.raises(ValueError, match="399"):
        ft.plot_tree(model, X=X, y=y[1:])


def test_charts_name_no_category_that_the_predictions_do_not_need():
    frame = pd.DataFrame({"email": ["a"] * 50 + [f"private {n % 40}" for n in range(400)]})
    y = frame["email"] == "a"
    annotations = ft.plot_tree(ft.DecisionTreeClassifier().fit(frame, y), X=frame, y=y)
    texts = [text.get_text() for text in annotations[0].axes.texts]
    assert "40 others" in texts
    assert not any("private" in text for text in texts)


@pytest.mark.parametrize(
    "kind", [ft.DecisionTreeClassifier, ft.ExtraTreeClassifier, ft.C45Classifier]
)
def test_whole_numbers_are_jittered_inside_their_regions(kind):
    rows = np.random.default_rng(0).integers(0, 5, (600, 2))
    y = (rows[:, 0] > 1) ^ (rows[:, 1] > 2) ^ (rows[:, 0] > 3)
    model = kind().set_params(**{"random_state": 0} if kind is ft.ExtraTreeClassifier else {})
    ax = ft.plot_regions(model.fit(rows, y), rows, y)
    dots = ax.collections[1].get_offsets()
    values = np.transpose(
        [
            np.polyval(np.polyfit(axis.get_ticklocs(), labels, 1), positions)
            for axis, positions in zip((ax.xaxis, ax.yaxis), dots.T, strict=True)
            for labels in [[float(label.get_text()) for label in axis.get_ticklabels()]]
        ]
    )
    assert len(np.unique(values)) == rows.size
    assert sorted(np.rint(values).tolist()) == sorted(rows.tolist())
    assert_array_equal(model.apply(values), model.apply(np.rint(values)))
    pyplot.close("all")
    assert_array_equal(ft.plot_regions(model, rows, y).collections[1].get_offsets(), dots)
