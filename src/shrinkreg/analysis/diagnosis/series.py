"""Which rows follow which in time, and the test of whether their errors are correlated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shrinkreg.analysis.diagnosis.residuals import Subfit
from shrinkreg.bases.robust.scales import QUARTILE
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.periods import FIRST, lags_of
from shrinkreg.data import Design
from shrinkreg.data.chronology import candidates, columns_of, unit_column

MOST_ROWS_FOR_MOMENTS = 5_000  # beyond this, a few predictors hardly move the test's distribution
FEWEST_PAIRS = 5
JUMP = 4  # standard deviations of the steps from one residual to the next


@dataclass(frozen=True)
class Neighbours:
    """Pairs of rows, by position, of which the second comes next after the first."""

    earlier: Array
    later: Array
    in_time: bool  # and not only in the table
    options: Mapping[str, str]  # that `sr.fit` would need, to take the rows in this order

    @staticmethod
    def of(design: Design, taken_as_series: bool) -> Neighbours | None:
        """None where neighbours are alike by design: the copies of a row, or a cluster's rows."""
        rows = design.rows.in_memory("Checking the rows")
        if rows.copies is not None:
            return None
        later = np.flatnonzero(lags_of(rows) != FIRST)
        if taken_as_series or design.timeline is not None:
            return Neighbours(later - 1, later, in_time=True, options={})
        if found := next(_by_the_tables_times(design), None):
            return found
        return Neighbours(later - 1, later, False, {}) if design.groups is None else None

    @property
    def called(self) -> str:
        return "Successive periods" if self.in_time else "Neighbouring rows"

    def places(self, n: int) -> Array:
        """(n,) numbers that sort the rows by unit, and then in time."""
        places = np.zeros(n)
        places[self.earlier] = np.arange(len(self.earlier))
        places[self.later] = np.arange(len(self.later)) + 0.5
        return places

    def among(self, kept: Array) -> tuple[Array, Array]:
        both = kept[self.earlier] & kept[self.later]
        return self.earlier[both], self.later[both]


def _by_the_tables_times(design: Design) -> Iterator[Neighbours]:
    """For each column of times that tells the rows apart, alone or within units."""
    sample, chronology = design.origin.sample("Checking the rows"), design.chronology
    frame, fitted = sample.frame, sample.positions()
    found = candidates(frame, design.plan.response)
    for times in sorted(found, key=lambda times: -len(times.distinct)):
        options, units = {"time": times.name}, design.groups
        if units is None and times.repeats and (unit := unit_column(frame, times)):
            ((_, column),) = columns_of(frame, [unit])
            options["groups"], units = unit, column.values[fitted]
        when = np.full(frame.length, np.nan)
        when[times.rows] = times.values
        when, units = when[fitted], np.zeros(len(sample)) if units is None else units
        order = np.lexsort([when, units])
        steps = np.where(units[order][1:] == units[order][:-1], np.diff(when[order]), np.nan)
        # A single series in order needs nothing said.
        plain = chronology.times and chronology.times.name == times.name and not chronology.doubt
        plain = plain and design.groups is None and "groups" not in options
        if not (steps == 0).any() and (plain or times.name):
            yield Neighbours(
                order[:-1][steps > 0], order[1:][steps > 0], True, {} if plain else options
            )


def serial_correlation(fit: Subfit, neighbours: Neighbours) -> tuple[float, float, float]:
    """Durbin and Watson's test, two-sided, by a beta distribution with the same moments.

    Gives the statistic, the correlation that it implies, and the p-value. The correlation is
    measured from the statistic's own mean, which the dummies of a short panel move far from 2.
    """
    from scipy.special import betainc

    earlier, later = neighbours.among(fit.kept)
    n, pairs, errors = int(fit.kept.sum()), len(later), fit.residual * fit.kept
    if pairs < FEWEST_PAIRS:
        return np.nan, np.nan, np.nan
    steps = errors[later] - errors[earlier]
    statistic = dot(steps, steps) / dot(errors, errors)
    mean, variance = 2 * pairs / n, 4 * pairs / n**2
    if n <= max(MOST_ROWS_FOR_MOMENTS, 100 * fit.rows.width):
        mean, variance = _moments(fit.basis, earlier, later, float(fit.problem.nu))
    if variance < 1e-9:  # the predictors fix it, as in a panel of two periods with its dummies
        return np.nan, np.nan, np.nan
    size = mean * (4 - mean) / variance - 1
    below = betainc(size * mean / 4, size * (1 - mean / 4), statistic / 4)
    rho, p = max(float(1 - statistic / mean), -1), 2 * min(below, 1 - below)
    return float(statistic * (n - 1) / pairs), float(rho), float(p)


def _moments(basis: Array, earlier: Array, later: Array, nu: float) -> tuple[float, float]:
    """The statistic's mean and variance under independent normal errors, for these predictors."""
    first, second = basis[later] - basis[earlier], np.zeros_like(basis)
    second[later] = first
    second[earlier] -= first
    pairs, triples = len(later), np.isin(later, earlier).sum()
    trace = 2 * pairs - np.sum(first**2)
    squared = 4 * pairs + 2 * triples - 2 * np.sum(second**2) + np.sum((first.T @ first) ** 2)
    mean = trace / nu
    return mean, 2 * (squared - trace * mean) / (nu * (nu + 2))


def has_jump(fit: Subfit, neighbours: Neighbours) -> bool:
    """Whether the residuals leap to or from any row that the fit leaves out."""
    earlier, later = neighbours.earlier, neighbours.later
    steps = np.abs(fit.residual[later] - fit.residual[earlier])
    at_outlier = ~(fit.kept[earlier] & fit.kept[later])
    return bool((steps[at_outlier] > JUMP * np.median(steps) / QUARTILE).any())
