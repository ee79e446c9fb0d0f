"""Rows that lie far from the rest, found even where they hide each other.

Several outliers together pull a fit toward themselves, so none stands out. The search therefore
starts from halves of the data that are likely to be clean, and readmits every row that agrees.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.residuals import Subfit
from shrinkreg.bases.robust.scales import QUARTILE
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.rows import Rows, by_row, less_offset

LEVEL = 0.01  # of every test of the rows and errors
ROWS_SEARCHED = 2_000  # the rest of a larger sample are judged by the fit to these
MOST_COLUMNS_SEARCHED = 150  # beyond this no half of the rows is a start
DISCOVERY_RATE = 0.05  # of the rows called outliers, the share expected to be innocent
FAR_OUT_LEVEL = 0.001  # the chance that any row of normal predictors is called far out
FEW_VALUES = 6  # a column with no more distinct values is a code, in which no row is far out
FEWEST_DF = 8  # with no more residual degrees of freedom, half of the rows show nothing
MOST_ROUNDS = 12  # of readmitting rows
FEW_ROUNDS = 2  # where each is dear. Later ones move only rows near the limit


class Outliers(NamedTuple):
    rest: Subfit  # the fit without them
    p: float  # a bound on the chance that normal errors leave any set of this size so far out


def far_out(rows: Rows) -> Array:
    """Whether each row's predictors lie far outside the cloud of the others."""
    from scipy.special import fdtri

    sample = rows[:: _step(rows)]
    steps = np.diff(np.sort(sample.matrix, axis=0), axis=0)
    measured = np.flatnonzero((steps > 0).sum(axis=0) >= FEW_VALUES)
    x, n = sample.matrix[:, measured], len(sample)
    if not 0 < 3 * len(measured) < n:
        return np.zeros(len(rows), bool)

    def limit(fit: Subfit, rows: int) -> float:
        """Of a new row's leverage, by Hotelling's distribution."""
        m, p, nu = float(fit.problem.n), float(fit.problem.p), float(fit.problem.nu) + 1
        return 1 / m + (1 + 1 / m) * p / nu * fdtri(max(p, 1), nu, 1 - FAR_OUT_LEVEL / rows)

    fit = Subfit.of(Rows(x, np.zeros(n)), intercept=True)
    fit = fit.on(_central(x, len(measured)))
    for _ in range(MOST_ROUNDS):
        fit = fit.on(fit.kept | (fit.leverage <= limit(fit, n)))
    if n == len(rows):
        return ~fit.kept

    def of_block(block: Rows) -> Array:
        return fit.leverages(Rows(block.x[:][:, measured], block.y))

    return by_row(rows, of_block) > limit(fit, len(rows))


def find_outliers(whole: Subfit, far: Array) -> Outliers:
    """The rows that do not follow the relation in the rest, if any. `far` is from `far_out`."""
    rows = whole.rows
    step = _step(rows)
    sample, near = rows[::step], ~far[::step]
    small = whole if len(sample) == len(rows) else Subfit.of(sample, whole.intercept)
    starts = [small, small.on(near)]
    if rows.width <= MOST_COLUMNS_SEARCHED and small.problem.nu > FEWEST_DF:
        x, y = sample.matrix, less_offset(sample)
        halves = [small.kept, _central(x, rows.width), _central(y[:, None], rows.width)]
        starts += [_concentrated(small.on(half)) for half in halves]
    rounds = MOST_ROUNDS if rows.width <= MOST_COLUMNS_SEARCHED else FEW_ROUNDS
    found = _distinct(_without_rejected(start, rounds) for start in _distinct(starts))
    chances = [_log_chance(small, fit) for fit in found]
    enough = max(min(chances), np.log(LEVEL))
    found = [fit for fit, chance in zip(found, chances, strict=True) if chance <= enough]
    # Two clusters of far-out rows can each make outliers of the other. The near rows decide.
    errors = [np.abs(fit.residual[near]) for fit in found]
    limit = 4 * min(map(np.median, errors))
    best = found[int(np.argmin([np.sum(np.minimum(e, limit) ** 2) for e in errors]))]
    if small is not whole:
        sizes = np.abs(best.residuals(rows))
        ordinary = sizes <= max(5 * np.sqrt(best.problem.sigma2), np.median(sizes))
        best = _without_rejected(whole.on(ordinary), FEW_ROUNDS)
    return Outliers(best, float(np.exp(min(_log_chance(whole, best), 0))))


def _step(rows: Rows) -> int:
    """Between the rows that are searched."""
    return max(1, len(rows) // max(ROWS_SEARCHED, 10 * rows.width))


def _distinct(fits: Iterable[Subfit]) -> list[Subfit]:
    return list({fit.kept.tobytes(): fit for fit in fits}.values())


def _smallest(sizes: Array, width: int) -> Array:
    """The half of the rows, and enough more to fit `width` columns, with the least sizes."""
    half = min((len(sizes) + width + 2) // 2, len(sizes) - 1)
    return sizes <= np.partition(sizes, half)[half]


def _central(x: Array, width: int) -> Array:
    gaps = np.abs(x - np.median(x, axis=0))
    scaled = ratio(gaps, np.median(gaps, axis=0))
    return _smallest(dot(scaled, scaled), width)


def _concentrated(fit: Subfit) -> Subfit:
    """Refit to the half that fits best, as least trimmed squares does, then take in the near."""
    for _ in range(3):
        fit = fit.on(_smallest(np.abs(fit.residual), fit.rows.width))
    errors = np.abs(fit.residual)
    return fit.on(fit.kept | (errors <= 2.5 * np.median(errors) / QUARTILE))


def _without_rejected(fit: Subfit, rounds: int) -> Subfit:
    """Leave out just the rows that Benjamini and Hochberg's rule rejects, until none changes
    or the same rows come round again."""
    from scipy.special import stdtr

    seen = set()
    for _ in range(rounds):
        seen.add(fit.kept.tobytes())
        size = np.abs(fit.t)
        suspects = np.flatnonzero(size > 2)
        most = min(int(fit.problem.nu + (~fit.kept).sum()) // 2, len(suspects))
        suspects = suspects[np.argsort(-size[suspects])][:most]
        p = 2 * stdtr(np.maximum(fit.problem.nu - fit.kept[suspects], 1), -size[suspects])
        rejected = np.flatnonzero(p <= DISCOVERY_RATE * np.arange(1, most + 1) / len(size))
        kept = np.ones(len(size), bool)
        kept[suspects[: rejected.max(initial=-1) + 1]] = False
        if kept.tobytes() in seen:
            break
        fit = fit.on(kept)
    return fit


def _log_chance(whole: Subfit, rest: Subfit) -> float:
    """The F test of the rows left out, times the number of such sets: valid for any search."""
    from scipy.special import betainc, betaln

    n, k = len(rest.kept), int((~rest.kept).sum())
    a, b = float(rest.problem.nu) / 2, float(whole.problem.nu - rest.problem.nu) / 2
    if min(a, b) <= 0:
        return np.inf
    share = float(np.clip(rest.problem.rss / whole.problem.rss, 1e-300, 1 - 1e-12))
    if (tail := betainc(a, b, share)) > 1e-300:
        log_tail = np.log(tail)
    else:  # the first term of its series
        log_tail = a * np.log(share) + b * np.log1p(-share) - np.log(a) - betaln(a, b)
    return float(log_tail - np.log(n + 1) - betaln(k + 1, n - k + 1))
