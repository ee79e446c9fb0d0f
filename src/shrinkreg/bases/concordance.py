"""How well a score puts held-out rows in the order of their responses."""

import numpy as np

from shrinkreg.core.arrays import Array


def concordance(score: Array, shares: Array, weights: Array, fold: Array) -> float:
    """The chance that, of two rows at different levels, the higher has the higher score.

    `shares` (levels, n) is each row's part in each level, so with two levels this is the AUC. Pairs
    are from one fold where there are any, since a fold with more events is predicted by a model
    that has seen fewer.
    """
    for part in (fold, np.zeros_like(fold)):
        wins = pairs = 0.0
        for each in np.unique(part):
            here = part == each
            rank = np.unique(score[here], return_inverse=True)[1]
            totals = np.array([np.bincount(rank, weights[here] * level[here]) for level in shares])
            higher, lower = totals[1:], totals.cumsum(axis=0)[:-1]
            wins += np.vdot(higher, lower.cumsum(axis=1) - lower / 2)
            pairs += higher.sum(axis=1) @ lower.sum(axis=1)
        if pairs:
            return wins / pairs
    return 0.5
