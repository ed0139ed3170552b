"""All that a path asks of one column or sum, as one condition."""

import math
import sys
from typing import Any, NamedTuple

from fasttree._display.formatter import SplitFormatter, is_boolean
from fasttree._explain.subjects import as_plain
from fasttree._inputs.categories import Categories
from fasttree._model.split_tests import Test
from fasttree._model.tree import Tree

Record = dict[str, Any]


class Detour(NamedTuple):
    """How the surrogates of one split send a row without its value along the path."""

    surrogates: list[Test]
    side: int
    otherwise: bool
    was_taken: bool  # by any training row


class Condition(NamedTuple):
    subject: Test  # any test of the column or sum
    lowest: Test | None = None  # whose threshold a value has to exceed
    highest: Test | None = None  # and not to exceed
    among: frozenset[int] | None = None  # None for any level
    barred: frozenset[int] = frozenset()
    takes_missing: bool = True  # if all its detours do
    detours: tuple[Detour, ...] = ()
    saw_missing: bool = False

    def by_side(self, test: Test, side: int) -> Condition:
        """Narrow it to the known values that a test sends one way."""
        if math.isnan(test.threshold):
            own, others = (test.left_categories, test.right_categories)[:: -1 if side else 1]
            if test.others_left == (side == 0):
                return self._replace(barred=self.barred.union(others))
            return self._replace(among=frozenset(own) & (self.among or frozenset(own)))
        if (side == 0) != test.low_left:
            is_tighter = self.lowest is None or test.threshold > self.lowest.threshold
            return self._replace(lowest=test) if is_tighter else self
        is_tighter = test.threshold < (self.highest.threshold if self.highest else math.inf)
        return self._replace(highest=test) if is_tighter else self

    def by_branch(self, tree: Tree, node: int, tests: list[Test], side: int) -> Condition:
        """Narrow it to what a split that is not multiway sends to one side."""
        takes_missing = bool(tree.missing_go_to_left[node]) == (side == 0)
        saw_missing = bool(tree.saw_missing[node])
        narrowed = self.by_side(tests[0], side)
        narrowed = narrowed._replace(saw_missing=self.saw_missing or saw_missing)
        if len(tests) == 1:
            return narrowed._replace(takes_missing=self.takes_missing and takes_missing)
        detour = Detour(tests[1:], side, takes_missing, saw_missing)
        return narrowed._replace(detours=(*self.detours, detour))

    def by_level(self, level: int, is_heaviest: bool, saw_missing: bool) -> Condition:
        return self._replace(
            among=frozenset([level]),
            takes_missing=self.takes_missing and is_heaviest,
            saw_missing=self.saw_missing or saw_missing,
        )


class Clerk:
    """Writes conditions as records of plain values, each with its text."""

    def __init__(self, formatter: SplitFormatter, spreads_missing: bool) -> None:
        self.formatter = formatter
        self.spreads_missing = spreads_missing

    def record(self, condition: Condition) -> Record:
        subject, schema = condition.subject, self.formatter.schema
        record: Record = {"text": self._text(condition)}
        if subject.terms:
            record["terms"] = [[as_plain(schema.name(at)), weight] for at, weight in subject.terms]
        else:
            record["column"] = as_plain(schema.name(subject.feature))
        record |= self._known_values(condition) | {"missing": condition.takes_missing}
        if condition.takes_missing and condition.detours:
            record["surrogates"] = [self._detour(detour) for detour in condition.detours]
        return record

    def _detour(self, detour: Detour) -> Record:
        tests = [
            {
                answer: self.record(Condition(test, takes_missing=False).by_side(test, side))
                for answer, side in (("yes", detour.side), ("no", 1 - detour.side))
            }
            for test in detour.surrogates
        ]
        return {"tests": tests, "otherwise": detour.otherwise}

    def _known_values(self, condition: Condition) -> Record:
        encoding = self.formatter.encoding(condition.subject)
        if isinstance(encoding, Categories):
            word, codes = _levels(condition, encoding)
            return {word.replace(" ", "_"): [as_plain(encoding.values[code]) for code in codes]}
        if _takes_no_value(condition):
            return {"in": []}
        bounds = {"above": condition.lowest, "up_to": condition.highest}
        return {key: max(t.threshold, -sys.float_info.max) for key, t in bounds.items() if t}

    def _text(self, condition: Condition) -> str:
        name = self.formatter.subject(condition.subject)
        known = self._known_text(condition, name)
        if self.spreads_missing:
            return f"({known} or missing, in part)" if condition.saw_missing else str(known)
        if not condition.takes_missing or not (condition.saw_missing or known is None):
            return known or f"{name} is not missing"
        if known is None:
            return f"{name} is missing"
        if condition.detours:
            taken = (each for each in condition.detours if each.was_taken)
            return " ".join([known, *(self.formatter.if_missing(s, o, n) for s, n, o, _ in taken)])
        return f"({known} or missing)"

    def _known_text(self, condition: Condition, name: str) -> str | None:
        """Return None if no value passes, and nothing if all do."""
        formatter, low, high = self.formatter, condition.lowest, condition.highest
        encoding, column = formatter.encoding(condition.subject), condition.subject.feature
        if _takes_no_value(condition):
            return None
        if isinstance(encoding, Categories):
            word, codes = _levels(condition, encoding)
            if not codes:
                return None if word == "in" else ""
            if len(codes) == 1 or not encoding.is_ordered:
                return f"{name} {formatter.among(column, codes, word == 'in')}"
        if is_boolean(encoding) and (low or high):
            return f"{name} is {low is not None}"
        lower, upper = (
            test and formatter.bound(test, self.spreads_missing) for test in (low, high)
        )
        if upper:
            return f"{lower} < " * bool(lower) + f"{name} {formatter.style.at_most} {upper}"
        return f"{name} > {lower}" if lower else ""


def _takes_no_value(condition: Condition) -> bool:
    return condition.lowest is not None and condition.lowest.threshold == math.inf


def _levels(condition: Condition, categories: Categories) -> tuple[str, list[int]]:
    """Return "in" or "not in", whichever has the shorter list and says the same."""
    count, low, high = len(categories.values), condition.lowest, condition.highest
    if categories.is_ordered:
        first, last = low.threshold if low else -1, high.threshold if high else count
        return "in", [code for code in range(count) if first < code <= last]
    if condition.among is not None:
        return "in", sorted(condition.among - condition.barred)
    if categories.is_pooled or 2 * len(condition.barred) < count:
        return "not in", sorted(condition.barred)
    return "in", sorted(set(range(count)) - condition.barred)
