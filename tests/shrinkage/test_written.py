"""Rules that users write, and the estimators toward a sub-model, against their definitions."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import collinear

import shrinkreg as sr

X, Y = collinear(30, 5, 0.9, seed=3)
LENGTHS = np.linalg.norm(X - X.mean(axis=0), axis=0)
Z, CENTRED = (X - X.mean(axis=0)) / LENGTHS, Y - Y.mean()
LAM, VECTORS = np.linalg.eigh(Z.T @ Z)
OLS, RSS = np.linalg.lstsq(Z, CENTRED)[:2]
ALPHA, SIGMA2 = VECTORS.T @ OLS, RSS[0] / 24
HKB, VIF = 5 * SIGMA2 / (OLS @ OLS), np.linalg.inv(Z.T @ Z).diagonal()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("sigma2 / (max(alpha^2) * (1 + d))", SIGMA2 / (max(ALPHA**2) * 1.3)),
        (lambda c, d: c.sigma2 / (np.max(c.alpha**2) * (1 + d)), SIGMA2 / (max(ALPHA**2) * 1.3)),
        ("hkb^(1/p)", HKB**0.2),
        (lambda c, hkb, vif: hkb / vif.max(), HKB / VIF.max()),
        ("max(0, hkb - 1 / (n * max(vif)))", max(0, HKB - 1 / (30 * VIF.max()))),
        ("quantile(sigma2 / alpha^2, 0.25)", np.quantile(SIGMA2 / ALPHA**2, 0.25)),
        ("sigma2 / prod(alpha^2)^(1/p)", SIGMA2 / stats.gmean(ALPHA**2)),
        ("d", 0.3),
    ],
)
def test_what_a_rule_can_use(rule, expected):
    assert sr.fit(X, Y, "tp", k=rule, d=0.3).tuning["k"] == pytest.approx(expected)
    if isinstance(rule, str):
        with pytest.warns(sr.ShrinkregWarning, match="constant"):
            padded = sr.fit(np.c_[X[:, :2], np.ones(30), X[:, 2:]], Y, f"tp(k={rule}, d=0.3)")
        assert padded.tuning["k"] == pytest.approx(expected)


def test_a_rule_can_use_a_search():
    gcv, opt = (sr.fit(X, Y, "tp", k=k, d=0.3).tuning["k"] for k in ("gcv", "opt_min"))
    found = sr.fit(X, Y, "tp", k="gcv + opt_min", d=0.3).tuning["k"]
    assert found == pytest.approx(gcv + opt)


def test_a_rule_waits_for_the_parameter_that_it_uses():
    d = sr.fit(X, Y, "liu", d="mm").tuning["d"]
    assert sr.fit(X, Y, "tp", k="hkb * d", d="mm").tuning == pytest.approx({"k": HKB * d, "d": d})
    assert sr.fit(X, Y, "tp", k="hkb", d="1 - k").tuning["d"] == pytest.approx(1 - HKB)


@pytest.mark.parametrize("k", ["3 * hkb * (1 + d)", "3 * sigma2 / alpha^2"])
def test_a_search_carries_the_other_rule_along(k):
    def gcv(d):
        fit = sr.fit(X, Y, "tp", k=k, d=d)
        return (fit.residuals**2).sum() / (29 - fit.df) ** 2

    best = min(np.linspace(0, 1, 101), key=gcv)
    assert 0 < best < 1
    assert sr.fit(X, Y, "tp", k=k, d="gcv").tuning["d"] == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("rule", ["sigma2 / alpha^2", lambda c: c.sigma2 / c.alpha**2])
@pytest.mark.parametrize(
    "ridge", ["ridge", sr.Estimator("r", lambda lam, k: lam / (lam + float(k)))]
)
def test_generalised_ridge(rule, ridge):
    fit = sr.fit(X, Y, ridge, k=rule)
    inverse = np.linalg.inv(Z.T @ Z + VECTORS * (SIGMA2 / ALPHA**2) @ VECTORS.T)
    assert_allclose(fit.coef.iloc[1:] * LENGTHS, inverse @ Z.T @ CENTRED)
    assert_allclose(fit.solution.tuned.by_direction["k"], (SIGMA2 / ALPHA**2)[::-1])
    assert fit.df == pytest.approx(np.trace(inverse @ Z.T @ Z))


@pytest.mark.parametrize(
    "words",
    [
        "kl(k=sigma2 / (2 * alpha^2 + sigma2 / lam))",
        "tp(k=sigma2 / alpha^2, d=cv)",
        "tp(k=hkb * lam, d=min(k))",
        "tp(k=hkb * (1 + d))",
        "pretest(significance=0.3, free=[x1])",
        "stein(free=[x1])",
    ],
)
def test_a_study_file_gives_what_single_fits_do(words, tmp_path):
    (file := tmp_path / "s.toml").write_text(
        f'beta = "sparse"\nreps = 4\nkeep = true\nestimators = "{words}"'
    )
    result = sr.simulate(file)
    for rep, slopes in enumerate(result.estimates[["x1", "x2", "x3", "x4"]].to_numpy()):
        fit = sr.fit(*result.sample(rep)[:2], words)
        assert_allclose(slopes, fit.coef.iloc[1:], 1e-5, 1e-9)
    assert_allclose(pickle.loads(pickle.dumps(fit)).coef, fit.coef)
    assert np.isfinite(fit.bootstrap(20).coef).all(axis=None)
    assert "x1" in str(fit.summary())
    fit.save(tmp_path / "fit.json")
    assert_allclose(sr.load(tmp_path / "fit.json").coef, fit.coef)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tp(k=d, d=k)", "use each other"),
        ("tp(k=d / 2, d=opt_min)", "needs one known value of 'k'"),
        ("ridge(k=1 / vif)", "for each predictor"),
        ("ridge(k=2 * d)", "no name 'd'"),
        ("ridge(k=2 * hbk)", "Did you mean"),
        ("ridge(k=quantile(lam, 2))", "from 0 to 1"),
        ("elastic_net(k=lam, l1=0.5)", "only a filter"),
        ("pcr(r=lam)", "each direction"),
        ("stein(restrictions='x1 = x2')", "imposed untested"),
    ],
)
def test_refusals(words, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(X, Y, words)


@pytest.mark.parametrize("signal", [0, 0.2, 0.5, 3])
def test_pretest_and_stein_by_their_definitions(signal):
    y = X[:, 0] + signal * X[:, 4] + np.random.default_rng(5).normal(size=30)
    full, sub = (sm.OLS(y, sm.add_constant(x)).fit() for x in (X, X[:, :1]))
    f, p_value, q = full.compare_f_test(sub)
    small = np.r_[sub.params, np.zeros(4)]
    for size in (0.9 * p_value, min(1.1 * p_value, 1)):
        chosen = full.params if p_value < size else small
        fit = sr.fit(X, y, "pretest", significance=size, free="x1")
        assert_allclose(fit.coef, chosen, atol=1e-10)
        assert ("The test rejects" in " ".join(fit.notes)) == (p_value < size)
    share = max(0, 1 - (q - 2) * full.df_resid / (q * (full.df_resid + 2) * f))
    expected = small + share * (full.params - small)
    fit = sr.fit(X, y, "stein", free="x1")
    assert_allclose(fit.coef, expected, atol=1e-10)
    assert f"lies {share:.0%} of the way from the sub-model with 'x1'" in " ".join(fit.notes)


def test_on_a_likelihood_the_test_is_walds():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 5))
    y = 1.0 * (rng.logistic(size=200) < x[:, 0] + 0.3 * x[:, 1])
    full, sub = (sm.Logit(y, sm.add_constant(part)).fit(disp=0) for part in (x, x[:, :1]))
    test = full.wald_test(np.eye(6)[2:], scalar=True)
    options = {"base": "logistic", "free": "x1"}
    accepted = sr.fit(x, y, "pretest", significance=0.99 * test.pvalue, **options)
    rejected = sr.fit(x, y, "pretest", significance=1.01 * test.pvalue, **options)
    assert_allclose(accepted.coef, np.r_[sub.params, np.zeros(4)], atol=1e-6)
    assert_allclose(rejected.coef, full.params, atol=1e-6)
    stein = sr.fit(x, y, "stein", **options).coef.iloc[2:]
    assert_allclose(stein, (1 - 2 / test.statistic) * full.params[2:], atol=1e-6)
