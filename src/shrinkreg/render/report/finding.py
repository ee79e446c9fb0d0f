"""The opening of a report: what was found, for a reader who may read nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.analysis.wording import capital, count
from shrinkreg.errors import listing
from shrinkreg.model.equations import INTERCEPT
from shrinkreg.render import wording
from shrinkreg.render.document import Block, Notes, brief
from shrinkreg.render.document.numbers import digits_to_show
from shrinkreg.render.scales import deviations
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
    yield _verdict(fit, slopes, clear)
    level = wording.level_of(table.attrs["level"])
    effects = [_effect(fit, row, level) for row in clear.iloc[:SPELT_OUT].itertuples()]
    yield Notes(effects, title="")
    if asked["method"] != "default":
        yield f"This rests on the default intervals. The table has {asked['method']} ones."
    if not isinstance(diagnosis, str):
        yield diagnosis.headline
    yield " ".join(filter(None, [_shrinkage(fit), about_signs(fit, table)]))


def _verdict(fit: Fit, slopes: pd.DataFrame, clear: pd.DataFrame) -> str:
    response, total = f"'{fit.design.response}'", len(slopes)
    if not total:
        return f"The model has no predictors, so it estimates only the level of {response}."
    noun = "predictor" if total == len(fit.design.terms) else "term"
    others = ", with the others held fixed" * (total > 1)
    if clear.empty:
        who = f"None of the {total:,} {noun}s is" if total > 1 else f"'{slopes.index[0]}' is not"
        verdict = f"{who} clearly linked to {response}{others}."
    else:
        who = (
            f"'{clear.index[0]}' is"
            if total == 1
            else f"{'Both' if total == 2 else f'All {total:,}'} {noun}s are"
            if len(clear) == total
            else f"{len(clear):,} of the {count(total, noun)} {'is' if len(clear) == 1 else 'are'}"
        )
        verdict = f"{who} clearly linked to {response}{others}."
    if len(clear) and (by_chance := total * (1 - slopes.attrs["level"])) >= max(
        0.5, len(clear) / 4
    ):
        verdict += f" With so many, about {max(round(by_chance), 1)} could seem so by chance."
    if total > 1 and (share := fit.statistics.get("R² unshrunk")) and fit.n > 2 * total:
        explained = min(max(fit.statistics.get("R²", share), 0), 0.999)
        verdict += (
            f" Together the {total:,} account for {explained:.{int(explained > 0.99)}%} of its "
            "variation."
        )
    if len(clear) > SPELT_OUT:
        verdict += " The strongest links are these."
    if guessed := slopes.attrs.get("posterior"):
        which = "them" if len(guessed) >= total else listing(guessed, most=4)
        verdict += f" The data cannot single out the effect of {which}: that rests on the prior."
    return verdict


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
            size, low, high, unshrunk = _figures(np.exp(values))
        change = f"{size} times the {_quantity(fit, law)}"
    before = f"; {unshrunk} without shrinkage" * (unshrunk != size and not np.isnan(row.base_coef))
    return capital(f"{cause} goes with {change} ({level} interval {low} to {high}{before}).")


def _step(fit: Fit, name: str) -> tuple[float, str]:
    """The change in a predictor to speak of: 1, unless that is far from its usual spread."""
    if name not in fit.design.terms:
        return (
            1.0,
            f"'{name}', against the reference level," if "[" in name else f"a unit of '{name}'",
        )
    spread = deviations(fit)[name]
    step = 1.0 if 0.2 <= spread < 20 or not spread else 10 ** np.floor(np.log10(2 * spread) - 0.5)
    return step, f"a rise of {brief(step)} in '{name}'"


def _quantity(fit: Fit, law: str) -> str:
    response, levels = fit.design.response, fit.design.levels
    if law != "binomial":
        return f"expected '{response}'"
    return f"odds that '{response}' is '{levels[1]}'" if levels else f"odds of '{response}'"


def _figures(values: np.ndarray) -> list[str]:
    digits = digits_to_show(values, abs(values[2] - values[1]), least=3)
    return [str(brief(float(value), digits)) for value in values]


def _shrinkage(fit: Fit) -> str:
    directions = int(fit.solution.problem.p)
    if not wording.is_shrunk(fit) or not directions:
        return ""
    if np.abs(fit.solution.tuned.factors[:directions] - 1).max() < 0.05:
        return "Shrinkage changes little here: the data determine the coefficients well."
    return (
        "The estimates are shrunk, which accepts some bias in return for less noise. The "
        f"{count(directions, 'slope')} now {'use' if directions > 1 else 'uses'} {fit.df:.1f} "
        "effective degrees of freedom."
    )
