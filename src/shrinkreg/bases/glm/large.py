"""Many rows: fit a sample, and let its curvature steer passes that need only the gradient."""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from shrinkreg.bases.glm import starts
from shrinkreg.bases.glm.surface import HELD, Surface, predictor
from shrinkreg.core.arrays import Array
from shrinkreg.core.batches import batch_shape
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.numerics.newton import TOLERANCE, maximise

# The sample's error, and so the gain of a pass, depends on its rows for each column only.
AMPLE, FEWEST = 300, 12
SMALLEST = 150_000  # values; below this the sample costs more than it saves
MOST_KEPT = 2_000_000  # values in a sample that has to be gathered from a file
PASSES = 25


def sample(rows: RowSource) -> Rows | None:
    """Evenly spaced rows, or None where a sample would not pay."""
    r = rows.width + 1
    if not isinstance(rows, Rows):
        size = min(max(AMPLE * r, 4000), MOST_KEPT // r)
        return rows.reduce_parts(
            lambda part: (_gathered(part, size), len(part)), lambda a, b: _joined(a, b, size)
        )[0]
    size = min(max(AMPLE * r, 4000), len(rows) // 5)
    if batch_shape(rows) or len(rows) * r < SMALLEST or size < FEWEST * r:
        return None
    return rows[:: _prime_from(len(rows) // size)]


def tolerance(count: Array) -> float:
    """Looser with many rows, where a pass is dear, but still five times as tight as R's."""
    return TOLERANCE * float(np.clip(count / 2000, 1, 30))


def _prime_from(least: int) -> int:
    """A stride that does not keep step with the weeks, months or panels of sorted data."""
    return next(k for k in range(least, 2 * least) if all(k % j for j in range(2, min(k, 14))))


def _gathered(rows: Rows, size: int) -> Rows:
    """About `size` rows, copied so as not to keep the rest alive."""
    step = max(len(rows) // max(size, 1), 1)
    thin = rows[::step]
    chosen = np.linspace(0, len(thin) - 1, min(size, len(thin))).astype(int)
    kept: list = [a if a is None else a[chosen] for a in _arrays(thin)]
    return Rows(*kept)


def _joined(first: tuple[Rows, int], second: tuple[Rows, int], size: int) -> tuple[Rows, int]:
    n = first[1] + second[1]
    a, b = (_arrays(_gathered(rows, -(-size * m // max(n, 1)))) for rows, m in (first, second))
    both: list = [u if u is None else np.concatenate([u, v]) for u, v in zip(a, b, strict=True)]
    return Rows(*both), n


def _arrays(rows: Rows) -> tuple:
    return rows.matrix, rows.y, rows.mass, rows.offset


@np.errstate(all="ignore")
def start(whole: Surface, part: Rows, size: float) -> Array:
    """Near the maximum for rows of total weight `size`, by BFGS from the fit to `part` of them."""
    held = whole.basis.columns(part) if len(part) * part.width <= HELD else None
    few = replace(whole, rows=part, held=held, tolerance=0.1)
    optimum = maximise(few, starts.projected_guess(few, 1), iterations=10)
    if not (optimum.converged.all() and optimum.root[0].diagonal().all()):
        return starts.projected_guess(whole, 1)
    inverse = np.linalg.inv(optimum.root[0])
    inverse = inverse @ inverse.T * ((len(part) if part.mass is None else part.mass.sum()) / size)
    theta = optimum.theta[0]
    score = _gradient(whole, theta)
    for _ in range(PASSES):
        step = inverse @ score
        if not step @ step < 4:
            break
        moved = _gradient(whole, theta + step)
        if not moved @ inverse @ moved < score @ step:
            break
        change, bend = score - moved, (score - moved) @ step
        turned = inverse @ change / bend
        inverse += np.outer(step, step * (1 + change @ turned) / bend - turned)
        inverse -= np.outer(turned, step)
        theta, score, ahead = theta + step, moved, inverse @ moved
        # The next step will fall short by about as much as this one did.
        if (ahead @ ahead) / np.sqrt(step @ step) < whole.tolerance / 2:
            return (theta + ahead)[None]
    return theta[None]


def _gradient(surface: Surface, theta: Array) -> Array:
    """One pass, in single precision where that is quicker."""
    likelihood, raw = surface.likelihood, surface.raw

    def score(block: Rows, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            each = likelihood.slopes(block.y, eta.astype("f"))[0][0]
            return each if block.mass is None else each * block.mass

    if raw is None:
        return surface.reduce(lambda b, q: score(b, predictor(b, q, theta[None])) @ q, np.add)
    coef = (raw.transform @ theta)[None]

    def of_block(block: Rows) -> Array:
        x, sums = raw.x(block), np.empty(coef.size)
        each = score(block, raw.predictor(block, x, coef))
        sums[0], sums[1:] = each.sum(), each @ x
        return sums

    return surface.rows.reduce(of_block, operator.add) @ raw.transform
