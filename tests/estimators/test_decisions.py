"""`decision_threshold`, `cost_matrix` and `with_decision`."""

import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from decided_models import COSTS, KINDS, THREE, TWO, X, every_kind, plain, unfitted
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import saved

import fasttree as ft

RULES = [({"decision_threshold": 0.21}, 2), ({"cost_matrix": COSTS}, 3)]
RULES += [({"cost_matrix": [[-1.1, 0.7], [8.3, -0.2]]}, 2), ({"cost_matrix": np.eye(2) + 0.01}, 2)]
LABELS = {2: TWO, 3: THREE}
every_rule = pytest.mark.parametrize(("rule", "n_classes"), RULES, ids=str)


def expected_classes(probabilities, rule):
    if "decision_threshold" in rule:
        return (probabilities[:, 1] >= rule["decision_threshold"]).astype(int)
    return (probabilities @ rule["cost_matrix"]).round(12).argmin(axis=1)


@pytest.mark.covering(1)
@every_kind
@every_rule
def test_a_rule_changes_the_classes_and_no_probability(kind, rule, n_classes):
    y, original = LABELS[n_classes], plain(kind, n_classes)
    probabilities, before = original.predict_proba(X), original.predict(X)
    expected = original.classes_[expected_classes(probabilities, rule)]
    assert kind == "id3" or (expected != before).any()
    fitted = unfitted(kind, **rule).fit(X, y)
    loaded, unpickled = ft.load(io.BytesIO(saved(fitted))), pickle.loads(pickle.dumps(fitted))
    for model in (fitted, original.with_decision(**rule), loaded, unpickled):
        assert_array_equal(model.predict_proba(X), probabilities)
        assert_array_equal(model.predict(X), expected)
        assert [model.predict_one(row) for row in X[:40].to_dict("records")] == list(expected[:40])
        assert model.score(X, y) == np.mean(expected == y)
        assert_array_equal(model.with_decision().predict(X), before)
    assert_array_equal(original.predict(X), before)
    assert original.decision_threshold is original.cost_matrix is None


@every_kind
def test_a_row_at_the_threshold_is_positive_and_one_just_below_is_not(kind):
    model = plain(kind, 2)
    probabilities = model.predict_proba(X)[:, 1]
    for threshold in [0, 1, *probabilities[:15], *np.nextafter(probabilities[:15], 1)]:
        predicted = model.with_decision(decision_threshold=threshold).predict(X)
        assert_array_equal(predicted == "yes", probabilities >= threshold)


def test_equal_costs_go_to_the_first_class():
    tree = ft.DecisionTreeClassifier(cost_matrix=[[0, 1], [3, 0]]).fit([[0]] * 4, [0, 0, 0, 1])
    assert tree.predict([[0]]) == [0]
    assert tree.with_decision(decision_threshold=0.25).predict([[0]]) == [1]


def test_the_rule_of_a_fitted_model_is_that_of_its_fit():
    costs = np.array(COSTS)
    model = plain("tree", 3).with_decision(cost_matrix=costs)
    expected = model.predict(X)
    costs[:] = 0
    assert_array_equal(clone(model).fit(X, THREE).predict(X), expected)
    model.set_params(cost_matrix=None)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(ft.load(io.BytesIO(saved(model))).predict(X), expected)


BAD = [
    ({"decision_threshold": 0.2, "cost_matrix": [[0, 1], [1, 0]]}, "exclude each other"),
    ({"decision_threshold": 0.2}, "needs two classes, but y has 3"),
    ({"cost_matrix": [[0, 1], [1, 0]]}, r"shape \(2, 2\), but y has 3"),
    *(({"decision_threshold": x}, "from 0 to 1") for x in (np.nan, -0.1, 20, "0.2", True, [0.2])),
    *(
        ({"cost_matrix": x}, "square array")
        for x in (
            *(np.full((3, 3), np.nan), np.full((3, 3), np.inf), np.ones((3, 2)), np.ones(3), 1.0),
            *(np.ones((3, 3, 3)), [[0, 1, 1], [1, 0], [1, 1, 0]], [["0"] * 3] * 3, "abc"),
            *(pd.DataFrame(COSTS), [dict.fromkeys(range(3), 1)] * 3, np.array(1.0)),
        )
    ),
]


@every_kind
def test_bad_rules_are_errors_that_change_nothing(kind):
    model = unfitted(kind, cost_matrix=COSTS).fit(X, THREE)
    before = saved(model)
    for rule, message in BAD:
        with pytest.raises(ValueError, match=message):
            model.with_decision(**rule)
        with pytest.raises(ValueError, match=message):
            model.set_params(**{"cost_matrix": None} | rule).fit(X[:200], THREE[:200])
        assert saved(model.set_params(decision_threshold=None, cost_matrix=COSTS)) == before
    with pytest.raises(ft.NotFittedError):
        unfitted(kind).with_decision(decision_threshold=0.2)


@pytest.mark.parametrize("kind", ["tree", "forest"])
def test_several_outputs_take_no_rule(kind):
    with pytest.raises(ValueError, match="decision_threshold needs one output"):
        unfitted(kind, decision_threshold=0.2).fit(X, np.c_[TWO, TWO])
    with pytest.raises(ValueError, match="cost_matrix needs one output"):
        unfitted(kind).fit(X, np.c_[TWO, TWO]).with_decision(cost_matrix=np.eye(2))


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_out_of_bag_scores_follow_the_rule():
    forest = unfitted("forest", n_estimators=30, oob_score=True, cost_matrix=COSTS).fit(X, THREE)
    chosen = expected_classes(forest.oob_decision_function_, {"cost_matrix": COSTS})
    assert forest.oob_score_ == np.mean(forest.classes_[chosen] == THREE)
    assert not hasattr(forest.with_decision(), "oob_score_")
    doubled = forest.with_decision(cost_matrix=2 - 2 * np.eye(3)).oob_importances(X, THREE)
    assert_allclose(doubled, 2 * forest.with_decision().oob_importances(X, THREE), atol=0.003)


@pytest.mark.parametrize("kind", ["forest", "booster", "exact booster"])
def test_a_warm_start_takes_the_new_rule(kind):
    size = "max_iter" if kind == "booster" else "n_estimators"
    model = unfitted(kind, warm_start=True, decision_threshold=0.9, **{size: 3}).fit(X, TWO)
    model.set_params(decision_threshold=0.2, **{size: KINDS[kind].get_params()[size]}).fit(X, TWO)
    expected = plain(kind, 2).predict_proba(X)[:, 1] >= 0.2
    assert_array_equal(model.predict(X) == "yes", expected)
    assert_array_equal(ft.load(io.BytesIO(saved(model))).predict(X) == "yes", expected)


@every_rule
def test_stages_truncation_and_scorers_follow_the_rule(rule, n_classes):
    y = LABELS[n_classes]
    model = unfitted("booster", scoring="accuracy", early_stopping=False, **rule)
    model.fit(X, y, X_val=X, y_val=y)
    stages = zip(model.staged_predict(X), model.staged_predict_proba(X), strict=True)
    for number, (predicted, probabilities) in enumerate(stages, 1):
        assert_array_equal(predicted, model.classes_[expected_classes(probabilities, rule)])
        assert_array_equal(model.truncate(number).predict(X), predicted)
        assert model.validation_score_[number] == pytest.approx(np.mean(predicted == y))


@every_rule
def test_simplify_keeps_the_decisions(rule, n_classes):
    model = plain("tree", n_classes).with_decision(**rule)
    simple = model.simplify()
    assert_array_equal(simple.predict(X), model.predict(X))
    assert simple.get_n_leaves() < model.get_n_leaves()


def subtrees(tree, node=0):
    """Yield the leaves of every pruning of a tree."""
    yield (node,)
    if tree.children_left[node] >= 0:
        sides = subtrees(tree, node + 1), subtrees(tree, tree.children_right[node])
        yield from (left + right for left, right in itertools.product(*sides))


def mean_cost(model, costs, rows, y):
    indices = model.classes_.searchsorted(y), model.classes_.searchsorted(model.predict(rows))
    return np.array(costs)[indices].mean()


@pytest.mark.parametrize(
    ("rule", "costs", "y"),
    [
        ({"decision_threshold": 0.2}, [[0, 0.2], [0.8, 0]], TWO),
        ({"cost_matrix": COSTS}, COSTS, THREE),
    ],
)
def test_pruning_by_error_finds_the_cheapest_subtree(rule, costs, y):
    model = ft.DecisionTreeClassifier(max_leaf_nodes=12, ccp_cost="error", **rule)
    model.fit(X[:250], y[:250])
    chosen = expected_classes(model.tree_.value[:, 0], rule)

    def costs_and_sizes(rows, labels):
        by_row = np.array(costs)[model.classes_.searchsorted(labels)][:, chosen]
        by_node = (model.decision_path(rows).toarray() * by_row).mean(axis=0)
        return np.array([(by_node[list(x)].sum(), len(x)) for x in subtrees(model.tree_)]).T

    totals, sizes = costs_and_sizes(X[:250], y[:250])
    for alpha in (1e-9, 0.0013, 0.0051, 0.021):
        pruned = clone(model).set_params(ccp_alpha=alpha).fit(X[:250], y[:250])
        found = mean_cost(pruned, costs, X[:250], y[:250]) + alpha * pruned.get_n_leaves()
        assert found == pytest.approx((totals + alpha * sizes).min(), abs=1e-12)
    totals, sizes = costs_and_sizes(X[250:], y[250:])
    pruned = model.prune_reduced_error(X[250:], y[250:])
    assert mean_cost(pruned, costs, X[250:], y[250:]) == pytest.approx(totals.min())
    assert pruned.get_n_leaves() == sizes[totals < totals.min() + 1e-12].min()


def test_cross_validation_by_error_measures_the_cost():
    model = ft.DecisionTreeClassifier(max_depth=3, cost_matrix=COSTS)
    tuned = clone(model).set_params(ccp_alpha="cv", cv_scoring="error", cv=KFold(4)).fit(X, THREE)
    by_fold = [
        mean_cost(model.fit(X.iloc[train], THREE[train]), COSTS, X.iloc[test], THREE[test])
        for train, test in KFold(4).split(X)
    ]
    assert tuned.cv_results_["test_loss"][0] == pytest.approx(np.mean(by_fold))
    gains = clone(tuned).set_params(cost_matrix=np.array(COSTS) - 20).fit(X, THREE)
    assert_array_equal(gains.predict(X), tuned.predict(X))


def test_another_rule_drops_the_cross_validated_costs_of_the_earlier_one():
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", shrinkage="cv", cv_scoring="error")
    model.fit(np.arange(30.0)[:, np.newaxis], np.arange(30) > 20)
    names = {"cv_results_", "shrinkage_results_"}
    assert names - set(dir(model.with_decision(decision_threshold=0.2))) == names <= set(dir(model))
