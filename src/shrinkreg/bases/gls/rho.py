"""The two estimates of ρ, for a batch of series."""

from collections.abc import Callable

import numpy as np

from shrinkreg.bases.gls.series import Series
from shrinkreg.core.arrays import Array, ratio

EDGE = 1 - 1e-7  # of the stationary range
TOLERANCE = 1e-11
GRID = np.tanh(np.linspace(-4, 4, 25))  # on which the likelihood's highest peak is told from others


def prais_winsten(series: Series, iterations: int) -> tuple[Array, Array]:
    """The ρ that equals the slope of its own residuals on their lag, and whether it was reached.
    Where there is no such ρ between −1 and 1, this ends at the EDGE."""

    def gap(series: Series, rho: Array) -> Array:
        now, before, difference = series.fit(rho)[2][:, 1].T
        return ratio(now + before - difference, 2 * before) - rho

    zero = np.zeros(len(series.counts))
    return _root(series, gap, zero, zero - EDGE, zero + EDGE, iterations)


def maximum_likelihood(series: Series, iterations: int) -> tuple[Array, Array]:
    def score(series: Series, rho: Array) -> Array:
        # The coefficients are optimal, so only ρ's direct effect counts; a complex step finds it.
        slope = _log_likelihood(series, rho + 1e-20j, series.fit(rho)[2]).imag / 1e-20
        return slope * (1 - rho**2) / series.counts.sum(axis=-1)

    grid = np.broadcast_to(GRID[:, None], (len(GRID), len(series.counts)))
    best = np.argmax([_log_likelihood(series, rho, series.fit(rho)[2]) for rho in grid], axis=0)
    edges = np.r_[-EDGE, GRID, EDGE]
    return _root(series, score, GRID[best], edges[best], edges[best + 2], iterations)


def _log_likelihood(series: Series, rho: Array, squares: Array) -> Array:
    multipliers, log_determinant = series.multipliers(rho)
    rss = (multipliers * squares).sum(axis=(-2, -1))
    rss = np.where(rss.real > 1e-300, rss, 1e-300)
    return (log_determinant - series.counts.sum(axis=-1) * np.log(rss)) / 2


def _root(
    series: Series,
    step: Callable[[Series, Array], Array],
    rho: Array,
    low: Array,
    high: Array,
    iterations: int,
) -> tuple[Array, Array]:
    """Follow `step` to where it is zero, with secants to hasten it and a bracket to hold it."""
    result, converged = rho.copy(), np.zeros(len(rho), bool)
    members, last_rho, last = np.arange(len(rho)), rho, np.zeros_like(rho)
    for _ in range(iterations):
        value = step(series, rho)
        low, high = np.where(value > 0, rho, low), np.where(value > 0, high, rho)
        gain = ratio(rho - last_rho, last - value)
        moved = rho + value * np.where(gain > 0, np.minimum(gain, 20), 1)
        moved = np.where((low <= moved) & (moved <= high), moved, (low + high) / 2)
        result[members], converged[members] = moved, np.abs(moved - rho) < TOLERANCE
        going = np.flatnonzero(~converged[members])
        if not len(going):
            break
        series = series if len(going) == len(members) else series.take(going)
        members, last_rho, last, rho, low, high = (
            a[going] for a in (members, rho, value, moved, low, high)
        )
    return result, converged
