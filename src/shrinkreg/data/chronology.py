"""Without `time=`: what a table's own years and dates say about the order of its rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.clock import Clock, read_times
from shrinkreg.data.columns import DataColumn, as_column
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError, counted

# A name only lowers the evidence that is asked of the values.
TIME_NAME = re.compile(
    r"(fiscal|calendar)?.?(t|yr|qtr|(year|date|time|period|quarter|month|week|day|wave)s?)", re.I
)
SEASON_NAME = re.compile(r"(jan|feb|mon|q1|spring|summer).*", re.I)
YEARS = (1500, 2200)
SEASONS = (2, 4, 7, 12, 13, 24, 31, 48, 52, 53, 96, 365, 366)  # in a year, month, week or day
NO_SEASON = re.compile(r"t|yr|.*(year|wave)s?", re.I)
FEWEST_ROWS = 8  # in fewer, a measurement could pass for years
HOLIDAYS = 0.06  # the share of working days that may be missing without a word


@dataclass(frozen=True)
class Chronology:
    """The sentences lack their start: "The rows are taken as a series, but ..."."""

    times: TimeColumn | None = None  # the one that shows the rows to be in order
    disorder: str | None = None  # why they are plainly not
    doubt: str | None = None  # why they may not be one unbroken series


class TimeColumn(NamedTuple):
    """What is kept of `Times`: none of its values, since the model may not use them."""

    name: str
    title: str
    clock: Clock
    remedy: str


@dataclass(frozen=True)
class Times:
    """A column, or a level of the index, that seems to hold times."""

    name: str  # empty for an index that has none
    values: Array  # those that are not missing
    rows: Array  # their positions
    writing: str

    @property
    def title(self) -> str:
        return f"'{self.name}'" if self.name else "the index"

    @property
    def option(self) -> str:
        return f'time="{self.name}"' if self.name else "time=frame.index"

    @cached_property
    def steps(self) -> Array:
        return np.diff(self.values)

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.values)

    @cached_property
    def clock(self) -> Clock:
        return Clock.of(self.distinct, self.writing)

    @cached_property
    def missing(self) -> int:
        """The periods that have no row."""
        return int((self.clock.periods(np.diff(self.clock.ticks(self.distinct))) - 1).sum())

    @property
    def repeats(self) -> bool:
        return len(self.distinct) < len(self.values)

    @property
    def only_counts(self) -> bool:
        """Numbers such as 1, 2, 3 may start again in one series, as months and hours do."""
        return self.writing == "number" and not YEARS[0] <= self.distinct[0] <= YEARS[1]

    @property
    def may_be_seasons(self) -> bool:
        return (
            self.only_counts
            and len(self.distinct) in SEASONS
            and not NO_SEASON.fullmatch(self.name)
        )


def examine(frame: Frame, response: object) -> Chronology:
    """One column in order is enough, since another may record something else."""
    found = sorted(candidates(frame, response), key=lambda times: -len(times.distinct))
    for times in found:
        fine_enough = 2 * len(times.distinct) >= len(found[0].distinct) or found[0].only_counts
        if (times.steps >= 0).all() and fine_enough and not (times.repeats and times.only_counts):
            return _in_order(frame, times)
    for times in found:
        wraps_once = times.only_counts and (times.steps < 0).sum() == 1
        if not (times.only_counts and times.repeats) and not wraps_once:
            return Chronology(disorder=_disorder(frame, times))
    for times in found:
        if times.repeats and (unit := unit_column(frame, times)):
            if times.may_be_seasons or (times.steps >= 0).all():
                return Chronology(doubt=_panel(times, unit))
            return Chronology(disorder=_disorder(frame, times))
    return Chronology(doubt=_skipped_labels(frame))


def _in_order(frame: Frame, times: Times) -> Chronology:
    if times.repeats and (unit := unit_column(frame, times)):
        return Chronology(doubt=_panel(times, unit))
    kept = TimeColumn(times.name, times.title, times.clock, _remedy(times))
    if not times.clock.even:
        problem = f"the steps of {times.title} are uneven"
    elif times.missing > HOLIDAYS * len(times.distinct) * times.clock.calendar.isdigit():
        problem = f"{times.title} skips {counted(times.missing, 'period')}"
    else:
        return Chronology(kept)
    return Chronology(kept, doubt=f"{problem}. {_remedy(times)}")


def _disorder(frame: Frame, times: Times) -> str:
    problem = "runs backward"
    if (times.steps > 0).any():
        problem = f"goes back in time at row {frame.index[times.rows[1:][times.steps < 0][0]]}"
    if times.repeats and (unit := unit_column(frame, times)):
        return f"{times.title} {problem}, and {_panel(times, unit)}"
    return f"{times.title} {problem}. {_remedy(times)}"


def _remedy(times: Times) -> str:
    if times.repeats:
        return (
            "Give time= a column with each row's own time; or, for a panel, give "
            f"{times.option} and name its units with groups=."
        )
    return f"Give {times.option}, which puts the rows in order and allows for gaps."


def _panel(times: Times, unit: str) -> str:
    return (
        f"each value of {times.title} recurs for each '{unit}', as in a panel. If it is one, give "
        f'{times.option} and groups="{unit}", so that each unit starts afresh.'
    )


def _skipped_labels(frame: Frame) -> str | None:
    """A sign that rows were taken out before the data got here."""
    index = frame.labels
    if frame.table or getattr(getattr(index, "dtype", None), "kind", None) != "i" or len(index) < 3:
        return None
    steps = np.diff(index)
    if not 0 < steps.min() < steps.max():
        return None
    at = int(np.argmax(steps > steps.min()))
    return (
        f"the row labels skip from {index[at]} to {index[at + 1]}. If periods are missing there, "
        "give time=frame.index."
    )


def columns_of(frame: Frame, names: Any = None) -> Iterator[tuple[str, DataColumn]]:
    """The levels of the index and the columns, or those of these `names`, that can be read."""
    index = frame.labels
    for level, name in enumerate(getattr(index, "names", ()) if frame.table is None else ()):
        name = "" if name is None else str(name)
        if name not in frame.position and (names is None or name in names):
            with suppress(DataError):
                yield name, as_column(name, index.get_level_values(level).to_series())
    for name in frame.names:
        if names is None or name in names:
            with suppress(DataError):
                yield name, frame[name]


def candidates(frame: Frame, response: object) -> Iterator[Times]:
    for name, column in columns_of(frame):
        named = bool(TIME_NAME.fullmatch(name))
        if name == response or not (named or _may_start_times(column)):
            continue
        if (read := read_times(column)) is None:
            continue
        rows = np.flatnonzero(np.isfinite(read[0]))
        times = Times(name, read[0][rows], rows, read[1])
        if len(rows) >= 0.8 * frame.length and times.steps.any() and _are_times(times, named):
            yield times


def _may_start_times(column: DataColumn) -> bool:
    """A quick sifting of measurements, by the first row."""
    return column.kind != "number" or not any(column.values[:1] < YEARS[0])


def _are_times(times: Times, named: bool) -> bool:
    """Dates are. Numbers must fill most of an even grid, as measurements seldom do."""
    if times.writing == "date":
        return True
    years = not times.only_counts and (times.writing != "number" or times.distinct[-1] <= YEARS[1])
    if named and years:
        return times.clock.even or bool((times.steps > 0).all())
    if not ((named or years) and len(times.values) >= FEWEST_ROWS and times.clock.even):
        return False
    counts = np.unique(times.values, return_counts=True)[1]
    balanced = np.bincount(counts).max() >= 0.6 * len(counts) and len(counts) >= 5
    return times.missing <= len(counts) and bool(named or balanced)


def unit_column(frame: Frame, times: Times) -> str | None:
    """One that tells apart the rows of each time, and is no month, hour or finer time."""
    time_codes, counts = np.unique(times.values, return_inverse=True, return_counts=True)[1:]
    busiest = times.rows[time_codes == counts.argmax()]
    most = int(min(1.5 * len(busiest), len(time_codes) / 2))  # units
    for name, column in columns_of(frame):
        if not name or name == times.name or TIME_NAME.fullmatch(name) or column.kind == "date":
            continue
        # A few rows rule out most columns, without a sort of them all.
        values = column.values[:]
        first = values[times.rows[: 2 * most]]
        if len(np.unique(first)) > most or len(np.unique(values[busiest])) < len(busiest):
            continue
        levels, codes = np.unique(values[times.rows], return_inverse=True)
        if len(levels) > most or len(np.unique(time_codes * len(levels) + codes)) < len(codes):
            continue
        # The days of a series of hours follow one another, as the units of a panel do not.
        rising = not column.labelled and (np.diff(codes) >= 0).all()
        if (times.steps >= 0).all() and _are_seasons(column, levels):
            continue
        if not (times.may_be_seasons and rising):
            return name
    return None


def _are_seasons(column: DataColumn, levels: Array) -> bool:
    if column.labelled:
        return any(map(SEASON_NAME.fullmatch, column.levels)) and len(levels) in SEASONS
    return len(levels) in SEASONS and levels[0] in (0, 1)
