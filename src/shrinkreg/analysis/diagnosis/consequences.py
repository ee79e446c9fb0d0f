"""What collinearity does to the coefficients, in plain words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shrinkreg.analysis.diagnosis.collinearity import Collinearity
from shrinkreg.analysis.diagnosis.combinations import Combination
from shrinkreg.core.arrays import Array
from shrinkreg.errors import listing
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF
from shrinkreg.explain.wording import columns_named, joined, linear, number, span
from shrinkreg.inference.normal import critical

MOST_SHOWN = 4  # equations or combinations in one sentence
MOST_TERMS = 8
MOST_NAMED = 6


def inflation(vif: Array) -> str:
    return span(np.sqrt(vif.min()), np.sqrt(vif.max()))


def harm(c: Collinearity) -> Iterator[str]:
    vif = c.columns.vif
    if (aliased := np.flatnonzero(np.isinf(vif))).size:
        spare, extra = [e.column for e in c.dependencies if e.exact], len(vif) - c.columns.problem.p
        yield (
            f"The coefficients of {columns_named(c.names_at(aliased))} are not determined. Remove "
            f"{listing(spare) if len(spare) == extra else f'{extra:,} of them'}, or let shrinkage "
            "share the effect out."
        )
    high = np.flatnonzero(np.isfinite(vif) & (vif >= HIGH_VIF))
    high = high[np.argsort(-vif[high], kind="stable")]
    if high.size:
        shown = high if len(high) <= MOST_NAMED else high[:2]
        each = [f"{number(np.sqrt(vif[j]), 2)}-fold for '{c.names[j]}'" for j in shown]
        if (rest := high[len(shown) :]).size:
            each.append(f"{inflation(vif[rest])}-fold for {len(rest):,} more")
        yield f"That inflates the standard error {joined(each)}."
        yield from _signs(c, high)
    if safe := c.unharmed:
        worst = vif[vif < HIGH_VIF].max()
        size = f"VIF{'s up to' if len(safe) > 1 else ''} {number(worst, 2)}"
        if worst < MODERATE_VIF:
            yield f"It leaves {listing(safe)} alone ({size})."
        else:
            yield f"It does less harm to {listing(safe)} ({size})."
    if high.size and c.design.response is not None:
        yield "Predictions are not harmed, so long as new rows keep to the same pattern."


def _signs(c: Collinearity, high: Array) -> Iterator[str]:
    columns, problem = c.columns, c.columns.problem
    if not c.sigma > 0:
        return
    slopes, spread = columns.estimates(np.eye(columns.p)[high])
    t = critical(0.95, np.inf if problem.known_dispersion else problem.nu)
    clear = np.abs(slopes) > t * c.sigma * spread
    unsure, sure = c.names_at(high[~clear]), c.names_at(high[clear])
    if not unsure:
        yield "Even so, the data are strong enough to settle the sign of each of those slopes."
        return
    text = "Without shrinkage the data cannot settle even the sign of"
    if len(high) > MOST_NAMED:
        named = listing(unsure, MOST_NAMED)
        yield f"{text} {len(unsure):,} of those {len(high):,} slopes ({named})."
    else:
        though = f", though they do for {listing(sure)}" if sure else ""
        yield f"{text} {listing(unsure, last='or')}{though}."
    alone = columns.with_response[high]
    evident = np.abs(alone) * np.sqrt(columns.df) > t
    if flipped := c.names_at(high[~clear & evident & (slopes * alone < 0)]):
        one = len(flipped) == 1
        slope, has, its = ("slope", "has", "its") if one else ("slopes", "have", "their")
        yield (
            f"The unshrunk {slope} of {listing(flipped, MOST_NAMED)} {has} the opposite sign to "
            f"{its} plain correlation with '{c.design.response}', which may be just this noise."
        )


def combinations(c: Collinearity) -> str:
    found = c.combinations

    def value(each: Combination, lead: str = " =") -> str:
        if not c.sigma > 0:
            return ""
        error = c.sigma * each.spread
        digits = int(np.clip(2 + np.log10(max(abs(each.estimate) / error, 1)), 2, 8))
        return f"{lead} {number(each.estimate, digits)} (s.e. {number(error, 2)})"

    if len(found) > 1:
        short = [each for each in found if len(each.weights) <= MOST_TERMS][:MOST_SHOWN]
        if not short:
            return (
                f"The data do determine {len(found):,} combinations of those slopes, each too long "
                "to write here; they are in the table of combinations."
            )
        shown = "; ".join(linear(each.weights) + value(each) for each in short)
        more = f"; and {len(found) - len(short):,} more" if len(found) > len(short) else ""
        return f"The data do determine these combinations of the slopes: {shown}{more}."
    (only,) = found
    if set(only.weights.values()) == {1}:
        return (
            f"The data do determine the sum of the slopes of {columns_named(list(only.weights))}"
            f"{value(only, ', at')}: the effect of raising them together, by 1 each."
        )
    steps = [f"'{name}' by {weight:g}" for name, weight in only.weights.items()]
    if len(steps) > MOST_TERMS:
        steps[MOST_TERMS:] = ["the others in step"]
    return (
        "The data do determine the joint effect of moving the columns as they usually move: "
        f"{joined(steps)}{value(only, '. That effect is')}."
    )
