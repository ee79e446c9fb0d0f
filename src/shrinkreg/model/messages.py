"""Statuses and numbers from the lower layers, as sentences that name the columns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import EPS, Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.status import Status
from shrinkreg.errors import listing
from shrinkreg.explain.collinearity import (
    EXTREME_VIF,
    HIGH_VIF,
    dependence,
    inflation_factors,
    shrunk_names,
)
from shrinkreg.shrinkage.catalogue import ADAPTIVE, NONE
from shrinkreg.shrinkage.rules import Criterion, Rule

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit

WAY_OUT = 'Use the default estimator or "ridge" (k a number, or auto, gcv, loo, cv or evidence)'


def refusal(fit: Fit) -> str | None:
    """Why there is no estimate, if there is none."""
    status, problem = Status(int(fit.solution.status)), fit.solution.problem
    label = fit.method.label
    if fit.n < 2 and not problem.known_dispersion:
        return "One row shows neither a slope nor an error. A regression needs at least two."
    if Status.FREE_ALIASED in status:
        return (
            f"The columns that are not shrunk, {listing(fit.method.free)}, are constant or depend "
            "exactly on each other, so they have no unique coefficients. Free fewer of them."
        )
    if status and (cause := fit.family.cause(fit, status)):
        return cause
    if Status.NOT_CONVERGED in status:
        return f"The base, {fit.method.base.title}, did not converge. Look for extreme values."
    if Status.NOT_UNIQUE in status:
        remove = "use fewer predictors" if problem.wide else "remove a column"
        return (
            f"{dependence(problem, fit.design.names)} So {fit.method.base.title} has no unique "
            f"estimate, and '{label}' needs one. {WAY_OUT}, or {remove}."
        )
    if Status.NO_VARIANCE in status:
        if _nothing_to_explain(problem):
            return f"{_constant_response(fit)} So '{label}' cannot be tuned. Check the column."
        return (
            f"With {fit.n} rows and as many coefficients, none is left to estimate the error "
            f"variance, and '{label}' needs it. {WAY_OUT}."
        )
    if status:
        values = ", ".join(f"{name} = {value:g}" for name, value in fit.tuning.items())
        return (
            f"'{label}' has no finite value on these data ({values}). "
            "Choose another rule, or give other numbers."
        )
    return None


def warnings(fit: Fit) -> Iterator[str]:
    """What nobody should use the fit without knowing. These checks are cheap."""
    problem = fit.solution.problem
    yield from fit.design.warnings
    if not problem.inverse_lengths.all():
        constant = _named(fit, problem.inverse_lengths == 0)
        yield (
            f"{listing(constant)} {'is' if len(constant) == 1 else 'are'} constant, so the data "
            "say nothing of the effect. The coefficient is held at "
            f"{'0' if fit.method.target is None else 'its target'}."
        )
    if not problem.complete:
        outcome = (
            "Their coefficients are not determined, and are given as NaN."
            if fit.method.estimator is NONE
            else "The data cannot tell their effects apart, so the shrinkage shares them out."
        )
        yield f"{dependence(problem, fit.design.names)} {outcome}"
    elif problem.p and problem.lam[problem.p - 1] * EXTREME_VIF < problem.lam[0]:
        yield from _collinearity(fit, EXTREME_VIF, "Severe collinearity")
    if _nothing_to_explain(problem) and problem.lam.size:
        yield f"{_constant_response(fit)} There is no R², standard error or p-value."
    elif problem.nu <= 0 and not problem.known_dispersion:
        yield "No degrees of freedom are left for the error: σ and the intervals rest on a prior."
    for name, value in fit.tuning.items():
        if value == np.inf and isinstance(rule := fit.method.settings[name], Rule):
            yield (
                f"The rule '{rule.name}' finds its optimum at the edge, {name} = ∞: it sees "
                "nothing in the predictors worth keeping."
            )
    yield from fit.family.warnings(fit)


def notes(fit: Fit) -> Iterator[str]:
    """Everything else that the user should be told."""
    yield from fit.design.notes
    yield from _tuning(fit)
    problem, method, factors = fit.solution.problem, fit.method, fit.solution.tuned.factors
    if method.estimator is NONE and not any("collinearity" in w for w in fit.warnings):
        yield from _collinearity(fit, HIGH_VIF, "Collinearity inflates the standard errors")
    if (noisy := (factors < -0.5) | (factors > 1.01)).any():
        worst = factors[noisy][np.abs(factors[noisy]).argmax()]
        yield (
            f"In {noisy.sum()} of {problem.p} directions the filter does not damp the base "
            f"estimate but multiplies it by as much as {worst:.2f}, so the noise there is kept or "
            "grows. The eigenvalues are too small for these parameters."
        )
    if method.free and method.estimator is not NONE:
        yield (
            f"{listing(method.free)} is not shrunk, but shrinking the columns that adjust it moves "
            "it toward its crude, unadjusted estimate."
        )
    if method.restrictions is not None:
        yield "The estimates, intervals and tests all take the restrictions to be true."
    if method.target_fraction:
        yield (
            f"The target is {method.target_fraction:g} times the base estimate, which is not prior "
            "information. The variance and MSE allow for its being estimated."
        )
    if problem.nu > 0 and problem.rss < (100 * EPS) ** 2 * problem.z2.sum():
        yield "The fit is exact up to rounding, so the standard errors reflect only rounding."
    yield from fit.family.notes(fit)


def _collinearity(fit: Fit, threshold: float, heading: str) -> Iterator[str]:
    problem = fit.solution.problem
    vif = inflation_factors(problem)
    if problem.complete and (vif >= threshold).any():
        columns = listing(_named(fit, vif >= threshold))
        yield f"{heading}: the VIFs of {columns} reach {vif.max():.4g}. See `diagnose`."


def _named(fit: Fit, chosen: Array) -> list[str]:
    """Those of the shrunk columns that a mask chooses."""
    return list(compress(shrunk_names(fit.solution.problem, fit.design.names), chosen))


def _tuning(fit: Fit) -> Iterator[str]:
    for name, value in fit.tuning.items():
        rule, (low, high, _) = fit.method.settings[name], fit.method.estimator.domain(name)
        unclipped = fit.unclipped[name]
        if not isinstance(rule, Rule):
            if not low <= value <= high:
                yield f"{name} = {value:g} is outside the usual {low:g} to {high:g}; used as given."
        elif unclipped != value:
            yield f"The rule '{rule.name}' gave {name} = {unclipped:.6g}, clipped to {value:g}."
        elif isinstance(rule, Criterion) and value in (low, high) and value < np.inf:
            yield f"The rule '{rule.name}' finds its optimum at the edge, {name} = {value:g}."
    if fit.method.estimator is ADAPTIVE and fit.solution.problem.p > 1 and fit.df < 0.5:
        yield "The predictors explain little here, so the slopes are shrunk almost entirely."


def _nothing_to_explain(problem: Canonical) -> bool:
    return bool(problem.rss == 0 and not problem.alpha.any())


def _constant_response(fit: Fit) -> str:
    given = fit.method.free or fit.method.target is not None
    return (
        f"The response '{fit.design.response}' is constant"
        f"{' once the free columns and the target are taken out' if given else ''}."
    )
