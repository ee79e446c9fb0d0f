"""What the analyses are given: data or a fit already made, and grids of parameters."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.data import Design
from shrinkreg.engine import BaseCache
from shrinkreg.errors import LimitError, SpecificationError, listing
from shrinkreg.inference.bootstrap import RowDraws, row_draws
from shrinkreg.inference.serial import block_length
from shrinkreg.model import fitting
from shrinkreg.model.result import Fit
from shrinkreg.numerics.search import MARGIN
from shrinkreg.shrinkage.shrinker import Shrinker

T = TypeVar("T")
MOST_POINTS = 5_000
EXTRA_DECADES = 2  # beyond the eigenvalues, past which a filter hardly changes
# By the number of axes, the points on one that is whole, bounded or unbounded.
POINTS = {1: (201, 51, 81), 2: (41, 21, 41), 3: (41, 6, 13)}


def on_design(analyse: Callable[[Design], T], model: Any, data: Any, **source: Any) -> T:
    if not isinstance(model, Fit):
        return fitting.on_data(analyse, model, data, **source)
    if given := [name for name, value in {"data": data, **source}.items() if value is not None]:
        raise SpecificationError(f"A fit brings its own data, so leave out {listing(given)}.")
    return analyse(model.design)


def as_fit(model: Any, data: Any, options: dict[str, Any]) -> Fit:
    """The fit that is given, or the one that `sr.fit` makes of these arguments."""
    if not isinstance(model, Fit):
        if data is None:
            raise SpecificationError("Give a model and its data, or a fit from sr.fit.")
        return fitting.fit(model, data, **options)
    if given := [name for name, value in {"data": data, **options}.items() if value is not None]:
        raise SpecificationError(f"The fit is already made, so leave out {listing(given)}.")
    return model


def options_of(fit: Fit | None) -> dict[str, Any]:
    """The fit's base and coordinates, as `sr.fit` takes them."""
    words = ("base", "scale", "intercept", "free", "controls", "target", "restrictions")
    return {word: getattr(fit.method, word) for word in words} if fit else {}


def cache_of(design: Design, earlier: Fit | None) -> BaseCache:
    """For all the rows, starting from what an earlier fit to them has done."""
    cache = BaseCache(design.rows)
    if earlier and not earlier.solution.prepared.base_fit.status:
        cache.add(earlier.solution.prepared)
    return cache


def resampled_rows(design: Design, base: Base) -> tuple[RowDraws, float]:
    """A bootstrap that respects clusters and time, and the degrees of freedom that it has."""
    rows = design.rows.in_memory("The bootstrap")
    serial = base.ordered or design.timeline is not None
    draws = row_draws(rows, design.groups, block_length(rows.y - rows.y.mean()) if serial else None)
    return draws, float(rows.count - 1 if design.groups is None else design.groups.max())


def is_grid(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def make_grid(estimator: Shrinker, problem: Canonical, axes: Mapping[str, Any]) -> pd.Index:
    """Every combination of the values. An axis of None spans all that the shrinker can do here."""
    if strays := [name for name in axes if name not in estimator.parameters]:
        takes = listing(estimator.parameters) or "none"
        raise SpecificationError(
            f"'{estimator.name}' has no parameter {listing(strays)}. It takes {takes}."
        )
    grid = {}
    for name, values in axes.items():
        if values is None:
            grid[name] = _default(estimator, name, problem, len(axes))
        else:
            grid[name] = _given(estimator, name, values)
    if (points := prod(map(len, grid.values()))) > MOST_POINTS:
        raise LimitError(
            f"The grid has {points:,} points, and the limit is {MOST_POINTS:,}. Use fewer values."
        )
    index = pd.MultiIndex.from_product(grid.values(), names=list(grid))
    return index if len(grid) > 1 else index.get_level_values(0)


def _default(estimator: Shrinker, name: str, problem: Canonical, axes: int) -> Array:
    low, high, whole = estimator.domain(name)
    lam = problem.lam
    counts, bounded, unbounded = POINTS[min(axes, len(POINTS))]
    if whole:
        rank = int(np.count_nonzero(lam))
        return np.unique(np.linspace(0, rank, min(rank + 1, counts)).round())
    if np.isfinite(high):
        return np.linspace(low, high, bounded)
    if not estimator.linear:  # its parameter need not be on the scale of the eigenvalues
        axis = estimator.axis(problem, name, 0)
        trim = MARGIN - EXTRA_DECADES * np.log(10)  # a search goes further than a plot should
        return axis.value(np.linspace(axis.first + trim, axis.last - trim, unbounded))
    known = lam[lam > 0] if lam.any() else np.ones(1)
    ends = (
        np.floor(np.log10(known.min())) - EXTRA_DECADES,
        np.ceil(np.log10(known.max())) + EXTRA_DECADES - 1,
    )
    return low + np.logspace(*ends, unbounded)


def _given(estimator: Shrinker, name: str, values: Any) -> Array:
    try:
        axis = np.array(list(values) if is_grid(values) else [values], dtype=float)
    except (TypeError, ValueError):
        axis = np.empty(0)
    if axis.ndim != 1 or not axis.size or np.isnan(axis).any():
        raise SpecificationError(f"The values of {name} must be a list of numbers.")
    if estimator.domain(name).whole and ((axis < 0) | (axis != axis.round())).any():
        raise SpecificationError(f"{name} counts components: give whole numbers.")
    return pd.unique(axis)
