"""What a study measures: in each replication, and exactly where that needs no simulation."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkreg import checks
from shrinkreg.bases import BaseFit
from shrinkreg.core.arrays import Array, dot
from shrinkreg.engine import Prepared, Solution
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval
from shrinkreg.inference.sandwich import robust
from shrinkreg.numerics.members import Take, for_each_member
from shrinkreg.shrinkage.estimator import Arithmetic
from shrinkreg.study import limits
from shrinkreg.study.grid import Cell
from shrinkreg.study.samples import Population, Truth

ZERO = "constant 0"  # as tables and plots name the estimate that ignores the data

MEASURES = ("mse", "bias", "abs_bias", "variance", "prediction")
OF_INTERVALS = ("coverage", "width")
KNOWN = ("mse_exact", "mse_zero")
COUNTS = ("beats", "wins", "fallbacks", "failed")  # summed over the draws of X
KEYS = (*Cell.__annotations__, "k", "d", "estimator", "draw")

INTERVALS = ("default", "model", "posterior", "wald")


class Scoring:
    """The study's settings for what to measure, checked."""

    def __init__(self, measures: Any, coverage: Any, interval: Any, score_intercept: Any) -> None:
        self.measures = limits.by_name("measures", measures, '{"worst": "max(abs(coef - beta))"}')
        for name, measure in self.measures.items():
            taken = (*MEASURES, *OF_INTERVALS, *KNOWN, *COUNTS, *KEYS, "difference", "clipped")
            if name in taken or name.endswith("_se"):
                raise SpecificationError(
                    f"The measure '{name}' has the name of a column of the results. Rename it."
                )
            if isinstance(measure, str):
                _own_measure(
                    name, measure, np.ones((2, 3)), Truth(np.eye(3), np.ones(3), 0, 1, np.ones(3))
                )
            elif not callable(measure):
                raise SpecificationError(f"The measure '{name}' must be arithmetic or a function.")
        if not isinstance(interval, str) or interval not in INTERVALS:
            raise SpecificationError(unknown("interval", interval, INTERVALS))
        self.interval = interval
        if isinstance(coverage, bool):
            self.level = 0.95 if coverage or interval != "default" else None
        else:
            self.level = checks.fraction("coverage", coverage)
        self.counted = slice(0 if checks.flag("score_intercept", score_intercept) else 1, None)

    @property
    def columns(self) -> list[str]:
        """Those of the results that hold figures, in order."""
        means = [*MEASURES, *(OF_INTERVALS if self.level else ()), *self.measures, "difference"]
        paired = [name + end for name in means for end in ("", "_se")]
        return [*paired[:2], *KNOWN, *paired[2:], "clipped", *COUNTS]

    def require(self, measure: object) -> None:
        if measure in OF_INTERVALS and not self.level:
            raise SpecificationError(f"To measure {measure}, set the study's coverage to true.")
        if measure not in self.columns:
            raise SpecificationError(unknown("measure", measure, self.columns))


class Scorer:
    """Scores the estimators in one batch, sharing the work that is the same for several."""

    def __init__(self, scoring: Scoring, population: Population) -> None:
        self.scoring, self.population = scoring, population
        self.counted = scoring.counted  # the coefficients that are scored
        self.truth = population.coef[self.counted]
        self._of_bases: dict[object, Interval] = {}
        self._on_probes: dict[int, Prepared] = {}  # shared as the base fits are, so by their ids

    @np.errstate(over="ignore", invalid="ignore")
    def errors(self, coef: Array) -> tuple[Array, dict[str, Array]]:
        """From estimates (M, 1 + p, R), which it overwrites: the errors that count, and scores."""
        coef -= self.population.coef[:, None]
        errors, fitted = coef[:, self.counted], self.population.prediction_root @ coef
        return errors, {
            "mse": np.einsum("mjr,mjr->mr", errors, errors),
            "prediction": np.einsum("mjr,mjr->mr", fitted, fitted),
        }

    def others(self, solution: Solution, ok: Array) -> dict[str, Array]:
        """One estimator's coverage and the user's own measures, with zeros where it failed."""
        level, truth = self.scoring.level, self.population.truth
        scores = self._coverage(solution, ok, level) if level else {}
        for name, measure in self.scoring.measures.items():
            scores[name] = np.zeros(len(ok))
            if ok.any():
                scores[name][ok] = _own_measure(name, measure, solution.coef[ok, 1:], truth)
        return scores

    @np.errstate(invalid="ignore")
    def _coverage(self, solution: Solution, ok: Array, level: float) -> dict[str, Array]:
        """Of the intervals that `sr.fit` would report, as means over the coefficients."""
        lower, upper = (limit[..., self.counted] for limit in self._limits(solution, level))
        known = (~np.isnan(lower)).sum(axis=-1)  # a constant column has no interval
        covered = (lower <= self.truth) & (self.truth <= upper)
        return {
            "coverage": np.where(ok, covered.sum(axis=-1) / known, 0),
            "width": np.where(ok, np.nansum(upper - lower, axis=-1) / known, 0),
        }

    def _limits(self, solution: Solution, level: float) -> Interval:
        prepared, interval = solution.prepared, self.scoring.interval
        if interval == "posterior":
            return intervals.posterior_interval(solution, level)
        if interval == "wald":
            return intervals.wald_interval(solution, level)
        # The base's intervals are slow, and the same for every estimator that shares its fit.
        where, trusting = prepared.coordinates, interval == "model"
        restricted = where.exact or where.stochastic
        model = (prepared.base, where.intercept == "none")
        if restricted or (limits := self._of_bases.get(model)) is None:
            normal = intervals.base_normal(prepared) if trusting else robust(prepared).normal
            limits = intervals.base_interval(prepared, level, normal)
        if not restricted:
            self._of_bases[model] = limits
        excess = np.where(solution.fallback & (not trusting), intervals.excess(prepared), 1)
        return intervals.default_interval(solution, level, limits, np.sqrt(excess))

    def exact_mse(self, solution: Solution) -> float:
        """A filter on least squares is linear in y if its factors have no axis of replications."""
        prepared, factors = solution.prepared, solution.shrunk.factors
        least_squares = prepared.base.closed_form and prepared.coordinates.stochastic is None
        if not least_squares or factors is None or factors.ndim > 1:
            return np.nan
        if (probes := self.population.probes) is None:
            return np.nan
        if id(prepared) not in self._on_probes:
            self._on_probes[id(prepared)] = replace(prepared, base_fit=BaseFit(probes))
        coef = self._on_probes[id(prepared)].problem.coef(factors)[:, self.counted]
        bias, spread = coef[0] - self.truth, coef[1:] - coef[0]
        return float(dot(bias, bias) + np.vdot(spread, spread))


def _own_measure(name: str, measure: Any, coef: Array, truth: Truth) -> Array:
    if isinstance(measure, str):
        arithmetic, known = Arithmetic(measure), {"coef": coef, "beta": truth.beta}
        for word in set(arithmetic.variables) - set(known):
            raise SpecificationError(f"In the measure '{name}': " + unknown("name", word, known))
        values = arithmetic(**known) + np.zeros((len(coef), 1))
    else:

        def call(take: Take) -> Any:
            return measure(take(coef[:, None], 2), truth)

        values = for_each_member(call, (len(coef),), f"The measure '{name}'")
    if values.size != len(coef):
        raise SpecificationError(
            f"The measure '{name}' must give one number for each replication. It gets a row of "
            "slopes for each, so reduce over those: max(abs(coef - beta)) as arithmetic, or "
            "abs(coef - truth.beta).max(axis=-1) in a function."
        )
    return values.ravel()
