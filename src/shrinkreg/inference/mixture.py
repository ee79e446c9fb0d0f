"""A posterior for the coefficients, as a mixture of normal or t distributions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, side_by_side, times
from shrinkreg.core.sizes import CACHE_VALUES
from shrinkreg.engine import Prepared
from shrinkreg.inference.normal import Interval, critical, tail
from shrinkreg.numerics.roots import find_root

TOLERANCE = 1e-3  # a tail's relative error before Newton's last step, which squares it
REACH, KNOTS = 20.0, 12_000  # the t distribution is tabulated at this many asinh(u) in ±REACH
STEP = 2 * REACH / KNOTS
LEFT_OUT = 1e-7  # the probability that the components left out may have between them


class Marginals(NamedTuple):
    """k mixtures of G components each."""

    weights: Array  # (..., 1, G)
    centres: Array  # (..., k, G)
    scales: Array  # (..., k, G)
    dof: Array  # (..., 1)

    @property
    def mean(self) -> Array:
        return dot(self.weights, self.centres)

    @property
    def sd(self) -> Array:
        """Infinite on two degrees of freedom or fewer."""
        between = dot(self.weights, (self.centres - self.mean[..., None]) ** 2)
        within = dot(self.weights, self.scales**2) / np.where(self.dof > 2, 1 - 2 / self.dof, 1)
        return np.where(self.dof > 2, np.sqrt(between + within), np.inf)

    def interval(self, level: float) -> Interval:
        """Equal-tailed: exact for one component, and otherwise to four digits of the width."""
        weights, centres, scales = np.broadcast_arrays(*self[:3])
        *shape, count = centres.shape
        weights, centres, scales = (a.reshape(-1, count) for a in (weights, centres, scales))
        dofs = np.broadcast_to(self.dof, shape).ravel()
        limits = np.empty((2, len(dofs)))
        for dof in np.unique(dofs):
            alike = np.flatnonzero(dofs == dof)
            for part in np.array_split(alike, 1 + len(alike) * count // CACHE_VALUES):
                for side, sign in enumerate((1, -1)):
                    mixtures = weights[part], sign * centres[part], scales[part]
                    limits[side, part] = sign * _lower_limit(*mixtures, float(dof), level)
        return Interval(*limits.reshape(2, *shape))


@np.errstate(all="ignore")  # a step that is not finite gives way to bisection
def _lower_limit(weights: Array, centres: Array, scales: Array, dof: float, level: float) -> Array:
    """Newton's method on the log of the tail, kept between the components' own limits."""
    own = centres - critical(level, dof) * scales
    x, low, high = dot(weights, own), own.min(axis=-1), own.max(axis=-1)
    sharpness = ratio(1, scales)
    searched = np.flatnonzero((high > low) & sharpness.any(axis=-1))

    def log_excess(at: Array, members: Array) -> tuple[Array, Array]:
        which = searched[members]
        below, density = _student((at[:, None] - centres[which]) * sharpness[which], dof)
        probability = dot(weights[which], below)
        slope = dot(weights[which] * sharpness[which], density) / probability
        return np.log(probability / tail(level)), slope

    x[searched] = find_root(
        log_excess, x[searched], low[searched], high[searched], value_tolerance=TOLERANCE
    ).x
    return x


def _student(u: Array, dof: float) -> tuple[Array, Array]:
    """The t distribution and density by interpolation, which is ten times as fast as SciPy's."""
    values, rises = _table(dof)
    place = np.clip((np.arcsinh(u) + REACH) / STEP, 0, KNOTS)
    knot = place.astype(np.intp)
    rise = rises.take(knot, mode="clip")
    below = values.take(knot, mode="clip") + (place - knot) * rise
    return below, rise / (STEP * np.sqrt(1 + u * u))


@lru_cache(maxsize=32)
def _table(dof: float) -> tuple[Array, Array]:
    from scipy.special import stdtr

    values = stdtr(dof, np.sinh(np.linspace(-REACH, REACH, KNOTS + 1)))
    return values, np.diff(values, append=values[-1])


class Hidden(NamedTuple):
    """The whole space of shrunk coefficients, which wide data's directions do not span.

    A unit step in scaled coefficient j adds lengths[j] to it, and free_root @ coupling[:, j].
    """

    lengths: Array  # (..., 1 + p), 0 for a free coefficient
    coupling: Array  # (..., free, 1 + p)
    variances: Array  # (..., G) over σ², in each direction outside `directions`


@dataclass(frozen=True)
class Mixture:
    """Given component g, and σ = scales[g] √(dof / χ²), the coefficients are

    anchor + directions (means[g] + σ √variances[g] z) + σ free_root z′, for normal z and z′.
    """

    anchor: Array  # (..., 1 + p)
    directions: Array  # (..., 1 + p, m)
    free_root: Array  # (..., 1 + p, free)
    weights: Array  # (..., G)
    means: Array  # (..., G, m)
    variances: Array  # (..., G, m)
    scales: Array  # (..., G)
    dof: Array  # (...) infinite where the dispersion is known
    hidden: Hidden | None = None

    @property
    def mean(self) -> Array:
        return self.anchor + times(self.directions, times(self.means.mT, self.weights))

    def marginals(self, combinations: Array | None = None, noise: Array | float = 0.0) -> Marginals:
        """Of each coefficient, or each row of `combinations`, plus errors of size `noise` σ."""
        anchor, loadings, free = self.anchor, self.directions, self.free_root
        if combinations is not None:
            anchor = times(combinations, anchor)
            loadings, free = combinations @ loadings, combinations @ free
        variances = loadings**2 @ self.variances.mT + (dot(free, free) + noise**2)[..., None]
        if self.hidden is not None:
            lengths, coupling, unseen = self.hidden
            if combinations is None:
                whole = lengths**2 + dot(free @ (coupling @ coupling.mT), free)
            else:
                whole = ((combinations * lengths[..., None, :] + free @ coupling) ** 2).sum(axis=-1)
            outside = np.maximum(whole - dot(loadings, loadings), 0)
            variances = variances + outside[..., None] * unseen[..., None, :]
        return Marginals(
            self.weights[..., None, :],
            anchor[..., None] + loadings @ self.means.mT,
            np.sqrt(variances) * self.scales[..., None, :],
            self.dof[..., None],
        )

    def sample(self, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Exact draws (draws, 1 + p) of the coefficients, and of σ, for one data set."""
        g = rng.choice(len(self.weights), draws, p=self.weights / self.weights.sum())
        sigma = self.scales[g, None]
        if np.isfinite(self.dof):
            sigma = sigma * np.sqrt(self.dof / rng.chisquare(self.dof, (draws, 1)))
        free = rng.standard_normal((draws, self.free_root.shape[1]))
        alpha = np.sqrt(self.variances[g]) * rng.standard_normal((draws, self.means.shape[1]))
        change = np.zeros(1)
        if self.hidden is not None:
            lengths, coupling, unseen = self.hidden
            steps = np.sqrt(unseen[g, None]) * rng.standard_normal((draws, len(lengths)))
            alpha -= steps @ ratio(self.directions, lengths[:, None])  # keep what lies outside
            free += steps @ coupling.T
            change = steps * lengths
        change = change + alpha @ self.directions.T + free @ self.free_root.T
        return self.anchor + self.means[g] @ self.directions.T + sigma * change, sigma[:, 0]


def spectral_mixture(prepared: Prepared) -> Mixture:
    """The posterior under the spectral prior."""
    posterior = prepared.posterior
    problem = posterior.problem
    order = np.argsort(-posterior.weights, axis=-1)
    heavy = np.take_along_axis(posterior.weights, order, -1).cumsum(axis=-1) < 1 - LEFT_OUT
    order = order[..., : heavy.sum(axis=-1).max() + 1]

    def kept(values: Array) -> Array:
        return np.take_along_axis(np.broadcast_to(values, posterior.weights.shape), order, -1)

    signal = np.broadcast_to(posterior.signal, (*posterior.weights.shape, problem.lam.shape[-1]))
    signal = np.take_along_axis(signal, order[..., None], -2)
    factors, lam = signal / (1 + signal), problem.lam[..., None, :]
    weights, unseen = kept(posterior.weights), kept(posterior.unseen)
    dof = np.asarray(np.inf if problem.known_dispersion else np.maximum(problem.nu + problem.p, 1))
    sigma2 = kept(np.ones(1) if problem.known_dispersion else posterior.scatter / dof[..., None])
    mixture = Mixture(
        problem.anchor,
        problem.directions,
        problem.free_root,
        weights / weights.sum(axis=-1, keepdims=True),
        factors * problem.alpha[..., None, :],
        np.where(lam > 0, ratio(factors, lam), unseen[..., None]),
        np.sqrt(sigma2 * np.asarray(prepared.base_fit.inflation)[..., None]),
        dof,
        hidden_space(prepared, unseen),
    )
    return _restricted(mixture, prepared)


def _restricted(mixture: Mixture, prepared: Prepared) -> Mixture:
    """What exact restrictions forbid leaves the hidden space, as directions with no variance."""
    if mixture.hidden is None or (exact := prepared.coordinates.exact) is None:
        return mixture
    lengths, coupling, _ = mixture.hidden
    none = np.zeros(prepared.problem.n_exact)
    normals = np.linalg.svd(exact.matrix * lengths[..., None, :], full_matrices=False)[2]
    normals = normals.mT[..., : len(none)]
    forbidden = lengths[..., None] * normals + mixture.free_root @ (coupling @ normals)
    return replace(
        mixture,
        directions=side_by_side(mixture.directions, forbidden),
        means=side_by_side(mixture.means, none),
        variances=side_by_side(mixture.variances, none),
    )


def hidden_space(prepared: Prepared, variances: Array) -> Hidden | None:
    problem = prepared.problem
    if not problem.lacks_directions or problem.complete.all():
        return None
    return Hidden(*scaled_space(prepared), variances)


def scaled_space(prepared: Prepared) -> tuple[Array, Array]:
    """The lengths and the coupling of `Hidden`."""
    problem, factor = prepared.problem, prepared.base_fit.information
    lengths = np.zeros((*problem.inverse_lengths.shape[:-1], problem.anchor.shape[-1]))
    lengths[..., problem.shrunk] = problem.inverse_lengths
    columns = factor.about(np.zeros_like(factor.origin)).root
    coupling = -(columns @ problem.free_root).mT @ columns * lengths[..., None, :]
    return lengths, coupling
