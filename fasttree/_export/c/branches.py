"""A small model's trees as nested branches."""

from collections.abc import Iterator

from fasttree._export.c.literals import AnswerRows, c_number
from fasttree._export.c.split_tests import TestTable
from fasttree._model.tree import LEAF, Tree

_BRANCH_WALK = """
static void $_find(size_t first, size_t count, const double *row, size_t *labels) {
    size_t i;
    for (i = 0; i < count; i++) {
        switch (first + i) {
%s        default: labels[i] = $_tree_0(row);
        }
    }
}
"""


def as_branches(trees: list[Tree], answer_rows: list[AnswerRows]) -> str:
    tests, functions = TestTable(), []
    for number, (tree, rows) in enumerate(zip(trees, answer_rows, strict=True)):
        body = "".join(f"{line}\n" for line in _branch_lines(tree, rows, tests))
        functions.append(f"\nstatic size_t $_tree_{number}(const double *row) {{\n{body}}}\n")
    cases = (
        f"        case {n}: labels[i] = $_tree_{n}(row); break;\n" for n in range(1, len(trees))
    )
    return "".join([tests.source(), *functions, _BRANCH_WALK % "".join(cases)])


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
