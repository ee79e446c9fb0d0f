"""Partial least squares: least squares on the first r components, each of which is the combination
of the columns that covaries most with what the earlier ones leave of the response.

In the canonical problem a component is λ times that residual, made orthogonal to the earlier ones.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.spectrum import decompose
from shrinkreg.numerics.batches import times_each
from shrinkreg.numerics.ladder import Ladder
from shrinkreg.numerics.search import Domain
from shrinkreg.shrinkage.shrinker import Shrinker, Tracer, Values
from shrinkreg.shrinkage.shrunk import Solved
from shrinkreg.shrinkage.whole_terms import WholeTerms, response_of, root_of

PATIENCE = 15  # components past the best so far


class PartialLeastSquares(Shrinker):
    """Its df and covariance allow for the components' being found from the response."""

    name = "pls"
    title = "partial least squares"
    source = "Wold, Ruhe, Wold and Dunn 1984"
    formula = "least RSS on r components, each covarying most with the response"
    defaults = {"r": "cv"}  # noqa: RUF012
    domains = {"r": Domain(0, np.inf, whole=True)}  # noqa: RUF012

    has_path = True
    pools_restrictions = True  # their misfit is part of RSS

    def solve(self, problem: Canonical, values: Values) -> Solved:
        components, r = _Components.of(problem), values["r"]

        def differentiate() -> Array:
            return components.jacobian(r) * np.sqrt(problem.lam)[..., None, :]

        return Solved(problem, components.scaled(r), differentiate)

    def tracer(self, problem: Canonical) -> Tracer:
        components = _Components.of(problem)
        return lambda values: components.scaled(values["r"])

    def needs_unique_base(self, values: Values) -> Array:
        return np.asarray(False)

    def ladder(self, problem: Canonical, name: str, values: Values) -> Ladder:
        counts = np.arange(problem.p.max() + 1.0).reshape(-1, *(1,) * problem.p.ndim)
        return Ladder(np.minimum(counts, problem.p), PATIENCE)


@dataclass
class _Components:
    """Found as they are asked for, in the singular vectors of the columns."""

    lam: Array  # (..., m)
    z: Array  # (..., m)
    back: Array  # (..., shrunk, m) from fitted values to scaled coefficients
    rotation: Array | None  # (..., m, m) from the problem's directions to these, if they differ
    scores: Array  # (..., m + 1, m) orthonormal, after a first of zeros
    residual: Array  # (..., m) after those found so far
    count: int = 0

    @staticmethod
    def of(problem: Canonical) -> _Components:
        terms, z, rotation = WholeTerms.of(problem), response_of(problem), None
        s, vectors = np.sqrt(problem.lam), problem.vectors
        if terms.basis and not problem.n_exact:  # restrictions are written in one coding
            u, s, factored = decompose(terms.columns(root_of(problem)))
            s = s * (np.arange(s.shape[-1]) < problem.p[..., None]) * (s > EPS * s[..., :1])
            vectors, rotation = terms.scaled(factored.multiplied()), u.mT
            z = times(rotation, z) * (s > 0)
        scores = np.zeros((*z.shape[:-1], z.shape[-1] + 1, z.shape[-1]))
        return _Components(s**2, z, vectors * ratio(1, s)[..., None, :], rotation, scores, z)

    def scaled(self, r: Array) -> Array:
        """(..., shrunk), with any further axes of r in front."""
        return times_each(self.back, self._fitted(r))

    def jacobian(self, r: Array) -> Array:
        """By the problem's z. The residual is π z, for the polynomial π in λ that has π(0) = 1 and
        makes it least. Differentiating its normal equations gives 1 - π + 2 P π, where P projects
        on the components."""
        kept, scores = self._kept(r)
        left = 1 - ratio(self._fitted(r), self.z)
        left = np.where(r[..., None] >= np.count_nonzero(self.lam, axis=-1)[..., None], 0, left)
        projected = (self.back @ scores.mT * kept[..., None, :]) @ scores
        by_z = self.back * (1 - left)[..., None, :] + 2 * projected * left[..., None, :]
        return by_z if self.rotation is None else by_z @ self.rotation

    def _fitted(self, r: Array) -> Array:
        kept, scores = self._kept(r)
        return times_each(scores.mT, kept * times(scores, self.z))

    def _kept(self, r: Array) -> tuple[Array, Array]:
        """1 for each of the first r components (NaN if r is), and the components."""
        most = int(min(np.nan_to_num(r).max(), self.z.shape[-1]))
        while self.count < most:
            self._add()
        return np.heaviside(r[..., None] - np.arange(most + 1), 1), self.scores[..., : most + 1, :]

    def _add(self) -> None:
        earlier = self.scores[..., : self.count + 1, :]
        score = self.lam * self.residual
        before = dot(score, score)
        for _ in range(2):  # once leaves too much of them, where the eigenvalues are far apart
            score = score - times(earlier.mT, times(earlier, score))
        after = dot(score, score)
        # Past the rank, or once the response is fitted, only rounding is left.
        real = (after > EPS**2 * before) & (self.count < np.count_nonzero(self.lam, axis=-1))
        score = score * ratio(real, np.sqrt(after))[..., None]
        self.count += 1
        self.scores[..., self.count, :] = score
        self.residual = self.residual - score * dot(score, self.residual)[..., None]
