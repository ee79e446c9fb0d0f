"""A measure of several methods, with the uncertainty of the gaps between them."""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array

TRIVIAL = 0.001  # a relative gap that matters to nobody, however surely it is measured


class Measure(NamedTuple):
    mean: Array  # (methods,) less is better, and NaN is worst
    cov: Array  # (methods, methods) right for differences, which is all that it is used for
    tie: float  # the standard errors within which a gap is a tie

    def best(self, among: Array | None = None) -> int:
        among = np.arange(len(self.mean)) if among is None else among
        return int(among[np.fmin(self.mean[among], np.inf).argmin()])

    def gap_se(self, best: int) -> Array:
        """The standard error of each method's gap to that one."""
        variance = self.cov.diagonal() + self.cov[best, best] - 2 * self.cov[best]
        return np.where(np.isnan(self.mean), np.nan, np.sqrt(np.maximum(variance, 0)))

    def tied(self, among: Array) -> Array:
        """Those of `among` that cannot be told from the best of them."""
        least = self.mean[best := self.best(among)]
        margin = np.fmax(self.tie * self.gap_se(best)[among], TRIVIAL * abs(least))
        return among[self.mean[among] <= least + margin] if np.isfinite(least) else among


def ranks(first: Measure, second: Measure) -> Array:
    """`second` decides among those that `first` leaves tied. Those tied on both share a rank."""
    rank = np.zeros(len(first.mean), int)
    while (left := np.flatnonzero(rank == 0)).size:
        rank[second.tied(first.tied(left))] = 1 + len(rank) - len(left)
    return rank
