"""Minimising and root-finding over a parameter's whole domain, for every member at once.

Candidates go on a new leading axis. They lie on a fixed lattice, so that a batch equals its
members, in a variable u that stretches the domain over the real line.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.numerics.roots import Secants, find_root

COARSE_STEP = 0.75  # steps in log k: a monotone filter changes on a scale of 1
FINE_STEP = 0.25  # one that turns has valleys on both sides of the turn
MARGIN = 15.0  # this far past the eigenvalues, a filter is within 1e-6 of its limit
STENCILS = (0.1, 0.02, 0.003, 1e-4)  # each Newton step uses a finer one
VALLEYS = 3  # the most local minima of the lattice that are descended
ZOOMS = 2  # finer lattices about a minimum, for a loss that is not smooth
ROOT_TOLERANCE = 1e-13  # in u

Function = Callable[[Array], Array]


class Domain(NamedTuple):
    """The values that a parameter may take."""

    low: float
    high: float
    whole: bool = False  # a count of directions


class Axis:
    """The values of one parameter that are worth trying on eigenvalues `lam`.

    A loss that is not `smooth` may turn sharply, and gets a finer lattice.
    """

    def __init__(self, domain: Domain, lam: Array, leading: int, smooth: bool) -> None:
        self.domain, self.smooth = domain, smooth
        self.step = step = COARSE_STEP if smooth else FINE_STEP
        self.shape = (-1,) + (1,) * leading
        self.directions = lam.shape[-1]
        low = np.log(np.where(lam > 0, lam, 1).min(axis=-1, initial=1)) - MARGIN
        high = np.log(lam.max(axis=-1, initial=1)) + MARGIN
        if np.isfinite(domain.high):
            low, high = np.maximum(low + 5, -30), np.full_like(high, 10)
        self.first, self.last = np.floor(low / step) * step, np.ceil(high / step) * step

    def lattice(self) -> Array:
        """u at the lattice's points, with the domain's two ends first and last."""
        inner = np.arange(self.first.min(), self.last.max() + self.step / 2, self.step)
        u = np.r_[-np.inf, inner, np.inf].reshape(self.shape)
        return np.where(np.isfinite(u), np.clip(u, self.first, self.last), u)

    def value(self, u: Array) -> Array:
        low, high, _ = self.domain
        return low + (np.exp(u) if np.isinf(high) else (high - low) / (1 + np.exp(-u)))


def pick(candidates: Array, index: Array) -> Array:
    """Each member's candidate at its own `index`."""
    candidates = np.broadcast_to(candidates, (len(candidates), *index.shape))
    return np.take_along_axis(candidates, index[None], axis=0)[0]


def evaluate(function: Function, candidates: Array, size: int) -> Array:
    """In slabs, given that one candidate takes `size` values. What is not a number is infinite."""
    slab = max(1, BLOCK_VALUES // max(size, 1))
    parts = [function(candidates[i : i + slab]) for i in range(0, len(candidates), slab)]
    return np.fmin(parts[0] if len(parts) == 1 else np.concatenate(parts), np.inf)


def minimise(loss: Function, axis: Axis, size: int) -> Array:
    """The global minimiser, perhaps an end of the domain; NaN if the loss is nowhere finite."""
    if axis.domain.whole:
        counts = np.arange(axis.directions + 1.0).reshape(axis.shape)
        losses = evaluate(loss, counts, size)
        return np.where(np.isfinite(losses).any(axis=0), losses.argmin(axis=0), np.nan)

    def at(u: Array) -> Array:
        return evaluate(loss, axis.value(u), size)

    lattice = axis.lattice()
    losses = at(lattice)
    # A narrow valley can be the deepest though its lattice points are not, so descend several.
    inner = losses[1:-1]
    valley = (inner * (1 + 1e-9 * np.sign(inner)) < losses[:-2]) & (inner <= losses[2:])
    count = min(int(valley.sum(axis=0).max()), VALLEYS)
    u, least = _descend(at, axis, lattice, losses, 1 + inner.argmin(axis=0))
    for start in np.where(valley, inner, np.inf).argsort(axis=0)[1:count] if count > 1 else ():
        rival, lower = _descend(at, axis, lattice, losses, 1 + start)
        better = pick(valley, start) & (lower < least - 1e-9 * np.abs(least))
        u, least = np.where(better, rival, u), np.where(better, lower, least)
    slack = 1e-12 * np.abs(least)
    u = np.where(losses[-1] <= least + slack, np.inf, u)
    u = np.where(losses[0] <= np.minimum(least, losses[-1]) + slack, -np.inf, u)
    return np.where(np.isfinite(losses).any(axis=0), axis.value(u), np.nan)


def _descend(
    at: Function, axis: Axis, lattice: Array, losses: Array, index: Array
) -> tuple[Array, Array]:
    """Newton's method from a point of the lattice: where it ends, and the loss there."""
    start, least = pick(lattice, index), pick(losses, index)
    step = axis.step
    for _ in range(0 if axis.smooth else ZOOMS):  # such a valley may be far from a parabola
        step /= 4
        lattice = start + step * np.arange(-5, 6).reshape(axis.shape)
        losses = at(lattice)
        index = 1 + losses[1:-1].argmin(axis=0)
        start, least = pick(lattice, index), pick(losses, index)
    u = start + _vertex(pick(losses, index - 1), least, pick(losses, index + 1), step)
    for h in (h for h in STENCILS if h < step):
        before, here, after = at(u + np.array([-h, 0, h]).reshape(axis.shape))
        u = u + _vertex(before, here, after, h)
    return np.where(here <= least + 1e-12 * np.abs(least), u, start), np.minimum(here, least)


def _vertex(before: Array, here: Array, after: Array, h: float) -> Array:
    """The step to the bottom of the parabola through three losses `h` apart."""
    curvature = before - 2 * here + after
    step = np.where(
        curvature > 0, h * (before - after) / (2 * curvature), h * np.sign(before - after)
    )
    return np.clip(np.where(np.isfinite(curvature), step, 0), -COARSE_STEP / 2, COARSE_STEP / 2)


def minimise_parabola(loss: Function, axis: Axis) -> Array:
    """The exact minimiser of a quadratic loss, inside the domain or not."""
    before, here, after = loss(np.array([-1.0, 0, 1]).reshape(axis.shape))
    curvature = before - 2 * here + after
    flat = curvature <= 1e-13 * np.abs(here)  # the parameter has no effect, as d has none at k = 0
    return ratio(before - after, 2 * curvature * ~flat)


def smallest_root(gap: Function, axis: Axis, size: int) -> Array:
    """The first zero of `gap` in the domain or, without one, the point that comes nearest."""
    lattice = axis.lattice()
    gaps = evaluate(gap, axis.value(lattice), size)
    crossed = (gaps[:-1] * gaps[1:] <= 0) & np.isfinite(gaps[:-1] + gaps[1:])
    first = crossed.argmax(axis=0)
    low, high = (np.clip(pick(lattice, first + i), -100, 100).ravel() for i in (0, 1))
    before, after = (pick(gaps, first + i).ravel() for i in (0, 1))
    sign = np.where(before < after, 1, -1)  # makes every gap rise through its root
    u = pick(lattice, np.abs(gaps).argmin(axis=0)).flatten()
    bracketed = np.flatnonzero(crossed.any(axis=0))
    secants = Secants(low, sign * before)

    def rising(points: Array, members: Array) -> tuple[Array, Array]:
        members = bracketed[members]
        u[members] = points
        value = sign[members] * gap(axis.value(u.reshape(first.shape))).ravel()[members]
        value = value.clip(-1, 1)  # a secant through a huge gap would look like convergence
        return value, secants.slope(points, value, members)

    low, high = low[bracketed], high[bracketed]
    u[bracketed] = find_root(rising, (low + high) / 2, low, high, tolerance=ROOT_TOLERANCE).x
    return axis.value(u.reshape(first.shape))
