"""The singular value decomposition, by the fastest method that keeps the digits."""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, product, ratio
from shrinkreg.core.factor import ONE_PASS_CONDITION

EIGEN_ORDER = 64  # from here, and in a batch, the symmetric eigenproblem is much the faster
WIDE_CONDITION = 1e7  # squared; wide data are always shrunk, and this leaves nine digits even so
JACOBI_LENGTH_RATIO = 4  # columns whose lengths differ by more than this are graded


class Vectors(NamedTuple):
    """V = span @ mix, or `span` itself where there is no `mix`."""

    span: Array
    mix: Array | None = None

    def multiplied(self) -> Array:
        return self.span if self.mix is None else self.span @ self.mix


def decompose(matrix: Array) -> tuple[Array, Array, Vectors]:
    """U, s and V with matrix = U diag(s) Vᵀ and s descending, for each member."""
    if matrix.size == 0 or (matrix.ndim == 2 and min(matrix.shape) < EIGEN_ORDER):
        u, s, v = _carefully(matrix)
        return u, s, Vectors(v)
    wide = matrix.shape[-2] < matrix.shape[-1]
    tall = matrix.mT if wide else matrix
    squares, short = np.linalg.eigh(product(tall.mT, tall))
    s, short = np.sqrt(np.abs(squares[..., ::-1])), np.ascontiguousarray(short[..., ::-1])
    mix = short * ratio(1, s)[..., None, :]
    ill = _ill_conditioned(s, WIDE_CONDITION if wide else ONE_PASS_CONDITION)
    if wide and matrix.ndim == 2 and not ill:
        return short, s, Vectors(tall, mix)
    u, v = (short, tall @ mix) if wide else (product(tall, mix), short)
    if ill.any():
        u[ill], s[ill], v[ill] = _carefully(matrix[ill])
    return u, s, Vectors(v)


def _ill_conditioned(s: Array, limit: float = ONE_PASS_CONDITION) -> Array:
    return s[..., -1] ** 2 * limit <= s[..., 0] ** 2


def _carefully(matrix: Array) -> tuple[Array, Array, Array]:
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    v = vt.mT
    if matrix.size and matrix.shape[-2] >= matrix.shape[-1] and (ill := _ill_conditioned(s)).any():
        # Unscaled columns: only Jacobi's method finds the small values to full relative accuracy.
        norms = column_norms(matrix)
        shortest = np.where(norms > 0, norms, np.inf).min(axis=-1)
        graded = norms.max(axis=-1) > JACOBI_LENGTH_RATIO * shortest
        for member in map(tuple, np.argwhere(ill & graded)):
            u[member], s[member], v[member] = _jacobi(matrix[member])
    return u, s, v


def _jacobi(matrix: Array) -> tuple[Array, Array, Array]:
    from scipy.linalg.lapack import dgejsv

    s, u, v, work, _, _ = dgejsv(matrix, joba=0, jobr=0, jobp=0)  # 'C': any column scaling
    return u, s * (work[0] / work[1]), v
