"""The record that turns new data into the columns of a fitted model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression, parts
from shrinkreg.core.arrays import Array
from shrinkreg.data import expressions, files, limits, recipe_format
from shrinkreg.data.blocks.paths import load_paths
from shrinkreg.data.blocks.whole import are_paths, in_memory
from shrinkreg.data.cleaning import RowSample, complete_rows
from shrinkreg.data.coding import Coding
from shrinkreg.data.columns import is_a
from shrinkreg.data.expressions import STATEFUL, operation, source_columns
from shrinkreg.data.formula import parse_offset
from shrinkreg.data.frames import Frame, as_frame
from shrinkreg.data.lags import History
from shrinkreg.data.matrix import further_columns, model_matrix
from shrinkreg.data.record import Record, worth_a_look
from shrinkreg.data.types import Data, PerRow, Read
from shrinkreg.errors import DataError, counted, listing
from shrinkreg.notice import Notice, texts, warning


@dataclass(frozen=True)
class NewRows:
    """New data as the columns of a fitted model."""

    x: Array  # one row for each row given, all NaN where a value is missing
    offset: Array | None
    index: Sequence[Any]
    notices: tuple[Notice, ...] = ()
    frame: Frame | None = None  # the table that they came from, with all its columns
    extra: Mapping[str, Array] = field(default_factory=dict)  # as in `Rows`

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "warning"))


@dataclass(frozen=True)
class Recipe(Coding):
    """A coding that can be applied to new rows, and saved."""

    record: Record = field(default_factory=Record)

    @property
    def known_columns(self) -> tuple[str, ...]:
        """Those of new rows that can be of use: the variables, weights, trials, times and units."""
        sizes = filter(None, (self.record.weights, self.record.trials))
        labels = filter(None, self.record.history.columns.values())
        return source_columns((*self.variables, *sizes, *labels, *self.record.formats))

    @property
    def _text(self) -> dict[str, tuple[str, ...]]:
        """The levels of the source column of each factor."""
        return {source_columns([atom])[0]: levels for atom, levels in self.levels.items()}

    def offset(self, sample: RowSample, given: str | None = None) -> Array | None:
        """The model's own offsets, plus the column `given`."""
        offsets = self.offsets if given is None else (*self.offsets, given)
        values = [sample.finite(e, self.fitted, self.label(e)) for e in offsets]
        return sum(values[1:], values[0]) if values else None

    def build(
        self, new: Data, *, offset: PerRow | None = None, read: Read | None = None
    ) -> NewRows:
        """The model's columns for any data that could be fitted, read as the fitted ones were.

        `offset` is a number, a vector, a column or an expression, and stands in for the fit's own.
        """
        if offset is None and self.needs_offset:
            raise DataError("The fit was given an offset, so new rows need one too: pass offset=.")
        keeps_offsets = offset is None or self.needs_offset
        recipe = self if keeps_offsets else replace(self, offsets=())
        frame = recipe._matched(new, read)
        if offset is not None:
            given = _given_offset(offset, frame)
            self._conform(frame, expressions.variables(given))
            labels = (
                {**self.labels, given: str(offset)} if isinstance(given, tuple) else self.labels
            )
            recipe = replace(self, offsets=(*recipe.offsets, given), labels=labels)
        if not self.plain:
            limits.check_new_rows(frame.length, len(self.layout.names))
        unreached = self.record.history.attach(frame, recipe.lags) if recipe.lags else None
        unseen, notices = self._unseen(frame)
        sample = complete_rows(frame, recipe.inputs, unseen, unreached)
        if count := sample.tally.unreached:
            notices.append(_without_lags(count, frame.length))
        if count := sample.tally.incomplete:
            text = f"{counted(count, 'row')} with missing values ({sample.tally.where})"
            notices.append(warning("missing_values", f"There is no prediction for {text}."))
        x = np.asarray(model_matrix(sample, self)[:], dtype=float)
        offsets, extra = recipe.offset(sample), further_columns(sample, self)
        if sample.keep is not None:
            x = _with_gaps(x, sample)
            offsets = None if offsets is None else _with_gaps(offsets, sample)
            extra = {name: _with_gaps(values, sample) for name, values in extra.items()}
        return NewRows(x, offsets, frame.index, (*frame.notices, *notices), frame, extra)

    def columns(self, variables: Any) -> Array:
        """The model's columns, from a frame of its variables that is known to be in order."""
        return np.asarray(model_matrix(RowSample.whole(as_frame(variables)), self)[:], dtype=float)

    def further(self, variables: Any) -> dict[str, Array]:
        """Likewise, the columns that go among the rows' extras."""
        return further_columns(RowSample.whole(as_frame(variables)), self)

    def values(self, frame: Frame, given: Expression) -> Array:
        """A further column of new rows, such as their weights; or arithmetic on some."""
        names = expressions.variables(given)
        frame.alias({name: frame.find(name) for name in names})
        self._conform(frame, names)
        found = RowSample.whole(frame).values(given, {})
        return np.broadcast_to(np.asarray(found, dtype=float), frame.length)

    def read_files(self, paths: Any, read: Any, text: Sequence[str] = ()) -> files.FileTable:
        """New rows' files, with the columns in `text` as they are written."""
        from shrinkreg.data.files.cells import MISSING

        record = self.record
        like = {name: record.format(name) for name in self.known_columns}
        like = {name: found for name, found in like.items() if found.kind != "boolean"}  # or 0, 1
        # Codes that were used as numbers may come as their labels.
        like |= {n: replace(f, kind=None) for n, f in like.items() if f.book and f.kind == "number"}
        verbatim = [name for name, levels in self._text.items() if set(levels) & set(MISSING)]
        return load_paths(paths, record.reading(read, [*verbatim, *text]), like)

    def _matched(self, new: Any, read: Any) -> Frame:
        """The new data with this recipe's variables under their own names."""
        wanted = self.variables
        if are_paths(new, {level for levels in self.factors.values() for level in levels}):
            new = self.read_files(new, read)
        elif read is not None:
            files.ReadOptions.of(read).refuse("data that are not in a file")
        frame = as_frame(new := in_memory(new))
        if _is_one_row(new, frame, wanted):
            frame = as_frame(dict(new) if hasattr(new, "keys") else [list(new)])
        if frame.source is None and hasattr(new, "columns"):  # which would be matched by position
            raise DataError(f"Convert the new rows from a {type(new).__name__} to a pandas frame.")
        frame.alias(_sources(frame, wanted))
        self._conform(frame, wanted)
        return frame

    def _conform(self, frame: Frame, names: Sequence[str]) -> None:
        """Read these columns as the fit's were read, or refuse them."""
        record, factors = self.record, self._text
        looked_at = worth_a_look(frame, names) if record.plain else names
        frame.require_unique(names)
        for name in looked_at:
            record.convert(frame, name)
        frame.require_usable(names, factors)
        for name in looked_at:
            record.require_alike(frame, name)

    def _unseen(self, frame: Frame) -> tuple[Array, list[Notice]]:
        """The rows that have a level which the fit has not. If all do, that is a refusal."""
        rows, notices = np.zeros(frame.length, bool), []
        for name, levels in self.factors.items():
            strange, found = self.record.unseen(frame, name, levels)
            if found:
                rows |= strange
                problem = f"Column '{name}' has {'new levels' if found[1:] else 'a new level'}"
                problem += f", {listing(found)},"
                advice = f"The fit knows only {listing(levels)}."
                if strange.all():
                    raise RowSample.whole(frame).refusal(strange, problem, advice)
                text = f"{problem} in {counted(int(strange.sum()), 'row')}, for which there is no"
                notices.append(warning("new_levels", f"{text} prediction. {advice}"))
        return rows, notices

    def to_dict(self, last_rows: bool = False) -> dict[str, Any]:
        """JSON types only. It holds no row of the data, but for any `last_rows` that lags reach."""
        history = self.record.history
        history = history if last_rows else History(history.clock, history.columns)
        return recipe_format.dump(self, replace(self.record, history=history))

    @classmethod
    def from_dict(cls, saved: Any) -> Recipe:
        """The inverse of `to_dict`, for input that cannot be trusted."""
        coding, record = recipe_format.load(cls, saved)
        return replace(coding, record=record)


def _without_lags(count: int, rows: int) -> Notice:
    text = (
        f"There is no prediction for {counted(count, 'row')} whose lags reach back to a period "
        "that is not given. Include the earlier rows among the new ones."
    )
    if count == rows:
        raise DataError(text)
    return warning("lagged_rows", text)


def _is_one_row(new: Any, frame: Frame, wanted: tuple[str, ...]) -> bool:
    """Whether a vector holds the variables of one row, and not one variable of many rows."""
    labelled = is_a(new, "pandas", "Series") and any(name in new for name in wanted)
    return len(frame.names) == 1 and (len(wanted) > 1 or labelled) and np.ndim(new) == 1


def _sources(frame: Frame, wanted: tuple[str, ...]) -> dict[str, str]:
    """The frame's column for each variable: by name, or else by position."""
    if not wanted or frame.named or frame.position.keys() == set(wanted):
        return {name: frame.find(name) for name in wanted}
    if len(frame.names) != len(wanted):
        raise DataError(
            f"The new data have {counted(len(frame.names), 'unnamed column')}, "
            f"and the fit uses {len(wanted):,}: {listing(wanted)}."
        )
    return dict(zip(wanted, frame.names, strict=True))


def _given_offset(offset: Any, frame: Frame) -> Expression:
    if not isinstance(offset, str):
        return frame.attach("offset", offset)
    written = parse_offset(offset, frame.position).expression
    given = expressions.rename(written, frame.find, frame.position)
    special = {*STATEFUL, *expressions.WHOLE_TERMS, "powers", "lag"}
    if not expressions.variables(given) or special & {*map(operation, parts(given))}:
        raise DataError(f"'{offset}' cannot be the offset of new rows. Pass its values instead.")
    return given


def _with_gaps(values: Array, sample: RowSample) -> Array:
    """With NaN in the rows that the sample leaves out."""
    full = np.full((sample.frame.length, *values.shape[1:]), np.nan)
    full[sample.keep] = values
    return full
