"""The default estimator: a posterior that learns how much to shrink, and in which directions.

Each direction's z = √λ α is N(0, σ²(1 + t u)), where u ∝ ℓ (ℓ + FLOOR)^γ has mean 1 and
ℓ = λ / mean(λ). γ = 0 is ridge, a large γ all but drops the small components, and a negative γ lets
the data insist on them. The factors are the posterior mean of t u / (1 + t u) over t and γ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio
from shrinkreg.core.canonical import Canonical

SHAPES = np.array([-3.0, 0, 1, 2, 4])
SHAPE_PRIOR = np.array([0.001, 0.55, 0.15, 0.10, 0.20])
FLOOR = 0.003  # keeps two near-duplicate columns from getting huge opposite coefficients
LOWEST = -7.0  # log(t p) below which every factor is under 0.001


@dataclass(frozen=True)
class Posterior:
    """A mixture of G normal priors. Given one, and σ², α's truth is N(f α, σ² f / λ)."""

    problem: Canonical
    log_prior: Array  # (..., G) log prior probabilities; -inf where a component is unused
    weights: Array  # (..., G) posterior probabilities
    signal: Array  # (..., G, m) t u: each direction's prior variance over its noise
    unseen: Array  # (..., G) prior variance over σ² of a direction that the data do not determine
    scatter: Array  # (..., G) σ² is this over a χ² on ν + p degrees of freedom, unless it is known

    @cached_property
    def factors(self) -> Array:
        """(..., m)."""
        return _mix(self.weights, self.signal / (1 + self.signal))


def posterior(problem: Canonical) -> Posterior:
    lam, z2 = problem.lam, problem.z2
    p = np.maximum(problem.p, 1)
    mean = np.maximum(lam.sum(axis=-1) / p, 1e-300)[..., None]
    ell = (lam / mean)[..., None, :]
    u = ell * (ell + FLOOR) ** SHAPES[:, None]  # (..., shapes, m)
    norm = ratio(p[..., None], u.sum(axis=-1))
    u *= norm[..., None]

    total = z2.sum(axis=-1)
    rss = np.maximum(problem.rss, EPS**2 * total + 1e-300)
    df = problem.nu + problem.p
    noise = 1.0 if problem.known_dispersion else rss / np.maximum(problem.nu, 1)
    # Past the t at which every direction's prior is wider than its z, the posterior only decays.
    strength = 1 + z2 * np.asarray((problem.nu > 0) / noise)[..., None]
    reach = np.log(1 + dot(strength[..., None, :], ratio(1, u)).max(axis=-1))
    reach = reach + np.where(problem.nu > 0, 2 + 16 / (p + 1), 12)

    step = np.minimum(0.75, np.sqrt(2 / p))
    low = LOWEST - np.log(p)
    log_t = low[..., None] + step[..., None] * np.arange(int(np.max((reach - low) / step)) + 1)
    log_r = log_t + np.log(p / np.maximum(problem.n, 1))[..., None]
    log_prior = 0.5 * log_r - np.logaddexp(0, log_r) + np.log(step / np.pi)[..., None]
    log_prior[..., 0] -= np.log(-np.expm1(-step / 2))  # the first point stands for all below it
    log_prior = np.log(SHAPE_PRIOR)[:, None] + log_prior[..., None, :]
    log_prior = np.where((log_t <= reach[..., None])[..., None, :], log_prior, -np.inf)

    t = np.exp(log_t)[..., None, :]
    signal = t[..., None] * u[..., None, :]
    signal = signal.reshape(*signal.shape[:-3], -1, lam.shape[-1])
    unseen = t * (norm * FLOOR**SHAPES / mean)[..., None]
    variance = 1 + signal
    misfit = _mix(z2, 1 / variance.mT)
    scatter = rss[..., None] + misfit
    fit = misfit if problem.known_dispersion else df[..., None] * np.log(scatter)
    log_weights = _flat(log_prior) - 0.5 * (np.log(variance).sum(axis=-1) + fit)
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return Posterior(problem, _flat(log_prior), weights, signal, _flat(unseen), scatter)


def _flat(by_shape_and_t: Array) -> Array:
    return by_shape_and_t.reshape(*by_shape_and_t.shape[:-2], -1)


def _mix(weights: Array, rows: Array) -> Array:
    return weights @ rows if rows.ndim == 2 else (weights[..., None, :] @ rows)[..., 0, :]
