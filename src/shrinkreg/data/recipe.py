"""The record that turns new data into the columns of a fitted model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression, parts
from shrinkreg.core.arrays import Array
from shrinkreg.data import expressions, files, limits, recipe_format
from shrinkreg.data.cleaning import RowSample, complete_rows
from shrinkreg.data.coding import Coding
from shrinkreg.data.columns import is_a
from shrinkreg.data.expressions import STATEFUL, operation
from shrinkreg.data.formula import parse_offset
from shrinkreg.data.frames import Frame, as_frame, is_path
from shrinkreg.data.matrix import model_matrix
from shrinkreg.data.types import PerRow, Read, TableOrPath
from shrinkreg.errors import DataError, counted, listing
from shrinkreg.notice import Notice, texts, warning


@dataclass(frozen=True)
class NewRows:
    """New data as the columns of a fitted model."""

    x: Array  # one row for each row given, all NaN where a value is missing
    offset: Array | None
    index: Sequence[Any]
    notices: tuple[Notice, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "warning"))


@dataclass(frozen=True)
class Recipe(Coding):
    """A coding that can be applied to new rows, and saved."""

    def offset(self, sample: RowSample, given: str | None = None) -> Array | None:
        """The model's own offsets, plus the column `given`."""
        offsets = self.offsets if given is None else (*self.offsets, given)
        values = [sample.finite(e, self.fitted, self.label(e)) for e in offsets]
        return sum(values[1:], values[0]) if values else None

    def build(
        self, new: TableOrPath, *, offset: PerRow | None = None, read: Read | None = None
    ) -> NewRows:
        """The model's columns for a frame, a dict, an array or a file.

        `offset` is a number, a vector, a column or an expression, and stands in for the fit's own.
        """
        if offset is None and self.needs_offset:
            raise DataError("The fit was given an offset, so new rows need one too: pass offset=.")
        keeps_offsets = offset is None or self.needs_offset
        recipe = self if keeps_offsets else replace(self, offsets=())
        frame = recipe._matched(new, read)
        if offset is not None:
            given = _given_offset(offset, frame)
            labels = (
                {**self.labels, given: str(offset)} if isinstance(given, tuple) else self.labels
            )
            recipe = replace(self, offsets=(*recipe.offsets, given), labels=labels)
        if not self.plain:
            limits.check_new_rows(frame.length, len(self.layout.names))
        sample = complete_rows(frame, recipe.variables)
        x = np.asarray(model_matrix(sample, self)[:], dtype=float)
        offsets = recipe.offset(sample)
        if sample.keep is None:
            return NewRows(x, offsets, frame.index)
        incomplete = warning(
            "missing_values",
            f"There is no prediction for {counted(sample.tally.incomplete, 'row')} "
            f"with missing values ({sample.tally.where}).",
        )
        offsets = None if offsets is None else _with_gaps(offsets, sample)
        return NewRows(_with_gaps(x, sample), offsets, frame.index, (incomplete,))

    def _matched(self, new: Any, read: Any) -> Frame:
        """The new data with this recipe's variables under their own names."""
        wanted, factors = self.variables, self.factors
        frame = as_frame(files.read_table(new, read) if is_path(new) else new)
        if _is_one_row(new, frame, wanted):
            frame = as_frame(dict(new) if hasattr(new, "keys") else [list(new)])
        frame.alias(_sources(frame, wanted))
        frame.require_usable(wanted, factors)
        for name in wanted:
            if name in self.dates and frame.has_labels(name):
                raise DataError(
                    f"Column '{name}' held dates in the fit. Convert its text to dates."
                )
            if frame.has_dates(name) and name not in self.dates and name not in factors:
                raise DataError(f"Column '{name}' holds dates, but held numbers in the fit.")
        return frame

    def to_dict(self) -> dict[str, Any]:
        """JSON types only."""
        return recipe_format.dump(self)

    @classmethod
    def from_dict(cls, saved: Any) -> Recipe:
        """The inverse of `to_dict`, for input that cannot be trusted."""
        return recipe_format.load(cls, saved)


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
    special = {*STATEFUL, *expressions.WHOLE_TERMS, "powers"}
    if not expressions.variables(given) or special & {*map(operation, parts(given))}:
        raise DataError(f"'{offset}' cannot be the offset of new rows. Pass its values instead.")
    return given


def _with_gaps(values: Array, sample: RowSample) -> Array:
    """With NaN in the rows that the sample leaves out."""
    full = np.full((sample.frame.length, *values.shape[1:]), np.nan)
    full[sample.keep] = values
    return full
