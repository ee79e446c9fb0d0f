"""Half a sum of squares, as a smooth cost for `active_set` and as columns for `homotopy`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot
from shrinkreg.core.caching import cached_property
from shrinkreg.numerics.active_set import Slope


@dataclass(frozen=True)
class Squares:
    """½|z - R γ|². Gradients come from R itself, so Newton's steps recover the digits that its
    cross-products lose."""

    columns: Array  # (members, p, m) Rᵀ
    z: Array  # (members, m)

    @property
    def height(self) -> int:
        return self.z.shape[1]

    def at(self, gamma: Array) -> Slope:
        residual = self.z - (gamma[:, None] @ self.columns)[:, 0]
        size = np.sqrt(dot(self.z, self.z)) + dot(self._lengths, np.abs(gamma))
        squares, error = dot(residual, residual), 32 * EPS * size
        descent = self.products(residual)
        return Slope(squares / 2, error * size, descent, error[:, None] * self._lengths)

    def root(self, slope: Slope, chosen: Array) -> Array:
        return self.columns[np.arange(len(chosen))[:, None], chosen]

    def curvature(self, slope: Slope, chosen: Array) -> Array:
        root = self.root(slope, chosen)
        return root @ root.mT

    def products(self, vectors: Array) -> Array:
        return (self.columns @ vectors[..., None])[..., 0]

    def each(self, chosen: Array) -> Array:
        return self.columns[np.arange(len(chosen)), chosen]

    def take(self, members: Array) -> Squares:
        return Squares(self.columns[members], self.z[members])

    def only(self, columns: Array) -> Squares:
        return Squares(self.columns.take(columns, axis=1), self.z)

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(dot(self.columns, self.columns))
