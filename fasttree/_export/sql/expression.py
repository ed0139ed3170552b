"""`export_sql`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fasttree._display.naming import name_columns
from fasttree._explain.subjects import check_choice, class_index, single_tree
from fasttree._export.formula import MAX_EXPONENT, ExportError, Formula, to_formula
from fasttree._export.sql.conditions import Conditions, ReachingCategories
from fasttree._export.sql.dialects import DIALECTS
from fasttree._model.tree import LEAF, Tree

_MAX_SUM_TERMS = 500  # databases take an expression 1,000 deep, and each term is a level
_MAX_ARGUMENTS = 100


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
    formula = to_formula(model)
    names = name_columns(feature_names, model, to_text=str)
    sql_dialect = DIALECTS[dialect].for_size(sum(tree.n_leaves for tree in formula.trees))
    writer = _Writer(formula, Conditions(sql_dialect, formula, names))
    if output == "leaf":
        return writer.case(formula.trees[0], list(map(str, single_tree(model).leaves)))
    output_index = _output_index(formula, target_output)
    if output == "predict":
        return writer.label(output_index) if formula.classes else writer.value(output_index)
    if not formula.classes:
        raise ValueError("output='proba' is for classifiers.")
    if target_class is None and len(formula.classes[output_index]) != 2:
        raise ValueError("output='proba' needs a target_class, unless there are two classes.")
    index = 1 if target_class is None else class_index(model, target_class, output_index)
    return writer.probability(output_index, index)


def _output_index(formula: Formula, given: int | None) -> int:
    output_index = 0 if given is None and formula.n_outputs == 1 else given
    if output_index not in range(formula.n_outputs):
        raise ValueError(
            "An expression gives one output. "
            f"Pass target_output, from 0 to {formula.n_outputs - 1}."
        )
    return int(output_index)  # type: ignore[arg-type]


class _Writer:
    def __init__(self, formula: Formula, conditions: Conditions) -> None:
        self.formula, self.conditions, self.dialect = formula, conditions, conditions.dialect

    def _check_size(self, n_leaves: int) -> None:
        if n_leaves > (limit := self.dialect.max_leaves):
            raise ExportError(
                f"This expression would spell out {n_leaves:,} leaves, and the limit for "
                f"{self.dialect.title} is {limit:,}. Fit a smaller model, or use export_c."
            )

    def case(self, tree: Tree, by_leaf: Sequence[str]) -> str:
        self._check_size(tree.n_leaves)
        self.conditions.raise_limit_for(tree)
        return self._subtree(tree, by_leaf, 0, {})

    def _subtree(
        self, tree: Tree, by_leaf: Sequence[str], node: int, reaching: ReachingCategories
    ) -> str:
        """Only the smaller side nests, so n leaves nest log n deep, however deep the tree is."""
        clauses = []
        while tree.right[node] != LEAF:
            children = node + 1, int(tree.right[node])
            side = int(tree.ends[children[1]] - children[1] < children[1] - children[0])
            condition, inner, reaching = self.conditions.branch_condition(
                tree, node, side, reaching
            )
            nested = self._subtree(tree, by_leaf, children[side], inner)
            clauses.append(f"WHEN {condition} THEN {nested}")
            node = children[1 - side]
        last = by_leaf[tree.leaf_places[node]]
        return "\n".join(["CASE", *clauses, f"ELSE {last} END"]) if clauses else last

    def _sum(self, index: int) -> str:
        """Add in the order of prediction, so that classes tie here exactly as they do there."""
        formula, dialect = self.formula, self.dialect
        if formula.spreads_missing:
            return _add_terms(list(self._spread_terms(formula.trees[0], index)))
        first_tree, column = (index, 0) if formula.n_trees_per_round > 1 else (0, index)
        class_trees = list(zip(formula.trees, formula.leaf_values, strict=True))[
            first_tree :: formula.n_trees_per_round
        ]
        self._check_size(sum(tree.n_leaves for tree, _ in class_trees))
        terms = [dialect.number(formula.start[index])] * bool(formula.start[index])
        for tree, leaf_values in class_trees:
            terms.append(
                self.case(tree, list(map(dialect.number, leaf_values[:, column].tolist())))
            )
        total = _add_terms(list(map(dialect.double, terms)))
        return total if formula.divisor == 1 else f"({total} / {dialect.number(formula.divisor)})"

    def _spread_terms(self, tree: Tree, index: int) -> Iterator[str]:
        """C4.5 may send a row to any leaves, so each has a term: its share times its answer."""
        conditions, number = self.conditions, self.dialect.number
        n_steps = tree.depths[tree.leaves].sum() * tree.max_n_classes
        if n_steps > self.dialect.max_path_steps:
            raise ExportError(
                "C4.5 and ID3 send a row with missing values to many leaves, and this tree has "
                f"too many such routes for {self.dialect.title}. Use export_c, or output='leaf'."
            )
        left_shares = dict(zip(tree.splits.tolist(), tree.left_shares.tolist(), strict=True))
        conditions.raise_limit_for(tree)
        stack = [(0, [self.dialect.double("1")], 0)]  # with the categories that the factors list
        yield self.dialect.double("0")
        while stack:
            node, factors, n_listed = stack.pop()
            conditions.count_listed(n_listed)
            probability, n_before = float(tree.shares[node, index]), conditions.n_listed
            if tree.right[node] == LEAF:
                yield " * ".join([*factors, number(probability)])
                continue
            split = tree.tests_at(node)[0]
            if not split.left_categories:
                sides = [conditions.sends_to(split, side) for side in range(2)]
            else:
                without_branch = split._replace(others_left=False, left_categories=split.categories)
                if not tree.is_joined[node]:
                    has_no_branch = (
                        f"CASE WHEN {conditions.sends_to(without_branch, 1)} THEN 1 ELSE 0 END"
                    )
                    yield " * ".join([*factors, has_no_branch, number(probability)])
                sides = [
                    conditions.sends_to(without_branch._replace(left_categories=categories), 0)
                    for categories in (split.left_categories, split.right_categories)
                ]
            shares = left_shares[node], 1 - left_shares[node]
            n_listed += (conditions.n_listed - n_before) // 2
            for side, child in ((1, int(tree.right[node])), (0, node + 1)):
                if tree.shares[child, index]:
                    share = f"COALESCE(CAST({sides[side]} AS INTEGER), {number(shares[side])})"
                    stack.append((child, [*factors, share], n_listed))

    def _exp(self, exponent: str) -> str:
        least, greatest = self.dialect.least, self.dialect.greatest
        return f"EXP({least}({greatest}({exponent}, -{MAX_EXPONENT}), {MAX_EXPONENT}))"

    def value(self, output_index: int) -> str:
        return (
            self._exp(self._sum(output_index))
            if self.formula.link == "exp"
            else self._sum(output_index)
        )

    def _sums(self, output_index: int, n_copies: int) -> list[str]:
        formula, count = self.formula, len(self.formula.classes[output_index])
        n_leaves = sum(tree.n_leaves for tree in formula.trees)
        self._check_size(n_copies * n_leaves * count // formula.n_trees_per_round)
        first = output_index * len(formula.start) // formula.n_outputs
        return [self._sum(first + index) for index in range(count)]

    def probability(self, output_index: int, index: int) -> str:
        formula = self.formula
        if formula.link == "logistic":
            return f"(1 / (1 + {self._exp('-' * index + self._sum(0))}))"
        if formula.link == "softmax":
            sums = self._sums(0, 2)
            odds = [
                self._exp(f"{each} - {sums[index]}") for each in sums[:index] + sums[index + 1 :]
            ]
            return f"(1 / {_add_terms([self.dialect.double('1'), *odds])})"
        return self._sum(output_index * len(formula.start) // formula.n_outputs + index)

    def label(self, output_index: int) -> str:
        formula = self.formula
        labels = list(map(self.dialect.label, formula.classes[output_index]))
        if formula.link == "logistic":
            return f"CASE WHEN {self._sum(0)} > 0 THEN {labels[1]} ELSE {labels[0]} END"
        if len(labels) == 1:
            return labels[0]
        if len(formula.trees) == 1 and not formula.spreads_missing:
            shares = np.split(formula.leaf_values[0], formula.n_outputs, axis=1)[output_index]
            return self.case(formula.trees[0], [labels[index] for index in shares.argmax(axis=1)])
        if len(labels) == 2:
            first, second = self._sums(output_index, 1)
            return f"CASE WHEN {second} > {first} THEN {labels[1]} ELSE {labels[0]} END"
        sums = self._sums(output_index, 2)
        clauses = (
            f"WHEN {each} THEN {label}" for each, label in zip(sums[:-1], labels, strict=False)
        )
        return "\n".join([f"CASE {self._greatest(sums)}", *clauses, f"ELSE {labels[-1]} END"])

    def _greatest(self, terms: list[str]) -> str:
        if len(terms) > _MAX_ARGUMENTS:
            terms = [self._greatest(terms[part::2]) for part in range(2)]
        return f"{self.dialect.greatest}({', '.join(terms)})"


def _add_terms(terms: list[str]) -> str:
    if len(terms) > _MAX_SUM_TERMS:
        size = _MAX_SUM_TERMS // 4
        return _add_terms(
            [_add_terms(terms[start : start + size]) for start in range(0, len(terms), size)]
        )
    return "(" + "\n+ ".join(terms) + ")"
