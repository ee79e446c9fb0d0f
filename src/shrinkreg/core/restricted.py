"""The linear algebra of restrictions."""

from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.core.factor import Factor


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
