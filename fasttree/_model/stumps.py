"""Single splits of the rows at one node of a fitted tree, as the engine finds or makes them."""

import math
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import column_gains, grow_tree
from fasttree._core.train.settings import ForcedSplit, SparseColumns, TrainingSet, TreeParams
from fasttree._inputs.errors import DataError
from fasttree._inputs.given_splits import GivenSplit
from fasttree._inputs.schema import Schema
from fasttree._inputs.sparse import SparseRows, columns_from_rows
from fasttree._model.arrays import pack
from fasttree._model.editing import with_thresholds
from fasttree._model.forced import with_missing_sides
from fasttree._model.prediction import take_rows
from fasttree._model.routed_rows import RoutedRows
from fasttree._model.tree import Floats, Task, Tree

_NO_SPLIT = (
    "its rows all have the same target or value, or the leaf minimums or a monotonic constraint "
    "rule out every split. Give a feature with a threshold or categories."
)


def grow_preserving(
    training: TrainingSet, params: TreeParams, task: Task, n_jobs: int | None = 1
) -> Tree:
    """Grow a tree, and leave the training set as it is."""
    return Tree(pack(grow_tree(_copied(training), params, n_jobs, lambda _: None)), task)


def _copied(training: TrainingSet) -> TrainingSet:
    """Copy the arrays that the engine overwrites."""
    return training._replace(targets=training.targets.copy(), weights=copy(training.weights))


class NodeSearch:
    """Grows stumps on the rows that reach a node. `params` has the limits of the whole tree."""

    def __init__(self, routed: RoutedRows, node: int, schema: Schema, params: TreeParams) -> None:
        self._routed, self._rows, self._task = routed, routed.at(node), routed.tree.task
        if not len(self._rows):
            raise ValueError(
                f"No row of X reaches node {node}, so it cannot be split. Pass rows that do, with "
                "a positive weight."
            )
        self._node, self._schema, self._n_categories = node, schema, schema.count_categories()
        self.data = data = routed.data
        weights = data.weights[self._rows]
        self._share = float(weights.sum() / data.weights.sum())
        self._training = TrainingSet(
            self._read_table(),
            self._n_categories,
            data.targets[self._rows],
            self._task.class_counts,
            None if (weights == 1).all() else weights,
        )
        self._params = params._replace(
            max_depth=1,
            min_samples_split=2,
            min_weight_fraction_leaf=min(params.min_weight_fraction_leaf / self._share, 1.0),
            min_impurity_decrease=0.0,
            max_leaf_nodes=None,
            forced=(),
        )

    def _read_table(self) -> list[NDArray[Any]] | SparseColumns:
        table = take_rows(self._routed.data.table, self._rows)
        if isinstance(table, SparseRows):
            if np.isnan(table.data).any():
                raise DataError(
                    "X is sparse and has missing values, which a search for splits cannot take. "
                    "Fill them in, or pass X.toarray()."
                )
            return columns_from_rows(table, self._schema.n_columns)
        for column, categories in self._schema.categories.items():
            if categories.is_pooled:  # a table with categories has a block for each column
                table[column] = self._values(column)[:, np.newaxis]
        return table

    def best_splits(self) -> Iterator[tuple[int, Tree, float]]:
        """Yield each column that can be split, its best stump on that column alone, and the gain.

        The highest gain comes first. A gain is scaled by the node's share of the whole weight.
        """
        gains = column_gains(_copied(self._training), self._params)
        for column in np.argsort(-gains, kind="stable")[: np.count_nonzero(~np.isnan(gains))]:
            only = slice(column, column + 1)
            training = self._training._replace(
                table=[self._values(column)[:, np.newaxis]], n_categories=self._n_categories[only]
            )
            directions = None if self._params.monotonic is None else self._params.monotonic[only]
            params = self._params._replace(max_features=1, monotonic=directions)
            stump = grow_preserving(training, params, self._task)
            yield int(column), stump, max(float(gains[column]), 0.0) * self._share

    def as_given(self, column: int, stump: Tree) -> GivenSplit:
        """Return the split that divides the rows as a stump on one column does."""
        test = stump.tests_at(0)[0]
        if not math.isnan(test.threshold):
            return GivenSplit(column, test.threshold, None)
        present = self._categories(column)
        left = present - set(test.right_categories) if test.others_left else test.left_categories
        # If only missing values go left, the same split has all categories there instead.
        return GivenSplit(column, None, tuple(sorted(left or present)))

    def make_split(self, split: GivenSplit | None) -> Tree:
        """Return the stump of a split, or with None of the best split. Raise if there is none."""
        if split is None:
            if (stump := self._grow(self._params)).n_leaves == 1:
                raise ValueError(f"Node {self._node} has no split to choose: {_NO_SPLIT}")
            return stump
        name = f"feature {self._schema.name(split.column)!r}"
        is_given = (split.threshold, split.categories) != (None, None)
        if is_given and (side := self._empty_side(split)):
            raise ValueError(
                f"This split on {name} leaves the {side} side of node {self._node} with no rows. "
                "Choose one that divides the feature's values there, as candidate_splits does."
            )
        forced = ForcedSplit(split.column, split.threshold, by_user=is_given)
        if (left := split.categories) is not None:
            right = tuple(sorted(self._categories(split.column).difference(left)))
            forced = ForcedSplit(split.column, math.nan, left, right)
        params = self._params._replace(forced=(forced,))
        stump = self._grow(with_missing_sides(params, self._has_missing, self._grow))
        if stump.n_leaves > 1:
            return stump if split.threshold is None else self._with_margin(stump)
        if is_given:
            raise ValueError(
                f"This split at node {self._node} breaks the monotonic constraint on {name}: the "
                "predictions of its sides are in the wrong order. Choose another threshold."
            )
        raise ValueError(f"Node {self._node} has no split on {name} to choose: {_NO_SPLIT}")

    def _empty_side(self, split: GivenSplit) -> str | None:
        """Name a side that gets no rows. Missing values alone count only if that is the intent."""
        values = self._values(split.column)
        known = values[~np.isnan(values)]
        if split.threshold is None:
            goes_left = np.isin(known, split.categories or ())
        else:
            goes_left = known <= split.threshold
        if not goes_left.any():
            return "left"
        takes_missing = split.threshold in (None, math.inf) and self._params.max_surrogates is None
        return "right" if goes_left.sum() == len(values if takes_missing else known) else None

    def _values(self, column: int) -> Floats:
        """Return a column. A category that fit did not see counts as missing: no split lists it."""
        values = self._routed.column(column, self._rows)
        if n_categories := self._n_categories[column]:
            values[values >= n_categories] = np.nan
        return values

    def _categories(self, column: int) -> set[int]:
        codes = np.unique(self._values(column))
        return set(codes[~np.isnan(codes)].astype(int).tolist())

    def _has_missing(self, column: int) -> bool:
        return bool(np.isnan(self._values(column)).any())

    def _grow(self, params: TreeParams) -> Tree:
        return grow_preserving(self._training, params, self._task)

    def _with_margin(self, stump: Tree) -> Tree:
        """Give a user's threshold a margin: 0 for a time or a short number, to print as given.

        The margin of a longer number is an upper bound, which refitting narrows to the nearest row.
        """
        (threshold, _), *surrogates = ((test.threshold, test.margin) for test in stump.tests_at(0))
        is_number = self._schema.encoding(stump.feature[0]).takes_numbers
        is_short = not is_number or float(f"{threshold:.6g}") == threshold
        return with_thresholds(stump, [(threshold, 0 if is_short else abs(threshold)), *surrogates])
