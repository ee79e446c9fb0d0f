"""Least squares on some of the rows, and a test of its residuals' variance."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.measures import floored_singular_values
from shrinkreg.core.arrays import Array, column_norms, dot, ratio, side_by_side
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, Spread, factorise, shifted
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, by_row, less_offset, linear_predictor, times_root_weight

ROWS_TESTED = 20_000  # enough to find any change of variance that matters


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

    @cached_property
    def exact(self) -> bool:
        """Whether it leaves no more than the rounding of the response."""
        response, problem = self.factor.response, self.problem
        return bool(problem.rss <= 1e-20 * problem.z2.sum() + 1e-28 * dot(response, response))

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

        undetermined = problem.n_free + np.flatnonzero(problem.lam == 0)

        def of_block(block: Rows) -> Array:
            scores = self._columns(block) @ root
            scores[:, undetermined] *= np.abs(scores[:, undetermined]) > 1  # less is rounding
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


class UnequalVariance(NamedTuple):
    column: int | None  # what the spread follows best; None for the fitted value
    ratio: float  # the residuals' size in the top third of that, over the bottom third
    p: float
    weights: Array  # that would even the spread out


def unequal_variance(fit: Subfit) -> UnequalVariance:
    """Glejser's test of the residuals' size against the rank of the fitted value and of each
    column, with Bonferroni's allowance for trying them all."""
    from scipy.special import stdtr

    step = max(1, len(fit.rows) // ROWS_TESTED)
    rows, kept = fit.rows[::step], fit.kept[::step]
    variance_share = 1 - (fit.leverage if step == 1 else np.zeros(len(rows)))
    kept = kept & (variance_share > 1e-8)
    size = np.abs(fit.residual[::step][kept]) / np.sqrt(variance_share[kept])
    slopes = fit.problem.coef(1.0)
    drivers = np.column_stack([rows.matrix, rows.linear_predictor(slopes)])[kept]
    places = np.column_stack([ranks(driver) for driver in drivers.T])
    centred = size - size.mean()
    r = ratio(centred @ places, column_norms(places) * np.linalg.norm(centred))
    j = int(np.abs(r).argmax())
    if abs(r[-1]) > 0.95 * abs(r[j]) and rows.width > 1:  # the fitted value is the simpler story
        j = rows.width
    df, best = len(size) - 2, min(np.abs(r).max(), 1 - 1e-12)
    p = min(1, 2 * len(r) * stdtr(df, -best * np.sqrt(df / (1 - best**2))))

    growth, low, high = _growth(drivers[:, j], size)
    if (column := j if j < rows.width else None) is None:
        driver = linear_predictor(fit.rows, slopes)
    else:
        driver = by_row(fit.rows, lambda block: block.matrix[:, j].copy())
    position = np.clip(ratio(driver - low, np.asarray(high - low)), -1, 2)
    return UnequalVariance(column, growth, float(p), growth ** (-2 * position))


def _growth(driver: Array, size: Array) -> tuple[float, float, float]:
    """The mean size in the driver's top third over that in its bottom third, and its two means."""
    low, high = np.quantile(driver, [1 / 3, 2 / 3])
    bottom, top = driver <= low, driver >= high
    if low == high:  # mostly one value, as in a dummy
        top = driver > low if (driver > low).any() else top
        bottom = ~top if not top.all() else top
    sizes = np.maximum([size[bottom].mean(), size[top].mean()], 1e-6 * size.mean())
    return float(sizes[1] / sizes[0]), driver[bottom].mean(), driver[top].mean()


def ranks(values: Array) -> Array:
    """Centred, with ties sharing theirs. pandas' `rank` makes a large diagnosis 70% slower."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2 - len(values) / 2)[which]
