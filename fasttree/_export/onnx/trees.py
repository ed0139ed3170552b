"""Trees as ONNX's `TreeEnsemble`, the only one of its tree operators that works in doubles."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._export.formula import ExportError, listed_categories
from fasttree._export.onnx.graph import Graph
from fasttree._model.split_tests import Term
from fasttree._model.tree import LEAF, Floats, Tree

MAX_SUMS = 10_000  # each oblique sum is computed for every row, as an extra column
FIRST_MEMBER = 1  # added to unordered codes, because the reference evaluator ends a set at a 0

_AT_MOST, _MEMBER = 0, 6  # modes of a node
_SPARE_LEAVES = 2

Sums = dict[tuple[Term, ...], int]
"""The column of each oblique split's sum."""


def apply_trees(
    graph: Graph, rows: str, trees: list[Tree], by_leaf: list[Floats], n_targets: int
) -> str:
    """Add a `TreeEnsemble` node, in which tree i adds its leaf's number to target i % `n_targets`.

    ONNX numbers leaves and splits separately. Its reference evaluator, and onnxruntime up to 1.29,
    misread a root whose two children have the same number. Spare leaves therefore come first, so
    that a leaf's number is above that of its root's other child. A tree of one leaf gets a copy.
    """
    fields: dict[str, list[Any]] = defaultdict(list)
    sums: Sums = {}
    n_nodes, n_leaves = 0, _SPARE_LEAVES
    for name in ("leaf_weights", "leaf_targetids"):
        fields[name].append(np.zeros(_SPARE_LEAVES))
    for number, (tree, values) in enumerate(zip(trees, by_leaf, strict=True)):
        values = np.resize(values, max(len(values), 2))
        nodes = _nodes(tree, n_nodes, n_leaves, sums)
        nodes |= {"tree_roots": [n_nodes], "leaf_weights": values}
        nodes["leaf_targetids"] = np.full(len(values), number % n_targets)
        for name, items in nodes.items():
            fields[name].append(items)
        n_nodes, n_leaves = n_nodes + max(len(tree.splits), 1), n_leaves + len(values)
    types: dict[str, Any] = {"nodes_modes": np.uint8}
    types |= dict.fromkeys(("nodes_splits", "leaf_weights", "membership_values"), np.float64)
    attributes = {
        name: graph.tensor(items, types[name]) if name in types else items.astype(int).tolist()
        for name, parts in fields.items()
        if len(items := np.concatenate(parts))
    }
    if sums:
        rows = _with_sums(graph, rows, sums, trees[0].n_features)
    return graph.apply("TreeEnsemble", rows, n_targets=n_targets, **attributes)


def _nodes(tree: Tree, first_node: int, first_leaf: int, sums: Sums) -> dict[str, Any]:
    """Return a tree's node attributes. A tree of one leaf gets a split to the leaf and a copy."""
    children = np.array([tree.children_left, tree.children_right]).clip(min=0)  # true, then false
    columns, thresholds = np.maximum(tree.feature, 0), tree.threshold.copy()
    missing_true = tree.missing_go_to_left.astype(bool)
    modes, members = np.full(tree.node_count, _AT_MOST), dict[int, list[float]]()
    for node in np.flatnonzero(tree.split_tests.is_tested).tolist():
        test = tree.tests_at(node)[0]
        if test.terms:
            columns[node] = sums.setdefault(test.terms, tree.n_features + len(sums))
            thresholds[node] = test.threshold
            continue
        categories, is_right = listed_categories(test)
        thresholds[node] = FIRST_MEMBER - 1  # no code passes this; ONNX has no empty set
        if categories:
            modes[node] = _MEMBER
            members[node] = [
                *(code + FIRST_MEMBER for code in categories),
                np.nan,
            ]  # NaN ends a set
        if is_right:
            children[:, node], missing_true[node] = children[::-1, node], ~missing_true[node]

    is_leaf = tree.right == LEAF
    splits = _true_side_first(children, is_leaf) if members else tree.splits.tolist()
    onnx_ids = first_leaf + tree.leaf_indices
    onnx_ids[splits] = first_node + np.arange(len(splits))
    true, false = children[:, (splits := splits or [0])]
    return {
        "nodes_featureids": columns[splits],
        "nodes_splits": thresholds[splits],
        "nodes_modes": modes[splits],
        "membership_values": [member for node in splits for member in members.get(node, ())],
        "nodes_missing_value_tracks_true": missing_true[splits],
        "nodes_truenodeids": onnx_ids[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": onnx_ids[false] + (tree.node_count == 1),
        "nodes_falseleafs": is_leaf[false],
    }


def _true_side_first(children: NDArray[np.intp], is_leaf: NDArray[np.bool_]) -> list[int]:
    """List the splits in the order in which the reference evaluator assigns their category sets."""
    splits, stack, pairs = [], [0], children[::-1].T.tolist()
    while stack:
        if not is_leaf[node := stack.pop()]:
            splits.append(node)
            stack += pairs[node]
    return splits


def _with_sums(graph: Graph, rows: str, sums: Sums, n_columns: int) -> str:
    """Append the oblique sums to the rows, term by term. A matrix product rounds differently."""
    if len(sums) > MAX_SUMS:
        raise ExportError(
            f"The model's oblique splits have {len(sums):,} distinct sums, but export_onnx takes "
            f"at most {MAX_SUMS:,}. Fit a smaller model, or use export_c."
        )
    padded = graph.apply("Pad", rows, np.array([0, 0, 0, 1]))  # a column of zeros, for short sums
    total = None
    for index in range(max(map(len, sums))):
        terms = [terms[index] if index < len(terms) else Term(n_columns, 0.0) for terms in sums]
        columns, weights = map(np.array, zip(*terms, strict=True))
        products = graph.apply("Mul", graph.apply("Gather", padded, columns, axis=1), weights)
        total = products if total is None else graph.apply("Add", total, products)
    return graph.apply("Concat", rows, total, axis=1)
