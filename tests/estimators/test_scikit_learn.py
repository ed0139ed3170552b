"""Standing in for scikit-learn's trees."""

import pickle

import numpy as np
import pytest
import sklearn
import sklearn.exceptions
import sklearn.tree
from fresh_python import run_python
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted
from support import CRITERIA, REGRESSION, estimator, forest

from fasttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    ID3Classifier,
)

every_criterion = pytest.mark.parametrize("criterion", CRITERIA)

DRAWN_OTHERWISE = [
    f"check_sample_weight_equivalence_on_{each}_data" for each in ("dense", "sparse")
]

CHECKED = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(splitter="oblique"),
    DecisionTreeRegressor(),
    DecisionTreeRegressor(criterion="absolute_error", missing="surrogate"),
    C45Classifier(),
    GradientBoostingClassifier(n_estimators=10),
    GradientBoostingRegressor(n_estimators=10),
    HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=5),
    HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=5),
    forest("gini", "RandomForest", n_estimators=10),
    forest("squared_error", "ExtraTrees", n_estimators=10),
]
# These share their handling of input and parameters with those above.
VARIANTS = [
    DecisionTreeClassifier(criterion="entropy", splitter="random", class_weight="balanced"),
    DecisionTreeRegressor(splitter="oblique"),
    ID3Classifier(),
    forest("gini", "ExtraTrees", n_estimators=10),
    forest("squared_error", "RandomForest", n_estimators=10),
    forest("gini", n_estimators=10, splitter="oblique"),
    forest("squared_error", n_estimators=10, splitter="oblique"),
]


def expected_failures(model):
    return dict.fromkeys(
        DRAWN_OTHERWISE
        if model.get_params().keys() & {"max_iter"} or getattr(model, "bootstrap", False)
        else [],
        "a weight does not count as rows in a bootstrap, or towards min_samples_leaf",
    )


def sklearn_equivalent(model):
    ours, defaults = model.get_params(), type(model)().get_params()
    changed = {name: value for name, value in ours.items() if value != defaults[name]}
    return getattr(sklearn.tree, type(model).__name__)(**changed)


def tie_free_table(criterion, n_rows=2000):
    """Return float32 columns, which scikit-learn does not round, and weights that break ties."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(n_rows) / n_rows for _ in range(5)]).astype(np.float32)
    y = X @ [3, 2, 1, 1, 0] + rng.normal(size=n_rows)
    y = np.abs(y) if criterion in REGRESSION else np.digitize(y, [2.5, 3.5, 4.5])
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
    theirs = sklearn_equivalent(ours).fit(X, y, weights)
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
    cloned = clone(model)
    assert cloned.get_params() == model.get_params()
    assert is_regressor(cloned) == (criterion in REGRESSION) != is_classifier(cloned)
    check_is_fitted(model)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        check_is_fitted(cloned)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        cloned.predict([[0] * 5])


@every_criterion
def test_a_search_over_a_pipeline(criterion):
    X, y, weights = tie_free_table(criterion)
    model = estimator(criterion, min_samples_leaf=5)
    step = type(model).__name__.lower()
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), tree), {f"{step}__max_depth": [1, 3, 4]}, cv=3
        ).fit(X, y, **{f"{step}__sample_weight": weights})
        for tree in (model, sklearn_equivalent(model))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(X), theirs.predict(X))


@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.long
@parametrize_with_checks(VARIANTS, expected_failed_checks=expected_failures)
def test_estimator_checks_of_variants(estimator, check):
    check(estimator)


@every_criterion
def test_the_tags_are_those_of_scikit_learns_trees(criterion):
    model = estimator(criterion)
    assert get_tags(model) == get_tags(sklearn_equivalent(model))


def test_a_pipeline_can_draw_itself():
    assert "max_depth=3" in estimator_html_repr(make_pipeline(DecisionTreeClassifier(max_depth=3)))


@pytest.mark.parametrize(
    ("criterion", "wrap", "method"),
    [
        ("gini", ensemble.AdaBoostClassifier, "decision_function"),
        ("squared_error", ensemble.AdaBoostRegressor, "predict"),
        ("entropy", ensemble.BaggingClassifier, "predict_proba"),
        ("squared_error", ensemble.BaggingRegressor, "predict"),
        ("gini", CalibratedClassifierCV, "predict_proba"),
    ],
)
def test_meta_estimators_answer_as_with_scikit_learns_trees(criterion, wrap, method):
    X, y, _ = tie_free_table(criterion)
    model = estimator(criterion, max_depth=2, min_samples_leaf=100)
    answers = []
    for tree in (model, sklearn_equivalent(model)):
        seed = {} if wrap is CalibratedClassifierCV else {"random_state": 0, "n_estimators": 8}
        answers.append(getattr(wrap(tree, **seed).fit(X, y), method)(X))
    assert_allclose(*answers, atol=1e-6)


@every_criterion
def test_inspection_answers_as_with_scikit_learns_trees(criterion):
    X, y, weights = tie_free_table(criterion)
    ours = estimator(criterion, max_depth=3).fit(X, y, weights)
    theirs = sklearn_equivalent(ours).fit(X, y, weights)
    assert_allclose(
        partial_dependence(ours, X, [0]).average,
        partial_dependence(theirs, X, [0], method="brute").average,
    )
    assert_allclose(
        permutation_importance(ours, X, y, random_state=0).importances,
        permutation_importance(theirs, X, y, random_state=0).importances,
    )


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(("fit", "score"), [(True, True), (True, False), ("other", True)])
def test_weights_are_routed_as_requested(criterion, fit, score):
    X, y, weights = tie_free_table(criterion, 300)
    metadata = {"sample_weight": weights**4.0} | ({fit: weights**-4.0} if fit == "other" else {})
    model = estimator(criterion, max_depth=2)
    model.set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)
    train, test = np.arange(200), np.arange(200, 300)
    routed = cross_validate(model, X, y, cv=[(train, test)], params=metadata)

    model.fit(X[train], y[train], metadata.get(fit, metadata["sample_weight"])[train])
    expected = model.score(X[test], y[test], metadata["sample_weight"][test] if score else None)
    assert routed["test_score"].tolist() == [expected]


@pytest.mark.usefixtures("routing")
@every_criterion
def test_the_default_requests_are_those_of_scikit_learns_trees(criterion):
    model = estimator(criterion)
    ours, theirs = get_routing_for_object(model), get_routing_for_object(sklearn_equivalent(model))
    assert ours.fit.requests == theirs.fit.requests | {"groups": False}
    assert ours.score.requests == theirs.score.requests


@pytest.mark.usefixtures("routing")
def test_a_clone_has_requests_of_its_own():
    model = DecisionTreeClassifier().set_fit_request(sample_weight="first")
    cloned = clone(model)
    model.set_fit_request(sample_weight="second")
    assert cloned.get_metadata_routing().fit.requests["sample_weight"] == "first"
    assert model.get_metadata_routing().fit.requests["sample_weight"] == "second"


@pytest.mark.usefixtures("routing")
def test_a_model_with_requests_unpickles_without_scikit_learn():
    model = DecisionTreeClassifier().set_fit_request(sample_weight=True).fit([[0], [1]], [3, 4])
    printed = run_python(
        "import pickle, sys; sys.modules['sklearn'] = None\n"
        f"print(pickle.loads({pickle.dumps(model)!r}).predict([[1]]))"
    )
    assert printed == "[4]\n"


@pytest.mark.parametrize(
    ("enabled", "aliases", "error", "message"),
    [
        (False, {"sample_weight": True}, RuntimeError, "enable_metadata_routing"),
        (True, {"check_input": True}, TypeError, "check_input"),
        (True, {"sample_weight": "not a name"}, ValueError, "alias"),
    ],
)
def test_a_bad_request_is_refused(enabled, aliases, error, message):
    model = DecisionTreeClassifier()
    with (
        sklearn.config_context(enable_metadata_routing=enabled),
        pytest.raises(error, match=message),
    ):
        model.set_fit_request(**aliases)
    assert vars(model) == vars(DecisionTreeClassifier())
