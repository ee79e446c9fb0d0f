"""From whatever the user passed to a design: rows for the numerical core, and their names."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.periods import in_periods
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.terms import Terms
from shrinkreg.data import files, limits
from shrinkreg.data.block_order import OrderWatch
from shrinkreg.data.blocks.distributed import open_dask
from shrinkreg.data.blocks.iterators import open_frames
from shrinkreg.data.blocks.passes import BlockSource, RowBlock, located
from shrinkreg.data.blocks.paths import open_paths
from shrinkreg.data.blocks.stream import Stream
from shrinkreg.data.chronology import Chronology, examine
from shrinkreg.data.cleaning import RowSample, finite_columns
from shrinkreg.data.columns import is_a, is_number, only_column
from shrinkreg.data.expressions import all_variables, lags_in, operation
from shrinkreg.data.formula import ModelFormula, all_against, parse
from shrinkreg.data.frames import Frame, as_frame, default_names, is_path
from shrinkreg.data.lags import History, attach_lags, consecutive
from shrinkreg.data.learning import learn
from shrinkreg.data.marginality import structure
from shrinkreg.data.matrix import narrowed
from shrinkreg.data.plan import STATUS, Plan, columns_needed, label_columns, make_plan
from shrinkreg.data.recipe import Recipe
from shrinkreg.data.survival import Surv
from shrinkreg.data.timeline import LABELS, Timeline, from_index
from shrinkreg.data.types import Data, FormulaOrX, PerRow, Read
from shrinkreg.errors import DataError, LimitError, ShrinkregError, SpecificationError, listing
from shrinkreg.notice import Notice, texts, warning

if TYPE_CHECKING:
    import pandas as pd

_PATH = r"(?!.*(\s~|~\s)).*[/\\].*\.\w+"  # ~/data.csv is not a formula
SMALL_FILE = 4_000_000  # bytes: all its columns are kept, as those of a frame are

ByRow = TypeVar("ByRow", "pd.Series", "pd.DataFrame")


@dataclass(frozen=True)
class Design:
    """The rows of a model, how they were made from the data, and what their columns are called."""

    rows: RowSource
    plan: Plan
    recipe: Recipe  # the plan's, unless some terms were taken out since
    origin: RowSample | Stream  # the source's rows, and the tally of those that were dropped
    formula: str
    groups: Array | None = None  # a code from 0 for each row
    timeline: Timeline | None = None  # from time=, which sorts the rows, or else from lags
    watch: OrderWatch | None = None  # on a series that is read in blocks

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no column that the model does not use, only what they said of time."""
        state = {**vars(self), "chronology": self.chronology}
        origin, used = self.origin, all_variables((*self.plan.used, *self.plan.needed))
        if isinstance(origin, RowSample) and (
            origin.frame.table or {*origin.frame.names} - {*used}
        ):
            state["origin"] = narrowed(origin, used)
        return state

    @property
    def response(self) -> str | None:
        return _response_name(self.plan)

    @property
    def levels(self) -> tuple[Any, Any] | None:
        """Of a two-level response: coded 0, coded 1."""
        return self.plan.outcomes

    @property
    def grades(self) -> tuple[str, ...] | None:
        """Of a response with three or more ordered levels, which are coded from 1."""
        return self.plan.grades

    @property
    def has_trials(self) -> bool:
        return self.rows.has_trials

    @property
    def censored(self) -> bool:
        """Whether the response is Surv(time, status)."""
        return self.plan.status is not None

    @property
    def has_zero_terms(self) -> bool:
        return bool(self.recipe.zero_terms)

    @property
    def bare_offset(self) -> str | None:
        return self.plan.bare_offset

    @property
    def names(self) -> tuple[str, ...]:
        return self.recipe.layout.names

    @property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """The columns that each term owns."""
        return self.recipe.layout.terms

    @cached_property
    def structure(self) -> Terms | None:
        """Which columns belong together. None if each stands alone."""
        return structure(self.recipe, self.plan.booleans)

    @property
    def intercept(self) -> bool:
        return self.recipe.intercept

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What was tidied, left out or recoded on the way from the data to the rows."""
        return (*self.origin.tally.notices, *self.plan.notices)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "note"))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "warning"))

    @property
    def index(self) -> Sequence[Any]:
        """The labels of the rows used: a frame's index, a file's row numbers, or positions."""
        return self.origin.sample("Labelling each row").index

    def as_given(self, by_row: ByRow) -> ByRow:
        """From the order of `rows` and `index`, which `time=` may have changed, to the user's."""
        if self.timeline is None or (keep := self.origin.sample("Time").keep) is None:
            return by_row
        return by_row.iloc[np.argsort(keep)]

    @cached_property
    def chronology(self) -> Chronology:
        """What the table's own years and dates say of the rows' order, unless `time=` set that."""
        if isinstance(self.origin, RowSample) and self.timeline is None:
            return examine(self.origin.frame, self.plan.response, self.origin.tally.trailing)
        return self.watch.chronology if self.watch and self.origin.tally else Chronology()

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The recipe's inputs in the rows used, for `recipe.columns`. Dates are in days."""
        import pandas as pd

        sample, columns = self.origin.sample("Changing a variable"), {}
        numbers = set(all_variables(a for a in self.recipe.atoms if a not in self.recipe.levels))
        for name in self.recipe.inputs:
            column = sample.frame[name]
            # A factor that also enters as a number has to stay one.
            if column.labelled or (name in self.recipe.factors and name not in numbers):
                columns[name] = pd.Categorical.from_codes(*column.coded(sample.positions()))
            else:
                values = column.values[sample.positions()]
                columns[name] = values if values.dtype == bool else values.astype(float, copy=False)
        return pd.DataFrame(columns, index=pd.Index(sample.index), copy=False)


class _Reading(NamedTuple):
    options: Any
    check: bool
    series: bool


def read_design(
    model: FormulaOrX,
    data: Data | None = None,
    *,
    weights: PerRow | None = None,
    counts: PerRow | None = None,
    offset: PerRow | None = None,
    trials: PerRow | None = None,
    event: str | float | None = None,
    time: PerRow | None = None,
    groups: PerRow | None = None,
    extra: Mapping[str, PerRow | None] | None = None,
    read: Read | None = None,
    check: bool = True,
    series: bool = False,
) -> Design:
    """A formula or a response's name with its data, or predictors with their response.

    `event` is a level of the response. The other options, and the values of `extra`, are vectors,
    numbers or names of columns. The extras are numbers that a base needs beside y, such as
    {"status": "died"}, and become `design.rows.extra`. `read` says how to read a file. Without
    `check`, a large array is not searched for missing and infinite values: a caller that meets
    one calls again. For a `series`, even large data are searched for years and dates.
    """
    given = {"weights": weights, "counts": counts, "offset": offset, "trials": trials}
    given |= {"event": event, "time": time, "groups": groups}
    if taken := [name for name in extra or () if name in ("y", *given)]:
        raise SpecificationError(f"An extra column cannot be called {listing(taken, last='or')}.")
    given.update(extra or {})
    roles: dict[str, Any] = {role: value for role, value in given.items() if value is not None}
    if time is not None and counts is not None:
        raise SpecificationError(
            "time= and counts= do not go together: a series has one row for each time. For rows "
            "that are means of more or fewer values, use weights=."
        )
    how = _Reading(read, check, series and time is None)
    if not (roles or read) and _are_clean_arrays(model, data, check):
        return array_design(np.asarray(model), np.asarray(data))
    if isinstance(model, str) and data is not None:
        return _read_by_text(model, data, roles, how)
    if isinstance(model, str) and "~" in model and not re.fullmatch(_PATH, model):
        raise SpecificationError(f"The formula '{model}' needs data: a frame or a file's path.")
    if is_number(data) or (isinstance(data, str) and "~" in data):
        raise SpecificationError("Give a formula and then its data, or X and then y's values.")
    if isinstance(data, Surv):
        roles = {"y": only_column(data.time), STATUS: only_column(data.status), **roles}
    elif data is not None:
        roles = {"y": only_column(data), **roles}
    return _read(all_against(None), model, roles, how)


def _read_by_text(text: str, data: Any, roles: dict[str, Any], how: _Reading) -> Design:
    """The text is a formula if it has a '~', unless a column has that name, such as "mass ~kg"."""
    if "~" in text and text not in _names_in_memory(data):
        try:
            return _read(parse(text), data, roles, how)
        except (DataError, SpecificationError):
            # Looking at a file's names costs a read, so that waits until the formula has failed.
            if text not in _names_in_file(data, how.options):
                raise
    return _read(all_against(text), data, roles, how)


def _names_in_memory(data: Any) -> Container[Any]:
    if is_a(data, "pandas", "DataFrame") or is_a(data, "polars", "DataFrame"):
        return data.columns
    return data if isinstance(data, Mapping) else getattr(data, "column_names", ())


def _names_in_file(data: Any, read: Any) -> Container[str]:
    with suppress(ShrinkregError):
        if is_path(data) and os.path.isfile(files.expanded(data)):  # noqa: PTH113
            return next(files.read_blocks(data, read)).columns
    return ()


def _read(formula: ModelFormula, data: Any, roles: dict[str, Any], how: _Reading) -> Design:
    first, source = _open(data, formula, roles, how)
    with located(first.where):
        frame = as_frame(first.data)
        labels = {role: from_index(frame, roles[role]) for role in LABELS if role in roles}
        plan = make_plan(formula, frame, {**roles, **labels, **first.vectors}, whole=source is None)
    if source is not None:
        if plan.status:
            raise LimitError(
                "Survival times are ranked in memory, and these data are read in blocks. Load "
                "them, or a sample of them, into a frame first."
            )
        if "time" in roles:
            raise LimitError(
                "time= sorts the rows in memory, and these data are read in blocks. Load them into "
                "a frame first; or, if they are in order already, leave it out."
            )
        if plan.lags:
            raise LimitError(
                "Lags need the rows in memory, and these data are read in blocks. Load them into a "
                "frame first, or add the lagged columns to them."
            )
        watch = OrderWatch(source, examine(frame, plan.response)) if how.series else None
        stream = Stream(watch or source, plan, frame)
        text = _text(formula, plan)
        return Design(stream, stream.plan, stream.plan.recipe, stream, text, watch=watch)
    timeline, groups, unreached = None, None, None
    RowSample.whole(frame).tally.require_rows()
    if "time" in roles:
        timeline = Timeline.of(frame, plan.roles, roles)
        outside_dot = formula.has_dot and timeline.name not in plan.recipe.variables
        plan = replace(plan, notices=(*plan.notices, timeline.notice(outside_dot)))
    if plan.lags:
        timeline = timeline or consecutive(frame, plan.response, roles)
        unreached = attach_lags(frame, plan.lags, timeline)
        plan = _with_history(plan, frame, timeline, roles)
    # An iterator cannot be handed over a second time, so it is always checked.
    sample = plan.clean(frame, how.check or isinstance(data, Iterator), unreached)
    sample.tally.require_rows()
    if timeline is not None:
        sample = timeline.sort(sample)
    plan = learn(plan, frame, lambda function, merge: reduce(merge, map(function, sample.pieces())))
    limits.check_width(len(plan.recipe.layout.names), len(sample))
    rows, used = plan.encode(sample), sample.positions()
    if timeline is not None:
        rows = in_periods(rows, timeline.periods[used], timeline.units[used])
    if "groups" in roles:
        groups = np.unique(frame[plan.roles["groups"]].values[used], return_inverse=True)[1]
        rows = replace(rows, extra={"groups": groups, **rows.extra})  # for the folds of 'cv'
    return Design(rows, plan, plan.recipe, sample, _text(formula, plan), groups, timeline)


def _with_history(plan: Plan, frame: Frame, timeline: Timeline, roles: dict[str, Any]) -> Plan:
    history = History.of(frame, plan.recipe.lags, timeline, plan.roles, roles)
    recipe = replace(plan.recipe, record=replace(plan.recipe.record, history=history))
    if timeline.clock.even:
        return replace(plan, recipe=recipe)
    text = (
        f"The steps of '{timeline.name}' are uneven, so a lag is the row before, however long "
        "ago that was."
    )
    return replace(plan, recipe=recipe, notices=(*plan.notices, warning("uneven_time", text)))


def _open(
    data: Any, formula: ModelFormula, roles: dict[str, Any], how: _Reading
) -> tuple[RowBlock, BlockSource | None]:
    """All the data as one block; or the first block, and a source of them all."""
    columns = {role: value for role, value in roles.items() if role != "event"}
    vectors = {
        role: value
        for role, value in columns.items()
        if not (isinstance(value, str) or is_number(value))
    }
    item = data[0] if isinstance(data, list | tuple) and data else data
    several_paths = item is not data and not vectors and all(map(is_path, data))
    if is_path(data) or several_paths:
        censored = formula.response and operation(formula.response.expression) == "Surv"
        lagged = bool(lags_in(a.expression for a in (formula.response, *formula.atoms) if a))
        load = bool(vectors or censored) or lagged or not roles.keys().isdisjoint(LABELS)
        series = how.series or (lagged and "time" not in roles)
        needed = None if series or _is_small(data) else columns_needed(formula, columns)
        return open_paths(data, how.options, needed, load, label_columns(formula, columns))
    files.ReadOptions.of(how.options).refuse("data that are not in a file")
    if is_a(data, "dask.array", "Array") or is_a(data, "dask.dataframe", "DataFrame", "Series"):
        return open_dask(data, vectors)
    if isinstance(data, Iterator) or (item is not data and hasattr(item, "columns")):
        first, source = open_frames(data)
        if source and vectors:
            raise LimitError(
                f"With an iterator of frames, '{next(iter(vectors))}' must be one of their "
                "columns, given by its name."
            )
        return first, source
    return RowBlock(data), None


def _is_small(data: Any) -> bool:
    path = files.expanded(data) if is_path(data) else ""
    return os.path.isfile(path) and os.path.getsize(path) <= SMALL_FILE  # noqa: PTH113, PTH202


def _text(formula: ModelFormula, plan: Plan) -> str:
    name = _response_name(plan) or ""
    return formula.text or (f"{name} ~ ." if not name or name.isidentifier() else f"`{name}` ~ .")


def _response_name(plan: Plan) -> str | None:
    return None if plan.response is None else plan.recipe.label(plan.response)


def _are_clean_arrays(x: Any, y: Any, check: bool) -> bool:
    """Whether X and y can be taken as they are, which spares a wide fit a plan for each column."""
    if not (type(x) is type(y) is np.ndarray and x.ndim == 2 and y.shape == x.shape[:1]):
        return False
    if not (x.size and x.dtype.kind in "fiu" and y.dtype.kind in "fiu" and np.isfinite(y).all()):
        return False
    if x.size <= limits.COPIED_VALUES:
        return bool(np.isfinite(x).all())
    return not check or bool(finite_columns(x).all())


def array_design(x: Array, y: Array, names: tuple[str, ...] | None = None) -> Design:
    """From arrays of finite numbers, taken as they are: nothing is checked or set aside."""
    n, p = x.shape
    limits.check_width(p, n)
    names = names or default_names(p)
    origin = RowSample.whole(Frame(names, None, n, matrix=x))
    plan = _plain_plan(names)
    return Design(Rows(x, np.asarray(y, dtype=float)), plan, plan.recipe, origin, "y ~ .")


@lru_cache(maxsize=16)
def _plain_plan(names: tuple[str, ...]) -> Plan:
    """Kept with its layout, which would be a tenth of each wide fit."""
    return Plan(Recipe(tuple(zip(names))), "y", {}, {}, ())
