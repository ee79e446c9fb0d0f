"""What a rule is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.members import is_ours
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.own import apply_shrinker
from shrinkreg.shrinkage.shrinker import Shared, Shrinker, Values
from shrinkreg.shrinkage.shrunk import Shrunk


class Loss(NamedTuple):
    function: Callable[[Values], Array]
    size: int  # the values that one evaluation computes, which bounds how many are made at once
    quadratic: bool = False  # in the estimate

    @staticmethod
    def total(parts: Sequence[Loss], quadratic: bool = False) -> Loss:
        """The sum of losses that are computed one after another."""

        def function(values: Values) -> Array:
            return np.asarray(sum(part.function(values) for part in parts))

        return Loss(function, parts[0].size, quadratic)


@dataclass(frozen=True)
class Task:
    """One shrinker to tune on one problem."""

    source: Shared
    estimator: Shrinker
    fraction: float  # the target is this share of the base estimate
    # These losses need the rows behind the problem, so whoever has the rows supplies them.
    leave_one_out: Callable[[Task], Loss]
    cross_validation: Callable[[Task], Loss]

    @cached_property
    def problem(self) -> Canonical:
        return self.source.problem

    @property
    def filter(self) -> Estimator:
        """The shrinker, for work that only a filter allows."""
        if not (isinstance(self.estimator, Estimator) and self.estimator.linear):
            raise SpecificationError(
                f"This needs a filter, such as 'ridge', and '{self.estimator.name}' is not one."
            )
        return self.estimator

    def solve(self, values: Values, problem: Canonical | None = None) -> Shrunk:
        """The estimate at these parameters, on the task's problem or on another."""
        if problem is None and is_ours(self.estimator.solve):
            shrunk = self.estimator.solve_shared(self.source, values)
        else:
            shrunk = apply_shrinker(self.estimator, problem or self.problem, values)
        return shrunk.toward_base(self.fraction) if self.fraction else shrunk

    def needs_unique_base(self, values: Values) -> Array:
        """(...) whether the estimate is undefined on aliased columns and wide data."""
        if isinstance(self.estimator, Estimator):
            return self.estimator.needs_unique_base(values, self.problem.lam)
        return self.estimator.needs_unique_base(values)

    def factors(self, values: Values, lam: Array | None = None) -> Array:
        """(..., m) of a filter at these parameters, on the problem's eigenvalues or on others."""
        lam = self.problem.lam if lam is None else lam
        factors = self.filter.factors(lam, values)
        if self.fraction:
            return (self.fraction + (1 - self.fraction) * factors) * (lam > 0)
        return factors

    def predictions(self, problem: Canonical, x: Array) -> Callable[[Values], Array]:
        """`x @ coef` on `problem` as a function of the parameters, for rows x (..., n, 1 + p)."""
        if not self.estimator.linear:
            return lambda values: times(x, self.solve(values, problem).coef)
        start = times(x, problem.anchor)
        by_direction = x @ problem.directions * problem.alpha[..., None, :]
        return lambda values: start + times(by_direction, self.factors(values, problem.lam))


@dataclass(frozen=True)
class Formula:
    """A rule that computes its parameter, given the task, the parameter's name and the others."""

    name: str
    definition: str
    source: str
    solve: Callable[[Task, str, Values], Array]
    needs_base: bool = True  # a unique base estimate and its σ²
    needs_filter: bool = False


@dataclass(frozen=True)
class Criterion:
    """A rule that minimises a loss."""

    name: str
    definition: str
    source: str
    loss: Callable[[Task], Loss]
    needs_base: bool = False
    needs_filter: bool = False


@dataclass(frozen=True, eq=False)
class Written:
    """A user's rule. Its function takes and gives arrays (..., 1), or (..., m) by direction."""

    name: str
    definition: str
    function: Callable[[Canonical, Values], Array]
    uses: tuple[str, ...]  # the other parameters that it is given
    parts: Mapping[str, Rule]  # the named rules whose values it is given
    needs_base: bool = True

    source = ""
    needs_filter = False


Rule = Formula | Criterion | Written
