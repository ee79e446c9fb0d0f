"""The spectral prior and its posterior, which learns how much to shrink each direction.

Each direction's z = √λ α is N(0, σ²(1 + t u)), where u ∝ ℓ (ℓ + FLOOR)^γ has mean 1 and
ℓ = λ / mean(λ). γ = 0 is ridge, a large γ all but drops the small components, and a negative γ lets
the data insist on them. The factors are the posterior mean of t u / (1 + t u) over t and γ.

Each shape's weight is divided by √mean(u/ℓ), the length of the coefficients that it needs for a
given signal, so huge, cancelling coefficients take more evidence. √(tp/n) is half-Cauchy and σ² has
the prior 1/σ², which gives

    log posterior(t, γ) = log prior - ½ Σ log(1 + t u) - ½ (ν + p) log(RSS + Σ z² / (1 + t u))

With a known dispersion, the last term is -½ Σ z² / (1 + t u).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.numerics.special import log_product

FLOOR = 0.003  # keeps two near-duplicate columns from getting huge opposite coefficients
MANY_DIRECTIONS = 100  # with more, the posterior of log t is nearly normal, and half the points do
LOWEST_LOG_SIGNAL = -7.0  # log(t p) below which every factor is under 0.001


class Shapes(NamedTuple):
    """How the prior's variance may follow the eigenvalues."""

    exponents: Array  # γ
    weights: Array  # before each is divided by the length of its β
    floors: Array | float = FLOOR
    whole: bool = True  # they are the whole prior; otherwise the weights are odds against the rest


SHAPES = Shapes(np.array([0.0, -6, 1, 8]), np.array([1, 0.1, 0.3, 0.6]))


class Spectrum(NamedTuple):
    """As much of a canonical problem as the posterior depends on."""

    lam: Array
    z2: Array
    rss: Array
    n: Array
    p: Array
    nu: Array
    known_dispersion: bool


class Components(NamedTuple):
    """G normal priors, by shape and then by t."""

    log_weights: Array  # (..., G); -inf where a component is unused
    signal: Array  # (..., G, m) t u: each direction's prior variance over its noise
    unseen: Array  # (..., G) prior variance over σ² of a direction that the data do not determine


@dataclass(frozen=True)
class Posterior:
    """A mixture over the prior's components. Given one, and σ², α's truth is N(f α, σ² f / λ)."""

    problem: Canonical
    log_prior: Array  # these three are the `Components`
    signal: Array
    unseen: Array
    weights: Array  # (..., G) posterior probabilities
    scatter: Array  # (..., G) σ² is this over a χ² on ν + p degrees of freedom, unless it is known

    @cached_property
    def factors(self) -> Array:
        """(..., m)."""
        return mix(self.weights, self.signal / (1 + self.signal))


def prior(problem: Canonical | Spectrum, reach: Array, shapes: Shapes = SHAPES) -> Components:
    """On a lattice in log t that ends at `reach`. It is fixed, so a batch equals its members."""
    lam, p = problem.lam, np.maximum(problem.p, 1)[..., None]
    ell = ratio(p * lam, lam.sum(axis=-1, keepdims=True))[..., None, :]
    variance = (ell + shapes.floors) ** shapes.exponents[:, None] * (ell > 0)  # of α, by shape
    variance *= ratio(p, dot(variance, lam[..., None, :]))[..., None]
    size = variance.sum(axis=-1) / p + 1e-300
    # A shape that needs longer coefficients for the same signal is that much less probable.
    by_shape = shapes.weights / np.sqrt(size)
    if shapes.whole:
        by_shape /= by_shape.sum(axis=-1, keepdims=True)

    least_spread = np.sqrt(2 / p)  # of the posterior of log t
    step = np.minimum(0.75, least_spread * np.where(p > MANY_DIRECTIONS, 2, 1))
    low = LOWEST_LOG_SIGNAL - np.log(p)
    log_t = low + step * np.arange(int(((reach[..., None] - low) / step).max()) + 1)
    t = np.exp(log_t)
    r = t * (p / np.maximum(problem.n, 1)[..., None])
    by_t = np.log(np.sqrt(r) / (1 + r) * (step / np.pi))  # half-Cauchy in √r
    by_t[..., :1] -= np.log(-np.expm1(-step / 2))  # the first point stands for all below it
    by_t = np.where(log_t <= reach[..., None], by_t, -np.inf)

    # In memory the components come last, where NumPy's loops are long.
    each = (variance * lam[..., None, :]).mT
    signal = _flat(np.multiply(each[..., None], t[..., None, None, :], order="C"))
    return Components(
        _flat(np.log(by_shape)[..., None] + by_t[..., None, :]),
        signal.mT,
        _flat(t[..., None, :] * size[..., None]),
    )


class Weighed(NamedTuple):
    """The prior's components, and what the data make of each."""

    components: Components
    weights: Array  # (..., G) these two as in a `Posterior`
    scatter: Array
    kept: Array  # (..., G, m) the filter factors
    log_odds: Array  # (..., G) the log of the prior weight over the volume that z is spread through


def posterior(problem: Canonical) -> Posterior:
    components, weights, scatter, *_ = weigh(problem)
    return Posterior(problem, *components, weights, scatter)


def weigh(problem: Canonical | Spectrum, shapes: Shapes = SHAPES) -> Weighed:
    z2, nu = problem.z2, problem.nu
    rss = np.maximum(problem.rss, EPS**2 * z2.sum(axis=-1) + 1e-300)
    precision = 1.0 if problem.known_dispersion else nu / rss

    # Past the t at which ridge's prior is wider than every z, the posterior only decays.
    widths = dot(1 + z2 * np.asarray(precision)[..., None], ratio(1, problem.lam))
    reach = np.log1p(widths * problem.lam.sum(axis=-1) / np.maximum(problem.p, 1))
    components = prior(problem, reach + np.where(nu > 0, 2 + 16 / (problem.p + 1), 12), shapes)

    variance = 1 + components.signal
    log_odds = components.log_weights - 0.5 * log_product(variance, axis=-1)
    lost = np.divide(1, variance, out=variance)
    misfit = mix(z2, lost.mT)
    scatter = rss[..., None] + misfit
    if not problem.known_dispersion:
        misfit = (nu + problem.p)[..., None] * np.log(scatter)
    weights = normalised(log_odds - 0.5 * misfit)[0]
    kept = np.multiply(components.signal, lost, out=lost)
    return Weighed(components, weights, scatter, kept, log_odds)


def normalised(log_weights: Array) -> tuple[Array, Array]:
    """The weights over their sum along the last axis, and the log of that sum."""
    most = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - most)
    total = weights.sum(axis=-1, keepdims=True)
    weights /= total
    return weights, (most + np.log(total))[..., 0]


def _flat(by_shape_and_t: Array) -> Array:
    *others, shapes, points = by_shape_and_t.shape
    return by_shape_and_t.reshape(*others, shapes * points)


def mix(weights: Array, rows: Array) -> Array:
    """Each member's weighted sum of the rows, which the members may share."""
    return weights @ rows if rows.ndim == 2 else (weights[..., None, :] @ rows)[..., 0, :]
