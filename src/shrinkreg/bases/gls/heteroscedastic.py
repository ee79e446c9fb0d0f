"""Feasible GLS for errors whose variance is log-linear in the predictors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import factorise
from shrinkreg.core.mapped import mapped
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.rowwise import linear_predictor

MEAN_LOG_SQUARE = -1.2704  # of a standard normal
NEGLIGIBLE = 1e-14  # of the mean squared residual: such a row is fitted exactly
EXTREME = 100  # the log of a variance ratio that cannot be meant, and must not overflow


@dataclass(frozen=True)
class Heteroscedastic(Base):
    """Regresses the log of the squared least-squares residuals on the predictors, then weights each
    row by the inverse of its fitted variance.

    A fit's details hold `log_variance`, γ in Var = σ² exp([1, x] γ) / weight. Its constant makes
    the logs average zero over the rows, so σ is a typical row's. `variance_fit` is that regression.
    """

    name = "heteroscedastic"
    title = "feasible GLS with unequal variances"
    source = "Harvey 1976"
    family = "gls_variance"

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        factor = factorise(rows)
        plain = canonical(factor, Coordinates(intercept="free" if intercept else "none"))
        coef, typical = plain.coef(1.0), ratio(plain.rss, plain.n)[..., None]

        def log_squares(part: Rows) -> Rows:
            e = part.y - linear_predictor(part, coef)
            squares = ratio(e * e if part.weights is None else e * e * part.weights, typical)
            # A row that is fitted exactly, as the only one of its level is, shows no variance.
            logs = np.log(np.where(squares > NEGLIGIBLE, squares, np.exp(MEAN_LOG_SQUARE)))
            counted = None if part.weights is None else 1.0 * (part.weights > 0)
            return Rows(part.x, logs, counted, None, part.copies)

        of_logs = factorise(mapped(rows, log_squares, rows.width))
        variance = canonical(of_logs, Coordinates())
        gamma = variance.coef(1.0)
        gamma[..., 0] = -dot(gamma[..., 1:], of_logs.means)
        details = {"log_variance": gamma, "variance_fit": variance}

        def weighted(part: Rows) -> Rows:
            return replace(part, weights=self.precision(part, details))

        information = factorise(mapped(rows, weighted, rows.width))
        return BaseFit(information, factor.spread, details=details)

    def precision(self, rows: Rows, details: Mapping[str, Any]) -> Array:
        """σ² over each row's variance."""
        logs = linear_predictor(replace(rows, offset=None), details["log_variance"])
        logs = np.clip(logs, -EXTREME, EXTREME)
        return np.exp(-logs) * (1.0 if rows.weights is None else rows.weights)

    def whiten(self, rows: Rows, details: Mapping[str, Any], columns: Array) -> Array:
        """Columns (n, k) of one data set, transformed to make its errors independent and equal."""
        return columns * np.sqrt(self.precision(rows, details))[:, None]

    def colour(self, rows: Rows, details: Mapping[str, Any], innovations: Array) -> Array:
        """Errors (..., n) with the fitted covariance, from independent ones of equal variance."""
        return ratio(innovations, np.sqrt(self.precision(rows, details)))
