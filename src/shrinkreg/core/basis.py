"""An orthonormal basis of the columns, in which iterative bases are well conditioned."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, times
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, shifted
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows


@dataclass(frozen=True)
class Basis:
    """[1, x - origin] @ transform has orthonormal columns, one for each unit of rank."""

    origin: Array  # (p,)
    transform: Array  # (1 + p, rank)
    inverse: Array  # (rank, 1 + p): the columns in terms of the basis

    @staticmethod
    def of(factor: Factor, intercept: bool) -> Basis:
        """From the factor of one set of rows. The intercept, if any, is the first direction."""
        problem = canonical(factor, Coordinates(intercept="free" if intercept else "none"))
        if not intercept:
            factor = factor.about(np.zeros_like(factor.origin))
        kept = np.r_[np.ones(problem.n_free, bool), problem.lam > 0]
        transform = problem.covariance_root(1.0)[:, kept]
        if intercept:  # measured from the origin, without the cancellation of undoing the shift
            transform[0, 1:] = -factor.root[0, 1:] @ transform[1:, 1:] / factor.root[0, 0]
        inverse = (factor.root @ transform).T @ factor.root
        inverse[int(intercept) :, 0] = 0
        return Basis(factor.origin, transform, inverse)

    def columns(self, block: Rows) -> Array:
        """(n, rank)."""
        return shifted(block, self.origin) @ self.transform

    def coef(self, theta: Array) -> Array:
        """(..., 1 + p) in data units, from coefficients (..., rank) on the basis."""
        coef = times(self.transform, theta)
        coef[..., 0] -= coef[..., 1:] @ self.origin
        return coef

    def factor(self, root: Array, theta: Array, rss: Array, count: Array) -> Factor:
        """The factor for an estimate `theta` whose information has the upper triangular `root`."""
        return Factor(root @ self.inverse, times(root, theta), rss, count, self.origin)
