"""The row source: the only way in which a base sees data."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.threads import map_reduce
from shrinkreg.errors import LimitError

T = TypeVar("T")

BLOCK_VALUES = 200_000  # a block and its shifted copy stay in the processor's cache
TASKS = 32  # enough to balance the cores, and fixed so that they do not affect the rounding


class Matrix(Protocol):
    """Predictors that give a range of rows as an array: an array, or columns stacked on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


class RowSource(ABC):
    """Ordered rows that can be read any number of times, in parts that each fit in memory."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of predictors. The intercept's column of ones is never stored."""

    @abstractmethod
    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Apply `function` to each part. `merge` gets neighbours, the earlier one first."""

    def reduce(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """The same over cache-sized blocks, in threads."""
        return self.reduce_parts(lambda part: part.reduce(function, merge), merge)

    def in_memory(self, job: str) -> Rows:
        """All the rows at once, for a `job` that cannot be done in blocks."""
        raise LimitError(
            f"{job} needs all the rows in memory, and these data are read in blocks. "
            "Load them, or a sample of them, into a frame first."
        )


@dataclass(frozen=True)
class Rows(RowSource):
    """Rows in memory. A batch shares `x`; its members differ in `y`, `weights` or `copies`."""

    x: Matrix  # (n, p), of any real dtype and memory order
    y: Array  # (..., n)
    weights: Array | None = None  # (..., n) case weights
    offset: Array | None = None  # (..., n), added to the linear predictor
    copies: Array | None = None  # (..., n) times that each row counts: resamples and folds

    def __len__(self) -> int:
        return self.x.shape[0]

    def __getitem__(self, rows: slice) -> Rows:
        per_row = (self.weights, self.offset, self.copies)
        return Rows(
            self.x[rows], self.y[..., rows], *(a if a is None else a[..., rows] for a in per_row)
        )

    @property
    def width(self) -> int:
        return self.x.shape[1]

    @property
    def matrix(self) -> Array:
        """`x` as doubles, copied only if it is not already."""
        return np.asarray(self.x[:], dtype=float)

    @property
    def mass(self) -> Array | None:
        """Each row's weight times its copies, or None where all are 1."""
        if self.weights is None or self.copies is None:
            return self.copies if self.weights is None else self.weights
        return self.weights * self.copies

    @property
    def count(self) -> Array:
        """The rows of positive weight, copies included."""
        if self.weights is None:
            return np.asarray(float(len(self))) if self.copies is None else self.copies.sum(axis=-1)
        return ((self.weights > 0) * (1.0 if self.copies is None else self.copies)).sum(axis=-1)

    def linear_predictor(self, coef: Array) -> Array:
        """(..., n), from coefficients (..., 1 + p) with the intercept first."""
        eta = coef[..., :1] + coef[..., 1:] @ self.matrix.T
        return eta if self.offset is None else eta + self.offset

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        return function(self)

    def reduce(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        most = max(BLOCK_VALUES // (self.width + 2), 4 * self.width)
        if len(self) <= most:
            return function(self[:])
        size = math.ceil(len(self) / (2 * math.ceil(len(self) / (2 * most))))  # equal, and in pairs
        starts = range(0, len(self), size)
        step = math.ceil(len(starts) / TASKS)

        def task(first: int) -> T:
            blocks = (self[start : start + size] for start in starts[first : first + step])
            return reduce(merge, map(function, blocks))

        return map_reduce(task, merge, range(0, len(starts), step))

    def in_memory(self, job: str) -> Rows:
        return self
