"""The bases against published tables, reference values and R 4.2.2 with MASS 7.3-58.2."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.special import expit
from support import FIXTURES, dataset, reference

import shrinkreg as sr

REFERENCES = [("apple_juice", "binomial", "logistic"), ("aircraft_damage", "poisson", "poisson")]
POSSUMS = "bark ~ shrubs + stags + habitat"


def fitted(name, *args, **options):
    frame = dataset(name)
    return sr.fit(frame.columns[-1], frame, *args, **options)


@pytest.mark.parametrize(("name", "family", "base"), REFERENCES)
def test_maximum_likelihood_and_firth(name, family, base):
    for quantity, words in (("firth", f"firth(model={base})"), ("glm", base)):
        fit = fitted(name, "none", base=words)
        assert_allclose(fit.coef, reference(name, f"{quantity}_coef", f"family={family}"), 1e-9)
        assert_allclose(fit.se, reference(name, f"{quantity}_se", f"family={family}"), 1e-6)
    expected = reference(name, "glm_stat", f"family={family}")
    found = fit.statistics["deviance"], fit.aic, fit.solution.problem.rss
    assert_allclose(found, expected[["deviance", "aic", "pearson_chi2"]], 1e-6)


@pytest.mark.parametrize(("name", "family", "base"), REFERENCES)
@pytest.mark.parametrize(
    "words", ["ridge k=0.001", "ridge k=0.01", "ridge k=0.1", "liu d=0.25", "liu d=0.9"]
)
def test_one_step_slopes_with_the_intercept_by_brute_force(name, family, base, words):
    estimator, parameter = words.split()
    fit = fitted(name, f"{estimator}({parameter})", base=base)
    setting = f"family={family};{parameter}"
    assert_allclose(fit.coef[1:], reference(name, f"glm_{estimator}_coef", setting)[1:], 1e-6)
    assert_allclose(fit.se, reference(name, f"glm_{estimator}_se", setting), 1e-6)
    values = dataset(name).to_numpy()
    eta = values[:, :-1] @ fit.coef[1:]
    level = brentq(lambda a: (values[:, -1] - fit.method.base.mean(eta + a)).sum(), -50, 50)
    assert fit.coef.iloc[0] == pytest.approx(level, abs=1e-8)


@pytest.mark.parametrize(
    ("estimator", "printed"),
    [
        ("none", [-7.24633, 1.885951, -0.06628, 0.110422, -0.31173]),
        ("ridge(k=320.2053)", [-2.4e-6, 0.008038, -0.02442, 0.015783, -0.01186]),
        ("dk(k=0.1432365, d=0)", [3.801875, 0.438059, -0.03186, 0.006407, -0.39032]),
        ("dk(k=0.00970345, d=0)", [-4.75037, 1.571575, -0.05868, 0.086835, -0.33312]),
        ("dk(k=3.6570375, d=1)", [7.222206, -1.28265, -0.00251, -0.02318, -0.03271]),
    ],
)
def test_oladapo_apple_juice_table(estimator, printed):
    rows = dataset("apple_juice")[:37]
    fit = sr.fit("growth", rows, estimator, base="logistic", scale="none", intercept="shrunk")
    assert_allclose(fit.coef, printed, atol=1e-5, rtol=0)
    if estimator == "none":
        assert fit.mse == pytest.approx(21.3514, abs=1e-3)


def test_negbin_agrees_with_glm_nb():
    frame = dataset("possum_diversity")
    fit = sr.fit(POSSUMS, frame, "none", base="negbin", cov="model")
    assert_allclose(fit.coef, [1.5500682835, 0.054675479134, 0.013597955821, 0.023695214336], 1e-7)
    assert_allclose(fit.se, [0.11394703594, 0.010780646755, 0.0070070434325, 0.018971146092], 1e-6)
    found = fit.statistics["θ"], fit.aic, fit.statistics["deviance"]
    assert_allclose(found, [7.4188149187, 831.86062199, 150.15349253], 1e-6)
    assert sr.likelihood_ratio(fit, ["stags", "habitat"]).chi2.item() == pytest.approx(9.4725770625)

    fit = sr.fit(POSSUMS, frame, "none", base="negbin(theta=2)", cov="model")
    assert_allclose(fit.coef, [1.5365830254, 0.056546579973, 0.014338668863, 0.023225747083], 1e-6)
    offset = np.log(frame.bark + 1)
    fit = sr.fit(
        "stags ~ shrubs + habitat", frame, "none", base="negbin", offset=offset, cov="model"
    )
    expected = [-0.77829875882, -0.026283549618, 0.14998375582, 2.1954274731]
    assert_allclose([*fit.coef, fit.statistics["θ"]], expected, 1e-6)


def test_negbin_is_poisson_without_overdispersion():
    fit, poisson = (fitted("possum_diversity", "none", base=b) for b in ("negbin", "poisson"))
    assert fit.statistics["θ"] == np.inf
    assert_allclose(fit.coef, poisson.coef, 1e-9)
    assert fit.aic == pytest.approx(poisson.aic + 2)
    assert any("not overdispersed" in note for note in fit.notes)


def test_gamma_agrees_with_glm():
    fit = fitted("stack_loss", "none", base="gamma", cov="model")
    coef = [-0.92380647589, 0.035056239584, 0.062301097004, 0.0026650420014]
    assert_allclose(fit.coef, coef, 1e-7)
    assert_allclose(fit.se, [0.67136340974, 0.0076108671084, 0.020769846252, 0.0088206228629], 1e-7)
    found = fit.sigma**2, fit.statistics["deviance"], fit.aic
    assert_allclose(found, [0.033504644684, 0.54154700258, 107.35907054], 1e-7)
    assert sr.likelihood_ratio(fit, "water_temp").F.item() == pytest.approx(9.0294979339)


def test_a_strong_signal_is_not_taken_for_separation():
    expected = pd.read_csv(FIXTURES / "cases/expected.csv").query("file == 'separation_none.csv'")
    fit = sr.fit("y", FIXTURES / "cases/separation_none.csv", "none", base="logistic")
    found = {"coef": fit.coef, "se": fit.se, "deviance": fit.statistics["deviance"]}
    for quantity, values in found.items():
        assert_allclose(values, expected.value[expected.quantity == quantity], 1e-6)
    assert not fit.warnings


@pytest.mark.parametrize("words", ["negbin(theta=0)", "negbin(theta=a)", "firth(model=probit)"])
def test_bad_settings_are_refused(words):
    with pytest.raises(sr.SpecificationError, match=r"theta|model"):
        fitted("possum_diversity", base=words)


@pytest.mark.parametrize(("n", "far"), [(100, 999), (300, 999_999), (1000, 999)])
def test_firth_finds_the_higher_peak_beside_a_far_out_value(n, far):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    y = 1.0 * (1.5 * x + rng.logistic(size=n) > 0)
    x[0], y[0] = far, 1
    columns = np.c_[np.ones(n), x]

    def cost(coef):
        eta = columns @ coef
        information = columns.T * (expit(eta) * expit(-eta)) @ columns
        return np.logaddexp(0, eta).sum() - y @ eta - np.linalg.slogdet(information)[1] / 2

    low, high = (minimize(cost, [0.1, slope], method="Nelder-Mead") for slope in (1 / far, 1))
    assert low.fun > high.fun + 1
    assert_allclose(sr.fit(x[:, None], y, "none", base="firth").coef, high.x, atol=1e-3)
