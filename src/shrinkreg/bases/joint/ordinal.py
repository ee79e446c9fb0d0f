"""Ordered levels, as a hidden score cut at thresholds: P(y ≤ k) = F(τₖ − η)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.concordance import concordance
from shrinkreg.bases.joint.base import JointBase, JointFit
from shrinkreg.bases.joint.latent import LATENT, Latent
from shrinkreg.bases.joint.likelihood import JointTerms
from shrinkreg.bases.joint.parallel import Parallel
from shrinkreg.bases.likeness import Evidence, Likeness
from shrinkreg.bases.links import Logit
from shrinkreg.bases.query import Labelled, Query
from shrinkreg.bases.result import Context, Listing, Resampling
from shrinkreg.bases.support import NamedRows, Seen, Support
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array, add_each, dot, ratio, side_by_side
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.errors import DataError, SpecificationError, unknown
from shrinkreg.notice import Notice, note

MOST_LEVELS = 101  # a scale from 0 to 100
FAR = 1e8  # stands for the thresholds beyond the first and last levels
FAINT = 0.01  # the weight of the row that stands in for a level which a fold or a sample lacks
CROSSED = 1e30  # the cost of a row between thresholds that are out of order
PARTED, STIFFNESS = 0.1, 1e6  # the length and strength of the spring that pushes those apart
STUDY_CUTS = (-1.0, 0.0, 1.0)
RATING_LEVELS = range(3, 12)  # up to a scale from 0 to 10


class Ranks(Support):
    """Ordered levels, written as whole numbers."""

    name = "graded"
    whole = True
    ranked = True

    def contains(self, y: Array) -> Array:
        return y == np.round(y)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        seen = rows.reduce_parts(Seen.of, Seen.merge)
        if seen.low == seen.high:
            raise DataError(f"{name} has one level in every row, so there is nothing to explain.")
        if seen.fractional:
            raise DataError(
                f"{name} has values such as {seen.fraction:.10g}, and {title} needs ordered levels "
                "or whole numbers. If its values are levels, write it as ordered(...) in the "
                f"formula; if they are measurements, use {seen.suited_base}."
            )


class Cells(NamedTuple):
    """Each row's level, as a stretch of the hidden score's error."""

    lower: Array
    upper: Array
    log_chance: Array
    log_densities: tuple[Array, Array]  # at the two ends


@dataclass(frozen=True, kw_only=True)
class OrdinalFit(JointFit):
    base: Ordinal

    def resampling(self, rows: Rows, problem: Canonical) -> Resampling:
        coef = problem.coef(1.0)
        eta, cuts = rows.linear_predictor(coef), coef[1 + rows.width :]
        return Resampling(
            "responses drawn from the base's fit",
            lambda count, rng: (self.base.drawn(eta, cuts, rng, count), None),
        )

    def statistics(self, context: Context) -> dict[str, float]:
        return {"levels": len(self.base.values), **super().statistics(context)}

    def listings(self, context: Context) -> Iterator[Listing]:
        if (tests := self._parallel(context)) is not None:
            yield tests.listing(self.base.link.assumption)

    def notes(self, context: Context) -> Iterator[Notice]:
        response, labels = context.data.response, self.base.labels
        shown = labels if len(labels) <= 7 else (*labels[:3], "…", labels[-1])
        text = f"The levels of '{response}' run {' < '.join(shown)}. A positive slope favours the "
        yield note("response_coding", f"{text}higher ones, and a|b is the threshold from a to b.")
        if (tests := self._parallel(context)) is not None:
            yield from tests.notes(self.base.link.assumption, str(response))

    def _parallel(self, context: Context) -> Parallel | None:
        restricted = context.coordinates.exact or context.coordinates.stochastic
        if self.status or restricted or not context.problem.complete:
            return None
        if "parallel" not in vars(self):  # a summary asks for it several times
            vars(self)["parallel"] = Parallel.of(self.surface, self.theta, context.data.names)
        return vars(self)["parallel"]


@dataclass(frozen=True)
class Ordinal(JointBase):
    """Regression for ordered levels, such as ratings. By default, the proportional odds model.

    P(y ≤ k) = F(τₖ − xβ). Fitted values, residuals and marginal effects are for the mean level.
    The check of proportional odds is a robust score test. It is left out with restrictions, aliased
    columns or separation, or past 300 degrees of freedom, and has little power with few clusters.

    Args:
        link: "logit", "probit" or "cloglog".
        cuts: in a study, the true thresholds. By default they are -1, 0 and 1.
        values: the response's numbers, from the lowest level up. A fit learns them.
        labels: what those levels are called. A fit learns them, if the response has any.

    Examples:
        >>> cells = sr.datasets.load("breast_biopsy")
        >>> fit = sr.fit("I(1 + (mitoses > 1) + (mitoses > 4)) ~ cell_size", cells, base="ordinal")
        >>> list(fit.terms)
        ['cell_size', '1|2', '2|3']
    """

    link: Latent = LATENT["logit"]
    cuts: Sequence[float] | None = None
    values: Sequence[float] = field(default=(), repr=False)
    labels: Sequence[str] = field(default=(), repr=False)

    name = "ordinal"
    title = LATENT["logit"].title
    source = "McCullagh 1980"
    support = Ranks()
    has_intercept = False
    result = OrdinalFit
    scales = ("probability", "mean")

    def __post_init__(self) -> None:
        if str(self.link) not in LATENT:
            raise SpecificationError(unknown("link of 'ordinal' named", str(self.link), LATENT))
        cuts = self.cuts if self.cuts is None else _rising("cuts", self.cuts, 1)
        learnt = np.size(self.values) > 0
        values = self.values if learnt else range(1, len(cuts or STUDY_CUTS) + 2)
        values = _rising("values", values, 2)
        labels = tuple(map(str, self.labels)) or tuple(f"{value:.15g}" for value in values)
        if len(set(labels)) != len(values) or (cuts and len(cuts) != len(values) - 1):
            raise SpecificationError("'ordinal' needs a label for each value, and one cut fewer.")
        link = LATENT[str(self.link)]
        vars(self).update(link=link, title=link.title, cuts=cuts, values=values, labels=labels)

    @property
    def ratio(self) -> str | None:
        return self.link.ratio("")

    @classmethod
    def recognises(cls, seen: Evidence) -> Likeness | None:
        """Ordered labels; or a few consecutive whole numbers from 0 or 1, or about 0, without the
        dwindling upper tail of a count."""
        if seen.graded:
            text = f"The response '{seen.response}' has ordered levels."
            return Likeness("a rating", text, "They call for {}.", sure=True)
        values, totals = np.unique(seen.y, return_counts=True)
        in_a_row = (values == values[0].round() + range(len(values))).all()
        if not (seen.measured and in_a_row and len(values) in RATING_LEVELS):
            return None
        # Counts start from 0 more often than ratings do, so that needs a fuller top level.
        least_top = totals.mean() / (2 if values[0] == 0 else 10)
        dwindles = totals[-1] < least_top and totals.argmax() < (len(values) - 1) / 2
        if dwindles or values[0] not in (0, 1, -values[-1]) or totals.mean() < 3:
            return None
        text = (
            f"The response '{seen.response}' takes only the whole values from {values[0]:g} to "
            f"{values[-1]:g}."
        )
        advice = "If they are grades, {} does not assume that they are evenly spaced."
        return Likeness("a rating", text, advice)

    def suited_to(self, data: NamedRows) -> Self:
        """With the levels that the response has."""
        self.check(data)
        if self.cuts is not None:
            raise SpecificationError(
                "cuts are the true thresholds of a study. A fit estimates them, so leave that out."
            )
        values = _distinct(data.rows)
        if len(values) > MOST_LEVELS:
            raise DataError(
                f"The response '{data.response}' has more than {MOST_LEVELS} levels, which is the "
                f'limit for {self.title}. Group them, or use base="ols".'
            )
        labels = tuple(map(str, data.grades or data.levels or ()))
        if not labels and np.array_equal(values, self.values):
            return self
        learnt = replace(self, values=values.tolist(), labels=labels)
        return self if learnt == self else learnt

    def can_fit(self, y: Array) -> Array:
        return np.isin(y, self.values)

    # The likelihood

    @property
    def own_names(self) -> tuple[str, ...]:
        return tuple(f"{low}|{high}" for low, high in pairwise(self.labels))

    @property
    def absorbs(self) -> Array:
        return np.ones(len(self.values) - 1)

    def codes(self, y: Array) -> Array:
        return np.searchsorted(self.values, y)

    def _ends(self, codes: Array, cuts: Array) -> tuple[Array, Array]:
        """The thresholds below and above each row's level, from `cuts` (..., 1 or n, K)."""
        edges = side_by_side(np.full(1, -FAR), cuts, np.full(1, FAR))
        below = np.arange(0, edges.size, edges.shape[-1]).reshape(edges.shape[:-1]) + codes
        return edges.take(below), edges.take(below + 1)

    def _cells(self, codes: Array, eta: Array, cuts: Array) -> Cells:
        lower, upper = (end - eta for end in self._ends(codes, cuts))
        low, high = self.link.logs(lower), self.link.logs(upper)
        # F(u) − F(l) = F(u) S(l) − F(l) S(u), which keeps its digits in both tails.
        first = high.below + low.above
        share = -np.expm1(np.minimum(low.below + high.above - first, -1e-15))
        return Cells(lower, upper, first + np.log(share), (low.density, high.density))

    def terms(self, rows: Rows, eta: Array, own: Array) -> JointTerms:
        codes, k = self.codes(rows.y), own.shape[-1]
        lower, upper, log_chance, logs = self._cells(codes, eta, own[:, None])
        low, high = (np.exp(np.minimum(each - log_chance, 40)) for each in logs)
        weights = np.ones(()) if rows.total_weights is None else rows.total_weights
        both = low * high * weights
        of_low = np.maximum(low + self.link.log_slope(lower), 0) * (low := low * weights)
        of_high = np.maximum(high - self.link.log_slope(upper), 0) * (high := high * weights)
        if (crossed := upper <= lower).any():  # from such a start, Newton's step must part them
            stiff = STIFFNESS * weights
            low, high = (
                np.where(crossed, stiff * (PARTED + lower - upper), a) for a in (low, high)
            )
            both, of_low, of_high = (np.where(crossed, stiff, a) for a in (both, of_low, of_high))
        # Masks (..., K, n) of the rows that lie just under, and just over, each threshold.
        place = codes[..., None, :] - np.arange(k)[:, None]
        under, over = place == 0, place == 1

        def by_cut(if_under: Array, if_over: Array) -> Array:
            return under * if_under[:, None] + over * if_over[:, None]

        cross = by_cut(both - of_high, both - of_low)
        # Moving η is moving every threshold, so their curvature's rows sum to those of `cross`.
        beside = -dot(over[..., :-1, :], both[:, None])
        own_curvature, i = np.zeros((len(own), k, k)), np.arange(k)
        own_curvature[:, i[:-1], i[1:]] = own_curvature[:, i[1:], i[:-1]] = beside
        own_curvature[:, i, i] = -cross.sum(axis=-1) - own_curvature.sum(axis=-1)
        cost = np.where(crossed, CROSSED, -log_chance) * weights
        curvature = np.maximum(of_low + of_high - 2 * both, 0)
        return JointTerms(cost, low - high, curvature, by_cut(high, -low), cross, own_curvature)

    def held_out_loss(self, rows: Rows, eta: Array, auxiliary: Array, scale: Array) -> Array:
        return -2 * self._cells(self.codes(rows.y), eta, auxiliary).log_chance

    def _tally(self, rows: RowSource) -> tuple[Array, Array]:
        """The weight of each level (..., levels), and the mean offset (...)."""

        def of_block(block: Rows) -> tuple:
            weights = block.weights_or_ones
            each = [dot(block.y == value, weights) for value in self.values]
            offset = 0 if block.offset is None else dot(block.offset, weights)
            return np.stack(each, axis=-1), offset

        totals, offset = rows.reduce_parts(of_block, add_each)
        return totals, ratio(offset, totals.sum(axis=-1))

    def start(self, rows: RowSource) -> tuple[Array, Array]:
        totals, offset = self._tally(rows)
        below = np.where(totals > 0, totals, FAINT).cumsum(axis=-1)
        cuts = self.link.quantile(below[..., :-1] / below[..., -1:])
        return np.zeros(()), cuts + offset[..., None]

    def pseudo_rows(self, rows: RowSource) -> Rows | None:
        totals, offset = self._tally(rows)
        if totals.all():
            return None
        y = np.array(self.values)
        return Rows(np.empty((len(y), 0)), y, FAINT * (totals == 0), offset[..., None] + 0 * y)

    def margins(self, rows: Rows, eta: Array, own: Array) -> Array:
        codes = self.codes(rows.y)
        below, above = self._ends(codes, own[..., None, :])
        return np.stack([(eta - below) * (codes > 0), (above - eta) * (codes < own.shape[-1])])

    # What follows from the linear predictor and the thresholds

    def at_most(self, eta: Array, cuts: Array) -> Array:
        """(..., n, K): the chance of each level but the last, or a lower one."""
        return np.exp(self.link.logs(cuts - eta[..., None]).below)

    def chances(self, eta: Array, cuts: Array) -> Array:
        """(..., n, levels)"""
        each = (self._cells(np.array([k]), eta, cuts) for k in range(len(self.values)))
        return np.exp(np.stack([cells.log_chance for cells in each], axis=-1))

    def expected(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        return self.values[-1] - self.at_most(eta, auxiliary) @ np.diff(self.values)

    def variance(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        mean = self.expected(rows, eta, auxiliary)
        return dot(self.chances(eta, auxiliary), (self.values - mean[..., None]) ** 2)

    def drawn(self, eta: Array, cuts: Array, rng: Generator, count: int) -> Array:
        passed = rng.random((count, len(eta), 1)) > self.at_most(eta, cuts)
        return np.take(self.values, passed.sum(axis=-1))

    def draw(
        self, eta: Array, dispersion: float, rng: Generator, count: int
    ) -> Mapping[str, Array]:
        cuts = np.array(self.cuts or STUDY_CUTS)
        if len(cuts) != len(self.values) - 1:
            raise SpecificationError("Give the study's true thresholds: ordinal(cuts=[-1, 0, 1]).")
        return {"y": self.drawn(eta, cuts, rng, count)}

    @np.errstate(invalid="ignore")  # of an incomplete row
    def predict(self, query: Query) -> dict[str, Any]:
        eta, cuts = query.eta, query.auxiliary
        if (query.interval == "prediction") != (query.scale == "response") and query.interval:
            raise SpecificationError(
                'A level has interval="prediction". Its probabilities and its mean have '
                'interval="confidence", with scale="probability" or scale="mean".'
            )
        if query.scale == "mean":
            return self._predicted_mean(query)
        chances = self.chances(eta, cuts)
        columns: dict[str, Any] = {"prediction": self._levels(chances.argmax(axis=-1), eta)}
        if query.interval == "prediction":
            return columns | self._predicted_range(query)
        for k, label in enumerate(self.labels if query.scale == "probability" else ()):
            columns[f"P({label})"] = chances[:, k]
            if query.interval:
                low, high = query.limits(lambda eta, cuts, k=k: self._log_odds(k, eta, cuts))  # type: ignore[misc]
                columns[f"P({label}) lower"] = Logit().mean(low)
                columns[f"P({label}) upper"] = Logit().mean(high)
        return columns

    def _log_odds(self, code: int, eta: Array, cuts: Array) -> Array:
        cells = self._cells(np.array([code]), eta, cuts)
        others = self.link.logs(cells.lower).below, self.link.logs(cells.upper).above
        return cells.log_chance - np.logaddexp(*others)

    def _predicted_mean(self, query: Query) -> dict[str, Any]:
        columns = {"prediction": self.expected(query.rows, query.eta, query.auxiliary)}
        if query.interval:

            def log_odds(eta: Array, cuts: Array) -> Array:
                """Of the mean's place between the first level and the last."""
                logs, steps = self.link.logs(cuts - eta[:, None]), np.log(np.diff(self.values))
                up, down = (
                    np.logaddexp.reduce(a + steps, axis=-1) for a in (logs.above, logs.below)
                )
                return up - down

            places = Logit().mean(np.array(query.limits(log_odds)))
            limits = self.values[0] + np.ptp(self.values) * places
            mean = columns["prediction"]  # which rounding can put just outside
            columns |= {"lower": np.minimum(limits[0], mean), "upper": np.maximum(limits[1], mean)}
        return columns

    def _predicted_range(self, query: Query) -> dict[str, Any]:
        """The levels at which the chance, averaged over the estimate's error, leaves each tail."""
        from scipy.special import ndtri

        outside, (nodes, weights) = (1 - query.level) / 2, np.polynomial.hermite_e.hermegauss(15)
        at_most = np.empty((len(query.eta), len(self.values) - 1))
        for k in range(at_most.shape[1]):
            low, high = query.limits(lambda eta, cuts, k=k: cuts[:, k] - eta)  # type: ignore[misc]
            errors = np.outer((high - low) / (-2 * ndtri(outside)), nodes)
            at_most[:, k] = self.at_most(-(low + high) / 2, errors) @ weights / weights.sum()
        likeliest = self.chances(query.eta, query.auxiliary).argmax(axis=-1)
        lower = np.minimum((at_most <= outside).sum(axis=-1), likeliest)
        upper = np.maximum((at_most < 1 - outside).sum(axis=-1), likeliest)
        known = at_most[:, 0]
        return {"lower": self._levels(lower, known), "upper": self._levels(upper, known)}

    def _levels(self, codes: Array, known: Array) -> Any:
        """As the response had them: numbers, or ordered labels. Missing where `known` is NaN."""
        if self.labels == tuple(f"{value:.15g}" for value in self.values):
            return np.where(np.isnan(known), np.nan, np.take(self.values, codes))
        return Labelled(np.where(np.isnan(known), -1, codes), self.labels)

    def measures(
        self, rows: Rows, eta: Array, auxiliary: Array, fold: Array
    ) -> Iterator[tuple[str, Array]]:
        weights = rows.weights_or_ones
        weights, codes = weights / weights.sum(), self.codes(rows.y)
        shares = codes == np.arange(len(self.values))[:, None]
        yield "concordance", np.array([concordance(each, shares, weights, fold) for each in eta])
        missed = np.abs(self.chances(eta, auxiliary).argmax(axis=-1) - codes)
        yield "accuracy", (missed == 0) @ weights
        yield "within_one", (missed <= 1) @ weights
        seen = codes[:, None] <= np.arange(auxiliary.shape[-1])
        yield "rps", ((self.at_most(eta, auxiliary) - seen) ** 2).mean(axis=-1) @ weights


def _distinct(rows: RowSource, most: int = MOST_LEVELS) -> Array:
    """The response's values in order, of which one more than `most` are enough."""
    return rows.reduce_parts(
        lambda part: np.unique(part.y)[: most + 1], lambda a, b: np.union1d(a, b)[: most + 1]
    )


def _rising(setting: str, given: Any, fewest: int) -> tuple[float, ...]:
    items = list(given) if isinstance(given, Sequence | np.ndarray) else [None]
    numbers = np.array(items if all(map(is_number, items)) else [np.nan], float)
    sized = fewest <= len(numbers) < MOST_LEVELS + fewest - 1
    if not (sized and np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()):
        raise SpecificationError(
            f"The setting {setting} of the base 'ordinal' is a list of rising numbers, such as "
            f"[-1, 0, 1], for at most {MOST_LEVELS} levels."
        )
    return tuple(numbers.tolist())
