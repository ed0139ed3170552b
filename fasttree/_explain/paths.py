"""Explaining a single tree's prediction by the conditions on the row's path."""

import math
from typing import Any

from fasttree._display.formatter import SplitFormatter, tests_missingness
from fasttree._display.numerals import format_count, format_percent
from fasttree._estimators.single import SingleTree
from fasttree._explain.explanation import Explanation, LeafPath, json_prediction
from fasttree._model.split_tests import Test
from fasttree._model.tree import LEAF, Floats, Tree

_SHOWN_PATHS = 8


class PathExplainer:
    """Explains the rows of one tree, and caches the condition of each branch."""

    def __init__(self, model: SingleTree, formatter: SplitFormatter) -> None:
        self.model, self.formatter = model, formatter
        self.tree: Tree = model.tree_
        # For each child: its parent's tests, the index of its branch, and that branch's condition.
        self.steps: dict[int, tuple[list[Test], int, str]] = {}

    def explain(self, row: Floats, value: Floats, leaf: int) -> Explanation:
        tree, numbers = self.tree, row.data
        reached = tree.fractional_predictor.reach(row) if tree.spreads_missing else [(leaf, 1.0)]
        paths = [LeafPath(node, share, self._conditions(numbers, node)) for node, share in reached]
        paths.sort(key=lambda path: -path.share)
        lines = [self.formatter.format_prediction(value)]
        if len(paths) == 1:
            lines[0] += self.formatter.adjustment_note(tree, leaf)
            lines[0] += f", from {self._describe_node(paths[0].leaf)}"
            lines += [f"  {condition}" for condition in paths[0].conditions]
        else:
            lines[0] += f", as the mean of {len(paths):,} leaves"
            for node, share, conditions in paths[:_SHOWN_PATHS]:
                answer = self.formatter.format_prediction(tree.value[node])
                lines.append(
                    f"  {format_percent(share)} from {self._describe_node(node)}: {answer}"
                )
                lines += [f"    {condition}" for condition in conditions]
            if others := paths[_SHOWN_PATHS:]:
                share = sum(path.share for path in others)
                lines.append(f"  {format_percent(share)} from {format_count(len(others), 'other')}")
        lines += filter(None, [self.formatter.decision_note()])
        applied = next((path for path in paths if path.leaf == leaf), paths[0])
        prediction = json_prediction(self.model, value)
        return Explanation(prediction, leaf, applied.conditions, paths, {}, "\n".join(lines))

    def _describe_node(self, node: int) -> str:
        kind = "leaf" if self.tree.right[node] == LEAF else "node"
        return f"{kind} {node} with {format_count(self.tree.n_rows[node], 'training row')}"

    def _conditions(self, row: Any, node: int) -> list[str]:
        conditions = []
        if self.tree.right[node] != LEAF:
            column = int(self.tree.feature[node])
            name, category = (
                self.formatter.columns[column],
                self.formatter.value(column, row[column]),
            )
            conditions.append(f"{name} is {category}, which no training row here had")
        while node:
            conditions.append(self._step(row, node))
            node = int(self.tree.owners[node])
        return conditions[::-1]

    def _step(self, row: Any, child: int) -> str:
        """Say why the row took the branch that leads to `child`."""
        tree, formatter, node = self.tree, self.formatter, int(self.tree.owners[child])
        if child not in self.steps:
            tests = tree.tests_at(node)
            sides = formatter.sides(tests[0], tree.spreads_missing)
            for side, branch in enumerate(tree.branches(node)):
                self.steps[branch] = tests, side, sides[side]
        (split, *surrogates), side, condition = self.steps[child]
        if split.can_place(row):
            return self._with_value(row, split, side, condition)
        if tests_missingness(split) and not surrogates:
            return condition
        column = next((each for each in split.columns if math.isnan(row[each])), None)
        reason = (
            "the sum is undefined" if column is None else f"{formatter.columns[column]} is missing"
        )
        reason += " or new" * math.isnan(split.threshold)
        if tree.spreads_missing:
            share = tree.summary.weight[child] / tree.summary.weight[node]
            return f"{reason}, so {format_percent(share)} goes with {condition}"
        for test in surrogates:
            if test.can_place(row):
                surrogate = self._with_value(row, test, side, formatter.sides(test)[side])
                return f"{reason}, and {surrogate} stands in for {condition}"
        was_learned = tree.saw_missing[node] and not surrogates
        # An edit may have left that side the lighter one.
        is_heavier = not was_learned and 2 * tree.summary.weight[child] >= tree.summary.weight[node]
        return f"{reason}, which goes with {condition}" + ", the heavier side" * bool(is_heavier)

    def _with_value(self, row: Any, test: Test, side: int, condition: str) -> str:
        """Add the row's value to a condition, with enough digits in both to show that it holds."""
        number, spreads = test.value_of(row), self.tree.spreads_missing
        if (gap := abs(number - test.threshold)) < test.margin:
            condition = self.formatter.sides(test._replace(margin=gap), spreads)[side]
        value = self.formatter.rounded_value(test, number)
        shows_value = condition.endswith((f" = {value}", f" is {value}"))
        return condition if shows_value else f"{condition} (it is {value})"
