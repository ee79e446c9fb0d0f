"""Rules that find the best parameter for each direction alone, and then reduce those to one.

The best value solves f(λ) = λα² / (σ² + λα²), taking the smallest root. Where eigenvalues tie, Σα²
is spread evenly over them, so that their order never matters. With `target_fraction`, α is measured
from that target, as Lukman et al. do.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.numerics.search import Axis, smallest_root
from shrinkreg.shrinkage.catalogue import FILTERS
from shrinkreg.shrinkage.estimator import Arithmetic, Estimator
from shrinkreg.shrinkage.rules.rule import Formula, Task
from shrinkreg.shrinkage.shrinker import Values

compiled = cache(Arithmetic)

# Ways to reduce one value for each direction to a single value.
SUMMARIES: dict[str, Callable[[Array], Array]] = {
    "min": lambda v: v.min(axis=-1),
    "max": lambda v: v.max(axis=-1),
    "mean": lambda v: v.mean(axis=-1),
    "median": lambda v: np.median(v, axis=-1),
    "harmonic": lambda v: 1 / (1 / v).mean(axis=-1),
    "geometric": lambda v: np.exp(np.log(np.maximum(v, 0)).mean(axis=-1)),
    "midrange": lambda v: (v.min(axis=-1) + v.max(axis=-1)) / 2,
    "sum": lambda v: v.sum(axis=-1),
    "p_times_sum": lambda v: v.shape[-1] * v.sum(axis=-1),
}

WORDS = {
    "min": "least",
    "max": "greatest",
    "harmonic": "harmonic mean",
    "geometric": "geometric mean",
    "p_times_sum": "p times the sum",
}


def summarise(summary: str, values: Array, problem: Canonical) -> Array:
    """Over the directions that exist: a constant column leaves an empty one, which comes last."""
    reduce = SUMMARIES[summary]
    result = reduce(values)
    for rank in np.unique(problem.p[(problem.p < values.shape[-1]) & (problem.p > 0)]):
        result = np.where(problem.p == rank, reduce(values[..., :rank]), result)
    return result


def signal_to_noise(task: Task) -> Array:
    """w = λδ²/σ², with δ measured from the target, even one that is a share of the estimate."""
    problem = task.problem.untied
    return (1 - task.fraction) ** 2 * problem.z2 / problem.sigma2[..., None]


def per_direction(task: Task, estimator: Estimator, name: str, others: Values) -> Array:
    """(..., m): the parameter at which each direction's factor is w / (1 + w), its best."""
    lam, w = task.problem.lam, signal_to_noise(task)
    given = {other: value[..., None] for other, value in others.items() if other != name}
    if name in estimator.roots:
        return compiled(estimator.roots[name])(lam=lam, w=w, **given)
    best = 1 - 1 / (1 + w)
    # k is counted in eigenvalues, so that the lattice holds k = λ, where jkl touches 0 and turns.
    domain = estimator.domain(name)
    unit = np.where(lam > 0, lam, 1) if domain[:2] == (0, np.inf) else 1
    axis = Axis(domain, lam[..., None, :], w.ndim, smooth=True)
    return unit * smallest_root(
        lambda value: estimator(lam, **given, **{name: unit * value}) - best, axis, w.size
    )


def _own(summary: str, task: Task, name: str, others: Values) -> Array:
    return summarise(summary, per_direction(task, task.filter, name, others), task.problem)


def _kibria_lukman(summary: str, task: Task, name: str, others: Values) -> Array:
    return summarise(summary, per_direction(task, FILTERS["kl"], "k", {}), task.problem)


def _iterated(task: Task, name: str, others: Values) -> Array:
    """Lukman et al.'s k or d. They start from any d that keeps every kᵢ positive: we take half
    of the bound."""
    problem, w = task.problem, signal_to_noise(task)
    start = summarise("min", w / (1 + w), problem) / 2
    if name == "k":
        return _own("harmonic", task, "k", {"d": start})
    k, lam = others["k"][..., None], np.where(problem.lam > 0, problem.lam, np.inf)
    weight = 1 / (lam * (lam + k) ** 2)
    d = (weight * (k * w - problem.lam)).sum(axis=-1) / (weight * k * (1 + w)).sum(axis=-1)
    return np.where(d >= 0, d, start)


_SOURCES = {"p_times_sum": "Oladapo et al. 2023, where it is printed as a harmonic mean"}

PER_DIRECTION = tuple(
    Formula(
        f"opt_{summary}",
        f"{WORDS.get(summary, summary)} of the values that are best for single directions",
        _SOURCES.get(summary, "Hoerl and Kennard 1970; Oladapo et al. 2023"),
        partial(_own, summary),
        needs_filter=True,
    )
    for summary in SUMMARIES
)

KIBRIA_LUKMAN = tuple(
    Formula(
        f"kl_{summary}",
        f"{WORDS.get(summary, summary)} of σ²/(2α² + σ²/λ)",
        "Kibria and Lukman 2020; Idowu et al. 2023",
        partial(_kibria_lukman, summary),
    )
    for summary in SUMMARIES
    if summary not in _SOURCES
)

ITERATED = Formula(
    "iterated",
    "k as opt_harmonic from a small d, then d as opt, or that small d if opt is negative",
    "Lukman et al. 2019",
    _iterated,
)
