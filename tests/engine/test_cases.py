"""Small inputs that tree libraries are known to get wrong."""

import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fresh_python import run_python
from numpy.testing import assert_array_equal
from support import CRITERIA, assert_identical, column, estimator, unaligned

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)

ABOVE_ONE = np.nextafter(1, 2)
LARGEST = np.finfo(float).max


@every_criterion
@pytest.mark.parametrize(
    ("X", "y"),
    [
        pytest.param(1_800_000_000 + column([0, 10, 20, 30]), [0, 0, 1, 1], id="large and close"),
        pytest.param(column([2e-9, 4e-9, 6e-9, 8e-9]), [0, 0, 1, 1], id="tiny"),
        pytest.param(column([0, 5e-324, 1e-323]), [0, 1, 0], id="subnormal"),
        pytest.param(column([ABOVE_ONE, np.nextafter(ABOVE_ONE, 2)]), [0, 1], id="neighbours"),
        pytest.param(column([-LARGEST, 0.9 * LARGEST, LARGEST]), [0, 1, 0], id="huge"),
        pytest.param(column([-np.inf, 0, np.inf, np.nan]), [0, 1, 0, 1], id="infinite"),
        pytest.param([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], id="no gain at the root"),
        pytest.param(column([7, 7, np.nan, np.nan]), [0, 0, 1, 1], id="missing is the signal"),
    ],
)
def test_awkward_features_are_fitted_exactly(criterion, X, y):
    y = np.add(y, criterion == "poisson")  # whose leaves cannot predict 0
    assert_array_equal(estimator(criterion).fit(X, y).predict(X), y)


@pytest.mark.parametrize("unit", [1e-9, 1e-300, 1e300])
def test_targets_of_any_size_are_fitted_exactly(unit):
    X, y = column([1, 2, 3, 4]), unit * np.array([1, 1, 5, 5])
    model = DecisionTreeRegressor().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == 2


def test_offset_targets():
    tree = DecisionTreeRegressor().fit(column(range(6)), 1e8 + np.array([0, 0, 0, 1, 1, 1])).tree_
    assert tree.threshold[0] == 2.5
    assert tree.impurity.tolist() == [0.25, 0, 0]


def test_ties_fall_the_same_way_on_every_run():
    def answer():
        return DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predict([[0, 1]])[0]

    elsewhere = run_python(
        "from fasttree import DecisionTreeClassifier as Tree\n"
        "print(Tree().fit([[0, 0], [1, 1]], [0, 1]).predict([[0, 1]])[0])"
    )
    assert {answer() for _ in range(30)} == {int(elsewhere)}


@pytest.mark.parametrize(
    ("x", "y", "condition"),
    [
        ([7, 7, np.nan, np.nan], [0, 0, 1, 1], "is missing\n"),
        ([0.001, 0.003], [0, 1], "<= 0.002\n"),
    ],
)
def test_printed_conditions(x, y, condition):
    printed = export_text(DecisionTreeClassifier().fit(column(x), y))
    assert condition in printed
    assert "inf" not in printed


@every_criterion
def test_negative_weight(criterion):
    with pytest.raises(ValueError, match="sample_weight"):
        estimator(criterion).fit(column([1, 1]), [0, 1], sample_weight=[3, -1])


@every_criterion
def test_a_row_of_zero_weight_places_no_threshold(criterion):
    model = estimator(criterion).fit(column([0, 1, 10]), [1, 2, 2], sample_weight=[1, 0, 1])
    assert model.tree_.threshold[0] == 5


def test_balanced_classes_balance_weights():
    model = DecisionTreeClassifier(class_weight="balanced").fit(column([1, 1]), [0, 1], [1, 4])
    assert model.predict_proba([[1]]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("y", [[0, 0, 0, 5, 5], [5, 0, 0, 5, 5]])
def test_missing_values_take_the_side_that_suits_them(y):
    model = DecisionTreeRegressor(max_depth=1).fit(column([np.nan, 1, 2, 8, 9]), y)
    assert model.predict([[np.nan]]).tolist() == [y[0]]


@every_criterion
@pytest.mark.parametrize("max_leaf_nodes", [None, 1199])
def test_a_very_deep_tree(criterion, max_leaf_nodes):
    X, y = column(range(1200)), 1 + np.arange(1200) % 2
    fitted = estimator(criterion, max_leaf_nodes=max_leaf_nodes).fit(X, y)
    model = pickle.loads(pickle.dumps(fitted))
    n_leaves = max_leaf_nodes or 1200
    assert (model.get_depth(), model.get_n_leaves()) == (n_leaves - 1, n_leaves)
    assert (model.predict(X) != y).sum() <= 2 * (1200 - n_leaves)
    assert model.decision_path(X).sum(axis=1).max() == n_leaves
    assert len(export_text(model, max_depth=None).splitlines()) == 3 * n_leaves - 2
    assert model.feature_importances_.tolist() == [1]


def test_weighted_median():
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=1)
    X, y, weights = column(range(5)), [0, 1, 4, 9, 9], [4, 4, 5, 1, 1]
    assert model.fit(X, y, weights).tree_.threshold[0] == 1.5
    assert np.abs(model.predict(X) - y) @ weights == 14


def test_repeated_alphas():
    X, y = column([1, 2, 3, 4, 11, 12, 13, 14]), [0, 1, 10, 11, 20, 21, 30, 31]
    alphas = DecisionTreeRegressor().cost_complexity_pruning_path(X, y).ccp_alphas
    assert alphas.tolist() == [0, 0.0625, 12.5, 100]
    models = [DecisionTreeRegressor(ccp_alpha=alpha).fit(X, y) for alpha in alphas]
    assert [model.get_n_leaves() for model in models] == [8, 4, 2, 1]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"wood": pd.Categorical(["oak", "ash"], ["oak", "ash"])}),
        pl.DataFrame({"wood": ["oak", "ash"]}, schema={"wood": pl.Enum(["oak", "ash"])}),
    ],
    ids=["pandas", "polars"],
)
def test_categories_match_by_value(frame):
    training = pd.DataFrame({"wood": pd.Categorical(["ash", "oak"])})
    assert DecisionTreeClassifier().fit(training, [1, 2]).predict(frame).tolist() == [2, 1]


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("other", "i4")])
    records["value"] = array
    return records["value"]


BUFFERS = {
    "read-only": read_only,
    "unaligned": unaligned,
    "field of records": field_of_records,
    "by column": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: array.repeat(3, axis=0).repeat(2, axis=-1)[::3][..., ::2],
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i2"])
@pytest.mark.parametrize("buffer", BUFFERS)
def test_odd_buffers(criterion, dtype, buffer):
    rng = np.random.default_rng(0)
    plain_X = (rng.normal(size=(600, 3)) * [2, 30, 3000]).astype(dtype)
    plain = plain_X, *rng.integers(1, 4, (2, 600)).astype(dtype)
    odd = [BUFFERS[buffer](array.copy()) for array in plain]
    expected, model = estimator(criterion).fit(*plain), estimator(criterion).fit(*odd)
    assert_identical(model, expected)
    assert_array_equal(model.predict(odd[0]), expected.predict(plain_X))
    for array, original in zip(odd, plain, strict=True):
        assert_array_equal(array, original)


FIT_FORK_AND_FIT = """
import os, signal
import numpy as np
from fasttree import DecisionTreeRegressor

X = np.random.default_rng(0).random((70_000, 8))

def predictions():
    return DecisionTreeRegressor(max_depth=6, n_jobs=2).fit(X, X.sum(axis=1)).predict(X)

before = predictions()
if os.fork() == 0:
    signal.alarm(120)  # so that a child that hangs does not outlive the test
    os._exit(0 if (predictions() == before).all() else 1)
print(os.wait()[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_fits_with_threads():
    assert run_python(FIT_FORK_AND_FIT) == "0\n"


@pytest.mark.parametrize("name", ["threshold", "value", "children_left", "arrays", "other"])
def test_the_tree_cannot_be_assigned_to(name):
    tree = DecisionTreeClassifier().fit(column([0, 1]), [0, 1]).tree_
    with pytest.raises(AttributeError, match=f"tree_.{name} cannot be set"):
        setattr(tree, name, np.zeros(3))
