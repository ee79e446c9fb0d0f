"""`time=` orders the rows and shows the gaps; without it, plain disorder is refused.

The peers' numbers are from fixtures/panel.R.
"""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from support import FIXTURES

import shrinkreg as sr
from shrinkreg.core.periods import periods_of
from shrinkreg.data import read_design

FAULTS, MODEL = FIXTURES / "faults", "demand ~ price + stock"
SERIAL = [{"base": "ar1"}, {"cov": "hac"}]
KEPT = np.array([0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 14, 15, 16, 30, 31, 32, 33])


def panel():
    return pd.read_csv(FIXTURES / "panel.csv")


def series(n=48, rho=0.6, seed=0, **columns):
    x, e = lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=(2, n + 50)))[:, 50:]
    return pd.DataFrame({"x": x, "y": e, **columns})


@pytest.mark.parametrize(
    ("file", "rho", "price"), [("unsorted", 0.741913, 0.796531), ("gaps", 0.816004, 0.894912)]
)
def test_years_give_what_nlme_gives(file, rho, price):
    fit = sr.fit(MODEL, FAULTS / f"ar1_year_{file}.csv", "none", base="ar1(rho=ml)", time="year")
    assert_allclose([fit.statistics["ρ"], fit.coef["price"]], [rho, price], atol=2e-6)


@pytest.mark.parametrize("serial", SERIAL)
@pytest.mark.parametrize("small", [0, 10**6])
def test_without_time_disorder_is_refused_and_gaps_are_warned_of(serial, small, monkeypatch):
    monkeypatch.setattr("shrinkreg.data.design.SMALL_FILE", small)
    with pytest.raises(sr.DataError, match=r"'year' goes back in time.*time=\"year\""):
        sr.fit(MODEL, FAULTS / "ar1_year_unsorted.csv", **serial)
    with pytest.raises(sr.DataError, match="'date' goes back in time"):
        sr.fit("excess", FAULTS / "hac_unsorted.csv", **serial)
    with pytest.warns(sr.ShrinkregWarning, match="'year' skips 15 periods"):
        sr.fit(MODEL, FAULTS / "ar1_year_gaps.csv", **serial)


def test_newey_west_on_shuffled_dates_is_that_of_sandwich():
    fit = sr.fit("excess", FAULTS / "hac_unsorted.csv", "none", time="date", cov="hac(lags=4)")
    assert_allclose(fit.se, [0.272816836, 0.154722186])


@pytest.mark.parametrize("time", ["year", "visit"])
def test_newey_west_counts_periods_within_units(time):
    frame = panel()
    fit = sr.fit("y ~ x", frame, "none", time=time, groups="firm", cov="hac(lags=3)")
    x, when, firm = np.c_[np.ones(66), frame.x], frame[time].to_numpy(), pd.factorize(frame.firm)[0]
    apart = abs(when[:, None] - when) / {"year": 1, "visit": 1.1095}[time]
    kernel = (1 - apart / 4).clip(0) * (firm[:, None] == firm)
    moves = np.linalg.pinv(x) * fit.residuals.to_numpy()
    assert_allclose(fit.cov, moves @ kernel @ moves.T * 66 / 64, rtol=1e-6)


@pytest.mark.parametrize(
    ("time", "step", "nlme"),
    [
        ("year", 1, [0.7200275, 1.1438214, 0.6770496, 0.3842920, 0.1443677, 209.42984]),
        ("visit", 1.1095, [0.7013974, 1.1668171, 0.7681510, 0.3714187, 0.1412890, 208.31024]),
    ],
)
def test_a_panel_gives_what_corar1_and_corcar1_give(time, step, nlme):
    fit = sr.fit(
        "y ~ x", panel(), "none", base="ar1(rho=ml)", time=time, groups="firm", cov="model"
    )
    assert_allclose(
        [fit.statistics["ρ"] ** (1 / step), *fit.coef, *fit.se, fit.aic], nlme, rtol=1e-6
    )


def _dates(freq, **options):
    return pd.date_range("2001-03-01", periods=34, freq=freq, **options)


def _periods(freq):
    return pd.period_range("2001-03-01", periods=34, freq=freq)


COUNT = np.arange(34)
WAYS = {
    "five years": 1850 + 5 * COUNT,
    "quarters": 2000 + COUNT / 4,
    "rounded months": (2000 + COUNT / 12).round(3),
    "200103": _dates("MS").strftime("%Y%m").astype(int),
    "2001.03": _dates("MS").strftime("%Y.%m").astype(float),
    "2001.1": 2001.1 + COUNT // 4 + COUNT % 4 / 10,
    "20010301": _dates("D").strftime("%Y%m%d").astype(int),
    "2001Q1": _periods("Q").astype(str),
    "Q1 2001": _periods("Q").strftime("Q%q %Y"),
    "2001M03": _periods("M").strftime("%YM%m"),
    "Mar 2001": _dates("MS").strftime("%b %Y"),
    "Mar-01": pd.date_range("1999-03-01", periods=34, freq="MS").strftime("%b-%y"),
    "03/2001": _dates("MS").strftime("%m/%Y"),
    "2004-W53": pd.date_range("2004-11-01", periods=34, freq="W").strftime("%G-W%V"),
    "1999-00": np.array([f"{year}-{(year + 1) % 100:02}" for year in 1990 + COUNT]),
    "FY1990": np.array([f"FY{year}" for year in 1990 + COUNT]),
    "04/03/01": _dates("W").strftime("%d/%m/%y"),
    "ISO": _dates("W").strftime("%Y-%m-%d"),
    "day first": _dates("W").strftime("%d/%m/%Y"),
    "summer time": _dates("D", tz="Europe/London"),
    "working days in Tokyo": _dates("B", tz="Asia/Tokyo"),
    "durations": pd.to_timedelta(COUNT, "min"),
    **{freq: _dates(freq) for freq in ("ME", "BME", "QS", "YE", "4W", "B", "h", "10ms")},
    **{f"period {freq}": _periods(freq) for freq in "YQMW"},
}


@pytest.mark.parametrize("way", WAYS)
def test_times_become_periods_however_they_are_written(way):
    frame = series(len(KEPT), when=WAYS[way][KEPT]).sample(frac=1, random_state=0)
    for data, time in (frame, "when"), (frame.set_index("when"), "when"), (frame, frame.when):
        assert periods_of(read_design("y ~ x", data, time=time).rows).tolist() == KEPT.tolist()


@pytest.mark.parametrize("base", ["ols", "huber", "ar1", "heteroscedastic"])
def test_results_follow_the_users_rows(base):
    ordered = series(t=np.arange(48), w=np.linspace(1, 2, 48))
    ordered.loc[7, "y"] = np.nan
    shuffled = ordered.sample(frac=1, random_state=0)
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 1"):
        fit, plain = (
            sr.fit("y", data, base=base, weights="w", time="t") for data in (shuffled, ordered)
        )
    used = shuffled.dropna()
    assert list(fit.terms) == ["Intercept", "x"]
    assert_allclose(fit.conf_int(), plain.conf_int())
    assert list(fit.residuals.index) == list(used.index)
    assert_allclose(fit.fitted, fit.predict(used))
    assert_allclose(fit.predict(), fit.predict(used))
    assert_allclose(fit.fitted + fit.residuals, used.y)
    assert_allclose(fit.standardised_residuals, plain.standardised_residuals[used.index])


def test_a_panel_is_the_same_through_every_door():
    frame, options = panel(), {"time": "year", "groups": "firm", "base": "ar1"}
    expected = sr.fit("y ~ x", frame, **options).conf_int()
    for data in FIXTURES / "panel.csv", pl.from_pandas(frame), frame.set_index(["firm", "year"]):
        assert_allclose(sr.fit("y ~ x", data, **options).conf_int(), expected)
    vectors = options | {"time": frame.year.tolist(), "groups": frame.firm.to_numpy()}
    assert_allclose(sr.fit(frame[["x"]], frame.y, **vectors).conf_int(), expected)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"time": "year"}, r"'year' has the same value in rows.*groups="),
        ({"time": "firm"}, "Cannot read '.' in 'firm' as a time"),
        ({"time": ["01/02/2000"] * 66}, "Cannot read '01/02/2000'"),
        ({"time": 3, "groups": "firm"}, "same value within a group"),
        ({"time": "visit", "counts": 2}, "do not go together"),
        ({"time": "visit", "base": "ar1(rho=-0.5)"}, "cannot be negative"),
        ({"time": "year", "groups": np.arange(66), "base": "ar1"}, "No group has two rows"),
        ({"groups": "firm", "base": "ar1"}, "needs time= too"),
        ({"counts": 2, "cov": "hac"}, "Leave out counts="),
    ],
)
def test_times_that_place_no_series_are_refused(options, said):
    with pytest.raises(sr.ShrinkregError, match=said):
        sr.fit("y ~ x", panel(), **options)


@pytest.mark.parametrize("serial", SERIAL)
@pytest.mark.parametrize(("name", "first"), [("anno", 1990), ("year", 1), ("t", 0)])
def test_a_stacked_panel_is_refused(serial, name, first):
    frame = series(firm=np.arange(48) // 8, **{name: first + np.arange(48) % 8})
    with pytest.raises(sr.DataError, match=f'time="{name}" and groups="firm"'):
        sr.fit("y ~ x", frame, **serial)


@pytest.mark.parametrize(
    "columns",
    [
        {"year": 1990 + np.arange(48) // 12, "month": 1 + np.arange(48) % 12},
        {"day": np.arange(48) // 24, "time": np.arange(48) % 24},
        {"year": np.random.default_rng(0).normal(size=48)},
        {"rank": np.random.default_rng(0).permutation(48)},
        {"altitude": np.random.default_rng(0).integers(1500, 2200, 48)},
        {
            "sold": pd.date_range("2020", periods=48),
            "built": pd.date_range("1990", periods=48)[::-1],
        },
    ],
)
def test_a_series_is_not_refused_for_its_other_columns(columns):
    assert not sr.fit("y ~ x", series(**columns), base="ar1").warnings


@pytest.mark.parametrize("source", ["iterator", "dask", "files"])
def test_blocks_are_checked(source, monkeypatch, tmp_path):
    def fit(*parts):
        frames = [frame[start:stop] for start, stop in parts]
        if source == "dask":
            import dask.dataframe as dd

            return sr.fit("y ~ x", dd.from_map(lambda part: part, frames), base="ar1")
        paths = [tmp_path / f"{start}.csv" for start, _ in parts]
        for part, path in zip(frames, paths, strict=True):
            part.to_csv(path, index=False)
        return sr.fit("y ~ x", paths if source == "files" else iter(frames), base="ar1")

    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    monkeypatch.setattr("shrinkreg.data.blocks.distributed.HEAD_ROWS", 1)
    monkeypatch.setattr("shrinkreg.data.limits.LOADED", 0)
    frame = series(day=pd.date_range("2020", periods=48))
    whole = sr.fit("y ~ x", frame, base="ar1")
    assert_allclose(fit((0, 20), (20, 30), (30, 48)).conf_int(), whole.conf_int())
    with pytest.raises(sr.DataError, match="'day' goes back in time after the first block"):
        fit((0, 20), (30, 48), (20, 30))
    with pytest.warns(sr.ShrinkregWarning, match="'day' skips periods"):
        fit((0, 20), (30, 48))
    frame = frame.sample(frac=1, random_state=0)
    with pytest.raises(sr.DataError, match="'day' goes back in time at row"):
        fit((0, 20), (20, 48))


def test_a_pickle_holds_no_unused_times():
    years = np.arange(1950.25, 1998)
    kept = pickle.dumps(sr.fit("y ~ x", series(year=years), base="ar1"))
    assert years[5].tobytes() not in kept
    assert pickle.loads(kept).design.chronology.times.name == "year"
    of_arrays = sr.fit(years[:, None], np.sin(years))
    assert_allclose(pickle.loads(pickle.dumps(of_arrays)).conf_int(), of_arrays.conf_int())


def coverage(n, rho, samples, **options):
    limits = [
        sr.fit(*series(n, rho, seed).to_numpy().T, "none", **options).conf_int().iloc[1]
        for seed in range(samples)
    ]
    lower, upper = np.transpose(limits)
    return np.mean((lower < 0) & (upper > 0)), np.median(upper - lower)


def test_hac_holds_its_level_and_is_not_wide_without_need():
    assert coverage(100, 0.9, 200, cov="hac")[0] >= 0.93
    assert coverage(100, 0, 50, cov="hac")[1] < 1.1 * coverage(100, 0, 50, cov="model")[1]


def test_hac_gives_a_single_rows_dummy_the_error_of_that_row():
    frame = series(200, rho=0, pulse=np.arange(200) == 90)
    hac, model = (sr.fit("y", frame, "none", cov=cov).se["pulse"] for cov in ("hac", "model"))
    assert hac == pytest.approx(model, rel=0.15)


def test_ar1_averages_over_the_restricted_likelihood_of_rho():
    frame, lag = series(30, 0.3, x=np.arange(30) % 20), abs(np.arange(30)[:, None] - np.arange(30))
    x, y = np.c_[np.ones(30), frame.x], frame.y.to_numpy()
    fit = sr.fit("y ~ x", frame, "none", base="ar1")
    heights, errors = [], []
    for rho in np.linspace(-0.99, 0.99, 400):
        inverse = np.linalg.inv(rho**lag)
        cov = np.linalg.inv(x.T @ inverse @ x)
        coef = cov @ x.T @ inverse @ y
        rss = (y - x @ coef) @ inverse @ (y - x @ coef)
        heights.append(np.sqrt(np.linalg.det(inverse) * np.linalg.det(cov)) * rss**-14)
        errors.append(cov[1, 1] * rss / 28 + (coef[1] - fit.coef["x"]) ** 2)
    known = sr.fit("y ~ x", frame, "none", base=sr.bases.AR1(rho=fit.statistics["ρ"]))
    wider = np.sqrt(np.average(errors, weights=heights)) / fit.se["x"]
    assert wider > 1.05
    prepared = fit.solution.prepared
    root = prepared.base_fit.widened(
        prepared.rows, prepared.problem, prepared.problem.covariance_root(1.0)
    )
    assert np.linalg.norm(root[1]) * fit.sigma == pytest.approx(wider * fit.se["x"], rel=0.01)
    # The sandwich between the roots is only near the identity.
    assert fit.base_se["x"] / known.base_se["x"] == pytest.approx(wider, rel=0.03)


@pytest.mark.parametrize("way", ["Mar-01", "03/2001", "2004-W53", "1999-00", "FY1990"])
def test_shuffled_times_that_are_text_are_refused(way):
    frame = series(34, when=WAYS[way]).sample(frac=1, random_state=0, ignore_index=True)
    with pytest.raises(sr.DataError, match='Give time="when"'):
        sr.fit("y ~ x", frame, base="ar1")


def test_a_panel_with_fixed_effects_has_forecast_intervals():
    frame = series(120, unit=np.repeat(list("abcdefgh"), 15), t=np.tile(np.arange(15), 8))
    options = {"base": "ar1", "time": "t", "groups": "unit", "controls": ["unit"]}
    fit = sr.fit("y ~ x + unit", frame[frame.t < 14], **options)
    ahead, line = sr.forecast(fit, frame[frame.t == 14]), fit.predict(frame, "prediction")
    widths = (ahead.upper - ahead.lower) / (line.upper - line.lower)[ahead.index]
    assert widths.between(0.6, 1.1).all()


@pytest.mark.parametrize(("form", "next_month"), [("%Y-%m", "2001-02"), ("%b-%y", "Feb-01")])
def test_one_new_month_is_read_as_the_fitted_ones_were(form, next_month):
    months = pd.date_range(end="2001-01-01", periods=48, freq="MS").strftime(form)
    fit = sr.fit("y ~ x", series(when=months), base="ar1", time="when")
    assert sr.forecast(fit, {"x": [0], "when": [next_month]}).horizon.tolist() == [1]


def test_days_without_a_year_are_not_months():
    weeks = pd.date_range("2001-01-07", periods=20, freq="W").strftime("%b-%d")
    assert not sr.fit("y ~ x", series(20, when=weeks), base="ar1").warnings


def test_hac_does_not_depend_on_what_the_units_are_called():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(12), 10)
    frame = series(120, rho=0.5, t=np.tile(np.arange(10), 12))
    first, *others = (
        sr.fit("y ~ x", frame, cov="hac", time="t", groups=rng.permutation(12)[unit]).table()
        for _ in range(8)
    )
    for other in others:
        assert_allclose(other, first)


def test_a_time_in_two_columns_is_told_how_to_become_one():
    frame = series(year=2000 + np.arange(48) // 12, month=np.arange(48) % 12 + 1)
    with pytest.raises(sr.DataError, match="combine 'year' and 'month'"):
        sr.fit("y ~ x", frame, base="ar1", time=["year", "month"])


def refuses(frame, said):
    for formula, options in ("y ~ lag(x)", {}), *(("y ~ x", serial) for serial in SERIAL):
        with pytest.raises(sr.DataError, match=said):
            sr.fit(formula, frame, **options)


@pytest.mark.filterwarnings("ignore:The steps of")
@pytest.mark.parametrize(
    ("name", "unit", "times"),
    [
        ("Time", "Chick", np.tile([*range(0, 22, 2), 21], 4)),
        ("Time", "Pig", np.tile(np.arange(1, 13), 4)),
        ("Time", "tree", np.tile([152, 174, 201, 227], 12)),
        ("time", "Rat", np.tile([0.25, 0.57, 1.12, 2, 3.8, 9], 8) + np.arange(48) / 1000),
        ("period", "subject", np.tile([1, 2, 3, 4], 12)),
        ("month", "firm_id", np.tile(np.arange(1, 13), 4)),
        ("age", "child", np.tile([8, 10, 12], 16)),
    ],
)
def test_times_that_start_again_for_each_unit_are_refused(name, unit, times):
    units = np.cumsum(np.r_[1, np.diff(times) < 0])
    frame = series(**{unit: units, name: times}, years_in_school=20 - units)
    refuses(frame, f'time="{name}" and groups="{unit}"')
    fit = sr.fit("y ~ lag(x)", frame, base="ar1", time=name, groups=unit)
    assert fit.n == 48 - units.max()


MONTHS = pd.date_range("2001-01-01", periods=48, freq="MS")
FISCAL = MONTHS + pd.DateOffset(months=6)
DAYS = pd.date_range("2001-12-10", periods=48)
QUARTERS = pd.date_range("2001", periods=48, freq="QS")
WEEKS = pd.date_range("2012-03-05", periods=48, freq="W-MON")
IN_PARTS = {
    "months": {"year": MONTHS.year, "month": MONTHS.month},
    "named months": {"Year": MONTHS.year, "Month": MONTHS.strftime("%b")},
    "counted years": {"yr": MONTHS.year - 2000, "month": MONTHS.month},
    "fiscal years": {"fiscal_year": MONTHS.year, "month": FISCAL.month},
    "quarters": {"year": QUARTERS.year, "quarter": [f"Q{q}" for q in QUARTERS.quarter]},
    "weeks": {"year": WEEKS.year, "week": WEEKS.isocalendar().week.to_numpy(int)},
    "days": {"Month": DAYS.month, "Day": DAYS.day},
    "dates": {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
    "hours": {"date": DAYS[np.arange(48) // 24], "hour": np.arange(48) % 24},
}


@pytest.mark.parametrize("way", IN_PARTS)
def test_disorder_within_a_longer_time_is_refused(way):
    frame = series(**IN_PARTS[way])
    *longer, finest = IN_PARTS[way]
    runs = frame.groupby(longer, sort=False).ngroup()
    frame["budget"] = runs * 7 % 5  # changes as a panel's unit would
    if way != "hours":
        assert not sr.fit("y ~ lag(x)", frame, base="ar1").warnings
    shuffled = frame.iloc[np.lexsort([frame.x, runs])].reset_index(drop=True)
    refuses(shuffled, f"'{finest}' goes back in time at row .* Combine")


def test_months_sorted_as_text_are_refused():
    frame = series(year=MONTHS.year, month=MONTHS.month.astype(str))
    refuses(frame.sort_values(["year", "month"]), "'month' goes back in time at row 1\\.")


def test_a_gap_shows_in_a_year_and_a_month():
    with pytest.raises(sr.DataError, match="'year' and 'month' skips 2 periods"):
        sr.fit("y ~ lag(x)", series(**IN_PARTS["months"]).drop([5, 6]))


@pytest.mark.parametrize("name", ["date", "order_date", "Timestamp"])
@pytest.mark.parametrize(("per_day", "origin"), [(1, 25_569), (86_400, 0), (86_400_000, 0)])
def test_dates_may_be_counts_of_days_or_seconds(name, per_day, origin):
    frame = series(**{name: ((MONTHS - pd.Timestamp(0)).days + origin) * per_day})
    shuffled = frame.sample(frac=1, random_state=0, ignore_index=True)
    refuses(shuffled, f'Give time="{name}"')
    plain, timed = sr.fit("y ~ lag(x)", frame), sr.fit("y ~ lag(x)", shuffled, time=name)
    assert_allclose(timed.coef, plain.coef)
    assert timed.design.timeline.clock.period == "1 month"


def test_a_shuffled_panel_with_uneven_visits_is_refused():
    frame = series(50, Time=np.tile([152, 174, 201, 227, 258], 10), tree=np.arange(50) // 5)
    refuses(frame.sample(frac=1, random_state=0), 'time="Time" and groups="tree"')


@pytest.mark.parametrize("name", ["sales_to_date", "salesToDate"])
@pytest.mark.parametrize("months", [12, 48])
def test_a_running_total_is_no_date(name, months):
    sales = np.random.default_rng(0).integers(200, 1400, 48).reshape(-1, months)
    frame = series(**{name: 3000 + sales.cumsum(axis=1).ravel()})
    assert not sr.fit("y ~ lag(x)", frame, base="ar1").warnings


def test_an_elapsed_time_is_no_date():
    frame = series(200, timestamp=50 * np.arange(200))
    assert read_design("y ~ x", frame, time="timestamp").timeline.clock.period == "50"


@pytest.mark.parametrize(("name", "first", "step"), [("timestamp", 1.6e9, 3600), ("date", 44e3, 9)])
def test_uneven_counts_of_days_or_seconds_show_the_order(name, first, step):
    times = first + np.random.default_rng(0).integers(step // 2, 2 * step, 48).cumsum()
    refuses(series(**{name: times[::-1]}), "runs backward")


def test_unix_dates_may_start_at_their_origin():
    seconds = (pd.date_range("1970", periods=48, freq="MS") - pd.Timestamp(0)).total_seconds()
    design = read_design("y ~ x", series(date=seconds), time="date")
    assert design.timeline.clock.period == "1 month"


def test_several_files_may_have_unused_dates_with_the_day_first(tmp_path):
    frame = series(date=pd.date_range("2020", periods=48).strftime("%d/%m/%Y"))
    frame[:24].to_csv(tmp_path / "1.csv", index=False)
    frame[24:].to_csv(tmp_path / "2.csv", index=False)
    assert_allclose(sr.fit("y ~ x", str(tmp_path / "*.csv")).coef, sr.fit("y ~ x", frame).coef)
