"""Feasible GLS for errors that follow a first-order autoregression, in a series or a panel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Gaussian, Outcome
from shrinkreg.bases.gls.series import (
    EDGE,
    Series,
    carried,
    maximum_likelihood,
    mean_squared_error,
    prais_winsten,
)
from shrinkreg.bases.regression import Regression
from shrinkreg.bases.result import BaseFit, Context
from shrinkreg.checks import is_between
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import factorise
from shrinkreg.core.periods import FIRST, is_even, lags_of, periods_of
from shrinkreg.core.rows import Rows, RowSource, linear_predictor
from shrinkreg.core.status import Status
from shrinkreg.errors import DataError, LimitError, SpecificationError, counted
from shrinkreg.notice import Notice, note, warning

METHODS = {"prais_winsten": prais_winsten, "ml": maximum_likelihood}
PERSISTENT_RHO = 0.9
MOST_LAGS = 1_000  # distinct ones, each of which has its own sums


@dataclass(frozen=True)
class AR1(Base):
    """Exact GLS, which keeps the first row. σ is that of the innovations.

    Errors k periods apart have the correlation ρ^k, as in nlme's corAR1, or corCAR1 at uneven
    steps. Maximum likelihood replaces Prais-Winsten if under half of the steps are single periods,
    or if ρ would pass ±1. The summary's Durbin-Watson statistics are of least squares ("before")
    and of the innovations ("after").

    The default intervals allow for the error in ρ, and in a panel are clustered by unit.
    `cov="model"` takes ρ as known, as nlme does.

    Args:
        rho: "prais_winsten" (iterated), "ml", or a number between -1 and 1.
        iterations: an estimate of ρ that has not converged after this many fails.
        gaps: pairs of a row's position, from 0, and the periods missing just before it. `sr.fit`
            finds them itself, from `time=` or from the rows that it drops.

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
        lags = self.checked_lags(rows)
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        theta, rank = regression.least_squares(factor)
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
        pairs = slice(1, 2 if series.mostly_adjacent else None)
        change_squared = ratio(plain[:, pairs, 2].sum(axis=1), series.counts[:, pairs].sum(axis=1))
        durbin_watson = ratio(change_squared * (factor.count - 1), rss)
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
        method = METHODS[self.rho] if series.mostly_adjacent else maximum_likelihood
        if len(rest := np.flatnonzero(~exact)):
            rho[rest], converged[rest] = method(series.take(rest), self.iterations)
        explosive = (np.abs(rho) > EDGE - 1e-8) & (method is prais_winsten)
        if len(rest := np.flatnonzero(explosive)):
            rho[rest], converged[rest] = maximum_likelihood(series.take(rest), self.iterations)
        # Over several short stretches, the slope can pass 1 by chance.
        unbroken = series.counts.sum(axis=1) == series.counts[:, 1] + 1
        return rho, converged, explosive & (unbroken | (np.abs(rho) > PERSISTENT_RHO))

    def lags(self, rows: Rows) -> Array:
        """The periods from each row back to the one before it."""
        lags = lags_of(rows)
        for row, missing in self.gaps:
            lags[row : row + 1] += missing
        return lags

    def checked_lags(self, rows: RowSource) -> Array | None:
        """None where each row follows the one before."""
        if not (self.gaps or isinstance(rows, Rows)):
            return None
        rows = rows.in_memory("A time series with gaps")
        lags, timed = self.lags(rows), periods_of(rows) is not None
        _require_unbroken(rows, lags)
        if not (timed or self.gaps):
            return None
        if timed and self.gaps:
            raise SpecificationError(
                "time= shows the gaps, so leave out the setting gaps of 'ar1'."
            )
        if len(np.unique(lags)) > MOST_LAGS:
            raise LimitError(
                f"The steps in time have more than {MOST_LAGS:,} different lengths, which is the "
                "limit of the base 'ar1'. Round the times, or use cov=\"hac\"."
            )
        if isinstance(self.rho, str):
            if len(lags) > 1 and not lags.any():
                raise DataError('No group has two rows, so ρ cannot be estimated. Use base="ols".')
        elif self.rho < 0 and not is_even(lags):
            raise SpecificationError("At uneven steps in time, ρ cannot be negative.")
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
        phi, precision = carried(self.rho[..., None, None], self.base.lags(rows)[:, None])
        columns = super().whiten(rows, columns)
        return (columns - phi * np.roll(columns, 1, axis=-2)) * np.sqrt(precision)

    def colour(self, rows: Rows, innovations: Array) -> Array:
        phi, precision = carried(float(self.rho), self.base.lags(rows))
        errors, reach = innovations / np.sqrt(precision), 1
        while phi.any():  # each round doubles the stretch of the past that has been added in
            errors[..., reach:] += phi[reach:] * errors[..., :-reach]
            phi, reach = phi * np.roll(phi, reach), 2 * reach
        return errors if rows.weights is None else ratio(errors, np.sqrt(rows.weights))

    def widened(self, rows: RowSource, problem: Canonical, basis: Array) -> Array:
        if not self.estimated:
            return basis
        with np.errstate(all="ignore"):  # a failed member's numbers are set aside
            series = Series.about(rows, problem.coef(1.0), basis, self.base.checked_lags(rows))
            rho = self.rho.reshape(-1)
            error = mean_squared_error(series, rho, np.maximum(problem.nu, 1) + 0 * rho)
        values, vectors = np.linalg.eigh(np.nan_to_num(error))
        root = (vectors * np.sqrt(values.clip(min=0))[:, None]) @ vectors.mT
        return basis @ root.reshape(*self.rho.shape, *root.shape[1:])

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
        rows = context.data.rows
        lags = self.base.lags(rows) if isinstance(rows, Rows) else np.ones(1)
        if not is_even(lags):
            yield note(
                "uneven_steps",
                "Errors k median steps apart get the correlation ρ^k, where k need not be whole. "
                "So ρ is not negative.",
            )
        elif len(missing := lags[lags > 1] - 1):
            yield note(
                "missing_periods",
                f"The series has {counted(int(missing.sum()), 'missing period')} in "
                f"{counted(len(missing), 'gap')}. Errors k periods apart get the correlation ρ^k.",
            )
        rho, variance = self.autocorrelation(context.problem)
        if variance and rho > PERSISTENT_RHO and not self.explosive:
            yield note(
                "persistent",
                f"With ρ = {rho:.3f} the errors are close to a random walk, so the intercept and "
                "any trend are poorly determined. Consider fitting the changes between periods.",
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
            white = self.whiten(rows, residuals[:, None])[:, 0]
            changes = np.diff(white)[self.base.lags(rows)[1:] != FIRST]
            if len(changes) and white.any():
                squares = np.mean(changes**2) * (len(white) - 1)
                figures["Durbin-Watson after"] = float(squares / (white @ white))
        return figures


def _require_unbroken(rows: Rows, lags: Array) -> None:
    if rows.total_weights is None:
        return
    used = rows.total_weights > 0
    repeated = rows.copies is not None and (rows.copies > 1).any()
    if repeated or ((used[..., 1:] > used[..., :-1]) & (lags[1:] != FIRST)).any():
        raise SpecificationError(
            "The base 'ar1' needs the series from its start, with each row once. Rows cannot be "
            "resampled or held out of the middle: resample the innovations instead."
        )
