"""The record that turns new data into the columns of a fitted model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import expressions, files, limits, recipe_format
from shrinkreg.data.cleaning import Sample, complete_rows
from shrinkreg.data.coding import Layout, Levels, lay_out
from shrinkreg.data.columns import is_a
from shrinkreg.data.expressions import STATEFUL, Expression, Fitted, operation, source_columns
from shrinkreg.data.formula import parse_offset
from shrinkreg.data.frames import Frame, as_frame, is_path
from shrinkreg.data.matrix import model_matrix
from shrinkreg.data.terms import Term
from shrinkreg.errors import DataError, counted, listing
from shrinkreg.notice import Notice, texts, warning


@dataclass(frozen=True)
class NewRows:
    x: Array  # one row for each row given, all NaN where a value is missing
    offset: Array | None
    index: Sequence[Any]
    notices: tuple[Notice, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "warning"))


@dataclass(frozen=True)
class Recipe:
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()
    needs_offset: bool = False  # the fit was given a vector, so new rows must be given one too
    labels: Mapping[Expression, str] = field(default_factory=dict)
    levels: Levels = field(default_factory=dict)
    fitted: Fitted = field(default_factory=dict)
    dates: tuple[str, ...] = ()  # the columns that are counted in days

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.terms, self.intercept, self.levels, self.labels)

    @cached_property
    def atoms(self) -> tuple[Expression, ...]:
        return tuple({atom: None for term in self.terms for atom in term})

    @cached_property
    def plain(self) -> bool:
        """Whether each term is a numeric column as it stands."""
        return not self.levels and all(len(t) == 1 and isinstance(t[0], str) for t in self.terms)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The source columns of the terms."""
        return source_columns(self.atoms)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The source columns of the terms, then those of the offset."""
        return source_columns((*self.predictors, *self.offsets))

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The levels of each source column that enters as a factor, the baseline first."""
        return {expressions.variables(e)[0]: levels for e, levels in self.levels.items()}

    def offset(self, sample: Sample, given: str | None = None) -> Array | None:
        """The model's own offsets, plus the column `given`."""
        offsets = self.offsets if given is None else (*self.offsets, given)
        values = [sample.finite(e, self.fitted, self.labels.get(e, str(e))) for e in offsets]
        return sum(values[1:], values[0]) if values else None

    def build(self, new: Any, *, offset: Any = None, read: Any = None) -> NewRows:
        """The model's columns for a frame, a dict, an array or a file.

        `offset` is a number, a vector, a column or an expression, and stands in for the fit's own.
        """
        if offset is None and self.needs_offset:
            raise DataError("The fit was given an offset, so new rows need one too: pass offset=.")
        own = offset is None or self.needs_offset
        recipe = self if own else replace(self, offsets=())
        frame = recipe._matched(new, read)
        if offset is not None:
            given = _given_offset(offset, frame)
            labels = {**self.labels, given: offset} if isinstance(given, tuple) else self.labels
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
        labelled = is_a(new, "pandas", "Series") and any(name in new for name in wanted)
        if len(frame.names) == 1 and (len(wanted) > 1 or labelled) and np.ndim(new) == 1:  # a row
            frame = as_frame(dict(new) if hasattr(new, "keys") else [list(new)])
        if not frame.named and len(frame.names) == len(wanted):
            found = frame.position.keys() == set(wanted)
            frame.alias(dict(zip(wanted, wanted if found else frame.names, strict=True)))
        elif not frame.named:
            raise DataError(
                f"The new data have {counted(len(frame.names), 'unnamed column')}, "
                f"and the fit uses {len(wanted):,}: {listing(wanted)}."
            )
        else:
            frame.alias({name: frame.find(name) for name in wanted})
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


def _given_offset(offset: Any, frame: Frame) -> Expression:
    if not isinstance(offset, str):
        return frame.attach("offset", offset)
    written = parse_offset(offset, frame.position).expression
    given = expressions.rename(written, frame.find, frame.position)
    special = {*STATEFUL, *expressions.WHOLE_TERMS, "powers"}
    if not expressions.variables(given) or special & {*map(operation, expressions.parts(given))}:
        raise DataError(f"'{offset}' cannot be the offset of new rows. Pass its values instead.")
    return given


def _with_gaps(values: Array, sample: Sample) -> Array:
    """With NaN in the rows that the sample leaves out."""
    full = np.full((sample.frame.length, *values.shape[1:]), np.nan)
    full[sample.keep] = values
    return full
