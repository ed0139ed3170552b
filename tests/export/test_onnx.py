"""`export_onnx`, in ONNX's reference evaluator and in onnxruntime."""

import numpy as np
import pytest
from exported_models import SPREADING, boundary_rows, by_output, every_model, fitted
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runtimes import every_runtime, run_onnx
from shown_models import awkward
from support import mixed_table, trees_of

import fasttree as ft
from fasttree import ExportError, export_onnx


@every_model
@every_runtime
def test_onnx_gives_the_models_predictions(runtime, kind):
    model, frame = fitted(kind), boundary_rows(kind)
    if kind in (*SPREADING, "surrogates"):
        with pytest.raises(ExportError, match="ONNX has no way"):
            export_onnx(model)
        return
    found, expected = run_onnx(runtime, model, frame), model.predict(frame)
    if not hasattr(model, "classes_"):
        assert_allclose(found[0], expected, rtol=1e-12, strict=True)
        return
    assert_array_equal(np.column_stack(found[::2]), expected.reshape(len(frame), -1))
    for shares, own in zip(found[1::2], by_output(model, model.predict_proba(frame)), strict=True):
        assert_allclose(shares, own, rtol=1e-12)


@every_runtime
def test_onnx_takes_one_matrix_of_numbers_or_awkward_names(runtime):
    X, y = mixed_table("squared_error", 300)
    model = ft.DecisionTreeRegressor().fit(X, y)
    assert_array_equal(run_onnx(runtime, model, X)[0], y)
    model, frame, y = awkward()
    frame["prediction"], frame["number"] = 1.0, np.where(y == y[0], np.nan, np.arange(len(y)) % 3)
    model.set_params(categorical_features=list(frame)).fit(frame, y)
    assert_array_equal(run_onnx(runtime, model, frame)[0], y)


@every_runtime
@pytest.mark.parametrize(
    "model",
    [
        ft.HistGradientBoostingClassifier(max_iter=20),
        ft.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=100),
        ft.RandomForestClassifier(30, max_samples=3, random_state=0),
        ft.RandomForestClassifier(10, max_leaf_nodes=3, random_state=0),
    ],
    ids=repr,
)
def test_numeric_models_with_leaves_at_or_below_their_roots(runtime, model):
    X = np.random.default_rng(0).normal(size=(150, 3))
    model.fit(X, np.digitize(X[:, 0], [-0.5, 0.5]))
    assert any(tree.node_count == 1 or 1 in tree.depths[tree.leaves] for tree in trees_of(model))
    assert_allclose(run_onnx(runtime, model, X)[1], model.predict_proba(X), rtol=1e-12)
