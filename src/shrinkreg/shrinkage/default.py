"""The default estimator: the posterior mean under the adaptive prior."""

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.adaptive import posterior
from shrinkreg.shrinkage.laplace import PenalisedMixture, penalised_mixture
from shrinkreg.shrinkage.shrinker import LikelihoodProblem, Shared, Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered


class Adaptive(Shrinker):
    """Its factors depend on the response. Its df and covariance hold them fixed."""

    name = "adaptive"
    title = "adaptive shrinkage"
    source = "this package; the default"
    formula = "posterior mean of t u / (1 + t u)"

    has_factors = True
    tunes_itself = True
    pools_restrictions = True  # a posterior must weigh what a restriction tells
    penalises_likelihood = True

    def solve(self, problem: Canonical, values: Values) -> Filtered:
        return Filtered(problem, posterior(problem).factors * (problem.lam > 0))

    def solve_shared(self, shared: Shared, values: Values) -> Filtered:
        return Filtered(shared.problem, shared.posterior.factors * (shared.problem.lam > 0))

    def penalise(self, likelihood: LikelihoodProblem, values: Values) -> PenalisedMixture:
        return penalised_mixture(likelihood)

    def needs_unique_base(self, values: Values) -> Array:
        return np.asarray(False)
