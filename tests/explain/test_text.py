"""What `export_text` prints."""

import datetime as dt
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, NotFittedError, export_text


def conditions(x, y=(0, 1), **parameters):
    """Return the conditions of the two sides of a stump."""
    model = DecisionTreeClassifier(max_depth=1, **parameters).fit(pd.DataFrame({"x": x}), y)
    return [line.removeprefix("|--- ") for line in export_text(model).splitlines()[::2]]


def times(*texts, unit="M8[us]"):
    return np.array(texts, unit)


@pytest.mark.parametrize(
    ("x", "bound"),
    [
        ([1, 2], "1.50"),
        ([0.001, 0.003], "0.002"),
        ([2e-9, 4e-9], "3.00e-09"),
        ([1_800_000_000.001, 1_800_000_000.003], "1800000000.002"),
        (times("2024-02-28", "2024-02-29"), "2024-02-28"),
        (times("1960-01-01", "1960-01-11"), "1960-01-06"),
        (times("2024-01-01", "9999-12-31"), "6011-12-31"),
        (times("2024-01-01T09:10", "2024-01-01T09:20"), "2024-01-01 09:15:00"),
        (
            times("2024-01-01T09:00:00.000001", "2024-01-01T09:00:00.000002"),
            "2024-01-01 09:00:00.000001",
        ),
        (
            pd.to_datetime(["2024-01-01 09:00+02:00", "2024-01-01 10:00+02:00"]),
            "2024-01-01 07:00:00 UTC",
        ),
        (times(1, 2, unit="m8[D]"), "1 day"),
        (times(50, 52, unit="m8[h]"), "2 days 03:00:00"),
        (times(-91, -90, unit="m8[s]"), "-00:01:31"),
        (times(200, 400, unit="m8[ns]"), "00:00:00.0000003"),
        ([dt.time(9), dt.time(17)], "13:00:00"),
        (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), "low"),
        (pd.cut([1, 7], [0, 5, 10]), "(0, 5]"),
    ],
)
def test_a_threshold_is_printed_in_the_features_own_terms(x, bound):
    assert conditions(x) == [f"x <= {bound}", f"x >  {bound}"]


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([True, False], [0, 1], {"x is False", "x is True"}),
        ([7, 7, np.nan, np.nan], [0, 0, 1, 1], {"x is not missing", "x is missing"}),
        (["a", "b", None], [0, 0, 1], {"x is not missing", "x is missing"}),
        ([1, 2, np.nan], [0, 1, 0], {"x <= 1.50 or missing", "x >  1.50"}),
        ([1, 2, np.nan], [0, 1, 1], {"x <= 1.50", "x >  1.50 or missing"}),
        (["oak", "elm", "ash", None], [0, 1, 0, 1], {"x in {ash, oak}", "x in {elm} or missing"}),
        (
            ["a, b", "", "1", 1, "c\n"],
            [0, 0, 1, 1, 1],
            {"x in {'', 'a, b'}", "x in {1, '1', 'c\\n'}"},
        ),
        (["a", "missing", None], [0, 1, 0], {"x in {a} or missing", "x in {'missing'}"}),
        (pd.Categorical([1.0, 2.0, 3.0]), [0, 1, 0], {"x in {1, 3}", "x in {2}"}),
        (
            ["common"] * 50 + [f"rare{number}" for number in range(40)],
            [0] * 50 + [1] * 40,
            {"x in {common}", "x not in {common}"},
        ),
    ],
)
def test_both_sides_are_described(x, y, expected):
    assert set(conditions(x, y)) == expected


def test_each_condition_stands_above_its_own_rows():
    table = pd.DataFrame({"x": ["ash", "elm", "oak", None]})
    for y in (
        ["a", "b", "a", "b"],
        ["b", "a", "b", "b"],
        ["a", "a", "a", "b"],
        ["b", "b", "b", "a"],
    ):
        lines = export_text(DecisionTreeClassifier().fit(table, y)).splitlines()
        for condition, leaf in (lines[:2], lines[2:]):
            row = 1 if "elm" in condition else 3 if "is missing" in condition else 0
            assert f"class: {y[row]}" in leaf


def test_one_side_takes_the_categories_that_the_node_did_not_see():
    table = pd.DataFrame({"n": [0, 0, 0, 1, 1], "x": [*"aabac"]})
    text = export_text(DecisionTreeRegressor().fit(table, [0, 0, 1, 9, 9]))
    assert "|--- x not in {b}\n|   |   |--- value: [0.00] (2 rows)" in text
    assert "|--- x in {b}\n|   |   |--- value: [1.00] (1 row)" in text


def test_surrogates_are_listed_in_order():
    table = pd.DataFrame(
        {"x": range(10), "down": [9, 8, 7, 0, 6, 5, 4, 3, 2, 1], "kind": [*"aaabbbbbba"]}
    )
    model = DecisionTreeClassifier(missing="surrogate").fit(table, table.x > 3)
    assert export_text(model).splitlines()[0] == (
        "|--- x <= 3.50 [if missing: down >  6.50 (90%), else kind in {a} (80%), else no]"
    )


def test_a_surrogate_that_knows_only_some_categories_lists_both_sides():
    table = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1, None], "kind": [*"bbbbaabc"]})
    model = DecisionTreeClassifier(missing="surrogate").fit(table, [0, 0, 0, 0, 1, 1, 1, 0])
    assert export_text(model).splitlines()[0] == (
        "|--- x <= 0.50 [if missing: kind in {b} rather than {a} (86%), else yes]"
    )


def test_a_dict_renames():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 0], "b": [1, 2]}), [0, 1])
    text = export_text(model, feature_names={"b": "age"}, class_names={1: "yes", 0: "no"})
    assert text.startswith("|--- age <= 1.50\n|   |--- class: no ")


def test_a_whole_tree():
    model = DecisionTreeClassifier().fit([[0], [0], [0], [1], [2]], [*"aabcb"])
    assert export_text(model, show_weights=True, decimals=1, class_names="ABC") == dedent("""\
        |--- feature_0 <= 0.5
        |   |--- weights: [2.0, 1.0, 0.0] class: A (3 rows, 67%)
        |--- feature_0 >  0.5
        |   |--- feature_0 <= 1.5
        |   |   |--- weights: [0.0, 0.0, 1.0] class: C (1 row, 100%)
        |   |--- feature_0 >  1.5
        |   |   |--- weights: [0.0, 1.0, 0.0] class: B (1 row, 100%)
        """)
    assert export_text(model, feature_names=["x"], max_depth=0, spacing=1) == dedent("""\
        |- x <= 0.50
        | |- class: a (3 rows, 67%)
        |- x >  0.50
        | |- truncated branch of depth 2
        """)


def test_several_outputs():
    X, y = [[0]] * 4, [[0, 1], [0, 2], [0, 3], [1, 3]]
    assert export_text(DecisionTreeRegressor().fit(X, y)) == "|--- value: [0.25, 2.25] (4 rows)\n"
    model = DecisionTreeClassifier().fit(X, y)
    text = export_text(model, class_names=[[*"ab"], [*"xyz"]], show_weights=True, decimals=0)
    assert text == "|--- weights: [[3, 1], [1, 1, 2]] class: [a, z] (4 rows, [75%, 50%])\n"
    with pytest.raises(ValueError, match="class_names must have a list for each"):
        export_text(model, class_names=["a", "b"])


def test_the_constrained_class_is_named():
    table = pd.DataFrame({"age": [1, 2], "pay": [2, 1]})
    model = DecisionTreeClassifier(monotonic_cst=[1, -1]).fit(table, ["no", "yes"])
    assert export_text(model).splitlines()[-1] == (
        "monotonic: the probability of class yes never falls with age and never rises with pay"
    )


def test_a_very_deep_tree_is_printed_in_full():
    x = np.arange(1200)
    model = DecisionTreeClassifier().fit(x[:, np.newaxis], x % 2)
    assert export_text(model, max_depth=None).count("class:") == 1200


@pytest.mark.parametrize(
    "argument",
    [
        {"feature_names": "ab"},
        {"class_names": "a"},
        {"class_names": True},
        {"class_names": {2: "a"}},
        {"max_depth": -1},
        {"spacing": 0},
        {"decimals": 0.5},
    ],
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises((TypeError, ValueError), match=next(iter(argument))):
        export_text(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), **argument)


def test_it_needs_a_fitted_tree():
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())
    with pytest.raises(TypeError, match="must be a fasttree tree"):
        export_text("tree")
