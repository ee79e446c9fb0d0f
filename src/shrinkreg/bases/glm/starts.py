"""Cheap ways to come near the maximum. None is trusted: Newton's method checks and finishes."""

from __future__ import annotations

import numpy as np

from shrinkreg.bases.glm.surface import Surface, predictor
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.batches import members_of
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import add_each

ROUGH_STEPS = 8
NEAR = 1e-3  # one more step from here reaches the limit of single precision
CACHED, FEWEST = 100_000, 256  # values and members at a time
MOST_PAIRS = 4_000_000  # values in the columns' pairwise products


def projected_guess(surface: Surface, members: int) -> Array:
    """Least squares on the likelihood's guess of each row's linear predictor."""
    likelihood = surface.likelihood

    def of_block(block: Rows, columns: Array) -> tuple:
        guess, mass = likelihood.guess(block.y), shared_mass(block)
        guess = guess if block.offset is None else guess - block.offset
        if mass is None:
            return guess @ columns, len(block)
        return guess @ (columns * mass[:, None]), mass.sum()

    projection, size = surface.reduce(of_block, add_each)
    return np.broadcast_to(projection / (size or 1), (members, surface.rank))


def shared_mass(rows: Rows) -> Array | None:
    """The weights under which a batch's one basis is orthogonal."""
    mass = rows.mass
    return mass if mass is None or mass.ndim == 1 else mass.mean(axis=0)


@np.errstate(all="ignore")
def in_single_precision(surface: Surface, start: Array) -> Array:
    """Newton's steps with no safeguards, at a third of the cost, for a batch."""
    (members, r), columns = start.shape, surface.held
    if columns is None or members < 4 * r or columns.size * r > MOST_PAIRS:
        return start
    if members > 1.5 * (size := max(CACHED // len(columns), FEWEST)):
        parts = (slice(first, first + size) for first in range(0, members, size))
        return np.concatenate([in_single_precision(surface.take(m), start[m]) for m in parts])
    rows, likelihood = surface.rows.in_memory(""), surface.likelihood
    mass, offset = (a if a is None else a.astype("f") for a in (rows.mass, rows.offset))
    rows = Rows(rows.x, rows.y.astype("f"), mass, offset)
    across = np.ascontiguousarray(columns.T, "f")
    upper, lower = np.triu_indices(r)
    pairs, square = across[upper] * across[lower], np.empty((r, r + 1), int)
    square[upper, lower] = square[lower, upper] = np.arange(len(pairs))
    square[:, r] = len(pairs) + np.arange(r)

    found, active = start.copy(), np.arange(members)
    theta = start.astype("f")
    for _ in range(ROUGH_STEPS):
        eta = predictor(rows, across.T, theta)
        score, weight = likelihood.slopes(rows.y, eta)
        if rows.weights is not None:
            score *= rows.weights
            weight *= rows.weights
        step = _eliminated(np.concatenate([pairs @ weight.T, across @ score.T])[square]).T
        theta += step
        length = dot(step, step)
        near, going = length <= NEAR**2, (length > NEAR**2) & (length < 100)
        found[active[near]] = theta[near]
        if not going.any():
            break
        if going.sum() <= 0.6 * len(active):  # worth the copying
            active, theta, likelihood = active[going], theta[going], likelihood.take(going)
            rows = members_of(rows, going)
    return found


def _eliminated(system: Array) -> Array:
    """Gauss-Jordan elimination in place, of augmented matrices (r, r + 1, members)."""
    for j in range(len(system)):
        row = system[j, j + 1 :] / system[j, j]
        system[:, j + 1 :] -= system[:, j, None] * row
        system[j, j + 1 :] = row
    return system[:, -1]
