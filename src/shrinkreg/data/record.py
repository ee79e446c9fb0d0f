"""How a fit's columns were written, by which later rows are read: new ones, and further blocks."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.data import files, value_labels
from shrinkreg.data.columns import as_column
from shrinkreg.data.files import Format, ReadOptions
from shrinkreg.data.files.options import DEFAULTS
from shrinkreg.data.files.table import PLAIN
from shrinkreg.data.frames import Frame
from shrinkreg.data.lags import History
from shrinkreg.errors import DataError, listing

KEPT_OPTIONS = ("missing", "decimal", "date_order")  # the others describe one file's layout


class _NewRowOptions(ReadOptions):
    new_rows = True


@dataclass(frozen=True)
class Record:
    """What a recipe knows of its source columns, beyond their names and levels."""

    formats: Mapping[str, Format] = field(default_factory=dict)  # PLAIN where none is listed
    options: ReadOptions = DEFAULTS
    bare: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # see `_plausible`
    weights: str | None = None  # their column, unless they were given as values
    mean_weight: float = 1.0  # by which they were divided
    trials: Expression | None = None  # their column, their number, or the sum of cbind's two
    history: History = field(default_factory=History)  # for the lags of new rows

    @staticmethod
    def of(frame: Frame, names: Iterable[str]) -> Record:
        """Of these columns of the fitted table, or of its first block."""
        # Even unused dates can place a forecast, and a few new ones may not show their order.
        dates = [
            name for name, f in frame.formats.items() if f.date_order and name in frame.position
        ]
        formats = {name: format_of(frame, name) for name in worth_a_look(frame, [*names, *dates])}
        formats = {name: found for name, found in formats.items() if found != PLAIN}
        bare = {
            name: _plausible(_sizes(frame, name), found)
            for name, found in formats.items()
            if found.unit == "%" or found.kind == "date"
        }
        table = frame.table
        kept = {name: getattr(table.options, name) for name in KEPT_OPTIONS} if table else None
        return Record(formats, ReadOptions.of(kept), bare)

    @property
    def plain(self) -> bool:
        """Whether every column held bare numbers, none of which stood for a missing value."""
        return not (self.formats or self.options.missing)

    def format(self, name: str) -> Format:
        return self.formats.get(name, PLAIN)

    def reading(self, read: Any, text: Iterable[str] = ()) -> ReadOptions:
        """The options for a new file. Its own come first, and add to the missing values."""
        given, kept = ReadOptions.of(read), self.options
        return replace(
            _NewRowOptions(**vars(given)),
            decimal=given.decimal or kept.decimal,
            date_order=given.date_order or kept.date_order,
            missing=(*kept.missing, *given.missing),
            text=(*text, *given.text),
        )

    def apply_codebook(self, frame: Frame, name: str) -> None:
        """Give a column the value labels and missing codes that the fit's file declared."""
        if (like := self.format(name)).book:
            value_labels.conform(frame, name, like, format_of(frame, name).book)

    def convert(self, frame: Frame, name: str) -> None:
        """Read a frame's text and its codes for missing values as the fit's file had them read."""
        like = self.format(name)
        self.apply_codebook(frame, name)
        if frame.has_labels(name) and frame.table is None and like.kind not in ("text", "label"):
            read = files.read_cells(name, frame[name], frame.index, self.options, like)
            values, frame.formats[name], fault = read
            if fault:
                raise DataError(fault)
            if values is not None:
                frame[name] = as_column(name, np.asarray(values))
        if self.options.missing and frame[name].kind == "number":
            values = frame[name].values[:]
            codes = [code for code in map(_value, self.options.missing) if code is not None]
            if (coded := np.isin(values, codes)).any():
                frame[name] = as_column(name, np.where(coded, np.nan, values))

    def require_alike(self, frame: Frame, name: str, before: str = "the fit") -> None:
        """Refuse a column of measurements or dates that has another kind or unit than `before`."""
        ours, theirs = self.format(name), format_of(frame, name)
        if not (fault := format_fault(name, ours, theirs, before)):
            return
        if not (sizes := _sizes(frame, name)).size:
            return
        # A frame's numbers can bear no sign, so they count as fractions or days if they could be.
        if (ours.unit == "%" or ours.kind == "date") and name not in frame.formats:
            least, most = self.bare.get(name, (0, np.inf))
            if theirs == PLAIN and frame.table is None and least <= np.median(sizes) <= most:
                return
            fault += " A bare number stands for a fraction: 5% is 0.05." * (ours.unit == "%")
        raise DataError(fault)

    def unseen(self, frame: Frame, name: str, levels: tuple[str, ...]) -> tuple[Array, list[str]]:
        """Spell a factor's levels as the fit did. Gives the rows of any others, and their names."""
        column = frame[name]
        codes, found = column.coded(slice(None))
        codes = np.where(column.missing(), -1, codes)
        spelt = self._spelt(name, found, levels, as_numbers=not column.labelled)
        if spelt != list(found):
            frame[name] = as_column(name, np.array([*spelt, None], dtype=object)[codes])
        known = {*levels, None}
        rows = np.array([*(level not in known for level in spelt), False])[codes]
        return rows, [found[code] for code in np.unique(codes[rows])]

    def _spelt(
        self, name: str, found: tuple[str, ...], levels: tuple[str, ...], as_numbers: bool
    ) -> list[str | None]:
        """A number has lost its spelling, so it is the one level that has its value. Text has not,
        and but for spaces it is taken as it stands: 1.10 is not 1.1."""
        commas = {ord(","): "."} if self.format(name).kind == "label" else {}  # those of C(x)

        def key(text: str) -> float | str | None:
            return (_value if as_numbers else _spelling)(text.translate(commas))

        known, alike = set(levels), defaultdict(list)
        for level in levels:
            alike[key(level)].append(level)
        alike.pop(None, None)

        def spelt(cell: str) -> str | None:
            matches = alike.get(key(cell), [])
            if as_numbers and len(matches) > 1:
                raise DataError(
                    f"Column '{name}' holds numbers, and {cell} could be the level "
                    f"{listing(matches, last='or')}. Give the column as text, or the file's path."
                )
            if cell in known or len(matches) == 1:
                return cell if cell in known else matches[0]
            return None if cell in self.options.missing else cell

        return list(map(spelt, found))


def worth_a_look(frame: Frame, names: Iterable[str]) -> list[str]:
    """Without those known to hold bare numbers, over which a wide table could not afford a loop."""
    if frame.formats:
        return list(names)
    return [] if frame.matrix is not None else [name for name in names if not frame.plain(name)]


def format_of(frame: Frame, name: str) -> Format:
    """What a column's text showed, or else what its type says."""
    own = frame.names[frame.position[name]] if name in frame.position else name
    shown = frame.formats.get(name) or frame.formats.get(own) or Format()
    if shown.kind or frame.plain(name):
        return shown if shown.kind else PLAIN
    kind: Any = "text" if frame[name].labelled else frame[name].kind
    return PLAIN if kind == "number" else Format(kind)


def format_fault(name: str, ours: Format, theirs: Format, before: str) -> str | None:
    """The refusal for dates in place of numbers, or the reverse, or for another unit."""
    if {ours.kind, theirs.kind} in ({"date", "number"}, {"date", "boolean"}):
        now, then = ("dates", "numbers") if theirs.kind == "date" else ("numbers", "dates")
        return f"Column '{name}' holds {now}, but held {then} in {before}. Convert it."
    # A currency's sign does not change a number, and is often left off. A percent sign does.
    units = {ours.unit, theirs.unit}
    if None in units or len(units) == 1 or ("" in units and "%" not in units):
        return None
    now, then = (f"in {unit}" if unit else "in plain numbers" for unit in (theirs.unit, ours.unit))
    return f"Column '{name}' is {now}, but was {then} in {before}. Write it in the same unit."


def _sizes(frame: Frame, name: str) -> Array:
    """Without the gaps and the zeros, which are the same in any unit."""
    sizes = np.abs(np.asarray(frame[name].values[:], dtype=float))
    return sizes[sizes > 0]


def _plausible(sizes: Array, shown: Format) -> tuple[float, float]:
    """The sizes of bare numbers that could be this column's fractions or days, to one digit.

    The limits lie halfway to percentages, and short of years and of a spreadsheet's day numbers.
    """
    least, most = (sizes.min(), sizes.max()) if sizes.size else (0, 0.1)
    least, most = (0, 10 * most) if shown.unit == "%" else (least / 2, 1.6 * most)
    return float(f"{least:.0e}"), float(f"{most:.0e}")


def _value(text: str) -> float | None:
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text.casefold(), text.replace("_", "?")))
    return None


def _spelling(text: str) -> str:
    """Without what a change of program does to a label: TRUE for True, or 3.0 for 3."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if text.casefold() in ("true", "false"):
        return text.casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
