"""Columns that are lags of one variable, and the sum of their slopes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.series import Neighbours
from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.expressions import operation
from shrinkreg.errors import listing
from shrinkreg.explain.wording import number, p_value
from shrinkreg.inference import intervals
from shrinkreg.model.result import Fit, estimates_of

ROWS_READ = 1_000
MOST_COLUMNS = 500
FARTHEST = 12  # periods from a ready-made lag to the next
FEWEST_MATCHES = 6
FEW_VALUES = 10
# The share of rows that must match. A gap or a new unit spoils some, and few values match by luck.
MATCHING, MATCHING_FEW = 0.5, 0.9


class LagSum(NamedTuple):
    columns: list[str]  # the latest first
    estimate: float
    lower: float
    upper: float
    se: float
    p_value: float
    of_response: bool  # they are its own lags

    @property
    def worded(self) -> str:
        limits = f"{number(self.lower)} to {number(self.upper)}"
        return f"{number(self.estimate)} (95% interval {limits}, {p_value(self.p_value)})"


def lag_sums(fit: Fit, series: Neighbours | None, held: Container[str]) -> Iterator[LagSum]:
    """Of an unshrunk fit. A lag that is `held`, or is in a product, has no slope to add up."""
    design, estimates = fit.design, estimates_of(fit)
    for family in _families(design, series):
        columns = [j for j in family if j >= 0]
        weights = np.zeros((1, len(fit.solution.coef)))
        weights[0, np.add(columns, 1)] = 1
        names = [design.names[j] for j in columns]
        tied = {
            j - 1 for part in (design.structure or [()])[0] for j in (*part.columns, *part.lower)
        }
        if any(name in held for name in names) or tied.intersection(columns):
            continue
        if intervals.usable(estimates.prepared) and fit.solution.problem.estimable(weights).all():
            found = estimates.normal.of(weights)
            figures = np.ravel([found.estimate, *found.interval(0.95), found.se, found.p_values()])
            if np.isfinite(figures).all():
                estimate, lower, upper, se, p = figures.tolist()
                yield LagSum(names, estimate, lower, upper, se, p, of_response=-1 in family)


def _families(design: Design, series: Neighbours | None) -> list[list[int]]:
    """Each variable's columns, the latest first, where -1 stands for the response."""
    links = [*_written(design), *_ready_made(design, series)]
    families: dict[int, dict[int, int]] = {}  # for each column, the lags of all its family
    for column, lagged, periods in links:
        ours, theirs = (families.setdefault(j, {j: 0}) for j in (column, lagged))
        if ours is not theirs:
            shift = ours[column] + periods - theirs[lagged]
            ours |= {j: lag + shift for j, lag in theirs.items()}
            families |= dict.fromkeys(theirs, ours)
    return [
        list(js) for js in sorted({tuple(sorted(f, key=f.__getitem__)) for f in families.values()})
    ]


def _written(design: Design) -> Iterator[tuple[int, int, int]]:
    """A column, one that the formula makes its lag, and the periods between them."""
    recipe, found = design.recipe, defaultdict(list)
    if not recipe.lags:
        return
    alone = {
        atom: design.terms.get(recipe.label(atom), ())
        for atom, *others in recipe.terms
        if not others
    }
    for atom, own in {design.plan.response or "": (-1,), **alone}.items():
        if len(own) == 1:
            shape, lag = _unlagged(atom)
            found[shape].append((own[0], lag or 0))
    for (first, start), *others in found.values():
        yield from ((first, j, lag - start) for j, lag in others)


def _unlagged(expression: Expression) -> tuple[Expression, int | None]:
    """The expression moved forward until its latest column is unlagged, and by how much."""

    def spelt_out(e: Expression, back: int) -> Iterator[tuple[object, int | None]]:
        if not isinstance(e, tuple):
            yield e, back if isinstance(e, str) else None
        elif operation(e) == "lag":
            yield from spelt_out(e[1], back + int(e[2]))
        else:
            yield e[0], None
            for operand in e[1:]:
                yield from spelt_out(operand, back)

    words = list(spelt_out(expression, 0))
    least = min((back for _, back in words if back is not None), default=0)
    return tuple((word, None if back is None else back - least) for word, back in words), least


def _ready_made(design: Design, series: Neighbours | None) -> Iterator[tuple[int, int, int]]:
    """The same for columns whose values repeat another's from some rows before."""
    rows, factors = design.rows, design.recipe.levels
    if not isinstance(rows, Rows) or rows.has_counts or rows.width > MOST_COLUMNS:
        return
    labels = {design.recipe.label(atom) for atom in factors}
    single = [
        own[0] for title, own in design.terms.items() if len(own) == 1 and title not in labels
    ]
    earlier = (series.earlier if series else np.arange(len(rows) - 1))[:ROWS_READ]
    later = (series.later if series else np.arange(1, len(rows)))[:ROWS_READ]
    if len(later) < FEWEST_MATCHES:
        return
    read, (earlier, later) = np.unique_inverse([earlier, later])
    rows = rows[: read[-1] + 1].select(read)
    with np.errstate(over="ignore"):  # single precision lets a lag have been stored in it
        values = np.c_[rows.matrix[:, single], rows.y].astype(np.float32)
    distinct, codes = np.unique_inverse(values)
    # With a random number for each value, columns correlate only so far as they are equal.
    marks = np.random.default_rng(0).normal(size=len(distinct))[codes]
    marks -= marks.mean(axis=0)
    marks = ratio(marks, marks.std(axis=0) * (np.ptp(codes, axis=0) > 0))
    before = np.full(len(read) + 1, -1)
    before[later] = earlier
    columns, back = [*single, -1], np.arange(len(read))
    for periods in range(1, FARTHEST + 1):
        back = before[back]
        now, then = np.flatnonzero(back >= 0), back[back >= 0]
        alike = marks[then].T @ marks[now] > max(0.7 * MATCHING * len(now), FEWEST_MATCHES / 2)
        np.fill_diagonal(alike, False)
        for a, b in np.argwhere(alike[:, :-1])[: 4 * len(columns)].tolist():
            if _repeats(values[now, b], values[then, a], values[now, a]):
                yield columns[a], columns[b], periods


def _repeats(lagged: Array, then: Array, now: Array) -> bool:
    """Whether `lagged` is what a column was `then`, in the rows that can show it."""
    matches = (lagged == then)[(lagged != now) | (then != now)]
    if len(np.unique(now)) >= FEW_VALUES:
        return bool(matches.sum() >= FEWEST_MATCHES and matches.mean() >= MATCHING)
    seasons = not (now * lagged).any()  # each month's dummy repeats that of the month before
    return bool(
        not seasons and matches.sum() >= 3 * FEWEST_MATCHES and matches.mean() >= MATCHING_FEW
    )


def brief(sums: list[LagSum], unreliable: bool) -> list[str]:
    """For the headline: the clearest sum."""
    proviso = ", if the errors are independent" * unreliable
    effects = (found for found in sums if len(found.columns) > 1 and not found.of_response)
    return [
        f"Over all its lags, the unshrunk effect of '{each.columns[0]}' is {each.worded}{proviso}."
        for each in sorted(effects, key=lambda found: found.p_value)[:1]
    ]


def _in_percent(found: LagSum, fit: Fit) -> str:
    """What a sum means where the response is a logarithm."""
    if not (fit.base.additive and operation(fit.design.plan.response or "") == "log"):
        return ""
    recipe = fit.design.recipe
    if any(operation(a) == "log" and recipe.label(a) == found.columns[0] for a in recipe.atoms):
        return f". Both are in logs, so 1% more goes with a change of {number(found.estimate, 2)}%"
    change = 100 * np.expm1(min(found.estimate, 100))
    return f". The response is in logs, so that is a change of {number(change, 2)}%"


def sentences(sums: list[LagSum], fit: Fit, unreliable: bool) -> Iterator[tuple[str, list[str]]]:
    """Each with its columns. `unreliable` if the intervals ignore a serial correlation."""
    dynamic = any(found.of_response for found in sums)
    for found in (found for found in sums if len(found.columns) > 1):
        whose = "the response" if found.of_response else "one variable"
        text = f"{listing(found.columns)} are {whose} at different times. "
        text += f"Their unshrunk slopes add up to {found.worded}"
        if found.of_response:
            text += ": how persistent it is, where 1 would mean that a shock never fades."
        elif dynamic:
            text += (
                ": the effect of a lasting rise of 1, before the response's own lag passes it on."
            )
        else:
            text += f": the long-run effect of a lasting rise of 1{_in_percent(found, fit)}."
        if found.p_value < 0.05 and (fit.p_values[found.columns] >= 0.05).all():
            text += " The data show that total clearly, though not how it is spread over the lags."
        if unreliable:
            text += " The interval does not allow for the errors' serial correlation."
        yield text, found.columns
