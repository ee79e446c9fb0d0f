"""Solves Σ ψ(e / s) q = 0 for a batch, where the scale s may follow the residuals.

Each member takes one of three kinds of step, which `_Steps.following` chooses.

- Reweighted least squares is safe but slow.
- Newton's method works on the coefficients and the scale together. Huber's equations are piecewise
  linear, so it ends on their exact solution.
- A gradient step needs no matrix, because on the basis the matrix is nearly the identity. It suits
  only a convex loss, and makes large fits two to five times as fast.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Regression, Residuals, Sums, WeightedBlock, solve
from shrinkreg.bases.robust.psi import Psi, cutoff
from shrinkreg.bases.robust.scales import QUARTILE, Scale, ScaleRule
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.status import Status

TOLERANCE = 1e-9  # of the scale: the step still to take, in the fitted value of a typical row
# The distance is the length of the score over the scale: about a step's, in standard errors.
NEWTON_DISTANCE = 0.05  # from here Newton's method stays with the minimum that is being approached
GRADIENT_STEPS = 6  # the most, unless each is cutting the distance by
FAST_PROGRESS = 5  # this factor, on so many rows that a matrix is dear
LEAST_SLOPE = 0.6  # a gradient step is divided by the mean ψ′, but by no less, lest it overshoot
UNDAMPED_STEPS = 30  # after these, reweighting may be going round in circles


class Estimate(NamedTuple):
    theta: Array
    scale: Array
    status: Array


class _Point(NamedTuple):
    """The equations at some members' coefficients."""

    residuals: Residuals
    scale: Scale
    score: Array  # (members, r) Σ ψ q, in the units of the residuals
    length: Array  # (members,) of the score
    slope: Array  # (members,) Σ ψ′, if a gradient step may need it

    def take(self, members: Array) -> _Point:
        residuals, scale, *arrays = self
        return _Point(residuals.take(members), scale.take(members), *(a[members] for a in arrays))


class _Steps(NamedTuple):
    """A step of each member. One that is neither a gradient step nor Newton's is a reweighting."""

    origin: Array  # the coefficients at which it begins
    distance: Array  # there
    gradient: Array
    newton: Array
    wait: Array  # steps until Newton's method may be tried again

    @staticmethod
    def before_first(theta: Array, gradient: bool) -> _Steps:
        each = partial(np.full, len(theta))
        return _Steps(theta, each(np.inf), each(gradient), each(False), each(0))

    def take(self, members: Array) -> _Steps:
        return _Steps(*(values[members] for values in self))

    def following(self, point: _Point, iteration: int, convex: bool) -> tuple[_Steps, Array]:
        """The steps to take from `point`, where these ended, and which of these failed.

        Gradient steps come first, while they help. Newton's method follows, at once if the loss is
        convex and otherwise near the solution. Reweighting fills in until then, and also for a
        while after a failure of Newton's method, longer as the iterations go by.
        """
        distance = point.length / point.scale.value
        failed = self.newton & (distance >= self.distance)
        pause = 2 + iteration // 4
        wait = np.where(failed, pause, self.wait - 1)

        starting = (distance > NEWTON_DISTANCE) & (iteration < GRADIENT_STEPS)
        many_rows = point.residuals.held is None
        fast = many_rows & (distance < self.distance / FAST_PROGRESS)
        gradient = self.gradient & (starting | fast)

        safe = (convex and iteration > 0) | (distance < NEWTON_DISTANCE)
        newton = ~gradient & safe & (wait <= 0)
        return _Steps(point.residuals.theta, distance, gradient, newton, wait), failed


@dataclass(frozen=True)
class PsiEquations:
    regression: Regression
    psi: Psi
    c: float
    scale: ScaleRule
    count: Array  # (members,)

    def solve(self, theta: Array, iterations: int) -> Estimate:
        size, convex = len(theta), self.psi.convex
        result = Estimate(theta.copy(), np.zeros(size), np.full(size, int(Status.NOT_CONVERGED)))
        members, regression, last_scale = np.arange(size), self.regression, None
        steps = _Steps.before_first(theta, gradient=convex and regression.orthonormal)
        for iteration in range(iterations + 1):
            point = self._at(regression.at(theta), members, last_scale, bool(steps.gradient.any()))
            done, zero_scale = self._finished(point, self.count[members])
            if done.any() or iteration == iterations:
                result.theta[members] = theta
                result.scale[members] = np.where(zero_scale, 0, point.scale.value)
                result.status[members[done]] = Status.ZERO_SCALE.where(zero_scale[done])
                if done.all() or iteration == iterations:
                    break
                going = np.flatnonzero(~done)
                members, point, steps = members[going], point.take(going), steps.take(going)
                regression, theta = point.residuals.regression, point.residuals.theta

            # Half of a bad step is still progress, unless it may have crossed to another minimum.
            retreat = (steps.origin + theta) / 2 if convex else steps.origin
            steps, failed = steps.following(point, iteration, convex)
            change = self._change(point, steps, self.count[members])
            if iteration >= UNDAMPED_STEPS:
                change[~steps.newton] /= 2
            theta = np.where(failed[:, None], retreat, theta + change)
            last_scale = point.scale.value
        return result

    def reweight(self, theta: Array, steps: int, tolerance: float) -> Estimate:
        """Plain reweighting, until the residuals change by less than a share `tolerance`."""
        theta, members, scale = theta.copy(), np.arange(len(theta)), np.zeros(len(theta))

        def sums(psi: Psi, limit: Array, block: WeightedBlock, e: Array) -> Sums:
            weight = psi.weight(e, limit)
            return block.gram(weight), block.project(weight * e), block.squares(e)

        for step in range(steps):
            residuals = self.regression.take(members).at(theta[members])
            scale[members] = self.scale(residuals, members, scale[members] if step else None).value
            limit = cutoff(self.c, scale[members])
            gram, score, squares = residuals.sums(partial(sums, self.psi, limit))
            change = solve(gram, score)
            theta[members] += change
            members = members[dot(change, change) > tolerance**2 * squares]
            if not len(members):
                break
        zero = _is_zero(scale, self.count, self.regression.rounding(theta))
        return Estimate(theta, np.where(zero, 0, scale), Status.ZERO_SCALE.where(zero))

    def _at(
        self, residuals: Residuals, members: Array, last_scale: Array | None, with_slope: bool
    ) -> _Point:
        scale = self.scale(residuals, members, last_scale)
        psi, limit = self.psi, cutoff(self.c, scale.value)

        def sums(block: WeightedBlock, e: Array) -> Sums:
            influence = psi.influence(e, limit)
            # Huber's ψ′ is 1 where a residual is not clipped, and else 0.
            slope = block.total(influence == e) if with_slope else np.zeros(len(e))
            return block.project(influence), slope

        score, slope = residuals.sums(sums)
        return _Point(residuals, scale, score, np.sqrt(dot(score, score)), slope)

    @staticmethod
    def _finished(point: _Point, count: Array) -> tuple[Array, Array]:
        """The members that need no more steps, and those of them whose scale is zero."""
        scale, residuals = point.scale.value, point.residuals
        rounding = residuals.regression.rounding(residuals.theta)
        zero = _is_zero(scale, count, rounding)
        return zero | (point.length <= TOLERANCE * scale * np.sqrt(count) + rounding), zero

    def _change(self, point: _Point, steps: _Steps, count: Array) -> Array:
        """In the coefficients, by each member's own kind of step."""
        if not steps.gradient.any():
            return self._matrix_step(point, steps.newton)
        change = point.score / np.maximum(point.slope / count, LEAST_SLOPE)[:, None]
        if len(rest := np.flatnonzero(~steps.gradient)):
            change[rest] = self._matrix_step(point.take(rest), steps.newton[rest])
        return change

    def _matrix_step(self, point: _Point, newton: Array) -> Array:
        """Newton's step for some members, and reweighting's for the rest."""
        psi, middle, limit = self.psi, point.scale.middle, cutoff(self.c, point.scale.value)

        def sums(block: WeightedBlock, e: Array) -> Sums:
            if not newton.any():
                return (block.gram(psi.weight(e, limit)),)
            slope = psi.slope(e, limit)
            if not newton.all():
                slope[~newton] = psi.weight(e[~newton], limit[~newton])
            if middle is None:
                return (block.gram(slope),)
            by_scale = block.project(psi.influence(e, limit) - slope * e)
            return block.gram(slope), by_scale, *_middle_rows(block, e, middle)

        gram, *scale_sums = point.residuals.sums(sums)
        score = point.score
        if not psi.convex and newton.any():  # Newton's method would as soon find a saddle
            score = score * _is_semidefinite(gram)[:, None]
        if not scale_sums:
            return solve(gram, score)
        return _step_with_scale(gram, score, point.scale.value, *scale_sums)


def _middle_rows(block: WeightedBlock, e: Array, middle: tuple[Array, Array]) -> Sums:
    """Σ sign(e) q over the rows whose residuals set the median scale, and their number."""
    low, high = (size[:, None] for size in middle)
    chosen = np.abs(e)
    np.copyto(chosen, (chosen >= low) & (chosen <= high))
    count = block.total(chosen)
    return block.project(np.copysign(chosen, e, out=chosen)), count


def _step_with_scale(
    gram: Array, score: Array, scale: Array, by_scale: Array, middle_sum: Array, middle_count: Array
) -> Array:
    """Newton's step where the scale is a median that moves with the coefficients.

    `by_scale` is the derivative of the score in the log of the scale.
    """
    log_scale_gradient = -ratio(middle_sum, (middle_count * QUARTILE * scale)[:, None])
    solved = solve(gram, np.stack([score, by_scale], axis=-1))
    at_fixed_scale, per_log_scale = solved[..., 0], solved[..., 1]
    feedback = np.maximum(1 - dot(log_scale_gradient, per_log_scale), 0.05)
    log_scale_change = dot(log_scale_gradient, at_fixed_scale) / feedback
    return at_fixed_scale + per_log_scale * log_scale_change.clip(-1, 1)[:, None]


def _is_zero(scale: Array, count: Array, rounding: Array) -> Array:
    return scale * np.sqrt(count) <= 8 * rounding


def _is_semidefinite(gram: Array) -> Array:
    try:
        np.linalg.cholesky(gram + 1e-9 * np.eye(gram.shape[-1]))  # far quicker, and seldom fails
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(gram)[:, 0] > -1e-9
    return np.ones(len(gram), bool)
