"""Intervals and tests that follow the likelihood itself, and not its quadratic approximation."""

from __future__ import annotations

import numpy as np

from shrinkreg.bases.glm import cholesky
from shrinkreg.bases.glm.newton import Objective, maximise, maximise_along
from shrinkreg.bases.glm.starts import projected_guess
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, dot

ROUNDS = 40
TOLERANCE = 1e-7  # in the signed root of the likelihood ratio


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
        return self._loss(start, self.others)[0]

    def limits(self, critical: float) -> Array:
        """(2, k): where the root of that loss reaches `critical`, by the secant method."""
        centre, k = self.top.theta[0], len(self.axes)
        curvature = self.top.root[0].T @ self.top.root[0]
        paths = cholesky.solve(np.broadcast_to(curvature, (k, *curvature.shape)), self.axes)[1]
        se = np.sqrt(dot(paths, self.axes))
        # Each limit's displacement per standard error, and how many of those it lies out.
        paths = np.concatenate([-paths, paths]) / np.tile(se, 2)[:, None]
        out, last_out, last_root = np.full(2 * k, critical / 2), np.zeros(2 * k), np.zeros(2 * k)
        active = np.arange(2 * k)
        for _ in range(ROUNDS):
            here = out[active]
            loss, theta = self._loss(
                centre + paths[active] * here[:, None], self.others[active % k]
            )
            root = np.sqrt(loss)
            with np.errstate(divide="ignore", invalid="ignore"):
                slope = (root - last_root[active]) / (here - last_out[active])
                ahead = np.clip(here + (critical - root) / slope, here / 3, here * 3)
            out[active] = np.where(np.isnan(root), here / 2, np.where(slope > 0, ahead, here))
            reached = active[~np.isnan(root)]
            paths[reached] = ((theta - centre) / here[:, None])[~np.isnan(root)]
            last_out[reached], last_root[reached] = here[~np.isnan(root)], root[~np.isnan(root)]
            if not (active := active[~(np.abs(root - critical) < TOLERANCE)]).size:
                break
        out[active] = np.nan
        return self.axes @ centre + out.reshape(2, k) * [[-1], [1]] * se

    def _loss(self, start: Array, directions: Array) -> tuple[Array, Array]:
        summit = maximise_along(self.objective, start, directions)
        loss = 2 * np.maximum(summit.cost - self.top.cost, 0)
        return np.where(summit.converged, loss, np.nan), summit.theta
