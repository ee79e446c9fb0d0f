"""The opening of a report: what was found, for a reader who may read nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.errors import listing
from shrinkreg.explain.wording import confidence, percent
from shrinkreg.render.about_fit import deviations
from shrinkreg.render.document import Block, Notes
from shrinkreg.render.report.effects import effect
from shrinkreg.render.summaries.fit import about_signs

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit
    from shrinkreg.render.report.analyses import Analyses

MOST_EFFECTS = 4  # effects that get a sentence each
ROUNDING = 1e-12  # of the largest effect: in an exact fit, less than this only seems clear


def finding(analyses: Analyses) -> Iterator[Block]:
    fit, diagnosis, asked = analyses.fit, analyses.diagnosis, analyses.table.attrs
    table = fit.table(asked["level"])  # no other intervals hold their level whatever β is
    slopes = table.loc[list(fit.design.names)]
    clear = _clear(fit, slopes)
    yield " ".join(_verdict(fit, slopes, clear))
    level = confidence(table.attrs["level"])
    told = clear.iloc[:MOST_EFFECTS]
    yield Notes([effect(fit, row, level) for row in told.itertuples()], title="")
    if asked["method"] != "default":
        yield f"This rests on the default intervals. The table has {asked['method']} ones."
    if not isinstance(diagnosis, str):
        joint = [each.text for each in diagnosis.findings if each.topic == "combinations"]
        yield " ".join([diagnosis.headline, *joint[:1]]) if clear.empty else diagnosis.headline
    yield " ".join(filter(None, [_shrinkage(fit, told), about_signs(fit, table)]))


def _clear(fit: Fit, slopes: pd.DataFrame) -> pd.DataFrame:
    """The slopes whose intervals leave out zero, the largest per standard deviation first."""
    sizes = (slopes.coef * deviations(fit)).abs()
    exact = fit.statistics.get("R²", 0) > 1 - ROUNDING
    estimated = (slopes.lower < slopes.upper) | exact  # and not fixed by a restriction
    signed = estimated & ((slopes.lower > 0) | (slopes.upper < 0))
    kept = sizes[signed & (sizes > ROUNDING * sizes.max())]
    return slopes.loc[kept.sort_values(ascending=False, kind="stable").index]


def _verdict(fit: Fit, slopes: pd.DataFrame, clear: pd.DataFrame) -> Iterator[str]:
    response, total = f"'{fit.design.response}'", len(slopes)
    if not total:
        yield f"The model has no predictors, so it estimates only the level of {response}."
        return
    others = ", with the others held fixed" if total > 1 else ""
    yield f"{_subject(fit, slopes, len(clear))} clearly linked to {response}{others}."
    risk = 1 - slopes.attrs["level"]
    doubtful = (~(clear.p_value < risk / total)).sum()  # those that Bonferroni would not pass
    if doubtful and total * risk >= max(0.5, len(clear) / 4):
        yield f"Among so many, about {max(round(total * risk), 1)} could seem so by chance."
    if "R²" in fit.statistics and fit.method.intercept != "none" and 1 < total < fit.n / 2:
        share = max(fit.statistics["R²"], 0)
        most = "over 99.9%" if share > 0.999 else percent(share)
        they = "Yet together they" if clear.empty and share > 0.3 else f"Together the {total:,}"
        yield f"{they} account for {most} of its variation."
    if guessed := [name for name in slopes.attrs["posterior"] if name in slopes.index]:
        which = "here" if len(guessed) == total else f"for {listing(guessed, most=4)}"
        yield f"The unshrunk fit has no intervals {which}, so they rest on a prior."
    if len(clear) > MOST_EFFECTS:
        yield "The strongest links are these."


def _subject(fit: Fit, slopes: pd.DataFrame, clear: int) -> str:
    """Such as "3 of the 6 predictors are"."""
    total = len(slopes)
    nouns = "predictors" if total == len(fit.design.terms) else "terms"
    if total == 1:
        return f"'{slopes.index[0]}' is{'' if clear else ' not'}"
    if not clear:
        return f"No single one of the {total:,} {nouns} is"
    if clear == total:
        return f"Both {nouns} are" if total == 2 else f"All {total:,} {nouns} are"
    return f"{clear:,} of the {total:,} {nouns} {'is' if clear == 1 else 'are'}"


def _shrinkage(fit: Fit, told: pd.DataFrame) -> str:
    problem = fit.solution.problem
    if not fit.method.estimator.shrinks or not problem.alpha.any():
        return ""
    moved = np.abs(fit.solution.shrunk.alpha - problem.alpha)  # in each canonical direction
    if fit.base_se.notna().all() and (moved <= 0.05 * np.abs(problem.alpha)).all():
        return "Shrinkage changes the coefficients very little here."
    sentence = "The estimates are shrunk, which accepts some bias in return for less noise."
    if ((told.coef == told.lower) | (told.coef == told.upper)).any():
        sentence += " An interval that ends at its estimate was stretched to reach it."
    return sentence
