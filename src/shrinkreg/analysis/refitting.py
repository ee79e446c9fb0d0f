"""The user's methods on the user's data, as cross-validation needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.engine import Solution, shrink
from shrinkreg.engine.cache import BaseCache
from shrinkreg.engine.cross_validation import Folds, HeldOutScores, cross_validate, held_out_loss
from shrinkreg.errors import LimitError
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit

MOST_MASK_VALUES = 30_000_000  # folds × rows


def folds_of(design: Design, count: int, ordered: bool) -> Folds:
    rows = design.rows.in_memory("Cross-validation")
    if min(count, len(rows)) * len(rows) > MOST_MASK_VALUES:
        raise LimitError(
            f"{count:,} folds of {len(rows):,} rows are too many. Use at most "
            f"{max(MOST_MASK_VALUES // len(rows), 2):,}; with so many rows that changes little."
        )
    return Folds.of(rows, count, ordered, design.groups)


def cache_of(design: Design, earlier: Fit | None) -> BaseCache:
    """For all the rows, starting from what an earlier fit to them has done."""
    cache = BaseCache(design.rows)
    if earlier and not earlier.solution.prepared.base_fit.status:
        cache.add(earlier.solution.prepared)
    return cache


@dataclass
class Refit:
    """A method that can be run on any rows. It is not run twice in a row on the same ones."""

    method: Method
    coordinates: Coordinates
    latest: tuple[BaseCache, Solution] | None = None

    def __call__(self, cache: BaseCache) -> Solution:
        if self.latest is None or self.latest[0] is not cache:
            prepared = cache.prepare(self.method.base, self.coordinates)
            self.latest = cache, shrink(prepared, self.method)
        return self.latest[1]


@dataclass(frozen=True)
class CommonLoss:
    """One loss for several methods: the judge's or, between links, the means' squared error."""

    judge: Fit
    refits: Sequence[Refit]

    @property
    def name(self) -> str:
        return self.judge.method.base.loss_name if self._same_link else "squared error"

    def scores(self, folds: Folds) -> HeldOutScores:
        own = partial(held_out_loss, self.judge.method.base, np.asarray(self.judge.sigma))
        loss = own if self._same_link else self._squared_error
        return cross_validate(folds, self.refits, set(self._bases), loss)

    @property
    def _bases(self) -> list[Base]:
        return [refit.method.base for refit in self.refits]

    @property
    def _same_link(self) -> bool:
        return all(base.link == self.judge.method.base.link for base in self._bases)

    def _squared_error(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        means = [base.mean(each) for base, each in zip(self._bases, eta, strict=True)]
        return (rows.y - np.array(means)) ** 2
