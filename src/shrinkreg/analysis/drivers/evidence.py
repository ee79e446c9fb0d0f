"""Whether the data show that a driver matters, and the intervals of combinations of slopes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.drivers.grouping import Driver, products_of
from shrinkreg.core.arrays import Array, column_norms, ratio
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import DEPENDENT, Normal, f_tail
from shrinkreg.model.estimates import Estimates

MOST_TESTED = 100  # coefficients in one test with few clusters, which is slow with more


class Evidence(NamedTuple):
    """`clear` is None where there is neither a test nor an interval."""

    clear: bool | None
    p_value: float  # NaN where the verdict rests on a prior, or on an exact fit


class Size(NamedTuple):
    """A combination of the coefficients. Its limits are NaN if the data give it none."""

    estimate: float
    lower: float
    upper: float
    unshrunk: float

    @property
    def is_clear(self) -> bool:
        return self.lower > 0 or self.upper < 0


def default_limits(fit: Estimates, level: float) -> Array:
    """(2, coefficients). No other intervals hold their level whatever the truth is."""
    return fit.if_given(np.array(fit.default_interval(level)[0]))


def evidence_for(fit: Estimates, driver: Driver, limits: Array, level: float) -> Evidence:
    """`limits` are the `default_limits`, which decide for a single column.

    A variable is tested along with its products, since its own slope depends on their coding.
    """
    products = {} if driver.kind == "product" else products_of(fit.design, driver)
    columns = [*driver.columns, *(1 + j for title in products for j in fit.design.terms[title])]
    risk = 1 - level
    each = fit.p_values[columns]
    if len(columns) > 1:
        tests = [joint_p(fit, columns)]
        if np.isnan(tests[0]) or driver.kind == "group":  # few clusters allow no joint test
            tests.append(np.fmin.reduce(each) * len(columns))
        if driver.kind == "lags":  # whose total can be clear when nothing else is
            tests.append(_total_p(fit, columns))
        if np.isfinite(p := np.fmin.reduce(tests)):
            return Evidence(bool(p < risk), float(p))
        limits = default_limits(fit, 1 - risk / len(columns))
    lower, upper = limits[:, columns]
    if np.isnan(lower).all():
        return Evidence(None, np.nan)
    return Evidence(bool(((lower > 0) | (upper < 0)).any()), float(each[0]))


def size_of(fit: Estimates, weights: Array, limits: Array, level: float) -> Size:
    """With the unshrunk fit's interval, widened to take in the estimate as a coefficient's is."""
    estimate, (used,) = weights @ fit.solution.coef, np.nonzero(weights)
    known = _determined(fit, weights[None]).all()
    unshrunk = weights @ fit.normal.estimate if known else np.nan
    ends = np.full(2, np.nan)
    if len(used) == 1:
        ends = np.sort(weights[used] * limits[:, used[0]])
    elif known:
        ends = np.ravel(fit.normal.of(weights[None]).interval(level).including(estimate))
    return Size(float(estimate), float(ends[0]), float(ends[1]), float(unshrunk))


def _determined(fit: Estimates, combinations: Array) -> Array:
    return intervals.usable(fit.prepared) & fit.solution.problem.estimable(combinations)


def _total_p(fit: Estimates, columns: list[int]) -> float:
    total = np.isin(np.arange(len(fit.solution.coef)), columns)[None].astype(float)
    return float(fit.normal.of(total).p_values()[0]) if _determined(fit, total).all() else np.nan


def joint_p(fit: Estimates, columns: list[int]) -> float:
    """That all are zero. A sandwich alone finds too much in a factor of many small levels, so the
    model's own covariance has to agree."""
    if len(columns) > MOST_TESTED and fit.normal.freedom:
        return np.nan
    tested = _testable(fit, columns)
    if not len(tested := tested[_determined(fit, tested)]):
        return np.nan

    def p_value(normal: Normal) -> float:
        statistic, dof = normal.of(tested).joint_test(len(tested))
        return float(f_tail(statistic, len(tested), dof))

    return float(np.max([p_value(fit.normal), p_value(fit.base_normal)]))


def _testable(fit: Estimates, columns: list[int]) -> Array:
    """Combinations that span these coefficients, but for what is aliased with other columns."""
    problem = fit.solution.problem
    lengths = fit.prepared.base_fit.case_spread.centred
    combinations = np.zeros((len(columns), len(fit.solution.coef)))
    combinations[range(len(columns)), columns] = lengths[np.subtract(columns, 1)]
    aliased = problem.directions[:, problem.lam == 0]
    if not aliased.size:
        return combinations
    aliased = ratio(aliased, column_norms(lengths[:, None] * aliased[1 : 1 + len(lengths)]))
    axes, sizes, _ = np.linalg.svd(combinations @ aliased)
    return axes[:, (sizes > DEPENDENT).sum() :].T @ combinations
