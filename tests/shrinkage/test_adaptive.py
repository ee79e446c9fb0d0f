"""The default: its parts against brute force and SciPy, and what it promises of the whole."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.model.method import Method
from shrinkreg.shrinkage import region, scales
from shrinkreg.shrinkage.region import _Cylinders, _projection

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


def enumerated(gram, products, term, rows_per_column):
    """The posterior mean, its sd and the log evidence, summed over every term's variance."""
    variances = scales.VARIANCES[:14]
    choices = np.array(list(itertools.product(range(len(variances)), repeat=max(term) + 1)))
    prior = 0
    for shape, scale, a, b in scales.FAMILIES:
        for level in variances:
            given = stats.gamma.pdf(scales.VARIANCES, shape, scale=level / shape) * scales.VARIANCES
            signal = level / rows_per_column
            weight = stats.betaprime.pdf(signal, a, b, scale=scale) * signal * scales.STEP / 2
            prior = prior + weight * (given / given.sum())[choices].prod(axis=1)
    v = variances[choices][:, term]
    covariance = np.linalg.inv(gram + np.eye(len(term)) / v[:, None])
    means = covariance @ products
    logs = (means @ products + np.linalg.slogdet(covariance)[1] - np.log(v).sum(axis=1)) / 2
    evidence = special.logsumexp(logs, b=prior)
    weights = prior * np.exp(logs - evidence)
    mean = weights @ means
    spread = weights @ (covariance.diagonal(axis1=1, axis2=2) + (means - mean) ** 2)
    return mean, np.sqrt(spread), evidence


@pytest.mark.parametrize("term", [[0], [0, 1], [0, 1, 2], [0, 1, 1, 1], [0, 0, 1, 2]])
@pytest.mark.parametrize("rho", [0, 0.7, 0.95])
@pytest.mark.parametrize("size", [0.5, 6])
def test_the_scales_give_nearly_the_exact_posterior(term, rho, size):
    p, rng = len(term), np.random.default_rng(len(term))
    gram = rho + (1 - rho) * np.eye(p)
    products = gram[0] * size + np.linalg.cholesky(gram) @ rng.normal(size=p)
    members = None if len(set(term)) == p else np.eye(max(term) + 1)[term]
    found = scales.local_posterior(gram, products, members, np.array(1.0 + size), np.array(10.0))
    mean, sd, evidence = enumerated(gram, products, term, 10)
    assert (abs(found.mean - mean) < sd / 3).all()
    assert found.log_evidence == pytest.approx(evidence, abs=0.4)


@pytest.mark.parametrize("seed", range(8))
def test_the_projection_is_the_nearest_point_in_every_region(seed):
    rng = np.random.default_rng(seed)
    axes, change = rng.normal(size=(6, 6)), 2 * rng.normal(size=6)
    cylinders = region._Cylinders(axes, np.repeat(np.eye(4), [1, 1, 1, 3], axis=0))
    batch = cylinders._replace(axes=axes[None])
    moved = region._projection(batch, change[None])[0] @ change
    nearest = optimize.minimize(
        lambda u: np.sum((u - change) ** 2),
        0 * change,
        constraints={"type": "ineq", "fun": lambda u: 1 - cylinders.distances(u)},
        tol=1e-10,
    )
    assert cylinders.distances(change).max() > 1 >= cylinders.distances(moved).max() - 1e-12
    assert np.sum((moved - change) ** 2) == pytest.approx(nearest.fun, rel=0.01)


def test_large_effects_stay_and_small_ones_shrink():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 12))
    fit = sr.fit(x, 2 * x[:, 0] + rng.normal(size=100))
    kept, base = fit.coef.to_numpy()[1:], fit.base_coef.to_numpy()[1:]
    assert kept[0] == pytest.approx(base[0], rel=0.03)
    assert np.linalg.norm(kept[1:]) < 0.7 * np.linalg.norm(base[1:])


@pytest.mark.parametrize("sigma", [1e-3, 1e-7, 0])
def test_as_the_noise_vanishes_it_is_least_squares(sigma):
    x, y = collinear(sigma=sigma)
    fit, base = sr.fit(x, y), sr.fit(x, y, "none")
    assert_allclose(fit.coef, base.coef, rtol=1e-4)
    assert fit.df == pytest.approx(4, abs=1e-3)
    assert_allclose(fit.se, base.se, rtol=1e-3, atol=1e-12)


@pytest.mark.parametrize("p", [1, 5, 30])
def test_a_batch_equals_its_members(p):
    x, signal = collinear(60, p, sigma=0)
    ys = signal + np.geomspace(0.01, 30, 8)[:, None] * np.random.default_rng(1).normal(size=(8, 60))
    method = Method.of("adaptive")
    together = shrink(prepare(Rows(x, ys), method.base, method.coordinates([])), method)
    assert_allclose(together.coef, [sr.fit(x, y).coef for y in ys], rtol=1e-6, atol=1e-9)


def test_repeated_rows_do_not_switch_shrinkage_off_in_wide_data():
    x, y = collinear(30, 80, sigma=8)
    rows = np.r_[:30, :4]
    once, repeated = sr.fit(x, y), sr.fit(x[rows], y[rows])
    assert repeated.df == pytest.approx(once.df, rel=0.3)
    assert repeated.df < 25


def test_replicates_of_wide_rows_take_no_matrix_of_columns_by_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(15, 100_000)).repeat(2, axis=0)
    assert 0 < sr.fit(x, x[:, 0] + rng.normal(size=30)).df < 14


def test_overdispersed_counts_shrink_as_their_dispersion_demands():
    x, rng = collinear(300, 5)[0], np.random.default_rng(0)
    y = rng.poisson(np.exp(1 + 0.05 * x[:, 0]))
    plain, tenfold = (sr.fit(x, c * y, base="poisson") for c in (2, 20))
    assert_allclose(tenfold.coef[1:], plain.coef[1:], rtol=1e-3)
    assert sr.fit(x, 20 * y, "spectral", base="poisson").df > tenfold.df + 1


@pytest.mark.parametrize("base", ["ols", "logistic"])
def test_an_exact_restriction_holds_and_the_coding_still_does_not_matter(base):
    x, y = collinear(80, 3, sigma=3)
    y = y if base == "ols" else 1.0 * (y > np.median(y))
    frame = pd.DataFrame(x, columns=["u", "v", "w"]).assign(y=y, g=list("abcd") * 20)
    recoded = frame.assign(u=frame.u + 1990, g=frame.g.replace("a", "z"))
    first, second = (
        sr.fit("y ~ g + u + I(u^2) + v + w", each, base=base, restrictions="v + 2*w = 0.3")
        for each in (frame, recoded)
    )
    assert first.coef.v + 2 * first.coef.w == pytest.approx(0.3)
    assert_allclose(first.fitted, second.fitted, atol=1e-5)


@pytest.mark.parametrize("n", [8, 20, 60])
def test_a_fit_on_the_likelihood_can_be_pickled(n):
    x, y = collinear(n, 10)
    fit = sr.fit(x, 1.0 * (y > np.median(y)), base="logistic")
    assert fit.solution.penalised
    assert_allclose(pickle.loads(pickle.dumps(fit)).se, fit.se)


def test_one_separated_row_leaves_the_other_slopes_in_their_intervals():
    reach = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 8))
        y = 1.0 * (rng.random(400) < special.expit(3 * (x[:, 0] - x[:, 1])))
        others = sr.fit(x[1:], y[1:], "none", base="logistic")
        fit = sr.fit(np.c_[x, np.arange(400) == 0], y, base="logistic")
        reach.append((abs(fit.coef - others.coef) / others.se).drop("Intercept").max())
    assert 2.5 < max(reach) < stats.norm.ppf(0.995)


def test_regions_far_smaller_than_the_change_leave_a_finite_projection():
    rng = np.random.default_rng(0)
    cylinders, change = (
        _Cylinders(1e20 * rng.normal(size=(20, 2, 4)), None),
        rng.normal(size=(20, 4)),
    )
    moved = np.einsum("mij,mj->mi", _projection(cylinders, change), change)
    assert (cylinders.distances(moved) <= 1.01).all()
