"""Lagged columns: each row's value of some periods before, in its own unit.

They are added to the table before any row is dropped, and are then read like its other columns.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.chronology import examine
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.clock import OFF_STEP, Clock
from shrinkreg.data.columns import DataColumn, as_column, is_a
from shrinkreg.data.expressions import Lag
from shrinkreg.data.frames import Frame
from shrinkreg.data.timeline import LABELS, Timeline, from_index, in_order
from shrinkreg.errors import DataError, SpecificationError

START = "A lag takes the rows as a time series"
INDEX = ""  # in place of a column's name


@dataclass(frozen=True)
class History:
    """How new rows are put in order for their lags, and the fitted rows that those may reach."""

    clock: Clock | None = None  # None without time=
    columns: Mapping[str, str | None] = field(default_factory=dict)  # None for a vector's role
    ticks: Sequence[float] = ()  # of each unit's last rows
    units: Sequence[str] = ()
    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # theirs, by column

    @staticmethod
    def of(
        frame: Frame,
        lags: Collection[Lag],
        line: Timeline,
        kept_as: Mapping[str, str],
        given: Mapping[str, Any],
    ) -> History:
        """For each role, its column in the frame and what the user passed."""
        if "time" not in given or not lags:
            return History()
        columns = {role: _name(frame, given[role]) for role in LABELS if role in given}
        if not line.clock.even:  # nothing then shows that a new row comes next
            return History(line.clock, columns)
        ends = np.full(line.units.max() + 1, -np.inf)
        np.fmax.at(ends, line.units, line.periods)
        last = np.flatnonzero(line.periods > ends[line.units] - max(lag.periods for lag in lags))
        values = {lag.column: _cells(frame[lag.column], last).tolist() for lag in lags}
        units = _units(frame, kept_as.get("groups"), last).tolist()
        return History(line.clock, columns, line.ticks[last].tolist(), units, values)

    def attach(self, new: Frame, lags: Collection[Lag]) -> Array:
        """As `attach_lags`, for new rows. Their own values come before those of the fitted ones."""
        if self.clock is None or not new.length:
            return attach_lags(new, lags, consecutive(new, None, {}))
        names = {role: self._column(new, role) for role in self.columns}
        line = Timeline.of(new, names, names, self.clock)
        _refuse_repeats(new, line)
        ticks = np.r_[line.ticks, self.ticks]
        labels = [*_units(new, names.get("groups"), slice(None)), *self.units]
        units = np.unique_inverse(np.array(labels))[1]
        order, follows = in_order(ticks, units)
        steps = np.diff(ticks[order])[follows] / self.clock.step
        if self.clock.even and (np.abs(steps - steps.round()) > OFF_STEP).any():
            raise DataError(
                f"The new rows' times are not whole periods of {self.clock.period} apart, from "
                "each other and from the fitted rows, so their lags cannot be found."
            )
        both = Timeline.on(self.clock, ticks, units, {})
        return attach_lags(new, lags, both, self.values)

    def _column(self, new: Frame, role: str) -> str:
        if (name := self.columns[role]) is None or (name == INDEX and new.labels is None):
            raise DataError(
                f"The lags of new rows need their {role}, which the fit did not take from a "
                f"column. Fit again with a column's name as {role}=."
            )
        found = from_index(new, new.labels if name == INDEX else name)
        name = new.find(found) if isinstance(found, str) else new.attach(role, found)
        new.require_usable([name], [name])
        return name


def consecutive(frame: Frame, response: object, roles: Mapping[str, Any]) -> Timeline:
    """Without `time=`, each row is the period after the one above, unless the table denies it."""
    if "counts" in roles:
        raise SpecificationError(
            f"{START}, in which a row cannot stand for several. Leave out counts=. For rows that "
            "are means of more or fewer values, use weights=."
        )
    if "groups" in roles:
        raise SpecificationError(
            f"{START}, so with groups= it needs time= too: the period of each row in its unit."
        )
    found = examine(frame, response)
    if problem := found.disorder or found.doubt:
        raise DataError(f"{START}, but {problem}")
    rows = np.arange(frame.length, dtype=float)
    return Timeline({}, Clock("number"), rows, rows, np.zeros(frame.length, int))


def attach_lags(
    frame: Frame, lags: Collection[Lag], line: Timeline, past: Mapping[str, Any] | None = None
) -> Array:
    """Add the lagged columns. Gives a mask of the rows with a lag that reaches no row.

    The timeline may go on beyond the frame, to rows whose values are in `past`.
    """
    if past is None:
        _refuse_repeats(frame, line)
    order = in_order(line.periods, line.units)[0]
    periods = line.periods[order] if line.clock.even else np.arange(len(order))
    keys = line.units[order] + 1j * periods  # complex numbers sort by unit, and then by period
    unreached = np.zeros(len(line.units), bool)
    for back in {lag.periods for lag in lags}:
        found = keys.searchsorted(keys - 1j * back)
        reached = keys[found] == keys - 1j * back
        unreached[order[~reached]] = True
        earlier = np.full(len(unreached), -1)
        earlier[order[reached]] = order[found[reached]]
        for lag in (lag for lag in lags if lag.periods == back):
            column = _followed_by(frame, lag.column, (past or {}).get(lag.column))
            values = np.append(column.values[:], -1 if column.labelled else np.nan)
            frame[lag.name] = column._replace(values=values[earlier[: frame.length]])
    return unreached[: frame.length]


def _refuse_repeats(frame: Frame, line: Timeline) -> None:
    """Even a row that is not fitted may be another's lag, so it needs a time of its own."""
    whole = RowSample.whole(frame)
    line.sort(RowSample(frame, np.flatnonzero(np.isfinite(line.periods)), whole.tally))


def _followed_by(frame: Frame, name: str, cells: Sequence[Any] | None) -> DataColumn:
    column = frame[name]
    if not cells:
        return column
    joined = as_column(name, np.array([*_cells(column, slice(None)), *cells], dtype=object))
    return joined if joined.labelled or column.labelled else joined._replace(kind=column.kind)


def _cells(column: DataColumn, rows: Any) -> Array:
    """Labels or numbers, with None where one is missing."""
    if column.labelled:
        return np.array([*column.levels, None], dtype=object)[column.values[rows]]
    values = np.asarray(column.values[rows], dtype=float)
    return np.where(np.isfinite(values), values, None)  # type: ignore[call-overload]


def _units(frame: Frame, name: str | None, rows: Any) -> Array:
    if name is None:
        return np.full(frame.length, "")[rows]
    codes, levels = frame[name].coded(rows)
    return np.array(levels)[codes]


def _name(frame: Frame, given: Any) -> str | None:
    """That by which new rows can bring the same."""
    if is_a(given, "pandas", "Index") and frame.table is None and given.equals(frame.labels):
        return INDEX
    return given if isinstance(given, str) else None
