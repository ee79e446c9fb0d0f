"""Tests of least-squares residuals for serial correlation and for unequal variance."""

from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.subfit import Subfit
from shrinkreg.core.arrays import Array, column_norms, dot, ratio
from shrinkreg.core.rows import by_row, linear_predictor

MOST_ROWS_FOR_MOMENTS = 5_000  # beyond this the predictors hardly move the test's distribution
ROWS_TESTED = 20_000  # enough to find any change of variance that matters


class SerialCorrelation(NamedTuple):
    durbin_watson: float
    rho: float
    p: float


class UnequalVariance(NamedTuple):
    column: int | None  # what the spread follows best; None for the fitted value
    ratio: float  # the residuals' size in the top third of that, over the bottom third
    p: float
    weights: Array  # that would even the spread out


def serial_correlation(fit: Subfit) -> SerialCorrelation:
    """Durbin and Watson's test, two-sided, by a beta distribution with the same moments."""
    from scipy.special import betainc

    errors, nu = fit.residual[fit.kept], float(fit.problem.nu)
    n, steps = len(errors), np.diff(errors)
    statistic = dot(steps, steps) / dot(errors, errors)
    mean, variance = 2.0, 4 / n
    if n <= MOST_ROWS_FOR_MOMENTS:
        mean, variance = _durbin_watson_moments(fit.basis[fit.kept], nu)
    size = mean * (4 - mean) / variance - 1
    below = betainc(size * mean / 4, size * (1 - mean / 4), statistic / 4)
    rho = dot(errors[1:], errors[:-1]) / dot(errors, errors)
    return SerialCorrelation(float(statistic), float(rho), float(2 * min(below, 1 - below)))


def _durbin_watson_moments(basis: Array, nu: float) -> tuple[float, float]:
    """The statistic's mean and variance under independent normal errors, for these predictors."""
    n = len(basis)
    first = np.diff(basis, axis=0)
    second = np.diff(first, axis=0, prepend=0, append=0)
    trace = 2 * (n - 1) - np.sum(first**2)
    trace_of_square = 2 * (3 * n - 4) - 2 * np.sum(second**2) + np.sum((first.T @ first) ** 2)
    mean = trace / nu
    return mean, max(2 * (trace_of_square - trace * mean) / (nu * (nu + 2)), 1e-12)


def unequal_variance(fit: Subfit) -> UnequalVariance:
    """Glejser's test of the residuals' size against the rank of the fitted value and of each
    column, with Bonferroni's allowance for trying them all."""
    from scipy.special import stdtr

    step = max(1, len(fit.rows) // ROWS_TESTED)
    rows, kept = fit.rows[::step], fit.kept[::step]
    variance_share = 1 - (fit.leverage if step == 1 else np.zeros(len(rows)))
    kept = kept & (variance_share > 1e-8)
    size = np.abs(fit.residual[::step][kept]) / np.sqrt(variance_share[kept])
    slopes = fit.problem.coef(1.0)
    drivers = np.column_stack([rows.matrix, rows.linear_predictor(slopes)])[kept]
    ranks = np.column_stack([_ranks(driver) for driver in drivers.T])
    centred = size - size.mean()
    r = ratio(centred @ ranks, column_norms(ranks) * np.linalg.norm(centred))
    j = int(np.abs(r).argmax())
    if abs(r[-1]) > 0.95 * abs(r[j]) and rows.width > 1:  # the fitted value is the simpler story
        j = rows.width
    df, best = len(size) - 2, min(np.abs(r).max(), 1 - 1e-12)
    p = min(1, 2 * len(r) * stdtr(df, -best * np.sqrt(df / (1 - best**2))))

    growth, low, high = _growth(drivers[:, j], size)
    if (column := j if j < rows.width else None) is None:
        driver = linear_predictor(fit.rows, slopes)
    else:
        driver = by_row(fit.rows, lambda block: block.matrix[:, j].copy())
    position = np.clip(ratio(driver - low, np.asarray(high - low)), -1, 2)
    return UnequalVariance(column, growth, float(p), growth ** (-2 * position))


def _growth(driver: Array, size: Array) -> tuple[float, float, float]:
    """The mean size in the driver's top third over that in its bottom third, and its two means."""
    low, high = np.quantile(driver, [1 / 3, 2 / 3])
    bottom, top = driver <= low, driver >= high
    if low == high:  # mostly one value, as in a dummy
        top = driver > low if (driver > low).any() else top
        bottom = ~top if not top.all() else top
    sizes = np.maximum([size[bottom].mean(), size[top].mean()], 1e-6 * size.mean())
    return float(sizes[1] / sizes[0]), driver[bottom].mean(), driver[top].mean()


def _ranks(values: Array) -> Array:
    """Centred, with ties sharing theirs."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2 - len(values) / 2)[which]
