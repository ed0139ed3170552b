"""`ccp_alpha="cv"`, against a refit for each alpha and fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scorings import held_out_loss
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from support import (
    CRITERIA,
    EAGER_THREADS,
    assert_identical,
    estimator,
    mixed_table,
    tuned,
)

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._inputs.folds import assign_folds, assign_group_folds


def assert_scored_as_by_refits(model, X, y, weights, folds):
    results = model.fit(X, y, weights).cv_results_
    alphas = results["ccp_alpha"]
    assert len(alphas) > 5
    by_fold = np.empty((len(folds), len(alphas)))
    for index, middle in enumerate([*np.sqrt(alphas[:-1] * alphas[1:]), 1e100]):
        refit = clone(model).set_params(ccp_alpha=alphas[index]).fit(X, y, weights)
        assert refit.get_n_leaves() == results["n_leaves"][index]
        assert held_out_loss(refit, X, y, weights) == pytest.approx(results["train_loss"][index])
        for number, (training, held_out) in enumerate(folds):
            refit.set_params(ccp_alpha=middle).fit(X[training], y[training], weights[training])
            by_fold[number, index] = held_out_loss(
                refit, X[held_out], y[held_out], weights[held_out]
            )
    fold_weights = [weights[held_out].sum() for _, held_out in folds]
    assert_allclose(results["test_loss"], np.average(by_fold, axis=0, weights=fold_weights))
    assert_identical(model, clone(model).set_params(ccp_alpha=model.ccp_alpha_).fit(X, y, weights))
    return by_fold


@pytest.mark.covering(1)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        *({"criterion": each} for each in CRITERIA),
        {"criterion": "gini", "ccp_cost": "error", "min_samples_leaf": 3},
        *({"criterion": "gini", "cv_scoring": x} for x in ("error", "log_loss", "roc_auc")),
        {"criterion": "gini", "cv_scoring": "roc_auc", "ccp_cost": "error", "shrinkage": 9},
        *({"criterion": each, "shrinkage": 9} for each in ("gini", "squared_error", "poisson")),
        {"criterion": "gini", "min_samples_leaf": 0.02, "max_features": 5, "random_state": 1},
        {"criterion": "squared_error", "missing": "surrogate", "max_leaf_nodes": 20},
        {"criterion": "squared_error", "monotonic_cst": [1] * 12},
    ],
    ids=str,
)
def test_each_alpha_is_scored_as_by_refits(parameters, weighted):
    X, y = mixed_table(parameters["criterion"], 240)
    weights = np.random.default_rng(0).exponential(size=240) if weighted else np.ones(240)
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    model = estimator(ccp_alpha="cv", cv=folds, max_depth=5, **parameters)
    assert_scored_as_by_refits(model, X, y, weights, folds)


@pytest.mark.parametrize("case", ["sparse", "outputs", "splitter", "repeated rows", "rare class"])
def test_other_data_is_scored_as_by_refits(case):
    criterion = "gini" if case == "rare class" else "squared_error"
    X, y = mixed_table(criterion, 240)
    cv = folds = list(KFold(3).split(X))
    if case == "sparse":
        X = csr_array(np.nan_to_num(X))
    elif case == "outputs":
        y = np.column_stack([y, y[::-1]])
    elif case == "splitter":
        cv, folds = TimeSeriesSplit(3), list(TimeSeriesSplit(3).split(X))
    elif case == "repeated rows":
        cv = folds = [(np.append(training, training[:50]), others) for training, others in folds]
    else:
        y[0] = 9
    model = estimator(criterion, ccp_alpha="cv", cv=cv, max_depth=4)
    assert_scored_as_by_refits(model, X, y, np.ones(240), folds)


def test_the_rules_use_each_folds_difference_to_the_best():
    X, y = mixed_table("squared_error", 1000)
    folds = list(KFold(5).split(X))
    model = DecisionTreeRegressor(ccp_alpha="cv", cv=folds, max_depth=5)
    by_fold = assert_scored_as_by_refits(model, X, y, np.ones(1000), folds)
    alphas, best = model.cv_results_["ccp_alpha"], by_fold.mean(axis=0).argmin()
    differences = by_fold - by_fold[:, [best]]
    errors = differences.std(axis=0, ddof=1) / np.sqrt(5)
    assert_allclose(model.cv_results_["std_error"], errors, atol=1e-12)
    assert model.ccp_alpha_ == alphas[differences.mean(axis=0) <= errors].max() > alphas[best]
    assert model.set_params(cv_rule="min").fit(X, y).ccp_alpha_ == alphas[best]


@pytest.mark.parametrize("seed", range(5))
def test_a_rule_is_found_under_noise(seed):
    rng = np.random.default_rng(seed)
    X, fresh = rng.random((5000, 10)), rng.random((20_000, 10))
    y = (X[:, :3] > 0.3).all(axis=1) ^ (rng.random(5000) < 0.1)
    model = DecisionTreeClassifier(ccp_alpha="cv").fit(X, y)
    assert model.get_n_leaves() <= 16
    assert model.score(fresh, (fresh[:, :3] > 0.3).all(axis=1)) >= 0.985


def test_folds_are_stratified_and_leave_out_rows_of_weight_zero():
    labels, weights = np.repeat([0, 1, 2, 3], [500, 7, 1, 10]), np.repeat([1.0, 0.0], [508, 10])
    folds = assign_folds(5, labels, weights, len(labels), seed=0)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(508))
    counts = np.array([np.bincount(labels[fold.held_out], minlength=4) for fold in folds])
    assert np.ptp(counts, axis=0).max() == 1


@pytest.mark.parametrize("rule", ["1se", "min"])
@pytest.mark.parametrize("n_rare", [1, 2, 4])
def test_a_few_heavy_rows_do_not_decide(n_rare, rule):
    X = np.random.default_rng(0).random((3000, 5))
    y = np.where(np.arange(3000) < n_rare, 2, X[:, 0] > 0.5)
    model = DecisionTreeClassifier(ccp_alpha="cv", cv_rule=rule, class_weight="balanced")
    assert model.fit(X, y).score(X, y) > 0.95


def test_a_sorted_file_is_shuffled_by_the_seed():
    X = np.arange(1000.0)[:, np.newaxis]
    y = X[:, 0] // 100 + np.random.default_rng(0).normal(scale=0.1, size=1000)
    first, again, other = (
        DecisionTreeRegressor(ccp_alpha="cv", random_state=seed).fit(X, y)
        for seed in (None, None, 1)
    )
    assert 10 <= first.get_n_leaves() <= 12
    assert_array_equal(first.cv_results_["test_loss"], again.cv_results_["test_loss"])
    assert first.cv_results_["test_loss"][0] != other.cv_results_["test_loss"][0]


@pytest.mark.parametrize("n_jobs", [2, 13])
def test_threads_change_nothing(n_jobs):
    X, y = mixed_table("gini", 3000)
    alone = DecisionTreeClassifier(ccp_alpha="cv", n_jobs=1).fit(X, y)
    with tuned(**EAGER_THREADS):
        together = DecisionTreeClassifier(ccp_alpha="cv", n_jobs=n_jobs).fit(X, y)
    assert_identical(alone, together)
    assert pd.DataFrame(alone.cv_results_).equals(pd.DataFrame(together.cv_results_))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("y", [[1], [1, 1], [0, 1], [0, 0, 1], [1, 2, 3, 4]])
def test_fewer_rows_than_folds(criterion, y):
    model = estimator(criterion, ccp_alpha="cv").fit(np.arange(len(y))[:, np.newaxis], y)
    assert min(y) <= model.predict([[0]])[0] <= max(y)
    assert np.isfinite(pd.DataFrame(model.cv_results_)).all(axis=None)


def test_masks_are_folds_too():
    X, y = mixed_table("gini", 300)
    masks = [(np.arange(300) % 3 != fold, np.arange(300) % 3 == fold) for fold in range(3)]
    numbers = [tuple(np.flatnonzero(mask).tolist() for mask in pair) for pair in masks]
    one, other = (
        DecisionTreeClassifier(ccp_alpha="cv", cv=cv).fit(X, y) for cv in (masks, numbers)
    )
    assert_array_equal(one.cv_results_["test_loss"], other.cv_results_["test_loss"])


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        ("5", "at least 2"),
        (KFold, "at least 2"),
        ([], "no fold"),
        ([([0, 1], [])], "no fold"),
        ([[0, 1, 2]], "not a pair"),
        ([([0, 1], [4])], "the row 4"),
        ([([0, -1], [2])], "the row -1"),
        ([([0.5], [2])], "as integers"),
        (GroupKFold(2), r"fit\(X, y, groups="),
    ],
)
def test_bad_folds_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(ccp_alpha="cv", cv=cv).fit(np.eye(4), [0, 1, 0, 1])


def test_the_unit_of_the_targets_does_not_matter_while_its_square_is_a_float():
    X, y = mixed_table("squared_error", 500)
    model = DecisionTreeRegressor(ccp_alpha="cv")
    sizes = {model.fit(X, y * 2.0**exponent).get_n_leaves() for exponent in (-300, 0, 400)}
    assert len(sizes) == 1
    for unit in (1e-200, 1e200):
        with pytest.raises(ValueError, match="Rescale y"):
            model.fit(X, y * unit)


def test_a_plain_refit_forgets_the_scores():
    model = DecisionTreeClassifier(ccp_alpha="cv").fit(*mixed_table("gini", 100))
    assert not hasattr(model.set_params(ccp_alpha=0).fit([[0]], [0]), "cv_results_")


@pytest.mark.covering(1)
@pytest.mark.parametrize("scoring", ["log_loss", "roc_auc"])
@pytest.mark.parametrize("case", ["two classes", "outputs", "rare class", "monotonic"])
def test_other_classes_are_scored_as_by_scikit_learn(case, scoring):
    X, y = mixed_table("gini", 240)
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=KFold(3), cv_scoring=scoring, max_depth=4)
    if case == "outputs":
        y = np.column_stack([y, y[::-1] > 1])
    elif case == "rare class":
        y[0] = 9
    else:
        y = y > 1
        model.set_params(monotonic_cst=[1, -1] + [0] * 10 if case == "monotonic" else None)
    assert_scored_as_by_refits(model, X, y, np.ones(240), list(KFold(3).split(X)))


def test_roc_auc_skips_folds_of_one_class():
    X, y = mixed_table("gini", 240)
    folds = list(KFold(3).split(X))
    one_class = np.flatnonzero(y != 0), np.flatnonzero(y == 0)
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=folds, cv_scoring="roc_auc")
    expected = model.fit(X, y).cv_results_["test_loss"]
    model.set_params(cv=[*folds, one_class]).fit(X, y)
    assert_array_equal(model.cv_results_["test_loss"], expected)
    with pytest.raises(ValueError, match="rows of two classes"):
        model.set_params(cv=[one_class]).fit(X, y)


def test_groups_stay_whole_and_spread_a_rare_class():
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(40, size=600), rng.integers(3, size=600).astype(float)
    labels = np.where(groups < 5, rng.integers(2, size=600), 0)
    folds = assign_group_folds(5, groups, labels, weights, seed=0)
    assert_array_equal(np.sort(np.concatenate([f.held_out for f in folds])), weights.nonzero()[0])
    assert [len(set(groups[fold.held_out])) for fold in folds] == [8] * 5
    assert all(labels[fold.held_out].any() for fold in folds)


def test_groups_keep_copies_of_a_row_from_leaking():
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 3)).repeat(5, axis=0), rng.integers(2, size=100).repeat(5)
    groups = [f"customer {row // 5}" for row in range(500)]
    model = DecisionTreeClassifier(ccp_alpha="cv")
    assert model.fit(X, y).get_n_leaves() > 15
    assert model.fit(X, y, groups=groups).get_n_leaves() <= 2
    assert model.set_params(ccp_alpha=0, shrinkage="cv").fit(X, y).shrinkage_ <= 2
    assert model.fit(X, y, groups=groups).shrinkage_ >= 100


def test_groups_reach_the_splitter_directly_and_by_routing():
    X, y = mixed_table("gini", 240)
    groups = np.arange(240) % 7
    folds = list(GroupKFold(3).split(X, y, groups))
    expected = DecisionTreeClassifier(ccp_alpha="cv", cv=folds).fit(X, y).cv_results_["test_loss"]
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=GroupKFold(3))
    assert_array_equal(
        model.fit(X, y, None, True, groups=groups).cv_results_["test_loss"], expected
    )
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(model).set_fit_request(groups=True))
        assert_array_equal(pipeline.fit(X, y, groups=groups)[0].cv_results_["test_loss"], expected)
        # A tree that has not asked for groups leaves them to the outer splitter.
        outer = {"cv": GroupKFold(3), "params": {"groups": groups}, "error_score": "raise"}
        assert len(cross_val_score(DecisionTreeClassifier(), X, y, **outer)) == 3


@pytest.mark.parametrize(
    ("groups", "message"),
    [([0, 1], "one group for each"), ([0, 1, None, 1], "missing"), ([7] * 4, "only one group")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(ccp_alpha="cv").fit(np.eye(4), [0, 1, 0, 1], groups=groups)
