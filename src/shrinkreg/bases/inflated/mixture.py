"""The likelihood of a count that is an extra zero with log odds ζ, and otherwise an ordinary one.

The auxiliary coefficients are those of ζ, and then log θ if that is estimated.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.inflated import counts
from shrinkreg.bases.inflated.counts import CountTerms
from shrinkreg.bases.joint.likelihood import JointLikelihood, JointTerms
from shrinkreg.bases.links import MAX_EXPONENT
from shrinkreg.core.arrays import Array, add_each, dot, ratio, weighted_gram, with_ones
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.zeros import PREFIX

LOG_THETA = "log θ"
MOST_LOG_ODDS = 3 * MAX_EXPONENT  # so that the least chance times any squared mean is about 0
FIRST_SHARE = 0.6  # of the zeros are at first taken to be extra ones


class Odds(NamedTuple):
    """Functions of log odds, each to full precision in both tails."""

    chance: Array
    complement: Array
    surplus: Array  # log(1 + odds), less the greater of the log odds and 0

    @staticmethod
    def of(log_odds: Array) -> Odds:
        lesser = np.exp(-np.minimum(np.abs(log_odds), MOST_LOG_ODDS))
        likelier = 1 / (1 + lesser)
        rarer, positive = lesser * likelier, log_odds > 0
        chances = np.where(positive, likelier, rarer), np.where(positive, rarer, likelier)
        return Odds(*chances, np.log1p(lesser))


@dataclass(frozen=True)
class Mixture(JointLikelihood):
    has_intercept = True

    columns: tuple[str, ...]  # the names of the rows' extras that predict ζ
    theta: float | None  # infinite for Poisson counts, or None if it is estimated
    origin: Array | float = 0.0
    axes: Array | None = None  # if given, ζ is a function of the columns [1, z - origin] @ axes

    @property
    def own_names(self) -> tuple[str, ...]:
        return (PREFIX + INTERCEPT, *self.columns, *[LOG_THETA] * (self.theta is None))

    @property
    def width(self) -> int:
        """The number of ζ's coefficients."""
        return 1 + len(self.columns)

    def predictors(self, rows: Rows) -> Array:
        """(..., n, columns), stored column by column, so that NumPy's loops are long."""
        return np.stack([rows.extra[name] for name in self.columns], axis=-2).mT

    def design(self, rows: Rows) -> Array:
        """(..., n, width)"""
        if not self.columns:
            return np.ones((len(rows), 1))
        centred = self.predictors(rows) - self.origin
        if self.axes is None:
            return with_ones(centred)
        return (self.axes[1:].T @ centred.mT).mT + self.axes[0]

    def log_odds(self, rows: Rows, auxiliary: Array) -> Array:
        """(..., 1 or n): ζ, from coefficients (..., 1 or n, K)."""
        if not self.columns:
            return auxiliary[..., 0]
        return dot(auxiliary[..., : self.width], self.design(rows))

    def excess(self, auxiliary: Array) -> Array:
        """(..., 1 or n): 1/θ."""
        if self.theta is None:
            return counts.exp(-auxiliary[..., -1])
        return np.full(auxiliary.shape[:-1], 1 / self.theta)

    def log_zero(self, eta: Array, auxiliary: Array) -> Array:
        """The log of the chance that an ordinary count is 0."""
        return counts.log_zero(counts.exp(eta), self.excess(auxiliary))

    def _ordinary(self, y: Array, eta: Array, auxiliary: Array) -> CountTerms:
        if self.theta == np.inf:
            return counts.poisson(y, eta)
        return counts.negative_binomial(y, eta, 1 / self.excess(auxiliary))

    def terms(self, rows: Rows, eta: Array, own: Array) -> JointTerms:
        """The curvature is the observed one: that which would be had if each zero's kind were
        known, less the variance of the score over the two kinds. So it can be indefinite."""
        y, z, k = rows.y, self.design(rows), self.width
        zeta = own[:, :k] @ z.T if self.columns else own[:, :1]
        count = self._ordinary(y, eta, own[:, None])
        cost, before, after = _mixed(y == 0, zeta, count.log_chance)
        extra, ordinary = after.chance * (y == 0), np.maximum(after.complement, y > 0)
        doubt, spread = extra * ordinary, before.chance * before.complement
        zeta_score = extra - before.chance
        if (weights := rows.total_weights) is not None:
            cost, ordinary, doubt = cost * weights, ordinary * weights, doubt * weights
            zeta_score, spread = zeta_score * weights, spread * weights

        members, size = own.shape
        own_score, cross = np.empty((2, members, size, len(rows)))
        own_curvature, unsure = np.empty((members, size, size)), doubt * count.score
        np.multiply(zeta_score[:, None], z.T, out=own_score[:, :k])
        np.multiply(unsure[:, None], z.T, out=cross[:, :k])
        own_curvature[:, :k, :k] = weighted_gram(z, spread - doubt)
        if size > k:
            assert count.in_theta is not None
            slope, mixed, bend = count.in_theta
            own_score[:, k], cross[:, k] = ordinary * slope, ordinary * mixed - unsure * slope
            own_curvature[:, k, :k] = own_curvature[:, :k, k] = (lost := doubt * slope) @ z
            own_curvature[:, k, k] = dot(ordinary, bend) - dot(lost, slope)
        curvature = ordinary * count.curvature - unsure * count.score
        return JointTerms(cost, ordinary * count.score, curvature, own_score, cross, own_curvature)

    def steady_terms(self, rows: Rows, eta: Array, own: Array) -> JointTerms:
        """With a curvature that stays positive far from the maximum: the expected one for whether
        a row is 0, and the observed one for its size if it is not. Only that is filled in."""
        z, k, weights = self.design(rows), self.width, rows.weights_or_ones
        count, empty = (self._ordinary(y, eta, own[:, None]) for y in (rows.y, 0 * rows.y))
        share, filled = Odds.of(own[:, :k] @ z.T), -np.expm1(empty.log_chance)
        odds, positive = np.exp(empty.log_chance) / filled, (rows.y > 0) * weights
        zero = share.chance + share.complement * odds * filled
        binary = weights * share.complement * filled / np.maximum(zero, 1e-100)

        def of_count(seen: Array, at_zero: Array, scores: Array) -> Array:
            truncated = seen + odds * (at_zero - (1 + odds) * scores)
            return positive * truncated + binary * odds**2 * scores

        members, size = own.shape
        cross, own_curvature = np.empty((members, size, len(rows))), np.empty((members, size, size))
        with_zeta = binary * share.chance * odds
        cross[:, :k] = (with_zeta * empty.score)[:, None] * z.T
        own_curvature[:, :k, :k] = weighted_gram(z, binary * share.chance**2)
        if size > k:
            assert count.in_theta is not None and empty.in_theta is not None
            (_, mixed, bend), (slope, mixed_at_zero, bend_at_zero) = count.in_theta, empty.in_theta
            cross[:, k] = of_count(mixed, mixed_at_zero, slope * empty.score)
            own_curvature[:, k, :k] = own_curvature[:, :k, k] = (with_zeta * slope) @ z
            own_curvature[:, k, k] = of_count(bend, bend_at_zero, slope**2).sum(axis=-1)
        curvature = of_count(count.curvature, empty.curvature, empty.score**2)
        return JointTerms(0 * eta, 0 * eta, curvature, 0 * cross, cross, own_curvature)

    def held_out_loss(
        self, rows: Rows, eta: Array, auxiliary: Array, scale: Array | None = None
    ) -> Array:
        """Measured, like Poisson's deviance, from Poisson counts whose means are the responses."""
        log_chance = self._ordinary(rows.y, eta, auxiliary).log_chance
        return 2 * _mixed(rows.y == 0, self.log_odds(rows, auxiliary), log_chance)[0]

    def start(self, rows: RowSource) -> tuple[Array, Array]:
        def of_block(block: Rows) -> tuple:
            weights = block.weights_or_ones
            return dot(log_counts(block), weights), dot(block.y > 0, weights), weights.sum(axis=-1)

        logs, positive, total = rows.reduce_parts(of_block, add_each)
        share = FIRST_SHARE * ratio(total - positive, total) + 1e-3
        own = np.zeros((*np.shape(share), len(self.own_names)))
        own[..., 0] = np.log(share / (1 - share))
        return ratio(logs, positive), own

    def margins(self, rows: Rows, eta: Array, own: Array) -> Array:
        """As for Poisson counts. The zeros' own separation does not harm the other estimates."""
        return np.stack([eta * (rows.y > 0), -eta])


def log_counts(rows: Rows) -> Array:
    """Less the offset; and 0 for a zero."""
    logs = np.log(np.maximum(rows.y, 1))
    return logs if rows.offset is None else logs - rows.offset * (rows.y > 0)


def _mixed(zero: Array, zeta: Array, log_chance: Array) -> tuple[Array, Odds, Odds]:
    """Minus each row's log-likelihood, and the odds of an extra zero before and after seeing 0."""
    before, after = Odds.of(zeta), Odds.of(zeta - log_chance)
    either = np.where(zero, np.maximum(zeta, log_chance) + after.surplus, log_chance)
    return np.maximum(zeta, 0) - either + before.surplus, before, after
