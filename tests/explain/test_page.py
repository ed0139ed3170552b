"""The tree of `export_html`, its details and typed rows, in a real browser."""

import re

import decided_models
import numpy as np
import pandas as pd
import pytest
from browser import Keys
from deep_tree import DEEP, NOISY
from shown_models import (
    AWKWARD,
    KINDS,
    LABELS,
    SHOWN,
    X,
    awkward,
    fitted,
    with_missing_values,
)
from sklearn.model_selection import FixedThresholdClassifier
from support import cases

import fasttree as ft
from fasttree._explain.rows import read_rows


def test_the_page_asks_for_nothing_from_outside():
    html = ft.export_html(fitted("classes")[0], X, LABELS)
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", html)
    assert "default-src 'none'" in html


@pytest.mark.parametrize("kind", cases(KINDS, long=["values", "shrunk", "random", "outputs"]))
def test_the_page_sends_rows_where_the_model_does(page, kind):
    (model, y), rows = fitted(kind), with_missing_values()
    page.show(model, X, y)
    names = page.run("return columns.map(column => column.name)")
    encoded = read_rows(model, rows)[:, X.columns.get_indexer(names)]
    script = "return arguments[0].map(row => nodes.id[leafOf(row.map(Number))])"
    assert page.run(script, encoded.astype(str).tolist()) == model.apply(rows).tolist()


def test_typing_a_row_highlights_its_path(page):
    model, row = fitted("classes")[0], X.iloc[7]
    page.show(model)
    assert not page.all("#map")[0].is_displayed()
    for name in page.each("#row label", "each.title"):
        page.type(name, str(row[name]))
    path = model.decision_path(X[7:8]).indices
    assert page.text("#answer").endswith(f"{model.predict_one(row)}, from leaf {path[-1]}")
    assert int(page.all(".node.on-path")[-1].get_attribute("data-node")) == path[-1]
    page.all("#row input")[0].send_keys("x")
    assert page.text("#answer").startswith("Cannot read")
    page.click("#clear")
    assert not page.all(".node.on-path")


@pytest.mark.parametrize("is_ordered", [False, True])
def test_any_other_category_goes_where_the_unnamed_ones_do(page, is_ordered):
    frame = pd.DataFrame({"shop": [f"shop {n % 50:02}" for n in range(1000)], "x": 0.0})
    y = frame["shop"] == "shop 49"
    frame["shop"] = pd.Categorical(frame["shop"], ordered=is_ordered)
    model = ft.DecisionTreeClassifier().fit(frame, y)
    page.show(model, frame, y)
    choices = [option.text for option in page.all("#row option")]
    assert choices == ["", *["shop 48"] * is_ordered, "shop 49", "any other"]
    assert [text for _, text in page.run("return content.map.axes[0].ticks")] == choices[1:]
    page.all("#row select")[0].send_keys("any other")
    assert page.text("#answer").endswith(f"False, from leaf {model.apply(frame)[0]}")


def test_the_keyboard_walks_and_folds_a_large_tree(page):
    rows = np.random.default_rng(0).normal(size=(6000, 4))
    model = ft.DecisionTreeRegressor().fit(rows, rows.sum(axis=1))
    page.show(model, rows, rows.sum(axis=1))
    tree = page.all("#tree")[0]
    tree.send_keys("*", Keys.END)
    assert page.text("#details").startswith(f"Leaf {model.tree_.node_count - 1}: ")
    assert page.all(f"#{tree.get_attribute('aria-activedescendant')}")[0].is_displayed()
    assert len(page.all(".node")) < 60 < 10_000 < model.tree_.node_count
    tree.send_keys(Keys.HOME, Keys.ARROW_RIGHT, Keys.ARROW_LEFT, Keys.ARROW_DOWN)
    assert page.text("#details").startswith(f"Node {model.tree_.right[0]}: ")
    assert page.all("#tree-1")[0].get_attribute("aria-expanded") == "false"


def test_awkward_names_stay_text(page):
    page.show(*awkward(), title=f"</title>{AWKWARD[1]}{{}}")
    assert page.browser.title == page.text("h1") == f"</title>{AWKWARD[1]}{{}}"
    assert page.run("return [window.ran, document.scripts.length]") == [None, 2]
    assert sorted(item.text for item in page.all("#legend li")) == sorted(SHOWN)
    assert all(name in page.text("#tree") for name in SHOWN)
    page.click("#show-leaves")
    assert all(name in page.text("#leaf-rows") for name in SHOWN)
    assert page.run("return document.scripts.length") == 2


@pytest.mark.parametrize("kind", ["tree", "c45"])
def test_the_page_scores_and_predicts_by_the_decision_rule(page, kind):
    rows, plain = decided_models.X, decided_models.plain
    wrapper = FixedThresholdClassifier(plain(kind, 2), threshold=0.85, pos_label="no")
    costly = plain(kind, 3).with_decision(cost_matrix=decided_models.COSTS)
    for model, y in ((wrapper, decided_models.TWO), (costly, decided_models.THREE)):
        page.show(model, rows, y, X_val=rows[:90], y_val=y[:90])
        size = getattr(model, "estimator", model).get_n_leaves()
        accuracies = 100 * model.score(rows, y), 100 * model.score(rows[:90], y[:90])
        assert [size, *accuracies] == page.scores()
        assert "decision: " in page.text("#legend")
        encoded = rows[page.run("return columns.map(column => column.name)")].to_numpy()
        script = (
            "return arguments[0].map(row => chooseClass(meanValue(arrivalsOf(row.map(Number)))))"
        )
        found = page.run(script, encoded.astype(str).tolist())
        assert model.classes_[found].tolist() == model.predict(rows).tolist()
    true, predicted = costly.classes_.searchsorted([y[:90], costly.predict(rows[:90])])
    shown = float(re.findall(r"mean cost (\S+)", page.text("#figures"))[1])
    assert shown == pytest.approx(np.array(decided_models.COSTS)[true, predicted].mean(), 1e-3)
    assert "Held-out cost" in page.text("#curve-note")


def test_only_all_is_100_percent(page):
    rows, y = np.arange(7700).reshape(-1, 1) // 2, np.arange(7700) > 0
    page.show(ft.DecisionTreeClassifier().fit(rows, y))
    assert page.each("#figures b")[1] == "99.99%"
    assert page.each("#details .classes > span") == ["99.99% True", "0.01% False"]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_deep_leafs_conditions_can_be_read_in_full(page, width):
    page.resize(width)
    page.show(DEEP, *NOISY)
    leaf = int(DEEP.tree_.depths.argmax())
    page.run("select(arguments[0])", leaf)
    assert page.is_in_view(f"#tree-{leaf}", "#tree")
    assert page.text(f"#tree-{leaf} .id") == f"leaf {leaf}"
    assert not any(
        page.each("html, #tree, #details, .title", "each.scrollWidth > each.clientWidth")
    )
    assert min(page.each(".node .body", "each.clientWidth")) > 200
    steps = page.each("#details li")
    assert len(steps) == DEEP.get_depth() > 20
    assert steps[-1] == page.text(f"#tree-{leaf} .title")


def test_a_long_list_of_categories_is_whole_in_the_details(page):
    rows = pd.DataFrame({"shop": [f"shop {n % 200:03}" for n in range(4000)]})
    page.show(ft.DecisionTreeClassifier().fit(rows, np.arange(4000) % 2))
    page.click("#tree-1")
    assert len(set(re.findall(r"shop \d+", page.text("#details")))) == 100


def test_the_details_follow_a_typed_row_and_the_next_click_and_escape(page):
    page.show(DEEP, *NOISY)
    page.click("#tree-1")
    row = NOISY[0][:1].round().astype(int)
    for name in row:
        page.type(name, str(row.loc[0, name]))
    assert page.text("#details").startswith(f"Leaf {DEEP.apply(row)[0]}: ")
    page.run("document.getElementById('tree').scrollTop = 0")
    page.point_at("#tree", 200, 40, click=True)
    page.point_at("h1", 1, 1)
    assert page.text("#details").startswith("Node 1: ")
    page.slide("tree", Keys.ESCAPE)
    assert page.text("#details").startswith("All rows")


@pytest.mark.parametrize("kind", [ft.DecisionTreeClassifier, ft.C45Classifier])
def test_the_page_has_the_rules_of_export_rules(page, kind):
    model = kind().fit(X.drop(columns="town"), LABELS)
    page.show(model)
    shown = page.run("return state.tree.leaves.map(ruleOf)")
    expected = [rule["rule"].replace("<=", "\u2264") for rule in ft.export_rules(model)]
    assert shown == expected
