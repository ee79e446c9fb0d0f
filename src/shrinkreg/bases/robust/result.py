"""A robust fit: which rows it distrusts, and why it can fail."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.result import BaseFit, Context, Listing, Resampling, Scores, on_basis
from shrinkreg.bases.robust.psi import Psi, cutoff
from shrinkreg.core.arrays import EPS, Array, add_each, dot, with_ones
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import Rows, by_row, times_root_weight
from shrinkreg.core.status import Status
from shrinkreg.errors import counted, listing
from shrinkreg.notice import Notice, note, warning

OUTLYING = 2.5  # scales, beyond which one normal error in eighty lies
LONE = 1e-6  # a leverage this near to 1 is that of a row with a direction to itself
MOST_LISTED = 10
HIGH_LEVERAGE = 0.2
TIMES_MEAN_LEVERAGE = 3  # a high leverage is also this many times the mean


@dataclass(frozen=True, kw_only=True)
class RobustFit(BaseFit):
    base: Base
    psi: Psi
    c: float
    iterations: int  # the most that were allowed
    steps: int | None = None  # after which reweighting was stopped, if that was asked for
    coef: Array
    scale: Array  # in which `c` is measured
    exact: Array  # least squares leaves no residual, so nothing is down-weighted
    clipped_squares: Array  # the sum of the squared residuals, each cut off at c scales
    distrust: Array  # the sum of 1 less each robust weight

    @property
    def resists_leverage(self) -> bool:
        return "leverage" in self.base.allows_for

    def scores(self, rows: Rows, coef: Array, basis: Array) -> Scores:
        columns, e, *_ = super().scores(rows, coef, basis)
        limit = cutoff(self.c, self.scale)
        return Scores(columns, self.psi.influence(e, limit), self.psi.slope(e, limit))

    def trust(self, rows: Rows, coef: Array) -> Array:
        return self.psi.weight(self._innovations(rows, coef), cutoff(self.c, self.scale))

    def cautious_variance(self, problem: Canonical) -> Array:
        """With few rows for each coefficient, the fit can reject sound rows and pass close to the
        rest. So a rejected row counts as one at the cutoff, and costs a degree of freedom."""
        left = np.maximum(problem.nu - self.distrust, 1)
        return np.maximum(problem.sigma2, self.clipped_squares / left)

    def resampling(self, rows: Rows, problem: Canonical) -> Resampling | None:
        # A bad leverage point must keep its own residual, or it would turn into a good one.
        return None if self.resists_leverage else super().resampling(rows, problem)

    def unsupported(self, context: Context) -> Array | None:
        """The directions in which all the rows but one, or all of them, are outlying."""
        if not self.scale:
            return None
        rows, coef = context.data.rows, self._weighting_coef(context)
        basis = context.problem.covariance_root(1.0)
        basis, limit = basis[:, basis.any(axis=0)], OUTLYING * self.scale

        def trusted(block: Rows) -> Array:
            kept = np.abs(_residuals(coef, block)) <= limit
            return self.whiten(block, on_basis(block, basis)) * kept[:, None]

        def sums(block: Rows) -> tuple[Array, list[float]]:
            q = trusted(block)
            counted = q if block.copies is None else q * block.copies[:, None]
            return q.T @ counted, [dot(q, q).max(initial=0)]

        gram, longest = rows.reduce(sums, add_each)
        values, vectors = np.linalg.eigh(gram)
        if 2 * max(longest) < values.min(initial=np.inf):  # so no leverage is near 1
            return None
        seen = values > LONE
        root = vectors[:, seen] / np.sqrt(values[seen])

        def lone(block: Rows) -> list[Array]:
            q = trusted(block) @ root
            return list(q[np.abs(dot(q, q) - 1) < LONE] @ root.T)

        found = [*vectors.T[~seen], *rows.reduce(lone, operator.add)]
        return np.sqrt(context.problem.sigma2) * basis @ np.transpose(found) if found else None

    def log_likelihood(self, context: Context) -> None:
        return None

    def row_weights(self, context: Context) -> dict[str, Array]:
        rows = context.data.rows.in_memory("Listing the robust weights")
        e = self._residuals(context, rows)
        scaled = e / self.scale if self.scale else np.zeros(len(e))
        return {
            "residual": e if rows.weights is None else e / np.sqrt(rows.weights),
            "scaled": scaled,
            "weight": self.psi.weight(scaled, np.asarray(self.c)),
        }

    def cause(self, context: Context, remedy: str) -> str:
        if self.status & Status.ZERO_SCALE:
            return self._zero_scale(context)
        return (
            f"The base, {self.base.title}, did not converge in {counted(self.iterations, 'step')}. "
            f'Allow more, as in base="{self.base.name}(iterations=10000)", or use fewer predictors.'
        )

    def warnings(self, context: Context) -> Iterator[Notice]:
        if context.problem.nu <= 0:
            yield warning(
                "exact_fit",
                f"Every row can be fitted exactly, so {self.base.title} cannot tell which are "
                "outliers. This is the least-squares fit, and it is not robust.",
            )

    def notes(self, context: Context) -> Iterator[Notice]:
        if not self.scale:
            return
        if self.steps:
            yield note(
                "stopped_early",
                f"Reweighting was stopped after at most {counted(self.steps, 'step')}, as asked, "
                "so it may not have converged.",
            )
        if not self.resists_leverage and (remote := _high_leverage(context)):
            yield note(
                "leverage",
                f"The predictors are extreme in {_rows(remote)}, and {self.base.title} does not "
                "resist outliers there. See `diagnose`.",
                remote,
            )

    def statistics(self, context: Context) -> dict[str, float]:
        if not (scale := float(self.scale)):
            return {}
        coef = self._weighting_coef(context)

        def outlying(block: Rows) -> float:
            far = np.abs(_residuals(coef, block)) > OUTLYING * scale
            return float(far.sum() if block.copies is None else block.copies @ far)

        count = round(context.data.rows.reduce(outlying, operator.add))
        return {"robust scale": scale, "outlying rows": count}

    def listings(self, context: Context) -> Iterator[Listing]:
        if not (self.scale and isinstance(context.data.rows, Rows)):
            return
        columns = self.row_weights(context)
        sizes = np.abs(columns["scaled"])
        if not (count := int((sizes > OUTLYING).sum())):
            return
        worst = np.argsort(-sizes, kind="stable")[: min(count, MOST_LISTED)]
        which = "The" if count <= MOST_LISTED else f"The farthest {MOST_LISTED} of {count:,}"
        yield Listing(
            "Down-weighted rows",
            f"{which} rows over {OUTLYING} robust scales from the unshrunk fit",
            worst,
            {name: values[worst] for name, values in columns.items()},
            of_rows=True,
        )

    def _weighting_coef(self, context: Context) -> Array:
        """The estimate that set the weights: within exact restrictions, but before any others."""
        return self.coef if context.coordinates.exact is None else context.problem.coef(1.0)

    def _residuals(self, context: Context, rows: Rows) -> Array:
        return by_row(rows, partial(_residuals, self._weighting_coef(context)))

    def _zero_scale(self, context: Context) -> str:
        n, rows = context.n, context.data.rows
        rank, coef = int(n - context.problem.nu), self._weighting_coef(context)
        heading = (
            f"The robust scale is zero, so {self.base.title} has no weights or standard errors"
        )
        if 2 * rank > n and not self.resists_leverage:
            return (
                f"{heading}: {rank:,} coefficients can pass exactly through most of the {n:,} "
                'rows. Use base="mm", which allows for that, or fewer predictors.'
            )
        spread = self.information.spread
        sizes = np.abs(coef) * np.r_[1, spread.raw / np.sqrt(spread.total)]
        plane = _equation(context, coef * (sizes > 1e-9 * sizes.max()))
        found = f"most rows lie exactly on {plane}"
        if isinstance(rows, Rows):
            e = np.abs(self._residuals(context, rows))
            copies = np.ones(len(e)) if rows.copies is None else rows.copies
            typical = np.quantile(e, 0.5, weights=copies, method="inverted_cdf")
            if off := _labels(context, apart := e > 1e3 * max(typical, EPS * sizes.sum())):
                on = f"{n - round(copies @ apart):,} of {n:,} rows"
                found = f"{on} lie exactly on {plane} (all but {_rows(off)})"
        return (
            f"{heading}: {found}. If that is the answer, no regression is needed. If the response "
            'is mostly one value, or is rounded, use base="ols" or a model for counts.'
        )


def _residuals(coef: Array, block: Rows) -> Array:
    return times_root_weight(block, block.y - block.linear_predictor(coef))


def _rows(labels: list[object]) -> str:
    return f"{'rows' if len(labels) > 1 else 'row'} {listing(labels)}"


def _labels(context: Context, chosen: Array) -> list[object]:
    index = context.data.index
    return [index[int(i)] for i in np.flatnonzero(chosen)]


def _high_leverage(context: Context) -> list[object]:
    rows = context.data.rows
    if not isinstance(rows, Rows):
        return []
    root = context.problem.covariance_root(1.0)

    def of_block(block: Rows) -> Array:
        q = with_ones(block.matrix) @ root
        return dot(q, q) * (1.0 if block.weights is None else block.weights)

    leverage = by_row(rows, of_block)
    high = max(HIGH_LEVERAGE, TIMES_MEAN_LEVERAGE * np.average(leverage, weights=rows.copies))
    return _labels(context, (leverage > high) & (leverage < 1 - 1e-8))  # 1 is a level's only row


def _equation(context: Context, coef: Array) -> str:
    names = ["", *(f" {name}" for name in context.data.names)]
    terms = [f"{coef[j]:.6g}{names[j]}" for j in np.flatnonzero(coef)] or ["0"]
    if len(terms) > 8:
        return "one plane"
    return f"{context.data.response} = " + " + ".join(terms).replace("+ -", "- ")
