"""Many methods on one set of rows, with each base fitted once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkreg.bases import Base, LeastSquares
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import RowSource
from shrinkreg.data import Design
from shrinkreg.engine import Prepared, Solution, prepare, shrink
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Criterion


def preparation_key(method: Method) -> Hashable:
    """Equal for methods that differ only in their filter and its rules."""
    pooled = method.restrictions is not None and method.estimator is ADAPTIVE
    given = id(method.target), id(method.restrictions), pooled
    return method.base, method.scale, method.intercept, method.free, given


def caution(base: Base) -> int:
    """Higher for a base that assumes less, and so can stand in for the truth beside another."""
    order = ("ols", "logistic", "poisson", "", "heteroscedastic", "ar1", "huber", "bisquare", "mm")
    return order.index(base.name if base.name in order else "")


@dataclass(frozen=True)
class Solver:
    """Called with a method, it gives the solution, and keeps what other methods can share."""

    design: Design
    rows: RowSource  # the design's, or a batch of its folds
    ready: dict[Hashable, Prepared] = field(default_factory=dict)
    batch: Solver | None = None  # one whose first member is these same rows
    solved: dict[int, tuple[Method, Solution]] = field(default_factory=dict)  # by the method's id

    @staticmethod
    def of(design: Design, earlier: Fit | None, batch: Solver | None = None) -> Solver:
        """For all the rows, starting from what an earlier fit to them has done."""
        solver = Solver(design, design.rows, batch=batch)
        if earlier and not earlier.solution.prepared.base_fit.status:
            solver.ready[preparation_key(earlier.method)] = earlier.solution.prepared
        return solver

    def prepared(self, method: Method) -> Prepared:
        if (key := preparation_key(method)) not in self.ready:
            coordinates = method.coordinates(self.design.names, self.design.terms)
            self.ready[key] = prepare(self.rows, method.base, coordinates)
        return self.ready[key]

    def __call__(self, method: Method) -> Solution:
        if id(method) not in self.solved:
            solution = self._borrowed(method) or shrink(self.prepared(method), method)
            self.solved[id(method)] = method, solution
        return self.solved[id(method)][1]

    def _borrowed(self, method: Method) -> Solution | None:
        """On small data a search costs the same for a batch as for one, so the batch's serves."""
        searched = any(isinstance(rule, Criterion) for rule in method.settings.values())
        if not (self.batch and searched and isinstance(method.base, LeastSquares)):
            return None
        prepared, found = self.prepared(method), self.batch(method)
        if found.status[0] or not prepared.problem.complete:
            return None
        values, unclipped = _first(found.tuned.values), _first(found.tuned.unclipped)
        solution = shrink(prepared, replace(method, settings=values))
        return replace(solution, tuned=replace(solution.tuned, unclipped=unclipped))


def _first(parameters: Mapping[str, Array]) -> dict[str, Array]:
    """Those of a batch's first member."""
    return {name: np.asarray(np.ravel(value)[0]) for name, value in parameters.items()}
