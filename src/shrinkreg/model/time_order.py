"""Whether the rows can be taken as a time series, for the methods that do take them so."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.errors import DataError, SpecificationError, counted
from shrinkreg.notice import Notice, warning


def require_series(design: Design, method: str) -> None:
    """Refuse rows that `method` cannot take in the order that they have."""
    start = f"{method} takes the rows as a time series"
    if "counts" in design.plan.roles:
        raise SpecificationError(
            f"{start}, in which a row cannot stand for several. Leave out counts=. For rows that "
            "are means of more or fewer values, use weights=."
        )
    if design.groups is not None and design.timeline is None:
        raise SpecificationError(
            f"{start}, so with groups= it needs time= too: the period of each row in its unit."
        )
    if disorder := design.chronology.disorder:
        raise DataError(f"{start}, but {disorder}{_where_time_works(design)}")


def as_series(design: Design, base: Base) -> Base:
    """The base, told of the periods that were dropped, unless `time=` has placed every row."""
    require_series(design, f"The base '{base.name}'")
    tally = design.origin.tally
    if design.timeline is not None or tally.used == tally.rows:
        return base
    inside = tally.rows - tally.used - tally.leading - tally.trailing
    if not (inside or isinstance(design.rows, Rows)):
        return base
    sample = design.origin.sample(f"A time series with {counted(inside, 'missing period')}")
    return base.with_gaps(np.diff(cast(Array, sample.keep)) - 1)


def doubts(design: Design) -> Iterator[Notice]:
    """Signs that the rows are not the consecutive periods of one series."""
    if doubt := design.chronology.doubt:
        text = f"The rows are taken as consecutive periods, but {doubt}{_where_time_works(design)}"
        yield warning("uneven_time", text)


def _where_time_works(design: Design) -> str:
    in_memory = isinstance(design.rows, Rows)
    return "" if in_memory else " That needs the rows in a frame or a file, and not in blocks."
