"""Cubic splines that span what R's ns() and bs() do, in columns that keep the trend apart.

The first column is the variable, less its least value. The others are bends, which are 0 at both
ends of its range. So the first coefficient is the slope from one end to the other.

Where ties would put a knot on an end of the range, or four in one place, the quantiles are those of
the distinct values. R also counts the rows that are dropped for a gap in another column.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import limits
from shrinkreg.errors import DataError

# Each kind's columns when it has no inner knot. A spline is (kind, operand, columns, *knots).
SPLINES = {"ns": 1, "bs": 3}
DEGREE = 3


class Knots(NamedTuple):
    least: float
    inner: tuple[float, ...]
    most: float

    @property
    def valid(self) -> bool:
        """Knots may coincide, as in R, so long as the curve stays in one piece."""
        knots = np.array([self.least, *self.inner, self.most])
        steps, inner = np.diff(knots), knots[1:-1]
        apart = steps[0] > 0 and steps[-1] > 0 and (inner[DEGREE:] > inner[:-DEGREE]).all()
        return bool(np.isfinite(steps).all() and (steps >= 0).all() and apart)

    def columns(self, x: Array, natural: bool) -> Array:
        """(columns, n). Beyond its ends a natural spline is straight, and the other is cubic."""
        from scipy.interpolate import BSpline

        width = self.most - self.least
        inner = np.subtract(self.inner, self.least) / width
        knots = np.pad(inner, DEGREE + 1, constant_values=(0, 1))
        weights = np.eye(len(inner) + DEGREE + 1)[:, 1:-1]  # the outer two are not 0 at the ends
        place = (x - self.least) / width
        if not natural:
            return np.vstack([x - self.least, BSpline(knots, weights, DEGREE)(place).T])
        # Each inner B-spline takes as much of its two outer fellows as straightens the ends.
        bent = BSpline(knots, weights, DEGREE)([0, 1], nu=2)
        outer = np.linalg.solve(bent[:, [0, -1]], bent[:, 1:-1])
        bends = BSpline(knots, weights[:, 1:-1] - weights[:, [0, -1]] @ outer, DEGREE)
        inside = place.clip(0, 1)
        values = bends(inside)
        if (beyond := place != inside).any():
            values[beyond] += bends(inside[beyond], nu=1) * (place - inside)[beyond, None]
        return np.vstack([x - self.least, values.T])


class Seen(NamedTuple):
    """A variable's values and how often each occurs, for each block of rows."""

    blocks: tuple[Array, ...]  # (2, distinct) each

    @staticmethod
    def of(spline: Any, x: Array, counts: Array | None) -> Seen:
        values, counts = _distinct(x, counts)
        kept: Array | slice = slice(None)
        if spline[3:] and len(values) > spline[2]:  # given knots need only the ends, and a count
            kept = np.linspace(0, len(values) - 1, int(spline[2]) + 1).astype(int)
        return Seen((np.array([values[kept], counts[kept]]),))

    def merge(self, other: Seen, degree: int) -> Seen:
        blocks = self.blocks + other.blocks
        limits.check_spline_values(sum(block.shape[1] for block in blocks))
        return Seen(blocks)

    def knots(self, spline: Any, label: str) -> Knots:
        """Those that were given, or else R's: at evenly spaced quantiles."""
        kind, _, columns, *given = spline
        values, counts = _distinct(*np.hstack(self.blocks))
        if len(values) <= columns:
            raise too_few_values(label, int(columns), len(values))
        least, most = float(values[0]), float(values[-1])
        shares = np.linspace(0, 1, int(columns) - SPLINES[kind] + 2)[1:-1]
        knots = Knots(least, tuple(given) or _quantiles(values, counts, shares), most)
        if not (knots.valid or given):  # one value fills so many rows that the quantiles pile up
            knots = Knots(least, _quantiles(values, np.ones(len(values)), shares), most)
        if not knots.valid:
            raise DataError(
                f"The knots of '{label}' must lie strictly between the least and the greatest "
                f"value in the data, {least:g} and {most:g}."
            )
        return knots


def too_few_values(label: str, columns: int, distinct: int) -> DataError:
    return DataError(
        f"'{label}' needs at least {columns + 1} distinct values, and the data have {distinct}."
    )


def _distinct(x: Array, counts: Array | None) -> tuple[Array, Array]:
    values, which = np.unique(x, return_inverse=True)
    return values, np.bincount(which, counts)


def _quantiles(values: Array, counts: Array, shares: Array) -> tuple[float, ...]:
    """Of the long table, in which each value stands as often as it counts."""
    ends = counts.cumsum()
    rank, fraction = np.divmod(shares * (ends[-1] - 1), 1)
    below, above = values[ends.searchsorted([rank, rank + 1], "right").clip(max=len(ends) - 1)]
    return tuple((below + fraction * (above - below)).tolist())
