"""`export_sql`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fasttree._display.naming import name_columns
from fasttree._explain.subjects import check_choice, class_place, only_tree
from fasttree._export.formula import MAX_EXPONENT, ExportError, Formula, formula_of
from fasttree._export.sql.conditions import Conditions, Reaching
from fasttree._export.sql.dialects import DIALECTS
from fasttree._model.tree import LEAF, Tree

_LONGEST_SUM = 500  # databases take an expression 1,000 deep, and each term is a level
_MOST_ARGUMENTS = 100


def export_sql(
    model: Any,
    output: str = "predict",
    dialect: str = "sqlite",
    *,
    target_class: Any = None,
    target_output: int | None = None,
    feature_names: Iterable[Any] | None = None,
) -> str:
    """Return one SQL expression over the model's columns, for a SELECT.

    Parameters
    ----------
    output : {"predict", "proba", "leaf"}
        The prediction, the probability of `target_class`, or a single tree's leaf id.
    dialect : {"sqlite", "duckdb", "postgresql"}
    target_class : optional
        Of two classes, the second by default.
    target_output : int, optional
        Which of several outputs to give.
    feature_names : sequence or dict, optional
        The columns' names in the database. By default those of `fit`, or feature_0 and so on.
    """
    check_choice("output", output, "predict", "proba", "leaf")
    check_choice("dialect", dialect, *DIALECTS)
    formula = formula_of(model)
    names = name_columns(feature_names, model, spell=str)
    spelling = DIALECTS[dialect].for_size(sum(tree.n_leaves for tree in formula.trees))
    writer = _Writer(formula, Conditions(spelling, formula, names))
    if output == "leaf":
        return writer.case(formula.trees[0], list(map(str, only_tree(model).leaves)))
    index = _output_index(formula, target_output)
    if output == "predict":
        return writer.label(index) if formula.classes else writer.value(index)
    if not formula.classes:
        raise ValueError("output='proba' is for classifiers.")
    if target_class is None and len(formula.classes[index]) != 2:
        raise ValueError("output='proba' needs a target_class, unless there are two classes.")
    place = 1 if target_class is None else class_place(model, target_class, index)
    return writer.probability(index, place)


def _output_index(formula: Formula, given: int | None) -> int:
    index = 0 if given is None and formula.n_outputs == 1 else given
    if index not in range(formula.n_outputs):
        raise ValueError(
            "An expression gives one output. "
            f"Pass target_output, from 0 to {formula.n_outputs - 1}."
        )
    return int(index)  # type: ignore[arg-type]


class _Writer:
    def __init__(self, formula: Formula, conditions: Conditions) -> None:
        self.formula, self.conditions, self.dialect = formula, conditions, conditions.dialect

    def _require_room(self, n_leaves: int) -> None:
        if n_leaves > (most := self.dialect.most_leaves):
            raise ExportError(
                f"This expression would spell out {n_leaves:,} leaves, and the limit for "
                f"{self.dialect.title} is {most:,}. Fit a smaller model, or use export_c."
            )

    def case(self, tree: Tree, by_leaf: Sequence[str]) -> str:
        self._require_room(tree.n_leaves)
        self.conditions.make_room(tree)
        return self._subtree(tree, by_leaf, 0, {})

    def _subtree(self, tree: Tree, by_leaf: Sequence[str], node: int, reaching: Reaching) -> str:
        """Only the smaller side nests, so n leaves nest log n deep, however deep the tree is."""
        clauses = []
        while tree.right[node] != LEAF:
            children = node + 1, int(tree.right[node])
            side = int(tree.ends[children[1]] - children[1] < children[1] - children[0])
            condition, inner, reaching = self.conditions.leads_to(tree, node, side, reaching)
            nested = self._subtree(tree, by_leaf, children[side], inner)
            clauses.append(f"WHEN {condition} THEN {nested}")
            node = children[1 - side]
        last = by_leaf[tree.leaf_places[node]]
        return "\n".join(["CASE", *clauses, f"ELSE {last} END"]) if clauses else last

    def _sum(self, place: int) -> str:
        """Add in the order of prediction, so that classes tie here exactly as they do there."""
        formula, dialect = self.formula, self.dialect
        if formula.spreads_missing:
            return _added(list(self._spread_terms(formula.trees[0], place)))
        turn, column = (place, 0) if formula.n_trees_per_round > 1 else (0, place)
        own = list(zip(formula.trees, formula.answers, strict=True))[
            turn :: formula.n_trees_per_round
        ]
        self._require_room(sum(tree.n_leaves for tree, _ in own))
        terms = [dialect.number(formula.start[place])] * bool(formula.start[place])
        for tree, answers in own:
            terms.append(self.case(tree, list(map(dialect.number, answers[:, column].tolist()))))
        total = _added(list(map(dialect.double, terms)))
        return total if formula.divisor == 1 else f"({total} / {dialect.number(formula.divisor)})"

    def _spread_terms(self, tree: Tree, place: int) -> Iterator[str]:
        """C4.5 may send a row to any leaves, so each has a term: its share times its answer."""
        conditions, number = self.conditions, self.dialect.number
        n_steps = tree.depths[tree.leaves].sum() * tree.max_n_classes
        if n_steps > self.dialect.most_spread_steps:
            raise ExportError(
                "C4.5 and ID3 send a row with missing values to many leaves, and this tree has "
                f"too many such routes for {self.dialect.title}. Use export_c, or output='leaf'."
            )
        left_shares = dict(zip(tree.splits.tolist(), tree.left_shares.tolist(), strict=True))
        conditions.make_room(tree)
        waiting = [(0, [self.dialect.double("1")], 0)]  # with the categories that the factors list
        yield self.dialect.double("0")
        while waiting:
            node, factors, n_listed = waiting.pop()
            conditions.count_listed(n_listed)
            answer, n_before = float(tree.shares[node, place]), conditions.n_listed
            if tree.right[node] == LEAF:
                yield " * ".join([*factors, number(answer)])
                continue
            split = tree.tests_at(node)[0]
            if not split.left_categories:
                sides = [conditions.takes(split, side) for side in range(2)]
            else:
                strangers = split._replace(others_left=False, left_categories=split.categories)
                if not tree.is_joined[node]:
                    lacks = f"CASE WHEN {conditions.takes(strangers, 1)} THEN 1 ELSE 0 END"
                    yield " * ".join([*factors, lacks, number(answer)])
                sides = [
                    conditions.takes(strangers._replace(left_categories=levels), 0)
                    for levels in (split.left_categories, split.right_categories)
                ]
            shares = left_shares[node], 1 - left_shares[node]
            n_listed += (conditions.n_listed - n_before) // 2
            for side, child in ((1, int(tree.right[node])), (0, node + 1)):
                if tree.shares[child, place]:
                    share = f"COALESCE(CAST({sides[side]} AS INTEGER), {number(shares[side])})"
                    waiting.append((child, [*factors, share], n_listed))

    def _exp(self, exponent: str) -> str:
        least, greatest = self.dialect.least, self.dialect.greatest
        return f"EXP({least}({greatest}({exponent}, -{MAX_EXPONENT}), {MAX_EXPONENT}))"

    def value(self, index: int) -> str:
        return self._exp(self._sum(index)) if self.formula.link == "exp" else self._sum(index)

    def _sums(self, index: int, n_copies: int) -> list[str]:
        formula, count = self.formula, len(self.formula.classes[index])
        n_leaves = sum(tree.n_leaves for tree in formula.trees)
        self._require_room(n_copies * n_leaves * count // formula.n_trees_per_round)
        first = index * len(formula.start) // formula.n_outputs
        return [self._sum(first + place) for place in range(count)]

    def probability(self, index: int, place: int) -> str:
        formula = self.formula
        if formula.link == "logistic":
            return f"(1 / (1 + {self._exp('-' * place + self._sum(0))}))"
        if formula.link == "softmax":
            sums = self._sums(0, 2)
            odds = [
                self._exp(f"{each} - {sums[place]}") for each in sums[:place] + sums[place + 1 :]
            ]
            return f"(1 / {_added([self.dialect.double('1'), *odds])})"
        return self._sum(index * len(formula.start) // formula.n_outputs + place)

    def label(self, index: int) -> str:
        formula = self.formula
        labels = list(map(self.dialect.label, formula.classes[index]))
        if formula.link == "logistic":
            return f"CASE WHEN {self._sum(0)} > 0 THEN {labels[1]} ELSE {labels[0]} END"
        if len(labels) == 1:
            return labels[0]
        if len(formula.trees) == 1 and not formula.spreads_missing:
            shares = np.split(formula.answers[0], formula.n_outputs, axis=1)[index]
            return self.case(formula.trees[0], [labels[place] for place in shares.argmax(axis=1)])
        if len(labels) == 2:
            first, second = self._sums(index, 1)
            return f"CASE WHEN {second} > {first} THEN {labels[1]} ELSE {labels[0]} END"
        sums = self._sums(index, 2)
        clauses = (
            f"WHEN {each} THEN {label}" for each, label in zip(sums[:-1], labels, strict=False)
        )
        return "\n".join([f"CASE {self._greatest(sums)}", *clauses, f"ELSE {labels[-1]} END"])

    def _greatest(self, terms: list[str]) -> str:
        if len(terms) > _MOST_ARGUMENTS:
            terms = [self._greatest(terms[part::2]) for part in range(2)]
        return f"{self.dialect.greatest}({', '.join(terms)})"


def _added(terms: list[str]) -> str:
    if len(terms) > _LONGEST_SUM:
        size = _LONGEST_SUM // 4
        return _added([_added(terms[at : at + size]) for at in range(0, len(terms), size)])
    return "(" + "\n+ ".join(terms) + ")"
