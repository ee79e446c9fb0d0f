"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 2:30 PM, 31 Jan 2024."""

import re
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shrinkreg.data.files.cells import Mask, cast_or_none, distinct, is_gap
from shrinkreg.data.files.options import option

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the century that starts here

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: month for month, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_TIME = (
    r"(?:[ t,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[-+])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.ASCII)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        r"(?P<d>\d\d?)(?:st|nd|rd|th)?[-. ]*(?P<m>[a-z]{3,9})[-., ]*(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})[-. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[-, ]+(?P<y>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<middle>\d\d?)[-/](?P<y>\d{4}|\d\d)",
    )
]


def _fields(cell: str) -> dict[str, str] | None:
    matches = (form.fullmatch(cell.lower()) for form in _FORMS)
    return next((match.groupdict("") for match in matches if match), None)


def readings(cell: str) -> dict[str, datetime]:
    """The moment that a cell names under each order of day, month and year that suits it."""
    if not (fields := _fields(cell)):
        return {}
    if "first" in fields:
        parts = fields["first"], fields["middle"], fields["y"]
        moments = {o: _moment(fields | dict(zip(o, parts, strict=True))) for o in ORDERS}
    else:
        moments = dict.fromkeys(ORDERS, _moment(fields))
    return {order: moment for order, moment in moments.items() if moment}


def _moment(fields: dict[str, str]) -> datetime | None:
    hour, minute, second, zone, zone_minute = (
        float(fields[name] or 0) for name in ("hour", "minute", "second", "zone", "zone_minute")
    )
    year = int(fields["y"])
    if len(fields["y"]) <= 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    if fields["half"]:
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    ahead = timedelta(hours=zone, minutes=zone_minute) * (-1 if fields["sign"] == "-" else 1)
    try:
        month = _MONTH_NUMBERS.get(fields["m"]) or int(fields["m"])
        start = datetime(year, month, int(fields["d"]), int(hour), int(minute))
        return start + timedelta(seconds=second) - ahead
    except (ValueError, OverflowError):
        return None


class Dates:
    """Reads one column as dates, in the same way from block to block. Zones become UTC."""

    def __init__(self, order: str | None) -> None:
        self.orders = [order] if order else ["dmy", "mdy"]  # those still possible
        self.notes: set[str] = set()

    def read(self, text: pa.ChunkedArray) -> tuple[NDArray[np.datetime64], Mask]:
        """The values, and where a cell holds something else."""
        if (iso := cast_or_none(text, pa.timestamp("us"))) is not None:
            return iso, np.zeros(len(text), dtype=bool)
        cells, codes = distinct(text)
        found = [readings(cell) for cell in cells]
        fits = Counter(order for moments in found for order in moments)
        best = max(fits[order] for order in self.orders)
        self.orders = [order for order in self.orders if fits[order] == best]
        values = np.array([*map(self._value, found), None], dtype="datetime64[us]")
        if len(self.orders) == 1 and any(len(set(m.values())) > 1 for m in found):
            self.notes.add(f"Read the dates {ORDERS[self.orders[0]]} in {{}}.")
        if any(len(fields["y"]) == 2 for fields in map(_fields, cells[:10]) if fields):
            span = f"{FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}"
            self.notes.add(f"Read years of two digits as {span} in {{}}.")
        gaps = np.array([*(is_gap(cell) for cell in cells), True])
        return values[codes], (np.isnat(values) & ~gaps)[codes]

    def _value(self, moments: dict[str, datetime]) -> datetime | None:
        possible = {moments.get(order) for order in self.orders}
        return possible.pop() if len(possible) == 1 else None

    def complaint(self, cell: str) -> str:
        """What is wrong with a cell that `read` marked."""
        if len(self.orders) > 1 and readings(cell):
            return (
                "and its dates do not show whether the day or the month comes first. Say which "
                f"with {option('date_order', 'dmy')}, or with mdy."
            )
        return "which is not a date like the others. Correct the cell."
