import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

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

    weights = frame.w / past.w.mean()  # σ is that of a row of average weight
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
