"""Least squares on some of the rows, from which every check of rows and errors starts."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkreg.analysis.diagnosis.measures import floored_singular_values
from shrinkreg.core.arrays import Array, dot, ratio, side_by_side
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, Spread, factorise, shifted
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, by_row, less_offset, times_root_weight


@dataclass(frozen=True)
class Subfit:
    """Least squares on the rows that are `kept`, and how every row stands to it."""

    rows: Rows
    intercept: bool
    spread: Spread  # of all the rows, so that a column constant in those kept still counts
    kept: Array

    @staticmethod
    def of(rows: Rows, intercept: bool) -> Subfit:
        return Subfit(rows, intercept, factorise(rows).spread, np.ones(len(rows), bool))

    def on(self, kept: Array) -> Subfit:
        return self if (kept == self.kept).all() else replace(self, kept=kept)

    @cached_property
    def factor(self) -> Factor:
        weights = self.kept * (1.0 if self.rows.weights is None else self.rows.weights)
        return factorise(self.rows if self.kept.all() else replace(self.rows, weights=weights))

    @cached_property
    def problem(self) -> Canonical:
        """About the factor's origin, so that a large offset costs the residuals no digits."""
        if not self.intercept:
            return canonical(self.factor, Coordinates(intercept="none"), self.spread)
        problem = canonical(self.factor, Coordinates(), self.spread)
        anchor = problem.anchor.copy()
        anchor[0] = self.factor.response[0] / self.factor.root[0, 0]
        axes = replace(problem.axes, origin=np.zeros_like(self.factor.origin))
        return replace(problem, anchor=anchor, axes=axes)

    def _columns(self, block: Rows) -> Array:
        return shifted(block, self.factor.origin * self.intercept)

    def residuals(self, rows: Rows) -> Array:
        """On the scale on which the weights make them equally variable."""
        coef = self.problem.coef(1.0)

        def of_block(block: Rows) -> Array:
            return times_root_weight(block, less_offset(block) - self._columns(block) @ coef)

        return by_row(rows, of_block)

    def leverages(self, rows: Rows) -> Array:
        """Above 1 is possible for a row that is not in the fit."""
        problem = self.problem
        root = side_by_side(
            problem.free_root, problem.directions / floored_singular_values(problem)
        )

        def of_block(block: Rows) -> Array:
            scores = self._columns(block) @ root
            return dot(scores, scores) * (1 if block.weights is None else block.weights)

        return by_row(rows, of_block)

    @cached_property
    def residual(self) -> Array:
        return self.residuals(self.rows)

    @cached_property
    def leverage(self) -> Array:
        return self.leverages(self.rows)

    @property
    def clipped_influence(self) -> float:
        """How hard the rows left out would still pull the slopes if their residuals were clipped,
        as Huber's are, over what as many rows scattered among the rest would."""
        signs = times_root_weight(self.rows, np.sign(self.residual) * ~self.kept)
        problem = self.problem

        def of_block(block: Rows) -> Array:
            return block.y @ self._columns(block)

        total = Rows(self.rows.x, signs).reduce(of_block, operator.add)
        shift = total @ problem.covariance_root(1.0)[:, problem.n_free :]
        return float(dot(shift, shift) * problem.nu / max(problem.p * (~self.kept).sum(), 1))

    @property
    def basis(self) -> Array:
        """Columns that are orthonormal over the kept rows."""
        basis = self._columns(self.rows) @ self.problem.covariance_root(1.0)
        return basis if self.rows.weights is None else basis * np.sqrt(self.rows.weights)[:, None]

    @cached_property
    def t(self) -> Array:
        """Each row's distance from the fit to the other kept rows, in standard errors."""
        variance_share = np.where(self.kept, 1 - self.leverage, 1 + self.leverage)
        squares = ratio(self.residual**2, variance_share * (variance_share > 1e-8))
        rss = self.problem.rss - squares * self.kept
        variance = rss / np.maximum(self.problem.nu - self.kept, 1)
        # Where most rows fit exactly, rounding must not make outliers of some of them.
        variance = np.maximum(variance, 1e-20 * self.problem.z2.sum() / len(self.rows) + 1e-300)
        return np.sign(self.residual) * np.sqrt(np.minimum(squares, 1e30 * variance) / variance)
