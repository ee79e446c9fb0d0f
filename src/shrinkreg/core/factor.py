"""Rows reduced to a small factor that can be merged, and from which every fit follows."""

from __future__ import annotations

import operator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array, column_norms, dot, ratio, side_by_side, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.elimination import Elimination, eliminations, restored
from shrinkreg.core.rows import Rows, RowSource, batch_shape, blas_suited_to, less_offset
from shrinkreg.core.sizes import CACHE_VALUES
from shrinkreg.errors import DataError

# Cross-products square the condition number. These bound it, squared, after centring and scaling.
ONE_PASS_CONDITION = 1e4  # leaves 12 digits
TWO_PASS_CONDITION = 1e12  # a second pass, on columns made nearly orthonormal, restores them all
CLOSE_FIT = 1e6  # a fit this much closer than the response's size leaves the RSS under 10 digits
# Householder's QR keeps every digit, and on this many values it is as fast as cross-products.
HOUSEHOLDER_VALUES = 20_000
PILOT_ROWS_PER_COLUMN = 10  # in the pilot, which shows how the columns depend on each other
LEAST_PILOT_STEP = 30  # a pilot with a larger share of the rows would slow the data that need none


class NotFiniteError(DataError):
    def __init__(self) -> None:
        super().__init__(
            "The data hold values that are missing, infinite or too large to square "
            "(above about 1e150). Remove or rescale them."
        )


class Spread(NamedTuple):
    """The sizes of the columns under the case weights, which set the coordinates' scale."""

    centred: Array  # (..., p) lengths about the mean
    raw: Array  # (..., p) lengths about zero
    total: Array  # (...) the sum of the weights


@dataclass(frozen=True)
class Factor:
    """A least-squares problem in at most 1 + p rows.

    For coefficients c of the columns [1, x - origin], the weighted sum of squared residuals is
    |response - root c|² + rss. So rootᵀroot is the information matrix. The first column of `root`
    is zero below its first row, which makes the rest of `root` a factor of the centred columns.
    """

    root: Array  # (..., q, 1 + p)
    response: Array  # (..., q)
    rss: Array  # (...)
    count: Array  # (...) rows of positive weight
    origin: Array  # (p,) near the means, so that a large offset costs no digits

    @staticmethod
    def of(columns: Array, response: Array, count: Array, origin: Array) -> Factor:
        """From weighted rows (..., n, 1 + p) and (..., n), by reflections that overwrite them."""
        n, width = columns.shape[-2:]
        if n <= width:  # already as small as it can be
            response = eliminate(columns, response, 1)
            return Factor(columns, response, np.zeros(response.shape[:-1]), count, origin)
        if response.ndim >= columns.ndim:  # many responses share the columns
            q, root = np.linalg.qr(columns)
            projected = times(q.mT, response)
            residual = response - times(q, projected)
            return Factor(root, projected, dot(residual, residual), count, origin)
        joint = np.asarray(np.linalg.qr(side_by_side(columns, response[..., None]), mode="r"))
        root, response = joint[..., :-1, :-1], joint[..., :-1, -1]
        return Factor(root, response, joint[..., -1, -1] ** 2, count, origin)

    def about(self, origin: Array) -> Factor:
        """The same problem with the columns measured from another origin."""
        root = self.root.copy()
        root[..., 0, 1:] += root[..., 0, :1] * (self.origin - origin)
        return replace(self, root=root, origin=origin)

    def merge(self, other: Factor) -> Factor:
        """The factor of both sets of rows."""
        root = side_by_side(self.root.mT, other.about(self.origin).root.mT).mT
        response = side_by_side(self.response, other.response)
        both = Factor.of(root, response, self.count + other.count, self.origin)
        return replace(both, rss=both.rss + self.rss + other.rss)

    @property
    def means(self) -> Array:
        return self.origin + ratio(self.root[..., 0, 1:], self.root[..., 0, :1])

    @cached_property
    def spread(self) -> Spread:
        centred, ones = column_norms(self.root[..., 1:, 1:]), self.root[..., 0, :1]
        raw = np.hypot(centred, self.root[..., 0, 1:] + ones * self.origin)
        # A column that is zero in all of a member's rows is left with the rounding of its shift.
        noise = 8 * EPS * np.sqrt(self.count)[..., None] * np.abs(self.root[..., 0, 1:])
        seen = raw > noise
        return Spread(centred * seen, raw * seen, ones[..., 0] ** 2)


def merge_each(first: list[Factor | None], second: list[Factor | None]) -> list[Factor | None]:
    """Merges blocks that each give a factor for every fold, or None for a fold without rows."""
    return [a.merge(b) if a and b else a or b for a, b in zip(first, second, strict=True)]


def without_each(factors: list[Factor]) -> list[Factor]:
    """For each factor, the merger of all the others: those before it, and those after it."""
    up_to = list(accumulate(factors[:-1], Factor.merge))
    onward = list(accumulate(factors[:0:-1], Factor.merge))[::-1]
    inner = [before.merge(after) for before, after in zip(up_to, onward[1:], strict=False)]
    return [onward[0], *inner, up_to[-1]]


def eliminate(matrix: Array, response: Array, columns: int) -> Array:
    """Reflect the rows, in place, so that the first `columns` columns become upper triangular.
    Gives the response after the same reflections."""
    for j in range(min(columns, matrix.shape[-2])):
        if not matrix[..., j + 1 :, j].any():
            continue
        mirror = matrix[..., j].copy()
        mirror[..., :j] = 0
        mirror[..., j] += np.copysign(np.sqrt(dot(mirror, mirror)), mirror[..., j])
        square = dot(mirror, mirror)  # aliased columns can leave one too small to divide by
        mirror *= np.sqrt(ratio(2, square * (square > 1e-307)))[..., None]
        shares = times(matrix.mT, mirror)[..., None, :]
        step = max(CACHE_VALUES // matrix[..., 0, :].size, 1)
        for i in range(0, matrix.shape[-2], step):  # a few rows at a time, so as to need no copy
            matrix[..., i : i + step, :] -= mirror[..., i : i + step, None] * shares
        matrix[..., j + 1 :, j] = 0
        response = response - mirror * dot(mirror, response)[..., None]
    return response


def factorise(rows: RowSource) -> Factor:
    """The weighted least-squares factor of `y - offset`, reading each part of the source once."""
    with blas_suited_to(rows):
        return rows.reduce_parts(_factorise_part, Factor.merge)


@np.errstate(invalid="ignore", over="ignore")
def _factorise_part(rows: Rows) -> Factor:
    # Centring on a sample is as good as on the means, and saves a pass.
    sample = rows[:: max(1, len(rows) // 256)]
    origin = _mean(sample.matrix.T, sample.weights)
    level = _mean(less_offset(sample), sample.weights)
    factor = None
    if _cross_products_pay(rows):
        with suppress(np.linalg.LinAlgError):  # underflow, or a dependency that was missed
            factor = by_cross_products(rows, origin, level)
    factor = factor or by_reflections(rows, origin, level)
    if not np.isfinite(np.vdot(factor.root, factor.root) + factor.rss.sum()):
        raise NotFiniteError
    response = factor.response.copy()
    response[..., 0] += factor.root[..., 0, 0] * level
    return Factor(factor.root, response, factor.rss, factor.count, origin)


def _cross_products_pay(rows: Rows) -> bool:
    """Whether to try the fast way: on one data set that is large and tall."""
    large = len(rows) * rows.width > HOUSEHOLDER_VALUES
    return large and len(rows) > 2 * rows.width and not batch_shape(rows)


def by_reflections(rows: Rows, origin: Array, level: Array) -> Factor:
    """The careful way: Householder's QR of each block, merged."""

    @np.errstate(invalid="ignore", over="ignore")
    def of_block(block: Rows) -> Factor:
        columns = shifted(block, origin)
        response = less_offset(block) - level[..., None]
        if (weights := block.total_weights) is not None:
            root = np.sqrt(weights)
            columns, response = columns * root[..., None], response * root
        return Factor.of(columns, response, block.count, origin)

    return rows.reduce(of_block, Factor.merge)


def by_cross_products(rows: Rows, origin: Array, level: Array) -> Factor | None:
    """The fast way, by Cholesky; None where the measured conditioning does not allow it.

    Most data take one pass, even with dependent columns, since a few rows show which those are.
    """

    def cross_products(some: Rows, made: list[Elimination], change: Array | None = None) -> Array:
        @np.errstate(invalid="ignore", over="ignore")
        def of_block(block: Rows) -> Array:
            joint = weighted_with_response(block, origin, level)
            for elimination in made:
                elimination.apply(joint)
            if change is not None:
                joint = joint @ change
            return joint.T @ joint

        if not np.isfinite(gram := some.reduce(of_block, operator.add)).all():
            raise NotFiniteError
        return gram

    made = []
    if (pilot := _pilot(rows)) is not None:
        made = eliminations(cross_products(pilot, []), ONE_PASS_CONDITION)
    sums = _Sums.of(cross_products(rows, made), made)
    if not sums.usable:  # only all the rows show a dependency among rare dummies
        made = eliminations(sums.plain, ONE_PASS_CONDITION)
        if not (sums := _Sums.of(cross_products(rows, made), made)).usable:
            return None

    root, response, rss = _cholesky(sums.gram + np.diag(sums.rounding))
    coef = np.linalg.solve(root, response)
    cancelled = sums.gram[-1, -1] + coef**2 @ sums.gram.diagonal()[:-1]  # to leave the RSS
    if not sums.precise or rss * CLOSE_FIT < cancelled:
        # Again, on nearly orthonormal columns and the residual.
        change = np.eye(len(sums.gram))
        change[:-1] = np.c_[np.linalg.inv(root), -coef]
        gram = cross_products(rows, made, change) + change.T * sums.rounding @ change
        correction, response, rss = _cholesky(gram)
        root = correction @ root
        response += root @ coef
    joint = restored(np.c_[root, response], made)
    root, response = joint[:, :-1] * (sums.plain.diagonal()[:-1] > 0), joint[:, -1]
    return Factor(root, response, rss, rows.count, origin)


def _pilot(rows: Rows) -> Rows | None:
    """Evenly spaced rows, if there are so many that these cost next to nothing."""
    step = len(rows) // max(PILOT_ROWS_PER_COLUMN * rows.width, 1000)
    return rows[::step] if step >= LEAST_PILOT_STEP else None


class _Sums(NamedTuple):
    """The cross-products of [1, x - origin, y - level], after some eliminations."""

    gram: Array
    plain: Array  # roughly what they would be without the eliminations
    rounding: Array  # of each column, squared. On the diagonal, it gives an aliased one a pivot.
    condition: float  # squared, after scaling

    @staticmethod
    def of(gram: Array, made: list[Elimination]) -> _Sums:
        plain = restored(restored(gram, made).T, made)
        squares = np.where(plain.diagonal() > 0, plain.diagonal(), 1)[:-1]
        # A residual this short may lose every digit: its error is below its column's rounding.
        columns = gram[:-1, :-1] + np.diag(EPS / ONE_PASS_CONDITION * squares)
        unit = ratio(1, np.sqrt(columns.diagonal()))
        smallest, *_, largest = np.linalg.eigvalsh(columns * unit * unit[:, None])
        condition = largest / max(smallest, EPS)
        return _Sums(gram, plain, np.append((4 * EPS) ** 2 * squares, 0), condition)

    @property
    def precise(self) -> bool:
        """Whether one pass will do. A short residual magnifies any error on the way back, so then
        the columns must be nearly orthogonal, but for one direction that they all may share."""
        left, whole = self.gram.diagonal(), self.plain.diagonal()
        short = (2 * left < whole) & (left > EPS / ONE_PASS_CONDITION * whole)
        return self.condition <= (4 * len(left) if short[:-1].any() else ONE_PASS_CONDITION)

    @property
    def usable(self) -> bool:
        """Shares from untypical rows can make a column longer, and so round away its digits."""
        longer = self.gram.diagonal() > 4 * self.plain.diagonal()
        return self.condition < TWO_PASS_CONDITION and not longer.any()


def _cholesky(gram: Array) -> tuple[Array, Array, Array]:
    """The root, response and RSS, from cross-products whose last column is the response's."""
    root = np.linalg.cholesky(gram[:-1, :-1], upper=True)
    response = np.linalg.solve(root.T, gram[:-1, -1])
    return root, response, np.maximum(gram[-1, -1] - response @ response, 0)


def shifted(block: Rows, origin: Array, spare: int = 0) -> Array:
    """[1, x - origin] as doubles, in x's own memory order, with `spare` unset columns after it."""
    x = block.x[:]
    shape = (len(x), 1 + block.width + spare)
    columns = np.empty(shape, order="F" if x.strides[0] < x.strides[1] else "C")
    columns[:, 0] = 1
    np.subtract(x, origin, out=columns[:, 1 : 1 + block.width])
    return columns


def weighted_with_response(block: Rows, origin: Array, level: Array | float = 0.0) -> Array:
    """The rows [1, x - origin, y - offset - level], each times the root of its weight."""
    joint = shifted(block, origin, spare=1)
    np.subtract(less_offset(block), level, out=joint[:, -1])
    if (weights := block.total_weights) is not None:
        joint *= np.sqrt(weights)[:, None]
    return joint


def _mean(values: Array, weights: Array | None) -> Array:
    n = values.shape[-1]
    if weights is None or weights.ndim > 1 or not weights.any():
        return np.asarray(values @ np.full(n, 1 / max(n, 1)))
    return np.asarray(values @ (weights / weights.sum()))
