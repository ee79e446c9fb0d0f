"""An effect in the model's own language: units, percentages, ratios or chances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shrinkreg.analysis.drivers import Change, Effect
from shrinkreg.core.arrays import Array
from shrinkreg.data.expressions import bare_variable, operation
from shrinkreg.errors import counted
from shrinkreg.explain.wording import confidence, digits_to_show, number, percent, significant
from shrinkreg.model.result import Fit

LOG_OF_BASE = {"log": 1.0, "log2": np.log(2), "log10": np.log(10)}
LARGEST_RATIO = 1e12  # a larger one, as under separation, is told on the scale of the link
DOUBLE = 2  # from this ratio on, a percentage is harder to take in
NOTABLE_SHRINKAGE = 0.2  # of the estimate

# The claim, and the interval's ends and the unshrunk estimate in the same terms.
Wording = tuple[str, Sequence[str]]


def cause(fit: Fit, change: Change, lasting: bool = False) -> str:
    """Such as "for each rise of 10 in 'age'"."""
    name, rise = f"'{change.name}'", "lasting rise" if lasting else "rise"
    if change.kind == "step":
        dated = change.name in fit.design.recipe.dates and change.high >= 1
        amount = counted(int(change.high), "day") if dated else number(change.high, 4)
        return f"for each {rise} of {amount} in {name}"
    if change.kind == "times":
        more = percent(change.high - 1)
        return f"for a {rise} of {more} in {name}" if lasting else f"for {more} more {name}"
    if change.kind == "presence":
        return f"with {name} rather than without"
    low, high = ends(fit, change)
    return f"where {name} is {high} rather than {low}"


def condition(fit: Fit, held: Change) -> str:
    """Such as "with 'married'"."""
    if held.kind == "presence":
        return f"{'with' if held.high else 'without'} '{held.name}'"
    return f"where '{held.name}' is {ends(fit, held)[1]}"


def ends(fit: Fit, change: Change) -> tuple[str, str]:
    dated = change.name in fit.design.recipe.dates
    return _value(change.low, dated), _value(change.high, dated)


def _value(setting: Any, dated: bool) -> str:
    if isinstance(setting, str):
        return f"'{setting}'"
    if dated:
        return str(np.datetime64(round(86400 * setting), "s")).removesuffix("T00:00:00")
    return str(int(setting)) if setting % 1 == 0 and abs(setting) < 1e4 else number(setting)


def outcome(fit: Fit, effect: Effect, level: float) -> str:
    """Such as "'wage' is 8.2% higher (95% interval 6.7% to 9.7%)"."""
    size = np.array(effect.size)
    if not np.nan_to_num(size).any():
        return "the model allows no change"
    if fit.base.read_by_effects:
        claim, (low, high, unshrunk) = _by_example(fit, size, effect.change)
    else:
        claim, (low, high, unshrunk) = _wording(fit, size)(fit, size)
    asides = [f"{confidence(level)} interval {low} to {high}"] if np.isfinite(size[1]) else []
    if is_shrunk(effect):
        asides.append(f"{unshrunk} before shrinkage")
    claim += " on average" * bool(effect.varies_with)
    claim += ", extra zeros aside" * (effect.change.name in fit.design.recipe.zeros.predictors)
    return claim + (f" ({'; '.join(asides)})" if asides else "")


def is_shrunk(effect: Effect) -> bool:
    """Whether by enough for a reader to want the unshrunk figure too."""
    estimate, *_, unshrunk = effect.size
    return abs(unshrunk - estimate) > NOTABLE_SHRINKAGE * abs(estimate)


def response(fit: Fit) -> str:
    """What the model is about, for the middle of a sentence."""
    if fit.base.censored:
        return "the time to the event"
    return f"'{(logged(fit) or [fit.design.response])[0]}'"


def logged(fit: Fit) -> tuple[str, float] | None:
    """The column whose log is the response, and the natural log of the log's base."""
    written: Any = fit.design.plan.response
    if fit.base.additive and (log := operation(written)) in LOG_OF_BASE:
        name = bare_variable(written[1])
        return (name, LOG_OF_BASE[log]) if name else None
    return None


def _wording(fit: Fit, size: Array) -> Callable[[Fit, Array], Wording]:
    if (np.abs(size) > np.log(LARGEST_RATIO)).any():
        return _in_units
    if log := logged(fit):
        return _in_percent if log[1] * size[0] < np.log(DOUBLE) else _as_ratio
    return _as_ratio if fit.base.ratio else _in_units


def _in_units(fit: Fit, size: Array) -> Wording:
    amount, *others = _with_directions(size, _figures(np.abs(size), size[2] - size[1]))
    scale = fit.base.link.scale(f"'{fit.design.response}'")
    return f"{scale} is {_direction(size[0])} by {amount}", others


def _in_percent(fit: Fit, size: Array) -> Wording:
    name, log_of_base = logged(fit) or ("", 1)
    change = 100 * np.expm1(log_of_base * size)
    figures = _figures(np.abs(change), change[2] - change[1], least=2)
    amount, *others = _with_directions(size, [f"{figure}%" for figure in figures])
    return f"'{name}' is {amount} {_direction(size[0])}", others


def _as_ratio(fit: Fit, size: Array) -> Wording:
    _, log_of_base = logged(fit) or ("", 1)
    ratios = np.exp(log_of_base * size)
    gap = np.fmin.reduce([ratios[2] - ratios[1], *np.abs(ratios[:3] - 1) * 10])
    amount, *others = _figures(ratios, gap)
    return f"{_quantity(fit)} {amount} times as high", others


def _by_example(fit: Fit, size: Array, change: Change) -> Wording:
    """Where a slope has no plain meaning: what becomes of a value near the average row's."""
    link, coef = fit.base.link, fit.solution.coef
    means = fit.solution.prepared.base_fit.means[: len(fit.design.names)]
    usual = coef[0] + means @ coef[1 : 1 + len(means)]
    usual -= size[0] / 2 * (change.kind not in ("step", "times"))  # which lies between the ends
    binary = fit.base.distribution.support.binary
    values = link.mean(usual + np.r_[size, 0]) * (100 if binary else 1)
    gap = np.fmin(values[2] - values[1], 10 * abs(values[0] - values[4]))
    figures = _figures(values, gap, least=2 if binary else 3)
    after, *others, before = (figure + "%" * binary for figure in figures)
    if binary:
        return f"a chance of {before} {_of_event(fit, 'for')} becomes {after}", others
    return f"an expected '{fit.design.response}' of {before} becomes {after}", others


def _quantity(fit: Fit) -> str:
    """What exp(coefficient) multiplies, with its verb."""
    name, distribution = fit.design.response, fit.base.distribution
    noun = str(fit.base.ratio).removesuffix(" ratio")
    verb = "are" if noun == "odds" else "is"
    if logged(fit):
        return f"{response(fit)} is"
    if fit.base.censored:
        return "the hazard is"
    if distribution.support.ranked:
        return f"the odds of a higher '{name}' are"
    if distribution.support.binary:
        return f"the {noun} {_of_event(fit)} {verb}"
    return f"the expected '{name}' is"


def _of_event(fit: Fit, preposition: str = "of") -> str:
    name, levels = fit.design.response, fit.design.levels
    return f"that '{name}' is '{levels[1]}'" if levels else f"{preposition} '{name}'"


def _direction(change: float) -> str:
    return "lower" if change < 0 else "higher"


def _with_directions(size: Array, amounts: list[str]) -> list[str]:
    """The nearer limit first. Amounts that go against the estimate say so."""
    estimate, lower, upper, unshrunk = amounts
    if size[1] < 0 < size[2]:
        lower, upper = f"{lower} lower", f"{upper} higher"
    elif size[2] <= 0:
        lower, upper = upper, lower
    if size[3] * size[0] < 0:
        unshrunk += f" {_direction(size[3])}"
    return [estimate, lower, upper, unshrunk]


def _figures(values: Array, gap: float, least: int = 3) -> list[str]:
    """With the digits to see a difference of `gap`, and none that the data cannot bear."""
    digits = digits_to_show(values[:1], 10 * abs(gap), least)
    return [significant(float(f"{each:.{digits}g}"), digits) for each in values]
