"""Taking from each nearly dependent column what the others explain, before it is squared.

Cross-products keep their digits only if the columns are far from dependent, whatever their lengths.
So a column that the others explain is replaced by its residual, which is short but new. The shares
need not be exact, since the same ones are given back to the factor.
"""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, ratio

JITTER = 1e-12  # exceeds the rounding of the correlations, so that dependent columns have a root
DEPENDENT = 1e-8  # a column with less than this share of its square to itself is as good as aliased


class Elimination(NamedTuple):
    """Each of the `targets` loses its `shares` of the `sources` that come before it."""

    sources: Array
    targets: Array
    shares: Array  # (columns, columns), and 0 but for those

    def apply(self, columns: Array) -> None:
        """In place. One side or the other is few columns, as a rule, which makes this cheap."""
        sources, targets, shares = self
        if len(targets) <= len(sources):
            columns[:, targets] -= columns @ shares[:, targets]
        else:
            columns -= np.matmul(columns[:, sources], shares[sources], out=np.empty_like(columns))


def eliminations(gram: Array, condition: float) -> list[Elimination]:
    """Those that should bring the columns below this squared `condition`, from cross-products of
    all their rows or of some. The last column is the response, which is left alone."""
    lengths = np.sqrt(gram.diagonal())
    unit = ratio(1, lengths)
    scaled = (gram * unit * unit[:, None])[:-1, :-1]
    np.fill_diagonal(scaled, 1 + JITTER)
    root = np.linalg.cholesky(scaled, upper=True)
    own = root.diagonal() ** 2
    largest = np.abs(scaled).sum(axis=0).max()  # no eigenvalue is larger
    aliased = own < DEPENDENT
    weak = aliased | (own * condition < min(2 * largest, condition / 2))

    def of(sources: Array, targets: Array) -> Elimination:
        shares, between = np.zeros_like(gram), np.ix_(sources, targets)
        shares[between] = np.linalg.solve(root[np.ix_(sources, sources)], root[between])
        return Elimination(sources, targets, shares * unit[:, None] * lengths)

    tiers = (~aliased, aliased), (~weak, weak & ~aliased)
    return [of(*map(np.flatnonzero, tier)) for tier in tiers if tier[1].any()]


def restored(matrix: Array, made: list[Elimination]) -> Array:
    """The columns of `matrix` as they were before the eliminations."""
    for each in reversed(made):
        matrix = matrix + matrix @ each.shares
    return matrix
