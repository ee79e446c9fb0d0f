"""Whether the rows can be taken as a time series, for the bases that do take them so."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design, chronology
from shrinkreg.errors import DataError, counted
from shrinkreg.notice import Notice, note, warning


def as_series(design: Design, base: Base) -> Base:
    """The base, told of the periods that were dropped. Rows out of order are refused."""
    tally = design.origin.tally
    if not isinstance(design.rows, Rows):
        if inside := tally.rows - tally.used - tally.leading - tally.trailing:
            design.rows.in_memory(f"A time series with {counted(inside, 'missing period')}")
        return base
    sample = design.origin.sample(base.name)
    if disorder := chronology.disorder(sample.frame):
        raise DataError(
            f"The base '{base.name}' takes the rows as a time series, but {disorder}. Sort the "
            "rows from the earliest to the latest, with one for each period."
        )
    return (
        base if tally.used == tally.rows else base.with_gaps(np.diff(cast(Array, sample.keep)) - 1)
    )


def doubts(design: Design) -> Iterator[Notice]:
    """Signs that the rows are not consecutive periods, earliest first."""
    if not isinstance(design.rows, Rows):
        return
    frame = design.origin.sample("A time series").frame
    if year := chronology.falling_year(frame):
        yield warning(
            "reversed_time",
            f"'{year}' runs backward, but the rows are taken as earliest first. Forecasts and "
            "cross-validation would start from the wrong end: reverse the rows.",
        )
    if skip := chronology.skip(frame):
        yield note(
            "uneven_time",
            f"{skip}, but the rows are taken as consecutive periods. If periods are missing, give "
            "each a row with an empty response.",
        )
