"""The covariance behind the default intervals, p-values and tests."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import InParts, collinear

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.data import limits
from shrinkreg.engine import prepare
from shrinkreg.inference.sandwich import robust

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

X, Y = collinear(60, 3)
ONES_X, ETA = sm.add_constant(X), (Y - Y.mean()) / Y.std()
RNG = np.random.default_rng(5)
W, REPEATS = RNG.uniform(0.5, 2, 60), RNG.integers(1, 5, 60)
COUNTS = 1.0 * RNG.negative_binomial(1, 1 / (1 + np.exp(2 + ETA / 2)))


def response(base, eta, rng):
    support = BASES[base]().distribution.support
    if support.binary:
        return 1.0 * (rng.logistic(eta) > 0)
    if support.name == "proportion":
        return rng.beta(3 * np.exp(eta / 3), 5)
    if support.ranked:
        return 1.0 + np.digitize(rng.logistic(eta), [-1, 0, 1])
    if support.whole:
        return 1.0 * rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta / 2)))
    return (
        eta + rng.normal(size=eta.shape) if BASES[base].additive else rng.gamma(5, np.exp(eta / 3))
    )


def by_definition(x, residuals, variance):
    """For counts, from whitened columns and residuals."""
    solver = np.linalg.pinv(x)
    leverage = np.diag(x @ solver)
    return solver * (residuals**2 / (1 - leverage) ** 2 + leverage * variance) @ solver.T


def test_least_squares_is_hc2_plus_the_models_variance_by_leverage():
    fit, peer = sr.fit(X, Y, "none", weights=W), sm.WLS(Y, ONES_X, W).fit()
    solver = peer.model.pinv_wexog
    leverage = np.diag(peer.model.wexog @ solver)
    cov = peer.cov_HC2 + peer.scale * solver * leverage @ solver.T
    each = peer.t_test(np.eye(4), cov_p=cov)
    assert_allclose(fit.base_se, each.sd)
    assert_allclose(fit.conf_int(), each.conf_int())
    assert_allclose(fit.p_values, each.pvalue)
    assert_allclose(fit.se, peer.bse)
    assert_allclose(fit.predict(X, "confidence").iloc[:, 1:], peer.t_test(ONES_X, cov).conf_int())
    assert_allclose(sr.marginal_effects(fit).iloc[:, 1:3], each.conf_int()[1:], 1e-6)
    joint = peer.f_test("x1, x3", cov_p=cov).pvalue
    assert fit.test("x1, x3").p_value == pytest.approx(joint)
    assert sr.likelihood_ratio(fit, ["x1", "x3"]).p_value.item() == pytest.approx(joint)
    assert "robust" in fit.conf_int().attrs["label"]


def test_a_profile_interval_is_stretched_as_the_standard_error_is():
    fit = sr.fit(X, COUNTS, "none", base="poisson")
    peer = sm.GLM(COUNTS, ONES_X, sm.families.Poisson()).fit(tol=1e-12)
    whitened, dispersion = ONES_X * np.sqrt(peer.mu)[:, None], peer.pearson_chi2 / peer.df_resid
    se = np.sqrt(np.diag(by_definition(whitened, peer.resid_pearson, dispersion)))
    assert_allclose(fit.base_se, se, 1e-5)
    losses = [
        sm.GLM(COUNTS, ONES_X[:, :-1], peer.family, offset=slope * X[:, -1]).fit().deviance
        for slope in (*fit.conf_int().loc["x3"], 0)
    ]
    scaled = (np.array(losses) - peer.deviance) * (peer.bse[-1] / se[-1]) ** 2
    assert_allclose(scaled[:2], stats.chi2.ppf(0.95, 1), 1e-4)
    assert fit.p_values.x3 == pytest.approx(stats.chi2.sf(scaled[2], 1), rel=1e-4)
    assert_allclose(sr.likelihood_ratio(fit).p_value, fit.p_values[1:], 1e-5)


def test_a_nearly_separated_sample_is_never_given_less_than_its_profile_interval():
    x, y = np.arange(20.0)[:, None], 1.0 * np.r_[[0] * 9, 1, 0, [1] * 9]
    fit, model = (sr.fit(x, y, "none", base="logistic", cov=cov) for cov in (None, "model"))
    (lower, upper), (low, high) = fit.conf_int().loc["x1"], model.conf_int().loc["x1"]
    assert 0 < lower <= low + 1e-6 and high - 1e-6 <= upper
    assert upper - fit.coef.x1 > 2 * (fit.coef.x1 - lower)


def test_a_row_of_leverage_one_has_the_models_variance():
    fit = sr.fit(np.c_[X, np.arange(60) == 0], Y, "none")
    _, lower, upper = fit.predict(interval="confidence").iloc[0]
    assert (upper - lower) / 2 == pytest.approx(stats.t.ppf(0.975, 55) * fit.sigma)


@pytest.mark.parametrize("base", ["poisson", "logistic"])
def test_counts_give_what_the_repeated_rows_do(base):
    y = response(base, ETA, np.random.default_rng(0))
    weighted = sr.fit(X, y, "none", base=base, counts=REPEATS)
    repeated = sr.fit(X.repeat(REPEATS, axis=0), y.repeat(REPEATS), "none", base=base)
    assert_allclose(weighted.table(), repeated.table(), 1e-5)


def test_so_do_copies():
    rows = Rows(X, Y, copies=1.0 * REPEATS), Rows(X.repeat(REPEATS, axis=0), Y.repeat(REPEATS))
    assert_allclose(*(robust(prepare(r, BASES["ols"](), Coordinates())).normal.se for r in rows))


def test_a_row_of_trials_is_one_observation():
    rng = np.random.default_rng(0)
    y = 1.0 * rng.binomial(50, rng.beta(2, 2, 60))
    fit = sr.fit(X, y, "none", base="logistic", trials=np.full(60, 50))
    quasi = sm.GLM(np.c_[y, 50 - y], ONES_X, sm.families.Binomial()).fit(cov_type="HC0")
    assert_allclose(fit.base_se, 1.1 * quasi.bse, 0.1)
    assert (fit.base_se > 2.5 * fit.se).all()


@pytest.mark.parametrize("base", BASES)
def test_a_batch_and_rows_in_parts_give_what_one_fit_does(base):
    ys = response(base, np.tile(ETA, (3, 1)), np.random.default_rng(1))

    def se(rows):
        if BASES[base].censored:
            rows = replace(rows, extra={"status": REPEATS > 1})
        found = robust(prepare(rows, BASES[base](), Coordinates()))
        assert found.exists.all()
        return found.normal.se

    alone = [se(Rows(X, y)) for y in ys]
    assert_allclose(se(Rows(X, ys)), alone, 1e-4)
    if base not in ("mm", "cox"):  # which need their rows in memory
        assert_allclose(se(InParts(Rows(X, ys[0]), 59)), alone[0], 1e-4)


@pytest.mark.parametrize("base", ["ols", "poisson"])
def test_the_coding_does_not_matter(base):
    frame = pd.DataFrame({"y": COUNTS, "x": X[:, 0], "g": np.resize(list("abc"), 60)})
    recoded = frame.assign(x=2000 + frame.x, g=frame.g.replace("a", "z"))
    a, b = (sr.fit("y ~ x + I(x^2) + g", f, "none", base=base) for f in (frame, recoded))
    assert_allclose(a.predict(interval="confidence"), b.predict(interval="confidence"), 1e-5)
    assert_allclose(*(sr.likelihood_ratio(f, "g") for f in (a, b)), 1e-5)


def test_aliased_columns_are_tested_as_the_one_that_they_repeat():
    twice, once = (sr.fit(x, Y, "none") for x in (np.c_[X, 2 * X[:, 0]], X))
    assert_allclose(sr.likelihood_ratio(twice, ["x1", "x4"]), sr.likelihood_ratio(once, "x1"))
    assert_allclose(sr.likelihood_ratio(twice, "x2"), sr.likelihood_ratio(once, "x2"))


def test_separated_counts_still_allow_for_overdispersion():
    x, y = np.c_[X, np.arange(60) < 3], COUNTS * (np.arange(60) >= 3)
    fit, model = (sr.fit(x, y, base="poisson", cov=cov) for cov in (None, "model"))
    assert fit.solution.fallback and fit.coef.equals(model.coef)
    assert np.isnan(fit.mse) and fit.bias.isna().all()
    assert (sr.likelihood_ratio(fit).chi2 < sr.likelihood_ratio(model).chi2 / 3).all()
    for read in sr.Fit.conf_int, lambda f: f.predict(x[3:], "confidence", scale="link"):
        wide, narrow = (read(f).upper - read(f).lower for f in (fit, model))
        assert (wide > 1.5 * narrow).all()


@pytest.mark.parametrize(
    "given",
    [
        {"model": np.eye(3)[:, 1:], "data": [4, 9, 20], "base": "poisson"},
        {"model": X, "data": Y, "restrictions": "x1 = 1 +/- 0.1"},
    ],
    ids=["saturated", "stochastic restriction"],
)
def test_without_a_sandwich_the_models_intervals_are_given_and_labelled(given):
    fit, model = (sr.fit(**given, cov=cov).conf_int() for cov in (None, "model"))
    assert fit.equals(model) and "no robust one" in fit.attrs["label"]
    assert "robust" not in model.attrs["label"]


def test_a_fit_to_blocks_pickles_and_saves_with_its_intervals(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOADED", 10)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    paths = [tmp_path / f"{i}.parquet" for i in range(2)]
    for i, path in enumerate(paths):
        frame[30 * i : 30 * i + 30].to_parquet(path)
    whole, fit = sr.fit("y ~ .", frame), sr.fit("y ~ .", paths)
    assert not isinstance(fit.design.rows, Rows)
    copy = pickle.loads(pickle.dumps(fit))
    assert_allclose(copy.table(), whole.table())
    copy.save(tmp_path / "fit.json")
    saved = sr.load(tmp_path / "fit.json")
    assert_allclose(saved.predict(frame, "confidence"), whole.predict(frame, "confidence"))


def test_changed_dask_data_are_refused():
    da = pytest.importorskip("dask.array")
    x = X.copy()
    blocks = da.concatenate(
        [
            da.map_blocks(
                lambda i=i: x[i : i + 20], chunks=((20,), (3,)), dtype=float, name=f"rows{i}"
            )
            for i in (0, 20, 40)
        ]
    )
    fit, read = sr.fit(blocks, Y), sr.fit(blocks, Y)
    assert_allclose(read.table(), sr.fit(X, Y).table())
    x[45, 1] += 0.001
    with pytest.raises(sr.DataError, match="changed"):
        fit.table()


def test_a_study_measures_the_default_or_the_textbook_interval():
    default, model = (
        sr.simulate(
            sr.Study(
                n=20, p=3, beta="top", reps=4000, estimators=["none"], coverage=True, interval=kind
            )
        ).table.iloc[0]
        for kind in ("default", "model")
    )
    assert model.coverage == pytest.approx(0.95, abs=0.01) and model.mse == pytest.approx(
        default.mse
    )
    assert 0.95 < default.coverage < 0.975 and 1 < default.width / model.width < 1.2
