"""A cheap way to bring a large batch near its maxima. Newton's method then checks and finishes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from shrinkreg.bases.glm.surface import Surface, predictor
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.rows import members_of
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import maximise

STEPS = 8
ROUGH_STEP = 0.1  # the last, in a fit that only leads to a guess
SHORT_STEP = 1e-3  # one more step from here reaches the limit of single precision
DIVERGING_STEP = 10.0
FEWEST_MEMBERS = 256  # at a time, since the solve works across them


def in_single_precision(surface: Surface, members: int) -> Array:
    """Newton's steps with no safeguards, at a third of the cost, for a batch with held columns.
    A member that does not converge starts as it would alone, so that it also ends so."""
    assert surface.held is not None
    equations, start = _NewtonEquations(surface.held), _first_guess(surface, members)
    chunks = surface.chunks(members, FEWEST_MEMBERS, 2 * BLOCK_VALUES)  # singles take half the room
    found = np.concatenate([_iterate(surface.take(m), equations, start[m]) for m in chunks])
    if (lost := np.flatnonzero(np.isnan(found).any(axis=1))).size:
        found[lost] = surface.take(lost).guess(len(lost))
    return found


@np.errstate(all="ignore")
def _first_guess(surface: Surface, members: int) -> Array:
    """Where only the responses differ, a scoring step from the fit to their mean. Its matrix is
    the same for all, so it is linear in y."""
    rows, likelihood = surface.rows.in_memory(""), surface.likelihood
    if rows.y.ndim == 1 or any(values.ndim > 1 for values in rows.arrays[1:]):
        return surface.guess(members)
    typical = rows.y.mean(axis=0)
    pooled = replace(surface, rows=replace(rows, y=typical), tolerance=ROUGH_STEP)
    fit = maximise(pooled, pooled.guess(1), iterations=STEPS)
    assert surface.held is not None
    eta, inverse = predictor(rows, surface.held, fit.theta)[0], cholesky.inverse(fit.root)[0]
    gain = likelihood.information(eta) / likelihood.link.mean_slope(eta)
    if rows.total_weights is not None:
        gain = gain * rows.total_weights
    moves = gain[:, None] * surface.held @ inverse @ inverse.T
    if not (fit.converged.all() and np.isfinite(moves).all()):
        return surface.guess(members)
    return rows.y @ moves + (fit.theta - typical @ moves)


@np.errstate(all="ignore")
def _iterate(surface: Surface, equations: _NewtonEquations, start: Array) -> Array:
    likelihood = surface.likelihood
    rows = surface.rows.in_memory("").map_arrays(lambda values: values.astype(np.float32))
    found = np.full(start.shape, np.nan)
    active, theta = np.arange(len(start)), start.astype(np.float32)
    for _ in range(STEPS):
        score, curvature = likelihood.slopes(rows.y, predictor(rows, equations.columns.T, theta))
        if (weights := rows.total_weights) is not None:
            score *= weights
            curvature *= weights
        step = equations.solve(score, curvature)
        theta += step
        length = np.sqrt(dot(step, step))
        converged = length <= SHORT_STEP
        found[active[converged]] = theta[converged]
        going = ~converged & (length < DIVERGING_STEP)
        if not going.any():
            break
        if not going.all():
            active, theta = active[going], theta[going]
            rows, likelihood = members_of(rows, going), likelihood.take(going)
    return found


class _NewtonEquations:
    """Every member's Newton equations in single precision, from two matrix products."""

    def __init__(self, columns: Array) -> None:
        self.columns = np.ascontiguousarray(columns.T, np.float32)  # (r, n)
        r = len(self.columns)
        # The curvature is symmetric, so only the products in its upper triangle are summed.
        i, j = np.triu_indices(r)
        self.pairs = self.columns[i] * self.columns[j]
        # Which sum fills each place of [curvature, score]. The pairs' sums come first.
        self.places = np.empty((r, r + 1), int)
        self.places[i, j] = self.places[j, i] = np.arange(len(i))
        self.places[:, r] = len(i) + np.arange(r)

    def solve(self, score: Array, curvature: Array) -> Array:
        """The steps (members, r), from each row's weighted score and curvature (members, n)."""
        sums = np.concatenate([self.pairs @ curvature.T, self.columns @ score.T])
        system = sums[self.places]
        cholesky.solve_in_place(system)
        return system[:, -1].T
