"""From times, however they are written, to a count of periods."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import files
from shrinkreg.data.columns import DataColumn, as_column
from shrinkreg.data.frames import Frame

# A year and a part of it in one number, by example: the factor that makes it whole, the factor
# of the year in that, and the parts in a year.
PACKED = {
    "2000.2": (10, 10, 2),
    "2000.4": (10, 10, 4),
    "2000.04": (100, 100, 4),
    "2000.12": (100, 100, 12),
    "20004": (1, 10, 4),
    "200004": (1, 100, 4),
    "200012": (1, 100, 12),
}
# Dates as counts: the units in a day, the day of 0, and the range of a column's greatest value.
COUNTED = {
    "spreadsheet days": (1, -25_569, (3_000, 80_000)),
    "Unix seconds": (86_400, 0, (1e8, 5e9)),
    "Unix milliseconds": (86_400e3, 0, (1e11, 5e12)),
    "Unix microseconds": (86_400e6, 0, (1e14, 5e15)),
    "Unix nanoseconds": (86_400e9, 0, (1e17, 5e18)),
}
DATES = ("date", "dmy", "mdy", "ymd")  # the last three for text such as 01/04/01
WRITINGS = ("number", *DATES, *COUNTED, "20001231", *PACKED)
YEARS = (1500, 2200)
OFF_STEP = 0.2  # of a period: a new time that is further from any whole one is a mistake
SPARSEST = 10  # steps to the median gap, beyond which a common step is only a coincidence
STRAY = 1 / 8  # a shortest step that is a smaller share of the steps may come of one odd time
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datetime|timestamp)([\W_].*)?)|.*[a-z]Date")
_RUNNING_TOTAL = re.compile(r"(?i:\w[\W_]to[\W_]date)|[a-z]ToDate")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-: ]?(?P<kind>[QMH])(?P<part>\d\d?)", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?P<kind>[QH])(?P<part>\d)[-/ ]?(?P<year>\d{4})", re.IGNORECASE)
_WEEK = re.compile(r"(\d{4})[- ]?W(\d\d?)", re.IGNORECASE)
_TWO_YEARS = re.compile(r"(?:FY ?)?(\d{4})[-/–](?:\d\d)?(\d\d)|FY ?(\d{4})", re.IGNORECASE)
_SHORT_MONTH = re.compile(r"([a-z]{3})[- ']'?(\d\d)", re.IGNORECASE)
_MONTHS_IN = {"H": 6, "Q": 3, "M": 1}
_DATE_FORMATS = ("ISO8601", "%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b-%Y", "%m/%Y", "%G-W%V-%u")


@dataclass(frozen=True)
class Clock:
    """Times become ticks (their own numbers, days, working days or months), `step` to a period."""

    writing: str  # one of WRITINGS
    calendar: str = ""  # "months", or the working days from Monday, as in "1111100"
    hour: float = 0.0  # the usual time of day, in days, so that a change of zone moves no date
    step: float = 1.0
    even: bool = True  # the times are whole steps apart; if not, `step` is the median

    @staticmethod
    def of(times: Array, writing: str, follows: Array | bool = True) -> Clock:
        """`times` are sorted within units. `follows` marks the steps that stay in one unit."""
        clock = Clock.grid(times, writing, follows)
        steps = np.diff(clock.ticks(times))[follows & (np.diff(times) > 0)]
        # One extra row in a yearly series does not make it half-yearly, with a gap at every step.
        if clock.even and len(steps) and (clock.periods(steps) == 1).mean() < STRAY:
            # But a survey may go from every year to every second year.
            years = writing == "number" and YEARS[0] <= times[0] <= YEARS[1]
            yearly = clock.period == ("1" if years else "1 year")
            if (median := float(np.median(steps))) > 2 * clock.step or not yearly:
                return replace(clock, step=median, even=False)
        return clock

    @staticmethod
    def grid(times: Array, writing: str, follows: Array | bool = True) -> Clock:
        """The same, but even wherever the shortest step divides the others, however rare it is."""
        clock = Clock(writing)
        steps = np.diff(times)
        if not (follows := follows & (steps > 0)).any():
            return clock
        if writing != "number":
            clock = replace(clock, hour=float(times[0] % 1))
            clock = replace(clock, calendar=_calendar(clock._days(times), steps, follows))
        steps = np.diff(clock.ticks(times))[follows]
        step, median = float(steps[steps < 1.25 * steps.min()].mean()), float(np.median(steps))
        # Fractions have been rounded, as 2000.08 is, or moved by summer time.
        slack = 0.1 if (steps % 1).any() else 0.01
        off = np.abs(steps / step - np.round(steps / step)).max()
        even = bool(off <= slack and median <= SPARSEST * step)
        return replace(clock, step=step if even else median, even=even)

    def ticks(self, times: Array) -> Array:
        if self.calendar == "months":
            return self._days(times).astype("datetime64[M]").astype(float)
        if self.calendar:
            days = self._days(times)
            return np.busday_count(np.datetime64("0001-01-01"), days, self.calendar).astype(float)
        return times

    def periods(self, ticks: Array) -> Array:
        """In a stretch of this many ticks."""
        return np.round(ticks / self.step) if self.even else ticks / self.step

    @property
    def period(self) -> str:
        """Its length, in words."""
        size, unit = self.step, "working day" if self.calendar else "day"
        if self.writing == "number":
            return f"{size:.4g}"
        if self.calendar == "months":
            size, unit = (size, "month") if size % 12 else (size / 12, "year")
        for shorter, many in ("hour", 24), ("minute", 60), ("second", 60):
            if size < 0.99:
                size, unit = size * many, shorter
        return f"{size:.3g} {unit}{'s' * (f'{size:.3g}' != '1')}"

    def _days(self, times: Array) -> Array:
        return np.round(times - self.hour).astype("datetime64[D]")


def _calendar(days: Array, steps: Array, follows: Array | bool) -> str:
    months, steps = days.astype("datetime64[M]"), steps[follows]
    # A few odd days do no harm, so long as each row has a month to itself.
    usual_days = np.quantile((days - months).astype(int), [0.1, 0.9], method="nearest")
    apart = np.diff(months).astype(int)[follows].all()
    if apart and np.ptp(usual_days) <= 6 and np.median(steps) > 28:
        return "months"
    weekdays = np.bincount((days.astype(int) + 3) % 7, minlength=7) > 0
    daily = steps.min() > 0.9 and np.median(steps) < 1.1
    if daily and 5 <= weekdays.sum() < 7 and np.ptp(days.astype(int)) >= 7:
        return "".join(map(str, weekdays.astype(int)))
    return ""


def read_times(
    column: DataColumn, writing: str | None = None, name: str = ""
) -> tuple[Array, str] | None:
    """Numbers, or dates in days, with NaN where missing; and how they were written.

    None if they are not times, or not in the `writing` that is asked for. Numbers are counts of
    days or seconds only if both their size and the column's `name` suggest it.
    """
    values, shown = column.values[:], str(column.kind)
    if column.labelled:
        if (found := _from_text(column.levels, writing)) is None:
            return None
        values, shown = np.append(found[0], np.nan)[values], found[1]
    values = values.astype(float)
    if shown in (*DATES, "boolean"):
        return (values, shown) if shown in DATES and writing != "number" else None
    known, packings = np.isfinite(values), ("20001231", *PACKED)
    for packing in packings if writing is None else {writing}.intersection(packings):
        days = _unpacked(values[known], packing)
        # Within one year, nothing shows that the numbers are not plain ones.
        if days is not None and (writing or packing == "20001231" or _several_years(days)):
            values[known] = days.astype("datetime64[D]").astype(float)
            return values, packing
    if (writing := writing or _counted_in(name, values[known])) in COUNTED:
        per_day, origin, _ = COUNTED[writing]
        return values / per_day + origin, writing
    return (values, writing) if writing == "number" else None


def with_date_order(frame: Frame, name: str, writing: str) -> str:
    """A file's dates come parsed, but new ones may come as text that does not show its order."""
    shown = frame.formats.get(name)
    return shown.date_order if writing == "date" and shown and shown.date_order else writing


def _counted_in(name: str, numbers: Array) -> str:
    if len(numbers) and not _RUNNING_TOTAL.search(name):
        sizes = np.abs(numbers)
        for writing, (per_day, _, (low, high)) in COUNTED.items():
            named = _DATE_NAME.fullmatch(name) or (name.lower() == "time" and per_day > 1)
            elapsed = "date" not in name.lower() and sizes.min() < low  # those start near 0
            if named and low <= sizes.max() <= high and not elapsed:
                return writing
    return "number"


def _several_years(dates: Array) -> bool:
    return len(np.unique(dates.astype("datetime64[Y]"))) > 1


def _unpacked(numbers: Array, packing: str) -> Array | None:
    scale, per_year, parts = PACKED.get(packing, (1, 10_000, 12))
    if not (len(numbers) and numbers.min() * scale / per_year >= 1000):
        return None
    whole = np.round(numbers * scale)
    if whole.max() >= 3000 * per_year or np.abs(numbers * scale - whole).max() > 0.05:
        return None
    year, part = np.divmod(whole.astype(int), per_year)
    part, day = (part, 1) if packing in PACKED else np.divmod(part, 100)
    months = (12 * (year - 1970) + (part - 1) * (12 // parts)).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (part >= 1) & (part <= parts) & (days.astype("datetime64[M]") == months)
    return days if valid.all() else None


def _from_text(labels: tuple[str, ...], writing: str | None) -> tuple[Array, str] | None:
    """Their values and writing. Day and month in an unknown order are not read."""
    if not re.search(r"\d", labels[0]):
        return None
    with suppress(ValueError):
        return np.array([float(label.replace("_", "?")) for label in labels]), "number"
    texts = [label.strip() for label in labels]
    if writing not in DATES and all(map(_first_year, texts)):  # 2001-02 is also a month
        return np.array([*map(_first_year, texts)], float), "number"
    texts = [*map(_as_iso, _with_centuries(texts, sure=writing in DATES))]
    if not re.search(r"\d{4}|\d/\d\d?/\d\d", texts[0]):
        return None
    import pandas as pd

    for form in _DATE_FORMATS:
        with suppress(ValueError, OverflowError):
            dates = pd.to_datetime(texts, format=form, utc=True).tz_localize(None).to_numpy()
            return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "D"), "date"
    cells = DataColumn(np.arange(len(labels)), "text", labels)
    like = files.Format(date_order=writing if writing in DATES[1:] else None)
    values, like, fault = files.read_cells("", cells, range(len(labels)), like=like)
    if fault or values is None:
        return None
    column = as_column("", np.asarray(values))
    return (column.values[:], like.date_order or "date") if column.kind == "date" else None


def _first_year(label: str) -> int | None:
    """Of a fiscal year or a season: 1953/54, 1953-1954 or FY1953."""
    if not (found := _TWO_YEARS.fullmatch(label)):
        return None
    year = int(found[1] or found[3])
    return year if found[3] or int(found[2]) == (year + 1) % 100 else None


def _with_centuries(labels: list[str], sure: bool) -> list[str]:
    """Jan-24, as a spreadsheet saves a month. Unless they are `sure` to be, those could be days."""
    found = [match for label in labels if (match := _SHORT_MONTH.fullmatch(label))]
    ends = {int(match[2]) for match in found}
    days = ends <= set(range(1, 32)) and len(ends) > min(len(labels) / 3, 27)
    if len(found) < len(labels) or (days and not sure):
        return labels
    return [f"{match[1]} {1940 + (int(match[2]) - 40) % 100}" for match in found]


def _as_iso(label: str) -> str:
    """2000Q2 starts in 2000-04, and pandas' week 2000-01-03/2000-01-09 on its first day."""
    if found := _YEAR_FIRST.fullmatch(label) or _YEAR_LAST.fullmatch(label):
        month = 1 + (int(found["part"]) - 1) * _MONTHS_IN[found["kind"].upper()]
        return f"{found['year']}-{month:02}"
    if found := _WEEK.fullmatch(label):
        return f"{found[1]}-W{found[2]:0>2}-1"
    return re.sub(r"/\d{4}-\d\d-\d\d$", "", label)
