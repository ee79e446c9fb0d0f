"""Without `time=`: what a table's own years and dates say about the order of its rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.clock import COUNTED, DATES, YEARS, Clock, read_times, with_date_order
from shrinkreg.data.columns import DataColumn, as_column
from shrinkreg.data.date_parts import (
    PARTS,
    WHOLE_DATES,
    as_dates,
    first_out_of_turn,
    part_named,
    read_part,
)
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError, counted, listing, row_name

# A name only lowers the evidence that is asked of the values.
CALENDAR = "year|yr|quarter|qtr|month|week|day|date"
TIME_NAME = re.compile(rf"t|(fiscal|calendar)?.?({CALENDAR}|time|period|wave)s?", re.I)
# These count as times only where they start again for each unit.
UNIT_TIME_NAME = re.compile(r"age|(visit|occasion|hour|minute)s?", re.I)
UNIT_NAME = re.compile(
    r"(.*[\W_])?id|(subj(ect)?|patient|person|firm|company|store|country|state|unit).?(id|no)?",
    re.I,
)
# Of a longer time, within which a shorter one starts again in a single series.
LONGER_NAME = re.compile(rf".*({CALENDAR}|season).*|doy|dow", re.I)
SEASON_NAME = re.compile(r"(jan|feb|mon|q1|spring|summer).*", re.I)
# How many there are in a year, month, week or day, by the name of their column.
CYCLES = {
    "quarter|qtr": (4,),
    "month": (12,),
    "week": (4, 5, 52, 53),
    "day": (5, 6, 7, 28, 29, 30, 31, 365, 366),
    "time|hour": (24, 48, 96, 144, 288),
    "minute": (60,),
    "period": (2, 4, 12, 13, 24, 48, 96),
}
SEASONS = (2, 4, 7, 12, 13, 24, 31, 48, 52, 53, 96, 365, 366)  # under any name
MOSTLY = 0.9  # a rule that holds for this share of the rows is no accident
FEWEST_ROWS = 8  # in fewer, a measurement could pass for years
HOLIDAYS = 0.06  # the share of working days that may be missing without a word


@dataclass(frozen=True)
class Chronology:
    """The sentences lack their start: "The rows are taken as a series, but ..."."""

    times: TimeColumn | None = None  # the one that shows the rows to be in order
    disorder: str | None = None  # why they are plainly not
    doubt: str | None = None  # why they may not be one unbroken series


class TimeColumn(NamedTuple):
    """What is kept of `Times`: only the last of its values, since the model may not use them."""

    name: str
    columns: Mapping[str, str]  # as `ticks_in` takes them
    title: str
    clock: Clock
    remedy: str
    last: float | None  # the tick of the last row fitted, if its date can place new rows


@dataclass(frozen=True)
class Times:
    """A column, or a level of the index, that seems to hold times."""

    name: str  # empty for an index that has none
    values: Array  # those that are not missing
    rows: Array  # their positions
    writing: str
    parts: Mapping[str, str] = field(default_factory=dict)  # the columns, if there are several

    @property
    def title(self) -> str:
        if self.parts:
            return f"the date in {listing([*self.parts.values()])}"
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
    def grid(self) -> Clock:
        return Clock.grid(self.distinct, self.writing)

    @cached_property
    def missing(self) -> int:
        """The periods that have no row."""
        return int((self.grid.periods(np.diff(self.grid.ticks(self.distinct))) - 1).sum())

    @property
    def repeats(self) -> bool:
        return len(self.distinct) < len(self.values)

    @property
    def only_counts(self) -> bool:
        """Numbers such as 1, 2, 3 may start again in one series, as months and hours do."""
        return self.writing == "number" and not YEARS[0] <= self.distinct[0] <= YEARS[1]

    @property
    def dated(self) -> bool:
        """Years or dates."""
        return not self.only_counts and (self.writing != "number" or self.distinct[-1] <= YEARS[1])

    @property
    def may_be_seasons(self) -> bool:
        cycles = (n for name, n in CYCLES.items() if re.search(name, self.name, re.I))
        return self.only_counts and self.repeats and len(self.distinct) in next(cycles, ())


def examine(frame: Frame, response: object, trailing: int = 0) -> Chronology:
    """One column in order is enough, since another may record something else.

    The last `trailing` rows are not fitted.
    """
    found = sorted(candidates(frame, response), key=lambda times: -len(times.distinct))
    ordered = next((times for times in found if _shows_order(times, found[0])), None)
    if ordered and not ordered.repeats:
        return _in_order(frame, ordered, trailing)
    if ordered and (unit := unit_column(frame, ordered)):
        return Chronology(doubt=_panel(ordered, unit))
    for times in [] if ordered else found:
        wraps_once = times.only_counts and (times.steps < 0).sum() == 1
        if not (times.only_counts and times.repeats) and not wraps_once:
            return Chronology(disorder=_disorder(frame, times))

    # What is left may start again and again: for each unit, or within a longer time.
    parts = _parts(frame, response, ordered)
    problem = _disorder_within(frame, parts)
    if (problem or not parts) and (problem := _stacked(frame, response) or problem):
        return Chronology(disorder=problem)
    if ordered:
        return _in_order(frame, _joined(parts, ordered) or ordered, trailing)
    for times in [] if parts else found:
        if times.repeats and not _cycles(frame, times) and (unit := unit_column(frame, times)):
            if (times.may_be_seasons and not UNIT_NAME.fullmatch(unit)) or (times.steps >= 0).all():
                return Chronology(doubt=_panel(times, unit))
            return Chronology(disorder=_disorder(frame, times))
    return Chronology(doubt=_skipped_labels(frame))


def _shows_order(times: Times, finest: Times) -> bool:
    fine_enough = 2 * len(times.distinct) >= len(finest.distinct) or finest.only_counts
    rising = bool((times.steps >= 0).all())
    return fine_enough and rising and not (times.repeats and times.only_counts)


def _in_order(frame: Frame, times: Times, trailing: int) -> Chronology:
    last, end = None, frame.length - 1 - trailing
    # A jump in plain numbers, as from week 202352 to 202401, need not be one in time.
    sure = times.writing != "number" or (times.dated and re.search("year|yr|fy", times.name, re.I))
    # A fit that took the rows around a holiday as consecutive did not count by the dates.
    if sure and times.clock.even and not (times.repeats or times.missing):
        at = max(int(times.rows.searchsorted(end, "right")) - 1, 0)
        untimed = end - times.rows[at]
        last = float(times.clock.ticks(times.values[at : at + 1])[0] + untimed * times.clock.step)
    columns = times.parts or {"time": times.name}
    kept = TimeColumn(times.name, columns, times.title, times.clock, _remedy(times), last)
    if not times.clock.even:
        problem = f"the steps of {times.title} are uneven"
    elif times.missing > HOLIDAYS * len(times.distinct) * times.clock.calendar.isdigit():
        problem = f"{times.title} skips {counted(times.missing, 'period')}"
    else:
        return Chronology(kept)
    return Chronology(kept, doubt=f"{problem}. {_remedy(times)}")


def _goes_back(frame: Frame, times: Times) -> str:
    if not (times.steps > 0).any():
        return "runs backward"
    return f"goes back in time at row {row_name(frame.index[times.rows[1:][times.steps < 0][0]])}"


def _disorder(frame: Frame, times: Times) -> str:
    problem = _goes_back(frame, times)
    if times.repeats and (unit := unit_column(frame, times)):
        return f"{times.title} {problem}, and {_panel(times, unit)}"
    return f"{times.title} {problem}. {_remedy(times)}"


def _remedy(times: Times) -> str:
    if times.parts:
        return _combine([*times.parts.values()])
    if times.repeats:
        return (
            "Give time= a column with each row's own time; or, for a panel, give "
            f"{times.option} and name its units with groups=."
        )
    return f"Give {times.option}, which puts the rows in order and allows for gaps."


def _combine(names: list[str]) -> str:
    return (
        f"Combine {listing([name or 'the index' for name in names])} in one column of dates and "
        "give that as time=, which puts the rows in order and allows for gaps."
    )


def _panel(times: Times, unit: str, sign: str = "", tells_apart: bool = True) -> str:
    sign = sign or f"each value of {times.title} recurs for each '{unit}'"
    groups = f'groups="{unit}"' if tells_apart else "groups= a column that tells its series apart"
    return (
        f"{sign}, as in a panel. If it is one, give {times.option} and {groups}, so that each unit "
        "starts afresh."
    )


def _stacked(frame: Frame, response: object) -> str | None:
    """Units one after another show by times that start again for each, however uneven they are."""
    for name, column in columns_of(frame):
        if name == response or not (TIME_NAME.fullmatch(name) or UNIT_TIME_NAME.fullmatch(name)):
            continue
        times = _read(frame, name, column)
        if not times or len(times.values) < FEWEST_ROWS or not (times.steps < 0).any():
            continue
        # Two rows to a unit rise at only half of the steps.
        if (times.steps > 0).mean() < 0.5 or _cycles(frame, times):
            continue
        units = [unit for unit in _restarting(frame, times) if _are_units(times, *unit)]
        # A yearly figure also changes when the months start again.
        units = [unit for unit in units if UNIT_NAME.fullmatch(unit[0]) or not times.may_be_seasons]
        if not units:
            continue
        apart = [
            u for u, _, codes in units if len(np.unique(codes + 1j * times.values)) == len(codes)
        ]
        unit = min(apart or [units[0][0]], key=lambda unit: not UNIT_NAME.fullmatch(unit))
        sign = f"{times.title} {_goes_back(frame, times)}, and starts again for each '{unit}'"
        return _panel(times, unit, sign, bool(apart))
    return None


def _restarting(frame: Frame, times: Times) -> Iterator[tuple[str, DataColumn, Array]]:
    """The columns that change where the times go back, and seldom elsewhere; with their codes."""
    falls = np.flatnonzero(times.steps < 0)
    for name, column in columns_of(frame):
        values = column.values[:]
        before, after = values[times.rows[falls]], values[times.rows[falls + 1]]
        if name == times.name or ((before < after) | (before > after)).mean() < MOSTLY:
            continue
        codes = np.unique(values[times.rows], return_inverse=True)[1]
        # A unit may have a single row, or begin later than the last one ended.
        if np.count_nonzero(np.diff(codes)) <= 1.5 * len(falls):
            yield name, column, codes


def _cycles(frame: Frame, times: Times) -> bool:
    """Whether the times start again as a longer time moves on, like the hours of each day."""
    if not (times.steps < 0).any():
        return False
    for name, column, codes in _restarting(frame, times):
        # It may go round too, but a subject's year of birth falls as often as it rises.
        changes = np.sign(np.diff(codes))
        moves_on = column.labelled or changes.sum() >= np.abs(changes).sum() / 3
        if moves_on and _is_longer_time(frame, name, column):
            return True
    return False


def _is_longer_time(frame: Frame, name: str, column: DataColumn) -> bool:
    if LONGER_NAME.fullmatch(name) or part_named(name):
        return True
    times = None if UNIT_NAME.fullmatch(name) else _read(frame, name, column)
    return times is not None and times.dated


def _are_units(times: Times, name: str, column: DataColumn, codes: Array) -> bool:
    """Measurements are not, nor labels that could match the falls of a measurement by chance."""
    if not name or (not column.labelled and (column.values[:] % 1 > 0).any()):
        return False
    falls, changes = times.steps < 0, np.diff(codes) != 0
    return bool(falls.mean() <= 0.2 or changes.mean() ** falls.sum() < 1e-3)


class Part(NamedTuple):
    kind: str  # one of PARTS, or "time" for a column of dates
    name: str
    values: Array


def _parts(frame: Frame, response: object, ordered: Times | None) -> list[Part]:
    """Columns such as a year and a month, longest first, if it takes several to time each row."""
    found: dict[str, Part] = {}
    if ordered:
        values = np.full(frame.length, np.nan)
        values[ordered.rows] = ordered.values
        kind = "year" if ordered.writing == "number" else "time"
        found[kind] = Part(kind, ordered.name, values)
    for name, column in columns_of(frame):
        if name != response and (named := part_named(name)) and named not in found:
            numbers = read_part(named, column)
            if numbers is not None and np.isfinite(numbers).mean() >= MOSTLY:
                found[named] = Part(named, name, numbers)
    if "month" in found:
        found.pop("quarter", None)
    if "month" in found and "day" in found:
        found.pop("week", None)
    if len(found) < 2:
        return []
    known = np.isfinite([part.values for part in found.values()]).all(axis=0)
    parts, codes, count = [], np.zeros(known.sum()), 1
    for part in (found[kind] for kind in ("time", *PARTS) if kind in found):
        finer, codes = np.unique(codes + 1j * part.values[known], return_inverse=True)
        if len(finer) > count:
            parts.append(part)
        count = len(finer)
        if count >= MOSTLY * len(codes):
            return parts if len(parts) > 1 else []
    return []


def _disorder_within(frame: Frame, parts: list[Part]) -> str | None:
    """Of the months within a year, say."""
    if not parts:
        return None
    rows = np.flatnonzero(np.isfinite([part.values for part in parts]).all(axis=0))
    starts, names = np.arange(len(rows)) == 0, [part.name for part in parts]
    for level, (kind, name, values) in enumerate(parts):
        # A year may begin in week 52 and end in week 1. The longest part may outlast its cycle.
        at = first_out_of_turn(values[rows], starts, spare=kind == "week" or level == 0)
        if at is not None:
            row = row_name(frame.index[rows[at]])
            return f"'{name}' goes back in time at row {row}. {_combine(names)}"
        starts[1:] |= np.diff(values[rows]) != 0
    return None


def _joined(parts: list[Part], year: Times) -> Times | None:
    """The dates that they make, if those are in order: a fiscal year's months are not."""
    if tuple(part.kind for part in parts) not in WHOLE_DATES:
        return None
    dates = as_dates({part.kind: part.values for part in parts})
    rows = np.flatnonzero(np.isfinite(dates))
    times = Times(year.name, dates[rows], rows, "date", {part.kind: part.name for part in parts})
    return times if (times.steps >= 0).all() else None


def ticks_in(frame: Frame, columns: Mapping[str, str], clock: Clock) -> Array | None:
    """Of other rows, from their "time" or the parts of their date: NaN where it is missing or is
    written another way. None if they lack one of the columns."""
    found = dict(columns_of(frame, [*columns.values()]))
    if len(found) < len(columns):
        return None
    ticks = np.full(frame.length, np.nan)
    if "time" in columns:
        read = read_times(found[columns["time"]], clock.writing)
        times = read[0] if read else ticks
    else:
        parts = {kind: read_part(kind, found[name]) for kind, name in columns.items()}
        times = as_dates({kind: ticks if part is None else part for kind, part in parts.items()})
    known = np.isfinite(times)
    ticks[known] = clock.ticks(times[known])
    return ticks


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
        times = _read(frame, name, column)
        if times and _are_times(times, named):
            yield times


def _read(frame: Frame, name: str, column: DataColumn) -> Times | None:
    """None unless most rows have a time, and those vary."""
    if (read := read_times(column, name=name)) is None:
        return None
    rows = np.flatnonzero(np.isfinite(read[0]))
    times = Times(name, read[0][rows], rows, with_date_order(frame, name, read[1]))
    return times if len(rows) >= 0.8 * frame.length and times.steps.any() else None


def _may_start_times(column: DataColumn) -> bool:
    """A quick sifting of measurements, by the first row."""
    return column.kind != "number" or not any(column.values[:1] < YEARS[0])


def _are_times(times: Times, named: bool) -> bool:
    """Dates are. Numbers must fill most of an even grid, as measurements seldom do."""
    if times.writing in (*DATES, *COUNTED):
        return True
    if named and times.dated:
        return times.grid.even or bool((times.steps > 0).all())
    if not ((named or times.dated) and len(times.values) >= FEWEST_ROWS):
        return False
    counts = np.unique(times.values, return_counts=True)[1]
    balanced = np.bincount(counts).max() >= 0.6 * len(counts) and len(counts) >= 5
    if named and times.only_counts and balanced and np.median(counts) > 2:
        return True  # the visits of a panel, at whatever intervals
    return times.grid.even and times.missing <= len(counts) and bool(named or balanced)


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
