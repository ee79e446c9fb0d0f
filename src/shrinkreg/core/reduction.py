"""From a factor, in some coordinates and under any restrictions, to the canonical problem.

Rank has no fixed tolerance. Each singular value is judged against the rounding in its own
direction, which follows each column's size before centring. So a timestamp aliases nothing, and an
exact sum is found even at an offset of 10¹¹.
"""

from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio, side_by_side, times
from shrinkreg.core.canonical import Axes, Canonical
from shrinkreg.core.coordinates import ROUNDING, Coordinates, Equations
from shrinkreg.core.factor import Factor, Spread, eliminate
from shrinkreg.core.spectrum import decompose
from shrinkreg.core.status import Status


def canonical(
    factor: Factor,
    coordinates: Coordinates,
    spread: Spread | None = None,
    known_dispersion: bool = False,
) -> Canonical:
    """Partial out the free columns, scale the rest by `spread` (or their own), and decompose."""
    problem = _canonical(factor, coordinates, spread, known_dispersion)
    if coordinates.exact:
        plain = _canonical(factor, replace(coordinates, exact=None), spread, known_dispersion)
        problem = with_error_of(plain, problem)
    if coordinates.stochastic is None:
        return problem
    merged = factor.merge(as_rows(coordinates.stochastic, problem.sigma2, factor.origin))
    mixed = _canonical(merged, coordinates, spread or factor.spread, known_dispersion)
    mixed = with_error_of(problem, mixed)
    if problem.complete.all() and not coordinates.pooled:
        mixed = with_estimate_of(mixed, problem)
    return replace(
        mixed, status=problem.status | Status.NO_VARIANCE.where(np.isnan(problem.sigma2))
    )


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
    target, allowed = confined(coordinates, shrunk, scale)
    root, response = _arranged(factor, free, shrunk, target)
    size = dot(response, response) + factor.rss
    response = eliminate(root, response, f)
    scaled, rest = root[..., f:, f:] * scale[..., None, :], response[..., f:]
    u, s, vectors = decompose(scaled if allowed is None else scaled @ allowed)
    if allowed is not None:
        vectors = vectors._replace(span=allowed @ vectors.span)

    errors = _column_errors(own, factor.count, centred=0 in free)
    inverse, free_aliased = _free_inverse(root[..., :f, :f], errors[..., free])
    if coordinates.free:  # a column that is 0 in a member's rows keeps the rounding of its shift
        free_aliased = free_aliased | (own.raw[..., [j - 1 for j in free if j]] == 0).any(axis=-1)
    axes = Axes(vectors, free, shrunk, scale, -inverse @ root[..., :f, f:], factor.origin)
    rounding = axes.rounding(errors, s)
    if scaled.shape[-2] < scaled.shape[-1]:  # a wide matrix's small values have no digits to spare
        rounding = rounding + EPS * s[..., :1]
    kept = (s > rounding) & (np.arange(s.shape[-1]) < (scale > 0).sum(axis=-1, keepdims=True))
    if not scale.all():  # a constant column's direction has only the decomposition's own rounding
        rounding = np.maximum(rounding, ~kept * width * EPS * s[..., :1])

    # A response that varies by rounding only is constant.
    varies = dot(rest, rest) + factor.rss > ROUNDING**2 * size
    z = times(u.mT, rest) * kept
    residual = rest - times(u, z)
    rank = kept.sum(axis=-1)
    anchor = np.zeros_like(z, shape=(*z.shape[:-1], 1 + width))
    if target is not None:
        anchor[..., shrunk] = target
    anchor[..., free] = times(inverse, response[..., :f])
    free_root = np.zeros((*inverse.shape[:-2], 1 + width, f))
    free_root[..., free, :] = inverse
    for change in (anchor[..., None], free_root):  # the intercept, back at zero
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
        free_root=free_root,
        axes=axes,
        rounding=rounding,
        status=Status.FREE_ALIASED.where(free_aliased),
        standard_length=1.0 if coordinates.scale == "unit" else np.sqrt((spread or own).total),
        terms=coordinates.terms,
        n_exact=0 if allowed is None else len(shrunk) - allowed.shape[-1],
    )


def _arranged(
    factor: Factor, free: list[int], shrunk: list[int], target: Array | None
) -> tuple[Array, Array]:
    """The root with its free columns first, and the response less the target's share of it.
    The root is a copy, unless it is triangular in those columns already."""
    root, response = factor.root, factor.response
    if target is not None:
        response = response - times(root[..., shrunk], target)
    if (missing := len(free) - root.shape[-2]) > 0:  # more free columns than rows
        root = side_by_side(root.mT, np.zeros(missing)).mT
        response = side_by_side(response, np.zeros(missing))
    ready = free == [0] and not root[..., 1:, 0].any()
    return root if ready else root[..., free + shrunk], response


def _column_errors(spread: Spread, count: Array, centred: bool) -> Array:
    """(..., 1 + p): the error of a column's stored values, which follows its size before
    centring, plus that of the factorisation."""
    growth = EPS * (spread.raw.shape[-1] + np.sqrt(count))[..., None]
    errors = ROUNDING * spread.raw + growth * (spread.centred if centred else spread.raw)
    return side_by_side(ROUNDING * np.sqrt(spread.total)[..., None] * (not centred), errors)


def _free_inverse(triangle: Array, error: Array) -> tuple[Array, Array | np.bool]:
    """The inverse of the free columns' factor, and whether they are dependent up to rounding."""
    if triangle.shape[-1] <= 1:
        singular = np.abs(triangle) <= error[..., None]
        return ratio(1, triangle), singular.any(axis=(-2, -1))
    zero = triangle.diagonal(axis1=-2, axis2=-1) == 0
    inverse = np.linalg.inv(triangle + zero[..., None] * np.eye(triangle.shape[-1]))
    return inverse, (zero | (times(np.abs(inverse).mT, error) >= 1)).any(axis=-1)


def solutions(matrix: Array, value: Array) -> tuple[Array, Array]:
    """The shortest x with matrix x = value, and an orthonormal basis of what can be added to it."""
    count = matrix.shape[-2]
    u, s, vt = np.linalg.svd(matrix)
    return times(vt[..., :count, :].mT, ratio(times(u.mT, value), s)), vt[..., count:, :].mT


def confined(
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


def as_rows(stochastic: Equations, sigma2: Array, origin: Array) -> Factor:
    """For Theil and Goldberger's mixed estimate, each restriction is one more row of data."""
    (matrix, value), sigma = stochastic, np.sqrt(np.nan_to_num(sigma2))[..., None]
    count = np.asarray(len(value))
    return Factor(sigma[..., None] * matrix, sigma * value, np.zeros(()), count, origin)


def with_estimate_of(mixed: Canonical, problem: Canonical) -> Canonical:
    """The mixed estimate and its covariance, in the directions of the rows' own problem."""
    alpha = problem.components((mixed.coef(1.0) - problem.anchor)[..., None])[..., 0]
    noise = problem.components(mixed.covariance_root(1.0)[..., mixed.n_free :])
    return replace(problem, alpha=alpha, noise=noise)


def with_error_of(plain: Canonical, restricted: Canonical) -> Canonical:
    """σ² comes from the rows alone where it can, so that a false restriction does not spoil it."""
    rss = np.where(plain.nu > 0, plain.rss, restricted.rss)
    nu = np.where(plain.nu > 0, plain.nu, restricted.nu)
    return replace(restricted, rss=rss, nu=nu, n=plain.n)
