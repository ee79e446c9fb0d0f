"""What `time=` and `groups=` say of a table: each row's period and unit, and so their order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.clock import DATES, Clock, read_times, with_date_order
from shrinkreg.data.columns import is_a
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError, listing
from shrinkreg.notice import Notice, note

LABELS = ("groups", "time")  # these roles name rows, so their columns are not read as numbers
MOST_PERIODS = 1e12  # beyond, a double no longer tells their fractions apart
LARGEST = 1e100


@dataclass(frozen=True)
class Timeline:
    """The arrays cover the whole table, since a row that is not fitted still has its place."""

    columns: Mapping[str, str]  # the names that were given as "time" and "groups", if names were
    clock: Clock
    ticks: Array  # NaN where the time or the unit is missing
    periods: Array  # likewise; 0 is the earliest
    units: Array  # a code for each row; all 0 in a single series

    @staticmethod
    def of(
        frame: Frame,
        kept_as: Mapping[str, str],
        given: Mapping[str, Any],
        clock: Clock | None = None,
    ) -> Timeline:
        """For each role, its column in the frame and what the user passed. New rows are put on
        the `clock` of the fitted ones."""
        time, groups = kept_as["time"], kept_as.get("groups")
        columns = {role: given[role] for role in LABELS if isinstance(given.get(role), str)}
        times, writing = times_in(frame, time, clock.writing if clock else None)
        units, placed = np.zeros(frame.length, int), np.isfinite(times)
        if np.abs(times[placed]).max(initial=0) > LARGEST:
            raise DataError(f"The times in '{time}' pass {LARGEST:g}. Correct the farthest.")
        if groups is not None:
            units = np.unique(frame[groups].values[:], return_inverse=True)[1]
            placed &= ~frame[groups].missing()
        if not placed.any():
            raise DataError(f"No row has a time in '{time}'{' and a group' * bool(groups)}.")
        order, follows = in_order(np.where(placed, times, np.nan), units)
        clock = clock or Clock.of(times[order], writing, follows)
        ticks = np.full(frame.length, np.nan)
        ticks[order] = clock.ticks(times[order])
        line = Timeline.on(clock, ticks, units, columns)
        if line.periods[order].max() > MOST_PERIODS:
            raise DataError(
                f"The times in '{time}' span more than {MOST_PERIODS:.0e} steps of {clock.period}. "
                "Correct the farthest, or make it missing."
            )
        return line

    @staticmethod
    def on(clock: Clock, ticks: Array, units: Array, columns: Mapping[str, str]) -> Timeline:
        order, follows = in_order(ticks, units)
        periods = np.full(len(ticks), np.nan)
        periods[order] = _counted(ticks[order], follows, clock)
        return Timeline(columns, clock, ticks, periods, units)

    @property
    def name(self) -> str:
        return self.columns.get("time", "time")

    def notice(self, outside_dot: bool) -> Notice:
        within = " within each group" if self.units.any() else ""
        steps = "in periods of" if self.clock.even else "at uneven steps, whose median is"
        text = f"The rows are in the order of '{self.name}'{within}, {steps} {self.clock.period}."
        if outside_dot and "time" in self.columns:
            text += " It is not among the predictors: name it in the formula to fit a trend."
        return note("time", text)

    def sort(self, sample: RowSample) -> RowSample:
        """By unit, and then from the earliest to the latest."""
        rows = np.arange(sample.frame.length)[sample.positions()]
        order = np.lexsort([self.periods[rows], self.units[rows]])
        if (np.diff(order) < 0).any():
            sample = replace(sample, keep=(rows := rows[order]))
        repeats = (np.diff(self.periods[rows]) < 1e-9) & (np.diff(self.units[rows]) == 0)
        if repeats.any():
            first = rows[repeats.argmax()]
            same = np.abs(self.periods[rows] - self.periods[first]) < 1e-9
            panel = self.units.any()
            raise sample.refusal(
                same & (self.units[rows] == self.units[first]),
                f"'{self.name}' has the same value{' within a group' * int(panel)}",
                "A series has one row for each time: give a finer time, or combine the rows"
                + ("." if panel else ". For a panel, name its units with groups=."),
            )
        return sample


def in_order(times: Array, units: Array) -> tuple[Array, Array]:
    """The rows that have a time, by unit and then by time; and the steps that stay in one unit."""
    order = np.flatnonzero(np.isfinite(times))
    order = order[np.lexsort([times[order], units[order]])]
    return order, np.diff(units[order]) == 0


def from_index(frame: Frame, given: Any) -> Any:
    """An index, or the name of a level of the frame's, as a vector. Anything else is unchanged."""
    levels = getattr(frame.labels, "names", ())
    if isinstance(given, str) and given not in frame.position and given in levels:
        given = frame.labels.get_level_values(given)
    names = isinstance(given, list | tuple) and 0 < len(given) < frame.length
    if names and all(isinstance(name, str) and name in frame.position for name in given):
        raise DataError(
            f"time= and groups= each take one column, so combine {listing(given)} in a new one. "
            "For a year and a month, that could be 12 * year + month."
        )
    if is_a(given, "pandas", "Index") and len(given) == frame.length:
        return given.to_series(index=frame.index)
    return given


def times_in(frame: Frame, name: str, writing: str | None = None) -> tuple[Array, str]:
    """`writing` is that of the fitted rows, if these are new ones."""
    column = frame[name]
    if writing in DATES and frame.table:
        writing = frame.table.options.date_order or writing
    if (found := read_times(column, writing, name)) is not None:
        return found[0], with_date_order(frame, name, found[1])
    if writing is not None:
        example = {"number": "plain numbers", **dict.fromkeys(DATES, "dates")}.get(writing)
        raise DataError(
            f"The times in '{name}' must be written as they were in the fit: "
            f"{example or f'in {writing}'}."
        )
    odd = (
        x
        for x in column.levels
        if read_times(column._replace(values=np.zeros(1, int), levels=(x,))) is None
    )
    shown = next(odd, column.levels[0]) if column.labelled else "True"
    raise DataError(
        f"Cannot read '{shown}' in '{name}' as a time. Give numbers, dates, or text that is all of "
        "one kind, such as 2000-01-31, 2000-01, Jan 2000 or 2000Q1."
    )


def _counted(ticks: Array, follows: Array, clock: Clock) -> Array:
    """Each step is rounded by itself, so that the error in its length does not build up."""
    starts = np.r_[True, ~follows]
    passed = np.r_[0, np.cumsum(clock.periods(np.diff(ticks)) * follows)]
    origins = clock.periods(ticks[starts] - ticks.min()) - passed[starts]
    return passed + origins[np.cumsum(starts) - 1]
