"""Feasible GLS for errors that follow a first-order autoregression, in the order of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.gls.rho import EDGE, maximum_likelihood, prais_winsten
from shrinkreg.bases.gls.series import FIRST, Series, carried
from shrinkreg.bases.regression import Regression
from shrinkreg.bases.settings import check_count, is_between
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError

METHODS = {"prais_winsten": prais_winsten, "ml": maximum_likelihood}


@dataclass(frozen=True)
class AR1(Base):
    """Exact GLS, which keeps the first row. σ is that of the innovations.

    A fit's details hold `rho`; `explosive`, where Prais and Winsten's ρ would pass ±1 and maximum
    likelihood's is used; `log_determinant`, of Ω⁻¹ without the case weights; and the
    `durbin_watson` statistic of least squares, from the adjacent rows.

    Args:
        rho: "prais_winsten" (iterated), "ml", or a number between -1 and 1.
        iterations: an estimate of ρ that has not converged after this many fails.
        gaps: pairs of a row's position, from 0, and the periods missing just before it. `sr.fit`
            finds them itself from the rows that it drops.
    """

    name = "ar1"
    title = "feasible GLS with AR(1) errors"
    source = "Prais and Winsten 1954"
    family = "gls_series"
    ordered = True

    rho: float | str = "prais_winsten"
    iterations: int = 500
    gaps: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not (self.rho in METHODS if isinstance(self.rho, str) else is_between(self.rho, -1, 1)):
            raise SpecificationError(
                "The setting rho of the base 'ar1' must be 'prais_winsten', 'ml' or a number above "
                f"-1 and below 1, not {self.rho!r}."
            )
        check_count(self.name, "iterations", self.iterations)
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

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        if isinstance(rows, Rows):
            _require_unbroken(rows)
        factor = factorise(rows)
        regression = Regression.of(rows, intercept, factor)
        theta, rank = regression.least_squares(factor)
        lags = self.lags(len(rows.in_memory("A time series with gaps"))) if self.gaps else None
        series = Series.of(rows, regression.basis, theta, lags)
        plain = series.products[..., -1, -1]  # the sums of the least-squares residuals
        rss = plain[..., 0].sum(axis=-1)
        exact = (factor.count <= rank) | (np.sqrt(rss) <= 4 * regression.rounding(theta))
        rho, converged, explosive = self._rho(series, exact)

        gram, change, squares = series.fit(rho)
        multipliers, log_determinant = series.multipliers(rho)
        whitened = np.maximum((multipliers * squares).sum(axis=(-2, -1)), 0) * ~exact
        information = regression.informed(factor, gram)
        information = regression.centred_on(information, theta + change, whitened)
        batch = factor.response.shape[:-1]
        if exact.all() and not rho.any():  # its own rounding tells a constant response from others
            information = replace(factor, rss=information.rss)
        details = {
            "rho": rho,
            "explosive": explosive,
            "log_determinant": log_determinant,
            "durbin_watson": ratio(plain[:, 1, 2] * (factor.count - 1), rss * series.counts[:, 1]),
        }
        return BaseFit(
            information,
            factor.spread,
            Status.NOT_CONVERGED.where(~converged).reshape(batch),
            details={name: value.reshape(batch) for name, value in details.items()},
        )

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

    def whiten(self, rows: Rows, details: Mapping[str, Any], columns: Array) -> Array:
        """Columns (n, k) of one data set, transformed to make its errors independent and equal."""
        phi, precision = carried(float(details["rho"]), self.lags(len(rows))[:, None])
        if rows.weights is not None:
            columns = columns * np.sqrt(rows.weights)[:, None]
        return (columns - phi * np.roll(columns, 1, axis=0)) * np.sqrt(precision)

    def colour(self, rows: Rows, details: Mapping[str, Any], innovations: Array) -> Array:
        """Errors (..., n) with the fitted covariance, from independent ones of equal variance."""
        phi, precision = carried(float(details["rho"]), self.lags(len(rows)))
        errors, reach = innovations / np.sqrt(precision), 1
        while phi.any():  # each round doubles the stretch of the past that has been added in
            errors[..., reach:] += phi[reach:] * errors[..., :-reach]
            phi, reach = phi * np.roll(phi, reach), 2 * reach
        return errors if rows.weights is None else ratio(errors, np.sqrt(rows.weights))


def _require_unbroken(rows: Rows) -> None:
    if rows.mass is None:
        return
    used = rows.mass > 0
    repeated = rows.copies is not None and (rows.copies > 1).any()
    if repeated or (used[..., 1:] > used[..., :-1]).any():
        raise SpecificationError(
            "The base 'ar1' needs the series from its start, with each row once. Rows cannot be "
            "resampled or held out of the middle: resample the innovations instead."
        )
