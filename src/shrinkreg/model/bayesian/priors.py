"""Each prior turns a least-squares problem into a posterior and a marginal likelihood.

The free coefficients always have a flat prior, and the others are centred on the target.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shrinkreg.checks import is_between
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import Factor
from shrinkreg.engine import Prepared
from shrinkreg.errors import SpecificationError
from shrinkreg.inference.mixture import Mixture, hidden_space, spectral_mixture


@dataclass(frozen=True)
class Prior(ABC):
    """A subclass's fields are its settings."""

    title: ClassVar[str]
    needs_base: ClassVar[bool] = False  # it is improper where least squares is not unique

    @abstractmethod
    def update(self, prepared: Prepared) -> tuple[Mixture, float]:
        """The posterior, and the log marginal likelihood but for the case weights' Jacobian."""


@dataclass(frozen=True)
class Flat(Prior):
    title = "flat prior"
    needs_base = True

    def update(self, prepared: Prepared) -> tuple[Mixture, float]:
        problem = prepared.problem
        return _mixture(prepared, 1.0 * (problem.lam > 0), problem.rss, problem.nu), math.nan


@dataclass(frozen=True)
class Zellner(Prior):
    """The slopes' prior covariance is g times that of least squares."""

    title = "g-prior"
    needs_base = True

    g: float | None = None  # by default the number of rows: the prior is worth one of them

    def __post_init__(self) -> None:
        _require("g", self.g)

    def update(self, prepared: Prepared) -> tuple[Mixture, float]:
        problem = prepared.problem
        return _given_signal(prepared, (self.g or problem.n) * (problem.lam > 0))


@dataclass(frozen=True)
class Conjugate(Prior):
    """Normal, with covariance σ² / k in the fit's coordinates or σ² `covariance` in data units,
    and σ² inverse gamma. A shape and rate of 0 give the prior 1 / σ²."""

    title = "normal–inverse-gamma prior"

    k: float | None = None  # by default the prior is worth one row
    covariance: Any = None  # a variance, one for each shrunk coefficient, or their matrix
    shape: float = 0.0
    rate: float = 0.0

    def __post_init__(self) -> None:
        _require("k", self.k)
        if self.k is not None and self.covariance is not None:
            raise SpecificationError("Give k or covariance, not both.")
        if self.shape or self.rate:
            _require("shape, when rate is given,", self.shape)
            _require("rate, when shape is given,", self.rate)

    def update(self, prepared: Prepared) -> tuple[Mixture, float]:
        if self.covariance is not None:
            return self._as_rows(prepared)
        problem = prepared.problem
        one_row = ratio(problem.lam.sum() / problem.n, (problem.inverse_lengths > 0).sum())
        k = self.k or one_row or 1  # any will do where every column is constant
        return _given_signal(prepared, problem.lam / k, 1 / float(k), self.shape, self.rate)

    def _as_rows(self, prepared: Prepared) -> tuple[Mixture, float]:
        """The prior is worth one more row of data for each coefficient; the rest is flat."""
        shrunk, factor = prepared.problem.shrunk, prepared.base_fit.information
        whiten, target = self._whitening(len(shrunk)), prepared.coordinates.target
        root = np.zeros((len(shrunk), factor.root.shape[-1]))
        root[:, shrunk] = whiten
        response = np.zeros(len(root)) if target is None else root @ target
        rows = Factor(root, response, np.zeros(()), np.asarray(len(root)), 0 * factor.origin)
        joined = replace(
            prepared, base_fit=replace(prepared.base_fit, information=factor.merge(rows))
        )
        problem = joined.problem
        if problem.p < len(shrunk):
            raise SpecificationError(
                "The covariance is too wide to tell aliased columns apart. Make it smaller."
            )
        scatter, dof = problem.rss + 2 * self.rate, problem.nu + 2 * self.shape
        log_root = np.log(whiten.diagonal() * problem.inverse_lengths).sum()
        volume = np.log(problem.lam).sum() - 2 * log_root
        return (
            _mixture(joined, np.ones(len(shrunk)), scatter, dof),
            float(_evidence(prepared, volume, scatter, self.shape, self.rate)),
        )

    def _whitening(self, size: int) -> Array:
        """Upper triangular U with UᵀU the inverse of the covariance."""
        try:
            matrix = np.asarray(self.covariance, dtype=float)
            matrix = np.diag(np.broadcast_to(matrix, size)) if matrix.ndim < 2 else matrix
            if (
                matrix.shape == (size, size)
                and np.isfinite(matrix).all()
                and np.allclose(matrix, matrix.T, atol=0)
            ):
                return np.linalg.inv(np.linalg.cholesky(matrix[::-1, ::-1]))[::-1, ::-1]
        except (TypeError, ValueError):
            pass
        raise SpecificationError(
            f"covariance must be a positive number, {size} of them, or a symmetric positive "
            f"definite {size} × {size} matrix, in the order of the coefficients that are shrunk."
        )


@dataclass(frozen=True)
class Spectral(Prior):
    title = "spectral prior"

    def update(self, prepared: Prepared) -> tuple[Mixture, float]:
        posterior = prepared.posterior
        best = posterior.weights.argmax()  # Bayes' rule at any one component gives the total
        given = _evidence(prepared, np.log1p(posterior.signal[best]).sum(), posterior.scatter[best])
        evidence = given + posterior.log_prior[best] - np.log(posterior.weights[best])
        return spectral_mixture(prepared), float(evidence)


PRIORS: dict[str, type[Prior]] = {
    "spectral": Spectral,
    "adaptive": Spectral,
    "flat": Flat,
    "conjugate": Conjugate,
    "g": Zellner,
}


def _given_signal(
    prepared: Prepared, signal: Array, unseen: float = 0, shape: float = 0, rate: float = 0
) -> tuple[Mixture, float]:
    """For a prior whose variance in each direction is `signal` times that of least squares."""
    problem = prepared.problem
    scatter = problem.rss + (problem.z2 / (1 + signal)).sum() + 2 * rate
    dof = problem.nu + problem.p + 2 * shape
    return (
        _mixture(prepared, signal / (1 + signal), scatter, dof, unseen),
        float(_evidence(prepared, np.log1p(signal).sum(), scatter, shape, rate)),
    )


def _mixture(
    prepared: Prepared, factors: Array, scatter: Array, dof: Array, unseen: float = 0
) -> Mixture:
    problem = prepared.problem
    return Mixture(
        problem.anchor,
        problem.directions,
        problem.free_root,
        np.ones(1),
        (factors * problem.alpha)[None],
        np.where(problem.lam > 0, ratio(factors, problem.lam), unseen)[None],
        np.sqrt(scatter / dof)[None],
        np.asarray(dof),
        hidden_space(prepared, np.full(1, unseen)),
    )


def _evidence(
    prepared: Prepared, volume: Array, scatter: Array, shape: float = 0, rate: float = 0
) -> Array:
    """`volume` is the log determinant of the prior's covariance over the posterior's."""
    problem = prepared.problem
    half = float(problem.n - problem.n_free) / 2
    free, _ = prepared.coordinates.split(len(problem.anchor) - 1)
    flat = np.linalg.slogdet(problem.free_root[free])[1]
    proper = shape * math.log(rate) - math.lgamma(shape) if shape else 0.0
    variance = math.lgamma(shape + half) - (shape + half) * np.log(scatter / 2)
    return flat - volume / 2 + proper + variance - half * math.log(2 * math.pi)


def _require(name: str, value: object) -> None:
    if value is not None and not is_between(value, 0, math.inf):
        raise SpecificationError(f"The prior's {name} must be a positive number, not {value!r}.")
