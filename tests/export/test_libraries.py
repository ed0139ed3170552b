"""Exports to Treelite and scikit-learn, each run by that library."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from exported_models import SPREADING, boundary_rows, by_output, every_model, fitted
from fresh_python import run_python
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runtimes import run_onnx
from support import mixed_table

import fasttree as ft
from fasttree import ExportError, export_treelite, to_sklearn
from fasttree._explain.rows import read_rows


@every_model
def test_treelite_gives_the_models_predictions(kind):
    model, frame, gtil = fitted(kind), boundary_rows(kind), pytest.importorskip("treelite.gtil")
    if kind in (*SPREADING, "surrogates", "oblique", "oblique forest"):
        with pytest.raises(ExportError, match="Treelite has no way"):
            export_treelite(model)
        return
    rows = read_rows(model, frame)
    found = gtil.predict(export_treelite(model), rows)
    if not hasattr(model, "classes_"):
        assert_allclose(found.ravel(), model.predict(frame).ravel(), rtol=1e-12)
        return
    if kind == "boosted classes":  # Treelite's own softmax works in float32
        assert_allclose(found[:, 0], model.predict_proba(frame), rtol=1e-6)
        logits = gtil.predict(export_treelite(model), rows, pred_margin=True)
        assert_allclose(logits[:, 0], model.decision_function(frame), rtol=1e-12)
        return
    for output, own in enumerate(by_output(model, model.predict_proba(frame))):
        own = own[:, 1:] if kind == "boosted odds" else own
        assert_allclose(found[:, output, : own.shape[1]], own, rtol=1e-12)


@pytest.mark.parametrize(
    ("model", "criterion"),
    [
        (ft.DecisionTreeClassifier(ccp_alpha=0.005), "gini"),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), "absolute_error"),
        (ft.ExtraTreeClassifier(), "gini"),
        (ft.RandomForestClassifier(5), "gini"),
        (ft.ExtraTreesRegressor(5), "squared_error"),
        (ft.HistGradientBoostingClassifier(max_iter=5), "gini"),
        (ft.HistGradientBoostingRegressor("poisson", max_iter=5), "poisson"),
    ],
)
def test_scikit_learn_gives_the_models_predictions(model, criterion):
    X, y = mixed_table(criterion, 600)
    frame = pd.DataFrame(X[:, :10], dtype=np.float32).add_prefix("x")
    y = np.array(list("abcd"))[y] if criterion == "gini" else y
    model.set_params(random_state=0).fit(frame[:400], y[:400])
    converted = pickle.loads(pickle.dumps(to_sklearn(model)))
    assert type(converted).__name__ == type(model).__name__
    assert type(converted).__module__.startswith("sklearn.")
    frame[500:] = frame[500:].mask(np.random.default_rng(0).random((100, 10)) < 0.2)
    if criterion == "gini":
        assert_array_equal(converted.predict(frame), model.predict(frame))
        assert_allclose(converted.predict_proba(frame), model.predict_proba(frame), rtol=1e-12)
    else:
        assert_allclose(converted.predict(frame), model.predict(frame), rtol=1e-12)
    if hasattr(converted, "apply"):
        assert_array_equal(converted.apply(frame), model.apply(frame))
        assert_allclose(converted.feature_importances_, model.feature_importances_, atol=1e-9)
    if hasattr(model, "tree_"):
        assert sklearn.tree.export_text(converted).startswith("|--- feature_")


def test_scikit_learn_takes_several_outputs():
    X, y = mixed_table("gini", 200)
    X, y = X[:, :8].astype(np.float32), np.c_[y, y % 2]
    assert_array_equal(to_sklearn(ft.DecisionTreeClassifier().fit(X, y)).predict(X), y)


@pytest.mark.parametrize(
    "x", [1_800_000_000 + np.array([0, 10]), [1, np.nextafter(1, 2)], [1e-60, 2e-60], [1, 1e60]]
)
def test_splits_that_float32_cannot_tell_apart_are_refused(x):
    with pytest.raises(ExportError, match="float32"):
        to_sklearn(ft.DecisionTreeClassifier().fit(np.reshape(x, (2, 1)), [0, 1]))


def test_scikit_learn_is_refused_dates():
    with pytest.raises(ExportError, match="'day' holds dates"):
        to_sklearn(ft.DecisionTreeRegressor().fit(boundary_rows("values")[["day"]][:2], [0, 1]))


@pytest.mark.parametrize(
    ("function", "module", "package"),
    [
        ("export_onnx", "onnx", "onnx"),
        ("export_treelite", "treelite", "treelite"),
        ("to_sklearn", "sklearn", "scikit-learn"),
    ],
)
def test_an_absent_library_is_named_with_its_command(function, module, package):
    printed = run_python(
        f"import sys, fasttree; sys.modules[{module!r}] = None\n"
        f"try: fasttree.{function}(fasttree.DecisionTreeRegressor().fit([[0], [1]], [0, 1]))\n"
        "except ImportError as error: print(error)"
    )
    assert f"pip install {package}" in printed


@pytest.mark.parametrize("labels", [[1, 2], [False, True], [1.0, 4.0], ["1", "2"]])
def test_labels_that_are_held_as_objects_keep_their_type(labels):
    X, y = np.arange(2.0).reshape(2, 1), np.array(labels, object)
    weights = dict(zip(labels, [1, 3], strict=True))
    booster = ft.HistGradientBoostingClassifier(
        min_samples_leaf=1, class_weight=weights, random_state=np.random.default_rng(0)
    ).fit(X, y)
    for found in (run_onnx("reference", booster, X)[0], to_sklearn(booster).predict(X)):
        assert [(type(x), x) for x in found.tolist()] == [(type(x), x) for x in labels]


def test_scikit_learn_is_refused_a_booster_of_one_class():
    with pytest.raises(ExportError, match="two classes"):
        to_sklearn(ft.HistGradientBoostingClassifier().fit([[0], [1]], [0, 0]))


def test_random_cuts_are_refused_only_if_float32_is_too_coarse_for_the_feature():
    X = np.random.default_rng(0).uniform(-124, -114, (20_000, 1)).round(2)
    forest = ft.ExtraTreesRegressor(10, random_state=0)
    converted = to_sklearn(forest.fit(X, np.sin(X[:, 0])))
    assert_allclose(converted.predict(X), forest.predict(X))
    with pytest.raises(ExportError, match="float32"):
        to_sklearn(forest.fit(X + 1e9, np.sin(X[:, 0])))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("scale", "decimals"), [(1, 1), (1000, 2), (0.1, 6)])
@pytest.mark.parametrize("kind", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])
def test_scikit_learn_keeps_short_decimals_on_their_side(kind, scale, decimals, dtype):
    rng = np.random.default_rng(0)
    X = (scale * (5 + rng.normal(size=(6000, 3)) / max(scale, 1))).round(decimals).astype(dtype)
    forest = kind(10, random_state=0).fit(X[:1000], rng.normal(size=1000))
    assert_array_equal(to_sklearn(forest).apply(X), forest.apply(X))


@pytest.mark.parametrize("kind", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])
def test_scikit_learn_keeps_decimals_of_seven_digits_on_their_side(kind):
    rng = np.random.default_rng(0)
    X = (12345 + rng.normal(size=(2000, 2))).round(2)
    forest = kind(5, random_state=0).fit(X[:200], rng.normal(size=200))
    assert_array_equal(to_sklearn(forest).apply(X), forest.apply(X))


def test_scikit_learn_keeps_training_values_that_are_one_float32_apart_on_their_side():
    rng = np.random.default_rng(0)
    for low in rng.uniform(1, 2, 50).astype(np.float32):
        X = np.float64([[low], [low + 2 * np.spacing(low)]]) - [[0], [0.7 * np.spacing(low)]]
        X[0] -= 0.45 * np.spacing(low)
        assert_array_equal(
            to_sklearn(ft.DecisionTreeClassifier().fit(X, [0, 1])).predict(X), [0, 1]
        )


def test_an_old_scikit_learn_is_named(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "1.8.2")
    with pytest.raises(ImportError, match=r"needs scikit-learn 1\.9 or later, and this is 1\.8\.2"):
        to_sklearn(ft.DecisionTreeRegressor().fit([[0], [1]], [0, 1]))


@pytest.mark.parametrize("is_forced", [False, True])
def test_to_sklearn_keeps_a_row_on_a_given_threshold_left_or_refuses(is_forced):
    y, n_refused = [0, 0, 1], 0
    for threshold in [0.1, 0.3, *np.random.default_rng(0).random(12)]:
        X, split = np.array([[-1], [threshold], [2]]), {"feature": 0, "threshold": threshold}
        model = ft.DecisionTreeClassifier(forced_splits=split if is_forced else None).fit(X, y)
        model = model if is_forced else model.with_split(0, X, y, **split)
        try:
            assert_array_equal(to_sklearn(model).predict(X), y)
        except ExportError as error:
            assert threshold not in (0.1, 0.3)
            n_refused += "six significant digits" in str(error)
    assert 0 < n_refused < 12
