"""Covariances that do not trust the model's errors: the default one, HC, HAC and cluster.

Each is a sandwich of the base's own estimating equations, whose bread is the observed information.
ρ, a robust scale, a variance function and the negative binomial's θ are held at their estimates,
and Firth's penalty is left out.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.result import BaseFit, Scores
from shrinkreg.core.arrays import Array, column_norms, dot, weighted_gram
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.engine import Prepared
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.inference import intervals
from shrinkreg.inference.clusters import clustered
from shrinkreg.inference.normal import Normal
from shrinkreg.inference.serial import long_run

LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
STEADY = 0.5  # the greatest share that `inverse_bread` keeps
FULL_LEVERAGE = 1 - 1e-8


class Robust(NamedTuple):
    """The base's estimate with the default covariance."""

    normal: Normal
    exists: Array  # (...) false where there is no sandwich, and `normal` is the model's


def robust(prepared: Prepared) -> Robust:
    """The default covariance, of one fit or a batch.

    A row of leverage h has the variance e² / (1 - h) + h σ². The first term is HC2's, which is
    unbiased but noisy. The second is the small-sample correction: it is of the size of HC3's, but
    cannot vanish by chance, and is the model's variance at h = 1. The first term is HC3's
    where the residuals flatter the fit: most samples of counts and amounts miss the long tail, and
    weights estimated from the residuals favour the rows that happen to fit.

    A variance that the model fixes is also a floor, in every direction: the residuals of a nearly
    separated sample are small however uncertain its estimate is. For Poisson counts and grouped
    trials, σ² is Pearson's dispersion where that is over 1.

    Each copy of a counted row is an observation, but a row with `trials` is one, which allows for
    overdispersion between rows. The result is one matrix, so it serves any linear combination, adds
    up over blocks, and does not depend on how the model is coded.
    """
    own, problem, exists = intervals.base_normal(prepared), prepared.problem, has_sandwich(prepared)
    if not exists.any():
        return Robust(own, exists)
    sandwich = _Sandwich(prepared, problem.covariance_root(1.0))
    inverse, invertible = sandwich.inverse_bread(steady=True)
    variance = prepared.base_fit.cautious_variance(problem) * intervals.excess(prepared)
    variance = np.where(exists, variance, 0)[..., None]
    base = prepared.base
    support = base.distribution.support
    skewed = not (base.additive or base.censored or support.binary or support.ranked)
    power = 2 if skewed or "unequal variance" in base.allows_for else 1

    def meat(scores: Scores, rows: Rows) -> Array:
        leverage = np.clip(_leverage(scores, inverse), 0, 1)
        left = np.where(leverage > FULL_LEVERAGE, np.inf, 1 - leverage)
        seen = scores.score**2 / np.maximum(left, prepared.base_fit.least_left) ** power
        return _meat(scores, rows, seen + leverage * variance * np.abs(scores.curvature))

    middle = sandwich.summed(meat)
    if inverse is not None:
        middle = inverse @ middle @ inverse
    exists = exists & invertible & np.isfinite(middle).all(axis=(-2, -1))
    values, vectors = np.linalg.eigh(np.where(exists[..., None, None], middle, 0))
    values = np.maximum(values, 1.0 if problem.known_dispersion else 0.0)
    basis = prepared.base_fit.widened(prepared.rows, problem, sandwich.basis)
    root = basis @ (vectors * np.sqrt(values)[..., None, :])
    return Robust(replace(own, root=np.where(exists[..., None, None], root, own.root)), exists)


def has_sandwich(prepared: Prepared) -> Array:
    """(...) whether there are residuals to make one from, as far as is known without the rows."""
    problem = prepared.problem
    possible = _has_scores(prepared) and prepared.coordinates.stochastic is None
    scatter = (problem.nu > 0) & ((problem.rss > 0) | problem.known_dispersion)
    return np.asarray(intervals.has_base(prepared) & scatter & possible)


def _has_scores(prepared: Prepared) -> bool:
    """The plain scores are those of least squares, which another base need not solve."""
    kind = type(prepared.base_fit)
    described = kind.scores is not BaseFit.scores or kind.whiten is not BaseFit.whiten
    return prepared.base.closed_form or described


@dataclass(frozen=True)
class Covariance:
    kind: str  # "hc0" to "hc3", "hac" or "cluster"
    lags: int | None = None

    @property
    def label(self) -> str:
        return "cluster-robust" if self.kind == "cluster" else self.kind.upper()

    def described(self, prepared: Prepared, groups: Array | None) -> tuple[Normal, str]:
        """The base's estimate with this covariance in place of its own, and what that means."""
        job = f"The {self.label} covariance"
        if not _has_scores(prepared):
            raise SpecificationError(
                f"{job} needs each row's score, and {prepared.base.title} reports only its own "
                "covariance. Leave out cov= and groups=."
            )
        intervals.require_residuals(prepared, job, "Leave out cov= and groups=.")
        own, sigma = intervals.base_normal(prepared), float(intervals.sigma(prepared))
        basis = prepared.problem.covariance_root(1.0)
        sandwich = _Sandwich(prepared, basis[:, basis[prepared.layout.reported].any(axis=0)])
        inverse, invertible = sandwich.inverse_bread(steady=not self.kind.startswith("hc"))
        if not invertible:
            raise EstimationError(
                f"There is no {self.label} covariance: the rows that {prepared.base.title} trusts "
                "do not determine every coefficient. Leave out cov=, or use fewer columns."
            )
        if self.kind == "cluster":
            rows, groups = prepared.rows.in_memory(job), _checked(groups)
            scores = sandwich.all_scores(job)
            return clustered(own.estimate, rows, scores, groups, sandwich.basis, inverse), (
                f"Standard errors allow for dependence within each of {groups.max() + 1:,} "
                "clusters (CR2, with Satterthwaite's degrees of freedom)."
            )
        if self.kind == "hac":
            scores = sandwich.all_scores(job)
            meat, dof, directions, said = long_run(prepared, scores, inverse, self.lags)
            to_coef = sandwich.basis if inverse is None else sandwich.basis @ inverse
            freedom = directions and directions.of(to_coef)
        else:
            meat, dof, freedom = self._meat(sandwich, inverse, sigma), float(own.dof), None
            said = f"Standard errors allow for unequal variances ({self.label})."
        values, vectors = np.linalg.eigh(meat)
        values *= values > 1e-13 * max(values.max(initial=0), sigma**2)
        root = vectors * np.sqrt(values)
        root = root if inverse is None else inverse @ root
        return Normal(own.estimate, sandwich.basis @ root, np.asarray(dof), freedom), said

    def _meat(self, sandwich: "_Sandwich", inverse: Array | None, sigma: float) -> Array:
        """The covariance of the summed scores of independent rows."""
        n, power = float(sandwich.prepared.problem.n), LEVERAGE_POWER.get(self.kind, 0)
        meat = sandwich.summed(lambda s, rows: _meat(s, rows, _by_row(s, inverse, power, sigma)))
        return meat * n / max(n - len(meat), 1) if self.kind == "hc1" else meat


@dataclass(frozen=True)
class _Sandwich:
    """Sums over the base's scores, in a basis in which the bread is close to the identity."""

    prepared: Prepared
    basis: Array  # (..., 1 + p, r)

    def inverse_bread(self, steady: bool) -> tuple[Array | None, Array]:
        """And whether it exists. It is None where it is the identity, as for least squares.

        The curvatures of a robust loss can cancel by chance, and give a standard error a hundred
        times too large. A `steady` bread keeps a share of the trusted rows' information in every
        direction. The share falls as the rows grow, so in the end it changes nothing.
        """
        if self.prepared.base.closed_form or self.prepared.base.joint:
            return None, np.asarray(True)
        fit, problem = self.prepared.base_fit, self.prepared.problem
        coef, identity = problem.coef(1.0), np.eye(self.basis.shape[-1])

        def grams(scores: Scores, rows: Rows) -> Array:
            trust = fit.trust(rows, coef) if steady else None
            weights = [scores.curvature] if trust is None else [scores.curvature, trust]
            return np.stack([_gram(scores, rows, each) for each in weights])

        aliased = column_norms(self.basis) == 0
        found = self.summed(grams) + identity * aliased[..., None]
        found = np.where(np.isfinite(found), found, 0)
        values = np.linalg.eigvalsh(found[-1])
        invertible = np.asarray(values.min(axis=-1, initial=1) > 1e-10 * abs(values.sum(axis=-1)))
        bread, *trusted = np.where(invertible[..., None, None], found, identity)
        if not trusted:
            return np.linalg.inv(bread), invertible
        unit = np.linalg.inv(np.linalg.cholesky(trusted[0]))
        shares, vectors = np.linalg.eigh(unit @ bread @ unit.mT)
        least = np.minimum(STEADY, np.sqrt(1 - problem.nu / problem.n))[..., None]
        root = unit.mT @ vectors / np.sqrt(np.maximum(shares, least))[..., None, :]
        return root @ root.mT, invertible

    def all_scores(self, job: str) -> Scores:
        rows, coef = self.prepared.rows.in_memory(job), self.prepared.problem.coef(1.0)
        return self.prepared.base_fit.scores(rows, coef, self.basis)

    def summed(self, function: Callable[[Scores, Rows], Array]) -> Array:
        """`function` of each block's scores and rows, in one pass."""
        fit, coef, basis = self.prepared.base_fit, self.prepared.problem.coef(1.0), self.basis

        @np.errstate(all="ignore")  # a failed member's numbers are set aside
        def of_block(rows: Rows, start: int = 0) -> Array:
            rows = replace(rows, x=rows.matrix)
            scores = fit.scores(rows, coef, basis)
            if start:
                columns, score, curvature, _ = scores
                scores = Scores(columns[..., start:, :], score[..., start:], curvature[..., start:])
                rows = rows[start:]
            return function(scores, rows)

        if self.prepared.base.ordered:
            return _along_series(self.prepared.rows, of_block)
        if self.prepared.base.coupled:
            return self.prepared.rows.reduce_parts(of_block, operator.add)
        return self.prepared.rows.reduce(of_block, operator.add)


def _along_series(rows: RowSource, function: Callable[[Rows, int], Array]) -> Array:
    """Add up `function(rows, start)`, where the row before `start` is there only to be looked back
    at. So a part's first row waits until it meets the last row of the part before."""

    def of_part(part: Rows) -> tuple[Array, Rows, Rows]:
        return function(part, 1), part[:1], part[len(part) - 1 :]

    def merge(a: tuple[Array, Rows, Rows], b: tuple[Array, Rows, Rows]) -> tuple[Array, Rows, Rows]:
        return a[0] + b[0] + function(a[2].followed_by(b[1]), 1), a[1], b[2]

    later, first, _ = rows.reduce_parts(of_part, merge)
    return later + function(first, 0)


def _gram(scores: Scores, rows: Rows, weights: Array) -> Array:
    """Σ weight × columns columnsᵀ, with each row as often as it counts."""
    columns, weights = scores.columns, weights if rows.copies is None else weights * rows.copies
    if columns.ndim == 2:
        return weighted_gram(columns, weights)
    return (columns.mT * weights[..., None, :]) @ columns


def _meat(scores: Scores, rows: Rows, variances: Array) -> Array:
    """The covariance of the summed scores of independent rows, given that of each `score`."""
    if scores.rest is None:
        return _gram(scores, rows, variances)
    whole = scores.columns * np.copysign(np.sqrt(variances), scores.score)[..., None] + scores.rest
    return _gram(scores._replace(columns=whole), rows, np.ones(len(rows)))


def _leverage(scores: Scores, inverse_bread: Array | None) -> Array:
    columns = scores.columns
    solved = columns if inverse_bread is None else columns @ inverse_bread
    return scores.curvature * dot(solved, columns)


def _checked(groups: Array | None) -> Array:
    if groups is None:
        raise SpecificationError('cov="cluster" needs groups=, with the rows in memory.')
    if not groups.any():
        raise EstimationError("Every row is in the same group. Clustering needs two or more.")
    return groups


def _by_row(scores: Scores, inverse_bread: Array | None, power: float, sigma: float) -> Array:
    """Each score's variance."""
    if not power:
        return scores.score**2
    leverage = _leverage(scores, inverse_bread)
    # A row that is fitted exactly shows nothing of its variance, so the model's is used.
    exact = leverage > FULL_LEVERAGE
    seen = (scores.score / np.where(exact, 1, 1 - leverage) ** power) ** 2
    return np.where(exact, sigma**2 * np.abs(scores.curvature), seen)
