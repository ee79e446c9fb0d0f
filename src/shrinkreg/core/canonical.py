"""The canonical problem: independent directions, each with its eigenvalue and coefficient."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, dot, ratio, side_by_side, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.spectrum import Vectors
from shrinkreg.core.terms import Terms

TIED = 1e-9  # eigenvalues this close, relatively, have no eigenvectors of their own


@dataclass(frozen=True)
class Axes:
    """Wide data's eigenvectors cost more than the rest of a fit, so they are formed on demand."""

    factored: Vectors
    free: list[int]
    shrunk: list[int]
    scale: Array  # (..., shrunk) a scaled coefficient times this is in data units
    follow: Array  # (..., free, shrunk) how the free coefficients move with the shrunk ones
    origin: Array  # (p,) from which the intercept is carried back to zero

    @cached_property
    def vectors(self) -> Array:
        return self.factored.multiplied()

    @cached_property
    def directions(self) -> Array:
        return self.in_data_units(self.vectors)

    def change(self, steps: Array) -> Array:
        """(..., 1 + p): `directions @ steps`."""
        span, mix = self.factored
        if mix is None:
            return times(self.directions, steps)
        return self.in_data_units(times(span, times(mix, steps))[..., None])[..., 0]

    def rounding(self, errors: Array, s: Array) -> Array:
        """(..., m): the singular value that `errors` in the columns could give each direction."""
        if self.factored.mix is not None:  # a bound for any unit vector usually settles it
            bound = np.linalg.norm(errors[self.shrunk] * self.scale)
            bound += errors[self.free] @ column_norms((self.follow * self.scale).T)
            if bound < s[-1]:
                return np.full_like(s, bound)
        return times(np.abs(self.directions).mT, errors)

    def in_data_units(self, scaled: Array) -> Array:
        slopes = scaled * self.scale[..., None]
        change = np.zeros((*slopes.shape[:-2], 1 + len(self.origin), slopes.shape[-1]))
        change[..., self.shrunk, :] = slopes
        change[..., self.free, :] = self.follow @ slopes
        change[..., 0, :] -= self.origin @ change[..., 1:, :]
        return change


@dataclass(frozen=True)
class Canonical:
    """All that filters and rules need, and the way back to data units.

    An estimate is `anchor + directions @ (f * alpha)` for filter factors f. A direction that the
    data do not determine has lam = alpha = 0.
    """

    lam: Array  # (..., m) eigenvalues, largest first
    alpha: Array  # (..., m) the base's coefficients, measured from the target
    rss: Array  # (...) ν σ², where the dispersion is estimated
    n: Array  # (...) rows of positive weight
    p: Array  # (...) the rank of the shrunk columns
    nu: Array  # (...) residual degrees of freedom
    known_dispersion: bool  # σ² is 1 by the model, as for counts and binary responses

    anchor: Array  # (..., 1 + p) the estimate under total shrinkage
    free_root: Array  # (..., 1 + p, free) root of the free coefficients' covariance, given the rest
    axes: Axes
    rounding: Array  # (..., m) the singular value that rounding alone could give each direction
    status: Array
    n_exact: int = 0  # exact restrictions
    standard_length: Array | float = 1.0  # (...) a standardised column's, in these coordinates
    terms: Terms | None = None  # None if every column stands alone
    inflation: Array | float = 1.0  # (...) the base's covariance over σ² / lam, as estimated
    noise: Array | None = None  # (..., m, k) root of Cov(alpha) / σ², if that is not 1 / lam

    @property
    def vectors(self) -> Array:
        """(..., shrunk, m) the eigenvectors."""
        return self.axes.vectors

    @property
    def directions(self) -> Array:
        """(..., 1 + p, m) coefficients per unit of alpha, the free ones re-solved."""
        return self.axes.directions

    @property
    def shrunk(self) -> list[int]:
        """The coefficients that the rows of `vectors` stand for."""
        return self.axes.shrunk

    @property
    def inverse_lengths(self) -> Array:
        """(..., shrunk): a scaled coefficient times this is in data units."""
        return self.axes.scale

    @property
    def n_free(self) -> int:
        return self.free_root.shape[-1]

    @cached_property
    def sigma2(self) -> Array:
        """The dispersion; NaN where no degrees of freedom are left to estimate it."""
        if self.known_dispersion:
            return np.ones(np.shape(self.rss))
        return np.asarray(self.rss / np.where(self.nu > 0, self.nu, np.nan))

    @cached_property
    def complete(self) -> Array:
        """Whether the base estimate is unique, once constant columns are set aside."""
        return self.p + self.n_exact == (self.inverse_lengths > 0).sum(axis=-1)

    @property
    def lacks_directions(self) -> bool:
        """Whether the directions are too few to span the shrunk coefficients."""
        return self.lam.shape[-1] + self.n_exact < len(self.shrunk)

    @property
    def wide(self) -> Array:
        """Whether it is for want of rows that the base estimate is not unique."""
        return ~self.complete & (self.n + self.n_exact < self.n_free + len(self.shrunk))

    @cached_property
    def z2(self) -> Array:
        """(..., m) the sum of squares that each direction explains."""
        return self.lam * self.alpha**2

    @property
    def untied(self) -> Canonical:
        """The same with Σα² spread evenly over tied eigenvalues, for rules that use single α."""
        if not (self.lam[..., 1:] > (1 - TIED) * self.lam[..., :-1]).any():
            return self
        ties = np.isclose(self.lam[..., None], self.lam[..., None, :], rtol=TIED, atol=0)
        return replace(self, alpha=np.sqrt(times(ties / ties.sum(-1)[..., None], self.alpha**2)))

    def coef(self, factors: Array | float) -> Array:
        """(..., 1 + p) in data units."""
        return self.anchor + self.axes.change(factors * self.alpha)

    def bias(self, factors: Array) -> Array:
        """(..., 1 + p) in data units, taking the base estimate as the truth."""
        return self.axes.change((factors - 1) * self.alpha)

    def mse(self, factors: Array) -> Array:
        """The plug-in mean squared error, in these coordinates."""
        each = ratio(1, self.lam) if self.noise is None else dot(self.noise, self.noise)
        variance = dot(factors**2, each)
        return self.sigma2 * variance + dot((1 - factors) ** 2, self.alpha**2)

    def covariance_root(self, factors: Array | float) -> Array:
        """L with Cov = σ² L Lᵀ. Roots keep the digits that a covariance matrix would cancel."""
        if self.noise is None:
            shrunk = self.directions * ratio(factors, np.sqrt(self.lam))[..., None, :]
        else:
            shrunk = self.directions @ (np.asarray(factors)[..., None] * self.noise)
        return side_by_side(self.free_root, shrunk)

    def components(self, change: Array) -> Array:
        """(..., m, k): the canonical coordinates of changes (..., 1 + p, k) in the coefficients."""
        scaled = ratio(change[..., self.shrunk, :], self.inverse_lengths[..., None])
        return self.vectors.mT @ scaled

    def carry(self, factors: Array, root: Array) -> Array:
        """The root of the shrunk estimate's covariance, from any such root for the base's."""
        return root - self.directions @ ((1 - factors)[..., None] * self.components(root))

    def estimable(self, combinations: Array | None = None) -> Array:
        """Whether one data set determines each row of `combinations`, or else each coefficient."""
        constant = np.zeros(self.anchor.shape[-1])
        constant[self.shrunk] = self.inverse_lengths == 0
        if combinations is None:
            loadings, known = self.directions, constant == 0
        else:
            loadings, known = combinations @ self.directions, np.ones(len(combinations), bool)
        if self.complete:
            return known
        if self.lacks_directions:  # so no coefficient is determined
            return np.zeros_like(known)
        # Rounding leaks an undetermined direction into the others; allow ten times that much.
        leak = 10 * column_norms((loadings * ratio(1, np.sqrt(self.lam))).T)
        loose = np.abs(loadings) > leak[:, None] * self.rounding
        return known & ~loose[:, self.lam == 0].any(axis=1)
