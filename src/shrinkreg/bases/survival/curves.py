"""Survival curves: Kaplan and Meier's, and the baseline from which a Cox fit predicts any row's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.bases.query import Query, Reach
from shrinkreg.bases.survival.risk_sets import SAME_TIME, RiskSets, time_ranks
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.errors import SpecificationError

POOLED = 5  # the fewest events whose risk sets' means are saved as one
MOST_KNOTS = 100
LARGEST_LOG = 340  # of a step in the hazard, whose square must not overflow


def kaplan_meier(rows: Rows) -> tuple[Array, Array]:
    """The distinct times, and the share who survive each."""
    order, ranks = time_ranks(rows.y)
    weights = np.ones(len(rows)) if rows.total_weights is None else rows.total_weights[order]
    died = np.bincount(ranks, weights * rows.extra["status"][order])
    at_risk = np.bincount(ranks, weights)[::-1].cumsum()[::-1]
    return rows.y[order][np.diff(ranks, prepend=-1) > 0], np.cumprod(1 - ratio(died, at_risk))


class BaselineHazard(NamedTuple):
    """Breslow's cumulative hazard, with Efron's correction if the fit has it, of the average row.
    The first three arrays begin before the first event, and then have a place for each time of one.
    """

    times: Array
    hazard: Array
    variance: Array  # of `hazard`, were the slopes known
    knots: Array  # some values of `hazard`
    moments: Array  # (knots × p,) how fast it falls there as each slope rises
    means: Array  # (p,) the average row
    average: Array  # (1,) its linear predictor
    end: Array  # (1,) the longest time for which any row was followed

    @staticmethod
    def of(rows: Rows, sets: RiskSets, eta: Array) -> BaselineHazard:
        hazards, average = sets.at(eta[None]), np.average(eta, weights=sets.weights[0])
        shift = sets.of_terms(eta - hazards.eta)[0]
        with np.errstate(divide="ignore"):
            logs = np.log(hazards.steps[0]) + average - shift
        steps = np.exp(np.minimum(logs, LARGEST_LOG))
        times, shares = sets.of_terms(rows.y[None])[0], sets.shares[0]
        last = np.diff(sets.at_risk[0], append=0) != 0  # of the terms of tied events

        def cumulative(values: Array) -> Array:
            return np.insert(values.cumsum(axis=0)[last], 0, 0, axis=0)

        moments = cumulative(hazards.means(rows.matrix)[:, 0].T * steps[:, None])
        return BaselineHazard(
            np.r_[-1, times[last]],
            hazard := cumulative(steps),
            cumulative(ratio(steps**2, shares)),
            hazard,
            moments.ravel(),
            np.average(rows.matrix, axis=0, weights=sets.weights[0]),
            np.array([average]),
            rows.y.max(keepdims=True),
        )

    def pooled(self) -> BaselineHazard:
        """With few knots. Two neighbouring risk sets' means would give away the row that left."""
        events = np.r_[0, ratio(np.diff(self.hazard) ** 2, np.diff(self.variance)).cumsum()].round()
        least, kept = max(POOLED, events[-1] / MOST_KNOTS), [0]
        while (goal := events[kept[-1]] + least) <= events[-1]:
            kept.append(int(events.searchsorted(goal)))
        kept = [0, *kept[1:-1], len(events) - 1]  # the last few join those before them
        return self._replace(knots=self.knots[kept], moments=self._moments[kept].ravel())

    def predict(self, query: Query) -> dict[str, Array]:
        """The hazard relative to the average row's, the median time, or survival at the `times`."""
        x, eta, reach = query.rows.matrix, query.eta, query.reach if query.interval else None
        if (query.times is None) == (query.scale == "survival"):
            raise SpecificationError(
                'scale="survival" and times= go together, as in times=[365, 730].'
            )
        if query.times is None:
            if query.scale == "median":
                found = self.median(x, eta, reach)
            else:
                shifts = reach(x - self.means, np.zeros(len(x))) if reach else ()
                found = np.exp([eta - self.average + shift for shift in (0, *shifts)])
            return dict(zip(("prediction", "lower", "upper"), found, strict=False))
        if (late := query.times.max()) > self.end[0] * (1 + SAME_TIME):
            raise SpecificationError(
                f"No row was followed beyond {self.end[0]:.10g}, so the data say nothing of "
                f"survival to {late:.10g}. Give earlier times, in the units of the response."
            )
        columns: dict[str, Array] = {}
        for time in query.times:
            place = self.times.searchsorted(time * (1 + SAME_TIME), "right") - 1
            found = self.survival(x, eta, np.full(len(x), place), reach)
            names = (f"S({time:.10g}){part}" for part in ("", " lower", " upper"))
            columns.update(zip(names, found, strict=False))
        return columns

    @np.errstate(divide="ignore", over="ignore")
    def survival(self, x: Array, eta: Array, places: Array, reach: Reach | None = None) -> Array:
        """Each row's at its place among the times: (1, n), or with limits (3, n). Those are found
        for the log of the cumulative hazard, and so stay between 0 and 1."""
        hazard, shifts = self.hazard[places], np.zeros((1, len(eta)))
        if reach:
            noise = ratio(np.sqrt(self.variance[places]), hazard)
            below, above = reach(x - self._centres(hazard), noise)
            shifts = np.array([shifts[0], above, below])
        return np.exp(-np.exp(np.log(hazard) + eta - self.average + shifts))

    def median(self, x: Array, eta: Array, reach: Reach | None = None) -> Array:
        """The times at which those curves fall to a half; infinite if that is after the end."""

        def crossing(curve: int) -> Array:
            before, after = np.zeros(len(eta), int), np.full(len(eta), len(self.times))
            while (after - before > 1).any():
                middle = (before + after) // 2
                fallen = self.survival(x, eta, middle, reach if curve else None)[curve] <= 0.5
                before, after = np.where(fallen, before, middle), np.where(fallen, middle, after)
            return np.where(np.isnan(eta), np.nan, np.r_[self.times, np.inf][after])

        return np.array([crossing(curve) for curve in range(3 if reach else 1)])

    @property
    def _moments(self) -> Array:
        return self.moments.reshape(len(self.knots), len(self.moments) // len(self.knots))

    def _centres(self, hazard: Array) -> Array:
        """(n, p): the row whose hazard so far does not move with the slopes."""
        position = np.interp(hazard, self.knots, np.arange(len(self.knots)))
        before, after = (self._moments[end(position).astype(int)] for end in (np.floor, np.ceil))
        return ratio(before + (after - before) * (position % 1)[:, None], hazard[:, None])
