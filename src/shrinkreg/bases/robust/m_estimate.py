"""M-estimates: what the robust bases share, and the two that start from least squares.

With residuals e, a scale s and u = e/s, each solves Σ ψ(u) x = 0; a weight multiplies its residual
by its root. Huber's and the bisquare solve s = median |e| / 0.6745 with the coefficients, and have
J = XᵀX and σ² = s² Σψ(u)² / ν / mean(ψ′)². MM keeps the S-estimate's scale, and has J = XᵀWX with
the robust weights and that σ² times their mean, so a rejected row has no part in the eigenvalues.
The model's covariance is κ² σ² J⁻¹, with Huber's correction κ.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from shrinkreg import checks
from shrinkreg.bases.base import Base
from shrinkreg.bases.regression import Regression, Sums, WeightedBlock
from shrinkreg.bases.robust.psi import Biweight, Clipped, Psi, cutoff
from shrinkreg.bases.robust.result import RobustFit
from shrinkreg.bases.robust.scales import median_scale
from shrinkreg.bases.robust.solver import Estimate, PsiEquations
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import RowSource

LOOSE = 1e-4  # the change in the residuals at which MASS::rlm stops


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
            clipped, distrust = np.minimum(np.abs(e), limit), 1 - self.psi.weight(e, limit)
            squares = map(block.squares, (influence, slope, clipped))
            return *squares, block.total(slope), block.total(distrust)

        residuals = regression.at(theta)
        squares, slope_squares, clipped_squares, slopes, distrust = residuals.sums(of_block)
        mean_slope = ratio(slopes, count)
        slope_variance = ratio(slope_squares - slopes * mean_slope, count - 1)
        kappa = 1 + ratio(rank * slope_variance, slopes * mean_slope)
        rss = ratio(squares, mean_slope**2) * (scale > 0)
        information = regression.centred_on(factor, theta, rss)

        # Where least squares leaves no residual, nothing is down-weighted and its fit stands.
        exact = count <= rank
        if not scale.all():
            (rss,) = residuals.sums(lambda block, e: (block.squares(e),))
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
            clipped_squares=clipped_squares.reshape(batch),
            distrust=distrust.reshape(batch),
        )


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
        equations = PsiEquations(regression, self.psi, self.c, median_scale(count), count)
        if self.stop_after is None:
            estimate = equations.solve(start, self.iterations)
        else:
            estimate = equations.reweight(start, self.stop_after, LOOSE)
        return replace(self._report(regression, factor, rank, estimate), steps=self.stop_after)


@dataclass(frozen=True)
class Huber(MEstimate):
    """Limits the pull of outliers in the response, but not of outliers in the predictors.

    The scale is median |e| / 0.6745, solved with the coefficients. With weights, a residual is
    first multiplied by the root of its weight, so a heavy row is sooner called outlying. There is
    no likelihood, and so no AIC.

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
    iterations: int = 5000  # near its breakdown the scale falls slowly, but it does arrive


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
