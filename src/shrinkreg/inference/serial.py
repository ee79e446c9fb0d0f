"""The covariance of summed scores that are correlated in time, in a series or within units.

1. The residuals are prewhitened with an AR(1), whose ρ is corrected for the bias of the fit.
2. The scores are summed over blocks twice as long as the residuals' correlation reaches, and at
   most a quarter of the rows. Each sum is corrected for its block's leverage.
3. The t distribution has fewer degrees of freedom for long blocks, and for slow predictors, whose
   variance hangs on ρ.

Given `lags`, it is Newey and West's instead: Bartlett's weights, times n / (n - k).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.gls.series import carried
from shrinkreg.bases.result import Scores
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.periods import FIRST, is_even, lags_of
from shrinkreg.engine import Prepared
from shrinkreg.errors import SpecificationError
from shrinkreg.inference.normal import Directions

SHIFTS = 4  # of the blocks' edges; with every shift, their mean would be Bartlett's kernel
FEWEST_BLOCKS = 4
FEWEST_DOF = 3  # that the error in ρ may leave; the variance is bounded, as t's on fewer is not
CORRECTIONS = 5  # of ρ's bias, at most: near 1 the residuals hardly tell one ρ from another
ABSORBING = 0.3  # the leverage of a block from which its residuals may hide its errors


class LongRun(NamedTuple):
    meat: Array  # (r, r) in the basis of the scores
    dof: float  # of the t distribution that gives the critical values
    freedom: Directions | None  # in its place, for each direction of that basis
    text: str  # what the user is told


def long_run(
    prepared: Prepared, scores: Scores, inverse_bread: Array | None, lags: int | None
) -> LongRun:
    """With `lags`, the textbook's."""
    (n, width), steps = scores.columns.shape, lags_of(prepared.rows.in_memory("HAC"))
    start = "Standard errors allow for unequal variances, and for correlation "
    within = " within each group" if (steps[1:] == FIRST).any() else ""
    # A rest that only allows for a precision is small enough to leave out of the blocks' sums.
    if scores.rest is not None and (lags is not None or prepared.base.joint):
        if lags is None:
            raise SpecificationError(
                f'For {prepared.base.title}, give the number of lags, as in cov="hac(lags=4)".'
            )
        whole = scores.columns * scores.score[:, None] + scores.rest
        scores = Scores(whole, np.ones(n), np.ones(n))
    if lags is not None:
        if lags >= n:
            raise SpecificationError(f"lags must be less than the number of rows, {n:,}.")
        meat = n / max(n - width, 1) * _newey_west(scores, steps, lags)
        dof = np.inf if prepared.problem.known_dispersion else float(prepared.problem.nu)
        return LongRun(meat, dof, None, f"{start}up to lag {lags}{within} (Newey and West).")

    fitting = scores.columns * scores.curvature[:, None]
    fitting = fitting if inverse_bread is None else fitting @ inverse_bread
    working = _Autoregression(_unbiased_rho(scores, fitting, steps), steps)
    length = block_length(scores.score, np.flatnonzero(steps == FIRST))
    meat, dof = _by_blocks(working, scores, fitting, length)
    text = f"in time{within} (prewhitened with ρ = {working.rho:.2f}, in blocks of {length:,} rows)"
    return LongRun(meat, dof, _freedom(working, scores.columns, dof), f"{start}{text}.")


def block_length(residuals: Array, starts: Array | None = None) -> int:
    """Twice the lag at which their correlation within units is lost in noise, and no less than
    Newey and West's rule of thumb gives. `starts` are the units' first rows."""
    n, starts = len(residuals), np.zeros(1, int) if starts is None else starts
    sizes, products = np.diff(starts, append=n), np.zeros(n)
    for size in np.unique(sizes).tolist():
        units = residuals[starts[sizes == size, None] + np.arange(size)]
        power = np.abs(np.fft.rfft(units, 2 << size.bit_length())) ** 2
        products[:size] += np.fft.irfft(power.sum(axis=0))[:size]
    reach = int(np.argmax(products <= products[0] / np.sqrt(n)))
    rule_of_thumb = min(int(4 * (n / 100) ** (2 / 9)), n // 3)
    return 1 + max(min(2 * reach, n // FEWEST_BLOCKS), rule_of_thumb)


def _newey_west(scores: Scores, steps: Array, lags: int) -> Array:
    """Bartlett's weights are those of the squared sums over a sliding window of 1 + lags periods.
    Its sum changes only when a row enters or leaves."""
    enters = np.cumsum(np.where(steps == FIRST, lags + 1, np.minimum(steps, lags + 1)))
    leaves = enters + lags + 1
    changes = np.union1d(enters, leaves)
    running = np.zeros((len(steps) + 1, scores.columns.shape[1]))
    np.multiply(scores.columns, scores.score[:, None], out=running[1:])
    np.cumsum(running, axis=0, out=running)
    windows = running[enters.searchsorted(changes[:-1], "right")]
    windows -= running[leaves.searchsorted(changes[:-1], "right")]
    windows *= np.sqrt(np.diff(changes))[:, None]
    return windows.T @ windows / (lags + 1)


@dataclass(frozen=True)
class _Autoregression:
    """AR(1) errors of variance 1, which a bidiagonal W turns into independent innovations."""

    rho: float
    steps: Array

    @cached_property
    def phi(self) -> Array:
        """(n,) each error's correlation with the one before."""
        return carried(self.rho, self.steps)[0]

    def at(self, rho: float) -> _Autoregression:
        edge = 1 - 1 / max(len(self.steps), 2)
        least = -edge if is_even(self.steps) else 0
        return _Autoregression(float(np.clip(rho, least, edge)), self.steps)

    def whiten(self, columns: Array) -> Array:
        phi = self.phi[:, None]
        return (columns - phi * np.roll(columns, 1, axis=0)) / np.sqrt(1 - phi**2)

    def solve(self, columns: Array, transposed: bool = False) -> Array:
        from scipy.linalg.lapack import dtbtrs

        phi = self.phi
        diagonal = 1 / np.sqrt(1 - phi**2)
        bands = np.array([diagonal, np.roll(-phi * diagonal, -1)])
        return dtbtrs(bands, columns, uplo="L", trans="T" if transposed else "N")[0]

    def loadings(self, columns: Array) -> Array:
        """Σ column × error is Σ loading × innovation."""
        return self.solve(columns, transposed=True)


def _unbiased_rho(scores: Scores, fitting: Array, steps: Array) -> float:
    """The ρ under which the residuals' correlation is to be expected, given these predictors.

    The residuals are the errors less `fitting` times their sums with the columns.
    """
    e, n, paired = scores.score, len(steps), steps[1:] != FIRST
    seen = float(ratio(e[1:] * paired @ e[:-1], e @ e))
    model = _Autoregression(0, steps).at(seen * n / max(paired.sum(), 1))
    for _ in range(CORRECTIONS if paired.any() and e.any() else 0):
        loadings = model.loadings(scores.columns)
        lost = fitting @ (loadings.T @ loadings) - 2 * model.solve(loadings)
        across = dot(fitting[1:], lost[:-1]) + dot(fitting[:-1], lost[1:])
        expected = (model.phi.sum() + across @ paired / 2) / (n + dot(fitting, lost).sum())
        expected -= 2 * model.rho / n  # the bias of a ratio
        slope = max((steps * max(abs(model.rho), 0.5) ** (steps - 1)).mean(), 0.1)
        model, before = model.at(model.rho + (seen - expected) / slope), model
        if abs(model.rho - before.rho) < 0.01 * (1 - abs(model.rho)):
            break
    return model.rho


def _by_blocks(
    model: _Autoregression, scores: Scores, fitting: Array, length: int
) -> tuple[Array, float]:
    """The squared sums of the prewhitened scores over blocks, and their degrees of freedom.

    Each sum is moved one step toward what it would be if the block had not been fitted. That
    cannot restore what a block's own term absorbs, so there the model's variance is a floor.
    """
    (n, width), first = fitting.shape, model.steps == FIRST
    loadings, fitting = model.loadings(scores.columns), model.whiten(fitting)
    parts = loadings * model.whiten(scores.score[:, None])
    leverage, variance = dot(loadings, fitting), np.mean(scores.score**2) * loadings.T @ loadings
    place = np.arange(n) - np.maximum.accumulate(np.arange(n) * first)  # in its unit
    whole_units = place.max() < length
    shifts = np.unique(np.arange(1 if whole_units else SHIFTS) * length // SHIFTS)
    meat, floor = np.zeros((2, width, width))
    for shift in shifts:
        starts = np.flatnonzero(first | ((place + shift) % length == 0))
        sizes, sums = np.diff(starts, append=n), np.add.reduceat(parts, starts)
        moved = dot(fitting, sums.repeat(sizes, axis=0))
        sums += np.add.reduceat(loadings * moved[:, None], starts)
        meat += sums.T @ sums
        for block in np.flatnonzero(np.add.reduceat(leverage, starts) > ABSORBING):
            rows = slice(starts[block], starts[block] + sizes[block])
            absorbed = loadings[rows].T @ fitting[rows]
            floor += absorbed @ variance @ absorbed.T
    values, vectors = np.linalg.eigh(floor - meat)
    meat += (vectors * values.clip(min=0)) @ vectors.T
    # The squares of Bartlett's weights add up to 2/3 of the length, and a little more.
    dof = first.sum() - 1 if whole_units else (n - width) / ((2 * length**2 + 1) / (3 * length))
    return meat / len(shifts), max(float(dof), 1)


def _freedom(model: _Autoregression, columns: Array, dof: float) -> Directions:
    """Fewer for a slow predictor, whose variance hangs on ρ (Satterthwaite's approximation)."""
    pairs = max((model.steps != FIRST).sum() - columns.shape[1], 1)
    centre, half = np.arctanh(model.rho), 0.5 / np.sqrt(pairs * (1 - model.rho**2))
    variances = []
    for near in map(model.at, np.tanh([centre - half, centre + half])):
        loadings = near.loadings(columns)
        variances.append(loadings.T @ loadings / (1 - near.rho**2))
    root = np.linalg.cholesky(variances[0])
    rises, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, variances[1]).T))
    from_rho = np.minimum(np.log(rises) ** 2 / 2, 1 / FEWEST_DOF)
    return Directions(root @ axes, 1 / (1 / dof + from_rho))
