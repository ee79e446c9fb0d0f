"""Cox's proportional hazards model: a row's hazard is a baseline that they share, times exp(η)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import x_log_y
from shrinkreg.bases.glm.findings import FEW_EVENTS
from shrinkreg.bases.glm.generalised import too_far_out
from shrinkreg.bases.glm.maximum import Survey
from shrinkreg.bases.joint.base import JointBase, JointFit
from shrinkreg.bases.likeness import Evidence, Likeness
from shrinkreg.bases.links import Link, Log
from shrinkreg.bases.query import Query
from shrinkreg.bases.result import Context, Listing, Scores
from shrinkreg.bases.support import NamedRows, Support
from shrinkreg.bases.survival.concordance import concordance
from shrinkreg.bases.survival.curves import BaselineHazard
from shrinkreg.bases.survival.likeness import censored_time
from shrinkreg.bases.survival.proportional import Drift
from shrinkreg.bases.survival.risk_sets import Hazards, RiskSets
from shrinkreg.bases.survival.surface import CoxSurface
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array, column_norms, ratio, side_by_side, with_ones
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.periods import periods_of
from shrinkreg.core.rows import Rows, RowSource, linear_predictor
from shrinkreg.core.status import Status
from shrinkreg.errors import DataError, LimitError, SpecificationError, unknown
from shrinkreg.notice import Notice, note

TIES = ("efron", "breslow")
STUDY_CENSORING = 0.3
SILENT = 1e-11  # of a column's length: less information than this is rounding
MOST_COUNTED_EVENTS = 2_000_000  # Efron's way has a term for each


@dataclass(frozen=True)
class LogHazard(Log):
    def scale(self, response: str) -> str:
        return "log hazard"

    def ratio(self, mean_name: str) -> str:
        return "hazard ratio"


class Times(Support):
    """How long each row was followed."""

    name = "censored"

    def contains(self, y: Array) -> Array:
        return y >= 0

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        held = rows.in_memory(title)
        if (least := held.y.min()) < 0:
            raise DataError(f"{name} has times below 0, such as {least:g}. Correct or drop them.")
        if not (ended := held.y[held.extra["status"] > 0]).size:
            raise DataError(
                f"{name} is censored in every row, so there is no event to explain. If that is "
                "wrong, name the status that marks an event with event=."
            )
        if ended.size == np.count_nonzero(held.y >= ended.min()) and not np.ptp(ended):
            raise DataError(
                f"{name} has all its events at one time, and no row outlives them, so there is no "
                "order to explain."
            )


@dataclass(frozen=True, kw_only=True)
class CoxFit(JointFit):
    base: Cox
    surface: CoxSurface

    @property
    def means(self) -> Array:
        """Of the rows at risk at the first event."""
        x = self.surface.rows.in_memory("").matrix
        return np.average(x, axis=0, weights=self.surface.own_weights[0])

    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        if coordinates.free:
            return super().settle(rows, coordinates, coef)
        return side_by_side(np.zeros(1), coef[..., 1:])

    def needs_likelihood(self, width: int) -> Array:
        return np.asarray(self.status == Status.SEPARATED) | too_far_out(self.surface, self, width)

    def gradients(self, rows: Rows, coef: Array) -> Scores:
        """Each is a martingale residual times the row's distance from those at risk beside it, and
        a rest. Together they are Lin and Wei's score residuals."""
        eta, x = rows.linear_predictor(coef), rows.matrix - rows.matrix.mean(axis=0)
        hazards = self.base.sets(rows).at(np.atleast_2d(eta))
        distance, rest = (side_by_side(np.zeros(1), a) for a in hazards.score_residuals(x))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        martingale = rows.extra["status"] - hazards.expected
        found = (
            distance,
            martingale * weights,
            hazards.expected * weights,
            rest * weights[..., None],
        )
        return Scores(*(found if eta.ndim > 1 else (each[0] for each in found)))

    def record(self, rows: RowSource, coef: Array) -> dict[str, Array]:
        held = rows.in_memory(self.base.title)
        return BaselineHazard.of(held, self.surface.sets, linear_predictor(held, coef))._asdict()

    def statistics(self, context: Context) -> dict[str, float]:
        rows = context.data.rows.in_memory(self.base.title)
        return {
            "events": events_in(rows),
            "C-index": concordance(rows, linear_predictor(rows, context.coef)),
            "log partial likelihood": super().statistics(context)["log-likelihood"],
        }

    def listings(self, context: Context) -> Iterator[Listing]:
        if drift := self._drift(context):
            yield drift.listing()

    def notes(self, context: Context) -> Iterator[Notice]:
        events, columns = events_in(context.data.rows.in_memory("")), self.surface.rank - 1
        if events < FEW_EVENTS * columns:
            advice = "" if context.shrunk else ": prefer the default estimator"
            yield note(
                "few_events",
                f"There are {events / columns:.2g} events per variable. Below about {FEW_EVENTS}, "
                f"the unshrunk estimate overstates effects{advice}.",
            )
        if drift := self._drift(context):
            yield from drift.notes()

    def _drift(self, context: Context) -> Drift | None:
        if self.status or context.coordinates.exact or not context.data.names:
            return None
        if "drift" not in vars(self):  # a summary asks for it several times
            varies = context.problem.inverse_lengths > 0
            constant = {j - 1 for j in np.compress(~varies, context.problem.shrunk)}
            terms = {
                t: [j for j in own if j not in constant] for t, own in context.data.terms.items()
            }
            vars(self)["drift"] = Drift.of(self.surface, self.theta, terms, float(self.inflation))
        return vars(self)["drift"]


@dataclass(frozen=True)
class Cox(JointBase):
    """Proportional hazards regression, for a response written `Surv(time, status)`.

    There is no intercept. The rules cv and loo minimise the cross-validated partial likelihood
    (Verweij and van Houwelingen 1993). Robust errors are Lin and Wei's; clusters also get the CR2
    correction, so theirs are a little larger than R's.

    Args:
        ties: "efron" or "breslow", the way in which events at the same time are counted.
        censoring: in a study, the expected share of the rows that are censored. By default 0.3.

    Examples:
        >>> weeks = {"t": [3, 5, 6, 8, 9], "died": [1, 1, 0, 1, 1], "dose": [1, 3, 2, 2, 5]}
        >>> sr.fit("Surv(t, died) ~ dose", weeks, base="cox").statistics["events"]
        4
    """

    ties: str = "efron"
    censoring: float | None = None

    name = "cox"
    title = "Cox regression"
    source = "Cox 1972"
    support = Times()
    censored = True
    coupled = True
    has_intercept = False
    result = CoxFit
    surface_type = CoxSurface
    scales = ("risk", "survival", "median")

    def __post_init__(self) -> None:
        if self.ties not in TIES:
            raise SpecificationError(unknown("way with ties called", self.ties, TIES))
        share = self.censoring
        if share is not None and not (is_number(share) and 0 <= share < 1):
            raise SpecificationError(
                "The setting censoring of the base 'cox' is a share, from 0 up to but not 1."
            )

    @property
    def link(self) -> Link:
        return LogHazard()

    @property
    def loss_name(self) -> str:
        return "unexplained variation"

    @classmethod
    def recognises(cls, seen: Evidence) -> Likeness | None:
        return censored_time(seen)

    def suited_to(self, data: NamedRows) -> Self:
        rows = data.rows
        if not (isinstance(rows, Rows) and "status" in rows.extra):
            raise SpecificationError(
                "Cox regression needs to know which times ended in an event. Write the response as "
                "Surv(time, status), or give y as sr.Surv(time, status)."
            )
        if periods_of(rows) is not None:
            raise SpecificationError(
                "time= puts a series in order, and has no meaning for Cox regression, whose times "
                "are those in Surv(). Leave it out."
            )
        if self.censoring is not None:
            raise SpecificationError("censoring is for a study. The data show theirs, so drop it.")
        if self.ties == "efron" and events_in(rows) > max(MOST_COUNTED_EVENTS, len(rows)):
            raise LimitError(
                f"The counts come to more than {MOST_COUNTED_EVENTS:,} events, which is the limit "
                'for Efron\'s ties. Use base="cox(ties=breslow)".'
            )
        return super().suited_to(data)

    # The likelihood

    @property
    def own_names(self) -> tuple[str, ...]:
        return ()

    def start(self, rows: RowSource) -> tuple[Array, Array]:
        return np.zeros(()), np.zeros(0)

    def terms(self, rows: Rows, eta: Array, own: Array) -> NoReturn:
        raise NotImplementedError("No row has terms of its own: see CoxSurface.")

    def held_out_loss(self, rows: Rows, eta: Array, auxiliary: Array, scale: Array) -> Array:
        """The variation that is left unexplained in these rows as a whole, once for each."""
        sets = self.sets(rows)
        fitted, null = sets.at(np.stack([eta, 0 * eta])[:, None]).cost
        return np.exp(2 * (fitted - null) / sets.events.sum()) * np.ones(len(rows))

    def sets(self, rows: Rows) -> RiskSets:
        return RiskSets.of(rows, self.ties == "efron")

    def surface_of(self, survey: Survey) -> CoxSurface:
        columns = survey.columns
        columns = columns.hold(always=True) if columns.held is None else columns
        return replace(CoxSurface.over(columns, self), efron=self.ties == "efron")

    def fit(self, rows: RowSource, intercept: bool) -> JointFit:
        """A column that varies only in rows censored before any event is as good as constant."""
        fit = super().fit(rows, intercept)
        factor, spread = fit.information, fit.case_spread
        telling = column_norms(factor.root)[..., 1:] >= SILENT * spread.centred
        if (telling := telling | (np.asarray(fit.status) != 0)[..., None]).all():
            return fit
        factor = replace(factor, root=factor.root * with_ones(telling)[..., None, :])
        spread = spread._replace(centred=spread.centred * telling)
        return replace(fit, information=factor, spread=spread)

    def coupled_costs(self, rows: Rows) -> Callable[[Array], Hazards]:
        return self.sets(rows).at

    # What follows from the linear predictor

    def observed(self, rows: Rows) -> Array:
        return rows.extra["status"]

    def expected(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        """The events that each row should have had in its time, so residuals are martingales'."""
        return self.sets(rows).at(np.atleast_2d(eta)).expected.reshape(eta.shape)

    def variance(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        """That which makes the standardised residuals deviance residuals. Pearson's have no bound
        for an early event."""
        status, expected = self.observed(rows), self.expected(rows, eta, auxiliary)
        deviance = 2 * (expected - status - x_log_y(status, expected))
        return np.where(deviance > 1e-12, ratio((status - expected) ** 2, deviance), 1.0)

    def measures(
        self, rows: Rows, eta: Array, auxiliary: Array, fold: Array
    ) -> Iterator[tuple[str, Array]]:
        yield "concordance", np.array([concordance(rows, each, fold) for each in eta])

    def draw(
        self, eta: Array, dispersion: float, rng: Generator, count: int
    ) -> Mapping[str, Array]:
        """Exponential times, of events and of censoring. Only their order matters to a fit."""
        from scipy.optimize import brentq
        from scipy.special import expit

        share = STUDY_CENSORING if self.censoring is None else self.censoring
        eta = np.clip(eta - eta.mean(), -600, 600)
        event, leaving = rng.exponential(size=(count, 2, len(eta))).swapaxes(0, 1)
        event = event * np.exp(-eta)
        if not share:
            return {"y": event, "status": np.ones(event.shape)}
        log_rate = brentq(lambda at: expit(at - eta).mean() - share, -700, 700)
        leaving = leaving * np.exp(-log_rate)
        return {"y": np.minimum(event, leaving), "status": 1.0 * (event <= leaving)}

    def for_saving(self, record: Mapping[str, Array]) -> Mapping[str, Array]:
        return BaselineHazard(**record).pooled()._asdict()

    def predict(self, query: Query) -> dict[str, Any]:
        if query.interval == "prediction":
            raise SpecificationError(
                "A new time may lie beyond all that were seen, so it has no useful prediction "
                'interval. Use interval="confidence", with times= for the chance of survival.'
            )
        return BaselineHazard(**query.record).predict(query)


def events_in(rows: Rows) -> int:
    status = rows.extra["status"]
    return int(status.sum() if rows.copies is None else status @ rows.copies)
