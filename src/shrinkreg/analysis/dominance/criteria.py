"""The difference of two MSE matrices, and the two ways of reading it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, dot


class Moments(NamedTuple):
    """In canonical coordinates, each in units of the base's standard error σ/√λ."""

    cov: Array  # (m, m)
    bias: Array  # (..., m) for each true β

    def mse(self, units: Array) -> Array:
        """The trace, back on the scale where a unit's square is `units`."""
        return (self.cov.diagonal() + self.bias**2) @ units


@dataclass(frozen=True)
class Difference:
    """MSEM(b) − MSEM(a), which is positive where `a` is the better."""

    a: Moments
    b: Moments
    units: Array  # (m,) σ²/λ
    rounding: float  # relative

    def reversed(self) -> Difference:
        return Difference(self.b, self.a, self.units, self.rounding)

    @property
    def scalar_margin(self) -> Array:
        return self.b.mse(self.units) - self.a.mse(self.units)

    @property
    def scalar_holds(self) -> Array:
        """Whether `a` is no worse, up to rounding."""
        return self.scalar_margin >= -self.rounding * self.b.mse(self.units)

    @property
    def eigenvalues(self) -> Array:
        """Ascending, for one true β."""
        half = np.outer(self._sum, self._gap) / 2
        return np.linalg.eigvalsh(self.b.cov - self.a.cov + half + half.T)

    @cached_property
    def matrix_holds(self) -> Array:
        """Whether no eigenvalue is negative, up to rounding.

        The biases add a matrix of rank two, so Haynsworth's inertia formula settles that from a
        2 × 2 matrix for each β. Unlike the eigenvalues, it loses nothing when a bias is huge.
        """
        values, vectors = np.linalg.eigh(self.b.cov - self.a.cov)
        values = values + self.rounding * max(1, np.abs(values).max())
        s, g = self._sum @ vectors, self._gap @ vectors
        ss, gg, sg = dot(s, s / values), dot(g, g / values), 2 + dot(s, g / values)
        determinant = ss * gg - sg**2
        negative = np.where(determinant < 0, 1, 2 * (ss + gg > 0))
        return (values < 0).sum() + negative <= 1

    @property
    def _sum(self) -> Array:
        return self.b.bias + self.a.bias

    @property
    def _gap(self) -> Array:
        gap = self.b.bias - self.a.bias
        return gap * (np.abs(gap) > self.rounding * np.abs(self._sum).max(axis=-1, keepdims=True))
