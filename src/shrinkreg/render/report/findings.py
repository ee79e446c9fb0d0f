"""The few drivers that matter most, each in a sentence or two."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shrinkreg.analysis.drivers import Driver, Effect
from shrinkreg.core.rows import Rows
from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import capital, joined
from shrinkreg.render.report.analyses import Analyses, Ranked
from shrinkreg.render.report.language import cause, condition, ends, is_shrunk, outcome, response
from shrinkreg.render.report.opening import skill
from shrinkreg.render.summaries.spectrum import spectrum

MOST_TOLD = 4  # drivers that get a sentence each
MOST_NAMED = 6
NOTABLE = 0.5  # of the largest share


def lead(analyses: Analyses) -> str:
    """What the list of findings is, or why there is none."""
    fit, ranked, name = analyses.fit, analyses.ranked, response(analyses.fit)
    controls = listing(analyses.controls, most=4)
    if not ranked and controls:
        return f"Every predictor of {name} is a control, so there is no finding to report."
    if not ranked:
        return f"The model has no predictors, so it estimates only the level of {name}."
    if analyses.is_wide:
        return (
            f"{capital(counted(fit.n, 'row'))} are too few to tell the effects of "
            f"{counted(len(fit.design.names), 'column')} apart, so none is known by itself."
        )
    held = ["the other predictors"] * (len(ranked) > 1) + ["the controls"] * bool(controls)
    proviso = f" Each effect is with {joined(held)} held fixed." if held else ""
    if not (count := len(_leading(analyses))):
        if all(each.clear is None for each in ranked):
            return f"No link to {name} can be judged, for want of intervals."
        subject = "No predictor is" if ranked[1:] else f"{_names(ranked)} is not"
        return f"{subject} clearly linked to {name}{', with the rest held fixed' * bool(held)}."
    if _by_chance(analyses) and skill(analyses) in ("none", "unsure"):
        these = "these as leads" if count > 1 else "this as a lead"
        return f"Take {these} to follow up, and no more.{proviso}"
    if len(ranked) == 1:
        return f"This is what the model says of {name}.{proviso}"
    return f"{'These matter' if count > 1 else 'This matters'} most for {name}.{proviso}"


def told(analyses: Analyses) -> dict[str, str]:
    found = {}
    for driver, clear, p_value, _ in _leading(analyses):
        found[driver.name] = " ".join(_sentences(analyses, driver))
        shown_clear = any(effect.size.is_clear for effect in analyses.effects(driver))
        if not (clear or shown_clear or np.isnan(p_value)):  # under separation there is no test
            subject = "The group" if driver.members else "It"
            found[driver.name] += (
                f" {subject} explains much in these rows, but what it adds to the other "
                "predictors could be chance."
            )
    return found


def remarks(analyses: Analyses) -> Iterator[str]:
    """On the drivers that are not told, and on how to read those that are."""
    fit, ranked, leading = analyses.fit, analyses.ranked, _leading(analyses)
    if analyses.is_wide:
        if len(spectrum(fit)):
            yield "They form a spectrum, whose coefficients are drawn below as a curve."
        elif ranked:
            yield f"The predictions lean most on {_names(ranked[:MOST_TOLD])}."
        return
    rest = [each for each in ranked if each not in leading]
    if clear := [each for each in rest if each.clear]:
        yield f"Also clearly linked, but less important: {_names(clear)}."
    if leading and (unclear := [each for each in rest if each.clear is False]):
        yield f"No clear link: {_names(unclear)}."
    if (unjudged := [each for each in rest if each.clear is None]) and unjudged != ranked:
        yield f"The data give no interval for {_names(unjudged)}."
    if count := _by_chance(analyses):
        yield f"Among so many predictors, about {count:,} could seem linked by chance."
    if not leading:
        return
    guessed = {*fit.table(analyses.level).attrs["posterior"]}
    alone = (each for each in leading if each.driver.kind == "slope")
    if on_prior := [x for x in alone if fit.design.names[x.driver.columns[0] - 1] in guessed]:
        yield f"The data alone give no interval for {_names(on_prior)}, so that rests on a prior."
    if any(is_shrunk(effect) for each in leading for effect in analyses.effects(each.driver)):
        yield "Shrinkage steadies the estimates, at the cost of some bias."
    if zeros := fit.design.recipe.zeros.predictors:
        yield (
            f"The chance of an extra zero is predicted from {listing(zeros, MOST_NAMED)}. That "
            "part of the model counts in neither these findings nor the chart of importance."
        )
    if fit.base.censored:
        yield "The hazard is the risk of the event at any moment, for those who have not had it."
    yield "A link need not be a cause."


def _leading(analyses: Analyses) -> list[Ranked]:
    """The clear ones. In a model that predicts, so are those with a large share of the credit:
    correlated predictors can all matter while none is clear."""
    ranked = [] if analyses.is_wide else analyses.ranked
    least = np.inf
    if ranked and skill(analyses) in ("moderate", "good"):
        least = NOTABLE * ranked[0].share
    return [each for each in ranked if each.clear or each.share >= least][:MOST_TOLD]


def _by_chance(analyses: Analyses) -> int:
    """How many could seem clear by chance, if that is a real share of those that do."""
    judged = [each for each in analyses.ranked if each.clear is not None]
    clear, risk = [each for each in judged if each.clear], 1 - analyses.level
    doubtful = any(each.p_value * len(judged) >= risk for each in clear)  # to Bonferroni
    expected = len(judged) * risk
    return max(round(expected), 1) if doubtful and expected >= max(0.5, len(clear) / 4) else 0


def _names(ranked: list[Ranked]) -> str:
    drivers = [each.driver for each in ranked]
    names = [
        f"'{x.members[0].name}' with its group" if x.members else f"'{x.name}'" for x in drivers
    ]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1:,} more"]
    return joined(names)


def _sentences(analyses: Analyses, driver: Driver) -> Iterator[str]:
    if driver.kind == "group":
        yield from _of_group(analyses, driver)
        return
    effects = analyses.effects(driver)
    if driver.kind == "product":
        yield from _of_product(analyses, driver, effects)
    elif not effects and not isinstance(analyses.fit.design.rows, Rows):
        yield "To put a figure on its effect, the rows must be loaded into memory."
    elif not effects:
        yield "No one figure describes its effect, so see its terms under Coefficients."
    else:
        yield from _of_variable(analyses, driver, effects[0])


def _of_variable(analyses: Analyses, driver: Driver, effect: Effect) -> Iterator[str]:
    fit, change = analyses.fit, effect.change
    result, (low, high) = outcome(fit, effect, analyses.level), ends(fit, change)
    levels = len(fit.design.recipe.factors.get(driver.name, ()))
    if driver.kind == "lags":
        yield f"Summed over its lags, {cause(fit, change, lasting=True)}, {result}."
        each_lag = fit.p_values[[fit.design.names[j - 1] for j in driver.columns]]
        if effect.size.is_clear and not any(each_lag < 1 - analyses.level):
            yield "No lag is clear alone, so the data show the total and not its timing."
    elif levels > 2:
        yield (
            f"Across its {levels:,} levels{', rare ones aside,' * bool(effect.rare)} the gap is "
            f"widest where it is {high} rather than {low}: {result}."
        )
    else:
        if driver.kind == "curve":
            yield "Its effect follows a curve."
        yield f"{capital(cause(fit, change))}, {result}."
        if effect.turns:
            beyond = {"low": f"below {low}", "high": f"above {high}"}
            yield f"The curve turns back {joined([beyond[end] for end in effect.turns])}."
    if effect.varies_with:
        yield f"The model lets that vary with {listing(effect.varies_with, MOST_NAMED)}."


def _of_product(analyses: Analyses, driver: Driver, effects: list[Effect]) -> Iterator[str]:
    fit, (first, *others) = analyses.fit, driver.variables
    if not effects:
        yield f"The effect of '{first}' depends on {listing(others)}."
        return
    change, where = effects[0].change, [each.where for each in effects if each.where]
    yield f"The effect of '{change.name}' depends on '{where[0].name}'."
    cases = (
        f"{condition(fit, held)}, {outcome(fit, effect, analyses.level)}"
        for held, effect in zip(where, effects, strict=True)
    )
    yield f"{capital(cause(fit, change))}: {'; '.join(cases)}."


def _of_group(analyses: Analyses, driver: Driver) -> Iterator[str]:
    names = [each.name for each in driver.members]
    if len(columns := spectrum(analyses.fit).index.intersection(names, sort=False)) > 1:
        yield (
            f"The {len(columns):,} columns from '{columns[0]}' to '{columns[-1]}' form a spectrum, "
            "and count as one. They predict together, and no single one has a meaning by itself."
        )
        return
    subject = listing(names, MOST_NAMED) if names[2:] else "The two"
    yield f"{subject} move together, so they count as one."
    for effect in analyses.effects(driver):
        others = "the others moving as they usually do" if names[2:] else "the other in step"
        result = outcome(analyses.fit, effect, analyses.level)
        yield f"{capital(cause(analyses.fit, effect.change))}, and with {others}, {result}."
    if own := [each for each in driver.members if analyses.is_clear(each)]:
        has = "have links of their" if own[1:] else "has a link of its"
        yield f"Within the group, {listing((each.name for each in own), 4)} {has} own."
    else:
        yield "The data cannot say which of them is responsible."
    for each in (each for each in own if each.kind == "lags"):
        yield from _sentences(analyses, each)
