"""The partial likelihood as a function of the slopes, and the ways in which it only rises."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkreg.bases.glm.surface import predictor
from shrinkreg.bases.joint.surface import JointSurface
from shrinkreg.bases.survival.risk_sets import Hazards, RiskSets
from shrinkreg.core.arrays import Array, ratio, weighted_gram
from shrinkreg.core.caching import cached_property
from shrinkreg.core.rows import Rows
from shrinkreg.core.sizes import CACHE_VALUES
from shrinkreg.numerics.newton import Point


@dataclass(frozen=True, kw_only=True)
class CoxSurface(JointSurface):
    """Every row's term depends on the others, so the columns are always held."""

    efron: bool = True
    steady: bool = False  # see `steadied`

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets.of(self._rows, self.efron)

    @property
    def _rows(self) -> Rows:
        return self.rows.in_memory("Cox regression")

    @property
    def columns(self) -> Array:
        assert self.held is not None
        return self.held

    @property
    def bare(self) -> Self:
        return self

    @property
    def steadied(self) -> Self:
        """An early event has a score near 1 and hardly any curvature. With about as many columns as
        events it gets a direction to itself, which would pass for a strong signal. So the curvature
        moves toward one that counts each row's event as much as its expected events."""
        return self._with_sets(replace(self, steady=True), self.sets)

    @property
    def doubt(self) -> Array:
        """The maximum runs off as the columns near the events, and its curvature does not tell."""
        return 1 / np.maximum(1 - self._crowding, 1e-6) ** 2

    @property
    def _crowding(self) -> Array:
        return np.minimum(ratio(self.rank - 1, self.sets.counts), 1)

    @property
    def own_weights(self) -> Array:
        """A row that is censored before the first event is in no risk set."""
        return self.sets.weights * (self.sets.reached > 0)

    def take(self, members: Any) -> Self:
        return self._with_sets(super().take(members), self.sets.take(members))

    def _with_sets(self, other: Self, sets: RiskSets) -> Self:
        vars(other)["sets"] = sets  # which spares sorting the rows again
        return other

    def chunks(self, members: int, fewest: int, values: int = CACHE_VALUES) -> list[slice]:
        """Smaller than usual, since there are running sums for every column."""
        return super().chunks(members, fewest, values)

    def hazards(self, theta: Array) -> Hazards:
        return self.sets.at(predictor(self._rows, self.columns, theta))

    def summed(self, theta: Array) -> Point:
        sets, hazards = self.sets, self.hazards(theta)
        curvature = np.zeros((len(theta), self.rank, self.rank))
        curvature[:, 1:, 1:] = hazards.information(self.columns[:, 1:])  # the constant has none
        if self.steady:
            gram = weighted_gram(self.columns, sets.events - hazards.score / 2)
            gram -= ratio(gram[:, :, :1] * gram[:, :1], gram[:, :1, :1])  # about the mean
            curvature += self._crowding[:, None, None] ** 2 * (gram - curvature)
        curvature[:, 0, 0] = sets.events.sum(axis=-1)  # the sum of the working weights
        weight = np.ones(len(theta)) * sets.weights.sum(axis=-1)
        return Point(hazards.cost, hazards.score @ self.columns, curvature, weight)

    def cost(self, theta: Array) -> Array:
        return self.hazards(theta).cost

    def deviances(self, theta: Array) -> Array:
        """The events, times the share of their variation that is left unexplained. Each member
        only reweights the rows' costs, which is right to first order."""
        rows, typical = self._rows, self
        if rows.copies is not None and rows.copies.ndim > 1:
            typical = replace(self, rows=replace(rows, copies=rows.copies.mean(axis=0)))
        costs = typical.hazards(np.r_[0 * theta[:1], theta]).row_costs @ self.sets.weights.T
        events = self.sets.events.sum(axis=-1)
        return events * np.exp(ratio(2 * (costs[1:] - costs[0]), events))

    def _margins(self, block: Rows, columns: Array, directions: Array) -> Array:
        """The likelihood never falls if every event is at least as high as all who are at risk. It
        is enough to hold each row below the last event that it outlived, and tied events level."""
        change = np.atleast_2d(directions) @ columns.T
        earlier, tied = self.sets.of_rivals(change)
        margins = np.stack([earlier - change, change - tied, tied - change])
        return margins if directions.ndim > 1 else margins[:, 0]
