"""The free coefficients of greatest likelihood, with the shrunk ones as an offset."""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import Setup
from shrinkreg.bases.glm.starts import projected_guess
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array
from shrinkreg.core.basis import Basis
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, RowSource, mapped, members_of
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, maximise, maximise_along

ITERATIONS = 30  # a separated fit moves by 1 in each, and at 37 rounding hides its slope


def settled(
    rows: RowSource, likelihood: Likelihood, coordinates: Coordinates, coef: Array, wanted: Array
) -> Array:
    """`coef` with its free entries re-solved, in the `wanted` members at least."""
    intercept, free = coordinates.intercept == "free", sorted(coordinates.free)
    if not intercept and not free:
        return coef
    found = np.array(coef).reshape(-1, coef.shape[-1])
    left = np.broadcast_to(wanted, coef.shape[:-1]).reshape(-1)
    if not free and isinstance(rows, Rows):
        eta = np.asarray(_narrowed(rows, found, []).offset)
        shift = likelihood.level(rows.y, eta, rows.total_weights)
        solved = np.isfinite(shift)
        found[:, 0] += np.where(solved, shift, 0)
        left = left & ~solved
    if (members := np.flatnonzero(left)).size:
        fixed, likelihood = found[members], likelihood.take(members)
        narrow = mapped(members_of(rows, members), lambda r: _narrowed(r, fixed, free), len(free))
        if free:
            surface = Setup.of(narrow, likelihood, intercept).surface
        else:
            ones = Basis(np.zeros(0), np.eye(1), np.eye(1))
            surface = Surface(narrow, ones, likelihood=likelihood)
        theta = maximise(surface, np.zeros((len(members), surface.rank))).theta
        found[members[:, None], np.array([0, *free])] += surface.basis.coef(theta)
    return found.reshape(coef.shape)


def along_free(
    objective: Objective, surface: Surface, coef: Array, free: list[int], afresh: bool = False
) -> tuple[Array, Array]:
    """The same for (members, 1 + p) on an objective over all the columns, and whether it has a
    maximum there. `afresh` ignores the free entries' present values."""
    if not free:
        return coef, np.ones(len(coef), bool)
    units = 1.0 * (np.arange(coef.shape[1]) == np.c_[free])
    given, axes = surface.theta(coef), surface.theta(units).T
    directions, triangle = np.linalg.qr(axes)
    start = given
    if afresh:
        start = given + (projected_guess(surface, len(coef)) - given) @ directions @ directions.T
    optimum = maximise_along(objective, start, directions, ITERATIONS)
    coef = coef.copy()
    coef[:, free] += (optimum.theta - given) @ directions @ np.linalg.pinv(triangle, rtol=0).T
    return coef, optimum.converged & cholesky.pivots(optimum.root).all(axis=-1)


def _narrowed(rows: Rows, coef: Array, free: list[int]) -> Rows:
    """The free columns alone, with the whole linear predictor of `coef` as their offset."""
    columns = [j - 1 for j in free]

    def of_block(block: Rows) -> list[tuple[Array, Array]]:
        x = block.matrix
        eta = coef[:, 1:] @ x.T
        eta += coef[:, :1] if block.offset is None else coef[:, :1] + block.offset
        return [(x[:, columns].T, eta)]

    pieces = rows.reduce(of_block, operator.add)
    x, eta = pieces[0] if len(pieces) == 1 else map(np.hstack, zip(*pieces, strict=True))
    return replace(rows, x=x.T, offset=eta[0] if len(eta) == 1 else eta)
