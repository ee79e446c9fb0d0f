"""Solves Σ ψ(e / s) q = 0 for a batch, where the scale s may follow the residuals.

Reweighted least squares is safe but slow. So a member leaves it for Newton's method, on the
coefficients and the scale together, and goes back for a while if a step makes matters worse.
Huber's equations are piecewise linear, so Newton's method ends on their exact solution. They are
also convex, so the first steps can do without a matrix: on the basis it is nearly the identity.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Block, Regression, Residuals, Sums, solve
from shrinkreg.bases.robust.psi import Psi, cutoff
from shrinkreg.bases.robust.scales import QUARTILE, Scale, ScaleRule
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.status import Status

TOLERANCE = 1e-9  # of the scale: the step still to take, in the fitted value of a typical row
# Misfits: the length of the equations' left side, which is about a step's in standard errors.
NEAR = 0.05  # from here Newton's method stays with the minimum that reweighting was heading for
FAR = 0.05  # down to here the identity serves as well as the true matrix,
ROUGH_STEPS = 6  # or for this many steps
LEAST_SLOPE = 0.6  # a rough step is divided by the mean ψ′, but by no less, lest it overshoot
PATIENCE = 30  # steps, after which reweighting may be going round in circles, and is damped


class Estimate(NamedTuple):
    theta: Array
    scale: Array
    status: Array


class _Course(NamedTuple):
    """The last step of each member that is still going. One that was neither rough nor Newton's
    was a reweighting."""

    members: Array
    theta: Array  # where it began
    misfit: Array  # there
    rough: Array  # it took the identity for the matrix
    newton: Array
    wait: Array  # steps until Newton's method is tried again

    @staticmethod
    def begin(theta: Array, rough: bool) -> _Course:
        first = (np.full(len(theta), value) for value in (np.inf, rough, False, 0))
        return _Course(np.arange(len(theta)), theta, *first)

    def onward(
        self, residuals: Residuals, misfit: Array, iteration: int, convex: bool
    ) -> tuple[_Course, Array]:
        """The kind of the next step, and whether the last one must be taken back instead."""
        worse = self.newton & (misfit >= self.misfit)
        wait = np.where(worse, 2 + iteration // 4, self.wait - 1)
        # With many rows a matrix is dear, and the identity is close enough to converge fast.
        quick = (misfit < self.misfit / 5) & (residuals.held is None)
        rough = self.rough & (quick | ((misfit > FAR) & (iteration < ROUGH_STEPS)))
        newton = ~rough & (wait <= 0) & ((convex and iteration > 0) | (misfit < NEAR))
        return _Course(self.members, residuals.theta, misfit, rough, newton, wait), worse


@dataclass(frozen=True)
class Equations:
    regression: Regression
    psi: Psi
    c: float
    scale: ScaleRule
    count: Array  # (members,)

    def solve(self, theta: Array, iterations: int) -> Estimate:
        size, regression, last = len(theta), self.regression, None
        result = Estimate(theta.copy(), np.zeros(size), np.full(size, int(Status.NOT_CONVERGED)))
        course = _Course.begin(theta, rough=self.psi.convex and regression.orthonormal)
        for iteration in range(iterations + 1):
            members, residuals = course.members, regression.at(theta)
            scale = self.scale(residuals, members, last)
            limit, count = cutoff(self.c, scale.value), self.count[members]
            force, slope = residuals.sums(
                partial(_force, self.psi, limit, bool(course.rough.any()))
            )
            length, rounding = np.sqrt(dot(force, force)), regression.rounding(theta)
            zero = _is_zero(scale.value, count, rounding)
            done = zero | (length <= TOLERANCE * scale.value * np.sqrt(count) + rounding)
            if done.any() or iteration == iterations:
                result.theta[members], result.scale[members] = theta, scale.value * ~zero
                result.status[members[done]] = Status.ZERO_SCALE.where(zero[done])
                if done.all() or iteration == iterations:
                    break
                going = np.flatnonzero(~done)
                residuals, scale = residuals.take(going), scale.take(going)
                force, slope, length, count = (a[going] for a in (force, slope, length, count))
                course = _Course(*(values[going] for values in course))

            regression, theta, last = residuals.regression, residuals.theta, scale.value
            # Half of a bad step is still progress, unless it may have crossed to another minimum.
            retreat = (course.theta + theta) / 2 if self.psi.convex else course.theta
            course, worse = course.onward(residuals, length / last, iteration, self.psi.convex)
            step = force / np.maximum(slope / count, LEAST_SLOPE)[:, None]
            if not course.rough.any():
                step = self._step(residuals, scale, force, course.newton)
            elif len(rest := np.flatnonzero(~course.rough)):
                newton = course.newton[rest]
                step[rest] = self._step(residuals.take(rest), scale.take(rest), force[rest], newton)
            if iteration >= PATIENCE:
                step[~course.newton] /= 2
            theta = np.where(worse[:, None], retreat, theta + step)
        return result

    def reweight(self, theta: Array, steps: int, tolerance: float) -> Estimate:
        """Plain reweighting, until the residuals change by less than a share `tolerance`."""
        theta, members, scale = theta.copy(), np.arange(len(theta)), np.zeros(len(theta))

        def sums(psi: Psi, limit: Array, block: Block, e: Array) -> Sums:
            weight = psi.weight(e, limit)
            return block.gram(weight), block.project(weight * e), block.total(e * e)

        for step in range(steps):
            residuals = self.regression.take(members).at(theta[members])
            scale[members] = self.scale(residuals, members, scale[members] if step else None).value
            limit = cutoff(self.c, scale[members])
            gram, force, squares = residuals.sums(partial(sums, self.psi, limit))
            change = solve(gram, force)
            theta[members] += change
            members = members[dot(change, change) > tolerance**2 * squares]
            if not len(members):
                break
        zero = _is_zero(scale, self.count, self.regression.rounding(theta))
        return Estimate(theta, scale * ~zero, Status.ZERO_SCALE.where(zero))

    def _step(self, residuals: Residuals, scale: Scale, force: Array, newton: Array) -> Array:
        """Newton's step for some members, and reweighting's for the rest."""
        psi, limit = self.psi, cutoff(self.c, scale.value)

        def sums(block: Block, e: Array) -> Sums:
            if not newton.any():
                return (block.gram(psi.weight(e, limit)),)
            slope = psi.slope(e, limit)
            if not newton.all():
                slope[~newton] = psi.weight(e[~newton], limit[~newton])
            if scale.middle is None:
                return (block.gram(slope),)
            pull, central = psi.influence(e, limit), np.abs(e)
            pull -= slope * e
            low, high = (size[:, None] for size in scale.middle)
            np.copyto(central, (central >= low) & (central <= high))
            count = block.total(central)
            drift = block.project(np.copysign(central, e, out=central))
            return block.gram(slope), block.project(pull), drift, count

        gram, *coupling = residuals.sums(sums)
        if not psi.convex and newton.any():  # Newton's method would as soon find a saddle
            force = force * _positive(gram)[:, None]
        if not coupling:
            return solve(gram, force)
        # The log of the scale moves the equations by `pull`, and follows the estimate by `drift`.
        pull, drift, count = coupling
        drift = -ratio(drift, (count * QUARTILE * scale.value)[:, None])
        solved = solve(gram, np.stack([force, pull], axis=-1))
        step, response = solved[..., 0], solved[..., 1]
        change = dot(drift, step) / np.maximum(1 - dot(drift, response), 0.05)
        return step + response * change.clip(-1, 1)[:, None]


def _is_zero(scale: Array, count: Array, rounding: Array) -> Array:
    return scale * np.sqrt(count) <= 8 * rounding


def _force(psi: Psi, limit: Array, with_slope: bool, block: Block, e: Array) -> Sums:
    """The equations' left side and, if asked, Σψ′ for Huber's ψ."""
    influence = psi.influence(e, limit)
    slope = block.total(1.0 * (influence == e)) if with_slope else np.zeros(len(e))
    return block.project(influence), slope


def _positive(gram: Array) -> Array:
    """Whether each matrix is positive semi-definite."""
    try:
        np.linalg.cholesky(gram + 1e-9 * np.eye(gram.shape[-1]))  # far quicker, and seldom fails
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(gram)[:, 0] > -1e-9
    return np.ones(len(gram), bool)
