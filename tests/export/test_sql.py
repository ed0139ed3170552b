"""`export_sql`, in SQLite, DuckDB and PostgreSQL. .ci/warehouses adds MySQL and Spark."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from exported_models import KINDS, boundary_rows, fitted
from numpy.testing import assert_allclose, assert_array_equal
from shown_models import VALUES, X, awkward, with_missing_values
from support import param

import fasttree as ft
from fasttree import ExportError, export_sql

LARGE_KINDS = ["forest", "id3", "c45"]  # slow to run, and each has a smaller model like it


def run_sql(database, model, output="predict", **options):
    return database.select(export_sql(model, output, database.dialect, **options))


def real(database):
    return "FLOAT" if database.dialect == "mysql" else "REAL"


def assert_fits(database, model, frame, y):
    database.load(frame)
    assert_array_equal(run_sql(database, model.fit(frame, y)), y)


def assert_predicts_alike(database, kind):
    model, frame = fitted(kind), database.storable(boundary_rows(kind))
    database.load(frame)
    last, expected = model.n_outputs_ - 1, model.predict(frame).reshape(len(frame), -1)[:, -1]
    if hasattr(model, "tree_"):
        assert_array_equal(run_sql(database, model, "leaf"), model.apply(frame))
    if kind in ("c45", "id3") and database.dialect == "duckdb":
        with pytest.raises(ExportError, match="too many such routes"):
            run_sql(database, model)
    elif not hasattr(model, "classes_"):
        assert_allclose(run_sql(database, model, target_output=last), expected, rtol=1e-12)
    else:
        assert_array_equal(run_sql(database, model, target_output=last), expected)
        shares = model.predict_proba(frame)[-1] if last else model.predict_proba(frame)
        for label, own in zip(model._classes[-1][:2], shares.T, strict=False):
            found = run_sql(database, model, "proba", target_class=label, target_output=last)
            assert_allclose(found, own, rtol=1e-12)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in LARGE_KINDS])
def test_sql_gives_the_models_predictions(database, kind):
    assert_predicts_alike(database, kind)


@pytest.mark.covering(1)
@pytest.mark.parametrize("kind", LARGE_KINDS)
def test_long_sql_gives_the_models_predictions(database, kind):
    assert_predicts_alike(database, kind)


def test_awkward_names_stay_text(database):
    model, frame, y = awkward()
    frame = frame.add_suffix("`'; --").replace({y[0]: "it's \\'"})
    assert_fits(database, model, frame, np.char.add(y, "'\\"))


def test_every_bit_of_a_number_counts(database):
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300), rng.random(300).round(4)]
    x = np.unique(np.r_[x, np.nextafter(x, np.inf), np.inf, -np.inf])
    frame = database.storable(pd.DataFrame({"x": x}))
    assert_fits(database, ft.DecisionTreeRegressor(), frame, np.arange(len(frame)) / 7)


def test_rows_at_and_beside_thresholds_between_decimals(database):
    model = ft.DecisionTreeRegressor().fit(np.arange(-60, 60)[:, np.newaxis] / 10, range(120))
    cuts = model.tree_.threshold[model.tree_.splits]
    x = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
    database.load(pd.DataFrame({"feature_0": x}))
    assert_array_equal(run_sql(database, model), model.predict(x[:, np.newaxis]))


def test_categories_that_barely_differ(database):
    texts = ["e", "E", "é", "e\u0301", "e ", " e", "e\\", "e\\\\", "e\\n", "e\n", "e\r\n", "e'"]
    texts += ['e"', "", " ", "ss", "ß", "😀", "😁", "\\%", "%", "\\u0065", "${spark.master}"]
    frame = pd.DataFrame({"x": texts * 3})
    model, labels = ft.DecisionTreeClassifier(), [f"<{x}>" for x in frame["x"]]
    assert_fits(database, model, frame, labels)
    if database.dialect == "mysql":
        database.connection.execute("SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'")
        found = run_sql(database, model)
        database.connection.execute("SET sql_mode = DEFAULT")
        assert found == labels


@pytest.mark.parametrize("sql_type", [None, "DATE"])
def test_dates_do_not_depend_on_the_sessions_time_zone(database, sql_type):
    times = ["1901-01-01", "1969-12-31", "1970-01-01", "2024-03-10", "2024-03-11", "2200-01-01"]
    if not sql_type:  # New York has no 02:30 on that day
        times += ["2024-03-10 01:59", "2024-03-10 02:30", "2024-03-10 02:30:00.000002"]
    frame = pd.DataFrame({"x": pd.to_datetime(times, format="ISO8601")})
    model = ft.DecisionTreeRegressor().fit(frame, range(len(frame)))
    database.load(frame, sql_type)
    assert_array_equal(run_sql(database, model), range(len(frame)))


def test_times_of_day(database):
    times = [dt.time(0), dt.time(9, 30), dt.time(9, 30, 0, 2), dt.time(23, 59, 59)]
    time_type = "TIME" if database.dialect == "duckdb" else "TIME(6)"
    for column in (times, ["00:00", "09:30", "09:30:00.000002", "23:59:59"]):
        frame = pd.DataFrame({"x": column})
        model = ft.DecisionTreeRegressor().fit(frame, range(4))
        if database.dialect in ("sqlite", "spark"):
            with pytest.raises(ExportError, match="no standard form"):
                run_sql(database, model)
        else:
            database.load(frame, time_type if column is times else None)
            assert_array_equal(run_sql(database, model), range(4))


def test_a_very_deep_tree(database):
    frame = pd.DataFrame({"x": np.arange(1200)})
    assert_fits(database, ft.DecisionTreeClassifier(), frame, frame["x"] % 2)


@pytest.mark.parametrize(
    "model", [ft.ExtraTreesRegressor(1100), param(ft.ExtraTreesClassifier(1100), long=True)]
)
def test_very_many_trees(database, model):
    assert_fits(database, model, pd.DataFrame({"x": [0, 1]}), [0, 1])


def test_the_longest_sum_that_spark_gets_in_one_piece(database):
    frame = pd.DataFrame({"x": np.arange(16)})
    model = ft.GradientBoostingClassifier(n_estimators=127, max_depth=2)
    assert_fits(database, model, frame, frame["x"] % 3 == 0)


@pytest.mark.parametrize(
    "categories",
    [[1, 2**60, 2**60 + 1], [0.1, 0.2, 0.3], [True, False], pd.date_range("2020", periods=3)],
)
def test_categories_that_are_not_text(database, categories):
    frame = pd.DataFrame({"x": categories})
    model = ft.DecisionTreeRegressor(categorical_features=["x"])
    assert_fits(database, model, frame, np.arange(len(frame)) % 2)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020", periods=4, freq="us", tz="UTC"),
        pd.to_timedelta([1, 2, 9e10, 1e11], "us"),
    ],
)
def test_instants_and_durations(database, times):
    model, frame = ft.DecisionTreeRegressor(), pd.DataFrame({"x": times})
    if database.dialect == "sqlite" or (database.dialect == "mysql" and times.dtype.kind == "M"):
        with pytest.raises(ExportError, match="no standard form"):
            run_sql(database, model.fit(frame, range(4)))
    else:
        assert_fits(database, model, frame, range(4))


@pytest.mark.parametrize("texts", [["09:00", "12:30"], ["2024-01-01T09:00Z", "2024-01-02T09:00Z"]])
def test_sqlite_refuses_times_that_were_text_by_the_name_of_the_feature(texts):
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame({"slot": texts}), [0, 1])
    with pytest.raises(ExportError, match=r"^Feature 'slot' holds .* no standard form"):
        export_sql(model)


def test_nan_is_missing(database):
    model = ft.DecisionTreeRegressor().fit([[np.nan], [1], [2], [8], [9]], [0, 0, 0, 5, 5])
    if database.dialect == "mysql":
        pytest.skip("MySQL has no NaN")
    if database.dialect == "spark":
        database.load(pd.DataFrame({"x": ["NaN"]}), "DOUBLE")
    else:
        database.load(pd.DataFrame({"x": [np.inf]}))
        database.connection.execute("UPDATE t SET x = x - x")
    assert run_sql(database, model, feature_names=["x"]) == [0]


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_columns_named_true_and_false_change_nothing(database, missing):
    frame = with_missing_values().assign(true=0, false=1)
    model = ft.DecisionTreeClassifier(missing=missing, on_unseen="ignore").fit(X, VALUES > 10)
    database.load(frame)
    assert_array_equal(run_sql(database, model), model.predict(frame))


def test_a_collation_that_ignores_case_merges_no_categories(database):
    frame, collation = pd.DataFrame({"x": [*"aAbBcC"] * 2}), "NOCASE"
    if database.dialect == "postgresql":
        settings = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        database.connection.execute(f"CREATE COLLATION {collation} ({settings})")
    own_types = {"mysql": "TEXT CHARACTER SET latin1", "spark": "STRING COLLATE UTF8_LCASE"}
    database.load(frame, own_types.get(database.dialect, f"TEXT COLLATE {collation}"))
    assert all(database.select("x = UPPER(x)"))
    y = [0, 1, 2, 3, 1, 0] * 2
    assert_array_equal(run_sql(database, ft.DecisionTreeRegressor().fit(frame, y)), y)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
@pytest.mark.parametrize("categorical", [None, ["x"]])
def test_durations_under_a_microsecond_apart_are_refused(dialect, categorical):
    frame = pd.DataFrame({"x": pd.to_timedelta([1200, 1400, 9000], "ns")})
    model = ft.DecisionTreeRegressor(categorical_features=categorical).fit(frame, [0, 1, 2])
    with pytest.raises(ExportError, match="whole microseconds"):
        export_sql(model, dialect=dialect)


@pytest.mark.parametrize(
    ("dtype", "categorical"), [(np.float64, None), (np.float64, ["x"]), (np.float32, None)]
)
def test_a_real_that_lies_on_a_threshold(database, dtype, categorical):
    frame = pd.DataFrame({"x": np.arange(30) / 10}, dtype=dtype)
    model = ft.DecisionTreeRegressor(categorical_features=categorical, on_unseen="ignore")
    model.fit(frame[1::2], range(15))
    # These two hand out a REAL as the float32 that it is, and the others as the decimal.
    database.load(frame, "DOUBLE" if database.dialect in ("duckdb", "spark") else real(database))
    assert_array_equal(run_sql(database, model), model.predict(frame))


@pytest.mark.covering(2)
@pytest.mark.parametrize(
    ("centre", "scale", "decimals"), [(12345, 1, 2), (12345, 1, 9), (4e7, 999, 0)]
)
@pytest.mark.parametrize(
    "model",
    [
        ft.RandomForestRegressor(3, random_state=0),
        ft.ExtraTreesRegressor(3, random_state=0),
        ft.RandomForestRegressor(3, splitter="oblique", random_state=0),
        ft.HistGradientBoostingRegressor(max_iter=10),
    ],
    ids=repr,
)
def test_reals_of_more_than_six_digits(database, model, centre, scale, decimals):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(centre + scale * rng.normal(size=(700, 2)), columns=["a", "b"])
    frame = frame.round(decimals)
    model.fit(frame[:200], rng.normal(size=200) + 3 * (frame[:200].sum(axis=1) > 2 * centre))
    for sql_type in (real(database), None):
        database.load(frame[200:], sql_type)
        read_back = pd.DataFrame({name: database.select(name) for name in frame})
        assert_allclose(run_sql(database, model), model.predict(read_back), rtol=1e-12)


@pytest.mark.parametrize(
    "x", [np.arange(100), np.arange(100) / 4, np.random.default_rng(0).random(100, np.float32)]
)
def test_postgresql_asks_for_a_columns_type_only_if_it_matters(x):
    model = ft.DecisionTreeRegressor().fit(x[:, np.newaxis], range(100))
    assert "pg_typeof" not in export_sql(model, dialect="postgresql")


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-31", "2024-02-01", "2024-02-02", None],
        ["2023-12", "2024-01", "2024-02", None],
        ["2024-01-01T10:00:00", "2024-01-01 10:00:00.000002", "2024-01-01 10:01:00", None],
        ["2024-01-01T10", "2024-01-01T10:30", "2024-01-01T11", None],
    ],
)
def test_dates_that_were_fitted_as_text(database, texts):
    frame = pd.DataFrame({"x": texts})
    model = ft.DecisionTreeRegressor()
    assert_fits(database, model, frame, range(4))
    database.load(frame.apply(pd.to_datetime, format="ISO8601"))
    assert_array_equal(run_sql(database, model), range(4))


def test_what_sql_cannot_express_is_refused():
    frame = pd.DataFrame({"a": [0, 0, 1], "A": [0, 1, 0], "b": ["x", 1, "x"]})
    with pytest.raises(ExportError, match="cannot tell the column"):
        export_sql(ft.DecisionTreeRegressor().fit(frame[["a", "A"]], [0, 1, 2]))
    with pytest.raises(ExportError, match="mixed"):
        export_sql(ft.DecisionTreeRegressor().fit(frame[["b"]], [0, 1, 0]))
    with pytest.raises(ValueError, match="target_class"):
        export_sql(fitted("classes"), "proba")
    with pytest.raises(ValueError, match="target_output"):
        export_sql(fitted("outputs"))
