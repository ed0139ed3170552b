"""Text that spells dates or amounts, as a CSV reader leaves it."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support import KINDS, assert_identical, small

import fasttree as ft
import fasttree.dask

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
any_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES)

Y = np.arange(400)
MOMENTS = [dt.datetime(2023, 1, 1) + n * dt.timedelta(days=1, seconds=61.5) for n in range(400)]
ZONES = [dt.timezone(dt.timedelta(hours=hours)) for hours in (0, 1, -5.5)]
INSTANTS = [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]
HOURS = [dt.datetime(2023, 1, 1) + dt.timedelta(hours=n) for n in range(400)]
MONTHS = [dt.date(1990 + n // 12, 1 + n % 12, 1) for n in range(400)]
ISO = {
    "days": ([m.date().isoformat() for m in MOMENTS], [m.date() for m in MOMENTS]),
    "moments": ([m.isoformat() for m in MOMENTS], MOMENTS),
    "moments with a space": (list(map(str, MOMENTS)), MOMENTS),
    "hours": ([f"{m:%Y-%m-%dT%H}" for m in HOURS], HOURS),
    "nanoseconds": ([f"{m:%Y-%m-%d %H:%M:%S.%f}999" for m in MOMENTS], MOMENTS),
    "UTC": ([f"{m.isoformat()}Z" for m in MOMENTS], INSTANTS),
    "zones": ([m.astimezone(ZONES[m.day % 3]).isoformat() for m in INSTANTS], INSTANTS),
    "months": ([f"{month:%Y-%m}" for month in MONTHS], MONTHS),
    "times of day": ([m.time().isoformat() for m in MOMENTS], [m.time() for m in MOMENTS]),
}


@any_library
@pytest.mark.parametrize("form", ISO)
def test_iso_text_is_read_as_the_parsed_column(frame, form):
    text, parsed = (frame({"day": [None, *values[1:]]}) for values in ISO[form])
    model, twin = (ft.DecisionTreeRegressor().fit(each[:300], Y[:300]) for each in (text, parsed))
    assert_identical(model, twin)
    assert ft.export_text(model) == ft.export_text(twin)
    for fitted in (model, twin):
        assert_array_equal(fitted.predict(text), Y.clip(max=299))
        assert_array_equal(fitted.predict(parsed), Y.clip(max=299))
        assert fitted.predict_one({"day": ISO[form][0][7]}) == 7


@pytest.mark.parametrize("kind", KINDS)
def test_every_estimator_reads_iso_text(kind):
    text, parsed = (pd.DataFrame({"day": values}) for values in ISO["days"])
    assert_identical(small(kind).fit(text, Y // 100), small(kind).fit(parsed, Y // 100))


def test_dask_reads_iso_text():
    table = pd.DataFrame({"day": [None] * 100 + ISO["days"][0][:100]})
    model = fasttree.dask.fit(ft.DecisionTreeRegressor(), dd.from_pandas(table, 4), Y[:200])
    assert_identical(model, ft.DecisionTreeRegressor().fit(table, Y[:200]))
    assert model.is_categorical_ is None


def test_dates_that_are_declared_categorical_stay_text():
    table = pd.DataFrame({"day": ISO["days"][0][:3]})
    for given, chosen in ((table, ["day"]), (table.astype("category"), "from_dtype")):
        model = ft.DecisionTreeRegressor(categorical_features=chosen).fit(given, Y[:3])
        assert model.categories_ == [ISO["days"][0][:3]]


def test_other_text_is_no_date_after_fit():
    model = ft.DecisionTreeRegressor().fit(pd.DataFrame({"day": ISO["days"][0]}), Y)
    for value in ("3/4/2024", "2024-02-30", "2024-03-04T10:00Z"):
        with pytest.raises(
            ValueError, match=r"Feature 'day' of X holds .* but in fit it held dates"
        ):
            model.predict(pd.DataFrame({"day": [value]}))


SIZES = np.random.default_rng(0).uniform(1, 9000, 400).tolist()
AMOUNTS = ["{:,.0f}", "${:.2f}", "-${:,.2f}", "({:,.2f})", "{:.1f}%", "{:.0f} kg", "{:.1f}km/h"]
AMOUNTS += [
    "EUR {:.2f}",
    "{:.2f} \N{EURO SIGN}",
    "R$ {:.2f}",
    "{:.0f} m2",
    "<{:.0f}",
    "{:.0f} days",
]
AMOUNTS += [
    "SEK {:.0f}",
    "BRL {:.2f}",
    "R {:.2f}",
    "Rp {:,.0f}",
    "RM{:.2f}",
    "\N{THAI CURRENCY SYMBOL BAHT}{:.0f}",
]
AMOUNTS += ["\N{EURO SIGN} {:.0f},-", "\N{GREATER-THAN OR EQUAL TO}{:.0f}", "{:.0f}-"]
AMOUNTS += ["{:.0f} square meters", "{:.1f} l/100km", "{:.0f} kWh/m2/yr", "{:.0f}K"]
DATES = ["%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%d %B %Y", "%c"]
DATES += ["%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S UTC", "%I:%M:%S %p"]
DATES += ["%Y%m%dT%H%M%S", "%G-W%V", "%d%b%Y"]
DATES += ["%d/%b/%Y:%H:%M:%S +0000", "%d%b%Y:%H:%M:%S", "%Y-%b-%d", "%Y %b %d", "%H:%M %d/%m/%Y"]
DATES += ["%m/%d/%Y %I %p", "%Y-%m-%d_%H-%M-%S", "%m/%d", "%d.%m.%y", "%Y-%m-%dT%H-%M"]
QUANTITIES = {
    **{form: [form.format(size) for size in SIZES] for form in AMOUNTS},
    **{form: [moment.strftime(form) for moment in MOMENTS] for form in DATES},
    "decimal comma": [f"{size:.2f}".replace(".", ",") for size in SIZES],
    "spaces": [f"{size * 999:,.0f}".replace(",", "\N{NO-BREAK SPACE}") for size in SIZES],
    "two units": [f"{size:.0f} {'g' if size < 4000 else 'kg'}" for size in SIZES],
    "durations": [str(pd.Timedelta(minutes=int(size))) for size in SIZES],
    "hours and minutes": [f"{n // 60}h {n % 60}m" for n in range(400)],
    "feet and inches": [f"{4 + n // 12}'{n % 12}\"" for n in range(40)],
    "years and months": [f"{n // 12} years {n % 12:02} months" for n in range(400)],
    "ISO durations": [f"PT{n // 60}H{n % 60}M" for n in range(400)],
    "file sizes": [f"{n // 4} {('B', 'KB', 'MB', 'GB')[n % 4]}" for n in range(400)],
    "billions": [f"{n * 10**7:,}".replace(",", ".") for n in range(100, 500)],
    "many": [f"${cents / 100:.2f}" for cents in range(5000)],
    "some zones": [*ISO["moments"][0][:200], *ISO["UTC"][0][200:]],
    "ISO but for one": ["?", *ISO["days"][0][1:]],
}


@pytest.mark.parametrize("form", QUANTITIES)
def test_other_dates_and_amounts_are_refused_with_both_fixes(form):
    table, y = pd.DataFrame({"x": QUANTITIES[form]}), np.arange(len(QUANTITIES[form]))
    with pytest.raises(ValueError, match=r"Feature 'x' of X is text.*convert it.*declare it categ"):
        ft.DecisionTreeRegressor().fit(table, y)
    assert ft.DecisionTreeRegressor(categorical_features=["x"]).fit(table, y).is_categorical_.all()


IDS = ["A-{}", "N{}", "store {}", "SKU {}", "PHP-{}", "{}A", "{}-A", "{}@qq.com", "P{}D"]
LABELS = {
    **{form: [form.format(n) for n in range(1000, 1400)] for form in IDS},
    "stock codes": [f"{85000 + n}{'AB'[n % 2]}" for n in range(400)],
    "long addresses": [f"192.168.{100 + n // 100}.{100 + n % 100}" for n in range(400)],
    "long versions": [f"{1 + n // 100}.{n // 10 % 10}.{10 + n % 10}" for n in range(400)],
    "long diagnoses": [f"R{n // 10}.{n % 10}1" for n in range(400)],
    "courses": [f"{('CS', 'EE', 'ME', 'BIO', 'ART')[n % 5]} {100 + n}.01" for n in range(400)],
    "resolutions": [f"{640 + n}x{480 + n}" for n in range(400)],
    "seats": [f"{n // 6}{'ABCDEF'[n % 6]}" for n in range(400)],
    "hashes": [f"{n * 2654435761 % 2**32:08x}" for n in range(400)],
    "addresses": [f"10.0.{n // 20}.{n % 20}" for n in range(400)],
    "versions": [f"{n // 100}.{n // 10 % 10}.{n % 10}" for n in range(400)],
    "phones": [f"555-{100 + n}-{4000 + n}" for n in range(400)],
    "diagnoses": [f"E{n // 10}.{n % 10}" for n in range(400)],
    "streets": [f"{n} {('Elm', 'Oak', 'Ash', 'Yew', 'Fir')[n % 5]} St" for n in range(400)],
    "parts": [f"{1000 + n}-{n % 90:02}" for n in range(400)],
}


@pytest.mark.parametrize("form", LABELS)
def test_ids_stay_categories(form):
    assert (
        ft.DecisionTreeRegressor().fit(pd.DataFrame({"x": LABELS[form]}), Y).is_categorical_.all()
    )


SEASONS = [f"{year}-{(year + 1) % 100:02}" for year in range(2003, 2012)]


@pytest.mark.parametrize("seasons", [SEASONS, SEASONS[-1:]])
def test_seasons_stay_categories(seasons):
    table, y = pd.DataFrame({"season": seasons}), Y[: len(seasons)]
    model = ft.DecisionTreeRegressor().fit(table, y)
    assert model.categories_ == [seasons]
    with pytest.warns(ft.UnseenCategoryWarning, match="2012-13"):
        model.predict(pd.DataFrame({"season": ["2012-13"]}))


def test_a_month_that_looks_like_a_season_stays_a_month():
    table = pd.DataFrame({"month": ["2003-03", "2003-04", "2003-05"]})
    model = fasttree.dask.fit(ft.DecisionTreeRegressor(), dd.from_pandas(table, 3), Y[:3])
    assert model.is_categorical_ is None
    assert model.predict(table[1:2]) == model.predict_one({"month": "2003-04"}) == 1


def test_dask_keeps_seasons_as_categories():
    table = dd.from_pandas(pd.DataFrame({"season": SEASONS}), 3)
    assert fasttree.dask.fit(ft.DecisionTreeRegressor(), table, Y[:9]).categories_ == [SEASONS]
