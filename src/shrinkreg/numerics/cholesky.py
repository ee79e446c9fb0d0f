"""Many small positive semi-definite systems, of which some may be singular."""

import numpy as np

from shrinkreg.core.arrays import Array, column_norms

SINGULAR = 1e-13  # curvature this far below the largest diagonal entry is rounding error
SMALL_PIVOT = 1e-6  # a pivot can overstate the least curvature, but hardly ever by this much
MEMBERS_PER_UNKNOWN = 24  # from here, arithmetic across the batch beats LAPACK's loop over it
MOST_ELIMINATED = 15  # unknowns, past which the arithmetic of an inverse outweighs that loop


def solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Upper triangular roots of `matrix` (members, r, r), and solutions for `vector` (members, r).

    An unknown that the earlier ones leave undetermined gets 0, and a zero row in the root.
    """
    members, r = vector.shape
    size = matrix.diagonal(axis1=1, axis2=2).max(axis=1, initial=0)[:, None]
    if members < MEMBERS_PER_UNKNOWN * r:
        try:
            root = np.linalg.cholesky(matrix, upper=True)
            if not _spurious(root, size).any():
                return root, np.linalg.solve(matrix, vector[..., None])[..., 0]
        except np.linalg.LinAlgError:
            pass  # LAPACK cannot leave out an unknown
    floor = np.repeat(SINGULAR * size, r, axis=1)
    root, solution = _solve_above(floor, matrix, vector)
    while (spurious := _spurious(root, size)).any():
        again = np.flatnonzero(spurious.any(axis=1))
        floor[again, spurious[again].argmax(axis=1)] = np.inf
        root[again], solution[again] = _solve_above(floor[again], matrix[again], vector[again])
    return root, solution


def solve_with_ridge(matrix: Array, right: Array, ridge: float) -> Array:
    """The solutions alone, for right-hand sides (members, r) or (members, r, k).

    A `ridge`, both relative and absolute, saves the search for undetermined unknowns.
    """
    members, r, _ = matrix.shape
    diagonal = ridge * np.eye(r)
    matrix, columns = matrix * (1 + diagonal) + diagonal, np.atleast_3d(right)
    if members < MEMBERS_PER_UNKNOWN * r:
        return np.linalg.solve(matrix, columns).reshape(right.shape)
    system = np.empty((r, r + columns.shape[-1], members))
    system[:, :r], system[:, r:] = matrix.transpose(1, 2, 0), columns.transpose(1, 2, 0)
    solve_in_place(system, floor=np.zeros(r))
    return system[:, r:].transpose(2, 0, 1).reshape(right.shape)


def solve_in_place(system: Array, floor: Array | None = None) -> None:
    """Cholesky's method with the members on the last axis, where NumPy's loops are long.

    The augmented matrices `system` (r, r + k, members) become roots beside solutions. An unknown is
    left out where its squared pivot is not above its `floor` (r, members).
    """
    r = len(system)
    scale = np.empty((r, system.shape[-1]), system.dtype)
    for j in range(r):
        row = system[j, j:]
        if j:
            row -= np.einsum("km,kjm->jm", system[:j, j], system[:j, j:])
            system[j, :j] = 0
        square = row[0] if floor is None else np.where(row[0] > floor[j], row[0], np.inf)
        scale[j] = 1 / np.sqrt(square)
        row *= scale[j]
    solution = system[:, r:]
    for j in reversed(range(r)):
        solution[j] *= scale[j]
        solution[:j] -= system[:j, j, None] * solution[j]


def pivots(root: Array) -> Array:
    return root.diagonal(axis1=-2, axis2=-1)


def inverse(root: Array) -> Array:
    """Of each root, leaving out the undetermined unknowns."""
    left_out = pivots(root) == 0
    invertible = root + left_out[..., None] * np.eye(root.shape[-1])
    return np.linalg.inv(invertible) * ~left_out[:, None, :]


def inverted(matrix: Array) -> Array:
    """The inverses of positive definite matrices (r, r, members), which it may overwrite."""
    r, _, members = matrix.shape
    if members < MEMBERS_PER_UNKNOWN * r or r > MOST_ELIMINATED:
        return np.linalg.inv(matrix.T).T
    for j in range(r):  # Gauss and Jordan's elimination
        column = matrix[:, j].copy()
        matrix[:, j], matrix[j, j] = 0, 1
        matrix[j] /= column[j]
        column[j] = 0
        matrix -= column[:, None] * matrix[j]
    return matrix


def _solve_above(floor: Array, matrix: Array, vector: Array) -> tuple[Array, Array]:
    members, r = vector.shape
    system = np.empty((r, r + 1, members))
    system[:, :r], system[:, r] = matrix.transpose(1, 2, 0), vector.T
    solve_in_place(system, floor.T)
    return system[:, :r].transpose(2, 0, 1), system[:, r].T


def _spurious(root: Array, size: Array) -> Array:
    """The pivots that complete a direction whose curvature is only rounding error."""
    squares = pivots(root) ** 2
    found = (squares > 0) & (squares < SMALL_PIVOT * size)
    if found.any():
        suspects = found.any(axis=1)
        variances = column_norms(inverse(root[suspects])) ** 2
        found[suspects] = variances * SINGULAR * size[suspects] >= 1
    return found
