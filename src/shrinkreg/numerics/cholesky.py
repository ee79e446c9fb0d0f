"""Many small positive semi-definite systems, of which some may be singular."""

import numpy as np

from shrinkreg.core.arrays import Array, column_norms

DEAD = 1e-13  # curvature this far below the largest diagonal entry is rounding error
SUSPECT = 1e-6  # a pivot can overstate the least curvature, but hardly ever by as much as this
MANY = 24  # members for each unknown, from which whole-batch arithmetic beats LAPACK's loop


def solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Upper triangular roots of `matrix` (members, r, r), and solutions for `vector` (members, r).

    An unknown that the earlier ones leave undetermined gets 0, and a zero row in the root.
    """
    members, r = vector.shape
    size = matrix.diagonal(axis1=1, axis2=2).max(axis=1, initial=0)[:, None]
    if members < MANY * r or r > 12:
        try:
            root = np.linalg.cholesky(matrix, upper=True)
            if not _spurious(root, size).any():
                return root, np.linalg.solve(matrix, vector[..., None])[..., 0]
        except np.linalg.LinAlgError:
            pass
    floor = np.repeat(DEAD * size, r, axis=1)
    root, solution = _across_members(matrix, vector, floor)
    while (spurious := _spurious(root, size)).any():
        again = np.flatnonzero(spurious.any(axis=1))
        floor[again, spurious[again].argmax(axis=1)] = np.inf
        root[again], solution[again] = _across_members(matrix[again], vector[again], floor[again])
    return root, solution


def inverse(root: Array) -> Array:
    """Of each root, leaving out the undetermined unknowns."""
    dead = pivots(root) == 0
    return np.linalg.inv(root + dead[..., None] * np.eye(root.shape[-1])) * ~dead[:, None, :]


def _spurious(root: Array, size: Array) -> Array:
    """The pivots that complete a direction whose curvature is only rounding error."""
    squares = pivots(root) ** 2
    found = (squares > 0) & (squares < SUSPECT * size)
    if (suspects := found.any(axis=1)).any():
        found[suspects] = column_norms(inverse(root[suspects])) ** 2 * DEAD * size[suspects] >= 1
    return found


def pivots(root: Array) -> Array:
    return root.diagonal(axis1=-2, axis2=-1)


def _across_members(matrix: Array, vector: Array, floor: Array) -> tuple[Array, Array]:
    """Cholesky's method with the members on the last axis, where NumPy's loops are long."""
    members, r = vector.shape
    root, scale = np.empty((r, r + 1, members)), np.empty((r, members))
    root[:, :r], root[:, r] = matrix.transpose(1, 2, 0), vector.T
    for j in range(r):
        row = root[j, j:]
        if j:
            row -= np.einsum("km,kjm->jm", root[:j, j], root[:j, j:])
            root[j, :j] = 0
        scale[j] = 1 / np.sqrt(np.where(row[0] > floor[:, j], row[0], np.inf))
        row *= scale[j]
    solution = root[:, r]
    for j in reversed(range(r)):
        solution[j] *= scale[j]
        solution[:j] -= root[:j, j] * solution[j]
    return root[:, :r].transpose(2, 0, 1), solution.T
