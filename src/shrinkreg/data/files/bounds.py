"""Where a table starts and ends among the text around it, and what its columns are called."""

import re
import statistics
from itertools import chain, islice, pairwise, repeat, takewhile, zip_longest

import numpy as np
import pyarrow as pa

from shrinkreg.data import limits
from shrinkreg.data.files.cells import Cells, Header, is_gap, quoted
from shrinkreg.data.files.names import clean_name
from shrinkreg.data.files.numbers import is_number, parse_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.errors import DataError, LimitError, counted, listing
from shrinkreg.notice import note

HEAD_ROWS = 100  # rows in which the header is looked for
FOOT_ROWS = 60  # rows at the end of a table in which footnotes are looked for
EDGE_COLUMNS = 50  # of a wide table, this many columns at each end are looked at

_WORDS = re.compile(r"[^\W\d]|```|\x1a")  # or a closing code fence, or DOS's end of file
_FOOTNOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?\d*:|[*#†‡]+ |©", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%$€£]|°.|[mckµn]?[mgls](/\w+|[23²³])?|kg|mL|units?|years?|days?|USD|EUR|ppm"
)


def find_header(head: list[list[str]], options: ReadOptions, separator: str | None) -> Header:
    """The header of the table that starts in `head`, below any title and above any units."""
    if max(map(len, head), default=0) > limits.FILE_COLUMNS:
        raise LimitError(
            f"The file has more than {limits.FILE_COLUMNS:,} columns, which is the limit."
        )
    top = _FirstRows(head[: options.last_row])
    row = top.header_row() if options.header is None else options.header - 1
    if row >= 0 and row not in top.filled:
        raise DataError(f"Row {row + 1} is empty, so it cannot be the header.")
    body = [i for i in top.filled if i > row]
    notes, rows = [], row + 1
    if min(top.filled) < row:
        text = f"Took row {rows} as the header, and skipped the text above it."
        notes.append(note("header_row", text, [rows]))
    while row >= 0 and len(body) > 1 and top.is_units(body[0]):
        rows = body.pop(0) + 1
        text = f"Skipped row {rows}, which holds units or labels rather than numbers."
        notes.append(note("units_row", text, [rows]))
    if row < 0:
        names = [f"x{j + 1}" for j in range(max(len(head[i]) for i in body))]
    else:
        # A name merged over two rows of a header is in the upper one.
        upper = head[row - 1] if len(top.filled.get(row - 1, ())) > 1 else []
        pairs = zip(head[row], chain(upper, repeat("")), strict=False)
        names = [clean_name(cell.strip() or above) for cell, above in pairs]
        if separator != "," and _has_row_names([head[i] for i in body], len(names)):
            names.insert(0, "")
    sample = list(zip_longest(*(edges(head[i]) for i in body), fillvalue=""))
    needed = max(top.numeric, default=0) + 1 + max(len(names) - 2 * EDGE_COLUMNS, 0)
    return Header(names, rows, min(needed, len(names)), sample, separator, tuple(notes))


def edges(row: list[str]) -> list[str]:
    return row if len(row) <= 2 * EDGE_COLUMNS else row[:EDGE_COLUMNS] + row[-EDGE_COLUMNS:]


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R writes a name before each row, and no cell above those names."""
    if not body or any(len(row) != width + 1 for row in body):
        return False
    return any(row[-1].strip() for row in body) and len({row[0] for row in body}) == len(body)


class _FirstRows:
    """The first rows, seen as words and numbers. Rows and columns count from 0."""

    def __init__(self, head: list[list[str]]) -> None:
        rows = ({j: c.strip() for j, c in enumerate(edges(row)) if c.strip()} for row in head)
        self.filled = {i: cells for i, cells in enumerate(rows) if cells}
        if not self.filled:
            raise DataError("The file is empty.")
        self.numbers = {
            i: {j for j, cell in cells.items() if is_number(cell)}
            for i, cells in self.filled.items()
        }
        wide = [cells for cells in self.filled.values() if len(cells) > 1] or [{0: ""}]
        usual = statistics.median_high(map(len, wide))
        last = statistics.median_high(max(cells) for cells in wide)
        # A title has few cells, and a line such as "Year, 2024" stops short of the last column.
        self.full = [
            i
            for i, cells in self.filled.items()
            if 2 * len(cells) > usual and (len(cells) > 2 or max(cells) >= last)
        ] or list(self.filled)
        lower = self.full[len(self.full) // 2 :]
        self.numeric = {
            j
            for j in set().union(*(self.numbers[i] for i in lower))
            if sum(j in self.numbers[i] for i in lower) >= sum(self._is_word(i, j) for i in lower)
        }

    def _is_word(self, i: int, j: int) -> bool:
        return j not in self.numbers[i] and not is_gap(self.filled[i].get(j, ""))

    def _words(self, i: int) -> set[str]:
        """What could be names, among the row's cells in the columns that hold numbers."""
        words = {self.filled[i][j] for j in self.numeric if self._is_word(i, j)}
        return {word for word in words if not re.fullmatch(r"#[A-Z].*[!?]|[<>\d].*\d\W*", word)}

    def is_units(self, i: int) -> bool:
        """Whether a row has words, and no figures, where numbers belong; or is (1), (2), (3)."""
        cells = list(self.filled[i].values())
        if self.numbers[i] & self.numeric or not self._words(i):
            return len(cells) > 2 and cells == [f"({j + 1})" for j in range(len(cells))]
        return all(map(_UNIT.fullmatch, cells)) or len(self._words(i)) > 1

    def header_row(self) -> int:
        """Of the rows above the first numbers, the one that names the most columns of numbers."""
        is_data = (i for i in self.full if self.numbers[i] & self.numeric and not self._words(i))
        first = next(is_data, None)
        if first is None:
            return self.full[0]
        if not (rows := [i for i in self.full if i < first and self._words(i)]):
            if len(self.filled.get(first - 1, ())) > 1:
                return first - 1
            if self._is_series(first):
                return first
            raise DataError(
                f"Row {first + 1} starts with {quoted(next(iter(self.filled[first].values())))} "
                f"and looks like data, with no column names above it. Use {option('header', 0)} to "
                f"call the columns x1, x2 and so on, or {option('header', first + 1)} if it holds "
                "the names."
            )
        scores = {i: self._score(i) for i in rows}
        best = [i for i in rows if scores[i] == max(scores.values())]
        if len(best) > 1:
            raise DataError(
                f"The column names could be in row {listing([i + 1 for i in best], last='or')}. "
                f"Say which with an option such as {option('header', best[0] + 1)}."
            )
        return best[0]

    def _is_series(self, i: int) -> bool:
        """Whether a row's numbers run in order, as years or wavelengths do when they are names."""
        cells = [self.filled[i][j] for j in sorted(self.numbers[i])]
        values = [min(number.readings.values()) for number in map(parse_number, cells) if number]
        in_order = {(a < b) - (a > b) for a, b in pairwise(values)} in ({1}, {-1})
        are_years = all(re.fullmatch(r"(18|19|20)\d\d", cell) for cell in cells)
        return are_years or (in_order and (len(cells) > 5 or all(map(str.isdigit, cells))))

    def _score(self, i: int) -> tuple[int, ...]:
        cells = self.filled[i].values()
        is_units = all(map(_UNIT.fullmatch, cells))
        return not is_units, len(self._words(i)), -len(self.numbers[i]), len(set(cells))


def table_cells(
    records: list[list[str]],
    first: int,
    header: Header,
    options: ReadOptions,
    last: bool,
    progress: float = 1.0,
) -> Cells:
    """Rows numbered from `first`, without empty ones, repeats of the header and footnotes."""
    numbered = enumerate(records[: options.last_row and options.last_row + 1 - first], first)
    rows = {number: row for number, row in numbered if any(map(str.strip, row))}
    width, start = len(header.names), header.names[0]
    repeats = [
        n
        for n, row in rows.items()
        if row[0].strip() == start and list(map(clean_name, row)) == header.names
    ]
    at_end = last or first + len(records) - 1 not in rows
    foot = takewhile(
        lambda n: _is_footnote(n, rows, header), islice(reversed(rows), FOOT_ROWS * at_end)
    )
    notes = []
    for code, what, numbers in [
        ("repeated_header", "a repeat of the header", repeats),
        ("footnotes", "text below the table", sorted(set(foot).difference(repeats))),
    ]:
        if numbers:
            text = f"Left out {'rows' if numbers[1:] else 'row'} {listing(numbers)} as {what}."
            notes.append(note(code, text, numbers))
            for number in numbers:
                del rows[number]
    for number, row in rows.items():
        if len(row) < header.needed or any(map(str.strip, row[width:])):
            raise _ragged(number, row, width)
        row += [""] * (width - len(row))
    columns = [
        pa.chunked_array([[row[j] for row in rows.values()]], "string") for j in range(width)
    ]
    return Cells(columns, np.fromiter(rows, int), progress, tuple(notes))


def _is_footnote(number: int, rows: dict[int, list[str]], header: Header) -> bool:
    row = rows[number]
    (place, first), *others = ((j, cell) for j, cell in enumerate(row) if cell.strip())
    if others:  # a remark that holds the separator spills into other cells
        spills = len(row) != len(header.names) or not any(map(is_number, row))
        return spills and bool(_FOOTNOTE.match(first))
    # A level that other rows have is a row whose other values are missing.
    is_level = sum(first in other[place : place + 1] for other in rows.values()) > 1
    is_text = _WORDS.search(first) and not (is_number(first.strip()) or is_gap(first) or is_level)
    return bool(is_text) and len(header.names) > 1


def _ragged(number: int, row: list[str], width: int) -> DataError:
    """A row may stop before its last remarks. Any other length may have shifted its cells."""
    advice = (
        f"Put quotes around a cell that holds the separator, or use {option('separator', ';')}"
        if len(row) > width
        else f"Give a missing value an empty cell, or end with {option('last_row', number - 1)}"
    )
    return DataError(
        f"Row {number}, which starts with {quoted(row[0])}, has {counted(len(row), 'cell')} where "
        f"the header has {width}. {advice}."
    )
