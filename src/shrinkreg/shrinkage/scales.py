"""A scale for each term: the posterior mean and the evidence, by expectation propagation.

The columns have length 1 and the errors variance 1. A term's coefficients are N(0, v), where v is
gamma about a level that all the terms share. Each term's prior is replaced by a normal *site*,
exp(-a γ² / 2 + b γ), which is adjusted until it gives that term the mean and variance that the true
prior would (Minka 2001). Both v and the level lie on one lattice.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, dot, times


class Family(NamedTuple):
    """How the terms' variances differ, and how much they are likely to explain in all.

    The signal is the variance that they explain over σ², and signal / scale is beta prime (a, b).
    """

    shape: float  # of the gamma distribution of the variances
    scale: float
    a: float
    b: float


# Either a few terms are large and the rest small, or all are alike and explain little.
FAMILIES = (Family(shape=0.25, scale=0.5, a=2, b=1), Family(shape=1.5, scale=0.15, a=3, b=2))
LEAST_PRECISION = 0.3  # of a site, over that of its term's expected prior: it must stay positive
LEAST_ROUNDS, MOST_ROUNDS = 2, 16
SETTLED = 0.01  # the largest squared change of a mean, in standard deviations, that ends them
STEP = 1.25
LOG_VARIANCES = np.arange(-5, 40, STEP)
VARIANCES = np.exp(LOG_VARIANCES)
TINY = 1e-300

_SHAPE, _SCALE, _A, _B = np.array(FAMILIES).T
_LOG_CONSTANT = np.log(STEP / len(FAMILIES)) + [
    lgamma(a + b) - lgamma(a) - lgamma(b) for _, _, a, b in FAMILIES
]


def _variance_given_level() -> Array:
    """(variances, levels) probabilities. Each level comes once for each family."""
    relative = (VARIANCES[:, None] / VARIANCES)[..., None]
    density = np.exp(_SHAPE * (np.log(relative) - relative)).reshape(len(VARIANCES), -1)
    return density / density.sum(axis=0) + TINY


VARIANCE_GIVEN_LEVEL = _variance_given_level()


class LocalPosterior(NamedTuple):
    mean: Array  # (..., p)
    covariance: Array  # (..., p, p)
    log_evidence: Array  # (...) over that of no slopes at all


class _Lattice(NamedTuple):
    """As far as any member needs it. What lies past a member's own reach has probability 0."""

    variances: Array  # (J,)
    given_level: Array  # (J, levels)
    log_reach: Array  # (..., 1, J) 0, or -inf past the reach
    log_level_prior: Array  # (..., levels)

    @staticmethod
    def of(reach: Array, rows_per_column: Array) -> "_Lattice":
        size = np.searchsorted(LOG_VARIANCES, reach.max(), side="right")
        log_reach = np.where(reach[..., None] >= LOG_VARIANCES[:size], 0, -np.inf)
        signal = VARIANCES[:size, None] / (rows_per_column[..., None, None] * _SCALE)
        log_prior = _A * np.log(signal) - (_A + _B) * np.log1p(signal) + _LOG_CONSTANT
        return _Lattice(
            VARIANCES[:size],
            VARIANCE_GIVEN_LEVEL[:size, : size * len(FAMILIES)],
            log_reach[..., None, :],
            (log_prior + log_reach[..., None]).reshape(*reach.shape, -1),
        )


def local_posterior(
    gram: Array, products: Array, members: Array | None, start: Array, rows_per_column: Array
) -> LocalPosterior:
    """From XᵀX (..., p, p) and Xᵀy (..., p).

    `members` (p, terms) has a 1 where a column belongs to a term, or is None if each is its own.
    `start` (...) is a variance that suits all the columns roughly.
    """
    p = products.shape[-1]
    # Large models are the strongly collinear ones, where sites that all move at once overshoot.
    rounds = min(max(p // 4, LEAST_ROUNDS), MOST_ROUNDS)
    damping = max(LEAST_ROUNDS / rounds, 0.6)
    sizes = np.ones(p) if members is None else members.sum(axis=0)
    identity = np.eye(p)

    def by_term(values: Array) -> Array:
        return values if members is None else values @ members

    def by_column(values: Array) -> Array:
        return values if members is None else values @ members.T

    site, b = np.repeat(1 / start[..., None], len(sizes), axis=-1), np.zeros(p)
    mean, going = np.zeros(p), np.asarray(True)
    for left in range(rounds, -1, -1):
        covariance = np.linalg.inv(gram + by_column(site)[..., None] * identity)
        before, mean = mean, times(covariance, products + b)
        if left == rounds:
            lattice = _Lattice.of(3 + np.log1p(dot(mean, mean) + p * start), rows_per_column)
        elif 0 < left <= rounds - LEAST_ROUNDS:
            moved = (mean - before) ** 2 / covariance.diagonal(axis1=-2, axis2=-1)
            going = going & (moved.max(axis=-1, keepdims=True) > SETTLED)

        # What the data and the other sites say of a term. Its columns share one precision.
        own = by_term(covariance.diagonal(axis1=-2, axis2=-1)) / sizes
        precision = np.maximum(1 / own - site, 1e-14)
        shift = mean / by_column(own) - b
        strength = by_term(shift * shift)

        # The likelihood of each term under each variance, and then under each level.
        kept = 1 / (1 + precision[..., None] * lattice.variances)
        variance = kept * lattice.variances
        log_fit = (sizes[:, None] * np.log(kept) + variance * strength[..., None]) / 2
        log_fit += lattice.log_reach
        best = log_fit.max(axis=-1, keepdims=True)
        fit = np.exp(log_fit - best)
        by_level = fit @ lattice.given_level + TINY
        log_level = np.log(by_level).sum(axis=-2) + lattice.log_level_prior
        top = log_level.max(axis=-1, keepdims=True)
        level = np.exp(log_level - top)
        total = level.sum(axis=-1, keepdims=True)
        if not left or not going.any():
            break

        # The sites that would give each term its mean and variance under the true prior.
        weights = fit * ((level / total)[..., None, :] / by_level @ lattice.given_level.T)
        first = dot(weights, variance)
        spread = first + (dot(weights * variance, variance) - first**2) * strength / sizes
        wanted = np.maximum(1 / spread - precision, LEAST_PRECISION / (weights @ lattice.variances))
        step = damping * going
        site = site + step * (np.maximum(wanted, 1e-13) - site)
        b = b + step * (by_column(first * (wanted + precision) - 1) * shift - b)

    normal_part = (
        dot(mean, products - shift) + np.linalg.slogdet(covariance)[1] - np.log(own) @ sizes
    )
    prior_part = best.sum(axis=(-2, -1)) + (top + np.log(total))[..., 0]
    return LocalPosterior(mean, covariance, normal_part / 2 + prior_part)
