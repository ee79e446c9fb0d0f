"""Cross-validation of whole methods: scaling, base and tuning are all repeated in every fold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from numbers import Integral
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.measure import Measure
from shrinkreg.analysis.solver import Solver, preparation_key
from shrinkreg.bases import BaseFit, LeastSquares
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import BLOCK_VALUES, Rows
from shrinkreg.core.rowwise import add_each
from shrinkreg.core.spectrum import LARGE
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import Design
from shrinkreg.engine import Prepared
from shrinkreg.engine.folds import folds
from shrinkreg.errors import LimitError, SpecificationError
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit

TIE = 2.0  # standard errors of the paired gap
BATCHED = 200_000  # values in the folds that are fitted as one batch
MOST_MASKED = 30_000_000  # folds × rows
STRETCH = 10 * BLOCK_VALUES  # values copied at once when rows are sorted into folds


class Scores(NamedTuple):
    loss: Measure  # held out, per row
    failed: Array  # (methods,) the folds in which it has no estimate; any makes its loss NaN
    dropped: int  # folds in which no method has one, and which count for none


class Scoring(NamedTuple):
    """One loss for all methods, so that their scores can be compared."""

    name: str
    loss: Callable[[Rows, Array], Array]  # of linear predictors (methods, n), before the weights

    @staticmethod
    def of(judge: Fit, methods: Sequence[Method]) -> Scoring:
        """The judge's own loss or, between different links, the squared error of the mean."""
        base, sigma, probe = judge.method.base, np.asarray(judge.sigma), np.ones(1)
        bases = [method.base for method in methods]

        def own(rows: Rows, eta: Array) -> Array:
            scale = sigma if rows.weights is None else sigma / np.sqrt(rows.weights)
            return base.loss(rows.y, eta, scale)

        def of_means(rows: Rows, eta: Array) -> Array:
            return (rows.y - np.array([b.mean(e) for b, e in zip(bases, eta, strict=True)])) ** 2

        if any(other.mean(probe) != base.mean(probe) for other in set(bases)):
            return Scoring("squared error", of_means)
        names = {"glm": "deviance", "robust": f"the robust loss of '{base.name}'"}
        return Scoring(names.get(base.family, "squared error"), own)


def check_folds(count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 2:
        raise SpecificationError(f"folds must be a whole number from 2 up, not {count!r}.")
    return int(count)


@dataclass(frozen=True)
class Folds:
    design: Design
    rows: Rows
    ordered: bool
    train: Array  # (folds, n)
    held_by: Array  # (n,) the fold that scores each row, or -1

    @staticmethod
    def of(design: Design, ordered: bool, count: int) -> Folds:
        rows = design.rows.in_memory("Cross-validation")
        if min(count, len(rows)) * len(rows) > MOST_MASKED:
            raise LimitError(
                f"{count:,} folds of {len(rows):,} rows are too many. Use at most "
                f"{max(MOST_MASKED // len(rows), 2):,}; with so many rows that changes little."
            )
        if design.groups is None or ordered:
            train, test = folds(rows, ordered, count)
        else:  # a row's own cluster would give its error away
            test = design.groups % count == np.arange(min(count, design.groups.max() + 1))[:, None]
            train = ~test
        held_by = np.where(test.any(axis=0), test.argmax(axis=0), -1)
        return Folds(design, rows, ordered, train, held_by)

    @property
    def scheme(self) -> str:
        if self.ordered:
            return f"forecasts of the later half, in {len(self.train)} steps"
        if self.design.groups is not None:
            return f"{len(self.train)}-fold cross-validation, by whole clusters"
        one_each = len(self.train) == len(self.rows)
        return f"{'leave-one-out' if one_each else f'{len(self.train)}-fold'} cross-validation"

    @cached_property
    def together(self) -> Solver | None:
        """All the rows and then each fold, as one batch, where that is small."""
        rows = self.rows
        if (len(self.train) + 1) * len(rows) * (rows.width + 1) > BATCHED or rows.width >= LARGE:
            return None
        return self._on(np.vstack([np.ones(len(rows)), self.train]))

    def score(self, methods: Sequence[Method], scoring: Scoring) -> Scores:
        coef, statuses = [], []
        for solver in self._solvers(methods):
            solutions = [solver(method) for method in methods]
            coef.append(np.stack([np.atleast_2d(s.coef) for s in solutions], axis=1))
            statuses.append(np.stack([np.atleast_1d(s.status) for s in solutions], axis=1))
        every, fails = (np.concatenate(parts)[-len(self.train) :] for parts in (coef, statuses))
        fails = fails != 0
        dropped = fails.all(axis=1)
        dropped &= 2 * dropped.sum() <= len(fails)  # but too few would be left to judge by
        held_by = np.where(dropped[self.held_by], -1, self.held_by)
        total, least, squares = replace(self, held_by=held_by)._losses(every, scoring)
        n, failed = int((held_by >= 0).sum()), fails[~dropped].sum(axis=0)
        weight = n if self.rows.weights is None else self.rows.weights[held_by >= 0].sum()
        cov = (squares - np.outer(total, total) / n) * n / max(n - 1, 1) / weight**2
        mean = np.where(failed > 0, np.nan, (least + total) / weight)
        return Scores(Measure(mean, cov, TIE), failed, int(dropped.sum()))

    def _solvers(self, methods: Sequence[Method]) -> Iterator[Solver]:
        """Small folds as a batch; large ones singly, which takes each base's fast path."""
        rows, count = self.rows, len(self.train)
        step, wide = BATCHED // (len(rows) * (rows.width + 1)), len(rows) < 2 * rows.width
        if self.together:
            yield self.together
        elif wide and not self.ordered:
            # Rows of zeros would leave the factor singular, and its decomposition slow.
            yield from (Solver(self.design, _chosen(rows, train)) for train in self.train)
        elif step >= min(count, 4):
            for first in range(0, count, step):
                yield self._on(self.train[first : first + step])
        else:
            yield from self._singly(methods)

    def _on(self, train: Array) -> Solver:
        return Solver(self.design, replace(self.rows, copies=1.0 * train))

    def _singly(self, methods: Sequence[Method]) -> Iterator[Solver]:
        plain = {
            preparation_key(m): m
            for m in methods
            if isinstance(m.base, LeastSquares) and m.restrictions is None
        }
        factors = self._merged() if plain and not self.ordered else []
        for fold, train in enumerate(self.train):
            solver = self._on(train)
            for key, method in plain.items() if factors else ():
                coordinates = method.coordinates(self.design.names, self.design.terms)
                fit = BaseFit(factors[fold])
                solver.ready[key] = Prepared(solver.rows, method.base, coordinates, fit)
            yield solver

    def _merged(self) -> list[Factor]:
        """Every fold's least-squares factor in one pass, from those of the held-out parts."""

        def parts_of(stretch: slice) -> list[Factor | None]:
            rows, held_by = self.rows[stretch], self.held_by[stretch]
            masks = (held_by == fold for fold in range(len(self.train)))
            return [factorise(_chosen(rows, mask)) if mask.any() else None for mask in masks]

        def merge(first: list[Factor | None], second: list[Factor | None]) -> list[Factor | None]:
            return [a.merge(b) if a and b else a or b for a, b in zip(first, second, strict=True)]

        size = max(STRETCH // (self.rows.width + 1), 4 * len(self.train) * self.rows.width)
        stretches = [slice(start, start + size) for start in range(0, len(self.rows), size)]
        parts = [part for part in map_reduce(parts_of, merge, stretches) if part]
        before = list(accumulate(parts, Factor.merge))
        after = list(accumulate(parts[::-1], Factor.merge))[::-1]
        inner = [a.merge(b) for a, b in zip(before, after[2:], strict=False)]
        return [after[1], *inner, before[-2]]

    def _losses(self, coef: Array, scoring: Scoring) -> tuple[Array, Array, Array]:
        """Sums and cross-products of each loss over its row's least, which keeps small gaps."""
        size = max(BLOCK_VALUES * 4 // (self.rows.width + coef.shape[1]), 1)

        @np.errstate(all="ignore")  # a wild estimate may overflow, and then simply ranks last
        def of_block(start: int) -> tuple[Array, Array, Array]:
            block, held_by = self.rows[start : start + size], self.held_by[start : start + size]
            x, eta = block.matrix, np.zeros((len(block), coef.shape[1]))
            for fold in np.unique(held_by[held_by >= 0]):
                which = held_by == fold
                eta[which] = x[which] @ coef[fold, :, 1:].T + coef[fold, :, 0]
            eta = eta.T if block.offset is None else eta.T + block.offset
            losses = np.fmin(scoring.loss(block, eta), 1e140) * (held_by >= 0)
            losses = losses if block.weights is None else losses * block.weights
            least = losses.min(axis=0)
            losses -= least
            return losses.sum(axis=1), least.sum(), losses @ losses.T

        return map_reduce(of_block, add_each, range(0, len(self.rows), size))


def _chosen(rows: Rows, which: Array) -> Rows:
    per_row = (rows.y, rows.weights, rows.offset)
    return Rows(rows.x[:][which], *(a if a is None else a[which] for a in per_row))  # type: ignore[arg-type]
