"""Every node holds the best split, by brute force."""

import pickle

import numpy as np
import pytest
from brute_force import Oracle
from hypothesis import given, note
from hypothesis import strategies as st
from strategies import parameters, row_limits, surrogates, training_sets, weight_limits
from support import CRITERIA, INSTRUCTION_SETS, SEARCHES, estimator, mixed_table, param, tuned

from fasttree._core.threads import Team
from fasttree._core.train.growing import load_engine


@pytest.mark.parametrize("criterion", CRITERIA)
@given(data=st.data())
def test_small_awkward_tables(criterion, data):
    X, y, weights = data.draw(training_sets(criterion))
    model = estimator(criterion, **data.draw(parameters(weight_limits, row_limits)))
    instruction_set, checked = data.draw(st.sampled_from(INSTRUCTION_SETS)), set()
    for name, search in SEARCHES.items():
        note(f"search: {name}")
        with tuned(instruction_set=instruction_set, **search):
            model.fit(X, y, weights)
        if (arrays := pickle.dumps(model.tree_.arrays)) not in checked:  # the oracle is slow
            Oracle(model, X, y, weights).check_tree()
            checked.add(arrays)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(data=st.data())
def test_categories_outputs_and_surrogates(criterion, data):
    n_outputs, n_categorical = data.draw(st.sampled_from([(1, 1), (1, 2), (1, 0), (2, 0), (3, 1)]))
    X, y, weights = data.draw(
        training_sets(criterion, n_outputs=n_outputs, n_categorical=n_categorical)
    )
    chosen = data.draw(parameters(weight_limits, row_limits, surrogates))
    model = estimator(criterion, categorical_features=list(range(n_categorical)) or None, **chosen)
    with tuned(**data.draw(st.sampled_from(list(SEARCHES.values())))):
        model.fit(X, y, weights)
    Oracle(model, X, y, weights).check_tree()


def test_medians_under_weights_that_throw_them_back_and_forth():
    """Heavy rows take turns at either end, so the median crosses all the light ones each time."""
    rng = np.random.default_rng(0)
    y = np.r_[np.resize([-9, 9], 100) + rng.random(100), rng.random(100)]
    weights = np.r_[500, np.full(99, 1000), np.ones(100)]
    X = np.c_[np.arange(200), rng.random(200)]
    model = estimator("absolute_error", max_depth=2).fit(X, y, weights)
    Oracle(model, X, y, weights).check_tree()


def test_counts_beside_an_output_of_far_larger_ones():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2)), np.c_[rng.exponential(size=40), np.full(40, 1e12)]
    Oracle(estimator("poisson").fit(X, y), X, y, None).check_tree()


@pytest.mark.covering(1)
@pytest.mark.parametrize("max_depth", [2, param(4, long=True)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_table_long_enough_to_be_sorted(criterion, weighted, max_depth):
    X, y = mixed_table(criterion, 300)
    y = y.round() if criterion == "absolute_error" else y  # the oracle is slow on many targets
    weights = np.random.default_rng(0).exponential(size=len(y)) if weighted else None
    model = estimator(criterion, max_depth=max_depth).fit(X, y, weights)
    Oracle(model, X, y, weights).check_tree()


def test_the_oracle_rejects_a_second_best_split():
    X, y = mixed_table("gini", 60)
    best = estimator("gini", max_depth=1).fit(X, y).tree_.feature[0]
    without_best = np.where(np.arange(X.shape[1]) == best, 0, X)
    with pytest.raises(AssertionError):
        Oracle(estimator("gini", max_depth=1).fit(without_best, y), X, y).check_tree()


@pytest.mark.parametrize(("search", "forms"), [("presorted", (3, 0)), ("histogram", (0, 3))])
def test_a_search_can_really_be_forced(search, forms):
    table = load_engine().Table([np.random.default_rng(0).integers(0, 5, (40, 3))])
    columns = (
        load_engine()
        .Encoder(table, np.zeros(3, np.int32), 10**6, SEARCHES[search]["bin_cost"], Team(1))
        .encode()
    )
    assert (columns.n_indexes, columns.n_hist_columns) == forms
