"""The map of `export_html`, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from browser import webdriver
from deep_tree import NOISY
from shown_models import KINDS, LABELS, X, fitted
from sklearn.inspection import partial_dependence
from support import cases

import fasttree as ft


def test_hovering_links_the_tree_and_the_map(page):
    model = ft.DecisionTreeClassifier(max_depth=2).fit(X[["size", "count"]], LABELS)
    page.show(model, X, LABELS, show_rows=300)
    assert page.text("#map-note") == "Dots are 300 of 400 rows."
    before, mouse = page.picture(), webdriver.ActionChains(page.browser, duration=0)
    mouse.move_to_element(page.all(".node")[2]).perform()
    assert page.picture() != before
    assert page.text("#details").startswith("Leaf 2: ")
    mouse.move_to_element(page.all("#map")[0]).perform()
    assert len(page.all(".node.leaf.hovered")) == 1


CELLS = """const { axes: [across, up] } = map.grid;
    return up.values.flatMap((_, y) => across.values.map(
        (_, x) => [map.grid.rowAt(x, y).map(String), [...map.grid.valueAt(x, y)]]))"""


def map_cells(page):
    """Return the encoded row of each cell, with NaN for an averaged feature, and its value."""
    rows, values = zip(*page.run(CELLS), strict=True)
    frame = pd.DataFrame(rows, columns=page.run("return columns.map(column => column.name)"))
    return frame.replace("null", "nan").astype(float), np.array(values)


def test_the_map_opens_with_the_average_and_not_with_a_rare_typical_row(page):
    # Each of the two features is mostly 0, but hardly any row has 0 in both.
    pairs = np.repeat([[0, 0], [0, 1], [1, 0]], [40, 480, 480], axis=0)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(np.c_[rng.random((1000, 2)), pairs], columns=["x", "z", "a", "b"])
    y = np.where(pairs.any(axis=1), "poor", "rich")
    page.show(ft.DecisionTreeClassifier().fit(rows, y), rows, y, columns=["x", "z"])
    assert "average" in page.text("#map-note")
    point = page.map_point({"x": 0.2, "z": 0.2})
    page.point_at("#map", *point)
    assert "96% poor" in page.text("#map-point")
    red, _, blue = page.map_colour(*point)
    assert blue > red
    page.type("a", "0")
    page.type("b", "0")
    red, _, blue = page.map_colour(*point)
    assert blue < red


def test_the_average_is_scikit_learns_partial_dependence(page):
    rows = np.random.default_rng(0).integers(0, 9, (600, 4)).astype(float)
    y = rows[:, 0] * rows[:, 2] + rows[:, 1] * rows[:, 3]
    model = ft.DecisionTreeRegressor(min_samples_leaf=4).fit(rows, y)
    page.show(model, rows, columns=[0, 1])
    cells, values = map_cells(page)
    grid = {n: np.unique(cells[f"feature_{n}"]) for n in (0, 1)}
    expected = partial_dependence(ft.to_sklearn(model), rows, [0, 1], custom_values=grid)
    assert values[:, 0] == pytest.approx(expected["average"][0].T.ravel())


@pytest.mark.parametrize("kind", cases(KINDS, long=["classes", "random", "id3"]))
def test_the_map_of_a_typed_row_has_the_models_predictions(page, kind):
    model, y = fitted(kind)
    page.show(model, X, y, columns=["size", "tree"])
    averages = map_cells(page)[1]
    assert averages.sum(axis=1) == pytest.approx(
        1 if hasattr(model, "classes_") else averages[:, 0]
    )
    assert averages.min() >= min(model.tree_.value.min(), 0)
    page.type("size", "1000")  # beyond the axis
    cells, values = map_cells(page)
    expected = model._values_of(np.ascontiguousarray(cells.reindex(columns=X.columns)))[:, 0]
    assert values == pytest.approx(expected[:, : values.shape[1]])
    assert 1000 in cells["size"].tolist()


def test_the_marker_of_a_partly_typed_row_lies_on_its_answer(page):
    # `apply` sends a row without a stem to the heaviest branch, which the other two outweigh.
    rows = pd.DataFrame({"stem": np.repeat(list("abc"), [40, 30, 30]), "spot": ["x", "z"] * 50})
    rows["leaf"] = ["p", "p", "q", "q"] * 25
    y = np.where(rows["stem"] == "a", "blight", np.where(rows["spot"] == "x", "rot", "mildew"))
    page.show(ft.ID3Classifier().fit(rows, y), rows, y, columns=["spot", "leaf"])
    page.type("spot", "x")
    assert page.text("#answer").startswith("60% rot")
    x, y = page.run("return map.painter.pointOf(state.typed)")
    assert page.map_colour(x + 60, y) == page.map_colour(x, y)
    page.point_at("#map", x, y)
    assert "leaf missing: 60% rot" in page.text("#map-point")


def test_the_legend_shows_every_class_in_its_own_colour(page):
    rows = np.arange(19 * 4).reshape(-1, 2)
    y = [f"a disease of soybeans {n // 2}" for n in range(len(rows))]
    page.resize(390)
    page.show(ft.DecisionTreeClassifier().fit(rows, y))
    assert len(set(page.each("#legend .swatch", "each.style.background"))) == 19
    assert page.is_in_view("#legend li:last-child", "#legend")


def test_a_regression_has_a_scale_that_names_the_target(page):
    rows = np.arange(8).reshape(-1, 2)
    y = pd.Series([1000.0, 2000.0, 3000.0, 5000.0], name="price")
    page.show(ft.DecisionTreeRegressor().fit(rows, y), rows, y)
    assert page.text("#legend").split() == ["predicted", "price", "1,000", "3,000", "5,000"]
    assert "linear-gradient" in page.each("#legend .gradient", "each.style.background")[0]


def test_the_map_says_what_it_leaves_out_and_shows_it_when_typed(page):
    rows = pd.DataFrame({"shop": [f"shop {n % 30:02}" for n in range(300)], "x": range(300)})
    y = np.arange(300) % 30
    page.show(ft.DecisionTreeRegressor().fit(rows, y), rows, y)
    assert "6 rarer categories of shop" in page.text("#map-note")
    page.type("shop", "shop 29")
    assert "5 rarer categories of shop" in page.text("#map-note")


@pytest.mark.parametrize("box", ["#tree", "#leaf-rows"])
def test_pointing_at_the_map_brings_its_leaf_into_view(page, box):
    rows, y = NOISY[0].iloc[:, :2], NOISY[1]
    model = ft.DecisionTreeClassifier(max_leaf_nodes=150).fit(rows, y)
    page.show(model, rows, y)
    page.click("#show-tree" if box == "#tree" else "#show-leaves")
    at_first = page.each(f"{box} .line")
    for x, y in np.random.default_rng(0).integers((90, 20), (450, 280), (6, 2)).tolist():
        page.point_at("#map", x, y)
        point = page.run(
            """const positions = map.painter.positionsAt(arguments[0]);
            return map.grid.axes.map((axis, n) => axis.valueAt(positions[n]))""",
            {"offsetX": x, "offsetY": y},
        )
        leaf = model.apply(pd.DataFrame([point], columns=rows.columns))[0]
        assert page.each(".hovered", "each.id") == [f"{box[1:]}-{leaf}"]
        assert page.is_in_view(".hovered", box)
        assert page.text("#details").startswith(f"Leaf {leaf}: ")
    page.point_at("h1", 1, 1)
    assert page.each(f"{box} .line") == at_first


def test_target_class_labels_and_colours_by_its_rate(page):
    rows = pd.DataFrame({"late": np.repeat([0, 1], 100), "x": 0})
    y = np.where(np.arange(200) % 100 < np.repeat([9, 28], 100), "defaults", "pays")
    model = ft.DecisionTreeClassifier().fit(rows, y)
    page.show(model, rows, y, target_class="defaults")
    assert page.each(".leaf .answer") == ["9% defaults", "28% defaults"]
    assert page.text("#legend").split()[:5] == ["rate", "of", "defaults", "0%", "7%"]
    low, high = (page.map_colour(*page.map_point({"late": late, "x": 0.1})) for late in (0.1, 0.9))
    assert low[0] - low[2] > 20 < high[2] - high[0]  # orange for "pays", and blue
    page.type("late", "1")
    assert page.text("#answer") == "28% defaults, predicts pays, from leaf 2"
    page.show(ft.DecisionTreeClassifier(shrinkage=200).fit(rows, (y != "pays") * 1), target_class=1)
    assert page.each(".leaf .answer")[0] == "14% class 1, shrunk from 9%"
    with pytest.raises(ValueError, match="not a class"):
        ft.export_html(model, target_class="default")
    with pytest.raises(TypeError, match="title must be a string"):
        ft.export_html(model, title=3)
