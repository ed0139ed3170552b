"""`explain`: why a row got its answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._display.numerals import word_count
from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.explanation import Explanation, Explanations, plain_prediction
from fasttree._explain.paths import Guide
from fasttree._explain.rows import dense_rows
from fasttree._explain.shap import credit_columns
from fasttree._explain.subjects import (
    as_plain,
    fitted_model,
)
from fasttree._model.prediction import count_rows, take_rows
from fasttree._model.split_tests import Test
from fasttree._model.tree import Floats

_STYLE = Style(most_items=12)
_RAW_SCALES = {"identity": "value", "exp": "log value", "logistic": "log odds", "softmax": "logit"}
_SHOWN_COLUMNS = 8
_PART_VALUES = 1 << 20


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
    found = Explanations()
    guide = Guide(model, formatter) if isinstance(model, SingleTree) else None
    for rows in _in_parts(model, X):
        values = model._values_of(rows)
        if guide is not None:
            found += map(guide.explain, rows, values, guide.tree.apply(rows).tolist(), strict=True)
            continue
        credits, expected = credit_columns(model, rows)
        parts = zip(rows, values, credits, strict=True)
        found += (_by_columns(model, formatter, *each, expected) for each in parts)
    return found


def _in_parts(model: Model, X: Any) -> Iterator[Floats]:
    """Yield dense matrices, so few rows at a time that a sparse table stays small."""
    if _is_one_row(X):
        yield model._one_row.ask(X, model.on_unseen, np.copy)
        return
    table, step = model._read_table(X), _PART_VALUES // model.n_features_in_ + 1
    for start in range(0, count_rows(table), step):
        part = np.arange(start, min(start + step, count_rows(table)))
        yield dense_rows(take_rows(table, part), model.n_features_in_)


def _is_one_row(X: Any) -> bool:
    if isinstance(X, Mapping):
        return not any(map(np.ndim, X.values()))
    if isinstance(X, list | tuple):
        return bool(X) and not isinstance(X[0], Mapping) and np.ndim(X[0]) == 0
    return len(getattr(X, "shape", ())) == 1 and not getattr(getattr(X, "dtype", 0), "names", 0)


def _by_columns(
    model: Model,
    formatter: SplitFormatter,
    row: Floats,
    value: Floats,
    credits: Floats,
    expected: Floats,
) -> Explanation:
    """Credit the columns with the first output: its value, or the class that it predicts."""
    place = int(value[0].argmax())
    if len(expected) < value.shape[1]:
        credits, expected = np.c_[-credits, credits], np.r_[-expected, expected]  # log odds
    amounts, start = credits[:, place], expected[place]
    order = [int(at) for at in np.argsort(-np.abs(amounts), kind="stable") if amounts[at]]
    digits = max(2 - math.floor(math.log10(np.abs(amounts).max() or 1)), 0)
    scale = "probability" if model._classes else "value"
    if isinstance(model, BaseBooster):
        scale = _RAW_SCALES[model._objective.link]
    scale += " of the first output" * (len(value) > 1)
    shown = [
        (amounts[at], f"{formatter.columns[at]} is {formatter.near_value(Test(at), row[at])}")
        for at in order[:_SHOWN_COLUMNS]
    ]
    if others := order[_SHOWN_COLUMNS:]:
        shown.append((amounts[others].sum(), word_count(len(others), "other column")))
    width = max((len(f"{amount:+.{digits}f}") for amount, _ in shown), default=0)
    lines = [
        f"{formatter.headline(value)}. The {scale} is {start:z.{digits}f} on average, "
        f"and {start + amounts.sum():z.{digits}f} here",
        *(f"  {amount:+z{width}.{digits}f}  {words}" for amount, words in shown),
    ]
    contributions = {as_plain(model._schema.name(at)): float(amounts[at]) for at in order}
    return Explanation(
        plain_prediction(model, value), None, [], [], contributions, "\n".join(lines)
    )
