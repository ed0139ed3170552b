"""Splits on sums of columns."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from support import (
    CRITERIA,
    EAGER_THREADS,
    INSTRUCTION_SETS,
    WAYS,
    assert_identical,
    assert_same_splits,
    estimator,
    forest,
    mixed_table,
    saved,
    tuned,
)

from fasttree import export_text, load

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def oblique(criterion="gini", **parameters):
    return estimator(criterion, splitter="oblique", **parameters)


def diagonal(n_rows=2000, n_columns=4):
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return pd.DataFrame(X).rename(columns=lambda n: f"x{n + 1}"), X[:, 0] > X[:, 1]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.uniform(size=shape),
        lambda rng, shape: rng.lognormal(sigma=2, size=shape),
        lambda rng, shape: rng.normal(size=shape) + 1e9 + 100 * rng.normal(size=(shape[0], 1)),
        lambda rng, shape: np.where(rng.random(shape) < 0.001, -99_999, rng.normal(size=shape)),
    ],
    ids=["normal", "uniform", "skewed", "correlated", "outliers"],
)
@pytest.mark.parametrize(("n_columns", "scale"), [(2, 1), (2, 1000), (8, 1e-30), (50, 3)])
def test_one_split_finds_a_diagonal(draw, n_columns, scale):
    X = draw(np.random.default_rng(0), (20_000, n_columns))
    y = X[:, 0] > X[:, 1]
    X[:, 0] *= scale
    assert oblique(max_depth=1).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) >= 0.99


@pytest.mark.parametrize("seed", range(3))
def test_two_levels_find_a_hyperplane_in_ten_dimensions(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_000, 10))
    y = X @ rng.normal(size=10) > rng.normal()
    assert oblique(max_depth=2).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) >= 0.99


def test_a_split_is_sparse_and_prints_in_the_original_units():
    X, y = diagonal()
    X["x1"] *= 1000
    model = oblique(max_depth=1).fit(X, y)
    pattern = r"\|--- 1\.00\*x1 - (\S+)\*x2 <= (\S+)\n"
    weight, threshold = map(float, re.match(pattern, export_text(model)).groups())
    assert weight == pytest.approx(1000, rel=0.02)
    assert_array_equal(X["x1"] - weight * X["x2"] <= threshold, model.apply(X) == 1)
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0, 0], atol=0.02)
    assert model.tree_.split_kind.tolist() == [2, -1, -1]
    assert np.isnan(model.tree_.threshold[0])


def test_a_single_column_is_kept_when_no_sum_beats_it():
    X, _ = diagonal()
    y = (X["x1"] > 0) ^ (np.random.default_rng(1).random(len(X)) < 0.1)
    assert not oblique(max_depth=1).fit(X, y).tree_.is_oblique


@every_criterion
@pytest.mark.parametrize(
    "parameters",
    [{}, {"min_samples_leaf": 9}, {"max_bins": 16}, {"max_features": 2}, {"missing": "surrogate"}],
    ids=str,
)
def test_prediction_sends_training_rows_where_growth_did(criterion, parameters):
    X, y = mixed_table(criterion, 600)
    X[::50, 0], X[::70, 1] = np.inf, -np.inf
    model = oblique(criterion, categorical_features=[3], random_state=0, **parameters).fit(X, y)
    tree = model.tree_
    assert tree.is_oblique
    assert 3 not in tree.arrays.term_feature
    counts = np.bincount(model.apply(X), minlength=tree.node_count)[tree.leaves]
    assert_array_equal(counts, tree.n_node_samples[tree.leaves])
    assert counts.min() >= model.min_samples_leaf
    assert_array_equal(load(io.BytesIO(saved(model))).apply(X), model.apply(X))
    assert_array_equal([model.predict_one(row) for row in X], model.predict(X))


@every_criterion
def test_a_stump_is_never_worse_than_one_on_a_single_column(criterion):
    for seed in range(10):
        X, y = mixed_table(criterion, 200, seed)
        models = oblique(criterion, max_depth=1), estimator(criterion, max_depth=1)
        ours, plain = (model.fit(X, y).tree_.impurity_losses()[1:].sum() for model in models)
        assert ours <= plain * (1 + 1e-9)


@every_criterion
@pytest.mark.parametrize("max_features", [None, 3])
def test_no_order_of_rows_search_or_instruction_set_changes_the_tree(criterion, max_features):
    X, y = mixed_table(criterion, 500)
    weights = np.random.default_rng(0).exponential(size=len(y))
    order = np.random.default_rng(1).permutation(len(y))
    parameters = {"max_features": max_features, "random_state": 0}
    model = oblique(criterion, **parameters).fit(X, y, weights)
    for changes in [*WAYS, *({"instruction_set": name} for name in INSTRUCTION_SETS)]:
        with tuned(**changes, **EAGER_THREADS):
            twin = oblique(criterion, n_jobs=2, **parameters)
            assert_identical(twin.fit(X[order], y[order], weights[order]), model)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_weight_of_three_is_three_rows(criterion):
    X, y = mixed_table(criterion, 400)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = oblique(criterion).fit(X, y, times)
    repeated = oblique(criterion).fit(X.repeat(times, axis=0), y.repeat(times))
    assert_same_splits(weighted, repeated)
    assert_array_equal(weighted.tree_.arrays.term_weight, repeated.tree_.arrays.term_weight)


def test_a_sum_with_a_missing_term_takes_the_learned_side():
    X, y = diagonal()
    X.loc[::10, "x2"], y[::10] = np.nan, True
    model = oblique(max_depth=1).fit(X, y)
    assert model.score(X, y) > 0.99
    assert re.search(r"x2 >  \S+ or missing", export_text(model))


def test_categories_dates_and_monotonic_columns_stay_out_of_sums():
    X, _ = diagonal()
    X["kind"] = np.where(X["x3"] > 1, "odd", "even")
    X["day"] = pd.to_datetime((X["x1"] * 100).round(), unit="D")
    model = oblique(monotonic_cst={"x4": 1}).fit(X, (X["x1"] + X["x4"] > X["x2"]) ^ (X["x3"] > 1))
    assert set(model.tree_.arrays.term_feature) <= {0, 1, 2}
    assert model.tree_.is_oblique
    rising = [model.predict_proba(X.assign(x4=value))[:, 1] for value in (-2, 0, 2)]
    assert (np.diff(rising, axis=0) >= 0).all()


def test_pruning_keeps_the_terms_of_what_is_left():
    X, y = diagonal()
    y ^= np.random.default_rng(1).random(len(y)) < 0.1
    model = oblique(ccp_alpha="cv").fit(X, y)
    assert model.get_n_leaves() == 2
    assert model.score(*diagonal()) > 0.98
    assert_identical(oblique().fit(X, y).prune(model.ccp_alpha_), model)
    assert not model.prune(1).tree_.is_oblique


def test_several_outputs():
    X, y = diagonal()
    Y = np.c_[y, X["x3"] > X["x4"]]
    assert oblique(max_depth=2).fit(X, Y).score(X, Y) > 0.98
    assert oblique("squared_error", max_depth=2).fit(X, Y).score(X, Y) > 0.95


def test_a_forest_gains_from_sums_and_credits_all_their_terms():
    X, y = diagonal(1000, 6)
    plain, ours = (
        forest("gini", n_estimators=30, splitter=splitter, oob_score=True).fit(X, y)
        for splitter in ("best", "oblique")
    )
    assert ours.oob_score_ > plain.oob_score_
    assert_allclose(ours.predict_proba(X), np.mean([t.predict_proba(X) for t in ours], axis=0))
    assert ours[0].splitter == "oblique"
    importances = ours.oob_importances(X, y)
    assert importances[:2].min() > 0.2 > 0.02 > importances[2:].max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_forest_sends_each_row_where_its_trees_do(dtype):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(1500, 7)), rng.integers([5, 90], size=(1500, 2))]
    y = X[:, :7] @ rng.normal(size=7) + X[:, 7:] % 2 @ [2, 2]
    X[rng.random(X.shape) < 0.03] = np.nan
    model = forest(
        "squared_error",
        n_estimators=5,
        splitter="oblique",
        categorical_features=[7, 8],
        on_unseen="ignore",
    ).fit(X, y)
    X[:, :7][rng.random((1500, 7)) < 0.02] = np.inf
    tree = model[0].tree_
    for row, node in zip(X[:200], tree.splits, strict=False):  # rows that lie on a threshold
        test = tree.tests_at(node)[0]
        row[:7], row[test.feature] = 0, test.threshold
    rows = np.asfortranarray(X, dtype)
    expected = sum(each.predict(rows) for each in model) / 5
    for size in (1, 2, 9, 100, 1500):
        assert_array_equal(model.predict(rows[:size]), expected[:size])
    assert_array_equal(model.predict(rows[::-1].copy()), expected[::-1])


def test_sparse_rows_can_be_predicted_but_not_fitted():
    X, y = diagonal()
    X = X.clip(lower=0).to_numpy()
    model = oblique().fit(X, y)
    assert_array_equal(model.apply(csr_array(X)), model.apply(X))
    with pytest.raises(ValueError, match="splitter='oblique' needs a dense table"):
        model.fit(csr_array(X), y)


@pytest.mark.parametrize("n_outliers", [1, 20])
def test_outliers_on_the_wrong_side_do_not_bend_the_direction(n_outliers):
    X, y = diagonal(10_000)
    X.loc[np.flatnonzero(y)[:n_outliers], "x1"] = -999
    assert oblique(max_depth=1).fit(X, y).score(*diagonal(10_000)) > 0.99


def test_very_uneven_weights_lose_no_rows():
    X, _ = diagonal(100_000, 2)
    rare = (X["x1"] - X["x2"]).rank() > len(X) - 30
    assert oblique(max_depth=1, class_weight="balanced").fit(X, rare).score(X, rare) > 0.9995
