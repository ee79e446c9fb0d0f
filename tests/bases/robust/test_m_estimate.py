import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES, collinear, dataset, reference

import shrinkreg as sr
from shrinkreg.bases import BASES, Huber
from shrinkreg.bases.robust.psi import Biweight, Clipped
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status

WEIGHTS = {
    "huber": lambda u: np.minimum(1, 1.345 / np.maximum(abs(u), 1e-300)),
    "bisquare": lambda u: np.maximum(1 - (u / 4.685) ** 2, 0) ** 2,
}


def reweighted(x, y, weight, steps):
    """The definition: from least squares, with the scale reset at each step."""
    x, root = np.c_[np.ones(len(y)), x], np.ones(len(y))
    for _ in range(1 + steps):
        coef = np.linalg.lstsq(x * root[:, None], y * root)[0]
        e = y - x @ coef
        root = np.sqrt(weight(e * 0.6745 / np.median(abs(e))))
    return coef


@pytest.mark.parametrize("name", ["stack_loss", "portland_cement"])
@pytest.mark.parametrize("base", WEIGHTS)
def test_reference_values(name, base):
    frame, setting = dataset(name), f"psi={base}"
    fit = sr.fit(frame.columns[-1], frame, "none", base=base)
    assert_allclose(fit.coef, reference(name, "robust_coef", setting), rtol=1e-6)
    assert_allclose(fit.se, reference(name, "robust_se", setting), rtol=1e-6)
    assert_allclose(fit.statistics["robust scale"], reference(name, "robust_scale", setting), 1e-6)


@pytest.mark.parametrize("base", WEIGHTS)
@pytest.mark.parametrize(("n", "outliers"), [(100, 0), (51, 10), (30, 3)])
def test_newton_ends_where_reweighting_does(base, n, outliers):
    x, y = collinear(n, 3)
    ys = y + np.random.default_rng(n).standard_t(4, (6, n))
    ys[:, :outliers] += 10 * ys.max()
    fit = BASES[base]().fit(Rows(x, ys), True)
    expected = [reweighted(x, y, WEIGHTS[base], 200) for y in ys]
    assert_allclose(fit.coef, expected, atol=1e-6)


@pytest.mark.parametrize("base", WEIGHTS)
def test_small_contaminated_samples_converge(base):
    x, y = collinear(30, 5)
    ys = y + np.random.default_rng(0).normal(size=(500, 30))
    ys[:, :3] += 10 * ys.max()
    assert not BASES[base]().fit(Rows(x, ys), True).status.any()


def test_stop_after_keeps_that_iterate_and_says_so():
    x, y = collinear(40, 3)
    y[:8] += 100
    fit = sr.fit(x, y, "none", base=Huber(stop_after=3))
    assert_allclose(fit.coef, reweighted(x, y, WEIGHTS["huber"], 3))
    assert any("stopped after at most 3 steps" in note for note in fit.notes)


def test_stop_after_20_is_the_default_of_rlm():
    fit = sr.fit("stack_loss", dataset("stack_loss"), "none", base="huber(stop_after=20)")
    assert_allclose(
        fit.coef, [-41.0265310522, 0.829373868888, 0.926108184089, -0.127849160312], rtol=1e-9
    )  # MASS 7.3-58.2


def test_ridge_m_is_ridge_on_the_robust_estimate_with_the_unweighted_information():
    frame = dataset("stack_loss")
    x = frame.iloc[:, :-1] - frame.iloc[:, :-1].mean()
    lengths = np.linalg.norm(x, axis=0)
    plain = sr.fit("stack_loss", frame, "none", base="huber")
    scaled, r = plain.coef[1:] * lengths, x.corr().to_numpy()
    k = 3 * plain.sigma**2 / (scaled @ scaled)
    fit = sr.fit("stack_loss", frame, "ridge", k="hkb", base="huber")
    assert_allclose(fit.coef[1:], np.linalg.solve(r + k * np.eye(3), r @ scaled) / lengths)


@pytest.mark.parametrize("base", [*WEIGHTS, "mm"])
def test_the_size_of_a_gross_outlier_does_not_matter(base):
    x, y = collinear(60, 3)
    fits = [sr.fit(x, y + size * (np.arange(60) == 5), base=base) for size in (100, 1e30)]
    assert_allclose(fits[0].coef, fits[1].coef, rtol=1e-6)


@pytest.mark.parametrize("base", [*WEIGHTS, "mm"])
def test_a_zero_scale_is_refused_with_the_plane(base):
    frame = pd.read_csv(FIXTURES / "cases" / "huber_exact_fit.csv")
    plane = r"scale is zero.* 34 of 40 rows lie exactly on y = 3 \+ 2 x1 - 1 x2 \(all but rows 0, 1"
    with pytest.raises(sr.EstimationError, match=plane):
        sr.fit("y ~ .", frame, base=base)
    x, y = collinear(60, 3)
    with pytest.raises(sr.EstimationError, match="40 of 60 rows lie exactly on y = 0 "):
        sr.fit(x, y * (np.arange(60) < 20), base=base)


def test_too_few_rows_for_the_median_are_sent_to_mm():
    x, y = (a[:6] for a in collinear(60, 3))
    with pytest.raises(sr.EstimationError, match=r'most of the 6 rows\. Use base="mm"'):
        sr.fit(x, y, base="huber")
    assert sr.fit(x, y, base="mm").sigma > 0.1


def test_in_a_batch_a_failure_is_a_status():
    x, y = collinear(60, 3)
    ys = np.stack([y, x.sum(axis=1) + (np.arange(60) < 5), x.sum(axis=1)])
    fit = Huber().fit(Rows(x, ys), True)
    assert list(fit.status) == [0, Status.ZERO_SCALE, 0]
    assert np.isfinite(fit.information.response).all()


@pytest.mark.parametrize("base", [*WEIGHTS, "mm"])
def test_non_convergence_is_refused(base):
    with pytest.raises(sr.EstimationError, match="did not converge in 1 step"):
        sr.fit(*collinear(), base=f"{base}(iterations=1)")


@pytest.mark.parametrize("psi", [Clipped(), Biweight()])
def test_loss_influence_slope_and_weight_agree(psi):
    e, limit, h = np.linspace(-3, 3, 14), np.asarray(2.0), 1e-6
    assert_allclose(
        (psi.loss(e + h, limit) - psi.loss(e - h, limit)) / (4 * h),
        psi.influence(e, limit),
        atol=1e-8,
    )
    change = psi.influence(e + h, limit) - psi.influence(e - h, limit)
    assert_allclose(change / (2 * h), psi.slope(e, limit), atol=1e-8)
    assert_allclose(psi.weight(e, limit) * e, psi.influence(e, limit))


@pytest.mark.parametrize("base", [*WEIGHTS, "mm"])
def test_cross_validation_is_not_swayed_by_the_size_of_an_outlier(base):
    x, y = collinear(40, 3, rho=0.99)
    fits = [sr.fit(x, y + a * (np.arange(40) == 5), "ridge", k="cv", base=base) for a in (50, 500)]
    assert fits[0].tuning["k"] == pytest.approx(fits[1].tuning["k"], rel=1e-3)


def test_huber_converges_near_its_breakdown():
    rng = np.random.default_rng(49)
    x = rng.normal(size=(60, 2))
    y = x.sum(axis=1) + rng.normal(size=60) + 1e9 * (np.arange(60) < 16)
    with pytest.raises(sr.EstimationError, match="did not converge"):
        sr.fit(x, y, "none", base="huber(iterations=500)")
    expected = reweighted(x, y, WEIGHTS["huber"], 3000)
    assert_allclose(sr.fit(x, y, "none", base="huber").coef, expected, atol=1e-3)
