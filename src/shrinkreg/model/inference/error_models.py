"""What each kind of base assumes of the errors, as covariances and resampling need to know it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from shrinkreg.bases.glm.gamma import GammaLikelihood
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.logistic import BinomialLikelihood
from shrinkreg.bases.glm.negbin import NegativeBinomialLikelihood
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.model.families.linear import Continuous
from shrinkreg.model.inference.outcomes import Outcome

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit


class Scores(NamedTuple):
    """The base solves Σ score × columns = 0, whose slope is -Σ curvature × columns columnsᵀ."""

    columns: Array  # (n, r)
    score: Array  # (n,)
    curvature: Array  # (n,)


@dataclass(frozen=True)
class ErrorModel(ABC):
    fit: Fit

    @property
    def base(self) -> Any:
        return self.fit.method.base

    @property
    def details(self) -> Any:
        return self.fit.base_fit.details

    def eta(self, rows: Rows) -> Array:
        """At the base's estimate."""
        return rows.linear_predictor(self.fit.solution.problem.coef(1.0))

    @abstractmethod
    def outcome(self) -> Outcome: ...

    @abstractmethod
    def scores(self, rows: Rows, basis: Array) -> Scores:
        """In the coordinates of `basis` (1 + p, r)."""


class Additive(ErrorModel):
    """Independent errors whose variances are σ² over the case weights."""

    def outcome(self) -> Outcome:
        return cast(Continuous, self.fit.family).outcome(self.fit)

    def whiten(self, rows: Rows, columns: Array) -> Array:
        """Columns (n, k), transformed as makes the errors independent and alike."""
        return columns if rows.weights is None else columns * np.sqrt(rows.weights)[:, None]

    def colour(self, rows: Rows, innovations: Array) -> Array:
        """The way back, for errors (..., n)."""
        return innovations if rows.weights is None else innovations / np.sqrt(rows.weights)

    def innovations(self, rows: Rows) -> Array:
        return self.whiten(rows, (rows.y - self.eta(rows))[:, None])[:, 0]

    def scores(self, rows: Rows, basis: Array) -> Scores:
        columns = self.whiten(rows, _in_basis(rows, basis))
        return Scores(columns, self.innovations(rows), np.ones(len(rows)))


class Robust(Additive):
    def scores(self, rows: Rows, basis: Array) -> Scores:
        columns, e, _ = super().scores(rows, basis)
        limit = self.base.c * self.details["scale"]
        return Scores(columns, self.base.psi.influence(e, limit), self.base.psi.slope(e, limit))


class Whitened(Additive):
    """Errors whose covariance the base has estimated."""

    def whiten(self, rows: Rows, columns: Array) -> Array:
        return self.base.whiten(rows, self.details, columns)

    def colour(self, rows: Rows, innovations: Array) -> Array:
        return self.base.colour(rows, self.details, innovations)


class Exponential(ErrorModel):
    """A generalised linear model's response."""

    @property
    def likelihood(self) -> Likelihood:
        """With its own parameter, if it has one, as fitted."""
        likelihood = self.details["surface"].likelihood
        if isinstance(likelihood, GammaLikelihood):
            return GammaLikelihood(shape=1 / max(self.fit.sigma**2, 1e-30))
        return likelihood

    def outcome(self) -> Outcome:
        match self.base.likelihood:
            case BinomialLikelihood():
                return Outcome("binomial")
            case GammaLikelihood():
                return Outcome("gamma", self.fit.sigma**2)
            case NegativeBinomialLikelihood():
                return Outcome("negbin", 1 / float(self.details["theta"]))
        return Outcome("poisson")

    def scores(self, rows: Rows, basis: Array) -> Scores:
        score, curvature, _ = self.likelihood.terms(rows.y, self.eta(rows)[None])
        weights = 1.0 if rows.weights is None else rows.weights
        return Scores(_in_basis(rows, basis), score[0] * weights, curvature[0] * weights)


BY_FAMILY = {"linear": Additive, "robust": Robust, "gls": Whitened, "glm": Exponential}


def error_model(fit: Fit) -> ErrorModel:
    return BY_FAMILY[fit.method.base.family.partition("_")[0]](fit)


def _in_basis(rows: Rows, basis: Array) -> Array:
    return basis[0] + rows.matrix @ basis[1:]
