"""C4.5 and ID3."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_c45 import Learner
from scipy.sparse import csr_array
from support import EAGER_THREADS, INSTRUCTION_SETS, assert_identical, mixed_table, tuned

from fasttree import C45Classifier, ID3Classifier, UnseenCategoryWarning, export_text
from fasttree._core.train import multiway

both = pytest.mark.parametrize("kind", [C45Classifier, ID3Classifier])


def golf():
    outlook = {"S": "Sunny", "O": "Overcast", "R": "Rainy"}
    warmth = {"H": "Hot", "M": "Mild", "C": "Cool"}
    X = pd.DataFrame(
        {
            "Outlook": [outlook[day] for day in "SSORRROSSRSOOR"],
            "Temperature": [warmth[day] for day in "HHHMCCCMCMMMHM"],
            "Humidity": ["High" if day == "H" else "Normal" for day in "HHHHNNNHNNNHNH"],
            "Windy": [day == "T" for day in "FTFFFTTFFFTTFT"],
        }
    )
    return X, ["Yes" if day == "Y" else "No" for day in "NNYYYNYNYYYYYN"]


def random_table(seed, n_rows=150):
    """Three categorical columns and three ordered ones. Odd seeds have missing values."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2, 4, 9, 3, 12, 40], (n_rows, 6)).astype(float)
    X[:, 4] = np.maximum(X[:, 4], 6)
    y = (X[:, 0] + (X[:, 1] == 2) + X[:, 2] % 2 + (X[:, 4] > 8) + X[:, 5] // 20).astype(int) % 3
    y = np.where(rng.random(n_rows) < 0.15, rng.integers(0, 3, n_rows), y)
    X[rng.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    return X, y


def model_of(kind, **parameters):
    return kind(categorical_features=[0, 1, 2], on_unseen="ignore", **parameters)


@both
def test_golf_gives_the_textbook_tree(kind):
    model = kind().fit(*golf())
    assert export_text(model) == (
        "|--- Outlook = Overcast\n"
        "|   |--- class: Yes (4 rows, 100%)\n"
        "|--- Outlook = Rainy\n"
        "|   |--- Windy is False\n"
        "|   |   |--- class: Yes (3 rows, 100%)\n"
        "|   |--- Windy is True\n"
        "|   |   |--- class: No (2 rows, 100%)\n"
        "|--- Outlook = Sunny\n"
        "|   |--- Humidity = High\n"
        "|   |   |--- class: No (3 rows, 100%)\n"
        "|   |--- Humidity = Normal\n"
        "|   |   |--- class: Yes (2 rows, 100%)\n"
    )
    assert (model.get_n_leaves(), model.get_depth()) == (5, 2)
    assert model.decision_path(golf()[0]).sum(axis=1).max() == 3


def test_an_id_captures_the_root_of_id3_alone():
    X, y = golf()
    X["Day"] = [f"day {number}" for number in range(14)]
    id3 = ID3Classifier().fit(X, y)
    assert (id3.get_n_leaves(), id3.get_depth(), id3.feature_importances_[4]) == (14, 1, 1)
    assert export_text(C45Classifier().fit(X, y)).startswith("|--- Outlook = ")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"prune": False},
        {"subtree_raising": False},
        {"confidence": 0.02, "min_samples_leaf": 1},
        {"confidence": 0.5, "min_samples_leaf": 4},
        {"id3": True, "min_samples_leaf": 1},
    ],
    ids=str,
)
def test_trees_are_those_of_the_plain_algorithm(seed, parameters):
    X, y = random_table(seed, 70 if "id3" in parameters else 150)
    weights = 1 + np.random.default_rng(seed).random(len(y)) * (seed % 4 > 1)
    root = Learner(X, y, [0, 1, 2], **parameters).fit(weights)
    model = (
        model_of(ID3Classifier) if "id3" in parameters else model_of(C45Classifier, **parameters)
    )
    tree = model.fit(X, y, weights if seed % 4 > 1 else None).tree_
    assert (tree.n_leaves, tree.max_depth) == (len(root.leaves()), root.depth())
    assert_allclose(
        tree.sums().spread[tree.leaves, 0], [x.counts for x in root.leaves()], atol=1e-9
    )
    fresh = random_table(101)[0]
    fresh[~np.isin(fresh[:, 2], X[:, 2]), 2] = np.nan
    assert_allclose(model.predict_proba(fresh), list(map(root.proba, fresh)), atol=1e-9)


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_raising_is_that_of_the_plain_algorithm_when_few_values_are_missing(seed):
    X, y = random_table(seed)
    X[np.random.default_rng(seed).random(X.shape) < 0.01] = np.nan
    root = Learner(X, y, [0, 1, 2], min_samples_leaf=1).fit(np.ones(len(y)))
    tree = model_of(C45Classifier, min_samples_leaf=1).fit(X, y).tree_
    assert_allclose(
        tree.sums().spread[tree.leaves, 0], [x.counts for x in root.leaves()], atol=1e-9
    )


@both
@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("n_missing", [0, 3, 200])
def test_sorted_indexes_give_the_tree_of_gathered_columns(kind, n_classes, n_missing):
    """Nodes keep sorted indexes only without sample weights."""
    rng = np.random.default_rng(n_classes)
    x = rng.normal(size=(7, 1500))
    ordered = [x[0], -x[0], x[1].round(), np.maximum(x[2], 0.5), np.minimum(x[3], 0), x[4]]
    X = np.column_stack([x[5] > 0, np.digitize(x[6], [-1, 0, 1]), x[1] > 1, *ordered])
    y = (X @ rng.normal(size=(9, n_classes)) + rng.normal(size=(1500, n_classes))).argmax(axis=1)
    X[:n_missing, -1] = np.nan
    gathered = model_of(kind).fit(X, y, np.ones(len(y))).tree_
    for name, n_jobs in itertools.product(INSTRUCTION_SETS, (1, 3)):
        with tuned(instruction_set=name, **EAGER_THREADS):
            tree = model_of(kind, n_jobs=n_jobs).fit(X, y).tree_
        for array in "feature", "threshold", "value":
            assert_array_equal(getattr(tree, array), getattr(gathered, array))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_raising_is_refused_only_if_missing_values_make_it_slow(monkeypatch, n_jobs):
    monkeypatch.setattr(multiway, "_RAISING_LIMITS", (2, 10_000))
    x = np.arange(3000.0)
    y = x // 30 % 2
    gaps = np.where(x % 100 == 50, np.nan, 0)
    with tuned(**EAGER_THREADS):
        model = C45Classifier(n_jobs=n_jobs).fit(np.c_[x, gaps + x % 2], y)
        assert model.get_depth() == 99
        with pytest.raises(ValueError, match="Set subtree_raising=False"):
            model.fit(np.c_[x + gaps, x % 2], y)
        assert model.set_params(subtree_raising=False).fit(np.c_[x + gaps], y).get_depth() == 99


@both
def test_no_order_of_rows_thread_count_or_instruction_set_changes_the_tree(kind):
    X, y = mixed_table("entropy", 3000)
    weights = np.random.default_rng(0).exponential(size=len(y))
    model = kind(categorical_features=[3, 9], n_jobs=1).fit(X, y, weights)
    order = np.random.default_rng(1).permutation(len(y))
    for name in INSTRUCTION_SETS:
        with tuned(instruction_set=name, **EAGER_THREADS):
            twin = kind(categorical_features=[3, 9], n_jobs=3)
            assert_identical(twin.fit(X[order], y[order], weights[order]), model)


@both
def test_weights_count_as_rows_unless_they_are_small(kind):
    X, y = random_table(1, 400)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = model_of(kind).fit(X.repeat(times, axis=0), y.repeat(times))
    weighted = model_of(kind).fit(X, y, times)
    assert_array_equal(weighted.tree_.threshold, repeated.tree_.threshold)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-12)
    assert weighted.tree_.n_node_samples[0] == np.count_nonzero(times)

    shares = model_of(kind).fit(X, y, np.full(len(y), 1 / len(y)))
    assert_allclose(shares.predict_proba(X), model_of(kind).fit(X, y).predict_proba(X), atol=1e-12)
    assert shares.tree_.weighted_n_node_samples[0] == pytest.approx(1)


@both
def test_a_missing_value_takes_all_branches_and_apply_the_heaviest(kind):
    categories = np.array(list("abcde")).repeat([4, 4, 4, 5, 3])
    model = kind().fit(pd.DataFrame({"x": categories}), categories)
    rows = pd.DataFrame({"x": [None, "new", "d"]})
    with pytest.warns(UnseenCategoryWarning):
        assert_allclose(model.predict_proba(rows)[:2], [[0.2, 0.2, 0.2, 0.25, 0.15]] * 2)
    assert len(set(model.set_params(on_unseen="ignore").apply(rows))) == 1


@both
def test_all_ways_to_predict_agree(kind):
    X, y = random_table(3, 600)
    model = kind().fit(X, y)
    expected = model.predict_proba(X)
    assert_allclose(expected.sum(axis=1), 1)
    for rows in (X.astype(np.float32), np.asfortranarray(X), pd.DataFrame(X), np.tile(X, (70, 1))):
        assert_array_equal(model.predict_proba(rows)[:600], expected)
    assert_array_equal([model.predict_proba_one(row) for row in X], expected)
    assert_array_equal([model.predict_one(row) for row in X], model.predict(X))
    assert_array_equal(model.tree_.predict(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    whole = np.nan_to_num(X)
    assert_array_equal(model.predict_proba(csr_array(whole)), model.predict_proba(whole))
    assert_array_equal(model.tree_.shares[model.apply(whole)], model.predict_proba(whole))


def test_a_category_without_a_branch_gets_its_nodes_answer():
    rows = [("a", f"level {n}", n % 3 == 0) for n in range(100)] * 2 + [("b", "level 0", 2)] * 200
    X = pd.DataFrame([*rows, *[("b", f"level {n}", 2) for n in range(101)]])
    model = ID3Classifier().fit(X.iloc[:, :2], X[2].astype(int))
    assert model.get_n_leaves() == 101
    assert_allclose(model.predict_proba_one(["a", "level 100"]), [0.66, 0.34, 0])
    assert model.predict_one(["a", "level 99"]) == 1


def test_a_threshold_is_a_training_value_and_prints_on_its_side():
    x = np.array([0.1, 0.2, 1 / 3, 0.33336, 0.5, 0.6])[:, np.newaxis]
    model = C45Classifier().fit(x, [0, 0, 0, 1, 1, 1])
    assert model.tree_.threshold[0] == 1 / 3
    assert 1 / 3 <= float(export_text(model).split()[3]) < 0.33336


@both
@pytest.mark.parametrize(
    "x",
    [
        1_800_000_000 + np.array([0, 10, 20, 30]),
        [2e-9, 4e-9, 6e-9, 8e-9],
        [1, 1, np.nextafter(1, 2), np.nextafter(1, 2)],
        [-np.inf, -np.inf, np.inf, np.inf],
    ],
)
def test_no_tolerance_merges_values(kind, x):
    X = np.reshape(x, (4, 1))
    assert kind().fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


def test_id3_fits_what_has_no_gain_at_first_or_is_very_deep():
    X = np.array(list(itertools.product([0, 1], repeat=2)))
    assert ID3Classifier().fit(X, [0, 1, 1, 0]).score(X, [0, 1, 1, 0]) == 1
    x = np.arange(1200)
    model = ID3Classifier().fit(x[:, np.newaxis], x % 2)
    assert model.get_depth() == 1199
    assert model.predict_proba_one([np.nan]) == pytest.approx([0.5, 0.5])


def test_pruning_keeps_or_removes_a_multiway_node_whole():
    X, y = random_table(0, 300)
    model = model_of(ID3Classifier).fit(X, y)
    tree = model.tree_

    def least_cost(node, alpha):
        as_leaf = tree.impurity_losses()[node] + alpha
        if tree.right[node] < 0:
            return as_leaf
        return min(as_leaf, sum(least_cost(child, alpha) for child in tree.branches(node)))

    for alpha in (0.002, 0.005, 0.01, 0.02):
        pruned = model.prune(alpha).tree_
        cost = pruned.impurity_losses()[pruned.leaves].sum() + alpha * pruned.n_leaves
        assert cost == pytest.approx(least_cost(0, alpha))
    for smaller in (model.prune(0.005), model.prune_reduced_error(*random_table(2))):
        assert 1 < smaller.get_n_leaves() < model.get_n_leaves()
        assert export_text(smaller).count("class:") == smaller.get_n_leaves()
    assert_array_equal(model.prune(0.005).simplify().predict(X), model.prune(0.005).predict(X))


@both
def test_refusals(kind):
    X, y = random_table(0)
    with pytest.raises(ValueError, match=f"{kind.__name__} needs a dense table"):
        kind().fit(csr_array(X), y)
    with pytest.raises(ValueError, match="has 2 columns"):
        kind().fit(X, np.c_[y, y])


@pytest.mark.parametrize(
    "parameters", [{"confidence": 0}, {"confidence": 0.6}, {"min_samples_leaf": 0.1}, {"prune": 1}]
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=f"The '{next(iter(parameters))}' parameter"):
        C45Classifier(**parameters).fit(*golf())


def test_id3_gives_a_light_row_its_own_leaf():
    X, y = np.arange(100)[:, np.newaxis], np.arange(100) % 3
    assert ID3Classifier().fit(X, y, np.random.default_rng(0).random(100)).score(X, y) == 1


@pytest.mark.parametrize("constant", [1.0, np.nan])
def test_a_constant_column_changes_nothing(constant):
    X = pd.DataFrame({"a": list("xxxyyyzzz"), "k": constant})
    assert C45Classifier().fit(X, X["a"]).get_n_leaves() == 3
