"""Numbers as people write them: 1,234.5 or 1.234,5, ($12), 5 %."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shrinkreg.core.arrays import Array
from shrinkreg.data.files.cells import Mask, cast_or_none, distinct, is_gap
from shrinkreg.data.files.options import option

_COMMA_NOTE = "Read the comma as a decimal mark in {}."
_ASCII = str.maketrans(
    "０１２３４５６７８９．，＋－％（）−–‒’\u00a0\u202f\u2009", "0123456789.,+-%()---'   "
)
_SYMBOL = r"(%|(?:US|[RACS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₦₪₱฿]|USD|EUR|GBP|JPY|CHF|INR|Rs\.?|kr\.?|zł)"
_PLAIN = re.compile(r"-?([0-9]+|(0|[0-9]{4,})\.[0-9]+|[0-9]+\.([0-9]{1,2}|[0-9]{4,}))")
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_ACCOUNTING_ZERO = re.compile(rf"{_SYMBOL} *-|- +{_SYMBOL}")
_WRITTEN = re.compile(
    rf"([-+( ]*){_SYMBOL}?([-+( ]*)([.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)"
    rf"(?:[eE]([-+]?[0-9]+))?([-) ]*){_SYMBOL}?([-) ]*)"
)
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{other}' ])[0-9]{{3}}(?:\2[0-9]{{3}})*{lakhs})"
        rf"(?:[{mark}]([0-9]*))?"
    )
    for mark, other, lakhs in [(".", ",", r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}

# Arrow knows only the decimal point, so a point that means anything else is made unreadable.
_FOR_ARROW = {",": bytes.maketrans(b",.", b".,"), None: bytes.maketrans(b".", b",")}


class WrittenNumber(NamedTuple):
    """A cell that is a number."""

    readings: dict[str, float]  # its value under each decimal mark with which it makes sense
    symbol: str = ""  # a currency or a percent sign

    @property
    def ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def parse_number(cell: str) -> WrittenNumber | None:
    """What a cell without padding says, if it is a number."""
    if _PLAIN.fullmatch(cell):
        return WrittenNumber(dict.fromkeys("." if "." in cell else ".,", float(cell)))
    cell = cell.translate(_ASCII)
    if _INFINITE.fullmatch(cell):
        return WrittenNumber(dict.fromkeys(".,", -np.inf if cell[0] == "-" else np.inf))
    if _ACCOUNTING_ZERO.fullmatch(cell):
        return WrittenNumber(dict.fromkeys(".,", 0.0))
    if len(cell) > 60 or not (written := _WRITTEN.fullmatch(cell)):
        return None
    opening, before, inner, digits, exponent, closing, after, last = written.groups("")
    sign = (opening + inner + closing + last).replace(" ", "")
    if sign not in ("", "+", "-", "()") or (before and after):
        return None
    # Moving the point in the text, rather than dividing, rounds only once.
    power = int(exponent or 0) - (2 if "%" in (before, after) else 0)
    readings = {}
    for mark, pattern in _DIGITS.items():
        if parts := pattern.fullmatch(digits):
            whole = parts[1] if parts[1].isdigit() else re.sub(r"\D", "", parts[1])
            size = float(f"{whole}.{parts[3] or 0}e{power}")
            readings[mark] = -size if sign in ("-", "()") else size
    return WrittenNumber(readings, before or after) if readings else None


def _votes(numbers: Iterable[WrittenNumber | None]) -> Counter[str]:
    """How many of the numbers make sense with only the one decimal mark or the other."""
    return Counter(next(iter(n.readings)) for n in numbers if n and len(n.readings) == 1)


def decimal_mark(sample: Iterable[str], separator: str | None) -> str | None:
    """The decimal mark that a sample of a file's cells agrees on, if any."""
    numbers = {cell: parse_number(cell) for cell in sample if "." in cell or "," in cell}
    marks = set(_votes(numbers.values()))
    # Those who group thousands with points do not separate cells with commas.
    if separator == "," and any(n and "," not in cell for cell, n in numbers.items()):
        marks.add(".")
    # Semicolons hint at decimal commas: enough to doubt that 1,234 is over a thousand.
    if separator == ";" and marks and any(n and "." not in cell for cell, n in numbers.items()):
        marks.add(",")
    return marks.pop() if len(marks) == 1 else None


def _translated(text: pa.ChunkedArray, table: bytes) -> pa.ChunkedArray:
    """`bytes.translate` on every cell at once."""
    chunks = []
    for chunk in text.chunks:
        valid, offsets, data = chunk.buffers()
        buffers = [valid, offsets, pa.py_buffer(bytes(data or b"").translate(table))]
        chunks.append(pa.Array.from_buffers(text.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, text.type)


class Numbers:
    """Reads one column as numbers, in the same way from block to block."""

    def __init__(self, mark: str | None, mark_is_given: bool) -> None:
        self.mark = mark
        self.settled = mark_is_given
        self.symbol: str | None = None
        self.notes: set[str] = set()

    def plain(self, text: pa.ChunkedArray) -> Array | None:
        """The values at Arrow's speed, if every cell is digits and a decimal mark."""
        if self.symbol == "%":
            return None
        pointed = text if self.mark == "." else _translated(text, _FOR_ARROW[self.mark])
        if (values := cast_or_none(pointed, pa.float64())) is None:
            return None
        if self.mark == "," and _COMMA_NOTE not in self.notes and not pointed.equals(text):
            self.notes.add(_COMMA_NOTE)
        if text.null_count < len(text):
            self.settled, self.symbol = self.mark is not None, self.symbol or ""
        return values

    def read(self, text: pa.ChunkedArray) -> tuple[Array, Mask]:
        """The values, and where a cell holds something else."""
        if (values := self.plain(text)) is not None:
            return values, np.zeros(len(text), dtype=bool)
        cells, codes = distinct(text)
        numbers = [parse_number(cell) for cell in cells]
        self._settle([n for n in numbers if n])
        values = np.array([*map(self._value, numbers), np.nan])
        gaps = [is_gap(cell) for cell in cells]
        self._note(cells, numbers, gaps)
        return values[codes], (np.isnan(values) & ~np.array([*gaps, True]))[codes]

    def _settle(self, numbers: list[WrittenNumber]) -> None:
        """Take the column's symbol and decimal mark from its first numbers that show them."""
        if self.symbol is None and numbers:
            symbols = Counter(n.symbol for n in numbers if any(n.readings.values()))
            self.symbol = max(symbols, key=symbols.__getitem__, default=None)
        if not self.settled and (counts := _votes(numbers)):
            [(mark, votes)] = counts.most_common(1)
            # One slip of the finger must not make thousands of all the other decimals.
            if not any(n.ambiguous for n in numbers) or (self.mark is None and votes > 1):
                self.mark = mark
        self.settled = self.mark is not None

    def _value(self, found: WrittenNumber | None) -> float:
        if found is None or self._clashes(found):
            return np.nan
        if self.mark is None and found.ambiguous:
            return np.nan
        return found.readings.get(self.mark or next(iter(found.readings)), np.nan)

    def _clashes(self, found: WrittenNumber) -> bool:
        """Whether its unit is not the column's. A currency is often written on some rows only."""
        if found.symbol == self.symbol or not any(found.readings.values()):
            return False
        if "%" in (found.symbol, self.symbol):
            return True
        self.symbol = self.symbol or found.symbol
        return found.symbol not in ("", self.symbol)

    def _note(
        self, cells: list[str], numbers: list[WrittenNumber | None], gaps: list[bool]
    ) -> None:
        written = "".join(cell for cell, n in zip(cells, numbers, strict=True) if n)
        grouping = {".": ",", ",": "."}.get(self.mark or "", "")
        for cell in (cell for cell, gap in zip(cells, gaps, strict=True) if gap):
            self.notes.add(f"Read '{cell}' as missing in {{}}.")
        for applies, note in [
            (self.mark == "," and "," in written, _COMMA_NOTE),
            (grouping and grouping in written, f"Read '{grouping}' as grouping thousands in {{}}."),
            ("(" in written, "Read numbers in brackets as negative in {}."),
            (self.symbol == "%", "Read percentages as fractions (5% is 0.05) in {}."),
            (self.symbol not in (None, "", "%"), "Left out the currency sign in {}."),
        ]:
            if applies:
                self.notes.add(note)

    def complaint(self, cell: str) -> str:
        """What is wrong with a cell that `read` marked."""
        found = parse_number(cell)
        if found is None:
            return (
                "which is not a number, though the column holds numbers. Correct the cell, or use "
                f"{option('missing', cell[:40])} if it stands for a missing value."
            )
        if self._clashes(found):
            others = f"are in {self.symbol}" if self.symbol else "have no such sign"
            return f"but its other numbers {others}. Write them all in the same unit."
        if self.mark is None:
            return (
                f"which could be {found.readings['.']:g} or {found.readings[',']:g}. Name the "
                f"decimal mark with {option('decimal', '.')} or {option('decimal', ',')}."
            )
        return (
            f"but the decimal mark is taken to be '{self.mark}'. Correct the cell, or use "
            f"{option('decimal', next(iter(found.readings)))}."
        )
