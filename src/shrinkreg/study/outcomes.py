"""What one estimator made of a batch of samples, whether it is the package's or a learner."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status
from shrinkreg.engine import Solution
from shrinkreg.errors import EstimationError
from shrinkreg.model.method import Method
from shrinkreg.model.method.learner import Learner
from shrinkreg.shrinkage.tuning import Tuned
from shrinkreg.study.samples import Replications
from shrinkreg.study.scoring import Scorer


class Outcome(NamedTuple):
    coef: Array  # (R, 1 + p)
    status: Array  # (R,)
    scores: dict[str, Array]  # (R,) those that its coefficients do not give; 0 where it failed
    tuning: Mapping[str, Array]  # () or (R,)
    clipped: int = 0
    fallbacks: int = 0
    exact_mse: float = np.nan


def of_solution(solution: Solution, method: Method, scorer: Scorer, first: bool) -> Outcome:
    """Only a draw's `first` batch needs the exact MSE."""
    coef, status, problem = solution.coef, solution.status, solution.problem
    if not np.isfinite(coef.sum()):
        status = status | Status.NOT_FINITE.where((status == 0) & ~np.isfinite(coef).all(axis=-1))
    ok, tuning = status == 0, dict(solution.tuned.values)
    for name, values in solution.tuned.by_direction.items():
        tuning[name] = np.where(problem.lam > 0, values, 0).sum(axis=-1) / np.maximum(problem.p, 1)
    is_exact = first and ok.any() and method.estimator.linear
    return Outcome(
        coef[..., : 1 + solution.prepared.rows.width],
        status,
        scorer.of_intervals(solution, ok) if scorer.scoring.needs_intervals else {},
        tuning,
        _clipped(solution.tuned, ok),
        int(np.count_nonzero(ok & (solution.fallback | ~problem.complete))),
        scorer.exact_mse(solution) if is_exact else np.nan,
    )


def of_learner(learner: Learner, method: Method, scorer: Scorer, samples: Replications) -> Outcome:
    """A sample that it refuses is a failure. It has no intervals, and may have no coefficients."""
    rows, truth, count = samples.rows, samples.population.truth, len(samples.reps)
    coef, status = np.zeros((count, 1 + rows.width)), np.zeros(count, int)
    prediction, refusals = np.zeros(count), []
    for i, y in enumerate(rows.y):
        try:
            one = Rows(rows.x, y, extra={name: part[i] for name, part in rows.extra.items()})
            learnt = learner.fit(one, method.base, method.intercept != "none", for_slopes=True)
        except EstimationError as error:
            status[i] = Status.NOT_FINITE
            refusals.append(error)
        else:
            coef[i], gap = learnt.coef, learnt.predict(truth.x) - truth.eta
            prediction[i] = np.mean(gap**2) if method.base.has_intercept else np.var(gap)
    # One that refuses every sample from the start was set up wrongly, unless X is singular.
    if len(refusals) == count and samples.reps.start == samples.population.draw == 0:
        cause = refusals[0].__cause__
        if cause and not isinstance(cause, np.linalg.LinAlgError):
            raise refusals[0]
    scores = dict.fromkeys(scorer.scoring.of_intervals, np.where(status, 0, np.nan))
    return Outcome(coef, status, scores | {"prediction": prediction}, {})


def _clipped(tuned: Tuned, ok: Array) -> int:
    """The replications in which a rule's value lay outside its parameter's domain."""
    given = tuned.unclipped
    moved = [value != given[n] for n, value in tuned.values.items() if value is not given[n]]
    return int((ok & reduce(np.logical_or, moved)).sum()) if moved else 0


def total_of(outcome: Outcome, parameter: str) -> float:
    """Of its values, over the replications that gave an estimate."""
    if (values := outcome.tuning.get(parameter)) is None:
        return np.nan
    if values.ndim == 0:
        return float(values) * int(np.count_nonzero(outcome.status == 0))
    return float(np.where(outcome.status, 0, values).sum())
