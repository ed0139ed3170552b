"""Finding the categories that affect a tree's predictions. Exports include only those.

If every test sends a category the same way as an unseen one, an export can leave the category out
and treat it as unseen.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from fasttree._inputs.categories import Categories
from fasttree._inputs.schema import Schema
from fasttree._model.split_tests import Test
from fasttree._model.tree import Tree


def category_tests(tree: Tree, schema: Schema) -> Iterator[tuple[Test, bool | None]]:
    """Yield each test of a categorical column, and whether it sends missing values left.

    The second item is None if missing values go on to a surrogate, or down all branches.
    """
    categories = schema.categories
    may_be_categorical = np.isin(tree.feature, list(categories)) | tree.split_tests.is_tested
    for node in np.flatnonzero(may_be_categorical).tolist():
        *earlier, last = tree.tests_at(node)
        missing_left = None if tree.spreads_missing else bool(tree.missing_go_to_left[node])
        for test, side in [*((test, None) for test in earlier), (last, missing_left)]:
            if test.feature in categories and not test.terms:
                yield test, side


def unseen_goes_left(test: Test, categories: Categories, missing_left: bool | None) -> bool | None:
    """Return whether a test sends an unseen category left, or None if it does not decide.

    An unseen category counts as missing, unless the column's rare categories are pooled.
    """
    has_side = categories.is_pooled and test.others_left is not None
    return test.others_left if has_side else missing_left


def differing_from_unseen(test: Test, new_left: bool | None, among: Collection[int]) -> set[int]:
    """Return the codes in `among` that a test treats differently from an unseen category."""
    if not math.isnan(test.threshold):
        return {code for code in among if ((code <= test.threshold) == test.low_left) != new_left}
    left, right = test.left_categories, test.right_categories
    if test.others_left in (None, new_left):
        listed = left * (new_left is not True) + right * (new_left is not False)
        return {code for code in listed if code in among}
    return set(among).difference(() if new_left is None else left if new_left else right)


def needed_categories(trees: list[Tree], schema: Schema) -> dict[int, list[int]]:
    """Return the sorted codes that the trees' predictions depend on, by categorical column."""
    by_column = schema.categories
    unneeded = {column: set(range(len(each.values))) for column, each in by_column.items()}
    for tree in trees if by_column else []:
        for test, missing_left in category_tests(tree, schema):
            categories, codes = by_column[test.feature], unneeded[test.feature]
            if tree.spreads_missing and math.isnan(test.threshold):
                # A category without a branch gets the node's own value. So does an unseen category,
                # but only in a pooled column.
                codes.difference_update(test.categories if categories.is_pooled else codes.copy())
            else:
                codes -= differing_from_unseen(
                    test, unseen_goes_left(test, categories, missing_left), codes
                )
    return {
        column: [code for code in range(len(each.values)) if code not in unneeded[column]]
        for column, each in by_column.items()
    }
