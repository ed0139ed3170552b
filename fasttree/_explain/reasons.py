"""`explain`: why a row got its answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._display.numerals import format_count
from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.explanation import Explanation, Explanations, json_prediction
from fasttree._explain.paths import PathExplainer
from fasttree._explain.rows import dense_rows
from fasttree._explain.shap import column_contributions
from fasttree._explain.subjects import (
    fitted_model,
    to_json_value,
)
from fasttree._model.prediction import count_rows, take_rows
from fasttree._model.split_tests import Test
from fasttree._model.tree import Floats

_STYLE = Style(max_items=12)
_RAW_SCALES = {"identity": "value", "exp": "log value", "logistic": "log odds", "softmax": "logit"}
_SHOWN_COLUMNS = 8
_BATCH_VALUES = 1 << 20


def explain(
    model: Model,
    X: Any,
    *,
    feature_names: Iterable[Any] | None = None,
    class_names: Iterable[Any] | None = None,
) -> Explanations:
    """Return a list that says why each row got its answer, and that prints as text.

    For a tree, an item has the row's `prediction`, its `leaf` and the `conditions` that led there;
    `paths` also has any other leaves that C4.5 sent part of the row to. For a forest or a booster,
    it has the `contributions` of the columns, which are Shapley values.

    `X` is a table, or one row as `predict_one` takes it.
    """
    model = fitted_model(model)._pinned()
    formatter = SplitFormatter(model, _STYLE, feature_names, class_names)
    explanations = Explanations()
    explainer = PathExplainer(model, formatter) if isinstance(model, SingleTree) else None
    for rows in _row_batches(model, X):
        values = model._values_of(rows)
        if explainer is not None:
            explanations += map(
                explainer.explain, rows, values, explainer.tree.apply(rows).tolist(), strict=True
            )
            continue
        contributions, expected = column_contributions(model, rows)
        parts = zip(rows, values, contributions, strict=True)
        explanations += (
            _explain_by_contributions(model, formatter, *each, expected) for each in parts
        )
    return explanations


def _row_batches(model: Model, X: Any) -> Iterator[Floats]:
    """Yield dense matrices, so few rows at a time that a sparse table stays small."""
    if _is_one_row(X):
        yield model._one_row.ask(X, model.on_unseen, np.copy)
        return
    table, step = model._read_table(X), _BATCH_VALUES // model.n_features_in_ + 1
    for start in range(0, count_rows(table), step):
        batch = np.arange(start, min(start + step, count_rows(table)))
        yield dense_rows(take_rows(table, batch), model.n_features_in_)


def _is_one_row(X: Any) -> bool:
    if isinstance(X, Mapping):
        return not any(map(np.ndim, X.values()))
    if isinstance(X, list | tuple):
        return bool(X) and not isinstance(X[0], Mapping) and np.ndim(X[0]) == 0
    return len(getattr(X, "shape", ())) == 1 and not getattr(getattr(X, "dtype", 0), "names", 0)


def _explain_by_contributions(
    model: Model,
    formatter: SplitFormatter,
    row: Floats,
    value: Floats,
    contributions: Floats,
    expected: Floats,
) -> Explanation:
    """Credit the columns with the first output: its value, or the class that it predicts."""
    class_index = int(value[0].argmax())
    if len(expected) < value.shape[1]:
        contributions, expected = (
            np.c_[-contributions, contributions],
            np.r_[-expected, expected],
        )  # log odds
    amounts, start = contributions[:, class_index], expected[class_index]
    order = [
        int(column) for column in np.argsort(-np.abs(amounts), kind="stable") if amounts[column]
    ]
    digits = max(2 - math.floor(math.log10(np.abs(amounts).max() or 1)), 0)
    scale = "probability" if model._classes else "value"
    if isinstance(model, BaseBooster):
        scale = _RAW_SCALES[model._objective.link]
    scale += " of the first output" * (len(value) > 1)
    shown = [
        (
            amounts[column],
            f"{formatter.columns[column]} is {formatter.rounded_value(Test(column), row[column])}",
        )
        for column in order[:_SHOWN_COLUMNS]
    ]
    if others := order[_SHOWN_COLUMNS:]:
        shown.append((amounts[others].sum(), format_count(len(others), "other column")))
    width = max((len(f"{amount:+.{digits}f}") for amount, _ in shown), default=0)
    lines = [
        f"{formatter.format_prediction(value)}. The {scale} is {start:z.{digits}f} on average, "
        f"and {start + amounts.sum():z.{digits}f} here",
        *(f"  {amount:+z{width}.{digits}f}  {text}" for amount, text in shown),
    ]
    by_name = {
        to_json_value(model._schema.name(column)): float(amounts[column]) for column in order
    }
    return Explanation(json_prediction(model, value), None, [], [], by_name, "\n".join(lines))
