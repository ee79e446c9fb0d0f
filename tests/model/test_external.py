"""Models fitted elsewhere, against our own fits of the same models."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import shrinkreg as sr

RIGHT = "a + b + c + g"


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 150
    x = (rng.normal(size=(n, 3)) + 2 * rng.normal(size=(n, 1))) * [1, 10, 0.1] + [0, 50, 0]
    frame = pd.DataFrame(x, columns=list("abc")).assign(g=rng.choice(list("pqr"), n))
    eta = (frame.a / 5 + frame.c + (frame.g == "q") / 2).to_numpy()
    frame["ols"], frame["poisson"] = eta + rng.normal(size=n), rng.poisson(np.exp(eta))
    frame["logistic"] = (eta + rng.logistic(size=n) > 0).astype(int)
    frame["gamma"], frame["w"] = rng.gamma(3, np.exp(eta)), rng.uniform(0.5, 2, n)
    return frame.assign(w=frame.w / frame.w.mean(), site=np.arange(n) % 15)


def theirs(base, frame):
    formula = f"{base} ~ {RIGHT}"
    if base == "ols":
        return smf.wls(formula, frame, weights=frame.w).fit()
    if base == "gamma":
        return smf.glm(formula, frame, family=sm.families.Gamma(sm.families.links.Log())).fit(
            tol=1e-13
        )
    return {"logistic": smf.logit, "poisson": smf.poisson}[base](formula, frame).fit(disp=False)


@pytest.mark.parametrize("base", ["ols", "logistic", "poisson", "gamma"])
@pytest.mark.parametrize(
    "estimator",
    [
        "kl(k=hkb)",
        "ridge(k=ks)",
        "liu(d=opt)",
        "tp(k=0.1, d=0.4)",
        "jkl(k=lw, scale=sd)",
        "pcr(r=2)",
    ],
)
def test_the_slopes_are_those_of_our_own_fit(base, estimator, frame):
    found = sr.shrink(theirs(base, frame), estimator)
    weights = "w" if base == "ols" else None
    ours = sr.fit(f"{base} ~ {RIGHT}", frame, estimator, base=base, weights=weights)
    names = ["a", "b", "c", "g[T.q]", "g[T.r]"]
    assert found.coef[names].to_numpy() == pytest.approx(ours.coef[1:], rel=1e-5)
    assert found.table().se[names].to_numpy() == pytest.approx(ours.se[1:], rel=1e-5)
    assert found.mse == pytest.approx(ours.mse, rel=1e-4)


def test_the_default_knows_a_formulas_factors(frame):
    ours = sr.fit(f"ols ~ {RIGHT}", frame, weights="w").coef
    found = sr.shrink(theirs("ols", frame)).coef
    assert found[["Intercept", "a", "b", "c", "g[T.q]", "g[T.r]"]].to_numpy() == pytest.approx(ours)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "fitter",
    [
        lambda f: smf.ols("ols ~ a + b + c", f).fit(
            cov_type="cluster", cov_kwds={"groups": f.site}, use_t=True
        ),
        lambda f: smf.quantreg("ols ~ a + b + c", f).fit(q=0.8),
        lambda f: smf.gee("poisson ~ a + b + c", "site", f, family=sm.families.Poisson()).fit(),
        lambda f: smf.phreg("gamma ~ a + b + c", f, status=f.logistic).fit(),
        lambda f: sm.ZeroInflatedPoisson.from_formula("I(poisson * logistic) ~ a + b + c", f).fit(
            disp=False, maxiter=200
        ),
        lambda f: OrderedModel(f.poisson.clip(upper=2), f[["a", "b", "c"]]).fit(
            method="bfgs", disp=False
        ),
    ],
)
def test_other_parameters_follow_the_slopes(fitter, frame):
    fitted = fitter(frame)
    unshrunk = sr.shrink(fitted, "none").table()
    assert unshrunk[["lower", "upper"]].to_numpy() == pytest.approx(np.array(fitted.conf_int()))
    assert unshrunk.se.to_numpy() == pytest.approx(unshrunk.base_se)
    found = sr.shrink(fitted, "ridge", k=0.5)
    assert found.slopes == ["a", "b", "c"]
    # The penalty's gradient is 0 for everything else, so the quadratic's must be too.
    robust = getattr(fitted, "cov_type", "") == "cluster"
    cov = fitted.normalized_cov_params if robust else fitted.cov_params()
    gradient = np.linalg.solve(cov, found.coef - np.array(fitted.params))
    slopes = found.coef.index.isin(found.slopes)
    assert np.abs(gradient[~slopes]).max(initial=0) < 1e-7 * np.abs(gradient[slopes]).max()
    assert "a " in str(found)


@pytest.mark.filterwarnings("ignore")
def test_a_mixed_model_keeps_its_variances(frame):
    fitted = smf.mixedlm("ols ~ a + b + c", frame, groups="g").fit()
    unshrunk = sr.shrink(fitted, "none").table()
    limits = np.array(fitted.conf_int()) * np.c_[[1, 1, 1, 1, fitted.scale]]
    assert unshrunk[["lower", "upper"]].to_numpy() == pytest.approx(limits)
    found = sr.shrink(fitted, "ridge", k=5)
    assert found.coef.iloc[-1] == pytest.approx(fitted.cov_re.iloc[0, 0], rel=1e-12)
    moved = (found.coef - fitted.params).iloc[:-1]
    gradient = np.linalg.solve(fitted.cov_params().iloc[:-1, :-1], moved)
    assert abs(gradient[0]) < 1e-7 * np.abs(gradient[1:]).max()


def same_slopes(fitted, ours, rel=1e-5):
    found = sr.shrink(fitted, "ridge", k=0.1)
    assert found.coef[found.slopes].to_numpy() == pytest.approx(ours.coef[found.slopes], rel=rel)
    return found


@pytest.mark.parametrize("options", [{}, {"restrictions": ["a = c"]}])
def test_a_robust_covariance_moves_the_errors_and_not_the_slopes(options, frame):
    fitted = smf.ols("ols ~ a + b + c", frame).fit(cov_type="HC3")
    found = sr.shrink(fitted, "kl(k=hkb)", **options)
    ours = sr.fit("ols ~ a + b + c", frame, "kl(k=hkb)", cov="hc3", **options)
    assert found.coef.to_numpy() == pytest.approx(ours.coef)
    assert found.table().se.to_numpy() == pytest.approx(ours.se, rel=0.05 if options else 1e-6)


def test_trials_are_weights_and_working_weights_are_not(frame):
    frame = frame.assign(hit=frame.poisson, miss=1 + frame.site)
    grouped = smf.glm("hit + miss ~ a + b + c", frame, family=sm.families.Binomial()).fit()
    same_slopes(
        grouped, sr.fit("cbind(hit, miss) ~ a + b + c", frame, "ridge(k=0.1)", base="logistic")
    )
    huber = sr.fit("gamma ~ a + b + c", frame, "ridge(k=0.1)", base="huber")
    same_slopes(smf.rlm("gamma ~ a + b + c", frame).fit(), huber, rel=1e-3)


def test_frequencies_count_as_rows(frame):
    frame = frame.assign(n=1 + frame.site)
    found = sr.shrink(smf.glm("ols ~ a + b + c", frame, freq_weights=frame.n).fit())
    assert found.coef.to_numpy() == pytest.approx(sr.fit("ols ~ a + b + c", frame, counts="n").coef)


@pytest.mark.filterwarnings("ignore")
def test_k_means_the_same_in_beta_regression(frame):
    frame = frame.assign(share=1 / (1 + np.exp(-frame.ols / 3)))
    ours = sr.fit("share ~ a + c", frame, "ridge(k=0.1)", base="beta")
    same_slopes(BetaModel.from_formula("share ~ a + c", frame).fit(disp=False), ours, rel=0.02)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("fitter", "slopes"),
    [
        (lambda y, x: sm.tsa.AutoReg(y, 1, exog=x).fit(), ["a", "c"]),
        (lambda y, x: sm.tsa.AutoReg(y.values, 1, exog=x.values).fit(), ["x1", "x2"]),
        (lambda y, x: sm.tsa.SARIMAX(y, x, trend="c").fit(disp=False), ["a", "c"]),
        (lambda y, x: sm.HurdleCountModel(y, sm.add_constant(x)).fit(disp=False), ["x1", "x2"]),
    ],
)
def test_slopes_are_found_behind_other_parameters(fitter, slopes, frame):
    assert sr.shrink(fitter(frame.poisson, frame[["a", "c"]])).slopes == slopes


def test_lifelines_gives_robust_errors_apart_from_its_covariance():
    fitted = SimpleNamespace(params_=[2, 1], variance_matrix_=np.eye(2), standard_errors_=[2, 3])
    table = sr.shrink(fitted, "ridge", k=1).table()
    assert [*table.coef, *table.se, *table.base_se] == pytest.approx([1, 0.5, 1, 1.5, 2, 3])


def test_lifelines_cox_model_is_ours(frame):
    lifelines = pytest.importorskip("lifelines")  # which needs pandas 2
    data = frame[["a", "b", "c", "gamma", "logistic"]]
    peer = lifelines.CoxPHFitter().fit(data, "gamma", "logistic", fit_options={"precision": 1e-12})
    ours = sr.fit("Surv(gamma, logistic) ~ .", data, "none", base="cox", cov="model")
    assert ours.coef.to_numpy() == pytest.approx(peer.params_.to_numpy(), rel=1e-4)
    shrunk = sr.shrink(peer).table()
    assert list(shrunk.index) == list(ours.terms)
    assert shrunk.base_se.to_numpy() == pytest.approx(ours.base_se.to_numpy(), rel=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_a_faulty_model_is_not_passed_off_as_sound(frame):
    with pytest.raises(sr.ShrinkregError, match="repeats"):
        sr.shrink(smf.ols("ols ~ a + b + c + I(a + c)", frame).fit())
    stopped = smf.poisson("poisson ~ a + c", frame).fit(method="nm", maxiter=3, disp=False)
    assert "did not converge" in str(sr.shrink(stopped))


def test_a_pair_is_ridge_on_its_information_whatever_its_units():
    coef, cov = np.array([2.0, -1, 0.5]), np.array([[1, -0.8, 0], [-0.8, 1, 0.1], [0, 0.1, 2]])
    information, units = np.linalg.inv(cov), np.array([1, 100, 0.01])
    right = np.linalg.solve(information + 0.3 * np.diag(information.diagonal()), information @ coef)
    found = sr.shrink((coef * units, cov * np.outer(units, units)), "ridge", k=0.3)
    assert found.coef.to_numpy() == pytest.approx(right * units)


def test_the_default_on_a_pair_is_near_that_on_its_model(frame):
    fitted = smf.ols("ols ~ a + b + c", frame).fit()
    pair, whole = (fitted.params, fitted.cov_params()), sr.shrink(fitted).coef
    for options in ({}, {"n": len(frame)}):
        assert ((sr.shrink(pair, **options).coef - whole) / fitted.bse).abs().max() < 0.05


def test_a_labelled_pair_is_matched_by_name(frame):
    fitted = theirs("logistic", frame)
    found = sr.shrink((fitted.params[::-1], fitted.cov_params()), "ridge", k=1, free=["a"])
    same = sr.shrink((fitted.params, fitted.cov_params()), "ridge", k=1, free=["a"])
    pd.testing.assert_series_equal(found.coef[::-1], same.coef)
    assert "Intercept" not in found.slopes


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        (([1, 2], [[1, 2], [2, 1]]), {}, "positive definite"),
        (([1, np.nan], np.eye(2)), {}, "missing"),
        (([1, 2], np.eye(3)), {}, "shapes"),
        (([1, 2], np.eye(2)), {"n": 2}, "number of rows"),
        (([1, 2], np.eye(2)), {"weights": "w"}, "leave out weights"),
        ("model", {}, "reports no coefficients"),
        (([1, 2], np.eye(2)), {"estimator": "ridge", "k": "cv"}, "refit"),
        (([1, 2], np.eye(2)), {"base": "huber"}, "leave out base"),
        (([1, 2], np.eye(2)), {"intercept": "shrunk"}, "no intercept"),
    ],
)
def test_refusals(given, options, words):
    with pytest.raises(sr.ShrinkregError, match=words):
        sr.shrink(given, **options)


def by_hand(X, y, weights=None):
    fitted = sm.WLS(y, np.c_[np.ones(len(y)), X], 1.0 if weights is None else weights).fit()
    return fitted.params, fitted.cov_params()


class TestFunctionAsBase:
    @pytest.mark.parametrize("estimator", ["adaptive", "kl(k=hkb)", "ridge(k=cv)", "lasso"])
    def test_least_squares_by_hand_is_least_squares(self, estimator, frame):
        options = {"weights": "w", "offset": "c", "cov": "model"}
        ours = sr.fit(f"ols ~ {RIGHT}", frame, estimator, **options)
        found = sr.fit(f"ols ~ {RIGHT}", frame, estimator, base=by_hand, **options)
        pd.testing.assert_frame_equal(found.table(), ours.table(), rtol=1e-4)

    def test_it_can_be_like_a_glm(self, frame):
        def counts(X, y):
            return sm.Poisson(y, sm.add_constant(X)).fit(disp=False)

        base = sr.bases.FromFunction(counts, like=sr.bases.Poisson())
        found, ours = (
            sr.fit("poisson ~ a + b", frame, "kl(k=hkb)", base=b) for b in (base, "poisson")
        )
        assert found.coef[1:].to_numpy() == pytest.approx(ours.coef[1:], rel=1e-5)
        assert found.predict(frame).to_numpy() == pytest.approx(ours.predict(frame), rel=0.01)

    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.parametrize(
        ("model", "like", "response"),
        [
            (BetaModel, sr.bases.Beta(), "share"),
            (sm.NegativeBinomial, sr.bases.NegativeBinomial(), "k"),
        ],
    )
    def test_new_rows_scatter_as_under_the_base_that_it_is_like(self, model, like, response, frame):
        frame = frame.assign(share=1 / (1 + np.exp(-frame.ols / 3)), k=(3 * frame.gamma).round())
        base = sr.bases.FromFunction(lambda X, y: model(y, sm.add_constant(X)).fit(disp=0), like)
        found, ours = (
            sr.fit(f"{response} ~ a + c", frame, "none", base=b).predict(frame, "prediction")
            for b in (base, like)
        )
        width = (ours.upper - ours.lower).mean()
        assert (found.upper - found.lower).mean() == pytest.approx(width, rel=0.1)

    def test_a_model_with_another_link_is_refused(self, frame):
        with pytest.raises(sr.ShrinkregError, match="another link"):
            sr.fit("logistic ~ a", frame, base=lambda X, y: sm.Logit(y, sm.add_constant(X)).fit())

    @pytest.mark.parametrize(
        "function",
        [
            lambda X, y, weights: by_hand(X, y, weights),
            lambda X, y, **options: by_hand(X, y, **options),
            lambda X, y, weights: by_hand(X, pd.Series(y), weights),
        ],
    )
    def test_it_may_be_written_in_other_ways(self, function, frame):
        found, ours = (
            sr.fit("ols ~ a", frame, "none", base=b, weights="w") for b in (function, "ols")
        )
        assert found.coef.to_numpy() == pytest.approx(ours.coef)

    def test_it_works_in_every_analysis(self, frame):
        fit = sr.fit("ols ~ a + b + c", frame, base=by_hand)
        assert sr.validate(fit).table.value.r2 == pytest.approx(
            sr.validate("ols ~ a + b + c", frame).table.value.r2, abs=1e-4
        )
        assert fit.bootstrap(20).failed == 0
        assert "by_hand" in sr.report(fit).to_html()

    def test_a_study_is_that_of_least_squares(self):
        def table(base):
            study = sr.Study(n=20, p=3, rho=0.9, reps=300, estimators=["kl(k=hkb)"], base=base)
            return sr.simulate(study).table

        found, ours = table(by_hand), table("ols")
        assert abs(found.mse[0] - ours.mse[0]) < 4 * ours.mse_se[0]

    @pytest.mark.parametrize(
        ("function", "options", "words"),
        [
            (lambda X, y: sm.OLS(y, X).fit(), {}, "must give an intercept"),
            (lambda X, y: by_hand(X, y), {"weights": "w"}, "must take weights="),
            (lambda X, y: np.linalg.inv(X), {}, "gave no estimate"),
            (lambda X: 0, {}, r"must take \(X, y\)"),
            (by_hand, {"cov": "hc3"}, "its own covariance"),
        ],
    )
    def test_refusals(self, function, options, words, frame):
        with pytest.raises(sr.ShrinkregError, match=words):
            sr.fit("ols ~ a + b", frame, base=function, **options)
