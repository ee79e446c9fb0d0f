"""Covariances that do not trust the model's errors: the default one, HC, HAC and cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.result import BaseFit, Scores
from shrinkreg.core.arrays import Array, add_each, column_norms, dot, weighted_gram
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.engine import Prepared
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.inference import intervals
from shrinkreg.inference.imprint import Imprint
from shrinkreg.inference.normal import Normal
from shrinkreg.inference.serial import long_run
from shrinkreg.notice import Notice, note, warning

LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
FEW_CLUSTERS = 30
FULL_LEVERAGE = 1 - 1e-8


class Robust(NamedTuple):
    """The base's estimate with the default covariance."""

    normal: Normal
    exists: Array  # (...) false where there is no sandwich, and `normal` is the model's


def robust(prepared: Prepared, imprint: Imprint | None = None) -> Robust:
    """The default covariance, of one fit or a batch.

    A row of leverage h has the variance e² / (1 - h) + h σ². The first term is HC2's, which is
    unbiased but noisy. The second is the small-sample correction: it is of the size of HC3's, but
    cannot vanish by chance, and is the model's variance at h = 1. The first term is HC3's
    where the residuals flatter the fit: most samples of counts and amounts miss the long tail, and
    weights estimated from the residuals favour the rows that happen to fit.

    A variance that the model fixes is also a floor, in every direction: the residuals of a nearly
    separated sample are small however uncertain its estimate is.
    """
    own, problem, exists = intervals.base_normal(prepared), prepared.problem, has_sandwich(prepared)
    if not exists.any():
        return Robust(own, exists)
    sandwich = _Sandwich(prepared, problem.covariance_root(1.0), imprint)
    inverse, invertible = sandwich.inverse_bread()
    variance = np.where(exists, problem.sigma2 * intervals.excess(prepared), 0)[..., None]
    base = prepared.base
    skewed = not (base.additive or base.distribution.support.binary)
    power = 2 if skewed or "unequal variance" in base.allows_for else 1

    def meat(scores: Scores, rows: Rows) -> Array:
        leverage = np.clip(_leverage(scores, inverse), 0, 1)
        left = np.where(leverage > FULL_LEVERAGE, np.inf, 1 - leverage)
        seen = scores.score**2 / left**power
        return _gram(scores, rows, seen + leverage * variance * np.abs(scores.curvature))

    middle = sandwich.summed(meat)
    if inverse is not None:
        middle = inverse @ middle @ inverse
    exists = exists & invertible & np.isfinite(middle).all(axis=(-2, -1))
    values, vectors = np.linalg.eigh(np.where(exists[..., None, None], middle, 0))
    values = np.maximum(values, 1.0 if problem.known_dispersion else 0.0)
    root = sandwich.basis @ (vectors * np.sqrt(values)[..., None, :])
    return Robust(replace(own, root=np.where(exists[..., None, None], root, own.root)), exists)


def has_sandwich(prepared: Prepared) -> Array:
    """(...) whether there are residuals to make one from, as far as is known without the rows."""
    problem, kind = prepared.problem, type(prepared.base_fit)
    # The plain scores are those of least squares, which another base need not solve.
    described = kind.scores is not BaseFit.scores or kind.whiten is not BaseFit.whiten
    possible = (prepared.base.closed_form or described) and prepared.coordinates.stochastic is None
    scatter = (problem.nu > 0) & ((problem.rss > 0) | problem.known_dispersion)
    return np.asarray(intervals.has_base(prepared) & scatter & possible)


@dataclass(frozen=True)
class Covariance:
    kind: str  # "hc0" to "hc3", "hac" or "cluster"
    lags: int | None = None

    @property
    def label(self) -> str:
        return "cluster-robust" if self.kind == "cluster" else self.kind.upper()

    def notices(self, normal: Normal, said: str) -> Iterator[Notice]:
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
            text = said
        else:
            text = f"Standard errors allow for unequal variances ({self.label})."
        yield note("covariance", text)

    def normal(self, prepared: Prepared, groups: Array | None) -> Normal:
        return self.described(prepared, groups)[0]

    def described(self, prepared: Prepared, groups: Array | None) -> tuple[Normal, str]:
        """The base's estimate, with this covariance in place of its own."""
        self._check(prepared, groups)
        own, sigma = intervals.base_normal(prepared), float(intervals.sigma(prepared))
        basis = prepared.problem.covariance_root(1.0)
        sandwich = _Sandwich(prepared, basis[:, basis.any(axis=0)])
        inverse, invertible = sandwich.inverse_bread()
        if not invertible:
            raise EstimationError(
                f"There is no {self.label} covariance: the rows that {prepared.base.title} trusts "
                "do not determine every coefficient. Leave out cov=, or use fewer columns."
            )
        dof = np.asarray(_clusters(groups) - 1.0) if self.kind == "cluster" else own.dof
        if self.kind == "hac":
            scores = sandwich.all_scores("The HAC covariance")
            meat, degrees, said = long_run(prepared, scores, self.lags, groups)
            dof = np.asarray(degrees)
        else:
            meat, said = self._meat(sandwich, groups, inverse), ""
        values, vectors = np.linalg.eigh(meat)
        values *= values > 1e-13 * max(values.max(initial=0), sigma**2)
        root = vectors * np.sqrt(values)
        root = root if inverse is None else inverse @ root
        return Normal(own.estimate, sandwich.basis @ root, dof), said

    def _meat(self, sandwich: "_Sandwich", groups: Array | None, inverse: Array | None) -> Array:
        """The covariance of the summed scores, with the customary allowance for a small sample."""
        prepared, job = sandwich.prepared, f"The {self.label} covariance"
        n, sigma = int(prepared.problem.n), float(intervals.sigma(prepared))
        small_sample = n / max(n - sandwich.basis.shape[1], 1)
        if self.kind == "cluster":
            count, meat = _clusters(groups), _by_cluster(sandwich.all_scores(job), groups)
            return meat * (small_sample * (n - 1) / n * count / (count - 1))
        power = LEVERAGE_POWER.get(self.kind, 0)
        meat = sandwich.summed(lambda s, rows: _gram(s, rows, _by_row(s, inverse, power, sigma)))
        return meat * small_sample if self.kind == "hc1" else meat

    def _check(self, prepared: Prepared, groups: Array | None) -> None:
        job = f"The {self.label} covariance"
        intervals.require_residuals(prepared, job, "Leave out cov= and groups=.")
        if self.kind == "cluster" and _clusters(groups) < 2:
            raise EstimationError("Every row is in the same group. Clustering needs two or more.")


@dataclass(frozen=True)
class _Sandwich:
    """Sums over the base's scores, in a basis in which the bread is close to the identity."""

    prepared: Prepared
    basis: Array  # (..., 1 + p, r)
    imprint: Imprint | None = None  # which each pass must match

    def inverse_bread(self) -> tuple[Array | None, Array]:
        """And whether it exists. It is None for least squares, where it is the identity."""
        if self.prepared.base.closed_form:
            return None, np.asarray(True)
        identity = np.eye(self.basis.shape[-1])
        bread = self.summed(lambda scores, rows: _gram(scores, rows, scores.curvature))
        aliased = column_norms(self.basis) == 0
        bread = bread + identity * aliased[..., None]
        bread = np.where(np.isfinite(bread), bread, 0)
        values = np.linalg.eigvalsh(bread)
        invertible = np.asarray(values.min(axis=-1, initial=1) > 1e-10 * abs(values.sum(axis=-1)))
        return np.linalg.inv(np.where(invertible[..., None, None], bread, identity)), invertible

    def all_scores(self, job: str) -> Scores:
        rows, coef = self.prepared.rows.in_memory(job), self.prepared.problem.coef(1.0)
        return self.prepared.base_fit.scores(rows, coef, self.basis)

    def summed(self, function: Callable[[Scores, Rows], Array]) -> Array:
        """`function` of each block's scores and rows, in one pass."""
        fit, coef, basis = self.prepared.base_fit, self.prepared.problem.coef(1.0), self.basis
        probe = self.imprint and self.imprint.probe

        @np.errstate(all="ignore")  # a failed member's numbers are set aside, and changed rows too
        def of_block(rows: Rows, start: int = 0) -> tuple:
            rows = replace(rows, x=rows.matrix)
            scores = fit.scores(rows, coef, basis)
            if start:
                columns, *others = scores
                scores = Scores(columns[..., start:, :], *(a[..., start:] for a in others))
                rows = rows[start:]
            return function(scores, rows), probe.sums(rows) if probe else 0

        if self.prepared.base.ordered:
            total, sums = _along_series(self.prepared.rows, of_block)
        else:
            total, sums = self.prepared.rows.reduce(of_block, add_each)
        if self.imprint:
            self.imprint.require(sums)
        return total


def _along_series(rows: RowSource, function: Callable[[Rows, int], tuple]) -> tuple:
    """Add up `function(rows, start)`, where the row before `start` is there only to be looked back
    at. So a part's first row waits until it meets the last row of the part before."""

    def of_part(part: Rows) -> tuple[tuple, Rows, Rows]:
        return function(part, 1), part[:1], part[len(part) - 1 :]

    def merge(a: tuple[tuple, Rows, Rows], b: tuple[tuple, Rows, Rows]) -> tuple[tuple, Rows, Rows]:
        return add_each(add_each(a[0], b[0]), function(a[2].followed_by(b[1]), 1)), a[1], b[2]

    later, first, _ = rows.reduce_parts(of_part, merge)
    return add_each(later, function(first, 0))


def _gram(scores: Scores, rows: Rows, weights: Array) -> Array:
    """Σ weight × columns columnsᵀ, with each row as often as it counts."""
    columns, weights = scores.columns, weights if rows.copies is None else weights * rows.copies
    if columns.ndim == 2:
        return weighted_gram(columns, weights)
    return (columns.mT * weights[..., None, :]) @ columns


def _leverage(scores: Scores, inverse_bread: Array | None) -> Array:
    columns = scores.columns
    solved = columns if inverse_bread is None else columns @ inverse_bread
    return scores.curvature * dot(solved, columns)


def _clusters(groups: Array | None) -> int:
    if groups is None:
        raise SpecificationError('cov="cluster" needs groups=, with the rows in memory.')
    return int(groups.max()) + 1


def _by_row(scores: Scores, inverse_bread: Array | None, power: float, sigma: float) -> Array:
    """Each score's variance."""
    if not power:
        return scores.score**2
    leverage = _leverage(scores, inverse_bread)
    # A row that is fitted exactly shows nothing of its variance, so the model's is used.
    exact = leverage > FULL_LEVERAGE
    seen = (scores.score / np.where(exact, 1, 1 - leverage) ** power) ** 2
    return np.where(exact, sigma**2 * np.abs(scores.curvature), seen)


def _by_cluster(scores: Scores, groups: Array | None) -> Array:
    from scipy.sparse import csc_array

    n, count = len(scores.score), _clusters(groups)
    sums = csc_array((scores.score, groups, np.arange(n + 1)), (count, n)) @ scores.columns
    return sums.T @ sums
