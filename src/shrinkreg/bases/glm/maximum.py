"""From rows to the maximum of their likelihood, or to the reason why there is none."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases.base import BaseFit
from shrinkreg.bases.glm import large, separation, starts
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.spread import measure
from shrinkreg.bases.glm.surface import Surface, gram
from shrinkreg.core.arrays import Array, dot, side_by_side
from shrinkreg.core.batches import batch_shape
from shrinkreg.core.factor import Factor, Spread, factorise
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.status import Status
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Optimum, maximise, patched


@dataclass(frozen=True)
class Setup:
    """A surface, with what is known of its rows before any fit."""

    surface: Surface
    spread: Spread
    count: Array
    sample: Rows | None = None

    @staticmethod
    def of(rows: RowSource, likelihood: Likelihood, intercept: bool) -> Setup:
        if (sample := large.sample(rows)) is not None:
            factor = factorise(sample)
            surface = Surface.of(rows, likelihood, factor, intercept)
            # If the sample has full rank, so have all the rows.
            if surface.raw and surface.rank == rows.width + intercept:
                spread, count = measure(rows, factor.origin, factor.spread)
                surface = replace(surface, tolerance=large.tolerance(count))
                return Setup(surface, spread, count, sample)
        shared = rows
        if isinstance(rows, Rows) and batch_shape(rows):
            shared = Rows(rows.x, np.zeros(len(rows)), starts.shared_mass(rows))
        factor = factorise(shared)
        surface = Surface.of(rows, likelihood, factor, intercept)
        if isinstance(rows, Rows) and shared is not rows and rows.mass is not None:
            return Setup(surface, *measure(rows, factor.origin, factor.spread))
        return Setup(surface, factor.spread, factor.count, sample)

    @property
    def members(self) -> int:
        return (batch_shape(self.surface.rows) or (1,))[0]

    def start(self) -> Array:
        if self.sample is not None:
            return large.start(self.surface, self.sample, float(self.spread.total))
        guess = starts.projected_guess(self.surface, self.members)
        return starts.in_single_precision(self.surface, guess)


def maximum_likelihood(setup: Setup) -> tuple[Optimum, Array]:
    """Each member's maximum likelihood estimate and status."""
    surface = setup.surface
    optimum, status = _judged(surface, setup.start())
    if (stuck := np.flatnonzero(status == Status.NOT_CONVERGED)).size:  # perhaps a bad start
        again = surface.take(stuck)
        second, status[stuck] = _judged(again, starts.projected_guess(again, len(stuck)))
        optimum = patched(optimum, stuck, second)
    return optimum, status


def _judged(surface: Surface, start: Array) -> tuple[Optimum, Array]:
    """A short Newton step on a curvature of full rank proves that the maximum exists: it corrects
    the residuals into a solution of the dual program. Only other endings need looking into."""

    def unbounded(members: Array, *directions: Array) -> Array:
        return separation.shown_by(surface.take(members), *directions)

    optimum = maximise(surface, start, unbounded)
    status = Status.SEPARATED.where(optimum.unbounded)
    rank = np.count_nonzero(cholesky.pivots(optimum.root), axis=-1)
    doubtful = np.flatnonzero(~optimum.unbounded & ~(optimum.converged & (rank == surface.rank)))
    if doubtful.size and surface.held is not None:
        # A resample or fold can leave columns aliased that are not so in the whole.
        doubted = surface.take(doubtful)
        if (mass := doubted.rows.in_memory("").mass) is not None and mass.ndim > 1:
            plain, _ = cholesky.solve(gram(surface.held, mass), start[doubtful])
            aliased = rank[doubtful] == np.count_nonzero(cholesky.pivots(plain), axis=-1)
            doubtful = doubtful[~(aliased & optimum.converged[doubtful])]
    for member in doubtful:
        separated = separation.exists(surface.take(member))
        status[member] = Status.SEPARATED if separated else Status.NOT_CONVERGED
    return optimum, status


def linearised(surface: Surface, theta: Array, fit: BaseFit) -> Factor:
    """The least-squares problem of a scoring step from `theta`, for the rows of `fit`."""
    point = surface.at(theta, expected=True)
    root, step = cholesky.solve(point.curvature, point.score)
    rss = np.maximum(point.pearson - dot(step, point.score), 0)
    return information(surface, root, theta + step, rss, fit.information.count)


def total_weight(surface: Surface, factor: Factor) -> Array:
    """The sum of the working weights behind `factor`; without an intercept, roughly that."""
    if surface.basis.inverse[:, 0].any():
        return factor.root[..., 0, 0] ** 2
    return ((factor.root @ surface.basis.transform) ** 2).sum(axis=(-2, -1)) / max(surface.rank, 1)


def information(surface: Surface, root: Array, theta: Array, rss: Array, count: Array) -> Factor:
    """The members' results as a least-squares problem, in the shape of their rows' batch."""
    rows = surface.rows
    if not batch_shape(rows):
        root, theta, rss = root[0], theta[0], rss[0]
    factor = surface.basis.factor(root, theta, np.asarray(rss), count)
    most = len(rows) if isinstance(rows, Rows) else int(count.max())
    if (missing := min(most, 1 + rows.width) - surface.rank) <= 0:
        return factor
    # Rows of zeros give aliased columns their directions, with eigenvalue 0.
    root, response = (side_by_side(a, np.zeros(missing)) for a in (factor.root.mT, factor.response))
    return Factor(root.mT, response, factor.rss, count, factor.origin)
