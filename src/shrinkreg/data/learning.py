"""What a recipe learns from the rows: the levels of factors, and the state of transforms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression, parts
from shrinkreg.data import limits
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.columns import level_called, natural_order
from shrinkreg.data.expressions import (
    STATEFUL,
    Fitted,
    Recurrence,
    bare_variable,
    degree,
    operation,
    variables,
)
from shrinkreg.data.files.names import folded
from shrinkreg.data.frames import Frame
from shrinkreg.data.grades import how_to_order, in_order
from shrinkreg.data.plan import Plan
from shrinkreg.data.record import Record
from shrinkreg.data.splines import SPLINES, Seen, too_few_values
from shrinkreg.errors import DataError, SpecificationError, listing, unknown
from shrinkreg.notice import Notice, note, warning

# One pass over the data: apply a function to each block's usable rows, and merge the results.
Pass = Callable[[Callable[[RowSample], Any], Callable[[Any, Any], Any]], Any]


@dataclass(frozen=True)
class Observed:
    """What some of the rows hold, in a form that merges with that of the others."""

    levels: dict[str, dict[str, bool]]  # each level, and whether a usable row has it
    fitted: dict[Expression, Any]

    def merge(self, other: Observed) -> Observed:
        """Levels keep their declared order only if both sides list the same ones."""
        levels = self.levels | other.levels
        for name in self.levels.keys() & other.levels.keys():
            ours, theirs = self.levels[name], other.levels[name]
            order = (
                ours if ours.keys() == theirs.keys() else sorted(ours | theirs, key=natural_order)
            )
            levels[name] = {x: ours.get(x, False) or theirs.get(x, False) for x in order}
            limits.check_levels(name, sum(levels[name].values()))
        fitted = self.fitted | other.fitted
        for e in self.fitted.keys() & other.fitted.keys():
            fitted[e] = self.fitted[e].merge(other.fitted[e], degree(e))
        return Observed(levels, fitted)


def learn(plan: Plan, frame: Frame, each_block: Pass) -> Plan:
    """The plan completed. `frame` shows the columns' types. With nothing to learn, no pass."""
    levelled = plan.event is not None or plan.order is not None

    def is_factor(e: Expression | None) -> bool:
        if isinstance(e, str):
            return frame.has_labels(e) or (e == plan.response and levelled)
        if e != plan.response and (lagged := bare_variable(e)):
            return frame.has_labels(lagged)
        return e is not None and operation(e) == "C"

    factors = [e for e in (plan.response, *plan.recipe.atoms) if e is not None and is_factor(e)]
    observed = _read_rows(plan, [variables(factor)[0] for factor in factors], each_block)
    levels = {factor: _ordered(factor, frame, observed) for factor in factors}
    seen = levels.pop(plan.response, None)  # type: ignore[arg-type]
    if seen and (ranked := in_order(plan, frame, seen)):
        plan, seen = (replace(plan, grades=ranked), None) if ranked[2:] else (plan, ranked)
    outcomes, notices = _outcomes(plan, frame, seen)
    dates = tuple(
        name for name in plan.encoded if frame.has_dates(name) and name not in observed.levels
    )
    labels = {e: plan.recipe.label(e) for e in plan.computed}  # only those in use are saved
    recipe = replace(plan.recipe, labels=labels, levels=levels, fitted=observed.fitted, dates=dates)
    notices += [note("dates_in_days", f"'{name}' is counted in days.") for name in dates]
    notices += filter(None, map(_lookalikes, levels.items()))
    bare = (e for e in levels if isinstance(e, str) and frame[e].kind == "text")
    notices += filter(None, (_words_among_numbers(name, levels[name]) for name in bare))
    if "weights" in plan.roles:
        mean, _ = each_block(partial(_mean_weight, plan), _pooled)
        plan = replace(plan, mean_weight=mean)
    recipe = replace(recipe, record=_record(plan, frame))
    booleans = frozenset(filter(frame.has_booleans, recipe.predictors))
    return replace(
        plan, recipe=recipe, outcomes=outcomes, booleans=booleans, notices=(*plan.notices, *notices)
    )


def _record(plan: Plan, frame: Frame) -> Record:
    """New rows can bring only those roles that were columns of the table, or one number."""
    named = {role: name for role, name in plan.roles.items() if name in frame.position}
    trials: Expression | None = named.get("trials")
    if "trials" in plan.constants:
        trials = float(plan.constants["trials"])
    elif plan.response is not None and plan.failures is not None:
        trials = ("+", plan.response, plan.failures)
    names = (*plan.recipe.variables, *named.values())
    record = Record.of(frame, names)
    return replace(
        record,
        history=plan.recipe.record.history,
        weights=named.get("weights"),
        mean_weight=plan.mean_weight,
        trials=trials,
    )


def _mean_weight(plan: Plan, sample: RowSample) -> tuple[float, float]:
    """The mean over the table's long form, which has a row for each trial; and its length."""
    sizes = np.ones(len(sample))
    for repeats in (plan.trials(sample), plan.counts(sample)):
        sizes = sizes if repeats is None else sizes * repeats
    weights = sample.finite(plan.roles["weights"], {}, "weights")
    largest = weights.max()  # equal weights then come to exactly 1
    return float(largest * np.average(weights / largest, weights=sizes)), float(sizes.sum())


def _pooled(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    return a[0] + (b[0] - a[0]) * (b[1] / (a[1] + b[1])), a[1] + b[1]


def _read_rows(plan: Plan, factors: list[str], each_block: Pass) -> Observed:
    """One pass, and another for each depth at which learnt transforms are nested."""
    waiting: dict[Any, str] = {
        part: plan.recipe.label(e)
        for e in plan.computed
        for part in parts(e)
        if operation(part) in STATEFUL
    }
    observed = Observed({}, {})
    while factors or waiting:
        # A transform is ready once all those inside it have been learnt.
        ready = {e: label for e, label in waiting.items() if waiting.keys().isdisjoint(parts(e[1]))}
        observed = observed.merge(
            each_block(partial(_observe, plan, factors, ready, observed.fitted), Observed.merge)
        )
        for e, label in ready.items():
            observed.fitted[e] = _settled(e, observed.fitted[e], label)
            del waiting[e]
        factors = []
    return observed


def _observe(
    plan: Plan, names: list[str], transforms: dict[Any, str], fitted: Fitted, sample: RowSample
) -> Observed:
    levels = {}
    for name in names:
        codes, found = sample.frame[name].coded(sample.positions())
        used = np.bincount(codes, minlength=len(found)) > 0
        limits.check_levels(name, int(used.sum()))
        levels[name] = dict(zip(found, used.tolist(), strict=True))
    counts = plan.counts(sample) if transforms else None
    states = {}
    for e, label in transforms.items():
        x = sample.finite(e[1], fitted, label) + np.zeros(len(sample))
        with np.errstate(all="ignore"):
            spline = operation(e) in SPLINES
            states[e] = Seen.of(e, x, counts) if spline else Recurrence.of(x, degree(e), counts)
    return Observed(levels, states)


def _settled(expression: Expression, found: Any, label: str) -> Any:
    """A transform's state, once all the rows have been seen."""
    if isinstance(found, Seen):
        return found.knots(expression, label)
    if operation(expression) != "center" and len(found.spreads) < degree(expression):
        raise too_few_values(label, degree(expression), len(found.centres))
    return found


def _ordered(factor: Expression, frame: Frame, observed: Observed) -> tuple[str, ...]:
    """A categorical's own order, or else a sorted one; then the chosen baseline goes first."""
    name = variables(factor)[0]
    levels = [level for level, used in observed.levels[name].items() if used]
    if frame[name].kind != "category":
        levels.sort(key=natural_order)
    if baseline := factor[2] if isinstance(factor, tuple) and factor[0] == "C" else "":
        if baseline not in levels:
            raise SpecificationError(unknown(f"level of '{name}' called", baseline, levels))
        levels.sort(key=lambda level: level != baseline)
    return tuple(levels)


def _outcomes(
    plan: Plan, frame: Frame, levels: tuple[str, ...] | None
) -> tuple[tuple[Any, Any] | None, list[Notice]]:
    response = plan.response
    if levels is None:
        boolean = isinstance(response, str) and frame[response].kind == "boolean"
        return ((False, True) if boolean else None), []
    if len(levels) != 2:
        needs = "hold numbers or" if plan.event is None else "have, for event=,"
        raise DataError(
            f"The response '{response}' must {needs} exactly two levels, "
            f"but it has {len(levels):,}: {listing(levels)}."
            + ("" if plan.event else how_to_order(str(response), levels))
        )
    zero, one = levels
    if plan.event is not None and level_called(plan.event, levels, str(response)) == zero:
        zero, one = one, zero
    text = f"The response '{response}' is coded 1 for '{one}' and 0 for '{zero}'."
    return (zero, one), [note("response_coding", text)]


def _words_among_numbers(name: str, levels: tuple[str, ...]) -> Notice | None:
    words = [level for level in levels if any(map(str.isalpha, level))]
    if not 0 < len(words) < sum(map(str.isdigit, levels)):
        return None
    return warning(
        "mixed_levels",
        f"Column '{name}' has {listing(words)} among numbers, and was fitted as a factor. If it is "
        "one, write it inside C(). If not, correct those cells, or make them missing.",
    )


def _lookalikes(factor: tuple[Expression, tuple[str, ...]]) -> Notice | None:
    first: dict[str, str] = {}
    for level in factor[1]:
        if (other := first.setdefault(folded(level).removesuffix(".").lstrip("0"), level)) != level:
            return warning(
                "similar_levels",
                f"'{other}' and '{level}' in column '{variables(factor[0])[0]}' differ only in "
                "case, spacing, a full stop or leading zeros, and were fitted as separate levels.",
            )
    return None
