"""A row's way down one tree, in words."""

import math
from typing import Any

from fasttree._display.formatter import SplitFormatter, asks_if_missing
from fasttree._display.numerals import word_count, word_share
from fasttree._estimators.single import SingleTree
from fasttree._explain.explanation import Explanation, Path, plain_prediction
from fasttree._model.split_tests import Test
from fasttree._model.tree import LEAF, Floats, Tree

_SHOWN_PATHS = 8


class Guide:
    """Follows rows down one tree."""

    def __init__(self, model: SingleTree, formatter: SplitFormatter) -> None:
        self.model, self.formatter = model, formatter
        self.tree: Tree = model.tree_
        self.steps: dict[int, tuple[list[Test], int, str]] = {}  # by child

    def explain(self, row: Floats, value: Floats, leaf: int) -> Explanation:
        tree, numbers = self.tree, row.data
        reached = tree.spreader.reach(row) if tree.spreads_missing else [(leaf, 1.0)]
        paths = [Path(node, share, self._conditions(numbers, node)) for node, share in reached]
        paths.sort(key=lambda path: -path.share)
        lines = [self.formatter.headline(value)]
        if len(paths) == 1:
            lines[0] += f"{self.formatter.clipping(tree, leaf)}, from {self._place(paths[0].leaf)}"
            lines += [f"  {condition}" for condition in paths[0].conditions]
        else:
            lines[0] += f", as the mean of {len(paths):,} leaves"
            for node, share, conditions in paths[:_SHOWN_PATHS]:
                answer = self.formatter.headline(tree.value[node])
                lines.append(f"  {word_share(share)} from {self._place(node)}: {answer}")
                lines += [f"    {condition}" for condition in conditions]
            if others := paths[_SHOWN_PATHS:]:
                share = sum(path.share for path in others)
                lines.append(f"  {word_share(share)} from {word_count(len(others), 'other')}")
        own = next((path for path in paths if path.leaf == leaf), paths[0])
        prediction = plain_prediction(self.model, value)
        return Explanation(prediction, leaf, own.conditions, paths, {}, "\n".join(lines))

    def _place(self, node: int) -> str:
        kind = "leaf" if self.tree.right[node] == LEAF else "node"
        return f"{kind} {node} with {word_count(self.tree.n_rows[node], 'training row')}"

    def _conditions(self, row: Any, node: int) -> list[str]:
        conditions = []
        if self.tree.right[node] != LEAF:
            column = int(self.tree.feature[node])
            name, level = self.formatter.columns[column], self.formatter.value(column, row[column])
            conditions.append(f"{name} is {level}, which no training row here had")
        while node:
            conditions.append(self._step(row, node))
            node = int(self.tree.owners[node])
        return conditions[::-1]

    def _step(self, row: Any, child: int) -> str:
        """Say why the row took the branch into a node."""
        tree, formatter, node = self.tree, self.formatter, int(self.tree.owners[child])
        if child not in self.steps:
            tests = tree.tests_at(node)
            sides = formatter.sides(tests[0], tree.spreads_missing)
            for side, branch in enumerate(tree.branches(node)):
                self.steps[branch] = tests, side, sides[side]
        (split, *surrogates), side, words = self.steps[child]
        if split.can_place(row):
            return self._passed(row, split, side, words)
        if asks_if_missing(split) and not surrogates:
            return words
        columns = [term.feature for term in split.terms] or [split.feature]
        column = next((at for at in columns if math.isnan(row[at])), None)
        lack = (
            "the sum is undefined" if column is None else f"{formatter.columns[column]} is missing"
        )
        lack += " or new" * math.isnan(split.threshold)
        if tree.spreads_missing:
            share = tree.summary.weight[child] / tree.summary.weight[node]
            return f"{lack}, so {word_share(share)} goes with {words}"
        for test in surrogates:
            if test.can_place(row):
                stand_in = self._passed(row, test, side, formatter.sides(test)[side])
                return f"{lack}, and {stand_in} stands in for {words}"
        was_learned = tree.saw_missing[node] and not surrogates
        return f"{lack}, which goes with {words}" + ", the heavier side" * (not was_learned)

    def _passed(self, row: Any, test: Test, side: int, words: str) -> str:
        """Add the row's value to a condition, with enough digits in both to show that it holds."""
        number, spreads = test.value_of(row), self.tree.spreads_missing
        if (gap := abs(number - test.threshold)) < test.margin:
            words = self.formatter.sides(test._replace(margin=gap), spreads)[side]
        value = self.formatter.near_value(test, number)
        is_said = words.endswith((f" = {value}", f" is {value}"))
        return words if is_said else f"{words} (it is {value})"
