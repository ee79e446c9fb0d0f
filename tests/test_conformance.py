"""What every base must do. Registering a base is all that it takes to put it through this."""

import html
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import shrinkreg as sr
from shrinkreg.bases import (
    BASES,
    Counts,
    Distribution,
    GeneralisedLinear,
    Likelihood,
    Link,
    Log,
    Logistic,
    register,
)

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


class GeometricCounts(Distribution):
    """A distribution that the package has never heard of."""

    name = "geometric"
    support = Counts()
    dispersed = False

    def variance(self, mean):
        return mean * (1 + mean)

    def deviance(self, y, mean):
        return 2 * (self.log_density(y, y, 1) - self.log_density(y, mean, 1))

    def log_density(self, y, mean, weights):
        return weights * (special.xlogy(y, mean) - (y + 1) * np.log1p(mean))

    def draw(self, mean, rng):
        return rng.geometric(1 / (1 + mean)) - 1.0

    def predictive(self, mean, uncertainty, weights):
        return stats.geom(1 / (1 + mean * (1 + uncertainty)), loc=-1)


class Geometric(GeneralisedLinear):
    name, title, source = "geometric", "geometric regression", "a test"
    likelihood = Likelihood(GeometricCounts(), Log())


@dataclass(frozen=True)
class NormalQuantile(Link):
    """And a link that it has never heard of."""

    def mean(self, eta):
        return special.ndtr(eta)

    def mean_slope(self, eta):
        return np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)

    def predictor(self, mean):
        return special.ndtri(mean)


class Probit(GeneralisedLinear):
    name, title, source = "own_probit", "probit regression", "a test"
    likelihood = Likelihood(Logistic().distribution, NormalQuantile())


OUTSIDERS = {base.name: base for base in (Geometric, Probit)}
COEF = np.array([0.5, 0.4, -0.3, 0.0])
DISPERSION = 0.25


@pytest.fixture(params=[*BASES, *OUTSIDERS])
def base(request):
    if request.param not in OUTSIDERS:
        yield BASES[request.param]()
        return
    yield register(OUTSIDERS[request.param])()
    del BASES[request.param]


plain = pytest.mark.parametrize(
    "base", [*(name for name, kind in BASES.items() if not kind.joint), *OUTSIDERS], indirect=True
)
joint = pytest.mark.parametrize(
    "base", [name for name, kind in BASES.items() if kind.joint], indirect=True
)


def truth(base):
    """The true coefficients, without the auxiliary ones."""
    return pd.Series(COEF, ["Intercept", "a", "b", "c"]).iloc[int(not base.has_intercept) :]


def distribution_of(base):
    return base.distribution.with_dispersion(DISPERSION)


def model(base):
    return "Surv(y, status) ~ ." if base.censored else "y ~ ."


def sample(base, n, rng):
    x = np.sqrt(0.3) * rng.normal(size=(n, 3)) + np.sqrt(0.7) * rng.normal(size=(n, 1))
    eta = COEF[0] + x @ COEF[1:]
    if base.joint:
        drawn = {name: each[0] for name, each in base.draw(eta, DISPERSION, rng, 1).items()}
    else:
        drawn = {"y": distribution_of(base).draw(base.mean(eta), rng)}
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(**drawn)


@plain
def test_draws_lie_in_the_support_with_the_stated_moments(base):
    distribution, mean = distribution_of(base), base.mean(np.array([-0.5, 0.3, 1.0]))
    variance = distribution.variance(mean) * (DISPERSION if distribution.dispersed else 1)
    rng, count = np.random.default_rng(0), 100_000
    one_stream = distribution.draw(np.tile(mean, (count, 1)), rng)
    for y in (one_stream, distribution.draw_replications(mean, rng, count)):
        assert distribution.support.contains(y).all()
        assert (np.abs(y.mean(axis=0) - mean) < 4 * np.sqrt(variance / count)).all()
        assert_allclose(y.var(axis=0), variance, rtol=0.05)


@plain
def test_the_density_deviance_and_variance_describe_one_distribution(base):
    distribution, mean = distribution_of(base), base.mean(np.linspace(-1, 1, 50))
    y, ones = distribution.draw(mean, np.random.default_rng(1)), np.ones(50)
    scale = DISPERSION if distribution.dispersed else 1

    def density(mean):
        return distribution.log_density(y, mean, ones)

    assert_allclose(distribution.deviance(y, mean), 2 * scale * (density(y) - density(mean)), 1e-8)
    if base.name == "beta":  # which is no exponential family in y itself
        return
    score = (density(mean + 1e-6) - density(mean - 1e-6)) / 2e-6
    assert_allclose(score, (y - mean) / (scale * distribution.variance(mean)), 1e-5, 1e-6)


@plain
def test_the_density_sums_to_one(base):
    distribution, mean = distribution_of(base), base.mean(np.array(0.3))
    step = 1 if distribution.support.whole else 0.0005
    y = np.arange(-20, 80, step, dtype=float)
    y = y[distribution.support.contains(y)]
    total = np.exp(distribution.log_density(y, mean + 0 * y, np.ones(len(y)))).sum() * step
    assert total == pytest.approx(1, abs=1e-4)


@joint
def test_a_joint_likelihoods_terms_are_its_derivatives(base):
    rng = np.random.default_rng(13)
    fit = sr.fit(model(base), sample(base, 2000, rng), "none", base=base)  # so it is concave nearby
    prepared = fit.solution.prepared
    rows = replace(prepared.rows, weights=rng.uniform(0.5, 2, 2000))
    surface = fit.base.fit(rows, True).surface
    theta, steps = surface.theta(fit.solution.coef)[None], 1e-5 * np.eye(surface.rank)
    here, up, down = (surface.at(theta + step) for step in (0, steps, -steps))
    assert_allclose(here.score[0], (down.cost - up.cost) / 2e-5, 1e-5, 1e-6)
    assert_allclose(here.curvature[0], (down.score - up.score) / 2e-5, 1e-5, 1e-5)
    assert_allclose(
        surface.cost(theta + steps) - surface.cost(theta - steps), up.cost - down.cost, 0, 1e-9
    )


@joint
def test_a_joint_base_draws_what_it_expects(base):
    data = sample(base, 20_000, np.random.default_rng(14))
    fit = sr.fit(model(base), data, "none", base=base)
    assert base.distribution.support.contains(data.y).all()
    for part in (data.a < 0, data.a > 0):
        residuals = fit.standardised_residuals[part]
        if base.censored:  # a martingale residual's variance is the events expected
            residuals = fit.residuals[part] / fit.fitted[part].mean() ** 0.5
        assert abs(residuals.mean()) < 0.03
        assert residuals.std() == pytest.approx(1, abs=0.04)


@joint
def test_a_joint_base_answers_every_question(base):
    data = sample(base, 3000, np.random.default_rng(15))  # the signal is weak
    assert sr.validate(model(base), data, base=base.name).gain.gain > 0
    assert sr.importance(model(base), data, base=base.name).table.iloc[:, 0].idxmax() == "a"
    assert sr.likelihood_ratio(sr.fit(model(base), data, base=base.name)).p_value["a"] < 0.05


def test_the_link_agrees_with_its_inverse_and_slope(base):
    link, eta = base.link, np.linspace(-2, 2, 9)
    assert_allclose(link.predictor(link.mean(eta)), eta, atol=1e-10)
    slope = (link.mean(eta + 1e-6) - link.mean(eta - 1e-6)) / 2e-6
    assert_allclose(link.mean_slope(eta), slope, rtol=1e-6)


def coverage(base, samples=100):
    """Of 95% intervals for the coefficients, and for new responses unless those are 0 or 1."""
    rng, coefficients, responses = np.random.default_rng(2), [], []
    for _ in range(samples):
        fit = sr.fit(model(base), sample(base, 200, rng), base=base)
        limits = fit.conf_int().loc[truth(base).index]
        coefficients.append(truth(base).between(limits.lower, limits.upper))
        if not (base.distribution.support.binary or base.censored):
            new = sample(base, 100, rng)
            limits = fit.predict(new, "prediction")
            responses.append(new.y.between(limits.lower, limits.upper))
    return np.mean(coefficients), np.mean(responses) if responses else None


@pytest.mark.monte_carlo
def test_intervals_and_prediction_intervals_cover(base):
    coefficients, responses = coverage(base)
    assert 0.915 < coefficients < 0.99  # 400 intervals: three standard errors either way
    if responses is None:
        fit = sr.fit(model(base), sample(base, 200, np.random.default_rng(3)), base=base)
        with pytest.raises(sr.SpecificationError, match="no useful prediction interval"):
            fit.predict(interval="prediction")
    else:  # whole numbers have no interval of exactly 95%
        support = base.distribution.support  # and a few levels may all be needed
        assert 0.935 < responses <= (1 if support.ranked else 0.995 if support.whole else 0.965)


def test_coverage_shows_the_prediction_intervals_of_another_family():
    class Careless(GeometricCounts):
        def predictive(self, mean, uncertainty, weights):
            return stats.poisson(mean)

    class Borrowed(Geometric):
        likelihood = Likelihood(Careless(), Log())

    assert coverage(Borrowed(), samples=20)[1] < 0.935


def test_a_distribution_has_no_method_to_fall_back_on():
    assert Distribution.__abstractmethods__ == {
        "variance",
        "deviance",
        "log_density",
        "draw",
        "predictive",
    }


@pytest.fixture
def data(base):
    return sample(base, 300, np.random.default_rng(4))


@pytest.mark.parametrize(
    "estimator", ["adaptive", "none", "kl(k=hkb)", "ridge(k=cv)", "elastic_net"]
)
def test_a_fit_comes_near_the_truth(base, data, estimator):
    fit = sr.fit(model(base), data, estimator, base=base.name)
    assert ((fit.coef - truth(base)) / fit.base_se).abs().max() < 4
    table = fit.table().drop(columns=["se"] * fit.method.estimator.selects)
    assert np.isfinite(table.drop(columns="std_coef").to_numpy()).all()  # a threshold has none
    assert base.title.lower() in str(fit).lower() and "nan" not in str(fit).lower()


def test_compare_and_diagnose(base, data):
    estimators = {"unshrunk": "none", "nothing left": "ridge(k=1e9)"}
    guess = base.distribution.support.interior(data.y)
    strong = data.assign(d=guess if base.joint else base.link.predictor(guess))
    strong["d"] += np.random.default_rng(5).normal(0, strong.d.std(), len(data))
    table = sr.compare(model(base), strong, estimators, base=base.name).table
    assert list(table.index) == ["unshrunk", "nothing left"]
    assert (sr.diagnose(model(base), data, base=base.name).vif > 1.5).all()


def test_the_bootstrap_agrees_with_the_standard_errors(base, data):
    fit = sr.fit(model(base), data, "none", base=base.name)
    draws = fit.bootstrap(150)
    assert draws.failed < 3
    finite = ~fit.terms.str.startswith("zeros: ")  # some resamples have no extra zeros
    assert_allclose(draws.se[finite], fit.base_se[finite], rtol=0.35)


@pytest.mark.monte_carlo
def test_a_study_draws_from_it_and_covers(base):
    dispersion = {"sigma": DISPERSION**0.5} if base.distribution.has_dispersion else {}
    study = sr.Study(
        n=200, p=2, rho=0.5, beta=[0.3, -0.2], estimators=["none"], base=base.name, reps=150,
        seed=1, coverage=True, **dispersion,
    )  # fmt: skip
    (row,) = sr.simulate(study).table.itertuples()
    assert row.failed == 0 and row.bias**2 < 0.1 * row.mse
    assert 0.9 < row.coverage < 0.99


def test_a_saved_fit_predicts_as_the_original(base, data, tmp_path):
    fit = sr.fit(model(base), data, base=base.name)
    fit.save(tmp_path / "fit.json")
    interval = "confidence" if base.distribution.support.binary or base.censored else "prediction"
    loaded = sr.load(tmp_path / "fit.json")
    assert loaded.base == fit.base
    assert_allclose(loaded.predict(data, interval), fit.predict(data, interval), rtol=1e-12)
    assert loaded.coef.equals(fit.coef)
    for scale in base.scales[: 1 if base.censored else None]:  # its curves have tests of their own
        assert_allclose(*(each.predict(data, "confidence", scale=scale) for each in (loaded, fit)))


def test_the_report_names_it(base, data, tmp_path):
    sr.report(model(base), data[:100], base=base.name).save(tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert base.title in page


@pytest.mark.parametrize(
    ("own", "family"),
    [
        (sr.bases.InverseGaussian(), sm.families.InverseGaussian(sm.families.links.Log())),
        (Geometric(), sm.families.NegativeBinomial(alpha=1)),
        (Probit(), sm.families.Binomial(sm.families.links.Probit())),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.parametrize("n", [60, 60_000])  # the larger is started from a sample
def test_any_distribution_and_link_agree_with_statsmodels(own, family, n):
    data = sample(own, n, np.random.default_rng(6))
    model = sm.GLM(data.y, sm.add_constant(data[["a", "b", "c"]]), family)
    peer, fit = model.fit(tol=1e-13), sr.fit("y ~ .", data, "none", base=own)
    assert_allclose(fit.coef, peer.params, atol=1e-6)
    assert_allclose(fit.se, peer.bse, rtol=1e-5)
    assert fit.statistics["deviance"] == pytest.approx(peer.deviance)
    robust = sr.fit("y ~ .", data, "none", base=own, cov="hc0")
    assert_allclose(robust.base_se, model.fit(tol=1e-13, cov_type="HC0").bse, rtol=1e-5)


def test_a_response_outside_the_support_is_refused(base, data):
    if base.distribution.support.contains(np.array(-1.5)):
        assert sr.fit(model(base), data.assign(y=data.y - 1.5), base=base).n == len(data)
    else:
        with pytest.raises(sr.DataError, match=r"response 'y' (runs|has)"):
            sr.fit(model(base), data.assign(y=data.y - 1.5), base=base)


def test_saving_and_loading_need_the_registration(tmp_path):
    fit = sr.fit("y ~ .", sample(Geometric(), 50, np.random.default_rng(7)), base=Geometric())
    with pytest.raises(sr.SpecificationError, match="register"):
        fit.save(tmp_path / "fit.json")
    register(Geometric)
    fit.save(tmp_path / "fit.json")
    del BASES["geometric"]
    with pytest.raises(sr.DataError, match="'geometric', is not known"):
        sr.load(tmp_path / "fit.json")


def test_a_built_in_base_cannot_be_replaced():
    with pytest.raises(sr.SpecificationError, match="another name"):
        register(type("Mine", (Geometric,), {"name": "poisson"}))


@pytest.mark.parametrize(
    "wrong", [Geometric(), "geometric", type("Mine", (Geometric,), {"name": "My-Own"})]
)
def test_only_a_class_with_a_usable_name_can_be_registered(wrong):
    with pytest.raises(sr.SpecificationError, match="Register a subclass"):
        register(wrong)


def family(distribution, link):
    return type("Mine", (Geometric,), {"likelihood": Likelihood(distribution, link)})()


@pytest.mark.parametrize("strength", [1, 100])  # the second separates the rows
def test_the_general_likelihood_gives_the_default_of_the_closed_form(strength):
    rng = np.random.default_rng(8)
    x = rng.normal(size=(40, 2))
    y = 1.0 * (rng.logistic(strength * x.sum(axis=1)) > 0)
    general = sr.fit(x, y, base=family(Logistic().distribution, sr.bases.Logit()))
    closed = sr.fit(x, y, base="logistic")
    assert_allclose(general.table(), closed.table(), rtol=1e-3)
    probit = sr.fit(x, y, base=Probit())
    assert_allclose(1.7 * probit.coef[1:], closed.coef[1:], rtol=0.3)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (family(GeometricCounts(), sr.bases.Identity()), "must be increasing, and give every"),
        (family(sr.bases.NegativeBinomial().distribution, Log()), "nothing estimates"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(own, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit("y ~ .", sample(Geometric(), 50, np.random.default_rng(9)), base=own)


def test_the_classifier_follows_the_link():
    from shrinkreg.sklearn import ShrinkageClassifier

    data = sample(Probit(), 100, np.random.default_rng(10))
    x = data.drop(columns="y")
    probabilities = ShrinkageClassifier(base=Probit()).fit(x, data.y).predict_proba(x)
    assert_allclose(probabilities[:, 1], sr.fit("y ~ .", data, base=Probit()).fitted)


def test_inverse_gaussian_means_that_run_away_are_warned_of_and_can_be_resampled():
    rng = np.random.default_rng(11)
    body = np.exp(rng.normal(1, 3, 60))
    fit = sr.fit(body[:, None], body**0.75 * rng.lognormal(0, 0.7, 60), base="inverse_gaussian")
    assert [notice.code for notice in fit.notices] == ["runaway_means"]
    assert np.isfinite(fit.bootstrap(60).se).all()


def test_settings_that_are_not_fields_still_tell_bases_apart():
    class Shifted(sr.bases.Base):
        name, title, source = "shifted", "shifted least squares", "a test"

        def __init__(self, shift):
            self.shift = shift

        def fit(self, rows, intercept):
            return sr.bases.LeastSquares().fit(replace(rows, y=rows.y + self.shift), intercept)

    rivals = {str(shift): ("none", {"base": Shifted(shift)}) for shift in (0, 5)}
    fits = sr.compare("y ~ .", sample(Geometric(), 50, np.random.default_rng(12)), rivals).fits
    assert fits["5"].coef["Intercept"] - fits["0"].coef["Intercept"] == pytest.approx(5)
