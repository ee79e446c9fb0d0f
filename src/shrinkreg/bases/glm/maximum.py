"""The maximum of a likelihood, in all its coefficients or the free ones, or why there is none."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases.glm import batch, separation, starts
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.surface import BaseSurface, Surface
from shrinkreg.bases.result import BaseFit
from shrinkreg.core.arrays import Array, add_each, dot, ratio, side_by_side, weighted_gram
from shrinkreg.core.basis import Basis, BasisRows
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, NotFiniteError, Spread, factorise
from shrinkreg.core.rows import Rows, RowSource, batch_shape, mapped, member_count, members_of
from shrinkreg.core.sizes import PAIR_VALUES
from shrinkreg.core.status import Status
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import (
    TOLERANCE,
    Objective,
    Optimum,
    Point,
    maximise,
    patched,
)

MEMBERS_PER_COLUMN = 4  # from which a batch repays the set-up of steps in single precision
LONG_ROW = 30  # values, from which squares are summed faster than they can be stored
UNCENTRED_SDS = 30  # a column this near zero needs no centring before it is squared
MOST_STRETCH = 10  # the root of the ratio of the greatest curvature to the least
PILOTS = 16  # members of a batch, whose median is a quarter as far off as any one
FAINT = 1e-3  # of the largest pivot
FREE_ITERATIONS = 30  # a separated fit moves by 1 in each, and at 37 rounding hides its slope


@dataclass(frozen=True)
class Survey:
    """The rows on a basis, and what is known of them before any fit."""

    columns: BasisRows
    spread: Spread
    count: Array
    sample: Rows | None = None
    tolerance: float = TOLERANCE

    @staticmethod
    def of(rows: RowSource, intercept: bool) -> Survey:
        """Many rows are not factorised if a sample of them gives a good basis."""

        def on_basis(factor: Factor) -> BasisRows:
            length = float(np.sqrt(factor.spread.total)) or 1.0
            return BasisRows(rows, Basis.of(factor, intercept).scaled(length))

        if (sample := starts.sample(rows)) is not None:
            columns = on_basis(factor := factorise(sample))
            # If the sample has full rank, so have all the rows.
            if columns.basis.well_conditioned and columns.rank == rows.width + intercept:
                spread, count = _measure_columns(rows, factor)
                return Survey(columns, spread, count, sample, starts.tolerance(count))
        if not (isinstance(rows, Rows) and batch_shape(rows)):
            factor = factorise(rows)
            return Survey(on_basis(factor).hold(), factor.spread, factor.count, sample)
        factor = factorise(Rows(rows.x, np.zeros(len(rows)), rows.shared_weights))
        columns = on_basis(factor).hold(always=True)
        if rows.total_weights is None:
            return Survey(columns, factor.spread, factor.count)
        return Survey(columns, *_measure_columns(rows, factor))


@dataclass(frozen=True)
class Setup:
    """A surface, with what is known of its rows before any fit."""

    surface: Surface
    spread: Spread
    count: Array
    sample: Rows | None = None

    @staticmethod
    def of(rows: RowSource, likelihood: Likelihood, intercept: bool) -> Setup:
        survey = Survey.of(rows, intercept)
        columns, sampled = survey.columns, survey.sample is not None
        surface = Surface(
            rows,
            columns.basis,
            columns.held,
            likelihood=likelihood,
            sampled=sampled and columns.held is None,
            tolerance=survey.tolerance,
        )
        return Setup(surface, survey.spread, survey.count, survey.sample)

    @property
    def members(self) -> int:
        return member_count(self.surface.rows)

    def start_from_sample(self) -> Array | None:
        if self.sample is None:
            return None
        return starts.from_sample(self.surface, self.sample, float(self.spread.total))

    def start(self) -> Array:
        """Where Newton's method begins. This chooses among the ways to come near the maximum:

        - many rows: the fit to a sample, improved by passes that need only the gradient;
        - a large batch: Newton's method in single precision;
        - otherwise: least squares on a guess of the linear predictor.
        """
        surface = self.surface
        if (near := self.start_from_sample()) is not None:
            return near
        pairs_fit = surface.held is not None and surface.held.size * surface.rank <= PAIR_VALUES
        if pairs_fit and self.members >= MEMBERS_PER_COLUMN * surface.rank:
            return batch.in_single_precision(surface, self.members)
        return surface.guess(self.members)


def design_effect(rows: RowSource, sample: Rows | None) -> Array | float:
    """How many times unequal sampling weights raise a variance (Kish 1965)."""
    seen = rows if isinstance(rows, Rows) else sample
    if seen is None or seen.relative_weights is None:
        return 1.0

    def moments(block: Rows) -> tuple:
        assert block.weights is not None
        trials = np.ones(len(block)) if block.trials is None else block.trials
        weights = block.weights / trials
        sizes = trials if block.copies is None else trials * block.copies
        return sizes.sum(axis=-1), dot(sizes, weights), dot(sizes, weights**2)

    size, total, squares = rows.reduce_parts(moments, add_each)
    return size * squares / total**2


def _measure_columns(rows: RowSource, rough: Factor) -> tuple[Spread, Array]:
    """Each member's spread and count of rows, without the cost of a factor. `rough` is the factor
    of a sample, or of the members' mean weights."""
    spread = rough.spread
    centre = rough.origin if (spread.raw > UNCENTRED_SDS * spread.centred).any() else None

    def moments(block: Rows) -> tuple:
        x = block.matrix if centre is None else block.x[:] - centre
        weights = block.weights_or_ones
        with np.errstate(invalid="ignore", over="ignore"):
            if block.total_weights is None and x.shape[1] > LONG_ROW:
                squares = np.einsum("ij,ij->j", x, x)
            else:
                squares = weights @ (x * x)
            return weights.sum(axis=-1), weights @ x, squares, block.count

    total, sums, squares, count = rows.reduce(moments, add_each)
    if not np.isfinite(squares).all():
        raise NotFiniteError
    total = np.asarray(total)
    mean = ratio(sums, total[..., None])
    centred = squares - sums * mean
    centred *= centred > 1e-11 * squares  # a resample can leave a column constant
    mean = mean if centre is None else mean + centre
    return Spread(np.sqrt(centred), np.sqrt(centred + total[..., None] * mean**2), total), count


def maximum_likelihood(setup: Setup) -> tuple[Optimum, Array]:
    """Each member's maximum likelihood estimate and status."""
    surface = setup.surface
    optimum, status = maximum_from(surface, setup.start())
    if surface.sampled and surface.rank and not status.any():
        # A step that is short on the sample can be long for an extreme row that it missed.
        stretch = np.abs(optimum.root).max() / cholesky.pivots(optimum.root).min()
        if stretch > MOST_STRETCH:
            finer = replace(surface, tolerance=surface.tolerance / min(stretch, 1e3))
            return maximum_from(finer, optimum.theta)
    return optimum, status


def finite(status: Array, *results: Array) -> list[Array]:
    """Later steps take every member, so even one that failed needs finite numbers."""
    return [np.where(np.abs(a) < 1e100, a, 0) if status.any() else a for a in results]


def maximum_of_batch(surface: BaseSurface, members: int) -> tuple[Optimum, Array]:
    """Many members start from the middle of the first few's estimates, which saves passes."""
    if members >= 10 * PILOTS:
        few = surface.take(slice(PILOTS))
        rough = maximise(replace(few, tolerance=batch.ROUGH_STEP), few.guess(PILOTS), iterations=8)
        if rough.converged.all():
            start = np.broadcast_to(np.median(rough.theta, axis=0), (members, surface.rank))
            # Where a separated member stops depends on its start, which must then be its own.
            return maximum_from(surface, start, Status.NOT_CONVERGED | Status.SEPARATED)
    return maximum_from(surface, surface.guess(members))


def maximum_from(
    surface: BaseSurface, start: Array, retried: Status = Status.NOT_CONVERGED
) -> tuple[Optimum, Array]:
    optimum, status = _maximum_with_status(surface, start)
    if (stuck := np.flatnonzero(status & int(retried))).size:  # perhaps a bad start
        again = surface.take(stuck)
        guess = again.guess_without_slopes(len(stuck))
        second, status[stuck] = _maximum_with_status(again, guess)
        optimum = patched(optimum, stuck, second)
    return optimum, status


def _maximum_with_status(surface: BaseSurface, start: Array) -> tuple[Optimum, Array]:
    """A short Newton step on a curvature of full rank proves that the maximum exists: it corrects
    the residuals into a solution of the dual program. Only other endings need looking into."""

    def unbounded(members: Array, *directions: Array) -> Array:
        return separation.shown_by(surface.take(members), *directions)

    optimum = maximise(surface, start, unbounded)
    status = Status.SEPARATED.where(optimum.unbounded)
    rank = np.count_nonzero(pivots := cholesky.pivots(optimum.root), axis=-1)
    doubtful = np.flatnonzero(~optimum.unbounded & ~(optimum.converged & (rank == surface.rank)))
    if doubtful.size and surface.held is not None:
        # A resample or fold can leave columns aliased that are not so in the whole.
        doubted = surface.take(doubtful)
        if (weights := doubted.own_weights) is not None:
            gram = weighted_gram(surface.held, weights)
            lost = (cholesky.pivots(cholesky.solve(gram, gram[:, 0])[0]) == 0).sum(axis=-1)
            aliased = rank[doubtful] == surface.rank - lost
            doubtful = doubtful[~(aliased & optimum.converged[doubtful])]
    for member in doubtful:
        separated = separation.exists(surface.take(int(member)))
        status[member] = Status.SEPARATED if separated else Status.NOT_CONVERGED
    # Beside rows that weigh a million times more, rounding hides the slope of separated ones.
    if isinstance(surface.rows, Rows) and surface.rows.total_weights is not None:
        faint = (pivots > 0) & (pivots < FAINT * pivots.max(axis=-1, keepdims=True, initial=0))
        for member in np.flatnonzero(faint.any(axis=-1) & (status == 0)):
            status[member] = Status.SEPARATED * separation.exists(surface.take(int(member)))
    return optimum, status


def linearised(surface: BaseSurface, theta: Array, fit: BaseFit) -> Factor:
    """The least-squares problem of a scoring step from `theta`, for the rows of `fit`."""
    return quadratic_at(surface, theta, surface.at(theta, expected=True), fit)


def quadratic_at(surface: BaseSurface, theta: Array, point: Point, fit: BaseFit) -> Factor:
    """The same, where the `point` at `theta` is known already."""
    root, step = cholesky.solve(point.curvature, point.score)
    rss = np.maximum(point.extra - dot(step, point.score), 0)
    return information(surface, root, theta + step, rss, fit.information.count)


def total_weight(surface: BaseSurface, factor: Factor) -> Array:
    """The sum of the working weights behind `factor`; without an intercept, roughly that."""
    if surface.basis.inverse[:, 0].any():
        return factor.root[..., 0, 0] ** 2
    return ((factor.root @ surface.basis.transform) ** 2).sum(axis=(-2, -1)) / max(surface.rank, 1)


def information(
    surface: BaseSurface, root: Array, theta: Array, rss: Array, count: Array
) -> Factor:
    """The members' results as a least-squares problem, in the shape of their rows' batch."""
    rows = surface.rows
    if not batch_shape(rows):
        root, theta, rss = root[0], theta[0], rss[0]
    factor = surface.basis.factor(root, theta, np.asarray(rss), count)
    most = len(rows) if isinstance(rows, Rows) else int(count.max())
    own = len(factor.origin) - rows.width
    if (missing := min(most, 1 + rows.width) + own - surface.rank) <= 0:
        return factor
    # Rows of zeros give aliased columns their directions, with eigenvalue 0.
    root, response = (side_by_side(a, np.zeros(missing)) for a in (factor.root.mT, factor.response))
    return Factor(root.mT, response, factor.rss, count, factor.origin)


def settled(
    rows: RowSource, likelihood: Likelihood, coordinates: Coordinates, coef: Array, wanted: Array
) -> Array:
    """`coef` with its free entries re-solved, in the `wanted` members at least."""
    intercept, free = coordinates.intercept == "free", sorted(coordinates.free)
    if not intercept and not free:
        return coef
    found = np.array(coef).reshape(-1, coef.shape[-1])
    left = np.broadcast_to(wanted, coef.shape[:-1]).reshape(-1)
    if not free and isinstance(rows, Rows):
        eta = np.atleast_2d(np.asarray(_narrowed(rows, found, []).offset))
        shift = likelihood.level(rows.y, eta, rows.total_weights)
        solved = np.isfinite(shift)
        found[:, 0] += np.where(solved, shift, 0)
        left = left & ~solved
    if (members := np.flatnonzero(left)).size:
        fixed, likelihood = found[members], likelihood.take(members)
        narrow = mapped(members_of(rows, members), lambda r: _narrowed(r, fixed, free), len(free))
        if free:
            surface = Setup.of(narrow, likelihood, intercept).surface
        else:
            ones = Basis(np.zeros(0), np.eye(1), np.eye(1))
            surface = Surface(narrow, ones, likelihood=likelihood)
        theta = maximise(surface, np.zeros((len(members), surface.rank))).theta
        found[members[:, None], np.array([0, *free])] += surface.basis.coef(theta)
    return found.reshape(coef.shape)


def along_free(
    objective: Objective, surface: BaseSurface, coef: Array, free: list[int], afresh: bool = False
) -> tuple[Array, Array]:
    """The same for (members, 1 + p) on an objective over all the columns, and whether it has a
    maximum there. `afresh` ignores the free entries' present values."""
    if not free:
        return coef, np.ones(len(coef), bool)
    units = 1.0 * (np.arange(coef.shape[1]) == np.array(free)[:, None])
    given, axes = surface.theta(coef), surface.theta(units).T
    directions, triangle = np.linalg.qr(axes)
    start = given
    if afresh:
        guess = surface.guess_without_slopes if free == [0] else surface.guess
        start = given + (guess(len(coef)) - given) @ directions @ directions.T
    optimum = surface.best_along(objective, start, directions, FREE_ITERATIONS)
    coef = coef.copy()
    coef[:, free] += (optimum.theta - given) @ directions @ np.linalg.pinv(triangle, rtol=0).T
    return coef, optimum.converged & cholesky.pivots(optimum.root).all(axis=-1)


def _narrowed(rows: Rows, coef: Array, free: list[int]) -> Rows:
    """The free columns alone, with the whole linear predictor of `coef` as their offset."""
    columns = [j - 1 for j in free]

    def of_block(block: Rows) -> list[tuple[Array, Array]]:
        x = block.matrix
        eta = coef[:, 1:] @ x.T
        eta += coef[:, :1] if block.offset is None else coef[:, :1] + block.offset
        return [(x[:, columns].T, eta)]

    pieces = rows.reduce(of_block, operator.add)
    x, eta = pieces[0] if len(pieces) == 1 else map(np.hstack, zip(*pieces, strict=True))
    return replace(rows, x=x.T, offset=eta[0] if len(eta) == 1 else eta)
