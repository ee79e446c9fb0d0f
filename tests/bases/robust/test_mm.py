import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import collinear, dataset

import shrinkreg as sr

# The scale, then the coefficients, from lmrob in robustbase 0.95-0 with its default MM-estimate,
# nResample = 5000 and tolerances of 1e-12.
LMROB = {
    "stack_loss": [1.91235190667, -41.5246116702, 0.938845476896, 0.57955274416, -0.112921861954],
    "hawkins_bradu_kass": [
        *(0.789173203873, -0.189616136142, 0.0852735663032, 0.0410131487413, -0.053713400592)
    ],
    "portland_cement": [
        *(2.67931823506, 58.5979854886, 1.58856097861),
        *(0.547240653168, 0.149449510159, -0.105178070777),
    ],
    "longley": [
        *(302.345225009, -3427246.53713, 11.0799852401, -0.0338490922655),
        *(-1.98118066993, -1.02292495048, -0.0588148935497, 1801.20443739),
    ],
}


def fitted(name, estimator="none", base="mm"):
    frame = dataset(name)
    return sr.fit(frame.columns[-1], frame, estimator, base=base)


@pytest.mark.parametrize("name", LMROB)
def test_agrees_with_robustbase(name):
    fit = fitted(name)
    assert_allclose([fit.statistics["robust scale"], *fit.coef], LMROB[name], rtol=1e-6)


def test_exposes_the_ten_bad_leverage_points_that_huber_misses():
    table = sr.robust_weights(fitted("hawkins_bradu_kass", "adaptive"))
    assert (table.weight.iloc[:10] == 0).all() and (table.weight.iloc[10:] > 0.8).all()
    huber = fitted("hawkins_bradu_kass", base="huber")
    assert list(huber.tables()["Down-weighted rows"].index.sort_values()) == [
        10,
        11,
        12,
        13,
    ]
    assert any("does not resist outliers there" in note for note in huber.notes)


def test_the_covariance_is_hubers_on_the_weighted_information():
    fit, frame = fitted("hawkins_bradu_kass"), dataset("hawkins_bradu_kass")
    x, table = np.c_[np.ones(75), frame.iloc[:, :-1]], sr.robust_weights(fit)
    w, t = table.weight.to_numpy(), np.minimum((table.scaled / 4.685061) ** 2, 1)
    slope = (1 - t) * (1 - 5 * t)
    a2 = ((w * table.residual) ** 2).sum() / 71 / slope.mean() ** 2
    kappa = 1 + 4 * slope.var() / (75 * slope.mean() ** 2)
    assert_allclose(fit.cov, a2 * kappa**2 * np.linalg.inv(x.T * (w / w.mean()) @ x), rtol=1e-8)


@pytest.mark.parametrize("distance", [1e3, 999_999, 1e12])
def test_a_bad_leverage_point_does_not_set_the_shrinkage(distance):
    x, y = collinear(60, 3, rho=0.5, sigma=0.3, seed=3)
    near, far = x.copy(), x.copy()
    near[:3, 1], far[:3, 1] = 100, distance
    assert_allclose(sr.fit(far, y, base="mm").coef, sr.fit(near, y, base="mm").coef, rtol=1e-6)
    assert_allclose(sr.fit(far, y, base="mm").coef, sr.fit(x[3:], y[3:]).coef, atol=0.1)


def test_a_remote_point_that_fits_is_kept():
    x, _ = collinear(60, 3)
    x[0, 1] = 1e9
    y = x.sum(axis=1) + np.random.default_rng(1).normal(size=60)
    with pytest.warns(sr.ShrinkregWarning, match="'x2': it rests on one row"):
        assert sr.fit(x, y, "none", base="mm").coef["x2"] == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize(("n", "p"), [(100, 5), (200, 20), (2_500, 3)])
def test_resists_a_cluster_of_a_fifth_of_the_rows(n, p):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(n, p))
    x[: n // 5, 0] += 10
    y = x.sum(axis=1) + rng.normal(size=n) + 40 * (np.arange(n) < n // 5)
    assert_allclose(sr.fit(x, y, "none", base="mm").coef[1:], 1, atol=0.35)


@pytest.mark.parametrize("n", [80, 3_000])
def test_a_rare_level_is_not_rejected_whole(n):
    rng = np.random.default_rng(0)
    level, x = np.r_[3, 3, 3, 4, rng.integers(0, 3, n - 4)], rng.normal(size=n)
    y = x + 10 * level + rng.normal(size=n) + 300 * (np.arange(n) > 0.8 * n)
    with pytest.warns(sr.ShrinkregWarning, match="rests on one row"):
        fit = sr.fit("y ~ x + C(g)", pd.DataFrame({"y": y, "x": x, "g": level}), "none", base="mm")
    assert_allclose(fit.coef[2:], [10, 20, 30, 40], atol=3)


def test_the_order_of_rows_does_not_matter_even_where_the_search_is_hard():
    rng = np.random.default_rng(0)
    x, y, order = rng.normal(size=(60, 15)), rng.standard_t(2, 60), rng.permutation(60)
    fit = sr.fit(x, y, base="mm(subsets=10)")
    other = sr.fit(x[order, ::-1] * 3, y[order], base="mm(subsets=10)")
    assert_allclose(3 * other.coef[:0:-1], fit.coef[1:], rtol=1e-6)
