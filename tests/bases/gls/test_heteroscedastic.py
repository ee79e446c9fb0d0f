import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import shrinkreg as sr


def sample(n=200, slope=1.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 2)) + np.array([0, 5])
    return x, x.sum(axis=1) + np.exp(slope * x[:, 0] / 2) * rng.normal(size=n)


@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_the_two_steps_in_statsmodels(intercept, weighted):
    x, y = sample()
    w = np.linspace(1, 4, 200) ** weighted
    columns = sm.add_constant(x) if intercept == "free" else x
    logs = sm.OLS(np.log(sm.WLS(y, columns, w).fit().wresid ** 2), sm.add_constant(x)).fit()
    peer = sm.WLS(y, columns, w * np.exp(-logs.fittedvalues)).fit()
    fit = sr.fit(x, y, "none", base="heteroscedastic", weights=w, intercept=intercept)
    assert_allclose([fit.coef, fit.se], [peer.params, peer.bse], rtol=1e-9)
    assert fit.aic == pytest.approx(peer.aic + 2 * 3)  # it counts no variance parameters
    assert fit.statistics["p of equal variances"] == pytest.approx(logs.f_pvalue)
    table = fit.tables()["Variance function"]
    assert_allclose(table.T, [logs.params[1:], logs.bse[1:], logs.pvalues[1:]], rtol=1e-7)


def test_prediction_intervals_follow_the_variance():
    fit = sr.fit(*sample(5_000), base="heteroscedastic")
    limits = fit.predict(np.array([[-2, 5], [2, 5]]), interval="prediction")
    assert_allclose((limits.upper - limits.lower) / (2 * 1.96), np.exp([-1, 1]), rtol=0.1)


def test_the_only_row_of_a_level_is_not_taken_for_a_precise_one():
    x, y = sample(slope=0)
    fit = sr.fit(np.c_[x, np.arange(200) == 0], y, "none", base="heteroscedastic")
    assert 0.7 < fit.se["x3"] < 1.4


def test_says_when_it_is_not_called_for():
    notes = " ".join(sr.fit(*sample(40, slope=0), base="heteroscedastic", cov="model").notes)
    assert "little sign" in notes and "too narrow" in notes
    assert not sr.fit(*sample(), base="heteroscedastic").notes
