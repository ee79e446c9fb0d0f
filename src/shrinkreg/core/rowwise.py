"""Quantities that have a value for each row, and sums of them."""

import operator
from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.rows import Rows


def by_row(rows: Rows, function: Callable[[Rows], Array]) -> Array:
    """(..., n), a block at a time, so that the predictors are never copied or built whole."""
    return np.concatenate(rows.reduce(lambda block: [function(block)], operator.add), axis=-1)


def add_each(first: tuple, second: tuple) -> tuple:
    """Merges blocks that each give several sums."""
    return tuple(a + b for a, b in zip(first, second, strict=True))


def linear_predictor(rows: Rows, coef: Array) -> Array:
    return by_row(rows, lambda block: block.linear_predictor(coef))


def less_offset(rows: Rows) -> Array:
    """The part of the response that the coefficients have to explain."""
    return rows.y if rows.offset is None else rows.y - rows.offset


def times_root_weight(rows: Rows, values: Array) -> Array:
    """Case weights are inverse variances, so this makes errors (..., n) equally variable."""
    return values if rows.weights is None else values * np.sqrt(rows.weights)


def with_ones(x: Array) -> Array:
    """The rows [1, x]."""
    return side_by_side(np.ones(1), x)
