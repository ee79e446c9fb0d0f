"""The first step: the base, fitted to the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.core.factor import Spread
from shrinkreg.core.layout import Layout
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
        fit, coordinates, spread = self.base_fit, self.coordinates, self.base_fit.spread
        if fit.auxiliary:
            coordinates, spread = _with_auxiliary(self.layout, coordinates, spread)
        return canonical(fit.information, coordinates, spread, self.base.known_dispersion)

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.rows.width, self.coordinates.intercept != "none", self.base_fit.auxiliary
        )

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


def _with_auxiliary(
    layout: Layout, coordinates: Coordinates, spread: Spread | None
) -> tuple[Coordinates, Spread | None]:
    """Auxiliary coefficients are free, and take no part in the target or the restrictions."""

    def padded(values: Array) -> Array:
        return side_by_side(values, np.zeros(len(layout.auxiliary)))

    def widened(equations: Equations | None) -> Equations | None:
        return equations and Equations(padded(equations.matrix), equations.value)

    coordinates = replace(
        coordinates,
        free=(*coordinates.free, *layout.auxiliary_positions),
        target=None if coordinates.target is None else padded(coordinates.target),
        exact=widened(coordinates.exact),
        stochastic=widened(coordinates.stochastic),
    )
    return coordinates, spread and Spread(padded(spread.centred), padded(spread.raw), spread.total)


def prepare(rows: RowSource, base: Base, coordinates: Coordinates) -> Prepared:
    return Prepared(rows, base, coordinates, fit_base(rows, base, coordinates))
