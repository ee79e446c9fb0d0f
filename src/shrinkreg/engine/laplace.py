"""The adaptive prior's components, each fitted and weighed by Laplace's approximation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, ratio, side_by_side
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Point, Restricted, maximise
from shrinkreg.shrinkage.adaptive import SHAPES, Prior

NEGLIGIBLE = 4.0  # a walk along t ends once the log posterior is this far below the best
FORESIGHT = 3.0  # or would still be so after rising as it does for this much more of log t
FINEST = 0.5  # the least step in log t
GAIN = 0.1  # a component's fit is done when Newton's step promises less than half of this


@dataclass(frozen=True)
class _UnderPrior:
    """In coordinates where the prior is standard normal, after the free ones, where it is flat."""

    plain: Objective
    scales: Array  # (members, k) of each coordinate, in the units of `plain`
    free: int
    tolerance = 0.0

    def at(self, theta: Array) -> Point:
        cost, score, curvature, pearson = self.plain.at(theta * self.scales)
        shrunk = 1.0 * (np.arange(theta.shape[1]) >= self.free)
        curvature = curvature * self.scales[:, None, :] * self.scales[..., None] + np.diag(shrunk)
        cost = cost + theta**2 @ shrunk / 2
        return Point(cost, score * self.scales - theta * shrunk, curvature, pearson)

    def take(self, members: Array) -> _UnderPrior:
        return _UnderPrior(self.plain.take(members), self.scales[members], self.free)


def walk(objective: Restricted, lattice: Prior, z2: Array) -> tuple[Array, Array]:
    """Unnormalised weights (members, G), and the components' modes (members, G, k).

    Few components matter. For each shape, one walker goes up in t and one down, from where the
    score test points; each fit starts from the one before.
    """
    (members, size), k = lattice.log_weights.shape, objective.directions.shape[-1]
    length, free = size // len(SHAPES), k - z2.shape[-1]
    spacing = np.log(lattice.unseen[:, 1] / lattice.unseen[:, 0])
    stride = np.maximum(2, np.ceil(FINEST / spacing - 1e-6)).astype(int)
    variance = 1 + lattice.signal
    rough = lattice.log_weights - (np.log(variance) + z2[:, None] / variance).sum(axis=-1) / 2
    first = rough.reshape(members, -1, length).argmax(axis=-1)

    member, shape, down = np.indices((members, len(SHAPES), 2)).reshape(3, -1)
    step = np.where(down, -1, 1) * stride[member]
    t = first[member, shape] + step * down
    before, kept = np.full(len(t), -np.inf), np.zeros((len(t), k))
    mode, old_scales = np.zeros((len(t), k)), np.ones((len(t), k))
    log_weights, best = np.full((members, size), -np.inf), np.full(members, -np.inf)
    going, modes = np.ones(len(t), bool), np.zeros((members, size, k))
    while True:
        g = shape * length + np.clip(t, 0, length - 1)
        going &= (t >= 0) & (t < length) & np.isfinite(lattice.log_weights[member, g])
        if not going.any():
            break
        member, shape, step, t, g = (a[going] for a in (member, shape, step, t, g))
        before, kept, mode, old_scales = (a[going] for a in (before, kept, mode, old_scales))
        scales = side_by_side(np.ones(free), np.sqrt(lattice.signal[member, g]))
        growth = ratio(scales, old_scales)
        start = mode * growth / (1 + kept * (growth**2 - 1))  # as if the likelihood were quadratic
        optimum = maximise(_UnderPrior(objective.take(member), scales, free), start, gain=GAIN)
        pivots = np.maximum(cholesky.pivots(optimum.root), 1e-100)
        now = lattice.log_weights[member, g] - optimum.cost - np.log(pivots).sum(axis=-1)
        log_weights[member, g] = now
        np.maximum.at(best, member, now)
        modes[member, g] = optimum.theta * scales
        hope = np.maximum(now - before, 0) * FORESIGHT / (np.abs(step) * spacing[member])
        going = now + hope > best[member] - NEGLIGIBLE
        t, before, mode, old_scales = t + step, now, optimum.theta, scales
        kept = np.maximum(1 - pivots**-2, 0)
    return np.exp(log_weights - best[:, None]), modes
