"""An estimate with a normal or t sampling distribution, and the intervals that follow."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, times
from shrinkreg.errors import SpecificationError

MARGIN = 0.05  # the least room between an estimate and a limit, as a share of the interval


class Interval(NamedTuple):
    lower: Array
    upper: Array

    def including(self, estimate: Array, margin: float = MARGIN) -> Interval:
        """Extended, where that is needed, to lie clear of the estimate on both sides."""
        room = margin * (np.maximum(self.upper, estimate) - np.minimum(self.lower, estimate))
        return self.union(Interval(estimate - room, estimate + room))

    def union(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper))

    def where(self, condition: Array, other: Interval) -> Interval:
        """These limits where the condition holds, and the other's elsewhere."""
        return Interval(*(np.where(condition, a, b) for a, b in zip(self, other, strict=True)))


def check_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise SpecificationError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def tail(level: float) -> float:
    """The probability left out on each side."""
    check_level(level)
    return (1 - level) / 2


def critical(level: float, dof: Array | float) -> Array:
    """The t multiplier; the normal one where `dof` is infinite."""
    from scipy.special import stdtrit

    if np.ndim(dof) == 0:
        return np.asarray(-stdtrit(dof, tail(level)))
    distinct, position = np.unique(dof, return_inverse=True)  # a batch seldom has more than one
    return -stdtrit(distinct, tail(level))[position]


@dataclass(frozen=True)
class Normal:
    """(estimate - truth) / se is t on `dof` degrees of freedom, for any linear combination."""

    estimate: Array  # (..., k)
    root: Array  # (..., k, r) the covariance is root rootᵀ
    dof: Array  # (...)

    @property
    def se(self) -> Array:
        return column_norms(self.root.mT)

    def of(self, combinations: Array) -> Normal:
        """The same for each row of `combinations`."""
        return Normal(times(combinations, self.estimate), combinations @ self.root, self.dof)

    def interval(self, level: float, noise: Array | float = 0.0) -> Interval:
        """For the truth, plus an independent error of standard deviation `noise`."""
        half = critical(level, self.dof)[..., None] * np.sqrt(self.se**2 + noise**2)
        return Interval(self.estimate - half, self.estimate + half)

    def row_interval(self, x: Array, level: float, noise: Array) -> Interval:
        """The same for each row [1, x], in one product and without building those rows."""
        matrix = np.c_[self.estimate, self.root].T
        values = matrix[:, 1:] @ x.T
        values += matrix[:, :1]
        return Normal(values[0], values[1:].T, self.dof).interval(level, noise)

    def p_values(self) -> Array:
        """Two-sided, against zero. There is none without a standard error."""
        from scipy.special import stdtr

        se = self.se
        size = np.abs(self.estimate) / np.where(se > 0, se, np.nan)
        return 2 * stdtr(self.dof[..., None], -size)
