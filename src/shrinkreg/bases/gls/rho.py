"""The two estimates of ρ, for a batch of series."""

from collections.abc import Callable

import numpy as np

from shrinkreg.bases.gls.series import Series
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.numerics.roots import Secants, find_root

EDGE = 1 - 1e-7  # of the stationary range
TOLERANCE = 1e-11
LONGEST_MOVE = 20  # times the plain step, so as not to jump over the nearest estimate
GRID = np.tanh(np.linspace(-4, 4, 25))  # on which the likelihood's highest peak is told from others


def prais_winsten(series: Series, iterations: int) -> tuple[Array, Array]:
    """The ρ that equals the slope of its own residuals on their lag, and whether it was reached.
    Where there is no such ρ between −1 and 1, this ends at the EDGE."""

    def step(series: Series, rho: Array) -> Array:
        now, before, difference = series.fit(rho)[2][:, 1].T
        return ratio(now + before - difference, 2 * before) - rho

    zero = np.zeros(len(series.counts))
    return _fixed_point(series, step, zero, zero - EDGE, zero + EDGE, iterations)


def maximum_likelihood(series: Series, iterations: int) -> tuple[Array, Array]:
    def score(series: Series, rho: Array) -> Array:
        # The coefficients are optimal, so only ρ's direct effect counts; a complex step finds it.
        slope = _log_likelihood(series, rho + 1e-20j, series.fit(rho)[2]).imag / 1e-20
        return slope * (1 - rho**2) / series.counts.sum(axis=-1)

    grid = np.broadcast_to(GRID[:, None], (len(GRID), len(series.counts)))
    best = np.argmax([_log_likelihood(series, rho, series.fit(rho)[2]) for rho in grid], axis=0)
    edges = np.r_[-EDGE, GRID, EDGE]
    return _fixed_point(series, score, GRID[best], edges[best], edges[best + 2], iterations)


def _log_likelihood(series: Series, rho: Array, squares: Array) -> Array:
    rss = (series.multipliers(rho) * squares).sum(axis=(-2, -1))
    rss = np.where(rss.real > 1e-300, rss, 1e-300)
    return (series.log_determinant(rho) - series.counts.sum(axis=-1) * np.log(rss)) / 2


def _fixed_point(
    series: Series,
    step: Callable[[Series, Array], Array],
    rho: Array,
    low: Array,
    high: Array,
    iterations: int,
) -> tuple[Array, Array]:
    """The ρ at which `step`, a move toward the estimate, is zero. Secants hasten the moves."""
    secants = Secants(rho, np.full_like(rho, np.nan))

    def overshoot(rho: Array, members: Array) -> tuple[Array, Array]:
        some = series if len(members) == len(series.counts) else series.take(members)
        value = -step(some, rho)
        slope = secants.slope(rho, value, members)
        return value, np.where(slope > 0, np.maximum(slope, 1 / LONGEST_MOVE), 1)

    return find_root(overshoot, rho, low, high, tolerance=TOLERANCE, iterations=iterations)
