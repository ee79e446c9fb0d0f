"""Arithmetic for several candidates in each member of a batch."""

import numpy as np

from shrinkreg.core.arrays import Array


def times_each(matrix: Array, vectors: Array) -> Array:
    """`times`, for matrices ([members,] a, b) and vectors (candidates..., [members,] b). A member's
    candidates take one matrix product, which is many times as fast as one each."""
    if matrix.ndim == 2:
        return vectors @ matrix.T
    shape = np.broadcast_shapes(vectors.shape[:-1], matrix.shape[:1])
    flat = np.broadcast_to(vectors, (*shape, matrix.shape[-1])).reshape(-1, *matrix.shape[::2])
    return (flat.swapaxes(0, 1) @ matrix.mT).swapaxes(0, 1).reshape(*shape, -1)
