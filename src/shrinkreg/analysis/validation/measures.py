"""Measures of held-out predictions. Each gives the model's value and the baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkreg.bases import Base, LeastSquares, Poisson
from shrinkreg.bases.concordance import concordance
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.core.zeros import zero_columns
from shrinkreg.engine import prepare


@dataclass(frozen=True)
class HeldOut:
    base: Base
    rows: Rows
    positions: Array  # of these rows among all
    fold: Array
    eta: Array  # (2, n)
    auxiliary: Array  # (2, n, K)

    @property
    def observed(self) -> Array:
        return self.base.observed(self.rows)

    @cached_property
    def means(self) -> Array:
        return self.base.expected(self.rows, self.eta, self.auxiliary)

    @cached_property
    def weights(self) -> Array:
        weights = self.rows.total_weights
        return np.ones(len(self.rows)) if weights is None else weights

    def average(self, values: Array) -> Array:
        return values @ self.weights / self.weights.sum()

    @np.errstate(over="ignore")  # a wild prediction has an infinite error
    def measures(self) -> Iterator[tuple[str, Array]]:
        y, errors = self.observed, self.observed - self.means
        if own := list(self.base.measures(self.rows, self.eta, self.auxiliary, self.fold)):
            yield from own
            if self.base.loss_name == "deviance":
                yield "deviance", self._deviance()
        elif self.base.distribution.support.binary:
            args = np.array([1 - y, y]), self.weights, self.fold
            yield "auc", np.array([concordance(eta, *args) for eta in self.eta])
            # A share of several trials is scored as the trials would be.
            yield "brier", self.average(errors**2 + y * (1 - y))
            chances = self.means.clip(1e-15, 1 - 1e-15)
            yield "log_loss", -self.average(y * np.log(chances) + (1 - y) * np.log1p(-chances))
        else:
            squared, variance = self.average(errors**2), self.average((y - self.average(y)) ** 2)
            yield "r2", 1 - ratio(squared, variance)
            yield "rmse", np.sqrt(squared)
            yield "mae", self.average(np.abs(errors))
            if self.base.loss_name == "deviance":
                yield "deviance", self._deviance()
        if not self.base.coupled:  # whose expected events always add up to those that were seen
            yield "bias", -self.average(errors)
        if np.isfinite(slope := self._calibration_slope()):
            yield "calibration_slope", np.array([slope, np.nan])

    def _deviance(self) -> Array:
        losses = self.base.held_out_loss(self.rows, self.eta, self.auxiliary, np.ones(()))
        return self.average(losses)

    def _calibration_slope(self) -> float:
        """That of the response on the model's linear predictor, which should be 1."""
        rows, base, eta = self.rows, self.base, self.eta[0]
        if zero_columns(rows):  # which leave η only a part of the prediction
            base, eta = Poisson(), np.log(self.means[0].clip(1e-15))
        own = eta - (0 if rows.offset is None else rows.offset)
        if not base.has_intercept:  # so each fold's predictor has an origin of its own
            own = own - base.level(self.auxiliary[0])
        rows = replace(rows, x=own[:, None])
        prepared = prepare(rows, LeastSquares() if base.ordered else base, Coordinates())
        fit, problem = prepared.base_fit, prepared.problem
        return np.nan if fit.status or not problem.p else float(problem.coef(1.0)[1])

    def binned(self, bins: int) -> dict[str, Array]:
        """In groups of about equal weight, by the model's prediction."""
        order = (self.eta if self.base.censored else self.means)[0].argsort(kind="stable")
        weights, y = self.weights[order], self.observed[order]
        which = ((weights.cumsum() - weights / 2) * bins / weights.sum()).astype(int)
        which = np.unique(which, return_inverse=True)[1]
        totals = np.bincount(which, weights)

        def mean(values: Array) -> Array:
            return np.bincount(which, weights * values) / totals

        observed, predicted = mean(y), mean(self.means[0][order])
        if self.base.censored:  # events are set against those that equal hazards would bring
            usual = mean(self.base.expected(self.rows, 0 * self.eta, self.auxiliary)[0][order])
            found = {
                "predicted": predicted,
                "observed": observed,
                "se": (predicted / totals) ** 0.5,
            }
            return {name: ratio(values, usual) for name, values in found.items()}
        one_copy = 1 if self.rows.weights is None else self.rows.weights[order]
        se = np.sqrt(mean(one_copy * (y - observed[which]) ** 2) / totals)
        return {"predicted": predicted, "observed": observed, "se": se}
