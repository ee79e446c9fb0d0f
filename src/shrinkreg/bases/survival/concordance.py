"""Harrell's C-index: how often, of two rows, the one with the higher risk has the earlier event."""

import numpy as np

from shrinkreg.bases.survival.risk_sets import time_ranks
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows


def concordance(rows: Rows, eta: Array, fold: Array | None = None) -> float:
    """Pairs are from one `fold` where there are any, since each has a model of its own."""
    masks = [] if fold is None else [fold == each for each in np.unique(fold)]
    right, known = sum((_pairs(rows.select(mask), eta[mask]) for mask in masks), np.zeros(2))
    if not known:
        right, known = _pairs(rows, eta)
    return float(right / known) if known else 0.5


def _pairs(rows: Rows, eta: Array) -> Array:
    """The weight of the pairs that `eta` puts in order, a tie counting half; and of all the pairs
    whose order is known, which are an event and a row that outlived it."""
    order, ranks = time_ranks(rows.y)
    status, total = rows.extra["status"][order] > 0, rows.total_weights
    weights = np.ones(len(rows)) if total is None else total[order]
    ends = 2 * ranks + ~status  # a row that is censored at an event's time has outlived it
    # Equal rows can differ in the last digits of a matrix product.
    risks = np.unique_inverse(np.round(ratio(eta - eta.min(), np.ptp(eta)), 12))[1][order]
    by_end = np.bincount(ends, weights)
    known = (weights * status) @ (by_end.sum() - by_end.cumsum())[ends]
    right, wrong = (_above_later(r, ends, weights, status) for r in (risks, risks.max() - risks))
    return np.array([(known + right - wrong) / 2, known])


def _above_later(risks: Array, ends: Array, weights: Array, status: Array) -> float:
    """The pairs of an event and a later row of lower risk. Each pair is counted at the highest
    binary digit in which their risks' ranks differ, which takes one pass for each digit."""
    order, found = np.lexsort([risks, ends])[::-1], 0.0
    for digit in reversed(range(int(risks.max()).bit_length())):
        leading, weight = risks[order] >> digit, weights[order]
        high = leading % 2 == 1
        low_before = np.cumsum(weight * ~high) - weight * ~high
        begins = np.diff(leading // 2, prepend=-1) != 0
        low_before -= np.maximum.accumulate(low_before * begins)
        found += (weight * status[order] * high) @ low_before
        order = np.r_[order[~high], order[high]]  # rows with equal leading digits stay together
    return float(found)
