"""Everything runs on threads with small stacks. On musl a thread gets only 128 KB."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fresh_python import run_apart
from support import EAGER_THREADS, INSTRUCTION_SETS, KINDS, mixed_table, small, tuned

import fasttree as ft

# With only 64 KB, CPython itself stops freeing objects, and may crash in its garbage collector.
STACK_SIZE = 128 << 10
VARIANTS = [
    {"criterion": "absolute_error", "max_depth": 4},
    {"missing": "surrogate", "max_depth": 5},
    {"splitter": "oblique", "max_depth": 5},
    {"max_bins": 16},
    {"ccp_alpha": "cv", "categorical_features": [3], "on_unseen": "ignore"},
]


def fit_and_predict():
    X, y = mixed_table("gini", 5000)
    X[:, 0] = X[:, 0].round() + 1e-12 * X[:, 0]  # tight clusters take the sort several rounds
    models = [small(kind, n_jobs=2) for kind in KINDS]
    models += [ft.DecisionTreeRegressor(random_state=0, **each) for each in VARIANTS]
    answers = []
    for name in INSTRUCTION_SETS:
        with tuned(instruction_set=name, **EAGER_THREADS):
            answers += [model.fit(X, y).predict(X) for model in models]
    return np.array(answers, float)


def compare_on_a_small_stack():
    expected = fit_and_predict()
    threading.stack_size(STACK_SIZE)
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(fit_and_predict).result(), expected)


def test_fits_and_predictions_need_little_stack():
    run_apart(compare_on_a_small_stack)
