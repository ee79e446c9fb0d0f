"""Rows to coefficients. One fit, a bootstrap and a simulation all run through these two steps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical, canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import RowSource
from shrinkreg.model import holdout
from shrinkreg.model.method import Method
from shrinkreg.model.restrictions import fit_base
from shrinkreg.shrinkage.adaptive import Posterior, posterior
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.tuning import Tuned, tune


@dataclass(frozen=True)
class Prepared:
    """A base fit in canonical form. Any number of filters can share it."""

    rows: RowSource
    base: Base
    coordinates: Coordinates
    base_fit: BaseFit

    @cached_property
    def problem(self) -> Canonical:
        fit = self.base_fit
        return canonical(fit.information, self.coordinates, fit.spread, self.base.known_dispersion)

    @cached_property
    def posterior(self) -> Posterior:
        return posterior(self.problem)

    @property
    def status(self) -> Array:
        return self.problem.status | self.base_fit.status

    def leave_one_out(self, task: Task) -> Loss:
        return holdout.leave_one_out(self, task)

    def cross_validation(self, task: Task) -> Loss:
        return holdout.cross_validation(self, task)

    def on(self, rows: RowSource) -> Prepared:
        """The same base and coordinates, fitted to other rows."""
        return prepare(rows, self.base, self.coordinates)


@dataclass(frozen=True)
class Solution:
    prepared: Prepared
    tuned: Tuned
    coef: Array  # (..., 1 + p) in data units; meaningless where `status` is not 0
    status: Array  # (...)

    @property
    def problem(self) -> Canonical:
        return self.prepared.problem


def prepare(rows: RowSource, base: Base, coordinates: Coordinates) -> Prepared:
    return Prepared(rows, base, coordinates, fit_base(rows, base, coordinates))


def shrink(prepared: Prepared, method: Method) -> Solution:
    """Tune and apply the method's filter. Its base and coordinates are those of `prepared`."""
    tuned = tune(Task(prepared, method.estimator, method.target_fraction), method.settings)
    status = prepared.status | tuned.status
    factors = np.nan_to_num(tuned.factors, posinf=0, neginf=0) if status.any() else tuned.factors
    coef = prepared.problem.coef(factors)
    if prepared.coordinates.stochastic or not (factors == 1).all():
        coef = prepared.base.settle(prepared.rows, prepared.base_fit, prepared.coordinates, coef)
    return Solution(prepared, tuned, coef, np.broadcast_to(status, coef.shape[:-1]))
