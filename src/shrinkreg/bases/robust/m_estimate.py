"""M-estimates that start from least squares and take their scale from the median residual."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases.regression import Regression
from shrinkreg.bases.robust.base import RobustBase
from shrinkreg.bases.robust.psi import Biweight, Clipped
from shrinkreg.bases.robust.result import RobustFit
from shrinkreg.bases.robust.scales import median_scale
from shrinkreg.bases.robust.solver import Equations
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import RowSource

LOOSE = 1e-4  # the change in the residuals at which MASS::rlm stops


@dataclass(frozen=True)
class MEstimate(RobustBase):
    quick = True

    stop_after: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_after is not None:
            self.check_count("stop_after")

    def fit(self, rows: RowSource, intercept: bool) -> RobustFit:
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        start, rank = regression.least_squares(factor)
        count = np.broadcast_to(factor.count, rank.shape)
        equations = Equations(regression, self.psi, self.c, median_scale(count), count)
        if self.stop_after is None:
            estimate = equations.solve(start, self.iterations)
        else:
            estimate = equations.reweight(start, self.stop_after, LOOSE)
        return replace(self._report(regression, factor, rank, estimate), steps=self.stop_after)


@dataclass(frozen=True)
class Huber(MEstimate):
    """Limits the pull of outliers in the response, but not of outliers in the predictors.

    Args:
        c: residuals beyond this many scales are down-weighted. The default keeps 95% of the
            efficiency of least squares under normal errors.
        iterations: a fit that has not converged after this many fails.
        stop_after: instead reweight at most this many times and keep the result, converged or not.
            20 gives what MASS::rlm does by default.

    Examples:
        >>> stack = sr.datasets.load("stack_loss")
        >>> fit = sr.fit("stack_loss ~ .", stack, base=sr.bases.Huber(c=1.5))
        >>> sr.robust_weights(fit).weight.idxmin()
        20
    """

    name = "huber"
    title = "Huber's M-estimate"
    source = "Huber 1973"
    psi = Clipped()
    robustness = 6

    c: float = 1.345


@dataclass(frozen=True)
class Bisquare(MEstimate):
    """Ignores gross outliers in the response. It starts from least squares, so outliers in the
    predictors can still capture it.

    Args:
        c: residuals beyond this many scales get no weight. The default keeps 95% of the efficiency
            of least squares under normal errors.
        iterations: as for `Huber`.
        stop_after: as for `Huber`.

    Examples:
        >>> stack = sr.datasets.load("stack_loss")
        >>> fit = sr.fit("stack_loss ~ .", stack, base=sr.bases.Bisquare())
        >>> sr.robust_weights(fit).weight.idxmin()
        20
    """

    name = "bisquare"
    title = "the bisquare M-estimate"
    source = "Beaton and Tukey 1974"
    psi = Biweight()
    robustness = 7

    c: float = 4.685
