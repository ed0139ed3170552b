"""A tree's tests as conditions that are true, false, or NULL where they cannot place a row."""

import math
from collections.abc import Iterable
from functools import cache

from fasttree._export.formula import ExportError
from fasttree._export.sql.dialects import Dialect
from fasttree._inputs.categories import Categories
from fasttree._inputs.schema import Schema
from fasttree._inputs.values import Kind, kind_of
from fasttree._model.questions import Test
from fasttree._model.tree import Tree


class Conditions:
    def __init__(self, dialect: Dialect, schema: Schema, names: list[str]) -> None:
        self.dialect, self.schema, self.names = dialect, schema, names
        self.categories = schema.categories
        self.value = cache(self._value)
        self._keys: dict[bytes, str] = {}

    def _value(self, column: int) -> str:
        """Read a column: as text if its levels are, and else as a double."""
        dialect, name, encoding = self.dialect, self.names[column], self.schema.encoding(column)
        if self._keys.setdefault(dialect.name_key(name), name) != name or not name:
            raise ExportError(
                f"{dialect.title} cannot tell the column {name!r} from another, or from none. "
                "Give the columns other names with feature_names."
            )
        if not isinstance(encoding, Categories):
            return dialect.quantity(dialect.name(name), encoding.kind)
        kind, *others = set(map(kind_of, encoding.levels))
        if others or kind is Kind.OBJECT:
            raise ExportError(
                f"The levels of {name!r} are of mixed or special types, which no column of a "
                "database has. Fit on their text."
            )
        if kind is Kind.TEXT:
            return dialect.as_text(dialect.name(name))
        if all(type(level) is int for level in encoding.levels):  # which may exceed a double's
            return dialect.whole(dialect.name(name))
        return dialect.quantity(dialect.name(name), kind)

    def among(self, column: int, codes: Iterable[int]) -> str:
        """This is NULL only for a missing value."""
        value, dialect = self.value(column), self.dialect
        levels = [self.categories[column].levels[code] for code in codes]
        listed = [
            dialect.text(x)
            if isinstance(x, str)
            else str(int(x))
            if isinstance(x, int)
            else dialect.number(float(x))
            for x in levels
        ]
        return dialect.among(value, ", ".join(listed)) if listed else f"{value} <> {value}"

    def takes(self, test: Test, side: int) -> str:
        """Say whether a test sends a row to a side."""
        if test.feature in self.categories and not test.terms:
            return self._takes_level(test, side)
        value, dialect = self.value(test.feature), self.dialect
        if test.terms:
            terms = (f"{dialect.number(w)} * {self.value(column)}" for column, w in test.terms)
            value = dialect.known(f"({' + '.join(terms)})")
        sign = "<=" if test.low_left == (side == 0) else ">"
        return f"{value} {sign} {dialect.number(test.threshold)}"

    def _takes_level(self, test: Test, side: int) -> str:
        """A level that `fit` never saw is missing, unless the column's rare levels are pooled."""
        categories, column = self.categories[test.feature], test.feature
        codes = range(len(categories.levels))
        sides: list[Iterable[int]] = [test.left_levels, test.right_levels]
        if not math.isnan(test.threshold):
            sides = [[c for c in codes if (c <= test.threshold) == low] for low in (True, False)]
            sides = sides if test.low_left else sides[::-1]
        elif test.others_left is not None:
            others = int(not test.others_left)
            if categories.is_pooled:
                return f"{'NOT ' * (side == others)}{self.among(column, sides[1 - others])}"
            sides[others] = sorted(set(codes).difference(sides[1 - others]))
        yes, no = self.among(column, sides[side]), self.among(column, sides[1 - side])
        return f"CASE WHEN {yes} THEN TRUE WHEN {no} THEN FALSE END"

    def leads_to(self, tree: Tree, node: int, side: int) -> str:
        """Say, for a WHEN, whether a node sends a row to a side, as `apply` does."""
        tests = tree.tests_at(node)
        takes_missing = bool(tree.missing_go_to_left[node]) == (side == 0)
        split, others = tests[0], tests[0].others_left
        if len(tests) == 1 and others is not None and others == tree.missing_go_to_left[node]:
            among = self.among(split.feature, split.right_levels if others else split.left_levels)
            return f"({among}) IS NOT TRUE" if takes_missing else among
        steps = [self.takes(test, side) for test in tests] + ["TRUE"] * takes_missing
        return steps[0] if len(steps) == 1 else f"COALESCE({', '.join(steps)})"
