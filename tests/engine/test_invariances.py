"""What must not change the tree."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csc_array
from strategies import (
    WEIGHTS,
    WHOLE_WEIGHTS,
    parameters,
    row_limits,
    sampling,
    surrogates,
    training_sets,
    weight_limits,
)
from support import (
    CRITERIA,
    EAGER_THREADS,
    INSTRUCTION_SETS,
    REGRESSION,
    WAYS,
    assert_identical,
    assert_same_splits,
    estimator,
    mixed_table,
    tuned,
)

pytestmark = pytest.mark.parametrize("criterion", CRITERIA)


def draw_problem(data, criterion, weight_kinds, more_limits):
    n_outputs, n_categorical = data.draw(st.sampled_from([(1, 0), (1, 0), (1, 1), (2, 0), (2, 1)]))
    chosen = {"random_state": 0, "categorical_features": list(range(n_categorical)) or None}
    chosen |= data.draw(parameters(weight_limits, more_limits, sampling, surrogates))
    return data.draw(training_sets(criterion, weight_kinds, n_outputs, n_categorical)), chosen


@given(data=st.data())
def test_a_sparse_matrix_acts_as_a_dense_one(criterion, data):
    (X, y, weights), chosen = draw_problem(data, criterion, WEIGHTS, row_limits)
    X = np.nan_to_num(X, posinf=np.inf, neginf=-np.inf)
    chosen["categorical_features"] = None
    dense = estimator(criterion, **chosen).fit(X, y, weights)
    for share in (0, 1):
        with tuned(gathered_share=share):
            sparse = estimator(criterion, **chosen).fit(csc_array(X), y, weights)
        assert_identical(dense, sparse)
    assert_array_equal(sparse.apply(csc_array(X)), dense.apply(X))


@given(data=st.data())
def test_row_order_search_and_instruction_set(criterion, data):
    (X, y, weights), chosen = draw_problem(data, criterion, WEIGHTS, row_limits)
    model = estimator(criterion, **chosen).fit(X, y, weights)
    rng = np.random.default_rng(0)
    instruction_sets = itertools.cycle(data.draw(st.permutations(INSTRUCTION_SETS)))
    for search in WAYS:
        order = rng.permutation(len(y))
        with tuned(instruction_set=next(instruction_sets), **search):
            other = estimator(criterion, **chosen)
            other.fit(X[order], y[order], None if weights is None else weights[order])
        assert_identical(model, other)


@given(data=st.data())
def test_integer_weights_act_as_repeated_rows(criterion, data):
    (X, y, weights), chosen = draw_problem(data, criterion, WHOLE_WEIGHTS, {})
    if criterion not in REGRESSION:
        weights += 1  # a row of no weight may be the only one of its class
    weighted = estimator(criterion, **chosen).fit(X, y, weights)
    repeated = estimator(criterion, **chosen).fit(
        X.repeat(weights, axis=0), y.repeat(weights, axis=0)
    )
    assert_same_splits(weighted, repeated)
    assert_array_equal(weighted.tree_.weighted_n_node_samples, repeated.tree_.n_node_samples)


GROWTHS = {
    "full": {},
    "best first": {"max_leaf_nodes": 300},
    "sampled": {"max_features": 3, "min_samples_leaf": 4},
    "one column": {"max_features": 1, "max_leaf_nodes": 300, "categorical_features": [3]},
    "random": {"splitter": "random", "max_features": 10, "categorical_features": [3]},
    "categories": {"categorical_features": [1, 2, 3, 9]},
}


@pytest.mark.covering(2)
@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("weight_kind", ["none", "whole", "wide"])
@pytest.mark.parametrize("n_classes", [2, 20])
def test_every_way_of_growing_a_large_tree(criterion, growth, weight_kind, n_classes):
    chosen = GROWTHS[growth]
    X, y = mixed_table(criterion, 3000, seed=n_classes, n_classes=n_classes)
    rng = np.random.default_rng(1)
    weights = {
        "none": np.ones(len(y)),
        "whole": rng.poisson(1, len(y)),
        "wide": 10 ** rng.uniform(-12, 0, len(y)),
    }[weight_kind]
    model = estimator(criterion, random_state=3, n_jobs=1, **chosen).fit(X, y, weights)
    ways = [
        *((1, {"instruction_set": name}) for name in INSTRUCTION_SETS),
        *((1, search) for search in WAYS),
        (1, {"bin_cost": 0.0, "histogram_bytes": 40_000}),
        (2, EAGER_THREADS | {"shared_values": 5000}),
        (5, EAGER_THREADS | {"shared_values": 5000, "bin_cost": 0.0}),
    ]
    for n_jobs, tuning in ways:
        order = rng.permutation(len(y))
        with tuned(**tuning):
            other = estimator(criterion, random_state=3, n_jobs=n_jobs, **chosen)
            assert_identical(model, other.fit(X[order], y[order], weights[order]))


@pytest.mark.covering(2)
@pytest.mark.parametrize("repeats", [1, 200, 2**20])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_a_table_without_ties(criterion, n_classes, repeats):
    """Its sorted indexes are adjacent. Scales differ, so only some nodes keep quantized targets."""
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(9000, 9))
    y = np.exp(4 * X[:, 0].round()) * rng.random(9000) + 1e5 * (X[:, 1] > 1)
    if criterion not in REGRESSION:
        y = (X[:, 0] + X[:, 1] + rng.normal(size=9000)).round() % n_classes
    weights = np.where(X[:, 2] > 3.2, repeats, 1)
    chosen = {"random_state": 0, "max_depth": 9 if criterion == "absolute_error" else None}
    sparse = estimator(criterion, **chosen).fit(csc_array(X), y, weights)  # has no runs
    for name in INSTRUCTION_SETS:
        with tuned(instruction_set=name):
            assert_identical(sparse, estimator(criterion, **chosen).fit(X, y, weights))


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_every_way_of_growing_on_many_sparse_columns(criterion, splitter):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (150, 9000)) * (rng.random((150, 9000)) < 0.01)
    X[-2:], y = 0, np.arange(150) % 3
    chosen = {"splitter": splitter, "max_features": 20, "random_state": 0}
    with tuned(gathered_share=0):
        model = estimator(criterion, **chosen).fit(csc_array(X), y)
    for instruction_set in INSTRUCTION_SETS:
        with tuned(gathered_share=1, instruction_set=instruction_set, **EAGER_THREADS):
            for form in (X, csc_array(X)):
                assert_identical(model, estimator(criterion, n_jobs=3, **chosen).fit(form, y))


def test_threads_at_default_settings(criterion):
    X, y = mixed_table(criterion, 70_000)
    max_depth = 6 if criterion == "absolute_error" else None
    models = [estimator(criterion, max_depth=max_depth, n_jobs=n).fit(X, y) for n in (1, 3)]
    assert_identical(*models)
    assert_array_equal(models[0].predict(X), models[1].predict(X))


def test_repeated_rows_in_a_large_table(criterion):
    X, y = mixed_table(criterion, 20_000)
    y = y.round(1)
    weights = np.random.default_rng(0).poisson(2, len(y))
    assert_same_splits(
        estimator(criterion).fit(X, y, weights),
        estimator(criterion).fit(X.repeat(weights, axis=0), y.repeat(weights)),
    )


@pytest.mark.parametrize("weight", [0.1, 7, 1e-200, 1e200])
def test_the_unit_of_weight(criterion, weight):
    X, y = mixed_table(criterion, 300)
    plain = estimator(criterion).fit(X, y)
    weighted = estimator(criterion).fit(X, y, np.full(len(y), weight))
    assert_array_equal(plain.tree_.feature, weighted.tree_.feature)
    assert_array_equal(plain.tree_.threshold, weighted.tree_.threshold)
