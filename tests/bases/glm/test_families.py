"""Beta, Bell, probit and complementary log-log fits, against R, statsmodels and brute force."""

import math
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.othermod.betareg import BetaModel

import shrinkreg as sr
from shrinkreg.bases.glm.bell import log_bell_number
from shrinkreg.numerics.special import gamma_remainder, lambert, mills_ratio

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

BIOPSY = sr.datasets.load("breast_biopsy")
# R's glm(malignant ~ thickness + chromatin, binomial(link)): coefficients, standard errors,
# deviance, and confint() for thickness.
R_GLM = {
    "probit": (
        [-4.7628493848, 0.4499595417, 0.6310652390],
        [0.3377768436, 0.0460414876, 0.0606595476],
        230.6545664,
        [0.3646398855, 0.5441831877],
    ),
    "cloglog": (
        [-5.5989150495, 0.5034382544, 0.5755968539],
        [0.37755563203, 0.04651471713, 0.05429902538],
        268.3145808,
        [0.4145834142, 0.5986651269],
    ),
}
# betareg 3.2.6 on the stack loss data: coefficients, standard errors, and φ, pseudo R² and AIC.
BETAREG_COEF = [-5.846565168066, 0.039428685605, 0.090522435424, -0.001236466656]
BETAREG_SE = [0.772717781994, 0.007453865471, 0.021754643458, 0.009911569693]
BETAREG_FIGURES = [207.064410237203, 0.9143505166, -86.2126866078]


def proportions(n, precision=5.0, level=-2.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    mean = special.expit(level + x @ [0.5, -0.3])
    return x, rng.beta(precision * mean, precision * (1 - mean)).clip(1e-200)


@pytest.mark.parametrize("link", R_GLM)
def test_the_links_agree_with_r(link):
    coef, se, deviance, limits = R_GLM[link]
    formula, base = "malignant ~ thickness + chromatin", f"logistic(link={link})"
    fit = sr.fit(formula, BIOPSY, "none", base=base, cov="model")
    assert fit.base == sr.bases.BASES[link]() == sr.bases.Logistic(link=link)
    assert_allclose([fit.coef, fit.se], [coef, se], rtol=1e-5)
    assert fit.statistics["deviance"] == pytest.approx(deviance)
    assert_allclose(fit.conf_int().loc["thickness"], limits, rtol=1e-3)


def test_each_link_shows_what_it_is_read_by():
    probit, cloglog = (sr.fit("malignant ~ mitoses", BIOPSY, "none", base=b) for b in R_GLM)
    assert "Average marginal effects" in str(probit.summary())
    assert "Hazard ratios" in str(cloglog.summary())
    assert "dds" not in f"{probit.summary()} {cloglog.summary()}"
    peer = sm.Probit(BIOPSY.malignant, sm.add_constant(BIOPSY.mitoses)).fit(disp=0)
    assert_allclose(sr.marginal_effects(probit).effect, peer.get_margeff().margeff, rtol=1e-5)


@pytest.mark.parametrize(
    ("base", "message"),
    [("logistic(link=probti)", "probit"), ("firth(model=probit)", "only under the logit link")],
)
def test_a_link_that_is_not_offered_is_refused(base, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit("malignant ~ mitoses", BIOPSY, base=base)


def test_the_links_keep_their_digits_far_out():
    eta = np.array([[-900.0, -40, -9, 0, 9, 40]])
    probit, cloglog = sr.bases.Probit().likelihood, sr.bases.Cloglog().likelihood
    ones, zeros = np.ones(6), np.zeros(6)
    assert_allclose(probit.log_density(ones, eta, ones), special.log_ndtr(eta), rtol=1e-12)
    assert_allclose(probit.log_density(zeros, eta, ones), special.log_ndtr(-eta), rtol=1e-12)
    assert_allclose(cloglog.log_density(ones, eta, ones)[0, :2], [-900, -40])
    assert_allclose(cloglog.log_density(zeros, eta, ones)[0, 1:], -np.exp(eta[0, 1:]))


@pytest.mark.parametrize("base", ["probit", "cloglog", "bell", "beta"])
def test_the_score_and_curvature_are_those_of_the_cost(base):
    likelihood = sr.bases.BASES[base]().likelihood.with_dispersion(0.2)
    eta, y, h = np.linspace(-6, 2.5, 18)[None], np.full(18, 0.3), 1e-5
    ahead, behind = (likelihood.terms(y, eta + step) for step in (h, -h))
    score, curvature = likelihood.derivatives(y, eta)
    assert_allclose(score, (behind.cost - ahead.cost) / (2 * h), 1e-6, 1e-8)
    assert_allclose(curvature, (behind.score - ahead.score) / (2 * h), 1e-6, 1e-8)


@pytest.mark.parametrize("base", ["probit", "cloglog", "bell"])
@pytest.mark.parametrize("side", [0, 1])
def test_separation_is_named_and_the_default_is_finite(base, side):
    frame = BIOPSY.assign(flag=(BIOPSY.malignant == side) & (np.arange(len(BIOPSY)) < 99))
    fit = sr.fit("malignant ~ flag + mitoses", frame, base=base)
    assert np.isfinite(fit.conf_int().to_numpy()).all()
    separated = any("eparation: 'flag" in text for text in fit.warnings)
    assert separated == (base != "bell" or side == 0)


def test_beta_agrees_with_betareg():
    fit = sr.fit("I(stack_loss / 100) ~ .", sr.datasets.load("stack_loss"), "none", base="beta")
    assert_allclose(fit.coef, BETAREG_COEF, rtol=1e-6)
    assert_allclose(fit.se, BETAREG_SE, rtol=1e-5)
    shown = [fit.statistics[name] for name in ("precision φ", "pseudo R²", "AIC")]
    assert_allclose(shown, BETAREG_FIGURES, rtol=1e-6)
    assert "σ" not in fit.statistics


@pytest.mark.parametrize("n", [80, 60_000])  # the larger is started from a sample
def test_beta_agrees_with_statsmodels(n):
    x, y = proportions(n)
    model = BetaModel(y, sm.add_constant(x))
    fit = sr.fit(x, y, "none", base="beta", cov="hc0")
    found = np.r_[fit.coef, np.log(fit.statistics["precision φ"])]
    inverse, scores = np.linalg.inv(model.hessian(found)), model.score_obs(found)
    assert np.abs(inverse @ scores.sum(axis=0)).max() < 1e-7  # its Newton step from our estimate
    assert fit.aic == pytest.approx(8 - 2 * model.loglike(found))
    assert_allclose(fit.base_se, np.linalg.norm(scores @ inverse, axis=0)[:3], rtol=1e-3)


def test_beta_withstands_a_far_out_predictor():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    mean = special.expit(x @ [1, -0.3])
    y = rng.beta(10 * mean, 10 * (1 - mean))
    x[0, 0], y[0] = 500, 0.5

    def cost(coef):
        eta, precision = coef[0] + x @ coef[1:3], np.exp(coef[3])
        shapes = precision * special.expit(eta), precision * special.expit(-eta)
        return -stats.beta.logpdf(y, *shapes).sum()

    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 5000}
    peer = optimize.minimize(cost, [0.1, 0.1, -0.1, 1], method="Nelder-Mead", options=options)
    assert_allclose(sr.fit(x, y, "none", base="beta").coef, peer.x[:3], atol=1e-5)


def test_beta_tests_a_term_as_its_interval_does():
    x, y = proportions(25, precision=300, level=0)
    fit = sr.fit(x, y, "none", base="beta", cov="model")
    assert_allclose(sr.likelihood_ratio(fit).F, (fit.coef / fit.se)[1:] ** 2 * 22 / 25, rtol=0.1)


@pytest.mark.parametrize("precision", [0.5, 1e6, 1e12, 1e18])
def test_beta_finds_any_precision(precision):
    x, y = proportions(400, precision, level=0)
    fit = sr.fit(x, y.clip(max=1 - 1e-16), "none", base="beta")
    assert fit.statistics["precision φ"] == pytest.approx(precision, rel=0.25)
    assert (np.abs(fit.coef - [0, 0.5, -0.3]) < 4 * fit.se).all()


@pytest.mark.parametrize("width", [36, 80])
def test_beta_shrinks_noise_that_it_could_fit_exactly_or_nearly(width):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(440, width)), rng.beta(4, 4, 440)
    limits = sr.fit(x[:40], y[:40], base="beta").predict(x[40:], "prediction")
    assert np.mean((limits.prediction - y[40:]) ** 2) < 1.5 * y.var()
    assert np.mean((limits.lower < y[40:]) & (y[40:] < limits.upper)) > 0.88


@pytest.mark.parametrize(
    ("change", "message", "formula", "base"),
    [
        (lambda y: 100 * y, r'percent.*"I\(y / 100\) ~', "I(y / 100) ~ .", "beta"),
        (lambda y: np.r_[0, 0, y[2:]], "exactly 0 in 2 of", "y ~ .", "logistic(quasi=True)"),
        (lambda y: np.r_[0, 1, y[2:]], "exactly 0 or 1 in 2", "y ~ .", "logistic(quasi=True)"),
        (lambda y: 1 * (y > 0.1), "strictly between", "y ~ .", "logistic"),
    ],
)
def test_beta_refuses_other_responses_with_a_remedy_that_runs(change, message, formula, base):
    x, y = proportions(50)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(y=change(y))
    with pytest.raises(sr.DataError, match=message) as refusal:
        sr.fit("y ~ .", frame, base="beta")
    assert base in str(refusal.value) and sr.fit(formula, frame, base=base).n == 50


def exact_log_bell_numbers(count):
    """By Bell's triangle, in whole numbers."""
    row, found = [1], []
    for _ in range(count):
        found.append(math.log(row[0]))
        row = list(accumulate(row, initial=row[-1]))
    return np.array(found)


def test_bell_agrees_with_direct_maximisation():
    possums = sr.datasets.load("possum_diversity")
    x, y = sm.add_constant(possums[["stags", "bark"]]).to_numpy(), possums.species.to_numpy(int)
    constants = exact_log_bell_numbers(y.max() + 1)[y] - special.gammaln(y + 1)

    def cost(coef):
        theta = special.lambertw(np.exp(x @ coef)).real
        return -np.sum(y * np.log(theta) + 1 - np.exp(theta) + constants)

    peer = optimize.minimize(cost, np.zeros(3), method="Nelder-Mead", tol=1e-10)
    fit = sr.fit("species ~ stags + bark", possums, "none", base="bell")
    assert_allclose(fit.coef, peer.x, atol=1e-6)
    assert fit.aic == pytest.approx(2 * peer.fun + 6)
    mean = np.exp(x @ peer.x)
    information = x.T * (mean / (1 + special.lambertw(mean).real)) @ x
    assert_allclose(fit.se, np.sqrt(np.diag(np.linalg.inv(information))), rtol=1e-5)


def test_the_special_functions_agree_with_their_definitions():
    assert_allclose(log_bell_number(np.arange(900.0)), exact_log_bell_numbers(900), 1e-13, 1e-13)
    x = np.logspace(-40, 60, 500)
    assert_allclose(lambert(x), special.lambertw(x).real, rtol=1e-14)
    assert_allclose(mills_ratio(x), np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2)), 1e-13)
    x = np.r_[1e-100, np.logspace(-4, 2, 200)]
    plain = [
        special.gammaln(x) - x * np.log(x) + x,
        x * (special.digamma(x) - np.log(x)),
        x**2 * special.polygamma(1, x) - x,
    ]
    assert_allclose(gamma_remainder(x), plain, atol=1e-9)


@pytest.mark.parametrize("base", ["poisson", "bell", "firth(model=poisson)"])
@pytest.mark.parametrize("power", [0, 1])  # the variance is 9μ, or μ + μ²/2
def test_a_new_count_has_the_variance_that_the_counts_show(base, power, tmp_path):
    rng = np.random.default_rng(2)
    x = rng.uniform(-1.5, 1.5, (3000, 1))
    mean = np.exp(3.5 + x[:, 0])
    size = 2 + 0 * mean if power else mean / 8
    truth = stats.nbinom(size, size / (size + mean))
    fit = sr.fit(x, truth.rvs(random_state=rng), base=base)
    limits = fit.predict(x, "prediction")
    held = truth.cdf(limits.upper) - truth.cdf(limits.lower - 1)
    assert held.min() > 0.9 and 0.935 < held.mean() < 0.975
    fit.save(tmp_path / "fit.json")
    assert_allclose(sr.load(tmp_path / "fit.json").predict(x[:9], "prediction"), limits[:9])
