"""Times that a table spreads over several columns, such as a year, a month and a day."""

from __future__ import annotations

import calendar
import re
from collections.abc import Mapping

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.columns import DataColumn

# From the longest to the shortest: the names of each, and its greatest value.
PARTS = {
    "year": ("(fiscal.?|calendar.?)?(year|yr)|fy", 9999),
    "quarter": ("quarter|qtr", 4),
    "month": ("month|mnth|mon?", 12),
    "week": ("week|wk", 53),
    "day": ("day", 366),
    "hour": ("hour|hr", 24),
}
WHOLE_DATES = (("year", "quarter"), ("year", "month"), ("year", "month", "day"))
_NAME = re.compile("|".join(f"(?P<{part}>{names})" for part, (names, _) in PARTS.items()), re.I)
_LABELS = {
    "quarter": {f"q{number}": number for number in range(1, 5)},
    "month": {
        name.lower()[:size]: number
        for number, name in enumerate(calendar.month_name)
        for size in (3, 4, None)
    },
}


def part_named(name: str) -> str | None:
    found = _NAME.fullmatch(name)
    return found.lastgroup if found else None


def read_part(part: str, column: DataColumn) -> Array | None:
    """Its numbers, with NaN where missing. None if the column holds something else."""
    values = column.values[:]
    if column.labelled:
        known = _LABELS.get(part, {})
        labels = (label.strip().lower() for label in column.levels)
        numbers = [int(label) if label.isdecimal() else known.get(label, -1) for label in labels]
        values = np.array([*numbers, np.nan])[values]
    given = values[values == values]
    if column.kind in ("date", "boolean") or not ((given >= 0) & (given <= PARTS[part][1])).all():
        return None
    return None if (given % 1).any() else values.astype(float)


def as_dates(parts: Mapping[str, Array]) -> Array:
    """In days, from a year and a quarter or month, and perhaps a day. NaN where one is missing."""
    month = parts["month"] - 1 if "month" in parts else 3 * (parts["quarter"] - 1)
    months = 12 * (parts["year"] - 1970) + month
    first = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]").astype(float)
    return np.where(np.isnan(months), np.nan, first) + parts.get("day", 1) - 1


def first_out_of_turn(values: Array, starts: Array, spare: int) -> int | None:
    """A position where the values go back, in a run that they do not simply go round.

    A mask marks the runs' `starts`. The months of a fiscal year go round: they fall once, and end
    no later than they began. A run may also have this many `spare` falls.
    """
    run = np.cumsum(starts) - 1
    falls = np.r_[False, np.diff(values) < 0] & ~starts
    turns = np.bincount(run, falls) + (values[np.roll(starts, -1)] > values[starts])
    bad = falls & (turns > 1 + spare)[run]
    return int(bad.argmax()) if bad.any() else None
