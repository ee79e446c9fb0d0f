"""Rules that minimise a loss. All but `evidence` work for any parameter of any shrinker."""

from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.rules.rule import Criterion, Loss, Task
from shrinkreg.shrinkage.shrunk import Shrunk


def gcv_of(shrunk: Shrunk) -> Array:
    """Generalised cross-validation, n RSS / (n - df)²."""
    return shrunk.problem.n * shrunk.rss / (shrunk.problem.nu + shrunk.df_saved) ** 2


def negative_log_evidence(problem: Canonical, factors: Array) -> Array:
    """Of the normal prior whose posterior mean has these factors; one exists only for 0 ≤ f < 1."""
    lost = np.where(factors >= 0, 1 - factors, np.nan)
    misfit = dot(lost, problem.z2)
    if not problem.known_dispersion:
        total = problem.rss + problem.z2.sum(axis=-1)
        misfit = (problem.nu + problem.p) * np.log((problem.rss + misfit) / total)
    return (misfit - np.log(lost).sum(axis=-1)) / 2


def _of_estimate(
    measure: Callable[[Shrunk], Array], quadratic: bool = False
) -> Callable[[Task], Loss]:
    def loss(task: Task) -> Loss:
        return Loss(lambda values: measure(task.solve(values)), task.problem.alpha.size, quadratic)

    return loss


def _distance_to_spectral(task: Task) -> Loss:
    spectral = task.source.posterior.factors
    return _of_estimate(lambda shrunk: shrunk.distance(spectral), quadratic=True)(task)


def _evidence(task: Task) -> Loss:
    problem = task.problem
    return Loss(lambda v: negative_log_evidence(problem, task.factors(v)), problem.alpha.size)


CRITERIA = (
    Criterion(
        "auto",
        "nearest to the spectral estimate: the least posterior expected squared error",
        "this package; the default",
        _distance_to_spectral,
    ),
    Criterion(
        "opt",
        "the least plug-in MSE",
        "Liu 1993",
        _of_estimate(lambda shrunk: shrunk.mse, quadratic=True),
        needs_base=True,
    ),
    Criterion(
        "gcv",
        "the least generalised cross-validation error",
        "Golub, Heath and Wahba 1979",
        _of_estimate(gcv_of),
    ),
    Criterion(
        "loo",
        "the least leave-one-out error (PRESS)",
        "Allen 1974",
        lambda task: task.leave_one_out(task),
    ),
    Criterion(
        "cv",
        "the least 10-fold cross-validation error",
        "Stone 1974",
        lambda task: task.cross_validation(task),
    ),
    Criterion(
        "evidence",
        "the greatest marginal likelihood",
        "MacKay 1992",
        _evidence,
        needs_filter=True,
    ),
)
