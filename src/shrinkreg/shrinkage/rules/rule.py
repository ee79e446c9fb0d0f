"""What a rule is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.adaptive import Posterior
from shrinkreg.shrinkage.estimator import Estimator, Values


class Loss(NamedTuple):
    function: Callable[[Values], Array]
    size: int  # the values that one evaluation computes, which bounds how many are made at once
    quadratic: bool = False  # in the filter factors


class Source(Protocol):
    """The data behind a canonical problem, for the rules that need more than the problem."""

    @property
    def problem(self) -> Canonical: ...

    @property
    def posterior(self) -> Posterior: ...

    def leave_one_out(self, task: "Task") -> Loss: ...

    def cross_validation(self, task: "Task") -> Loss: ...


@dataclass(frozen=True)
class Task:
    """One filter to tune on one problem."""

    source: Source
    estimator: Estimator
    fraction: float = 0.0  # the target is this share of the base estimate

    @cached_property
    def problem(self) -> Canonical:
        return self.source.problem

    def factors(self, values: Values, lam: Array | None = None) -> Array:
        """(..., m) at these parameters, on the problem's eigenvalues or on others."""
        lam = self.problem.lam if lam is None else lam
        factors = self.estimator(lam, **{name: value[..., None] for name, value in values.items()})
        if self.fraction:
            factors = self.fraction + (1 - self.fraction) * factors
        return factors if lam.all() else np.where(lam > 0, factors, 0)


@dataclass(frozen=True)
class Formula:
    """A rule that computes its parameter, given the task, the parameter's name and the others."""

    name: str
    definition: str
    source: str
    solve: Callable[[Task, str, Values], Array]
    needs_base: bool = True  # a unique base estimate and its σ²


@dataclass(frozen=True)
class Criterion:
    """A rule that minimises a loss."""

    name: str
    definition: str
    source: str
    loss: Callable[[Task], Loss]
    needs_base: bool = False


Rule = Formula | Criterion
