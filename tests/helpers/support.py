"""Ways to force each search of the engine, and to compare trees."""

import io
import math
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, save
from fasttree._core.train import growing
from fasttree._core.train.builds import instruction_sets
from fasttree._estimators.saving import _ESTIMATORS

REGRESSION = ["squared_error", "poisson", "absolute_error"]
CRITERIA = ["gini", "entropy", *REGRESSION]

SEARCHES = {
    "presorted": {"bin_cost": math.inf, "small_rows": 0},
    "histogram": {"bin_cost": 0.0, "small_rows": 0},
    "bounded": {"bin_cost": 0.0, "small_rows": 0, "coarse_bins": 3},
    "subsets": {"bin_cost": math.inf},
    "each in turn": {"bin_cost": 0.15, "small_rows": 5},
    "bounded, then sorted": {"bin_cost": 0.01, "small_rows": 3, "coarse_bins": 20},
}

# With `max_features` or random cuts, nodes are either handed all columns or gather their own.
WAYS = [search | {"gathered_share": share} for search in SEARCHES.values() for share in (0, 1)]
WAYS.append({"gathered_share": 1, "most_gathered": 100, "bin_cost": 0.1, "coarse_bins": 4})

KINDS = list(_ESTIMATORS.values())

INSTRUCTION_SETS = instruction_sets()

EAGER_THREADS = {"values_per_thread": 1, "values_per_part": 1, "shared_values": 16}


def param(*values, long):
    """Return parameters of a test. If they are `long`, only .ci/long runs them."""
    return pytest.param(*values, marks=[pytest.mark.long] if long else [])


def cases(values, long):
    """Return the values of a test's parameter. Only .ci/long runs those that are in `long`."""
    return [param(value, long=value in long) for value in values]


def tuned(**changes):
    return mock.patch.object(growing, "TUNING", growing.TUNING._replace(**changes))


def estimator(criterion, **parameters):
    kind = DecisionTreeRegressor if criterion in REGRESSION else DecisionTreeClassifier
    return kind(criterion=criterion, **parameters)


def forest(criterion, family="RandomForest", **parameters):
    kind = getattr(fasttree, family + ("Regressor" if criterion in REGRESSION else "Classifier"))
    return kind(criterion=criterion, **{"random_state": 0} | parameters)


def small(kind, **parameters):
    """An estimator of any kind that is quick to fit, and has all its methods."""
    wanted = {"n_estimators": 3, "max_iter": 3, "min_samples_leaf": 2, "keep_targets": True}
    wanted |= {"random_state": 0} | parameters
    return kind(**{name: wanted[name] for name in wanted.keys() & kind().get_params().keys()})


def mixed_table(criterion, n_rows, seed=0, n_classes=4):
    """Columns of every form that the engine tells apart, and a noisy target."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(12, n_rows))
    X = np.column_stack(
        [
            normal[0],
            normal[1].round(2),
            normal[2].round(1),
            np.abs(normal[3] * 4).round(),
            normal[4] > 0,
            normal[5] > 1.8,
            np.maximum(normal[6], 0.5),
            np.minimum(normal[7], -0.5),
            np.where(normal[0] + normal[8] > 1, np.nan, normal[9]),
            np.where(normal[1] + normal[8] > 1, np.nan, np.abs(normal[10]).round()),
            1e15 + (normal[11] * 300).round(),
            np.full(n_rows, 7.0),
        ]
    )
    signal = normal.T @ rng.uniform(0.3, 1, 12) + 2 * rng.normal(size=n_rows)
    if criterion in REGRESSION:
        return X, np.maximum(signal, 0) if criterion == "poisson" else signal
    return X, np.digitize(signal, np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1]))


def column(values):
    return np.array(values, float)[:, np.newaxis]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def row_losses(criterion, y, predicted):
    """For classes, whether each prediction is wrong."""
    if criterion == "poisson":
        return xlogy(y, y / predicted) - y + predicted
    if criterion in REGRESSION:
        return np.abs(y - predicted) ** (2 if criterion == "squared_error" else 1)
    return y != predicted


def saved(model):
    file = io.BytesIO()
    save(model, file)
    return file.getvalue()


def trees_of(model):
    return model._fitted_state().trees


def estimators_of(model):
    members = getattr(model, "estimators_", [model])
    return list(members.flat) if isinstance(members, np.ndarray) else members


def printed(model):
    return [fasttree.export_text(member, max_depth=None) for member in estimators_of(model)]


def assert_identical(model, other):
    for one, twin in zip(trees_of(model), trees_of(other), strict=True):
        for name, array in one.arrays._asdict().items():
            expected = getattr(twin.arrays, name)
            if (array.dtype, array.tobytes()) != (expected.dtype, expected.tobytes()):  # for speed
                assert_array_equal(array, expected, err_msg=name, strict=True)


def assert_same_splits(model, other):
    """Allow for other row counts, other units of weight, and rounding in the values."""
    tree, other_tree = model.tree_, other.tree_
    for name in ("children_right", "feature", "threshold", "missing_go_to_left"):
        assert_array_equal(getattr(tree, name), getattr(other_tree, name), err_msg=name)
    assert_array_equal(tree.arrays.levels, other_tree.arrays.levels)
    assert_allclose(tree.value, other_tree.value, atol=1e-14 * np.abs(tree.value).max())
