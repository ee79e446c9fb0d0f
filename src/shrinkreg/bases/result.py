"""What a base returns. This class serves independent, additive errors; other kinds subclass it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Gaussian, Outcome
from shrinkreg.bases.support import NamedRows
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, Spread
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.errors import SpecificationError
from shrinkreg.notice import Notice

if TYPE_CHECKING:
    from shrinkreg.bases.glm.surface import BaseSurface

# The default sandwich, the model's own covariance, or a sandwich that the user named.
CovarianceChoice = Literal["default", "model", "named"]


@dataclass(frozen=True)
class Context:
    """One data set and what was made of it: all that a base's result needs to describe itself."""

    data: NamedRows
    coordinates: Coordinates
    problem: Canonical
    coef: Array  # the final estimate
    shrunk: bool  # whether that is anything but the base's
    covariance: CovarianceChoice = "default"  # what the intervals rest on

    @property
    def n(self) -> int:
        return int(self.problem.n)


class Scores(NamedTuple):
    """The base solves Σ score × columns = 0, whose slope is -Σ curvature × columns columnsᵀ.

    With auxiliary coefficients each row also adds its `rest`, and the slope is the information.
    """

    columns: Array  # (..., n, r)
    score: Array  # (..., n)
    curvature: Array  # (..., n)
    rest: Array | None = None  # (..., n, r)


class Resampling(NamedTuple):
    """New responses for the same rows. `draw(count, rng)` gives (count, n) of them and, where the
    errors are additive, the independent errors that they were made from."""

    scheme: str
    draw: Callable[[int, Generator], tuple[Array, Array | None]]


class OwnIntervals(NamedTuple):
    """Limits and p-values for each of the base's coefficients; NaN where it has none."""

    lower: Array
    upper: Array
    p: Array
    method: str  # such as "profile likelihood"


class Listing(NamedTuple):
    """A further table for the summary."""

    title: str
    label: str
    labels: Sequence[object] | Array
    columns: Mapping[str, Array]
    of_rows: bool = False  # the labels are positions of rows, and stand for those rows


@dataclass(frozen=True)
class BaseFit:
    """A base's estimate g and information J, as a least-squares problem. A batch has one for all.

    Attributes:
        information: a factor with rootᵀroot = J and response = root g. Its `rss` is ν σ², or
            Pearson's χ² where the dispersion is known.
        spread: the columns' sizes under the case weights, where those are not J's weights.
        status: 0, or why a member has no estimate. Failed members still hold finite numbers.
        inflation: Cov(g) = inflation σ² J⁻¹.
        auxiliary: the names of any coefficients that follow the slopes, such as thresholds.
        understatement: how many times too small σ² tends to be, as by maximum likelihood. The
            default estimator allows for it.

    Examples:
        >>> from shrinkreg.core.factor import factorise
        >>> from shrinkreg.core.rows import Rows
        >>> rows = Rows(np.array([[0.0], [1], [2]]), np.array([0.0, 2, 1]))
        >>> round(float(sr.bases.BaseFit(factorise(rows)).information.rss), 6)
        1.5
    """

    information: Factor
    spread: Spread | None = None
    status: Array | int = 0
    inflation: Array | float = 1.0
    auxiliary: tuple[str, ...] = ()
    understatement: Array | float = 1.0

    # Completes "it ...", for a coefficient that `unsupported` leaves without an interval.
    why_unsupported: ClassVar[str] = "rests on one row, or on none that the robust fit trusts"
    least_left: ClassVar[float] = 0.0  # of 1 - leverage, where chance can bring a leverage near 1

    @property
    def pearson_share(self) -> Array:
        """The share of the residual degrees of freedom that `rss`, as Pearson's χ², rests on."""
        return np.ones(())

    @property
    def case_spread(self) -> Spread:
        """The columns' sizes under the case weights, which the coordinates are scaled by."""
        return self.spread or self.information.spread

    @property
    def means(self) -> Array:
        """The columns' means, under the information's weights."""
        return self.information.means

    # What shrinkage asks of a fit or a batch.

    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        """Re-solve the free coefficients given the shrunk ones, where J alone does not do it."""
        return coef

    def needs_likelihood(self, width: int) -> Array:
        """The members whose estimate is missing, or too far out for J to stand for `surface`."""
        return np.asarray(False)

    def surface_over(self, rows: RowSource, coordinates: Coordinates) -> BaseSurface | None:
        """The log-likelihood over all the columns, unless J is all that there is to it."""
        return None

    # What inference asks of one fit. A study also asks a batch for its scores.

    def outcome(self, sigma: float) -> Outcome:
        """How a new observation scatters about its mean."""
        return Outcome(Gaussian(sigma**2))

    def record(self, rows: RowSource, coef: Array) -> dict[str, Array]:
        """What prediction needs besides the coefficients, such as a baseline hazard: finite
        vectors, by name. A saved fit keeps them."""
        return {}

    def whiten(self, rows: Rows, columns: Array) -> Array:
        """Columns (..., n, k), transformed so that the errors are independent and alike."""
        return columns if rows.weights is None else columns * np.sqrt(rows.weights)[..., None]

    def colour(self, rows: Rows, innovations: Array) -> Array:
        """The way back, for errors (..., n)."""
        return innovations if rows.weights is None else innovations / np.sqrt(rows.weights)

    def scores(self, rows: Rows, coef: Array, basis: Array) -> Scores:
        """At the base's estimate `coef`, in the coordinates of `basis` (..., 1 + p, r)."""
        columns = self.whiten(rows, on_basis(rows, basis))
        return Scores(columns, self._innovations(rows, coef), np.ones(len(rows)))

    def widened(self, rows: RowSource, problem: Canonical, basis: Array) -> Array:
        """The root `basis` of the model's covariance, allowing for what was estimated to get it."""
        return basis

    def trust(self, rows: Rows, coef: Array) -> Array | None:
        """(..., n): where curvatures can cancel, weights that cannot, such as a robust base's."""
        return None

    def cautious_variance(self, problem: Canonical) -> Array:
        """σ², for the rows whose own residuals say little of their errors."""
        return problem.sigma2

    def resampling(self, rows: Rows, problem: Canonical) -> Resampling | None:
        """How to draw responses under the model; None where whole rows must be resampled."""
        coef, n = problem.coef(1.0), len(rows)
        eta, pool = rows.linear_predictor(coef), self._innovations(rows, coef)
        pool = (pool - pool.mean()) * np.sqrt(n / problem.nu)

        def draw(count: int, rng: Generator) -> tuple[Array, Array]:
            errors = pool.take(rng.integers(n, size=(count, n), dtype=np.int32))
            return eta + self.colour(rows, errors), errors

        return Resampling("residuals resampled", draw)

    def own_intervals(
        self, problem: Canonical, wanted: Array, level: float, stretch: Array
    ) -> OwnIntervals | None:
        """For the `wanted` coefficients, where the base has better intervals than Wald's. Their
        standard errors are taken to be `stretch` times the model's."""
        return None

    def unsupported(self, context: Context) -> Array | None:
        """(1 + p, b): changes of a standard error in the coefficients, which the base has too few
        trusted rows to check. None if there are no such."""
        return None

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        """At the final estimate, with the number of parameters besides the coefficients."""
        if context.problem.rss == 0:
            return None
        variance = self._rss(context, context.coef) / context.n
        twice = log_weights(context.data.rows) - context.n * (np.log(2 * np.pi * variance) + 1)
        return float(twice) / 2, 1

    def autocorrelation(self, problem: Canonical) -> tuple[float, float] | None:
        """ρ and the variance of its estimate, if an error carries over to the next row."""
        return None

    def row_weights(self, context: Context) -> dict[str, Array]:
        """What a robust base made of each row."""
        raise SpecificationError(
            "This base gives no robust weights. Use 'huber', 'bisquare' or 'mm'."
        )

    # What the user is told of one fit.

    def cause(self, context: Context, remedy: str) -> str | None:
        """Why the base failed, with the columns to blame. `remedy` is what a shrinker could do."""
        return None

    def warnings(self, context: Context) -> Iterator[Notice]:
        """These go with every fit, and so have to be cheap to find."""
        yield from ()

    def notes(self, context: Context) -> Iterator[Notice]:
        """These are found only when the notes are read."""
        yield from ()

    def statistics(self, context: Context) -> dict[str, float]:
        """The figures that this model's users look for in a summary, by label."""
        problem, factor = context.problem, self.information
        explained = factor.response[int(context.coordinates.intercept != "none") :]
        total = float(dot(explained, explained) + factor.rss)
        if problem.rss + problem.z2.sum() == 0 or total == 0:
            return {}
        return {
            "R²": 1 - self._rss(context, context.coef) / total,
            "R² unshrunk": 1 - self._rss(context, problem.coef(1.0)) / total,
        }

    def listings(self, context: Context) -> Iterator[Listing]:
        yield from ()

    def _innovations(self, rows: Rows, coef: Array) -> Array:
        return self.whiten(rows, (rows.y - rows.linear_predictor(coef))[..., None])[..., 0]

    def _rss(self, context: Context, coef: Array) -> float:
        factor = self.information
        about_origin = np.r_[coef[0] + factor.origin @ coef[1:], coef[1:]]
        residual = factor.response - factor.root @ about_origin
        if context.coordinates.intercept == "free":  # it makes the first entry zero
            residual = residual[1:]
        return float(factor.rss + residual @ residual)


def on_basis(rows: Rows, basis: Array) -> Array:
    """(..., n, r): the columns [1, x] times `basis`."""
    columns = rows.matrix @ basis[..., 1:, :]
    columns += basis[..., :1, :]
    return columns


def log_weights(rows: RowSource) -> float:
    """Σ log w, which a weighted normal likelihood includes."""

    def of_part(part: Rows) -> float:
        logs = np.zeros(()) if part.weights is None else np.log(part.weights)
        return float(np.sum(logs if part.copies is None else logs * part.copies))

    return rows.reduce_parts(of_part, operator.add)
