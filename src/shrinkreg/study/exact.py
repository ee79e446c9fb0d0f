"""The MSEs that need no simulation."""

from dataclasses import replace

import numpy as np

from shrinkreg.bases import BaseFit, LeastSquares
from shrinkreg.core.arrays import dot
from shrinkreg.engine import Prepared, Solution
from shrinkreg.study.samples import Population
from shrinkreg.study.tally import Measures

ZERO = "constant 0"  # as tables and plots name the estimate that ignores the data


class Exact:
    """The MSE of the constant 0, and of each estimator that is linear in y."""

    def __init__(self, population: Population, first: int) -> None:
        self.population, self.first = population, first
        self.probed: dict[int, Prepared] = {}
        self.mse: list[float] = []

    def add(self, solution: Solution, exists: bool) -> None:
        prepared, factors = solution.prepared, solution.tuned.factors
        linear = isinstance(prepared.base, LeastSquares) and prepared.coordinates.stochastic is None
        # Factors without a batch axis do not depend on y.
        if not (exists and linear and factors.ndim == 1 and (probes := self.population.probes)):
            self.mse.append(np.nan)
            return
        if (key := id(prepared)) not in self.probed:
            self.probed[key] = replace(prepared, base_fit=BaseFit(probes))
        coef = self.probed[key].problem.coef(factors)[:, self.first :]
        bias, spread = coef[0] - self.population.coef[self.first :], coef[1:] - coef[0]
        self.mse.append(float(dot(bias, bias) + np.vdot(spread, spread)))

    def measures(self) -> Measures:
        truth = self.population.coef[self.first :]
        return {"mse_exact": np.array(self.mse), "mse_zero": np.full(len(self.mse), truth @ truth)}
