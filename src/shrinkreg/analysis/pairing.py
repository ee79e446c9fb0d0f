"""The difference of two fits' MSE matrices, in one set of coordinates and under one truth."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import EPS, Array, dot
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, less_offset
from shrinkreg.errors import EstimationError, SpecificationError, listing, require_known
from shrinkreg.explain.wording import option
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.shrinkage.shrunk import Shrunk

# The sandwich covariance that mends a plain base's own, for each departure from its model.
SANDWICHES = {"serial correlation": "HAC", "unequal variance": "HC3", "overdispersion": "HC3"}


class Moments(NamedTuple):
    """In canonical coordinates, each in units of the base's standard error σ/√λ."""

    cov: Array  # (m, m)
    bias: Array  # (..., m) for each true β
    mse: Array  # (...) the trace, back on the scale of the coordinates


@dataclass(frozen=True)
class Difference:
    """MSEM(b) − MSEM(a), which is positive where `a` is the better."""

    a: Moments
    b: Moments
    rounding: float  # relative

    @cached_property
    def reversed(self) -> Difference:
        return Difference(self.b, self.a, self.rounding)

    @cached_property
    def holds(self) -> Array:
        """(criteria, ...) whether `a` is no worse, up to rounding: as a matrix, and in total."""
        scalar = self.b.mse - self.a.mse >= -self.rounding * self.b.mse
        return np.array([self._semidefinite(), scalar])

    @property
    def wins(self) -> Array:
        return self.holds & ~self.reversed.holds

    @property
    def margins(self) -> tuple[float, float]:
        """For one true β. A margin that is negative by rounding alone is 0."""
        margins = self.eigenvalues[0], self.b.mse - self.a.mse
        matrix, scalar = np.where(self.holds, np.maximum(margins, 0), margins)
        return float(matrix), float(scalar)

    @property
    def eigenvalues(self) -> Array:
        """Ascending, for one true β."""
        half = np.outer(self._sum, self._gap) / 2
        return np.linalg.eigvalsh(self.b.cov - self.a.cov + half + half.T)

    def _semidefinite(self) -> Array:
        """Whether no eigenvalue is negative, up to rounding.

        The biases add a matrix of rank two, so Haynsworth's inertia formula settles that from a
        2 × 2 matrix for each β. Unlike the eigenvalues, it loses nothing when a bias is huge.
        """
        values, vectors = np.linalg.eigh(self.b.cov - self.a.cov)
        values = values + self.rounding * max(1, np.abs(values).max())
        s, g = self._sum @ vectors, self._gap @ vectors
        ss, gg, sg = dot(s, s / values), dot(g, g / values), 2 + dot(s, g / values)
        determinant = ss * gg - sg**2
        negative = np.where(determinant < 0, 1, 2 * (ss + gg > 0))
        return (values < 0).sum() + negative <= 1

    @property
    def _sum(self) -> Array:
        return self.b.bias + self.a.bias

    @property
    def _gap(self) -> Array:
        gap = self.b.bias - self.a.bias
        return gap * (np.abs(gap) > self.rounding * np.abs(self._sum).max(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Pair:
    fits: tuple[Fit, Fit]
    given: Array | None  # (1 + p,) the true coefficients
    sigmas: tuple[float, float] | None  # the true error scales

    @staticmethod
    def of(a: Fit, b: Fit, beta: Any, sigma: Any) -> Pair:
        for fit in (a, b):
            if not isinstance(fit, Fit):
                raise SpecificationError(
                    f"dominance takes two results of sr.fit, not {type(fit).__name__}."
                )
            _require_linear(fit)
        _require_same_data(a, b)
        _require_valid_covariances(a, b)
        pair = Pair((a, b), None, _true_sigmas(a, b, sigma))
        if not pair.problem.p:
            raise SpecificationError("Neither fit shrinks any coefficient that the data determine.")
        if not all(fit.sigma > 0 for fit in pair.fits):
            raise EstimationError(
                "The fits leave no error, so they have no mean squared error to compare."
            )
        if beta is None:
            return pair
        return replace(pair, given=_true_beta(beta, a, pair.problem.shrunk))

    @cached_property
    def reference(self) -> Fit:
        """The fit whose base stands in for the truth: the one that assumes less."""
        return max(
            self.fits, key=lambda f: (f.method.restrictions is None, f.method.base.robustness)
        )

    @cached_property
    def problem(self) -> Canonical:
        """Over the coefficients that either fit shrinks. The rest only follow from those."""
        a, b = (fit.solution.prepared.coordinates for fit in self.fits)
        coordinates = Coordinates(
            a.scale if a.scale == b.scale else "unit",
            a.intercept if a.intercept == b.intercept else "shrunk",
            tuple(set(a.free) & set(b.free)),
        )
        return replace(self.reference.solution.prepared, coordinates=coordinates).problem

    def difference(
        self,
        shrunk: tuple[Shrunk, Shrunk] | None = None,
        beta: Array | None = None,
        ratio: Array | float = 1.0,
    ) -> Difference:
        """At the fits' own estimates or others; at the truth, or at draws (..., 1 + p) of it
        that each come with their σ, as a `ratio` to the estimate."""
        shrunk = shrunk or (self.fits[0].solution.shrunk, self.fits[1].solution.shrunk)
        beta = self.given if beta is None else beta
        if beta is None:
            beta = estimates_of(self.reference).base_normal.estimate
        a, b = (self._moments(side, shrunk[side], beta, ratio) for side in (0, 1))
        lam = self.problem.lam[self.problem.lam > 0]
        # Passing through data units costs digits in proportion to the condition number.
        return Difference(a, b, 1e3 * EPS * np.sqrt(lam[0] / lam[-1]))

    def _moments(self, side: int, shrunk: Shrunk, beta: Array, ratio: Array | float) -> Moments:
        fit = self.fits[side]
        base_root = estimates_of(fit).base_normal.root
        root = self._standardised(shrunk.carry(base_root))
        root *= self.sigmas[side] / fit.sigma if self.sigmas else 1
        bias = self._standardised(_bias(fit, shrunk, np.atleast_2d(beta))) / ratio
        cov, bias = root @ root.T, bias.T.reshape(*beta.shape[:-1], -1)
        variances = self.unit**2 / self.problem.lam[self.problem.lam > 0]
        return Moments(cov, bias, (cov.diagonal() + bias**2) @ variances)

    @cached_property
    def unit(self) -> float:
        """The error scale of the reference: the true one, if that is given."""
        estimates = estimates_of(self.reference)
        if self.sigmas is None:
            return estimates.sigma
        return self.sigmas[self.fits.index(self.reference)] / estimates.to_unit_weight

    def _standardised(self, change: Array) -> Array:
        lam = self.problem.lam
        return (self.problem.components(change) * np.sqrt(lam)[:, None])[lam > 0] / self.unit


def _require_linear(fit: Fit) -> None:
    """The theorems need an estimate that is linear in the base's, once its tuning is held fixed.
    A filter is; and so is one that tunes itself, given the prior's scales that it chose."""
    estimator, shrunk = fit.method.estimator, fit.solution.shrunk
    if shrunk.factors is None and not (estimator.tunes_itself and np.isfinite(shrunk.df)):
        raise SpecificationError(
            f"'{estimator.name}' is not a filter, so its MSE matrix has no closed form. "
            "Use sr.compare, or run a study."
        )


def _bias(fit: Fit, shrunk: Shrunk, beta: Array) -> Array:
    """(1 + p, draws), if the true coefficients are `beta` (draws, 1 + p)."""
    problem, prepared = fit.solution.problem, fit.solution.prepared
    coordinates, base_mean = prepared.coordinates, beta
    if not problem.complete or coordinates.exact is not None:
        # Where the base is itself biased, its mean is its fit to data without noise.
        factor = prepared.base_fit.information
        response = beta @ factor.about(np.zeros_like(factor.origin)).root.T
        noiseless = replace(factor, response=response, rss=np.full(len(beta), factor.rss))
        base_fit = replace(prepared.base_fit, information=noiseless)
        plain = replace(coordinates, stochastic=None)
        base_mean = replace(prepared, base_fit=base_fit, coordinates=plain).problem.coef(1.0)
    # The bias if the base's estimate were its mean, and how that changes as the mean moves away.
    away = (base_mean - problem.coef(1.0)).T
    return shrunk.bias[:, None] + (shrunk.carry(away) - away) + (base_mean - beta).T


def _require_same_data(a: Fit, b: Fit) -> None:
    if not a.terms.equals(b.terms):
        odd = a.terms.symmetric_difference(b.terms)
        why = f"only one has {listing(odd)}" if len(odd) else "theirs are in different orders"
        raise SpecificationError(f"The two fits must have the same coefficients, but {why}.")
    if a.design is not b.design and not np.allclose(_totals(a), _totals(b), rtol=1e-10, atol=0):
        raise SpecificationError(
            "The two fits must be to the same rows, response, weights and offset, and these differ."
        )


def _totals(fit: Fit) -> Array:
    """Sums that any change to the data would almost surely change."""

    def of_block(block: Rows) -> Array:
        size = np.abs(less_offset(block))
        weights = np.ones(len(block)) if block.weights is None else block.weights
        x = np.abs(block.matrix)
        return np.r_[
            len(block), weights @ x, (weights * size) @ x, weights @ np.maximum(block.y, 0)
        ]

    return fit.design.rows.reduce(of_block, operator.add)


def _require_valid_covariances(a: Fit, b: Fit) -> None:
    for fit in (a, b):
        if fit.solution.prepared.base_fit.status:
            raise EstimationError(
                f"'{fit.method.label}' is not a filter of a base estimate here, because "
                f"{fit.method.base.title} has none. Use sr.compare."
            )
    if a.method.base.shares_model_with(b.method.base):
        return
    for fit, other in ((a, b), (b, a)):
        own, wider = fit.method.base, other.method.base
        if sandwich := _sandwich_for(own, wider):
            if fit.covariance is None:
                raise SpecificationError(
                    f"If '{wider.name}' suits the errors, the covariance that '{own.name}' reports "
                    f"is wrong, so the two cannot be compared. Refit '{fit.method.label}' with "
                    f"{option(cov=sandwich)}, or use sr.compare."
                )
            return
    raise SpecificationError(
        f"The bases {listing([a.method.base.name, b.method.base.name])} rest on different models, "
        "so their covariances cannot both be right. Use sr.compare."
    )


def _sandwich_for(plain: Base, wider: Base) -> str | None:
    """The covariance that keeps `plain` right where `wider` is, if that relaxes its model."""
    same_kind = plain.link == wider.link and plain.known_dispersion == wider.known_dispersion
    if plain.allows_for or not same_kind:
        return None
    return next((cov for fault, cov in SANDWICHES.items() if fault in wider.allows_for), None)


def _true_sigmas(a: Fit, b: Fit, sigma: Any) -> tuple[float, float] | None:
    if sigma is None:
        return None
    if a.method.base.known_dispersion:
        raise SpecificationError(f"The base '{a.method.base.name}' has no σ: leave sigma out.")
    if isinstance(sigma, Real) and a.method.base != b.method.base:
        raise SpecificationError(
            "Each base has its own error scale, so give sigma as a pair: one for each fit."
        )
    pair = tuple(sigma) if np.iterable(sigma) else (sigma, sigma)
    if len(pair) != 2 or not all(isinstance(s, Real) and 0 < float(s) < np.inf for s in pair):
        raise SpecificationError(f"sigma must be a positive number, or two, not {sigma!r}.")
    return float(pair[0]), float(pair[1])


def _true_beta(beta: Any, fit: Fit, needed: list[int]) -> Array:
    layout = fit.solution.prepared.layout
    names = layout.names(fit.design.names)
    if hasattr(beta, "items"):
        given = {str(name): value for name, value in beta.items()}
    else:
        values = list(np.ravel(np.asarray(beta, dtype=object)))
        if len(values) not in (layout.width, len(fit.terms)):
            raise SpecificationError(
                f"beta has {len(values)} values, but the fits have {layout.width} slopes."
            )
        part = layout.slopes if len(values) == layout.width else layout.reported
        given = dict(zip(names[part], values, strict=True))
    require_known("coefficient", given, names, "In beta: ")
    if missing := [names[j] for j in needed if names[j] not in given]:
        raise SpecificationError(f"beta has no value for {listing(missing)}.")
    if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in given.values()):
        raise SpecificationError("beta must hold finite numbers.")
    return np.array([given.get(name, 0.0) for name in names], dtype=float)
