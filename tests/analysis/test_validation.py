"""Held-out measures against refits by hand, scored by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support import collinear

import shrinkreg as sr
from shrinkreg.bases.concordance import concordance


def left_out(x, y, **options):
    keep = ~np.eye(len(y), dtype=bool)
    return np.array([sr.fit(x[k], y[k], **options).predict(x[~k])[0] for k in keep])


@pytest.mark.parametrize("options", [{}, {"estimator": "ridge", "k": "gcv"}])
def test_the_tuning_is_repeated_in_each_fold(options):
    x, y = collinear(n=25)
    right, checked = left_out(x, y, **options), sr.validate(x, y, folds=25, **options)
    assert checked.predictions.predicted.to_numpy() == pytest.approx(right, abs=2e-3)
    found = checked.table.value
    assert found.r2 == pytest.approx(metrics.r2_score(y, right), abs=1e-3)
    assert found.mae == pytest.approx(metrics.mean_absolute_error(y, right), rel=1e-3)
    assert found.calibration_slope == pytest.approx(np.polyfit(right, y, 1)[0], rel=1e-3)
    assert checked.table.baseline.rmse == pytest.approx(y.std() * 25 / 24)


def test_a_binary_response():
    x, latent = collinear(n=50, p=2, sigma=2)
    y = (latent > np.median(latent)).astype(float)
    options = {"estimator": "none", "base": "logistic"}
    right, found = left_out(x, y, **options), sr.validate(x, y, folds=50, **options).table.value
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, right))
    assert found.brier == pytest.approx(metrics.brier_score_loss(y, right), rel=1e-5)
    assert found.log_loss == pytest.approx(metrics.log_loss(y, right), rel=1e-5)


def test_auc_with_ties_and_weights():
    rng = np.random.default_rng(0)
    score, y, weights = rng.integers(5, size=80), rng.integers(2, size=80), rng.random(80)
    right = metrics.roc_auc_score(y, score, sample_weight=weights)
    assert concordance(score, np.array([1 - y, y]), weights, np.zeros(80)) == pytest.approx(right)


def test_trials_are_scored_as_their_rows_would_be():
    frame = pd.DataFrame({"x": np.arange(12.0), "n": 4, "k": [0, 1, 0, 1, 2, 1, 3, 2, 4, 3, 4, 3]})
    long = frame.loc[frame.index.repeat(4)].assign(k=lambda f: f.k > np.arange(48) % 4)
    options = {"estimator": "none", "base": "logistic", "folds": 12}
    short = sr.validate("k ~ x", frame, trials="n", **options).table
    whole = sr.validate("k ~ x", long, groups="x", cov="cluster", **options).table
    measures = ["brier", "log_loss", "bias"]
    pd.testing.assert_frame_equal(short.loc[measures], whole.loc[measures], atol=1e-6)


@pytest.mark.parametrize("base", ["ols", "logistic"])
def test_noise_has_no_skill(base):
    rng = np.random.default_rng(0)
    samples = ((rng.normal(size=(120, 6)), rng.integers(2, size=120)) for _ in range(8))
    found = [sr.validate(x, y, base=base) for x, y in samples]
    assert not any(each.skill for each in found)
    assert np.mean([each.gain.gain for each in found]) < 0.005
    assert "does not clearly predict" in found[0].headline


def test_clusters_are_held_out_whole():
    """The columns only tell the clusters apart, which is no help for a new one."""
    rng, site = np.random.default_rng(0), np.repeat(np.arange(12), 10)
    x = rng.normal(size=(12, 10))[site] + rng.normal(0, 0.01, (120, 10))
    y = rng.normal(size=12)[site] + rng.normal(0, 0.1, 120)
    assert sr.validate(x, y).table.value.r2 > 0.5
    assert not sr.validate(sr.fit(x, y, groups=site)).skill


def test_rows_in_time_are_forecast_from_earlier_ones():
    x, y = collinear(n=30, p=2)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y, "t": np.arange(30)})
    shuffled = frame.sample(frac=1, random_state=0)
    found = sr.validate("y ~ a + b", shuffled, estimator="none", time="t", folds=15).predictions
    right = [sr.fit("y ~ a + b", frame[:t], "none").predict(frame).iloc[t] for t in range(15, 30)]
    assert found.predicted[range(15, 30)].to_numpy() == pytest.approx(right)


@pytest.mark.parametrize("options", [{"estimator": "lasso"}, {"estimator": "ridge", "k": "cv"}])
def test_a_forecast_is_tuned_on_its_own_past(options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    frame = frame.assign(y=2 * frame.a + frame.y, t=np.arange(60))
    fit = sr.fit("y ~ a + b", frame, time="t", **options)
    found = sr.validate(fit, folds=3).predictions.predicted
    for t in (30, 40, 50):
        right = sr.fit("y ~ a + b", frame[:t], time="t", **options).predict(frame[t : t + 10])
        assert found.loc[t : t + 9].to_numpy() == pytest.approx(right, abs=0.02)
    assert sr.select(fit, draws=0).keep == ["a"]


def test_the_baseline_is_at_chance_when_rows_are_left_out_singly():
    x, latent = collinear(n=30, p=2, sigma=2)
    checked = sr.validate(x, latent > np.median(latent), base="logistic", folds=30)
    assert checked.table.baseline.auc == 0.5


@pytest.mark.filterwarnings("ignore:The response")
@pytest.mark.parametrize("question", [sr.select, sr.importance, sr.validate])
def test_a_constant_response_is_refused(question):
    with pytest.raises(sr.ShrinkregError, match="does not vary"):
        question(collinear()[0], np.full(40, 3.0))


@pytest.mark.parametrize("question", [sr.select, sr.validate])
def test_the_summary_names_the_estimator(question):
    assert "'pls'" in str(question(*collinear(), estimator="pls"))


def test_the_limits_of_the_gain_are_those_of_a_ratio():
    x, y = collinear(n=40, p=2, sigma=0.2)
    checked = sr.validate(x, y, estimator="none")
    rows = checked.predictions
    model, baseline = ((rows.observed - rows[name]) ** 2 for name in ("predicted", "baseline"))
    reach = stats.t.ppf(0.975, 39) * stats.sem(model / model.mean() - baseline / baseline.mean())
    left = model.mean() / baseline.mean() * np.exp([0, reach, -reach])
    assert checked.gain.to_numpy() == pytest.approx(1 - left)


def test_the_limits_of_a_large_gain_are_narrow_and_cover_it():
    samples = np.random.default_rng(0).normal(size=(40, 2, 100))
    found = pd.DataFrame(sr.validate(x, 10 * x + e, estimator="none").gain for x, e in samples)
    assert found.lower.min() > 0.97
    assert ((found.lower < 0.99) & (found.upper > 0.99)).sum() >= 35


@pytest.mark.parametrize(("model", "base"), [("y ~ a | c", "zinb"), ("y ~ 1 | c", "zip")])
def test_the_baseline_has_no_predictors_of_extra_zeros(model, base):
    rng = np.random.default_rng(0)
    a, c, noise = rng.normal(size=(3, 150))
    frame = pd.DataFrame({"a": a, "c": c, "y": rng.poisson(8, 150) * (c < noise / 2)})
    checked = sr.validate(model, frame, base=base, folds=5)
    assert checked.skill
    assert checked.table.baseline.rmse == pytest.approx(frame.y.std(), rel=0.01)
    assert checked.table.value.calibration_slope == pytest.approx(1, abs=0.25)
