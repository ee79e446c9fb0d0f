"""A study's tables as journals print them, with any settings across, down or between tables."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.explain.wording import ABSENT, capital, confidence, percent
from shrinkreg.mathematics import Mixed, formula_of, join
from shrinkreg.render.document import ShownNumber, Table
from shrinkreg.render.document.symbols import EXPONENT
from shrinkreg.render.summaries.measures import (
    DAGGER,
    GREATER_IS_BETTER,
    TITLES,
    chosen,
    failures_in,
    losses,
    nominal,
    symbol_of,
    title_of,
    told_apart,
    values_of,
)
from shrinkreg.study import Simulation
from shrinkreg.study.exhibits import Layout, has_best
from shrinkreg.study.results import without_intervals
from shrinkreg.study.scoring import OF_COVERAGE, OF_TESTS, ZERO

SELF_EVIDENT = ("estimator", "measure")  # their values need no "name = " before them
INTERVALS = {"model": "model-based ", "posterior": "posterior ", "wald": "Wald "}
WHOSE = {
    "default": "is the unshrunk fit's robust one, widened to take in the estimate",
    "model": "is the unshrunk fit's, widened to take in the estimate",
    "posterior": "comes from the spectral prior, whatever the estimator",
    "wald": "is the estimator's own, with its tuning taken as fixed",
}


class Pivot:
    """A layout's numbers, one to a row: `keys` says what each is, and `cells` holds it."""

    def __init__(self, result: Simulation, layout: Layout) -> None:
        self.result, self.layout = result, layout
        self.cells = pd.concat(map(self._cells_of, layout.measures))
        self.keys = self.cells.index.to_frame(index=False)
        self.cells = self.cells.reset_index(drop=True)
        self.texts = self.keys.apply(told_apart)
        self.order = self.texts.apply(lambda texts: pd.factorize(texts)[0])
        self.symbols = layout.symbols
        numbers = (name for name in result.settings if self.keys[name].dtype.kind in "if")
        self.names = {t: _typeset(t) for name in numbers for t in self.texts[name].unique()}
        self.names |= layout.symbols
        self.titles = {name: title_of(layout, name, layout.relative) for name in layout.measures}
        varied = [name for name in result.settings if self.order[name].any()]
        asked = [*layout.splits, *layout.columns]
        free = [name for name in varied if name not in asked]
        self.split = [*layout.splits, *self._in_step(free, layout.splits)]
        free = [name for name in free if name not in self.split]
        self.across = [
            name for first in layout.columns for name in (first, *self._in_step(free, [first]))
        ]
        self.across = list(dict.fromkeys(self.across))
        self.down = [name for name in (*free, "estimator") if name not in self.across]
        self.fixed = [name for name in result.settings if name not in (*varied, *asked)]
        if not self.down:  # a single row still needs a label
            self.down = self.fixed[-1:]

    def _in_step(self, names: list[str], others: list[str]) -> list[str]:
        """Those that the others determine, as a tied d follows k."""
        groups = self.order.groupby(self._positions(self.keys.index, others)[0])
        return [name for name in names if groups[name].nunique().max() == 1]

    def _cells_of(self, measure: str) -> pd.DataFrame:
        result, layout = self.result, self.layout
        values = chosen(values_of(result, measure, layout.relative), layout)
        if measure.startswith("mean_") and values.notna().any(axis=None):
            values = values.dropna(axis=1, how="all")  # those that have no such parameter
        loss = losses(values, result.study, measure)
        least = loss.drop(columns=ZERO, errors="ignore").min(axis=1).to_numpy()
        marks = has_best(result.study, measure) and nominal(result.study, measure) is None
        # Only Wald's tests are each estimator's own. Otherwise nearly all would tie.
        marks = marks and (measure != "power" or result.study.interval == "wald")
        beside = {"failed": failures_in(result, measure, layout.relative)}
        if layout.se:
            beside["se"] = result.wide(f"{measure}_se")
        frames = {"value": values.astype(object), "best": loss.le(least, axis=0) & marks} | {
            name: chosen(frame, layout).reindex(columns=values.columns)
            for name, frame in beside.items()
        }
        keys = values.index.repeat(values.shape[1]).to_frame(index=False)
        keys = keys.assign(measure=measure, estimator=np.tile(values.columns, len(values)))
        columns = {name: frame.to_numpy().ravel() for name, frame in frames.items()}
        columns["failed"] = np.equal(columns["failed"], True)
        return pd.DataFrame(columns, pd.MultiIndex.from_frame(keys))

    def _positions(self, at: pd.Index, names: Sequence[str]) -> tuple[np.ndarray, pd.Index]:
        """Where each of these cells lies along an axis, and a cell for each place on the axis."""
        codes = self.order.loc[at, list(names)].assign(_=0).to_numpy()
        _, first, places = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        return places.ravel(), at[first]

    def tables(self) -> Iterator[Table]:
        places, firsts = self._positions(self.keys.index, self.split)
        measures = "-".join(self.layout.measures) + "-relative" * self.layout.relative
        label = self.layout.label or "tab:" + re.sub(r"[^\w-]", "-", measures, flags=re.ASCII)
        for i in range(len(firsts)):
            yield self._table(self.keys.index[places == i], label + f"-{i + 1}" * (len(firsts) > 1))

    def _table(self, at: pd.Index, label: str) -> Table:
        rows, row_cells = self._positions(at, self.down)
        columns, column_cells = self._positions(at, self.across)
        cells = self.cells.loc[at]
        grid = np.full((len(row_cells), len(column_cells)), None)
        marked = np.zeros(grid.shape, bool)
        grid[rows, columns] = [self._shown(cell) for cell in cells.itertuples()]
        marked[rows, columns] = cells.best
        names = self._column_names(column_cells)
        focus = self.keys.estimator[column_cells].isin(self.layout.focused)
        stub = self.texts.loc[row_cells, self.down]
        return Table(
            pd.DataFrame(grid, pd.MultiIndex.from_frame(stub) if self.down else None, names),
            self._title(at),
            caption=self._notes(at),
            marked=marked,
            mark=self._mark(at),
            labels={name: symbol_of(name, self.symbols) for name in self.down}
            | dict(zip(names, map(self._heading, column_cells), strict=True)),
            names=self.names,
            kept=names[focus.to_numpy()] if "estimator" in self.across else (),
            label=label,
            width=self.layout.width,
        )

    def _shown(self, cell: Any) -> ShownNumber:
        text = self.layout.shown(cell.value) + "†" * cell.failed
        if self.layout.se and not np.isnan(cell.se):
            text += f" ({self.layout.shown(cell.se, digits=2)})"
        return ShownNumber(cell.value, text)

    def _column_names(self, cells: pd.Index) -> pd.Index:
        """Plain, for programs: "OLS", or "rho=0.9 OLS"."""
        parts = [
            self.texts[name][cells].radd("" if name in SELF_EVIDENT else f"{name}=")
            for name in self.across
        ]
        return pd.Index(map(" ".join, zip(*parts, strict=True)))

    def _phrase(self, cell: int, names: Sequence[str]) -> str:
        """Such as "n = 30, ρ = 0.9"."""
        phrases = []
        for name in names:
            text = self.texts[name][cell]
            value = self.titles[text] if name == "measure" else self.names.get(text, text)
            named = [] if name in SELF_EVIDENT else [symbol_of(name, self.symbols)]
            phrases.append(join(" = ", [*named, value]))
        return join(", ", phrases)

    def _heading(self, cell: int) -> tuple[str, str]:
        *outer, last = self.across
        if outer or last in SELF_EVIDENT:
            return self._phrase(cell, outer), self._phrase(cell, [last])
        text = self.texts[last][cell]
        return symbol_of(last, self.symbols), self.names.get(text, text)

    def _title(self, at: pd.Index) -> str:
        measures = [self.titles[measure] for measure in self.keys.measure[at].unique()]
        first, *rest = Mixed(join(" and ", measures)).parts
        title: str = Mixed(capital(first) if isinstance(first, str) else first, *rest)
        which = [name for name in self.split if name != "measure"]
        if self.layout.caption:
            which = self.split if len(self.layout.measures) > 1 else which
            title = self.layout.caption.removesuffix("." if which else "")
        return Mixed(title, " (", self._phrase(at[0], which), ")") if which else title

    def _mark(self, at: pd.Index) -> str:
        best = self.keys.loc[at][self.cells.best[at]]
        senses = {"greatest" if m in GREATER_IS_BETTER else "least" for m in best.measure.unique()}
        among = "in its row" if self.across == ["estimator"] else "among the estimators"
        mark = f"the {senses.pop() if len(senses) == 1 else 'best'} {among}"
        if (best.estimator == ZERO).any():
            mark += "; the constant 0 is marked too where it beats every estimator"
        return mark

    def _notes(self, at: pd.Index) -> str:
        study, cells = self.result.study, self.cells.loc[at]
        size = f"{study.reps:,} replications"
        if study.draws > 1:
            size += f" for each of {study.draws:,} draws of X"
        elif study.x is None:
            size += " on one draw of X"
        fixed = [n for n in self.fixed if n not in self.down and pd.notna(self.keys[n][at[0]])]
        notes = [join("; ", filter(None, [self._phrase(at[0], fixed), f"{size}."]))]
        measures = self.keys.measure[at].unique()
        if set(measures) & set(study.scoring.of_intervals):
            notes += self._about_intervals(at)
        if self.layout.se:
            notes.append("Monte Carlo standard errors are in brackets.")
        elif len(measures) == 1 and measures[0] in ("mse", "prediction", "variance"):
            notes += self._precision(measures[0], at)
        if cells.failed.any():
            notes.append(f"{DAGGER}.")
        if cells.value.isna().any():
            notes.append(f"A dash ({ABSENT}) means that there is no value.")
        return join(" ", notes)

    def _about_intervals(self, at: pd.Index) -> Iterator[str]:
        study, keys = self.result.study, self.keys.loc[at]
        scoring, kind = study.scoring, INTERVALS.get(study.interval, "")
        if scoring.level and keys.measure.isin(OF_COVERAGE).any():
            yield f"Nominal {confidence(scoring.level)} {kind}intervals."
        if scoring.significance and keys.measure.isin(OF_TESTS).any():
            yield f"Two-sided {kind}tests at {confidence(scoring.significance)}."
            yield "They reject if the interval leaves out 0."
        yield f"Each interval {WHOSE[study.interval]}."
        if lacking := [e for e in without_intervals(self.result) if e in set(keys.estimator)]:
            names = join(", ", [self.names.get(name, name) for name in lacking])
            yield Mixed("There is none for ", names, ", for want of a standard error.")

    def _precision(self, measure: str, at: pd.Index) -> Iterator[str]:
        result, names = self.result, [*self.result.settings, "estimator"]
        table = result.table
        here = pd.MultiIndex.from_frame(table[names]).isin(
            pd.MultiIndex.from_frame(self.keys.loc[at, names])
        )
        if len(shares := (table[f"{measure}_se"] / table[measure])[here].dropna()):
            yield (
                f"The Monte Carlo standard error is typically {percent(shares.median(), 1)} of "
                f"the {TITLES.get(measure, measure)}, and at most {percent(shares.max(), 1)}."
            )

    def sheet(self) -> pd.DataFrame:
        """All its tables in one, at full precision and with every setting."""
        at, several = self.keys.index, len(self.layout.measures) > 1
        down = [*["measure"] * several, *self.result.settings, "estimator"]
        down = [name for name in down if name not in self.across]
        rows, row_cells = self._positions(at, down)
        columns, column_cells = self._positions(at, self.across)
        names = self._column_names(column_cells)

        def spread(values: pd.Series) -> pd.DataFrame:
            grid = np.full((len(row_cells), len(names)), np.nan, object)
            grid[rows, columns] = values
            return pd.DataFrame(grid, columns=names).infer_objects()

        taken = {name: f"estimator {name}" for name in (*down, "best")}
        parts = [self.keys.loc[row_cells, down].reset_index(drop=True)]
        parts.append(spread(self.cells.value).rename(columns=taken))
        if self.layout.se:
            parts.append(spread(self.cells.se).dropna(axis=1, how="all").add_suffix("_se"))
        if self.across == ["estimator"]:
            best = spread(self.cells.best & (self.keys.estimator != ZERO)).eq(True).to_numpy()
            parts.append(pd.DataFrame({"best": ["; ".join(names[row]) for row in best]}))
        return pd.concat(parts, axis=1)


def _typeset(number: str) -> str:
    """A setting's value, with a true minus and power of ten everywhere but in a terminal."""
    if not re.search("[-e]", number):
        return number
    formula = formula_of(EXPONENT.sub(r"\\times10^{\1}", number.replace(",", "")))
    return Mixed(formula._replace(plain=number))
