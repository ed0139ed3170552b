"""Lookahead, against a search of all trees and against the greedy tree."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._core.tree.budgets import divide_budget
from fasttree._model.lookahead import Lookahead


def least_loss(X, leaf_loss, max_leaves, max_depth):
    """The lowest loss of any tree within the limits, by trying every split of every node."""

    @cache
    def search(rows, n_leaves, depth):
        rows = np.array(rows)
        best = leaf_loss(rows)
        for column in X[rows].T if n_leaves > 1 and depth else ():
            for threshold in np.unique(column)[:-1]:
                left, right = tuple(rows[column <= threshold]), tuple(rows[column > threshold])
                for k in range(1, n_leaves):
                    loss = search(left, k, depth - 1) + search(right, n_leaves - k, depth - 1)
                    best = min(best, loss)
        return best

    return search(tuple(range(len(X))), max_leaves, max_depth)


def training_loss(model, X, y, weights=1.0):
    predicted = model.predict(X)
    if hasattr(model, "classes_"):
        errors = predicted != y
    elif model.criterion == "poisson":
        errors = predicted - y * np.log(predicted)
    else:
        errors = np.abs(predicted - y) ** (1 if model.criterion == "absolute_error" else 2)
    return float((errors.T * weights).sum())


def both(kind, X, y, weights=None, **parameters):
    return [
        kind(growth=growth, **parameters).fit(X, y, weights) for growth in ("greedy", "lookahead")
    ]


@pytest.mark.covering(1)
@pytest.mark.parametrize("limits", [(4, None), (None, 2), (5, 3)])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_it_closes_most_of_the_gap_to_the_best_of_all_trees(kind, limits):
    max_leaves, max_depth = limits
    totals = np.zeros(3)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(4, size=(24, 3)).astype(float), rng.integers(3, size=24)

        def leaf_loss(rows, y=y):
            if kind is DecisionTreeClassifier:
                return len(rows) - np.bincount(y[rows]).max()
            return y[rows].var() * len(rows)

        best = least_loss(X, leaf_loss, max_leaves or 4, max_depth or 3)
        greedy, ahead = both(kind, X, y, max_leaf_nodes=max_leaves, max_depth=max_depth)
        losses = training_loss(ahead, X, y), training_loss(greedy, X, y)
        assert best - 1e-9 <= losses[0] <= losses[1] + 1e-9
        assert ahead.get_n_leaves() <= (max_leaves or 4)
        assert ahead.get_depth() <= (max_depth or 3)
        totals += best, *losses
    assert totals[1] - totals[0] < 0.4 * (totals[2] - totals[0])


def test_exact_pruning_finds_the_best_subtree_of_each_size():
    rng = np.random.default_rng(0)
    tree = DecisionTreeRegressor(max_leaf_nodes=9).fit(rng.random((99, 3)), rng.random(99)).tree_
    losses = rng.random(tree.node_count) * tree.n_node_samples

    def subtrees(node):
        yield 1, losses[node]
        if tree.right[node] >= 0:
            for one, other in itertools.product(subtrees(node + 1), subtrees(tree.right[node])):
                yield one[0] + other[0], one[1] + other[1]

    for budget in range(1, 11):
        loss, n_leaves = divide_budget(tree.right, losses, budget)
        assert loss == min(each for size, each in subtrees(0) if size <= budget)
        assert loss == pytest.approx(losses[n_leaves == 1].sum())
        assert n_leaves[0] == np.count_nonzero(n_leaves == 1) <= budget


def test_it_finds_an_interaction_that_a_weak_feature_hides():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 3))
    y = X[:, 0] ^ X[:, 1]
    X[:, 2] = np.where(rng.random(2000) < 0.3, y, X[:, 2])
    greedy, ahead = both(DecisionTreeClassifier, X, y, max_leaf_nodes=4)
    assert greedy.score(X, y) < 0.85
    assert ahead.score(X, y) == 1


def mixed_frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b, shop = rng.normal(size=n_rows), rng.normal(size=n_rows), rng.integers(40, size=n_rows)
    signal = a * b + shop % 3 + rng.normal(size=n_rows)
    frame = pd.DataFrame({"a": np.where(rng.random(n_rows) < 0.15, np.nan, a), "b": b})
    frame["shop"] = pd.Series(shop).map("shop {}".format).mask(rng.random(n_rows) < 0.1)
    frame["kind"] = rng.choice(["x", "y", "z"], n_rows)
    frame["day"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(99, size=n_rows), "D")
    return frame, signal, rng.random(n_rows) * (rng.random(n_rows) > 0.1)


@pytest.mark.covering(1)
@pytest.mark.parametrize("n_rows", [40, 600, 5000])
@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "gini", "max_leaf_nodes": 7},
        {"criterion": "entropy", "max_depth": 3, "min_samples_leaf": 0.06},
        {"criterion": "gini", "max_leaf_nodes": 6, "max_bins": 16},
        {"criterion": "squared_error", "max_leaf_nodes": 9, "min_weight_fraction_leaf": 0.05},
        {"criterion": "absolute_error", "max_leaf_nodes": 5, "min_samples_split": 0.3},
        {"criterion": "poisson", "max_leaf_nodes": 6, "max_depth": 3},
    ],
    ids=str,
)
def test_it_keeps_the_limits_and_never_loses_to_the_greedy_tree(parameters, n_rows):
    X, y, random_weights = mixed_frame(n_rows, n_rows)
    if parameters["criterion"] in ("gini", "entropy"):
        kind, y = DecisionTreeClassifier, np.digitize(y, [0, 1.5])
    else:
        kind, y = DecisionTreeRegressor, np.abs(y)
    for weights in (None, random_weights):
        greedy, ahead = both(kind, X, y, weights, on_unseen="ignore", **parameters)
        each = np.ones(n_rows) if weights is None else weights
        assert training_loss(ahead, X, y, each) <= training_loss(greedy, X, y, each) + 1e-9
        tree = ahead.tree_
        reached = np.bincount(ahead.apply(X), each, tree.node_count)
        np.testing.assert_allclose(reached[tree.leaves], tree.weighted_n_node_samples[tree.leaves])
        assert reached[tree.leaves].min() >= ahead.min_weight_fraction_leaf * each.sum()
        assert tree.n_node_samples.min() >= parameters.get("min_samples_leaf", 0) * n_rows
        least_split = parameters.get("min_samples_split", 0) * n_rows
        assert (tree.n_node_samples[tree.splits] >= least_split).all()
        assert tree.n_leaves <= (ahead.max_leaf_nodes or 8)
        assert tree.max_depth <= (ahead.max_depth or 8)


def test_no_poisson_leaf_comes_to_predict_zero():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.random((80, 2))
        y = rng.poisson(3 * X[:, 0] ** 4)
        model = DecisionTreeRegressor(criterion="poisson", growth="lookahead", max_leaf_nodes=6)
        assert model.fit(X, y).predict(X).min() > 0


def test_threads_row_order_and_sparse_input_change_nothing():
    rng = np.random.default_rng(1)
    X = rng.integers(-9, 9, size=(9000, 6)) * (rng.random((9000, 6)) < 0.6)
    y = np.column_stack([X[:, 0] * X[:, 1] > X[:, 2], rng.random(9000) < X[:, 3] / 9])
    order = rng.permutation(9000)
    texts = {
        fasttree.export_text(
            DecisionTreeClassifier(growth="lookahead", max_leaf_nodes=8, n_jobs=n_jobs).fit(*data)
        )
        for n_jobs, data in [(1, (X, y)), (2, (X[order], y[order])), (2, (csr_array(X), y))]
    }
    assert len(texts) == 1


def test_it_lowers_the_cost_under_a_cost_matrix():
    X, signal, _ = mixed_frame(3000, 2)
    y, costs = (signal > 3) * 1, np.array([[0, 1], [9, 0]])
    greedy, by_cost = both(DecisionTreeClassifier, X, y, max_leaf_nodes=8, cost_matrix=costs)
    by_errors = DecisionTreeClassifier(growth="lookahead", max_leaf_nodes=8).fit(X, y)
    others = greedy, by_errors.with_decision(cost_matrix=costs)
    assert all(costs[y, by_cost.predict(X)].sum() < costs[y, m.predict(X)].sum() for m in others)


def test_it_keeps_forced_splits_and_cross_validates_its_own_trees():
    X, y, _ = mixed_frame(600, 3)
    forced = {"feature": "kind", "categories": ["y"], "right": {"feature": "b", "threshold": 0.25}}
    parameters = {"max_leaf_nodes": 8, "forced_splits": forced, "on_unseen": "ignore"}
    greedy, ahead = both(DecisionTreeRegressor, X, y, **parameters)
    assert training_loss(ahead, X, y) < training_loss(greedy, X, y)
    tree = ahead.tree_
    assert (tree.feature[0], tree.feature[tree.right[0]]) == (3, 1)
    assert tree.threshold[tree.right[0]] == 0.25

    fold = np.arange(400), np.arange(400, 600)
    chosen = DecisionTreeRegressor(growth="lookahead", ccp_alpha="cv", cv=[fold], **parameters)
    ahead.fit(X[:400], y[:400])
    expected = training_loss(ahead, X[400:], y[400:]) / 200
    assert chosen.fit(X, y).cv_results_["test_loss"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": None}, "needs a max_leaf_nodes"),
        ({"max_depth": 11}, "at most 10"),
        ({"splitter": "random"}, "splitter='best'"),
        ({"max_features": 1}, "max_features=None"),
        ({"missing": "surrogate"}, "missing='learn'"),
        ({"monotonic_cst": np.array([1, 0])}, "monotonic_cst=None"),
        ({"min_impurity_decrease": 0.1}, "min_impurity_decrease=0"),
        ({"n_candidates": 0}, "n_candidates"),
    ],
)
def test_what_it_cannot_do_is_refused(parameters, message):
    model = DecisionTreeClassifier(**{"growth": "lookahead", "max_depth": 2} | parameters)
    with pytest.raises(ValueError, match=message):
        model.fit([[0, 1], [1, 0]], [0, 1])


@pytest.mark.parametrize("y", [[1], [1, 1, 1], [0, 1, 0]])
def test_a_table_that_cannot_be_split_gives_one_leaf(y):
    model = DecisionTreeClassifier(growth="lookahead", max_depth=3).fit(np.ones((len(y), 2)), y)
    assert model.get_n_leaves() == 1


def test_it_shows_progress_and_stops_on_ctrl_c(capsys, monkeypatch):
    X, y, _ = mixed_frame(300, 4)
    model = DecisionTreeRegressor(growth="lookahead", max_leaf_nodes=6, verbose=1).fit(X, y)
    assert "100%" in capsys.readouterr().err
    before, complete = model.tree_, Lookahead._complete

    def interrupted(*arguments):
        complete(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Lookahead, "_complete", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -y)
    assert model.tree_ is before


@pytest.mark.parametrize("unit", [2.0**-50, 2.0**50])
def test_the_unit_of_the_costs_does_not_change_the_tree(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=200) > 0
    costs = np.array([[0, 1], [3, 0]])
    plain, scaled = (
        DecisionTreeClassifier(growth="lookahead", max_leaf_nodes=6, cost_matrix=each).fit(X, y)
        for each in (costs, costs * unit)
    )
    np.testing.assert_array_equal(scaled.tree_.threshold, plain.tree_.threshold)
