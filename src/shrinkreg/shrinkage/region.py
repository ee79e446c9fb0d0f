"""Keeping an estimate within the base's 99% confidence regions.

Each plain slope has its interval, and each factor or family of powers and products its joint
region. In standard errors along the canonical directions, each of these is a cylinder about the
base's estimate, and the nearest point inside them all is the one whose fitted values change least.
"""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.shrunk import Shrunk, Solved

LEVEL = 0.99
LEAST_CRITICAL = 6.6  # no region's squared radius is less, in standard errors
MARGIN = 1e-3  # of a squared radius, so that the estimate is inside as other programs round it too
STIFFEST = 1e12  # a constraint over the identity, past which rounding would lose the identity
NEWTON_STEPS = 20
TOLERANCE = 1e-4  # of a squared radius; what is left is taken up by moving toward the base


class _Cylinders(NamedTuple):
    """Region g holds the changes u for which the rows of `axes` that it owns give |axes u| ≤ 1."""

    axes: Array  # (..., rows, m)
    owners: Array | None  # (rows, regions), or None if each row is a region

    def by_region(self, values: Array) -> Array:
        return values if self.owners is None else values @ self.owners

    def only(self, regions: Array) -> "_Cylinders":
        if self.owners is None:
            return _Cylinders(self.axes[..., regions, :], None)
        rows = self.owners[:, regions].any(axis=1)
        return _Cylinders(self.axes[..., rows, :], self.owners[rows][:, regions])

    def distances(self, change: Array) -> Array:
        """(..., regions), squared."""
        return self.by_region(times(self.axes, change) ** 2)


def within_regions(shrunk: Shrunk, members: Array | bool = True) -> Shrunk:
    """The nearest estimate that the base does not reject, for those `members` that have a base."""
    problem, singular_values = shrunk.problem, np.sqrt(shrunk.problem.lam)
    variance = np.where(members & (problem.nu > 0), problem.sigma2 * problem.inflation, np.inf)
    variance = np.maximum(variance, EPS**2 * problem.z2.sum(axis=-1))  # an exact fit has rounding
    if problem.lacks_directions or not np.isfinite(variance).any():
        return shrunk
    change = (shrunk.alpha - problem.alpha) * singular_values
    if (dot(change, change) <= variance * LEAST_CRITICAL).all():
        return shrunk
    cylinders = _unit_cylinders(problem)
    df = cylinders.by_region(np.ones(cylinders.axes.shape[-2]))
    limits = np.maximum(variance[..., None] * _critical(problem, df) * (1 - MARGIN), 1e-200)
    outside = (cylinders.distances(change) > limits).any(axis=-1)
    if not outside.any():
        return shrunk

    m = change.shape[-1]
    radii = np.sqrt(np.broadcast_to(limits, (*outside.shape, len(df)))[outside])
    axes = np.broadcast_to(cylinders.axes, (*outside.shape, *cylinders.axes.shape[-2:]))[outside]
    axes = axes / (radii if cylinders.owners is None else radii @ cylinders.owners.T)[..., None]
    taken_back = np.zeros((*outside.shape, m, m))
    taken_back[outside] = np.eye(m) - _projection(
        _Cylinders(axes, cylinders.owners), change[outside]
    )
    correction = problem.vectors * ratio(1, singular_values)[..., None, :] @ taken_back

    def jacobian() -> Array:
        """With the constraints' multipliers held fixed."""
        of_change = singular_values[..., None] * (problem.vectors.mT @ shrunk.jacobian - np.eye(m))
        return shrunk.jacobian - correction @ of_change

    return Solved(problem, shrunk.scaled - times(correction, change), jacobian)


def _critical(problem: Canonical, df: Array) -> Array:
    from scipy.special import chdtri, fdtri

    if problem.known_dispersion:
        return chdtri(df, 1 - LEVEL)
    return df * fdtri(df, np.maximum(problem.nu, 1)[..., None], LEVEL)


def _unit_cylinders(problem: Canonical) -> _Cylinders:
    """Of radius one standard error. What the data do not determine has none."""
    root = problem.covariance_root(1.0)
    rows = ratio(root, np.sqrt(dot(root, root))[..., None])
    if not problem.complete.all():
        determined = np.zeros(rows.shape[:-1], bool)
        undetermined_share = times(problem.vectors**2, 1.0 * (problem.lam == 0))
        determined[..., problem.shrunk] = undetermined_share < 1e-12
        rows = rows * (determined | problem.complete[..., None])[..., None]
    regions = problem.terms.regions if problem.terms else ()
    if not regions:
        return _Cylinders(rows[..., 1:, problem.n_free :], None)

    alone = sorted(set(range(1, rows.shape[-2])).difference(*regions))
    parts = [rows[..., alone, :]]
    for region in map(list, regions):
        _, lengths, directions = np.linalg.svd(rows[..., region, :], full_matrices=False)
        whole = rows[..., region, :].any(axis=-1).all(axis=-1, keepdims=True)
        parts.append(directions * (whole & (lengths > 1e-12))[..., None])
    sizes = [1] * len(alone) + [part.shape[-2] for part in parts[1:]]
    owners = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    return _Cylinders(np.concatenate(parts, axis=-2)[..., problem.n_free :], owners)


def _projection(cylinders: _Cylinders, change: Array) -> Array:
    """(members, m, m): the map that takes each `change` to the nearest one inside every cylinder.

    That is (I + Σ μ_g B_gᵀ B_g)⁻¹ for Lagrange multipliers μ ≥ 0, found by Newton's method on the
    distances, which are nearly linear in them once inverted.
    """
    identity = np.eye(change.shape[-1])
    distances = cylinders.distances(change)
    multipliers = np.zeros_like(distances)
    projection, moved = np.broadcast_to(identity, (len(change), *identity.shape)), change
    most = ratio(STIFFEST, cylinders.by_region(dot(cylinders.axes, cylinders.axes)))
    for _ in range(NEWTON_STEPS):
        binding = (distances > 1) | (multipliers > 0)
        active = binding & (binding * np.abs(distances - 1) > TOLERANCE).any(axis=-1, keepdims=True)
        if not active.any():
            break
        used = np.flatnonzero(binding.any(axis=0))  # of hundreds of regions, these are a few
        axes, owners = some = cylinders.only(used)
        active, reached = active[:, used], distances[:, used]
        gradients = some.by_region((times(axes, moved)[..., None] * axes).mT) * active[:, None]
        curvature = gradients.mT @ projection @ gradients
        # Near twins give nearly the same constraint twice, which the ridge lets them share.
        ridge = 0.02 * curvature.diagonal(axis1=-2, axis2=-1) + ~active + 1e-300
        curvature += ridge[..., None] * np.eye(ridge.shape[-1])
        excess = reached * (np.sqrt(reached) - 1) * active
        step = np.linalg.solve(curvature, excess[..., None])[..., 0]
        by_row = multipliers[:, used] = np.clip(multipliers[:, used] + step, 0, most[:, used])
        by_row = by_row if owners is None else by_row @ owners.T
        projection = _inverse_with_identity(np.sqrt(by_row)[..., None] * axes)
        moved = times(projection, change)
        distances = cylinders.distances(moved)
    return projection / np.sqrt(np.maximum(distances.max(axis=-1), 1))[:, None, None]


def _inverse_with_identity(rows: Array) -> Array:
    """(I + BᵀB)⁻¹ for these rows B, by way of the smaller of the two inverses."""
    count, m = rows.shape[-2:]
    if 2 * count > m:
        return np.linalg.inv(np.eye(m) + rows.mT @ rows)
    return np.eye(m) - rows.mT @ np.linalg.solve(np.eye(count) + rows @ rows.mT, rows)
