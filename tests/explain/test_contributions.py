"""`shap_explanation` in shap's plots, and the contributions of `explain`."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shown_models import LABELS, VALUES, X, every_tree, fitted, with_missing_values

import fasttree as ft

ROWS = with_missing_values()[:60]
CLASSIFIERS = [
    (ft.DecisionTreeClassifier(max_depth=5), LABELS),
    (ft.RandomForestClassifier(5, random_state=0, decision_threshold=0.3), VALUES > 10),
    (ft.HistGradientBoostingClassifier(max_iter=5), VALUES > 10),
    (ft.HistGradientBoostingClassifier(max_iter=5), LABELS),
]


@pytest.fixture
def shap():
    return pytest.importorskip("shap")


def scores(model, rows):
    """Return what each class's contributions add up to."""
    found = getattr(model, "decision_function", model.predict_proba)(rows)
    return np.c_[-found, found] if found.ndim == 1 else found


@pytest.mark.parametrize(("model", "y"), CLASSIFIERS)
def test_contributions_add_up_to_the_target_class_in_every_row(shap, model, y):
    model.fit(X, y)
    assert_array_equal(ft.shap_explanation(model, ROWS).values, ft.shap_values(model, ROWS)[0])
    for label, expected in zip(model.classes_, scores(model, ROWS).T, strict=True):
        found = ft.shap_explanation(model, ROWS, target_class=label)
        assert_allclose(found.values.sum(axis=1) + found.base_values, expected, atol=1e-12)
        explained = ft.explain(model, ROWS, target_class=label)
        amounts = [[each.contributions.get(name, 0) for name in X] for each in explained]
        assert_allclose(amounts, found.values, atol=1e-12)
        assert [each.prediction for each in explained] == model.predict(ROWS).tolist()
        assert f" of {label} is " in explained[0].text
    for function in (ft.explain, ft.shap_explanation):
        with pytest.raises(ValueError, match="not a class of the model"):
            function(model, ROWS, target_class="other")


@every_tree
def test_a_trees_contributions_are_those_of_its_prediction(kind):
    model = fitted(kind)[0]
    explained = ft.explain(model, ROWS)
    amounts = [[each.contributions.get(name, 0) for name in X] for each in explained]
    if kind == "oblique":
        assert not np.any(amounts)
        return
    values, labels = ft.shap_values(model, ROWS)[0], model.predict(ROWS)
    if kind == "outputs":
        values = values[0][range(len(ROWS)), :, np.searchsorted(model.classes_[0], labels[:, 0])]
    elif values.ndim == 3:
        values = values[range(len(ROWS)), :, np.searchsorted(model.classes_, labels)]
    assert_allclose(amounts, values, atol=1e-12)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("kind", ["values", "classes"])
def test_shaps_plots_show_features_and_categories_by_name(shap, kind):
    found = ft.shap_explanation(fitted(kind)[0], ROWS)
    found = found[:, :, "large"] if kind == "classes" else found
    assert_array_equal(found[:, "size"].data, ROWS["size"])
    for plot in (shap.plots.beeswarm, shap.plots.bar):
        plt.figure()
        assert set(ticks(plot(found, show=False).yaxis)) == set(X)
    plt.figure()
    shap.plots.waterfall(found[int(np.argmax(ROWS["tree"] == "oak"))], show=False)
    assert "oak = tree" in ticks(plt.gcf().axes[0].yaxis)
    ax = shap.plots.scatter(found[:, "tree"], color=found, show=False)
    assert set(ticks(ax.xaxis)) == {*ROWS["tree"].dropna(), "missing"}
    for name in ("size", "day"):
        ax = shap.plots.scatter(found[:, name], color=found[:, "tree"], show=False)
        ax.figure.canvas.draw()
        assert ax.get_xlabel() == name


def test_several_outputs_get_an_explanation_each(shap):
    model = fitted("outputs")[0]
    found = ft.shap_explanation(model, ROWS, target_class=[each[1] for each in model.classes_])
    for each, shares in zip(found, model.predict_proba(ROWS), strict=True):
        assert_allclose(each.values.sum(axis=1) + each.base_values, shares[:, 1], atol=1e-12)
