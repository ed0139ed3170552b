"""A large model or a C4.5 tree as a C table of splits, with the code that traverses it."""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from fasttree._export.c.literals import AnswerRows, c_array, c_number
from fasttree._export.c.split_tests import TestTable
from fasttree._model.tree import Tree

_MAX_LANES = 10  # each needs a register
_MAX_GROUP = 250  # the trees whose leaves are held on the stack at once

_SPLITS = """
/* A link has the index of the next split in its low half. If it leads to a leaf, its high half is
 * that leaf's row of $_answers, and the next split is the root of another tree, or else split 0. */
typedef struct {
    double threshold; /* NAN if the split has tests */
    uint64_t links[2];
    uint32_t column;
    uint16_t tree, missing_side;
} $_split;

"""
_RECORD = "{{{}, {{{}, {}}}, {}, {}, {}}}"

_STEP = """
/* Returns the next split, and keeps the latest link of each tree. */
static inline size_t $_step(size_t at, const double *row, uint64_t *links) {
    const $_split *split = $_splits + at;
    double value = row[split->column];
    size_t side;
    if (isunordered(value, split->threshold)) {
        side = split->missing_side;%s
    } else {
        side = (size_t)isgreater(value, split->threshold);
    }
    return (uint32_t)(links[split->tree] = split->links[side]);
}
"""

_SUBTREE = """
/* Returns the row of $_answers for a row that has reached a split. */
static size_t $_subtree(size_t split, const double *row) {
    uint64_t links[1];
    size_t at = $_first_splits[0] + split;
    do at = $_step(at, row, links);
    while (at);
    return (size_t)(links[0] >> 32);
}
"""

_LANES = """
enum { $_GROUP = %d, $_LANES = %d };

/* The trees of a group are divided among lanes. The lanes take a step in turn, so that their waits
 * for memory overlap. A lane goes from a leaf straight to its next tree, and at last stays at split
 * 0, so only the end of the group needs a branch. */
static void $_add_trees(const double *row, double *sums) {
    uint64_t links[$_GROUP + 1];
    size_t at[$_LANES], first, is_walking, own = 0, i;
    for (first = 0; first < $_N_TREES; first += $_GROUP) {
        for (i = 0; i < $_LANES; i++) at[i] = $_first_splits[first / $_GROUP * $_LANES + i];
        do {
            for (i = is_walking = 0; i < $_LANES; i++) {
                is_walking |= at[i] = $_step(at[i], row, links);
            }
        } while (is_walking);
        for (i = 0; i < $_GROUP && first + i < $_N_TREES; i++) {
            $_add((size_t)(links[i] >> 32), sums + own);
            own = own + $_ANSWER_WIDTH < $_N_SUMS ? own + 1 : 0;
        }
    }
}
"""

_IF_TESTED = """
        if ($_first_tests[at] >= 0) side = (size_t)$_side($_first_tests[at], row, (int)side);"""

_SPREAD = """
/* A row without a split's value goes down both sides. One with a level that has no branch there
 * gets the split's own answer. */
static void $_add_trees(const double *row, double *sums) {
    uint64_t waiting[%d], link = $_first_splits[0];
    double shares[sizeof waiting / sizeof *waiting], share = 1;
    size_t n_waiting = 0, at, label, i;
    for (;;) {
        at = (uint32_t)link;
        if (at) {
            double value = row[$_splits[at].column];
            int side = value > $_splits[at].threshold;
            if (value != value) { /* NaN; MinGW's isnan fails -Wconversion */
                waiting[n_waiting] = $_splits[at].links[1];
                shares[n_waiting++] = share * (1 - $_left_shares[at - 1]);
                share *= $_left_shares[at - 1];
            }%s
            if (side >= 0) {
                link = $_splits[at].links[side];
                continue;
            }
        }
        label = at ? $_split_labels[at - 1] : (size_t)(link >> 32);
        for (i = 0; i < $_ANSWER_WIDTH; i++) {
            volatile double part = share * $_answers[label * $_ANSWER_WIDTH + i];
            sums[i] += part;
        }
        if (!n_waiting) return;
        link = waiting[--n_waiting];
        share = shares[n_waiting];
    }
}
"""

_IF_MULTIWAY = " else if ($_first_tests[at] >= 0) side = $_side($_first_tests[at], row, -1);"


def as_tables(trees: list[Tree], answer_rows: list[AnswerRows]) -> str:
    """Write the table of some trees, and the function `$_add_trees`."""
    group = math.ceil(len(trees) / math.ceil(len(trees) / _MAX_GROUP))
    n_lanes = min(group, _MAX_LANES)
    tests, table = _split_table(trees, answer_rows, group, n_lanes)
    return tests.source() + table + _step(tests) + _LANES % (group, n_lanes)


def as_subtree_table(tree: Tree, answer_rows: AnswerRows) -> tuple[TestTable, str]:
    """Return a tree's tests, and its table with the function `$_subtree`."""
    tests, table = _split_table([tree], [answer_rows], group=1, n_lanes=1)
    return tests, table + _step(tests) + _SUBTREE


def as_spreading_tables(tree: Tree, answer_rows: AnswerRows, split_answer_rows: AnswerRows) -> str:
    """Write the table of a C4.5 or ID3 tree, and its own version of `$_add_trees`."""
    tests, table = _split_table([tree], [answer_rows], group=1, n_lanes=1)
    table += c_array("static const double $_left_shares", map(c_number, tree.left_shares))
    table += c_array("static const uint32_t $_split_labels", split_answer_rows.tolist(), 20)
    walk = _SPREAD % (tree.predictor.depth + 1, _IF_MULTIWAY * bool(tests.records))
    return tests.source() + table + walk


def _step(tests: TestTable) -> str:
    return _STEP % (_IF_TESTED * bool(tests.records))


def _split_table(
    trees: list[Tree], answer_rows: list[AnswerRows], group: int, n_lanes: int
) -> tuple[TestTable, str]:
    """Write `$_splits`, the split at which each lane starts, and any splits' first tests."""
    roots = np.cumsum([1, *(max(len(tree.splits), 1) for tree in trees)]).tolist()
    tests, first_tests, first_splits = TestTable(), [-1], []
    records = [_RECORD.format(0, 0, 0, 0, group, 0)]
    for first in range(0, len(trees), group):
        for lane in np.array_split(np.arange(first, min(first + group, len(trees))), n_lanes):
            first_splits.append(roots[lane[0]] if len(lane) else 0)
            for n in lane.tolist():
                following = 0 if n == lane[-1] else roots[n + 1]
                records += _records(trees[n], answer_rows[n] << 32 | following, roots[n], n - first)
                first_tests += _first_tests(trees[n], tests)
    table = _SPLITS + c_array("static const $_split $_splits", records, 2)
    table += c_array("static const uint32_t $_first_splits", first_splits, 12)
    if tests.records:
        table += c_array("static const int32_t $_first_tests", first_tests, 20)
    return tests, table


def _records(tree: Tree, leaf_links: NDArray[np.int64], root: int, number: int) -> Iterator[str]:
    """Return a tree's splits in preorder. A tree of one leaf gets a split that leads to it."""
    splits = tree.splits
    if not len(splits):
        return iter([_RECORD.format(0, *leaf_links.repeat(2), 0, number, 0)])
    links = np.empty(tree.node_count, np.int64)
    links[splits], links[tree.leaves] = root + np.arange(len(splits)), leaf_links
    return map(
        _RECORD.format,
        map(
            c_number, np.where(tree.split_tests.is_tested, np.nan, tree.threshold)[splits].tolist()
        ),
        links[splits + 1].tolist(),
        links[tree.right[splits]].tolist(),
        tree.arrays.feature.tolist(),
        repeat(number),
        (1 - tree.missing_go_to_left[splits]).tolist(),
    )


def _first_tests(tree: Tree, tests: TestTable) -> list[int]:
    """Return the index of the first test of each of `_records`, or -1 if it has none."""
    indices = [-1] * max(len(tree.splits), 1)
    for split in np.flatnonzero(tree.split_tests.is_tested[tree.splits]).tolist():
        indices[split] = tests.index_of(tree, int(tree.splits[split]))
    return indices
