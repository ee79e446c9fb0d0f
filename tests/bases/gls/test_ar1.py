import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import collinear, dataset, reference, reference_table

import shrinkreg as sr
from shrinkreg.bases import AR1
from shrinkreg.core.rows import Rows

TABLE = reference_table()
CASES = TABLE[TABLE.quantity == "ar1_coef"][["dataset", "setting"]].drop_duplicates().to_numpy()


def series(n=60, rho=0.6, seed=0):
    x, y = collinear(n, 2, sigma=0, seed=seed)
    noise = np.random.default_rng(seed + 1).normal(size=n)
    y += np.linalg.cholesky(covariance(rho, np.arange(n))) @ noise
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y})


def covariance(rho, times):
    return rho ** abs(times[:, None] - times) / (1 - rho**2)


def gls(frame, rho):
    """By the full covariance matrix: the estimate, its covariance and the log-likelihood."""
    frame = frame.dropna()
    x, y = np.c_[np.ones(len(frame)), frame[["a", "b"]]], frame.y.to_numpy()
    omega = covariance(rho, frame.index.to_numpy())
    inverse = np.linalg.inv(x.T @ np.linalg.solve(omega, x))
    coef = inverse @ x.T @ np.linalg.solve(omega, y)
    rss = (y - x @ coef) @ np.linalg.solve(omega, y - x @ coef)
    likelihood = stats.multivariate_normal(x @ coef, omega * rss / len(y)).logpdf(y)
    return coef, inverse * rss / (len(y) - 3), likelihood


@pytest.mark.parametrize(("name", "setting"), CASES)
def test_reference_values(name, setting):
    frame = dataset(name)
    fit = sr.fit(frame.columns[-1], frame, "none", base=f"ar1({setting})")
    assert_allclose(fit.coef, reference(name, "ar1_coef", setting), rtol=1e-8)
    assert_allclose(fit.se, reference(name, "ar1_se", setting), rtol=1e-8)
    assert_allclose(fit.sigma**2, reference(name, "ar1_sigma2", setting), rtol=1e-8)
    if not setting[-1].isdigit():
        assert_allclose(fit.statistics["ρ"], reference(name, "ar1_rho", setting), rtol=1e-8)


@pytest.mark.parametrize("rho", [-0.7, 0.6])
def test_missing_periods_are_allowed_for_exactly(rho):
    frame = series(rho=rho)
    frame.loc[[0, 7, 20, 21, 22, 40, 42, 59], "y"] = np.nan
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 8"):
        fit = sr.fit("y ~ .", frame, "none", base="ar1(rho=ml)")
    best = optimize.minimize_scalar(lambda r: -gls(frame, r)[2], bounds=(-0.99, 0.99))
    assert fit.statistics["ρ"] == pytest.approx(best.x, abs=1e-4)
    coef, cov, likelihood = gls(frame, fit.statistics["ρ"])
    assert_allclose(fit.coef, coef, rtol=1e-8)
    assert_allclose(fit.cov, cov, rtol=1e-8)
    assert fit.aic == pytest.approx(2 * 5 - 2 * likelihood)
    assert any("6 missing periods in 4 gaps" in note for note in fit.notes)


def test_prais_winsten_uses_only_adjacent_rows():
    frame, weights = series(), np.where(np.arange(60) % 7 == 3, 0, 1)
    fit = sr.fit("y ~ .", frame, "none", base="ar1", weights=weights)
    e = fit.residuals.reindex(range(60))
    pairs = pd.concat([e, e.shift()], axis=1).dropna().to_numpy()
    assert fit.statistics["ρ"] == pytest.approx(pairs.prod(axis=1).sum() / (pairs[:, 1] ** 2).sum())


def test_rho_near_one_keeps_its_digits():
    frame = series()
    fit = sr.fit("y ~ .", frame, "none", base=AR1(rho=0.9999))
    assert_allclose(fit.coef, gls(frame, 0.9999)[0], rtol=1e-6)


def test_explosive_errors_fall_back_on_maximum_likelihood_with_a_warning():
    frame = series().assign(y=lambda f: f.y + (-1.15) ** np.arange(60))
    with pytest.warns(sr.ShrinkregWarning, match="may be spurious"):
        fit = sr.fit("y ~ .", frame, base="ar1")
    assert_allclose(fit.coef, sr.fit("y ~ .", frame, base="ar1(rho=ml)").coef)


def test_non_convergence_is_refused():
    with pytest.raises(sr.EstimationError, match="ρ did not converge in 1 step"):
        sr.fit("y ~ .", series(), base="ar1(iterations=1)")


def test_colouring_gives_the_fitted_covariance_and_whitening_undoes_it():
    rows = Rows(np.zeros((9, 1)), np.zeros(9), np.arange(1.0, 10))
    fit = AR1(rho=-0.8, gaps=((3, 2),)).fit(rows, True)
    errors = fit.colour(rows, np.eye(9))
    expected = covariance(-0.8, np.r_[0:3, 5:11]) / np.sqrt(np.outer(rows.weights, rows.weights))
    assert_allclose(errors.T @ errors, expected)
    assert_allclose(fit.whiten(rows, errors.T), np.eye(9), atol=1e-12)


def test_resampled_rows_are_refused():
    with pytest.raises(sr.SpecificationError, match="each row once"):
        AR1().fit(Rows(*collinear(), copies=np.arange(40) % 2), True)


def test_durbin_watson_before_and_after():
    frame = series(200)
    figures, e = (
        sr.fit("y ~ .", frame, base="ar1").statistics,
        sr.fit("y ~ .", frame, "none").residuals,
    )
    assert figures["Durbin-Watson before"] == pytest.approx((e.diff() ** 2).sum() / (e**2).sum())
    assert 1.8 < figures["Durbin-Watson after"] < 2.2


def test_dates_out_of_order_are_refused():
    frame = series().assign(month=pd.date_range("2020-01-01", periods=60, freq="MS"))
    assert not any("consecutive" in n for n in sr.fit("y ~ a + b", frame, base="ar1").notes)
    with pytest.raises(sr.DataError, match="'month' runs backward"):
        sr.fit("y ~ a + b", frame[::-1], base="ar1")
    with pytest.raises(sr.DataError, match="'month' goes back in time at row"):
        sr.fit("y ~ a + b", frame.set_index("month").sort_values("a"), base="ar1")


def test_years_that_run_backward_are_refused():
    with pytest.raises(sr.DataError, match="'year' runs backward"):
        sr.fit("employed ~ gnp", dataset("longley")[::-1], base="ar1")


def test_periods_taken_out_beforehand_are_pointed_out():
    frame = series().assign(month=pd.period_range("2020-01", periods=60, freq="M")).drop([9, 10])
    with pytest.warns(sr.ShrinkregWarning, match="'month' skips 2 periods"):
        sr.fit("y ~ a + b", frame, base="ar1")
    with pytest.warns(sr.ShrinkregWarning, match="skip from 8 to 11"):
        sr.fit("y", frame.iloc[:, :3], base="ar1")


def test_blocks_may_lose_rows_at_their_ends_only(monkeypatch):
    def fitted(frame):
        blocks = (frame[start : start + 5] for start in range(0, 60, 5))
        with pytest.warns(sr.ShrinkregWarning, match="Dropped 13"):
            return [sr.fit("y ~ a + b", data, base="ar1") for data in (frame, blocks)]

    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    frame = series()
    frame.loc[[*range(6), *range(53, 60)], "y"] = np.nan
    whole, fit = fitted(frame)
    assert_allclose(fit.coef, whole.coef)
    assert_allclose(sr.forecast(fit, frame[53:], start=1), sr.forecast(whole, frame[53:]))
    with pytest.raises(sr.SpecificationError, match="end with 7 rows"):
        sr.forecast(fit, frame[:2])
    frame.loc[[19, 20], "a"] = np.nan
    with pytest.raises(sr.LimitError, match="2 missing periods needs all the rows"):
        sr.fit("y ~ a + b", iter([frame[:20], frame[20:]]), base="ar1")


@pytest.mark.parametrize("table", [pl.from_pandas, pa.table, dict])
def test_dates_are_checked_in_every_kind_of_table(table):
    frame = series().assign(day=pd.date_range("2020", periods=60)[::-1])
    with pytest.raises(sr.DataError, match="'day' runs backward"):
        sr.fit("y ~ a + b", table(frame), base="ar1")


def test_a_series_with_no_adjacent_rows_has_the_likelihoods_rho():
    alternate = sr.fit("y ~ .", series(), base="ar1", weights=np.arange(60) % 2)
    closed = sr.fit("y ~ .", series()[1::2], base="ar1(rho=ml)")
    assert alternate.statistics["ρ"] == pytest.approx(closed.statistics["ρ"] ** 0.5)
    assert_allclose(alternate.base_coef, closed.base_coef)
