"""The sliders and the curve of `export_html`, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import Keys, scores_of
from deep_tree import DEEP, HELD_OUT, NOISY
from shown_models import LABELS, X, fitted, with_missing_values
from support import cases

import fasttree as ft


@pytest.mark.parametrize(
    "kind", cases(["classes", "values", "oblique", "surrogates", "id3"], long=["classes", "values"])
)
def test_the_alpha_slider_gives_the_scores_of_the_pruned_model(page, kind):
    model, y = fitted(kind)
    training, held_out = (X, y), (with_missing_values(), y[:150])
    page.show(model, *training, X_val=held_out[0], y_val=held_out[1])
    assert re.search("Training.*Held-out", page.text("#figures"), re.DOTALL)
    assert scores_of(model, training, held_out) == page.scores()
    before = page.picture()
    page.slide("alpha", Keys.END, *[Keys.ARROW_LEFT] * 2)
    pruned = model.prune(float(page.text("#alpha-shown")))
    assert scores_of(pruned, training, held_out) == page.scores()
    assert page.picture() != before


def test_the_depth_slider_gives_the_scores_of_a_shallower_fit(page):
    model, training, held_out = (
        ft.DecisionTreeClassifier(),
        (X[:300], LABELS[:300]),
        (X[300:], LABELS[300:]),
    )
    page.show(model.fit(*training), *held_out)
    page.slide("depth", Keys.HOME, *[Keys.ARROW_RIGHT] * 2)
    assert (
        scores_of(model.set_params(max_depth=2).fit(*training), training, held_out) == page.scores()
    )
    assert len(page.all(".node")) == 7
    assert "Held-out" in page.text("#figures")
    page.show(model, X, LABELS)
    assert "Held-out" not in page.text("#figures")
    page.show(model, X[:100], LABELS[:100])
    assert "Held-out" not in page.text("#figures")


STEPS = """const slider = document.getElementById("alpha"), shown = [];
    for (let step = 1; step <= slider.max; step++) {
        slider.value = step;
        slider.dispatchEvent(new Event("input"));
        shown.push([document.querySelector("#call code").textContent, state.tree.leaves.length]);
    }
    return shown"""


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(max_depth=6),
        ft.DecisionTreeClassifier(max_depth=6, ccp_cost="error"),
        ft.DecisionTreeClassifier(ccp_alpha=0.004, shrinkage=20),
        ft.DecisionTreeClassifier(max_depth=5, forced_splits={"feature": "flag"}),
        ft.ID3Classifier(),
        fitted("edited")[0],
    ],
    ids=repr,
)
def test_the_call_at_each_step_gives_the_tree_that_is_shown(page, model):
    model = model if hasattr(model, "tree_") else model.fit(X, LABELS)
    page.show(model)
    calls, sizes = zip(*page.run(STEPS), strict=True)
    assert [eval(call, {"tree": model}).get_n_leaves() for call in calls] == list(sizes)
    assert sorted(set(sizes), reverse=True) == list(sizes)
    assert sizes[-1] == model.prune(1e9).get_n_leaves()
    assert max(map(len, calls)) <= len("tree.prune(0.00012345)")


def test_c45_is_not_given_a_call_that_it_lacks(page):
    page.show(fitted("c45")[0])
    page.slide("alpha", Keys.END)
    assert (page.text("#figures b"), page.text("#call")) == ("1", "A preview, as C4.5 has no alpha")


def test_no_slider_removes_a_forced_split(page):
    forced = {"feature": "flag", "left": {"feature": "count"}}
    page.show(ft.DecisionTreeClassifier(forced_splits=forced).fit(X, LABELS))
    page.slide("depth", Keys.HOME)
    assert (page.text("#depth-shown"), page.text("#figures b")) == ("2", "4")
    page.slide("alpha", Keys.END)
    assert page.text("#figures b") == "3"


def test_after_back_the_controls_agree_with_the_tree_and_the_map(page):
    def showing():
        controls = page.each("input, select", "each.value")
        return controls, page.text("header"), page.text("#answer"), page.picture()

    page.show(fitted("classes")[0], X, LABELS)
    at_first = showing()
    page.slide("alpha", *[Keys.ARROW_RIGHT] * 5)
    page.slide("depth", Keys.ARROW_LEFT)
    page.slide("across", Keys.END)
    page.type("size", "3")
    changed = showing()
    page.run("addEventListener('unload', () => {})")  # keeps the page out of the browser's cache
    page.browser.get("about:blank")
    page.browser.back()
    assert showing() in (at_first, changed)


def test_the_curve_marks_the_best_size_and_a_click_chooses_one(page):
    page.show(DEEP, *NOISY, X_val=HELD_OUT[0], y_val=HELD_OUT[1])
    path = DEEP.cost_complexity_pruning_path(*NOISY).ccp_alphas
    trees = [DEEP.prune(alpha) for alpha in path[::-1]]
    best = max(trees, key=lambda tree: tree.score(*HELD_OUT))
    assert page.text("#best").endswith(f" with {best.get_n_leaves()} leaves")
    page.click("#best")
    assert scores_of(best, NOISY, HELD_OUT) == page.scores()
    page.point_at("#curve", page.run("return curve.xOf(1)"), 50, click=True)
    assert scores_of(trees[0], NOISY, HELD_OUT) == page.scores()
    sizes = np.array(page.run("return curve.sizes"))
    assert len(sizes) < 100 < len(trees)
    assert (sizes < 70).mean() > 0.25


def test_the_table_sorts_the_leaves_of_the_pruned_tree(page):
    model = ft.DecisionTreeClassifier(max_leaf_nodes=9).fit(*NOISY)
    page.show(model, target_class="defaults")
    page.click("#show-leaves")
    page.slide("alpha", Keys.ARROW_RIGHT)
    pruned = model.prune(float(page.text("#alpha-shown")))
    rules = pd.DataFrame(ft.export_rules(pruned, target_class="defaults"))
    rows = [int(text.replace(",", "")) for text in page.each("#leaf-rows .rows")]
    assert rows == sorted(rules["support"], reverse=True)
    for is_ascending in (False, True):
        page.click("#leaf-headings .rate button")
        expected = rules.sort_values("probability", ascending=is_ascending)
        assert page.each("#leaf-rows .rate") == [f"{x:.1%}" for x in expected["probability"]]
        assert page.each("#leaf-rows .prediction") == expected["prediction"].tolist()
