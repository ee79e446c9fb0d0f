"""Columns in which the lasso and PLS see a model's terms, and not the way that they are coded.

A plain slope stays as it is. Any other term is made orthogonal to its lower terms, and each of its
directions as long as a standardised column. A new baseline or origin then only rotates the term.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.stages import TermBasis


class WholeTerms(NamedTuple):
    basis: TermBasis | None = None  # None if every column is a plain slope
    lengths: Array | float = 1.0  # (..., shrunk) of the new columns

    @staticmethod
    def of(problem: Canonical) -> WholeTerms:
        if problem.terms is None or not (basis := TermBasis.of(problem, root_of(problem))).blocks:
            return WholeTerms()
        standard = np.asarray(problem.standard_length)[..., None]
        return WholeTerms(basis, np.where(WholeTerms(basis).recoded, standard, basis.lengths))

    @property
    def groups(self) -> list[list[int]]:
        """The columns of each term that is recoded."""
        return [own for own, _, _ in self.basis.blocks] if self.basis else []

    @property
    def recoded(self) -> Array:
        """(shrunk,) whether the column is one of those."""
        if self.basis is None:
            return np.asarray(False)
        return np.isin(np.arange(len(self.basis.term)), np.concatenate(self.groups))

    def columns(self, root: Array) -> Array:
        """From the problem's own (..., m, shrunk)."""
        if self.basis is None:
            return root
        return self.basis.columns(root) * np.asarray(self.lengths)[..., None, :]

    def scaled(self, coef: Array) -> Array:
        """Coefficients (..., shrunk, k) of the new columns, as those of the problem's."""
        if self.basis is None:
            return coef
        return self.basis.scaled(coef * np.asarray(self.lengths)[..., None])


def root_of(problem: Canonical) -> Array:
    """(..., m, shrunk): R such that RSS is |z - R γ|² and a constant."""
    return (problem.vectors * np.sqrt(problem.lam)[..., None, :]).mT


def response_of(problem: Canonical) -> Array:
    """(..., m): that z."""
    return np.sqrt(problem.lam) * problem.alpha
