"""The boosters' penalties, subsamples, losses, offsets, groups and callbacks."""

import io

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from boosted_tables import booster, every_loss, few_values, raw_of, table
from numpy.testing import assert_allclose, assert_array_equal
from prometheus_client import CollectorRegistry
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.metrics import mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from support import EAGER_THREADS, assert_identical, tuned

import fasttree
from fasttree._core.train.growing import load_engine
from fasttree._inputs.folds import hold_out_groups
from fasttree.monitor import instrument

SMALL = {"max_iter": 6, "max_leaf_nodes": 8}
LIGHTGBM_NAMES = {
    "l1_regularization": "lambda_l1",
    "l2_regularization": "lambda_l2",
    "min_hessian_leaf": "min_sum_hessian_in_leaf",
    "power": "tweedie_variance_power",
}


def lightgbm_raw(objective, X, y, weights, start, parameters):
    """Return the raw predictions of the same model in LightGBM, which sums float32 derivatives."""
    settings = {LIGHTGBM_NAMES[name]: value for name, value in parameters.items()}
    settings |= {"objective": objective, "num_leaves": 8, "verbose": -1, "num_threads": 1}
    rows = lightgbm.Dataset(X, y, weight=weights, init_score=start)
    return start + lightgbm.train(settings, rows, 6).predict(X, raw_score=True)


def reloaded(model):
    fasttree.save(model, file := io.BytesIO())
    return fasttree.load(io.BytesIO(file.getvalue()))


def squared_error(y, raw):
    return raw - y, np.ones(len(y))


def log_loss(y, raw):
    shares = expit(raw) if raw.ndim == 1 else softmax(raw, axis=1)
    return shares - (y if raw.ndim == 1 else np.eye(3)[y]), shares * (1 - shares)


@pytest.mark.parametrize(
    ("loss", "objective", "parameters"),
    [
        ("squared_error", "l2", {"l1_regularization": 40.0}),
        ("squared_error", "l2", {"min_hessian_leaf": 600.0}),
        ("binary", "binary", {"l1_regularization": 10.0, "l2_regularization": 20.0}),
        ("binary", "binary", {"min_hessian_leaf": 120.0}),
        ("tweedie", "tweedie", {"power": 1.3}),
        ("tweedie", "tweedie", {"power": 1.8, "l1_regularization": 5.0}),
    ],
    ids=str,
)
@pytest.mark.parametrize("has_offset", [False, True])
def test_the_model_is_that_of_lightgbm(loss, objective, parameters, has_offset):
    X, y, weights = few_values(loss)
    offset = np.sin(np.arange(len(y))) / 2 * has_offset
    ours = booster(loss, **SMALL, **parameters).fit(X, y, weights, offset=offset)
    raw = ours._raw(X, offset)[:, 0]
    start = ours._boosted.start + offset
    assert_allclose(raw, lightgbm_raw(objective, X, y, weights, start, parameters), atol=1e-5)
    plain = booster(loss, **SMALL).fit(X, y, weights, offset=offset)
    assert np.abs(raw - plain._raw(X, offset)[:, 0]).max() > 1e-3


def test_huber_loss_is_that_of_scikit_learn():
    """scikit-learn takes the lower of two middle residuals. With these weights there is one."""
    X, y, weights = few_values("huber")
    X, y = np.nan_to_num(X), y + 50 * (np.arange(len(y)) % 25 == 0)
    limits = {"max_leaf_nodes": 8, "max_depth": 8, "min_samples_leaf": 20, "alpha": 0.8}
    ours = booster("huber", max_iter=6, **limits).fit(X, y, weights)
    theirs = sklearn.ensemble.GradientBoostingRegressor(loss="huber", n_estimators=6, **limits)
    assert_allclose(ours.predict(X), theirs.fit(X, y, weights).predict(X), atol=1e-9)


def test_huber_loss_learns_targets_that_are_mostly_zero():
    x = np.arange(1000)[:, np.newaxis] // 10
    y = 10.0 * (x[:, 0] >= 95)
    assert_allclose(booster("huber").fit(x, y).predict(x), y, atol=0.01)


@pytest.mark.parametrize("power", [1, 1.4, 2])
def test_the_tweedie_score_is_half_the_deviance(power):
    X, y = table("tweedie")
    model = booster("tweedie", power=power, max_iter=4).fit(X, y, X_val=X, y_val=y)
    deviances = [mean_tweedie_deviance(y, each, power=power) for each in model.staged_predict(X)]
    assert_allclose(-2 * np.diff(model.validation_score_[1:]), np.diff(deviances))


def test_the_exponential_of_training_is_accurate():
    values = np.random.default_rng(0).normal(size=9999) * np.logspace(-9, 2.3, 9999)
    load_engine().exponentiate(found := np.append(values, [0, -1e9, 1e9]))
    assert_allclose(found, np.exp([*values, 0, -700, 700]), rtol=1e-15)


@every_loss
def test_a_subsample_draws_other_rows_in_each_round(loss):
    X, y = table(loss)
    weights = np.arange(len(y)) % 3 > 0
    model = booster(loss, subsample=0.4, max_iter=3, random_state=0, n_jobs=1).fit(X, y, weights)
    assert {each.tree_.n_node_samples[0] for each in model.estimators_.flat} == {800}
    with tuned(**EAGER_THREADS):
        assert_identical(model, clone(model).set_params(n_jobs=3).fit(X, y, weights))
    other = clone(model).set_params(random_state=1).fit(X, y, weights)
    assert not np.allclose(raw_of(model, X), raw_of(other, X))


def test_a_subsample_is_uniform_and_updates_the_rows_that_it_leaves_out():
    y = np.eye(12)[0]
    means = [
        booster("squared_error", subsample=0.25, max_iter=1, learning_rate=1.0, random_state=seed)
        .fit(np.zeros((12, 1)), np.roll(y, -(seed % 2)))
        .predict([[0]])
        for seed in range(400)
    ]
    assert np.mean(np.isclose(means, 1 / 3)) == pytest.approx(0.25, abs=0.07)
    X, y = table("squared_error")
    model = booster("squared_error", subsample=0.3, max_iter=9).fit(X, y, X_val=X, y_val=y)
    assert_allclose(model.train_score_, model.validation_score_)


@pytest.mark.parametrize(
    ("loss", "function"),
    [("squared_error", squared_error), ("binary", log_loss), ("multiclass", log_loss)],
)
def test_a_loss_function_gives_the_model_of_the_same_named_loss(loss, function):
    X, y, weights = few_values(loss, 40_000)
    named = booster(loss, early_stopping=False, **SMALL).fit(X, y, weights)
    start = np.tile(named._boosted.start, (len(y), 1))
    custom = booster(loss, **SMALL).set_params(loss=function).fit(X, y, weights, offset=start)
    method = "predict_proba" if function is log_loss else "predict"
    for model in (custom, reloaded(custom)):
        assert_allclose(getattr(model, method)(X, start), getattr(named, method)(X), atol=1e-9)


def test_a_model_saves_and_exports_without_its_loss_function():
    X, y, _ = few_values("squared_error")
    model = booster("squared_error", early_stopping=True, scoring="r2", **SMALL)
    loaded = reloaded(model.set_params(loss=lambda y, raw: squared_error(y, raw)).fit(X, y))
    assert_allclose(fasttree.to_sklearn(loaded).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="does not hold its loss function"):
        loaded.fit(X, y)


def test_an_offset_of_log_exposure_fits_the_rate():
    X, rate, exposure = few_values("poisson")
    counts = booster("poisson", **SMALL).fit(X, rate * exposure, offset=np.log(exposure))
    expected = booster("poisson", **SMALL).fit(X, rate, exposure).predict(X)
    assert_allclose(counts.predict(X, offset=0), expected)
    assert_allclose(counts.predict(X, np.log(exposure)), expected * exposure)


@every_loss
def test_a_constant_offset_changes_no_prediction(loss):
    X, y, _ = few_values(loss)
    offset = np.tile([0.5, -2, 1] if loss == "multiclass" else 1.5, (len(y), 1)).squeeze()
    plain = booster(loss, early_stopping=True, **SMALL).fit(X, y)
    moved = clone(plain).fit(X, y, offset=offset)
    method = "predict_proba" if hasattr(plain, "classes_") else "predict"
    if loss not in ("quantile", "absolute_error"):  # whose gradients jump with the last bit
        assert_allclose(getattr(moved, method)(X, offset), getattr(plain, method)(X), atol=1e-7)
    assert_allclose(moved.validation_score_, plain.validation_score_, rtol=1e-2)


@pytest.mark.parametrize("loss", ["binary", "multiclass", "tweedie"])
def test_every_prediction_takes_the_offset_and_needs_it(loss):
    X, y, _ = few_values(loss)
    offset = np.random.default_rng(0).normal(size=(len(y), 3) if loss == "multiclass" else len(y))
    arguments = {"offset": offset, "X_val": X, "y_val": y, "offset_val": offset}
    model = reloaded(booster(loss, scoring=None, **SMALL).fit(X, y, **arguments))
    assert model.validation_score_[model.n_iter_] == pytest.approx(model.score(X, y, None, offset))
    for name in ("predict", "predict_proba", "decision_function"):
        if not hasattr(model, name):
            continue
        expected = getattr(model, name)(X, offset)
        assert not np.allclose(expected, getattr(model, name)(X, 0))
        assert_allclose([*getattr(model, f"staged_{name}")(X, offset)][-1], expected)
        if one := getattr(model, f"{name}_one", None):
            assert_allclose(one(X[5], offset[5]), expected[5])
    for name in dir(model):
        if name.startswith(("predict", "staged", "decision_function")):
            with pytest.raises(ValueError, match="fitted with an offset"):
                getattr(model, name)(X[0] if name.endswith("_one") else X)


def test_an_exposure_in_place_of_its_logarithm_is_refused():
    with pytest.raises(ValueError, match=r"from 30 to 3650.*np\.log\(exposure\)"):
        booster("poisson").fit([[0], [1]], [1, 2], offset=[30, 3650])


@pytest.mark.parametrize("n_rounds", [2, 9], ids=["in the last round", "earlier"])
def test_a_fit_that_diverges_is_refused(n_rounds):
    for model in (
        booster("squared_error", max_iter=n_rounds, min_samples_leaf=1),
        fasttree.GradientBoostingRegressor(n_estimators=n_rounds),
    ):
        with pytest.raises(ValueError, match="Lower learning_rate"):
            model.set_params(learning_rate=1e200).fit([[0], [1]], [0, 1])


def test_exports_and_explanations_say_that_they_are_before_the_offset():
    X, y, exposure = few_values("tweedie")
    model = booster("tweedie", **SMALL).fit(X, y, offset=np.log(exposure))
    for export in (fasttree.export_c, fasttree.export_onnx, fasttree.export_treelite):
        with pytest.warns(UserWarning, match="before the offset"):
            export(model)
    with pytest.warns(UserWarning, match="before the offset"):
        assert_allclose(fasttree.to_sklearn(model).predict(X), model.predict(X, 0))
    with pytest.warns(UserWarning, match="before the offset"):
        values, expected = fasttree.shap_values(model, X[:5])
    assert_allclose(np.exp(values.sum(axis=1) + expected), model.predict(X[:5], 0))
    assert fasttree.explain(model, X[0])[0].text.startswith("Before the offset: ")


def test_a_search_over_a_pipeline_routes_the_offset():
    X, rate, exposure = few_values("poisson")
    y, offset = rate * exposure, np.log(exposure)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", booster("poisson"))])
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"model__max_iter": [1, 9]}, cv=2).fit(X, y, offset=offset)
        predicted = search.best_estimator_.predict(X, offset=offset)
    expected = booster("poisson", max_iter=9).fit(X, y, offset=offset).predict(X, offset)
    assert_allclose(predicted, expected)


def test_a_loss_function_may_reach_zero():
    def hinge(y, raw):
        shortfall = np.maximum(1 - (2 * y - 1) * raw, 0)
        return (1 - 2 * y) * shortfall, shortfall > 0

    X = np.arange(100)[:, np.newaxis]
    model = booster("binary", learning_rate=1.0).set_params(loss=hinge).fit(X, X[:, 0] > 49)
    assert_allclose(model.decision_function([[0], [99]]), [-1, 1])


def test_validation_counts_may_all_be_zero():
    X, y = table("poisson")
    assert booster("poisson").fit(X, y, X_val=X, y_val=0 * y).validation_score_[0] < 0


def test_a_monitored_model_takes_the_offset():
    X, y, exposure = few_values("poisson")
    model = booster("poisson", **SMALL).fit(X, y, offset=(offset := np.log(exposure)))
    monitored = instrument(model, registry=CollectorRegistry())
    assert_array_equal(monitored.predict(X, offset=offset), model.predict(X, offset))
    assert monitored.predict_one(X[0], 2.0) == model.predict_one(X[0], 2.0)


def test_whole_groups_are_held_out():
    """Each group has its own level, which only a leak would let the validation rows know."""
    rng = np.random.default_rng(0)
    group = np.arange(3000) // 30
    X, y = rng.normal(size=(100, 2))[group], rng.normal(size=100)[group]
    model = booster("squared_error", early_stopping=True)
    leaked = model.fit(X, y).validation_score_
    honest = model.fit(X, y, groups=pd.Series(group).astype(str)).validation_score_
    assert leaked.max() > leaked[0] / 10
    assert honest.max() < honest[0] / 2
    assert model.estimators_[0, 0].tree_.n_node_samples[0] == 2700


@pytest.mark.parametrize("seed", range(20))
def test_held_out_groups_leave_every_class_and_are_not_huge(seed):
    groups = np.maximum(np.arange(1000) // 10, 50)
    labels = (groups == 60) + 2 * (groups == 70)
    rows = hold_out_groups(100, groups, labels, None, seed)
    assert len(rows) == 100
    assert not np.isin(np.delete(groups, rows), groups[rows]).any()
    assert not labels[rows].any()


def test_a_callback_sees_each_round_and_can_stop():
    X, y = table("binary")
    calls = []
    model = booster("binary", max_iter=9)
    model.fit(X, y, X_val=X, y_val=y, callback=lambda *call: calls.append(call) or call[0] == 4)
    assert calls == list(enumerate(model.validation_score_))[1:]
    assert model.n_iter_ == 4
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, callback=lambda number, score: score is None and 1 / (number - 2) > 0)
    assert model.n_iter_ == 4


def test_a_validation_set_without_early_stopping_records_a_curve():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    X, y = X[:, :5], X[:, 0] + 2 * X[:, 5]
    model = booster("squared_error", early_stopping=False, max_iter=60)
    model = reloaded(model.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2]))
    errors = [mean_squared_error(y[1::2], stage) for stage in model.staged_predict(X[1::2])]
    assert_allclose(-2 * model.validation_score_[1:], errors)
    assert model.best_iteration_ == np.argmin(errors) + 1 < model.n_iter_ == 60
    assert model.truncate(3).best_iteration_ == 3


@pytest.mark.parametrize("loss", ["multiclass", "gamma"])
def test_truncating_gives_the_model_of_fewer_rounds(loss):
    X, y = table(loss)
    model = booster(loss, early_stopping=False, **SMALL).fit(X, y, X_val=X, y_val=y)
    cut, short = model.truncate(2), clone(model).set_params(max_iter=2).fit(X, y, X_val=X, y_val=y)
    assert_identical(cut, short)
    assert_array_equal(cut.validation_score_, short.validation_score_)
    assert (cut.get_params(), model.n_iter_) == (short.get_params(), 6)
    for bad in (0, 7, 2.0):
        with pytest.raises(ValueError, match="n_iter must be"):
            model.truncate(bad)


@pytest.mark.parametrize("loss", ["multiclass", "squared_error"])
def test_the_trees_add_up_to_the_model_and_can_be_printed(loss):
    X, y = table(loss)
    X = pd.DataFrame(X[:, :4], columns=list("abcd")).astype({"d": "category"})
    model = booster(loss, **SMALL).fit(X, y)
    by_tree = np.array([[tree.predict(X) for tree in trees] for trees in model.estimators_])
    assert_allclose(
        model._boosted.start + by_tree.sum(axis=0).T, raw_of(model, X).reshape(3000, -1)
    )
    leaves = np.array([[tree.apply(X) for tree in trees] for trees in model.estimators_])
    assert_array_equal(model.apply(X), leaves.transpose(2, 0, 1).squeeze())
    assert "|--- a <=" in fasttree.export_text(model.estimators_[0, 0])


def test_a_model_of_one_class_predicts_it_at_any_offset():
    model = fasttree.HistGradientBoostingClassifier(**SMALL).fit([[0], [1]], ["a", "a"], offset=0)
    assert model.predict([[0], [1]], offset=[-1, 1]).tolist() == ["a", "a"]
