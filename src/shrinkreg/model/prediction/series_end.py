"""Where a fitted series ends, and how far beyond that new rows lie."""

from __future__ import annotations

from dataclasses import asdict
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, with_ones
from shrinkreg.core.periods import FIRST, lags_of
from shrinkreg.core.rows import Rows, less_offset
from shrinkreg.data import Design
from shrinkreg.data.chronology import examine, ticks_in
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.clock import OFF_STEP, Clock
from shrinkreg.data.frames import Frame
from shrinkreg.data.timeline import from_index, times_in
from shrinkreg.errors import DataError, SpecificationError, counted, listing, warn
from shrinkreg.model.estimates import Estimates

FARTHEST = 1_000_000  # periods to a forecast
NOT_A_SERIES = (
    'A forecast needs a fit with base="ar1". Under any other base the last residual says nothing '
    "of the next, so use `predict`."
)


class LastTimes(NamedTuple):
    """Of a fit with `time=`, or of the dates that showed its rows to be in order."""

    clock: Clock
    columns: dict[str, str]  # the names of the "time" and "groups", where they had names
    ticks: Array  # of each unit's last row
    units: list[str]  # their labels; none for a single series


class SeriesEnd(NamedTuple):
    """What a forecast needs of a fit, besides what any prediction does."""

    rho: float
    rho_variance: float
    x: Array  # (units, 1 + p) each one's last row used, with the intercept's 1
    y: Array  # its response, less its offset
    weight: Array
    trailing: int  # rows that came after the last and were dropped
    next_label: str  # that of the first of those
    times: LastTimes | None = None
    dates: LastTimes | None = None  # without time=; its columns are as `ticks_in` takes them

    @staticmethod
    def of(fit: Estimates) -> SeriesEnd:
        if (carried := fit.prepared.base_fit.autocorrelation(fit.solution.problem)) is None:
            raise SpecificationError(NOT_A_SERIES)
        design, trailing, label, times = fit.design, fit.design.origin.tally.trailing, "", None
        last = design.rows.reduce_parts(_last_rows, lambda _, later: later)
        if (line := design.timeline) is not None:
            sample, lags = design.origin.sample("A forecast"), lags_of(design.rows.in_memory(""))
            ends = np.arange(sample.frame.length)[sample.positions()][np.roll(lags == FIRST, -1)]
            units = _labels(sample.frame, design.plan.roles.get("groups"), ends)
            times = LastTimes(line.clock, dict(line.columns), line.ticks[ends], units)
            trailing = int((line.ticks > times.ticks.max()).sum())
        elif trailing and isinstance(design.rows, Rows):
            label = str(design.origin.sample("A forecast").frame.index[-trailing])
        weights = np.ones(len(last)) if last.weights is None else last.weights
        x, y = with_ones(last.matrix), less_offset(last)
        return SeriesEnd(*carried, x, y, weights, trailing, label, times, _last_date(design))

    def to_dict(self) -> dict[str, Any]:
        times, dates = (
            last and last._asdict() | {"clock": asdict(last.clock)}
            for last in (self.times, self.dates)
        )
        return self._asdict() | {"times": times, "dates": dates}

    def ahead(self, new: Frame, start: Any, time: Any, groups: Any) -> tuple[Array, Array]:
        """Each new row's unit, and its periods since that unit's last row: FIRST in a new unit."""
        last, whole = self.times, RowSample.whole(new)
        if (time is not None and not last) or (groups is not None and not (last and last.units)):
            name = "groups" if time is None or last else "time"
            raise SpecificationError(f"The fit was given no {name}=, so a forecast takes none.")
        time = _column(new, time, last.columns.get("time")) if last else None
        if not (last and time):
            if last and (last.units or not last.clock.even):
                raise _lacking("time", last)
            return np.zeros(new.length, int), self._in_turn(new, start)
        if start is not None:
            raise SpecificationError(f"'{time}' says when the new rows are, so leave out start=.")
        units = _units(last, new, groups)
        times = times_in(new, time, last.clock.writing)[0]
        if (unknown := ~np.isfinite(times)).any():
            raise whole.refusal(
                unknown, f"'{time}' is missing", "A forecast needs each row's time."
            )
        horizon, bad = _horizons(last.clock, last.clock.ticks(times) - last.ticks[units])
        if (bad := bad & (units >= 0)).any():
            raise whole.refusal(
                bad,
                f"'{time}' is not a later period than the last that was fitted",
                f"Forecasts are up to {FARTHEST:,} periods of {last.clock.period} ahead. For other "
                "times, use `predict`.",
            )
        horizon = np.where(units >= 0, horizon, FIRST)
        return units, horizon.astype(int) if last.clock.even else horizon

    def _in_turn(self, new: Frame, start: Any) -> Array:
        """The horizons of rows that follow one another, with any gaps that their dates show."""
        if start is not None and not (isinstance(start, Integral) and 1 <= int(start) <= FARTHEST):
            raise SpecificationError(
                f"start must be a whole number of periods from 1 to {FARTHEST:,}, not {start!r}."
            )
        if examine(new, None).disorder:
            raise DataError(
                "The new rows are taken as consecutive periods, but their years or dates are not "
                "in order. Sort them, or fit with time=."
            )
        if self.dates and new.length and (found := _by_dates(self.dates, new, start)) is not None:
            return found
        if start is None and self.trailing and new.length and str(new.index[0]) != self.next_label:
            raise SpecificationError(
                f"The data end with {counted(self.trailing, 'row')} that could not be fitted, so "
                "it is unclear where the new rows begin. Give start=1 if they begin at the first "
                f"of those, or start={self.trailing + 1} if they follow the last."
            )
        return int(start or 1) + np.arange(new.length)


def _last_date(design: Design) -> LastTimes | None:
    if (times := design.chronology.times) is None or times.last is None:
        return None
    # Blocks are followed to their very end, past any rows that were then dropped.
    dropped = 0 if isinstance(design.rows, Rows) else design.origin.tally.trailing
    ticks = np.array([times.last - dropped * times.clock.step])
    return LastTimes(times.clock, dict(times.columns), ticks, [])


def _by_dates(last: LastTimes, new: Frame, start: Any) -> Array | None:
    """None if the new rows do not bring the dates that the fitted ones had."""
    clock, names = last.clock, [*last.columns.values()]
    ticks, indexed = ticks_in(new, last.columns, clock), names == [""]
    if ticks is None or (indexed and np.isnan(ticks).all()):
        return None
    origin = last.ticks[0] if start is None else ticks[0] - start * clock.step
    horizon, bad = _horizons(clock, ticks - origin)
    if not bad.any():
        return horizon.astype(int)
    new.require_usable(own := [name for name in names if name in new.position], own)
    raise RowSample.whole(new).refusal(
        bad,
        f"The date in {'the index' if indexed else listing(names)} is missing, written "
        "another way, or not a later period than the last that was fitted",
        f"Give dates that are whole periods of {clock.period} ahead, or leave them out to take the "
        "rows as consecutive. For other times, use `predict`.",
    )


def _horizons(clock: Clock, since: Array) -> tuple[Array, Array]:
    """The periods in so many ticks, and a mask of those that cannot be forecast."""
    horizon = clock.periods(since)
    on_step = abs(since / clock.step - horizon) <= OFF_STEP
    return horizon, ~((horizon > 0) & (horizon <= FARTHEST) & on_step)


def _last_rows(rows: Rows) -> Rows:
    ends = np.flatnonzero(np.roll(lags_of(rows) == FIRST, -1))
    return rows.select(ends) if len(ends) > 1 else rows[len(rows) - 1 :]


def _labels(frame: Frame, name: str | None, rows: Array) -> list[str]:
    if name is None:
        return []
    codes, levels = frame[name].coded(rows)
    return [levels[code] for code in codes]


def _units(last: LastTimes, new: Frame, groups: Any) -> Array:
    """Each new row's place among the fitted units, or -1."""
    if not last.units:
        return np.zeros(new.length, int)
    if (name := _column(new, groups, last.columns.get("groups"))) is None:
        raise _lacking("groups", last)
    if (missing := new[name].missing()).any():
        advice = "A forecast needs each row's unit."
        raise RowSample.whole(new).refusal(missing, f"'{name}' is missing", advice)
    place = {unit: i for i, unit in enumerate(last.units)}
    labels = _labels(new, name, np.arange(new.length))
    if unseen := sorted(set(labels) - place.keys()):
        warn(
            f"The fit has no rows for {listing(unseen)} in '{name}'. With no residual to carry "
            "forward, those forecasts are the regression line."
        )
    return np.array([place.get(label, -1) for label in labels], int)


def _column(new: Frame, given: Any, own: str | None) -> str | None:
    """The column that is `given`, or else the fit's `own` if the new rows have it."""
    values = from_index(new, own if given is None else given)
    if values is None or (given is None and isinstance(values, str) and own not in new.position):
        return None
    name = new.find(values) if isinstance(values, str) else new.attach(own or "time", values)
    new.require_usable([name], [name])
    return name


def _lacking(role: str, last: LastTimes) -> DataError:
    column = f"the column '{last.columns[role]}', or " if role in last.columns else ""
    return DataError(f"A forecast from this fit needs {column}{role}= for the new rows.")
