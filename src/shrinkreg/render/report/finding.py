"""The opening of a report: what was found, for a reader who may read nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.analysis.wording import capital
from shrinkreg.errors import listing
from shrinkreg.model.equations import INTERCEPT
from shrinkreg.render import wording
from shrinkreg.render.document import Block, Notes, brief, number
from shrinkreg.render.document.numbers import digits_to_show
from shrinkreg.render.scales import deviations, indicators
from shrinkreg.render.summaries.fit import about_signs

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit
    from shrinkreg.render.report.analyses import Analyses

SPELT_OUT = 4  # effects that get a sentence each


def finding(analyses: Analyses) -> Iterator[Block]:
    fit, diagnosis, asked = analyses.fit, analyses.diagnosis, analyses.table.attrs
    table = fit.table(asked["level"])  # no other intervals hold their level whatever β is
    slopes = table.drop(INTERCEPT, errors="ignore")
    clear = slopes[((slopes.lower > 0) | (slopes.upper < 0)) & (slopes.lower < slopes.upper)]
    sizes = (clear.coef * deviations(fit)[clear.index]).abs()
    clear = clear.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    yield " ".join(_verdict(fit, slopes, clear))
    level = wording.level_of(table.attrs["level"])
    told = clear.iloc[:SPELT_OUT]
    yield Notes([_effect(fit, row, level) for row in told.itertuples()], title="")
    if asked["method"] != "default":
        yield f"This rests on the default intervals. The table has {asked['method']} ones."
    if not isinstance(diagnosis, str):
        joint = [each.text for each in diagnosis.findings if each.topic == "combinations"]
        yield " ".join([diagnosis.headline, *joint[: int(clear.empty)]])
    yield " ".join(filter(None, [_shrinkage(fit, told), about_signs(fit, table)]))


def _verdict(fit: Fit, slopes: pd.DataFrame, clear: pd.DataFrame) -> Iterator[str]:
    response, total = f"'{fit.design.response}'", len(slopes)
    if not total:
        yield f"The model has no predictors, so it estimates only the level of {response}."
        return
    others = ", with the others held fixed" * (total > 1)
    yield f"{_who(fit, slopes, len(clear))} clearly linked to {response}{others}."
    risk = 1 - slopes.attrs["level"]
    doubtful = (~(clear.p_value < risk / total)).sum()  # those that Bonferroni would not pass
    if doubtful and total * risk >= max(0.5, len(clear) / 4):
        yield f"Among so many, about {max(round(total * risk), 1)} could seem so by chance."
    if "R²" in fit.statistics and fit.method.intercept != "none" and 1 < total < fit.n / 2:
        share = min(max(fit.statistics["R²"], 0), 0.999)
        they = "Yet together they" if clear.empty and share > 0.3 else f"Together the {total:,}"
        yield f"{they} account for {share:.{int(share > 0.99)}%} of its variation."
    if guessed := [name for name in slopes.attrs["posterior"] if name != INTERCEPT]:
        which = "here" if len(guessed) == total else f"for {listing(guessed, most=4)}"
        yield f"The unshrunk fit has no intervals {which}, so they rest on a prior."
    if len(clear) > SPELT_OUT:
        yield "The strongest links are these."


def _who(fit: Fit, slopes: pd.DataFrame, clear: int) -> str:
    total = len(slopes)
    nouns = "predictors" if total == len(fit.design.terms) else "terms"
    if total == 1:
        return f"'{slopes.index[0]}' is{'' if clear else ' not'}"
    if not clear:
        return f"No single one of the {total:,} {nouns} is"
    if clear == total:
        return f"Both {nouns} are" if total == 2 else f"All {total:,} {nouns} are"
    return f"{clear:,} of the {total:,} {nouns} {'is' if clear == 1 else 'are'}"


def _effect(fit: Fit, row: Any, level: str) -> str:
    """One slope in words. A link is not a cause, so nothing here raises or lowers anything."""
    law, response = fit.predictor.outcome.law, f"'{fit.design.response}'"
    step, cause = _step(fit, row.Index)
    values = step * np.array([row.coef, row.lower, row.upper, row.base_coef])
    if law == "normal":
        size, *limits, unshrunk = _figures(values * np.sign(row.coef))
        low, high = limits if row.coef > 0 else limits[::-1]
        change = f"{response} {'higher' if row.coef > 0 else 'lower'} by {size}"
    else:
        with np.errstate(over="ignore"):
            size, low, high, unshrunk = _figures(np.exp(values), nothing=1)
        change = f"{size} times the {_quantity(fit, law)}"
    before = f"; {unshrunk} without shrinkage" * bool(
        abs(row.base_coef - row.coef) > 0.05 * abs(row.coef)
    )
    return capital(f"{cause} goes with {change} ({level} interval {low} to {high}{before}).")


def _step(fit: Fit, name: str) -> tuple[float, str]:
    """The change in a predictor to speak of: 1, unless that is far from its usual spread."""
    factor, bracket, _ = name.partition("[")
    if bracket and ":" not in name and factor in fit.design.recipe.factors and fit.design.intercept:
        return 1.0, f"'{name}', against the reference level,"
    spread = deviations(fit)[name]
    usual = 0.2 <= spread < 20 or not spread or indicators(fit)[name]
    step = 1.0 if usual else 10 ** np.floor(np.log10(2 * spread) - 0.5)
    return step, f"a rise of {brief(step)} in '{name}'"


def _quantity(fit: Fit, law: str) -> str:
    response, levels = fit.design.response, fit.design.levels
    if law != "binomial":
        return f"expected '{response}'"
    return f"odds that '{response}' is '{levels[1]}'" if levels else f"odds of '{response}'"


def _figures(values: np.ndarray, nothing: float = 0) -> list[str]:
    """With the digits to tell an estimate's limits from each other, and from no effect."""
    gaps = np.abs([values[2] - values[1], *(values[:3] - nothing)])
    digits = digits_to_show(values[:1], gaps.min() if nothing else gaps[0], least=3)
    return [str(number(float(value), digits)) for value in values]


def _shrinkage(fit: Fit, told: pd.DataFrame) -> str:
    problem = fit.solution.problem
    if not wording.is_shrunk(fit) or not problem.alpha.any():
        return ""
    kept = fit.solution.tuned.factors[problem.lam > 0]
    if fit.determined[fit.shown].all() and np.abs(kept - 1).max() < 0.05:
        return "Shrinkage changes the coefficients very little here."
    sentence = "The estimates are shrunk, which accepts some bias in return for less noise."
    if ((told.coef == told.lower) | (told.coef == told.upper)).any():
        sentence += " An interval that ends at its estimate was stretched to reach it."
    return sentence
