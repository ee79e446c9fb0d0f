"""A joint likelihood as the lasso's smooth cost. Its own coefficients are last, and free."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from shrinkreg.bases import JointBase
from shrinkreg.bases.glm.maximum import Survey
from shrinkreg.bases.joint.surface import JointSurface
from shrinkreg.core.arrays import Array, dot, ratio, side_by_side
from shrinkreg.core.rows import Rows
from shrinkreg.engine.deviance import LEAST_SQUARES, PRECISION, Model
from shrinkreg.engine.prepared import Prepared
from shrinkreg.numerics.active_set import Slope


@dataclass(frozen=True)
class OnSurface:
    """The surface's cost at `anchor + (gamma * scale) @ axes`."""

    surface: JointSurface
    anchor: Array  # (members, rank)
    axes: Array  # (p, rank)
    scale: Array  # (members, p)

    @property
    def height(self) -> int:
        return self.surface.rank

    def position(self, gamma: Array) -> Array:
        return self.anchor + (gamma * self.scale) @ self.axes

    def at(self, gamma: Array) -> Slope:
        cost, score, curvature, weight = self.surface.at(self.position(gamma))
        lengths = np.sqrt(dot(self.axes, self.axes))
        # Large counts have large scores, whose rounding grows with their curvature.
        sizes = ratio(np.einsum("mii->mi", curvature) @ self.axes.T**2, lengths)
        return Slope(
            cost,
            PRECISION * (np.abs(cost) + weight + 1),
            score @ self.axes.T * self.scale,
            PRECISION * np.maximum(weight[:, None] * lengths, sizes) * self.scale,
            curvature,
        )

    def _chosen(self, chosen: Array) -> Array:
        return self.axes[chosen] * np.take_along_axis(self.scale, chosen, axis=1)[..., None]

    def root(self, slope: Slope, chosen: Array) -> Array:
        assert slope.weights is not None
        values, vectors = np.linalg.eigh(slope.weights)
        return self._chosen(chosen) @ (vectors * np.sqrt(values.clip(0))[:, None])

    def curvature(self, slope: Slope, chosen: Array) -> Array:
        assert slope.weights is not None
        axes = self._chosen(chosen)
        return axes @ slope.weights @ axes.mT

    def take(self, members: Array) -> OnSurface:
        surface = self.surface.take(members)
        return OnSurface(surface, self.anchor[members], self.axes, self.scale[members])

    def only(self, columns: Array) -> OnSurface:
        return replace(self, axes=self.axes[columns], scale=self.scale[:, columns])


class JointModel(NamedTuple):
    """The coefficients of a plain `Model`, and then the auxiliary ones."""

    plain: Model
    deviance: OnSurface
    start: Array  # (members, p)

    @staticmethod
    def of(rows: Rows, prepared: Prepared) -> JointModel:
        coordinates = prepared.coordinates
        base, plain = cast(JointBase, prepared.base), Model.of(rows, LEAST_SQUARES, coordinates)
        surface = base.surface_of(Survey.of(rows, coordinates.intercept != "none"))
        columns, members, k = plain.deviance, len(plain.deviance.scale), len(base.own_names)

        root = np.sqrt(columns.weights.mean(axis=0))[:, None]
        axes = np.linalg.lstsq(surface.basis.columns(rows) * root, columns.columns.T * root)[0].T
        anchor = surface.directions(np.atleast_2d(plain.target).T).T[k:]
        if not base.has_intercept:  # which only its own axis is to move
            axes[np.array(plain.shrunk + plain.free) > 0, 0] = anchor[:, 0] = 0
        axes = np.r_[side_by_side(axes, np.zeros(k)), np.eye(surface.rank)[axes.shape[1] :]]
        scale = side_by_side(columns.scale, np.ones(k) / np.sqrt(root.T @ root)[0])

        start, first = np.zeros(scale.shape), len(plain.shrunk)
        start[:, first:] = surface.guess(members) @ np.linalg.pinv(axes[first:])
        anchor = np.broadcast_to(anchor, (members, surface.rank))
        return JointModel(plain, OnSurface(surface, anchor, axes, scale), ratio(start, scale))

    def coef(self, gamma: Array) -> Array:
        """(..., members, coefficients) in data units."""
        width = self.plain.deviance.scale.shape[1]
        own = (gamma * self.deviance.scale)[..., width:]
        return self.deviance.surface.basis.completed(self.plain.coef(gamma[..., :width]), own)

    def held_out(self, held: Array, gamma: Array) -> Array:
        """(candidates, members): the deviance that rows with these copies would add. It needs no
        row to have a deviance of its own (Verweij and van Houwelingen 1993)."""
        training = self.deviance.surface
        rows = training.rows.in_memory("")
        both = replace(training, rows=replace(rows, copies=rows.copies + held))
        return np.array(
            [2 * (both.cost(at) - training.cost(at)) for at in self.deviance.position(gamma)]
        )
