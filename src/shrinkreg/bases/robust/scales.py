"""The scales against which a robust fit measures its residuals."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Residuals
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.rows import Rows, RowSource

QUARTILE = 0.6745  # the median of a standard normal's size, to the customary four digits
BREAKDOWN_C = 1.54764  # the bisquare whose mean loss, under normal errors, is half of its greatest
LEAST_LIMIT = 1e-140  # stands for a scale of zero, and can still be squared and divided by
KEPT = 250_000  # the most residuals that are carried from one part of a source to the next
SORTED_ROWS = 200  # fewer than this are sorted faster than they are partitioned
BINS = 1 << 16
INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


class Scale(NamedTuple):
    value: Array
    middle: tuple[Array, Array] | None = None  # the absolute residuals that it follows, if any

    def take(self, members: Array) -> Scale:
        middle = self.middle and (self.middle[0][members], self.middle[1][members])
        return Scale(self.value[members], middle)


# From the residuals, the members' positions in the batch and their last scales, if they have any.
ScaleRule = Callable[[Residuals, Array, Array | None], Scale]


def median_scale(count: Array) -> ScaleRule:
    def rule(residuals: Residuals, members: Array, last: Array | None) -> Scale:
        rows = residuals.regression.rows
        if isinstance(rows, Rows) and rows.copies is not None:
            return _counted_median(*residuals.sizes())
        low, high = middle(residuals, count[members], None if last is None else last * QUARTILE)
        return Scale((low + high) / (2 * QUARTILE), (low, high))

    return rule


def _counted_median(sizes: Array, copies: Array | None) -> Scale:
    """The mean of the sizes over the middle row's worth of copies. That is the usual median for
    whole copies, and is continuous in fractions."""
    order = sizes.argsort(axis=-1)
    sizes = np.take_along_axis(sizes, order, axis=-1)
    passed = np.take_along_axis(np.atleast_2d(np.asarray(copies)), order, axis=-1).cumsum(axis=-1)
    start = np.maximum(passed[:, -1:] - 1, 0) / 2
    share = np.diff((passed - start).clip(0, 1), prepend=0)
    low, high = np.where(share > 0, sizes, np.inf).min(axis=-1), (sizes * (share > 0)).max(axis=-1)
    return Scale(ratio(dot(share, sizes), share.sum(axis=-1)) / QUARTILE, (low, high))


def fixed_scale(scale: Array) -> ScaleRule:
    return lambda residuals, members, last: Scale(scale[members])


def s_scale(count: Array, rank: Array, tolerance: float = 1e-7) -> ScaleRule:
    """The scale at which the bisquare losses, each at most 1, sum to half of ν."""

    def rule(residuals: Residuals, members: Array, last: Array | None) -> Scale:
        scale = median_scale(count)(residuals, members, None).value if last is None else last
        limit = np.maximum(BREAKDOWN_C * scale, LEAST_LIMIT)
        sizes, copies = residuals.sizes()
        copies = np.ones(sizes.shape[-1]) if copies is None else copies
        wanted = (count + np.minimum(rank, count - 1))[members] / 2  # the sum of 1 - loss
        for _ in range(100):
            growth = _newton_growth(sizes, copies, limit, wanted)
            limit = np.maximum(limit / np.sqrt(np.maximum(1 + growth, 1 / 16)), LEAST_LIMIT)
            vanished = (limit == LEAST_LIMIT) & (growth > 0)
            if ((np.abs(growth) < tolerance) | vanished).all():
                break
        return Scale(np.where(limit > LEAST_LIMIT, limit / BREAKDOWN_C, 0))

    return rule


def _newton_growth(sizes: Array, copies: Array, limit: Array, wanted: Array) -> Array:
    """Newton's step in 1 / limit², as a share of it. The sum of the losses is concave in that, so
    the steps need no bracket."""
    share = np.minimum(sizes, limit[:, None])
    share /= limit[:, None]
    share *= share
    rest = 1 - share  # its cube is 1 - loss
    weight = rest * rest
    weight *= copies
    slope = 3 * dot(weight, share) + 1e-300 + 1e-12 * wanted
    return (dot(weight, rest) - wanted) / slope


def middle(residuals: Residuals, count: Array, guess: Array | None = None) -> tuple[Array, Array]:
    """Each member's two middle absolute residuals, which are one and the same if `count` is odd."""
    source = residuals.regression.rows
    ranks = (count - 1) // 2, count // 2
    if isinstance(source, Rows):
        return _ranked(*residuals.sizes(), ranks)
    low, high = 0, INFINITY_BITS
    if guess is not None and count[0] > KEPT:  # normal errors would put 0.43 KEPT in this range
        reach = 0.5 * KEPT / count[0]
        low, high = (int((guess[0] * (1 + d)).view(np.int64)) for d in (-reach, reach))
    found = _select(residuals, source, np.concatenate(ranks), low, high)
    return found[:1], found[1:]


def _ranked(sizes: Array, copies: Array | None, ranks: tuple[Array, Array]) -> tuple[Array, Array]:
    """The values at two ranks, from 0, of each row of `sizes`, which this may reorder."""
    if copies is None:
        below, above = int(ranks[0][0]), int(ranks[1][0])
        if sizes.shape[-1] < SORTED_ROWS:
            sizes.sort(axis=-1)
            return sizes[:, below].copy(), sizes[:, above].copy()
        sizes.partition(above, axis=-1)  # at one rank only, which NumPy vectorises
        return sizes[:, : below + 1].max(axis=-1), sizes[:, above].copy()
    order, members = sizes.argsort(axis=-1), np.arange(len(sizes))
    passed = np.take_along_axis(np.atleast_2d(copies), order, axis=-1).cumsum(axis=-1)
    low, high = (sizes[members, order[members, (passed > k[:, None]).argmax(-1)]] for k in ranks)
    return low, high


class _Range(NamedTuple):
    """What one pass learns of the residuals in a range."""

    below: float
    histogram: Array
    inside: Array | None  # (2, k) the values and their copies, unless they are too many

    def merge(self, other: _Range) -> _Range:
        inside = None
        if self.inside is not None and other.inside is not None:
            inside = _few(np.hstack([self.inside, other.inside]))
        return _Range(self.below + other.below, self.histogram + other.histogram, inside)


def _few(inside: Array) -> Array | None:
    return inside if inside.shape[1] <= KEPT else None


def _select(residuals: Residuals, source: RowSource, ranks: Array, low: int, high: int) -> Array:
    """Narrow a range to the values at `ranks`. Positive doubles sort as their bits do."""
    step, theta = (high - low) // BINS + 1, residuals.theta
    # The source itself must not be sent to a cluster.
    regression = residuals.regression.on(Rows(np.empty((0, source.width)), np.empty(0)))

    def of_part(part: Rows) -> _Range:
        (sizes,), copies = regression.on(part).at(theta).sizes()
        copies = np.ones(len(sizes)) if copies is None else copies
        bits = sizes.view(np.int64)
        within = (bits >= low) & (bits <= high)
        histogram = np.bincount((bits[within] - low) // step, copies[within], BINS)
        inside = _few(np.stack([sizes[within], copies[within]]))
        return _Range(copies[bits < low].sum(), histogram, inside)

    below, histogram, inside = source.reduce_parts(of_part, _Range.merge)
    if ranks[0] < below or ranks[-1] >= below + histogram.sum():  # the guess was too far out
        return _select(residuals, source, ranks, 0, INFINITY_BITS)
    if inside is not None:
        wanted = ranks[:1] - below, ranks[-1:] - below
        return np.concatenate(_ranked(inside[:1], inside[1], wanted))[: len(ranks)]
    bins = np.searchsorted(below + histogram.cumsum(), ranks, side="right")
    if step == 1:
        return (low + bins).view(float)
    return np.concatenate(
        [
            _select(residuals, source, ranks[bins == b], low + b * step, low + (b + 1) * step - 1)
            for b in map(int, np.unique(bins))
        ]
    )
