"""What center, scale and poly learn from a column, in a form that blocks of rows can merge."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array


class Recurrence(NamedTuple):
    """The three-term recurrence of the polynomials that are orthonormal on `size` values.

    It is cut short where the values are too few and distinct to support a higher degree.
    """

    size: float
    centres: tuple[float, ...]
    spreads: tuple[float, ...]  # one fewer

    @classmethod
    def of(cls, x: Array, degree: int, weights: Array | None = None) -> Recurrence:
        weights = np.ones(len(x)) if weights is None else weights
        count = float(weights.sum())
        mean = float(weights @ x) / count
        noise, x = 4 * EPS * float(np.abs(x).max()), x - mean
        previous, current = np.zeros(1), np.sqrt(weights / count)
        centres = [float(x * current @ current)]
        spreads: list[float] = []
        for _ in range(degree):
            following = (x - centres[-1]) * current - previous
            spread = math.sqrt(following @ following)
            if not spread > noise + 1e-9 * max(spreads, default=0.0):
                break
            previous, current = spread * current, following / spread
            centres.append(float(x * current @ current))
            spreads.append(spread)
        return cls(count, tuple(mean + centre for centre in centres), tuple(spreads))

    def merge(self, other: Recurrence, degree: int) -> Recurrence:
        """Each side's Gauss quadrature has the moments of its values, as far as they matter."""
        nodes, weights = np.concatenate([self._quadrature(), other._quadrature()], axis=1)
        return Recurrence.of(nodes, degree, weights)._replace(size=self.size + other.size)

    def _quadrature(self) -> Array:
        jacobi = np.diag(np.subtract(self.centres, self.mean)) + np.diag(self.spreads, -1)
        nodes, vectors = np.linalg.eigh(jacobi)
        return np.array([nodes + self.mean, self.size * vectors[0] ** 2])

    @property
    def mean(self) -> float:
        return self.centres[0]

    @property
    def sd(self) -> float:
        return self.spreads[0] * math.sqrt(self.size / (self.size - 1))

    def orthonormal(self, x: Array) -> Array:
        """(degree, n): the columns of R's poly()."""
        columns = [np.zeros_like(x), np.full_like(x, self.size**-0.5)]
        for centre, before, spread in zip(
            self.centres, (0.0, *self.spreads), self.spreads, strict=False
        ):
            columns.append(((x - centre) * columns[-1] - before * columns[-2]) / spread)
        return np.array(columns[2:])
