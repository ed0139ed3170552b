"""The content of the page, as values for JSON.

The page numbers its nodes in preorder, and a multiway split is one node. It numbers only the
columns that it uses, most important first.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._display.colours import PALETTE
from fasttree._display.formatter import ROOT_TITLE, SPREAD_NOTE, SplitFormatter
from fasttree._display.numerals import format_name
from fasttree._estimators.single import SingleTree
from fasttree._explain.axes import choose_columns
from fasttree._explain.page.columns import describe_column, describe_map, named_categories
from fasttree._explain.page.json_values import Content, json_numbers
from fasttree._explain.page.rules import describe_conditions
from fasttree._explain.page.scale import describe_scale
from fasttree._explain.page.scores import describe_scores, list_measures
from fasttree._explain.page.steps import slider_steps
from fasttree._model.decisions import Decision, prediction_errors
from fasttree._model.split_tests import Test
from fasttree._model.tree import LEAF, Tree


def describe_page(
    model: SingleTree,
    formatter: SplitFormatter,
    rows: Any,
    held_out: Any,
    columns: Any,
    show_rows: int,
    targets: list[int] | None,
) -> Content:
    tree = model.tree_
    has_map = rows[0] is not None and (tree.n_features > 1 or columns is not None)
    chosen = choose_columns(model, formatter, columns) if has_map else []
    importances = model.feature_importances_
    used = sorted({*model._used_columns(), *chosen}, key=lambda c: (-importances[c], c))
    nodes, named = np.flatnonzero(~tree.is_joined), named_categories(tree, formatter)
    measures, scores = list_measures(tree), describe_scores(model, nodes, rows, held_out)
    steps = slider_steps(model, [x["losses"][measures[-1]] for x in scores if x["isHeldOut"]])
    for score in scores:
        score["losses"] = {name: x[nodes].tolist() for name, x in score["losses"].items()}
    content: Content = {
        "estimator": type(model).__name__,
        "criterion": tree.criterion,
        "classes": formatter.classes[0] if formatter.classes else None,
        "targetName": _target_name(rows[1]) or _target_name(held_out[1]),
        "decision": _describe_decision(formatter.decision),
        "palette": PALETTE,
        "targetClass": None if targets is None else targets[0],
        "scale": describe_scale(tree, None if targets is None else targets[0]),
        "spreads": tree.spreads_missing,
        "notes": [SPREAD_NOTE] * tree.spreads_missing
        + ["bars, the map, the table and typed rows show the first output"] * (tree.n_outputs > 1)
        + list(filter(None, [formatter.decision_note()])),
        "alphas": steps.alphas,
        "forced": np.flatnonzero(tree.has_kind("forced")[nodes]).tolist(),
        "canPrune": callable(getattr(model, "prune", None)),  # in C4.5, `prune` is a parameter
        "columns": [describe_column(formatter, column, named) for column in used],
        "nodes": _describe_nodes(tree, formatter, nodes, {c: n for n, c in enumerate(used)})
        | {
            "step": steps.removals[nodes].tolist(),
            "answer": [_format_answer(tree, formatter, node, targets) for node in nodes.tolist()],
        },
        "measures": measures,
        "scores": scores,
    }
    if has_map:
        content["map"] = describe_map(model, formatter, used, named, rows, show_rows)
        content["map"]["columns"] = [used.index(column) for column in chosen]
    return content


def _target_name(y: Any) -> str | None:
    """Return the name of a series, or of a frame's first column."""
    names = getattr(y, "column_names", getattr(y, "columns", [getattr(y, "name", None)]))
    return format_name(names[0]) if isinstance(names[0], str) and names[0] else None


def _describe_decision(decision: Decision | None) -> Content | None:
    if decision is None:
        return None
    # The last row is for labels that the tree does not know.
    labels, predicted = np.ogrid[: len(decision.costs) + 1, : len(decision.costs)]
    described: Content = {"errors": prediction_errors(labels, predicted, decision).tolist()}
    if decision.threshold is None:
        return described | {"costs": decision.costs}
    threshold = json_numbers([decision.threshold])[0]
    return described | {"threshold": threshold, "positive": decision.positive}


def _describe_test(test: Test, page_columns: dict[int, int]) -> Content:
    described: Content = {"column": page_columns[test.feature]}
    if test.terms:
        described["terms"] = [[page_columns[feature], weight] for feature, weight in test.terms]
    if not math.isnan(test.threshold):
        return described | {
            "threshold": json_numbers([test.threshold])[0],
            "low": int(not test.low_left),
        }
    others = None if test.others_left is None else int(not test.others_left)
    return described | {
        "categories": [test.left_categories, test.right_categories],
        "others": others,
    }


def _format_answer(
    tree: Tree, formatter: SplitFormatter, node: int, targets: list[int] | None
) -> str:
    answer, shares = formatter.prediction_parts(tree.value[node], targets)
    return f"{shares} {answer}".strip() + formatter.adjustment_note(tree, node, targets=targets)


def _describe_nodes(
    tree: Tree, formatter: SplitFormatter, nodes: NDArray[np.intp], page_columns: dict[int, int]
) -> Content:
    titles = {0: ROOT_TITLE}
    splits: list[Content | None] = []
    for node in nodes.tolist():
        if tree.right[node] == LEAF:
            splits.append(None)
            continue
        children, tests = tree.branches(node), tree.tests_at(node)
        titles |= zip(children, formatter.branches(tree, node), strict=True)
        described = [
            _describe_test(formatter.without_unneeded(test), page_columns) for test in tests
        ]
        if tree.spreads_missing and "categories" in described[0]:
            categories = [[code] for code in tests[0].categories]
            described[0] |= {"categories": categories, "others": None}
        splits.append({"tests": described, "missing": children.index(tree.missing_branch(node))})
    return {
        "id": nodes.tolist(),
        "parent": np.append(-1, nodes.searchsorted(tree.owners[nodes[1:]])).tolist(),
        "title": [titles[node] for node in nodes.tolist()],
        "rows": np.round(tree.n_rows[nodes], 2).tolist(),
        "weight": tree.weighted_n_node_samples[nodes].tolist(),
        "impurity": [f"{amount:.4g}" for amount in tree.impurity[nodes].tolist()],
        "value": [  # pairs of an index and an amount, without the zeros
            [pair for pair in enumerate(value) if pair[1]]
            for value in tree.value[nodes, 0].tolist()
        ],
        "split": splits,
        **describe_conditions(tree, formatter, titles),
    }
