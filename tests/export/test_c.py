"""`export_c`, compiled and called."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest
from compiled_c import FLAGS
from exported_models import KINDS, boundary_rows, every_model, fitted
from numpy.testing import assert_allclose, assert_array_equal
from shown_models import AWKWARD, awkward

import fasttree as ft
from fasttree._export.c import branches

MINGW = "x86_64-w64-mingw32-gcc"


@every_model
@pytest.mark.parametrize("form", ["branches", "tables"])
def test_c_gives_the_models_predictions(compiled, monkeypatch, kind, form):
    monkeypatch.setattr(branches, "_MAX_NODES", 12 if form == "tables" else 10**6)
    model, frame = fitted(kind), boundary_rows(kind)
    program = compiled(model)
    rows, expected = program.encode(frame), model.predict(frame).reshape(len(frame), -1)
    outputs = program.fill("predict_outputs", rows, model.n_outputs_)
    assert_array_equal(program.predict(rows), outputs[:, 0])
    if not hasattr(model, "classes_"):
        assert_allclose(outputs, expected, rtol=1e-12)
        return
    width, shares = max(map(len, model._classes)), model.predict_proba(frame)
    found = np.split(
        program.fill("predict_proba", rows, width * model.n_outputs_), model.n_outputs_, 1
    )
    for output, classes in enumerate(model._classes):
        assert_array_equal(classes[outputs[:, output].astype(int)], expected[:, output])
        own = shares if model.n_outputs_ == 1 else shares[output]
        assert_allclose(found[output][:, : len(classes)], own, rtol=1e-12)


@pytest.mark.skipif(not shutil.which(MINGW), reason=f"{MINGW} is not installed")
@pytest.mark.parametrize("form", ["branches", "tables"])
def test_mingw_compiles_every_model_without_warnings(tmp_path, monkeypatch, form):
    """The models share one file, so that the compiler starts and reads its headers only once."""
    monkeypatch.setattr(branches, "_MAX_NODES", 12 if form == "tables" else 10**6)
    models = {kind: fitted(kind) for kind in KINDS}
    # An infinite threshold, which is written as a macro, separates missing values from all others.
    models["infinite"] = ft.DecisionTreeRegressor().fit([[1], [np.nan]], [0, 1])
    sources = [ft.export_c(model, re.sub(r"\W", "_", kind)) for kind, model in models.items()]
    assert "HUGE_VAL" in sources[-1]
    (tmp_path / "models.c").write_text("".join(sources), "ascii")
    result = subprocess.run(
        [MINGW, *FLAGS.split(), "-c", "models.c"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_awkward_names_stay_text(compiled):
    model, frame, y = awkward()
    frame.columns = [f"{name} */ ??/ $ \\" for name in frame]
    program = compiled(model.fit(frame, y), "my_model")
    assert_array_equal(model.classes_[program.predict(program.encode(frame)).astype(int)], y)
    for table, texts in (("columns", list(frame)), ("classes", sorted(AWKWARD))):
        strings = (ctypes.c_char_p * 4).in_dll(program.library, f"my_model_{table}")
        assert [each.decode() for each in strings] == texts
    with pytest.raises(ValueError, match="prefix"):
        ft.export_c(model, "a; b")


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (ft.DecisionTreeRegressor(), range(1200), np.arange(1200) % 2),
        (ft.DecisionTreeRegressor(), [np.nan, 1, 2, 8, 9], [5, 0, 0, 5, 5]),
        (ft.DecisionTreeRegressor(), [-np.inf, 7, np.inf, np.nan], [0, 1, 2, 3]),
        (ft.ExtraTreesRegressor(5), [1, 2, 3], [1.7e308, 1.7e308, 0]),
        (ft.ID3Classifier(), range(1200), np.arange(1200) % 2),
        (ft.C45Classifier(), [1, 2, np.nan], [0, 0, 0]),
    ],
)
def test_extremes(compiled, model, x, y):
    rows = np.array(x, float)[:, np.newaxis]
    assert_allclose(compiled(model.fit(rows, y)).predict(rows), y, rtol=1e-12)


@pytest.mark.parametrize("n_rounds", [1, 4, 13, 167])
def test_tables_hold_any_number_of_trees_of_any_size(compiled, monkeypatch, n_rounds):
    """With so large a penalty, the later trees have one leaf."""
    monkeypatch.setattr(branches, "_MAX_NODES", 1)
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = ft.HistGradientBoostingClassifier(
        max_iter=n_rounds, learning_rate=0.5, l1_regularization=5, min_samples_leaf=5
    ).fit(X, X.argmax(axis=1))
    assert n_rounds < 100 or min(tree.get_n_leaves() for tree in np.ravel(model.estimators_)) == 1
    X[::7, 0] = np.nan
    found = compiled(model).fill("predict_proba", X, 3)
    assert_allclose(found, model.predict_proba(X), rtol=1e-12)


@pytest.mark.parametrize("categories", [[3, "3"], [3, "3.0"], [True, "True"]])
def test_categories_that_are_spelled_alike_are_refused(categories):
    model = ft.DecisionTreeRegressor(categorical_features=[0]).fit(
        [[x] for x in categories], [0, 1]
    )
    with pytest.raises(ft.ExportError, match="cannot tell"):
        ft.export_c(model)


def test_fast_math_is_refused_by_the_compiler(compiled, monkeypatch, capfd):
    monkeypatch.setattr("compiled_c.FLAGS", f"{FLAGS} -ffast-math")
    with pytest.raises(subprocess.CalledProcessError):
        compiled(fitted("classes"))
    assert "without -ffast-math" in capfd.readouterr().err
