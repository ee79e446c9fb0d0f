"""Many methods on one set of rows, with each base fitted once."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from shrinkreg.bases import Base
from shrinkreg.core.rows import RowSource
from shrinkreg.data import Design
from shrinkreg.model.method import Method
from shrinkreg.model.pipeline import Prepared, Solution, prepare, shrink
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.catalogue import ADAPTIVE


def setting_of(method: Method) -> Hashable:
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
    design: Design
    rows: RowSource  # the design's, or a batch of its folds
    ready: dict[Hashable, Prepared] = field(default_factory=dict)

    @staticmethod
    def of(design: Design, earlier: Fit | None) -> Solver:
        """For all the rows, starting from what an earlier fit to them has done."""
        if earlier is None or earlier.solution.prepared.base_fit.status:
            return Solver(design, design.rows)
        return Solver(design, design.rows, {setting_of(earlier.method): earlier.solution.prepared})

    def prepared(self, method: Method) -> Prepared:
        if (key := setting_of(method)) not in self.ready:
            coordinates = method.coordinates(self.design.names, self.design.terms)
            self.ready[key] = prepare(self.rows, method.base, coordinates)
        return self.ready[key]

    def __call__(self, method: Method) -> Solution:
        return shrink(self.prepared(method), method)
