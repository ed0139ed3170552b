"""Boosting with exact splits, against scikit-learn's."""

import io
import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from support import EAGER_THREADS, INSTRUCTION_SETS, SEARCHES, assert_identical, saved, tuned

import fasttree
from fasttree import GradientBoostingClassifier, GradientBoostingRegressor
from fasttree._model.objectives import Binomial

SMOOTH = ["binary", "multiclass", "exponential", "squared_error", "huber"]
every_loss = pytest.mark.parametrize("loss", [*SMOOTH, "absolute_error", "quantile"])


def booster(loss, **parameters):
    parameters = {"n_estimators": 6, "min_samples_leaf": 25} | parameters
    if loss in ("binary", "multiclass"):
        return GradientBoostingClassifier(**parameters)
    kind = GradientBoostingClassifier if loss == "exponential" else GradientBoostingRegressor
    return kind(loss=loss, **parameters)


def table(loss, n_rows=1500):
    """Return float32 columns, which scikit-learn does not round, and weights that break ties."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(n_rows) / n_rows for _ in range(4)]).astype(np.float32)
    y = X @ [3, 2, 1, 0] + rng.normal(size=n_rows)
    edges = {"binary": [3], "exponential": [3], "multiclass": [2.5, 3.5]}
    return X, np.digitize(y, edges[loss]) if loss in edges else y, rng.uniform(1, 2, n_rows)


def sklearn_equivalent(model):
    kind = getattr(sklearn.ensemble, type(model).__name__)
    ours, defaults = model.get_params(deep=False), type(model)().get_params()
    return kind(**{name: value for name, value in ours.items() if value != defaults[name]})


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.covering(2)
@pytest.mark.parametrize("loss", SMOOTH)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_leaf_nodes": 6, "max_depth": None}, {"ccp_alpha": 0.003}, {"init": "zero"}],
    ids=str,
)
def test_the_model_is_that_of_scikit_learn(loss, weighted, parameters):
    X, y, weights = table(loss)
    weights = weights if weighted else None
    ours = booster(loss, **parameters).fit(X, y, weights)
    theirs = sklearn_equivalent(ours).fit(X, y, weights)
    assert_allclose(answers(ours, X), answers(theirs, X), atol=1e-9)
    assert_allclose(ours.train_score_, theirs.train_score_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_allclose(ours.estimators_[2, 0].predict(X), theirs.estimators_[2, 0].predict(X))
    assert ours.apply(X).shape == theirs.apply(X).shape


@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_quantiles_are_those_of_scikit_learn(loss):
    """Gradients of only two values make many cuts tie, unless there is one way to cut."""
    X, y, _ = table(loss)
    X = X[:, :1] > 0.5
    ours = booster(loss).fit(X, y)
    assert_allclose(ours.predict(X), sklearn_equivalent(ours).fit(X, y).predict(X))


@pytest.mark.parametrize("loss", SMOOTH)
def test_starting_from_an_estimator(loss):
    X, y, weights = table(loss)
    init = LinearRegression() if y.dtype.kind == "f" else LogisticRegression()
    ours = booster(loss, init=init).fit(X, y, weights)
    assert not hasattr(init, "coef_")
    expected = answers(sklearn_equivalent(ours).fit(X, y, weights), X)
    assert_allclose(answers(pickle.loads(pickle.dumps(ours)), X), expected, atol=1e-6)
    for refused in (saved, fasttree.export_c, lambda model: fasttree.explain(model, X[:2])):
        with pytest.raises(ValueError, match="estimator in init"):
            refused(ours)


@every_loss
def test_searches_threads_and_sparse_input_change_nothing(loss):
    X, y, _ = table(loss)
    X = np.maximum(X - 0.4, 0)
    model = booster(loss, subsample=0.7, max_features=3, random_state=0, n_jobs=3).fit(X, y)
    engines = [{"instruction_set": name} for name in INSTRUCTION_SETS]
    for way in (*SEARCHES.values(), *engines, EAGER_THREADS):
        with tuned(**way):
            assert_identical(model, clone(model).fit(X, y))
    assert_identical(model, clone(model).fit(csr_array(X), y))


@every_loss
@pytest.mark.parametrize("parameters", [{}, {"subsample": 0.5}, {"n_iter_no_change": 9}], ids=str)
def test_warm_starts_and_truncation_give_the_model_of_one_fit(loss, parameters):
    X, y, _ = table(loss)
    whole = booster(loss, warm_start=True, random_state=0, **parameters)
    model = clone(whole).set_params(n_estimators=2).fit(X, y)
    assert saved(whole.fit(X, y).truncate(2)) == saved(model)
    assert saved(model.set_params(n_estimators=6).fit(X, y)) == saved(whole)


def test_out_of_bag_scores_divide_the_loss_with_the_training_scores():
    X, y, _ = table("squared_error")
    model = booster("squared_error", subsample=0.4, random_state=0).fit(X, y)
    errors = [np.mean((y - stage) ** 2) for stage in model.staged_predict(X)]
    assert_allclose(0.4 * model.train_score_ + 0.6 * model.oob_scores_, errors)
    assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert 0 < model.oob_improvement_[0] < 0.3
    assert model.oob_score_ == model.oob_scores_[-1]
    assert not hasattr(model.set_params(subsample=1.0).fit(X, y), "oob_score_")


@pytest.mark.parametrize("loss", ["multiclass", "huber"])
def test_early_stopping_and_a_monitor(loss):
    X, y, _ = table(loss)
    tried = []
    model = booster(loss, n_estimators=500, n_iter_no_change=5, learning_rate=0.5)
    model.fit(X, y, monitor=lambda index, so_far, _: tried.append(so_far.train_score_[index]))
    assert model.n_estimators_ < len(tried) < 100
    assert_array_equal(model.train_score_, tried[: model.n_estimators_])
    assert booster(loss).fit(X, y, monitor=lambda index, *_: index == 3).n_estimators_ == 4


@every_loss
def test_conversion_and_shapley_values(loss):
    X, y, _ = table(loss)
    model = booster(loss, learning_rate=0.3).fit(X, y)
    assert_allclose(answers(fasttree.to_sklearn(model), X), answers(model, X))
    values, expected = fasttree.shap_values(model, X[:9])
    raw = getattr(model, "decision_function", model.predict)(X[:9])
    assert_allclose(values.sum(axis=1) + expected, raw)


def test_exponential_loss_needs_two_classes():
    with pytest.raises(ValueError, match="only suitable for a binary"):
        booster("exponential").fit(*table("multiclass"))


@pytest.mark.parametrize(
    "kind", [GradientBoostingRegressor, fasttree.HistGradientBoostingRegressor]
)
def test_warm_starts_stop_where_one_fit_does(kind):
    X, y, _ = table("squared_error")
    whole = kind(n_iter_no_change=3, tol=0.02, learning_rate=0.2, warm_start=True)
    if kind is not GradientBoostingRegressor:
        whole.set_params(early_stopping=True)
    model = clone(whole)
    for n_rounds in range(1, 30):
        model.set_params(**{kind._rounds_name: n_rounds}).fit(X, y)
    assert len(model.estimators_) < 25
    assert_identical(model, whole.fit(X, y))


def test_rows_of_zero_weight_count_for_nothing():
    X, y, _ = table("multiclass")
    kept = y != 1
    model = booster("squared_error").fit(X, np.where(kept, y, 1e200), kept)
    assert_allclose(model.train_score_, clone(model).fit(X[kept], y[kept]).train_score_)
    assert 1 not in booster("multiclass", init=LogisticRegression()).fit(X, y, kept).predict(X)


@pytest.mark.parametrize("loss", ["multiclass", "squared_error"])
def test_each_tree_shows_the_limits_that_it_was_grown_with(loss):
    X, y, _ = table(loss)
    model = booster(loss, n_estimators=2, max_depth=np.int64(1), warm_start=True).fit(X, y)
    model.set_params(n_estimators=3, max_depth=2).fit(X, y).set_params(max_depth=9)
    for each in (model, fasttree.load(io.BytesIO(saved(model)))):
        shown = [{(tree.max_depth, tree.get_depth()) for tree in row} for row in each.estimators_]
        assert shown == [{(1, 1)}, {(1, 1)}, {(2, 2)}]
    regrown = model.truncate(1).set_params(n_estimators=4, max_depth=3).fit(X, y)
    assert [tree.max_depth for tree in regrown.estimators_[:, -1]] == [1, 3, 3, 3]


@pytest.mark.parametrize("loss", ["binary", "squared_error"])
@pytest.mark.parametrize("criterion", ["squared_error", "friedman_mse"])
def test_a_criterion_is_deprecated_and_changes_nothing(loss, criterion):
    X, y, _ = table(loss)
    model = booster(loss, criterion=criterion)
    with pytest.warns(FutureWarning, match="`criterion` is deprecated"):
        model.fit(X, y)
    assert_identical(model, booster(loss).fit(X, y))
    assert_allclose(answers(fasttree.to_sklearn(model), X), answers(model, X))


def test_the_parameters_of_init_are_nested():
    X, y, _ = table("squared_error")
    model = booster("squared_error").set_params(init__alpha=3, init=Ridge())
    assert model.get_params()["init__alpha"] == model.init.alpha == 3
    assert "init__alpha" not in [*model.get_params(deep=False), *repr(model).split("=")]
    search = GridSearchCV(model, {"init__alpha": [1e9, 0.1]}, cv=2).fit(X, y)
    assert search.best_estimator_.init_.alpha == 0.1
    for name in ("init__beta", "max_depth__alpha", "unknown__alpha"):
        with pytest.raises(ValueError, match="Invalid parameter"):
            model.set_params(**{"n_estimators": 1, name: 1})
        assert model.n_estimators == 6


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_the_log_loss_keeps_its_precision_at_any_odds(instruction_set):
    sizes = np.r_[0, np.geomspace(1e-9, 600, 500)]
    raw, y = np.r_[sizes, -sizes, 1e6, -1e6].repeat(2), np.resize([0, 1], 4 * len(sizes) + 4)
    with tuned(instruction_set=instruction_set):
        losses = Binomial().losses(y, raw[np.newaxis])
    assert_allclose(losses, np.logaddexp(0, np.where(y, -raw, raw)), rtol=2e-15, atol=1e-300)
