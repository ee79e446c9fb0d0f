"""What a fit, a posterior and a saved file all provide, and from which they predict."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rowwise import with_ones
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import Recipe
from shrinkreg.errors import counted
from shrinkreg.inference import intervals
from shrinkreg.inference.mixture import Mixture, adaptive_mixture, is_wide
from shrinkreg.inference.normal import Interval, Normal
from shrinkreg.model.inference.error_models import error_model
from shrinkreg.model.inference.outcomes import Outcome

if TYPE_CHECKING:
    from shrinkreg.bases import Base
    from shrinkreg.model.result import Fit

ROUNDING = 1e-7  # relative: a constant that has passed through single precision is the same
CHUNK = 100_000  # values in the rows whose intervals are found together


@dataclass(frozen=True)
class Predictor:
    """All that prediction needs. It has `normal` or `mixture`, or both if columns are aliased."""

    recipe: Recipe
    base: Base
    coef: Array  # (1 + p,)
    outcome: Outcome
    sigma: float  # the σ that the outcome's variance was computed with
    weight: float  # the mean case weight
    normal: Normal | None = None  # the base's estimate
    blind: Array | None = None  # (1 + p, r): `normal` does not determine c if |c @ blind| > se
    mixture: Mixture | None = None
    constants: Mapping[int, float] = field(default_factory=dict)  # columns' values, by position

    @staticmethod
    def of(fit: Fit) -> Predictor:
        prepared = fit.solution.prepared
        problem = prepared.problem
        normal, blind = None, None
        if intervals.usable(prepared) and (problem.complete or not is_wide(problem)):
            normal = fit.base_normal
        if normal is not None and not problem.complete:
            null = problem.lam == 0  # with the allowance for rounding of `Canonical.estimable`
            blind = fit.sigma * ratio(problem.directions[:, null], 10 * problem.rounding[null])
        return Predictor(
            fit.design.recipe,
            fit.method.base,
            fit.solution.coef,
            error_model(fit).outcome(),
            fit.sigma,
            mean_weight(fit),
            normal,
            blind,
            adaptive_mixture(prepared) if normal is None or blind is not None else None,
            constant_columns(fit),
        )

    def unseen(self, combinations: Array) -> Array:
        """Those, such as rows [1, x], that break a dependency which held in all the data."""
        if self.normal is None or self.blind is None:
            return np.zeros(len(combinations), bool)
        se = self.normal.of(combinations).se
        return (np.abs(combinations @ self.blind) > se[:, None]).any(axis=1)

    def limits(self, x: Array, level: float, noise: Array) -> Interval:
        """For the combinations `x` of the coefficients, plus an error of size `noise`.

        An incomplete row is all NaN, and so are its limits.
        """
        limits, guessed = np.full((2, len(x)), np.nan), ~np.isnan(x[:, -1])
        if self.normal is not None:
            limits[:], guessed = self.normal.of(x).interval(level, noise), self.unseen(x)
        if self.mixture is not None and guessed.any():
            relative = ratio(noise[guessed], np.asarray(self.sigma))
            limits[:, guessed] = self.mixture.marginals(x[guessed], relative).interval(level)
        return Interval(*limits)

    def row_limits(self, x: Array, level: float, noise: Array) -> Array:
        """(2, n): the same for the rows [1, x]."""

        def of_chunk(rows: slice) -> Interval:
            if self.normal is not None and self.mixture is None:
                return self.normal.row_interval(x[rows], level, noise[rows])
            return self.limits(with_ones(x[rows]), level, noise[rows])

        return self._by_chunks(len(x), of_chunk)

    def warnings(self, x: Array) -> Iterator[str]:
        """Of new rows whose predictions the data do not determine."""
        for j, value in self.constants.items():
            if count := int((np.abs(x[:, j] - value) > ROUNDING * abs(value)).sum()):
                yield (
                    f"'{self.recipe.layout.names[j]}' was always {value:g} in the data, and is not "
                    f"in {counted(count, 'new row')}. The data say nothing of its effect, so they "
                    "do not determine those predictions or their intervals."
                )
        if self.blind is not None:
            unseen = self._by_chunks(len(x), lambda rows: self.unseen(with_ones(x[rows])))
            if count := int(unseen.sum()):
                yield (
                    f"In {counted(count, 'new row')} the aliased columns do not depend on each "
                    "other as they did in the data. The data do not determine those predictions: "
                    "they rest on how the effect was shared out, and their intervals are the "
                    "posterior's."
                )

    def _by_chunks(self, n: int, function: Callable[[slice], Any]) -> Array:
        """`function` of cache-sized ranges of n rows, in threads."""
        components = 0 if self.mixture is None else len(self.mixture.weights)
        step = max(CHUNK // (len(self.coef) + components), 64)
        chunks = [slice(start, start + step) for start in range(0, max(n, 1), step)]
        found = map_reduce(lambda rows: [function(rows)], operator.iadd, chunks)
        return np.concatenate(found, axis=-1)


def constant_columns(fit: Fit) -> dict[int, float]:
    means, constant = fit.base_fit.information.means, intervals.constant(fit.solution.prepared)
    return {j: float(means[j]) for j in np.flatnonzero(constant[1:]).tolist()}


def mean_weight(fit: Fit) -> float:
    return float(fit.base_fit.case_spread.total) / fit.n
