"""A fit: a solution with names. Everything on it is computed when first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import Array, column_norms
from shrinkreg.model import messages
from shrinkreg.model.display import Displayed
from shrinkreg.model.families import family_of
from shrinkreg.model.method import INTERCEPT
from shrinkreg.shrinkage.catalogue import NONE

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.data import Design
    from shrinkreg.model.families.family import Family
    from shrinkreg.model.method import Method
    from shrinkreg.model.pipeline import Solution


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    design: Design
    method: Method
    solution: Solution

    @property
    def family(self) -> Family:
        return family_of(self.method.base)

    @cached_property
    def terms(self) -> pd.Index:
        """The coefficients' names."""
        import pandas as pd

        return pd.Index([INTERCEPT, *self.design.names][self.shown])

    @property
    def shown(self) -> slice:
        """The coefficients that the model has, among the 1 + p of the lower layers."""
        return slice(int(self.method.intercept == "none"), None)

    def named(self, values: Array, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values[self.shown], self.terms, name=name)

    @cached_property
    def coef(self) -> pd.Series:
        """In data units."""
        return self.named(self._determined(self.solution.coef), "coef")

    @cached_property
    def se(self) -> pd.Series:
        """The sampling spread with the filter held fixed: it ignores both bias and tuning."""
        return self.named(self._determined(column_norms(self.root.T)), "se")

    @cached_property
    def cov(self) -> pd.DataFrame:
        import pandas as pd

        root = self._determined(self.root.T).T[self.shown]
        return pd.DataFrame(root @ root.T, self.terms, self.terms)

    @cached_property
    def bias(self) -> pd.Series:
        """The plug-in bias, which takes the base estimate as the truth."""
        return self.named(self.solution.problem.bias(self.solution.tuned.factors), "bias")

    @property
    def mse(self) -> float:
        """The plug-in MSE, in the fit's coordinates."""
        return float(self.solution.problem.mse(self.solution.tuned.factors))

    @cached_property
    def sigma(self) -> float:
        """The base's error scale; the posterior's, where no degrees of freedom are left."""
        problem = self.solution.problem
        if problem.nu > 0 or problem.known_dispersion:
            return float(np.sqrt(problem.sigma2))
        posterior = self.solution.prepared.posterior
        return float(np.sqrt(posterior.weights @ posterior.scatter / max(problem.p, 1)))

    @property
    def df(self) -> float:
        """The effective number of shrunk coefficients, Σf."""
        return float(self.solution.tuned.factors.sum())

    @property
    def n(self) -> int:
        return int(self.solution.problem.n)

    @property
    def tuning(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.solution.tuned.values.items()}

    @property
    def unclipped(self) -> dict[str, float]:
        """The parameters as their rules gave them."""
        return {name: float(value) for name, value in self.solution.tuned.unclipped.items()}

    @cached_property
    def warnings(self) -> list[str]:
        return list(messages.warnings(self))

    @cached_property
    def notes(self) -> list[str]:
        """Everything that the user should be told, the warnings first."""
        return [*self.warnings, *messages.notes(self)]

    @cached_property
    def root(self) -> Array:
        """L (1 + p, k) with cov = L Lᵀ."""
        scale = self.sigma * np.sqrt(self.solution.prepared.base_fit.inflation)
        return scale * self.solution.problem.covariance_root(self.solution.tuned.factors)

    def _determined(self, values: Array) -> Array:
        """Unshrunk, an aliased column has no coefficient of its own."""
        problem = self.solution.problem
        if self.method.estimator is not NONE or problem.complete:
            return values
        return np.where(problem.estimable(), values, np.nan)
