"""The covariance of summed scores that are correlated in time."""

from typing import NamedTuple

import numpy as np

from shrinkreg.bases.result import Scores
from shrinkreg.core.arrays import Array
from shrinkreg.engine import Prepared
from shrinkreg.errors import SpecificationError


class LongRun(NamedTuple):
    meat: Array  # (r, r) in the basis of the scores
    dof: float  # of the t distribution that gives the critical values
    text: str  # what the user is told


def long_run(prepared: Prepared, scores: Scores, lags: int | None, units: Array | None) -> LongRun:
    """`units` are those of a panel."""
    n, width = scores.columns.shape
    lags = lags_for(n, lags)
    if lags >= n:
        raise SpecificationError(f"lags must be less than the number of rows, {n:,}.")
    return LongRun(
        n / max(n - width, 1) * _bartlett(scores, lags),
        np.inf if prepared.problem.known_dispersion else float(prepared.problem.nu),
        f"Standard errors allow for unequal variances, and for correlation up to lag {lags} in "
        "the order of the rows (Newey and West).",
    )


def lags_for(n: int, lags: int | None) -> int:
    """By default, Newey and West's rule of thumb."""
    return int(4 * (n / 100) ** (2 / 9)) if lags is None else lags


def _bartlett(scores: Scores, lags: int) -> Array:
    """Bartlett's weights are those of the squared sums over every window of 1 + lags rows."""
    n, width = scores.columns.shape
    running = np.zeros((n + 2 * lags + 1, width))
    np.multiply(scores.columns, scores.score[:, None], out=running[lags + 1 : lags + 1 + n])
    np.cumsum(running, axis=0, out=running)
    windows = running[lags + 1 :] - running[: n + lags]
    return windows.T @ windows / (lags + 1)
