"""The tests of a tree's splits and surrogates, decoded from its arrays."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import FLAGS, KINDS
from fasttree._model.arrays import TreeArrays, starts_of


class Term(NamedTuple):
    """One feature of an oblique split, and its coefficient."""

    feature: int
    weight: float


class Test(NamedTuple):
    """The test that a node's split, or one of its surrogates, applies to a row."""

    feature: int  # for an oblique split, the first feature of the sum
    threshold: float = math.nan  # NaN for categories
    margin: float = 0.0  # the distance from the threshold to the nearest training value
    low_left: bool = True  # values up to the threshold go left; only surrogates reverse that
    left_categories: tuple[int, ...] = ()
    right_categories: tuple[int, ...] = ()
    others_left: bool | None = None  # where unlisted categories go; None treats them as missing
    # A surrogate's agreement with the split, over the rows where the split's feature is not
    # missing.
    agreement: float = 1.0
    terms: tuple[Term, ...] = ()  # the terms of an oblique split, which are added in this order

    @property
    def categories(self) -> tuple[int, ...]:
        """All listed categories. A multiway node has a branch for each, in this order."""
        return self.left_categories + self.right_categories

    @property
    def columns(self) -> list[int]:
        return [term.feature for term in self.terms] or [self.feature]

    def value_of(self, row: Sequence[float]) -> float:
        total = 0.0
        for feature, weight in self.terms:  # the built-in `sum` rounds differently from the kernel
            total += weight * row[feature]
        return total if self.terms else row[self.feature]

    def values_of(self, read: Callable[[int], NDArray[np.float64]]) -> NDArray[np.float64]:
        """`value_of` for many rows. `read` returns their values of one column."""
        columns: Any = {column: read(column) for column in self.columns}
        with np.errstate(all="ignore"):
            return np.asarray(self.value_of(columns))

    def can_place(self, row: Sequence[float]) -> bool:
        """Return whether the test decides a row's side. If not, the row counts as missing."""
        value = self.value_of(row)
        if math.isnan(self.threshold) and self.others_left is None:
            return value in self.left_categories or value in self.right_categories
        return not math.isnan(value)


class SplitTests:
    """The tests of the nodes that have a categorical split, an oblique split or surrogates."""

    def __init__(self, arrays: TreeArrays) -> None:
        self.arrays = arrays
        self.is_tested = arrays.kinds & KINDS["has_tests"] != 0

    @cached_property
    def test_starts(self) -> NDArray[np.intp]:
        """The index of each node's first test, followed by the total number of tests."""
        is_first = np.append(self.arrays.test_flags & FLAGS["surrogate"] == 0, True)
        return np.flatnonzero(is_first)[starts_of(self.is_tested)]

    @cached_property
    def term_counts(self) -> NDArray[np.intp]:
        """The number of terms in each node's oblique split, or 0."""
        counts = np.zeros(len(self.is_tested), np.intp)
        if len(self.arrays.term_counts):
            counts[self.is_tested] = self.arrays.term_counts
        return counts

    @cached_property
    def _term_starts(self) -> NDArray[np.intp]:
        return starts_of(self.term_counts)

    @cached_property
    def _category_starts(self) -> NDArray[np.intp]:
        return starts_of(self.arrays.test_sizes)

    def at(self, node: int) -> list[Test]:
        """Return a tested node's split, and then its surrogates, best first."""
        split, *surrogates = map(self._test, range(*self.test_starts[node : node + 2]))
        own = slice(*self._term_starts[node : node + 2])
        weights = self.arrays.term_weight[own].astype(np.float64).tolist()
        terms = tuple(map(Term, self.arrays.term_feature[own].tolist(), weights, strict=True))
        return [split._replace(terms=terms), *surrogates]

    def _test(self, index: int) -> Test:
        arrays = self.arrays
        flags = {name for name, bit in FLAGS.items() if arrays.test_flags[index] & bit}
        first, middle, end = self._category_starts[2 * index : 2 * index + 3]
        return Test(
            feature=int(arrays.test_feature[index]),
            threshold=float(arrays.test_threshold[index]),
            margin=float(arrays.test_margin[index]),
            low_left="low_right" not in flags,
            left_categories=tuple(arrays.levels[first:middle].tolist()),
            right_categories=tuple(arrays.levels[middle:end].tolist()),
            others_left="others_left" in flags if flags & {"others_left", "others_right"} else None,
            agreement=float(arrays.test_agreement[index]),
        )

    def of_nodes(self, kept: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
        """Return the arrays of the tests and terms of some nodes."""
        arrays = self.arrays
        if not len(arrays.test_flags):
            return {}
        tests, terms = kept.repeat(np.diff(self.test_starts)), kept.repeat(self.term_counts)
        found = {
            f"test_{name}": getattr(arrays, f"test_{name}")[tests]
            for name in ("feature", "threshold", "margin", "flags", "agreement")
        }
        found["test_sizes"] = arrays.test_sizes[tests.repeat(2)]
        found["levels"] = arrays.levels[tests.repeat(2).repeat(arrays.test_sizes)]
        if terms.any():
            found["term_counts"] = self.term_counts[kept & self.is_tested]
            for name in ("feature", "weight", "share"):
                found[f"term_{name}"] = getattr(arrays, f"term_{name}")[terms]
        return found
