"""Graphviz, Matplotlib and notebooks."""

import io
import itertools
import shutil
import subprocess
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fresh_python import run_python
from matplotlib import pyplot
from numpy.testing import assert_allclose
from shown_models import (
    KINDS,
    LABELS,
    SHOWN,
    VALUES,
    X,
    awkward,
    every_tree,
    fitted,
    with_missing_values,
)
from support import param, small

import fasttree as ft


def drawn_by_dot(source):
    """Return each box's text, as Graphviz itself reads it."""
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    run = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    groups = ElementTree.fromstring(run.stdout).iterfind(".//{*}g[@class='node']")
    return [" ".join(text.text for text in group.iterfind("{*}text")) for group in groups]


@every_tree
def test_graphviz_draws_a_box_for_each_node(kind):
    model, _ = fitted(kind)
    boxes = drawn_by_dot(ft.export_graphviz(model))
    assert len(boxes) == np.count_nonzero(~model.tree_.is_joined)
    assert boxes[0].startswith("all rows ")
    assert "samples = 400 " in boxes[0]


def test_the_arguments_of_graphviz(tmp_path):
    frame = pd.DataFrame({"age": [20, 25, 35, 40, 50, 60, None]})
    model = ft.DecisionTreeClassifier().fit(frame, list("aabbccc"))
    options = {"max_depth": 1, "node_ids": True, "label": "root", "impurity": False}
    options |= {"proportion": True, "special_characters": True, "leaves_parallel": True}
    assert ft.export_graphviz(model, tmp_path / "tree.dot", class_names="ABC", **options) is None
    assert sorted(drawn_by_dot((tmp_path / "tree.dot").read_text("utf-8"))) == [
        "(...) 2 leaves",
        "age > 45 or missing #4 42.9% [0, 0, 1] C (100%)",
        "age ≤ 45 #1 57.1% [0.5, 0.5, 0] A (50%)",
        "all rows node #0 samples = 100.0% value = [0.286, 0.286, 0.429] class = C (43%)",
    ]
    ft.export_graphviz(model, file := io.StringIO())
    assert file.getvalue() == ft.export_graphviz(model, class_names=True)


@pytest.mark.parametrize("kind", [ft.DecisionTreeClassifier, ft.C45Classifier])
def test_awkward_names_stay_text_in_dot(kind):
    text = "".join(drawn_by_dot(ft.export_graphviz(awkward(kind)[0])))
    with pytest.raises(ValueError, match="fontname"):
        ft.export_graphviz(awkward(kind)[0], fontname='a"b')
    assert all(name.replace(" ", "") in text.replace(" ", "") for name in SHOWN)


def assert_legible(annotations):
    ax = annotations[0].axes
    ax.figure.canvas.draw()
    frames = [patch.get_window_extent() for patch in ax.patches]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(frames, 2))
    for text, frame in zip(annotations, frames, strict=True):
        assert text.get_fontsize() >= 7
        assert all(frame.contains(*corner) for corner in text.get_window_extent().corners())
        assert all(ax.get_window_extent().contains(*corner) for corner in frame.corners())


@pytest.mark.parametrize(
    ("kind", "size"),
    [param(kind, (9, 6), long=kind in ("classes", "random", "id3")) for kind in KINDS]
    + [param(kind, None, long=kind != "classes") for kind in KINDS],
)
def test_a_drawn_tree_is_legible_and_marks_what_it_omits(kind, size):
    model, _ = fitted(kind)
    annotations = ft.plot_tree(model, ax=size and pyplot.subplots(figsize=size)[1])
    assert_legible(annotations)
    n_cuts = sum(text.get_text().startswith("(...)") for text in annotations)
    is_whole = len(annotations) - n_cuts == np.count_nonzero(~model.tree_.is_joined)
    assert (n_cuts == 0) == is_whole


def test_a_given_depth_is_shown_in_full_on_a_figure_that_the_caller_made():
    figure = pyplot.figure(figsize=(30, 10))
    annotations = ft.plot_tree(fitted("values")[0], max_depth=3)
    assert annotations[0].figure is figure
    assert sum("samples" in text.get_text() for text in annotations) == 15
    assert_legible(annotations)


def test_very_deep_and_very_wide_trees_are_drawn():
    x = np.arange(1200)
    assert_legible(ft.plot_tree(ft.DecisionTreeClassifier().fit(x[:, np.newaxis], x % 2)))
    wide = ft.ID3Classifier(categorical_features=[0]).fit(x[:, np.newaxis], x % 2)
    assert any("more branches" in text.get_text() for text in ft.plot_tree(wide))
    assert len(wide._repr_html_()) < 100_000


def test_the_regions_of_two_features_are_the_models_own():
    rows = np.random.default_rng(0).uniform(size=(200, 2))
    model = ft.DecisionTreeRegressor(max_depth=3).fit(rows, rows[:, 0] * rows[:, 1])
    mesh, *_ = (ax := ft.plot_regions(model, rows)).collections
    corners, dots = mesh.get_coordinates(), ax.collections[1].get_offsets()
    cells = [
        np.searchsorted(corners[0, :, 0], dots[:, 0]),
        np.searchsorted(corners[:, 0, 1], dots[:, 1]),
    ]
    under_dots = mesh.get_array()[cells[1] - 1, cells[0] - 1]
    assert_allclose(np.sort(under_dots), np.sort(model.predict(rows)))


@every_tree
def test_the_other_plots_take_every_tree(kind):
    model, y = fitted(kind)
    ax = ft.plot_regions(model, X, y, columns=["day", "tree"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "tree")
    assert [tick.get_text() for tick in ax.get_yticklabels()][:2] == ["missing", "ash"]
    assert ax.get_xticklabels()[0].get_text().startswith("20")
    assert ft.plot_pruning(model, X, y).lines[0].get_xdata()[0] <= model.get_n_leaves()
    widths = [bar.get_width() for bar in ft.plot_importances(model, max_columns=1).patches]
    assert widths == [model.feature_importances_.max()]


@pytest.mark.parametrize("kind", [ft.RandomForestClassifier, ft.HistGradientBoostingClassifier])
def test_plots_and_the_notebook_view_of_many_trees(kind):
    model = small(kind).fit(X, LABELS)
    legend = ft.plot_regions(model, X, LABELS).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list(model.classes_)
    first = X.columns[model.feature_importances_.argmax()]
    assert ft.plot_importances(model).get_yticklabels()[0].get_text() == first
    assert f"{first} <span" in model._repr_html_()


def test_the_pruning_plot_marks_the_choice():
    model = ft.DecisionTreeRegressor(ccp_alpha="cv").fit(X, VALUES)
    training, validated, choice = ft.plot_pruning(model).lines
    assert_allclose(training.get_ydata(), model.cv_results_["train_loss"])
    assert_allclose(validated.get_ydata(), model.cv_results_["test_loss"])
    assert choice.get_xdata()[0] == model.get_n_leaves()


def test_awkward_names_stay_text_in_plots():
    model, frame, y = awkward()
    for draw in (ft.plot_tree, ft.plot_importances, lambda m: ft.plot_regions(m, frame, y)):
        draw(model)
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pyplot.savefig(file := io.BytesIO(), format="svg")
        texts = ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text")
        shown = "".join(text.text or "" for text in texts).replace(" ", "")
        assert all(name.replace(" ", "") in shown for name in SHOWN)


def test_the_notebook_view_is_short_and_keeps_names_as_text():
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(awkward()[0]._repr_html_())
    assert tags == {"div", "code", "span", "details", "summary"}
    assert all(name in "".join(texts) for name in SHOWN)
    assert ft.DecisionTreeClassifier()._repr_html_() is None


def test_without_matplotlib_the_error_says_what_to_install():
    printed = run_python(
        "import sys; sys.modules['matplotlib'] = None\n"
        "import fasttree\n"
        "try: fasttree.plot_tree(fasttree.ID3Classifier().fit([[0], [1]], [0, 1]))\n"
        "except ImportError as error: print(error)"
    )
    assert "pip install matplotlib" in printed


def test_the_same_rows_give_the_same_pruning_curve_under_class_weights():
    model = ft.DecisionTreeClassifier(max_depth=4, class_weight={"large": 10}).fit(X, LABELS)
    training, held_out, _ = ft.plot_pruning(model, X, LABELS).lines
    assert_allclose(training.get_ydata(), held_out.get_ydata())


def test_the_held_out_curve_of_c45_starts_at_its_score():
    model, y = fitted("c45")
    held_out = ft.plot_pruning(model, with_missing_values(), y[:150]).lines[1]
    assert held_out.get_ydata()[0] == pytest.approx(1 - model.score(with_missing_values(), y[:150]))


def test_importances_with_names_are_matched_by_them():
    model, _ = fitted("classes")
    ax = ft.plot_importances(model, pd.Series(model.feature_importances_, X.columns).sort_values())
    assert ax.get_yticklabels()[0].get_text() == X.columns[model.feature_importances_.argmax()]
