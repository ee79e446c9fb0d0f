import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.inference import clusters

FRAME = pd.read_csv(FIXTURES / "clustered.csv")
# From clusters.R: the standard errors and degrees of freedom of a and b, and their joint test.
CLUB_SANDWICH = {
    "plain": [0.107637, 0.1439993, 5.483327, 4.417196, 10.20931, 4.209959, 0.02427397],
    "weights": [0.1481235, 0.2010031, 3.591157, 1.315328, 2.088008, 1.470438, 0.3718692],
    "fixed effects": [0.0758379, 0.1014628, 4.282785, 3.923284, 18.25709, 3.247332, 0.01712202],
    "weights and fixed effects": [
        0.1336505,
        0.1018398,
        2.991227,
        4.019908,
        3.665855,
        2.479526,
        0.1817278,
    ],
    "poisson": [0.1204898, 0.1209328, 5.035148, 5.05765, 10.42692, 4.106221, 0.02459039],
    "poisson whitened": [0.1192996, 0.1205918, 5.022798, 5.047864, 10.60611, 4.092304, 0.02404487],
    "binomial": [0.2693636, 0.2645027, 5.653495, 4.59863, 2.185607, 4.274336, 0.2219162],
    "binomial whitened": [0.2667154, 0.2659342, 5.665053, 4.597309, 2.194768, 4.276456, 0.2208677],
}
RESPONSES = {"ols": "y", "poisson": "count", "logistic": "event", "gamma": "amount"}


@pytest.mark.parametrize(
    ("case", "formula", "options", "tolerance"),
    [
        ("plain", "y ~ a + b + treated", {}, 1e-6),
        ("weights", "y ~ a + b + treated", {"weights": "w"}, 1e-6),
        ("fixed effects", "y ~ a + b + C(g)", {"controls": "C(g)"}, 1e-6),
        (
            "weights and fixed effects",
            "y ~ a + b + C(g)",
            {"controls": "C(g)", "weights": "w"},
            1e-6,
        ),
        ("poisson whitened", "count ~ a + b + treated", {"base": "poisson"}, 1e-5),
        ("binomial whitened", "event ~ a + b + treated", {"base": "logistic"}, 1e-5),
        ("poisson", "count ~ a + b + treated", {"base": "poisson"}, 0.025),
        ("binomial", "event ~ a + b + treated", {"base": "logistic"}, 0.025),
    ],
)
def test_agrees_with_club_sandwich(case, formula, options, tolerance):
    fit = sr.fit(formula, FRAME, "none", groups="g", **options)
    se, dof, joint = np.split(CLUB_SANDWICH[case], [2, 4])
    table, both = fit.table().loc[["a", "b"]], fit.test("a = 0, b = 0")
    assert_allclose(table.se, se, tolerance)
    assert_allclose(table.upper - table.coef, stats.t.ppf(0.975, dof) * se, 2 * tolerance)
    assert_allclose([both.statistic, both.dof, both.p_value], joint, 2 * tolerance)
    assert_allclose(table.p_value, both.table.p_value)
    if "base" not in options:
        assert_allclose(sr.likelihood_ratio(fit, ["a", "b"]).p_value, both.p_value)
        assert_allclose(sr.marginal_effects(fit).loc[["a", "b"], "upper"], table.upper, 1e-6)


def test_clusters_of_one_row_give_hc2():
    x, y = collinear()
    assert_allclose(sr.fit(x, y, groups=np.arange(len(y))).cov, sr.fit(x, y, cov="hc2").cov)


@pytest.mark.parametrize(("count", "size"), [(3, 40_000), (60_000, 2)])
def test_memory_is_linear_in_the_rows(count, size):
    """Balanced clusters' means give the t test."""
    y = np.random.default_rng(0).normal(size=(count, size))
    frame = pd.DataFrame({"y": y.ravel(), "g": np.arange(count).repeat(size)})
    sr.fit("y ~ 1", frame[::1000], groups="g").table()  # for its imports
    tracemalloc.start()
    table = sr.fit("y ~ 1", frame, groups="g").table()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.p_value.item() == pytest.approx(stats.ttest_1samp(y.mean(axis=1), 0).pvalue, 1e-4)
    assert peak < 40 * y.nbytes


def test_the_shortcut_for_many_clusters_changes_no_interval(monkeypatch):
    x, y = collinear(40_000, 3)
    quick = sr.fit(x, y, "none", groups=np.arange(len(y)) // 2)
    assert quick.test("x1 = 0").dof > clusters.PLENTY
    quick = quick.conf_int().diff(axis=1).upper
    monkeypatch.setattr(clusters, "PLENTY", np.inf)
    exact = sr.fit(x, y, "none", groups=np.arange(len(y)) // 2).conf_int().diff(axis=1).upper
    assert_allclose(quick, exact, 1e-6)


@pytest.mark.parametrize("base", RESPONSES)
def test_a_saved_fit_predicts_with_the_same_degrees_of_freedom(base, tmp_path):
    fit = sr.fit(f"{RESPONSES[base]} ~ a + treated", FRAME, "none", base=base, groups="g")
    fit.save(tmp_path / "fit.json")
    new = pd.DataFrame({"a": [0, 0], "treated": [0, 1]})
    found = fit.predict(new, "confidence", scale="link")
    assert_allclose(sr.load(tmp_path / "fit.json").predict(new, "confidence", scale="link"), found)
    exact = fit.test("Intercept = 0, Intercept + treated = 0").table
    widths = (found.upper - found.lower) / (exact.upper - exact.lower).to_numpy()
    assert widths.between(1, 3).all()  # with so few degrees of freedom, fewer cost much


@pytest.mark.parametrize("base", ["ols", "poisson"])
def test_fixed_effects_leave_slopes_and_new_observations_their_intervals(base):
    formula = f"{RESPONSES[base]} ~ a + C(g)"
    frame = FRAME.assign(count=FRAME["count"] + 1)
    fit = sr.fit(formula, frame, base=base, groups="g", controls="C(g)")
    assert list(fit.conf_int().dropna().index) == ["a"]
    assert list(sr.marginal_effects(fit).dropna().index) == ["a"]
    assert list(sr.likelihood_ratio(fit).dropna().index) == ["a"]
    assert fit.predict(frame, "prediction").notna().all(axis=None)
    with pytest.warns(sr.ShrinkregWarning, match="no interval for the mean of 80 rows"):
        assert fit.predict(frame, "confidence").lower.isna().all()


def test_too_few_clusters_for_a_joint_test_are_refused():
    x, y = collinear()
    fit = sr.fit(x, y, groups=np.arange(len(y)) % 3)
    assert fit.p_values.notna().all()
    with pytest.raises(sr.EstimationError, match="too few clusters"):
        fit.test("x1 = 0, x2 = 0, x3 = 0")
