"""Cox's partial likelihood, as running sums over the rows in order of time.

It has a *term* for each event, which compares that row with those still at risk. Efron's way with
d tied events gives them d terms, from whose risk sets 0/d, 1/d, ... of the tied rows have gone.
Breslow's has one term for them all. Arrays are (..., members, rows) or (..., members, terms).
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, weighted_gram
from shrinkreg.core.caching import cached_property
from shrinkreg.core.rows import Rows
from shrinkreg.core.sizes import BLOCK_VALUES

SAME_TIME = 1e-10  # relative: 0.1 + 0.2 and 0.3 are tied
WIDEST = 600.0  # the range of linear predictors whose exponentials fit in a double
DECISIVE = 40.0  # a row that is this far below another adds nothing to their sum
LEAST_RISK = 1e-280
RUN = 8  # values whose running sums are found by one matrix product
_RUNNING = np.triu(np.ones((RUN, RUN)))


def time_ranks(times: Array) -> tuple[Array, Array]:
    """The order of the rows, and in that order each one's rank among the distinct times."""
    order = times.argsort(axis=-1)
    ordered = np.take_along_axis(times, order, axis=-1)
    later = np.diff(ordered, axis=-1, prepend=ordered[..., :1]) > SAME_TIME * ordered
    return order, later.cumsum(axis=-1)


@dataclass(frozen=True)
class RiskSets:
    """Who is at risk at each event. Members with fewer terms are padded with ones of weight 0."""

    latest_first: Array  # the rows' order; at a tie, the censored rows come before the events
    weights: Array  # of each row, times its copies
    events: Array  # the same for a row with an event, and otherwise 0
    counts: Array  # (members,) the events, whatever their weights
    reached: Array  # how many terms there are up to each row's time
    outlived: Array  # the same, without those of its own event
    # For each term, from the earliest:
    shares: Array  # its weight
    at_risk: Array  # how many rows are at risk
    surviving: Array  # the same, without the tied events
    gone: Array  # the share of those that has left the risk set

    @staticmethod
    def of(rows: Rows, efron: bool) -> RiskSets:
        n, total = rows.y.shape[-1], rows.total_weights
        times, status = map(np.atleast_2d, np.broadcast_arrays(rows.y, rows.extra["status"] > 0))
        order, ranks = time_ranks(times)
        if (ranks[:, -1] < n - 1).any():
            events_first = (2 * ranks - _at(status, order)).argsort(axis=-1, kind="stable")
            order = _at(order, events_first)
        weights = np.ones(n) if total is None else total
        weights, status, order, ranks = np.broadcast_arrays(weights, status, order, ranks)
        events, members = weights * status, len(weights)

        # From here the arrays have a place for each distinct time, and n in all.
        flat = (ranks + n * np.arange(members)[:, None]).ravel()

        def by_time(values: Array) -> Array:
            return np.bincount(flat, _at(values, order).ravel(), flat.size).reshape(members, n)

        died, size = by_time(events), np.bincount(flat, minlength=flat.size).reshape(members, n)
        at_risk = n - size.cumsum(axis=1) + size
        counts = (events > 0) * (1.0 if rows.copies is None else rows.copies)
        terms = (died > 0).astype(int)
        if efron:
            terms = np.maximum(terms, np.rint(by_time(counts)).astype(int))
        reached, own_time = terms.cumsum(axis=1), np.empty_like(order)
        np.put_along_axis(own_time, order, ranks, axis=1)

        used = np.arange(max(reached.max(), 1)) < reached[:, -1:]
        time = np.zeros(used.shape, int)
        time[used] = np.tile(np.arange(n), members).repeat(terms.ravel())
        tied = _at(terms, time)
        return RiskSets(
            order[:, ::-1].copy(),
            weights,
            events,
            counts.sum(axis=-1),
            _at(reached, own_time),
            _at(reached, own_time) - _at(terms, own_time) * status,
            ratio(_at(died, time), tied) * used,
            _at(at_risk, time),
            _at(at_risk - by_time(status).astype(int), time),
            ratio(np.arange(used.shape[1]) - _at(reached, time) + tied, tied) * used,
        )

    @property
    def members(self) -> int:
        return len(self.weights)

    def take(self, members: Any) -> RiskSets:
        if self.members == 1:
            return self
        some = [members] if isinstance(members, int | np.integer) else members
        return RiskSets(*(getattr(self, f.name)[some] for f in fields(self)))

    @cached_property
    def has_ties(self) -> bool:
        return bool(self.gone.any())

    def sums(self, values: Array, times: Array | float = 1.0) -> Array:
        """From values and factors for each row, latest first, the sum over each term's risk set."""
        running = _running(values, times)
        sums = _at(running, self.at_risk)
        if self.has_ties:
            sums += self.gone * (_at(running, self.surviving) - sums)
        return sums

    def so_far(self, values: Array) -> Array:
        """From a value for each term, their sum over the risk sets that each row is in."""
        if not self.has_ties:
            return _at(_running(values), self.reached)
        gone = values * self.gone
        return _at(_running(values - gone), self.reached) + _at(_running(gone), self.outlived)

    def at_own_event(self, values: Array) -> Array:
        """From a value for each term, their mean over those of each row's event; 0 without one."""
        running = _running(values)
        own = _at(running, self.reached) - _at(running, self.outlived)
        return ratio(own, self.reached - self.outlived)

    def of_terms(self, values: Array) -> Array:
        """From a value for each row that depends on its time alone, that of each term."""
        return _at(values, _at(self.latest_first, self.at_risk - 1))

    def of_rivals(self, values: Array) -> tuple[Array, Array]:
        """For each row, the value of one of the last events that it outlived, and of one that is
        tied with its own event. Where there is none, its own."""
        member, row = np.nonzero(self.events)
        ending = np.full((self.members, 1 + self.shares.shape[1]), -1)
        ending[member, self.reached[member, row]] = row
        rivals = _at(ending, self.outlived), np.where(self.events, _at(ending, self.reached), -1)
        earlier, tied = (np.where(a < 0, np.arange(a.shape[1]), a) for a in rivals)
        return _at(values, earlier), _at(values, tied)

    def at(self, eta: Array) -> Hazards:
        eta = self._within_range(eta)
        relative = np.exp(eta)
        in_order = _at(relative * self.weights, self.latest_first)
        return Hazards(self, eta, relative, in_order, self.sums(in_order) + LEAST_RISK)

    def _within_range(self, eta: Array) -> Array:
        """The linear predictor less a constant, which changes no ratio, so that none overflows.
        Where it still would, the gaps between the risk sets' highest rows are narrowed."""
        eta = eta - eta.max(axis=-1, keepdims=True)
        if eta.min() > -WIDEST:
            return eta
        present = self.weights > 0
        eta = np.where(present, eta, np.where(present, eta, 0).min(axis=-1, keepdims=True))
        highest = np.maximum.accumulate(_at(eta, self.latest_first), axis=-1)
        excess = np.maximum(np.diff(highest, axis=-1, prepend=highest[..., :1]) - DECISIVE, 0)
        eta = eta - _at(excess.cumsum(axis=-1), self.latest_first.argsort(axis=-1))
        return eta - eta.max(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Hazards:
    """The partial likelihood at one linear predictor for each member. Columns are (n, r)."""

    sets: RiskSets
    eta: Array  # up to a constant
    relative: Array  # its exponential
    in_order: Array  # that times the weight, latest first
    risks: Array  # each term's sum of those

    @property
    def cost(self) -> Array:
        """Minus the log partial likelihood."""
        return dot(self.sets.shares, np.log(self.risks)) - dot(self.sets.events, self.eta)

    @cached_property
    def steps(self) -> Array:
        """Of the baseline's cumulative hazard, at each term."""
        return self.sets.shares / self.risks

    @cached_property
    def expected(self) -> Array:
        """Each row's cumulative hazard by its own time: the events that it should have had."""
        return self.relative * self.sets.so_far(self.steps)

    @property
    def score(self) -> Array:
        """The slope in each row's linear predictor: its martingale residual times its weight."""
        return self.sets.events - self.sets.weights * self.expected

    @cached_property
    def row_costs(self) -> Array:
        """Shares of the cost before the weights, which move as it does when rows are reweighted."""
        at_event = self.sets.at_own_event(np.log(self.risks)) - self.eta - 1
        return self.expected + (self.sets.events > 0) * at_event

    def means(self, columns: Array, times: Array | float = 1.0) -> Array:
        """(r, members, terms): the columns' means in each risk set, weighted by the hazards, and
        each `times` a number."""
        width, order, gain = columns.shape[1], self.sets.latest_first, times / self.risks
        means, step = np.empty((width, *gain.shape)), max(2 * BLOCK_VALUES // self.eta.size, 1)
        for some in (slice(start, start + step) for start in range(0, width, step)):
            sums = self.sets.sums(columns.T[some].take(order, axis=1), self.in_order)
            np.multiply(sums, gain, out=means[some])
        return means

    def information(self, columns: Array, times: Array | None = None) -> Array:
        """(members, r, r): the sum of the risk sets' covariances, each `times` a number."""
        sets, shares, expected = self.sets, self.sets.shares, self.expected
        if times is not None:
            shares, expected = shares * times, self.relative * sets.so_far(self.steps * times)
        means = self.means(columns, np.sqrt(shares)).swapaxes(0, 1)
        return weighted_gram(columns, sets.weights * expected) - means @ means.mT

    def score_residuals(self, columns: Array) -> tuple[Array, Array]:
        """How the score moves with each row's weight (Lin and Wei 1989) is its martingale residual
        times the first of these, plus the second. Both are (members, n, r)."""
        sets, means = self.sets, self.means(columns)
        beside = ratio(sets.so_far(self.steps * means), sets.so_far(self.steps))
        distance = (columns.T[:, None] - beside) * (sets.reached > 0)
        rest = (sets.events > 0) * (beside - sets.at_own_event(means))
        return np.moveaxis(distance, 0, -1), np.moveaxis(rest, 0, -1)

    def timed_residuals(self, columns: Array, times: Array) -> Array:
        """(r, members, n): the same in full, if each term of the score is `times` a number."""
        sets, means, values = self.sets, self.means(columns, times), columns.T[:, None]
        observed = (sets.events > 0) * (
            values * sets.at_own_event(times) - sets.at_own_event(means)
        )
        expected = values * sets.so_far(self.steps * times) - sets.so_far(self.steps * means)
        return observed - self.relative * expected


def _at(values: Array, places: Array) -> Array:
    """`take_along_axis` for places (members, k) or (1, k), at several times its speed."""
    if len(places) == 1:
        return values.take(places[0], axis=-1)
    if values.shape[-2] > 1:
        places = places + values.shape[-1] * np.arange(len(places))[:, None]
    return values.reshape(*values.shape[:-2], -1).take(places, axis=-1)


def _running(values: Array, times: Array | float = 1.0) -> Array:
    """The sums of the first 0, 1, 2, ... values, each `times` a number, and a few spare. Matrix
    products find them within short runs, which is quicker than adding one value after another."""
    *others, n = np.broadcast(values, times).shape
    padded = np.empty((*others, (n // RUN + 1) * RUN))
    padded[..., 0] = padded[..., 1 + n :] = 0
    np.multiply(values, times, out=padded[..., 1 : 1 + n])
    runs, firsts = padded.reshape(-1, RUN), padded[..., ::RUN]
    totals = (runs @ np.ones(RUN)).reshape(firsts.shape)
    firsts[..., 1:] += totals[..., :-1].cumsum(axis=-1)
    return (runs @ _RUNNING).reshape(padded.shape)
