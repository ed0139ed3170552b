"""A small model's trees, or the top of a large tree, as nested branches."""

from collections.abc import Iterator

import numpy as np

from fasttree._export.c.literals import AnswerRows, c_number
from fasttree._export.c.split_tests import TestTable
from fasttree._export.c.tables import as_subtree_table
from fasttree._model.tree import LEAF, Tree

_MAX_NODES = 4096  # more would be slow to compile
_MAX_DEPTH = 100  # C99 allows blocks to nest 127 deep

# With a call in each branch, the compiler would spend seconds on inlining them.
_THEN_TABLE = """    size_t split;
%stable:
    return $_subtree(split, row);
"""


def fit_in_branches(trees: list[Tree]) -> bool:
    return sum(tree.node_count for tree in trees) <= _MAX_NODES and all(
        tree.max_depth <= _MAX_DEPTH for tree in trees
    )


def as_branches(trees: list[Tree], answer_rows: list[AnswerRows], trees_per_round: int) -> str:
    """Write a function for each tree, and the function `$_add_trees`.

    If the trees do not fit in branches, there must be only one. It also gets a table, for the
    splits that few rows reach.
    """
    tests, table, max_splits = TestTable(), "", _MAX_NODES
    if not fit_in_branches(trees):
        tests, table = as_subtree_table(trees[0], answer_rows[0])
        max_splits = _MAX_NODES // 4
    functions, calls = [], ""
    for number, (tree, rows) in enumerate(zip(trees, answer_rows, strict=True)):
        body = "".join(f"{line}\n" for line in _branch_lines(tree, rows, tests, max_splits))
        body = _THEN_TABLE % body if table else body
        functions.append(f"\nstatic size_t $_tree_{number}(const double *row) {{\n{body}}}\n")
        calls += f"    $_add($_tree_{number}(row), sums + {number % trees_per_round});\n"
    add_trees = f"\nstatic void $_add_trees(const double *row, double *sums) {{\n{calls}}}\n"
    return "".join([tests.source(), table, *functions, add_trees])


def _branch_lines(
    tree: Tree, answer_rows: AnswerRows, tests: TestTable, max_splits: int
) -> Iterator[str]:
    """Yield a tree's C. Every left subtree returns, so the right one needs no `else`."""
    busiest = np.argsort(-tree.n_rows[tree.splits], kind="stable")[:max_splits]
    branched = set(tree.splits[busiest].tolist())
    if tree.node_count == 1:
        yield "    (void)row;"
    node, depth = 0, 1
    while depth:
        indent, n_leaves_before = "    " * depth, tree.leaf_indices[node]
        if node in branched and depth <= _MAX_DEPTH:
            yield f"{indent}if ({_goes_left(tree, node, tests)}) {{"
            node, depth = node + 1, depth + 1
            continue
        if tree.right[node] == LEAF:
            yield f"{indent}return {answer_rows[n_leaves_before]};"
        else:
            yield f"{indent}split = {node - n_leaves_before}; goto table;"
        node = int(tree.ends[node])
        if depth := depth - 1:
            yield f"{'    ' * depth}}}"


def _goes_left(tree: Tree, node: int, tests: TestTable) -> str:
    missing_left = bool(tree.missing_go_to_left[node])
    if tree.split_tests.is_tested[node]:
        return f"!$_side({tests.index_of(tree, node)}, row, {int(not missing_left)})"
    value, threshold = f"row[{tree.feature[node]}]", c_number(tree.threshold[node])
    return f"!({value} > {threshold})" if missing_left else f"{value} <= {threshold}"
