"""The bounded search: its bounds are never too low, and it finds what sorting finds."""

from fractions import Fraction

import numpy as np
import pytest
from brute_force import Output, exact
from hypothesis import assume, given
from hypothesis import strategies as st
from strategies import WEIGHTS, draw_target
from support import INSTRUCTION_SETS, assert_identical, estimator, forest, tuned

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.encoding import encode
from fasttree._core.train.settings import TrainingSet, TreeParams, Tuning

BOUNDED = ["gini", "entropy", "squared_error"]


def params_for(criterion, n_columns):
    return TreeParams(criterion, 8, 2, 1, 0.0, 0.0, n_columns, None, 0)


def training_set(criterion, X, y, weights):
    has_classes = criterion != "squared_error"
    targets = y.astype(np.uint32 if has_classes else np.float64)[:, np.newaxis]
    weights = None if weights is None else weights.astype(np.float64)
    n_classes = (int(y.max()) + 1,) if has_classes else ()
    return TrainingSet([X], np.zeros(X.shape[1], np.int32), targets, n_classes, weights)


def bounds_of(criterion, y, weights, n_known, step):
    engine = growing.load_engine()
    training = training_set(criterion, np.zeros((len(y), 1)), y, weights)
    grower = growing._single_tree_grower(
        engine, engine.Table(training.table), training, params_for(criterion, 1), Team(1), None
    )
    return grower.bound_gains(n_known, step)


def true_gains(criterion, y, weights, n_known):
    """Return the gain of each cut, with missing rows on the better side, as a share of the loss."""
    weights = [1] * len(y) if weights is None else map(exact, weights.tolist())
    rows = list(zip(map(exact, y.tolist()), weights, strict=True))
    whole, gains = Output(criterion), np.zeros(n_known + 1)
    for row in rows:
        whole.add(*row)
    for missing_left in ([], rows[n_known:])[: 1 + (n_known < len(y))]:
        left, right = Output(criterion), Output(criterion)
        for row in rows:
            right.add(*row)
        for n_passed, (target, weight) in enumerate(missing_left + rows[:n_known], 1):
            left.add(target, weight)
            right.add(target, -weight)
            cut = n_passed - len(missing_left)
            if cut > 0 and n_passed < len(rows):
                gains[cut] = max(gains[cut], 1 - Fraction(left.loss + right.loss) / whole.loss)
    return gains


@pytest.mark.parametrize("criterion", BOUNDED)
@given(data=st.data())
def test_no_bound_is_too_low(criterion, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    step, n_ranges = data.draw(st.integers(2, 7)), data.draw(st.sampled_from([1, 2, 3, 16]))
    n_known = step * n_ranges
    n_rows = n_known + data.draw(st.sampled_from([0, 0, 1, 9]))
    y = draw_target(data.draw, criterion, rng, n_rows)
    weights = data.draw(st.sampled_from(WEIGHTS))(rng, n_rows)
    if weights is not None:
        weights = np.where(weights > 0, weights, weights.max() or 1)
    assume(np.ptp(y))
    # A bound depends only on which rows a range has. In these orders its cuts gain the most.
    key = data.draw(st.sampled_from([y, -y, y != y[0], np.zeros(n_rows)]))
    order = np.lexsort([key, np.minimum(np.arange(n_rows) // step, n_ranges)])
    y, weights = y[order], None if weights is None else weights[order]

    with tuned(instruction_set=data.draw(st.sampled_from(INSTRUCTION_SETS))):
        at_edge, inside = bounds_of(criterion, y, weights, n_known, step)
    gains = true_gains(criterion, y, weights, n_known)
    for cut in range(1, min(n_known + 1, n_rows)):
        bound = inside[cut // step] if cut % step else at_edge[cut // step]
        assert bound >= gains[cut] - 1e-11  # far less than the step by which gains are compared


@pytest.mark.parametrize(("criterion", "n_classes"), [*((c, 2) for c in BOUNDED), ("gini", 5)])
def test_the_bounds_are_tight_enough_to_close_most_ranges(criterion, n_classes):
    rng = np.random.default_rng(0)
    y = np.where(np.arange(320) < 110, 0, rng.integers(1, n_classes, 320))
    at_edge, inside = bounds_of(criterion, y, None, 320, 20)
    assert at_edge[1:-1] == pytest.approx(true_gains(criterion, y, None, 320)[20:-1:20], abs=1e-6)
    assert 5 in np.flatnonzero(inside >= at_edge.max())
    assert np.count_nonzero(inside >= at_edge.max()) <= 3


def test_large_tables_get_coarse_bins_by_default():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(5000, 5)), rng.integers(-9, 9, 5000) / 10]
    engine, training = growing.load_engine(), training_set("gini", X, X[:, 0] > 0, None)
    columns = encode(engine, engine.Table([X]), training, params_for("gini", 6), Tuning(), Team(1))
    assert (columns.n_indexes, columns.n_hist_columns, columns.n_coarse) == (0, 6, 5)


def hard_columns(rng, n_rows):
    """Columns that defeat coarse bins, or whose sample misleads."""
    normal, steps = rng.normal(size=(9, n_rows)), np.arange(n_rows)
    is_rare = rng.random(n_rows) < 0.002
    return np.c_[
        normal[0],
        normal[1].round() * 1e6 + normal[1] * 1e-7,
        np.where(is_rare, normal[2] * 1e300, normal[2]),
        np.exp(40 * normal[3]),
        np.where(is_rare, normal[4], normal[4].round()),
        np.where(is_rare, 1000.5, normal[5] > 0),
        np.where(abs(normal[6]) < 0.8, 0, normal[6]),
        np.where(normal[0] > 1, np.nan, (normal[7] * 200).round()),
        np.where(normal[8] > 2, np.inf, np.where(is_rare, np.nan, normal[8])),
        np.where(normal[0] > 0.5, np.nan, normal[8].round() / 3),
        np.sin(steps * 2 * np.pi / 16),
        steps,
    ]


@pytest.mark.parametrize("is_noise", [False, True])
@pytest.mark.parametrize(
    "chosen",
    [{}, {"max_leaf_nodes": 40, "min_samples_leaf": 30}, {"max_depth": 4, "max_features": 8}],
    ids=["full", "best first", "sampled"],
)
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 40), ("entropy", 3), ("squared_error", 0)]
)
def test_it_finds_what_sorting_finds(criterion, n_classes, chosen, is_noise):
    rng = np.random.default_rng(n_classes)
    X = hard_columns(rng, 16_000)
    y = rng.normal(size=len(X)) + (0 if is_noise else (X.argsort(0).argsort(0) / 8000).sum(1))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    weights = rng.exponential(size=len(y)) if "max_depth" in chosen else None
    with tuned(coarse_bins=0):
        expected = estimator(criterion, random_state=0, **chosen).fit(X, y, weights)
    for n_jobs, name in enumerate(INSTRUCTION_SETS, 1):
        with tuned(instruction_set=name, shared_values=20_000):
            model = estimator(criterion, random_state=0, n_jobs=n_jobs, **chosen)
            assert_identical(expected, model.fit(X, y, weights))


@pytest.mark.parametrize("is_noise", [False, True])
@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("gini", 12), ("entropy", 3)])
def test_forests_find_what_sorting_finds(criterion, n_classes, is_noise):
    rng = np.random.default_rng(0)
    X = hard_columns(rng, 30_000)
    y = rng.normal(size=len(X)) + (0 if is_noise else X[:, 0] + (X[:, 6] > 0))
    y = y.argsort().argsort() * n_classes // len(y)
    chosen = {"n_estimators": 2, "max_depth": 10}
    with tuned(coarse_bins=0):
        expected = forest(criterion, **chosen).fit(X, y)
    for n_bins in (None, 20):  # with few bins, some nodes give up
        with tuned(coarse_bins=n_bins):
            model = forest(criterion, **chosen).fit(X, y)
        for pair in zip(expected.estimators_, model.estimators_, strict=True):
            assert_identical(*pair)
