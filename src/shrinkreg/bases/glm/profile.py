"""Intervals and tests that follow the likelihood itself, and not its quadratic approximation."""

from __future__ import annotations

import numpy as np

from shrinkreg.bases.glm.starts import projected_guess
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, dot
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, maximise, maximise_along

ROUNDS = 60
TOLERANCE = 1e-6  # in the signed root of the likelihood ratio


class Profile:
    """Of each combination `axes` (k, rank) of one data set's coefficients. NaN marks a failure."""

    def __init__(self, objective: Objective, surface: Surface, start: Array, axes: Array) -> None:
        self.objective, self.surface, self.axes = objective, surface, axes
        self.top = maximise(objective, start[None])
        # Orthonormal moves that leave each combination as it is.
        self.others = np.linalg.qr(axes[..., None], mode="complete")[0][..., 1:]

    def statistics(self) -> Array:
        """Twice the log-likelihood lost by holding each at zero."""
        guess = projected_guess(self.surface, 1)
        start = guess - self.axes * (self.axes @ guess[0] / dot(self.axes, self.axes))[:, None]
        loss, _ = self._loss(start, self.others)
        if (failed := np.isnan(loss)).any():  # far-out rows can make that a worse start than none
            loss[failed], _ = self._loss(0 * start[failed], self.others[failed])
        return loss

    def limits(self, critical: float) -> Array:
        """(2, k): where the root of that loss reaches `critical`, by secants within a bracket."""
        centre, k = self.top.theta[0], len(self.axes)
        curvature = self.top.root[0].T @ self.top.root[0]
        paths = cholesky.solve(np.broadcast_to(curvature, (k, *curvature.shape)), self.axes)[1]
        se = np.sqrt(dot(paths, self.axes))
        # Each limit's displacement per standard error, and how many of those it lies out.
        paths = np.concatenate([-paths, paths]) / np.tile(se, 2)[:, None]
        out, last_out, last_root = np.full(2 * k, critical / 2), np.zeros(2 * k), np.zeros(2 * k)
        inside, outside, active = np.zeros(2 * k), np.full(2 * k, np.inf), np.arange(2 * k)
        for _ in range(ROUNDS):
            here = out[active]
            start = centre + paths[active] * here[:, None]
            loss, theta = self._loss(start, self.others[active % k])
            root = np.sqrt(loss)
            near, known = root < 2 * critical, ~np.isnan(root)
            paths[active[near]] = ((theta - centre) / here[:, None])[near]
            low = inside[active] = np.where(root < critical, here, inside[active])
            high = outside[active] = np.where(root >= critical, here, outside[active])
            with np.errstate(divide="ignore", invalid="ignore"):
                slope = (root - last_root[active]) / (here - last_out[active])
                ahead = np.minimum(here + (critical - root) / slope, 3 * here)
            halfway = (low + np.minimum(high, np.where(known, 3 * here, here))) / 2
            done = (np.abs(root - critical) < TOLERANCE) | (high - low < TOLERANCE * low)
            out[active] = np.select([(low < ahead) & (ahead < high), done], [ahead, here], halfway)
            last_out[active[known]], last_root[active[known]] = here[known], root[known]
            if not (active := active[~done]).size:
                break
        out[active] = np.nan
        return self.axes @ centre + out.reshape(2, k) * [[-1], [1]] * se

    def _loss(self, start: Array, directions: Array) -> tuple[Array, Array]:
        optimum = maximise_along(self.objective, start, directions)
        loss = 2 * np.maximum(optimum.cost - self.top.cost, 0)
        found = optimum.converged & cholesky.pivots(optimum.root).all(axis=-1)
        return np.where(found, loss, np.nan), optimum.theta
