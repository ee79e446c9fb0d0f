"""What a zero-inflated fit predicts of new rows."""

from __future__ import annotations

import numpy as np

from shrinkreg.bases.distribution import predictive_counts
from shrinkreg.bases.inflated import counts
from shrinkreg.bases.inflated.mixture import Mixture, Odds
from shrinkreg.bases.query import Query
from shrinkreg.core.arrays import Array
from shrinkreg.errors import DataError, SpecificationError

# The chance of a zero of either kind, and of an extra one; and the mean without the extra zeros.
SCALES = ("any_zero", "extra_zero", "count")


class Predictions:
    def __init__(self, mixture: Mixture, query: Query) -> None:
        if not query.rows.extra.keys() >= set(mixture.columns):
            raise DataError("The saved fit is damaged: its formula lacks a column of the zeros.")
        self.mixture, self.query = mixture, query
        self.missing = 0 * query.eta  # NaN in an incomplete row
        self.zeta = mixture.log_odds(query.rows, query.auxiliary) + self.missing
        self.share, self.count = Odds.of(self.zeta), counts.exp(query.eta)

    @np.errstate(invalid="ignore")  # of an incomplete row
    def columns(self) -> dict[str, Array]:
        scale, interval = self.query.scale, self.query.interval
        if interval == "prediction" and scale != "response":
            raise SpecificationError(
                f'A prediction interval is for a new count. For scale="{scale}", use '
                'interval="confidence".'
            )
        value, limits = {
            "response": (self.share.complement * self.count, self._of_mean),
            "any_zero": (self._any_zero, self._of_any_zero),
            "extra_zero": (self.share.chance, self._of_share),
            "count": (self.count, self._of_count),
        }[scale]
        if interval is None:
            return {"prediction": value}
        found = self._of_new_count() if interval == "prediction" else limits()
        lower, upper = found + self.missing
        return {"prediction": value, "lower": lower, "upper": upper}

    def _about(
        self,
        value: Array,
        by_eta: Array | float,
        by_zeta: Array | float,
        by_last: Array | float = 0.0,
    ) -> Array:
        """(2, n) limits for a quantity with these slopes; the last is in the last coefficient. They
        are given, since no one step suits a difference in columns of any size."""
        query = self.query

        def linear(eta: Array, auxiliary: Array) -> Array:
            zeta = self.mixture.log_odds(query.rows, auxiliary - query.auxiliary)
            last = (auxiliary - query.auxiliary)[..., -1]
            return by_eta * (eta - query.eta) + by_zeta * zeta + by_last * last

        return value + np.array(query.limits(linear))

    def _of_count(self) -> Array:
        return counts.exp(self._about(self.query.eta, 1.0, 0.0))

    def _of_share(self) -> Array:
        """Where its log odds are infinite, the data give it no narrower limits than 0 and 1."""
        limits = Odds.of(self._about(self.zeta, 0.0, 1.0)).chance
        return np.where(np.isnan(limits), np.c_[[0.0, 1.0]], limits)

    def _of_mean(self) -> Array:
        log_mean = self.query.eta + np.log(self.share.complement)
        lower, upper = counts.exp(self._about(log_mean, 1.0, -self.share.chance))
        most = self._of_count()[1]  # which is the mean without extra zeros
        return np.array([np.fmax(lower, 0 * most), np.fmin(upper, most)])

    @property
    def _log_zero(self) -> Array:
        return self.mixture.log_zero(self.query.eta, self.query.auxiliary)

    @property
    def _any_zero(self) -> Array:
        return self.share.chance + self.share.complement * np.exp(self._log_zero)

    def _of_any_zero(self) -> Array:
        """Found for its log odds."""
        log_zero, chance = self._log_zero, np.maximum(self._any_zero, 1e-300)
        positive = -np.expm1(log_zero)
        log_odds = np.log(chance) - np.log(self.share.complement) - np.log(positive)
        by_eta = -self.count / (1 + self.mixture.excess(self.query.auxiliary) * self.count)
        by_log_theta = (log_zero - by_eta) * (self.mixture.theta is None)
        gain = np.exp(log_zero) / positive / chance  # the slope in `log_zero`
        slopes = gain * by_eta, self.share.chance / chance, gain * by_log_theta
        limits = Odds.of(self._about(log_odds, *slopes)).chance
        return np.where(np.isnan(limits), np.c_[[0.0, 1.0]], limits)

    def _of_new_count(self) -> Array:
        """The count's uncertain mean widens its distribution, as without extra zeros."""
        from scipy.special import ndtri

        outside, (low, high) = (1 - self.query.level) / 2, np.log(self._of_count())
        doubt = np.maximum((high - low) / (-2 * ndtri(outside)), 1e-6) ** 2
        excess = self.mixture.excess(self.query.auxiliary) + self.query.record.get("excess", 0)
        law = predictive_counts(np.exp((low + high) / 2), doubt, excess)
        above = outside / self.share.complement  # the tails that are left for the count itself
        below = above - self.share.chance / self.share.complement
        lower = np.where(below > 0, law.ppf(below.clip(1e-300, 0.5)), 0)
        upper = np.where(above < 1, law.isf(above.clip(0, 1 - 1e-12)), 0)
        return np.array([lower, np.maximum(upper, np.floor(self._of_mean()[1]) * (above < 1))])
