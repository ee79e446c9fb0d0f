"""Covariances that do not trust the model's errors: HC, HAC and cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shrinkreg.bases.result import Scores
from shrinkreg.core.arrays import Array, dot
from shrinkreg.engine import Prepared
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Normal
from shrinkreg.notice import Notice, note, warning

LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
FEW_CLUSTERS = 30
FULL_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class Covariance:
    kind: str  # "hc0" to "hc3", "hac" or "cluster"
    lags: int | None = None

    @property
    def label(self) -> str:
        return "cluster-robust" if self.kind == "cluster" else self.kind.upper()

    def lags_for(self, n: int) -> int:
        """By default, Newey and West's rule of thumb."""
        return int(4 * (n / 100) ** (2 / 9)) if self.lags is None else self.lags

    def notices(self, normal: Normal, n: int) -> Iterator[Notice]:
        """`normal` is the estimate with this covariance."""
        if self.kind == "cluster":
            count = int(normal.dof) + 1
            text = f"Standard errors allow for dependence within each of {count:,} clusters."
            if count < FEW_CLUSTERS:
                text += " With so few, they tend to be too small."
            if not normal.root.any(axis=0).all():
                yield warning(
                    "singled_out_cluster",
                    "The clusters show nothing of the error in some directions: there are no more "
                    "of them than coefficients, or a term singles one out, as a fixed effect does. "
                    "Such a term's standard error is too small, and so are its interval and "
                    "p-value.",
                )
        elif self.kind == "hac":
            text = (
                "Standard errors allow for unequal variances, and for correlation up to lag "
                f"{self.lags_for(n)} in the order of the rows (Newey and West)."
            )
        else:
            text = f"Standard errors allow for unequal variances ({self.label})."
        yield note("covariance", text)

    def normal(self, prepared: Prepared, groups: Array | None) -> Normal:
        """The base's estimate, with this covariance in place of its own."""
        self._check(prepared, groups)
        own, sigma = intervals.base_normal(prepared), float(intervals.sigma(prepared))
        basis = prepared.problem.covariance_root(1.0)
        basis = basis[:, basis.any(axis=0)]  # in which the bread is close to the identity
        bread = self._summed(prepared, basis, lambda s: (s.columns.T * s.curvature) @ s.columns)
        if (np.linalg.eigvalsh(bread) <= 1e-10 * np.trace(bread)).any():
            raise EstimationError(
                f"There is no {self.label} covariance: the rows that {prepared.base.title} trusts "
                "do not determine every coefficient. Leave out cov=, or use fewer columns."
            )
        inverse = np.linalg.inv(bread)
        dof = np.asarray(_clusters(groups) - 1.0) if self.kind == "cluster" else own.dof
        values, vectors = np.linalg.eigh(self._meat(prepared, groups, basis, inverse))
        values *= values > 1e-13 * max(values.max(initial=0), sigma**2)
        return Normal(own.estimate, basis @ (inverse @ vectors * np.sqrt(values)), dof)

    def _meat(
        self, prepared: Prepared, groups: Array | None, basis: Array, inverse_bread: Array
    ) -> Array:
        """The covariance of the summed scores, with the customary allowance for a small sample."""
        n, sigma = int(prepared.problem.n), float(intervals.sigma(prepared))
        small_sample = n / max(n - len(inverse_bread), 1)
        if self.kind == "hac":
            return small_sample * self._summed(
                prepared, basis, lambda s: _bartlett(s, self.lags_for(n)), at_once=True
            )
        if self.kind == "cluster":
            count = _clusters(groups)
            meat = self._summed(prepared, basis, lambda s: _by_cluster(s, groups), at_once=True)
            return meat * (small_sample * (n - 1) / n * count / (count - 1))
        power = LEVERAGE_POWER.get(self.kind, 0)
        meat = self._summed(prepared, basis, lambda s: _by_row(s, inverse_bread, power, sigma))
        return meat * small_sample if self.kind == "hc1" else meat

    def _summed(
        self,
        prepared: Prepared,
        basis: Array,
        function: Callable[[Scores], Array],
        at_once: bool = False,
    ) -> Array:
        """`function` of the scores: of each block, or of all rows where they affect each other."""
        rows, fit, coef = prepared.rows, prepared.base_fit, prepared.problem.coef(1.0)
        if at_once or prepared.base.ordered:
            return function(fit.scores(rows.in_memory(f"The {self.label} covariance"), coef, basis))
        return rows.reduce(lambda block: function(fit.scores(block, coef, basis)), operator.add)

    def _check(self, prepared: Prepared, groups: Array | None) -> None:
        job, n = f"The {self.label} covariance", int(prepared.problem.n)
        intervals.require_residuals(prepared, job, "Leave out cov= and groups=.")
        if self.kind == "cluster" and _clusters(groups) < 2:
            raise EstimationError("Every row is in the same group. Clustering needs two or more.")
        if self.kind == "hac" and self.lags_for(n) >= n:
            raise SpecificationError(f"lags must be less than the number of rows, {n:,}.")


def _clusters(groups: Array | None) -> int:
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


def _by_cluster(scores: Scores, groups: Array | None) -> Array:
    from scipy.sparse import csc_array

    n, count = len(scores.score), _clusters(groups)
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
