"""Whether the likelihood has no maximum, and which rows and columns are the cause.

It has none exactly when some direction moves each row's linear predictor only toward its own
response, and moves at least one (Albert and Anderson 1984). That is a linear program.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.surface import BaseSurface
from shrinkreg.core.arrays import Array, add_each, column_norms, dot
from shrinkreg.core.rows import Rows
from shrinkreg.numerics.newton import maximise

SLACK = 1e-9  # a row may move this far the wrong way, for a direction of length about 1
MOVED = 1e-6  # and counts as moved from here
MOST_NAMED_COLUMNS = 40  # more than this separate completely by their number, and none is to blame
MOST_PROGRAM_COLUMNS = 60  # with more, programs are slow, and Newton's own direction is described
MOST_PRUNED_COLUMNS = 8  # up to this many are each tested for whether they are needed

Floor = Callable[[Array], Array]


class Separation(NamedTuple):
    rows: int  # those whose fitted mean goes to the boundary
    complete: bool
    columns: list[int]  # coefficients, from 1, that suffice to separate them


def shown_by(surface: BaseSurface, *directions: Array) -> Array:
    """For each member, whether one of its `directions` (members, rank) is a proof."""
    stacked, gains = np.stack(directions), surface.bare.gains

    def of_block(block: Rows, columns: Array) -> Array:
        gain = gains(block, columns, stacked)
        gain = gain if block.total_weights is None else gain * (block.total_weights > 0)
        return np.stack([-gain.min(axis=-1, initial=0), gain.max(axis=-1, initial=0)])

    size, rows = np.sqrt(dot(stacked, stacked)), surface.rows
    if surface.held is None and isinstance(rows, Rows):  # a few rows refute most, and save a pass
        few = rows[:: len(rows) // 1000 + 1]
        if (of_block(few, surface.basis.columns(few))[0] > SLACK * size).all():
            return np.zeros(stacked.shape[1], bool)
    worst, best = surface.reduce(of_block, np.maximum)
    return ((worst <= SLACK * size) & (best > MOVED * size)).any(axis=0)


def exists(surface: BaseSurface) -> bool:
    """For one data set."""
    return _further(surface, np.zeros(surface.rank)) is not None


def describe(surface: BaseSurface) -> Separation:
    """For one data set that is separated."""
    widest = _drift(surface)
    trusted = widest.any() and surface.rank > MOST_PROGRAM_COLUMNS
    while not trusted and (direction := _further(surface, widest)) is not None:
        widest += direction

    def counts(block: Rows, columns: Array) -> tuple:
        moved = surface.gains(block, columns, widest) > MOVED
        return block.select(moved).count, block.select(~moved).count

    separated, others = surface.reduce(counts, add_each)
    complete = not others
    named = not complete or surface.rank <= MOST_NAMED_COLUMNS
    return Separation(int(separated), complete, _columns(surface, widest) if named else [])


def _drift(surface: BaseSurface) -> Array:
    """The separating direction along which Newton's method runs off, or else zero."""
    found = np.zeros(surface.rank)

    def unbounded(members: Array, *directions: Array) -> Array:
        for direction in directions:
            if not found.any() and shown_by(surface, direction).all():
                found[:] = direction[0] / np.linalg.norm(direction)
        return np.array([found.any()])

    maximise(surface, surface.guess(1), unbounded)
    return found


def _limits(surface: BaseSurface, block: Rows, columns: Array) -> Array:
    """Rows a such that a separating direction d has a·d ≥ 0."""
    limits = surface.limits(block, columns)
    return limits[(block.weights_or_ones > 0) & limits.any(axis=-1)]


def _further(surface: BaseSurface, known: Array) -> Array | None:
    """A direction that separates some row which `known` does not."""

    def unseparated_sum(block: Rows, columns: Array) -> Array:
        limits = _limits(surface, block, columns)
        return (limits @ known <= MOVED) @ limits

    def moves(block: Rows, columns: Array) -> bool:
        limits = _limits(surface, block, columns)
        return bool(((limits @ known <= MOVED) & (limits @ direction > 2 * MOVED)).any())

    cost, axes = -surface.reduce(unseparated_sum, np.add), np.eye(surface.rank)
    if not cost.any():
        return None
    direction = _program(surface, cost, axes, (-1, 1), lambda limits: np.zeros(len(limits)))
    return direction if direction is not None and surface.reduce(moves, max) else None


def _columns(surface: BaseSurface, widest: Array) -> list[int]:
    """Few columns that separate the same rows: those of least total size, less any not needed."""
    inverse = surface.basis.inverse
    has_intercept = inverse[:, 0].any()
    width, own = surface.rows.width, list(range(1 + surface.rows.width, inverse.shape[1]))
    centred = inverse[int(has_intercept) : len(inverse) - len(own), 1 : 1 + width]
    lengths = np.r_[1.0, column_norms(centred), np.ones(len(own))]
    axes = inverse / np.where(lengths > 0, lengths, np.inf)
    if surface.rank > MOST_PROGRAM_COLUMNS:
        sizes = np.abs(surface.basis.transform @ widest)[1 : 1 + width] * lengths[1 : 1 + width]
        return list(1 + np.flatnonzero(sizes > 1e-4 * sizes.max()))

    def sparsest(allowed: list[int]) -> list[int] | None:
        signed = axes[:, [*allowed, 0, *own]]
        cost = np.tile(np.r_[np.ones(len(allowed)), 0, np.zeros(len(own))], 2)
        parts = _program(
            surface, cost, np.c_[signed, -signed], (0, None), lambda a: 1.0 * (a @ widest > MOVED)
        )
        if parts is None:
            return None
        sizes = parts.reshape(2, -1).sum(axis=0)[: len(allowed)]
        return [allowed[j] for j in np.argsort(sizes) if sizes[j] > SLACK * sizes.max()]

    every = list(range(1, 1 + width))
    needed = sparsest(every)
    if needed is None:
        return every
    for column in list(needed) if 1 < len(needed) <= MOST_PRUNED_COLUMNS else ():
        if column in needed:
            needed = sparsest([j for j in needed if j != column]) or needed
    return sorted(needed)


def _program(
    surface: BaseSurface, cost: Array, axes: Array, bounds: tuple, floor: Floor
) -> Array | None:
    """Minimise cost·v with limits @ axes @ v ≥ floor, adding rows as they prove to bind."""
    from scipy.optimize import linprog

    most = 200 + 4 * surface.rank

    def worst(candidates: Array) -> Array:
        shortfall = floor(candidates) - candidates @ direction
        order = np.argsort(-shortfall)[:most]
        return candidates[order[shortfall[order] > SLACK * (1 + np.abs(direction).max())]]

    limits = np.empty((0, surface.rank))
    options = {"primal_feasibility_tolerance": 1e-10, "presolve": False}
    for _ in range(100):
        result = linprog(cost, -limits @ axes, -floor(limits), bounds=bounds, options=options)
        if result.status != 0:
            return None
        direction = axes @ result.x
        missed = surface.reduce(
            lambda block, columns: worst(_limits(surface, block, columns)),
            lambda first, second: worst(np.concatenate([first, second])),
        )
        if not len(missed):
            return result.x
        limits = np.concatenate([limits, missed])
    return None
