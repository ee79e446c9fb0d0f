"""A search along a fixed sequence of values, for a loss that is cheapest to find in that order."""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.numerics.search import Function, evaluate, pick

RISE = 1.1  # a loss this many times the least so far has left its valley
TIE = 1e-9  # losses this close, relatively, go to the earlier rung


class Ladder(NamedTuple):
    """Each member's search depends on its own losses alone, so a batch equals its members."""

    rungs: Array  # (count, ...) a member with fewer repeats its last
    patience: int  # the rungs past the least loss after which a `RISE` ends the search
    stride: int = 1  # a power of 2: every such rung is tried, and then ever nearer the best

    def best(self, loss: Function, size: int, leading: int) -> Array:
        """The rung of least loss, ahead of `leading` other axes; NaN if no loss is finite."""
        rungs = np.expand_dims(self.rungs, tuple(range(1, 2 + leading - self.rungs.ndim)))
        coarse, patience = rungs[:: self.stride], -(-self.patience // self.stride)
        at_once = patience if self.stride == 1 else 1
        found: list[Array] = []
        for first in range(0, len(coarse), at_once):
            found.append(evaluate(loss, coarse[first : first + at_once], size))
            losses = np.concatenate(found)
            least = np.minimum.accumulate(losses)
            ended = np.zeros(losses.shape, bool)
            ended[patience:] = (losses > RISE * least)[patience:] & (
                least[patience:] == least[:-patience]
            )
            if ended.any(axis=0).all():
                break
        losses = np.where(np.logical_or.accumulate(ended), np.inf, losses)
        index, gap = _first_least(losses) * self.stride, self.stride
        least = losses.min(axis=0)
        while gap := gap // 2:
            near = np.clip([index - gap, index, index + gap], 0, len(rungs) - 1)
            before, after = evaluate(loss, np.array([pick(rungs, i) for i in near[::2]]), size)
            losses = np.array([before, least, after])
            index, least = pick(near, _first_least(losses)), losses.min(axis=0)
        return np.where(np.isfinite(least), pick(rungs, index), np.nan)


def _first_least(losses: Array) -> Array:
    least = losses.min(axis=0)
    return np.asarray((losses <= least + TIE * np.abs(least)).argmax(axis=0))
