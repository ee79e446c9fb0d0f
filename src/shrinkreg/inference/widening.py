"""Intervals where the base has none: the posterior's, widened in case its prior is wrong."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.inference.mixture import Mixture
from shrinkreg.inference.normal import Interval, critical

UNSEEN = 1e-10  # a share of a combination that is only rounding


@dataclass(frozen=True)
class Widening:
    """What the data say without a prior, along the first m directions of a `Mixture`."""

    alpha: Array  # (..., m) the unshrunk coefficients
    errors: Array  # (..., m) their standard errors over σ; 0 where the data say nothing
    sigma: Array  # (...)
    dof: Array  # (...)
    lengths: Array  # (..., 1 + p), as in `Hidden`
    coupling: Array  # (..., free, 1 + p)

    def interval(
        self,
        mixture: Mixture,
        level: float,
        combinations: Array | None = None,
        noise: Array | float = 0.0,
    ) -> Interval:
        """For each coefficient, or each row of `combinations`, plus errors of size `noise` σ.

        The data show a share of a slope, mixed with the others. Dividing by that share removes its
        own shrinkage (Bühlmann 2013), and the others count as noise, as large as the unshrunk
        estimate's components. The target is taken in too, where the data cannot reject it. Both
        guard against one large slope, so a combination gets as much of them as one slope has of it.
        """
        shown = self.errors > 0
        anchor, free = mixture.anchor, mixture.free_root
        loadings = mixture.directions[..., : shown.shape[-1]] * shown[..., None, :]
        if combinations is not None:
            anchor = times(combinations, anchor)
            loadings, free = combinations @ loadings, combinations @ free
        whole, largest = self._squares(combinations, free)
        share = np.where(whole > 0, ratio(dot(loadings, loadings), whole).clip(max=1), 1)
        share *= share > UNSEEN
        focus = ratio(largest, whole)
        factor = 1 + focus * (ratio(1, share) - 1)

        size = ratio(dot(self.alpha, self.alpha), shown.sum(axis=-1))[..., None]
        others = size * whole * ((factor - 1) ** 2 * share + 1 - share) * (share > 0)
        own = factor**2 * (times(loadings**2, self.errors**2) + dot(free, free)) + noise**2
        half = critical(level, self.dof)[..., None] * np.sqrt(
            self.sigma[..., None] ** 2 * own + others
        )
        centre = anchor + factor * times(loadings, self.alpha)
        target = centre + focus * (anchor - centre) * (share < 1 - UNSEEN)
        wider = Interval(centre - half, centre + half).including(target, margin=0)
        return wider.union(mixture.marginals(combinations, noise).interval(level))

    def _squares(self, combinations: Array | None, free: Array) -> tuple[Array, Array]:
        """The sum and the largest of each combination's squared weights on the scaled slopes."""
        if combinations is not None:
            squares = (combinations * self.lengths + free @ self.coupling) ** 2
            return squares.sum(axis=-1), squares.max(axis=-1)
        whole, largest = self.lengths**2, self.lengths**2
        moved = free.any(axis=(*range(free.ndim - 2), -1))
        squares = (free[..., moved, :] @ self.coupling) ** 2  # a square matrix would be too large
        shape = (*squares.shape[:-2], whole.shape[-1])
        whole, largest = (np.broadcast_to(a, shape).copy() for a in (whole, largest))
        whole[..., moved], largest[..., moved] = squares.sum(axis=-1), squares.max(axis=-1)
        return whole, largest
