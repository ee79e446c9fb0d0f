"""What Huber's and the bisquare estimate share: the start, the median scale and the covariance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.regression import Block, Regression, Sums
from shrinkreg.bases.robust.psi import Psi
from shrinkreg.bases.robust.solver import Equations, median_scale
from shrinkreg.bases.settings import check_count, check_number
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import RowSource

LOOSE = 1e-4  # the change in the residuals at which MASS::rlm stops


@dataclass(frozen=True)
class MEstimate(Base):
    family = "robust"
    psi: ClassVar[Psi]

    c: float
    iterations: int = 500
    stop_after: int | None = None

    def __post_init__(self) -> None:
        check_number(self.name, "c", self.c, 0, 1e6)
        check_count(self.name, "iterations", self.iterations)
        if self.stop_after is not None:
            check_count(self.name, "stop_after", self.stop_after)

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        start, rank = regression.least_squares(factor)
        count = np.broadcast_to(factor.count, rank.shape)
        equations = Equations(regression, self.psi, self.c, median_scale(count), count)
        if self.stop_after is None:
            theta, scale, status = equations.solve(start, self.iterations)
        else:
            theta, scale, status = equations.reweight(start, self.stop_after, LOOSE)
        limit = np.maximum(self.c * scale, 1e-150)[:, None]

        def of_block(block: Block, e: Array) -> Sums:
            slope = self.psi.slope(e, limit)
            return tuple(map(block.total, (self.psi.influence(e, limit) ** 2, slope, slope**2)))

        squares, slopes, slopes2 = regression.at(theta).sums(of_block)
        mean = ratio(slopes, count)
        variance = ratio(slopes2 - slopes * mean, count - 1)
        kappa = 1 + ratio(rank * variance, slopes * mean)
        batch = factor.response.shape[:-1]
        return BaseFit(
            regression.centred_on(factor, theta, ratio(squares, mean**2)),
            status=status.reshape(batch),
            inflation=(kappa**2).reshape(batch),
            details={"scale": scale.reshape(batch)},
        )

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        return self.psi.loss(y - eta, self.c * scale)
