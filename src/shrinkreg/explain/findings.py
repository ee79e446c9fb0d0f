"""What the user is told of a fit: its statuses and numbers, as sentences that name the columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Protocol

import numpy as np

from shrinkreg.bases.result import Context, CovarianceChoice
from shrinkreg.core.arrays import EPS, Array, ratio
from shrinkreg.core.status import Status
from shrinkreg.data import Design
from shrinkreg.engine import Solution
from shrinkreg.engine.shrinking import Shrinkage
from shrinkreg.errors import listing
from shrinkreg.explain.collinearity import (
    EXTREME_VIF,
    HIGH_VIF,
    dependence,
    inflation_factors,
    shrunk_names,
)
from shrinkreg.explain.selection import about_bounds
from shrinkreg.explain.terms import columns_by_term, whole_terms
from shrinkreg.explain.wording import number
from shrinkreg.notice import Notice, note, warning
from shrinkreg.shrinkage.rules import Criterion, Rule
from shrinkreg.shrinkage.submodel import Pretest, TowardSubmodel

FREQUENCY = re.compile(r"freq\w*|counts?|n|n_?obs|number", re.IGNORECASE)
WAY_OUT = 'Use the default estimator or "ridge" (k a number, or auto, gcv, loo, cv or evidence)'
BASE_FAILURES = Status.NOT_CONVERGED | Status.SEPARATED | Status.ZERO_SCALE


class NamedShrinkage(Shrinkage, Protocol):
    """With the user's own words for it."""

    @property
    def label(self) -> str: ...

    @property
    def free(self) -> tuple[str, ...]: ...

    @property
    def controls(self) -> tuple[str, ...]: ...


def refusal(design: Design, method: NamedShrinkage, solution: Solution) -> str | None:
    """Why there is no estimate, if there is none."""
    return Findings(design, method, solution).refusal()


@dataclass
class Findings:
    design: Design
    method: NamedShrinkage
    solution: Solution
    covariance: CovarianceChoice = "default"

    @property
    def context(self) -> Context:
        solution = self.solution
        return Context(
            self.design,
            solution.prepared.coordinates,
            solution.problem,
            solution.coef,
            self.method.estimator.shrinks,
            self.covariance,
        )

    def refusal(self) -> str | None:
        status, problem = Status(int(self.solution.status)), self.solution.problem
        label, title = self.method.label, self.solution.prepared.base.title
        if problem.n < 2 and not problem.known_dispersion:
            return "One row shows neither a slope nor an error. A regression needs at least two."
        if not status:
            return None
        if Status.FREE_ALIASED in status and self._unshrunk:
            return (
                f"The columns that are not shrunk, {listing(self._unshrunk)}, are constant or "
                "depend exactly on each other, so they have no unique coefficients. Free fewer of "
                "them."
            )
        if status & (BASE_FAILURES | Status.FREE_ALIASED):  # then of the base's own coefficients
            cause = self.solution.prepared.base_fit.cause(self.context, self._penalised_remedy)
            return cause or f"The base, {title}, did not converge. Look for extreme values."
        if Status.NOT_UNIQUE in status:
            remove = "use fewer predictors" if problem.wide else "remove a column"
            return (
                f"{self._dependence} So {title} has no unique estimate, and "
                f"'{label}' needs one. {WAY_OUT}, or {remove}."
            )
        if Status.NO_VARIANCE in status:
            if self._nothing_to_explain:
                return f"{self._constant_response} So '{label}' cannot be tuned. Check the column."
            return (
                f"With {int(problem.n)} rows and as many coefficients, none is left to estimate "
                f"the error variance, and '{label}' needs it. {WAY_OUT}."
            )
        tuned = self.solution.tuned.values
        if unknown := [name for name, value in tuned.items() if np.isnan(value)]:
            return (
                f"'{label}' finds no value for {listing(unknown)} on these data. Choose another "
                "rule, or give a number."
            )
        values = ", ".join(f"{name} = {value:g}" for name, value in tuned.items())
        return (
            f"'{label}' has no finite value on these data ({values}). "
            "Choose another rule, or give other numbers."
        )

    def warnings(self) -> Iterator[Notice]:
        """What nobody should use the fit without knowing. These checks are cheap."""
        problem, prepared = self.solution.problem, self.solution.prepared
        yield from (notice for notice in self.design.notices if notice.level == "warning")
        if name := self._weights_like_counts:
            yield warning(
                "weights_or_counts",
                f"The weights in '{name}' look like frequencies, but weights are relative, so the "
                f"fit has only {int(problem.n):,} observations. If each row stands for that many, "
                f'give counts="{name}" in their place.',
            )
        if constant := whole_terms(self.design, self._constant):
            yield warning(
                "constant_column",
                f"{columns_by_term(self.design, constant)} {'is' if len(constant) == 1 else 'are'} "
                "constant, so the data say nothing of the effect. The coefficient is held at "
                f"{'0' if prepared.coordinates.target is None else 'its target'}.",
            )
        if not problem.complete:
            outcome = (
                "The data cannot tell their effects apart, so the shrinkage shares them out."
                if self.method.estimator.shrinks
                else "Their coefficients are not determined, and are given as NaN."
            )
            if self.method.estimator.selects:
                outcome = "The data cannot tell their effects apart, so the penalty chooses."
            yield warning("aliased", f"{self._dependence} {outcome}")
        elif severe := self._severe_collinearity:
            yield warning(
                "collinearity",
                f"Severe collinearity: the other predictors all but determine {severe}, so a "
                "single coefficient among those means little.",
            )
        if self._nothing_to_explain and problem.lam.size:
            text = f"{self._constant_response} There is no R², standard error or p-value."
            yield warning("constant_response", text)
        elif problem.nu <= 0 and not problem.known_dispersion:
            yield warning(
                "no_error_df",
                "No degrees of freedom are left for the error: σ and the intervals rest on a "
                "prior.",
            )
        for name, value in self.solution.tuned.values.items():
            if value == np.inf and isinstance(rule := self.method.settings[name], Rule):
                yield warning(
                    "no_signal",
                    f"The rule '{rule.name}' finds its optimum at the edge, {name} = ∞: it sees "
                    "nothing in the predictors worth keeping.",
                )
        yield from prepared.base_fit.warnings(self.context)

    def notes(self) -> Iterator[Notice]:
        """Everything else that the user should be told."""
        solution, problem, method = self.solution, self.solution.problem, self.method
        yield from (notice for notice in self.design.notices if notice.level == "note")
        if spare := self._spare:
            yield note(
                "overlapping_controls",
                "The controls overlap: the others already account for "
                f"{columns_by_term(self.design, spare, 4)}. Holding those coefficients fixed "
                "changes no fitted value.",
            )
        yield from self._tuning()
        unwarned = not method.estimator.shrinks and not self._severe_collinearity
        if unwarned and (high := self._inflated(HIGH_VIF)):
            yield note(
                "collinearity",
                f"Collinearity inflates the standard errors of {high}. See `diagnose`.",
            )
        yield from self._amplified_noise()
        if isinstance(method.estimator, TowardSubmodel):
            yield note("submodel", self._against_submodel())
        elif method.free and method.estimator.shrinks:
            yield note(
                "free_columns",
                f"Though {listing(method.free)} {'is' if len(method.free) == 1 else 'are'} not "
                "shrunk, shrinking the other columns takes away some of their adjustment, and "
                "moves a free slope toward its crude estimate.",
            )
        if solution.prepared.coordinates.exact or solution.prepared.coordinates.stochastic:
            text = "The estimates, intervals and tests all take the restrictions to be true."
            yield note("restrictions", text)
        yield from about_bounds(self.design, solution)
        if method.target_fraction:
            yield note(
                "estimated_target",
                f"The target is {method.target_fraction:g} times the base estimate, which is not "
                "prior information. The variance and MSE allow for its being estimated.",
            )
        if problem.nu > 0 and problem.rss < (100 * EPS) ** 2 * problem.z2.sum():
            text = "The fit is exact up to rounding, so the standard errors reflect only rounding."
            yield note("exact_fit", text)
        yield from solution.prepared.base_fit.notes(self.context)
        if solution.penalised and method.estimator.tunes_itself and not solution.fallback:
            yield note(
                "penalised_likelihood",
                "With this little information for each coefficient, the shrinkage acts on the "
                "likelihood itself, which is more accurate than shrinking its maximum.",
            )

    def _tuning(self) -> Iterator[Notice]:
        tuned, estimator = self.solution.tuned, self.method.estimator
        for name, value in tuned.values.items():
            rule, (low, high, _) = self.method.settings[name], estimator.domain(name)
            if not isinstance(rule, Rule):
                if not low <= value <= high:
                    usual = f"the usual {low:g} to {high:g}"
                    yield note("unusual", f"{name} = {value:g} is outside {usual}; used as given.")
            elif (unclipped := tuned.unclipped[name]) != value:
                text = (
                    f"The rule '{rule.name}' gave {name} = {unclipped:.6g}, clipped to {value:g}."
                )
                yield note("clipped", text)
            elif isinstance(rule, Criterion) and value in (low, high) and value < np.inf:
                text = f"The rule '{rule.name}' finds its optimum at the edge, {name} = {value:g}."
                yield note("edge", text)
        for name, values in tuned.by_direction.items():
            used = values[self.solution.problem.lam > 0]
            span = f"from {used.min():.4g} to {used.max():.4g}"
            yield note("by_direction", f"{name} has a value for each direction, {span}.")
        alone = self.solution.problem.p > 1 and not self.method.free  # or the free ones may explain
        if estimator.tunes_itself and alone and self.solution.shrunk.df < 0.5:
            text = "The predictors explain little here, so the slopes are shrunk almost entirely."
            yield note("little_signal", text)

    def _against_submodel(self) -> str:
        free, shrunk = self.method.free, self.solution.shrunk
        submodel = f"the sub-model with {listing(free) if free else 'no predictors'}"
        share = float(ratio(shrunk.df, self.solution.problem.p))
        if isinstance(self.method.estimator, Pretest):
            verdict, chosen = ("rejects", "full ") if share else ("does not reject", "sub-")
            return f"The test {verdict} {submodel}, so this is the {chosen}model's estimate."
        return f"The estimate lies {share:.0%} of the way from {submodel} to the full model."

    def _amplified_noise(self) -> Iterator[Notice]:
        factors = self.solution.shrunk.factors
        if factors is not None and (noisy := (factors < -0.5) | (factors > 1.01)).any():
            worst = factors[noisy][np.abs(factors[noisy]).argmax()]
            yield note(
                "amplified_noise",
                f"In {noisy.sum()} of {self.solution.problem.p} directions the filter does not "
                f"damp the base estimate but multiplies it by as much as {worst:.2f}, so the noise "
                "there is kept or grows. The eigenvalues are too small for these parameters.",
            )

    @property
    def _severe_collinearity(self) -> str | None:
        """The eigenvalues bound the VIFs, and spare most fits the work of finding those."""
        problem = self.solution.problem
        possible = problem.p and problem.lam[problem.p - 1] * EXTREME_VIF < problem.lam[0]
        return self._inflated(EXTREME_VIF) if possible else None

    def _inflated(self, threshold: float) -> str | None:
        vif = inflation_factors(self.solution.problem)
        if not (self.solution.problem.complete and (vif >= threshold).any()):
            return None
        columns = columns_by_term(self.design, self._named(vif >= threshold), 5)
        return f"{columns} (VIFs up to {number(vif.max(), 2)})"

    @property
    def _dependence(self) -> str:
        listed = partial(columns_by_term, self.design)
        return dependence(self.solution.problem, self.design.names, listed)

    @property
    def _spare(self) -> list[str]:
        return [self.design.names[j - 1] for j in self.solution.prepared.coordinates.spare]

    @property
    def _weights_like_counts(self) -> str | None:
        """R's glm takes weights as frequencies wherever the mean fixes the variance."""
        plan, problem = self.design.plan, self.solution.problem
        name = plan.roles.get("weights", "")
        if not (problem.known_dispersion and FREQUENCY.fullmatch(name)) or plan.has_trials:
            return None
        total = plan.mean_weight * float(problem.n)
        return name if total > problem.n and abs(total - round(total)) < 1e-6 else None

    @property
    def _constant(self) -> list[str]:
        lengths, spare = self.solution.problem.inverse_lengths, set(self._spare)
        return [] if lengths.all() else [n for n in self._named(lengths == 0) if n not in spare]

    def _named(self, chosen: Array) -> list[str]:
        """Those of the shrunk columns that a mask chooses."""
        return list(compress(shrunk_names(self.solution.problem, self.design.names), chosen))

    @property
    def _unshrunk(self) -> tuple[str, ...]:
        return (*self.method.free, *self.method.controls)

    @property
    def _penalised_remedy(self) -> str:
        if self.method.estimator.penalises_likelihood or self.method.estimator.selects:
            return "Shrink those columns too, and leave out any option that needs that estimate"
        return "Use the default estimator, which then maximises a penalised likelihood"

    @property
    def _nothing_to_explain(self) -> bool:
        return bool(self.solution.problem.rss == 0 and not self.solution.problem.alpha.any())

    @property
    def _constant_response(self) -> str:
        given = self._unshrunk or self.solution.prepared.coordinates.target is not None
        return (
            f"The response '{self.design.response}' is constant"
            f"{' once the free columns and the target are taken out' if given else ''}."
        )
