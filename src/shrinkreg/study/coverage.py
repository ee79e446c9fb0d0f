"""How often the intervals that `sr.fit` would report hold the truth."""

from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.engine import Solution
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval

INTERVALS: dict[str, Callable[[Solution, float], Interval]] = {
    "default": intervals.default_interval,
    "posterior": intervals.posterior_interval,
    "wald": intervals.wald_interval,
}


class Coverage:
    """For one batch, whose estimators share their base's own intervals."""

    def __init__(self, interval: str, level: float, truth: Array, first: int) -> None:
        self.interval, self.level, self.truth, self.first = interval, level, truth, first
        self._of_bases: dict[object, Interval] = {}

    @np.errstate(invalid="ignore")
    def scores(self, solution: Solution, ok: Array) -> dict[str, Array]:
        """Means over the coefficients, with zeros where the estimator failed."""
        lower, upper, truth = (a[..., self.first :] for a in (*self._limits(solution), self.truth))
        known = (~np.isnan(lower)).sum(axis=-1)  # a constant column has no interval
        return {
            "coverage": np.where(ok, ((lower <= truth) & (truth <= upper)).sum(axis=-1) / known, 0),
            "width": np.where(ok, np.nansum(upper - lower, axis=-1) / known, 0),
        }

    def _limits(self, solution: Solution) -> Interval:
        prepared = solution.prepared
        where = prepared.coordinates
        restricted = where.exact or where.stochastic
        if self.interval != "default" or restricted or not prepared.base.has_own_intervals:
            return INTERVALS[self.interval](solution, self.level)
        # A base's own intervals are slow, and the same for every estimator that shares its fit.
        if (model := (prepared.base, where.intercept == "none")) not in self._of_bases:
            self._of_bases[model] = intervals.base_interval(prepared, self.level)
        return intervals.default_interval(solution, self.level, self._of_bases[model])
