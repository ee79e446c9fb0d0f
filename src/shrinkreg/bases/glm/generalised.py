"""What the generalised linear bases share: the way from rows to an estimate and its information."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.glm import cholesky, separation, starts
from shrinkreg.bases.glm.likelihood import Likelihood, total
from shrinkreg.bases.glm.newton import Objective, Summit, maximise
from shrinkreg.bases.glm.surface import Surface, batch_shape, gram, members_of
from shrinkreg.core.arrays import Array, ratio, side_by_side
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, NotFiniteError, Spread, factorise
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.status import Status


@dataclass(frozen=True)
class GeneralisedLinear(Base):
    family = "glm"
    known_dispersion = True

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """The response's distribution, before any parameter of its own is estimated."""

    def mean(self, eta: Array) -> Array:
        return self.likelihood.mean(eta)

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        return self.likelihood.deviance(y, eta)

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        shape = batch_shape(rows)
        shared = rows
        if isinstance(rows, Rows) and shape:
            shared = Rows(rows.x, np.zeros(len(rows)), starts.shared_mass(rows))
        factor = factorise(shared)
        surface = Surface.of(rows, self.likelihood, factor, intercept)
        start = starts.projected_guess(surface, *shape or (1,))
        start = starts.in_single_precision(surface, start)
        summit = maximise(
            surface, start, lambda m, *directions: separation.shown_by(surface.take(m), *directions)
        )
        status = Status.SEPARATED.where(summit.unbounded) | Status.NOT_CONVERGED.where(~summit.converged & ~summit.unbounded)
        root, theta, rss, status = (a.reshape(shape + a.shape[1:]) for a in (summit.root, summit.theta, summit.pearson, status))
        count = rows.count if shape else factor.count
        return BaseFit(surface.basis.factor(root, theta, rss, count), factor.spread, status, details={"surface": surface})

    def settle(self, rows: RowSource, fit: BaseFit, coordinates: Coordinates, coef: Array) -> Array:
        if coordinates.intercept == "free" and not coordinates.free:
            coef = coef.copy()
            coef[..., 0] += self.likelihood.level(rows.y, rows.linear_predictor(coef), rows.mass)
        return coef
