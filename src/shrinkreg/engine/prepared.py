"""The first step: the base, fitted to the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import RowSource
from shrinkreg.engine.restricted import fit_base
from shrinkreg.shrinkage.adaptive import Posterior, posterior


@dataclass(frozen=True)
class Prepared:
    """A base fit in canonical form. Any number of filters can share it."""

    rows: RowSource
    base: Base
    coordinates: Coordinates
    base_fit: BaseFit

    @cached_property
    def problem(self) -> Canonical:
        fit = self.base_fit
        return canonical(fit.information, self.coordinates, fit.spread, self.base.known_dispersion)

    @cached_property
    def posterior(self) -> Posterior:
        if not self.base.known_dispersion:
            return posterior(self.problem)
        counted = replace(self.problem, n=self.observations)
        return replace(posterior(counted), problem=self.problem)

    @property
    def observations(self) -> Array:
        """Where the dispersion is known, a row of weight 3 tells as much as three rows."""
        spread = self.base_fit.spread
        return spread.total if spread and self.base.known_dispersion else self.problem.n

    @property
    def status(self) -> Array:
        return self.problem.status | self.base_fit.status

    def on(self, rows: RowSource) -> Prepared:
        """The same base and coordinates, fitted to other rows."""
        return prepare(rows, self.base, self.coordinates)


def prepare(rows: RowSource, base: Base, coordinates: Coordinates) -> Prepared:
    return Prepared(rows, base, coordinates, fit_base(rows, base, coordinates))
