"""What the default estimator's posterior says of the truth, and of other estimates."""

from dataclasses import replace

import numpy as np

from shrinkreg.analysis.measure import Measure
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.engine import Prepared, penalised_default
from shrinkreg.inference.mixture import Mixture, adaptive_mixture

TIE = 0.5  # posterior standard deviations; the worse one is still nearer the truth 31% of the time


def posterior_of(prepared: Prepared) -> tuple[Mixture, Canonical]:
    """The posterior whose mean is the default estimate, and the directions that it is stated in."""
    if (solution := penalised_default(prepared)) is None or not solution.penalised:
        return adaptive_mixture(prepared), prepared.problem
    mixture = adaptive_mixture(solution.prepared)
    return replace(mixture, anchor=mixture.anchor + solution.coef - mixture.mean), solution.problem


def expected_error(prepared: Prepared, coef: Array) -> Measure:
    """The squared error of estimates (methods, 1 + p), in the coordinates of `prepared`."""
    mixture, problem = posterior_of(prepared)
    # σ² has no posterior mean on two degrees of freedom or fewer; take that on three.
    noise = mixture.weights * mixture.scales**2 / (1 - 2 / np.maximum(mixture.dof, 3))
    m = problem.lam.size  # any further directions are those that restrictions forbid
    within, means = noise @ mixture.variances[:, :m], mixture.means[:, :m]
    between = (means - mixture.weights @ means) * np.sqrt(mixture.weights)[:, None]
    unseen = 0.0 if mixture.hidden is None else float(noise @ mixture.hidden.variances)
    hidden = int(np.count_nonzero(problem.inverse_lengths)) - m - problem.n_exact

    gaps = ratio((coef - mixture.mean)[:, problem.shrunk], problem.inverse_lengths)
    inside = gaps @ problem.vectors
    mean = dot(gaps, gaps) + within.sum() + np.sum(between**2) + max(hidden, 0) * unseen
    # The difference of two squared errors is linear in the truth.
    outside = gaps - inside @ problem.vectors.T
    spread = np.hstack([inside * np.sqrt(within), inside @ between.T, outside * np.sqrt(unseen)])
    return Measure(mean, 4 * spread @ spread.T, TIE)
