"""Several outputs, with scikit-learn's shapes, weights and scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, tree
from sklearn.utils import compute_sample_weight
from support import assert_identical, assert_same_splits

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)).astype(np.float32)
VALUES = X[:, :2] * [1, 3] + RNG.normal(size=(300, 2))
LABELS = np.column_stack([VALUES[:, 0] > 0.5, np.digitize(VALUES[:, 1], [-1, 2]) * 10])
WEIGHTS = RNG.random(300)


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype(str), LABELS.astype(float)])
def test_a_classifier_answers_as_scikit_learn_does(labels):
    ours = DecisionTreeClassifier(max_depth=2).fit(X, labels)
    theirs = tree.DecisionTreeClassifier(max_depth=2).fit(X, labels)
    assert ours.n_outputs_ == 2
    assert_array_equal(ours.n_classes_, theirs.n_classes_, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert_array_equal(ours.predict_one(X[0]), theirs.predict(X)[0])
    for output in range(2):
        probabilities = theirs.predict_proba(X)[output]
        assert_array_equal(ours.classes_[output], theirs.classes_[output], strict=True)
        assert_allclose(ours.predict_proba(X)[output], probabilities, strict=True)
        assert_allclose(np.exp(ours.predict_log_proba(X)[output]), probabilities)
        assert_allclose(ours.predict_proba_one(X[0])[output], probabilities[0], strict=True)


def test_a_regressor_answers_as_scikit_learn_does():
    ours = DecisionTreeRegressor(max_depth=2).fit(X, np.asfortranarray(VALUES))
    expected = tree.DecisionTreeRegressor(max_depth=2).fit(X, VALUES).predict(X)
    assert_allclose(ours.predict(X), expected, strict=True)
    assert_allclose(ours.predict_one(X[0]), expected[0], strict=True)
    score = metrics.r2_score(VALUES, expected, sample_weight=WEIGHTS)
    assert ours.score(X, VALUES, WEIGHTS) == pytest.approx(score)


def test_a_row_is_right_if_all_its_outputs_are():
    model = DecisionTreeClassifier(max_depth=2).fit(X, LABELS)
    right = (model.predict(X) == LABELS).all(axis=1)
    assert model.score(X, LABELS, WEIGHTS) == pytest.approx(np.average(right, weights=WEIGHTS))
    with pytest.raises(ValueError, match=r"y has 1 output.*predicts 2"):
        model.score(X, LABELS[:, 0])


@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_outputs_keep_their_own_types(container):
    rows = [["a", 1], ["b", 2]]
    model = DecisionTreeClassifier().fit([[0], [1]], container(rows))
    assert model.predict([[0], [1]]).tolist() == rows


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_one_column_is_one_output(kind):
    model = kind().fit(X, LABELS[:, :1])
    assert_identical(model, kind().fit(X, LABELS[:, 0]))
    assert model.predict(X).shape == (300,)


@pytest.mark.parametrize("class_weight", ["balanced", [{0: 1, 1: 3}, {0: 2, 10: 1, 20: 0.5}]])
def test_class_weights_multiply(class_weight):
    model = DecisionTreeClassifier(max_depth=2, class_weight=class_weight).fit(X, LABELS)
    weights = compute_sample_weight(class_weight, LABELS)
    assert_same_splits(model, DecisionTreeClassifier(max_depth=2).fit(X, LABELS, weights))


@pytest.mark.parametrize("class_weight", [{0: 2}, [{0: 2}]])
def test_each_output_needs_its_class_weights(class_weight):
    with pytest.raises(ValueError, match=r"class_weight.*a dict for each of the 2"):
        DecisionTreeClassifier(class_weight=class_weight).fit(X, LABELS)
