"""The data of a cell: its X and true coefficients, and the responses of any range of replications.

A random stream is keyed by the seed, its purpose, n, p, the draw of X and a block of replications.
So a replication's data depend on nothing else: not on the other cells, the estimators, `reps` or
who computes it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.core.arrays import EPS, Array, column_norms, dot, ratio, with_ones
from shrinkreg.core.caching import cached_property
from shrinkreg.core.factor import Factor
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.errors import SpecificationError
from shrinkreg.study.grid import DIRECTIONS, Cell
from shrinkreg.study.laws import NormalErrors, OwnErrors, OwnFunction, with_leverage, with_outliers

T = TypeVar("T")

BLOCK_VALUES = 32_768  # drawn from one stream, at most


class Purpose(IntEnum):
    X = 0
    BETA = 1
    LEVERAGE = 2
    RESPONSE = 3
    OUTLIERS = 4
    PROJECTION = 5
    RSS = 6


def block_of(values: int, each: int) -> int:
    """The replications of `each` values that fit in `values`: a power of 2, so that blocks nest."""
    return 1 << max(values // each, 1).bit_length() - 1


@dataclass(frozen=True, eq=False)
class Truth:
    """One draw of a cell, as a user's generator and measures see it.

    Attributes:
        x: (n, p) the predictors from which y is drawn.
        beta: (p,) the slopes.
        beta0: the intercept.
        sigma: the errors' scale.
        eta: (n,) the linear predictor, beta0 + x @ beta.

    Examples:
        >>> sr.simulate(sr.Study(beta=[1, 2], reps=1)).sample().truth.beta
        array([1., 2.])
    """

    x: Array
    beta: Array
    beta0: float
    sigma: float
    eta: Array


@dataclass(frozen=True, eq=False)
class Population:
    """One draw of a cell's X and beta, from which replications are drawn."""

    cell: Cell
    draw: int

    def _stream(self, purpose: Purpose, block: int = 0) -> Generator:
        key = (int(purpose), self.cell.n, self.cell.p, self.draw, block)
        return Generator(np.random.SFC64(np.random.SeedSequence(self.cell.seed, spawn_key=key)))

    @cached_property
    def truth(self) -> Truth:
        cell = self.cell
        x = cell.design.draw(self._stream(Purpose.X), cell.n, cell.p, cell.rho)
        if cell.standardise != "none":
            x = _standardised(x) * (np.sqrt(cell.n - 1) if cell.standardise == "sd" else 1)
        beta = cell.beta
        if isinstance(beta, str):
            seen = x - x.mean(axis=0) if cell.intercept == "free" else x
            beta = DIRECTIONS[beta](self._stream(Purpose.BETA), seen)
            beta = cell.length * beta / np.linalg.norm(beta)
        eta = cell.beta0 + x @ beta
        sigma = cell.sigma if cell.r2 is None else eta.std() * np.sqrt(1 / cell.r2 - 1)
        for shared in (x, beta, eta):  # by every replication, whatever the user's functions do
            shared.flags.writeable = False
        return Truth(x, beta, cell.beta0, float(sigma), eta)

    @cached_property
    def x(self) -> Array:
        """The predictors as the estimators see them, leverage outliers included."""
        x, count = self.truth.x, self.cell.rows_in(self.cell.leverage)
        return with_leverage(self._stream(Purpose.LEVERAGE), x, count) if count else x

    @cached_property
    def coef(self) -> Array:
        return np.r_[self.truth.beta0, self.truth.beta]

    @cached_property
    def prediction_root(self) -> Array:
        """|R e|² is the mean squared error of the linear predictor at the clean rows."""
        root = np.linalg.qr(with_ones(self.truth.x), "r") / np.sqrt(self.cell.n)
        return root[int(not self.cell.base.has_intercept) :]  # without one, about its mean

    @cached_property
    def _decomposed(self) -> tuple[Array, Array, Array]:
        """An origin, and the Q and R of [1, x - origin]."""
        origin = self.x.mean(axis=0)
        basis, root = np.linalg.qr(with_ones(self.x - origin))
        return origin, basis, root

    def _factor(self, noise: Array, rss: Array) -> Factor:
        """Least squares, for errors with these projections and residual sum of squares."""
        origin, basis, root = self._decomposed
        # Stored by column, as is then all that follows from it, so that NumPy's loops are long.
        response = np.multiply(self.truth.sigma, noise, order="F")
        response += self.truth.eta @ basis
        return Factor(
            root, response, self.truth.sigma**2 * rss, np.asarray(1.0 * len(basis)), origin
        )

    @cached_property
    def probes(self) -> Factor | None:
        """Least squares without noise, and then with each column of a root of its covariance.

        An estimator that is linear in y shows its exact bias on the first and variance on the rest.
        """
        cell = self.cell
        if not cell.base.additive or cell.generator or cell.outliers:
            return None
        if (covariance := cell.errors.covariance(self._decomposed[1], self.truth.x)) is None:
            return None
        values, vectors = np.linalg.eigh(covariance)
        noise = np.vstack([np.zeros_like(values), (vectors * np.sqrt(np.abs(values))).T])
        return self._factor(noise, np.ones(len(noise)))

    def _in_blocks(self, reps: range, size: int, draw: Callable[[int, int], Array]) -> Array:
        """These replications, given `draw(block, count)` for the first `count` of a block."""
        return _joined([draw(block, count)[at:] for block, count, at in _blocks(reps, size)])

    def _statistics(self, reps: range) -> tuple[Array, Array]:
        """Normal errors' projections on the columns, and the sum of squares that is left."""
        width, size = self.cell.p + 1, block_of(BLOCK_VALUES, self.cell.p + 1)

        def projection(block: int, count: int) -> Array:
            return self._stream(Purpose.PROJECTION, block).standard_normal((count, width))

        def rss(block: int, count: int) -> Array:
            return self._stream(Purpose.RSS, block).chisquare(self.cell.n - width, count)

        return self._in_blocks(reps, size, projection), self._in_blocks(reps, size, rss)

    def least_squares(self, reps: range) -> Factor:
        """Without drawing y, for a cell that `has_statistics`."""
        return self._factor(*self._statistics(reps))

    def rows(self, reps: range) -> Rows:
        """A batch with a member for each replication."""
        blocks = _blocks(reps, block_of(BLOCK_VALUES, self.cell.n))
        parts = [(self._block(block, count), skipped) for block, count, skipped in blocks]
        drawn = {name: _joined([part[name][at:] for part, at in parts]) for name in parts[0][0]}
        y = drawn.pop("y")
        return Rows(self.x, self._matched(y, reps) if has_statistics(self.cell) else y, extra=drawn)

    def _matched(self, y: Array, reps: range) -> Array:
        # Give the noise the projections and length that `least_squares` drew, so that all
        # estimators see the same samples. Its remaining direction is independent of both.
        (projection, rss), basis = self._statistics(reps), self._decomposed[1]
        y -= y @ basis @ basis.T
        y *= self.truth.sigma * np.sqrt(rss / dot(y, y))[:, None]
        y += self.truth.sigma * projection @ basis.T
        y += self.truth.eta
        return y

    def _block(self, block: int, count: int) -> Mapping[str, Array]:
        """The responses, as "y", and any extras."""
        cell, truth = self.cell, self.truth
        drawn: Mapping[str, Array] = {}
        rng, shape = self._stream(Purpose.RESPONSE, block), (count, cell.n)
        if cell.generator:
            own = [np.array(cell.generator(rng, truth)) for _ in range(count)]
            y = checks.numbers("The generator's y", own, shape, f"{cell.n} numbers at each call")
        elif not cell.base.additive:
            drawn = cell.base.draw(self._eta, truth.sigma**2, rng, count)
            y = drawn["y"]
        else:
            y = cell.errors.draw(rng, shape, truth.x)
            if has_statistics(cell):
                return {"y": y}
            y *= truth.sigma
            y += truth.eta
        if not cell.outliers:
            return {**drawn, "y": y}
        binary = cell.base.distribution.support.binary
        rng = self._stream(Purpose.OUTLIERS, block)
        return {**drawn, "y": with_outliers(rng, y, cell.rows_in(cell.outliers), binary)}

    def require_repeatable(self) -> None:
        """Batches redraw X apart from each other, and a process's copy of a generator repeats."""
        cell, twin = self.cell, Population(self.cell, self.draw)
        if (
            isinstance(cell.design, OwnFunction)
            or isinstance(cell.errors, OwnErrors)
            or cell.generator
        ):
            same_x = np.array_equal(self.x, twin.x)
            if not (same_x and np.array_equal(self._block(0, 1)["y"], twin._block(0, 1)["y"])):
                raise SpecificationError(
                    f"Your function for {'y or its errors' if same_x else 'the design'} gave two "
                    "results from one seed. Draw only from the rng that it is passed."
                )

    @cached_property
    def _eta(self) -> Array:
        """The truth's, once it is known that a response can be drawn from it."""
        with np.errstate(over="ignore"):
            mean = self.cell.base.link.mean(self.truth.eta)
        if not mean.max() < 1e15:
            raise SpecificationError(
                f"The linear predictor reaches {self.truth.eta.max():.3g}, too large to draw a "
                f"'{self.cell.base.name}' response from. Lower beta or beta0, or standardise X."
            )
        if not self.cell.base.joint and (self.cell.base.distribution.variance(mean) < 0).any():
            raise SpecificationError(
                f"The mean runs from {mean.min():.3g} to {mean.max():.3g}, which that of a "
                f"'{self.cell.base.name}' response cannot. Change beta or beta0."
            )
        return self.truth.eta


def _blocks(reps: range, size: int) -> list[tuple[int, int, int]]:
    """Each block that has any of these replications, how many to draw, and how many to skip."""
    firsts = range(reps.start // size * size, reps.stop, size)
    return [(at // size, min(size, reps.stop - at), max(reps.start - at, 0)) for at in firsts]


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def has_statistics(cell: Cell) -> bool:
    """Whether least squares can be drawn from its sufficient statistics."""
    disturbed = cell.generator or cell.outliers or cell.leverage
    normal = cell.base.closed_form and isinstance(cell.errors, NormalErrors)
    return normal and not disturbed and cell.n > cell.p + 1


@dataclass(frozen=True, eq=False)
class Replications(RowSource):
    """A batch of samples whose responses are drawn only if something reads them."""

    population: Population
    reps: range

    @cached_property
    def rows(self) -> Rows:
        return self.population.rows(self.reps)

    @property
    def width(self) -> int:
        return self.population.cell.p

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        return function(self.rows)

    def in_memory(self, job: str) -> Rows:
        return self.rows


def _standardised(x: Array) -> Array:
    centred = x - x.mean(axis=0)
    lengths = column_norms(centred)
    return ratio(centred, lengths * (lengths > 8 * EPS * column_norms(x)))
