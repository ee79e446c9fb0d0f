"""Solves Σ ψ(e / s) q = 0 for a batch, where the scale s may follow the residuals.

Reweighted least squares is safe but slow. So a member leaves it for Newton's method, on the
coefficients and the scale together, and goes back for a while if a step makes matters worse.
Huber's equations are piecewise linear, so Newton's method ends on their exact solution.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Block, Regression, Residuals, Sums, solve
from shrinkreg.bases.robust.psi import Psi, cutoff
from shrinkreg.bases.robust.scales import QUARTILE, Scale, ScaleRule
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.status import Status

TOLERANCE = 1e-8  # of the equations, in standard errors
NEAR = 0.05  # from here Newton's method stays with the minimum that reweighting was heading for


class Estimate(NamedTuple):
    theta: Array
    scale: Array
    status: Array


@dataclass(frozen=True)
class Equations:
    regression: Regression
    psi: Psi
    c: float
    scale: ScaleRule
    count: Array  # (members,)

    def solve(self, theta: Array, iterations: int) -> Estimate:
        size = len(theta)
        result = Estimate(theta.copy(), np.zeros(size), np.full(size, int(Status.NOT_CONVERGED)))
        members, regression, last = np.arange(size), self.regression, None
        back, before = theta, np.full(size, np.inf)  # where a Newton step began, and its misfit
        wait = np.zeros(size)
        for iteration in range(iterations + 1):
            residuals = regression.at(theta)
            scale = self.scale(residuals, members, last)
            last, limit = scale.value, cutoff(self.c, scale.value)
            (force,) = residuals.sums(
                lambda block, e, limit=limit: (block.project(self.psi.influence(e, limit)),)
            )
            rounding = regression.rounding(theta)
            zero = last * np.sqrt(self.count[members]) <= 8 * rounding
            misfit = ratio(np.sqrt(dot(force, force)), last)
            done = zero | (misfit <= TOLERANCE + ratio(rounding, last))
            result.theta[members], result.scale[members] = theta, last * ~zero
            result.status[members[done]] = Status.ZERO_SCALE.where(zero[done])
            if done.all() or iteration == iterations:
                break
            if done.any():
                going = np.flatnonzero(~done)
                residuals = residuals.take(going)
                regression, theta = residuals.regression, residuals.theta
                members, last, force, misfit, back, before, wait = (
                    a[going] for a in (members, last, force, misfit, back, before, wait)
                )
                scale = scale.take(going)
            worse = misfit >= before
            wait = np.where(worse, 2 + iteration // 4, wait - 1)
            newton = (wait <= 0) & (self.psi.convex | (misfit < NEAR)) & (iteration > 0)
            step, sound = self._step(residuals, scale, force, newton)
            before = np.where(newton, misfit * sound, np.inf)
            theta, back = np.where(worse[:, None], back, theta + step * sound[:, None]), theta
        return result

    def _step(
        self, residuals: Residuals, scale: Scale, force: Array, newton: Array
    ) -> tuple[Array, Array]:
        """Newton's step for some members, reweighting's for the rest, and whether it is sound."""
        psi, limit = self.psi, cutoff(self.c, scale.value)

        def of_block(block: Block, e: Array) -> Sums:
            if not newton.any():
                return (block.gram(psi.weight(e, limit)),)
            slope = psi.slope(e, limit)
            if not newton.all():
                slope[~newton] = psi.weight(e[~newton], limit[~newton])
            if scale.middle is None:
                return (block.gram(slope),)
            size = np.abs(e)
            central = (size >= scale.middle[0][:, None]) & (size <= scale.middle[1][:, None])
            central = central.astype(float)
            return (
                block.gram(slope),
                block.project(psi.influence(e, limit) - slope * e),
                block.project(np.copysign(central, e)),
                block.total(central),
            )

        gram, *coupling = residuals.sums(of_block)
        sound = np.ones(len(force), bool)
        if not psi.convex and newton.any():
            sound[newton] = np.linalg.eigvalsh(gram[newton])[:, 0] > -1e-9
        if not coupling:
            return solve(gram, force), sound
        # The scale moves the equations by `pull` and follows the coefficients by `drift`.
        pull, drift, central = coupling
        drift = -ratio(drift, (central * QUARTILE * scale.value)[:, None])
        solved = solve(gram, np.stack([force, pull], axis=-1))
        step, response = solved[..., 0], solved[..., 1]
        feedback = dot(drift, response)
        change = np.clip(dot(drift, step) / np.maximum(1 - feedback, 0.05), -1, 1)
        return step + response * change[:, None], sound

    def reweight(self, theta: Array, steps: int, tolerance: float) -> Estimate:
        """Plain reweighting, until the residuals change by less than a share `tolerance`."""
        theta, members = theta.copy(), np.arange(len(theta))
        scale = np.zeros(len(theta))
        for step in range(steps):
            residuals = self.regression.take(members).at(theta[members])
            scale[members] = self.scale(residuals, members, scale[members] if step else None).value
            limit = cutoff(self.c, scale[members])

            def of_block(block: Block, e: Array, limit: Array = limit) -> Sums:
                weight = self.psi.weight(e, limit)
                return block.gram(weight), block.project(weight * e), block.total(e * e)

            gram, force, squares = residuals.sums(of_block)
            change = solve(gram, force)
            theta[members] += change
            members = members[dot(change, change) > tolerance**2 * squares]
            if not len(members):
                break
        zero = scale * np.sqrt(self.count) <= 8 * self.regression.rounding(theta)
        return Estimate(theta, scale * ~zero, Status.ZERO_SCALE.where(zero))
