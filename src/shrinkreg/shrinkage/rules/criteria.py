"""Rules that minimise a loss. Each works for any parameter of any filter."""

from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.rules.rule import Criterion, Loss, Task


def gcv(problem: Canonical, factors: Array) -> Array:
    """Generalised cross-validation, n RSS / (n - df)²."""
    lost = (1 - factors) * (problem.lam > 0)
    rss = problem.rss + dot(lost**2, problem.z2)
    return problem.n * rss / (problem.nu + lost.sum(axis=-1)) ** 2


def negative_log_evidence(problem: Canonical, factors: Array) -> Array:
    """Of the normal prior whose posterior mean has these factors; one exists only for 0 ≤ f < 1."""
    lost = np.where(factors >= 0, 1 - factors, np.nan)
    misfit = dot(lost, problem.z2)
    if not problem.known_dispersion:
        total = problem.rss + problem.z2.sum(axis=-1)
        misfit = (problem.nu + problem.p) * np.log((problem.rss + misfit) / total)
    return (misfit - np.log(lost).sum(axis=-1)) / 2


def _of_factors(
    measure: Callable[[Canonical, Array], Array], quadratic: bool = False
) -> Callable[[Task], Loss]:
    def loss(task: Task) -> Loss:
        problem = task.problem
        return Loss(lambda v: measure(problem, task.factors(v)), problem.alpha.size, quadratic)

    return loss


def _distance_to_adaptive(task: Task) -> Loss:
    adaptive, weights = task.source.posterior.factors, task.problem.alpha**2
    return Loss(lambda v: dot((task.factors(v) - adaptive) ** 2, weights), weights.size, True)


CRITERIA = (
    Criterion(
        "auto",
        "nearest to the adaptive estimate: the least posterior expected squared error",
        "this package; the default",
        _distance_to_adaptive,
    ),
    Criterion("opt", "the least plug-in MSE", "Liu 1993", _of_factors(Canonical.mse, True), True),
    Criterion(
        "gcv",
        "the least generalised cross-validation error",
        "Golub, Heath and Wahba 1979",
        _of_factors(gcv),
    ),
    Criterion(
        "loo",
        "the least leave-one-out error (PRESS)",
        "Allen 1974",
        lambda task: task.source.leave_one_out(task),
    ),
    Criterion(
        "cv",
        "the least 10-fold cross-validation error",
        "Stone 1974",
        lambda task: task.source.cross_validation(task),
    ),
    Criterion(
        "evidence",
        "the greatest marginal likelihood",
        "MacKay 1992",
        _of_factors(negative_log_evidence),
    ),
)
