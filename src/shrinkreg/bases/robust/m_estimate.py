"""M-estimates that start from least squares and take their scale from the median residual."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.bases.base import BaseFit
from shrinkreg.bases.regression import Regression
from shrinkreg.bases.robust.base import RobustBase
from shrinkreg.bases.robust.psi import Biweight, Clipped
from shrinkreg.bases.robust.scales import median_scale
from shrinkreg.bases.robust.solver import Equations
from shrinkreg.bases.settings import check_count
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import RowSource

LOOSE = 1e-4  # the change in the residuals at which MASS::rlm stops


@dataclass(frozen=True)
class MEstimate(RobustBase):
    stop_after: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_after is not None:
            check_count(self.name, "stop_after", self.stop_after)

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        start, rank = regression.least_squares(factor)
        count = np.broadcast_to(factor.count, rank.shape)
        equations = Equations(regression, self.psi, self.c, median_scale(count), count)
        if self.stop_after is None:
            estimate = equations.solve(start, self.iterations)
        else:
            estimate = equations.reweight(start, self.stop_after, LOOSE)
        return self._report(regression, factor, rank, estimate)


@dataclass(frozen=True)
class Huber(MEstimate):
    """Limits the pull of outliers in the response, but not of outliers in the predictors.

    Args:
        c: residuals beyond this many scales are down-weighted. The default keeps 95% of the
            efficiency of least squares under normal errors.
        iterations: a fit that has not converged after this many fails.
        stop_after: instead reweight at most this many times and keep the result, converged or not.
            20 gives what MASS::rlm does by default.
    """

    name = "huber"
    title = "Huber's M-estimate"
    source = "Huber 1973"
    psi = Clipped()

    c: float = 1.345


@dataclass(frozen=True)
class Bisquare(MEstimate):
    """Ignores gross outliers in the response. It starts from least squares, so outliers in the
    predictors can still capture it.

    Args:
        c: residuals beyond this many scales get no weight. The default keeps 95% of the efficiency
            of least squares under normal errors.
        iterations, stop_after: as for `Huber`.
    """

    name = "bisquare"
    title = "the bisquare M-estimate"
    source = "Beaton and Tukey 1974"
    psi = Biweight()

    c: float = 4.685
