"""A replication is an ordinary fit, and the exact MSE is what simulation finds."""

import warnings

import numpy as np
import pytest

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.shrinkage.catalogue import ALL


def assert_replications_are_fits(study, reps, **options):
    result = sr.simulate(study)
    for rep in reps:
        x, y, _ = result.sample(rep)
        for _, row in result.estimates.query("rep == @rep").iterrows():
            own = {} if "base=" in row.estimator else {"base": study.base}
            try:
                with warnings.catch_warnings(action="ignore", category=sr.ShrinkregWarning):
                    fit = sr.fit(x, y, row.estimator, **own, **options)
            except sr.ShrinkregError:
                assert row.status != "ok", row.estimator
                continue
            assert row.status == "ok", row.estimator
            coef = fit.coef.drop(list(fit.base.own_names))
            ours = row[coef.index].to_numpy(float)
            np.testing.assert_allclose(ours, coef, atol=1e-5, rtol=1e-5, err_msg=row.estimator)
    return result


def test_every_filter_agrees_with_fit():
    study = sr.Study(n=25, p=3, beta="random", beta0=2, estimators="all", reps=3, keep=True)
    assert set(assert_replications_are_fits(study, [2]).table.estimator) == set(ALL)


@pytest.mark.parametrize("base", BASES)
def test_every_base_agrees_with_fit(base):
    estimators = ["none", "adaptive", "dk(k=opt_median, d=0.5)"]
    study = sr.Study(n=60, p=3, beta="sparse", base=base, estimators=estimators, reps=4, keep=True)
    assert not assert_replications_are_fits(study, [3]).table.failed.any()


@pytest.mark.parametrize(
    "options", [{}, {"scale": "none", "intercept": "none"}, {"scale": "sd", "intercept": "shrunk"}]
)
def test_estimators_that_read_rows_see_the_samples_that_least_squares_saw(options):
    estimators = [
        "none",
        "ridge(k=loo)",
        "jkl(k=sqrt_hkb, base=huber)",
        "kl(k=0.1, free=x2)",
        "tp(k=1, d=0.2, target=[1, 0, 1])",
        "ridge(k=hkb, restrictions='x1 + x2 = 1')",
    ]
    study = sr.Study(n=400, p=3, beta="top", estimators=estimators, reps=70, keep=True, **options)
    assert_replications_are_fits(study, [0, 69], **options)


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 3, "estimators": ["none", "adaptive", "ridge(k=1)", "kl(k=1)"]},
        {"outliers": 0.1, "leverage": 0.1, "errors": "t(df=2)"},
    ],
)
def test_awkward_samples_agree_with_fit(settings):
    assert_replications_are_fits(sr.Study(p=3, beta="top", reps=2, keep=True, **settings), [1])


def test_separated_samples_are_counted_and_never_redrawn():
    study = sr.Study(
        n=15, p=3, beta="top", length=2, base="logistic", estimators=["none", "adaptive"]
    )
    result = assert_replications_are_fits(study.replace(reps=40, keep=True), range(3))
    none, adaptive = result.table.itertuples()
    assert 0 < none.failed < 40
    assert (adaptive.failed, adaptive.fallbacks, none.fallbacks) == (0, none.failed, 0)
    assert result.failures.set_index("cause").failed.to_dict() == {"separated": none.failed}
    assert "gave no estimate (separated)" in " ".join(result.notes)


@pytest.mark.parametrize(
    "settings",
    [
        {"errors": ["normal", "t(df=9)", "contaminated", "heteroscedastic", "ar1(rho=-0.7)"]},
        {"scale": "none", "intercept": "none", "beta0": 1, "design": "uniform"},
        {"intercept": "shrunk", "beta0": 3, "score_intercept": True, "leverage": 0.1},
    ],
)
def test_simulation_is_within_four_standard_errors_of_the_exact_mse(settings):
    estimators = [
        "none",
        "ridge",
        "kl",
        "jkl",
        "ntpkl",
        "liu(target=0.8 * beta)",
        "tp(target_fraction=0.9)",
        "ridge(restrictions='x1 = x2')",
    ]
    study = sr.Study(
        n=20,
        p=3,
        beta=["top", "bottom"],
        k=0.3,
        d=0.4,
        estimators=estimators,
        reps=5000,
        **settings,
    )
    table = sr.simulate(study).table
    assert (abs(table.mse - table.mse_exact) < 4 * table.mse_se).all()
    assert (table.mse_se < 0.06 * table.mse).all()


def test_the_exact_mse_is_the_textbook_formula():
    study = sr.Study(
        n=30,
        p=3,
        sigma=2,
        beta="random",
        errors="ar1(rho=0.6)",
        estimators=["kl(k=0.7)", "kl(k=hkb)", "adaptive", "none(base=huber)"],
        scale="none",
        intercept="none",
        reps=1,
    )
    result = sr.simulate(study)
    x, _, truth = result.sample()
    gram, ridge = x.T @ x, 0.7 * np.eye(3)
    linear = np.linalg.solve(gram + ridge, gram - ridge) @ np.linalg.pinv(x)
    omega = 4 * 0.6 ** abs(np.arange(30)[:, None] - np.arange(30))
    bias = linear @ x @ truth.beta - truth.beta
    expected = [bias @ bias + np.trace(linear @ omega @ linear.T), np.nan, np.nan, np.nan]
    np.testing.assert_allclose(result.table.mse_exact, expected)
    np.testing.assert_allclose(result.table.mse_zero, 1)


@pytest.mark.parametrize("base", ["ols", "huber", "poisson"])
def test_coverage_is_that_of_the_fits_intervals(base):
    study = sr.Study(n=25, p=3, beta="bottom", base=base, estimators="ridge(k=1)", coverage=0.8)
    result = sr.simulate(study.replace(reps=8))
    covered, widths = [], []
    for x, y, truth in map(result.sample, range(8)):
        lower, upper = sr.fit(x, y, "ridge", k=1, base=base).conf_int(0.8).iloc[1:].to_numpy().T
        covered.append((lower <= truth.beta) & (truth.beta <= upper))
        widths.append(upper - lower)
    assert result.table.coverage[0] == pytest.approx(np.mean(covered))
    assert result.table.width[0] == pytest.approx(np.mean(widths))


def test_the_default_interval_holds_its_level_where_walds_ignores_the_bias():
    study = sr.Study(n=12, p=3, beta="bottom", estimators=["none", "ridge(k=1)"], coverage=True)
    table = sr.simulate(study).table
    assert 0.95 < table.coverage[0] < 0.985
    assert table.coverage[1] >= table.coverage[0]
    assert sr.simulate(study.replace(interval="wald")).table.coverage[1] < 0.6


def test_own_filters_and_rules_as_functions_or_arithmetic_match_the_catalogue():
    mine = sr.Estimator("mine", lambda lam, k: (lam - k) / (lam + k))
    table = sr.simulate(
        sr.Study(
            beta="top",
            reps=50,
            filters={"Text": "(lam - k) / (lam + k)"},
            rules={"own": "p * sigma2 / sum(alpha^2)"},
            estimators=[
                "kl(k=hkb)",
                "Text(k=own)",
                (mine, {"k": lambda c: c.p * c.sigma2 / (c.alpha**2).sum(axis=-1)}),
            ],
        )
    ).table
    assert list(table.estimator) == ["kl(k=hkb)", "Text(k=own)", "mine(k=<lambda>)"]
    np.testing.assert_allclose(table.mse, table.mse[0])


def test_a_shrinker_that_is_no_filter_is_simulated_and_has_no_exact_mse():
    estimators = ["elastic_net(k=0.5, l1=0.5)", "elastic_net"]
    study = sr.Study(n=30, p=3, beta="sparse", estimators=estimators, reps=3, keep=True)
    table = assert_replications_are_fits(study.replace(coverage=True), [2]).table
    assert table.mse_exact.isna().all()
    assert table[["mse", "coverage"]].notna().all(axis=None)


@pytest.mark.parametrize("base", ["logistic", "cox"])
def test_a_start_borrowed_from_other_replications_changes_no_estimate(base):
    """Not even where a sample is separated, and the iterations stop wherever they have got to."""
    study = sr.Study(n=14, p=2, beta=[2, 1], base=base, estimators=["none", "adaptive"], reps=400)
    status = sr.simulate(study := study.replace(keep=True)).estimates.set_index("rep").status
    separated = status.index[status != "ok"]
    assert len(separated)
    assert_replications_are_fits(study, [*separated[:3], 398, 399])
