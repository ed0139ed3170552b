"""A small model's trees as nested branches."""

from collections.abc import Iterator

from fasttree._export.c.literals import AnswerRows, c_number
from fasttree._export.c.split_tests import TestTable
from fasttree._model.tree import LEAF, Tree


def as_branches(trees: list[Tree], answer_rows: list[AnswerRows], trees_per_round: int) -> str:
    """Write a function for each tree, and the function `$_add_trees`."""
    tests, functions, calls = TestTable(), [], []
    for number, (tree, rows) in enumerate(zip(trees, answer_rows, strict=True)):
        body = "".join(f"{line}\n" for line in _branch_lines(tree, rows, tests))
        functions.append(f"\nstatic size_t $_tree_{number}(const double *row) {{\n{body}}}\n")
        calls.append(f"    $_add($_tree_{number}(row), sums + {number % trees_per_round});\n")
    add_trees = (
        f"\nstatic void $_add_trees(const double *row, double *sums) {{\n{''.join(calls)}}}\n"
    )
    return "".join([tests.source(), *functions, add_trees])


def _branch_lines(tree: Tree, answer_rows: AnswerRows, tests: TestTable) -> Iterator[str]:
    """Yield a tree's C. Every left subtree returns, so the right one needs no `else`."""
    depth = 1
    if tree.node_count == 1:
        yield "    (void)row;"
    for node in range(tree.node_count):
        indent = "    " * depth
        if tree.right[node] != LEAF:
            yield f"{indent}if ({_goes_left(tree, node, tests)}) {{"
            depth += 1
            continue
        yield f"{indent}return {answer_rows[tree.leaf_indices[node]]};"
        if depth := depth - 1:
            yield f"{'    ' * depth}}}"


def _goes_left(tree: Tree, node: int, tests: TestTable) -> str:
    missing_left = bool(tree.missing_go_to_left[node])
    if tree.split_tests.is_tested[node]:
        return f"!$_side({tests.index_of(tree, node)}, row, {int(not missing_left)})"
    value, threshold = f"row[{tree.feature[node]}]", c_number(tree.threshold[node])
    return f"!({value} > {threshold})" if missing_left else f"{value} <= {threshold}"
