"""A change in each driver that a reader can picture, and its effect on the linear predictor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from shrinkreg.analysis.drivers.evidence import Size, size_of
from shrinkreg.analysis.drivers.grouping import Driver, products_of
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows
from shrinkreg.data.expressions import FUNCTIONS, bare_variable, operation, source_columns
from shrinkreg.model.estimates import Estimates

LOGS = ("log", "log2", "log10")
MORE = 0.1  # the rise, as a share, in a variable that enters by its log
CURVE = np.linspace(0.05, 0.95, 19)  # the quantiles at which a curve is read
SLIGHT_TURN = 0.1  # of a curve's range: a smaller turn back is not worth telling
MOST_LEVELS = 50  # the commonest, among which a factor's extremes are sought
FEWEST_ROWS, LEAST_SHARE = 5, 0.01  # of a level that can stand for its factor
AVERAGED_VALUES = 2_000_000  # a larger table is averaged over a sample of its rows


class Change(NamedTuple):
    """How a variable moves.

    "step" adds `high` to it, "times" multiplies it by that, and "presence" takes it from 0 to 1.
    "levels" and "span" take a factor or a number from `low` to `high`. A date is in days.
    """

    name: str
    kind: Literal["step", "times", "presence", "levels", "span"]
    low: Any = 0
    high: Any = 1


class Effect(NamedTuple):
    """What a change does.

    Attributes:
        change: in the variable that stands for the driver.
        size: of the change in the linear predictor. Ends that the data chose have no limits.
        varies_with: the variables that it is in products with, over which it is averaged.
        where: another variable, held at this change's `high`.
        turns: the ends of the change, "low" or "high", at which a curve turns back.
        rare: how many levels of a factor were passed over, for their few rows.
    """

    change: Change
    size: Size
    varies_with: tuple[str, ...] = ()
    where: Change | None = None
    turns: tuple[str, ...] = ()
    rare: int = 0


def effects_of(fit: Estimates, driver: Driver, limits: Array, level: float) -> list[Effect]:
    """One effect, or for a product the least and the greatest; none where nothing short is true."""
    effects = _Effects(fit, driver, limits, level)
    of_kind = {
        "slope": effects.of_slope,
        "lags": effects.of_lags,
        "group": effects.of_group,
        "factor": effects.of_factor,
        "curve": effects.of_curve,
        "product": effects.of_product,
    }
    return list(of_kind[driver.kind]())


@dataclass(frozen=True)
class _Effects:
    fit: Estimates
    driver: Driver
    limits: Array
    level: float

    def of_slope(self) -> Iterator[Effect]:
        name, *others = self.driver.variables
        if not self._partners:
            yield from self.of_lags()  # the sum of one slope
        elif not others and self._can_set([name]):
            change = self._change(name)
            yield Effect(change, self._size(self._moved(change)), self._partners)

    def of_lags(self) -> Iterator[Effect]:
        change, step = self._step(self.driver)
        yield Effect(change, self._size(step * self._unit(self.driver.columns)))

    def of_group(self) -> Iterator[Effect]:
        """The most typical member rises, and the others follow by their regression on it."""
        fit, columns = self.fit, list(self.driver.columns)
        closed = fit.method.base.closed_form
        root = (fit.prepared.base_fit.information if closed else factorise(fit.design.rows)).root
        held = root[:, [0, *fit.method.controlled(fit.design)]]
        left = root[:, columns] - held @ np.linalg.lstsq(held, root[:, columns])[0]
        lead = next((each for each in self.driver.members if each.kind == "slope"), None)
        if lead and not self._partners:
            change, step = self._step(lead)
            leading, weights = left[:, columns.index(lead.columns[0])], self._unit([])
            weights[columns] = step * ratio(leading @ left, leading @ leading)
            yield Effect(change, self._size(weights))

    def of_factor(self) -> Iterator[Effect]:
        if self._can_set([name := self.driver.name]):
            common, levels = self._settings(name), self.fit.design.recipe.factors[name]
            for effect in self._extremes(name, "levels", common):
                yield effect._replace(rare=len(levels) - len(common))

    def of_curve(self) -> Iterator[Effect]:
        name = self.driver.name
        alone = {*self.driver.variables} == {name, *self.driver.powers}
        if alone and self._can_set([name]) and name not in self.fit.design.recipe.factors:
            yield from self._extremes(name, "span", self._quantiles(name, CURVE))

    def of_product(self) -> Iterator[Effect]:
        """The effect of one variable, where the other makes it least and greatest."""
        recipe, names = self.fit.design.recipe, self.driver.variables
        if len(names) != 2 or not self._can_set(names):
            return
        moving, other = sorted(names, key=lambda name: len(recipe.factors.get(name, ())))
        if len(recipe.factors.get(moving, ())) > 2 or len(settings := self._settings(other)) < 2:
            return
        change = self._change(moving)
        sizes = [self._size(self._moved(change, {other: value})) for value in settings]
        ranked = np.argsort([size.estimate for size in sizes])
        for j in sorted(ranked[[0, -1]]):
            size = sizes[j] if len(sizes) == 2 else _without_limits(sizes[j])
            yield Effect(change, size, where=self._change(other)._replace(high=settings[j]))

    def _extremes(self, name: str, kind: Any, settings: list[Any]) -> Iterator[Effect]:
        """From the setting with the least effect to that with the greatest, or along a curve."""
        if len(settings) < 2:
            return
        columns = np.array([self._columns_at({name: value}) for value in settings])
        heights = columns @ self.fit.solution.coef
        low, high = int(heights.argmin()), int(heights.argmax())
        turns: tuple[str, ...] = ()
        if kind == "span":
            low, high = sorted([low, high])
            slight = SLIGHT_TURN * np.ptp(heights)
            low = low if np.ptp(heights[: low + 1]) > slight else 0
            high = high if np.ptp(heights[high:]) > slight else len(settings) - 1
            turns = ("low",) * (low > 0) + ("high",) * (high < len(settings) - 1)
        if low != high:
            size = self._size(columns[high] - columns[low])
            chosen = turns or (kind == "levels" and len(settings) > 2)
            change = Change(name, kind, settings[low], settings[high])
            size = _without_limits(size) if chosen else size
            yield Effect(change, size, self._partners, turns=turns)

    def _step(self, driver: Driver) -> tuple[Change, float]:
        """A change in its first column, and how far that moves the column."""
        design, j = self.fit.design, driver.columns[0] - 1
        title = next(title for title in driver.terms if j in design.terms[title])
        atom: Any = driver.terms[title][0]
        if levels := design.recipe.levels.get(atom):
            return Change(driver.variables[0], "levels", *levels[-2:]), 1.0
        if operation(atom) in LOGS and (name := bare_variable(atom[1])):
            step = FUNCTIONS[atom[0], 1](1 + MORE)
            return Change(name, "times", high=1 + MORE), float(step)
        spread = self.fit.prepared.base_fit.case_spread
        variance, mean_square = (
            lengths[j] ** 2 / spread.total for lengths in (spread.centred, spread.raw)
        )
        if mean_square < 1 and math.isclose(variance, mean_square * (1 - mean_square)):  # 0s and 1s
            return Change(title, "presence"), 1.0
        plain = driver.kind == "slope" and isinstance(atom, str) and self._can_set([atom])
        if plain and len(codes := self._frame[atom].unique()) == 2:  # such as a sex of 1 or 2
            low, high = sorted(map(float, codes))
            return Change(atom, "levels", low, high), high - low
        step = _round_step(math.sqrt(variance))
        return Change(title, "step", high=step), step

    def _change(self, name: str) -> Change:
        """The same for a variable of the table, whatever the terms that it enters."""
        recipe = self.fit.design.recipe
        if name in recipe.factors:
            return Change(name, "levels", *recipe.factors[name][:2])
        if self._frame[name].isin([0, 1]).all():
            return Change(name, "presence")
        if all(operation(a) in LOGS for a in recipe.atoms if name in source_columns([a])):
            return Change(name, "times", high=1 + MORE)
        return Change(name, "step", high=_round_step(self._frame[name].std()))

    def _settings(self, name: str) -> list[Any]:
        """A factor's common levels, or a low and a high value of a number."""
        if name not in self.fit.design.recipe.factors:
            binary = self._change(name).kind == "presence"
            return [0, 1] if binary else self._quantiles(name, np.array([0.1, 0.9]))
        copies = self._rows.copies
        sizes = pd.Series(1.0 if copies is None else copies, self._frame.index)
        counts = sizes.groupby(self._frame[name], observed=True).sum().nlargest(MOST_LEVELS)
        least = max(FEWEST_ROWS, min(LEAST_SHARE * sizes.sum(), counts.median()))
        common = counts[counts >= least]
        return list((common if len(common) > 1 else counts).index)

    def _quantiles(self, name: str, shares: Array) -> list[Any]:
        values = self._frame[name].to_numpy(float)
        found = np.quantile(values, shares, method="inverted_cdf", weights=self._rows.total_weights)
        return list(np.unique(found))

    def _moved(self, change: Change, held: Mapping[str, Any] | None = None) -> Array:
        """What the change does to the model's columns, on average."""
        low, high = change.low, change.high
        if change.kind in ("step", "times"):
            low = self._sample[0][change.name].to_numpy(float)
            high = low + high if change.kind == "step" else low * high
        before, after = (self._columns_at({**(held or {}), change.name: x}) for x in (low, high))
        return after - before

    def _columns_at(self, settings: Mapping[str, Any]) -> Array:
        """The average row of the model's columns, with these variables set."""
        sample, weights = self._sample
        frame = sample.copy(deep=False)
        for name, value in settings.items():
            frame[name] = value
        if self.driver.variables[0] in settings:
            for name, (multiplier, exponent) in self.driver.powers.items():
                frame[name] = multiplier * settings[self.driver.variables[0]] ** exponent
        average = np.average(self.fit.design.recipe.columns(frame), axis=0, weights=weights)
        row = self._unit([])
        row[1 : 1 + len(average)] = average
        return row

    @cached_property
    def _sample(self) -> tuple[pd.DataFrame, Array | None]:
        """The rows to average over, with their weights. Without products, any one will do."""
        rows, weights = self._rows, self._rows.total_weights
        in_product = self._partners or self.driver.kind == "product"
        most = max(AVERAGED_VALUES // rows.width, 1) if in_product else 1
        read = np.random.default_rng(0).choice(len(rows), min(most, len(rows)), replace=False)
        return self._frame.iloc[read], None if weights is None or most == 1 else weights[read]

    @cached_property
    def _partners(self) -> tuple[str, ...]:
        products = products_of(self.fit.design, self.driver).values()
        names = dict.fromkeys(name for product in products for name in product)
        return tuple(name for name in names if name not in self.driver.variables)

    def _can_set(self, names: Sequence[str]) -> bool:
        """Whether the model's columns can be computed with these variables at other values."""
        design = self.fit.design
        lagged = any(lag.column in names for lag in design.recipe.lags)
        return isinstance(design.rows, Rows) and not lagged and {*names} <= {*self._frame}

    @property
    def _rows(self) -> Rows:
        return self.fit.design.rows.in_memory("An effect")

    @property
    def _frame(self) -> pd.DataFrame:
        return self.fit.design.frame

    def _unit(self, columns: Any) -> Array:
        return np.isin(np.arange(len(self.fit.solution.coef)), columns).astype(float)

    def _size(self, weights: Array) -> Size:
        return size_of(self.fit, weights, self.limits, self.level)


def _round_step(deviation: float) -> float:
    """1 where that is a usual change, and else a power of ten near the standard deviation."""
    if 0.2 <= deviation < 10 or not deviation > 0:
        return 1.0
    return float(10 ** math.floor(math.log10(2 * deviation) - 0.3))


def _without_limits(size: Size) -> Size:
    return size._replace(lower=np.nan, upper=np.nan)
