"""An estimate with a normal or t sampling distribution, and the intervals that follow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, ratio, times, with_ones
from shrinkreg.core.caching import cached_property
from shrinkreg.errors import SpecificationError

MARGIN = 0.05  # the least room between an estimate and a limit, as a share of the interval
NEGLIGIBLE = 1e-3  # a share of a standard error
DEPENDENT = 1e-7  # the singular value, among rows of length 1, at which combinations repeat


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

    if np.size(dof) == 1:
        return np.asarray(-stdtrit(dof, tail(level)))
    distinct, position = np.unique(dof, return_inverse=True)  # a batch seldom has more than one
    return -stdtrit(distinct, tail(level))[position].reshape(np.shape(dof))


class Freedom(Protocol):
    """Degrees of freedom that differ among k estimates, and among their combinations."""

    def of(self, combinations: Array) -> Freedom: ...

    def each(self, wanted: Array) -> Array:
        """Of the estimates that a mask picks."""

    def joint(self) -> float:
        """Of the covariance of all k, which must have full rank."""

    @property
    def portable(self) -> Directions:
        """In a form that holds nothing of the rows, and is quick for any number of new ones."""


@dataclass(frozen=True)
class Directions:
    """The degrees of freedom of r uncorrelated directions. A combination has their harmonic mean,
    weighted by their shares of its variance."""

    loadings: Array  # (k, r)
    dofs: Array  # (r,)

    def of(self, combinations: Array) -> Directions:
        return Directions(combinations @ self.loadings, self.dofs)

    def each(self, wanted: Array) -> Array:
        squares = self.loadings[wanted] ** 2
        return ratio(squares.sum(axis=-1), squares @ (1 / self.dofs))

    def joint(self) -> float:
        axes = np.linalg.qr(self.loadings.T)[0]
        return float(len(self.loadings) / (1 / self.dofs @ axes**2).sum())

    @property
    def portable(self) -> Directions:
        return self


class JointTest(NamedTuple):
    statistic: float  # Wald's, over the rank; NaN if the covariance cannot bear the test
    dof: float  # of F's denominator


@dataclass(frozen=True)
class Normal:
    """(estimate - truth) / se is t on `dofs` degrees of freedom, for any linear combination."""

    estimate: Array  # (..., k)
    root: Array  # (..., k, r) the covariance is root rootᵀ
    dof: Array  # (...)
    freedom: Freedom | None = None  # for one data set, in place of `dof`
    # (k, b) the model's root, in the directions whose error the residuals do not show. What depends
    # on those has no interval or p-value.
    blind: Array | None = None

    @property
    def se(self) -> Array:
        return column_norms(self.root.mT)

    @cached_property
    def withheld(self) -> Array:
        """(..., k)"""
        if self.blind is None:
            return np.zeros(self.estimate.shape, bool)
        return column_norms(self.blind.T) > NEGLIGIBLE * self.se

    @cached_property
    def dofs(self) -> Array:
        """(..., k) or (..., 1); NaN for an estimate that is withheld."""
        dofs = np.asarray(self.dof, float)[..., None]
        if self.freedom is not None:
            dofs, wanted = dofs.repeat(len(self.estimate)), ~self.withheld & (self.se > 0)
            dofs[wanted] = self.freedom.each(wanted)
        return dofs if self.blind is None else np.where(self.withheld, np.nan, dofs)

    def of(self, combinations: Array) -> Normal:
        """The same for each row of `combinations`."""
        return Normal(
            times(combinations, self.estimate),
            combinations @ self.root,
            self.dof,
            self.freedom and self.freedom.of(combinations),
            None if self.blind is None else combinations @ self.blind,
        )

    @property
    def portable(self) -> Normal:
        """With no more than the prediction of new rows needs."""
        return replace(self, freedom=self.freedom and self.freedom.portable)

    def interval(self, level: float, noise: Array | float = 0.0) -> Interval:
        """For the truth, plus an independent error of standard deviation `noise`."""
        half = critical(level, self.dofs) * self.se
        if np.any(noise):
            half = np.hypot(half, critical(level, self.dof)[..., None] * noise)
        return Interval(self.estimate - half, self.estimate + half)

    def row_interval(self, x: Array, level: float, noise: Array) -> Interval:
        """The same for each row [1, x], if possible in one product and without building those."""
        if self.freedom is not None or self.blind is not None:
            return self.of(with_ones(x)).interval(level, noise)
        matrix = np.c_[self.estimate, self.root].T
        values = matrix[:, 1:] @ x.T
        values += matrix[:, :1]
        return Normal(values[0], values[1:].T, self.dof).interval(level, noise)

    def p_values(self) -> Array:
        """Two-sided, against zero. There is none without a standard error."""
        from scipy.special import stdtr

        se = self.se
        size = np.abs(self.estimate) / np.where(se > 0, se, np.nan)
        return 2 * stdtr(self.dofs, -size)

    def joint_test(self, rank: int) -> JointTest:
        """That all the estimates, of which `rank` are independent, have the mean zero. With
        `freedom` it is Hotelling's T² (Pustejovsky and Tipton's HTZ)."""
        se = self.se
        u, s, _ = np.linalg.svd(ratio(self.root, se[:, None]), full_matrices=False)
        if (s > DEPENDENT).sum() < rank or self.withheld.any():
            return JointTest(np.nan, np.nan)
        tested = self.of(ratio(u[:, :rank].T, se) / s[:rank, None])  # uncorrelated, of variance 1
        statistic = float(tested.estimate @ tested.estimate) / rank
        if tested.freedom is None:
            return JointTest(statistic, float(self.dof))
        whole = tested.freedom.joint()
        dof = whole - rank + 1
        return JointTest(statistic * dof / whole, dof) if dof > 0 else JointTest(np.nan, np.nan)


def f_tail(statistic: Array | float, rank: Array | int, dof: Array | float) -> Array:
    """The p-value of F; that of χ² over its rank, where `dof` is infinite."""
    from scipy.special import chdtrc, fdtrc

    return np.where(np.isinf(dof), chdtrc(rank, statistic * rank), fdtrc(rank, dof, statistic))
