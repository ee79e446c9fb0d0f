import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.inference import intervals
from shrinkreg.inference.mixture import Marginals
from shrinkreg.model.fitting import fit_data
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import CATALOGUE

X, Y = collinear()
W = np.linspace(0.5, 3, len(Y))


def test_unshrunk_inference_is_that_of_statsmodels():
    fit, peer = sr.fit(X, Y, "none", weights=W, cov="model"), sm.WLS(Y, sm.add_constant(X), W).fit()
    np.testing.assert_allclose(fit.conf_int(0.9), peer.conf_int(0.1))
    np.testing.assert_allclose(fit.p_values, peer.pvalues)
    np.testing.assert_allclose(fit.base_se, peer.bse)
    np.testing.assert_allclose(fit.residuals, peer.resid)
    np.testing.assert_allclose(fit.standardised_residuals, peer.resid_pearson)
    assert fit.aic == pytest.approx(peer.aic + 2)  # statsmodels does not count σ


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_default_holds_the_bases_interval_and_lies_clear_of_the_estimate(name):
    table, peer = sr.fit(X, Y, name, cov="model").table(), sm.OLS(Y, sm.add_constant(X)).fit()
    lower, upper = peer.conf_int().T
    room = 0.05 * np.ptp([lower, upper, table.coef], axis=0)
    np.testing.assert_allclose(table.lower, np.minimum(lower, table.coef - room))
    np.testing.assert_allclose(table.upper, np.maximum(upper, table.coef + room))
    np.testing.assert_allclose(table.base_coef, peer.params)
    np.testing.assert_allclose(table.p_value, peer.pvalues)


def test_heavy_shrinkage_widens_the_interval_and_says_so():
    fit = sr.fit(X, Y, "ridge", k=100)
    limits = fit.conf_int()
    share = (fit.coef - limits.lower) / (limits.upper - limits.lower)
    assert share.min() == pytest.approx(0.05 / 1.05)
    assert "widened" in limits.attrs["label"]


def test_wald_and_the_mse_matrix_follow_ridges_formulas():
    fit = sr.fit(X, Y, "ridge", k=2.0, scale="none", intercept="none")
    peer = sm.OLS(Y, X).fit()
    inverse = np.linalg.inv(X.T @ X + 2 * np.eye(4))
    cov, bias = peer.scale * inverse @ X.T @ X @ inverse, -2 * inverse @ peer.params
    np.testing.assert_allclose(fit.mse_matrix, cov + np.outer(bias, bias))
    half = stats.t.ppf(0.975, 36) * np.sqrt(cov.diagonal())
    np.testing.assert_allclose(fit.conf_int(method="wald").upper, fit.coef + half)


def test_aliased_terms_alone_fall_back_on_the_posterior():
    with pytest.warns(sr.ShrinkregWarning, match="aliased"):
        fit = sr.fit(np.c_[X, X[:, 0]], Y)
    table, aliased = fit.table(), ["x1", "x5"]
    assert table.attrs["posterior"] == aliased
    assert list(table.index[table.p_value.isna()]) == aliased
    posterior = fit.conf_int(method="posterior")
    assert (table.lower <= posterior.lower)[aliased].all()
    assert (table.upper >= posterior.upper)[aliased].all()
    np.testing.assert_allclose(table.base_se["x2"], sr.fit(X, Y).base_se["x2"])


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_either_of_two_copies_may_have_all_the_effect_or_none():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 20))
    limits = sr.fit(np.c_[x, x[:, 0]], 5 * x[:, 0] + rng.normal(size=200)).conf_int()
    assert (limits.lower[["x1", "x21"]] <= 0).all() and (limits.upper[["x1", "x21"]] > 5).all()


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_wide_intervals_hold_a_lone_slope_that_the_posterior_misses():
    rng, hits = np.random.default_rng(1), {"default": 0, "posterior": 0}
    x = rng.normal(size=(20, 40)) + 2 * rng.normal(size=(20, 1))
    for noise in rng.normal(size=(40, 20)):
        fit = sr.fit(x, x[:, 0] + noise)
        for method in hits:
            lower, upper = fit.conf_int(method=method).loc["x1"]
            hits[method] += lower < 1 < upper
    assert hits["default"] >= 36 and hits["posterior"] < 10


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_a_wide_posterior_keeps_to_exact_restrictions():
    x, y = collinear(12, 20)
    fit = sr.fit(x, y, restrictions="x1 = 0.5, x2 + x3 = 1")
    for method in "default", "posterior":
        np.testing.assert_allclose(fit.conf_int(method=method).loc["x1"], 0.5, atol=1e-5)
    mixture = fit._predictor.mixture
    draws = mixture.sample(4000, np.random.default_rng(0))[0]
    np.testing.assert_allclose(draws[:, 2] + draws[:, 3], 1)
    above = draws > mixture.marginals().interval(0.8).upper
    np.testing.assert_allclose(above.mean(axis=0)[2:], 0.1, atol=0.02)
    assert np.isfinite(sr.compare(fit, ["ridge(k=1)"], folds=2).table.error).all()


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_wide_and_separated_data_get_labelled_posterior_intervals():
    for fit in (
        sr.fit(*collinear(12, 20)),
        sr.fit(X, 1.0 * (X[:, 0] > X[:, 0].mean()), base="logistic"),
    ):
        table = fit.table()
        assert table.attrs["label"].startswith("widened posterior")
        assert "not guaranteed" in table.attrs["label"]
        assert (table.lower < table.coef).all() and (table.coef < table.upper).all()
        assert table[["base_coef", "base_se", "p_value"]].isna().all(axis=None)


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("method", ["default", "posterior", "wald", "bootstrap"])
def test_a_constant_column_has_no_interval(method):
    limits = sr.fit(np.c_[X, np.full(len(X), 0.1)], Y).conf_int(method=method)
    assert list(limits.index[limits.isna().any(axis=1)]) == ["x5"]


@pytest.mark.parametrize("shape", [(40, 4), (10, 14)])
@pytest.mark.parametrize("kind", ["default", "posterior", "wald"])
def test_a_batch_equals_its_members(kind, shape):
    x, y = collinear(*shape)
    batch = y + np.random.default_rng(1).normal(size=(3, len(y)))
    method = Method.of()

    def limits(y):
        solution = shrink(prepare(Rows(x, y), method.base, method.coordinates([])), method)
        return getattr(intervals, f"{kind}_interval")(solution, 0.9)

    np.testing.assert_allclose(limits(batch), np.stack([limits(y) for y in batch], 1), atol=1e-4)


@pytest.mark.parametrize("dof", [1.0, 7.0, np.inf])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_a_mixtures_limits_leave_the_right_tails(dof, level):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(6, 0.3))
    centres, scales = rng.normal(0, 5, (200, 6)), rng.lognormal(0, 3, (200, 6))
    lower, upper = Marginals(weights[None], centres, scales, np.array([dof])).interval(level)
    for tails in (lower[:, None] - centres, centres - upper[:, None]):
        np.testing.assert_allclose(
            stats.t.cdf(tails / scales, dof) @ weights, (1 - level) / 2, rtol=1e-3
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"level": "x"}, "level"),
        ({"method": "postrior"}, "'posterior'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(X, Y).conf_int(**options)


def test_a_small_glms_default_is_its_profile_interval():
    y = 1.0 * np.random.default_rng(0).poisson(0.8, len(Y))
    x, upper = (
        sm.add_constant(X),
        sr.fit(X, y, "none", base="poisson", cov="model").conf_int().upper,
    )
    best = sm.GLM(y, x, sm.families.Poisson()).fit()
    held = sm.GLM(y, x[:, :-1], sm.families.Poisson(), offset=upper.x4 * x[:, -1]).fit()
    assert held.deviance - best.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_a_small_glms_posterior_intervals_hold_its_estimate():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = 0.6 * rng.normal(size=(50, 6)) + rng.normal(size=(50, 1))
        y = 1.0 * (rng.logistic(x @ rng.normal(0, 1.2, 6)) > 0)
        fit = fit_data(x, y, Method.of("spectral(base=logistic)"))
        lower, upper = fit.conf_int(method="posterior").to_numpy().T
        assert ((lower < fit.coef) & (fit.coef < upper)).all()


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("estimator", ["lasso(k=1)", "elastic_net(k=1)", "pls(r=2)"])
def test_the_advice_in_place_of_a_bootstrap_on_wide_data_works(estimator):
    fit = sr.fit(*collinear(15, 30), estimator)
    with pytest.raises(sr.EstimationError, match="leave out method=, draws= and seed="):
        fit.conf_int(method="bootstrap", draws=100, seed=1)
    limits = fit.conf_int()
    assert ((limits.lower < fit.coef) & (fit.coef < limits.upper)).all()
