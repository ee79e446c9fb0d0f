import numpy as np
import pandas as pd
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.engine import shrink
from shrinkreg.inference.bootstrap import resampler, row_draws

X, Y = collinear(120, 2, rho=0.5)
RNG = np.random.default_rng(2)
ETA = (Y - Y.mean()) / Y.std()
BINARY = 1.0 * (RNG.logistic(ETA) > 0)
RESPONSES = {
    **dict.fromkeys(["ols", "huber", "bisquare", "ar1", "heteroscedastic"], Y),
    **dict.fromkeys(["logistic", "firth"], BINARY),
    "poisson": 1.0 * RNG.poisson(np.exp(1 + ETA / 2)),
    "negbin": 1.0 * RNG.negative_binomial(2, 2 / (2 + np.exp(1 + ETA / 2))),
    "gamma": RNG.gamma(4, np.exp(ETA / 2)),
}


@pytest.mark.parametrize("base", RESPONSES)
def test_the_unshrunk_spread_is_near_the_bases_standard_error(base):
    fit = sr.fit(X, RESPONSES[base], "none", base=base)
    draws = fit.bootstrap(400)
    np.testing.assert_allclose(draws.se, fit.se, rtol=0.2)
    assert (np.abs(draws.coef.mean() - fit.coef) < 0.4 * fit.se).all()


@pytest.mark.parametrize(
    "options", [{"cov": "hc0"}, {"cov": "hac(lags=5)"}, {"groups": np.arange(120) // 4}]
)
def test_the_scheme_follows_the_covariance(options):
    x = np.repeat(X[:30], 4, axis=0)
    errors = np.repeat(np.random.default_rng(0).normal(size=30), 4) * np.abs(
        x[:, 0] - x[:, 0].mean()
    )
    fit = sr.fit(x, errors, "none", **options)
    np.testing.assert_allclose(fit.bootstrap(500).se, fit.se, rtol=0.2)


def test_bad_leverage_points_do_not_narrow_the_mm_bootstrap():
    fit = sr.fit(
        sr.datasets.load("hawkins_bradu_kass").columns[-1],
        sr.datasets.load("hawkins_bradu_kass"),
        "none",
        base="mm",
    )
    assert (fit.bootstrap(30).se > 0.6 * fit.se).all()


@pytest.mark.parametrize("estimator", ["adaptive", "kl(k=hkb)", "ridge(k=loo)"])
def test_each_draw_is_the_fit_to_its_own_sample(estimator):
    options = {"offset": ETA**2}
    fit = sr.fit(X, Y, estimator, **options)
    source = resampler(fit.solution.prepared, None, None)
    ((batch, _),) = source.prepare(3, np.random.default_rng(0))
    one_by_one = [sr.fit(X, y, estimator, **options).coef for y in batch.rows.y]
    np.testing.assert_allclose(shrink(batch, fit.method).coef, one_by_one, rtol=1e-5)


def test_a_seed_fixes_the_draws_and_each_is_tuned_afresh():
    fit = sr.fit(X, Y, "ridge", k="hkb")
    first, again, other = (fit.bootstrap(600, seed) for seed in (1, 1, 2))
    assert first.coef.equals(again.coef) and not first.coef.equals(other.coef)
    assert first.tuning.k.nunique() == 600
    assert first.interval(0.9).equals(fit.conf_int(0.9, "bootstrap", draws=600, seed=1))


def test_a_draw_without_a_rare_level_has_no_unshrunk_estimate():
    fit = sr.fit(np.c_[X, np.arange(120) < 2], Y + 50 * (np.arange(120) < 2), "none", cov="hc3")
    with pytest.warns(sr.ShrinkregWarning, match="not unique"):
        assert fit.bootstrap(100).coef.x3.min() > 40


def test_failed_draws_are_counted_and_reported():
    fit = sr.fit(X[:16], BINARY[:16], "ridge", k=0.01, base="logistic")
    with pytest.warns(sr.ShrinkregWarning, match=r"of 300 bootstrap draws .* separated"):
        draws = fit.bootstrap(300)
    assert len(draws.coef) + draws.failures["separated"] == 300
    assert f"{draws.failed} failed" in draws.interval().attrs["label"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 3}, "from 20"), ({"draws": 10**12}, "limit"), ({"seed": "a"}, "seed")],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(X, Y).bootstrap(**options)


def test_trials_are_redrawn_as_binomial_counts():
    dose = np.arange(6.0)[:, None]
    fit = sr.fit(
        dose, np.array([4, 9, 17, 26, 31, 37]), "none", base="logistic", trials=np.full(6, 40)
    )
    np.testing.assert_allclose(fit.bootstrap(500).se, fit.se, rtol=0.12)


FIRM = np.arange(120) // 6
FIRMS = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "y": Y + 3 * np.sin(FIRM)}).assign(
    firm=FIRM, pair=FIRM // 2, n=RESPONSES["poisson"]
)


@pytest.mark.parametrize("control", ["firm", "pair"])
def test_a_draw_that_misses_a_controls_level_is_the_within_estimate(control):
    fit = sr.fit(f"y ~ x + z + C({control})", FIRMS, "none", groups="firm", controls=[control])
    draws = fit.bootstrap(20, seed=1)
    rng = np.random.default_rng(1).spawn(1)[0]
    expected = []
    for copies in row_draws(fit.design.rows, FIRM).copies(20, rng):
        drawn = FIRMS.loc[FIRMS.index.repeat(copies)]
        within = drawn - drawn.groupby(control).transform("mean")
        expected.append(np.linalg.lstsq(within[["x", "z"]], within.y)[0][0])
    np.testing.assert_allclose(np.sort(draws.coef.x), np.sort(expected))


@pytest.mark.parametrize(
    ("response", "controls", "options"),
    [
        ("y", ["firm"], {}),
        ("y", ["firm", "pair"], {"estimator": "ridge(k=cv)"}),
        ("n", ["firm"], {"base": "poisson"}),
    ],
)
def test_fixed_effects_of_the_clusters_leave_intervals_for_the_other_terms(
    response, controls, options
):
    formula = f"{response} ~ x + z" + "".join(f" + C({name})" for name in controls)
    fit = sr.fit(formula, FIRMS, groups="firm", controls=controls, **options)
    draws = fit.bootstrap(60)
    assert not draws.failed
    assert list(draws.interval().dropna().index) == ["x", "z"]
    np.testing.assert_allclose(draws.se[["x", "z"]], fit.base_se[["x", "z"]], rtol=0.4)


@pytest.mark.filterwarnings("ignore:There is no interval")
def test_unshrunk_fixed_effects_are_told_to_be_controls():
    with pytest.raises(sr.EstimationError, match="name it in controls="):
        sr.fit("y ~ x + C(firm)", FIRMS, "none", groups="firm").bootstrap(20)


def test_a_control_that_many_draws_lack_has_no_interval():
    frame = FIRMS.assign(treated=1.0 * ((FIRM < 2) & (X[:, 1] > 0)))
    draws = sr.fit("y ~ x + treated", frame, groups="firm", controls="treated").bootstrap(100)
    assert draws.interval().lower.isna().tolist() == [False, False, True]
    assert "cannot estimate" in draws.label
