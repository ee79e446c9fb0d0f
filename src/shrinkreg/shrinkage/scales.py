"""A scale for each term: the posterior mean and the evidence, by expectation propagation.

The columns have length 1 and the errors variance 1. A term's coefficients are N(0, v), where v is
gamma about a level that all the terms share. Each term's prior is replaced by a normal *site*,
exp(-a γ² / 2 + b γ), which is adjusted until it gives that term the mean and variance that the true
prior would (Minka 2001). Both v and the level lie on one lattice.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.special import log_product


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

_SHAPE, _SCALE, _A, _B = np.array(FAMILIES).T[..., None]  # (families, 1) each
_LOG_CONSTANT = np.log(STEP / len(FAMILIES)) + [
    [lgamma(a + b) - lgamma(a) - lgamma(b)] for _, _, a, b in FAMILIES
]


def _variance_given_level() -> Array:
    """(variances, levels) probabilities. Each level comes once for each family."""
    relative = (VARIANCES[:, None] / VARIANCES)[..., None]
    density = np.exp(_SHAPE.T * (np.log(relative) - relative)).reshape(len(VARIANCES), -1)
    return density / density.sum(axis=0) + TINY


VARIANCE_GIVEN_LEVEL = _variance_given_level()


class LocalPosterior(NamedTuple):
    mean: Array  # (..., p)
    covariance: Array  # (..., p, p)
    log_evidence: Array  # (...) over that of no slopes at all


class _Lattice(NamedTuple):
    """As far as any member needs it. What lies past a member's own reach has probability 0."""

    variances: Array  # (J, 1, 1)
    given_level: Array  # (J, levels)
    log_reach: Array  # (J, 1, batch) 0, or -inf past the reach
    log_level_prior: Array  # (levels, batch)

    @staticmethod
    def of(reach: Array, rows_per_column: Array) -> "_Lattice":
        size = LOG_VARIANCES.searchsorted(reach.max(), side="right")
        variances = VARIANCES[:size, None, None]
        log_reach = np.where(reach >= LOG_VARIANCES[:size, None, None], 0, -np.inf)
        signal = variances / (rows_per_column * _SCALE)
        log_prior = _A * np.log(signal) - (_A + _B) * np.log(1 + signal) + _LOG_CONSTANT
        return _Lattice(
            variances,
            VARIANCE_GIVEN_LEVEL[:size, : size * len(FAMILIES)],
            log_reach,
            (log_prior + log_reach).reshape(-1, len(reach)),
        )


def local_posterior(
    gram: Array, products: Array, members: Array | None, start: Array, rows_per_column: Array
) -> LocalPosterior:
    """From XᵀX (..., p, p) and Xᵀy (..., p).

    `members` (p, terms) has a 1 where a column belongs to a term, or is None if each is its own.
    `start` (...) is a variance that suits all the columns roughly.
    """
    # Within, the batch is the last axis, where NumPy's loops are long.
    *batch, p = products.shape
    gram = np.ascontiguousarray(gram.reshape(-1, p, p).T)
    products, start = np.ascontiguousarray(products.reshape(-1, p).T), start.reshape(-1)
    # Large models are the strongly collinear ones, where sites that all move at once overshoot.
    rounds = min(max(p // 4, LEAST_ROUNDS), MOST_ROUNDS)
    damping = max(LEAST_ROUNDS / rounds, 0.6)
    sizes = np.ones((p, 1)) if members is None else members.sum(axis=0)[:, None]
    identity = np.eye(p)[..., None]

    def by_term(values: Array) -> Array:
        return values if members is None else members.T @ values

    def by_column(values: Array) -> Array:
        return values if members is None else members @ values

    site, b = np.ones_like(sizes) / start, np.zeros((p, 1))
    mean, going = b, np.asarray(True)
    for left in range(rounds, -1, -1):
        covariance = cholesky.inverted(gram + by_column(site) * identity)
        before, mean = mean, np.einsum("ijm,jm->im", covariance, products + b)
        spreads = covariance.diagonal().T
        if left == rounds:
            reach = 3 + np.log1p(_summed(mean, mean) + p * start)
            lattice = _Lattice.of(reach, rows_per_column.reshape(-1))
        elif 0 < left <= rounds - LEAST_ROUNDS:
            going = going & (((mean - before) ** 2 / spreads).max(axis=0) > SETTLED)

        # What the data and the other sites say of a term. Its columns share one precision.
        own = by_term(spreads) / sizes
        precision = np.maximum(1 / own - site, 1e-14)
        shift = mean / by_column(own) - b
        strength = by_term(shift * shift)

        # The likelihood of each term under each variance, and then under each level.
        widening = 1 + precision * lattice.variances
        variance = lattice.variances / widening
        log_fit = variance * (strength / 2)
        log_fit -= sizes / 2 * np.log(widening, out=widening)
        log_fit += lattice.log_reach
        best = log_fit.max(axis=0)
        fit = np.exp(np.subtract(log_fit, best, out=log_fit), out=log_fit)
        by_level = _mapped(lattice.given_level.T, fit)
        by_level += TINY
        log_level = log_product(by_level, axis=1) + lattice.log_level_prior
        top = log_level.max(axis=0)
        level = np.exp(log_level - top)
        total = level.sum(axis=0)
        if not left or not going.any():
            break

        # The sites that would give each term its mean and variance under the true prior.
        weights = _mapped(lattice.given_level, (level / total)[:, None] / by_level)
        weights *= fit
        expected = _summed(weights, lattice.variances)
        weights *= variance
        first = weights.sum(axis=0)
        spread = first + (_summed(weights, variance) - first**2) * strength / sizes
        wanted = np.maximum(1 / spread - precision, LEAST_PRECISION / expected)
        step = damping * going
        site = site + step * (np.maximum(wanted, 1e-13) - site)
        b = b + step * (by_column(first * (wanted + precision) - 1) * shift - b)

    covariance = covariance.transpose(2, 0, 1)
    volume = np.linalg.slogdet(covariance)[1] - _summed(np.log(own), sizes)
    normal_part = (_summed(mean, products - shift) + volume) / 2
    prior_part = best.sum(axis=0) + top + np.log(total)
    return LocalPosterior(
        mean.T.reshape(*batch, p),
        covariance.reshape(*batch, p, p),
        (normal_part + prior_part).reshape(batch),
    )


def _summed(a: Array, b: Array) -> Array:
    """Their products, over the first axis."""
    return np.einsum("j...,j...->...", a, b)


def _mapped(matrix: Array, values: Array) -> Array:
    """The matrix, applied to the first axis."""
    return (matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
