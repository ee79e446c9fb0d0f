"""What a report found: its analyses, and an opening for a reader who may read nothing else.

A link is not a cause, so nothing here raises or lowers anything.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from shrinkreg.analysis.comparison import compare
from shrinkreg.analysis.diagnosis import diagnose
from shrinkreg.data.expressions import variables
from shrinkreg.errors import ShrinkregError, listing
from shrinkreg.explain.selection import headline
from shrinkreg.explain.wording import confidence, digits_to_show, number, percent, significant
from shrinkreg.model.result import Fit
from shrinkreg.notice import Notice
from shrinkreg.render.document import Block, Notes
from shrinkreg.render.plots.fits import of_interest
from shrinkreg.render.summaries.fits import about_signs, deviations, estimates, indicators

T = TypeVar("T")
MOST_EFFECTS = 4  # effects that get a sentence each
LARGEST_RATIO = 1e12  # a larger one, as under separation, is told on the scale of the link
ROUNDING = 1e-12  # of the largest effect: in an exact fit, less than this only seems clear


class Analyses:
    """An analysis that was refused is the reason why, and the rest of the report goes on."""

    def __init__(self, fit: Fit, intervals: dict[str, Any]) -> None:
        self.fit = fit
        self.table = estimates(fit, **intervals)
        self.diagnosis = _tried(diagnose, fit)
        self.comparison = _tried(compare, fit)

    @property
    def notices(self) -> list[Notice]:
        """What the fit and its diagnosis found, without the notes on reading the data."""
        found = [notice for notice in self.fit.notices if notice not in self.fit.design.notices]
        if not isinstance(self.diagnosis, str):
            found += [self.diagnosis.verdict, *self.diagnosis.findings]
        return found


def _tried(analyse: Callable[[Fit], T], fit: Fit) -> T | str:
    try:
        result = analyse(fit)
        _ = result.headline  # type: ignore[attr-defined]  # results are lazy: this does the work
    except ShrinkregError as error:
        return str(error)
    return result


def of(analyses: Analyses) -> Iterator[Block]:
    fit, diagnosis, asked = analyses.fit, analyses.diagnosis, analyses.table.attrs
    table = fit.table(asked["level"])  # no other intervals hold their level whatever β is
    slopes = table.loc[of_interest(fit)]
    clear = _clear(fit, slopes)
    yield " ".join(_verdict(fit, slopes, clear))
    level = confidence(table.attrs["level"])
    told = clear.iloc[:MOST_EFFECTS]
    yield Notes([_effect(fit, row, level) for row in told.itertuples()], title="")
    if asked["method"] != "default":
        yield f"This rests on the default intervals. The table has {asked['method']} ones."
    if not isinstance(diagnosis, str):
        joint = [each.text for each in diagnosis.findings if each.topic == "combinations"]
        known = diagnosis.combinations
        instead = clear.empty and (known.estimate.abs() > 2 * known.se).any()
        yield " ".join([diagnosis.headline, *(joint if instead else ())])
    yield " ".join(filter(None, [_shrinkage(fit), about_signs(fit, slopes)]))


def _clear(fit: Fit, slopes: pd.DataFrame) -> pd.DataFrame:
    """The slopes whose intervals leave out zero, the largest per standard deviation first."""
    sizes = (slopes.coef * deviations(fit)[slopes.index]).abs()
    exact = fit.statistics.get("R²", 0) > 1 - ROUNDING
    estimated = (slopes.lower < slopes.upper) | exact  # and not fixed by a restriction
    signed = estimated & ((slopes.lower > 0) | (slopes.upper < 0))
    kept = sizes[signed & (sizes > ROUNDING * sizes.max())]
    return slopes.loc[kept.sort_values(ascending=False, kind="stable").index]


def _verdict(fit: Fit, slopes: pd.DataFrame, clear: pd.DataFrame) -> Iterator[str]:
    response, total = f"'{fit.design.response}'", len(slopes)
    controls = listing(fit.method.controls, most=4)
    if not total and controls:
        yield f"Every predictor of {response} is a control, so there is no finding to report."
        return
    if not total:
        yield f"The model has no predictors, so it estimates only the level of {response}."
        return
    others = ", with the others held fixed" if total > 1 else ""
    adjusted = f"{' and' if others else ','} after adjusting for {controls}" if controls else ""
    judged = slopes.dropna(subset=["lower", "upper"])
    if unjudged := list(slopes.index.difference(judged.index, sort=False)):
        has, its = ("has", "its link") if len(unjudged) == 1 else ("have", "their links")
        named = listing(unjudged, most=4)
        yield f"{named} {has} no interval, so {its} to {response} cannot be judged."
    if len(judged):
        subject = _subject(fit, judged, len(clear), "other " if unjudged else "")
        yield f"{subject} clearly linked to {response}{others}{adjusted}."
    risk = 1 - slopes.attrs["level"]
    by_chance = len(judged) * risk
    doubtful = ~(clear.p_value * len(judged) < risk)  # those that Bonferroni would not pass
    if doubtful.any() and by_chance >= max(0.5, len(clear) / 4):
        yield f"Among so many, about {max(round(by_chance), 1)} could seem so by chance."
    their_own = fit.method.intercept != "none" and not controls  # else R² is not theirs alone
    if "R²" in fit.statistics and their_own and 1 < total < fit.n / 2:
        share = max(fit.statistics["R²"], 0)
        most = "over 99.9%" if share > 0.999 else percent(share)
        they = "Yet together they" if clear.empty and share > 0.3 else f"Together the {total:,}"
        yield f"{they} account for {most} of its variation."
    if guessed := [name for name in slopes.attrs["posterior"] if name in slopes.index]:
        which = "here" if len(guessed) == total else f"for {listing(guessed, most=4)}"
        yield f"The unshrunk fit has no intervals {which}, so they rest on a prior."
        if not set(guessed) <= set(clear.index):
            yield "Those are cautious, and can take in zero even where a link is strong."
    if len(clear) > MOST_EFFECTS:
        yield "The strongest links are these."


def _subject(fit: Fit, slopes: pd.DataFrame, clear: int, other: str) -> str:
    """Such as "3 of the 6 predictors are"."""
    total = len(slopes)
    names, terms = fit.design.names, fit.design.terms.values()
    several = any(len(columns) > 1 and names[columns[0]] in slopes.index for columns in terms)
    nouns = other + ("terms" if several else "predictors")
    if total == 1:
        return f"'{slopes.index[0]}' is{'' if clear else ' not'}"
    if not clear:
        return f"No single one of the {total:,} {nouns} is"
    if clear == total:
        return f"Both {nouns} are" if total == 2 else f"All {total:,} {nouns} are"
    return f"{clear:,} of the {total:,} {nouns} {'is' if clear == 1 else 'are'}"


def _shrinkage(fit: Fit) -> str:
    problem = fit.solution.problem
    if not fit.method.estimator.shrinks or not problem.alpha.any():
        return ""
    if fit.method.estimator.selects:
        kept = headline(fit.design, fit.method.estimator, fit.solution)
        return f"{kept} Whether a link is clear is judged with every term in, and before shrinkage."
    moved = np.abs(fit.solution.shrunk.alpha - problem.alpha)  # in each canonical direction
    if fit.base_se.notna().all() and (moved <= 0.05 * np.abs(problem.alpha)).all():
        return "Shrinkage changes the coefficients very little here."
    return "The estimates are shrunk, which accepts some bias in return for less noise."


def _effect(fit: Fit, row: Any, level: str) -> str:
    """One slope in words. `row` is from the fit's table, and `level` is its interval's."""
    step, cause = _change(fit, row.Index)
    values = step * np.array([row.coef, row.lower, row.upper, row.base_coef])
    if not cause:
        size, low, high, unshrunk = _figures(values)
        claim = f"The term '{row.Index}' is one part of an effect. Its coefficient is {size}"
    elif (ratio := fit.base.ratio) and not (np.abs(values) > np.log(LARGEST_RATIO)).any():
        size, low, high, unshrunk = _figures(np.exp(values), no_effect=1)
        claim = f"{cause} goes with {size} times the {_quantity(fit, ratio)}"
    else:
        size, *limits, unshrunk = _figures(values * np.sign(row.coef))
        low, high = limits if row.coef > 0 else limits[::-1]
        outcome = fit.base.link.scale(f"'{fit.design.response}'")
        claim = f"{cause} goes with {outcome} {'higher' if row.coef > 0 else 'lower'} by {size}"
    moved = abs(row.base_coef - row.coef) > 0.05 * abs(row.coef)
    before = f"; {unshrunk} without shrinkage" if moved else ""
    return f"{claim} ({level} interval {low} to {high}{before})."


def _change(fit: Fit, name: str) -> tuple[float, str]:
    """The change in a column to speak of, with its words; none if it cannot change alone."""
    recipe = fit.design.recipe
    sources = [{v for atom in term for v in variables(atom)} for term in recipe.terms]
    uses = Counter(source for each in sources for source in each)
    for (atom, *others), own in zip(recipe.terms, sources, strict=True):
        if others or any(uses[source] > 1 for source in own):  # an interaction, or x beside x²
            continue
        if atom in recipe.levels:
            (factor,), (baseline, *levels) = own, recipe.levels[atom]
            for each in levels if recipe.intercept else ():
                if name == f"{factor}[{each}]":
                    return 1.0, f"Having '{each}' for '{factor}', rather than '{baseline}',"
        elif name == recipe.labels.get(atom, atom):
            spread = deviations(fit)[name]
            usual = 0.2 <= spread < 20 or not spread or indicators(fit)[name]
            step = 1.0 if usual else 10 ** np.floor(np.log10(2 * spread) - 0.5)
            return step, f"A rise of {number(step, 4)} in '{name}'"
    return 1.0, ""


def _quantity(fit: Fit, ratio: str) -> str:
    """What exp(coefficient) multiplies."""
    response, levels, distribution = fit.design.response, fit.design.levels, fit.base.distribution
    noun = ratio.removesuffix(" ratio")
    if fit.base.censored:
        return noun
    if distribution.support.ranked:
        return f"odds of a higher '{response}'"
    if fit.base.censored:
        return noun
    if levels:
        return f"{noun} that '{response}' is '{levels[1]}'"
    if noun == distribution.mean_name and not distribution.support.binary:
        return f"expected '{response}'"
    return f"{noun} of '{response}'"


def _figures(values: np.ndarray, no_effect: float = 0) -> list[str]:
    """With the digits to tell an estimate's limits from each other, and a ratio from 1."""
    estimate, lower, upper, _ = values
    gap = abs(upper - lower)
    if no_effect:
        gap = min(gap, np.abs(values[:3] - no_effect).min())
    digits = digits_to_show([estimate], gap, least=3)
    return [significant(float(value), digits) for value in values]
