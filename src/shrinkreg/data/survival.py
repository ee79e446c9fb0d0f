"""A response written Surv(time, status): how long each row was followed, and how that ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.columns import level_called, level_name
from shrinkreg.data.frames import Frame
from shrinkreg.data.types import Values
from shrinkreg.errors import DataError, listing
from shrinkreg.notice import Notice, note


class Surv(NamedTuple):
    """Censored times as the y of `sr.fit(X, y, base="cox")`. A formula has `Surv(time, status)`.

    Args:
        time: how long each row was followed.
        status: 1 or true for an event and 0 or false for a censored time, or 2 and 1 as in R.
            With other values, `event=` names the one that marks an event.

    Examples:
        >>> sr.Surv([5, 8, 13], [1, 0, 1]).status
        [1, 0, 1]
    """

    time: Values
    status: Values


@dataclass(frozen=True)
class EventStatus:
    """The second part of Surv(), with the one value of it that marks an event."""

    expression: Expression
    label: str
    event: str
    notices: tuple[Notice, ...] = ()

    @staticmethod
    def of(expression: Expression, label: str, frame: Frame, event: str | None) -> EventStatus:
        """Rows that are dropped count too: 1 is censored beside a 2, even if no 2 is left."""
        codes, levels = _coded(expression, RowSample.whole(frame))
        seen = tuple(levels[code] for code in np.unique(codes[codes >= 0]))
        if event is not None:
            event = level_called(event, seen, label)
        elif set(seen) <= {"0", "1"}:
            return EventStatus(expression, label, "1")
        elif set(seen) <= {"False", "True"}:
            return EventStatus(expression, label, "True")
        elif set(seen) <= {"1", "2"}:
            event = "2"
        else:
            raise DataError(
                f"The status '{label}' has the values {listing(seen)}, so it is not clear which "
                f'marks an event. Name it, as in event="{seen[-1]}": the others count as censored.'
            )
        others = [level for level in seen if level != event]
        text = f"A row has an event where '{label}' is '{event}'"
        text += f", and is censored where it is {listing(others, last='or')}." if others else "."
        return EventStatus(expression, label, event, (note("response_coding", text),))

    def encode(self, sample: RowSample) -> Array:
        """1 for an event, and 0 for a censored time."""
        if isinstance(self.expression, tuple):
            sample.finite(self.expression, {}, self.label)
        codes, levels = _coded(self.expression, sample)
        return np.array([float(level == self.event) for level in levels])[codes]


def _coded(expression: Expression, sample: RowSample) -> tuple[Array, tuple[str, ...]]:
    """Codes into the distinct values, with -1 for a gap."""
    if isinstance(expression, str):
        column, rows = sample.frame[expression], sample.positions()
        codes, levels = column.coded(rows)
        return np.where(column.missing()[rows], -1, codes), levels
    values = np.asarray(sample.values(expression, {}))
    distinct, codes = np.unique(values, return_inverse=True)
    return np.where(np.isnan(values), -1, codes), tuple(map(level_name, distinct.tolist()))
