"""The conditions of a rule. All splits of a path on one column or sum merge into one."""

import math
import sys
from bisect import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

from fasttree._display.formatter import SplitFormatter, is_boolean
from fasttree._explain.arguments import to_json_value
from fasttree._inputs.categories import Categories
from fasttree._model.split_tests import Test
from fasttree._model.tree import Tree

Record = dict[str, Any]


class SurrogateRoute(NamedTuple):
    """How one split's surrogates decide whether a row with a missing value follows the path."""

    surrogates: list[Test]
    side: int
    otherwise: bool  # whether a row that no surrogate can decide follows the path
    was_taken: bool  # whether the split had missing values in training


class Condition(NamedTuple):
    """What a path requires of one column, or of one oblique sum."""

    operand: Test  # any test of the column or sum
    lower: Test | None = None  # a value must be above this test's threshold
    upper: Test | None = None  # a value must be at most this test's threshold
    allowed: frozenset[int] | None = None  # category codes; None allows all
    excluded: frozenset[int] = frozenset()
    takes_missing: bool = True  # a missing value must also pass every surrogate route
    surrogate_routes: tuple[SurrogateRoute, ...] = ()
    saw_missing: bool = False

    def by_side(self, test: Test, side: int) -> Condition:
        """Narrow the condition to the known values that a test sends to `side`."""
        if math.isnan(test.threshold):
            own, others = (test.left_categories, test.right_categories)[:: -1 if side else 1]
            if test.others_left == (side == 0):
                return self._replace(excluded=self.excluded.union(others))
            allowed = frozenset(own)
            return self._replace(
                allowed=allowed if self.allowed is None else allowed & self.allowed
            )
        if (side == 0) != test.low_left:
            is_tighter = self.lower is None or test.threshold > self.lower.threshold
            return self._replace(lower=test) if is_tighter else self
        is_tighter = test.threshold < (self.upper.threshold if self.upper else math.inf)
        return self._replace(upper=test) if is_tighter else self

    def by_branch(self, tree: Tree, node: int, tests: list[Test], side: int) -> Condition:
        """Narrow the condition to one side of a binary split, including its missing values."""
        takes_missing = bool(tree.missing_go_to_left[node]) == (side == 0)
        saw_missing = bool(tree.saw_missing[node])
        narrowed = self.by_side(tests[0], side)
        narrowed = narrowed._replace(saw_missing=self.saw_missing or saw_missing)
        if len(tests) == 1:
            return narrowed._replace(takes_missing=self.takes_missing and takes_missing)
        route = SurrogateRoute(tests[1:], side, takes_missing, saw_missing)
        return narrowed._replace(surrogate_routes=(*self.surrogate_routes, route))

    def by_branches(self, tree: Tree, node: int, tests: list[Test]) -> list[Condition]:
        """Narrow the condition to each branch of a node, in the order of `Tree.branches`."""
        if not (tree.spreads_missing and tests[0].left_categories):
            return [self.by_branch(tree, node, tests, side) for side in range(2)]
        heaviest, saw_missing = tree.missing_branch(node), bool(tree.saw_missing[node])
        categories = zip(tests[0].categories, tree.branches(node), strict=True)
        return [self.by_category(code, n == heaviest, saw_missing) for code, n in categories]

    def by_category(self, category: int, is_heaviest: bool, saw_missing: bool) -> Condition:
        """Narrow the condition to one branch of a multiway split."""
        return self._replace(
            allowed=frozenset([category]),
            takes_missing=self.takes_missing and is_heaviest,
            saw_missing=self.saw_missing or saw_missing,
        )


class ConditionWriter:
    """Converts conditions to the dicts that `export_rules` returns."""

    def __init__(self, formatter: SplitFormatter, spreads_missing: bool) -> None:
        self.formatter = formatter
        self.spreads_missing = spreads_missing

    def record(self, condition: Condition) -> Record:
        operand, schema = condition.operand, self.formatter.schema
        record: Record = {"text": self.text(condition)}
        if operand.terms:
            record["terms"] = [
                [to_json_value(schema.name(column)), weight] for column, weight in operand.terms
            ]
        else:
            record["column"] = to_json_value(schema.name(operand.feature))
        record |= self._known_values(condition) | {"missing": condition.takes_missing}
        if condition.takes_missing and condition.surrogate_routes:
            record["surrogates"] = [
                self._route_record(route) for route in condition.surrogate_routes
            ]
        return record

    def _route_record(self, route: SurrogateRoute) -> Record:
        tests = [
            {
                answer: self.record(Condition(test, takes_missing=False).by_side(test, side))
                for answer, side in (("yes", route.side), ("no", 1 - route.side))
            }
            for test in route.surrogates
        ]
        return {"tests": tests, "otherwise": route.otherwise}

    def _known_values(self, condition: Condition) -> Record:
        encoding = self.formatter.encoding(condition.operand)
        if isinstance(encoding, Categories):
            operator, codes = _shortest_listing(condition, encoding)
            return {
                operator.replace(" ", "_"): [to_json_value(encoding.values[code]) for code in codes]
            }
        if _takes_no_value(condition):
            return {"in": []}
        bounds = {"above": condition.lower, "up_to": condition.upper}
        return {key: max(t.threshold, -sys.float_info.max) for key, t in bounds.items() if t}

    def text(self, condition: Condition) -> str:
        name = self.formatter.operand(condition.operand)
        known = self._known_text(condition, name)
        if self.spreads_missing:
            return f"({known} or missing, in part)" if condition.saw_missing else str(known)
        if known is None:  # after an edit, a path may contradict itself
            return f"{name} is missing" if condition.takes_missing else f"{name} in {{}}"
        if not (condition.takes_missing and condition.saw_missing):
            return known or f"{name} is not missing"
        if condition.surrogate_routes:
            taken = (each for each in condition.surrogate_routes if each.was_taken)
            return " ".join(
                [known, *(self.formatter.surrogate_note(s, o, n) for s, n, o, _ in taken)]
            )
        return f"({known} or missing)"

    def _known_text(self, condition: Condition, name: str) -> str | None:
        """Describe the known values that pass. Return None if none does, and "" if all do."""
        formatter, low, high = self.formatter, condition.lower, condition.upper
        encoding, column = formatter.encoding(condition.operand), condition.operand.feature
        if _takes_no_value(condition):
            return None
        if isinstance(encoding, Categories):
            operator, codes = _shortest_listing(condition, encoding)
            if not codes:
                return None if operator == "in" else ""
            if len(codes) == 1 or not encoding.is_ordered:
                return f"{name} {formatter.category_condition(column, codes, operator == 'in')}"
        if is_boolean(encoding) and (low or high):
            return None if low and high else f"{name} is {low is not None}"
        lower, upper = (
            test and formatter.format_threshold(test, self.spreads_missing) for test in (low, high)
        )
        if upper:
            return f"{lower} < " * bool(lower) + f"{name} {formatter.style.at_most} {upper}"
        return f"{name} > {lower}" if lower else ""


def _takes_no_value(condition: Condition) -> bool:
    return condition.lower is not None and condition.lower.threshold == math.inf


def _shortest_listing(condition: Condition, categories: Categories) -> tuple[str, Sequence[int]]:
    """Return "in" or "not in" and its codes, choosing the shorter list where both are exact."""
    count, low, high = len(categories.values), condition.lower, condition.upper
    if categories.is_ordered:
        first, last = low.threshold if low else -1, high.threshold if high else count
        codes = range(count)
        return "in", codes[bisect(codes, first) : bisect(codes, last)]
    if condition.allowed is not None:
        return "in", sorted(condition.allowed - condition.excluded)
    if categories.is_pooled or 2 * len(condition.excluded) < count:
        return "not in", sorted(condition.excluded)
    return "in", sorted(set(range(count)) - condition.excluded)
