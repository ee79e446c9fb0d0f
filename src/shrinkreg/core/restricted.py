"""The linear algebra of restrictions."""

import numpy as np

from shrinkreg.core.arrays import Array, ratio, times


def solutions(matrix: Array, value: Array) -> tuple[Array, Array]:
    """The shortest x with matrix x = value, and an orthonormal basis of what can be added to it."""
    count = matrix.shape[-2]
    u, s, vt = np.linalg.svd(matrix)
    return times(vt[..., :count, :].mT, ratio(times(u.mT, value), s)), vt[..., count:, :].mT
