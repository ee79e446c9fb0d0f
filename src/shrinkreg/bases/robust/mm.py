"""Yohai's MM-estimate."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases.regression import Regression
from shrinkreg.bases.robust.m_estimate import RobustBase
from shrinkreg.bases.robust.psi import Biweight, cutoff
from shrinkreg.bases.robust.result import RobustFit
from shrinkreg.bases.robust.scales import BREAKDOWN_C, fixed_scale, s_scale
from shrinkreg.bases.robust.solver import Estimate, PsiEquations
from shrinkreg.bases.robust.starts import BEST, best_starts, improved
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import Factor, Spread, factorise
from shrinkreg.core.rows import Rows, RowSource, by_row
from shrinkreg.core.status import Status

REMOTE_DISTANCE = 1_000  # from a column's median, in typical distances
ONE_START_ROWS = 20_000  # from here the candidates are told apart on a sample alone


@dataclass(frozen=True)
class MM(RobustBase):
    """Resists outliers in the response and in the predictors, in up to half of the rows.

    An S-estimate finds the bulk of the data and its scale, and a bisquare M-estimate starts there.
    Rejected rows have no part in the eigenvalues, so they do not decide how much is shrunk. The
    search has no seed, and is not certain to find the best minimum, least of all with dozens of
    predictors.

    Args:
        c: residuals beyond this many scales get no weight. The default keeps 95% of the efficiency
            of least squares under normal errors; 3.44 keeps 85%, and has less bias.
        iterations: a fit that has not converged after this many fails.
        subsets: the most small sets of rows that the search tries as starts.

    Examples:
        >>> stack = sr.datasets.load("stack_loss")
        >>> fit = sr.fit("stack_loss ~ .", stack, base=sr.bases.MM())
        >>> sr.robust_weights(fit).weight.idxmin()
        20
    """

    name = "mm"
    title = "the MM-estimate"
    source = "Yohai 1987"
    psi = Biweight()
    allows_for = frozenset({"outliers", "leverage"})
    robustness = 8
    one_at_a_time = True

    c: float = 4.685061
    subsets: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_count("subsets", most=20_000)

    def fit(self, rows: RowSource, intercept: bool) -> RobustFit:
        rows = rows.in_memory("The base 'mm'")
        factor = factorise(rows)
        if (damped := _remote_rows_damped(rows)) is not None:
            fit = self._fit(rows, intercept, factor, damped, factorise(damped))
            if not np.all(fit.status & Status.NOT_CONVERGED):  # else the remote rows do belong
                return fit
        return self._fit(rows, intercept, factor, rows, factor)

    def _fit(
        self, rows: Rows, intercept: bool, factor: Factor, damped: Rows, damped_factor: Factor
    ) -> RobustFit:
        """The basis and the first estimate come from the rows as `damped` weighs them."""
        regression = Regression.of(damped, intercept, damped_factor)
        theta, rank = regression.least_squares(damped_factor)
        regression, count = regression.on(rows), np.broadcast_to(factor.count, rank.shape)
        estimate = Estimate(theta, np.zeros(len(rank)), np.zeros(len(rank), int))
        if (count > rank).any():
            start = self._s_estimate(regression, theta, count, rank)
            equations = PsiEquations(regression, self.psi, self.c, fixed_scale(start.scale), count)
            estimate = equations.solve(start.theta, self.iterations)
            estimate = estimate._replace(status=estimate.status | start.status)
        fit = self._report(regression, factor, rank, estimate)
        if fit.exact.all():
            return fit

        # The information leaves out what the estimate does, and the dispersion matches it.
        theta, scale, _ = estimate
        sizes, copies = regression.at(theta).sizes()
        weights = np.where(scale[:, None] > 0, self.psi.weight(sizes, cutoff(self.c, scale)), 1)
        mean = (weights if copies is None else weights * copies).sum(axis=-1) / count
        weights = weights.reshape(*factor.response.shape[:-1], -1)
        weighted = replace(factorise(_reweighted(rows, weights)), count=factor.count)
        information = regression.centred_on(weighted, theta, fit.information.rss * mean)
        return replace(fit, information=information, spread=_spread(rows, weights, factor.spread))

    def _s_estimate(
        self, regression: Regression, theta: Array, count: Array, rank: Array
    ) -> Estimate:
        """The coefficients whose residuals have the least S-scale."""
        members = np.arange(len(theta))
        tried = BEST if count.max() < ONE_START_ROWS else 1
        starts = np.vstack(
            [
                best_starts(regression.take(i), theta[i], int(rank[i[0]]), self.subsets)[:tried]
                for i in members[:, None]
            ]
        )
        each = members.repeat(tried)
        regression, scale = regression.take(each), s_scale(count[each], rank[each])
        first_scale = scale(regression.at(starts), np.arange(len(each)), None).value
        starts = improved(regression, starts, first_scale)
        equations = PsiEquations(regression, self.psi, BREAKDOWN_C, scale, count[each])
        found = equations.solve(starts, self.iterations)
        # Of starts that reach the same minimum, prefer one that has converged.
        handicap = 1 + 1e-6 * (found.status == Status.NOT_CONVERGED)
        best = members * tried + (found.scale * handicap).reshape(-1, tried).argmin(axis=-1)
        return Estimate(*(values[best] for values in found))


def _reweighted(rows: Rows, weights: Array) -> Rows:
    return replace(rows, weights=weights if rows.weights is None else rows.weights * weights)


def _remote_rows_damped(rows: Rows) -> Rows | None:
    """The rows with those that are absurdly remote drawn in, if there are any: a basis that one of
    those dominates has no digits left for the rest."""
    sample = rows[:: max(1, len(rows) // 1000)].matrix
    centre = np.median(sample, axis=0)
    distances = np.sort(np.abs(sample - centre), axis=0)
    # The median of the distances that are not zero, which suits a dummy column too.
    typical = distances[((distances == 0).sum(axis=0) + len(sample) - 1) // 2, range(rows.width)]
    unit = ratio(1, REMOTE_DISTANCE * typical)

    def of_block(block: Rows) -> Array:
        return (np.abs(block.x[:] - centre) * unit).max(axis=-1, initial=1)

    remoteness = by_row(rows, of_block)
    return None if remoteness.max() == 1 else _reweighted(rows, remoteness**-2.0)


def _spread(rows: Rows, weights: Array, whole: Spread) -> Spread:
    """The columns' sizes in the rows that are not rejected. A bad leverage point would otherwise
    stretch its column, and so decide how much every coefficient is shrunk."""
    return whole if weights.all() else factorise(_reweighted(rows, 1.0 * (weights > 0))).spread
