"""Lags and differences, against columns that are looked up one row at a time."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkreg as sr
from shrinkreg.data import limits

rng = np.random.default_rng(0)
PANEL = pd.DataFrame(
    [(unit, year) for unit in "abcd" for year in range(1990, 2010)], columns=["unit", "year"]
).assign(x=rng.uniform(1, 3, 80), z=rng.normal(size=80), party=rng.choice(["l", "r", "c"], 80))
PANEL["y"] = PANEL.x + rng.normal(size=80)
SERIES = PANEL[:20].drop(columns="unit")
HOLED = PANEL.drop([5, 6, 33]).sample(frac=1, random_state=0)
HOLED.loc[10, "z"] = HOLED.loc[50, "x"] = HOLED.loc[70, "y"] = np.nan
BY = {"time": "year", "groups": "unit"}


def before(name, k, table=HOLED):
    known = dict(zip(zip(table.unit, table.year, strict=True), table[name], strict=True))
    return pd.Series([known.get((unit, year - k)) for unit, year in known], table.index)


BY_HAND = HOLED.assign(
    x1=before("x", 1), x2=before("x", 2), y1=before("y", 1), party1=before("party", 1)
)


@pytest.mark.parametrize(
    ("formula", "by_hand"),
    [
        ("y ~ lag(x) + z", "y ~ x1 + z"),
        ("y ~ lag(x, 0:2)", "y ~ x + x1 + x2"),
        ("y ~ lag(log(x), 1:2):z", "y ~ log(x1):z + log(x2):z"),
        ("y ~ log(lag(x, k=2)) + lag(lag(x))", "y ~ log(x2) + x2"),
        ("diff(y) ~ diff(log(x), 2) + lag(y)", "I(y - y1) ~ log(x / x2) + y1"),
        ("y ~ diff(diff(x))", "y ~ I(x - 2 * x1 + x2)"),
        ("y ~ lag(party) * z", "y ~ party1 * z"),
        ("y ~ C(lag(party), base='r')", "y ~ C(party1, base='r')"),
        ("y ~ ns(lag(x), 3) + offset(lag(y))", "y ~ ns(x1, 3) + offset(y1)"),
        ("y ~ lag(x) + lag(x^2)", "y ~ x1 + I(x1^2)"),
    ],
)
def test_lags_follow_time_and_units_and_come_before_rows_are_dropped(formula, by_hand, tmp_path):
    with pytest.warns(sr.ShrinkregWarning, match="missing values"):
        fit, expected = sr.fit(formula, HOLED, **BY), sr.fit(by_hand, BY_HAND, **BY)
    pd.testing.assert_series_equal(fit.fitted, expected.fitted)
    np.testing.assert_allclose(fit.conf_int(), expected.conf_int())
    fit.save(tmp_path / "fit.json")
    with pytest.warns(sr.ShrinkregWarning):
        predicted = expected.predict(BY_HAND)
        for model in fit, sr.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
            pd.testing.assert_series_equal(model.predict(HOLED), predicted)


def test_the_rows_that_lags_cost_are_a_note():
    fit = sr.fit("y ~ lag(x, 0:2)", PANEL.drop(5), **BY)
    (notice,) = [notice for notice in fit.notices if notice.code == "lagged_rows"]
    assert (notice.level, fit.n, fit.warnings) == ("note", 69, [])
    assert "10 of 79 rows" in notice.text
    assert list(fit.terms) == ["Intercept", "x", "lag(x, 1)", "lag(x, 2)"]
    assert list(sr.fit("y ~ lag(log(x), 0:1)", SERIES).terms[1:]) == ["log(x)", "lag(log(x), 1)"]


def test_a_lag_of_a_scaled_column_has_the_same_scale():
    scaled, raw = (sr.fit(f"y ~ diff({x})", SERIES, "none") for x in ("scale(x)", "x"))
    assert scaled.coef.iloc[1] == pytest.approx(raw.coef.iloc[1] * SERIES.x[1:].std())


def test_without_time_a_lag_is_the_row_above_through_every_door(tmp_path, monkeypatch):
    expected = np.polyfit(SERIES.x[:-1], SERIES.y[1:], 1)[::-1]
    SERIES.to_csv(tmp_path / "s.csv", index=False)
    monkeypatch.setattr(limits, "LOADED", 10)
    for data in SERIES, SERIES[["x", "y"]], pl.from_pandas(SERIES), tmp_path / "s.csv":
        np.testing.assert_allclose(sr.fit("y ~ lag(x)", data, "none").coef, expected)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ lag(x)", SERIES[::-1], {}, "'year' runs backward"),
        ("y ~ lag(x)", SERIES.drop(7), {}, "'year' skips 1 period"),
        ("y ~ lag(x)", PANEL, {}, 'groups="unit"'),
        ("y ~ lag(x)", PANEL.sort_values("year"), {}, 'groups="unit"'),
        ("y ~ lag(x)", PANEL, {"groups": "unit"}, "needs time= too"),
        ("y ~ lag(x)", PANEL, {"time": "year"}, "same value"),
        ("y ~ lag(x)", SERIES, {"counts": 2}, "Leave out counts="),
        ("y ~ lag(x, 20)", SERIES, {}, "shorter lags"),
        ("y ~ lag(x)", SERIES[:0], {}, "no rows"),
        ("y ~ lag(x, -1)", SERIES, {}, "periods back"),
        ("y ~ lag(x, 1.5)", SERIES, {}, "whole number"),
        ("y ~ lag(x, 1:99999999)", SERIES, {}, "up to 10,000"),
        ("y ~ log(lag(x, 0:2))", SERIES, {}, "goes outermost"),
        ("y ~ lag(y, 0:1)", SERIES, {}, "is the response"),
        ("y ~ diff(party)", SERIES, {}, "holds text"),
        ("y ~ " + "diff(" * 30 + "x" + ")" * 30, SERIES, {}, "nested"),
        ("y ~ . + lag(x)", SERIES.rename(columns={"z": "lag(x, 1)"}), {}, "Rename it"),
    ],
)
def test_refusals(formula, data, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(formula, data, **options)


def test_blocks_are_refused(monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 10)
    with pytest.raises(sr.LimitError, match="Lags need the rows in memory"):
        sr.fit("y ~ lag(x)", iter([SERIES[:10], SERIES[10:]]))


def test_uneven_steps_take_the_row_before_and_say_so():
    with pytest.warns(sr.ShrinkregWarning, match="a lag is the row before"):
        fit = sr.fit("y ~ lag(x)", SERIES, time=SERIES.x.cumsum())
    np.testing.assert_allclose(fit.coef, sr.fit("y ~ lag(x)", SERIES).coef)


def test_new_rows_reach_back_into_the_fitted_ones(tmp_path):
    old, new = PANEL[PANEL.year < 2007], PANEL[PANEL.year >= 2007][::-1]
    fit = sr.fit("y ~ lag(x, 0:2) + lag(party)", old, **BY)
    with pytest.warns(sr.ShrinkregWarning, match="8 rows whose lags"):
        expected = fit.predict(PANEL)[new.index]
    pd.testing.assert_series_equal(fit.predict(new), expected)
    fit.save(path := tmp_path / "fit.json")
    assert str(old.x.iloc[-1]) not in path.read_text()
    with pytest.warns(sr.ShrinkregWarning, match="8 rows whose lags"):
        pd.testing.assert_series_equal(sr.load(path).predict(new), expected.where(new.year == 2009))
    fit.save(path, last_row=True)
    pd.testing.assert_series_equal(sr.load(path).predict(new), expected)
    for rows, message in [
        (new.assign(year=new.year + 0.5), "not whole periods"),
        (new[new.year == 2009], "Include the earlier rows"),
        (new.drop(columns="year"), "year"),
        (pd.concat([new, new]), "same value"),
    ]:
        with pytest.raises(sr.ShrinkregError, match=message):
            fit.predict(rows)


def test_new_rows_can_be_timed_by_their_index_but_not_by_a_vector():
    dated = SERIES.drop(columns="year").set_axis(pd.date_range("2001", periods=20, freq="MS"))
    fit = sr.fit("y ~ lag(x)", dated[:18], time=dated.index[:18])
    np.testing.assert_allclose(fit.predict(dated[18:]), fit.coef @ [[1, 1], dated.x[17:19]])
    with pytest.raises(sr.DataError, match="a column's name as time="):
        sr.fit("y ~ lag(x)", SERIES, time=range(20)).predict(SERIES)


def test_a_forecast_takes_its_lags_from_the_end_of_the_series():
    ready = PANEL.assign(x1=before("x", 1, PANEL)).dropna()
    found, expected = (
        sr.forecast(sr.fit(formula, t[t.year < 2008], base="ar1", **BY), t[t.year >= 2008])
        for formula, t in [("y ~ lag(x)", PANEL), ("y ~ x1", ready)]
    )
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(sr.SpecificationError, match="Fit again with time="):
        sr.forecast(sr.fit("y ~ lag(x)", SERIES[:18], base="ar1"), SERIES[18:])


def test_cross_validation_never_trains_on_a_later_row():
    noise = pd.DataFrame({"y": np.random.default_rng(1).normal(size=60)})
    first = sr.validate("y ~ lag(y, 1:3)", noise).predictions.predicted
    noise.loc[45, "y"] = 50
    second = sr.validate("y ~ lag(y, 1:3)", noise).predictions.predicted
    np.testing.assert_allclose(first.loc[:45], second.loc[:45])
    assert first[46] != pytest.approx(second[46])


def test_each_lag_has_its_own_marginal_effect():
    fit = sr.fit("y ~ diff(x) + lag(z, 2)", PANEL, "none", **BY)
    _, change, slope = fit.coef
    expected = {"x": change, "lag(x, 1)": -change, "lag(z, 2)": slope}
    assert sr.marginal_effects(fit).effect.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("times", "extra"),
    [
        (np.arange(1990.0, 2009), 1995.5),
        (pd.date_range("2001", periods=19, freq="MS"), pd.Timestamp("2001-04-16")),
        (pd.date_range("2001", periods=19, freq="QS"), pd.Timestamp("2001-05-01")),
        (pd.date_range("2001", periods=19, freq="W"), pd.Timestamp("2001-01-22")),
        (pd.date_range("2001", periods=19), pd.Timestamp("2001-01-05 12:00")),
    ],
)
def test_one_short_step_does_not_become_the_period(times, extra):
    with pytest.warns(sr.ShrinkregWarning, match="a lag is the row before"):
        fit = sr.fit("y ~ lag(x)", SERIES.assign(year=sorted([*times, extra])), time="year")
    np.testing.assert_allclose(fit.coef, sr.fit("y ~ lag(x)", SERIES).coef)


def test_a_month_may_be_dated_on_an_odd_day():
    months = pd.Series(pd.date_range("2001", periods=20, freq="MS"))
    months[3] = pd.Timestamp("2001-04-16")
    found, expected = (
        sr.fit("y ~ lag(x)", table.drop(9), time="year")
        for table in (SERIES.assign(year=months), SERIES)
    )
    np.testing.assert_allclose(found.coef, expected.coef)


def test_lags_that_cost_most_rows_are_a_warning():
    with pytest.warns(sr.ShrinkregWarning, match="The lags cost 60 of 80 rows"):
        sr.fit("y ~ lag(x, 15)", PANEL, **BY)


@pytest.mark.parametrize("waves", [12, 40])
@pytest.mark.parametrize("dated", [False, True])
def test_a_few_years_in_a_row_among_every_second_year_are_years(waves, dated):
    years = np.r_[1935, 1936, 1937 + 2 * np.arange(waves)]
    table = PANEL[: len(years)].assign(unit="a", year=years)
    expected = sr.fit("y ~ x2", table.assign(x2=before("x", 2, table)).dropna())
    time = pd.to_datetime(table.year.astype(str), format="%Y") if dated else "year"
    np.testing.assert_allclose(sr.fit("y ~ lag(x, 2)", table, time=time).coef, expected.coef)
