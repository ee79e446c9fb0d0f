import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import FIXTURES

import shrinkreg as sr


def series(n=60, rho=0.7):
    rng, times = np.random.default_rng(0), np.arange(n)
    omega = rho ** abs(times[:, None] - times) / (1 - rho**2)
    x, shift, w = rng.normal(size=n), rng.normal(size=n), rng.uniform(0.5, 2, n)
    y = 1 + 2 * x + np.linalg.cholesky(omega) @ rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "shift": shift, "w": w}), omega


def test_equals_the_best_linear_unbiased_predictor():
    frame, omega = series()
    past, future = frame[:55], frame[55:]
    fit = sr.fit(
        "y ~ x", past, "none", base="ar1(rho=0.7)", weights="w", offset="shift", cov="model"
    )
    found = sr.forecast(fit, future, level=0.9, weights=future.w)

    weights = frame.w
    omega, x = omega / np.sqrt(np.outer(weights, weights)), np.c_[np.ones(60), frame.x]
    gain = np.linalg.solve(omega[:55, :55], omega[:55, 55:]).T
    centre = x[55:] @ fit.coef + future["shift"] + gain @ fit.residuals
    rest = x[55:] - gain @ x[:55]
    cov = fit.sigma**2 * (omega[55:, 55:] - gain @ omega[:55, 55:]) + rest @ fit.cov.values @ rest.T
    half = stats.t.ppf(0.95, 53) * np.sqrt(np.diag(cov))
    assert_allclose(found.T, [range(1, 6), centre, centre - half, centre + half])
    assert list(found.index) == [55, 56, 57, 58, 59]


def test_the_residual_fades_and_the_interval_widens_toward_the_predictions():
    fit, new = sr.fit("y ~ x", series()[0], base="ar1"), {"x": np.zeros(80)}
    found, plain = sr.forecast(fit, new), fit.predict(new, interval="prediction")
    carried = fit.residuals.iloc[-1] * fit.statistics["ρ"] ** found.horizon
    assert_allclose(found.prediction, plain.prediction + carried)
    assert (np.diff(found.upper - found.lower)[:6] > 0).all()
    assert_allclose(found.iloc[-1, 1:], plain.iloc[-1], rtol=0.01)


def test_future_rows_left_blank_in_the_data_are_recognised():
    frame = series()[0]
    expected = sr.forecast(sr.fit("y ~ x", frame[:57], base="ar1"), frame[57:])
    frame.loc[57:, "y"] = np.nan
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 3"):
        fit = sr.fit("y ~ x", frame, base="ar1")
    assert_allclose(sr.forecast(fit, frame[57:]), expected)
    with pytest.raises(sr.SpecificationError, match=r"start=1 if .* or start=4"):
        sr.forecast(fit, {"x": [0.0]})
    assert_allclose(sr.forecast(fit, {"x": [frame.x[59]]}, start=3), expected[2:])


def test_a_new_row_with_a_gap_keeps_its_period():
    fit = sr.fit("y ~ x", series()[0], base="ar1")
    with pytest.warns(sr.ShrinkregWarning, match="no prediction"):
        found = sr.forecast(fit, {"x": [0, np.nan, 1]})
    assert found.iloc[1, 1:].isna().all()
    assert_allclose(found.iloc[2], sr.forecast(fit, {"x": [0, 0, 1]}).iloc[2])


def test_a_saved_fit_and_one_in_blocks_forecast_alike(tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    frame, new = series()[0], {"x": [0.0, 1.0]}
    fit = sr.fit("y ~ x", frame, base="ar1")
    fit.save(tmp_path / "fit.json", last_row=True)
    in_blocks = sr.fit("y ~ x", iter([frame[:25], frame[25:]]), base="ar1")
    for other in (sr.load(tmp_path / "fit.json"), in_blocks):
        assert_allclose(sr.forecast(other, new), sr.forecast(fit, new))


@pytest.mark.parametrize(
    ("base", "options", "said"),
    [("ols", {}, 'base="ar1"'), ("ar1", {"start": 0}, "start"), ("ar1", {"level": 95}, "level")],
)
def test_refusals(base, options, said):
    with pytest.raises(sr.SpecificationError, match=said):
        sr.forecast(sr.fit("y ~ x", series()[0], base=base), {"x": [0]}, **options)


@pytest.mark.parametrize("time", ["year", "visit"])
def test_a_panels_forecast_is_the_best_linear_predictor_in_each_unit(time, tmp_path):
    frame = pd.read_csv(FIXTURES / "panel.csv")
    past, future = frame[frame.year < 2006], frame[frame.year >= 2006]
    options = {"time": time, "groups": "firm", "cov": "model"}
    fit = sr.fit("y ~ x", past, "none", base="ar1(rho=0.7)", **options)
    both, n = pd.concat([past, future]), len(past)
    when, firm = both[time].to_numpy() / fit.design.timeline.clock.step, pd.factorize(both.firm)[0]
    omega = 0.7 ** abs(when[:, None] - when) * (firm[:, None] == firm) / (1 - 0.7**2)
    gain, x = np.linalg.solve(omega[:n, :n], omega[:n, n:]).T, np.c_[np.ones(66), both.x]
    centre, rest = x[n:] @ fit.coef + gain @ fit.residuals, x[n:] - gain @ x[:n]
    cov = fit.sigma**2 * (omega[n:, n:] - gain @ omega[:n, n:]) + rest @ fit.cov.values @ rest.T
    upper = centre + stats.t.ppf(0.975, n - 2) * np.sqrt(np.diag(cov))

    fit.save(tmp_path / "fit.json", last_row=True)
    future.to_csv(tmp_path / "new.csv", index=False)
    for found in (
        sr.forecast(fit, future),
        sr.forecast(fit, future.set_index(["firm", time])),
        sr.forecast(fit, future[["x"]], time=future[time], groups=future.firm),
        sr.forecast(sr.load(tmp_path / "fit.json"), tmp_path / "new.csv"),
    ):
        assert_allclose(found[["prediction", "upper"]].T, [centre, upper])
    with pytest.warns(sr.ShrinkregWarning, match="no rows for 'e'"):
        new = sr.forecast(fit, future.assign(firm="e"))
    assert_allclose(new.drop(columns="horizon"), fit.predict(future, "prediction"))
    with pytest.raises(sr.DataError, match="needs the column 'firm'"):
        sr.forecast(fit, future.drop(columns="firm"))


def test_the_new_rows_times_give_the_horizon():
    frame = series()[0].assign(day=pd.bdate_range("2024-01-01", periods=60))
    fit = sr.fit("y ~ x", frame[:55][::-1], base="ar1", time="day")
    consecutive = sr.forecast(fit, frame[55:][["x"]])
    assert_allclose(sr.forecast(fit, frame.loc[[59, 56]]), consecutive.loc[[59, 56]])
    with pytest.raises(sr.DataError, match="'day' is not a later period"):
        sr.forecast(fit, frame[54:])
    with pytest.raises(sr.DataError, match="as they were in the fit: dates"):
        sr.forecast(fit, frame[55:].assign(day=2030))
    with pytest.raises(sr.SpecificationError, match="leave out start="):
        sr.forecast(fit, frame[55:], start=2)
    plain = sr.fit("y ~ x", frame[:55], base="ar1")
    with pytest.raises(sr.SpecificationError, match="given no time="):
        sr.forecast(plain, frame[55:], time="day")
    with pytest.raises(sr.DataError, match="not in order"):
        sr.forecast(plain, frame[55:][::-1])


MONTHS = pd.date_range("2001", periods=60, freq="MS")


@pytest.mark.filterwarnings("ignore:Dropped 2")
@pytest.mark.parametrize(
    "dates",
    [
        {"date": MONTHS},
        {"year": np.arange(1950, 2010)},
        {"survey_year": np.arange(1950, 2010)},
        {"date": np.arange(44000, 44060)},
        {"year": MONTHS.year, "month": MONTHS.month},
    ],
)
def test_without_time_the_tables_own_dates_give_the_horizon(dates, tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    frame = series()[0].assign(**dates)
    frame.loc[48:, "y"] = np.nan
    fit, new = sr.fit("y ~ x", frame[:50], base="ar1"), frame.loc[[51, 52, 58]]
    expected = sr.forecast(fit, frame[48:][["x"]]).loc[new.index]
    assert expected.horizon.tolist() == [4, 5, 11]
    fit.save(tmp_path / "fit.json", last_row=True)
    new.to_csv(tmp_path / "new.csv", index=False)
    in_blocks = sr.fit("y ~ x", iter([frame[:25], frame[25:50]]), base="ar1")
    for model in fit, sr.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)), in_blocks:
        for rows in new, tmp_path / "new.csv":
            assert_allclose(sr.forecast(model, rows), expected)
    assert sr.forecast(fit, new, start=1).horizon.tolist() == [1, 2, 8]


def test_dates_that_do_not_follow_are_refused():
    frame = series()[0]
    fit = sr.fit("y ~ x", frame.set_axis(MONTHS)[:50], base="ar1")
    assert sr.forecast(fit, frame.set_axis(MONTHS)[58:]).horizon.tolist() == [9, 10]
    assert sr.forecast(fit, frame[58:]).horizon.tolist() == [1, 2]
    with pytest.raises(sr.DataError, match="not a later period"):
        sr.forecast(fit, frame.set_axis(MONTHS)[49:])


@pytest.mark.parametrize(
    ("name", "first", "count", "following"),
    [
        ("month", 1, 12, 1),
        ("week", 202301, 52, 202401),
        ("month", 202301, 12, 202401),
        ("date", 2023001, 365, 2024001),
        ("id", 2001, 40, 2101),
    ],
)
def test_a_jump_in_plain_numbers_is_no_gap(name, first, count, following):
    fit = sr.fit("y ~ x", series(count)[0].assign(**{name: first + np.arange(count)}), base="ar1")
    new = {"x": [0, 0], name: [following, following + 1]}
    assert sr.forecast(fit, new).horizon.tolist() == [1, 2]


def test_a_forecast_passes_over_holidays_as_the_fit_did(monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    frame = series()[0].assign(date=pd.bdate_range("2021", periods=63).delete([40, 56, 59]))
    for data in frame[:55], iter([frame[:25], frame[25:55]]):
        fit = sr.fit("y ~ x", data, base="ar1")
        assert sr.forecast(fit, frame[55:]).horizon.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("time", [None, "date"])
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y"])
def test_new_dates_are_read_in_the_order_of_the_fitted_ones(form, time, tmp_path):
    frame = series(95)[0].assign(date=pd.date_range("2001", periods=95).strftime(form))
    past, new = frame[:90], frame.loc[[90, 91, 94]]
    past.to_csv(tmp_path / "past.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    for data in past, tmp_path / "past.csv":
        fit = sr.fit("y ~ x", data, base="ar1", time=time)
        fit.save(tmp_path / "fit.json", last_row=True)
        for model in fit, sr.load(tmp_path / "fit.json"):
            for rows in new, tmp_path / "new.csv":
                assert sr.forecast(model, rows).horizon.tolist() == [1, 2, 5]


@pytest.mark.parametrize("time", [None, "date"])
def test_a_new_file_may_state_another_order_of_day_and_month(time, tmp_path):
    frame = series(61)[0].assign(date=pd.date_range("2020", periods=61).strftime("%d/%m/%Y"))
    (path := tmp_path / "new.csv").write_text("date,x\n03/04/2020,0\n03/05/2020,1\n")
    fit = sr.fit("y ~ x", frame, base="ar1", time=time)
    assert sr.forecast(fit, path, read={"date_order": "mdy"}).horizon.tolist() == [3, 4]
