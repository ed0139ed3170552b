"""Gradient boosting, against scikit-learn's where bins play no part, and against itself."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from boosted_tables import (
    LOSSES,
    booster,
    every_loss,
    few_values,
    raw_of,
    sklearn_equivalent,
    table,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from support import EAGER_THREADS, INSTRUCTION_SETS, cases, saved, tuned
from threadpoolctl import threadpool_limits

from fasttree import HistGradientBoostingRegressor
from fasttree._core.train import encoding
from fasttree._model.paths import paths


@pytest.fixture(autouse=True, scope="module")
def one_openmp_thread():
    """scikit-learn's threads would spin while other tests hold the cores."""
    with threadpool_limits(1, "openmp"):
        yield


def paths_of(model):
    for tree in model._boosted.trees:
        visited, starts = paths(tree.owners, tree.depths, tree.leaves)
        yield from (set(tree.feature[path[:-1]]) for path in np.split(visited, starts[1:-1]))


@pytest.mark.covering(2)
@pytest.mark.parametrize("loss", ["binary", "multiclass", "squared_error", "poisson", "gamma"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 8},
        {"max_leaf_nodes": None, "max_depth": 3, "l2_regularization": 30.0},
        {"max_leaf_nodes": 6, "min_samples_leaf": 300, "learning_rate": 0.3},
        {"max_leaf_nodes": 8, "interaction_cst": [[0, 1], [1, 2]]},
        {"max_leaf_nodes": 8, "interaction_cst": "pairwise"},
    ],
    ids=["leaves", "depth", "large leaves", "groups", "pairs"],
)
def test_the_model_is_that_of_scikit_learn(loss, weighted, parameters):
    X, y, weights = few_values(loss)
    weights = weights if weighted else None
    ours = booster(loss, max_iter=6, **parameters).fit(X, y, weights)
    assert_allclose(
        raw_of(ours, X), raw_of(sklearn_equivalent(ours).fit(X, y, weights), X), atol=1e-5
    )


@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_a_leaf_takes_the_quantile_of_its_residuals(loss):
    X, y, weights = few_values(loss)
    model = booster(loss, max_iter=1, learning_rate=1.0).fit(X, y, weights)
    predicted, quantile = model.predict(X), 0.8 if loss == "quantile" else 0.5
    assert len(np.unique(predicted)) > 20
    for value in np.unique(predicted):
        rows = predicted == value
        expected = np.quantile(y[rows], quantile, weights=weights[rows], method="inverted_cdf")
        assert value == pytest.approx(expected)


def test_quantiles_of_targets_that_are_mostly_zero():
    x = np.arange(1000.0)[:, np.newaxis]
    y = 10.0 * (x[:, 0] >= 800)
    assert_allclose(booster("absolute_error").fit(x, y).predict(x), y, atol=0.01)


@pytest.mark.parametrize(
    "loss", cases(LOSSES, long=["absolute_error", "huber", "poisson", "gamma", "tweedie"])
)
def test_threads_bundles_and_instruction_sets_change_nothing(loss, monkeypatch):
    X, y = table(loss, 70_000)
    model = booster(loss, max_iter=3, max_features=0.6, random_state=0, categorical_features=[1, 3])
    expected = raw_of(model.set_params(n_jobs=1, on_unseen="ignore").fit(X, y), X)
    ways = [*({"instruction_set": name} for name in INSTRUCTION_SETS), EAGER_THREADS]
    for n_jobs, way in zip(cycle([2, 3, 7, 9]), reversed([*ways, {"histogram_bytes": 10_000}])):
        with tuned(**way):
            assert_array_equal(
                raw_of(clone(model).set_params(n_jobs=n_jobs).fit(X, y), X), expected
            )
    monkeypatch.setattr(encoding, "_TWICE_CODED_VALUES", 0)
    assert_array_equal(raw_of(model.fit(X, y), X), expected)


@pytest.mark.covering(2)
@pytest.mark.parametrize("loss", ["multiclass", "poisson"])
@pytest.mark.parametrize("max_leaf_nodes", [2, 128, 129])
@pytest.mark.parametrize("categories", [None, [1, 3, 9]])
def test_every_way_of_predicting_agrees(loss, max_leaf_nodes, categories):
    X, y = table(loss, 6000)
    model = booster(loss, max_iter=40, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=3)
    model.set_params(categorical_features=categories, on_unseen="ignore").fit(X[:4000], y[:4000])
    rng, rows = np.random.default_rng(0), X[3000:].copy()
    rows[rng.random(rows.shape) < 0.05] = np.nan
    cuts = np.concatenate([tree.threshold[tree.feature == 0] for tree in model._boosted.trees])
    rows[:, 0] = rng.choice([*cuts, *np.nextafter(cuts, 9), -0.0, np.inf, -np.inf, np.nan], 3000)
    stages = getattr(model, "staged_decision_function", model.staged_predict)
    *_, expected = stages(rows)
    assert_array_equal(raw_of(model, rows), expected)
    assert_array_equal(raw_of(model, np.asfortranarray(rows)), expected)
    for count in (1, 5, 60):
        assert_array_equal(raw_of(model, rows[:count]), expected[:count])
    assert model.predict_one(rows[0]) == model.predict(rows)[0]
    if categories is None:
        assert_array_equal(raw_of(model, csr_array(rows)), expected)


@pytest.mark.parametrize("loss", ["binary", "multiclass"])
def test_stages_are_the_models_of_fewer_rounds(loss):
    X, y = table(loss)
    y = np.array(["a", "b", "c"])[y]
    model = booster(loss, max_iter=4).fit(X, y)
    stages = zip(model.staged_predict(X), model.staged_predict_proba(X), strict=True)
    for n_rounds, (labels, probabilities) in enumerate(stages, 1):
        shorter = booster(loss, max_iter=n_rounds).fit(X, y)
        assert_array_equal(labels, shorter.predict(X))
        assert_array_equal(probabilities, shorter.predict_proba(X))
    assert_allclose(model.predict_proba_one(X[0]), probabilities[0])
    assert_allclose(probabilities.sum(axis=1), 1)


@every_loss
def test_weights_act_as_repeated_rows(loss):
    X, y, _ = few_values(loss)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = booster(loss, max_iter=4, max_leaf_nodes=5, min_samples_leaf=1)
    weighted = raw_of(model.fit(X, y, weights), X)
    assert_allclose(weighted, raw_of(model.fit(X.repeat(weights, 0), y.repeat(weights)), X))


@pytest.mark.parametrize(
    ("unit", "offset", "weight"),
    [(1e-9, 0, 1), (1e100, 0, 1), (1, 1e8, 1), (1, 0, 1e-12), (1, 0, 1e12)],
)
def test_units_do_not_matter(unit, offset, weight):
    X, y = table("squared_error")
    model = booster("squared_error", early_stopping=True, max_iter=30)
    expected = model.fit(X, y).predict(X)
    model.fit(X, y * unit + offset, np.full(len(y), weight))
    assert_allclose((model.predict(X) - offset) / unit, expected, atol=1e-5)


@pytest.mark.parametrize("case", ["heavy tails", "rare class", "uneven weights"])
def test_rounding_the_derivatives_loses_nothing(case):
    """scikit-learn sums them as floats."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (60_000, 6)).astype(float)
    signal = np.sin(X[:, 0] / 8) + X[:, 1] * X[:, 2] / 1000
    weights = np.exp(rng.normal(0, 3, len(X))) if case == "uneven weights" else np.ones(len(X))
    if case == "heavy tails":
        y, truth = signal + rng.standard_t(1.5, len(X)), signal
    else:
        y = truth = rng.logistic(size=len(X)) < 2 * signal - (9 if case == "rare class" else 1)
    ours = booster("binary" if y.dtype == bool else "squared_error", max_iter=40)
    ours.set_params(early_stopping=False, l2_regularization=1.0)
    losses = []
    for model in (ours, sklearn_equivalent(ours)):
        model.fit(X[::2], y[::2], weights[::2])
        if y.dtype == bool:
            losses.append(log_loss(truth[1::2], model.predict_proba(X[1::2])))
        else:
            losses.append(mean_squared_error(truth[1::2], model.predict(X[1::2])))
    assert losses[0] <= 1.02 * losses[1]


def test_rare_classes_do_not_make_it_diverge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 5))
    y = (
        X @ rng.normal(size=(5, 8)) * 2 + rng.gumbel(size=(20_000, 8)) - 1.5 * np.arange(8)
    ).argmax(1)
    model = booster("multiclass", early_stopping=True, n_iter_no_change=100, max_iter=50).fit(X, y)
    assert (np.diff(model.train_score_) > 0).all()


@pytest.mark.parametrize("loss", [each for each in LOSSES if each != "multiclass"])
def test_monotonic_constraints(loss):
    X, y = table(loss)
    X = pd.DataFrame(np.nan_to_num(X), columns=list("abcdefghijkl"))
    model = booster(loss, max_iter=30, monotonic_cst={"a": 1, "b": -1}).fit(X, y)
    grid = np.linspace(-3, 3, 40)
    rises, falls = (
        np.diff([raw_of(model, X[:200].assign(**{name: x})) for x in grid], axis=0) for name in "ab"
    )
    assert rises.min() >= 0 < rises.max()
    assert falls.max() <= 0


def test_interactions_by_name_and_with_categories():
    X, y = table("squared_error")
    X = pd.DataFrame(X[:, :5], columns=list("abcde")).astype({"d": "category"})
    model = booster("squared_error", interaction_cst=[["a", "d"], ["b"]], max_features=0.3)
    paths = list(paths_of(model.fit(X, y)))
    assert all(path <= {0, 3} or path <= {1} or path <= {2, 4} for path in paths)
    assert {0, 3} in paths
    assert (
        max(map(len, paths_of(model.set_params(interaction_cst="no_interactions").fit(X, y)))) == 1
    )


def test_a_feature_of_many_categories_helps_only_if_it_is_informative():
    rng = np.random.default_rng(0)
    x, code, noise = rng.normal(size=40_000), *rng.integers(0, 1000, (2, 40_000))
    y = x + rng.normal(size=1000)[code] + rng.normal(size=40_000)
    frame = pd.DataFrame({"x": x, "code": pd.Categorical(code), "noise": pd.Categorical(noise)})

    def error(columns):
        model = booster("squared_error", early_stopping=False).fit(frame[columns][::2], y[::2])
        return mean_squared_error(y[1::2], model.predict(frame[columns][1::2]))

    assert error(["x", "code"]) < 1.25
    assert error(["x", "noise"]) < 1.03 * error(["x"])


def test_importances_are_fractions_of_the_gain():
    X = np.random.default_rng(0).integers(0, 2, (20_000, 3))
    model = booster("squared_error").fit(X, X @ [1, 2, 0])
    assert_allclose(model.feature_importances_, [0.2, 0.8, 0], atol=0.01)


@every_loss
def test_early_stopping_waits_for_rounds_without_progress(loss):
    X, y = table(loss, 2000)
    model = booster(loss, early_stopping=True, n_iter_no_change=4, learning_rate=0.3, tol=0)
    scores = model.fit(X, y).validation_score_
    stalled = [max(scores[at + 1 : at + 5]) <= scores[at] for at in range(len(scores) - 4)]
    assert stalled.index(True) + 4 == len(scores) - 1 == len(model.train_score_) - 1 < 100
    assert model.n_iter_ == scores.argmax()


def noisy_rows():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = X[:, 0] + 2 * X[:, 5]
    return {"X": X[:1500, :5], "y": y[:1500], "X_val": X[1500:, :5], "y_val": y[1500:]}


@pytest.mark.parametrize("max_iter", [60, 1000])
def test_early_stopping_keeps_the_best_round(max_iter):
    rows = noisy_rows()
    model = booster("squared_error", max_iter=max_iter, n_iter_no_change=100).fit(**rows)
    every_round = booster("squared_error", max_iter=60).fit(rows["X"], rows["y"])
    stages = list(every_round.staged_predict(rows["X_val"]))
    best = np.argmin([mean_squared_error(rows["y_val"], stage) for stage in stages])
    assert model.n_iter_ == best + 1 < 40
    assert_allclose(model.predict(rows["X_val"]), stages[best])


def test_a_model_that_no_round_improves_keeps_one():
    rows = noisy_rows()
    model = booster("squared_error").fit(**rows | {"y_val": -rows["X_val"][:, 0]})
    assert (model.n_iter_, len(model.validation_score_)) == (1, 11)


@pytest.mark.parametrize("scoring", ["loss", "r2"])
def test_warm_starts_from_the_best_round_give_the_model_of_one_fit(scoring):
    rows = noisy_rows()
    model = booster("squared_error", warm_start=True, n_iter_no_change=30, scoring=scoring)
    for max_iter in (5, 30, 40, 100):
        model.set_params(max_iter=max_iter).fit(**rows)
        whole = clone(model).fit(**rows)
        assert_allclose(model.predict(rows["X"]), whole.predict(rows["X"]))
        assert_allclose(model.validation_score_, whole.validation_score_)


@pytest.mark.parametrize("scoring", ["loss", "roc_auc", None, "function"])
def test_a_given_validation_set_is_scored_after_each_round(scoring):
    X, y = table("binary")
    weights, labels = np.arange(1000) % 3 + 1, np.array(["no", "yes"])

    def auc(model, X, y, sample_weight=None):
        return roc_auc_score(y, model.decision_function(X.copy()), sample_weight=sample_weight)

    model = booster("binary", max_iter=5, scoring=auc if scoring == "function" else scoring)
    model.fit(
        X[1000:],
        labels[y[1000:]],
        X_val=X[:1000],
        y_val=labels[y[:1000]],
        sample_weight_val=weights,
    )
    metric = {
        "loss": lambda probabilities: -log_loss(y[:1000], probabilities, sample_weight=weights),
        None: lambda probabilities: np.average((probabilities > 0.5) == y[:1000], weights=weights),
    }.get(
        scoring, lambda probabilities: roc_auc_score(y[:1000], probabilities, sample_weight=weights)
    )
    expected = [
        metric(probabilities[:, 1]) for probabilities in model.staged_predict_proba(X[:1000])
    ]
    assert_allclose(model.validation_score_[1:], expected)
    assert len(model.train_score_) == 6


def test_held_out_rows_are_not_trained_on():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 5)), rng.normal(size=2000)
    model = booster("squared_error", early_stopping=True, n_iter_no_change=50, max_iter=40).fit(
        X, y
    )
    assert model._boosted.trees[0].n_node_samples[0] == 1800
    assert model.train_score_[-1] > model.train_score_[0]
    assert model.validation_score_[-1] < model.validation_score_[0]


def test_a_class_of_one_row_stays_in_training():
    X, y = table("binary", 12_000)
    y[0] = 2
    model = booster("multiclass", max_iter=1).fit(X, y)
    assert model.do_early_stopping_
    assert model.predict_proba(X)[:, 2].mean() == pytest.approx(1 / 10_800, rel=0.5)


@every_loss
@pytest.mark.parametrize("early_stopping", [False, True])
def test_warm_starts_give_the_model_of_one_fit(loss, early_stopping):
    X, y = table(loss)
    whole = booster(loss, max_iter=8, max_features=0.5, warm_start=True, random_state=0)
    model = clone(whole.set_params(early_stopping=early_stopping)).set_params(max_iter=3).fit(X, y)
    assert saved(model.set_params(max_iter=8).fit(X, y)) == saved(whole.fit(X, y))


@pytest.mark.parametrize("change", ["scoring", "validation rows", "unscored rounds"])
def test_a_warm_start_does_not_stop_by_scores_that_measured_something_else(change):
    X = np.arange(400.0)[:, np.newaxis]
    y = X[:, 0] / 10
    model = booster("squared_error", max_iter=4, warm_start=True, n_iter_no_change=3)
    near = {"X_val": X[150:250], "y_val": y[150:250]}
    model.set_params(scoring="r2" if change == "scoring" else "loss").fit(X, y, **near)
    if change == "unscored rounds":
        model.set_params(max_iter=5, early_stopping=False).fit(X, y + 100)
    before = model.n_iter_
    model.set_params(max_iter=12, scoring="loss", early_stopping=True)
    model.fit(X, y, **({"X_val": X, "y_val": y} if change == "validation rows" else near))
    assert model.n_iter_ == 12
    assert len(model.train_score_) == len(model.validation_score_) == 12 - before + 1


def test_class_weights_are_row_weights():
    X, y = table("binary")
    by_class = booster("binary", max_iter=5, class_weight={1: 4}).fit(X, y)
    assert_array_equal(
        raw_of(by_class, X), raw_of(booster("binary", max_iter=5).fit(X, y, 1 + 3 * y), X)
    )


@every_loss
def test_a_constant_target(loss):
    model = booster(loss).fit(np.arange(100)[:, np.newaxis], np.full(100, 3))
    assert_allclose(model.predict([[0]] * 200), 3)
    assert model.feature_importances_.tolist() == [0]


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"loss": "hinge"}, {}, "'loss' parameter"),
        ({"loss": "quantile"}, {}, "needs a quantile"),
        ({"loss": "gamma"}, {}, "strictly positive"),
        ({"max_bins": 256}, {}, "max_bins"),
        ({"interaction_cst": [[0, 9]]}, {}, "interaction_cst"),
        ({"early_stopping": True, "validation_fraction": 4}, {}, "can be spared"),
        ({"subsample": 0}, {}, "'subsample' parameter"),
        ({"l1_regularization": -1}, {}, "'l1_regularization' parameter"),
        ({"min_hessian_leaf": np.nan}, {}, "'min_hessian_leaf' parameter"),
        ({"loss": "tweedie", "power": 3}, {}, "'power' parameter"),
        ({"loss": "tweedie"}, {"y": [1, -1, 1, 1]}, "negative"),
        ({"loss": "tweedie", "power": 2}, {}, "strictly positive"),
        ({"loss": "huber", "alpha": 1}, {}, "'alpha' parameter"),
        ({"loss": lambda y, raw: (raw * np.nan, y + 1)}, {}, "gradients must be finite"),
        ({"loss": lambda y, raw: (raw - y, np.ones(3))}, {}, "hessians have the shape"),
        ({"loss": lambda y, raw: (raw - y, 0 * y)}, {}, "no positive hessian"),
        ({"loss": lambda y, raw: raw - y}, {}, "a pair of arrays"),
        ({"loss": lambda y, raw: (y, y), "early_stopping": True}, {}, "Set scoring"),
        ({}, {"offset": [0, 1]}, "offset has the shape"),
        ({}, {"offset": [0, 0, -np.inf, 0]}, "offset is -inf in row 2"),
        ({}, {"offset": pd.Series(range(4))[::-1], "y": pd.Series(range(4))}, "different orders"),
        ({}, {"offset": 1, "X_val": np.eye(4), "y_val": range(4)}, "offset_val"),
        ({}, {"groups": [1, 2]}, "groups has the shape"),
        ({}, {"groups": ["a", None, "b", "b"]}, "missing values"),
        ({"early_stopping": True}, {"groups": [1] * 4}, "No whole group"),
        ({"warm_start": True}, {"offset": 1}, "same use of an offset"),
        ({}, {"X_val": np.eye(4)}, "both X_val and y_val"),
        ({}, {"y": np.eye(4)}, "1d array"),
        ({"warm_start": True, "max_iter": 1}, {}, "at least"),
        ({"warm_start": True, "loss": "poisson"}, {}, "same loss as the earlier"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(parameters, arguments, message):
    model = HistGradientBoostingRegressor(max_iter=2).fit(np.eye(4), range(4))
    before = dict(vars(model.set_params(**parameters)))
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": np.eye(4), "y": range(4)} | arguments)
    assert all(vars(model)[name] is value for name, value in before.items())


def test_the_progress_bar_shows_the_validation_loss(capfd):
    model = booster("binary", verbose=1, early_stopping=True).fit(*table("binary"))
    assert f"validation loss {-model.validation_score_[-1]:.5g}" in capfd.readouterr().err
