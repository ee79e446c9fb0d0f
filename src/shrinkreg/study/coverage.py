"""How often the intervals that `sr.fit` would report hold the truth."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import read_design
from shrinkreg.engine import Prepared, Solution, prepare, shrink
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval
from shrinkreg.model.families import family_of
from shrinkreg.model.families.family import Family
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit

INTERVALS: dict[str, Callable[[Solution, float], Interval]] = {
    "default": intervals.default_interval,
    "posterior": intervals.posterior_interval,
    "wald": intervals.wald_interval,
}


class Coverage:
    """For one batch, whose estimators share their base's own intervals."""

    def __init__(self, interval: str, level: float, truth: Array, first: int) -> None:
        self.interval, self.level, self.truth, self.first = interval, level, truth, first
        self._own: dict[object, Interval] = {}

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
        has_own = type(family_of(prepared.base)).inference is not Family.inference
        if self.interval != "default" or not has_own or where.exact or where.stochastic:
            return INTERVALS[self.interval](solution, self.level)
        if (model := (prepared.base, where.intercept == "none")) not in self._own:
            self._own[model] = _own_intervals(prepared, self.level)
        own, wald = self._own[model], intervals.base_normal(prepared).interval(self.level)
        return intervals.default_interval(
            solution, self.level, own.where(~np.isnan(own.lower), wald)
        )


def _own_intervals(prepared: Prepared, level: float) -> Interval:
    """Such as profile-likelihood ones, which have no batched form. NaN where there are none."""
    rows, where = prepared.rows.in_memory("Coverage"), prepared.coordinates
    unshrunk = Method.of("none", {"base": prepared.base, "intercept": where.intercept})
    limits = np.full((2, len(rows.y), 1 + rows.width), np.nan)
    for member, y in enumerate(rows.y):
        design = read_design(rows.matrix, y)
        solution = shrink(prepare(design.rows, prepared.base, where), unshrunk)
        if found := Fit(design, unshrunk, solution).own_inference(level):
            limits[:, member] = found.lower, found.upper
    return Interval(*limits)
