"""Intervals for the coefficients of one solution or of a batch.

An estimate always lies clear of its limits. Where it would come near one, or pass it, that limit is
moved beyond it by `normal.MARGIN` of the range that holds both the base's interval and the
estimate. A small GLM's profile interval divides the likelihood ratio by the robust variance over
the model's.
"""

from dataclasses import replace

import numpy as np

from shrinkreg.bases.result import OwnIntervals
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.rows import members_of
from shrinkreg.engine import Prepared, Solution, penalised_spectral
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.inference.mixture import Mixture, scaled_space, spectral_mixture
from shrinkreg.inference.normal import Interval, Normal
from shrinkreg.inference.widening import Widening


def default_interval(
    solution: Solution, level: float, base: Interval | None = None, spread: Array | float = 1.0
) -> Interval:
    """The base's interval, which holds its level whatever β is, widened to take in the estimate.

    `base` stands in for the model's Wald interval. Where the base has no interval, the
    posterior's is widened, with standard errors `spread` times the model's.
    """
    prepared = solution.prepared
    limits = base or base_normal(prepared).interval(level)
    if not ((known := determined(prepared)) | constant(prepared)).all():
        known = known | (solution.status != 0)[..., None]
        if not known.all():
            mixture, widening = fallback(prepared, spread)
            limits = limits.where(known, widening.interval(mixture, level))
    return _but_for_constants(prepared, limits.including(solution.coef))


def posterior_interval(solution: Solution, level: float) -> Interval:
    """Credible intervals under the spectral prior, whichever filter the solution used."""
    if not solution.fallback.all():
        solution = penalised_spectral(solution.prepared) or solution
    limits = spectral_mixture(solution.prepared).marginals().interval(level)
    return _but_for_constants(solution.prepared, limits)


def wald_interval(solution: Solution, level: float, normal: Normal | None = None) -> Interval:
    """Estimate ± t se, which ignores both the bias and the tuning."""
    if np.any(solution.shrunk.selects):
        raise SpecificationError(
            "Wald's intervals would ignore that the data chose the terms. Use the default ones."
        )
    limits = (normal or shrunk_normal(solution)).interval(level)
    return _but_for_constants(solution.prepared, limits)


def base_interval(prepared: Prepared, level: float, normal: Normal) -> Interval:
    """For each member of a batch, the base's own limits where it has some, and else `normal`'s."""
    wald = normal.interval(level)
    if not _may_have_own(prepared):
        return wald
    limits = np.array(np.broadcast_arrays(*wald))
    for member, stretch in enumerate(stretches(prepared, normal)):  # they have no batched form
        own = own_intervals(prepared.on(members_of(prepared.rows, member)), level, stretch)
        limits[:, member] = preferring(own, Interval(*limits[:, member]))
    return Interval(*limits)


def own_intervals(prepared: Prepared, level: float, stretch: Array) -> OwnIntervals | None:
    """For one data set, where its base has better ones than Wald's."""
    if not _may_have_own(prepared):
        return None
    return prepared.base_fit.own_intervals(prepared.problem, determined(prepared), level, stretch)


def stretches(prepared: Prepared, normal: Normal) -> Array:
    """(..., 1 + p): each standard error of `normal` over the model's."""
    return ratio(normal.se, base_normal(prepared).se)


def excess(prepared: Prepared) -> Array:
    """(...) how many times a variance that the model fixes is exceeded; at least 1."""
    test = prepared.overdispersion
    return np.ones(()) if test is None else np.maximum(test.ratio, 1)


def _may_have_own(prepared: Prepared) -> bool:
    restricted = prepared.coordinates.exact or prepared.coordinates.stochastic
    return prepared.base.has_own_intervals and not restricted


def preferring(own: OwnIntervals | None, wald: Interval) -> Interval:
    if own is None:
        return wald
    return wald.where(np.isnan(own.lower + own.upper), Interval(own.lower, own.upper))


def base_normal(prepared: Prepared) -> Normal:
    """Meaningful only where `determined`."""
    return _normal(prepared, prepared.problem.coef(1.0), prepared.problem.covariance_root(1.0))


def shrunk_normal(solution: Solution) -> Normal:
    """With the tuning held fixed."""
    return _normal(solution.prepared, solution.coef, solution.shrunk.covariance_root)


def sigma(prepared: Prepared) -> Array:
    """The base's error scale; the posterior's, where no degrees of freedom are left."""
    problem = prepared.problem
    if problem.known_dispersion or (problem.nu > 0).all():
        return np.sqrt(problem.sigma2)
    guess = dot(prepared.posterior.weights, prepared.posterior.scatter) / np.maximum(problem.p, 1)
    return np.sqrt(np.where(problem.nu > 0, problem.sigma2, guess))


def require_residuals(prepared: Prepared, job: str, advice: str) -> None:
    """Refuse a job that rests on the base's residuals, where it has none to rest on."""
    if not has_base(prepared) or prepared.problem.nu <= 0:
        raise EstimationError(
            f"{job} needs the residuals of {prepared.base.title}, which fits these rows exactly "
            f"or has no estimate. {advice}"
        )
    if prepared.coordinates.stochastic is not None:
        raise SpecificationError(f"{job} cannot allow for a stochastic restriction. {advice}")


def has_base(prepared: Prepared) -> Array:
    """(...) whether the base has an estimate, unique or not."""
    return np.asarray(prepared.base_fit.status) == 0


def usable(prepared: Prepared) -> Array:
    """(...) whether it also has a dispersion, and so a covariance."""
    return has_base(prepared) & ((prepared.problem.nu > 0) | prepared.problem.known_dispersion)


def determined(prepared: Prepared) -> Array:
    """(..., 1 + p): whether the base gives the coefficient an interval."""
    problem = prepared.problem
    if problem.lam.ndim == 1:
        return usable(prepared)[..., None] & problem.estimable()
    return (usable(prepared) & problem.complete)[..., None] & ~constant(prepared)


def constant(prepared: Prepared) -> Array:
    """(..., 1 + p): the coefficients of constant columns, of which the data say nothing."""
    problem = prepared.problem
    found = np.zeros((*problem.inverse_lengths.shape[:-1], problem.anchor.shape[-1]), bool)
    found[..., problem.shrunk] = problem.inverse_lengths == 0
    return found


def fallback(prepared: Prepared, spread: Array | float = 1.0) -> tuple[Mixture, Widening]:
    """What intervals rest on where the base has none, with errors `spread` times the model's."""
    problem, mixture = prepared.problem, spectral_mixture(prepared)
    unit = _normal(prepared, np.zeros(1), np.ones((1, 1)))
    return replace(mixture, scales=mixture.scales * np.asarray(spread)[..., None]), Widening(
        problem.alpha,
        ratio(1, np.sqrt(problem.lam)),
        unit.se[..., 0] * spread,
        unit.dof,
        *scaled_space(prepared),
    )


def _normal(prepared: Prepared, estimate: Array, root: Array) -> Normal:
    problem = prepared.problem
    scale = sigma(prepared) * np.sqrt(prepared.base_fit.inflation)
    dof = np.where(problem.nu > 0, problem.nu, np.maximum(problem.p, 1))
    return Normal(
        estimate,
        scale[..., None, None] * root,
        np.asarray(np.inf) if problem.known_dispersion else dof,
    )


def _but_for_constants(prepared: Prepared, limits: Interval) -> Interval:
    return Interval(*(np.where(constant(prepared), np.nan, limit) for limit in limits))
