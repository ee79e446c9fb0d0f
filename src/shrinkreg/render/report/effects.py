"""One slope in words. A link is not a cause, so nothing here raises or lowers anything."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.data.expressions import variables
from shrinkreg.explain.wording import digits_to_show, number, significant
from shrinkreg.render.about_fit import deviations, indicators

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit


def effect(fit: Fit, row: Any, level: str) -> str:
    """`row` is one of the fit's table, and `level` is its interval's, in words."""
    step, cause = _change(fit, row.Index)
    values = step * np.array([row.coef, row.lower, row.upper, row.base_coef])
    if not cause:
        size, low, high, unshrunk = _figures(values)
        claim = f"The term '{row.Index}' is one part of an effect. Its coefficient is {size}"
    elif ratio := fit.base.ratio:
        with np.errstate(over="ignore"):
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
