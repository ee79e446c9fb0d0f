"""From a filter and its rules to parameters and filter factors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.numerics.search import COARSE, FINE, Axis, minimise, minimise_parabola
from shrinkreg.shrinkage.catalogue import ADAPTIVE, NONE
from shrinkreg.shrinkage.estimator import Values
from shrinkreg.shrinkage.rules import Criterion, Formula, Loss, Rule, Task

MOST_SEARCHED = 3  # parameters at once; the work is exponential in their number


@dataclass(frozen=True)
class Tuned:
    factors: Array  # (..., m)
    values: Values  # the parameters used
    unclipped: Values  # as the rules gave them, perhaps outside the domain
    status: Array


@np.errstate(all="ignore")  # what is not finite becomes a status
def tune(task: Task, settings: Mapping[str, Rule | Array]) -> Tuned:
    problem, estimator = task.problem, task.estimator
    if estimator is NONE or not problem.lam.size:
        return Tuned(1.0 * (problem.lam > 0), {}, {}, Status.NOT_UNIQUE.where(problem.wide))
    if estimator is ADAPTIVE:
        factors = task.fraction + (1 - task.fraction) * task.source.posterior.factors
        status = Status.NOT_UNIQUE.where(~problem.complete & (task.fraction != 0))
        return Tuned(factors * (problem.lam > 0), {}, {}, status)

    unclipped = _choose(task, settings)
    rules = {name: rule for name, rule in settings.items() if isinstance(rule, Rule)}
    values = {**unclipped, **_clipped(task, {name: unclipped[name] for name in rules})}
    factors = task.factors(values)
    status = Status.NOT_FINITE.where(~np.isfinite(factors).all(axis=-1))
    needs_base = any(rule.needs_base for rule in rules.values())
    if not problem.complete.all():
        # A filter that keeps any of an undetermined direction has no unique value. A rule that
        # chooses k = 0 there means the limit, which exists.
        limit = {n: np.maximum(v, 1e-100) if n in rules else v for n, v in values.items()}
        at_zero = estimator(np.zeros(1), **{n: v[..., None] for n, v in limit.items()})[..., 0]
        keeps = ~(np.abs(at_zero) < 1e-50) | (task.fraction != 0)
        status = status | Status.NOT_UNIQUE.where(~problem.complete & (keeps | needs_base))
    if rules:
        constant = problem.rss + problem.z2.sum(axis=-1) == 0
        status = status | Status.NO_VARIANCE.where(constant | needs_base & np.isnan(problem.sigma2))
    return Tuned(factors, values, unclipped, status)


def _choose(task: Task, settings: Mapping[str, Rule | Array]) -> Values:
    """Criteria alone are minimised jointly; else each in turn, the later ones held midway."""
    estimator = task.estimator
    rules = {name: rule for name, rule in settings.items() if isinstance(rule, Rule)}
    values = {name: value for name, value in settings.items() if not isinstance(value, Rule)}
    values |= {name: _midway(task, name) for name in rules}
    if "k" in rules and isinstance(rules.get(estimator.redundant or ""), Criterion):
        del rules[estimator.redundant or ""]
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
    for name, rule in rules.items():
        if isinstance(rule, Formula):
            chosen[name] = _solve(task, rule, name, values)
        else:
            chosen[name] = _minimise(task, [(name, rule.loss(task))], values)[name]
        values |= _clipped(task, {name: chosen[name]})
    return values | chosen


def _solve(task: Task, rule: Formula, name: str, values: Values) -> Array:
    value = np.asarray(rule.solve(task, name, values), dtype=float)
    if value.ndim >= task.problem.alpha.ndim:
        raise SpecificationError(
            f"The rule for {name} must give one number for each sample, but gave shape "
            f"{value.shape}. Reduce over the directions, as in (c.alpha**2).max(axis=-1)."
        )
    return value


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
    step = COARSE if task.estimator.mixture or name != "k" else FINE
    axis = Axis(task.estimator.domain(name), task.problem.lam, leading, step)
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
