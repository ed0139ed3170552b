"""A model that other threads use while one refits it."""

import io
import itertools
import pickle
import sys
import sysconfig
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_python
from support import KINDS, mixed_table, param, saved, small

import fasttree as ft

TRACED = ("fasttree._estimators", "fasttree._explain.shap", "fasttree._explain.explain")
MAX_LINES = 30  # every call reads its table and its trees within this many lines

# Extra trees differ from other trees only in how they are grown.
each_family = pytest.mark.parametrize(
    "kind", [param(kind, long="Extra" in kind.__name__) for kind in KINDS]
)


def two_training_sets():
    """Return two training sets, and a table that a model of either can predict.

    The sets differ in the order of their features, their category codes and their classes.
    """
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=90), "tree": rng.choice(["elm", "oak", "yew"], 90)})
    other = X[["tree", "size"]].assign(tree=np.where(X.index < 9, "ash", X["tree"]))
    y, other_y = 1 + (X["size"] > 0) + 2 * (X["tree"] == "oak"), 7 + (other["tree"] == "yew")
    return (X, y.to_numpy()), (other, other_y.to_numpy()), X


def plain(answer):
    if isinstance(answer, list | tuple | Iterator):
        return [plain(part) for part in answer]
    if hasattr(answer, "toarray"):
        return answer.toarray().tolist()
    return np.asarray(answer).tolist()


def prediction_calls(model, X):
    """Every way to ask the model for an answer, by name."""
    row, y = X.iloc[0].to_dict(), np.resize([1, 2, 3, 4, 7, 8], len(X))
    asked = {
        "shap_values": lambda: ft.shap_values(model, X),
        "explain": lambda: str(ft.explain(model, row)),
        "score": lambda: model.score(X, y),
        "pickle": lambda: pickle.loads(pickle.dumps(model)).predict(X),
        "save": lambda: ft.load(io.BytesIO(saved(model))).predict(X),
    }
    for name in dir(type(model)):
        if name.startswith(("predict", "staged_", "decision_", "apply")):
            arguments = [row] if name.endswith("_one") else [X]
            quantiles = [0.5] if name == "predict_quantiles" else []
            asked[name] = partial(getattr(model, name), *arguments, *quantiles)
    return asked


def answers_of_both_fits(model):
    *fits, X = two_training_sets()
    asked, answers = prediction_calls(model, X), []
    for fit in fits:
        model.fit(*fit)
        answers.append({name: plain(ask()) for name, ask in asked.items()})
    return fits, asked, {name: [each[name] for each in answers] for name in asked}


def interrupted(ask, step, interruption):
    """Call `ask`, and run `interruption` before line number `step` of the traced code."""
    steps = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(steps) == step:
            interruption()
        return trace if frame.f_globals["__name__"].startswith(TRACED) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        answer = plain(ask())
    finally:
        sys.settrace(before)
    return answer, next(steps) > step


# ID3 predicts by the methods of C4.5, and the exact boosters by those of the other boosters.
@pytest.mark.parametrize(
    "kind", [param(kind, long=kind.__name__.startswith(("Extra", "ID3", "Grad"))) for kind in KINDS]
)
def test_a_refit_at_any_line_leaves_an_answer_whole(kind):
    model = small(kind, n_estimators=2, max_iter=2)
    fits, asked, allowed = answers_of_both_fits(model)
    other_fit = itertools.cycle(fits)
    for name, ask in asked.items():
        for step in range(MAX_LINES):
            answer, was_reached = interrupted(ask, step, lambda: model.fit(*next(other_fit)))
            assert answer in allowed[name], (name, step)
            if not was_reached:
                assert step > 0
                break


@pytest.fixture
def quick_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("quick_switches")
@pytest.mark.parametrize("n_repeats", [1, param(10, long=True)])
@each_family
def test_eight_threads_predict_while_another_refits(kind, n_repeats):
    model = small(kind)
    fits, asked, allowed = answers_of_both_fits(model)
    start = threading.Barrier(9)

    def predict():
        start.wait()
        for _ in range(n_repeats):
            for name, ask in asked.items():
                assert plain(ask()) in allowed[name], name

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(predict) for _ in range(8)]
        start.wait()
        for fit in itertools.cycle(fits):
            model.fit(*fit)
            if all(future.done() for future in futures):
                break
    for future in futures:
        future.result()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_no_module_turns_the_gil_on():
    code = """
import importlib, pkgutil, sys, fasttree
from support import INSTRUCTION_SETS
for module in pkgutil.walk_packages(fasttree.__path__, "fasttree."):
    _, _, engine = module.name.partition(".builds.")
    is_compiled = not module.module_finder.find_spec(module.name).origin.endswith(".py")
    if is_compiled and engine in ["", *INSTRUCTION_SETS]:
        importlib.import_module(module.name)
print(sys._is_gil_enabled())
"""
    assert run_python(code).strip() == "False"


@pytest.mark.parametrize("kind", KINDS)
def test_threads_make_their_first_predictions_at_once(kind):
    """A model builds its predictors and buffers on first use."""
    X, y = mixed_table("gini", 300)
    model, start = small(kind).fit(X, y), threading.Barrier(4)
    expected = model.predict(X).tolist()

    def predict(fresh):
        start.wait()
        return [fresh.predict_one(row) for row in X[:40]], fresh.predict(X).tolist()

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            for answers in pool.map(predict, [pickle.loads(pickle.dumps(model))] * 4):
                assert answers == (expected[:40], expected)


def test_what_is_set_after_a_fit_reaches_prediction():
    model = ft.DecisionTreeClassifier().fit([["ash"], ["oak"]], [0, 1])
    model.classes_ = np.array(["no", "yes"])
    assert model.predict([["oak"]]) == ["yes"]
    with pytest.raises(ValueError, match="elm"):
        model.set_params(on_unseen="error").predict_one(["elm"])
