import numpy as np
import pytest
import statsmodels.api as sm
from support import collinear

import shrinkreg as sr

X, Y = collinear()
ONES_X = sm.add_constant(X)


@pytest.mark.parametrize(
    ("cov", "kind"), [("model", "nonrobust"), ("classical", "nonrobust"), ("hc3", "HC3")]
)
def test_each_equation_and_their_joint_test_agree_with_statsmodels(cov, kind):
    fit, text = sr.fit(X, Y, cov=cov), "x1 + x2 = 1, 2*x3 = x4"
    ours, peer = fit.test(text), sm.OLS(Y, ONES_X).fit(cov_type=kind, use_t=True)
    assert ours.statistic == pytest.approx(peer.f_test(text).fvalue)
    assert ours.p_value == pytest.approx(peer.f_test(text).pvalue)
    np.testing.assert_allclose(ours.table.p_value, peer.t_test(text).pvalue)
    assert list(ours.table.index) == ["x1 + x2 = 1", "2 * x3 - x4 = 0"]
    assert ours.table.coef.iloc[0] == pytest.approx(fit.coef.x1 + fit.coef.x2)


def test_a_known_dispersion_gives_chi_squared():
    y = 1.0 * np.random.default_rng(0).poisson(3, len(Y))
    ours = sr.fit(X, y, base="poisson", cov="model").test(["x1", "x2"])
    peer = sm.GLM(y, ONES_X, sm.families.Poisson()).fit(tol=1e-12).wald_test("x1, x2", scalar=True)
    assert ours.statistics["χ²"] == pytest.approx(peer.statistic, rel=1e-5)
    assert ours.p_value == pytest.approx(peer.pvalue, rel=1e-5)


def test_a_repeated_equation_counts_once_and_units_do_not_matter():
    once = sr.fit(X, Y).test("x1, x2")
    repeated = sr.fit(X * [1e4, 1, 1, 1], Y).test("x1, x2, x1 = x2")
    assert (repeated.rank, repeated.p_value) == (2, pytest.approx(once.p_value))
    assert sr.fit(X * [1e12, 1e-6, 1, 1], Y).test("x1, x2").p_value == pytest.approx(once.p_value)


def test_the_sum_of_aliased_slopes_can_be_tested_but_not_one_of_them():
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit(np.c_[X, X[:, 0]], Y)
    assert fit.test("x1 + x5").p_value == pytest.approx(sr.fit(X, Y).p_values.x1)
    with pytest.raises(sr.EstimationError, match="cannot test 'x1 = 0'"):
        fit.test("x1")


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ({}, "x1 = 0, x1 = 1", "contradict"),
        ({}, "x9 = 0", "no coefficient 'x9'"),
        ({"intercept": "none"}, "Intercept = 0", "no intercept"),
        ({"restrictions": "x1 + x2 = 1"}, "x1 + x2 = 2", "restriction fixes it"),
        ({"restrictions": "x1 = 1"}, "x1 = 2", "restriction fixes it"),
        ({"groups": np.arange(40) % 3}, "x1, x2, x3", "too few clusters"),
    ],
)
@pytest.mark.filterwarnings("ignore:The clusters show nothing")
def test_refusals(options, text, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(X, Y, **options).test(text)
