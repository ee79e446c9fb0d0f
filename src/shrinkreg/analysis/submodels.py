"""A model as terms that can be taken in or left out, for `select` and `importance`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, ratio, side_by_side
from shrinkreg.core.coordinates import ROUNDING
from shrinkreg.core.factor import Factor
from shrinkreg.data import Design
from shrinkreg.errors import EstimationError, SpecificationError, listing
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit

NEGLIGIBLE = 1e-9  # of a column's length: what its lower terms may leave of it, by rounding


@dataclass(frozen=True)
class Submodels:
    """The terms that are in question. The intercept and the controls are in every sub-model.

    Attributes:
        columns: each term's coefficients, where the intercept is 0.
        lower: (terms, terms); `lower[j, k]` if term j may enter only after term k.
        always: the coefficients that are in every sub-model.
        factor: the rows' least-squares factor.
    """

    columns: Mapping[str, Sequence[int]]
    lower: Array
    always: Sequence[int]
    factor: Factor

    @staticmethod
    def of(
        design: Design,
        method: Method,
        factor: Factor,
        together: Mapping[str, Sequence[int]] | None = None,
    ) -> Submodels:
        """`together` names sets of coefficients that count as one term."""
        if method.restrictions is not None or method.target is not None:
            raise SpecificationError(
                "Terms cannot be left out of a model with restrictions or a target. Drop those."
            )
        controls = set(method.controlled(design))
        parts = design.structure.terms if design.structure else ()
        controls = controls.union(*(p.lower for p in parts if controls.intersection(p.columns)))
        columns = dict(together or {})
        taken = controls.union(*columns.values())
        for name, own in design.terms.items():
            if left := [1 + j for j in own if 1 + j not in taken]:
                columns[name] = left
        owner = {j: term for term, own in enumerate(columns.values()) for j in own}
        lower = np.zeros((len(columns), len(columns)), bool)
        for part in parts:
            higher = [owner[j] for j in part.columns if j in owner]
            lower[np.ix_(higher, [owner[j] for j in part.lower if j in owner])] = True
        np.fill_diagonal(lower, False)
        intercept = [0] if method.intercept != "none" else []
        if not intercept:
            factor = factor.about(np.zeros_like(factor.origin))
        return Submodels(
            columns, _closed(lower, list(columns)), intercept + sorted(controls), factor
        )

    def largest_first(self) -> Submodels:
        order = np.argsort([-len(own) for own in self.columns.values()], kind="stable")
        columns = {self.names[j]: self.columns[self.names[j]] for j in order}
        return replace(self, columns=columns, lower=self.lower[np.ix_(order, order)])

    def holding(self, coefficients: Sequence[int]) -> Array:
        """A mask of the terms that own any of these, and of their lower terms."""
        owners = np.array(
            [not set(own).isdisjoint(coefficients) for own in self.columns.values()], bool
        )
        return owners | self.lower[owners].any(axis=0)

    def beside(self, terms: Array) -> Submodels:
        """With a mask of terms put into every sub-model."""
        columns = dict(compress(self.columns.items(), ~terms))
        lower = self.lower[np.ix_(~terms, ~terms)]
        return (
            Submodels(columns, lower, self.coefficients(terms), self.factor)
            if terms.any()
            else self
        )

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def shared_axes(self) -> Array:
        """(1 + p, k): coefficients that make orthonormal columns of those in every sub-model."""
        axes = np.zeros((self.factor.root.shape[1], 0))
        for part in ([j for j in self.always if j == 0], [j for j in self.always if j]):
            axes = np.c_[axes, self._orthonormal(part, axes)]  # so that the intercept's is first
        return axes

    @cached_property
    def _axes_of_terms(self) -> list[Array]:
        """The same for what each term adds to those and to its lower terms. So no origin, unit or
        baseline matters, and raw powers cost no digits."""
        own = list(self.columns.values())
        plain = [k for k, term in enumerate(own) if len(term) == 1 and not self.lower[k].any()]
        axes = self._beyond([own[k][0] for k in plain], self.shared_axes)  # all in one go
        lengths = column_norms(self.factor.root @ axes)
        found = {
            k: axis[:, None] / length if length > NEGLIGIBLE else axes[:, :0]
            for k, axis, length in zip(plain, axes.T, lengths, strict=True)
        }
        for term in set(range(len(own))).difference(plain):
            before = self.shared_axes
            for k in np.flatnonzero(self.lower[term]):
                before = np.c_[before, self._orthonormal(own[k], before)]
            found[term] = self._orthonormal(own[term], before)
        return [found[term] for term in range(len(own))]

    @cached_property
    def axes(self) -> Array:
        """(1 + p, r): those of all the terms, side by side."""
        return np.hstack([self.shared_axes[:, :0], *self._axes_of_terms])

    @cached_property
    def sizes(self) -> Array:
        """Each term's number of axes: 0 if it is constant, or if the controls determine it."""
        return np.array([axes.shape[1] for axes in self._axes_of_terms], int)

    @cached_property
    def owner(self) -> Array:
        """The term of each axis."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def in_data_units(self, axes: Array) -> Array:
        """The axes act on columns that are measured from the factor's origin. These do not."""
        return np.r_[axes[:1] - self.factor.origin @ axes[1:], axes[1:]]

    def coefficients(self, terms: Array) -> list[int]:
        """Those of the sub-model that a mask of terms picks."""
        picked = (own for own, kept in zip(self.columns.values(), terms, strict=True) if kept)
        return sorted({*self.always}.union(*picked))

    def beyond_shared(self, factor: Factor) -> Array:
        """(q + 1, r + 1): the terms' axes and the response, less all that the columns in every
        sub-model explain. `factor` may be that of other rows, or a base's information."""
        width = len(self.axes)
        columns = replace(factor, root=factor.root[:, :width], origin=factor.origin[: width - 1])
        root = columns.about(self.factor.origin).root
        shared = np.c_[root @ self.shared_axes, factor.root[:, width:]]  # with auxiliary ones
        joint = side_by_side(root @ self.axes, factor.response[:, None])
        joint -= shared @ np.linalg.lstsq(shared, joint)[0]
        return np.r_[joint, [np.r_[np.zeros(len(self.owner)), np.sqrt(factor.rss)]]]

    def _orthonormal(self, coefficients: Sequence[int], before: Array) -> Array:
        axes = self._beyond(coefficients, before)
        _, lengths, directions = np.linalg.svd(self.factor.root @ axes, full_matrices=False)
        return axes @ directions[lengths > NEGLIGIBLE].T / lengths[lengths > NEGLIGIBLE]

    def _beyond(self, coefficients: Sequence[int], before: Array) -> Array:
        """An axis for what the orthonormal `before` leave of each column, scaled to length 1."""
        root, positions = self.factor.root, list(coefficients)
        axes = np.zeros((root.shape[1], len(positions)))
        lengths = column_norms(root[:, positions])
        varies = lengths > ROUNDING * self._raw_lengths[positions]
        axes[positions, range(len(positions))] = ratio(varies, lengths)
        known = root @ before
        for _ in range(2):  # the second time restores the digits that the first one lost
            axes -= before @ (known.T @ (root @ axes))
        return axes

    @cached_property
    def _raw_lengths(self) -> Array:
        return np.r_[0, self.factor.spread.raw]


def require_variation(fit: Fit) -> None:
    problem = fit.solution.problem
    if fit.base.closed_form and not (problem.rss or problem.alpha.any()) and problem.p:
        beyond = " beyond what the controls fix" * bool(fit.method.controls)
        raise EstimationError(
            f"'{fit.design.response}' does not vary{beyond}, so there is nothing to explain or "
            "predict. Check that it is the right column."
        )


def _closed(lower: Array, names: list[str]) -> Array:
    """With the lower terms of lower terms."""
    for k in np.flatnonzero(lower.any(axis=1)):
        lower |= lower[:, [k]] & lower[k]
    if circle := [name for name, own in zip(names, lower.diagonal(), strict=True) if own]:
        raise SpecificationError(
            f"{listing(circle)} each hold a product of a term in the other, so neither can come "
            "first. Put each product with its main effects, or in no group."
        )
    return lower
