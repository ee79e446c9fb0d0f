"""The default estimator: a scale for each term, weighed against the spectral shapes.

`stages` finds the posterior mean for a quadratic, and `region` keeps it to what the data allow. On
a likelihood that is far from its quadratic, the first is repeated about each new estimate.

That is done for a separated sample, and for a binary one in which Σ μ(1 - μ) is under 20 for each
coefficient (under 2, past 50 predictors); with more information one quadratic is nearly as good.

The df and covariance are those of the linear map S from the base's estimate, with the scales, the
priors' weights and any binding regions held fixed: trace S, and S Cov(base) Sᵀ. The regions use the
model's covariance, so `cov=` never changes an estimate. The constants here, in `stages` and in
`scales` were chosen on benchmarks/real/development.csv.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, dot, product, ratio, side_by_side, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.spectrum import Vectors
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Point
from shrinkreg.shrinkage.posterior import Posterior
from shrinkreg.shrinkage.region import within_regions
from shrinkreg.shrinkage.shrinker import LikelihoodProblem, Shared, Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered, Shrunk, Solved
from shrinkreg.shrinkage.spectral import PenalisedMixture, penalised_mixture
from shrinkreg.shrinkage.stages import Errors, Estimate, SpectralFit, TermBasis, estimate
from shrinkreg.shrinkage.whole_terms import root_of

CAUTION = 1.3
EXPANSIONS = 12  # the most quadratics that stand in for a likelihood, one after another
SETTLED = 0.02  # the squared length of a step, in standard errors, after which no other is taken
HALVINGS = 10


class Adaptive(Shrinker):
    """Its df and covariance hold fixed the scales, the weights of priors and the constraints."""

    name = "adaptive"
    title = "adaptive shrinkage"
    source = "this package; the default"
    formula = "posterior mean under a scale for each term, within the base's 99% regions"

    tunes_itself = True
    pools_restrictions = True  # a posterior must weigh what a restriction tells
    penalises_likelihood = True

    def solve(self, problem: Canonical, values: Values) -> Shrunk:
        return _on_quadratic(problem, problem.n)

    def solve_shared(self, shared: Shared, values: Values) -> Shrunk:
        return _on_quadratic(shared.problem, shared.observations)

    def penalise(self, likelihood: LikelihoodProblem, values: Values) -> _Penalised:
        return _Penalised.of(likelihood)

    def needs_unique_base(self, values: Values) -> Array:
        return np.asarray(False)


def _on_quadratic(problem: Canonical, observations: Array) -> Shrunk:
    known, wide = problem.known_dispersion, _is_wide(problem)
    inflation = _caution(problem, observations) * np.maximum(problem.inflation, 1)
    errors = Errors(problem.rss, problem.nu, observations, known, inflation, wide)
    singular_values = np.sqrt(problem.lam)
    z = singular_values * problem.alpha
    if wide.all() and problem.terms is None and z.shape[-1] < len(problem.shrunk):
        # The spectral shapes act alone, and a second decomposition would double the cost.
        factors = SpectralFit.of(problem.lam, z, errors).factors
        return within_regions(Filtered(problem, factors))
    root = root_of(problem)
    decomposition = np.eye(z.shape[-1]), singular_values, Vectors(problem.vectors)
    found = estimate(TermBasis.of(problem, root), root, z, errors, decomposition)
    found = _restricted(found, problem, problem.vectors)
    return within_regions(
        Solved(problem, found.coef, lambda: found.smoother() * singular_values[..., None, :])
    )


def _caution(problem: Canonical, observations: Array) -> Array:
    """How many times their variance under the model the estimates are taken to have.

    Real errors are unequal, and real models inexact. Where the mean fixes the variance, the excess
    is that of a small sample, and fades as the rows for each column grow.
    """
    if not problem.known_dispersion:
        return np.asarray(CAUTION)
    return np.minimum(1 + 5 * problem.p / np.maximum(observations, 1), CAUTION)


def _is_wide(problem: Canonical) -> Array:
    return (problem.nu <= 0) | problem.wide


def _on_likelihood(likelihood: LikelihoodProblem) -> Shrunk:
    """The estimate, which is 0 for members that were not chosen.

    From the fit without slopes, the likelihood is expanded about the estimate and shrunk again,
    until that settles. This needs no maximum, so it works under separation too.
    """
    null, objective, free = likelihood.null, likelihood.objective, likelihood.null.n_free
    of_chosen, count = likelihood.of_chosen, int(likelihood.chosen.sum())
    null_root = root_of(null)
    basis = TermBasis.of(null, of_chosen(null_root, 2))
    null_root, vectors = of_chosen(null_root, 2), of_chosen(null.vectors, 2)
    by_member = null.nu, null.n, _is_wide(likelihood.maximum), _caution(null, null.n)
    facts = [
        of_chosen(values[..., None], 1)[:, 0] for values in (*by_member, likelihood.dispersion)
    ]

    theta = np.zeros((count, likelihood.axes.shape[-1]))
    scaled = np.zeros((count, len(null.shrunk)))
    active: Array = np.arange(count)  # the members that have not settled
    point = likelihood.start
    expansions: list[tuple[Array, Estimate, Array]] = []
    for _ in range(EXPANSIONS):
        nu, n, wide, caution, dispersion = (values[active] for values in facts)
        triangle, newton = cholesky.solve(point.curvature, point.score)
        response = times(triangle, theta + newton)
        root = product(triangle[:, free:, free:], null_root)
        pearson = ratio(point.extra - dot(newton, point.score), np.maximum(nu, 0))
        inflation = caution * np.maximum(pearson * dispersion * likelihood.overdispersed, 1)
        errors = Errors(np.zeros(len(active)), nu, n, True, inflation, wide)
        found = estimate(basis, root, response[:, free:], errors)
        found = _restricted(found, null, vectors[active])
        expansions.append((active, found, root))

        slopes = times(null_root, found.coef)
        rest = response[:, :free] - times(triangle[:, :free, free:], slopes)
        goal = side_by_side(times(cholesky.inverse(triangle[:, :free, :free]), rest), slopes)
        step = goal - theta
        length = dot(step, times(point.curvature, step))
        share, point = _trusted_share(objective, theta, step, length, point)
        theta = theta + share[:, None] * step
        scaled[active] += share[:, None] * (found.coef - scaled[active])
        if not (going := np.flatnonzero(length > SETTLED)).size:
            break
        if len(going) < len(active):
            objective, basis, point = objective.take(going), basis.take(going), point.take(going)
            active, theta, null_root = active[going], theta[going], null_root[going]

    def jacobian() -> Array:
        result = np.zeros(vectors.shape)
        for members, found, root in expansions:
            result[members] = found.smoother() @ (root @ vectors[members])
        return likelihood.for_all(result)

    return Solved(null, likelihood.for_all(scaled), jacobian)


def _restricted(found: Estimate, problem: Canonical, vectors: Array) -> Estimate:
    """The part of an estimate that exact restrictions allow, which has the same fitted values."""
    if not problem.n_exact:
        return found
    allowed = vectors @ vectors.mT
    return Estimate(times(allowed, found.coef), lambda: allowed @ found.smoother())


def _trusted_share(
    objective: Objective, theta: Array, step: Array, length: Array, point: Point
) -> tuple[Array, Point]:
    """How much of each step the quadratic holds for, and the point there. A log link overshoots."""
    share, gain = np.ones(len(theta)), dot(step, point.score)
    for _ in range(HALVINGS):
        there = objective.at(theta + share[:, None] * step)
        # The cost may rise by twice the quadratic's own term, and by what rounding could add.
        allowed = point.cost - share * gain + share**2 * length + 1e-9 * (1 + np.abs(point.cost))
        if (trusted := there.cost <= allowed).all():
            break
        share = np.where(trusted, share, share / 2)
    return share, there


@dataclass
class _Penalised:
    """The estimate on a likelihood. Without a maximum, intervals rest on the spectral prior."""

    likelihood: LikelihoodProblem
    estimate: Shrunk

    @staticmethod
    def of(likelihood: LikelihoodProblem) -> _Penalised:
        """Where some coefficients diverge their regions are vast, and the others' still hold."""
        found = _on_likelihood(likelihood)
        about_maximum = _restated(found, likelihood.maximum)
        within = within_regions(about_maximum, likelihood.chosen)
        return _Penalised(likelihood, found if within is about_maximum else within)

    @property
    def coef(self) -> Array:
        return Solved(self.likelihood.null, self.estimate.scaled).coef

    def shrunk(self, problem: Canonical, others: Shrunk) -> Shrunk:
        chosen, own = self.likelihood.chosen, _restated(self.estimate, problem)
        return Solved(
            problem,
            np.where(chosen[..., None], own.scaled, others.scaled),
            lambda: np.where(chosen[..., None, None], own.jacobian, others.jacobian),
        )

    @property
    def centre(self) -> Array:
        return self._spectral.centre

    def posterior(self, problem: Canonical) -> Posterior:
        return self._spectral.posterior(problem)

    @cached_property
    def _spectral(self) -> PenalisedMixture:
        return penalised_mixture(self.likelihood.for_intervals_only)


def _restated(shrunk: Shrunk, problem: Canonical) -> Shrunk:
    """The same estimate, with its derivative along the directions of another quadratic."""
    return Solved(
        problem,
        shrunk.scaled,
        lambda: shrunk.jacobian @ (shrunk.problem.vectors.mT @ problem.vectors),
    )
