import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import RidgeCV
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.analysis.ranking import Measure
from shrinkreg.core.rows import Rows
from shrinkreg.data.blocks import iterators
from shrinkreg.engine import cross_validation
from shrinkreg.inference.mixture import spectral_mixture

FIELD = ["adaptive", "none", "ridge(k=hkb)", "tp"]


def refitted(x, y, estimator, ordered=False, weights=None, **options):
    """The held-out rows and their linear predictors, from sr.fit on each fold's own rows."""
    eta = np.full(len(y), np.nan)
    folds = cross_validation.Folds.of(Rows(x, y), ordered=ordered)
    for train, test in zip(folds.train, folds.test, strict=True):
        kept = None if weights is None else weights[train]
        coef = sr.fit(x[train], y[train], estimator, weights=kept, **options).solution.coef
        eta[test] = coef[0] + x[test] @ coef[1:]
    return eta


@pytest.mark.parametrize("batched", [200_000, 4_000, 0])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validation_repeats_everything_in_every_fold(batched, weighted, monkeypatch):
    monkeypatch.setattr(cross_validation, "BATCH_VALUES", batched)
    monkeypatch.setattr(cross_validation, "STRETCH_VALUES", 100)
    x, y = collinear(n=205, p=3, sigma=5)
    weights = 1.0 + np.arange(205) % 3 if weighted else None
    share = np.ones(205) if weights is None else weights / weights.mean()
    table = sr.compare(x, y, FIELD, weights=weights).table
    losses = {e: share * (y - refitted(x, y, e, weights=weights)) ** 2 for e in FIELD}
    best = losses[table.cv.idxmin()]
    for estimator, loss in losses.items():
        assert table.cv[estimator] == pytest.approx(loss.mean(), rel=1e-7)
        assert table.cv_se[estimator] == pytest.approx(
            (loss - best).std(ddof=1) / 205**0.5, rel=1e-3
        )


def test_each_fit_is_that_of_sr_fit():
    x, y = collinear(rho=0.97, sigma=2)
    for label, fit in sr.compare(x, y).fits.items():
        null = label == "no predictors"
        alone = sr.fit("y ~ 1", {"y": y}, "none") if null else sr.fit(x, y, label)
        np.testing.assert_allclose(fit.coef, alone.coef, rtol=1e-6)
        assert fit.unclipped == pytest.approx(alone.unclipped, rel=1e-5)


def test_rows_with_gaps_are_dropped_from_large_predictors():
    x, y = collinear(n=8000)
    x[5, 1] = np.nan
    comparison = sr.compare(x, y, ["none", "ridge"])
    assert comparison.fits["none"].n == sr.diagnose(x, y).n == 7999
    assert comparison.table.cv.notna().all()


def test_a_time_series_is_forecast_in_order():
    x, y = collinear(n=40)
    comparison = sr.compare(x, y, ["ridge(k=0.1, base=ar1)", "none"])
    for label in comparison.fits:
        errors = y - refitted(x, y, label, ordered=True)
        assert comparison.table.cv[label] == pytest.approx(np.mean(errors[20:] ** 2), rel=1e-6)


def test_a_glm_is_scored_by_deviance():
    x, y = collinear(n=150, p=3, sigma=6)
    y = 1.0 * (y > np.median(y))
    comparison = sr.compare(x, y, ["adaptive", "liu"], base="logistic")
    for label in comparison.fits:
        eta = refitted(x, y, label, base="logistic")
        deviance = 2 * (np.logaddexp(0, eta) - y * eta)
        assert comparison.table.cv[label] == pytest.approx(deviance.mean(), rel=1e-5)


def test_a_robust_base_wins_among_outliers_by_a_robust_loss():
    x, y = collinear(n=80)
    y[::8] += 60
    comparison = sr.compare(x, y, ["adaptive", "adaptive(base=huber)", "none(base=logistic)"])
    assert list(comparison.table["rank"].items()) == [("adaptive(base=huber)", 1), ("adaptive", 2)]
    assert "robust" in comparison.loss and list(comparison.unavailable) == ["none(base=logistic)"]
    assert "'none(base=logistic)' is left out." in " ".join(comparison.notes)


@pytest.mark.parametrize("shape", [(30, 4), (12, 25)])
def test_expected_error_agrees_with_posterior_draws(shape):
    x, y = collinear(*shape, rho=0.95)
    comparison = sr.compare(x, y, ["spectral", "ridge(k=0.001)", "ridge(k=5)"])
    mixture = spectral_mixture(comparison.fits["spectral"].solution.prepared)
    truth = mixture.sample(40_000, np.random.default_rng(0))[0][:, 1:]
    lengths = np.linalg.norm(x - x.mean(axis=0), axis=0)
    errors = {
        e: (((c[1:].to_numpy() - truth) * lengths) ** 2).sum(1) for e, c in comparison.coef.items()
    }
    variance = np.sum((mixture.marginals().sd[1:] * lengths) ** 2)
    assert comparison.table.error["spectral"] == pytest.approx(variance)
    for label, row in comparison.table.iterrows():
        gap = row.error - comparison.table.error["spectral"]
        drawn = (errors[label] - errors["spectral"]).mean()
        assert gap == pytest.approx(drawn, abs=4 * row.error_se / 200 + 1e-9)
        assert row.error_se == pytest.approx(
            (errors[label] - errors["spectral"]).std(), rel=0.03, abs=1e-9
        )


@pytest.mark.parametrize("n", [25, 60])
def test_a_small_glms_expected_error_is_over_the_penalised_posterior(n):
    x, y = collinear(n=n, sigma=3)
    table = sr.compare(x, 1.0 * (y > np.median(y)), ["spectral", *FIELD[1:]], base="logistic").table
    assert table.error.idxmin() == "spectral"


def test_wide_folds_agree_with_refits():
    x, y = collinear(n=20, p=70)
    comparison = sr.compare(x, y, ["adaptive", "ridge(k=hkb)"])
    assert "more predictors" in comparison.unavailable["ridge(k=hkb)"]
    with pytest.warns(sr.ShrinkregWarning):
        errors = y - refitted(x, y, "adaptive")
    assert comparison.table.cv["adaptive"] == pytest.approx(np.mean(errors**2), rel=1e-6)


def test_ties_are_ties():
    x, y = collinear()
    table = sr.compare(x, y, ["kl", "dk", "ridge(k=1000)"]).table
    assert table["rank"].to_dict() == {"kl": 1, "dk": 1, "ridge(k=1000)": 3}
    tied = sr.compare(*collinear(n=3000, rho=0.2))
    assert tied.headline.startswith("All 9 estimators are tied")
    assert tied.table["rank"].tolist() == [1] * 9 + [10]


@pytest.mark.parametrize(
    ("losses", "errors", "baseline", "expected"),
    [
        ([1.5, 1, 1.1, 1.55, np.nan, np.nan], [0.1, 0, 0.1, 0.1, 0, 0], None, [3, 1, 1, 3, 5, 5]),
        ([1, 1.1, 1.2], [0, 0.01, 0.2], None, [1, 1, 1]),  # less loss never ranks lower
        ([1, 1.1, 1.2], [0, 0.01, 0.2], 1, [1, 2, 2]),  # the baseline is clearly beaten
        ([1, 1.1, 500], [0, 0.01, 499], None, [1, 2, 3]),  # one wild prediction
        ([1, 1.0005, 1.002], [0, 0, 0], None, [1, 1, 3]),
        ([0, 0, 1], [0, 0, 0], None, [1, 1, 3]),
    ],
)
def test_the_rule_for_ties(losses, errors, baseline, expected):
    measure = Measure(np.array(losses, float), np.diag(np.square(errors)), 2)
    assert measure.ranks(baseline).tolist() == expected


def test_the_least_loss_ranks_first_whatever_the_prior_believes():
    comparison = sr.compare("employed ~ .", sr.datasets.load("longley"))
    table = comparison.table
    assert table.cv.is_monotonic_increasing and table["rank"].is_monotonic_increasing
    assert table["rank"]["none"] == 1 and not table.error_tied["none"]
    assert "gains nothing clear" in comparison.headline
    assert comparison.coef["no predictors"].tolist() == pytest.approx([65317] + [0] * 6)


def test_nothing_beats_no_predictors_on_noise():
    rng = np.random.default_rng(0)
    found = [sr.compare(rng.normal(size=(50, 6)), rng.normal(size=50)) for _ in range(10)]
    assert sum("than a model with no predictors" in each.headline for each in found) >= 9
    assert "With no predictors, the loss is" in sr.compare(*collinear()).headline


def test_ridge_by_leave_one_out_agrees_with_scikit_learn():
    x, y = collinear(n=50, sigma=4)
    folds, errors = cross_validation.Folds.of(Rows(x, y)), np.zeros(50)
    for train, test in zip(folds.train, folds.test, strict=True):
        z = x / (x[train].std(axis=0) * train.sum() ** 0.5)
        model = RidgeCV(np.logspace(-4, 2, 600)).fit(z[train], y[train])
        errors[test] = y[test] - model.predict(z[test])
    assert sr.compare(x, y).table.cv["ridge(k=loo)"] == pytest.approx(np.mean(errors**2), rel=1e-3)


@pytest.mark.parametrize(
    ("base", "n", "exact"),
    [
        ("ols", 20_000, True),
        ("ols", 20_001, False),
        ("logistic", 100, True),
        ("logistic", 317, False),
        ("mm", 30, False),
    ],
)
def test_gcv_stands_in_where_leave_one_out_is_slow(base, n, exact):
    x, y = collinear(n=n, sigma=6)
    comparison = sr.compare(x, 1.0 * (y > np.median(y)) if base == "logistic" else y, base=base)
    assert ("ridge(k=loo)" in comparison.fits) == exact
    assert ("ridge, by GCV" in str(comparison)) != exact
    assert exact or np.isfinite(comparison.table.cv["ridge(k=gcv)"])


@pytest.mark.parametrize("batched", [200_000, 0])
@pytest.mark.parametrize("controls", [(), ("g", "z"), ("g:z",)])
@pytest.mark.parametrize("base", ["ols", "poisson"])
def test_the_baseline_keeps_the_offset_and_controls(base, controls, batched, monkeypatch):
    monkeypatch.setattr(cross_validation, "BATCH_VALUES", batched)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=["x", "z", "t"]).assign(g=[*"abc"] * 30)
    frame["y"] = rng.poisson(np.exp(1 + frame.x / 2 + frame.z / 4 + frame.t / 2))
    frame["w"] = 1.0 + np.arange(90) % 4 * (base == "ols")
    options = {"offset": "t", "weights": "w", "base": base, "controls": controls}
    comparison = sr.compare("y ~ x + g * z", frame, **options)

    family = {"ols": sm.families.Gaussian, "poisson": sm.families.Poisson}[base]()
    formula = "y ~ " + {0: "1", 1: "g * z", 2: "g + z"}[len(controls)]
    folds, total = cross_validation.Folds.of(comparison.design.rows), 0
    for train, test in zip(folds.train, folds.test, strict=True):
        seen, rest = frame[train], frame[test]
        model = sm.GLM.from_formula(formula, seen, family=family, offset=seen.t, var_weights=seen.w)
        mean = model.fit().predict(rest, offset=rest.t)
        total += family.deviance(rest.y.to_numpy(), mean.to_numpy(), rest.w.to_numpy())
    assert comparison.baseline == ("controls only" if controls else "no predictors")
    assert comparison.table.cv[comparison.baseline] == pytest.approx(total / frame.w.sum())


@pytest.mark.parametrize("share", [0, 1])
def test_the_baseline_does_not_win_by_the_failure_of_all_the_rest(share):
    """Without the first row, a free column is all zero or repeats another."""
    x, y = collinear()
    comparison = sr.compare(np.c_[x, share * x[:, 0] + (np.arange(40) == 0)], y, free=["x1", "x5"])
    assert comparison.table.cv.notna().all()
    assert (
        not share or "no estimator exists" in comparison.notes[-1]
    )  # an indicator's row is spared


def test_row_order_and_units_change_nothing():
    x, y = collinear()
    order = np.random.default_rng(0).permutation(40)
    a, b = (
        sr.compare(x, y).table,
        sr.compare(x[order, ::-1] * [1, 10, 100, 0.1] + 7, y[order]).table,
    )
    pd.testing.assert_frame_equal(
        a[["rank", "cv", "error"]], b.loc[a.index, ["rank", "cv", "error"]], rtol=1e-5
    )


def test_the_side_by_side_table_of_idowu_et_al():
    options = {"k": 0.9, "scale": "none", "intercept": "none"}
    table = sr.compare(
        "employed", sr.datasets.load("longley"), ["none", "ridge", "kl"], **options
    ).side_by_side
    np.testing.assert_allclose(table.loc["MSE"], [17095.15, 15027.25, 13122.26], rtol=1e-5)
    np.testing.assert_allclose(table.loc["deflator"], [-52.9936, -49.3576, -45.7216], atol=1e-4)
    assert list(table.loc["k"][1:]) == [0.9, 0.9] and "d" not in table.index


def test_a_fit_joins_the_field_and_lends_its_options():
    x, y = collinear()
    fit = sr.fit(x, y, "kl", k="hkb", base="huber", free="x1")
    expected = sr.compare(x, y, ["none", "kl(k=hkb)"], base="huber", free="x1").table
    table = sr.compare(fit, ["none"]).table
    np.testing.assert_allclose(table[["cv", "error"]], expected[["cv", "error"]])
    assert len(sr.compare(sr.fit(x, y, "ridge")).fits) == len(sr.compare(x, y).fits)


def test_the_users_own_estimators():
    x, y = collinear()
    mine = sr.Estimator("mine", lambda lam, k: lam / (lam + k))
    table = sr.compare(x, y, [mine, "mine(k=0.1)", (mine, {"k": "hkb"}), "ridge(k=hkb)"]).table
    assert table.cv["mine(k=hkb)"] == pytest.approx(table.cv["ridge(k=hkb)"])
    assert list(sr.compare(x, y, {"A": mine, "B": "kl"}).coef) == ["A", "B"]


def test_estimators_that_do_not_exist_are_listed_with_the_reason():
    aliased = sr.compare("y", FIXTURES / "cases/duplicate.csv")
    assert "'length_copy' repeats 'length'" in aliased.unavailable["kl"]
    separated = sr.compare("y", FIXTURES / "cases/separation_quasi.csv", base="logistic")
    assert list(separated.fits) == ["adaptive", "lasso", "no predictors"]
    assert "'flag'" in separated.unavailable["none"]
    assert np.isfinite(separated.table[["cv", "error"]]).all(axis=None)
    assert separated.table.mse.isna().all() and "plug-in" not in str(separated)


def test_failure_in_a_fold_is_told_and_ranks_last():
    x, y = collinear()
    x = np.c_[x, x[:, 0] + (np.arange(40) == 0)]  # aliased without the first row
    comparison = sr.compare(x, y, ["kl(k=0.1)", "ridge(k=50)"])
    assert list(comparison.table.cv.isna().items()) == [("ridge(k=50)", False), ("kl(k=0.1)", True)]
    assert any("In 1 of the folds there is no estimate" in note for note in comparison.notes)
    alike = sr.compare(x, y, ["kl(k=0.1)", "liu(d=0.5)"])
    assert alike.table.cv.notna().all() and "no estimator exists" in alike.notes[-1]


def test_blocks_are_not_ranked(monkeypatch):
    monkeypatch.setattr(iterators, "GATHERED_VALUES", 10)
    x, y = collinear()
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    comparison = sr.compare("y", iter([frame[:20], frame[20:]]), FIELD)
    assert comparison.table.cv.isna().all() and "read in blocks" in comparison.notes[0]
    assert "not ranked" in comparison.headline and "rank" not in str(comparison).splitlines()[4]
    assert list(comparison.table.index) == FIELD and not comparison.table.cv_tied.any()
    np.testing.assert_allclose(comparison.coef, sr.compare(x, y, FIELD).coef, rtol=1e-6)


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ([], {}, "at least one"),
        (["rigde"], {}, "Did you mean 'ridge'"),
        ([3], {}, "not int"),
        (None, {"folds": 1}, "folds must"),
        (None, {"scael": "sd"}, "Did you mean 'scale'"),
        (["ridge"], {"d": 0.5}, "no parameter 'd'"),
        ([sr.Estimator("f", "1"), sr.Estimator("f", "0.5")], {}, "both called 'f'"),
    ],
)
def test_refusals(estimators, options, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.compare(*collinear(), estimators, **options)


def test_a_clustered_fit_is_validated_by_whole_clusters():
    x, y = collinear(48)
    groups = np.arange(48) // 6
    held = [groups == g for g in range(8)]
    errors = [y[h] - sr.fit(x[~h], y[~h]).predict(x[h]) for h in held]
    found = sr.compare(sr.fit(x, y, groups=groups), ["adaptive"])
    assert found.table.cv["adaptive"] == pytest.approx(np.mean(np.square(errors)))


def test_a_shrinker_that_is_not_a_filter_is_refitted_like_any_other():
    x, y = collinear()
    label = "elastic_net(k=2, l1=0.8)"
    table = sr.compare(x, y, [label, "elastic_net", "none"]).table
    assert table.cv[label] == pytest.approx(np.mean((y - refitted(x, y, label)) ** 2), rel=1e-7)
    assert np.isfinite(table[["cv", "error", "df"]]).all(axis=None)


def test_a_large_gain_from_shrinkage_is_told_even_if_it_is_a_tie():
    found = sr.compare("mpg", sr.datasets.load("motor_trend"), ["none", "pcr"])
    assert found.table.cv_tied.all() and found.table.cv["none"] > 1.5 * found.table.cv["pcr"]
    assert "higher, though that may be chance" in found.headline


def test_the_verdict_does_not_deny_a_gain_that_validation_finds():
    rng = np.random.default_rng(33)
    x = rng.normal(size=(80, 5))
    y = x[:, 0] / 2 + rng.normal(size=80)
    compared = sr.compare(x, y)
    assert sr.validate(x, y).skill and compared.table.cv_tied[compared.baseline]
    assert compared.headline.startswith("Only 'adaptive'")
