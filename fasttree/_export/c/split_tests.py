"""Categorical splits, oblique splits and surrogates, as a table that one C function reads."""

import math

from fasttree._export.c.literals import c_array, c_number
from fasttree._model.split_tests import Test
from fasttree._model.tree import Tree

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
        if (value == value) { /* not NaN; MinGW's isnan fails -Wconversion */
            if (test->n_left < 0) return (value > test->threshold) != test->low_side;
            if ($_lists(test->first_level, test->n_left, value)) return 0;
            if ($_lists(test->first_level + test->n_left, test->n_right, value)) return 1;
            if (test->other_side >= 0) return test->other_side;
        }
        if (test->is_last) return otherwise;
    }
}
"""


class TestTable:
    """The tests of all trees. Nodes with equal tests share their records."""

    def __init__(self) -> None:
        self.indices: dict[tuple[Test, ...], int] = {}
        self.records: list[str] = []
        self.categories: list[int] = []
        self.terms: list[tuple[int, float]] = []

    def index_of(self, tree: Tree, node: int) -> int:
        """Return the index of a node's first record, and add its records if they are new."""
        tests = tuple(_canonical(test, tree.spreads_missing) for test in tree.tests_at(node))
        if tests not in self.indices:
            self.indices[tests] = len(self.records)
            for number, test in enumerate(tests, 1):
                self._add(test, number == len(tests))
        return self.indices[tests]

    def _add(self, test: Test, is_last: bool) -> None:
        has_categories = math.isnan(test.threshold)
        fields = [c_number(0 if has_categories else test.threshold), test.feature]
        fields += [len(self.terms), len(test.terms), len(self.categories)]
        fields += [len(test.left_categories) if has_categories else -1, len(test.right_categories)]
        fields += [int(not test.low_left), -1 if test.others_left is None else 1 - test.others_left]
        self.records.append(f"{{{', '.join(map(str, [*fields, int(is_last)]))}}}")
        self.categories += test.categories
        self.terms += test.terms

    def source(self) -> str:
        if not self.records:
            return ""
        return _TESTS % "".join(
            [
                c_array("static const $_test $_tests", self.records, 1),
                c_array("static const int32_t $_test_levels", self.categories, 20),
                c_array(
                    "static const int32_t $_term_columns", (column for column, _ in self.terms), 20
                ),
                c_array("static const double $_term_weights", (c_number(w) for _, w in self.terms)),
            ]
        )


def _canonical(test: Test, is_multiway: bool) -> Test:
    """Keep only the fields that decide a side, so that equivalent tests compare equal.

    Every NaN becomes the one object `math.nan`, because tuples compare by identity first.
    """
    threshold = math.nan if math.isnan(test.threshold) else test.threshold
    test = test._replace(threshold=threshold, margin=0.0, agreement=1.0)
    if is_multiway or test.others_left is None:
        return test._replace(others_left=None)
    return (
        test._replace(left_categories=())
        if test.others_left
        else test._replace(right_categories=())
    )
