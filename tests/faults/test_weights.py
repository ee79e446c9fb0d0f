"""Weights, counts and responses. The right values are from R's glm and sandwich."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine.cross_validation import Folds, score
from shrinkreg.sklearn import ShrinkageClassifier, ShrinkageRegressor

quiet = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


def path(name):
    return FIXTURES / "faults" / f"{name}.csv"


def frame(name):
    return pd.read_csv(path(name))


def test_survey_weights_are_not_people():
    survey = {"data": path("survey_weights"), "base": "logistic", "weights": "pweight"}
    default, hc0 = (sr.fit("insured", estimator="none", cov=cov, **survey) for cov in (None, "hc0"))
    assert_allclose(hc0.coef[["income", "age"]], [0.923954, -0.251204], atol=1e-6)
    assert_allclose(hc0.se, [0.195211614, 0.238206791, 0.165015514], rtol=1e-6)
    assert hc0.p_values["age"] == pytest.approx(0.13, abs=0.005)
    assert (hc0.se <= default.base_se).all() and (default.base_se < 1.1 * hc0.se).all()
    assert 0.12 < default.p_values["age"] < 0.16


def test_the_models_own_covariance_has_the_design_effect():
    survey = frame("survey_weights")
    fit = sr.fit("insured", survey, "none", base="logistic", weights="pweight", cov="model")
    w, x = survey.pweight.to_numpy(), np.c_[np.ones(len(survey)), survey[["income", "age"]]]
    information = x.T * (w * fit.fitted * (1 - fit.fitted)).to_numpy() @ x
    assert_allclose(fit.cov, np.linalg.inv(information) * (w @ w) / w.sum(), rtol=1e-5)
    limits = fit.conf_int()  # by profile likelihood
    assert_allclose(limits.upper - limits.lower, 2 * 1.96 * fit.se, rtol=0.02)


@pytest.mark.parametrize(
    ("name", "formula", "options", "coef", "se", "p"),
    [
        (
            "poisson_amounts",
            "exports",
            {"base": "poisson"},
            [1.3555539, 0.952259286, -0.584753767],
            [0.212953165, 0.128091484, 0.115692839],
            4.76590512e-06,
        ),
        (
            "poisson_rates",
            "frequency",
            {"base": "poisson", "weights": "exposure"},
            [1.08648921, 0.326030679, 0.136875711],
            [0.0987693967, 0.089676775, 0.0885726096],
            0.127795984,
        ),
        (
            "successes_failures",
            "I(dead / (dead + alive)) ~ dose + temp",
            {"base": "logistic", "weights": frame("successes_failures").eval("dead + alive")},
            [-0.367160585, 0.848324614, -0.022536899],
            [0.154011035, 0.151453583, 0.130725173],
            0.865778812,
        ),
    ],
)
def test_fractions_get_the_quasi_likelihood_of_r(name, formula, options, coef, se, p, tmp_path):
    fit = sr.fit(formula, frame(name), "none", cov="model", **options)
    assert_allclose([*fit.coef, *fit.se, fit.p_values.iloc[-1]], [*coef, *se, p], rtol=1e-5)
    assert "AIC" not in fit.statistics and "quasi_likelihood" in [n.code for n in fit.notices]
    fit.save(tmp_path / "fit.json")
    assert sr.load(tmp_path / "fit.json").base == fit.base


@quiet
@pytest.mark.parametrize("estimator", ["adaptive", "spectral"])
@pytest.mark.parametrize("shape", ["plain", "separated", "wide"])
def test_the_units_of_an_amount_change_no_slope(shape, estimator):
    trade = frame("poisson_amounts")
    x, y = trade[["log_gdp", "log_dist"]].to_numpy(), trade.exports.to_numpy()
    if shape == "separated":
        x = np.c_[x, (y == 0) & (np.arange(60) < 40)]
    elif shape == "wide":
        x, y = np.c_[x[:12], collinear(12, 15)[0]], y[:12]
    a, b = (sr.fit(x, y * unit, estimator, base="poisson").table()[1:] for unit in (1, 1e-9))
    assert_allclose(a, b, rtol=1e-4)
    assert np.isfinite(a[["coef", "lower", "upper"]]).all(axis=None)


def test_prediction_intervals_of_rates_follow_the_exposure():
    rng = np.random.default_rng(0)
    x, exposure = rng.normal(size=(4000, 1)), np.resize([20.0, 2000.0], 4000)
    rate = rng.poisson(exposure * np.exp(0.3 * x[:, 0])) / exposure
    fit = sr.fit(x[:2000], rate[:2000], base="poisson", weights=exposure[:2000])
    limits = fit.predict(x[2000:], "prediction", weights=exposure[2000:])
    covered = ((limits.lower <= rate[2000:]) & (rate[2000:] <= limits.upper)).to_numpy()
    assert_allclose([covered[::2].mean(), covered[1::2].mean()], 0.95, atol=0.02)


@pytest.mark.parametrize("base", ["negbin", "firth(model=poisson)"])
def test_bases_that_need_whole_counts_name_the_one_that_does_not(base):
    with pytest.raises(sr.DataError, match=r'whole counts\. Use base="poisson"'):
        sr.fit("exports", path("poisson_amounts"), base=base)


@pytest.mark.parametrize("base", ["poisson", "negbin"])
@pytest.mark.parametrize("unit", [1, 1e-4, 1e-5])
def test_an_offset_that_was_not_logged_is_named(base, unit):
    towns = frame("offset_not_logged").eval(f"population = population * {unit}")
    with pytest.raises(sr.DataError, match=r"offset 'population'.*log\(population\)"):
        sr.fit("cases ~ smog", towns, base=base, offset="population")


def test_its_log_is_taken_however_it_is_given():
    towns = frame("offset_not_logged").eval("logged = log(population)")
    for offset in ("log(population)", "logged", towns.logged + 100.5, "log(exp(logged))"):
        fit = sr.fit("cases ~ smog", towns, "none", base="poisson", offset=offset)
        assert fit.coef["smog"] == pytest.approx(0.478631, abs=1e-6)


@quiet
@pytest.mark.parametrize("elasticity", [0, 0.2, 0.6, 1.5])
def test_a_log_is_no_exposure_even_if_the_response_hardly_follows_it(elasticity):
    rng = np.random.default_rng(0)
    x, size = rng.normal(size=(300, 1)), rng.integers(20, 2000, 300)
    y = rng.poisson(size**elasticity)
    assert sr.fit(x, y, base="poisson", offset=np.log(size)).n == 300


@pytest.mark.parametrize(
    ("coded", "event"),
    [
        ({"case": "case", "control": "control"}, "case"),
        ({"case": 1, "control": 2}, 1),
        ({"case": 0.0, "control": 1.0}, "0.0"),
        ({"case": False, "control": True}, np.False_),
        ({"case": True, "control": False}, "true"),
    ],
)
def test_the_event_can_be_chosen(coded, event):
    trial = frame("event_level")
    trial["status"] = trial.status.map(coded)
    for data in (trial, iter([trial[:30], trial[30:]])):
        fit = sr.fit("status", data, "none", base="logistic", event=event)
        assert fit.coef["dose"] == pytest.approx(1.0540152, abs=1e-6)


def test_successes_and_failures():
    insects = frame("successes_failures")
    fit = sr.fit("cbind(dead, alive) ~ .", path("successes_failures"), base="logistic")
    assert fit.base_coef["dose"] == pytest.approx(0.8483246, abs=1e-6)
    insects = pd.concat([insects, insects[:1].assign(dead=0, alive=0)]).eval("n = dead + alive")
    for formula, options in (("dead", {"trials": "n"}), ("cbind(dead, n - dead)", {})):
        same = sr.fit(f"{formula} ~ dose + temp", insects, base="logistic", **options)
        assert_allclose(same.table(), fit.table())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("cbind(dead, alive) ~ dose", {"base": "ols"}, 'need base="logistic"'),
        ("cbind(dead, alive) ~ dose", {"trials": 40}, "leave out trials="),
        ("cbind(dead, alive) ~ dose", {"event": 1}, "no meaning"),
        ("cbind(dead, dead - alive) ~ dose", {}, "not both counts in rows 0"),
        ("cbind(dead, 3) ~ dose", {}, "failures .* must be a column"),
        ("cbind(dead, alive, temp) ~ dose", {}, r"cbind\(successes, failures\)"),
        ("warm ~ dose", {"event": "hot"}, "no level of 'warm' called 'hot'"),
        ("warm ~ dose", {"event": ["yes"]}, "one level"),
        ("dead ~ dose", {"event": 3}, "exactly two levels"),
        ("warm ~ dose", {"counts": 2.5}, "not whole.*use weights="),
        ("warm ~ dose", {"counts": -1}, "negative"),
        ("temp ~ dose", {"base": "ar1", "counts": "alive"}, "counts="),
        ("I(dead * 1e70 + 1) ~ dose", {"base": "gamma"}, "Change its units"),
        ("I(1e-70 + dead) ~ dose", {"base": "gamma"}, "Change its units"),
        ("I(dead * 1e70) ~ dose", {"base": "poisson"}, "Change its units"),
    ],
)
def test_refusals(formula, options, message):
    insects = frame("successes_failures")
    insects["warm"], insects.loc[0, "dead"] = np.where(insects.temp > 0, "yes", "no"), 0
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(formula, insects, **{"base": "logistic"} | options)


@quiet
@pytest.mark.parametrize(("ratio", "found"), [(1.4, False), (1.7, True)])
def test_fit_and_diagnose_agree_on_overdispersion(ratio, found):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3000, 2)), rng.negative_binomial(5 / (ratio - 1), 1 / ratio, 3000)
    fit = sr.fit(x, y, base="poisson")
    assert fit.statistics["Pearson χ²/df"] == pytest.approx(ratio, abs=0.08)
    assert ("overdispersion" in [notice.code for notice in fit.notices]) == found
    assert (sr.diagnose(x, y, base="poisson").suggested_base == "negbin") == found


def test_folds_deal_out_copies_as_the_long_table_does():
    (x, y), counts = collinear(15), np.arange(15) % 4 * 7 + 1.0
    rows = Rows(x, y, copies=counts, counted=True)
    ours, long = Folds.of(rows), Folds.of(rows.long())
    for mine, theirs in zip(ours.test, long.test, strict=True):
        held = ours.rows.select(mine).long().y
        assert_allclose(np.sort(held), np.sort(long.rows.y[theirs]))


@quiet
@pytest.mark.parametrize("estimator", ["ridge", "lasso"])
def test_the_rule_cv_holds_out_whole_clusters(estimator):
    """Each cluster is one row five times over, so other folds would give a row away."""
    rng = np.random.default_rng(0)
    x, y, groups = rng.normal(size=(20, 12)), rng.normal(size=20), np.arange(20)
    long = x.repeat(5, axis=0), y.repeat(5), estimator
    whole, leaky = (sr.fit(*long, k="cv", groups=g) for g in (groups.repeat(5), None))
    assert whole.df < leaky.df / 2
    assert_allclose(
        sr.fit(x, y, estimator, k="cv", groups=groups, counts=5).coef, whole.coef, atol=1e-7
    )


def test_the_error_of_a_clustered_loss_is_that_of_the_clusters():
    (x, y), groups = collinear(12, 1), np.arange(12)
    coef = np.broadcast_to([[2.0, 0], [1, 1]], (4, 2, 2))

    def gap_variance(rows, groups):
        folds, fails = Folds.of(rows, 4, groups=groups), np.zeros((4, 2), bool)
        return [1, -1] @ score(folds, coef, fails, lambda r, eta, _: (r.y - eta) ** 2).cov @ [1, -1]

    expected = np.var((y - 2) ** 2 - (y - 1 - x[:, 0]) ** 2, ddof=1) / 12
    twice = Rows(x.repeat(2, axis=0), y.repeat(2))
    assert gap_variance(twice, groups.repeat(2)) == pytest.approx(expected)


@quiet
def test_counts_too_many_to_list_are_bootstrapped_and_cross_validated():
    (x, y), counts = collinear(30), 10**9 * (1 + np.arange(30) % 3)
    fit = sr.fit(x, y, "ridge", k="cv", counts=counts, cov="hc0")
    assert fit.n == counts.sum()
    assert_allclose(fit.coef, sr.fit(x, y, "none", weights=counts).coef, rtol=1e-5)
    unshrunk = sr.fit(x, y, "none", counts=counts)
    assert_allclose(unshrunk.bootstrap(500).se, fit.base_se, rtol=0.1)


@quiet
def test_the_adapters_count_and_are_continuous():
    longley = sr.datasets.load("longley")
    x, y = longley.drop(columns="employed"), longley.employed
    whole, fraction = (ShrinkageRegressor().fit(x, y, w).coef_ for w in (1000, 1000.5))
    assert_allclose(whole, sr.fit(x, y, counts=1000).coef[1:])
    assert_allclose(fraction, whole, rtol=1e-4)
    assert fraction[1] == pytest.approx(-0.036, abs=5e-4)


@quiet
@pytest.mark.parametrize("estimator", ["adaptive", "ridge(k=cv)", "ridge(k=loo)"])
@pytest.mark.parametrize("base", ["ols", "logistic", "gamma"])
def test_a_nudge_to_the_sample_weights_only_nudges_the_fit(base, estimator):
    (x, y), rng = collinear(30, 3, sigma=4), np.random.default_rng(0)
    adapter = ShrinkageClassifier if base == "logistic" else ShrinkageRegressor
    y = {"logistic": y > y.mean(), "gamma": np.exp(y / 5)}.get(base, y)
    for counts in (np.ones(30), np.arange(30.0) % 3):
        nudged = counts + 1e-7 * rng.random(30)
        a, b = (adapter(estimator, base=base).fit(x, y, w).coef_ for w in (counts, nudged))
        assert_allclose(a, b, rtol=1e-4, atol=1e-6)


def test_two_halves_of_a_row_are_one_row():
    x, y = collinear(30)
    halves = ShrinkageRegressor().fit(x.repeat(2, axis=0), y.repeat(2), 0.5)
    assert_allclose(halves.coef_, ShrinkageRegressor().fit(x, y).coef_)


def test_sample_weights_that_sum_to_one_are_fitted_with_a_warning():
    (x, y), shares = collinear(30), np.full(30, 1 / 30)
    with pytest.warns(sr.ShrinkregWarning, match="sums to only 1,"):
        small = ShrinkageRegressor("ridge", k=0.1, scale="none").fit(x, y, shares)
    assert_allclose(small.coef_, sr.fit(x, y, "ridge", k=3.0, scale="none").coef[1:])


def test_the_adapter_takes_rates():
    rates = frame("poisson_rates")
    model = ShrinkageRegressor("none", base="poisson")
    model.fit(rates[["power", "age"]], rates.frequency, rates.exposure)
    assert_allclose([model.intercept_, *model.coef_], [1.086489, 0.326031, 0.136876], atol=1e-6)


def test_frequencies_given_as_weights_are_pointed_to_counts():
    table = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "Freq": [30, 10, 15, 25]}
    with pytest.warns(sr.ShrinkregWarning, match='counts="Freq"'):
        sr.fit("y ~ x", table, base="logistic", weights="Freq")
    assert sr.fit("y ~ x", table, base="logistic", counts="Freq").n == 80
    assert not sr.fit("y ~ x", table, weights="Freq").warnings


def test_the_adapters_refuse_options_that_name_columns():
    with pytest.raises(sr.SpecificationError, match="take no 'groups'"):
        ShrinkageRegressor(options={"groups": "x1"}).fit(np.eye(4, 2), np.arange(4.0))
