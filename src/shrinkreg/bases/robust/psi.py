"""The loss functions of M-estimation, of residuals e that are cut off at `limit` = c × scale."""

from typing import Protocol

import numpy as np

from shrinkreg.core.arrays import Array


class Psi(Protocol):
    convex: bool  # so that the start does not matter

    def loss(self, e: Array, limit: Array) -> Array:
        """Near e² for a small residual."""

    def influence(self, e: Array, limit: Array) -> Array:
        """Half the derivative of the loss: ψ(e / scale) × scale."""

    def slope(self, e: Array, limit: Array) -> Array:
        """The derivative of the influence, ψ′."""

    def weight(self, e: Array, limit: Array) -> Array:
        """The influence over the residual, from 1 down to 0."""


class Clipped:
    """Huber's: least squares up to the limit, and least absolute values beyond it."""

    convex = True

    def loss(self, e: Array, limit: Array) -> Array:
        influence = self.influence(e, limit)
        return influence * (2 * e - influence)

    def influence(self, e: Array, limit: Array) -> Array:
        clipped = np.minimum(e, limit)
        return np.maximum(clipped, -limit, out=clipped)

    def slope(self, e: Array, limit: Array) -> Array:
        return (np.abs(e) <= limit).astype(e.dtype)

    def weight(self, e: Array, limit: Array) -> Array:
        return limit / np.maximum(np.abs(e), limit)


class Biweight:
    """Tukey's: a residual beyond the limit has no influence at all."""

    convex = False

    def loss(self, e: Array, limit: Array) -> Array:
        t = _share(e, limit)
        return limit**2 * t * (1 + t * (t / 3 - 1))

    def influence(self, e: Array, limit: Array) -> Array:
        return e * self.weight(e, limit)

    def slope(self, e: Array, limit: Array) -> Array:
        t = _share(e, limit)
        return (1 - t) * (1 - 5 * t)

    def weight(self, e: Array, limit: Array) -> Array:
        return (1 - _share(e, limit)) ** 2


def _share(e: Array, limit: Array) -> Array:
    """(e / limit)², and at most 1."""
    t = np.minimum(np.abs(e), limit)
    t /= limit
    return np.square(t, out=t)


def cutoff(c: float, scale: Array) -> Array:
    """Each member's limit, as a column. It is positive, so that a zero scale divides nothing."""
    return np.maximum(c * scale, 1e-150)[..., None]
