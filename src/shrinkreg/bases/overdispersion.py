"""Whether a response varies more than a model without a dispersion of its own allows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.result import BaseFit
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import RowSource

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
