"""How a new observation scatters about its mean: what a prediction interval adds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import linear_predictor
from shrinkreg.inference.normal import Interval, critical, tail

Law = Literal["normal", "binomial", "poisson", "negbin", "gamma"]


@dataclass(frozen=True)
class Outcome:
    law: Law
    dispersion: float = 0.0  # normal: the variance; negbin: 1 / θ; gamma: 1 / shape
    log_variance: Array | None = None  # (1 + p,) normal: the variance times exp([1, x] @ this)

    def spread(self, rows: Rows, mean: Array) -> Array:
        """Each row's standard deviation under the model, given its mean."""
        if self.log_variance is not None:
            logs = linear_predictor(replace(rows, offset=None), self.log_variance)
            variance = self.dispersion * np.exp(logs)
        elif self.law == "normal":
            variance = np.full(len(rows), self.dispersion)
        elif self.law == "binomial":
            variance = mean * (1 - mean)
        elif self.law == "gamma":
            variance = self.dispersion * mean**2
        else:
            variance = mean + self.dispersion * mean**2
        return np.sqrt(variance if rows.weights is None else variance / rows.weights)

    @np.errstate(all="ignore")
    def about(self, link: Interval, level: float, weights: Array) -> Interval:
        """Limits for a count or a gamma outcome, from those for the log of its mean.

        The mean's uncertainty is taken to be gamma, as it is exactly for a sample without
        predictors. A count is then negative binomial, and a gamma outcome F. Far from the data
        that understates the tails, so the limits take in those of the mean.
        """
        from scipy import stats

        mean = np.exp((link.lower + link.upper) / 2)
        se = (link.upper - link.lower) / (2 * critical(level, np.inf))
        variance = np.maximum(se**2, 1e-12)
        low, high = np.exp(link)
        if self.law == "gamma":
            law = stats.f(2 * weights / self.dispersion, 2 / variance, scale=mean)
        else:
            size = 1 / (self.dispersion + (1 + self.dispersion) / (1 / variance + 0.5))
            law = stats.nbinom(size, size / (size + mean * (1 + variance / 2)))
            low, high = np.ceil(low), np.floor(high)
        return Interval(np.fmin(law.ppf(tail(level)), low), np.fmax(law.isf(tail(level)), high))
