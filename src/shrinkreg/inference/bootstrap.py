"""The bootstrap: the whole method, tuning included, repeated on batches of resampled data."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.result import BaseFit, Resampling
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.factor import Factor, shifted
from shrinkreg.core.rows import Rows, less_offset
from shrinkreg.core.status import Status
from shrinkreg.core.threads import map_reduce
from shrinkreg.engine import Prepared, Solution, shrink
from shrinkreg.engine.shrinking import Shrinkage
from shrinkreg.errors import SpecificationError
from shrinkreg.inference.normal import Interval, critical
from shrinkreg.inference.sandwich import Covariance
from shrinkreg.inference.serial import block_length

BATCH = 250  # draws; fixed, like all that sets the batches, so that the cores do not matter
BATCH_VALUES = 4_000_000
LONGEST_TABLE = 1_000_000  # values, up to which a table of counts is resampled as its long form
DEPENDENT = 1e-9  # of a column's length: no more is left of it once the others are taken out


class Part(NamedTuple):
    """The base, fitted to those of a batch's samples that share their coordinates."""

    prepared: Prepared
    unknown: Array = np.zeros(0, int)  # the free coefficients that they do not determine


class Resampler(NamedTuple):
    scheme: str
    prepare: Callable[[int, Generator], Iterable[Part]]  # of that many new samples
    size: int  # the values that each of them takes
    least: int = 1  # the smallest batch that is worth its overhead


class RowDraws(NamedTuple):
    scheme: str
    copies: Callable[[int, Generator], Array]  # (count, n), to replace those of the rows


class Draws(NamedTuple):
    status: Array  # (draws,)
    coef: Array  # (draws, coefficients)
    tuning: Array  # (draws, parameters)


def repeat(
    solution: Solution, method: Shrinkage, source: Resampler, draws: int, rng: Generator
) -> Draws:
    """The method that gave `solution`, on new samples from `source`."""
    size = int(np.clip(BATCH_VALUES // source.size, source.least, BATCH))
    counts = np.diff(np.r_[0:draws:size, draws])

    def solved(prepared: Prepared, unknown: Array) -> Array:
        drawn = shrink(prepared, method)
        status, coef = drawn.status, drawn.coef.copy()
        coef[:, unknown] = np.nan
        # Unshrunk, a draw that misses all the rows of a rare level has no coefficient for it.
        lost = (drawn.problem.p < solution.problem.p) & (not method.estimator.shrinks)
        status = status | Status.NOT_UNIQUE.where(lost)
        tuning = (np.broadcast_to(drawn.tuned.values[k], len(coef)) for k in solution.tuned.values)
        return np.column_stack([status, coef, *tuning])

    def batch(job: tuple[int, Generator]) -> list[Array]:
        return [solved(*part) for part in source.prepare(*job)]

    jobs = list(zip(counts, rng.spawn(len(counts)), strict=True))
    found = np.concatenate(map_reduce(batch, operator.add, jobs))
    status, coef, tuning = np.split(found, [1, 1 + len(solution.coef)], axis=1)
    return Draws(status[:, 0].astype(int), coef, tuning)


def _on_copies(prepared: Prepared, rows: Rows, copies: Array) -> Iterator[Part]:
    """A draw that misses a level of a control, as all do with a fixed effect for each cluster,
    still estimates the other terms. The free columns that add nothing in its rows are set aside."""
    coordinates, whole = prepared.coordinates, np.ones(len(copies), bool)
    if len(free := np.array([j for j in coordinates.free if j], int)):
        columns = rows.matrix[:, free - 1].astype(float)
        for member, drawn in enumerate(copies):
            spare, involved = _dependent(columns[drawn > 0], coordinates.intercept == "free")
            if len(spare):
                whole[member], aside = False, free[spare].tolist()
                kept = tuple(j for j in coordinates.free if j not in aside)
                own = replace(coordinates, free=kept, spare=(*coordinates.spare, *aside))
                sample = replace(rows, copies=drawn[None]).select(drawn > 0)
                yield Part(replace(prepared, coordinates=own).on(sample), np.r_[0, free][involved])
    if whole.any():
        yield Part(prepared.on(replace(rows, copies=copies[whole])))


def _dependent(columns: Array, intercept: bool) -> tuple[Array, Array]:
    """The positions of columns that the others span, and a mask of all that take part in such a
    relation, with the intercept first."""
    from scipy.linalg import qr, solve_triangular

    origin = columns[0] * intercept  # unlike a mean, it leaves a constant column exactly 0
    columns = columns - origin
    lengths = np.linalg.norm(columns, axis=0)
    lengths[lengths == 0] = 1
    root, order = qr(columns / lengths, mode="r", pivoting=True)
    rank = int((np.abs(root.diagonal()) > DEPENDENT).sum())
    null = np.zeros((len(order), len(order) - rank))
    null[order[:rank]] = -solve_triangular(root[:rank, :rank], root[:rank, rank:])
    null[order[rank:]] = np.eye(len(order) - rank)
    null = np.vstack([(origin / lengths) @ null, null])
    return order[rank:], (np.abs(null) > DEPENDENT**0.5).any(axis=1)


def percentiles(draws: Array, level: float, dof: Array | float) -> Interval:
    """Taken as far out as t is beyond the normal, since the draws treat σ as known."""
    from scipy.special import ndtr

    outside = np.broadcast_to(ndtr(-critical(level, dof)), draws.shape[1:])
    limits = np.full((2, len(outside)), np.nan)
    known = np.isfinite(outside) & ~np.isnan(draws).all(axis=0)
    for share in np.unique(outside[known]):  # one, unless clusters give each its own
        alike = known & (outside == share)
        limits[:, alike] = np.nanquantile(
            draws[:, alike], [share, 1 - share], axis=0, method="weibull"
        )
    return Interval(*limits)


def resampler(prepared: Prepared, covariance: Covariance | None, groups: Array | None) -> Resampler:
    """The scheme that trusts the model's errors as far as the covariance does."""
    rows, base = prepared.rows.in_memory("The bootstrap"), prepared.base
    if rows.has_counts and rows.count * (rows.width + 2) <= LONGEST_TABLE:
        groups = groups if groups is None else np.repeat(groups, np.asarray(rows.copies, int))
        rows = rows.long()
    if covariance is None or (base.ordered and groups is not None):  # a panel's units start afresh
        # Sampling weights say nothing of the errors, and a row's copies would share one error.
        trusted = base.ordered or (rows.relative_weights is None and not rows.has_counts)
        if trusted and (resampling := prepared.base_fit.resampling(rows, prepared.problem)):
            return (_projected if base.closed_form else _refitted)(prepared, rows, resampling)
    elif base.ordered:
        raise SpecificationError(
            f"The bootstrap of '{base.name}' takes the model's errors as they are, so it cannot "
            'allow for cov=. Leave that out, or use base="ols".'
        )
    length = None
    if covariance is not None and covariance.kind == "hac":
        residuals = rows.y - base.mean(rows.linear_predictor(prepared.problem.coef(1.0)))
        length = block_length(residuals) if covariance.lags is None else 1 + covariance.lags
    draws = row_draws(rows, groups, length)

    def prepare(count: int, rng: Generator) -> Iterable[Part]:
        return _on_copies(prepared, rows, draws.copies(count, rng))

    return Resampler(draws.scheme, prepare, len(rows) * (rows.width + 2))


def _refitted(prepared: Prepared, rows: Rows, resampling: Resampling) -> Resampler:
    def prepare(count: int, rng: Generator) -> Iterable[Part]:
        return [Part(prepared.on(replace(rows, y=resampling.draw(count, rng)[0])))]

    return Resampler(resampling.scheme, prepare, 4 * (len(rows) + rows.width**2))


def _projected(prepared: Prepared, rows: Rows, resampling: Resampling) -> Resampler:
    """Least squares needs only the errors' projections, on columns that are factorised once."""
    fit = prepared.base_fit
    origin = fit.information.origin
    q, root = np.linalg.qr(fit.whiten(rows, shifted(rows, origin)))
    fitted = less_offset(replace(rows, y=rows.linear_predictor(prepared.problem.coef(1.0))))
    centre = fit.whiten(rows, fitted[:, None])[:, 0] @ q

    def prepare(count: int, rng: Generator) -> Iterable[Part]:
        y, errors = resampling.draw(count, rng)
        assert errors is not None
        inside = errors @ q
        rss = np.maximum(dot(errors, errors) - dot(inside, inside), 0)
        factor = Factor(root, centre + inside, rss, rows.count, origin)
        return [Part(replace(prepared, rows=replace(rows, y=y), base_fit=BaseFit(factor)))]

    return Resampler(resampling.scheme, prepare, len(rows), least=16)


def row_draws(rows: Rows, groups: Array | None, length: int | None = None) -> RowDraws:
    """Of whole clusters, of blocks of `length` rows, or else of the long table's rows."""
    n = len(rows)

    def of_groups(units: Array, count: int, rng: Generator) -> Array:
        total = int(units.max()) + 1
        drawn = _tally(rng.integers(total, size=(count, total)), total)[:, units]
        return drawn if rows.copies is None else drawn * rows.copies

    def of_blocks(length: int, count: int, rng: Generator) -> Array:
        starts = rng.integers(n, size=(count, -(-n // length), 1))
        return _tally((starts + np.arange(length)).reshape(count, -1)[:, :n] % n, n)

    def of_counts(count: int, rng: Generator) -> Array:
        return rng.multinomial(int(rows.count), rows.copies / rows.count, count).astype(float)

    if groups is not None:
        return RowDraws("clusters resampled", partial(of_groups, groups))
    if length is not None:
        return RowDraws(f"circular blocks of {length} rows resampled", partial(of_blocks, length))
    return RowDraws(
        "rows resampled", of_counts if rows.has_counts else partial(of_groups, np.arange(n))
    )


def _tally(chosen: Array, total: int) -> Array:
    """(members, total): how often each member chose each position."""
    flat = (chosen + total * np.arange(len(chosen))[:, None]).ravel()
    return np.bincount(flat, minlength=len(chosen) * total).reshape(-1, total).astype(float)
