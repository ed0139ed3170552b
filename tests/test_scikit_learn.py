"""Standing in for scikit-learn's trees."""

import numpy as np
import pytest
import sklearn.exceptions
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted
from support import CRITERIA, estimator

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def their_twin(model):
    parameters = model.get_params()
    twin = getattr(sklearn.tree, type(model).__name__)()
    return twin.set_params(
        **{name: parameters[name] for name in twin.get_params() & parameters.keys()}
    )


def tie_free_table(criterion, n_rows=2000):
    """Return float32 columns, which scikit-learn does not round, and weights that break ties."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(n_rows) / n_rows for _ in range(5)]).astype(np.float32)
    y = X @ [3, 2, 1, 1, 0] + rng.normal(size=n_rows)
    if criterion != "squared_error":
        y = np.digitize(y, [2.5, 3.5, 4.5])
    # With fractional weights, rounding makes scikit-learn split some pure nodes.
    return X, y, rng.integers(10_000, 20_000, n_rows)


def preorder(tree):
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if tree.children_left[node] >= 0:
            waiting += [tree.children_right[node], tree.children_left[node]]
    return order


@every_criterion
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 15},
        {"min_samples_leaf": 0.02},
        {"min_samples_split": 150},
        {"min_weight_fraction_leaf": 0.01},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 25},
    ],
    ids=str,
)
def test_the_same_tree_where_nothing_ties(criterion, limit):
    X, y, weights = tie_free_table(criterion)
    # Several columns can cut off the same one or two rows.
    ours = estimator(criterion, **{"min_samples_leaf": 5} | limit).fit(X, y, weights)
    theirs = their_twin(ours).fit(X, y, weights)
    order = preorder(theirs.tree_)
    assert len(order) > 10
    for name in ("feature", "threshold", "n_node_samples"):
        assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name)[order])
    for name in ("value", "impurity", "weighted_n_node_samples"):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name)[order], atol=1e-10)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))


@every_criterion
def test_clone_keeps_the_parameters_and_drops_the_fit(criterion):
    model = estimator(criterion, max_depth=2, n_jobs=1).fit(*tie_free_table(criterion, 50))
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    assert is_regressor(twin) == (criterion == "squared_error") != is_classifier(twin)
    check_is_fitted(model)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        check_is_fitted(twin)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        twin.predict([[0] * 5])


@every_criterion
def test_a_search_over_a_pipeline(criterion):
    X, y, weights = tie_free_table(criterion)
    model = estimator(criterion, min_samples_leaf=5)
    step = type(model).__name__.lower()
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), tree), {f"{step}__max_depth": [1, 3, 4]}, cv=3
        ).fit(X, y, **{f"{step}__sample_weight": weights})
        for tree in (model, their_twin(model))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(X), theirs.predict(X))
