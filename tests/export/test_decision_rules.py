"""Exports of models with a decision rule, and of scikit-learn's threshold wrappers."""

import numpy as np
import pytest
from databases import open_database
from decided_models import COSTS, THREE, TWO, X, plain, unfitted
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runtimes import every_runtime, run_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from support import cases, param

import fasttree as ft

ROWS = X[:120]
ROW = int(ROWS.isna().any(axis=1).argmax())  # C4.5 divides this row among leaves


def deciders(kind):
    """Yield models whose rules have some of `ROWS` exactly at a tie, or one bit beside it."""
    two, three = plain(kind, 2), plain(kind, 3)
    no, yes = two.predict_proba(ROWS)[ROW]
    yield two.with_decision(decision_threshold=yes)
    yield two.with_decision(decision_threshold=np.nextafter(yes, 1))
    yield two.with_decision(cost_matrix=[[0, yes], [no, 0]])
    yield FixedThresholdClassifier(two, threshold=no, pos_label="no")
    yield three.with_decision(cost_matrix=COSTS)
    if kind == "booster":
        yield two.with_decision(decision_threshold=0)
        yield two.with_decision(cost_matrix=np.eye(2))
        yield unfitted(kind, learning_rate=150, max_iter=3, cost_matrix=COSTS).fit(X, THREE)
        yield unfitted("exact booster", loss="exponential", decision_threshold=0.2).fit(X, TWO)
    if kind == "forest":
        yield three.with_decision(cost_matrix=[[0, 0, 0], [-1, 0, 3], [2, 0, -1]])


some_kinds = pytest.mark.parametrize(
    "kind",
    ["c45", "forest", "booster", param("tree", long=True), param("exact booster", long=True)],
)


@some_kinds
def test_c_decides_as_the_model_does(compiled, kind):
    for model in deciders(kind):
        program, rows = compiled(model), np.ascontiguousarray(ROWS)
        assert_array_equal(model.classes_[program.predict(rows).astype(int)], model.predict(ROWS))
        probabilities = program.fill("predict_proba", rows, len(model.classes_))
        assert_allclose(probabilities, model.predict_proba(ROWS), rtol=1e-12, atol=1e-300)


@pytest.mark.covering(1)
@some_kinds
def test_sql_decides_as_the_model_does(database, kind):
    database.load(ROWS)
    for model in deciders(kind):
        found = database.select(ft.export_sql(model, dialect=database.dialect))
        assert found == model.predict(ROWS).tolist()


@every_runtime
@pytest.mark.parametrize("kind", ["tree", "forest", "booster", "exact booster"])
def test_onnx_decides_as_the_model_does(runtime, kind):
    for model in deciders(kind):
        assert_array_equal(run_onnx(runtime, model, ROWS.to_numpy())[0], model.predict(ROWS))


@every_runtime
def test_onnx_adds_boosted_trees_in_the_order_of_predict(runtime):
    model, rows = plain("booster", 2), ROWS[:12]
    for share in model.predict_proba(rows)[:, 1]:
        cut = model.with_decision(decision_threshold=share)
        assert_array_equal(run_onnx(runtime, cut, rows.to_numpy())[0], cut.predict(rows))


@pytest.mark.parametrize("kind", ["tree", "forest", "extra trees", "booster"])
def test_scikit_learn_gets_a_threshold_wrapper(kind):
    model = plain(kind, 2)
    for no, yes in model.predict_proba(ROWS[:8]):
        for cut in (
            model.with_decision(decision_threshold=yes),
            model.with_decision(decision_threshold=np.nextafter(yes, 1)),
            FixedThresholdClassifier(model, threshold=no, pos_label="no"),
        ):
            converted = ft.to_sklearn(cut)
            assert type(converted) is FixedThresholdClassifier
            assert_array_equal(converted.predict(ROWS), cut.predict(ROWS))


def test_targets_that_cannot_hold_a_rule_refuse():
    with pytest.raises(ft.ExportError, match="takes a cost matrix"):
        ft.to_sklearn(plain("forest", 3).with_decision(cost_matrix=COSTS))
    with pytest.raises(ft.ExportError, match="rounds its scores differently"):
        ft.to_sklearn(plain("exact booster", 2).with_decision(decision_threshold=0.2))
    with pytest.raises(ft.ExportError, match="gives only probabilities"):
        ft.export_treelite(plain("tree", 2).with_decision(decision_threshold=0.2))


def wrappers(kind):
    model = plain(kind, 2)
    scorer = make_scorer(f1_score, pos_label="no")
    yield FixedThresholdClassifier(unfitted(kind), threshold=0.2).fit(X, TWO)
    yield FixedThresholdClassifier(FrozenEstimator(model), threshold=0.2).fit(X, TWO)
    yield FrozenEstimator(FixedThresholdClassifier(model, threshold=1.5))
    yield FixedThresholdClassifier(model.with_decision(decision_threshold=0.1))
    yield TunedThresholdClassifierCV(unfitted(kind), cv=2).fit(X, TWO)
    yield TunedThresholdClassifierCV(model, scoring=scorer, cv="prefit", refit=False).fit(X, TWO)
    if hasattr(model, "decision_function"):
        raw, by_raw = model.decision_function(ROWS)[0], {"response_method": "decision_function"}
        yield FixedThresholdClassifier(model, **by_raw)
        yield FixedThresholdClassifier(model, threshold=raw, **by_raw)
        yield FixedThresholdClassifier(model, threshold=-raw, pos_label="no", **by_raw)
        yield TunedThresholdClassifierCV(model, scoring=scorer, cv=2, **by_raw).fit(X, TWO)


@pytest.mark.parametrize(
    "kind", cases(["tree", "forest", "booster", "exact booster"], long=["forest", "exact booster"])
)
def test_exports_and_explanations_take_threshold_wrappers(kind):
    with open_database("sqlite") as database:
        database.load(ROWS)
        for wrapper in wrappers(kind):
            expected = wrapper.predict(ROWS).tolist()
            assert database.select(ft.export_sql(wrapper)) == expected
            assert [each.prediction for each in ft.explain(wrapper, ROWS)] == expected
    assert plain(kind, 2)._decision is None


@pytest.mark.parametrize("function", [ft.export_sql, ft.export_c, ft.export_text, ft.export_rules])
def test_other_wrappers_are_refused_with_the_reason(function):
    tree = plain("tree", 2)
    calibrated = CalibratedClassifierCV(FrozenEstimator(tree)).fit(X, TWO)
    for model in (calibrated, FixedThresholdClassifier(calibrated)):
        with pytest.raises(TypeError, match="inner model's probabilities differ"):
            function(model)
    with pytest.raises(TypeError, match="give it the threshold"):
        function(FixedThresholdClassifier(make_pipeline(tree)))
    for wrapper, message in [
        (FixedThresholdClassifier(unfitted("tree")), "not fitted"),
        (TunedThresholdClassifierCV(tree), "not fitted"),
        (FixedThresholdClassifier(plain("tree", 3)), "two classes"),
        (FixedThresholdClassifier(tree, pos_label="maybe"), "pos_label"),
        (FixedThresholdClassifier(tree, threshold=np.nan), "NaN"),
        (FixedThresholdClassifier(tree, response_method="decision_function"), "lacks"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(wrapper)
