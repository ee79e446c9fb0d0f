"""Scalar mixtures of t distributions: their moments and their quantiles."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.sizes import CACHE_VALUES
from shrinkreg.inference.normal import Interval, critical, tail
from shrinkreg.numerics.roots import find_root

TOLERANCE = 1e-3  # a tail's relative error before Newton's last step, which squares it
REACH, KNOTS = 20.0, 12_000  # the t distribution is tabulated at this many asinh(u) in ±REACH
STEP = 2 * REACH / KNOTS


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
