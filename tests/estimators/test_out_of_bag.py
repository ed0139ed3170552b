"""Out-of-bag estimates, against each tree on the rows that it did not draw."""

import functools

import numpy as np
import pytest
from forest_answers import answer, both_tasks, counts_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score, r2_score
from support import forest, mixed_table

from fasttree import RandomForestClassifier


@both_tasks
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_out_of_bag_predictions(criterion, n_outputs, n_jobs):
    X, y = mixed_table(criterion, 4100, n_classes=2)
    y = y if n_outputs == 1 else np.column_stack([y, y[::-1]])
    model = forest(criterion, n_estimators=30, max_depth=5, oob_score=True, n_jobs=n_jobs).fit(X, y)
    left_out = counts_of(model, len(y))[:, :, np.newaxis] == 0
    answers = np.array([answer(each, X).reshape(len(y), -1) for each in model])
    expected = (answers * left_out).sum(axis=0) / left_out.sum(axis=0)
    if criterion == "gini":
        expected = expected.reshape(len(y), n_outputs, 2).transpose(0, 2, 1).squeeze()
        assert_allclose(model.oob_decision_function_, expected)
        assert model.oob_score_ == pytest.approx(accuracy_score(y, expected.argmax(axis=1)))
    else:
        assert_allclose(model.oob_prediction_, expected.squeeze())
        assert model.oob_score_ == pytest.approx(r2_score(y, expected))
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_rows_that_every_tree_drew_are_not_scored():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat(["no", "yes"], 50)
    model = forest("gini", n_estimators=2, oob_score=functools.partial(f1_score, pos_label="yes"))
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model.fit(X, y)
    assert_array_equal(np.isnan(model.oob_decision_function_[:, 0]), counts_of(model, 100).all(0))
    assert model.oob_score_ == 1


@both_tasks
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_out_of_bag_importances_are_those_of_shuffling_each_column(criterion, form):
    X, y = mixed_table(criterion, 400)
    X, weights = np.nan_to_num(X) if form is csr_array else X, np.arange(400) % 4
    categories = None if form is csr_array else [3]
    model = forest(criterion, n_estimators=4, categorical_features=categories, on_unseen="ignore")
    model.fit(X, y, weights)
    rises = np.zeros(12)
    for member, counts in zip(model, counts_of(model, 400), strict=True):
        rows = np.flatnonzero((counts == 0) & (weights > 0))
        donors = np.random.default_rng(member.random_state).permutation(rows)
        for column in range(12):
            shuffled = X[rows]
            shuffled[:, column] = X[donors, column]
            errors = member.predict(shuffled) - y[rows], member.predict(X[rows]) - y[rows]
            after, before = (each != 0 if criterion == "gini" else each**2 for each in errors)
            rises[column] += np.average(1.0 * after - before, weights=weights[rows]) / 4
    assert_allclose(model.oob_importances(form(X), y), rises, atol=1e-12)


def test_out_of_bag_importances_need_the_rows_of_a_bootstrap():
    X, y = mixed_table("gini", 100)
    for model, rows in [
        (forest("gini"), slice(None, None, -1)),
        (forest("gini", "ExtraTrees"), ...),
    ]:
        with pytest.raises(ValueError, match="bootstrap of these rows"):
            model.fit(X, y).oob_importances(X[rows], y[rows])


def rare_events():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    return X, X[:, 0] + rng.normal(size=4000) > 2.5


@pytest.mark.parametrize("class_weight", ["balanced", {True: 30}, None])
def test_weights_that_leave_no_heavy_row_out_of_bag_are_refused(class_weight):
    X, y = rare_events()
    weights = None if class_weight else np.where(y, 30, 1)
    model = RandomForestClassifier(20, class_weight=class_weight)
    with pytest.raises(ValueError, match="balanced_subsample"):
        model.fit(X, y, weights).oob_importances(X, y)
    with pytest.raises(ValueError, match="balanced_subsample"):
        model.set_params(oob_score=True).fit(X, y, weights)


@pytest.mark.parametrize(
    "remedy",
    [{"class_weight": "balanced_subsample"}, {"class_weight": "balanced", "max_samples": 300}],
)
def test_the_advised_remedies_score_as_held_out_rows_do(remedy):
    X, y = rare_events()
    model = RandomForestClassifier(oob_score=balanced_accuracy_score, random_state=0, **remedy)
    model.fit(X[:2500], y[:2500])
    held_out = balanced_accuracy_score(y[2500:], model.predict(X[2500:]))
    assert model.oob_score_ == pytest.approx(held_out, abs=0.08)
