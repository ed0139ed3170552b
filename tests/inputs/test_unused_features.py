"""Prediction skips the features that a model does not use, and still checks them."""

from functools import cache

import numpy as np
import pytest
from frame_libraries import any_library
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array, lil_array

import fasttree as ft
from fasttree._inputs.tables import UNUSED

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2100, 60)).round(2)
X[:, 50] = X[:, 20] + 0.1 * X[:, 50]  # a surrogate
X[:, 30:36] = X[:, 30:36] > 0
Y = X[:, 20] + X[:, 41] + 2 * X[:, 33] > 1
HOLED = np.where(RNG.random(X.shape) < 0.2, np.nan, X)
MODELS = {
    "tree": ft.DecisionTreeClassifier(max_depth=3),
    "one leaf": ft.DecisionTreeClassifier(min_samples_split=1000),
    "surrogates": ft.DecisionTreeClassifier(max_depth=2, missing="surrogate"),
    "oblique": ft.DecisionTreeClassifier(max_depth=1, splitter="oblique", random_state=0),
    "c45": ft.C45Classifier(),
    "forest": ft.RandomForestClassifier(5, max_depth=2, random_state=0),
    "booster": ft.HistGradientBoostingClassifier(max_iter=3, max_depth=2),
}


def columns_of(rows):
    """Columns 30 to 35 are booleans, with None for a missing value."""
    columns = {f"x{number}": column for number, column in enumerate(rows.T)}
    for name in list(columns)[30:36]:
        columns[name] = [None if np.isnan(value) else bool(value) for value in columns[name]]
    return columns


@cache
def fitted(kind):
    return MODELS[kind].fit(X[:400], Y[:400])


@pytest.mark.covering(1)
@any_library
@pytest.mark.parametrize("kind", MODELS)
def test_a_frame_predicts_as_the_matrix_does(frame, kind):
    model = fitted(kind)
    for rows in (X[:1], X, HOLED[:5], HOLED[:300]):
        for method in (model.predict, model.predict_proba, model.apply):
            assert_array_equal(method(frame(columns_of(rows))), method(rows))


@any_library
def test_only_used_features_are_read(frame):
    model = fitted("tree")
    blocks = model._read_table(frame(columns_of(X)), model._used_columns())
    read = np.hstack([block for block in blocks if block.dtype != UNUSED])
    assert_array_equal(read, X[:, np.unique(model.tree_.feature)[1:]])


@any_library
def test_a_forest_reads_the_features_of_its_current_trees(frame):
    model = ft.ExtraTreesRegressor(8, max_depth=2, max_features=1, random_state=0).fit(X, Y)
    members, table = model.estimators_, frame(columns_of(X))
    for kept in (members[:1], members[1:3], members):
        model.estimators_ = kept
        assert_array_equal(model.predict(table), model.predict(X))


@any_library
def test_unused_features_give_the_same_errors_and_warnings(frame):
    columns = columns_of(X[:50]) | {"tree": ["ash"] * 50}
    model = ft.DecisionTreeClassifier().fit(frame(columns), X[:50, 20] > 0)
    assert model.get_n_leaves() == 2
    assert_array_equal(model.predict(frame(dict(reversed(columns.items())))), X[:50, 20] > 0)
    with pytest.warns(ft.UnseenCategoryWarning, match="'tree'.*'yew'"):
        model.predict(frame(columns | {"tree": ["yew"] * 50}))
    with pytest.raises(ValueError, match=r"'x3'.*in fit it held"):
        model.predict(frame(columns | {"x3": ["text"] * 50}))
    with pytest.raises(ValueError, match=r"'tree'.*in fit it held"):
        model.predict(frame(columns | {"tree": X[:50, 0]}))
    del columns["x3"]
    with pytest.raises(ValueError, match=r"lacks 1 .*'x3'"):
        model.predict(frame(columns))


@pytest.mark.parametrize("layout", ["lil", "coo", "dok"])
@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
def test_other_sparse_formats_predict_as_the_matrix_does(layout, dtype):
    model, rows = fitted("tree"), np.where(X[:80] > 0.5, X[:80], 0).astype(dtype)
    rows[[0, 40, -1]] = 0
    for part in (rows, rows[:1]):
        assert_array_equal(model.apply(coo_array(part).asformat(layout)), model.apply(part))


@pytest.mark.parametrize("rows", [[0, 0, 1], [1, 0, 1]])
def test_duplicate_coordinates_are_summed(rows):
    matrix, model = coo_array(([0.3] * 3, (rows, [20] * 3)), (2, 60)), fitted("tree")
    assert_array_equal(model._read_table(matrix).data, matrix.toarray()[:, 20])


def test_damaged_lists_and_coordinates_are_refused():
    lists, coordinates = lil_array(X[:2]), coo_array(X[:2])
    lists.rows[0][-1] = 60
    coordinates.row[-1] = 2
    for matrix in (lists, coordinates):
        with pytest.raises(ValueError, match="damaged"):
            fitted("tree").predict(matrix)
