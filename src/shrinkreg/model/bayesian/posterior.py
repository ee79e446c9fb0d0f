"""`sr.bayes` and its result."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.bases import DEFAULT_BASE, Base
from shrinkreg.bases.distribution import Gaussian, Outcome
from shrinkreg.bases.result import log_weights
from shrinkreg.checks import Seed, generator, require_draws
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.data import Design
from shrinkreg.data.types import Data, FormulaOrX, PerRow, Read
from shrinkreg.errors import EstimationError, SpecificationError, warn
from shrinkreg.explain.collinearity import dependence
from shrinkreg.inference.mixture import Marginals, Mixture
from shrinkreg.model.bayesian.priors import PRIORS, Flat, Prior
from shrinkreg.model.display import Displayed
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.fitting import fit_data
from shrinkreg.model.method import Method, base_of, from_call
from shrinkreg.model.prediction.predict import Predicts
from shrinkreg.model.prediction.predictor import Predictor, constant_columns, mean_weight
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notice import Notice, Noticed

if TYPE_CHECKING:
    import pandas as pd

COORDINATES = ("scale", "intercept", "free", "controls", "target")


def bayes(
    model: FormulaOrX,
    data: Data,
    prior: str = "spectral",
    *,
    weights: PerRow | None = None,
    counts: PerRow | None = None,
    offset: PerRow | None = None,
    read: Read | None = None,
    **options: Any,
) -> BayesianFit:
    """The exact posterior of a linear model with normal errors.

    The intercept and any free columns have a flat prior, and σ² has the prior 1/σ². The shrunk
    coefficients have one of these:

    - "spectral": a mixture of normals over the strength and shape of the shrinkage. Its posterior
      mean is the estimator `spectral`.
    - "flat": uniform, which gives least squares.
    - "conjugate": normal, with covariance σ²/k in the fit's coordinates or σ² × `covariance` in
      data units. It gives ridge toward `target`.
    - "g": normal, with g times the covariance of least squares (Zellner). It goes g/(1 + g) of the
      way from `target` to least squares.

    By default the last two are each worth one row of data: k = mean(λ)/n and g = n. The flat prior
    and the g-prior are refused where columns are aliased or outnumber the rows.

    Args:
        model, data, weights, counts, offset, read: as in `sr.fit`.
        prior: "spectral" (also called "adaptive"), "flat", "conjugate" or "g".
        **options:
            g: for the g-prior.
            k, covariance: one of them, for the conjugate prior. `covariance` is one variance, one
                for each shrunk coefficient, or their matrix.
            shape, rate: make σ² inverse gamma, under the conjugate prior.
            target: the prior mean, in data units.
            scale, intercept, free, controls: as in `sr.fit`. What is not shrunk has a flat prior.

    Returns:
        The posterior, which prints as a summary.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.bayes("y ~ x1 + x2", cement, "flat").mean.round(3).to_dict()
        {'Intercept': 52.577, 'x1': 1.468, 'x2': 0.662}
    """
    coordinates = {word: options.pop(word, None) for word in COORDINATES}
    chosen = _prior(prior, options)
    columns = {"weights": weights, "counts": counts, "offset": offset}
    fit = fit_data(model, data, Method.of("spectral", coordinates), read=read, **columns)
    _refuse_improper(fit, chosen)
    result = BayesianFit(fit, chosen, *chosen.update(fit.solution.prepared))
    for message in fit.warnings:
        warn(message)
    return result


@dataclass(frozen=True, repr=False, eq=False)
class BayesianFit(Displayed, Noticed, Predicts):
    """The result of `sr.bayes`.

    Attributes:
        fit: the "spectral" fit to the same data.
        prior: with its settings.
        mixture: the posterior, as a mixture of t distributions.

    Examples:
        >>> posterior = sr.bayes("y ~ .", sr.datasets.load("portland_cement"))
        >>> list(posterior.table()), posterior.sample(100).shape
        (['mean', 'sd', 'lower', 'upper', 'p_positive'], (100, 5))
    """

    fit: Fit
    prior: Prior
    mixture: Mixture
    _unweighted_evidence: float

    @property
    def design(self) -> Design:
        """The data, as they were read."""
        return self.fit.design

    @property
    def base(self) -> Base:
        """Least squares."""
        return self.fit.base

    @cached_property
    def mean(self) -> pd.Series:
        """Each coefficient's posterior mean."""
        return self._estimates.named(self.mixture.mean, "mean")

    @cached_property
    def sd(self) -> pd.Series:
        """Each coefficient's posterior standard deviation."""
        return self._estimates.named(self._informed(self._marginals.sd), "sd")

    @cached_property
    def p_positive(self) -> pd.Series:
        """The posterior probability that each coefficient is above zero."""
        from scipy.special import stdtr

        weights, centres, scales, dof = self._marginals
        above = dot(weights, stdtr(dof[..., None], ratio(centres, scales)))
        return self._estimates.named(self._informed(above), "p_positive")

    @property
    def sigma(self) -> float:
        """The error's standard deviation, as 1 / √(posterior mean of 1 / σ²)."""
        return (
            self._estimates.to_unit_weight
            / float(self.mixture.weights @ self.mixture.scales**-2) ** 0.5
        )

    @cached_property
    def log_marginal_likelihood(self) -> float:
        """Differences are log Bayes factors, between models with the same rows, free columns and
        prior for σ². NaN under the flat prior, which has none."""
        return self._unweighted_evidence + log_weights(self.design.rows) / 2

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Equal-tailed credible intervals."""
        import pandas as pd

        limits = self._informed(np.array(self._marginals.interval(level))).T[
            self._estimates.reported
        ]
        frame = pd.DataFrame(limits, self.fit.terms, ["lower", "upper"])
        frame.attrs = {"level": level, "label": f"credible intervals under the {self.prior.title}"}
        return frame

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """The mean, standard deviation, interval at this `level` and probability of each sign."""
        import pandas as pd

        limits = self.interval(level)
        frame = pd.concat([self.mean, self.sd, limits, self.p_positive], axis=1)
        frame.attrs = limits.attrs
        return frame

    def sample(self, draws: int = 4000, seed: Seed = 0, sigma: bool = False) -> pd.DataFrame:
        """Exact, independent draws of the coefficients; with `sigma`, a last column holds σ."""
        import pandas as pd

        require_draws(draws, len(self.mixture.anchor), least=1)
        coef, scale = self.mixture.sample(draws, generator(seed))
        frame = pd.DataFrame(coef[:, self._estimates.reported], columns=self.fit.terms)
        if sigma:
            scale = scale * self._estimates.to_unit_weight
            frame.insert(frame.shape[1], "sigma", scale, allow_duplicates=True)
        return frame

    @property
    def statistics(self) -> dict[str, float]:
        """The figures of the summary, by label."""
        figures = {"rows": self.fit.n, "σ": self.sigma / self._estimates.to_unit_weight}
        evidence = self.log_marginal_likelihood
        return figures if np.isnan(evidence) else figures | {"log marginal likelihood": evidence}

    @property
    def notices(self) -> list[Notice]:
        """Everything that the user should be told, the warnings first."""
        notes = (notice for notice in self.design.notices if notice.level == "note")
        return [*self._estimates.warnings, *notes]

    @property
    def _estimates(self) -> Estimates:
        return estimates_of(self.fit)

    @property
    def _fitted_design(self) -> Design:
        return self.design

    @cached_property
    def _predictor(self) -> Predictor:
        recipe, base, mixture = self.design.recipe, self.fit.method.base, self.mixture
        unit = Outcome(Gaussian(1.0))  # each component of the mixture has its own σ
        prepared = self._estimates.prepared
        weight, constants = mean_weight(prepared), constant_columns(prepared)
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
    if base_of(options.pop("base", DEFAULT_BASE)) != DEFAULT_BASE:
        raise SpecificationError(
            "sr.bayes is for normal errors, where the posterior is exact. For another base, use "
            'sr.fit(..., base=...).conf_int(method="posterior").'
        )
    text = re.sub(r"(?i)^(\s*\w+)[_-]prior", r"\1", str(text))
    return from_call("prior", text, PRIORS, options, also=COORDINATES)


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
