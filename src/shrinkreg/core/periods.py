"""Where rows stand in time. Rows that have periods are sorted by unit, and then by period."""

from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows

FIRST = 0  # the lag of a row that has none before it


def in_periods(rows: Rows, periods: Array, units: Array) -> Rows:
    """As extras, they follow the rows into every slice, fold and resample."""
    return replace(rows, extra={**rows.extra, "time": periods, "groups": units})


def periods_of(rows: Rows) -> Array | None:
    """(n,) on one clock for all the units. They are whole numbers unless the steps are uneven."""
    return rows.extra.get("time")


def lags_of(rows: Rows) -> Array:
    """(n,) the periods from each row back to the one before it in its unit."""
    lags = np.ones(len(rows))
    if (periods := periods_of(rows)) is not None:
        steps = np.diff(periods).round(9)  # so that rounding does not tell equal steps apart
        lags[1:] = np.where(np.diff(rows.extra["groups"]) == 0, steps, FIRST)
    lags[:1] = FIRST
    return lags


def is_even(lags: Array) -> bool:
    """Whether the rows are whole numbers of periods apart."""
    return not (lags % 1).any()
