"""Whether the hazard ratios stay the same over time (Grambsch and Therneau 1994)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.result import Listing
from shrinkreg.bases.survival.curves import kaplan_meier
from shrinkreg.bases.survival.risk_sets import SAME_TIME
from shrinkreg.bases.survival.surface import CoxSurface
from shrinkreg.core.arrays import Array, column_norms, ratio
from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note

NEGLIGIBLE = 1e-9  # of the information: less is rounding
LEVEL = 0.05  # of false alarms, in all the tests together
MOST_LISTED = 12  # terms, besides the test of them all


class Drift(NamedTuple):
    """Score tests of letting each term's coefficients drift with time, and then all of them."""

    terms: list[str]
    statistics: Array
    df: Array
    p: Array

    @staticmethod
    def of(
        surface: CoxSurface, theta: Array, terms: Mapping[str, Sequence[int]], inflation: float
    ) -> Drift | None:
        """Time is measured by the share who have had the event, so a few late ones do not decide.
        None if the events are too few or too tied to show any drift."""
        from scipy.special import chdtrc

        rows, columns, sets = surface.rows.in_memory(""), surface.columns[:, 1:], surface.sets
        times, survival = kaplan_meier(replace(rows, weights=None))
        clock = 1 - np.r_[1, survival][times.searchsorted(rows.y * (1 - SAME_TIME))]
        hazards, by_term = surface.hazards(theta), sets.of_terms(clock[None])
        expected = hazards.relative * sets.so_far(hazards.steps * by_term)
        score = (sets.events * clock - sets.weights * expected)[0] @ columns
        plain, crossed, timed = (hazards.information(columns, by_term**k)[0] for k in range(3))
        explained = crossed @ np.linalg.pinv(plain, NEGLIGIBLE, hermitian=True)
        variance, totals = timed - explained @ crossed, None
        if (groups := rows.extra.get("groups")) is not None:  # whose rows may repeat one another
            late, any_time = (hazards.timed_residuals(columns, by_term**k)[:, 0] for k in (1, 0))
            residuals = (late - explained @ any_time) * sets.weights
            totals = np.array([np.bincount(groups, each) for each in residuals])
        slopes = surface.basis.inverse[1:, 1:]
        slopes = ratio(slopes, column_norms(slopes))

        def test(own: Sequence[int]) -> tuple[float, int]:
            axes, sizes, _ = np.linalg.svd(slopes[:, own], full_matrices=False)
            axes = axes[:, sizes > NEGLIGIBLE]
            values, vectors = np.linalg.eigh(axes.T @ variance @ axes)
            kept = values > NEGLIGIBLE * plain.max(initial=0)
            unit, df = axes @ vectors[:, kept] / np.sqrt(values[kept]), kept.sum()
            excess = 0 if totals is None else np.sum((unit.T @ totals) ** 2) / max(df, 1)
            return np.sum((score @ unit) ** 2) / max(inflation, excess), df

        every = {name: own for name, own in terms.items() if own}
        if len(every) > 1:
            every["all terms"] = [j for own in terms.values() for j in own]
        tests = {name: found for name, own in every.items() if (found := test(own))[1]}
        if not tests:
            return None
        statistics, df = map(np.array, zip(*tests.values(), strict=True))
        return Drift(list(tests), statistics, df, chdtrc(df, statistics))

    def listing(self) -> Listing:
        shown = np.r_[np.sort(self.p[:-1].argsort()[:MOST_LISTED]), -1]
        label = "score tests on the unshrunk fit. A small p says that an effect changes over time"
        label += f". These are the {MOST_LISTED} clearest" if len(shown) < len(self.terms) else ""
        columns = {"χ²": self.statistics[shown], "df": self.df[shown], "p_value": self.p[shown]}
        return Listing("Proportional hazards", label, [self.terms[j] for j in shown], columns)

    def notes(self) -> Iterator[Notice]:
        """Half the level goes to the test of them all, and the terms share the other half."""
        count = max(len(self.terms) - 1, 1)
        each = [j for j in self.p[:count].argsort() if self.p[j] < LEVEL / 2 / count]
        if each or self.p[-1] < LEVEL / 2:
            which = listing((self.terms[j] for j in each), most=4) or "the terms together"
            yield note(
                "not_proportional",
                f"The hazards are not proportional in {which}. A ratio that changes over time is "
                "given as its average, and the survival curves may be off. Consider a fit for "
                "each group, or a shorter follow-up.",
            )
