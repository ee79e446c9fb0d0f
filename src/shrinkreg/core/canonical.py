"""The canonical problem: independent directions, each with its eigenvalue and coefficient."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.core.arrays import EPS, Array, column_norms, dot, ratio, side_by_side, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.coordinates import ROUNDING, Coordinates
from shrinkreg.core.factor import Factor, Spread, eliminate
from shrinkreg.core.restricted import solutions
from shrinkreg.core.spectrum import decompose
from shrinkreg.core.status import Status

TIED = 1e-9  # eigenvalues this close, relatively, have no eigenvectors of their own


@dataclass(frozen=True)
class Canonical:
    """All that filters and rules need, and the way back to data units.

    An estimate is `anchor + directions @ (f * alpha)` for filter factors f. A direction that the
    data do not determine has lam = alpha = 0.
    """

    lam: Array  # (..., m) eigenvalues, largest first
    alpha: Array  # (..., m) the base's coefficients, measured from the target
    rss: Array  # (...) ν σ², where the dispersion is estimated
    n: Array  # (...) rows of positive weight
    p: Array  # (...) the rank of the shrunk columns
    nu: Array  # (...) residual degrees of freedom
    known_dispersion: bool  # σ² is 1 by the model, as for counts and binary responses

    anchor: Array  # (..., 1 + p) the estimate under total shrinkage
    directions: Array  # (..., 1 + p, m) coefficients per unit of alpha; free ones re-solved
    free_root: Array  # (..., 1 + p, free) root of the free coefficients' covariance, given the rest
    vectors: Array  # (..., shrunk, m) the eigenvectors
    shrunk: list[int]  # the coefficients that the rows of `vectors` stand for
    inverse_lengths: Array  # (..., shrunk) scaled coefficient × this = coefficient in data units
    rounding: Array  # (..., m) the singular value that rounding alone could give each direction
    status: Array
    n_exact: int = 0  # exact restrictions
    noise: Array | None = None  # (..., m, k) root of Cov(alpha) / σ², if that is not 1 / lam

    @property
    def n_free(self) -> int:
        return self.free_root.shape[-1]

    @cached_property
    def sigma2(self) -> Array:
        """The dispersion; NaN where no degrees of freedom are left to estimate it."""
        if self.known_dispersion:
            return np.ones(np.shape(self.rss))
        return np.asarray(self.rss / np.where(self.nu > 0, self.nu, np.nan))

    @cached_property
    def complete(self) -> Array:
        """Whether the base estimate is unique, once constant columns are set aside."""
        return self.p + self.n_exact == (self.inverse_lengths > 0).sum(axis=-1)

    @property
    def wide(self) -> Array:
        """Whether it is for want of rows that the base estimate is not unique."""
        return ~self.complete & (self.n + self.n_exact < self.n_free + len(self.shrunk))

    @cached_property
    def z2(self) -> Array:
        """(..., m) the sum of squares that each direction explains."""
        return self.lam * self.alpha**2

    @property
    def untied(self) -> Canonical:
        """The same with Σα² spread evenly over tied eigenvalues, for rules that use single α."""
        if not (self.lam[..., 1:] > (1 - TIED) * self.lam[..., :-1]).any():
            return self
        ties = np.isclose(self.lam[..., None], self.lam[..., None, :], rtol=TIED, atol=0)
        return replace(self, alpha=np.sqrt(times(ties / ties.sum(-1)[..., None], self.alpha**2)))

    def coef(self, factors: Array | float) -> Array:
        """(..., 1 + p) in data units."""
        return self.anchor + times(self.directions, factors * self.alpha)

    def bias(self, factors: Array) -> Array:
        """(..., 1 + p) in data units, taking the base estimate as the truth."""
        return times(self.directions, (factors - 1) * self.alpha)

    def mse(self, factors: Array) -> Array:
        """The plug-in mean squared error, in these coordinates."""
        each = ratio(1, self.lam) if self.noise is None else dot(self.noise, self.noise)
        variance = dot(factors**2, each)
        return self.sigma2 * variance + dot((1 - factors) ** 2, self.alpha**2)

    def covariance_root(self, factors: Array | float) -> Array:
        """L with Cov = σ² L Lᵀ. Roots keep the digits that a covariance matrix would cancel."""
        if self.noise is None:
            shrunk = self.directions * ratio(factors, np.sqrt(self.lam))[..., None, :]
        else:
            shrunk = self.directions @ (np.asarray(factors)[..., None] * self.noise)
        return side_by_side(self.free_root, shrunk)

    def components(self, change: Array) -> Array:
        """(..., m, k): the canonical coordinates of changes (..., 1 + p, k) in the coefficients."""
        scaled = ratio(change[..., self.shrunk, :], self.inverse_lengths[..., None])
        return self.vectors.mT @ scaled

    def carry(self, factors: Array, root: Array) -> Array:
        """The root of the shrunk estimate's covariance, from any such root for the base's."""
        return root - self.directions @ ((1 - factors)[..., None] * self.components(root))

    def estimable(self, combinations: Array | None = None) -> Array:
        """Whether one data set determines each row of `combinations`, or else each coefficient."""
        constant = np.zeros(self.anchor.shape[-1])
        constant[self.shrunk] = self.inverse_lengths == 0
        if combinations is None:
            loadings, known = self.directions, constant == 0
        else:
            loadings, known = combinations @ self.directions, np.ones(len(combinations), bool)
        if self.complete:
            return known
        if self.lam.size + self.n_exact < len(self.shrunk):  # wide: no coefficient is determined
            return np.zeros_like(known)
        # Rounding tilts an undetermined direction toward the others; allow ten times that much.
        tilt = 10 * column_norms((loadings * ratio(1, np.sqrt(self.lam))).T)
        loose = np.abs(loadings) > tilt[:, None] * self.rounding
        return known & ~loose[:, self.lam == 0].any(axis=1)


def canonical(
    factor: Factor,
    coordinates: Coordinates,
    spread: Spread | None = None,
    known_dispersion: bool = False,
) -> Canonical:
    """Partial out the free columns, scale the rest by `spread` (or their own), and decompose."""
    if not coordinates.exact and not coordinates.stochastic:
        return _canonical(factor, coordinates, spread, known_dispersion)
    spread = spread or factor.spread

    def problem_of(factor: Factor, coordinates: Coordinates) -> Canonical:
        return _canonical(factor, coordinates, spread, known_dispersion)

    problem = problem_of(factor, coordinates)
    if coordinates.exact:
        problem = _with_error_of(problem_of(factor, replace(coordinates, exact=None)), problem)
    if coordinates.stochastic is None:
        return problem
    # Theil and Goldberger's mixed estimate: each restriction is one more row of data.
    matrix, value = coordinates.stochastic
    sigma = np.sqrt(problem.sigma2)[..., None]
    unknown = np.isnan(sigma[..., 0])
    sigma = np.nan_to_num(sigma)
    rows = Factor(
        sigma[..., None] * matrix,
        sigma * value,
        np.zeros(()),
        np.asarray(len(value)),
        factor.origin,
    )
    mixed = _with_error_of(problem, problem_of(factor.merge(rows), coordinates))
    status = problem.status | Status.NO_VARIANCE.where(unknown)
    if coordinates.pooled or not problem.complete.all():
        return replace(mixed, status=status)
    alpha = problem.components((mixed.coef(1.0) - problem.anchor)[..., None])[..., 0]
    noise = problem.components(mixed.covariance_root(1.0)[..., mixed.n_free :])
    return replace(problem, alpha=alpha, noise=noise, status=status)


def _with_error_of(plain: Canonical, restricted: Canonical) -> Canonical:
    """σ² comes from the rows alone where it can, so that a false restriction does not spoil it."""
    rss, nu = (
        np.where(plain.nu > 0, *pair)
        for pair in ((plain.rss, restricted.rss), (plain.nu, restricted.nu))
    )
    return replace(restricted, rss=rss, nu=nu, n=plain.n)


def _canonical(
    factor: Factor, coordinates: Coordinates, spread: Spread | None, known_dispersion: bool
) -> Canonical:
    width = len(factor.origin)
    free, shrunk = coordinates.split(width)
    own = factor.spread
    scale = coordinates.inverse_lengths(spread or own, factor.count)[..., shrunk]
    if coordinates.exact:  # a restriction can move even a constant column's coefficient
        scale = scale + (scale == 0) * coordinates.exact.matrix[:, shrunk].any(axis=0)
    if coordinates.intercept != "free":
        factor = factor.about(np.zeros(width))
    f = len(free)
    target, allowed = _confined(coordinates, shrunk, scale)
    root, response = _arranged(factor, free, shrunk, target)
    size = dot(response, response) + factor.rss
    root, response = eliminate(root, response, f)
    scaled, rest = root[..., f:, f:] * scale[..., None, :], response[..., f:]
    u, s, vectors = decompose(scaled if allowed is None else scaled @ allowed)
    vectors = vectors if allowed is None else allowed @ vectors

    # Each column's error: that of its stored values, which follows its size before centring, and
    # that of the factorisation. No single tolerance can stand in for it.
    growth = EPS * (width + np.sqrt(factor.count))[..., None]
    error = ROUNDING * own.raw + growth * (own.centred if 0 in free else own.raw)
    error = side_by_side(ROUNDING * np.sqrt(own.total)[..., None] * (0 not in free), error)
    inverse, free_aliased = _inverse(root[..., :f, :f], error[..., free])
    directions = np.zeros((*vectors.shape[:-2], 1 + width, s.shape[-1]))
    directions[..., shrunk, :] = slopes = vectors * scale[..., None]
    directions[..., free, :] = -inverse @ (root[..., :f, f:] @ slopes)
    rounding = times(np.abs(directions).mT, error)
    if scaled.shape[-2] < scaled.shape[-1]:  # a wide matrix's small values have no digits to spare
        rounding = rounding + EPS * s[..., :1]
    kept = (s > rounding) & (np.arange(s.shape[-1]) < (scale > 0).sum(axis=-1, keepdims=True))

    # A response that varies by rounding only is constant.
    varies = dot(rest, rest) + factor.rss > ROUNDING**2 * size
    z = times(u.mT, rest) * kept
    residual = rest - times(u, z)
    rank = kept.sum(axis=-1)
    anchor = np.zeros((*z.shape[:-1], 1 + width))
    if target is not None:
        anchor[..., shrunk] = target
    anchor[..., free] = times(inverse, response[..., :f])
    free_root = np.zeros((*inverse.shape[:-2], 1 + width, f))
    free_root[..., free, :] = inverse
    for change in (anchor[..., None], directions, free_root):  # the intercept, back at zero
        change[..., 0, :] -= factor.origin @ change[..., 1:, :]
    return Canonical(
        lam=s**2 * kept,
        alpha=ratio(z, s) * varies[..., None],
        rss=(factor.rss + dot(residual, residual)) * (varies & (factor.count > f + rank)),
        n=factor.count,
        p=rank,
        nu=factor.count - f - rank,
        known_dispersion=known_dispersion,
        anchor=anchor,
        directions=directions,
        free_root=free_root,
        vectors=vectors,
        shrunk=shrunk,
        inverse_lengths=scale,
        rounding=rounding,
        status=Status.FREE_ALIASED.where(free_aliased),
        n_exact=0 if allowed is None else len(shrunk) - allowed.shape[-1],
    )


def _confined(
    coordinates: Coordinates, shrunk: list[int], scale: Array
) -> tuple[Array | None, Array | None]:
    """The shrunk coefficients' target, moved to the nearest point that meets the exact
    restrictions, and an orthonormal basis of the scaled changes that keep to them."""
    target = None if coordinates.target is None else coordinates.target[..., shrunk]
    if coordinates.exact is None:
        return target, None
    target = np.zeros(len(shrunk)) if target is None else target
    matrix, value = coordinates.exact.matrix[:, shrunk], coordinates.exact.value
    move, allowed = solutions(matrix * scale[..., None, :], value - times(matrix, target))
    return target + move * scale, allowed


def _arranged(
    factor: Factor, free: list[int], shrunk: list[int], target: Array | None
) -> tuple[Array, Array]:
    """The root with its free columns first, and the response less the target's share of it."""
    root, response = factor.root, factor.response
    if target is not None:
        response = response - times(root[..., shrunk], target)
    if (missing := len(free) - root.shape[-2]) > 0:  # more free columns than rows
        root = side_by_side(root.mT, np.zeros(missing)).mT
        response = side_by_side(response, np.zeros(missing))
    order = free + shrunk
    return root if order == list(range(root.shape[-1])) else root[..., order], response


def _inverse(triangle: Array, error: Array) -> tuple[Array, Array | np.bool]:
    """The inverse of the free columns' factor, and whether they are dependent up to rounding."""
    if triangle.shape[-1] <= 1:
        singular = np.abs(triangle) <= error[..., None]
        return ratio(1, triangle), singular.any(axis=(-2, -1))
    zero = triangle.diagonal(axis1=-2, axis2=-1) == 0
    inverse = np.linalg.inv(triangle + zero[..., None] * np.eye(triangle.shape[-1]))
    return inverse, (zero | (times(np.abs(inverse).mT, error) >= 1)).any(axis=-1)
