"""How much room a table takes in Computer Modern, and its division into parts that fit a page.

Widths are in ems and err on the wide side.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from shrinkreg.mathematics import Formula, Mixed
from shrinkreg.render.document.latex.escaping import escape
from shrinkreg.render.document.symbols import EXPONENT
from shrinkreg.render.document.table import TextCell, TextColumn, spans

GAP = 0.9  # between columns
NARROWEST = 6.5  # no label is wrapped to less than this
BOLD = 1.16  # times as wide
_WIDTHS = {
    **dict.fromkeys("il.,:;!'|[]", 0.28),
    **dict.fromkeys(" fj-", 0.34),
    **dict.fromkeys("rst()I", 0.4),
    **dict.fromkeys("0123456789acegoz_/$*–†", 0.5),
    **dict.fromkeys("bdhknpquvxyJSρσβ", 0.6),
    **dict.fromkeys("MWm%#∞—…", 1.03),
}
_PIECE = re.compile(r"[^ _(,=:/-]*[ _(,=:/-]*")  # a line may end after any of these


def width_of(text: str) -> float:
    if isinstance(text, Mixed):
        return sum(p.width if isinstance(p, Formula) else width_of(p) for p in text.parts)
    return sum(map(_character_width, text))


@lru_cache(maxsize=4096)
def _character_width(character: str) -> float:
    if character in _WIDTHS or unicodedata.combining(character):
        return _WIDTHS.get(character, 0)
    if character.isascii():
        return 0.8
    if "U+" in escape(character):  # written as its code
        return 5.5
    return 0.9 * len(unicodedata.normalize("NFKC", character))


def wrapped(text: str, width: float) -> list[str]:
    """Lines no wider than this, but for mathematics, which stays whole."""
    if width_of(text) <= width + 1e-9:
        return [text]
    lines: list[list[str | Formula]] = [[]]
    used = 0.0
    for piece in _pieces(text, width):
        size = width_of(Mixed(piece))
        if lines[-1] and used + size > width:
            lines.append([])
            used = 0
        lines[-1].append(piece)
        used += size
    return [_line(parts) for parts in lines]


def _pieces(text: str, width: float) -> Iterator[str | Formula]:
    for part in Mixed(text).parts:
        if isinstance(part, Formula):
            yield part
            continue
        for piece in filter(None, _PIECE.findall(part)):
            yield from [piece] if width_of(piece) <= width else piece


def _line(parts: list[str | Formula]) -> str:
    line = Mixed(*parts)
    return line if any(isinstance(part, Formula) for part in parts) else line.strip()


def _figure_width(cell: TextCell) -> float:
    text = EXPONENT.sub(r"+10\1", cell.text).replace("-", "+")  # as wide as × and a minus
    return width_of(text) * (BOLD if cell.marked else 1)


class Ruler:
    """Measures the columns of one table for a line of this many ems."""

    def __init__(self, line: float) -> None:
        self.line = line
        self._measured: dict[int, tuple[float, float]] = {}  # by id: panels share their columns

    def range_of(self, column: TextColumn) -> tuple[float, float]:
        """Its width with its words wrapped as far as still reads well, and with none wrapped."""
        if id(column) not in self._measured:
            figures = max((_figure_width(c) for c in column.cells if c.numeric), default=0)
            words = {(c.text, c.marked) for c in column.cells if not c.numeric}
            words.add((column.label, False))
            widest = least = figures
            for text, marked in words:
                scale = BOLD if marked else 1
                size = width_of(text)
                room = max(NARROWEST, figures, min(size / 3, self.line / 4))
                widest = max(widest, scale * size)
                least = max(least, scale * max(map(width_of, wrapped(text, room))))
            self._measured[id(column)] = least, widest
        return self._measured[id(column)]

    def overflows(self, columns: list[TextColumn]) -> bool:
        return total(self._under_groups(columns, 0)) > self.line

    def widths(self, columns: list[TextColumn]) -> list[float]:
        """What the line has to spare goes first to the columns that it saves from wrapping."""
        widths, wanted = self._under_groups(columns, 0), self._under_groups(columns, 1)
        for j in sorted(range(len(columns)), key=lambda j: wanted[j] - widths[j]):
            widths[j] += max(0, min(wanted[j] - widths[j], self.line - total(widths)))
        return widths

    def _under_groups(self, columns: list[TextColumn], end: int) -> list[float]:
        """One end of each range, widened where a group's heading needs more."""
        widths, start = [self.range_of(column)[end] for column in columns], 0
        for group, count in spans(columns):
            has = total(widths[start : start + count])
            lines = [group] if end else wrapped(group, max(has, NARROWEST))
            widths[start] += max(0, max(map(width_of, lines)) - has)
            start += count
        return widths


def total(widths: list[float]) -> float:
    return sum(widths) + GAP * (len(widths) - 1)


def block_starts(columns: list[TextColumn]) -> list[list[int]]:
    """For each label but the innermost, the rows after the first at which it changes."""
    outer = [column for column in columns if column.stub][:-1]
    return [[i for i, cell in enumerate(column.cells) if i and cell.text] for column in outer]


def pages(heights: list[float], starts: list[list[int]], room: float) -> Iterator[range]:
    """Runs of rows that each fit in `room`, about equal, and that part no block that could fit."""
    blocks = [range(len(heights))]
    for cuts in [*map(set, starts), set(range(len(heights)))]:
        edges = [
            i
            for block in blocks
            for i in (block if sum(heights[block.start : block.stop]) > room else block[:1])
            if i == block.start or i in cuts
        ]
        blocks = [range(*ends) for ends in pairwise([*edges, len(heights)])]
    share = sum(heights) / math.ceil(sum(heights) / room)
    first, used = 0, 0.0
    for block in blocks:
        height = sum(heights[block.start : block.stop])
        if used and (used + height > room or used >= share):
            yield range(first, block.start)
            first, used = block.start, 0
        used += height
    yield range(first, len(heights))
