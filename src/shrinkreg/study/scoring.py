"""What a study measures: in each replication, and exactly where that needs no simulation."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from shrinkreg import checks
from shrinkreg.bases import BaseFit
from shrinkreg.core.arrays import Array, dot
from shrinkreg.engine import Prepared, Solution
from shrinkreg.errors import SpecificationError, require_known, unknown
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval
from shrinkreg.inference.sandwich import robust
from shrinkreg.numerics.members import Take, for_each_member
from shrinkreg.shrinkage.estimator import Arithmetic
from shrinkreg.study import limits
from shrinkreg.study.grid import Cell
from shrinkreg.study.lineup import Lineup
from shrinkreg.study.samples import Population, Truth

ZERO = "constant 0"  # as tables and plots name the estimate that ignores the data

MEASURES = ("mse", "bias", "abs_bias", "variance", "prediction")
OF_COVERAGE = ("coverage", "width")
OF_TESTS = ("size", "power")
KNOWN = ("mse_exact", "mse_zero")
COUNTS = ("beats", "wins", "fallbacks", "failed")  # summed over the draws of X

INTERVALS = ("default", "model", "posterior", "wald")


class Scoring:
    """The study's settings for what to measure, checked."""

    def __init__(self, settings: Mapping[str, Any], lineup: Lineup) -> None:
        self.interval, self.parameters = settings["interval"], lineup.parameters
        if not isinstance(self.interval, str) or self.interval not in INTERVALS:
            raise SpecificationError(unknown("interval", self.interval, INTERVALS))
        self.significance = _share("tests", settings["tests"], 0.05)
        self.level = _share("coverage", settings["coverage"], 0.95)
        if self.interval != "default" and not self.needs_intervals:
            self.level = 0.95
        with_intercept = checks.flag("score_intercept", settings["score_intercept"])
        self.counted = slice(0 if with_intercept else 1, None)
        self.measures: dict[str, Any] = {}
        taken = {*self.columns, *Cell.__annotations__, "estimator", "draw"}
        if clashing := [name for name in lineup.settings[0] if name in taken]:
            raise _name_taken("parameter", clashing[0])
        example = '{"worst": "max(abs(coef - beta))"}'
        for name, measure in limits.by_name("measures", settings["measures"], example).items():
            if name in (*taken, "k", "d", *lineup.settings[0]) or name.endswith("_se"):
                raise _name_taken("measure", name)
            if isinstance(measure, str):
                _own_measure(
                    name, measure, np.ones((2, 3)), Truth(np.eye(3), np.ones(3), 0, 1, np.ones(3))
                )
            elif not callable(measure):
                raise SpecificationError(f"The measure '{name}' must be arithmetic or a function.")
            self.measures[name] = measure

    @property
    def needs_intervals(self) -> bool:
        return bool(self.level or self.significance)

    @property
    def of_intervals(self) -> list[str]:
        return [*(OF_COVERAGE if self.level else ()), *(OF_TESTS if self.significance else ())]

    @property
    def of_tuning(self) -> list[str]:
        return [*(f"mean_{name}" for name in self.parameters), "clipped"]

    @property
    def columns(self) -> list[str]:
        """Those of the results that hold figures, in order."""
        means = [*MEASURES, *self.of_intervals, *self.measures, "difference"]
        paired = [name + end for name in means for end in ("", "_se")]
        return [*paired[:2], *KNOWN, *paired[2:], *self.of_tuning, *COUNTS]

    def require(self, measure: object) -> None:
        if measure in self.columns:
            return
        if measure in (*OF_COVERAGE, *OF_TESTS):
            setting = "tests" if measure in OF_TESTS else "coverage"
            raise SpecificationError(f"To measure {measure}, set the study's {setting} to true.")
        raise SpecificationError(unknown("measure", measure, self.columns))


def _share(name: str, value: Any, usual: float) -> float | None:
    if isinstance(value, bool):
        return usual if value else None
    return checks.fraction(name, value)


def _name_taken(kind: str, name: str) -> SpecificationError:
    return SpecificationError(
        f"The {kind} '{name}' has the name of a column of the results. Rename it."
    )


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

    def own(self, coef: Array, ok: Array) -> dict[str, Array]:
        """The user's measures of one estimator's (R, 1 + p), with zeros where it failed."""
        scores, known = {}, ok & ~np.isnan(coef[:, 0]) if self.scoring.measures else ok
        for name, measure in self.scoring.measures.items():
            scores[name] = np.where(ok, np.nan, 0)
            if known.any():
                slopes = coef[known, 1:]
                scores[name][known] = _own_measure(name, measure, slopes, self.population.truth)
        return scores

    @np.errstate(invalid="ignore")
    def of_intervals(self, solution: Solution, ok: Array) -> dict[str, Array]:
        """Of the intervals that `sr.fit` would report, as means over the coefficients."""
        level, significance, scores = self.scoring.level, self.scoring.significance, {}

        @cache
        def limits_at(level: float) -> Interval:
            return Interval(
                *(
                    ends[..., : len(self.population.coef)][..., self.counted]
                    for ends in self._limits(solution, level)
                )
            )

        def mean(values: Array, among: Array) -> Array:
            return np.where(ok, np.where(among, values, 0).sum(axis=-1) / among.sum(axis=-1), 0)

        if level:
            lower, upper = limits_at(level)
            known = ~np.isnan(lower)  # a constant column has no interval
            scores["coverage"] = mean((lower <= self.truth) & (self.truth <= upper), known)
            scores["width"] = mean(upper - lower, known)
        if significance:
            lower, upper = limits_at(1 - significance)
            known, rejected = ~np.isnan(lower), (lower > 0) | (upper < 0)
            scores["size"] = mean(rejected, known & (self.truth == 0))
            scores["power"] = mean(rejected, known & (self.truth != 0))
        return scores

    def _limits(self, solution: Solution, level: float) -> Interval:
        prepared, interval = solution.prepared, self.scoring.interval
        if interval == "posterior":
            return intervals.posterior_interval(solution, level)
        if interval == "wald":
            if np.any(solution.shrunk.selects):  # it has none, but its rivals are still measured
                return Interval(*np.full((2, *solution.coef.shape), np.nan))
            return intervals.wald_interval(solution, level)
        # The base's intervals are slow, and the same for every estimator that shares its fit.
        where, trusting = prepared.coordinates, interval == "model"
        restricted = where.exact or where.stochastic
        model = (prepared.base, where.intercept == "none", level)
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
        require_known("name", arithmetic.variables, known, f"In the measure '{name}': ")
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
