"""A zero-inflated fit, and what its user is told of it."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm import findings
from shrinkreg.bases.glm.maximum import along_free
from shrinkreg.bases.inflated import counts
from shrinkreg.bases.inflated.mixture import LOG_THETA, Mixture, Odds
from shrinkreg.bases.inflated.surface import InflatedSurface, Summit, unbounded_directions
from shrinkreg.bases.joint.base import JointFit
from shrinkreg.bases.overdispersion import Overdispersion
from shrinkreg.bases.result import Context, Scores
from shrinkreg.core.arrays import Array, add_each, ratio, side_by_side, with_ones
from shrinkreg.core.caching import cached_property
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.status import Status
from shrinkreg.core.zeros import PREFIX
from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note, warning

CERTAIN = 1e-4  # a chance of an extra zero that is this near 0 or 1 has gone to its limit
CLOSE_SECOND = 3.0  # in the log-likelihood: a maximum that the data can hardly rule out
# An interval is withheld at a thousandth of its standard error in such a direction. But every
# estimate leans that much on an unbounded one, so the bar is raised to a half.
BLIND_SHARE = 2e-3


class Tally(NamedTuple):
    """Sums over the rows, under their weights."""

    zeros: float
    expected: float  # zeros of either kind
    extra: float
    never: float  # rows whose chance of an extra zero is 0
    always: float  # or 1
    total: float
    events: float


@dataclass(frozen=True, kw_only=True)
class InflatedFit(JointFit):
    surface: InflatedSurface
    mixture: Mixture  # in the coefficients' own units
    summit: Summit
    tested: Array  # see `pearson_share`

    why_unsupported = "has no finite estimate"

    @property
    def pearson_share(self) -> Array:
        return self.tested

    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        surface, each = self.surface_over(rows, coordinates), coef.reshape(-1, coef.shape[-1])
        first = 1 + rows.width
        # Near a boundary the quadratic can throw the auxiliary ones far out, so they start at home.
        start = side_by_side(
            each[:, :first], self.surface.basis.coef(self.theta)[:, first - each.shape[1] :]
        )
        free = [*coordinates.split(rows.width)[0], *range(first, each.shape[1])]
        found, exists = along_free(surface, surface, start, free)
        return np.where(exists[:, None], found, each).reshape(coef.shape)

    def gradients(self, rows: Rows, coef: Array) -> Scores:
        """A zero's curvature can be negative, so it cannot carry the auxiliary scores with it."""
        eta, own = rows.linear_predictor(coef), coef[..., 1 + rows.width :]
        terms = self.mixture.terms(replace(rows, copies=None), *np.atleast_2d(eta, own))
        columns = side_by_side(with_ones(rows.matrix), np.zeros(own.shape[-1]))
        rest = side_by_side(np.zeros(1 + rows.width), terms.own_score.mT)
        found = terms.score, np.maximum(terms.curvature, 0), rest
        return Scores(columns, *(found if eta.ndim > 1 else (each[0] for each in found)))

    def log_likelihood(self, context: Context) -> tuple[float, int]:
        mixture, coef = self.mixture, context.coef

        def of_block(block: Rows) -> float:
            eta, own = block.linear_predictor(coef), coef[None, 1 + block.width :]
            each = counts.poisson_peak(block.y) - mixture.held_out_loss(block, eta, own) / 2
            return float(np.sum(each * block.weights_or_ones))

        return context.data.rows.reduce(of_block, operator.add), 0

    @cached_property
    def _unbounded(self) -> tuple[Array, Array]:
        """The directions in which the likelihood is level, and the coefficients that they rule."""
        return unbounded_directions(self.surface, self.summit.optimum)

    @property
    def infinite(self) -> list[str]:
        """The auxiliary coefficients that have no finite estimate."""
        ruled = self._unbounded[1] & (self.status == 0)
        return [name for name, far in zip(self.auxiliary, ruled, strict=True) if far]

    def unsupported(self, context: Context) -> Array | None:
        if not self.infinite:
            return None
        return BLIND_SHARE * np.pad(self._unbounded[0], [(1 + context.data.rows.width, 0), (0, 0)])

    def _tally(self, rows: RowSource, coef: Array) -> Tally:
        mixture, own = self.mixture, coef[None, 1 + rows.width :]

        def of_block(block: Rows) -> tuple:
            share = Odds.of(mixture.log_odds(block, own) + np.zeros(len(block)))
            ordinary = np.exp(mixture.log_zero(block.linear_predictor(coef), own))
            either, extra = share.chance + share.complement * ordinary, share.chance
            each = (
                block.y == 0,
                either,
                extra,
                extra < CERTAIN,
                extra > 1 - CERTAIN,
                extra >= 0,
                block.y,
            )
            weights = block.weights_or_ones
            return tuple(float(values @ weights) for values in each)

        return Tally(*rows.reduce(of_block, add_each))

    def statistics(self, context: Context) -> dict[str, float]:
        tally, figures = self._tally(context.data.rows, context.coef), {}
        figures["zeros"], figures["expected zeros"] = tally.zeros, round(tally.expected, 2)
        figures["share of extra zeros"] = round(tally.extra / tally.total, 5)
        if self.mixture.theta != np.inf:
            theta = float(1 / self.mixture.excess(context.coef))
            figures["θ"] = theta if self._theta_is_finite(context.coef) else np.inf
        return figures | super().statistics(context)

    def record(self, rows: RowSource, coef: Array) -> dict[str, Array]:
        """The 1/θ by which prediction intervals allow for overdispersed Poisson counts."""
        surplus = ratio(self.information.rss, self.information.count - self.surface.rank) - 1
        if not (self.tested and surplus > 0):
            return {}
        tally = self._tally(rows, coef)
        return {"excess": np.array([surplus * (tally.total - tally.zeros) / tally.events])}

    def _theta_is_finite(self, coef: Array) -> bool:
        """Shrinkage can leave variance over that the base's own fit did not."""
        return LOG_THETA not in self.infinite or bool(coef[-1] < self.theta[0, -1] - 5)

    def cause(self, context: Context, remedy: str) -> str | None:
        if self.status & Status.NOT_CONVERGED:
            return (
                f"The likelihood of {self.base.title} has no maximum that could be found: the "
                f"positive values of '{context.data.response}' are too few to determine the "
                'count\'s coefficients. Use fewer predictors, or base="negbin".'
            )
        return super().cause(context, remedy)

    def warnings(self, context: Context) -> Iterator[Notice]:
        yield from super().warnings(context)
        if self.status:
            return
        test = Overdispersion.of(self.base, context.data.rows, self, context.problem)
        if test and test.found and context.covariance != "named":
            yield findings.overdispersion(float(test.ratio), context, self.base)
        yield from (notice for notice in self._of_limits(context) if notice.level == "warning")
        if (gap := float(self.summit.runner_up[0])) < CLOSE_SECOND:
            yield warning(
                "several_maxima",
                "The likelihood has several maxima. This is the highest that was found, but "
                f"another is only {gap:.2g} lower in the log, and the intervals do not allow for "
                "it. Give the zeros fewer predictors.",
            )

    def notes(self, context: Context) -> Iterator[Notice]:
        yield from (notice for notice in self._of_limits(context) if notice.level == "note")
        if LOG_THETA in self.infinite:
            text = "The counts are not overdispersed: unshrunk, θ = ∞, and this is the fit of "
            yield note("no_overdispersion", f'{text}base="zip".', base="zip")

    def _of_limits(self, context: Context) -> Iterator[Notice]:
        """What it means that some of the zeros' coefficients are infinite."""
        if not (far := [name for name in self.infinite if name != LOG_THETA]):
            return
        tally = self._tally(context.data.rows, context.problem.coef(1.0))
        response = f"'{context.data.response}'"
        if not self.mixture.columns or (tally.extra < CERTAIN * tally.total and not tally.always):
            plain = "poisson" if self.mixture.theta == np.inf else "negbin"
            found = "no more zeros than its counts account for" if tally.zeros else "no zeros"
            text = f"{response} has {found}, so the share of extra zeros is 0, and unshrunk this is"
            yield note("no_extra_zeros", f'{text} the fit of base="{plain}".', base=plain)
            return
        limits = {"0": tally.never, "1": tally.always}
        rows = " and ".join(f"{k} in {v / tally.total:.1%}" for k, v in limits.items() if v)
        rows = rows or "0 or 1 in some"
        named = [name.removeprefix(PREFIX) for name in far]
        yield warning(
            "separated_zeros",
            f"Separation in the zeros' part: the chance of an extra zero goes to {rows} of the "
            f"rows, so the log odds for {listing(named)} are infinite, and "
            "the numbers shown are only where the search stopped. The count's estimates and the "
            "predictions are not harmed. For finite odds, give the zeros fewer predictors.",
        )
