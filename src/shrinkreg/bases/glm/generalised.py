"""What the generalised linear bases share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import Setup, information, maximum_likelihood, total_weight
from shrinkreg.bases.glm.settling import settled
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array
from shrinkreg.core.batches import batch_shape
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import RowSource
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Optimum


@dataclass(frozen=True)
class GeneralisedLinear(Base):
    """A fit's `details` hold its `surface`, whose likelihood has any parameter of its own set,
    and its `information`: the sum of the working weights over the number of columns."""

    family = "glm"
    known_dispersion = True
    # With less `information` than this, the default estimator uses the penalised likelihood.
    scarce: ClassVar[float] = 0.0

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """The response's distribution, before any parameter of its own is estimated."""

    def estimate(self, setup: Setup) -> tuple[Surface, Optimum, Array]:
        """The estimate and status of each member, on the surface that gives its information."""
        return setup.surface, *maximum_likelihood(setup)

    def objective(self, surface: Surface) -> Objective:
        """What the estimate maximises."""
        return surface

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        setup = Setup.of(rows, self.likelihood, intercept)
        surface, optimum, status = self.estimate(setup)
        root, pearson = optimum.root, optimum.extra
        if not surface.likelihood.canonical or self.objective(surface) is not surface:
            point = surface.at(optimum.theta, expected=True)
            root, pearson = cholesky.solve(point.curvature, point.score)[0], point.extra
        shape = batch_shape(rows)
        factor = information(surface, root, optimum.theta, pearson, setup.count)
        details = {
            "surface": surface,
            "information": total_weight(surface, factor) / max(surface.rank, 1),
            **surface.likelihood.parameters(shape),
        }
        return BaseFit(factor, setup.spread, status.reshape(shape), details=details)

    def settle(self, rows: RowSource, fit: BaseFit, coordinates: Coordinates, coef: Array) -> Array:
        likelihood = fit.details["surface"].likelihood
        return settled(rows, likelihood, coordinates, coef, np.asarray(fit.status) == 0)

    def whole_surface(self, rows: RowSource, fit: BaseFit, coordinates: Coordinates) -> Surface:
        """The fit's surface over all the columns, even if it was found within restrictions."""
        surface = fit.details["surface"]
        if coordinates.exact is None:
            return surface
        whole = Setup.of(rows, self.likelihood, coordinates.intercept != "none").surface
        return replace(whole, likelihood=surface.likelihood)

    def mean(self, eta: Array) -> Array:
        return self.likelihood.mean(eta)

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        return self.likelihood.deviance(y, eta)
