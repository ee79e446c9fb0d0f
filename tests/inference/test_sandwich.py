import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize
from support import collinear

import shrinkreg as sr

X, Y = collinear(60, 3)
ONES_X = sm.add_constant(X)
RNG = np.random.default_rng(3)
W, GROUPS = RNG.uniform(0.5, 2, 60), RNG.integers(12, size=60)
ETA = (Y - Y.mean()) / Y.std()
RESPONSES = {
    "logistic": (1.0 * (RNG.logistic(ETA) > 0), sm.families.Binomial()),
    "poisson": (1.0 * RNG.poisson(np.exp(1 + ETA / 2)), sm.families.Poisson()),
    "gamma": (RNG.gamma(3, np.exp(ETA / 2)), sm.families.Gamma(sm.families.links.Log())),
}
KINDS = {
    **{f"hc{i}": ({}, f"HC{i}", {}) for i in range(4)},
    "hac(lags=3)": ({}, "HAC", {"maxlags": 3, "use_correction": True}),
}


@pytest.mark.parametrize("cov", KINDS)
def test_least_squares_agrees_with_statsmodels(cov):
    ours, kind, theirs = KINDS[cov]
    fit = sr.fit(X, Y, "none", weights=W, cov=cov, **ours)
    peer = sm.WLS(Y, ONES_X, W).fit(cov_type=kind, cov_kwds=theirs, use_t=True)
    np.testing.assert_allclose(fit.cov, peer.cov_params())
    np.testing.assert_allclose(fit.conf_int(), peer.conf_int())
    np.testing.assert_allclose(fit.p_values, peer.pvalues)
    assert fit.covariance.label in fit.conf_int().attrs["label"]
    assert any("Standard errors allow" in note for note in fit.notes)


@pytest.mark.parametrize("base", RESPONSES)
@pytest.mark.parametrize("cov", ["hc0", "hac(lags=3)"])
def test_a_glm_agrees_with_statsmodels(base, cov):
    (ours, kind, theirs), (y, family) = KINDS[cov], RESPONSES[base]
    fit = sr.fit(X, y, base=base, cov=cov, **ours)
    peer = sm.GLM(y, ONES_X, family).fit(cov_type=kind, cov_kwds=theirs, tol=1e-12)
    np.testing.assert_allclose(fit.base_se, peer.bse, rtol=1e-5)


def test_the_negative_binomial_agrees_with_statsmodels_at_its_theta():
    y = 1.0 * np.random.default_rng(0).negative_binomial(2, 2 / (2 + np.exp(1 + ETA / 2)))
    fit = sr.fit(X, y, base="negbin", cov="hc0")
    family = sm.families.NegativeBinomial(alpha=1 / fit.statistics["θ"])
    peer = sm.GLM(y, ONES_X, family).fit(cov_type="HC0", tol=1e-12)
    np.testing.assert_allclose(fit.base_se, peer.bse, rtol=1e-5)


def test_hc3_of_a_glm_is_its_one_step_jackknife():
    y, family = RESPONSES["poisson"]
    peer = sm.GLM(y, ONES_X, family).fit(tol=1e-12)
    information = (ONES_X.T * peer.mu) @ ONES_X
    steps = np.array(
        [
            np.linalg.solve(information - mu * np.outer(x, x), x * e)
            for x, mu, e in zip(ONES_X, peer.mu, y - peer.mu, strict=True)
        ]
    )
    np.testing.assert_allclose(
        sr.fit(X, y, "none", base="poisson", cov="hc3").cov, steps.T @ steps, rtol=1e-5
    )


@pytest.mark.parametrize("base", ["huber", "bisquare", "mm"])
def test_a_robust_base_agrees_with_numerical_derivatives(base):
    y = Y + 10 * (np.arange(60) < 4)
    fit = sr.fit(X, y, "none", base=base, cov="hc0")
    limit = fit.method.base.c * fit.solution.prepared.base_fit.scale

    def scores(coef):
        e = y - ONES_X @ coef
        psi = e.clip(-limit, limit) if base == "huber" else e * (1 - (e / limit) ** 2).clip(0) ** 2
        return ONES_X * psi[:, None]

    slope = optimize.approx_fprime(fit.coef.to_numpy(), lambda coef: scores(coef).sum(axis=0))
    influence = np.linalg.solve(slope, scores(fit.coef.to_numpy()).T)
    np.testing.assert_allclose(fit.se, np.linalg.norm(influence, axis=1), rtol=1e-4)


def test_feasible_gls_is_least_squares_on_whitened_rows():
    fit = sr.fit(X, Y, base="ar1", cov="hc3")
    rho = fit.solution.prepared.base_fit.rho
    whiten = np.eye(60) - rho * np.eye(60, k=-1)
    whiten[0, 0] = np.sqrt(1 - rho**2)
    np.testing.assert_allclose(
        fit.base_se, sm.OLS(whiten @ Y, whiten @ ONES_X).fit().HC3_se, rtol=1e-5
    )
    fit = sr.fit(X, Y, base="heteroscedastic", cov="hc3")
    weights = np.exp(-ONES_X @ fit.solution.prepared.base_fit.log_variance)
    np.testing.assert_allclose(fit.base_se, sm.WLS(Y, ONES_X, weights).fit().HC3_se, rtol=1e-5)


def test_the_covariance_passes_through_the_filter():
    fit = sr.fit(X, Y, "ridge", k=30.0, scale="none", cov="hc3")
    gram = ONES_X.T @ ONES_X
    carry = np.linalg.solve(gram + np.diag([0, 30, 30, 30]), gram)
    peer = sm.OLS(Y, ONES_X).fit(cov_type="HC3")
    np.testing.assert_allclose(fit.cov, carry @ peer.cov_params() @ carry.T)
    assert fit.mse == pytest.approx(np.trace(fit.mse_matrix.iloc[1:, 1:]))


def test_many_blocks_and_a_large_offset_change_nothing():
    x, y = collinear(60_000, 2)
    peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3")
    np.testing.assert_allclose(sr.fit(x + 1e6, y, cov="hc3").base_se[1:], peer.bse[1:], rtol=1e-7)


def test_a_row_with_a_column_of_its_own_takes_the_models_variance():
    x = np.c_[X, np.arange(60) == 0]
    fit = sr.fit(x, Y, cov="hc3")
    assert fit.sigma < fit.base_se["x4"] < 2 * fit.sigma
    np.testing.assert_allclose(fit.base_se[:4], sr.fit(X[1:], Y[1:], cov="hc3").base_se)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "hc9"}, "no covariance 'hc9'"),
        ({"cov": "cluster"}, "groups="),
        ({"cov": "hc3", "groups": GROUPS}, "groups="),
        ({"cov": "hac(lags=-1)"}, "whole number of lags"),
        ({"cov": "hac(lags=60)"}, "less than the number of rows"),
        ({"groups": np.zeros(60)}, "same group"),
        ({"cov": "hc3", "restrictions": "x1 = 1 +/- 1"}, "stochastic restriction"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(X, Y, **options)


def test_wide_data_have_no_residuals_to_use():
    with pytest.raises(sr.EstimationError, match="needs the residuals"):
        sr.fit(*collinear(10, 14), cov="hc3")


@pytest.mark.parametrize("base", ["ols", "poisson", "huber"])
def test_an_exact_restriction_gives_the_covariance_of_the_smaller_model(base):
    y = RESPONSES["poisson"][0]
    tied = sr.fit(X, y, "none", base=base, cov="hc3", restrictions="x1 = x2")
    smaller = sr.fit(np.c_[X[:, 0] + X[:, 1], X[:, 2]], y, "none", base=base, cov="hc3")
    np.testing.assert_allclose(tied.se, smaller.se.iloc[[0, 1, 1, 2]], rtol=1e-5)


@pytest.mark.parametrize("base", ["ols", "poisson"])
def test_hc3_works_on_rows_read_in_blocks(base):
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=RESPONSES["poisson"][0])
    blocks = (frame[start : start + 20] for start in range(0, 60, 20))
    streamed, whole = (sr.fit("y ~ .", data, base=base, cov="hc3") for data in (blocks, frame))
    np.testing.assert_allclose(streamed.table(), whole.table(), rtol=1e-5)
