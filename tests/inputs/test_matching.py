"""Features and rows are matched correctly, or the caller gets an error or a warning."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import GroupKFold, permutation_test_score
from support import KINDS, assert_identical, small

import fasttree as ft

VALUES = np.random.default_rng(0).normal(size=(200, 5))
X = pd.DataFrame(VALUES[:, 1:], columns=[*"abcd"])
y = (X["a"] > 0).astype(int)

NUMBERED = {
    "pandas": pd.DataFrame,
    "as text": lambda values: pd.DataFrame(values).rename(columns=str),
    "polars": pl.DataFrame,
    "pyarrow": lambda values: pa.table(
        {f"f{position}": each for position, each in enumerate(values.T)}
    ),
}


@pytest.mark.parametrize("frame", NUMBERED.values(), ids=NUMBERED)
def test_numbered_columns_with_one_more_in_front_are_refused(frame):
    model = ft.DecisionTreeClassifier().fit(frame(VALUES[:, 1:]), y)
    assert model.score(frame(VALUES[:, 1:]), y) == 1
    with pytest.raises(ValueError, match="5 features"):
        model.predict(frame(VALUES))


def test_a_numbered_row_with_one_more_value_is_refused():
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame(VALUES[:, 1:]), y)
    for row in (pd.Series(VALUES[0]), dict(enumerate(VALUES[0]))):
        with pytest.raises(ValueError, match="5 features"):
            model.predict_one(row)


def test_numbers_in_another_order_are_ambiguous():
    fresh = pd.DataFrame(VALUES[:, :3])
    for first, second in ((fresh[[2, 0, 1]], fresh), (fresh, fresh[[2, 0, 1]])):
        model = ft.DecisionTreeClassifier().fit(first, y)
        assert model.score(first, y) == model.score(first.to_numpy(), y) == 1
        with pytest.raises(ValueError, match=r"ambiguous.*by name.*by position"):
            model.predict(second)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([1, 2, 3], [1, 2, 3, 4]),
        (["1", "2", "3"], ["1", "2", "3", "4"]),
        ([0, 1, 2], [0, 1, 2, 3, "label"]),
        (["column_0", "column_1"], ["column_0", "column_1", "column_2", "label"]),
        (["f2", "f0", "f1"], ["f0", "f1", "f2"]),
        ([3, 1, 2], [1, 2, 3]),
    ],
)
def test_columns_that_may_have_been_renumbered_are_ambiguous(fitted, given):
    before, after = (pd.DataFrame(VALUES[:, : len(each)], columns=each) for each in (fitted, given))
    model = ft.DecisionTreeClassifier().fit(before, y)
    with pytest.raises(ValueError, match=r"ambiguous.*by name.*by position"):
        model.predict(after)
    assert len(model.predict(after[fitted])) == len(y)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (["x0", "x1", "x2"], ["x0", "x1", "x2", "x3"]),
        (["f0", "f1", "f2"], ["f0", "f1", "f2", "f3", "label"]),
        (["f0", "f1", "f2"], ["f2", "f0", "f1"]),
        (["1", "2"], ["0", "1", "2", "3"]),
        ([1, 2, 3], [1, 2, 3, "label"]),
    ],
)
def test_numbered_names_that_someone_chose_match_by_name(fitted, given):
    table = pd.DataFrame(VALUES[:, : len(given)], columns=given)
    assert ft.DecisionTreeClassifier().fit(table[fitted], y).score(table, y) == 1


def test_an_enumerated_row_is_ambiguous_after_a_fit_on_shuffled_numbers():
    table = pd.DataFrame(VALUES[:, :3])[[2, 0, 1]]
    model, row = ft.DecisionTreeClassifier().fit(table, y), table.iloc[0]
    assert model.predict_one(row.to_dict()) == model.predict_one(row.tolist()) == y[0]
    with pytest.raises(ValueError, match=r"ambiguous.*by name.*by position"):
        model.predict_one(dict(enumerate(row)))


def test_numbered_columns_beside_a_named_one_match_by_name():
    table = pd.DataFrame(VALUES[:, 1:])
    assert ft.DecisionTreeClassifier().fit(table, y).score(table.reset_index(), y) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strip", [np.asarray, csr_array, lambda X: pd.DataFrame(X.to_numpy())])
def test_dropped_names_get_scikit_learns_warning(kind, strip):
    model = small(kind).fit(X, y)
    words = f"^X does not have valid feature names, but {kind.__name__} was fitted with feature"
    with pytest.warns(UserWarning, match=words) as caught:
        assert_array_equal(model.predict(strip(X)), model.predict(X))
    assert [warning.filename for warning in caught] == [__file__]


def test_tuples_name_the_columns_of_a_multiindex():
    table = pd.DataFrame({("shop", "mode"): np.arange(200) % 3, ("shop", "size"): X["a"]})
    target = table["shop", "mode"] % 2 + X["a"]
    by_name = ft.HistGradientBoostingRegressor(
        categorical_features=[("shop", "mode")], interaction_cst=[[("shop", "size")]]
    )
    by_position = ft.HistGradientBoostingRegressor(categorical_features=[0], interaction_cst=[[1]])
    assert_identical(by_name.fit(table, target), by_position.fit(table, target))
    with pytest.raises(ValueError, match=r"lacks: \('shop', 'age'\)"):
        by_name.set_params(categorical_features=[("shop", "age")]).fit(table, target)


SORTED = X.sort_values("a")
BOTH_FIXES = r"different orders(?=.*\.loc\[\w+\.index\])(?=.*\.to_numpy\(\))"


@pytest.mark.parametrize("kind", KINDS)
def test_rows_in_different_orders_are_refused(kind):
    model = small(kind).fit(SORTED, y.loc[SORTED.index])
    assert_identical(model, small(kind).fit(SORTED, y.loc[SORTED.index].to_numpy()))
    for use in (model.fit, model.score):
        for given in ((SORTED, y), (X, y.to_frame()[::-1]), (X, y, 1 + y[::-1])):
            with pytest.raises(ValueError, match=BOTH_FIXES):
                use(*given)


def test_the_likelier_fix_comes_first():
    model = ft.DecisionTreeClassifier()
    with pytest.raises(ValueError, match=r"If one was sorted.*y\.loc.*If the rows.*y\.to_numpy"):
        model.fit(SORTED, y)
    with pytest.raises(ValueError, match=r"If the rows.*y\.to_numpy.*If one was sorted.*y\.loc"):
        model.fit(SORTED.reset_index(drop=True), y.loc[SORTED.index])


def test_a_permutation_test_within_groups_needs_an_array_of_targets():
    """It passes `fit` the labels of X in another order, exactly as a shuffle by mistake would."""
    model = ft.DecisionTreeClassifier()
    options = {"groups": np.arange(200) % 5, "cv": GroupKFold(3), "n_permutations": 2}
    with pytest.raises(ValueError, match=BOTH_FIXES):
        permutation_test_score(model, X, y, **options)
    score, shuffled_scores, _ = permutation_test_score(model, X, y.to_numpy(), **options)
    assert score > shuffled_scores.max()


TREE = ft.DecisionTreeClassifier().fit(X, y)
USES = {
    "prune_reduced_error": TREE.prune_reduced_error,
    "pruning path": TREE.cost_complexity_pruning_path,
    "oob_importances": ft.RandomForestClassifier(3).fit(X, y).oob_importances,
    "X_val": lambda *rows: ft.HistGradientBoostingRegressor().fit(
        X, y, X_val=rows[0], y_val=rows[1]
    ),
    "export_rules": lambda *rows: ft.export_rules(TREE, *rows),
    "export_html": lambda *rows: ft.export_html(TREE, *rows),
    "its X_val": lambda *rows: ft.export_html(TREE, X_val=rows[0], y_val=rows[1]),
    "plot_pruning": lambda *rows: ft.plot_pruning(TREE, *rows),
    "plot_regions": lambda *rows: ft.plot_regions(TREE, *rows),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_all_that_takes_rows_and_targets_refuses_different_orders(use):
    with pytest.raises(ValueError, match=BOTH_FIXES):
        use(SORTED, y)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row {n}" for n in range(200)]),
        pd.date_range("2020", periods=200),
        pd.MultiIndex.from_product([range(20), range(10)]),
        pd.Index(np.arange(200) // 2),
    ],
)
def test_any_kind_of_index_is_compared(index):
    table, labels = X.set_axis(index), y.set_axis(index)
    with pytest.raises(ValueError, match="different orders"):
        TREE.score(table[::-1], labels)
    assert (
        TREE.score(table, labels) == TREE.score(table[:50], y[:50].set_axis(range(900, 950))) == 1
    )
