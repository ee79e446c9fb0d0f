"""Covariances that do not trust the model's errors: HC, HAC and cluster."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.errors import EstimationError, SpecificationError, unknown
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Normal
from shrinkreg.model.inference.error_models import Scores, error_model
from shrinkreg.model.method import read_call

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit

KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster")
LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
FEW_CLUSTERS = 30
FULL_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class Covariance:
    kind: str
    lags: int | None = None

    @staticmethod
    def of(cov: Any, grouped: bool) -> Covariance | None:
        """From the words of `sr.fit`; None for the base's own covariance."""
        if cov is None:
            return Covariance("cluster") if grouped else None
        kind, settings = read_call(str(cov))
        if kind not in KINDS:
            raise SpecificationError(unknown("covariance", kind, KINDS))
        if grouped != (kind == "cluster"):
            raise SpecificationError('cov="cluster" and groups= go together: give both or neither.')
        lags = settings.pop("lags", None) if kind == "hac" else None
        if settings or not (lags is None or (isinstance(lags, int) and lags >= 0)):
            raise SpecificationError(
                f'Cannot use {cov!r}. The only setting is a whole number of lags: "hac(lags=4)".'
            )
        return None if kind == "classical" else Covariance(kind, lags)

    @property
    def label(self) -> str:
        return "cluster-robust" if self.kind == "cluster" else self.kind.upper()

    def lags_for(self, n: int) -> int:
        """By default, Newey and West's rule of thumb."""
        return int(4 * (n / 100) ** (2 / 9)) if self.lags is None else self.lags

    def note(self, fit: Fit) -> str:
        if self.kind == "cluster":
            count = clusters(fit)
            doubt = " With so few, they tend to be too small." * (count < FEW_CLUSTERS)
            return f"Standard errors allow for dependence within each of {count:,} clusters.{doubt}"
        if self.kind == "hac":
            return (
                "Standard errors allow for unequal variances, and for correlation up to lag "
                f"{self.lags_for(fit.n)} in the order of the rows (Newey and West)."
            )
        return f"Standard errors allow for unequal variances ({self.label})."

    def warnings(self, fit: Fit) -> list[str]:
        if self.kind != "cluster" or fit.base_normal.root.any(axis=0).all():
            return []
        return [
            "The clusters show nothing of the error in some directions: there are no more of them "
            "than coefficients, or a term singles one out, as a fixed effect does. Such a term's "
            "standard error is too small, and so are its interval and p-value."
        ]

    def normal(self, fit: Fit) -> Normal:
        """The base's estimate, with this covariance in place of its own."""
        self._check(fit)
        own, problem = intervals.base_normal(fit.solution.prepared), fit.solution.problem
        basis = problem.covariance_root(1.0)
        basis = basis[:, basis.any(axis=0)]  # in which the bread is close to the identity
        bread = self._summed(fit, basis, lambda s: (s.columns.T * s.curvature) @ s.columns)
        if (np.linalg.eigvalsh(bread) <= 1e-10 * np.trace(bread)).any():
            raise EstimationError(
                f"There is no {self.label} covariance: the rows that {fit.method.base.title} "
                "trusts do not determine every coefficient. Leave out cov=, or use fewer columns."
            )
        inverse = np.linalg.inv(bread)
        dof = np.asarray(clusters(fit) - 1.0) if self.kind == "cluster" else own.dof
        values, vectors = np.linalg.eigh(self._meat(fit, basis, inverse))
        values *= values > 1e-13 * max(values.max(initial=0), fit.sigma**2)
        return Normal(own.estimate, basis @ (inverse @ vectors * np.sqrt(values)), dof)

    def _meat(self, fit: Fit, basis: Array, inverse_bread: Array) -> Array:
        """The covariance of the summed scores, with the customary allowance for a small sample."""
        n = fit.n
        small_sample = n / max(n - len(inverse_bread), 1)
        if self.kind in ("cluster", "hac"):
            rows = fit.design.rows.in_memory(f"The {self.label} covariance")
            scores = error_model(fit).scores(rows, basis)
            if self.kind == "hac":
                return _bartlett(scores, self.lags_for(n)) * small_sample
            count = clusters(fit)
            meat = _by_cluster(scores, fit.design.groups, count)
            return meat * (small_sample * (n - 1) / n * count / (count - 1))
        power = LEVERAGE_POWER.get(self.kind, 0)
        meat = self._summed(fit, basis, lambda s: _by_row(s, inverse_bread, power, fit.sigma))
        return meat * small_sample if self.kind == "hc1" else meat

    def _summed(self, fit: Fit, basis: Array, function: Callable[[Scores], Array]) -> Array:
        model, rows = error_model(fit), fit.design.rows
        if fit.method.base.ordered:  # a row's score involves the row before it
            return function(model.scores(rows.in_memory(self.label), basis))
        return rows.reduce(lambda block: function(model.scores(block, basis)), operator.add)

    def _check(self, fit: Fit) -> None:
        require_base(fit, f"The {self.label} covariance", "Leave out cov= and groups=.")
        if self.kind == "cluster" and clusters(fit) < 2:
            raise EstimationError("Every row is in the same group. Clustering needs two or more.")
        if self.kind == "hac" and self.lags_for(fit.n) >= fit.n:
            raise SpecificationError(f"lags must be less than the number of rows, {fit.n:,}.")


def require_base(fit: Fit, job: str, advice: str) -> None:
    """Refuse a job that rests on the base's residuals, where it has none to rest on."""
    problem = fit.solution.problem
    if not intervals.has_base(fit.solution.prepared) or problem.nu <= 0:
        raise EstimationError(
            f"{job} needs the residuals of {fit.method.base.title}, which fits these rows exactly "
            f"or has no estimate. {advice}"
        )
    if fit.solution.prepared.coordinates.stochastic is not None:
        raise SpecificationError(f"{job} cannot allow for a stochastic restriction. {advice}")


def clusters(fit: Fit) -> int:
    groups = fit.design.groups
    if groups is None:
        raise SpecificationError('cov="cluster" needs groups=, with the rows in memory.')
    return int(groups.max()) + 1


def _by_row(scores: Scores, inverse_bread: Array, power: float, sigma: float) -> Array:
    columns, size, curvature = scores
    if power:
        leverage = curvature * dot(columns @ inverse_bread, columns)
        # A row that is fitted exactly shows nothing of its variance, so the model's is used.
        exact = leverage > FULL_LEVERAGE
        size = size / np.where(exact, 1, 1 - leverage) ** power
        size = np.where(exact, sigma * np.sqrt(np.abs(curvature)), size)
    each = columns * size[:, None]
    return each.T @ each


def _by_cluster(scores: Scores, groups: Any, count: int) -> Array:
    from scipy.sparse import csc_array

    n = len(groups)
    sums = csc_array((scores.score, groups, np.arange(n + 1)), (count, n)) @ scores.columns
    return sums.T @ sums


def _bartlett(scores: Scores, lags: int) -> Array:
    """Bartlett's weights are those of the squared sums over every window of 1 + lags rows."""
    n, width = scores.columns.shape
    running = np.zeros((n + 2 * lags + 1, width))
    np.multiply(scores.columns, scores.score[:, None], out=running[lags + 1 : lags + 1 + n])
    np.cumsum(running, axis=0, out=running)
    windows = running[lags + 1 :] - running[: n + lags]
    return windows.T @ windows / (lags + 1)
