"""What the unshrunk sub-models explain: a sum of squares, or a deviance.

Both kinds give shares of what the null model leaves. They answer for the rows as they are, or for a
batch of resamples, so each answer has an axis for these members.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkreg.analysis import shapley
from shrinkreg.analysis.submodels import Submodels
from shrinkreg.bases.glm.surface import BaseSurface
from shrinkreg.core.arrays import EPS, Array, column_norms, dot, ratio, weighted_gram
from shrinkreg.core.factor import Factor, shifted
from shrinkreg.core.rows import Rows, less_offset
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.engine import Prepared
from shrinkreg.numerics.newton import Restricted, maximise

SETTLED = 1e-7  # a sub-model has converged when a step would gain less deviance than this


@dataclass(frozen=True)
class Squares:
    """From cross-products (members, r + 1, r + 1) of the terms' axes and the response, which is
    scaled so that the null model leaves a sum of squares of 1."""

    gram: Array
    sizes: Array

    @staticmethod
    def of(models: Submodels, factor: Factor) -> Squares:
        joint = models.beyond_shared(factor)
        lengths = column_norms(joint)
        explained = factor.response[int(0 in models.always) :]
        lengths[-1] = np.sqrt(explained @ explained + factor.rss)
        joint *= ratio(1, lengths)
        return Squares((joint.T @ joint)[None], models.sizes)

    @staticmethod
    def of_working_columns(models: Submodels, columns: Array, copies: Array) -> Squares:
        """For each member's `copies` of the rows of `working_columns`."""
        gram = np.moveaxis(weighted_gram(columns, copies / copies.mean()), 0, -1)
        intercept = int(0 in models.always)
        null = shapley.swept(gram, intercept)
        left = shapley.swept(null, models.shared_axes.shape[1] - intercept)
        scale = ratio(1, np.sqrt(null[-1, -1].clip(0)))
        left[-1] *= scale
        left[:, -1] *= scale
        return Squares(np.moveaxis(left, -1, 0), models.sizes)

    @property
    def unexplained_by_controls(self) -> Array:
        return self.gram[:, -1, -1]

    @property
    def work(self) -> tuple[float, float]:
        """Roughly, in nanoseconds: of every subset, and of one order."""
        left = self.sizes[::-1].cumsum()[::-1] + 1
        doubled = 2.0 ** np.arange(len(left)).clip(max=60)
        members, r = len(self.gram), left[0]
        every = float(doubled @ (5 * left**2 * self.sizes + 5 * len(left)))
        return members * every, 3e4 + members * (10 * r**2 + r**3 / 30)

    def of_subsets(self, masks: Array) -> Array:
        """(masks, members): what each subset of the terms explains, beyond the controls."""
        gram, found = self.gram, []
        for mask in masks:
            used = np.flatnonzero(np.repeat(mask, self.sizes))
            inner = gram[:, used[:, None], used] + shapley.ALIASED * np.eye(len(used))
            found.append(dot(gram[:, -1, used], np.linalg.solve(inner, gram[:, used, -1:])[..., 0]))
        return np.array(found)

    def of_every_subset(self) -> Array:
        return shapley.explained_by_every_subset(self.gram, self.sizes)

    def gains_along(self, orders: Array) -> Array:
        return shapley.gains_along(orders, self.gram, self.sizes)


def working_columns(models: Submodels, prepared: Prepared) -> Array:
    """(n, k + r + 1): every axis and the response, made such that least squares gives the base's
    estimate. They are whitened, and weighted as a robust base weights them in the end."""
    rows, fit = prepared.rows.in_memory("Comparing sub-models"), prepared.base_fit
    coef = prepared.problem.coef(1.0)
    axes = shifted(rows, models.factor.origin) @ np.c_[models.shared_axes, models.axes]
    response, errors = less_offset(rows), rows.y - rows.linear_predictor(coef)
    response = response - (response.mean() if 0 in models.always else 0)
    joint = fit.whiten(rows, np.c_[axes, response, errors])
    _, score, curvature, _ = fit.scores(rows, coef, np.zeros((len(coef), 0)))
    # In an exact fit a robust base's scale is rounding too, and would reject rows at random.
    exact = np.abs(errors) <= 100 * EPS * (abs(coef[0]) + np.abs(rows.matrix) @ np.abs(coef[1:]))
    exact, errors = exact | (joint[:, -1] == 0), joint[:, -1]
    weights, curvature = np.where(exact, 1, ratio(score, errors)), np.where(exact, 1, curvature)
    # Robust weights shrink the errors of clean data too (Renaud and Victoria-Feser 2010).
    stretch = np.sqrt(
        np.average(weights, weights=rows.copies) / np.average(curvature, weights=rows.copies)
    )
    joint[:, -2] += (stretch - 1) * errors
    joint = joint[:, :-1] * np.sqrt(weights)[:, None]
    return joint * ratio(1, column_norms(joint))


@dataclass(frozen=True)
class Deviance:
    """Each sub-model is fitted by maximum likelihood, to the rows as they are. A resample only
    reweights the rows' deviances, which is right to first order since those are at a minimum."""

    models: Submodels
    surface: BaseSurface
    copies: Array | None = None

    @cached_property
    def unexplained_by_controls(self) -> Array:
        return 1 - self.of_subsets(np.zeros((1, len(self.models)), bool))[0]

    @property
    def work(self) -> tuple[float, float]:
        members = 1 if self.copies is None else len(self.copies)
        rows, terms = float(self.models.factor.count), len(self.models)
        if isinstance(self.surface.rows, Rows):
            rows = len(self.surface.rows)
        each = rows * (150 + self.surface.rank**2 / 3 + members / 10) + self.surface.rank**3
        return 2.0 ** min(terms, 60) * each, terms * each

    def of_every_subset(self) -> Array:
        masks = shapley.every_subset(len(self.models))
        wanted = shapley.admissible(self.models.lower)
        found = self.of_subsets(masks[wanted])
        values = np.zeros((len(masks), found.shape[1]))
        values[wanted] = found
        return values

    def gains_along(self, orders: Array) -> Array:
        turns = orders.argsort(axis=1)
        masks = turns[:, None, :] < np.arange(turns.shape[1] + 1)[:, None]
        distinct, which = np.unique(masks.reshape(-1, turns.shape[1]), axis=0, return_inverse=True)
        values = self.of_subsets(distinct)[which.reshape(masks.shape[:2])]
        return np.take_along_axis(np.diff(values, axis=1), turns[..., None], axis=1).swapaxes(1, 2)

    def of_subsets(self, masks: Array) -> Array:
        """(masks, members): what each subset of the terms explains, with the controls."""
        shared = np.ones((len(masks), self._own + self.models.shared_axes.shape[1]), bool)
        used = np.c_[shared, masks[:, self.models.owner]]
        size = max(2 * BLOCK_VALUES // self._directions.size, 1)
        parts = np.array_split(used, -(-len(used) // size))
        found = np.concatenate([self._deviance(self._fit(p, self._null)) for p in parts])
        return 1 - ratio(found, self.of_null)

    @cached_property
    def of_null(self) -> Array:
        """(members,) the deviance with no more than the intercept."""
        return self._deviance(self._null)[0]

    @cached_property
    def _directions(self) -> Array:
        """(rank, K + k + r): the auxiliary coefficients and every axis, on the surface."""
        axes = self.models.in_data_units(np.c_[self.models.shared_axes, self.models.axes])
        directions = self.surface.directions(axes)
        return directions * ratio(1, column_norms(directions))

    @property
    def _own(self) -> int:
        """The number of auxiliary coefficients, which every sub-model has."""
        return len(self.surface.basis.origin) - self.surface.rows.width

    @cached_property
    def _null(self) -> Array:
        used = np.arange(self._directions.shape[1]) < self._own + (0 in self.models.always)
        start = self.surface.guess(1) if self._own else np.zeros((1, self.surface.rank))
        return self._fit(used[None], start)

    def _fit(self, used: Array, start: Array) -> Array:
        anchor = np.broadcast_to(start, (len(used), start.shape[1]))
        first = np.argsort(~used, kind="stable")[:, : max(used.sum(axis=1).max(), 1)]
        directions = self._directions.T[first] * np.take_along_axis(used, first, 1)[..., None]
        along = Restricted(self.surface, anchor, directions.mT)
        return along.position(maximise(along, np.zeros(first.shape), gain=SETTLED).theta)

    def _deviance(self, theta: Array) -> Array:
        surface = self.surface
        if self.copies is not None:
            surface = replace(surface, rows=replace(surface.rows.in_memory(""), copies=self.copies))
        chunks = surface.chunks(len(theta), fewest=16)
        return np.concatenate([surface.deviances(theta[chunk]) for chunk in chunks])


Explained = Squares | Deviance


def explained_by(models: Submodels, prepared: Prepared) -> Explained:
    if surface := prepared.base_fit.surface_over(prepared.rows, prepared.coordinates):
        return Deviance(models, surface)
    if prepared.base.closed_form:
        return Squares.of(models, models.factor)
    rows, columns = (
        prepared.rows.in_memory("Comparing sub-models"),
        working_columns(models, prepared),
    )
    copies = np.ones(len(rows)) if rows.copies is None else rows.copies
    return Squares.of_working_columns(models, columns, copies[None])
