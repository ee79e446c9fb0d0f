"""How far estimates are from the true coefficients, on average over the adaptive posterior."""

import numpy as np

from shrinkreg.analysis.measure import Measure
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.model.inference.mixture import adaptive_mixture
from shrinkreg.model.pipeline import Prepared

TIE = 0.5  # posterior standard deviations; the worse one is still nearer the truth 31% of the time


def expected_error(prepared: Prepared, coef: Array) -> Measure:
    """The squared error of estimates (methods, 1 + p), in the coordinates of `prepared`."""
    problem, mixture = prepared.posterior.problem, adaptive_mixture(prepared)
    # σ² has no posterior mean on two degrees of freedom or fewer; take that on three.
    noise = mixture.weights * mixture.scales**2 / (1 - 2 / np.maximum(mixture.dof, 3))
    within = noise @ mixture.variances
    between = (mixture.means - mixture.weights @ mixture.means) * np.sqrt(mixture.weights)[:, None]
    unseen = 0.0 if mixture.hidden is None else float(noise @ mixture.hidden.variances)
    hidden = int(np.count_nonzero(problem.inverse_lengths)) - len(within)

    gaps = ratio((coef - mixture.mean)[:, problem.shrunk], problem.inverse_lengths)
    inside = gaps @ problem.vectors
    mean = dot(gaps, gaps) + within.sum() + np.sum(between**2) + max(hidden, 0) * unseen
    # The difference of two squared errors is linear in the truth.
    outside = gaps - inside @ problem.vectors.T
    spread = np.hstack([inside * np.sqrt(within), inside @ between.T, outside * np.sqrt(unseen)])
    return Measure(mean, 4 * spread @ spread.T, TIE)
