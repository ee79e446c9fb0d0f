"""Bounds on the coefficients: an estimate that breaks one moves to the nearest point that does not.

Distance is measured as ridge measures it, by RSS + κ Σγ², at the κ that has the estimate's own
degrees of freedom. So the base and ridge each give their exact minimum within the bounds.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.maximum import linearised
from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Equations
from shrinkreg.core.status import Status
from shrinkreg.engine.solution import Solution
from shrinkreg.shrinkage.shrunk import Selected

ROUNDING = 1e-12  # of the terms in a bound: so small a breach is none
MARGIN = 1e10  # κ stays within this factor of the eigenvalues, beyond which it changes nothing
BISECTIONS = 60
EXPANSIONS = 50  # the most quadratics that stand in for a likelihood, one after another
SETTLED = 1e-16  # the squared length of a step, in standard errors, after which no other is taken


class _Move(NamedTuple):
    scaled: Array  # (..., shrunk) the change; NaN if no point meets the bounds
    binding: Array  # (..., bounds)
    normals: Array  # (..., bounds, shrunk) their rows, in the fit's coordinates
    pushes: Array  # (..., bounds, shrunk) the direction in which each moves the estimate

    def along_bounds(self, changes: Array) -> Array:
        """What is left of changes (..., shrunk, m) in the estimate, once it has moved back."""
        normals, pushes = (rows * self.binding[..., None] for rows in (self.normals, self.pushes))
        return changes - pushes.mT @ np.linalg.pinv(normals @ pushes.mT) @ (normals @ changes)


def within(solution: Solution, bounds: Equations, shrinks: bool) -> Solution:
    """The solution itself, if it keeps to the bounds. Its free coefficients are not yet settled."""
    if not (_shortfall(bounds, solution.coef) > 0).any():
        return solution
    problem, shrunk, status = solution.problem, solution.shrunk, solution.status
    kappa = _ridge_with(problem, shrunk.df if shrinks else problem.p)
    coef, move = _nearest(problem, solution.coef, bounds, kappa)
    if not shrinks and "separation" not in solution.prepared.base.allows_for:
        coef, move, converged = _on_likelihood(solution, bounds, kappa, coef, move)
        status = status | Status.NOT_CONVERGED.where(~converged)
    status = status | Status.NOT_FINITE.where(np.isnan(coef).any(axis=-1))
    coef = np.where(np.isnan(coef), solution.coef, coef)
    moved = Selected(
        problem,
        ratio((coef - problem.anchor)[..., problem.shrunk], problem.inverse_lengths),
        lambda: move.along_bounds(shrunk.jacobian),
        selects=np.asarray(move.binding.any(axis=-1) | shrunk.selects),
    )
    tuned = replace(solution.tuned, shrunk=moved)
    return replace(solution, tuned=tuned, coef=coef, status=status)


def binding(bounds: Equations, coef: Array) -> Array:
    """(bounds,) those that one estimate meets exactly."""
    terms = np.abs(bounds.matrix) @ np.abs(coef[: bounds.matrix.shape[1]])
    return np.abs(_shortfall(bounds, coef)) <= 1e3 * ROUNDING * terms


def _shortfall(bounds: Equations, coef: Array) -> Array:
    coef = coef[..., : bounds.matrix.shape[1]]
    slack = ROUNDING * times(np.abs(bounds.matrix), np.abs(coef))
    return bounds.value - times(bounds.matrix, coef) - slack


def _ridge_with(problem: Canonical, df: Array) -> Array:
    """(...) the κ at which Σ λ / (λ + κ) is `df`; the least, where that is not known."""
    lam = problem.lam
    low = np.log(np.where(lam > 0, lam, np.inf).min(axis=-1, initial=1) / MARGIN)
    high = np.log(lam.max(axis=-1, initial=1) * MARGIN)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        too_free = (lam / (lam + np.exp(middle)[..., None])).sum(axis=-1) > df
        low, high = np.where(too_free, middle, low), np.where(too_free, high, middle)
    return np.exp(low)


def _nearest(
    problem: Canonical, coef: Array, bounds: Equations, kappa: Array
) -> tuple[Array, _Move]:
    """With the metric's inverse L Lᵀ, the move is L u for the shortest u that is enough."""
    normals = bounds.matrix[:, problem.shrunk] * problem.inverse_lengths[..., None, :]
    vectors, inside = problem.vectors, normals @ problem.vectors
    root = 1 / np.sqrt(problem.lam + kappa[..., None])[..., None, :]
    # In the directions that wide data do not see, only the penalty resists.
    unseen = (problem.lacks_directions and not problem.n_exact) / np.sqrt(kappa)[..., None, None]
    outside = (normals - inside @ vectors.mT) * unseen
    reach = np.concatenate([inside * root, outside], axis=-1)
    pushes = (inside * root**2) @ vectors.mT + outside * unseen

    shortfall = bounds.value - times(bounds.matrix, coef[..., : bounds.matrix.shape[1]])
    reach = np.broadcast_to(reach, (*shortfall.shape, reach.shape[-1]))
    forces = np.zeros(shortfall.shape)
    for member in map(tuple, np.argwhere((_shortfall(bounds, coef) > 0).any(axis=-1))):
        forces[member] = _least_distance(reach[member], shortfall[member])
    move = _Move(times(pushes.mT, forces), forces > 0, normals, pushes)
    coef = coef + problem.axes.in_data_units(move.scaled[..., None])[..., 0]
    for i in np.flatnonzero(np.count_nonzero(bounds.matrix, axis=1) == 1):  # these hold exactly
        j, held = int(np.flatnonzero(bounds.matrix[i])[0]), move.binding[..., i]
        held = held | (bounds.matrix[i, j] * coef[..., j] < bounds.value[i])
        coef[..., j] = np.where(held, bounds.value[i] / bounds.matrix[i, j] + 0.0, coef[..., j])
    return coef, move


def _least_distance(rows: Array, shortfall: Array) -> Array:
    """μ ≥ 0 such that rowsᵀ μ is the shortest u with rows u ≥ shortfall; NaN if there is none.
    Lawson and Hanson reduce this to non-negative least squares."""
    from scipy.optimize import nnls

    inverse_lengths = ratio(1, np.sqrt(dot(rows, rows)))
    distances = shortfall * inverse_lengths
    if (shortfall[inverse_lengths == 0] > 0).any():
        return np.full(len(rows), np.nan)
    system = np.vstack([rows.T * inverse_lengths, distances / distances.max()])
    weights, gap = nnls(system, np.r_[np.zeros(rows.shape[1]), 1], maxiter=100 * len(rows))
    return weights * inverse_lengths * distances.max() / (gap**2 if gap > ROUNDING else np.nan)


def _on_likelihood(
    solution: Solution, bounds: Equations, kappa: Array, coef: Array, move: _Move
) -> tuple[Array, _Move, Array]:
    """A GLM's maximum within the bounds, by scoring steps that each keep to them."""
    prepared, converged = solution.prepared, np.asarray(True)
    surface = prepared.base_fit.surface_over(prepared.rows, prepared.coordinates)
    for _ in range(EXPANSIONS if surface else 0):
        assert surface is not None
        here = np.where((solution.status == 0)[..., None] & np.isfinite(coef), coef, 0)
        theta = surface.theta(here.reshape(-1, coef.shape[-1]))
        problem = prepared.canonical(linearised(surface, theta, prepared.base_fit))
        coef, move = _nearest(problem, problem.coef(1.0), bounds, kappa)
        step = surface.theta(coef.reshape(-1, coef.shape[-1])) - theta
        converged = ~(dot(step, step) > SETTLED).reshape(coef.shape[:-1]) | (solution.status != 0)
        if converged.all():
            break
    return coef, move, converged
