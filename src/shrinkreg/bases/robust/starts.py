"""Starting points for the S-estimate, among which one is likely to be free of outliers.

They depend on no seed, and on neither the order of the rows and columns nor their units.
"""

import operator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from shrinkreg.bases.regression import Regression, Sums, WeightedBlock, solve
from shrinkreg.bases.robust.psi import Biweight, Clipped, cutoff
from shrinkreg.bases.robust.scales import BREAKDOWN_C, s_scale
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.basis import BasisColumns
from shrinkreg.core.rows import Rows, less_offset

SAMPLE_ROWS = 1_000  # or ten for each coefficient if that is more
BEST = 5  # candidates that are followed to their minimum
COSTLY_RANK = 30  # from here a subset is dear and seldom clean, so that fewer are tried
COMPONENTS = 20  # the directions of greatest sensitivity, each of which gives three candidates
REJECTED_WEIGHT = 1e-7


def best_starts(regression: Regression, theta: Array, rank: int, subsets: int) -> Array:
    """(BEST, r) for the rows of one member, whose least-squares estimate is `theta` (1, r)."""
    columns, y = _sample(regression, theta)
    rows = Rows(columns, y)
    candidates = _fits_to_subsets(WeightedBlock(rows, BasisColumns(columns)), theta, rank, subsets)
    return _best_of(replace(regression, rows=rows, held=columns), candidates, rank)


def _fits_to_subsets(sample: WeightedBlock, theta: Array, rank: int, most: int) -> Array:
    """Least squares on the likeliest halves of the rows, and on up to `most` small sets of them."""
    # Of 5 × 2^rank subsets one is clean 99 times in 100, though half of the rows are not.
    count = min(most, max(100, 5 * 2**rank))
    if rank > COSTLY_RANK:
        count = 1 + count * COSTLY_RANK**2 // rank**2
    e = sample.residuals(theta)
    masks = np.vstack([_halves(sample.columns.formed(), e[0]), _subsets(count, e.size, rank)])
    weights = masks + _weight_floor(sample, e, cutoff(1, np.median(np.abs(e), axis=-1)))
    return theta + solve(sample.gram(weights), sample.project(weights * e))


def _best_of(sample: Regression, theta: Array, rank: int) -> Array:
    """Three rounds, which each improve the candidates and keep those of least S-scale."""
    members, n = np.arange(len(theta)), len(sample.rows.in_memory(""))
    rough_scale = s_scale(np.full(len(theta), n), np.full(len(theta), rank), tolerance=np.inf)
    scale = None
    for kept in (len(theta) // 2, len(theta) // 4, BEST):
        scale = rough_scale(sample.at(theta), members, scale).value
        theta = improved(sample, theta, scale)
        scale = rough_scale(sample.at(theta), members, scale).value
        best = scale.argsort(kind="stable")[: max(kept, BEST)]
        theta, scale, members = theta[best], scale[best], members[best]
    return theta


def improved(regression: Regression, theta: Array, scale: Array) -> Array:
    """One reweighting step toward a minimum of the S-scale."""
    limit = cutoff(BREAKDOWN_C, scale)

    def of_block(block: WeightedBlock, e: Array) -> Sums:
        weight = Biweight().weight(e, limit) + _weight_floor(block, e, limit)
        return block.gram(weight), block.project(weight * e)

    return theta + solve(*regression.at(theta).sums(of_block))


def _weight_floor(block: WeightedBlock, e: Array, limit: Array) -> Array:
    """What a rejected row still counts for, however remote it is. It settles any coefficient that
    the other rows leave open: otherwise a rare level of a factor would be rejected whole."""
    return Clipped().weight(e, limit) * (REJECTED_WEIGHT / np.maximum(_leverage(block), 1))


def _leverage(block: WeightedBlock) -> Array:
    q = block.columns.formed()
    return dot(q, q) if block.root is None else dot(q, q) * block.root**2


def _sample(regression: Regression, theta: Array) -> tuple[Array, Array]:
    """The weighted columns and responses, in order of residual and leverage, and evenly thinned if
    the rows are many."""

    def sort_keys(block: WeightedBlock, e: Array) -> list[Array]:
        copies = np.ones(e.shape) if block.copies is None else block.copies
        return [np.vstack([copies, less_offset(block.rows), _leverage(block), np.abs(e)])]

    copies, *keys = np.hstack(regression.at(theta).reduce(sort_keys, operator.add))
    # Rounded, so that rows which tie in one key are still ordered by the next.
    order = np.lexsort([ratio(key, np.abs(key).max()).astype(np.float32) for key in keys])
    passed = copies[order].cumsum()
    count = max(int(passed[-1]), int(np.count_nonzero(copies)))
    size = min(count, max(SAMPLE_ROWS, 10 * regression.rank))
    chosen = order[np.searchsorted(passed, (np.arange(size) + 0.5) * passed[-1] / size, "right")]
    rows = regression.rows.in_memory("The base 'mm'")
    if regression.held is not None:
        q = regression.held[chosen]
    else:  # row by row, as the predictors may not exist as one array
        x = np.vstack([rows.x[i : i + 1] for i in chosen])
        q = regression.basis.columns(Rows(x, np.zeros(size)))
    root = np.ones(size) if rows.weights is None else np.sqrt(rows.weights.ravel()[chosen])
    return q * root[:, None], less_offset(rows).ravel()[chosen] * root


def _halves(columns: Array, e: Array) -> Array:
    """Peña and Yohai's (1999) subsets: all rows, then those least extreme in each way that the fit
    is sensitive to. They find clusters of outliers where there are too many columns to sample."""
    u, s, _ = np.linalg.svd(columns, full_matrices=False)
    u = u[:, s > 1e-10 * s[:1]]
    leverage = dot(u, u)
    deleted = ratio(e, (1 - leverage) * (leverage < 1 - 1e-8))
    z = (u @ np.linalg.eigh((u.T * deleted**2) @ u)[1][:, -COMPONENTS:]).T
    measures = np.vstack([np.zeros(len(e)), leverage, np.abs(e), z, -z, np.abs(z)])
    kept = min((len(e) + u.shape[1]) // 2, len(e) - 1)
    slack = 1e-8 * np.abs(measures).max(axis=-1, keepdims=True)  # rows that tie stay together
    return measures <= np.sort(measures)[:, kept, None] + slack


@lru_cache(8)
def _subsets(count: int, n: int, size: int) -> Array:
    """Masks of sets of rows just large enough to fit, as in Salibián-Barrera and Yohai's (2006)
    fast-S. The bit generator's raw stream is the same in every version of NumPy."""
    draws = np.random.PCG64(0).random_raw((count, n))
    return draws <= np.sort(draws)[:, min(max(size, 1), n) - 1, None]
