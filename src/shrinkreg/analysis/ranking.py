"""Held-out loss, which ranks estimates; and their expected error under the spectral prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.analysis.outsiders import Outsider, score_with
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.engine import BaseCache, Prepared, Solution, penalised_spectral, shrink
from shrinkreg.engine.cross_validation import Folds, HeldOutScores, held_out_loss, refit, score_as
from shrinkreg.errors import LimitError
from shrinkreg.inference.mixture import Mixture, spectral_mixture
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit, estimates_of

TRIVIAL_GAP = 0.001  # a relative gap that matters to nobody, however surely it is measured
# A relative gap that is never a tie. One wild prediction makes a gap as large as its own error.
WIDEST_TIE = 1.0
LOSS_TIE = 2.0  # standard errors of the paired gap
ERROR_TIE = 0.5  # posterior standard deviations; the worse is nearer the truth 31% of the time
MOST_MASK_VALUES = 30_000_000  # folds × rows


class Measure(NamedTuple):
    """A measure of several methods, with the uncertainty of the gaps between them."""

    mean: Array  # (methods,) less is better, and NaN is worst
    cov: Array  # (methods, methods) right for differences, which is all that it is used for
    tie: float  # the standard errors within which a gap is a tie

    def best(self) -> int:
        return int(np.fmin(self.mean, np.inf).argmin())

    def gap_se(self, best: int) -> Array:
        """The standard error of each method's gap to that one."""
        variance = self.cov.diagonal() + self.cov[best, best] - 2 * self.cov[best]
        return np.where(np.isnan(self.mean), np.nan, np.sqrt(np.maximum(variance, 0)))

    def ranks(self, baseline: int | None = None) -> Array:
        """In order of the measure. The best shares its rank with the last method that cannot be
        told from it, and with all between; and so on among the rest. A tie never reaches across a
        `baseline` that is clearly beaten."""
        rank, left = np.ones(len(self.mean), int), np.argsort(self.mean, kind="stable")
        while left.size and np.isfinite(least := self.mean[left[0]]):
            margin = np.clip(
                self.tie * self.gap_se(left[0])[left], TRIVIAL_GAP * least, WIDEST_TIE * least
            )
            tied = self.mean[left] <= least + margin
            tied &= np.cumsum((left == baseline) & ~tied) == 0
            left = left[1 + np.flatnonzero(tied).max(initial=0) :]
            rank[left] = 1 + len(rank) - len(left)
        return rank


def posterior_of(prepared: Prepared) -> tuple[Mixture, Canonical]:
    """The posterior under the spectral prior, and the directions that it is stated in."""
    if (solution := penalised_spectral(prepared)) is None or not solution.penalised:
        return spectral_mixture(prepared), prepared.problem
    mixture = spectral_mixture(solution.prepared)
    return replace(mixture, anchor=mixture.anchor + solution.coef - mixture.mean), solution.problem


def expected_error(prepared: Prepared, coef: Array) -> Measure:
    """The squared error of estimates (methods, 1 + p), in the coordinates of `prepared`."""
    mixture, problem = posterior_of(prepared)
    # σ² has no posterior mean on two degrees of freedom or fewer; take that on three.
    noise = mixture.weights * mixture.scales**2 / (1 - 2 / np.maximum(mixture.dof, 3))
    m = problem.lam.size  # any further directions are those that restrictions forbid
    within, means = noise @ mixture.variances[:, :m], mixture.means[:, :m]
    between = (means - mixture.weights @ means) * np.sqrt(mixture.weights)[:, None]
    unseen = 0.0 if mixture.hidden is None else float(noise @ mixture.hidden.variances)
    hidden = int(np.count_nonzero(problem.inverse_lengths)) - m - problem.n_exact

    gaps = ratio((coef - mixture.mean)[:, problem.shrunk], problem.inverse_lengths)
    inside = gaps @ problem.vectors
    mean = dot(gaps, gaps) + within.sum() + np.sum(between**2) + max(hidden, 0) * unseen
    # The difference of two squared errors is linear in the truth.
    outside = gaps - inside @ problem.vectors.T
    spread = np.hstack([inside * np.sqrt(within), inside @ between.T, outside * np.sqrt(unseen)])
    return Measure(mean, 4 * spread @ spread.T, ERROR_TIE)


def folds_of(design: Design, count: int, ordered: bool, free: Sequence[int]) -> Folds:
    rows = design.rows.in_memory("Cross-validation")
    if min(count, len(rows)) * len(rows) > MOST_MASK_VALUES:
        raise LimitError(
            f"{count:,} folds of {len(rows):,} rows are too many. Use at most "
            f"{max(MOST_MASK_VALUES // len(rows), 2):,}; with so many rows that changes little."
        )
    return Folds.of(rows, count, ordered, design.groups, free)


class Rival(Protocol):
    """What cross-validation scores."""

    @property
    def method(self) -> Method: ...

    def __call__(self, cache: BaseCache) -> Solution: ...


@dataclass
class Refit:
    """A method that can be run on any rows. It is not run twice in a row on the same ones."""

    method: Method
    coordinates: Coordinates
    latest: tuple[BaseCache, Solution] | None = None

    def __call__(self, cache: BaseCache) -> Solution:
        if self.latest is None or self.latest[0] is not cache:
            prepared = cache.prepare(self.method.base, self.coordinates)
            self.latest = cache, shrink(prepared, self.method)
        return self.latest[1]


def share_link(judge: Fit, refits: Sequence[Rival | Outsider]) -> bool:
    bases = (judge.method.base, *(each.method.base for each in refits))
    first, *others = ((base.link, base.joint, base.own_names) for base in bases)
    return all(other == first for other in others)


def held_out_scores(
    judge: Fit, refits: Sequence[Rival], folds: Folds, outsiders: Sequence[Outsider] = ()
) -> HeldOutScores:
    """By one loss for all the methods: the judge's or, between links, the means' squared error."""
    everyone: list[Rival | Outsider] = [*refits, *outsiders]
    bases = [each.method.base for each in everyone]

    def loss(rows: Rows, eta: Array, auxiliary: Array) -> Array:
        if share_link(judge, everyone):
            return held_out_loss(
                judge.method.base, np.asarray(estimates_of(judge).sigma), rows, eta, auxiliary
            )
        each = zip(bases, eta, auxiliary, strict=True)
        means = [base.expected(rows, e, own[:, : len(base.own_names)]) for base, e, own in each]
        return (rows.y - np.array(means)) ** 2

    coef = np.empty((len(folds), 0, len(judge.solution.coef)))
    fails = np.empty(coef.shape[:2], bool)
    if refits:
        coef, fails = refit(folds, refits, set(bases))
    if judge.base.coupled:  # and so are all the others, since no other base takes its response
        return score_as(judge.base, 1.0, folds, coef, fails)
    return score_with(outsiders, folds, coef, fails, loss)
