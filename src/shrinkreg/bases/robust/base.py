"""What the robust bases share: their settings, their loss and Huber's covariance."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from shrinkreg import checks
from shrinkreg.bases.base import Base
from shrinkreg.bases.regression import Regression, Sums, WeightedBlock
from shrinkreg.bases.robust.psi import Psi, cutoff
from shrinkreg.bases.robust.result import RobustFit
from shrinkreg.bases.robust.solver import Estimate
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import Factor


@dataclass(frozen=True)
class RobustBase(Base):
    psi: ClassVar[Psi]
    allows_for = frozenset({"outliers"})

    c: float
    iterations: int = 500

    def __post_init__(self) -> None:
        name = f"The setting c of the base '{self.name}'"
        checks.number(name, self.c, " above 0 and below 1e+06", lambda c: 0 < c < 1e6)
        self.check_count("iterations")

    @property
    def loss_name(self) -> str:
        return f"the robust loss of '{self.name}'"

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        # Without a scale nothing can be called an outlier.
        e = y - eta
        return np.where(scale > 0, self.psi.loss(e, np.fmax(self.c * scale, 1e-150)), e * e)

    def _report(
        self, regression: Regression, factor: Factor, rank: Array, estimate: Estimate
    ) -> RobustFit:
        """The fit with the information of `factor`, the dispersion Â² and the correction κ²."""
        theta, scale, status = estimate
        limit, count, batch = cutoff(self.c, scale), factor.count, factor.response.shape[:-1]

        def of_block(block: WeightedBlock, e: Array) -> Sums:
            influence, slope = self.psi.influence(e, limit), self.psi.slope(e, limit)
            return block.total(influence**2), block.total(slope), block.total(slope**2)

        residuals = regression.at(theta)
        squares, slopes, slope_squares = residuals.sums(of_block)
        mean_slope = ratio(slopes, count)
        slope_variance = ratio(slope_squares - slopes * mean_slope, count - 1)
        kappa = 1 + ratio(rank * slope_variance, slopes * mean_slope)
        rss = ratio(squares, mean_slope**2) * (scale > 0)
        information = regression.centred_on(factor, theta, rss)

        # Where least squares leaves no residual, nothing is down-weighted and its fit stands.
        exact = count <= rank
        if not scale.all():
            (rss,) = residuals.sums(lambda block, e: (block.total(e * e),))
            rounding = regression.rounding(theta)
            exact |= np.sqrt(rss) <= 16 * rounding
            theta = theta * (np.linalg.norm(theta, axis=-1) > 1e3 * rounding)[:, None]  # y = 0
        exact = exact.reshape(batch)
        if exact.any():
            response = np.where(exact[..., None], factor.response, information.response)
            rss = np.where(exact, factor.rss, information.rss)
            information = replace(information, response=response, rss=rss)
        return RobustFit(
            information,
            status=status.reshape(batch) * ~exact,
            inflation=np.where(exact, 1, kappa.reshape(batch) ** 2),
            base=self,
            psi=self.psi,
            c=self.c,
            iterations=self.iterations,
            coef=regression.basis.coef(theta).reshape(*batch, -1),
            scale=scale.reshape(batch) * ~exact,
            exact=exact,
        )
