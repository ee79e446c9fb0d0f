"""Whether a response varies more than a model without a dispersion of its own allows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Distribution, Quantiles, predictive_counts
from shrinkreg.bases.result import BaseFit
from shrinkreg.core.arrays import Array, add_each, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import Rows, RowSource

LEAST_RATIO = 1.5  # from here, the model's own intervals are 18% too short
LEVEL = 0.001


class Overdispersion(NamedTuple):
    """Pearson's χ² test, of one fit or a batch. Sampling weights leave it fewer `df`."""

    ratio: Array  # χ² over the residual degrees of freedom, or 0 without any
    df: Array

    @staticmethod
    def of(base: Base, rows: RowSource, fit: BaseFit, problem: Canonical) -> Overdispersion | None:
        """None unless the model fixes the variance, and the rows could show a larger one. A single
        0 or 1 has no variance but that which its mean gives it."""
        distribution = base.distribution
        single = distribution.support.binary and not rows.has_trials
        if distribution.has_dispersion or single or not fit.pearson_share.any():
            return None
        nu = np.maximum(problem.nu, 0)
        return Overdispersion(ratio(problem.rss, nu), nu * fit.pearson_share / fit.inflation)

    @property
    def p(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.ratio * self.df))

    @property
    def found(self) -> bool:
        """Whether it is both large and sure enough to tell the user of."""
        return bool(self.ratio >= LEAST_RATIO and self.p < LEVEL)


class Surplus(NamedTuple):
    """Counts that vary 1 + level + growth × μ times as much as their model allows. The first alone
    is the quasi-Poisson variance, and the second alone the negative binomial."""

    level: float
    growth: float

    @staticmethod
    def of(base: Base, rows: RowSource, fit: BaseFit, problem: Canonical) -> Surplus | None:
        """The two add up to Pearson's dispersion, and share it as the residuals grow with log μ."""
        test, distribution = Overdispersion.of(base, rows, fit, problem), base.distribution
        if test is None or test.ratio <= 1 or rows.has_trials or not distribution.support.whole:
            return None
        if base.joint:  # which has a way of its own to predict
            return None
        coef, excess = problem.coef(1.0), float(test.ratio) - 1

        def moments(block: Rows) -> tuple:
            mean = np.maximum(base.mean(block.linear_predictor(coef)), 1e-100)
            weights = block.weights_or_ones
            values = np.stack(
                [1 + 0 * mean, mean, (block.y - mean) ** 2 / distribution.variance(mean)]
            )
            return values @ weights, values @ (weights * np.log(mean))

        plain, by_log = rows.reduce(moments, add_each)
        _, mean, pearson = plain / plain[0]
        _, rise, pearson_rise = by_log - plain * by_log[0] / plain[0]
        slope = ratio(pearson_rise * test.ratio, rise * pearson * (rise > 1e-9 * plain[1]))
        share = float(np.clip(slope * mean / excess, 0, 1))
        return Surplus(excess * (1 - share), excess * share / float(mean))

    def predictive(self, distribution: Distribution, mean: Array, uncertainty: Array) -> Quantiles:
        """The negative binomial of that variance."""
        variance = distribution.variance(mean) * (1 + self.level + self.growth * mean)
        return predictive_counts(mean, uncertainty, np.maximum(variance / mean - 1, 0) / mean)
