"""Many small positive semi-definite systems, of which some may be singular."""

import numpy as np

from shrinkreg.core.arrays import Array

DEAD = 1e-12  # a pivot this far below the largest diagonal entry is rounding error
MANY = 24  # members for each unknown, from which whole-batch arithmetic beats LAPACK's loop


def solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Upper triangular roots of `matrix` (members, r, r), and solutions for `vector` (members, r).

    An unknown that the earlier ones leave undetermined gets 0, and a zero row in the root.
    """
    members, r = vector.shape
    floor = DEAD * matrix.diagonal(axis1=1, axis2=2).max(axis=1, initial=0)
    if members < MANY * r or r > 12:
        try:
            root = np.linalg.cholesky(matrix, upper=True)
            if (pivots(root) ** 2 > floor[:, None]).all():
                return root, np.linalg.solve(matrix, vector[..., None])[..., 0]
        except np.linalg.LinAlgError:
            pass
    return _across_members(matrix, vector, floor)


def pivots(root: Array) -> Array:
    return root.diagonal(axis1=-2, axis2=-1)


def _across_members(matrix: Array, vector: Array, floor: Array) -> tuple[Array, Array]:
    """Cholesky's method with the members on the last axis, where NumPy's loops are long."""
    members, r = vector.shape
    root, inverse = np.empty((r, r + 1, members)), np.empty((r, members))
    root[:, :r], root[:, r] = matrix.transpose(1, 2, 0), vector.T
    for j in range(r):
        row = root[j, j:]
        if j:
            row -= np.einsum("km,kjm->jm", root[:j, j], root[:j, j:])
            root[j, :j] = 0
        inverse[j] = 1 / np.sqrt(np.where(row[0] > floor, row[0], np.inf))
        row *= inverse[j]
    solution = root[:, r]
    for j in reversed(range(r)):
        solution[j] *= inverse[j]
        solution[:j] -= root[:j, j] * solution[j]
    return root[:, :r].transpose(2, 0, 1), solution.T
