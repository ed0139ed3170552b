"""`explain`: why a model made each prediction."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._display.numerals import format_count
from fasttree._display.target_class import read_target_class
from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.exact_boosters import ExactBooster
from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.arguments import fitted_model, to_json_value
from fasttree._explain.explanation import Explanation, Explanations, json_prediction
from fasttree._explain.paths import PathExplainer
from fasttree._explain.rows import dense_rows
from fasttree._explain.shap import column_contributions
from fasttree._explain.wrappers import unwrapped
from fasttree._model.decisions import choose_classes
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
    target_class: Any = None,
) -> Explanations:
    """Say why a model made its prediction for each row.

    A single tree is explained by the conditions on the row's path. A forest or a boosted model is
    explained by the Shapley value of each feature.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model of fasttree.
    X : table of shape (n_rows, n_features), or one row
        The rows to explain. A single row may have any form that `predict_one` accepts.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.
    class_names : sequence or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from labels to names.
        With several outputs, pass a list with one such item for each output.
    target_class : label or list of labels, default=None
        The class that the contributions are for, so that their signs mean the same in every row.
        By default, each row's predicted class. With it, a single tree's text lists them too.
        With several outputs, pass one class for each output. Contributions are for the first.

    Returns
    -------
    explanations : list
        One item for each row. The list and its items print as text. An item has these attributes:

        - `prediction`: the predicted label or value.
        - `leaf`: for a single tree, the id of the row's leaf.
        - `conditions`: for a single tree, the conditions on the path to that leaf, as text.
        - `paths`: for a single tree, each leaf that the row reached. C4.5 can reach several.
        - `contributions`: a dict of Shapley values by feature. It is empty for an oblique tree.
        - `text`: the text that the item prints as.

    Raises
    ------
    ValueError
        If `target_class` is not a class of the model. Also if the model has oblique splits, and is
        a forest or is given a `target_class`.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> print(fasttree.explain(tree, [[3]], feature_names=["width"]))
    Row 0: small (100%), from leaf 1 with 2 training rows
      width <= 5 (it is 3)
    """
    model = fitted_model(unwrapped(model))._pinned()
    if isinstance(model, ExactBooster):
        model._report_omitted_offset("An explanation is")
    formatter = SplitFormatter(model, _STYLE, feature_names, class_names)
    targets = read_target_class(model, target_class)
    target = None if targets is None else targets[0]
    explanations = Explanations()
    explainer = PathExplainer(model, formatter) if isinstance(model, SingleTree) else None
    for rows in _row_batches(model, X):
        values = model._values_of(rows)
        if explainer is None:
            explanations += _explain_by_contributions(model, formatter, rows, values, target)
            continue
        leaves = explainer.tree.apply(rows).tolist()
        by_path = map(explainer.explain, rows, values, leaves, strict=True)
        if explainer.tree.is_oblique and target is None:
            explanations += by_path
            continue
        by_amounts = _contributions(model, rows, values, target)
        for row, each, (amounts, start) in zip(rows, by_path, by_amounts, strict=True):
            lines = [each.text]
            if target is not None:
                lines += _contribution_lines(model, formatter, row, amounts, start, target)
            explanations.append(
                each._replace(contributions=_by_name(model, amounts), text="\n".join(lines))
            )
    return explanations


def _row_batches(model: Model, X: Any) -> Iterator[Floats]:
    """Yield the rows as dense matrices, in batches, so that a sparse table takes little memory."""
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


def _contributions(
    model: Model, rows: Floats, values: Floats, target: int | None
) -> Iterator[tuple[Floats, float]]:
    """Yield each row's Shapley values and the expected value, for the first output.

    A classifier's are for the class at index `target`, or else for the row's predicted class.
    """
    contributions, expected = column_contributions(model, rows)
    if len(expected) < values.shape[2]:  # the first class's log odds are minus the second's
        contributions, expected = np.c_[-contributions, contributions], np.r_[-expected, expected]
    for value, by_class in zip(values, contributions, strict=True):
        index = int(choose_classes(value[0], model._decision)) if target is None else target
        yield by_class[:, index], expected[index]


def _largest_first(amounts: Floats) -> list[int]:
    """Return the columns whose amount is not zero, by decreasing magnitude."""
    order = np.argsort(-np.abs(amounts), kind="stable")
    columns: list[int] = order[: np.count_nonzero(amounts)].tolist()
    return columns


def _by_name(model: Model, amounts: Floats) -> dict[Any, float]:
    name = model._schema.name
    return {to_json_value(name(n)): float(amounts[n]) for n in _largest_first(amounts)}


def _explain_by_contributions(
    model: Model, formatter: SplitFormatter, rows: Floats, values: Floats, target: int | None
) -> Iterator[Explanation]:
    has_offset = isinstance(model, BaseBooster) and model._loss_and_seed["has_offset"]
    opening = "Before the offset: " * has_offset
    by_amounts = _contributions(model, rows, values, target)
    for row, value, (amounts, start) in zip(rows, values, by_amounts, strict=True):
        first, *lines = _contribution_lines(model, formatter, row, amounts, start, target)
        first = f"{opening}{formatter.format_prediction(value)}. {first}"
        text = "\n".join([first, *lines, *filter(None, [formatter.decision_note()])])
        yield Explanation(
            json_prediction(model, value), None, [], [], _by_name(model, amounts), text
        )


def _contribution_lines(
    model: Model,
    formatter: SplitFormatter,
    row: Floats,
    amounts: Floats,
    start: float,
    target: int | None,
) -> list[str]:
    """Say what the amounts add up to, and list the largest of them."""
    order = _largest_first(amounts)
    digits = max(2 - math.floor(math.log10(np.abs(amounts).max() or 1)), 0)
    scale = "probability" if model._classes else "value"
    if isinstance(model, BaseBooster):
        scale = "half " * (model._objective.link_factor == 2) + _RAW_SCALES[model._objective.link]
    if target is not None:
        scale += f" of {formatter.classes[0][target]}"
    if model.n_outputs_ > 1:
        scale += f" {'of' if target is None else 'in'} the first output"
    shown = [
        (
            amounts[column],
            f"{formatter.columns[column]} is {formatter.rounded_value(Test(column), row[column])}",
        )
        for column in order[:_SHOWN_COLUMNS]
    ]
    if others := order[_SHOWN_COLUMNS:]:
        shown.append((amounts[others].sum(), format_count(len(others), "other feature")))
    width = max((len(f"{amount:+.{digits}f}") for amount, _ in shown), default=0)
    return [
        f"The {scale} is {start:z.{digits}f} on average, and "
        f"{start + amounts.sum():z.{digits}f} here",
        *(f"  {amount:+z{width}.{digits}f}  {text}" for amount, text in shown),
    ]
