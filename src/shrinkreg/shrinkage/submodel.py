"""Estimators that weigh the full model against a sub-model, by the test of one against the other.

The sub-model has the free columns, with the others at their target. Every direction keeps the same
share, so the estimate is the sub-model's plus that share of the way to the full one.
"""

from abc import abstractmethod
from types import MappingProxyType

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered


class TowardSubmodel(Shrinker):
    has_factors = True
    tunes_itself = True

    @abstractmethod
    def share(self, problem: Canonical, wald: Array, values: Values) -> Array:
        """(...) from the Wald statistic, which is p times F."""

    def solve(self, problem: Canonical, values: Values) -> Filtered:
        if problem.n_exact or problem.noise is not None:
            raise SpecificationError(
                f"'{self.name}' tests a sub-model, and restrictions would be imposed untested. "
                "Name the sub-model's columns in free, and any values for the others in target."
            )
        with np.errstate(all="ignore"):
            wald = problem.z2.sum(axis=-1) / (problem.sigma2 * problem.inflation)
            share = self.share(problem, wald, values)
        return Filtered(problem, share[..., None] * (problem.lam > 0))


class Pretest(TowardSubmodel):
    name = "pretest"
    title = "preliminary test"
    source = "Bancroft 1944"
    formula = "1 if the F test rejects the sub-model at this significance, else 0"
    defaults = MappingProxyType({"significance": 0.05})
    domains = MappingProxyType({"significance": (0.0, 1.0)})

    def share(self, problem: Canonical, wald: Array, values: Values) -> Array:
        from scipy.special import chdtrc, fdtrc

        if problem.known_dispersion:
            p_value = chdtrc(problem.p, wald)
        else:
            p_value = fdtrc(problem.p, problem.nu, wald / problem.p)
        size = values["significance"]
        return np.where((size >= 0) & (size <= 1), np.heaviside(size - p_value, 0), np.nan)


class Stein(TowardSubmodel):
    name = "stein"
    title = "positive-part Stein"
    source = "James and Stein 1961; Sclove 1968"
    formula = "max(0, 1 - (p - 2) nu / (p (nu + 2) F))"

    def share(self, problem: Canonical, wald: Array, values: Values) -> Array:
        """Below three directions nothing improves on the base, and all of it is kept."""
        allowance = 1.0 if problem.known_dispersion else problem.nu / (problem.nu + 2)
        return np.maximum(1 - np.maximum(problem.p - 2, 0) * allowance / wald, 0)
