"""Ways to draw new samples like the one that was fitted, and which suits which fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from shrinkreg.bases import BaseFit, LeastSquares
from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.factor import Factor, shifted
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import less_offset
from shrinkreg.errors import SpecificationError
from shrinkreg.model.inference.error_models import Additive, Exponential, error_model

if TYPE_CHECKING:
    from shrinkreg.engine import Prepared
    from shrinkreg.model.result import Fit


class Resampler(NamedTuple):
    scheme: str
    prepare: Callable[[int, Generator], Prepared]  # the base, fitted to that many new samples
    size: int  # the values that each of them takes
    least: int = 1  # the smallest batch that is worth its overhead


def resampler(fit: Fit) -> Resampler:
    rows, base = fit.design.rows.in_memory("The bootstrap"), fit.method.base
    if fit.covariance is None:  # the model's errors are trusted, so new ones can be drawn
        model = error_model(fit)
        # A bad leverage point must keep its own residual, or it would turn into a good one.
        if isinstance(model, Additive) and base.name != "mm":
            return _of_residuals(fit, rows, model)
        if isinstance(model, Exponential) and (rows.weights is None or fit.design.has_trials):
            return _of_responses(fit, rows, model)
    elif base.ordered:
        raise SpecificationError(
            f"The bootstrap of '{base.name}' takes the model's errors as they are, so it cannot "
            'allow for cov=. Leave that out, or use base="ols".'
        )
    elif fit.design.groups is not None:
        return _of_groups(fit, rows, fit.design.groups, "clusters")
    elif fit.covariance.kind == "hac":
        return _of_blocks(fit, rows, 1 + fit.covariance.lags_for(len(rows)))
    return _of_groups(fit, rows, np.arange(len(rows)), "rows")


def _of_residuals(fit: Fit, rows: Rows, model: Additive) -> Resampler:
    prepared, n = fit.solution.prepared, len(rows)
    eta, pool = model.eta(rows), model.innovations(rows)
    pool = (pool - pool.mean()) * np.sqrt(n / prepared.problem.nu)

    def draw(count: int, rng: Generator) -> tuple[Rows, Array]:
        errors = pool.take(rng.integers(n, size=(count, n), dtype=np.int32))
        return replace(rows, y=eta + model.colour(rows, errors)), errors

    size = n + rows.width**2
    if not isinstance(prepared.base, LeastSquares):
        return Resampler("residuals resampled", lambda *job: prepared.on(draw(*job)[0]), 4 * size)

    # Least squares needs only the errors' projections, on columns that are factorised once.
    origin = prepared.base_fit.information.origin
    q, root = np.linalg.qr(model.whiten(rows, shifted(rows, origin)))
    fitted = less_offset(replace(rows, y=eta))
    centre = model.whiten(rows, fitted[:, None])[:, 0] @ q

    def projected(count: int, rng: Generator) -> Prepared:
        drawn, errors = draw(count, rng)
        inside = errors @ q
        rss = np.maximum(dot(errors, errors) - dot(inside, inside), 0)
        factor = Factor(root, centre + inside, rss, rows.count, origin)
        return replace(prepared, rows=drawn, base_fit=BaseFit(factor))

    return Resampler("residuals resampled", projected, n, least=16)


def _of_responses(fit: Fit, rows: Rows, model: Exponential) -> Resampler:
    eta = model.eta(rows)

    def prepare(count: int, rng: Generator) -> Prepared:
        y = model.likelihood.draw(np.tile(eta, (count, 1)), rng, rows.weights)
        return fit.solution.prepared.on(replace(rows, y=y))

    return Resampler(
        "responses drawn from the base's fit", prepare, 4 * (len(rows) + rows.width**2)
    )


def _of_groups(fit: Fit, rows: Rows, groups: Array, name: str) -> Resampler:
    total = int(groups.max()) + 1

    def copies(count: int, rng: Generator) -> Array:
        return _tally(rng.integers(total, size=(count, total)), total)[:, groups]

    return _of_copies(fit, rows, copies, f"{name} resampled")


def _of_blocks(fit: Fit, rows: Rows, length: int) -> Resampler:
    n = len(rows)

    def copies(count: int, rng: Generator) -> Array:
        starts = rng.integers(n, size=(count, -(-n // length), 1))
        return _tally((starts + np.arange(length)).reshape(count, -1)[:, :n] % n, n)

    return _of_copies(fit, rows, copies, f"circular blocks of {length} rows resampled")


def _of_copies(
    fit: Fit, rows: Rows, copies: Callable[[int, Generator], Array], scheme: str
) -> Resampler:
    def prepare(count: int, rng: Generator) -> Prepared:
        return fit.solution.prepared.on(replace(rows, copies=copies(count, rng)))

    return Resampler(scheme, prepare, len(rows) * (rows.width + 2))


def _tally(chosen: Array, total: int) -> Array:
    """(members, total): how often each member chose each position."""
    flat = (chosen + total * np.arange(len(chosen))[:, None]).ravel()
    return np.bincount(flat, minlength=len(chosen) * total).reshape(-1, total).astype(float)
