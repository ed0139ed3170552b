"""Forests, against their own trees taken one at a time."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from forest_answers import answer, both_families, both_tasks, counts_of
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import table
from scipy.sparse import csr_array
from sklearn.base import clone
from support import (
    CRITERIA,
    EAGER_THREADS,
    INSTRUCTION_SETS,
    WAYS,
    assert_identical,
    forest,
    mixed_table,
    tuned,
)

from fasttree import RandomForestClassifier, RandomForestRegressor
from fasttree._model import ensemble

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


@every_criterion
@both_families
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_features": 2, "min_samples_leaf": 3, "categorical_features": [4, 5]},
        {"max_leaf_nodes": 20, "monotonic_cst": [1, -1, 0] * 4},
        {"ccp_alpha": 0.003, "max_samples": 0.5, "min_weight_fraction_leaf": 0.01},
    ],
    ids=["full", "sampled", "monotonic", "pruned"],
)
def test_each_tree_is_a_single_tree_on_its_bootstrap(criterion, family, parameters):
    X, y = mixed_table(criterion, 600, n_classes=2)
    model = forest(criterion, family, n_estimators=3, bootstrap=True, **parameters).fit(X, y)
    for member, counts in zip(model, counts_of(model, 600), strict=True):
        assert counts.sum() == 600 * parameters.get("max_samples", 1)
        alone = clone(member).fit(X, y, counts)
        assert_allclose(answer(member, X[counts > 0]), answer(alone, X[counts > 0]), atol=1e-14)
        assert_array_equal(member.tree_.n_node_samples, alone.tree_.n_node_samples)
    assert len({member.random_state for member in model}) == 3


@pytest.mark.covering(1)
@both_families
@pytest.mark.parametrize(
    "case", ["classes", "many classes", "values", "medians", "outputs", "labels", "monotonic"]
)
def test_a_prediction_is_the_mean_of_the_trees(family, case):
    criterion = {"values": "squared_error", "outputs": "poisson", "medians": "absolute_error"}
    criterion = criterion.get(case, "gini")
    X, y = mixed_table(criterion, 1000, n_classes=9 if case in ("many classes", "labels") else 2)
    y = np.column_stack([y, y[::-1] // 3]) if case in ("outputs", "labels") else y
    model = forest(criterion, family, n_estimators=131, min_samples_split=4)
    model.set_params(monotonic_cst=[1] * 12 if case == "monotonic" else None)
    model.fit(X[:300], y[:300])
    X = X[300:]
    means = np.mean([answer(each, X) for each in model], axis=0)
    leaves = np.column_stack([each.apply(X) for each in model])
    for n_rows in (1, 3, 30, 700):
        rows = X[:n_rows]
        assert_allclose(answer(model, rows), means[:n_rows])
        assert_array_equal(model.apply(rows), leaves[:n_rows])
        assert_array_equal(model.predict_one(X[0]), model.predict(rows)[0])
        if criterion == "gini":
            shares = np.hstack(model.predict_proba_one(list(X[0])))
            assert_array_equal(shares, answer(model, rows)[0])


@both_tasks
@both_families
def test_threads_searches_and_instruction_sets_change_nothing(criterion, family, monkeypatch):
    X, y = mixed_table(criterion, 3000)
    model = forest(criterion, family, n_estimators=4, max_features=3, n_jobs=1).fit(X, y)
    expected = answer(model, X)
    monkeypatch.setattr(ensemble, "_QUICK_VISITS", 40)
    ways = [
        *((1, way) for way in WAYS),
        *((1, {"instruction_set": name}) for name in INSTRUCTION_SETS),
        *((n_jobs, EAGER_THREADS) for n_jobs in (2, 9)),
    ]
    for n_jobs, tuning in ways:
        with tuned(**tuning):
            other = clone(model).set_params(n_jobs=n_jobs).fit(X, y)
        assert_identical(model, other)
        assert_array_equal(answer(other, X), expected)


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_ranks_too_long_to_share_a_key_with_their_rows(instruction_set):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(140_000, 4))
    X[:, 1], X[rng.random(len(X)) < 0.3, 2] = X[:, 1].round(2), np.nan
    y = np.nansum(X, axis=1) + rng.normal(size=len(X)) > 0
    model = forest("gini", n_estimators=1, max_features=1, max_depth=12)
    with tuned(gathered_share=0):
        expected = clone(model).fit(X, y)
    with tuned(gathered_share=1, instruction_set=instruction_set):
        assert_identical(model.fit(X, y), expected)


@both_tasks
@both_families
def test_any_form_of_a_table_gives_the_same_forest(criterion, family):
    X, y = mixed_table(criterion, 500)
    X = np.where(np.abs(X) < 1e9, X, 0).astype(np.float32)
    model = forest(criterion, family, n_estimators=5, max_features=3).fit(X.astype(float), y)
    for form in (X, np.asfortranarray(X), csr_array(X), pd.DataFrame(X)):
        assert_identical(clone(model).fit(form, y), model)
        assert_array_equal(answer(model, form), answer(model, X.astype(float)))
        assert_array_equal(model.apply(form), model.apply(X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("missing", [[], [np.nan]])
def test_a_large_batch_is_exact_at_and_beside_every_threshold(dtype, missing):
    rng = np.random.default_rng(0)
    values = [-np.inf, -1e300, -1, -1e-320, 0, 1e-320, 1e-40, 1, 1 + 1e-15, 1e39, np.inf, *missing]
    X = rng.choice([*values, *(1.8e9 + np.arange(9))], (500, 2))
    model = forest("squared_error", n_estimators=3).fit(X, rng.normal(size=500))
    cuts = np.concatenate([each.tree_.arrays.threshold for each in model])
    near = [*values, -0.0, *cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)]
    with np.errstate(over="ignore"):
        rows = rng.choice(near, (5000, 2)).astype(dtype)[::-1]
    assert_array_equal(model.predict(rows), sum(each.predict(rows) for each in model) / 3)


def test_each_tree_takes_the_frame_and_gives_the_labels():
    X = table()
    y = np.where(X["tree"] == "oak", "oak", "other")
    model = RandomForestClassifier(5, max_features=None, random_state=0).fit(X, y)
    for each in (model, *model):
        assert_array_equal(each.predict(X.iloc[:, ::-1]), y)
        assert list(each.feature_names_in_) == list(X)
    assert model.feature_importances_.tolist() == [0, 0, 1, 0, 0, 0]


def test_paths_lie_side_by_side():
    X, y = mixed_table("gini", 100)
    model = forest("gini", n_estimators=3).fit(X, y)
    paths, starts = model.decision_path(X)
    for member, start, end in zip(model, starts[:-1], starts[1:], strict=True):
        assert_array_equal(paths[:, start:end].toarray(), member.decision_path(X).toarray())


def test_rows_are_drawn_in_proportion_to_their_weights():
    weights = np.array([0, 1, 0, 0, 5, 0.25, 10, 3, 0])
    model = forest("squared_error", max_samples=2000).fit(np.eye(9), range(9), weights)
    fractions = counts_of(model, 9).sum(axis=0) / 200_000
    assert_allclose(fractions, weights / weights.sum(), rtol=0.05)
    assert_allclose(counts_of(model.fit(np.eye(9), range(9)), 9).mean(axis=0), 2000 / 9, rtol=0.03)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_each_subsample_is_balanced(bootstrap):
    X, y = mixed_table("gini", 500)
    model = forest("gini", n_estimators=5, class_weight="balanced_subsample", bootstrap=bootstrap)
    assert_allclose([each.tree_.value[0, 0] for each in model.fit(X, y > 2)], 0.5)


def test_no_seed_gives_another_forest_each_time():
    X, y = mixed_table("squared_error", 100)
    one, other = (RandomForestRegressor(2).fit(X, y).predict(X) for _ in range(2))
    assert (one != other).any()


@both_families
@pytest.mark.parametrize("size", [1e-300, 1.7e308])
def test_extreme_targets(family, size):
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([-size, size], 50)
    assert_allclose(forest("squared_error", family).fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"bootstrap": "yes"},
        {"max_samples": 0},
        {"max_samples": 10**12},
        {"max_samples": 5, "bootstrap": False},
        {"bootstrap": False, "oob_score": True},
        {"ccp_alpha": "cv"},
        {"class_weight": "even"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RandomForestClassifier(**parameters).fit([[0], [1]], [0, 1])


def test_a_fraction_of_a_tiny_total_weight_is_warned_of():
    with pytest.warns(UserWarning, match="only 1 row"):
        RandomForestRegressor(2, max_samples=0.5).fit(np.eye(50), range(50), np.full(50, 0.02))


@pytest.mark.covering(1)
@both_families
@pytest.mark.parametrize("limit", [{"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.002}])
def test_min_samples_leaf_gives_trees_of_scikit_learns_size(family, limit):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(30)[rng.zipf(1.5, 3000) % 30] for _ in range(4)])
    y = X @ rng.normal(size=120) + rng.normal(size=3000) > 0
    ours = forest("gini", family, n_estimators=60, **limit)
    theirs = getattr(sklearn.ensemble, type(ours).__name__)(60, random_state=0, **limit)
    sizes = [np.mean([tree.get_n_leaves() for tree in each.fit(X, y)]) for each in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.15)


@pytest.mark.parametrize("way", WAYS)
def test_a_node_goes_on_to_another_column_only_past_constant_ones(way):
    """Of the columns that vary, the first cannot leave two rows on each side."""
    X = np.c_[np.arange(40) == 0, np.arange(40) >= 20, np.ones((40, 6))]
    with tuned(**way):
        model = forest(
            "gini", n_estimators=400, bootstrap=False, max_features=1, min_samples_leaf=2
        )
        n_split = sum(tree.get_depth() for tree in model.fit(X, X[:, 1]))
    assert n_split == pytest.approx(200, abs=40)
