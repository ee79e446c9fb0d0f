"""The record that turns new data into the columns of a fitted model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import expressions, files, limits
from shrinkreg.data.cleaning import Sample, complete_rows
from shrinkreg.data.coding import Layout, Levels, lay_out
from shrinkreg.data.columns import is_a
from shrinkreg.data.expressions import LEARNT, Expression, Fitted, operation
from shrinkreg.data.formula import Term, parse_offset
from shrinkreg.data.frames import Frame, as_frame, is_path
from shrinkreg.data.matrix import model_matrix
from shrinkreg.data.polynomials import Recurrence
from shrinkreg.errors import DataError, ShrinkregError, counted, listing

VERSION = 1


@dataclass(frozen=True)
class NewRows:
    x: Array  # one row for each row given, all NaN where a value is missing
    offset: Array | None
    index: Sequence[Any]
    warnings: tuple[str, ...]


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
        return _sources(self.atoms)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The source columns of the terms, then those of the offset."""
        return _sources((*self.predictors, *self.offsets))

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
            return NewRows(x, offsets, frame.index, ())
        warning = (
            f"There is no prediction for {counted(sample.tally.incomplete, 'row')} "
            f"with missing values ({sample.tally.where})."
        )
        offsets = None if offsets is None else _spread(offsets, sample)
        return NewRows(_spread(x, sample), offsets, frame.index, (warning,))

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
        frame.admit(wanted, factors)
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
        return {
            "version": VERSION,
            "terms": _lists(self.terms),
            "intercept": self.intercept,
            "offsets": _lists(self.offsets),
            "needs_offset": self.needs_offset,
            "labels": _lists(tuple(self.labels.items())),
            "levels": _lists(tuple(self.levels.items())),
            "fitted": _lists(tuple(self.fitted.items())),
            "dates": list(self.dates),
        }

    @classmethod
    def from_dict(cls, saved: Any) -> Recipe:
        """The inverse of `to_dict`, for input that cannot be trusted."""
        try:
            if saved["version"] != VERSION:
                raise ValueError(f"only version {VERSION} can be read")
            restore = expressions.restore
            recipe = cls(
                tuple(tuple(map(restore, _of(list, term))) for term in _of(list, saved["terms"])),
                _of(bool, saved["intercept"]),
                tuple(restore(e, depth=1) for e in _of(list, saved["offsets"])),
                _of(bool, saved["needs_offset"]),
                {restore(e): _of(str, label) for e, label in saved["labels"]},
                {restore(e): tuple(_of(str, x) for x in _of(list, v)) for e, v in saved["levels"]},
                {restore(e): _recurrence(*state) for e, state in saved["fitted"]},
                tuple(_of(str, name) for name in _of(list, saved.get("dates", []))),
            )
            recipe._validate()
        except ShrinkregError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DataError(f"The saved recipe is damaged: {reason}.") from error
        return recipe

    def _validate(self) -> None:
        limits.check_width(len(self.terms))
        if len(set(map(frozenset, self.terms))) < len(self.terms) or not all(
            0 < len(term) == len(set(term)) <= limits.ORDER for term in self.terms
        ):
            raise ValueError("a term is empty, repeated or too long")
        atoms = set(self.atoms)
        for e, levels in self.levels.items():
            factor = e in atoms and operation(e) in (None, "C")
            if not (factor and 0 < len(levels) == len(set(levels)) <= limits.LEVELS):
                raise ValueError("a factor's levels are not valid")
        for e in (*self.atoms, *self.offsets):
            described = isinstance(e, str) or (e in self.labels and expressions.variables(e))
            if not described or (operation(e) == "C" and e not in self.levels):
                raise ValueError("a term lacks its column, its name or its levels")
            for part in expressions.parts(e):
                if operation(part) in LEARNT:
                    degree = len(self.fitted[part].spreads)
                    if operation(part) != "center" and degree != expressions.degree(part):
                        raise ValueError("a transform's state does not match its degree")
        limits.check_width(len(self.layout.names))


def _given_offset(offset: Any, frame: Frame) -> Expression:
    if not isinstance(offset, str):
        return frame.attach("offset", offset)
    written = parse_offset(offset, frame.position).expression
    given = expressions.rename(written, frame.find, frame.position)
    special = {*LEARNT, *expressions.WHOLE_TERMS, "powers"}
    if not expressions.variables(given) or special & {*map(operation, expressions.parts(given))}:
        raise DataError(f"'{offset}' cannot be the offset of new rows. Pass its values instead.")
    return given


def _sources(items: Sequence[Expression]) -> tuple[str, ...]:
    return tuple({name: None for item in items for name in expressions.variables(item)})


def _spread(values: Array, sample: Sample) -> Array:
    full = np.full((sample.frame.length, *values.shape[1:]), np.nan)
    full[sample.keep] = values
    return full


def _lists(value: Any) -> Any:
    return [_lists(item) for item in value] if isinstance(value, tuple) else value


def _of(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} stands where a {kind.__name__} should")
    return value


def _recurrence(count: Any, centres: Any, spreads: Any) -> Recurrence:
    state = Recurrence(float(count), tuple(map(float, centres)), tuple(map(float, spreads)))
    finite = all(map(math.isfinite, (state.size, *state.centres, *state.spreads)))
    sized = state.size >= len(state.centres) == len(state.spreads) + 1
    if not (finite and sized and min(state.spreads, default=1) > 0):
        raise ValueError("a transform's state is not valid")
    return state
