"""From a shrinker and its rules to parameters and an estimate.

Two criteria are minimised jointly. Otherwise k comes first, at the given d or at d = 0.5. Where
only k(1 + d) matters, as in `dk` and `mrt`, a criterion leaves d at 0.5 when k is tuned too.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.numerics.search import minimise, minimise_parabola
from shrinkreg.shrinkage.following import ByDirectionError, Following, split
from shrinkreg.shrinkage.rules import Criterion, Formula, Loss, Rule, Task, Written
from shrinkreg.shrinkage.rules.directions import ITERATED
from shrinkreg.shrinkage.shrinker import Values
from shrinkreg.shrinkage.shrunk import Filtered, Shrunk

MOST_SEARCHED = 3  # parameters at once; the work is exponential in their number


@dataclass(frozen=True)
class Tuned:
    shrunk: Shrunk
    values: Values  # the parameters used
    unclipped: Values  # as the rules gave them, perhaps outside the domain
    status: Array
    by_direction: Values = field(default_factory=dict)  # (..., m) each, and not among `values`


@np.errstate(all="ignore")  # what is not finite becomes a status
def tune(task: Task, settings: Mapping[str, Rule | Array]) -> Tuned:
    """Apply the rules among the `settings`, and solve at the parameters that result."""
    problem = task.problem
    if not task.estimator.shrinks or not problem.lam.size:
        base = Filtered(problem, 1.0 * (problem.lam > 0))
        return Tuned(base, {}, {}, Status.NOT_UNIQUE.where(problem.wide))
    if task.estimator.has_path:  # which a parameter that follows another would leave
        return _in_turn(task, settings)
    written = {name: rule for name, rule in settings.items() if isinstance(rule, Written)}
    if not any(isinstance(settings[used], Rule) for rule in written.values() for used in rule.uses):
        with suppress(ByDirectionError):
            return _in_turn(task, settings)
    return _following(task, settings, written)


def _following(
    task: Task, settings: Mapping[str, Rule | Array], written: Mapping[str, Written]
) -> Tuned:
    """Choose the other parameters, with the written rules applied at every value tried."""
    others = {name: setting for name, setting in settings.items() if name not in written}
    _require_independent(settings, written)
    fixed = {name: value for name, value in others.items() if not isinstance(value, Rule)}
    parts = {
        f"{word} for {name}": _apply(task, part, name, {**fixed, name: _midway(task, name)})
        for name, rule in written.items()
        for word, part in rule.parts.items()
    }
    following = Following(task.estimator, written)
    inner = replace(task, estimator=following)
    tuned = _in_turn(inner, others | parts)
    (used, by_direction), (given, _) = map(split, following.follow(task.problem, tuned.values))
    values, unclipped = (
        {name: found[name] for name in settings if name in found}
        for found in ({**tuned.values, **used}, {**tuned.unclipped, **given})
    )
    status = tuned.status | status_of(inner, written, tuned.values)
    return Tuned(tuned.shrunk, values, unclipped, status, by_direction)


def _require_independent(
    settings: Mapping[str, Rule | Array], written: Mapping[str, Written]
) -> None:
    """Some named rules take the other parameters as known, which here they are not."""
    unknown = [name for name, setting in settings.items() if isinstance(setting, Rule)]
    for name in unknown if len(unknown) > 1 else ():
        rules: list[Any] = [*written[name].parts.values()] if name in written else [settings[name]]
        for rule in rules:
            searched = isinstance(rule, Criterion) and name in written
            if searched or rule.needs_filter or rule is ITERATED:
                raise SpecificationError(
                    f"The rule '{rule.name}' for {name} needs one known value of "
                    f"{listing(other for other in unknown if other != name)}. Give a number for "
                    "that, or use a rule such as 'auto', 'gcv' or 'hkb'."
                )


def _in_turn(task: Task, settings: Mapping[str, Rule | Array]) -> Tuned:
    values, unclipped = parameters(task, settings)
    shrunk = task.solve(values)
    status = Status.NOT_FINITE.where(~shrunk.finite) | status_of(task, settings, values)
    return Tuned(shrunk, values, unclipped, status)


def parameters(task: Task, settings: Mapping[str, Rule | Array]) -> tuple[Values, Values]:
    """Those to use, and the same as their rules gave them."""
    rules = _rules_among(settings)
    values = {name: value for name, value in settings.items() if not isinstance(value, Rule)}
    unclipped = _choose(task, rules, values) if rules else values
    return {**unclipped, **_clipped(task, {name: unclipped[name] for name in rules})}, unclipped


def _rules_among(settings: Mapping[str, Rule | Array]) -> dict[str, Rule]:
    return {name: rule for name, rule in settings.items() if isinstance(rule, Rule)}


def status_of(task: Task, settings: Mapping[str, Rule | Array], values: Values) -> Array | int:
    """Whether the data lack something that the shrinker or its rules need."""
    problem, rules = task.problem, _rules_among(settings)
    status: Array | int = 0
    needs_base = any(rule.needs_base for rule in rules.values())
    if not problem.complete.all():
        # A rule that chooses k = 0 on such data means the limit, which exists.
        limit = {n: np.maximum(v, 1e-100) if n in rules else v for n, v in values.items()}
        needs_unique = task.needs_unique_base(limit) | (task.fraction != 0) | needs_base
        status = Status.NOT_UNIQUE.where(~problem.complete & needs_unique)
    if rules:
        constant = problem.rss + problem.z2.sum(axis=-1) == 0
        status = status | Status.NO_VARIANCE.where(constant | needs_base & np.isnan(problem.sigma2))
    return status


def _choose(task: Task, rules: Mapping[str, Rule], given: Values) -> Values:
    """Criteria alone are minimised jointly; else each in turn, the later ones held midway."""
    estimator = task.estimator
    values = {**given, **{name: _midway(task, name) for name in rules}}
    if "k" in rules and isinstance(rules.get(estimator.redundant or ""), Criterion):
        rules = {name: rule for name, rule in rules.items() if name != estimator.redundant}
    criteria = {name: rule for name, rule in rules.items() if isinstance(rule, Criterion)}
    if len(criteria) > MOST_SEARCHED:
        raise SpecificationError(
            f"'{estimator.name}' leaves {listing(criteria)} to be searched for, and at most "
            f"{MOST_SEARCHED} can be. Give numbers for the others."
        )
    if len(criteria) == len(rules):
        losses = {rule: rule.loss(task) for rule in set(criteria.values())}
        order = sorted(criteria, key=lambda name: (name == estimator.affine, name == "k"))
        return _minimise(task, [(name, losses[criteria[name]]) for name in order], values)
    chosen = {}
    for name, rule in sorted(rules.items(), key=lambda item: item[0] != estimator.chosen_first):
        chosen[name] = _apply(task, rule, name, values)
        values |= _clipped(task, {name: chosen[name]})
    return values | chosen


def _apply(task: Task, rule: Rule, name: str, values: Values) -> Array:
    """The rule's value for this parameter, with the others held at `values`."""
    if isinstance(rule, Criterion):
        return _minimise(task, [(name, rule.loss(task))], values)[name]
    if isinstance(rule, Formula):
        return np.asarray(rule.solve(task, name, values), dtype=float)
    known = {
        **values,
        **{word: _apply(task, part, name, values) for word, part in rule.parts.items()},
    }
    found = rule.function(task.problem, {word: value[..., None] for word, value in known.items()})
    if found.shape[-1] > 1:
        raise ByDirectionError(name)
    return found[..., 0]


def _minimise(
    task: Task, losses: list[tuple[str, Loss]], values: Values, copies: int = 1
) -> Values:
    """Search the first parameter, with the others at their best for each of its candidates."""
    if not losses:
        return values
    (name, loss), *inner = losses
    others = {other for other, _ in inner}

    def settled(candidates: Array, copies: int) -> Values:
        return _minimise(task, inner, {**values, name: candidates}, copies)

    def profile(candidates: Array) -> Array:
        found = settled(candidates, copies * len(candidates))
        return loss.function({**found, **_clipped(task, {other: found[other] for other in others})})

    leading = max(task.problem.alpha.ndim - 1, *(value.ndim for value in values.values()))
    if task.estimator.has_path:
        ladder = task.estimator.ladder(task.problem, name, values)
        best = ladder.best(profile, loss.size * copies, leading)
        return {**settled(best, copies), name: best}
    axis = task.estimator.axis(task.problem, name, leading)
    if name == task.estimator.affine and loss.quadratic:
        return {**values, name: minimise_parabola(profile, axis)}
    best = minimise(profile, axis, loss.size * copies)
    return {**settled(best, copies), name: best}


def _clipped(task: Task, values: Values) -> dict[str, Array]:
    domain = task.estimator.domain
    return {name: np.asarray(np.clip(value, *domain(name)[:2])) for name, value in values.items()}


def _midway(task: Task, name: str) -> Array:
    low, high, whole = task.estimator.domain(name)
    if whole:
        return np.asarray(float(task.problem.lam.shape[-1]))
    return np.asarray(low + 0.5 * (high - low if np.isfinite(high) else 1))
