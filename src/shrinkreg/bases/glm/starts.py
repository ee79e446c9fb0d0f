"""Cheap ways to come near the maximum. None is trusted: Newton's method checks and finishes."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource, batch_shape
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import TOLERANCE, maximise

# The sample's error, and so the gain of a pass, depends on its rows for each column only.
ROWS_PER_COLUMN, FEWEST_ROWS_PER_COLUMN = 300, 12
SAMPLED_VALUES = 150_000  # in smaller data the sample costs more than it saves
GATHERED_VALUES = 2_000_000  # the most in a sample that has to be gathered from a file
SAMPLE_TOLERANCE = 0.4  # steps shorter than this chase the sample's own errors, or its separation
PASSES = 25
LONGEST_STEP = 2.0  # a longer one shows that the sample misleads


def sample(rows: RowSource) -> Rows | None:
    """Evenly spaced rows, or None where a sample would not pay."""
    columns = rows.width + 1
    size = max(ROWS_PER_COLUMN * columns, 4000)
    if not isinstance(rows, Rows):
        return _gathered(rows, min(size, GATHERED_VALUES // columns))
    fewest = FEWEST_ROWS_PER_COLUMN * columns
    size = max(min(size, len(rows) // 8), fewest)
    too_few = len(rows) * columns < SAMPLED_VALUES or len(rows) < 5 * fewest
    return None if too_few or batch_shape(rows) else rows[:: _prime_from(len(rows) // size)]


def tolerance(count: Array) -> float:
    """Looser with many rows, where a pass is dear, but still five times as tight as R's."""
    return TOLERANCE * float(np.clip(count / 2000, 1, 30))


@np.errstate(all="ignore")
def from_sample(whole: Surface, part: Rows, total_weight: float) -> Array | None:
    """Near the maximum for rows of this total weight, starting from the fit to `part` of them;
    or None if that misleads."""
    few = replace(whole, rows=part, held=None, sampled=False, tolerance=SAMPLE_TOLERANCE)
    optimum = maximise(few, few.guess(1), iterations=10)
    if not (optimum.converged.all() and cholesky.pivots(optimum.root).all()):
        return None
    weights = part.total_weights
    share = (len(part) if weights is None else weights.sum()) / total_weight
    inverse_root = np.linalg.inv(optimum.root[0])
    start = optimum.theta[0]
    found = _bfgs(whole, start, inverse_root @ inverse_root.T * share)
    # If no step helps, the sample missed rows that matter, and its fit may be absurd for them.
    return None if found is start else found[None]


def _bfgs(surface: Surface, theta: Array, inverse: Array) -> Array:
    """Quasi-Newton steps for as long as they help. `inverse` estimates that of the curvature."""
    score = surface.rough_score(theta[None])[0]
    for _ in range(PASSES):
        step = inverse @ score
        length = np.sqrt(step @ step)
        if not length < LONGEST_STEP:
            break
        new_score = surface.rough_score((theta + step)[None])[0]
        if not new_score @ inverse @ new_score < score @ step:
            break
        inverse = _updated(inverse, step, score - new_score)
        theta, score = theta + step, new_score
        # The next step will fall short by about the same share as this one did.
        next_step = inverse @ score
        if (next_step @ next_step) / length < surface.tolerance / 2:
            return theta + next_step
    return theta


def _updated(inverse: Array, step: Array, fall: Array) -> Array:
    """The BFGS update of the inverse curvature, after a `step` that cut the score by `fall`."""
    curvature = fall @ step
    predicted = inverse @ fall / curvature
    along_step = step * (1 + fall @ predicted) / curvature
    return inverse + np.outer(step, along_step - predicted) - np.outer(predicted, step)


def _prime_from(least: int) -> int:
    """A stride that does not keep step with the weeks, months or panels of sorted data."""
    return next(k for k in range(least, 2 * least) if all(k % j for j in range(2, min(k, 14))))


def _gathered(source: RowSource, size: int) -> Rows:
    """About `size` rows in one pass, from each part in proportion to its length."""

    def merge(first: tuple[Rows, int], second: tuple[Rows, int]) -> tuple[Rows, int]:
        n = first[1] + second[1]
        a, b = (_thinned(rows, math.ceil(size * m / max(n, 1))) for rows, m in (first, second))
        return a.followed_by(b), n

    return source.reduce_parts(lambda part: (_thinned(part, size), len(part)), merge)[0]


def _thinned(rows: Rows, size: int) -> Rows:
    """At most `size` evenly spaced rows, copied so as not to keep the rest alive."""
    strided = rows[:: max(len(rows) // max(size, 1), 1)]
    return strided.select(np.linspace(0, len(strided) - 1, min(size, len(strided))).astype(int))
