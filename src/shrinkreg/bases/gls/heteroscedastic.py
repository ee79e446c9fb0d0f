"""Feasible GLS for errors whose variance is log-linear in the predictors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Gaussian, Outcome
from shrinkreg.bases.result import BaseFit, Context, Listing
from shrinkreg.core.arrays import Array, column_norms, dot, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import factorise
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, RowSource, linear_predictor, mapped
from shrinkreg.notice import Notice, note, warning

MEAN_LOG_SQUARE = -1.2704  # of a standard normal
EXACTLY_FITTED = 1e-14  # of the mean squared residual: such a row is fitted exactly
MAX_LOG_RATIO = 100  # of two rows' variances: more cannot be meant, and must not overflow
ENOUGH_ROWS = 30  # for each slope of the variance function; with fewer, its noise shows


@dataclass(frozen=True)
class Heteroscedastic(Base):
    """Regresses the log of the squared least-squares residuals on the predictors, then weights each
    row by the inverse of its fitted variance.

    A row's variance is σ² exp(γ₀ + xγ) over its weight, where γ₀ makes the logs average zero. The
    summary gives γ and the F test of γ = 0. The default intervals allow for the noise in γ, and
    `cov="model"` takes it as known.

    Examples:
        >>> stack = sr.datasets.load("stack_loss")
        >>> list(sr.fit("stack_loss ~ .", stack, base=sr.bases.Heteroscedastic()).tables())
        ['Variance function']
    """

    name = "heteroscedastic"
    title = "feasible GLS with unequal variances"
    source = "Harvey 1976"
    refit_when_restricted = False  # the variance function needs every predictor
    allows_for = frozenset({"unequal variance"})
    robustness = 4

    def fit(self, rows: RowSource, intercept: bool) -> VarianceFit:
        factor = factorise(rows)
        plain = canonical(factor, Coordinates(intercept="free" if intercept else "none"))
        coef, typical = plain.coef(1.0), ratio(plain.rss, plain.n)[..., None]

        def log_squares(part: Rows) -> Rows:
            e = part.y - linear_predictor(part, coef)
            squares = ratio(e * e if part.weights is None else e * e * part.weights, typical)
            # A row that is fitted exactly, as the only one of its level is, shows no variance.
            logs = np.log(np.where(squares > EXACTLY_FITTED, squares, np.exp(MEAN_LOG_SQUARE)))
            counted = None if part.weights is None else 1.0 * (part.weights > 0)
            return Rows(part.x, logs, counted, None, part.copies)

        of_logs = factorise(mapped(rows, log_squares, rows.width))
        variance = canonical(of_logs, Coordinates())
        gamma = variance.coef(1.0)
        gamma[..., 0] = -dot(gamma[..., 1:], of_logs.means)

        def weighted(part: Rows) -> Rows:
            return replace(part, weights=_precision(part, gamma))

        information = factorise(mapped(rows, weighted, rows.width))
        return VarianceFit(information, factor.spread, log_variance=gamma, variance=variance)


@dataclass(frozen=True, kw_only=True)
class VarianceFit(BaseFit):
    # γ in Var = σ² exp([1, x] γ) / weight. The logs average zero, so σ is a typical row's.
    log_variance: Array
    variance: Canonical  # the regression of the log squared residuals

    def outcome(self, sigma: float) -> Outcome:
        return Outcome(Gaussian(sigma**2), self.log_variance, float(self._doubt))

    def cautious_variance(self, problem: Canonical) -> Array:
        return problem.sigma2 * self._doubt

    @property
    def _doubt(self) -> Array:
        """A row's true variance over its fitted one, on average, given the noise in its log."""
        fit = self.variance
        return np.exp(ratio(fit.rss * fit.p, fit.nu * fit.n) / 2)

    def whiten(self, rows: Rows, columns: Array) -> Array:
        return columns * np.sqrt(_precision(rows, self.log_variance))[..., None]

    def colour(self, rows: Rows, innovations: Array) -> Array:
        return ratio(innovations, np.sqrt(_precision(rows, self.log_variance)))

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        # The fitted log variances sum to zero, so they add nothing to the weighted likelihood.
        found = super().log_likelihood(context)
        return found and (found[0], found[1] + int(self.variance.p))

    def warnings(self, context: Context) -> Iterator[Notice]:
        if context.problem.nu <= 0:
            yield warning(
                "exact_fit",
                "Every row can be fitted exactly, so there are no residuals to show how the "
                "variance differs. This is the least-squares fit.",
            )

    def notes(self, context: Context) -> Iterator[Notice]:
        if not self._informative(context):
            return
        if (p := self._p_value) > 0.1:
            yield note(
                "equal_variances",
                f"There is little sign that the variance depends on the predictors (p = {p:.2f}). "
                "If it does not, estimating it costs some precision.",
            )
        if context.covariance == "model" and context.n < ENOUGH_ROWS * self.variance.p:
            yield note(
                "noisy_variances",
                f"These intervals take the variance function as known. From {context.n:,} rows it "
                "is noisy, so they are too narrow. The default ones, without cov=, allow for that.",
            )

    def statistics(self, context: Context) -> dict[str, float]:
        return {"p of equal variances": self._p_value} if self._informative(context) else {}

    def listings(self, context: Context) -> Iterator[Listing]:
        from scipy.special import stdtr

        if not self._informative(context):
            return
        variance = self.variance
        slopes = np.where(variance.estimable(), self.log_variance, np.nan)[1:]
        se = np.sqrt(variance.sigma2) * column_norms(variance.covariance_root(1.0)[1:].T)
        se = np.where(np.isnan(slopes), np.nan, se)
        p = 2 * stdtr(variance.nu, -np.abs(slopes) / np.where(se > 0, se, np.nan))
        yield Listing(
            "Variance function",
            "the change in the log of the error variance for a unit of each term",
            context.data.names,
            {"log variance": slopes, "se": se, "p_value": p},
        )

    def _informative(self, context: Context) -> bool:
        """Whether there is anything to learn from the variance function."""
        return bool(self.variance.p and self.variance.rss > 0 and context.problem.rss > 0)

    @property
    def _p_value(self) -> float:
        from scipy.special import fdtrc

        fit = self.variance
        return float(fdtrc(fit.p, fit.nu, fit.z2.sum() / fit.p / fit.sigma2))


def _precision(rows: Rows, log_variance: Array) -> Array:
    """σ² over each row's variance."""
    logs = linear_predictor(replace(rows, offset=None), log_variance)
    logs = np.clip(logs, -MAX_LOG_RATIO, MAX_LOG_RATIO)
    return np.exp(-logs) * (1.0 if rows.weights is None else rows.weights)
