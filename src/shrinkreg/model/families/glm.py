"""Generalised linear models."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from shrinkreg.bases.glm import Firth, GeneralisedLinear, NegativeBinomial, separation
from shrinkreg.bases.glm.logistic import BinomialLikelihood
from shrinkreg.bases.glm.profile import Profile
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.status import Status
from shrinkreg.errors import listing
from shrinkreg.inference.normal import critical
from shrinkreg.model.families import glm_response
from shrinkreg.model.families.family import BaseInference, Family
from shrinkreg.model.families.glm_response import use
from shrinkreg.model.inference.effects import ratios
from shrinkreg.model.inference.likelihood import Measures, measures
from shrinkreg.shrinkage.catalogue import ADAPTIVE, NONE

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.bases import Base
    from shrinkreg.data import Design
    from shrinkreg.model.result import Fit

FEW_EVENTS = 10  # for each predictor (Peduzzi et al. 1996)
OVERDISPERSED = 1.5  # Pearson's χ² over its degrees of freedom: intervals are 18% too short
PROFILED = 50_000_000  # rows × coefficients³, beyond which profiling would keep the user waiting
PROFILED_ROWS = 20_000


class Generalised(Family):
    def check(self, design: Design, base: Base) -> None:
        glm_response.check(design, cast(GeneralisedLinear, base))

    def cause(self, fit: Fit, status: Status) -> str | None:
        if Status.SEPARATED not in status:
            return None
        method = fit.method
        firth = "firth" if _binomial(fit) else "firth(model=poisson)"
        if method.estimator is ADAPTIVE:
            remedy = "Shrink those columns too, and leave out any option that needs that estimate"
        else:
            remedy = "Use the default estimator, which then maximises a penalised likelihood"
        to_shrink = "" if method.estimator is NONE else f" for '{method.label}' to shrink"
        return (
            f"{_separation(fit)} So there is no maximum likelihood estimate{to_shrink}. "
            f'{remedy}; or use base="{firth}", whose estimate is always finite.'
        )

    def warnings(self, fit: Fit) -> list[str]:
        if not fit.solution.fallback:
            return list(_overdispersion(fit))
        return [
            f"{_separation(fit)} So there is no maximum likelihood estimate. This fit maximises "
            "the likelihood under the default prior: it is finite, but the sizes of those effects "
            "and the intervals rest on that prior. For p-values, use likelihood-ratio tests."
        ]

    def notes(self, fit: Fit) -> list[str]:
        found = list(_few_events(fit)) if _binomial(fit) else []
        if fit.solution.penalised and not fit.solution.fallback:
            found.append(
                "With this little information for each coefficient, the default maximises the "
                "likelihood under its prior, which is more accurate than shrinking the maximum."
            )
        if fit.base_fit.details.get("theta") == np.inf:
            found.append("The counts are not overdispersed: θ = ∞, and this is Poisson's fit.")
        return found

    def statistics(self, fit: Fit) -> dict[str, float]:
        found, figures = _measures(fit), {}
        if _binomial(fit):
            figures["events"] = found.events
        figures["deviance"] = found.deviance
        if "theta" in fit.base_fit.details:
            figures["θ"] = float(fit.base_fit.details["theta"])
        elif _can_be_overdispersed(fit):
            figures["Pearson χ²/df"] = _dispersion(fit)[0]
        return figures

    def tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        title = f"{_base(fit).likelihood.ratio.capitalize()}s"
        return {title: ratios(fit).drop(columns="p_value")} if fit.design.names else {}

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        base, value = _base(fit), _measures(fit).log_likelihood
        own = not base.known_dispersion or (isinstance(base, NegativeBinomial) and not base.theta)
        return (value, int(own)) if np.isfinite(value) else None

    def inference(self, fit: Fit, level: float) -> BaseInference | None:
        from scipy.special import chdtrc

        base, surface, coordinates = _base(fit), _surface(fit), fit.solution.prepared.coordinates
        large = fit.n > PROFILED_ROWS or fit.n * surface.rank**3 > PROFILED
        if large or not base.known_dispersion or coordinates.exact or coordinates.stochastic:
            return None
        axes = surface.basis.coef(np.eye(surface.rank)).T
        wanted = fit.determined & axes.any(axis=1)
        if not wanted.any():
            return None
        start = surface.theta(fit.solution.problem.coef(1.0))
        profile = Profile(base.objective(surface), surface, start, axes[wanted])
        found = np.full((3, len(wanted)), np.nan)
        found[:2, wanted] = profile.limits(float(critical(level, np.inf)))
        found[2, wanted] = chdtrc(1, profile.statistics())
        method = "penalised profile likelihood" if isinstance(base, Firth) else "profile likelihood"
        if np.isnan(found[:, wanted]).any():
            method += " (Wald, where that could not be followed)"
        return BaseInference(found[0], found[1], found[2], method)


def _separation(fit: Fit) -> str:
    """What separates which rows, as a sentence."""
    prepared, response = fit.solution.prepared, f"'{fit.design.response}'"
    surface = _base(fit).whole_surface(prepared.rows, prepared.base_fit, prepared.coordinates)
    if surface.rank >= fit.n:
        return (
            f"Separation: {len(fit.design.names):,} predictors can fit any {fit.n:,} rows of "
            f"{response} exactly."
        )
    found = separation.describe(surface)
    columns = listing(fit.design.names[j - 1] for j in found.columns)
    subject = columns if len(found.columns) == 1 else f"a combination of {columns or 'the columns'}"
    rows = f"{found.rows:,} of the {fit.n:,} rows"
    if not _binomial(fit):
        return f"Separation: {subject} picks out {rows}, in all of which {response} is 0."
    if found.complete:
        return (
            f"Complete separation: {subject} predicts {response} perfectly in all {fit.n:,} rows."
        )
    return f"Quasi-complete separation: {subject} predicts {response} perfectly in {rows}."


def _can_be_overdispersed(fit: Fit) -> bool:
    """A 0 or 1 has no variance but that which its mean gives it."""
    problem = fit.solution.problem
    free = fit.design.has_trials if _binomial(fit) else "theta" not in fit.base_fit.details
    return bool(free and problem.known_dispersion and problem.nu > 0 and not fit.solution.fallback)


def _dispersion(fit: Fit) -> tuple[float, float]:
    """Pearson's χ² over its degrees of freedom, and those. Weights other than trials count rows."""
    problem = fit.solution.problem
    repeats = 0 if fit.design.has_trials else fit.solution.prepared.observations - problem.n
    df = float(problem.nu + max(float(repeats), 0))
    return float(problem.rss) / df, df


def _overdispersion(fit: Fit) -> Iterator[str]:
    if fit.covariance or not _can_be_overdispersed(fit):
        return
    ratio, df = _dispersion(fit)
    if ratio < OVERDISPERSED:
        return
    from scipy.special import chdtrc

    if chdtrc(df, ratio * df) < 0.001:
        remedy = 'cov="hc3"' if _binomial(fit) else use("negbin")
        yield (
            f"Overdispersion: '{fit.design.response}' varies {ratio:.3g} times "
            f"as much as {fit.method.base.title} allows, so that model's intervals and p-values "
            f"are too small. Use {remedy}."
        )


def _few_events(fit: Fit) -> Iterator[str]:
    found, predictors = _measures(fit), _surface(fit).rank - (fit.method.intercept != "none")
    rarer = min(found.events, found.trials - found.events)
    if rarer < FEW_EVENTS * predictors:
        plain = fit.method.estimator is NONE and not isinstance(fit.method.base, Firth)
        yield (
            f"The rarer outcome occurs {rarer:,.6g} times, which is {rarer / predictors:.2g} "
            f"events per variable. Below about {FEW_EVENTS}, maximum likelihood overstates "
            "effects" + (f": prefer the default estimator, or {use('firth')}." if plain else ".")
        )


def _base(fit: Fit) -> GeneralisedLinear:
    return cast(GeneralisedLinear, fit.method.base)


def _binomial(fit: Fit) -> bool:
    return isinstance(_base(fit).likelihood, BinomialLikelihood)


def _surface(fit: Fit) -> Surface:
    return fit.base_fit.details["surface"]


def _measures(fit: Fit) -> Measures:
    return measures(fit.design.rows, _surface(fit).likelihood, fit.solution.coef)


FAMILY = Generalised()
