"""What a column of text holds, decided once, and its values. Files and frames both come here."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkreg.data.columns import Text
from shrinkreg.data.files import dates
from shrinkreg.data.files.cells import MISSING, Header, is_gap, quoted
from shrinkreg.data.files.numbers import WrittenNumber, decimal_mark, is_number, parse_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import PLAIN, Format
from shrinkreg.errors import row_name

JUDGED_CELLS = 2000  # different cells from which a column's kind is judged
TRIED_FIRST = 32  # cells, since a cast pays for every one on which it fails
FEW = 12  # a column with more different values than this is no short list of classes
TRUTHS = {"true": True, "false": False}

_NULL = pa.scalar(None, pa.string())
_UNSEEN = str.maketrans("\u00a0", " ", "\0")
_WHOLE = re.compile(r"-?\d+[.,]0")
_CLASS = re.compile(r"(?![#<]).*\d.*|[A-Z]")  # 3+, 5-9, "4 or more", or the grade K
_WORD = re.compile(r"[^\W\d][^\d]{2,}")  # rotary, among 4, 6 and 8 cylinders
_CODE = re.compile(r"[A-Za-z]\d+[A-Z]*|\d*[A-D]")  # c168 or 136A, but not 5K or 1O
_SIGN = re.compile(r"0|[-+−±/]+")  # the scale -, 0, +, ++
_LIST = re.compile(r"\d\d?(, ?\d\d?)+")  # the choices 1,2
_MEASURED = re.compile(r"[-+]?\d+(?:[.,]\d+ ?| )((?:°|[^\W\d])[^\d\s.,]{0,11})")  # 12.5kg or 12 kg
_GRADE = re.compile(r"\d\d?([-.])\d\d?\1\d\d")  # 10-10-10 is a fertiliser as well as a date


class ColumnValues(NamedTuple):
    """One column of one block."""

    array: Any  # of NumPy, a `Text`, or a pandas series of any other type
    text: Text | None = None  # the cells, unless all were read as one type
    bad: np.ndarray | None = None  # the cells that do not suit the column


class ColumnReader:
    """Reads a column's blocks in order. The first that has any values settles its format."""

    def __init__(self, name: str, options: ReadOptions, start: Format, header: Header) -> None:
        """In a typed source, which has nulls of its own, the text "NA" is a label."""
        self.name, self.separator, self.typed = name, header.separator, header.typed
        self.is_text = name in header.text
        self.format = Format(start.kind, None, options.decimal or start.decimal, options.date_order)
        self.expected_order = start.date_order
        self.codes = options.missing
        self.missing = {"", *self.codes, *(() if self.typed or name in options.text else MISSING)}
        self.notes: set[str] = set()  # sentences with a place for the column's name
        self.began = False

    def read(self, cells: pa.ChunkedArray) -> ColumnValues:
        numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        as_text = cells.type == pa.string() or (self.is_text and pa.types.is_dictionary(cells.type))
        if self.format.kind == "date" and not as_text:  # a type overrules what was expected
            self.format = replace(self.format, kind=None)
        if as_text:
            values = self._text(cells)
        elif self.format.kind == "text" or (self.format.kind == "label" and numeric):
            values = self._text(cells.cast(pa.string()))
        elif numeric or pa.types.is_timestamp(cells.type):
            values = self._plain(cells.to_numpy())
        else:
            column = cells.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
            if self.codes and column.dtype == "category":
                coded = column.cat.categories.intersection(self.codes)
                column = column.cat.remove_categories(coded)
            values = ColumnValues(column)
        self.began = True
        array = values.array
        if isinstance(array.dtype, pd.BooleanDtype) and not array.isna().any():
            array = array.to_numpy(dtype=bool)
        if self.codes and array.dtype.kind in "fiu":  # -999 is missing however it is written
            codes = [n.value(".") for n in map(parse_number, self.codes) if n]
            array = np.where(np.isin(array, [c for c in codes if c is not None]), np.nan, array)
        return ColumnValues(array, values.text, values.bad)

    def _plain(self, values: np.ndarray) -> ColumnValues:
        """Numbers or dates that Arrow has read."""
        if values.dtype.kind == "M":
            self.format = replace(self.format, kind="date")
        elif self.format.decimal == "," and (np.floor(values) < values).any():
            self.notes.add("Read the comma as a decimal mark in {}.")
        is_empty = np.isnan(values[:1]).all() and np.isnan(values).all()
        if self.format.unit is None and self.format.kind != "date" and not is_empty:
            self.format |= PLAIN
        return ColumnValues(values)

    def _text(self, column: pa.ChunkedArray) -> ColumnValues:
        kind, top = self.format.kind, column[:TRIED_FIRST].to_pylist()
        first = next((cell for cell in top if cell and cell not in self.missing), "")
        numeric = kind in (None, "number") and self.format.unit != "%" and is_number(first or "0")
        undecided = kind == "label" or not (kind or self.began)
        if numeric or kind == "date" or (undecided and dates.is_date(first)):
            plain = self._cast(column, pa.float64() if numeric else pa.timestamp("us"))
            if plain is not None:
                return self._plain(plain)
        text = self._coded(column)
        kind, codes = self._kind_of(text), text.codes
        cells = ["" if cell in self.missing else cell for cell in map(str.strip, text.cells)]
        if kind in ("text", "label"):
            return ColumnValues(Text(codes, self._labels(cells)), text)
        if kind == "date":
            values = self._dates(cells)
        elif kind == "boolean":
            values = pd.array([TRUTHS.get(cell.casefold()) for cell in cells], dtype="boolean")
        else:
            values = self._numbers(cells)
        gaps = np.array([is_gap(cell) for cell in cells], dtype=bool)
        for cell in {cell for cell in cells if cell and is_gap(cell)}:
            self.notes.add(f"Read '{cell}' as missing in {{}}.")
        bad = (pd.isna(values) & ~gaps)[codes]
        array = pd.Series(values[codes]) if kind == "boolean" else values[codes]
        return ColumnValues(array, text, bad if bad.any() else None)

    def _cast(self, column: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray | None:
        """The values at Arrow's speed, if it can read every cell."""
        mark, missing = self.format.decimal, pa.array(list(self.missing), pa.string())
        try:
            for text in (column[:TRIED_FIRST], column):
                text = text.cast(pa.string())
                text = pc.if_else(pc.is_in(text, missing), _NULL, text)
                if kind == pa.float64() and mark != ".":
                    text = pc.replace_substring(text, ".", "?")
                    text = pc.replace_substring(text, ",", ".") if mark == "," else text
                values = text.cast(kind)
        except pa.ArrowInvalid:
            return None
        return values.to_numpy()

    def _coded(self, column: pa.ChunkedArray) -> Text:
        whole = column.combine_chunks()
        is_coded = pa.types.is_dictionary(whole.type)  # perhaps with cells that no row has
        coded = (whole.indices if is_coded else whole).dictionary_encode("encode")
        distinct = whole.dictionary.take(coded.dictionary) if is_coded else coded.dictionary
        cells = distinct.to_numpy(zero_copy_only=False).tolist()
        cells = ["" if cell is None or cell in self.missing else cell for cell in cells]
        return Text(coded.indices.to_numpy(), cells)

    def _kind_of(self, text: Text) -> Any:
        if self.format.kind not in (None, "label"):
            return self.format.kind
        step, counts = 1 + len(text.cells) // JUDGED_CELLS, Counter[str]()
        for cell, n in zip(
            text.cells[::step], np.bincount(text.codes)[::step].tolist(), strict=True
        ):
            counts[cell.strip()] += n
        if counts.keys() <= self.missing:
            return self.format.kind
        counts = Counter({c: n for c, n in counts.items() if not (is_gap(c) or c in self.missing)})
        known = self.format | Format(decimal="." if self.typed else None)
        if self.format.kind is None:
            # Blocks already handed out had this column as numbers, all missing.
            kind: Any = "number" if self.began else _judge(counts, known)
        elif (kind := _judge(counts, known)) in ("number", "text"):
            kind = "label"
        self.format = replace(self.format, kind=kind)
        return kind

    def _labels(self, cells: list[str]) -> list[str]:
        """Without the differences that cannot be seen."""
        if not (joined := "".join(cells)).isascii() or "\0" in joined:
            cells = [unicodedata.normalize("NFC", cell).translate(_UNSEEN) for cell in cells]
        if self.format.kind == "label":  # as a frame's 3.0 is named
            cells = [cell[:-2] if _WHOLE.fullmatch(cell) else cell for cell in cells]
            return ["" if cell in self.missing else cell for cell in cells]
        return cells

    def _dates(self, cells: list[str]) -> np.ndarray:
        if order := self.format.date_order:
            return dates.parse_dates(cells, order)
        readings = {order: dates.parse_dates(cells, order) for order in ("dmy", "mdy")}
        (dmy, mdy), (a, b) = readings.values(), (np.isnat(x).sum() for x in readings.values())
        order = self.expected_order if a == b else "dmy" if a < b else "mdy"
        if order is None:
            return np.where(dmy == mdy, dmy, np.datetime64("NaT"))
        self.format |= Format(date_order=order)
        self.notes.add(f"Read the dates {dates.ORDERS[order]} in {{}}.")
        return readings[order] if order in readings else dates.parse_dates(cells, order)

    def _numbers(self, cells: list[str]) -> np.ndarray:
        numbers = [parse_number(cell) for cell in cells]
        units = Counter(n.unit for n in numbers if n and any(n.readings.values()))
        unit = max(units, key=lambda u: (u not in ("", "%"), units[u]), default=None)
        shown = decimal_mark([cells], self.separator)  # beside typed numbers, 1,2 may be a list
        mark = self.format.decimal or (None if self.typed and shown == "," else shown)
        self.format |= Format(unit=unit, decimal=mark)
        written = "".join(cell for cell, n in zip(cells, numbers, strict=True) if n)
        grouping = "." if mark == "," else ","
        for applies, sentence in [
            (mark == "," and "," in written, "Read the comma as a decimal mark in {}."),
            (grouping in written, f"Read '{grouping}' as grouping thousands in {{}}."),
            ("(" in written, "Read numbers in brackets as negative in {}."),
            (unit == "%", "Read percentages as fractions (5% is 0.05) in {}."),
            (unit not in (None, "", "%"), "Left out the currency sign in {}."),
        ]:
            if applies:
                self.notes.add(sentence)
        values = [n.value(mark) if n and not self._clashes(n) else None for n in numbers]
        return np.array(values, dtype=float)

    def _clashes(self, number: WrittenNumber) -> bool:
        """Whether its unit is not the column's. A currency is often written on some rows only."""
        units = {number.unit, self.format.unit}
        differ = len(units) > 1 and ("%" in units or "" not in units)
        return differ and any(number.readings.values())

    def fault(self, values: ColumnValues, rows: Any, in_file: bool = True) -> str | None:
        """The refusal for the first cell that does not suit the column, if there is one."""
        if values.text is None or values.bad is None:
            return None
        first, count = int(values.bad.argmax()), int(values.bad.sum())
        cell = values.text.cells[values.text.codes[first]].strip()
        others = f" (the first of {count:,} such cells)" if count > 1 else ""
        row, (problem, remedy) = row_name(rows[first]), self._complaint(cell)
        fault = f"Column '{self.name}' has {quoted(cell)} in row {row}{others}, {problem}."
        if not in_file:
            return (
                f"{fault} Correct the cell, or convert the column: to numbers, to dates, or if it "
                'is a factor, with .astype("category").'
            )
        fault += f" {remedy}. To take the column as labels, use {option('text', self.name)}."
        if first and (rows[first] > rows[first - 1] + 1 or first == len(rows) - 1):
            fault += f" If the table ends above it, use {option('last_row', int(rows[first - 1]))}."
        return fault

    def _complaint(self, cell: str) -> tuple[str, str]:
        """What is wrong with a cell, and what to do about it."""
        kind, unit, mark, order, _ = vars(self.format).values()
        if kind == "boolean":
            return "but its other cells are true or false", "Correct the cell"
        if kind == "date" and not order and not np.isnat(dates.parse_dates([cell], "mdy")[0]):
            problem = "and its dates do not show whether the day or the month comes first"
            return problem, f"Say which with {option('date_order', 'dmy')}, or with mdy"
        if kind == "date":
            return "which is not a date like the others", "Correct the cell"
        if not (number := parse_number(cell)):
            if _MEASURED.fullmatch(cell):
                return "a number with a unit", "Move the unit to the column's name"
            remedy = f"Correct it, or if it stands for no value, use {option('missing', cell[:40])}"
            return "which is not a number, though the column holds numbers", remedy
        if self._clashes(number):
            others = f"are in {unit}" if unit else "have no such sign"
            return f"but its other numbers {others}", "Write them all in the same unit"
        if mark is None:
            problem = "which could be " + " or ".join(f"{x:g}" for x in number.readings.values())
            return problem, f'Name the decimal mark with {option("decimal", ".")}, or with ","'
        remedy = f"Correct the cell, or use {option('decimal', next(iter(number.readings)))}"
        return f"but the decimal mark is taken to be '{mark}'", remedy


def _judge(counts: Counter[str], known: Format) -> Any:
    """The kind of a column with these cells. A few that are mistyped do not make it a factor."""

    def mostly(test: Callable[[str], object]) -> bool:
        """Half of the cells, or half of many different cells."""
        passed = [count for cell, count in counts.items() if test(cell)]
        return 2 * sum(passed) >= counts.total() > 0 or 2 * len(passed) >= max(len(counts), FEW)

    if mostly(is_number):
        return "text" if _are_labels(counts, known.decimal) else "number"
    units = Counter(found[1] for found in map(_MEASURED.fullmatch, counts) if found)
    if max(units.values(), default=0) > max(8, 0.8 * len(counts)):
        return "number"  # to be refused, and not fitted as a factor
    if mostly(lambda cell: cell.casefold() in TRUTHS):
        return "boolean"
    are_grades = len(counts) <= FEW and not known.date_order and all(map(_GRADE.fullmatch, counts))
    return "date" if not are_grades and mostly(dates.is_date) else "text"


def _are_labels(counts: Counter[str], mark: str | None) -> bool:
    """Whether the text among these numbers shows that they are labels, and is no slip."""
    odd = Counter({cell: count for cell, count in counts.items() if not cell.isdigit()})
    text, few = [cell for cell in odd if not is_number(cell)], len(counts) <= FEW
    if text and all(map(_SIGN.fullmatch, counts)):
        return True
    if mark == "." and odd.total() > 1 and all(map(_LIST.fullmatch, odd)):
        return few or 2 * odd.total() < counts.total()
    whole, recurring = len(text) == len(odd), [cell for cell in text if odd[cell] > 1]
    if few and text and counts.total() >= 4 * len(counts) and all(map(_WORD.fullmatch, text)):
        return whole or bool(recurring)
    codes = sum(odd[cell] for cell in text if _CODE.fullmatch(cell))
    are_classes = few and any(map(_CLASS.fullmatch, recurring))  # among many ages, 90+ is none
    return whole and (are_classes or codes > max(odd.total() / 3, 1))
