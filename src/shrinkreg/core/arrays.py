"""The array type of the numerical layers, and small operations that respect batch axes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkreg.core.sizes import PAIR_VALUES

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)
MANY = 100  # members, from which NumPy's loops along them are long
SMALL_PRODUCT = 500  # multiplications, which take about as long as a call of BLAS that has to wait


def times(matrix: Array, vector: Array) -> Array:
    """`matrix @ vector` for each member: (..., a, b) and (..., b) give (..., a)."""
    if matrix.ndim > 2:
        return np.einsum("...ab,...b->...a", matrix, vector)
    # Vectors that are stored component by component stay so: NumPy's loops over them are long.
    return (matrix @ vector.T).T if vector.ndim == 2 and vector.flags.fnc else vector @ matrix.T


def product(a: Array, b: Array) -> Array:
    """`a @ b` for each member. NumPy would call BLAS for each, and threads would queue for a lock
    in it, so many small matrices are multiplied with the members on the last axis instead."""
    if a.ndim != 3 or b.ndim > 3 or len(a) < MANY or a[0].size * b.shape[-1] > SMALL_PRODUCT:
        return a @ b
    a, b = (np.ascontiguousarray(np.atleast_3d(m.T)) for m in (a, b))
    return np.einsum("kim,jkm->ijm", a, b).transpose(2, 0, 1)


def dot(a: Array, b: Array) -> Array:
    """Inner products along the last axis; several times faster than `sum` when that is short."""
    return a @ b if a.ndim == b.ndim == 1 else np.einsum("...i,...i->...", a, b)


def column_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))


def ratio(top: Array | float, bottom: Array) -> Array:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return top / np.where(bottom == 0, np.inf, bottom)


def side_by_side(*matrices: Array) -> Array:
    """Join along the last axis, broadcasting the others."""
    shapes = {matrix.shape[:-1] for matrix in matrices}
    if len(shapes) > 1:
        shape = np.broadcast_shapes(*shapes)
        matrices = tuple(np.broadcast_to(m, (*shape, m.shape[-1])) for m in matrices)
    return np.concatenate(matrices, axis=-1)


def weighted_gram(columns: Array, weights: Array) -> Array:
    """Cᵀ diag(w) C for shared columns (n, r) and each member's weights (..., n)."""
    n, r = columns.shape
    members = math.prod(weights.shape[:-1])
    if members == 1 and weights.min(initial=0) >= 0:
        scaled = columns * np.sqrt(weights).reshape(n, 1)  # BLAS sees the symmetry: half the work
        return (scaled.T @ scaled).reshape(*weights.shape[:-1], r, r)
    if members > 1 and n * r * r > PAIR_VALUES:  # one at a time, to bound the memory
        return np.stack([weighted_gram(columns, member) for member in weights])
    if members < r:
        return (columns.T * weights[..., None, :]) @ columns
    # Many members: one matrix product with the columns' pairwise products serves them all.
    pairs = (columns[:, :, None] * columns[:, None, :]).reshape(n, r * r)
    return (weights @ pairs).reshape(*weights.shape[:-1], r, r)


def with_ones(x: Array) -> Array:
    """The rows [1, x]."""
    return side_by_side(np.ones(1), x)


def add_each(first: tuple, second: tuple) -> tuple:
    """Merges blocks that each give several sums."""
    return tuple(a + b for a, b in zip(first, second, strict=True))
