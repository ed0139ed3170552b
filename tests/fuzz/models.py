"""`fit` with any parameters and arguments, then edits and warm starts, and then every use."""

import copy
import inspect
import io
import pickle

import numpy as np
import pandas as pd
from databases import open_database
from fuzz.draws import refusals
from fuzz.edits import Data, edited
from fuzz.parameters import any_estimator, with_drawn_parameters
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import table
from scipy import sparse
from support import EAGER_THREADS, WAYS, assert_identical, estimators_of, mixed_table, saved, tuned

import fasttree as ft

N_ROWS = [40, 120, 17, 6, 2, 1, 700]
FRAME, (ARRAY, _) = table(max(N_ROWS)), mixed_table("gini", max(N_ROWS))


def with_odd_numbers(draws, values, share):
    """In one of so many calls, some values become an odd number, or all are scaled by one."""
    if draws.below(share) < share - 1:
        return values
    if draws.below(2):
        return values * float(draws.number())
    values = values.astype(float)
    values.flat[draws.below(3) :: 1 + draws.below(9)] = draws.number()
    return values


def any_data(draws):
    n_rows, form = draws.one_of(N_ROWS), draws.below(5)
    rng = np.random.default_rng(draws.below(256))
    X = FRAME[:n_rows]
    if form > 1:
        columns = rng.permutation(ARRAY.shape[1])[: 2 + draws.below(5)]
        X = with_odd_numbers(draws, ARRAY[:n_rows, columns], 8).astype(draws.one_of(["f8", "f4"]))
    if form == 4:
        X = sparse.csr_array(np.where(rng.random(X.shape) < 0.4, X, 0))
    shape = (n_rows, 2) if draws.below(16) == 15 else n_rows
    y = rng.integers(draws.one_of([2, 3, 2, 5, 1]), size=shape) + (draws.below(4) == 3)
    weights = draws.one_of([None, None, rng.integers(3, size=n_rows), rng.lognormal(0, 3, n_rows)])
    return Data(X, y, weights if weights is None else with_odd_numbers(draws, weights, 4))


def any_arguments(draws, model, data):
    """Return some of the further arguments that the model's `fit` takes."""
    n_rows, n_classes = len(data.y), len(np.unique(data.y))
    n_raws = n_classes if n_classes > 2 and hasattr(model, "predict_proba") else 1
    offset = np.cos(np.arange(n_rows * n_raws)).reshape(n_rows, -1)
    offset = with_odd_numbers(draws, offset if n_raws > 1 else offset[:, 0], 4)
    held, last_round = data.some_rows(draws), draws.below(3)
    choices = [
        {"groups": np.arange(n_rows) % (1 + draws.below(7))},
        {"offset": offset},
        {"X_val": held.X, "y_val": held.y, "sample_weight_val": held.weights},
        {"callback": lambda number, _: number > last_round},
        {"monitor": lambda number, *_: number > last_round},
    ]
    names, arguments = inspect.signature(model.fit).parameters.keys(), {}
    for choice in choices:
        if draws.below(3) == 2 and choice.keys() <= names:
            arguments |= choice
    if arguments.keys() >= {"offset", "X_val"}:
        arguments["offset_val"] = offset[: len(held.y)]
    return arguments


def check_answers(model, X, offset):
    """All ways to predict agree, in the model and in its copies."""
    predicted = model.predict(X, **offset)
    assert len(predicted) == X.shape[0]
    assert not np.isnan(predicted).any()
    assert (model.feature_importances_ >= 0).all()
    if hasattr(model, "predict_proba") and model.n_outputs_ == 1:
        assert_allclose(model.predict_proba(X, **offset).sum(axis=1), 1)
    if hasattr(model, "truncate"):
        *_, last = model.staged_predict(X, **offset)
        assert_allclose(last, predicted)
        assert model.apply(X).shape[1] >= getattr(model, "best_iteration_", 1) >= 1
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X, **offset), predicted)
    if not any(hasattr(vars(model).get(name), "fit") for name in ("init", "init_")):
        assert_array_equal(ft.load(io.BytesIO(saved(model))).predict(X, **offset), predicted)
        assert_array_equal(model.predict_one(getattr(X, "iloc", X)[0], **offset), predicted[0])


def check_sql(model, X):
    """The export is refused, or SQLite predicts as the model does. An offset is left out."""
    if hasattr(model, "decision_function") and len(model.classes_) > 2:
        model = model.with_decision()  # its expected costs may tie but for rounding
    frame = X if hasattr(X, "iloc") else pd.DataFrame(X, dtype=float).add_prefix("feature_")
    with refusals(), open_database("sqlite") as database:
        expression = ft.export_sql(model)
        database.load(frame[:20])
        expected = model.predict(X[:20], **({"offset": 0} if hasattr(model, "loss") else {}))
        assert_allclose(database.select(expression), expected, atol=1e-12 * abs(expected).max())


def show_or_export(draws, model, data):
    tree, (X, y, _) = estimators_of(model)[-1], data
    uses = [
        lambda: ft.export_text(tree, show_weights=True, show_missing=True),
        lambda: ft.export_graphviz(tree),
        lambda: str(ft.export_rules(tree)),
        lambda: str(ft.export_rules(model, X, y)),
        lambda: str(ft.explain(model, X[:2])),
        lambda: ft.shap_values(model, X[:2]),
        lambda: ft.export_html(model, X, y),
        lambda: ft.export_c(model),
        lambda: ft.export_sql(model, dialect=draws.one_of(["postgresql", "mysql", "spark"])),
        lambda: model._repr_html_(),
    ]
    for _ in range(3):
        with refusals():
            draws.one_of(uses)()


def trial(draws):
    """Each step is refused, or gives a model that works. Return whether there was a model."""
    data = any_data(draws)
    model = any_estimator(draws, data)
    if not hasattr(model, "predict_proba"):
        data = data._replace(y=with_odd_numbers(draws, data.y, 4))
    arguments, twin = any_arguments(draws, model, data), copy.deepcopy(model)
    with refusals() as refused:
        model.fit(*data, **arguments)
    if refused:
        return False
    with tuned(**draws.one_of(WAYS), **EAGER_THREADS):
        assert_identical(twin.set_params(n_jobs=2).fit(*data.dense(), **arguments), model)

    for _ in range(draws.below(5)):
        with refusals():
            if hasattr(model, "warm_start") and draws.below(2):
                more = 3 + len(estimators_of(model))
                twin = copy.deepcopy(model).set_params(warm_start=True)
                twin.set_params(**{getattr(model, "_rounds_name", "n_estimators"): more})
                with_drawn_parameters(draws, twin, data, draws.below(3))
                model = twin.fit(*data, **arguments)
            else:
                model = edited(draws, model, data)
    has_offset = getattr(model, "_loss_and_seed", {}).get("has_offset")
    check_answers(model, data.dense().X, {"offset": 0.5} if has_offset else {})
    check_sql(model, data.dense().X)
    show_or_export(draws, model, data)
    return True
