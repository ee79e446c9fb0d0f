"""All that a report is made from. An analysis that is refused leaves its reason, and no more."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkreg.analysis.comparison import compare
from shrinkreg.analysis.diagnosis import Diagnosis, diagnose
from shrinkreg.analysis.diagnosis.advice import Check
from shrinkreg.analysis.drivers import (
    Driver,
    Effect,
    default_limits,
    drivers_of,
    effects_of,
    evidence_for,
)
from shrinkreg.analysis.importance import importance
from shrinkreg.analysis.selection import select
from shrinkreg.analysis.validation import validate
from shrinkreg.core.arrays import Array
from shrinkreg.errors import ShrinkregError
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notice import Notice, note
from shrinkreg.render.summaries.fits import estimates

T = TypeVar("T")
ROUNDING = 1e-12  # of the largest effect: in an exact fit, less than this only seems clear


class Ranked(NamedTuple):
    """A driver, with whether it is clearly linked to the response: None if nothing says."""

    driver: Driver
    clear: bool | None
    p_value: float
    share: float  # Shapley's, or NaN


class Analyses:
    def __init__(self, fit: Fit, intervals: dict[str, Any]) -> None:
        self.fit = fit
        self.table = estimates(fit, **intervals)
        self.level: float = self.table.attrs["level"]
        self.diagnosis = _tried(diagnose, fit)
        adjusted = _with_fixed_effects_as_controls(fit)
        self.controls = adjusted.method.controls
        self.drivers = drivers_of(adjusted, self._diagnosis)
        together = {each.name: list(each.terms) for each in self.drivers}
        self.importance = _tried(importance, adjusted, groups=together, draws=0)
        self.validation = _tried(validate, adjusted)
        self.selection = _tried(select, adjusted, draws=0)
        self.comparison = _tried(compare, fit)
        self._effects: dict[str, list[Effect]] = {}

    @cached_property
    def ranked(self) -> list[Ranked]:
        """By their shares of what is explained; without those, by the size of their slopes."""
        fit, estimates = self.fit, estimates_of(self.fit)
        spread = fit.solution.prepared.base_fit.case_spread.centred
        sizes = np.r_[0, np.abs(fit.solution.coef[1 : 1 + len(spread)]) * spread]
        found = []
        for each in sorted(self.drivers, key=lambda each: -np.hypot.reduce(sizes[[*each.columns]])):
            clear, p_value = evidence_for(estimates, each, self._limits, self.level)
            if clear and sizes[[*each.columns]].max() <= ROUNDING * sizes.max():
                clear = bool(fit.method.estimator.selects)  # which may drop even a clear term
            shared = not isinstance(self.importance, str)
            share = self.importance.table.share[each.name] if shared else np.nan  # type: ignore[union-attr]
            found.append(Ranked(each, clear, p_value, share))
        return sorted(found, key=lambda each: -np.nan_to_num(each.share))

    def effects(self, driver: Driver) -> list[Effect]:
        if driver.name not in self._effects:
            found = effects_of(estimates_of(self.fit), driver, self._limits, self.level)
            self._effects[driver.name] = found
        return self._effects[driver.name]

    def is_clear(self, driver: Driver) -> bool | None:
        return evidence_for(estimates_of(self.fit), driver, self._limits, self.level).clear

    @property
    def is_wide(self) -> bool:
        """Whether the columns leave no rows over to judge them by."""
        return bool(self.fit.solution.problem.nu <= 0)

    @property
    def faults(self) -> list[Check]:
        """The checks that call for another model, the most pressing first."""
        return self._diagnosis.faults if self._diagnosis else []

    @property
    def notices(self) -> list[Notice]:
        """What the fit and its diagnosis found, without the notes on reading the data."""
        found = [notice for notice in self.fit.notices if notice not in self.fit.design.notices]
        found += [note(check.name, check.brief, check.rows) for check in self.faults]
        return found + (self._diagnosis.findings if self._diagnosis else [])

    @property
    def _diagnosis(self) -> Diagnosis | None:
        return None if isinstance(self.diagnosis, str) else self.diagnosis

    @cached_property
    def _limits(self) -> Array:
        return default_limits(estimates_of(self.fit), self.level)


def _with_fixed_effects_as_controls(fit: Fit) -> Fit:
    """A factor with a level for each cluster or period only adjusts. It can predict no new one."""
    design, method = fit.design, fit.method
    units = [design.plan.roles.get(role) for role in ("groups", "time")]
    factors = (each for each in drivers_of(fit, None) if each.kind == "factor")
    if fixed := [title for each in factors if each.name in units for title in each.terms]:
        with suppress(ShrinkregError):
            return fit_design(design, replace(method, controls=(*method.controls, *fixed)))
    return fit


def _tried(analyse: Callable[..., T], fit: Fit, **options: Any) -> T | str:
    try:
        result = analyse(fit, **options)
        _ = result.headline  # type: ignore[attr-defined]  # results are lazy: this does the work
    except ShrinkregError as error:
        return str(error)
    return result
