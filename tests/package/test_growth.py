"""Memory and size grow no faster than the job needs."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_apart
from numpy.testing import assert_allclose, assert_array_equal
from support import SEARCHES, assert_identical, param, tuned

import fasttree as ft


def megabytes_for(work):
    """Return the peak of what Python and NumPy allocate."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "kind", [ft.RandomForestClassifier, param(ft.ExtraTreesClassifier, long=True)]
)
def test_a_small_forest_of_many_classes_predicts_in_little_memory(kind):
    X, y = np.random.default_rng(0).normal(size=(20_000, 4)), np.arange(20_000) % 10_000
    model = kind(5, max_depth=4, random_state=0).fit(X, y)
    assert megabytes_for(lambda: model.predict(X[:1])) < 10
    assert megabytes_for(lambda: model.predict(X[:12_000])) < 200  # all probabilities take 960
    probabilities = sum(tree.predict_proba(X[:40]) for tree in model) / 5
    assert_array_equal(model.predict_proba(X[:40]), probabilities)


def test_many_classes_in_one_of_several_outputs():
    X, y = np.random.default_rng(0).normal(size=(900, 4)), np.arange(900)[:, None] % [300, 2]
    model = ft.RandomForestClassifier(3, min_samples_leaf=2, random_state=0).fit(X, y)
    for output, probabilities in enumerate(model.predict_proba(X)):
        assert_allclose(probabilities, sum(tree.predict_proba(X)[output] for tree in model) / 3)


def test_a_sparse_frame_is_not_made_dense():
    ids = np.arange(20_000) % 1000
    frame, model = (
        pd.get_dummies(ids, sparse=True, dtype=float),
        ft.DecisionTreeRegressor(max_depth=3),
    )
    assert megabytes_for(lambda: model.fit(frame, ids).predict(frame)) < 20  # and not 160


def fit_many_categories_and_classes():
    """Print the megabytes that the fit adds to the peak of the process."""
    import resource

    categories = np.arange(220_000) % 20_000
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    model = ft.DecisionTreeClassifier(max_depth=1, categorical_features=[0])
    assert model.fit(categories[:, np.newaxis], categories % 2000).get_n_leaves() == 2
    print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)


@pytest.mark.skipif(sys.platform != "linux", reason="takes the peak in Linux's unit")
def test_categories_times_classes_take_room_only_for_the_pairs_that_occur():
    assert int(run_apart(fit_many_categories_and_classes)) < 80  # where all pairs take 320


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("weights", [None, "fractional"])
def test_many_classes_split_many_categories_alike_in_every_search(criterion, weights):
    """Categories below 60 have only classes below 50, so the root has to split them there."""
    rng = np.random.default_rng(0)
    categories = np.arange(2400) % 120
    y = rng.integers(50, size=2400) + 50 * (categories >= 60)
    X = np.where(rng.random(2400) < 0.02, np.nan, categories)[:, np.newaxis]
    weights = weights and rng.uniform(0.5, 1.5, 2400)
    models = []
    for search in SEARCHES.values():
        with tuned(**search):
            model = ft.DecisionTreeClassifier(criterion=criterion, categorical_features=[0])
            models.append(model.fit(X, y, weights))
        assert_identical(models[0], models[-1])
    split = models[0].tree_.tests_at(0)[0]
    assert {split.left_categories, split.right_categories} == {(*range(60),), (*range(60, 120),)}


def test_tied_targets_are_pooled_once_for_each_leaf():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = np.where(X[:, 0] > 0, 1 + (X[:, 1] > 0), 0)
    model = ft.RandomForestRegressor(5, keep_targets=True, random_state=0).fit(X, y)
    found = model.predict_quantiles([[-1, 0], [1, -1], [1, 1]], [0.1, 0.9])
    assert_array_equal(found, [[0, 0], [1, 1], [2, 2]])
    assert model._current_ensemble().leaf_targets.targets_per_leaf == 1


def test_quantiles_do_not_read_every_target_of_a_large_leaf(monkeypatch):
    monkeypatch.delattr("fasttree._model.quantiles.pool_quantiles")
    y = np.arange(10_000)
    model = ft.RandomForestRegressor(3, max_depth=1, bootstrap=False, keep_targets=True)
    found = model.fit(y[:, np.newaxis], y).predict_quantiles([[0], [9999]], [0, 0.1, 0.5, 1])
    assert_array_equal(found, [[0, 499, 2499, 4999], [5000, 5499, 7499, 9999]])


@pytest.mark.parametrize("kind", [ft.C45Classifier, ft.ID3Classifier])
@pytest.mark.parametrize("exponents", [(4, 6), (0, 6), (-6, 0)])
def test_heavy_rows_with_missing_values_get_no_more_leaves_than_rows(kind, exponents):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    y = X[:, :3].sum(axis=1) + rng.normal(size=2000) > 0
    X[rng.random(X.shape) < 0.3] = np.nan
    model = kind().fit(X, y, 10 ** rng.uniform(*exponents, 2000))
    assert 1 < model.get_n_leaves() < 2000


def test_sql_lists_an_ordered_category_in_proportion_to_the_tree():
    names = [f"size {n:04}" for n in range(3000)]
    table = pd.DataFrame({"size": pd.Categorical(names, ordered=True)})
    model = ft.DecisionTreeRegressor().fit(table, np.sqrt(np.arange(3000)))
    assert len(ft.export_sql(model)) < 400 * model.get_n_leaves()


def test_sql_that_would_repeat_its_categories_without_end_is_refused():
    table = pd.DataFrame({"shop": [f"shop {n % 1000}" for n in range(10_000)]})
    with pytest.raises(ft.ExportError, match="would list categories"):
        ft.export_sql(ft.ID3Classifier().fit(table, np.arange(10_000) % 2))


def test_sqlite_is_refused_more_leaves_than_it_prepares_in_seconds():
    model = ft.DecisionTreeRegressor().fit(np.arange(250_001)[:, np.newaxis], np.arange(250_001))
    with pytest.raises(ft.ExportError, match="limit for SQLite is 250,000"):
        ft.export_sql(model)
