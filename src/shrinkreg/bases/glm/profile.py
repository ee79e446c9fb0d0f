"""Intervals and tests that follow the likelihood itself, and not its quadratic approximation."""

from __future__ import annotations

import numpy as np

from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, dot
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, maximise, maximise_along
from shrinkreg.numerics.roots import Secants, find_root

ITERATIONS = 60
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
        guess = self.surface.guess(1)
        start = guess - self.axes * (self.axes @ guess[0] / dot(self.axes, self.axes))[:, None]
        loss, _ = self._loss(start, self.others)
        if (failed := np.isnan(loss)).any():  # far-out rows can make that a worse start than none
            loss[failed], _ = self._loss(0 * start[failed], self.others[failed])
        return loss

    def limits(self, critical: Array) -> Array:
        """(2, k): the lower and upper limits, where the root of that loss reaches `critical` (k,).

        All 2k are sought as one batch, each as a distance from the estimate in standard errors.
        """
        centre, k = self.top.theta[0], len(self.axes)
        se, upward = self._quadratic_paths()
        paths = np.concatenate([-upward, upward])
        critical = np.tile(critical, 2)
        secants = Secants(np.zeros(2 * k), -critical)

        def excess(distance: Array, limits: Array) -> tuple[Array, Array]:
            start = centre + paths[limits] * distance[:, None]
            loss, theta = self._loss(start, self.others[limits % k])
            value = np.sqrt(loss) - critical[limits]
            # A point that is not far past the limit shows the way better than the quadratic did.
            near = value < critical[limits]
            paths[limits[near]] = ((theta - centre) / distance[:, None])[near]
            least_slope = -value / (2 * distance)  # so that a step at most triples the distance
            return value, np.fmax(secants.slope(distance, value, limits), least_slope)

        distance, converged = find_root(
            excess,
            critical / 2,
            0.0,
            np.inf,
            tolerance=1e-9,
            value_tolerance=TOLERANCE,
            iterations=ITERATIONS,
        )
        below, above = np.where(converged, distance, np.nan).reshape(2, k) * se
        return self.axes @ centre + np.stack([-below, above])

    def _quadratic_paths(self) -> tuple[Array, Array]:
        """By the quadratic approximation: each combination's standard error (k,), and how the
        coefficients move (k, rank) when it is raised by one of those."""
        curvature = self.top.root[0].T @ self.top.root[0]
        for_each = np.broadcast_to(curvature, (len(self.axes), *curvature.shape))
        _, covariances = cholesky.solve(for_each, self.axes)
        se = np.sqrt(dot(covariances, self.axes))
        return se, covariances / se[:, None]

    def _loss(self, start: Array, directions: Array) -> tuple[Array, Array]:
        optimum = maximise_along(self.objective, start, directions)
        loss = 2 * np.maximum(optimum.cost - self.top.cost, 0)
        found = optimum.converged & cholesky.pivots(optimum.root).all(axis=-1)
        return np.where(found, loss, np.nan), optimum.theta
