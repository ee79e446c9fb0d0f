"""Feasible GLS for errors that follow a first-order autoregression, in the order of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Gaussian, Outcome
from shrinkreg.bases.gls.series import (
    EDGE,
    FIRST,
    Series,
    carried,
    maximum_likelihood,
    prais_winsten,
)
from shrinkreg.bases.regression import Regression
from shrinkreg.bases.result import BaseFit, Context
from shrinkreg.checks import is_between
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows, RowSource, linear_predictor
from shrinkreg.core.status import Status
from shrinkreg.errors import DataError, SpecificationError, counted
from shrinkreg.notice import Notice, note, warning

METHODS = {"prais_winsten": prais_winsten, "ml": maximum_likelihood}
PERSISTENT_RHO = 0.9
SHORT_SERIES = 50  # of n (1 − ρ), below which the error in ρ shows in the intervals' coverage


@dataclass(frozen=True)
class AR1(Base):
    """Exact GLS, which keeps the first row. σ is that of the innovations.

    Args:
        rho: "prais_winsten" (iterated), "ml", or a number between -1 and 1.
        iterations: an estimate of ρ that has not converged after this many fails.
        gaps: pairs of a row's position, from 0, and the periods missing just before it. `sr.fit`
            finds them itself from the rows that it drops.

    Examples:
        >>> longley = sr.datasets.load("longley")
        >>> sr.fit("employed ~ gnp", longley, base=sr.bases.AR1(rho=0.5)).statistics["ρ"]
        0.5
    """

    name = "ar1"
    title = "feasible GLS with AR(1) errors"
    source = "Prais and Winsten 1954"
    ordered = True
    allows_for = frozenset({"serial correlation"})
    robustness = 5

    rho: float | str = "prais_winsten"
    iterations: int = 500
    gaps: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not (self.rho in METHODS if isinstance(self.rho, str) else is_between(self.rho, -1, 1)):
            raise SpecificationError(
                "The setting rho of the base 'ar1' must be 'prais_winsten', 'ml' or a number above "
                f"-1 and below 1, not {self.rho!r}."
            )
        self.check_count("iterations")
        try:
            gaps = tuple((row, missing) for row, missing in self.gaps)
        except (TypeError, ValueError):
            gaps = ((0, 0),)
        if not all(isinstance(v, int | np.integer) and 0 < v < 2**40 for gap in gaps for v in gap):
            raise SpecificationError(
                "The setting gaps of the base 'ar1' must be pairs of positive whole numbers: a "
                "row's position, and the periods missing before it."
            )
        object.__setattr__(self, "gaps", gaps)

    def fit(self, rows: RowSource, intercept: bool) -> SeriesFit:
        if isinstance(rows, Rows):
            _require_unbroken(rows)
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        theta, rank = regression.least_squares(factor)
        lags = self.lags(len(rows.in_memory("A time series with gaps"))) if self.gaps else None
        series = Series.of(regression, theta, lags)
        plain = series.products[..., -1, -1]  # the sums of the least-squares residuals
        rss = plain[..., 0].sum(axis=-1)
        exact = (factor.count <= rank) | (np.sqrt(rss) <= 4 * regression.rounding(theta))
        rho, converged, explosive = self._rho(series, exact)

        gram, change, squares = series.fit(rho)
        whitened = np.maximum((series.multipliers(rho) * squares).sum(axis=(-2, -1)), 0) * ~exact
        information = regression.informed(factor, gram)
        information = regression.centred_on(information, theta + change, whitened)
        batch = factor.response.shape[:-1]
        if exact.all() and not rho.any():  # its own rounding tells a constant response from others
            information = replace(factor, rss=information.rss)
        durbin_watson = ratio(plain[:, 1, 2] * (factor.count - 1), rss * series.counts[:, 1])
        return SeriesFit(
            information,
            factor.spread,
            Status.NOT_CONVERGED.where(~converged).reshape(batch),
            base=self,
            rho=rho.reshape(batch),
            explosive=explosive.reshape(batch),
            log_determinant=series.log_determinant(rho).reshape(batch),
            durbin_watson=durbin_watson.reshape(batch),
        )

    def with_gaps(self, missing: Array) -> AR1:
        if isinstance(self.rho, str) and missing.any() and (missing == 0).sum() < 2:
            raise DataError(
                "So many rows are missing that hardly any two are adjacent, and ρ cannot be "
                'estimated. Keep only the complete rows, or give ρ, as in base="ar1(rho=0.5)".'
            )
        gaps = tuple((int(row) + 1, int(missing[row])) for row in np.flatnonzero(missing))
        if gaps and self.gaps and gaps != self.gaps:
            raise SpecificationError(
                "Rows were dropped, so the positions in the setting gaps no longer hold. Give each "
                "missing period an empty row instead."
            )
        return replace(self, gaps=gaps or self.gaps)

    def _rho(self, series: Series, exact: Array) -> tuple[Array, Array, Array]:
        """Its value, whether that converged, and whether it is explosive. No residuals give 0."""
        rho, converged, explosive = np.zeros(len(exact)), np.ones_like(exact), np.zeros_like(exact)
        if not isinstance(self.rho, str):
            return rho + self.rho, converged, explosive
        if len(rest := np.flatnonzero(~exact)):
            rho[rest], converged[rest] = METHODS[self.rho](series.take(rest), self.iterations)
        explosive = (np.abs(rho) > EDGE - 1e-8) & (self.rho != "ml")
        if len(rest := np.flatnonzero(explosive)):
            rho[rest], converged[rest] = maximum_likelihood(series.take(rest), self.iterations)
        return rho, converged, explosive

    def lags(self, n: int) -> Array:
        """The periods from each row back to the one before it."""
        lags = np.r_[FIRST, np.ones(n - 1, int)]
        for row, missing in self.gaps:
            lags[row : row + 1] += missing
        return lags


@dataclass(frozen=True, kw_only=True)
class SeriesFit(BaseFit):
    base: AR1
    rho: Array
    explosive: Array  # Prais and Winsten's ρ would pass ±1, so maximum likelihood's is used
    log_determinant: Array  # of Ω⁻¹, without the case weights
    durbin_watson: Array  # of least squares, from the adjacent rows

    @property
    def estimated(self) -> bool:
        """Whether ρ was, rather than given."""
        return isinstance(self.base.rho, str)

    def outcome(self, sigma: float) -> Outcome:
        return Outcome(Gaussian(sigma**2 / (1 - float(self.rho) ** 2)))

    def autocorrelation(self, problem: Canonical) -> tuple[float, float]:
        rho, uncertain = float(self.rho), self.estimated and problem.rss > 0
        return rho, (1 - rho**2) / float(problem.n) if uncertain else 0.0

    def whiten(self, rows: Rows, columns: Array) -> Array:
        phi, precision = carried(self.rho[..., None, None], self.base.lags(len(rows))[:, None])
        columns = super().whiten(rows, columns)
        return (columns - phi * np.roll(columns, 1, axis=-2)) * np.sqrt(precision)

    def colour(self, rows: Rows, innovations: Array) -> Array:
        phi, precision = carried(float(self.rho), self.base.lags(len(rows)))
        errors, reach = innovations / np.sqrt(precision), 1
        while phi.any():  # each round doubles the stretch of the past that has been added in
            errors[..., reach:] += phi[reach:] * errors[..., :-reach]
            phi, reach = phi * np.roll(phi, reach), 2 * reach
        return errors if rows.weights is None else ratio(errors, np.sqrt(rows.weights))

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        found = super().log_likelihood(context)
        return found and (found[0] + float(self.log_determinant) / 2, found[1] + self.estimated)

    def cause(self, context: Context, remedy: str) -> str:
        return (
            f"The estimate of ρ did not converge in {counted(self.base.iterations, 'step')}. "
            'Allow more, as in base="ar1(iterations=10000)", or give ρ, as in base="ar1(rho=0.5)".'
        )

    def warnings(self, context: Context) -> Iterator[Notice]:
        if context.problem.nu <= 0 and self.estimated:
            yield warning(
                "exact_fit",
                "Every row can be fitted exactly, so there are no residuals to estimate ρ from. "
                "This is the least-squares fit.",
            )
        if self.explosive:
            yield warning(
                "explosive",
                "The residuals grow instead of dying away, and Prais and Winsten's ρ passes "
                f"{np.sign(self.rho):g}. Maximum likelihood's {self.rho:.3f} is used instead. The "
                "regression may be spurious: fit the changes from each period to the next.",
            )

    def notes(self, context: Context) -> Iterator[Notice]:
        if gaps := self.base.gaps:
            yield note(
                "missing_periods",
                f"The series has {counted(sum(missing for _, missing in gaps), 'missing period')} "
                f"in {counted(len(gaps), 'gap')}. Errors k periods apart get the correlation ρ^k.",
            )
        rho, variance = self.autocorrelation(context.problem)
        if variance and rho > PERSISTENT_RHO and not self.explosive:
            yield note(
                "persistent",
                f"With ρ = {rho:.3f} the errors are close to a random walk, so the intercept and "
                "any trend are poorly determined. Consider fitting the changes between periods.",
            )
        if variance and context.n * (1 - abs(rho)) < SHORT_SERIES:
            yield note(
                "short_series",
                "The intervals take ρ as known. In a series this short it is uncertain, so they "
                "are somewhat too narrow.",
            )

    def statistics(self, context: Context) -> dict[str, float]:
        problem, rows = context.problem, context.data.rows
        rho, variance = self.autocorrelation(problem)
        figures = {"ρ": rho}
        if not problem.rss:
            return figures
        if variance:
            figures["se of ρ"] = float(np.sqrt(variance))
        figures["Durbin-Watson before"] = float(self.durbin_watson)
        if isinstance(rows, Rows):
            residuals = rows.y - linear_predictor(rows, problem.coef(1.0))
            white = self.whiten(rows, residuals[:, None])
            figures["Durbin-Watson after"] = float((np.diff(white.T) ** 2).sum() / (white**2).sum())
        return figures


def _require_unbroken(rows: Rows) -> None:
    if rows.total_weights is None:
        return
    used = rows.total_weights > 0
    repeated = rows.copies is not None and (rows.copies > 1).any()
    if repeated or (used[..., 1:] > used[..., :-1]).any():
        raise SpecificationError(
            "The base 'ar1' needs the series from its start, with each row once. Rows cannot be "
            "resampled or held out of the middle: resample the innovations instead."
        )
