"""What the page shows, as plain values. Its nodes are those that a reader sees, in preorder."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.single import SingleTree
from fasttree._explain.axes import choose_columns, make_axis
from fasttree._explain.boxes import ROOT_TITLE
from fasttree._explain.colours import PALETTE
from fasttree._explain.page.scores import describe_scores
from fasttree._explain.rows import read_sample
from fasttree._explain.wording import SPREAD_NOTE, Wording, is_boolean
from fasttree._inputs.categories import Categories
from fasttree._model.pruning import pruning_path
from fasttree._model.questions import Test
from fasttree._model.tree import LEAF, Floats, Tree

Content = dict[str, Any]

_DRAWN_ROWS = 2000
_DRAWN_VALUES = 200_000  # which may lower that
_FEWEST_DRAWN = 200


def describe_page(
    model: SingleTree, wording: Wording, rows: Any, held_out: Any, columns: Any
) -> Content:
    tree = model.tree_
    has_map = rows[0] is not None and (tree.n_features > 1 or columns is not None)
    chosen = choose_columns(model, wording, columns) if has_map else []
    importances = model.feature_importances_
    used = sorted(tree.questions.columns().union(chosen), key=lambda c: (-importances[c], c))
    nodes = np.flatnonzero(~tree.is_joined)
    path = pruning_path(tree, model._pruning_cost)
    steps = np.zeros(tree.node_count, int)
    steps[tree.splits] = path.steps + 1
    content: Content = {
        "title": type(model).__name__,
        "criterion": tree.criterion,
        "classes": wording.classes[0] if wording.classes else None,
        "palette": PALETTE,
        "spreads": tree.spreads_missing,
        "notes": [SPREAD_NOTE] * tree.spreads_missing
        + ["bars, the map and typed rows show the first output"] * (tree.n_outputs > 1),
        "alphas": _numbers([getattr(model, "ccp_alpha_", 0), *path.alphas[1:]]),
        "columns": [_describe_column(wording, column) for column in used],
        "nodes": _describe_nodes(tree, wording, nodes, {c: n for n, c in enumerate(used)})
        | {"step": steps[nodes].tolist()},
        "scores": describe_scores(model, nodes, rows, held_out),
    }
    if has_map:
        content["map"] = _describe_map(model, wording, used, *rows)
        content["map"]["columns"] = [used.index(column) for column in chosen]
    return content


def _numbers(values: Any) -> list[Any]:
    """JSON has no NaN or infinity, and the scripts read them from their names."""
    names = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
    return [x if x - x == 0 else names[str(x)] for x in np.asarray(values, float).tolist()]


def _describe_column(wording: Wording, column: int) -> Content:
    encoding = wording.schema.encoding(column)
    described: Content = {"name": wording.columns[column]}
    if isinstance(encoding, Categories) or is_boolean(encoding):
        count = len(encoding.levels) if isinstance(encoding, Categories) else 2
        return described | {"levels": [wording.value(column, code) for code in range(count)]}
    return described | {"kind": encoding.kind.name.lower()}


def _describe_test(test: Test, places: dict[int, int]) -> Content:
    described: Content = {"column": places[test.feature]}
    if test.terms:
        described["terms"] = [[places[feature], weight] for feature, weight in test.terms]
    if test.threshold == test.threshold:
        return described | {
            "threshold": _numbers([test.threshold])[0],
            "low": int(not test.low_left),
        }
    others = None if test.others_left is None else int(not test.others_left)
    return described | {"levels": [test.left_levels, test.right_levels], "others": others}


def _describe_nodes(
    tree: Tree, wording: Wording, nodes: NDArray[np.intp], places: dict[int, int]
) -> Content:
    titles = {0: ROOT_TITLE}
    splits: list[Content | None] = []
    for node in nodes.tolist():
        if tree.right[node] == LEAF:
            splits.append(None)
            continue
        children, tests = tree.branches(node), tree.tests_at(node)
        titles |= zip(children, wording.branches(tree, node), strict=True)
        described = [_describe_test(test, places) for test in tests]
        if tree.spreads_missing and "levels" in described[0]:
            levels = [[code] for code in tests[0].levels]
            described[0] |= {"levels": levels, "others": None}
        splits.append({"tests": described, "missing": children.index(tree.missing_branch(node))})
    values = tree.value[nodes, 0]
    return {
        "id": nodes.tolist(),
        "parent": np.append(-1, nodes.searchsorted(tree.owners[nodes[1:]])).tolist(),
        "title": [titles[node] for node in nodes.tolist()],
        "answer": [" ".join(wording.answer(value)[::-1]).strip() for value in tree.value[nodes]],
        "rows": np.round(tree.n_rows[nodes], 2).tolist(),
        "weight": tree.weighted_n_node_samples[nodes].tolist(),
        "impurity": [f"{amount:.4g}" for amount in tree.impurity[nodes].tolist()],
        "value": list(map(_sparse_shares, values)) if tree.class_counts else values[:, 0].tolist(),
        "split": splits,
    }


def _sparse_shares(shares: Floats) -> list[list[float]]:
    return [[place, share] for place, share in enumerate(shares.tolist()) if share]


def _describe_map(model: SingleTree, wording: Wording, used: list[int], X: Any, y: Any) -> Content:
    most = min(max(_DRAWN_VALUES // len(used), _FEWEST_DRAWN), _DRAWN_ROWS)
    rows, targets, total = read_sample(model, X, y, most)
    axes = [make_axis(wording, column, rows[:, column]) for column in used]
    typical = [_typical(rows[:, axis.column], bool(axis.levels)) for axis in axes]
    return {
        "axes": [axis._asdict() for axis in axes],
        "typical": _numbers(typical),
        "rows": [_numbers(row) for row in rows[:, used]],
        "targets": None if targets is None else targets.tolist(),
        "total": total,
    }


def _typical(values: Floats, has_levels: bool) -> float:
    known = np.sort(values[~np.isnan(values)])
    if has_levels:
        return float(np.bincount(known.astype(int)).argmax())
    return float(known[len(known) // 2]) if len(known) else np.nan
