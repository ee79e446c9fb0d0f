"""`sr.bayes` and its result."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.errors import EstimationError, SpecificationError, unknown, warn
from shrinkreg.explain.collinearity import dependence
from shrinkreg.inference.draws import generator, require_draws
from shrinkreg.inference.marginals import Marginals
from shrinkreg.inference.mixture import Mixture
from shrinkreg.model.bayesian.priors import PRIORS, Flat, Prior
from shrinkreg.model.display import Displayed
from shrinkreg.model.families.linear import log_weights
from shrinkreg.model.fitting import fit_data
from shrinkreg.model.inference.outcomes import Outcome
from shrinkreg.model.method import Method, read_call
from shrinkreg.model.prediction.predicting import Predicts
from shrinkreg.model.prediction.predictor import Predictor, constant_columns, mean_weight

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.data import Design
    from shrinkreg.model.result import Fit

COORDINATES = ("scale", "intercept", "free", "target")


def bayes(
    model: Any,
    data: Any,
    prior: str = "adaptive",
    *,
    weights: Any = None,
    offset: Any = None,
    read: Any = None,
    **options: Any,
) -> BayesianFit:
    """The exact posterior of a linear model with normal errors.

        sr.bayes("employed ~ .", frame)
        sr.bayes(X, y, "conjugate", k=0.1, target=[1, 1, 0])

    Args:
        model, data, weights, offset, read: as in `sr.fit`.
        prior: "adaptive" (that of the default estimator), "flat", "conjugate" or "g".
        **options:
            g: for the g-prior.
            k or covariance, shape, rate: for the conjugate prior.
            target: the prior mean, in data units.
            scale, intercept, free: as in `sr.fit`. Free coefficients have a flat prior.
    """
    coordinates = {word: options.pop(word, None) for word in COORDINATES}
    chosen = _prior(prior, options)
    fit = fit_data(
        model, data, Method.of("adaptive", coordinates), weights=weights, offset=offset, read=read
    )
    _refuse_improper(fit, chosen)
    result = BayesianFit(fit, chosen, *chosen.update(fit.solution.prepared))
    for message in fit.warnings:
        warn(message)
    return result


@dataclass(frozen=True, repr=False, eq=False)
class BayesianFit(Displayed, Predicts):
    fit: Fit  # the default fit to the same data, which has the names
    prior: Prior
    mixture: Mixture
    unweighted_evidence: float

    @property
    def design(self) -> Design:
        return self.fit.design

    @cached_property
    def mean(self) -> pd.Series:
        return self.fit.named(self.mixture.mean, "mean")

    @cached_property
    def sd(self) -> pd.Series:
        return self.fit.named(self._informed(self._marginals.sd), "sd")

    @cached_property
    def p_positive(self) -> pd.Series:
        """The posterior probability that each coefficient is above zero."""
        from scipy.special import stdtr

        weights, centres, scales, dof = self._marginals
        above = dot(weights, stdtr(dof[..., None], ratio(centres, scales)))
        return self.fit.named(self._informed(above), "p_positive")

    @property
    def sigma(self) -> float:
        """The error's standard deviation, as 1 / √(posterior mean of 1 / σ²)."""
        return float(self.mixture.weights @ self.mixture.scales**-2) ** -0.5

    @cached_property
    def log_marginal_likelihood(self) -> float:
        """Differences are log Bayes factors, between models with the same rows, free columns and
        prior for σ². NaN under the flat prior, which has none."""
        return self.unweighted_evidence + log_weights(self.design.rows) / 2

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Equal-tailed credible intervals."""
        import pandas as pd

        limits = self._informed(np.array(self._marginals.interval(level))).T[self.fit.shown]
        frame = pd.DataFrame(limits, self.fit.terms, ["lower", "upper"])
        frame.attrs = {"level": level, "label": f"credible intervals under the {self.prior.title}"}
        return frame

    def table(self, level: float = 0.95) -> pd.DataFrame:
        import pandas as pd

        limits = self.interval(level)
        frame = pd.concat([self.mean, self.sd, limits, self.p_positive], axis=1)
        frame.attrs = limits.attrs
        return frame

    def sample(self, draws: int = 4000, seed: Any = 0, sigma: bool = False) -> pd.DataFrame:
        """Exact, independent draws of the coefficients; with `sigma`, a last column holds σ."""
        import pandas as pd

        require_draws(draws, len(self.mixture.anchor), least=1)
        coef, scale = self.mixture.sample(draws, generator(seed))
        frame = pd.DataFrame(coef[:, self.fit.shown], columns=self.fit.terms)
        if sigma:
            frame.insert(frame.shape[1], "sigma", scale, allow_duplicates=True)
        return frame

    @property
    def statistics(self) -> dict[str, float]:
        figures = {"rows": self.fit.n, "σ": self.sigma}
        evidence = self.log_marginal_likelihood
        return figures if np.isnan(evidence) else figures | {"log marginal likelihood": evidence}

    @property
    def notes(self) -> list[str]:
        return [*self.fit.warnings, *self.design.notes]

    @cached_property
    def predictor(self) -> Predictor:
        recipe, base, mixture = self.design.recipe, self.fit.method.base, self.mixture
        unit = Outcome("normal", 1.0)  # each component of the mixture has its own σ
        weight, constants = mean_weight(self.fit), constant_columns(self.fit)
        return Predictor(
            recipe, base, mixture.mean, unit, 1.0, weight, mixture=mixture, constants=constants
        )

    @cached_property
    def _marginals(self) -> Marginals:
        return self.mixture.marginals()

    def _informed(self, values: Array) -> Array:
        """A constant column has no scale, and so no prior unless one was given in data units."""
        return np.where(self._marginals.scales.any(axis=-1), values, np.nan)


def _prior(text: str, options: dict[str, Any]) -> Prior:
    name, written = read_call(str(text))
    name = name.removesuffix("_prior")
    if name not in PRIORS:
        raise SpecificationError(unknown("prior", name, PRIORS))
    if str(options.pop("base", "ols")) != "ols":
        raise SpecificationError(
            "sr.bayes is for normal errors, where the posterior is exact. For another base, use "
            'sr.fit(..., base=...).conf_int(method="posterior").'
        )
    settings = [field.name for field in dataclasses.fields(PRIORS[name])]
    for word in written | options:
        if word not in settings:
            kind = f"option of the prior '{name}' named"
            raise SpecificationError(unknown(kind, word, [*settings, *COORDINATES]))
    return PRIORS[name](**written | options)


def _refuse_improper(fit: Fit, prior: Prior) -> None:
    problem = fit.solution.problem
    way_out = 'Use the default prior or "conjugate".'
    if prior.needs_base and not problem.complete:
        cause = dependence(problem, fit.design.names)
        raise EstimationError(f"{cause} So the {prior.title} gives no posterior. {way_out}")
    if problem.rss + problem.z2.sum() == 0:
        raise EstimationError(
            f"The response '{fit.design.response}' leaves nothing to explain, so σ has no "
            "posterior. Check the column."
        )
    if isinstance(prior, Flat) and problem.rss == 0:
        raise EstimationError(f"The fit is exact, so the flat prior gives no posterior. {way_out}")
