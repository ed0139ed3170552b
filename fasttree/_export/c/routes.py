"""The C that takes a row to its leaf: branches for a small model, and tables for a large one.

`$` stands for the prefix. A leaf's label is the number of its row in the table of answers.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._export.c.literals import c_array, c_number
from fasttree._model.questions import Test
from fasttree._model.tree import LEAF, Tree

Labels = NDArray[np.intp]

_TESTS = """
/* A question about a row. Any surrogates follow it, up to the last. */
typedef struct {
    double threshold;
    int32_t column, first_term, n_terms;
    int32_t first_level, n_left, n_right; /* n_left is -1 for a threshold */
    signed char low_side, other_side, is_last;
} $_test;

%s
static int $_lists(int32_t first, int32_t count, double value) {
    while (count > 1) {
        int32_t half = count / 2;
        if ($_test_levels[first + half] <= value) first += half;
        count -= half;
    }
    return count > 0 && $_test_levels[first] == value;
}

/* Returns 0 for left, 1 for right, or `otherwise` if no test can place the row. */
static int $_side(int32_t place, const double *row, int otherwise) {
    const $_test *test;
    for (test = $_tests + place;; test++) {
        double value = test->n_terms ? 0 : row[test->column];
        int32_t i;
        for (i = test->first_term; i < test->first_term + test->n_terms; i++) {
            /* volatile, so that the product is rounded before it is added, as in training */
            volatile double product = $_term_weights[i] * row[$_term_columns[i]];
            value += product;
        }
        if (!isnan(value)) {
            if (test->n_left < 0) return (value > test->threshold) != test->low_side;
            if ($_lists(test->first_level, test->n_left, value)) return 0;
            if ($_lists(test->first_level + test->n_left, test->n_right, value)) return 1;
            if (test->other_side >= 0) return test->other_side;
        }
        if (test->is_last) return otherwise;
    }
}
"""

_SPLITS = """
/* Splits are in preorder. From the top, a link has 32 bits for the number of splits on its left,
 * 30 for its column or test, 1 that says it is a test, and 1 that sends missing values right. */
%s
typedef struct { size_t split, leaf, n_splits; } $_subtree;

static $_subtree $_root(size_t tree) {
    $_subtree root;
    root.split = (size_t)$_first_splits[tree];
    root.leaf = root.split + tree;
    root.n_splits = (size_t)$_first_splits[tree + 1] - root.split;
    return root;
}

static $_subtree $_child($_subtree at, int right) {
    size_t n_left = (size_t)($_links[at.split] >> 32), mask = 0 - (size_t)right;
    size_t skipped = (n_left + 1) & mask;
    at.n_splits = n_left + ((at.n_splits - 2 * n_left - 1) & mask);
    at.split += 1 + (n_left & mask);
    at.leaf += skipped;
    return at;
}
"""

_TABLE_WALK = """
/* Several trees take a step in turn, so that their waits for memory overlap. */
static void $_find(size_t first, size_t count, const double *row, size_t *labels) {
    $_subtree at[$_GROUP];
    size_t i, is_walking = 1;
    for (i = 0; i < count; i++) at[i] = $_root(first + i);
    while (is_walking) {
        for (i = is_walking = 0; i < count; i++) {
            if (at[i].n_splits) {
                uint32_t link = (uint32_t)$_links[at[i].split];
                int right = (int)(link & 1);
                %s{
                    double value = row[link >> 2];
                    right = (value > $_thresholds[at[i].split]) | (right & (value != value));
                }
                at[i] = $_child(at[i], right);
                is_walking |= at[i].n_splits;
            }
        }
    }
    for (i = 0; i < count; i++) labels[i] = $_labels[at[i].leaf];
}
"""

_IF_TESTED = (
    "if (link & 2) right = $_side((int32_t)(link >> 2), row, right);\n                else "
)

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

_SPREAD = """
%s
/* A row without a split's value goes down both sides. One with a level that has no branch there
 * gets the split's own answer. */
static void $_add_trees(const double *row, double *sums) {
    $_subtree waiting[%d], at = $_root(0);
    double shares[sizeof waiting / sizeof *waiting], share = 1;
    size_t n_waiting = 0, label, i;
    for (;;) {
        if (at.n_splits) {
            uint32_t link = (uint32_t)$_links[at.split];
            double value = row[$_split_columns[at.split]];
            int right = value > $_thresholds[at.split];
            if (isnan(value)) {
                waiting[n_waiting] = $_child(at, 1);
                shares[n_waiting++] = share * (1 - $_left_shares[at.split]);
                share *= $_left_shares[at.split];
            }
            %s(void)link;
            if (right >= 0) {
                at = $_child(at, right);
                continue;
            }
        }
        label = at.n_splits ? $_split_labels[at.split] : $_labels[at.leaf];
        for (i = 0; i < $_ANSWER_WIDTH; i++) {
            volatile double part = share * $_answers[label * $_ANSWER_WIDTH + i];
            sums[i] += part;
        }
        if (!n_waiting) return;
        at = waiting[--n_waiting];
        share = shares[n_waiting];
    }
}
"""

_IF_MULTIWAY = "else if (link & 2) right = $_side((int32_t)(link >> 2), row, -1);\n            "


class Tests:
    """The tests of all trees. Splits that ask the same share them."""

    def __init__(self) -> None:
        self.places: dict[tuple[Test, ...], int] = {}
        self.records: list[str] = []
        self.levels: list[int] = []
        self.terms: list[tuple[int, float]] = []

    def place(self, tree: Tree, node: int) -> int:
        tests = tuple(_essence(test, tree.spreads_missing) for test in tree.tests_at(node))
        if tests not in self.places:
            self.places[tests] = len(self.records)
            for number, test in enumerate(tests, 1):
                self._add(test, number == len(tests))
        return self.places[tests]

    def _add(self, test: Test, is_last: bool) -> None:
        has_levels = math.isnan(test.threshold)
        fields = [c_number(0 if has_levels else test.threshold), test.feature]
        fields += [len(self.terms), len(test.terms), len(self.levels)]
        fields += [len(test.left_levels) if has_levels else -1, len(test.right_levels)]
        fields += [int(not test.low_left), -1 if test.others_left is None else 1 - test.others_left]
        self.records.append(f"{{{', '.join(map(str, [*fields, int(is_last)]))}}}")
        self.levels += test.levels
        self.terms += test.terms

    def source(self) -> str:
        if not self.records:
            return ""
        return _TESTS % "".join(
            [
                c_array("static const $_test $_tests", self.records, 1),
                c_array("static const int32_t $_test_levels", self.levels, 20),
                c_array("static const int32_t $_term_columns", (at for at, _ in self.terms), 20),
                c_array("static const double $_term_weights", (c_number(w) for _, w in self.terms)),
            ]
        )


def _essence(test: Test, is_multiway: bool) -> Test:
    """Keep only what decides a side. All NaN become one object, which equals itself in a tuple."""
    threshold = math.nan if math.isnan(test.threshold) else test.threshold
    test = test._replace(threshold=threshold, margin=0.0, agreement=1.0)
    if is_multiway or test.others_left is None:
        return test._replace(others_left=None)
    return test._replace(**{"left_levels" if test.others_left else "right_levels": ()})  # type: ignore[arg-type]


def as_branches(trees: list[Tree], labels: list[Labels]) -> str:
    tests, functions = Tests(), []
    for number, (tree, own) in enumerate(zip(trees, labels, strict=True)):
        body = "".join(f"{line}\n" for line in _branch_lines(tree, own, tests))
        functions.append(f"\nstatic size_t $_tree_{number}(const double *row) {{\n{body}}}\n")
    cases = (
        f"        case {n}: labels[i] = $_tree_{n}(row); break;\n" for n in range(1, len(trees))
    )
    return "".join([tests.source(), *functions, _BRANCH_WALK % "".join(cases)])


def _branch_lines(tree: Tree, labels: Labels, tests: Tests) -> Iterator[str]:
    """Each left subtree returns, so the right one follows it with no `else`."""
    depth = 1
    if tree.node_count == 1:
        yield "    (void)row;"
    for node in range(tree.node_count):
        indent = "    " * depth
        if tree.right[node] != LEAF:
            yield f"{indent}if ({_goes_left(tree, node, tests)}) {{"
            depth += 1
            continue
        yield f"{indent}return {labels[tree.leaf_places[node]]};"
        if depth := depth - 1:
            yield f"{'    ' * depth}}}"


def _goes_left(tree: Tree, node: int, tests: Tests) -> str:
    missing_left = bool(tree.missing_go_to_left[node])
    if tree.questions.is_tested[node]:
        return f"!$_side({tests.place(tree, node)}, row, {int(not missing_left)})"
    value, threshold = f"row[{tree.feature[node]}]", c_number(tree.threshold[node])
    return f"!({value} > {threshold})" if missing_left else f"{value} <= {threshold}"


def as_tables(trees: list[Tree], labels: list[Labels]) -> str:
    tests, tables = _split_tables(trees, labels)
    return tests.source() + tables + _TABLE_WALK % (_IF_TESTED * bool(tests.records))


def as_spreading_tables(tree: Tree, labels: Labels, split_labels: Labels) -> str:
    """These end in `$_add_trees`, where the others end in `$_find`."""
    tests, tables = _split_tables([tree], [labels])
    more = c_array("static const double $_left_shares", map(c_number, tree.left_shares))
    more += c_array("static const int32_t $_split_columns", tree.arrays.feature.tolist(), 20)
    more += c_array("static const uint32_t $_split_labels", split_labels.tolist(), 20)
    walk = _SPREAD % (more, tree.router.depth + 1, _IF_MULTIWAY * bool(tests.records))
    return tests.source() + tables + walk


def _split_tables(trees: list[Tree], labels: list[Labels]) -> tuple[Tests, str]:
    tests, links = Tests(), []
    for tree in trees:
        splits, kinds = tree.splits, tree.arrays.kinds
        asked = tree.arrays.feature.astype(np.int64) << 2
        for split in np.flatnonzero(tree.questions.is_tested[splits]):
            asked[split] = tests.place(tree, int(splits[split])) << 2 | 2
        n_left = (tree.right[splits] - splits - 2) // 2
        goes_right = ~tree.has_kind("sends_missing_left")[kinds > 0]
        links.append(n_left.astype(np.int64) << 32 | asked | goes_right)
    thresholds: Any = np.concatenate([tree.arrays.threshold for tree in trees], dtype=np.float64)
    thresholds[np.isnan(thresholds)] = 0
    firsts = np.cumsum([0, *map(len, links)])
    return tests, _SPLITS % "".join(
        [
            c_array("static const uint64_t $_first_splits", firsts.tolist(), 12),
            c_array("static const uint64_t $_links", np.concatenate(links).tolist()),
            c_array("static const double $_thresholds", map(c_number, thresholds.tolist())),
            c_array("static const uint32_t $_labels", np.concatenate(labels).tolist(), 20),
        ]
    )
