"""The row source: the only way in which a base sees data."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Protocol, TypeVar, cast

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.sizes import BLOCK_VALUES, CACHE_VALUES
from shrinkreg.core.threads import map_reduce, single_threaded_blas
from shrinkreg.errors import LimitError

T = TypeVar("T")
Source = TypeVar("Source", bound="RowSource")

THREADED_WIDTH = 500  # from about here, BLAS gains by threads of its own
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

    @property
    def has_trials(self) -> bool:
        """Whether each response is a share of several trials, which is known without a pass."""
        return False

    @property
    def has_counts(self) -> bool:
        """Whether a row's copies are separate observations, and not one that was drawn again."""
        return False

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
    """Rows in memory. A batch shares `x`; its members differ in any of the other arrays."""

    x: Matrix  # (n, p), of any real dtype and memory order
    y: Array  # (..., n)
    weights: Array | None = None  # (..., n) relative weights of mean 1, times any trials
    offset: Array | None = None  # (..., n), added to the linear predictor
    copies: Array | None = None  # (..., n) rows that each stands for: counts, resamples, folds
    extra: Mapping[str, Array] = field(default_factory=dict)  # (..., n) each: an event column, say
    trials: Array | None = None  # (..., n), of which y is the share that succeeded
    counted: bool = False  # see `has_counts`

    def __len__(self) -> int:
        return self.x.shape[0]

    def __getitem__(self, rows: slice) -> Rows:
        return self.map_arrays(lambda values: values[..., rows], self.x[rows])

    def select(self, which: Array) -> Rows:
        """The rows that a mask or an array of positions picks."""
        return self.map_arrays(lambda values: values[..., which], self.x[:][which])

    def followed_by(self, later: Rows) -> Rows:
        """These rows and then the `later` ones, which must have the same arrays."""
        theirs = iter(later.arrays)
        x = np.concatenate([self.matrix, later.matrix])
        return self.map_arrays(lambda values: np.concatenate([values, next(theirs)], axis=-1), x)

    def map_arrays(self, function: Callable[[Array], Array], x: Matrix | None = None) -> Rows:
        """With `function` applied to every array but the predictors, which `x` may replace."""
        return Rows(
            self.x if x is None else x,
            function(self.y),
            None if self.weights is None else function(self.weights),
            None if self.offset is None else function(self.offset),
            None if self.copies is None else function(self.copies),
            {name: function(values) for name, values in self.extra.items()},
            None if self.trials is None else function(self.trials),
            self.counted,
        )

    @property
    def arrays(self) -> list[Array]:
        """Every array but the predictors, in the order in which `map_arrays` visits them."""
        every = (self.y, self.weights, self.offset, self.copies, *self.extra.values(), self.trials)
        return [values for values in every if values is not None]

    @property
    def width(self) -> int:
        return self.x.shape[1]

    @property
    def has_trials(self) -> bool:
        return self.trials is not None

    @property
    def has_counts(self) -> bool:
        return self.counted

    def long(self) -> Rows:
        """The same table without whole counts: each row as often as it counts."""
        if not self.counted or self.copies is None:
            return self
        positions = np.repeat(np.arange(len(self)), self.copies.astype(int))
        return replace(self, copies=None, counted=False).select(positions)

    @property
    def relative_weights(self) -> Array | None:
        """The weights without the trials, or None where all are 1."""
        if self.weights is None:
            return None
        weights = self.weights if self.trials is None else self.weights / self.trials
        return None if (weights == 1).all() else weights

    @property
    def matrix(self) -> Array:
        """`x` as doubles, copied only if it is not already."""
        return np.asarray(self.x[:], dtype=float)

    @property
    def total_weights(self) -> Array | None:
        """Each row's weight times its copies, or None where all are 1."""
        if self.weights is None or self.copies is None:
            return self.copies if self.weights is None else self.weights
        return self.weights * self.copies

    @property
    def weights_or_ones(self) -> Array:
        """`total_weights`, for work that gains little by skipping them."""
        return np.ones(len(self)) if (weights := self.total_weights) is None else weights

    @property
    def shared_weights(self) -> Array | None:
        """(n,) the members' mean `total_weights`, under which a batch's one basis is orthogonal."""
        weights = self.total_weights
        return weights if weights is None or weights.ndim == 1 else weights.mean(axis=0)

    @property
    def count(self) -> Array:
        """The rows of positive weight, copies included."""
        if self.weights is None:
            return np.asarray(float(len(self))) if self.copies is None else self.copies.sum(axis=-1)
        return ((self.weights > 0) * (1.0 if self.copies is None else self.copies)).sum(axis=-1)

    def linear_predictor(self, coef: Array) -> Array:
        """(..., n), from the intercept and the slopes. Any further coefficients are ignored."""
        eta = coef[..., :1] + coef[..., 1 : 1 + self.width] @ self.matrix.T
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


@dataclass(frozen=True)
class _Mapped(RowSource):
    source: RowSource
    change: Callable[[Rows], Rows]
    columns: int

    @property
    def width(self) -> int:
        return self.columns

    @property
    def has_trials(self) -> bool:
        return self.source.has_trials

    @property
    def has_counts(self) -> bool:
        return self.source.has_counts

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        change = self.change
        return self.source.reduce_parts(lambda part: function(change(part)), merge)

    def in_memory(self, job: str) -> Rows:
        return self.change(self.source.in_memory(job))


def mapped(source: RowSource, change: Callable[[Rows], Rows], width: int) -> RowSource:
    """`change` applied to each part, giving `width` predictors. Rows in memory stay so."""
    return change(source) if isinstance(source, Rows) else _Mapped(source, change, width)


def blas_suited_to(rows: RowSource) -> AbstractContextManager:
    """BLAS's own threads spin for a tenth of a second after each product, on cores that the blocks
    need. Only many columns repay that, and few values never wake them."""
    few = isinstance(rows, Rows) and len(rows) * rows.width < CACHE_VALUES
    return nullcontext() if few or rows.width > THREADED_WIDTH else single_threaded_blas()


def batch_shape(rows: RowSource) -> tuple[int, ...]:
    """(members,), or () for a single data set."""
    return max(values.shape[:-1] for values in rows.arrays) if isinstance(rows, Rows) else ()


def member_count(rows: RowSource) -> int:
    """1 for a single data set."""
    return math.prod(batch_shape(rows))


def members_of(rows: Source, members: Array | slice | int) -> Source:
    """Some members of a batch, or one. What they all share stays as it is."""

    def of_members(values: Array) -> Array:
        return values if values.ndim == 1 else values[members if len(values) > 1 else 0]

    return cast(Source, rows.map_arrays(of_members)) if isinstance(rows, Rows) else rows


def by_row(rows: Rows, function: Callable[[Rows], Array]) -> Array:
    """(..., n), a block at a time, so that the predictors are never copied or built whole."""
    return np.concatenate(rows.reduce(lambda block: [function(block)], operator.add), axis=-1)


def linear_predictor(rows: Rows, coef: Array) -> Array:
    return by_row(rows, lambda block: block.linear_predictor(coef))


def less_offset(rows: Rows) -> Array:
    """The part of the response that the coefficients have to explain."""
    return rows.y if rows.offset is None else rows.y - rows.offset


def times_root_weight(rows: Rows, values: Array) -> Array:
    """Weights are taken as inverse variances, so this makes errors (..., n) equally variable."""
    return values if rows.weights is None else values * np.sqrt(rows.weights)
