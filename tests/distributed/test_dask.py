"""Fits on Dask's local scheduler, against the same fits in memory."""

import io

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partitioned import BUDGETS, budgeted, coarse_frame, partitioned
from sklearn.base import clone
from support import (
    INSTRUCTION_SETS,
    assert_identical,
    estimator,
    forest,
    mixed_table,
    param,
    saved,
    tuned,
)

import fasttree as ft
from fasttree._distributed.budget import balance_workers
from fasttree.dask import fit, predict

pytestmark = pytest.mark.usefixtures("three_shards")

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
RNG = np.random.default_rng(1)
WEIGHTS = {
    "none": None,
    "whole": RNG.integers(4, size=600).astype(float),
    "skewed": np.exp(6 * RNG.normal(size=600)) * (np.arange(600) > 2),
}


def fit_both(model, X, y, weights=None):
    """Return the model from partitions, and the one from memory."""
    distributed = fit(
        clone(model),
        partitioned(X),
        partitioned(y),
        None if weights is None else partitioned(weights),
    )
    return distributed, clone(model).fit(X, y, weights)


def assert_fits_alike(model, X, y, weights=None):
    distributed, local = fit_both(model, X, y, weights)
    assert_identical(distributed, local)
    assert_array_equal(distributed.predict(X), local.predict(X), strict=True)
    if hasattr(model, "cv"):
        assert saved(distributed) == saved(local)


@pytest.mark.covering(2)
@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_tree_is_the_local_one_to_the_bit(criterion, weights, budget):
    with budgeted(budget):
        assert_fits_alike(estimator(criterion), *coarse_frame(criterion), WEIGHTS[weights])


@pytest.mark.covering(1)
@pytest.mark.parametrize("budget", ["histograms", "subtrees"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 19},
        {"min_samples_leaf": 0.02, "min_samples_split": 40},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.002},
        {"max_features": 2},
        {"splitter": "random"},
        {"splitter": "random", "max_features": 3},
        {"ccp_alpha": 0.004},
        {"ccp_alpha": 0.004, "shrinkage": 20},
        {"monotonic_cst": {"tenths": 1, "far": 1, "size": -1}},
        {"categorical_features": ["few", "many", "wide", "far", "missing", "flag"]},
    ],
    ids=str,
)
def test_each_parameter_means_what_it_does_in_memory(parameters, criterion, budget):
    X, y = coarse_frame(criterion, n_classes=2)
    X = X.drop(columns="size") if "categorical_features" in parameters else X
    y = np.where(RNG.random(len(y)) < 0.2, y[::-1], y)
    with budgeted(budget):
        assert_fits_alike(estimator(criterion, random_state=3, **parameters), X, y)


@pytest.mark.covering(1)
@pytest.mark.parametrize("budget", ["histograms", "subtrees"])
@pytest.mark.parametrize("weights", ["none", "skewed"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson"])
def test_several_outputs(criterion, weights, budget):
    X, y = coarse_frame(criterion)
    y = np.column_stack([y, np.roll(coarse_frame(criterion, n_classes=2)[1], 100)])
    with budgeted(budget):
        assert_fits_alike(estimator(criterion, min_samples_leaf=2), X, y, WEIGHTS[weights])


@pytest.mark.covering(1)
@pytest.mark.parametrize("budget", ["histograms", "subtrees"])
@pytest.mark.parametrize("class_weight", ["balanced", {"a": 0, "b": 0.3}, {"c": 2}])
def test_class_weights(class_weight, budget):
    with budgeted(budget):
        assert_fits_alike(estimator("gini", class_weight=class_weight), *coarse_frame("gini"))


@pytest.mark.parametrize("budget", ["histograms", "subtrees"])
def test_an_outlier_does_not_cost_the_other_targets_precision(budget):
    X, y = coarse_frame("squared_error")
    y = 1e8 + y * 1e-3
    y[[5, 300]] = 1e30, -1e15
    with budgeted(budget):
        assert_fits_alike(estimator("squared_error"), X, y)


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_every_instruction_set(instruction_set):
    with budgeted("subtrees"), tuned(instruction_set=instruction_set):
        assert_fits_alike(estimator("squared_error"), *coarse_frame("squared_error"))


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_very_deep_tree(budget):
    x = np.arange(450)
    with budgeted(budget):
        assert_fits_alike(estimator("gini"), np.c_[x % 250, x // 250], x % 2)


@pytest.mark.parametrize("y", [np.zeros(450), np.arange(450) % 2 * 1.0])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_tree_of_one_leaf(criterion, y):
    with budgeted("histograms"):
        assert_fits_alike(estimator(criterion), np.ones((450, 2), np.float32), y)


def test_a_rare_value_that_no_sample_holds_has_its_own_bin():
    x = np.arange(400_000) % 3 * 10.0
    x[[77_777, 333_333]] = 4, 5
    model = fit(estimator("gini"), da.from_array(x[:, None], 10_000), x == 4)
    assert sorted(model.tree_.threshold[model.tree_.feature == 0]) == [2, 4.5]


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("budget", ["histograms", "subtrees"])
def test_a_small_table_gets_the_bins_that_it_would_in_memory(budget, splitter):
    model = estimator("squared_error", max_bins=16, splitter=splitter, random_state=0)
    with budgeted(budget):
        assert_fits_alike(model, *mixed_table("squared_error", 600))


@pytest.mark.covering(1)
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_forest_without_a_bootstrap_is_the_local_one(criterion, family):
    model = forest(criterion, family, n_estimators=4, bootstrap=False, max_features=3)
    with budgeted("subtrees"):
        assert_fits_alike(model, *coarse_frame(criterion), WEIGHTS["whole"])


@pytest.mark.parametrize(
    "parameters",
    [param({}, long=True), {"class_weight": "balanced_subsample"}, {"max_samples": 0.5}],
    ids=str,
)
def test_a_bootstrap_is_of_all_rows_and_the_same_for_any_shards(parameters):
    (X, y), forests = coarse_frame("gini"), []
    model = forest("gini", n_estimators=5, **parameters)
    for budget, n_threads in zip(BUDGETS, [1, 2, 3, 7], strict=True):
        with budgeted(budget), dask.config.set(num_workers=n_threads):
            forests.append(fit(clone(model), partitioned(X), y, np.where(y == "a", 5.0, 1.0)))
    assert len(set(map(saved, forests))) == 1
    roots = np.array([each.tree_.value[0, 0] for each in forests[0]])
    shares = [0.25] * 4 if "class_weight" in parameters else [0.625, 0.125, 0.125, 0.125]
    assert_allclose(roots.mean(axis=0), shares, atol=0.03)
    weights = [each.tree_.weighted_n_node_samples[0] for each in forests[0]]
    assert_allclose(weights, 600)  # the rows, or half of the weight
    assert_array_equal(ft.load(io.BytesIO(saved(forests[0]))).predict(X), forests[0].predict(X))


@pytest.mark.covering(1)
@pytest.mark.parametrize("weights", ["none", "whole"])
@pytest.mark.parametrize(
    ("criterion", "n_classes", "parameters"),
    [
        ("gini", 2, {}),
        ("gini", 2, {"monotonic_cst": {"tenths": -1}, "class_weight": "balanced"}),
        ("gini", 3, {"max_features": 0.5, "l2_regularization": 2.0}),
        ("squared_error", 0, {"interaction_cst": "pairwise"}),
        ("squared_error", 0, {"max_leaf_nodes": None, "max_depth": 4}),
        ("poisson", 0, {"loss": "poisson"}),
    ],
)
def test_a_booster_is_the_local_one_but_for_rounding(criterion, n_classes, parameters, weights):
    X, y = coarse_frame(criterion, n_classes=n_classes)
    kind = ft.HistGradientBoostingClassifier if n_classes else ft.HistGradientBoostingRegressor
    settings = {"max_iter": 4, "max_leaf_nodes": 9, "random_state": 0} | parameters
    distributed, local = fit_both(kind(**settings), X, y, WEIGHTS[weights])
    assert_allclose(distributed._raw(X), local._raw(X), atol=1e-9)
    assert_allclose(distributed.feature_importances_, local.feature_importances_, atol=1e-9)


def test_the_controls_of_boosting():
    (X, y), calls = coarse_frame("poisson"), []
    model = ft.HistGradientBoostingRegressor(
        "tweedie", l1_regularization=3.0, min_hessian_leaf=60.0
    )
    fit(model, partitioned(X), y, callback=lambda *call: calls.append(call) or call[0] == 2)
    assert calls == [(1, None), (2, None)]
    assert_allclose(model.predict(X), clone(model).set_params(max_iter=2).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="takes no offset"):
        ft.dask.predict(model.set_params(max_iter=1).fit(X, y, offset=1), partitioned(X))


@pytest.mark.covering(1)
@pytest.mark.parametrize("scoring", ["loss", "roc_auc"])
@pytest.mark.parametrize("validation_fraction", [0.2, None])
def test_early_stopping(scoring, validation_fraction):
    (X, y), boosters = coarse_frame("gini", n_classes=2), []
    model = ft.HistGradientBoostingClassifier(
        learning_rate=0.7, max_leaf_nodes=4, early_stopping=True, n_iter_no_change=2, tol=0.01,
        scoring=scoring, validation_fraction=validation_fraction, random_state=0,
    )  # fmt: skip
    for n_threads in (1, 4):
        with dask.config.set(num_workers=n_threads):
            boosters.append(fit(clone(model), partitioned(X), y))
    distributed, local = boosters[0], model.fit(X, y)
    assert saved(distributed) == saved(boosters[1])
    scores = distributed.validation_score_ if validation_fraction else distributed.train_score_
    assert distributed.n_iter_ == scores.argmax() < len(scores) < 30
    if validation_fraction is None:
        assert_allclose(distributed.train_score_, local.train_score_)
    else:
        assert_allclose(
            distributed.validation_score_[[0, -1]], local.validation_score_[[0, -1]], atol=0.2
        )
        assert 478 <= distributed._boosted.trees[0].n_node_samples[0] <= 483


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (forest("squared_error"), "n_estimators"),
        (ft.HistGradientBoostingRegressor(early_stopping=True, random_state=0), "max_iter"),
    ],
)
def test_a_warm_start_gives_the_trees_of_one_fit(model, size):
    X, y = coarse_frame("squared_error")
    whole = fit(clone(model).set_params(**{size: 5}), partitioned(X), y)
    warm = fit(clone(model).set_params(warm_start=True, **{size: 2}), partitioned(X), y)
    fit(warm.set_params(**{size: 5}), partitioned(X[X.columns[::-1]]), y)
    assert_allclose(warm.predict(X), whole.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeRegressor(max_depth=7),
        ft.RandomForestRegressor(10, min_samples_leaf=5, random_state=0),
        ft.HistGradientBoostingRegressor(max_iter=20, random_state=0),
    ],
)
def test_continuous_columns_score_as_in_memory(model):
    X, y = mixed_table("squared_error", 40_000)
    order = X[:30_000, 0].argsort()
    distributed = fit(clone(model), da.from_array(X[order], (5000, 5)), y[order])
    local = model.fit(X[order], y[order])
    scores = [each.score(X[30_000:], y[30_000:]) for each in (distributed, local)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize(
    ("threads", "sizes", "loads"),
    [
        ((1, 1), [5, 5, 5, 5, 5, 5], [15, 15]),
        ((1, 2), [5, 5, 5, 5, 5, 5], [10, 20]),
        ((1, 1), [5, 5, 5, 5, 0, 1], [10, 11]),
        ((1, 1), [0, 0, 0, 0, 90, 1], [90, 1]),
    ],
)
def test_partitions_are_balanced_among_workers(threads, sizes, loads):
    holdings = balance_workers([(threads[0], [0, 1, 2, 3, 4]), (threads[1], [5])], sizes)
    assert sorted(item for _, items in holdings for item in items) == list(range(6))
    assert [sum(sizes[item] for item in items) for _, items in holdings] == loads


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(max_depth=4, max_bins=255, ccp_alpha=1e-4, ccp_cost="error"),
        ft.RandomForestClassifier(2, max_depth=3, max_bins=255, bootstrap=False, max_features=None),
        ft.HistGradientBoostingClassifier(max_iter=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_keeps_its_decision_rule(model):
    X, y = coarse_frame("gini", n_classes=2)
    X = X[["tenths", "missing", "flag"]]
    distributed, local = fit_both(model.set_params(decision_threshold=0.3, random_state=0), X, y)
    expected = np.where(local.predict_proba(X)[:, 1] >= 0.3, "b", "a")
    assert (expected != local.with_decision().predict(X)).any()
    assert_array_equal(predict(distributed, partitioned(X)).compute(), expected)
