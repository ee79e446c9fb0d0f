"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 2:30 PM, 31 Jan 2024."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the century that starts here

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_TIME = r"(?:[ t,]+(\d\d?:\d\d(?::[\d.]+)? ?(?:[ap]m)? ?(?:z|utc|[-+][\d:]+)?))?"
# Each form has three parts and a time, in an order of its own or else in the column's.
_FORMS = [
    (re.compile(form + _TIME, re.ASCII | re.IGNORECASE), order)
    for form, order in [
        (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", "ymd"),
        (r"(\d\d?)\.(\d\d?)\.(\d{4}|(?<=\d\d\.\d\d\.)\d\d)", "dmy"),
        (rf"{_DAY}[-. ]*({_MONTH})[-., ]*(\d{{4}}|\d\d)", "dmy"),
        (rf"({_MONTH})[-. ]+{_DAY}[-, ]+(\d{{4}})", "mdy"),
        (r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)", None),
    ]
]


def is_date(cell: str) -> bool:
    return any(form.fullmatch(cell) for form, _ in _FORMS)


def parse_dates(cells: list[str], order: str) -> np.ndarray:
    """With NaT for a cell that is no date in this order. Times with a zone become UTC."""
    found = [_day_and_time(cell, order) for cell in cells]
    days = np.array([day for day, _ in found], "datetime64[D]")
    # pandas is given only the time of day, since it may hold no year before 1677 or after 2262.
    times = [f"1970-01-01 {time}".rstrip() for _, time in found]
    clock = pd.to_datetime(times, format="mixed", errors="coerce", utc=True).tz_localize(None)
    return days + (clock.to_numpy("datetime64[us]") - np.datetime64("1970-01-01"))


def _day_and_time(cell: str, order: str) -> tuple[date | None, str]:
    for form, own_order in _FORMS:
        if found := form.fullmatch(cell):
            parts = dict(zip(own_order or order, found.groups(), strict=False))
            year, month = int(parts["y"]), parts["m"]
            if len(parts["y"]) <= 2:
                year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
            number = int(month) if month.isdigit() else _MONTH.index(month[:3].lower()) // 4 + 1
            with suppress(ValueError):
                return date(year, number, int(parts["d"])), found[4] or ""
    return None, ""
