"""Which rows of a table can be used, and the account of those that cannot."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import limits
from shrinkreg.data.columns import Positions
from shrinkreg.data.expressions import Fitted, evaluate
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError, counted, row_name
from shrinkreg.notice import Notice, note, warning

PIECE_ROWS = 50_000
MOST_LAGGED = 0.5  # the share of the rows that lags may cost without a warning

Ends = Sequence[float]  # a column's least and greatest value, which are NaN if it has a gap


@dataclass(frozen=True)
class RowTally:
    """How many rows there were, and what became of them. Those of blocks add up in order."""

    rows: int = 0
    tidied: tuple[Notice, ...] = ()  # what the reader of a file did to them
    incomplete: int = 0
    zero_weight: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    leading: int = 0  # rows dropped before the first that is used
    trailing: int = 0  # and after the last
    unreached: int = 0  # rows with a lag that falls before their series, or in a gap of it

    def __add__(self, other: RowTally) -> RowTally:
        return RowTally(
            self.rows + other.rows,
            tuple(dict.fromkeys(self.tidied + other.tidied)),
            self.incomplete + other.incomplete,
            self.zero_weight + other.zero_weight,
            self.gaps + other.gaps,
            self.leading if self.used else self.rows + other.leading,
            other.trailing if other.used else self.trailing + other.rows,
            self.unreached + other.unreached,
        )

    @property
    def used(self) -> int:
        return self.rows - self.incomplete - self.zero_weight - self.unreached

    @property
    def where(self) -> str:
        shown = ", ".join(f"{count:,} in '{name}'" for name, count in self.gaps.most_common(8))
        more = len(self.gaps) - 8
        return f"{shown}, and others in {counted(more, 'column')}" if more > 0 else shown

    @property
    def notices(self) -> Iterator[Notice]:
        yield from self.tidied
        if self.incomplete:
            dropped = f"Dropped {self.incomplete:,} of {self.rows:,} rows"
            yield warning("missing_values", f"{dropped} for missing values ({self.where}).")
        if self.zero_weight:
            yield note(
                "zero_weight", f"Left out {counted(self.zero_weight, 'row')} of zero weight."
            )
        if self.unreached:
            text = f"The lags cost {self.unreached:,} of {self.rows:,} rows"
            say = warning if self.unreached > MOST_LAGGED * self.rows else note
            yield say("lagged_rows", f"{text}, for which the data lack the earlier period.")

    def require_rows(self) -> None:
        if not self.rows:
            raise DataError("The data have no rows.")
        if not self.used and self.incomplete:
            raise DataError(
                f"No row is complete (missing values: {self.where}). "
                "Leave out the columns with the most gaps."
            )
        if not self.used and self.unreached:
            raise DataError(
                "No row has all the earlier periods that the lags need. Use shorter lags."
            )
        if not self.used:
            raise DataError("Every row has zero weight, so there is nothing to fit.")


@dataclass(frozen=True)
class RowSample:
    """Some rows of a table, read without copying the others."""

    frame: Frame
    keep: Array | None  # positions, or None for all
    tally: RowTally

    @classmethod
    def whole(cls, frame: Frame) -> RowSample:
        return cls(frame, None, RowTally(frame.length, frame.notices))

    def sample(self, job: str) -> RowSample:
        """Itself. Rows that are read in blocks refuse a `job` that needs them in memory."""
        return self

    def __len__(self) -> int:
        return self.frame.length if self.keep is None else len(self.keep)

    @property
    def index(self) -> Any:
        if self.keep is None:
            return self.frame.index
        return self.keep if self.frame.labels is None else self.frame.labels[self.keep]

    def pieces(self) -> Iterator[RowSample]:
        """The same rows a few at a time, for work that makes several copies of a column."""
        for start in range(0, len(self), PIECE_ROWS):
            rows = np.arange(start, min(start + PIECE_ROWS, len(self)))
            yield replace(self, keep=rows if self.keep is None else self.keep[rows])

    def positions(self, rows: slice = slice(None)) -> Positions:
        return rows if self.keep is None else self.keep[rows]

    def values(self, expression: Expression, fitted: Fitted, rows: slice = slice(None)) -> Array:
        positions = self.positions(rows)

        def read(name: str) -> Array:
            column = self.frame[name]
            if column.labelled:
                raise DataError(
                    f"Column '{name}' holds text, such as '{column.levels[0]}', "
                    "where numbers are needed."
                )
            return column.values[positions]

        return evaluate(expression, read, fitted)

    def finite(self, expression: Expression, fitted: Fitted, label: str) -> Array:
        values = np.asarray(self.values(expression, fitted), dtype=float)
        good = np.isfinite(values)
        if not good.all():
            raise self.refusal(
                np.atleast_2d(~good).sum(axis=0),
                f"'{label}' is infinite or undefined",
                "Correct the data there, or use another transform.",
            )
        return values

    def refusal(self, bad: Array, problem: str, advice: str) -> DataError:
        rows = np.flatnonzero(bad)
        index = self.index
        shown = [row_name(index[row]) for row in rows[:5]]
        noun = "rows" if len(rows) > 1 else "row"
        more = " and others" if len(rows) > 5 else ""
        return DataError(f"{problem} in {noun} {', '.join(shown)}{more}. {advice}")


def complete_rows(
    frame: Frame,
    names: Iterable[str],
    zero_weight: Array | None = None,
    unreached: Array | None = None,
) -> RowSample:
    """The rows with no gap in these columns. An infinite value in one of them is refused."""
    suspects = _suspects(frame, names)
    if not suspects and unreached is None and (zero_weight is None or not zero_weight.any()):
        return RowSample.whole(frame)
    candidates = np.ones(frame.length, dtype=bool) if zero_weight is None else ~zero_weight
    weighted = int(np.count_nonzero(candidates))
    if unreached is not None:
        candidates &= ~unreached
    usable, gaps = candidates.copy(), Counter[str]()
    for name in suspects:
        missing = frame[name].missing() & candidates
        gaps[name] = int(np.count_nonzero(missing))
        usable &= ~missing
        if (infinite := np.isinf(frame[name].values[:]) & candidates).any():
            raise RowSample.whole(frame).refusal(
                infinite,
                f"Column '{name}' is infinite",
                "Correct those values, or make them missing to drop the rows.",
            )
    keep = np.flatnonzero(usable)
    if frame.length < 2**31:
        keep = keep.astype(np.int32)  # half the memory, for as long as the fit lives
    reached = int(np.count_nonzero(candidates))
    tally = RowTally(
        rows=frame.length,
        tidied=frame.notices,
        incomplete=reached - len(keep),
        unreached=weighted - reached,
        zero_weight=frame.length - weighted,
        gaps=+gaps,  # without the columns whose count is 0
        leading=int(keep[0]) if len(keep) else frame.length,
        trailing=frame.length - 1 - int(keep[-1]) if len(keep) else frame.length,
    )
    return RowSample(frame, keep if len(keep) < frame.length else None, tally)


def _suspects(frame: Frame, names: Iterable[str]) -> list[str]:
    """The columns with a missing or an infinite value."""
    names = list(names)
    finite = None
    mostly_used = len(names) > limits.SCANNED_SHARE * len(frame.names)
    if names and frame.matrix is not None and (frame.small or mostly_used):
        finite = finite_columns(frame.matrix).tolist()

    def sound(name: str) -> bool:
        if finite and name in frame.position:
            return finite[frame.position[name]]
        column = frame[name]
        values = column.values[:]
        return bool((values >= 0 if column.labelled else np.isfinite(values)).all())

    return [name for name in names if not sound(name)]


def column_ends(frame: Frame, names: Sequence[str]) -> dict[str, Ends]:
    """Of those among these columns that hold numbers. One reading shows both gaps and extremes."""
    names = [name for name in names if frame.plain(name) or frame[name].kind == "number"]
    if not (names and frame.length):
        return {}
    ends, matrix = {}, frame.matrix
    if matrix is not None and len(names) > limits.SCANNED_SHARE * len(frame.names):
        step = max(limits.COPIED_VALUES // matrix.shape[1], 1)
        blocks = [matrix[start : start + step] for start in range(0, len(matrix), step)]
        both = np.array(map_reduce(_ends, operator.iadd, blocks))
        found = np.c_[both[:, 0].min(axis=0), both[:, 1].max(axis=0)].tolist()
        ends = dict(zip(frame.names, found, strict=True))
    columns = {name: frame[name].values for name in names if name not in ends}
    if frame.small or not columns:
        ends |= {name: _ends(values)[0] for name, values in columns.items()}
    else:
        ends |= zip(columns, map_reduce(_ends, operator.iadd, [*columns.values()]), strict=True)
    return {name: ends[name] for name in names}


def _ends(values: Any) -> list[Any]:
    values = values[:]
    return [(values.min(axis=0), values.max(axis=0))]  # the second finds them in the cache


def finite_columns(matrix: Array) -> Array:
    """Whether each column is all finite, found a few rows at a time."""
    finite = np.ones(matrix.shape[1], dtype=bool)
    step = max(limits.COPIED_VALUES // max(matrix.shape[1], 1), 1)
    for start in range(0, len(matrix) if matrix.dtype.kind == "f" else 0, step):
        good = np.isfinite(matrix[start : start + step])
        if not good.all():
            finite &= good.all(axis=0)
    return finite
