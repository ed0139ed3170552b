"""`explain`: why a row got its answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fasttree._estimators.boosters import Booster
from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.numerals import word_count, word_share
from fasttree._explain.rows import dense_rows
from fasttree._explain.shap import credit_columns
from fasttree._explain.subjects import (
    as_plain,
    fitted_model,
)
from fasttree._explain.wording import Style, Wording, asks_if_missing
from fasttree._model.prediction import count_rows, take_rows
from fasttree._model.questions import Test
from fasttree._model.tree import LEAF, Floats, Tree

_STYLE = Style(most_items=12)
_SHOWN_COLUMNS = 8
_SHOWN_PATHS = 8
_SHOWN_ROWS = 10
_PART_VALUES = 1 << 20


class Path(NamedTuple):
    """One way down a tree."""

    leaf: int  # or a node of C4.5 that has no branch for the row's level
    share: float  # of the row
    conditions: list[str]


class Explanation(NamedTuple):
    """Why one row got its answer. `print` shows it in words."""

    prediction: Any
    leaf: int | None  # as `apply` gives it; None for many trees
    conditions: list[str]  # on the way there
    paths: list[Path]  # to every leaf that the row reached, heaviest first
    contributions: dict[Any, float]  # for many trees: Shapley values by column, largest first
    text: str

    def __repr__(self) -> str:
        return self.text


class Explanations(list[Explanation]):
    """One for each row."""

    def __str__(self) -> str:
        return "\n\n".join(f"Row {number}: {each.text}" for number, each in enumerate(self))

    def __repr__(self) -> str:
        more = f"\n\n... and {word_count(len(self) - _SHOWN_ROWS, 'more row')}"
        return str(Explanations(self[:_SHOWN_ROWS])) + more * (len(self) > _SHOWN_ROWS)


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
    wording = Wording(model, _STYLE, feature_names, class_names)
    found = Explanations()
    guide = _Guide(model, wording) if isinstance(model, SingleTree) else None
    for rows in _in_parts(model, X):
        values = model._values_of(rows)
        if guide is not None:
            found += map(guide.explain, rows, values, guide.tree.apply(rows).tolist())
            continue
        credits, expected = credit_columns(model, rows)
        parts = zip(rows, values, credits, strict=True)
        found += (_by_columns(model, wording, *each, expected) for each in parts)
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


def _prediction(model: Model, value: Floats) -> Any:
    answers = value[:, 0].tolist()
    if model._classes:
        by_class = zip(model._classes, value.argmax(axis=1), strict=True)
        answers = [as_plain(labels[place]) for labels, place in by_class]
    return answers[0] if len(answers) == 1 else answers


class _Guide:
    """Follows rows down one tree."""

    def __init__(self, model: SingleTree, wording: Wording) -> None:
        self.model, self.wording = model, wording
        self.tree: Tree = model.tree_
        self.steps: dict[int, tuple[list[Test], int, str]] = {}  # by child

    def explain(self, row: Floats, value: Floats, leaf: int) -> Explanation:
        tree, numbers = self.tree, row.data
        reached = tree.spreader.reach(row) if tree.spreads_missing else [(leaf, 1.0)]
        paths = [Path(node, share, self._conditions(numbers, node)) for node, share in reached]
        paths.sort(key=lambda path: -path.share)
        lines = [self.wording.headline(value)]
        if len(paths) == 1:
            lines[0] += f", from {self._place(paths[0].leaf)}"
            lines += [f"  {condition}" for condition in paths[0].conditions]
        else:
            lines[0] += f", as the mean of {len(paths):,} leaves"
            for node, share, conditions in paths[:_SHOWN_PATHS]:
                answer = self.wording.headline(tree.value[node])
                lines.append(f"  {word_share(share)} from {self._place(node)}: {answer}")
                lines += [f"    {condition}" for condition in conditions]
            if others := paths[_SHOWN_PATHS:]:
                share = sum(path.share for path in others)
                lines.append(f"  {word_share(share)} from {word_count(len(others), 'other')}")
        own = next((path for path in paths if path.leaf == leaf), paths[0])
        prediction = _prediction(self.model, value)
        return Explanation(prediction, leaf, own.conditions, paths, {}, "\n".join(lines))

    def _place(self, node: int) -> str:
        kind = "leaf" if self.tree.right[node] == LEAF else "node"
        return f"{kind} {node} with {word_count(self.tree.n_rows[node], 'training row')}"

    def _conditions(self, row: Any, node: int) -> list[str]:
        conditions = []
        if self.tree.right[node] != LEAF:
            column = int(self.tree.feature[node])
            name, level = self.wording.columns[column], self.wording.value(column, row[column])
            conditions.append(f"{name} is {level}, which no training row here had")
        while node:
            conditions.append(self._step(row, node))
            node = int(self.tree.owners[node])
        return conditions[::-1]

    def _step(self, row: Any, child: int) -> str:
        """Say why the row took the branch into a node."""
        tree, wording, node = self.tree, self.wording, int(self.tree.owners[child])
        if child not in self.steps:
            tests = tree.tests_at(node)
            sides = wording.sides(tests[0], tree.spreads_missing)
            for side, branch in enumerate(tree.branches(node)):
                self.steps[branch] = tests, side, sides[side]
        (split, *surrogates), side, words = self.steps[child]
        if split.can_place(row):
            return self._passed(row, split, side, words)
        if asks_if_missing(split) and not surrogates:
            return words
        columns = [term.feature for term in split.terms] or [split.feature]
        column = next((at for at in columns if math.isnan(row[at])), None)
        lack = "the sum is undefined" if column is None else f"{wording.columns[column]} is missing"
        lack += " or new" * math.isnan(split.threshold)
        if tree.spreads_missing:
            share = tree.summary.weight[child] / tree.summary.weight[node]
            return f"{lack}, so {word_share(share)} goes with {words}"
        for test in surrogates:
            if test.can_place(row):
                stand_in = self._passed(row, test, side, wording.sides(test)[side])
                return f"{lack}, and {stand_in} stands in for {words}"
        was_learned = tree.saw_missing[node] and not surrogates
        return f"{lack}, which goes with {words}" + ", the heavier side" * (not was_learned)

    def _passed(self, row: Any, test: Test, side: int, words: str) -> str:
        """Add the row's value to a condition, with enough digits in both to show that it holds."""
        number, spreads = test.value_of(row), self.tree.spreads_missing
        if (gap := abs(number - test.threshold)) < test.margin:
            words = self.wording.sides(test._replace(margin=gap), spreads)[side]
        value = self.wording.near_value(test, number)
        is_said = words.endswith((f" = {value}", f" is {value}"))
        return words if is_said else f"{words} (it is {value})"


def _by_columns(
    model: Model, wording: Wording, row: Floats, value: Floats, credits: Floats, expected: Floats
) -> Explanation:
    """Credit the columns with the first output: its value, or the class that it predicts."""
    place = int(value[0].argmax())
    if len(expected) < value.shape[1]:
        credits, expected = np.c_[-credits, credits], np.r_[-expected, expected]  # log odds
    amounts, start = credits[:, place], expected[place]
    order = [int(at) for at in np.argsort(-np.abs(amounts), kind="stable") if amounts[at]]
    digits = max(2 - math.floor(math.log10(np.abs(amounts).max() or 1)), 0)
    scale = "probability" if model._classes else "value"
    if isinstance(model, Booster) and model.loss in ("log_loss", "poisson", "gamma"):
        scale = "log odds" if len(model._boosted.start) == 1 and model._classes else f"log {scale}"
        scale = "logit" if len(model._boosted.start) > 1 else scale
    scale += " of the first output" * (len(value) > 1)
    shown = [
        (amounts[at], f"{wording.columns[at]} is {wording.near_value(Test(at), row[at])}")
        for at in order[:_SHOWN_COLUMNS]
    ]
    if others := order[_SHOWN_COLUMNS:]:
        shown.append((amounts[others].sum(), word_count(len(others), "other column")))
    width = max((len(f"{amount:+.{digits}f}") for amount, _ in shown), default=0)
    lines = [
        f"{wording.headline(value)}. The {scale} is {start:z.{digits}f} on average, "
        f"and {start + amounts.sum():z.{digits}f} here",
        *(f"  {amount:+z{width}.{digits}f}  {words}" for amount, words in shown),
    ]
    contributions = {as_plain(model._schema.name(at)): float(amounts[at]) for at in order}
    return Explanation(_prediction(model, value), None, [], [], contributions, "\n".join(lines))
