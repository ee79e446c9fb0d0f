"""Partial least squares against scikit-learn, and its derivative against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.engine.cross_validation import Folds

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


@pytest.mark.parametrize("shape", [(40, 8), (15, 90), (200, 80)])
@pytest.mark.parametrize("scale", ["unit", "none"])
@pytest.mark.parametrize("r", [1, 3, 8])
def test_equals_scikit_learn(shape, scale, r):
    x, y = collinear(*shape, 0.95, sigma=3, seed=1)
    x = x * np.geomspace(1, 30, shape[1])
    fit = sr.fit(x, y, "pls", r=r, scale=scale)
    peer = PLSRegression(r, scale=scale == "unit").fit(x, y)
    assert_allclose(fit.coef.iloc[1:], peer.coef_[0], 1e-7, 1e-11)
    assert_allclose(fit.fitted, peer.predict(x), 1e-8)


@pytest.mark.parametrize("shape", [(50, 7), (25, 60)])
def test_the_default_is_the_least_cross_validation_error(shape):
    x, y = collinear(*shape, 0.9, sigma=1, seed=2)
    losses = np.zeros(7)
    for test in Folds.of(Rows(x, y)).test:
        for r in range(1, 8):
            errors = y[test] - PLSRegression(r).fit(x[~test], y[~test]).predict(x[test])
            losses[r - 1] += errors @ errors
    assert sr.fit(x, y, "pls").tuning == {"r": 1 + losses.argmin()}
    assert_allclose(sr.path(x, y, "pls", r=range(1, 8)).cv.cv, losses / len(y), 1e-7)


@pytest.mark.parametrize("r", [0, 1, 2, 4, 9])
def test_df_and_covariance_are_those_of_the_derivative(r):
    frame = sr.datasets.load("possum_diversity")
    fit = sr.fit("species ~ aspect + stags + bark + habitat", frame, "pls", r=r)
    rows, coordinates = fit.design.rows, fit.solution.prepared.coordinates
    nudged = Rows(rows.matrix, rows.y + 1e-6 * np.eye(len(rows)))
    coef = shrink(prepare(nudged, fit.base, coordinates), fit.method).coef
    slopes = (coef - fit.coef.to_numpy()) / 1e-6
    assert 1 + fit.df == pytest.approx(
        (np.c_[np.ones(len(rows)), rows.matrix] * slopes).sum(), 1e-5
    )
    assert_allclose(fit.cov, fit.sigma**2 * slopes.T @ slopes, 1e-4, 1e-8)


def test_an_exact_restriction_is_kept():
    coef = sr.fit(*collinear(), "pls", r=1, restrictions="x1 + x2 = 3").coef
    assert coef.x1 + coef.x2 == pytest.approx(3)


def test_the_summary_counts_the_components():
    assert "uses 2 of the 4 possible components" in str(sr.fit(*collinear(), "pls", r=2))


def wide_binary(n=24, p=40):
    x, signal = collinear(n, p, 0.7, sigma=0)
    noise = np.random.default_rng(0).logistic(size=n)
    return x, 1.0 * (3 * (signal - signal.mean()) / signal.std() + noise > 0)


def test_on_a_wide_glm_it_is_weighted_pls_of_a_penalised_working_response():
    x, y = wide_binary()
    fit = sr.fit(x, y, "pls", r=2, base="logistic", scale="none")
    centre = fit.solution.prepared.estimate.centre
    eta = centre[0] + x @ centre[1:]
    mean = 1 / (1 + np.exp(-eta))
    weights = mean * (1 - mean)
    peer = sr.fit(x, eta + (y - mean) / weights, "pls", r=2, weights=weights, scale="none")
    assert_allclose(fit.coef.iloc[1:], peer.coef.iloc[1:], 1e-6)
    assert fit.fitted.mean() == pytest.approx(y.mean())
    assert_allclose(sr.path(fit, r=[1, 2]).coef.iloc[1], fit.coef, 1e-6)


def test_on_a_wide_glm_each_fold_has_its_own_working_response():
    x, y = wide_binary()
    assert sr.fit(x, y, "pls", base="logistic").tuning["r"] >= 1
    # One that had seen the held-out rows would find components even in noise.
    noise = np.random.default_rng(1).permutation(y)
    assert sr.fit(x, noise, "pls", base="logistic").tuning["r"] == 0
    with pytest.raises(sr.EstimationError, match="Separation"):
        sr.fit(x, y, "pls", r="gcv", base="logistic")


def test_a_batch_of_separated_and_other_samples_gives_each_its_own_fit():
    x, signal = collinear(30, 3, 0.7, sigma=0)
    y = 1.0 * np.array([signal > np.median(signal), np.arange(30) % 2])
    fits = [sr.fit(x, one, "pls", r=2, base="logistic") for one in y]
    batch = shrink(fits[0].solution.prepared.on(Rows(x, y)), fits[0].method)
    assert list(batch.fallback) == [True, False]
    assert_allclose(batch.coef, [fit.coef for fit in fits], 1e-5)
