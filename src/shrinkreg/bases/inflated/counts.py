"""The chance of a Poisson or negative binomial count, with its derivatives in log μ and log θ.

Each is the chance at μ = y less half a deviance (Loader 2000). No large terms cancel in that form,
so it keeps its digits for huge counts, and as θ goes to infinity.
"""

from typing import NamedTuple

import numpy as np

from shrinkreg.bases.links import MAX_EXPONENT
from shrinkreg.core.arrays import Array

SERIES_FROM = 20.0  # from here, Stirling's series is good to fourteen digits
STIRLING = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680])  # the multiples of 1/x, 1/x³, ...
POWERS = np.array([1, 3, 5, 7])
SERIES = np.array([STIRLING, -POWERS * STIRLING, POWERS * (POWERS + 1) * STIRLING])


class CountTerms(NamedTuple):
    """For each row. Curvatures are minus second derivatives of the log chance."""

    log_chance: Array
    score: Array  # in η = log μ
    curvature: Array
    in_theta: tuple[Array, Array, Array] | None = None  # log θ's score, and curvature with η and it


def exp(values: Array) -> Array:
    return np.exp(np.clip(values, -MAX_EXPONENT, MAX_EXPONENT))


def poisson(y: Array, eta: Array) -> CountTerms:
    """The log chance is less its value at μ = y, which is `poisson_peak`."""
    mean = exp(eta)
    residual = y - mean
    return CountTerms(residual - y * _log_ratio(np.maximum(y, 1), mean), residual, mean)


def poisson_peak(y: Array) -> Array:
    positive = np.maximum(y, 1)
    return (y > 0) * (-np.log(2 * np.pi * positive) / 2 - _remainder(positive)[0])


def negative_binomial(y: Array, eta: Array, theta: Array) -> CountTerms:
    """Likewise less `poisson_peak`. All the rows of a member share `theta`, or have one each."""
    mean = exp(eta)
    residual, of_mean, of_y = y - mean, mean + theta, y + theta
    share = theta / of_mean
    score = residual * share
    growth = _log_ratio(of_y, of_mean, residual)
    loss = y * _log_ratio(np.maximum(y, 1), mean * (of_y / of_mean), score) - theta * growth
    peak, peak_score, peak_curvature = _peak(y, theta)
    theta_score = theta * growth - score
    return CountTerms(
        peak - loss,
        score,
        mean * share * (of_y / of_mean),
        (
            theta_score + peak_score,
            -score * (mean / of_mean),
            peak_curvature - theta_score - score**2 / of_y,
        ),
    )


def log_zero(mean: Array, excess: Array | float) -> Array:
    """The log of the chance of 0, where the variance is μ + excess μ²."""
    extra = np.maximum(excess * mean, 1e-300)
    return -mean * (np.log1p(extra) / extra)


def _log_ratio(a: Array, b: Array, gap: Array | None = None) -> Array:
    """log(a / b), whose `gap` a - b may be known to more digits than either."""
    gap = a - b if gap is None else gap
    return np.copysign(np.log1p(np.abs(gap) / np.minimum(a, b)), gap)


def _peak(y: Array, theta: Array) -> Array:
    """What θ adds to the log chance at μ = y, with its score and curvature."""
    most = min(y.max(initial=0), SERIES_FROM)
    if theta.shape[-1:] != (1,):
        return _peak_of_each(y, theta)
    table = _peak_of_each(np.arange(most + 1), theta)  # small counts repeat
    rows = np.arange(theta.size).reshape(theta.shape) * int(most + 1)
    found = table.reshape(3, -1).take(rows + np.minimum(y, most).astype(int), axis=1)
    if (y > most).any():
        y, theta = np.broadcast_arrays(y, theta)
        found[:, y > most] = _peak_of_each(y[y > most], theta[y > most])
    return found


def _peak_of_each(y: Array, theta: Array) -> Array:
    total = y + theta
    share = theta / total
    (here, slope, bend), (start, start_slope, start_bend) = _remainder(total), _remainder(theta)
    slope, half = slope * share - start_slope, y / total / 2
    curvature = half * share - slope - (bend * share**2 - start_bend)
    return np.array([here - start - np.log1p(y / theta) / 2, half + slope, curvature])


def _remainder(x: Array) -> Array:
    """δ, x δ′ and x² δ″, where δ(x) is what Stirling's formula leaves of log Γ(x)."""
    from scipy.special import digamma, gammaln, zeta

    inverse = 1 / np.maximum(x.ravel(), SERIES_FROM)
    square = inverse * inverse
    cube = inverse * square
    found = (SERIES @ [inverse, cube, cube * square, cube * square * square]).reshape(3, *x.shape)
    if (small := x < SERIES_FROM).any():
        x = x[small]
        log = np.log(x)
        found[:, small] = (
            gammaln(x) - (x - 0.5) * log + x - np.log(2 * np.pi) / 2,
            x * (digamma(x) - log) + 0.5,
            x * x * zeta(2, x) - x - 0.5,
        )
    return found
