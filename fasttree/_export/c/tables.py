"""A large model or a C4.5 tree as C tables, with the code that traverses them."""

from typing import Any

import numpy as np

from fasttree._export.c.literals import AnswerRows, c_array, c_number
from fasttree._export.c.split_tests import TestTable
from fasttree._model.tree import Tree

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
            if (value != value) { /* NaN; MinGW's isnan fails -Wconversion */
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


def as_tables(trees: list[Tree], answer_rows: list[AnswerRows]) -> str:
    """Write the tables of some trees, and the function `$_find` that finds a row's leaves."""
    tests, tables = _split_tables(trees, answer_rows)
    return tests.source() + tables + _TABLE_WALK % (_IF_TESTED * bool(tests.records))


def as_spreading_tables(tree: Tree, answer_rows: AnswerRows, split_answer_rows: AnswerRows) -> str:
    """Write the tables of a C4.5 or ID3 tree, and its own version of `$_add_trees`."""
    tests, tables = _split_tables([tree], [answer_rows])
    more = c_array("static const double $_left_shares", map(c_number, tree.left_shares))
    more += c_array("static const int32_t $_split_columns", tree.arrays.feature.tolist(), 20)
    more += c_array("static const uint32_t $_split_labels", split_answer_rows.tolist(), 20)
    walk = _SPREAD % (more, tree.predictor.depth + 1, _IF_MULTIWAY * bool(tests.records))
    return tests.source() + tables + walk


def _split_tables(trees: list[Tree], answer_rows: list[AnswerRows]) -> tuple[TestTable, str]:
    tests, links = TestTable(), []
    for tree in trees:
        splits, kinds = tree.splits, tree.arrays.kinds
        operands = tree.arrays.feature.astype(np.int64) << 2
        for split in np.flatnonzero(tree.split_tests.is_tested[splits]):
            operands[split] = tests.index_of(tree, int(splits[split])) << 2 | 2
        n_left = (tree.right[splits] - splits - 2) // 2
        goes_right = ~tree.has_kind("sends_missing_left")[kinds > 0]
        links.append(n_left.astype(np.int64) << 32 | operands | goes_right)
    thresholds: Any = np.concatenate([tree.arrays.threshold for tree in trees], dtype=np.float64)
    thresholds[np.isnan(thresholds)] = 0
    firsts = np.cumsum([0, *map(len, links)])
    return tests, _SPLITS % "".join(
        [
            c_array("static const uint64_t $_first_splits", firsts.tolist(), 12),
            c_array("static const uint64_t $_links", np.concatenate(links).tolist()),
            c_array("static const double $_thresholds", map(c_number, thresholds.tolist())),
            c_array("static const uint32_t $_labels", np.concatenate(answer_rows).tolist(), 20),
        ]
    )
