"""Intervals hold their level or are not given, and nothing asked of them is ignored."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.data.matrix import Stacked
from shrinkreg.engine import prepare
from shrinkreg.inference.sandwich import robust
from shrinkreg.model.method import Method

FAULTS = FIXTURES / "faults"
CLUSTERED = pd.read_csv(FIXTURES / "clustered.csv")
GROUPS = np.arange(200) // 5


def holds(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).to_numpy()


def test_two_treated_clusters_of_forty():
    rng, treated = np.random.default_rng(0), 1.0 * (GROUPS < 2)[:, None]
    ys = rng.normal(size=(200, 40))[:, GROUPS] + rng.normal(size=(200, 200))
    hits = [holds(sr.fit(treated, y, "none", groups=GROUPS).conf_int(), 0)[1] for y in ys]
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("estimator", ["none", "adaptive"])
def test_a_term_that_singles_out_a_cluster_has_no_interval(estimator):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "alone": 1 * (GROUPS == 0), "g": GROUPS})
    frame["y"] = frame.x + 9 * frame.alone + rng.normal(size=200)
    with pytest.warns(sr.ShrinkregWarning, match="'alone': it singles out a cluster"):
        fit = sr.fit("y ~ x + alone", frame, estimator, groups="g")
    for method in ("default", "wald"):
        assert list(fit.table(method=method).dropna().index) == ["Intercept", "x"]
    if estimator != "none":  # which has no estimate in a draw without that cluster
        assert fit.conf_int(method="bootstrap", draws=20).loc["alone"].isna().all()
    assert np.isnan(fit.p_values["alone"]) and np.isfinite(fit.coef["alone"])
    with pytest.raises(sr.EstimationError, match="singles out"):
        fit.test("alone = 0")
    with pytest.raises(sr.EstimationError, match="singles out"):
        sr.likelihood_ratio(fit, "alone")


def test_effects_and_means_on_wide_data_are_widened_as_coefficients_are(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 30))
    x -= x.mean(axis=0)
    beta, hits = 3 * np.eye(30)[0], []
    for y in x @ beta + rng.normal(size=(30, 20)):
        with pytest.warns(sr.ShrinkregWarning):
            fit = sr.fit(x, y)
        hits.append(holds(fit.predict(2 * np.eye(30)[:1], "confidence"), 6))
    assert np.mean(hits) >= 0.93
    assert_allclose(sr.marginal_effects(fit)[["lower", "upper"]], fit.conf_int()[1:], 1e-6, 1e-9)
    fit.save(tmp_path / "fit.json")
    new = rng.normal(size=(3, 30))
    saved = sr.load(tmp_path / "fit.json")
    assert_allclose(saved.predict(new, "prediction"), fit.predict(new, "prediction"))


def test_so_are_those_on_separated_data():
    x = np.random.default_rng(0).normal(size=(25, 3))
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit(x, 1.0 * (x[:, 0] > 0), base="logistic")
    at_zero = fit.predict(np.zeros((1, 3)), "confidence", scale="link")
    assert_allclose(at_zero[["lower", "upper"]], fit.conf_int()[:1], 1e-6)
    effects = sr.marginal_effects(fit)
    slope = (effects.effect / fit.coef).dropna().mean()
    width = slope * fit.conf_int().diff(axis=1).upper
    assert effects.p_value.isna().all()
    assert_allclose((effects.upper - effects.lower)[1:], width[2:], 0.3)


@pytest.mark.parametrize(
    ("base", "n", "p"),
    [
        ("heteroscedastic", 50, 8),
        ("negbin", 30, 4),
        ("inverse_gaussian", 30, 4),
        ("huber", 20, 9),
        ("bisquare", 20, 9),
    ],
)
def test_estimated_variances_and_scales_are_allowed_for(base, n, p):
    rng = np.random.default_rng(0)
    x, beta = rng.normal(size=(n, p)), np.full(p, 0.25)
    eta = np.tile(x @ beta, (500, 1))
    y = {
        "heteroscedastic": rng.normal(eta, np.exp(eta / 2)),
        "negbin": 1.0 * rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
        "inverse_gaussian": rng.wald(np.exp(eta), 2),
    }.get(base, rng.normal(eta))
    method = Method.of("none", {"base": base})
    prepared = prepare(Rows(x, y), method.base, method.coordinates([]))
    normal, good = robust(prepared).normal, prepared.status == 0
    lower, upper = (limit[good, 1:] for limit in normal.interval(0.95))
    assert ((lower < beta) & (beta < upper)).mean() >= 0.93
    if "outliers" in method.base.allows_for:  # whose curvatures can cancel
        assert np.quantile(normal.se[good] / normal.estimate[good].std(axis=0), 0.99) < 3


def test_a_new_observation_allows_for_the_estimated_variance_function():
    rng, hits = np.random.default_rng(0), []
    for x in rng.normal(size=(60, 250, 8)):
        y = rng.normal(x[:, 0], np.exp(x[:, 0] / 2))
        fit = sr.fit(x[:50], y[:50], "none", base="heteroscedastic")
        hits.append(holds(fit.predict(x[50:], "prediction"), y[50:]))
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("estimator", ["none", "adaptive"])
@pytest.mark.parametrize("baseline", ["east", "west"])
def test_effects_that_need_an_empty_cell_have_no_interval(estimator, baseline):
    frame = pd.read_csv(FAULTS / "empty_cell.csv")
    others = sorted({*frame.region} - {baseline})
    frame["region"] = pd.Categorical(frame.region, [baseline, *others])
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit("sales ~ region*tier", frame, estimator)
    with pytest.warns(sr.ShrinkregWarning, match="no row has region = 'west' with tier = 'top'"):
        table = sr.marginal_effects(fit)
    regions = ["west"] if baseline == "east" else others
    lacking = [*(f"region[{each}]" for each in regions), "tier[top]"]
    for column in ("lower", "upper", "p_value"):
        assert list(table.index[table[column].isna()]) == lacking


@pytest.mark.parametrize("cov", [None, "model"])
@pytest.mark.parametrize("base", ["mm", "bisquare", "huber"])
def test_a_level_that_rests_on_one_row_has_no_interval(base, cov):
    with pytest.warns(sr.ShrinkregWarning, match="rests on one row"):
        fit = sr.fit("output", FAULTS / "mm_small_level.csv", base=base, cov=cov)
    missing = fit.table()[["lower", "upper", "p_value"]].isna()
    assert missing.any(axis=1).tolist() == missing.all(axis=1).tolist() == [0, 0, 0, 1]


def test_the_mse_of_a_robust_base_is_the_trace_of_its_matrix():
    stack = sr.datasets.load("stack_loss")
    for estimator in ("none", "ridge(k=5)", "adaptive"):
        fit = sr.fit("stack_loss", stack, estimator, base="huber", scale="none", intercept="shrunk")
        assert fit.mse == pytest.approx(np.trace(fit.mse_matrix))


def test_options_that_an_interval_cannot_use_are_refused():
    fit = sr.fit("y ~ a + b", CLUSTERED, groups="g")
    with pytest.raises(sr.SpecificationError, match="groups="):
        fit.conf_int(method="posterior")
    for call in (fit.conf_int, fit.table, fit.summary):
        for option in ("draws", "seed"):
            with pytest.raises(sr.SpecificationError, match=f"Only the bootstrap uses {option}="):
                call(**{option: 100})


def test_a_factor_is_built_once_however_many_levels_it_has(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(600) % 200, "y": rng.normal(size=600)})
    fit, built, build = sr.fit("y ~ C(g)", frame, "none"), [], Stacked.__getitem__
    monkeypatch.setattr(Stacked, "__getitem__", lambda *given: built.append(1) or build(*given))
    means = frame.groupby("g").y.mean()
    assert_allclose(sr.marginal_effects(fit).effect, means[1:] - means[0])
    assert len(built) < 5


@pytest.mark.parametrize(
    "terms", ["a * f * h", "0 + f + f:poly(a, 2)", "h + h:f + b:f", "C(k) + k:a + f"]
)
def test_the_effects_of_levels_are_differences_of_mean_predictions(terms):
    at = np.arange(80)
    frame = CLUSTERED.assign(f=np.array([*"pqr"])[at % 3], h=np.array([*"uv"])[at % 2], k=at % 4)
    fit = sr.fit(f"count ~ {terms}", frame, "none", base="poisson", cov="hc0")
    effects = sr.marginal_effects(fit).effect
    for name in fit.design.recipe.factors:
        levels = sorted(frame[name].unique())
        means = np.array([fit.predict(frame.assign(**{name: each})).mean() for each in levels])
        assert_allclose(effects[[f"{name}[{each}]" for each in levels[1:]]], means[1:] - means[0])


def test_square_tables_of_very_wide_data_are_refused():
    rng = np.random.default_rng(0)
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit(rng.normal(size=(10, 20_000)), rng.normal(size=10))
    for job in (sr.marginal_effects, lambda fit: fit.cov, lambda fit: fit.mse_matrix):
        with pytest.raises(sr.LimitError, match="limit is"):
            job(fit)


@pytest.mark.parametrize("base", ["ols", "heteroscedastic", "huber", "mm", "negbin"])
@pytest.mark.parametrize("options", [{}, {"cov": "hc1"}, {"cov": "hc3"}, {"groups": "g"}])
def test_counts_give_the_long_table_whatever_the_scale_of_the_weights(base, options):
    frame = CLUSTERED.assign(times=1 + np.arange(80) % 3, count=CLUSTERED["count"] ** 2)
    long = frame.loc[frame.index.repeat(frame.times)].eval("w = 1e6 * w")
    formula = f"{'count' if base == 'negbin' else 'y'} ~ a + b"
    short = sr.fit(formula, frame, base=base, weights="w", counts="times", **options)
    long = sr.fit(formula, long, base=base, weights="w", **options)
    assert_allclose(short.table(), long.table(), 1e-4)
    assert_allclose(sr.marginal_effects(short), sr.marginal_effects(long), 1e-4)
    assert short.statistics == pytest.approx(long.statistics, 1e-4)


def test_curvatures_that_cancel_give_no_absurd_standard_error():
    rng = np.random.default_rng(0)
    x = 0.45 * rng.normal(size=(30, 4)) + 0.9 * rng.normal(size=(30, 1))
    beta = np.array([0, 0.3, 0.2, 0, 0.1])
    rows = Rows(x, rng.wald(np.exp(x @ beta[1:]), 1.0, (500, 30)))
    method = Method.of("none", {"base": "inverse_gaussian"})
    normal = robust(prepare(rows, method.base, method.coordinates([]))).normal
    assert np.quantile(normal.se / normal.estimate.std(axis=0), 0.99) < 5
    lower, upper = normal.interval(0.95)
    assert np.mean((lower < beta) & (beta < upper)) > 0.93


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_a_prediction_in_an_empty_cell_has_no_interval(interval):
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit("sales ~ region*tier", FAULTS / "empty_cell.csv")
    with pytest.warns(sr.ShrinkregWarning, match="have no interval"):
        found = fit.predict({"region": ["west", "east"], "tier": "top"}, interval)
    assert found.isna().to_numpy().tolist() == [[False, True, True], [False] * 3]


def test_overlapping_controls_are_not_taken_for_constants():
    rng, state = np.random.default_rng(0), np.repeat(list("abcdef"), 10)
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=["x", "y"])
    frame = frame.assign(state=state, region=np.where(state < "d", "north", "south"))
    both, one = (
        sr.fit(f"y ~ x + {' + '.join(controls)}", frame, controls=controls)
        for controls in (["state", "region"], ["state"])
    )
    assert_allclose(both.predict(frame, "confidence"), one.predict(frame, "confidence"))
    with pytest.warns(sr.ShrinkregWarning, match="no interval"):
        assert np.isnan(sr.marginal_effects(both).lower["region[south]"])


@pytest.mark.parametrize("scale", ["unit", "none"])
def test_a_constant_beside_an_aliased_pair_leaves_the_other_columns_alone(scale):
    for seed in range(15):
        a, b, c, y = np.random.default_rng(seed).normal(size=(4, 60))
        x = np.c_[a, b, c, 0 * a + 3, 2 * a]
        with pytest.warns(sr.ShrinkregWarning):
            fit = sr.fit(x, y, "none", scale=scale)
        plain = sr.fit(x[:, :3], y, "none")
        assert_allclose(fit.table().loc[["x2", "x3"]], plain.table().loc[["x2", "x3"]])
        assert_allclose(fit.predict(x, "confidence"), plain.predict(x[:, :3], "confidence"))
