"""Where a table starts and ends among the text around it, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, filterfalse, pairwise, repeat, takewhile, zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa

from shrinkreg.data import limits
from shrinkreg.data.files.cells import Cells, Header, is_gap, quoted, rows_named
from shrinkreg.data.files.names import clean_name
from shrinkreg.data.files.numbers import are_bare_numbers, is_number, parse_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.errors import DataError, LimitError, counted
from shrinkreg.notice import note, warning

HEAD_ROWS = 100  # rows in which the header is looked for
EDGE_COLUMNS = 50  # of a wide table, this many columns at each end are looked at

_BAD_NUMBER = re.compile(r"#[A-Z].*[!?]|[<>\d].*\d\W*|\++")  # #DIV/0!, <0.5, 1..5 or +
_WORDS = re.compile(r"[^\W\d]|```|\x1a")  # or a closing code fence, or DOS's end of file
_FOOTNOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?\d*:|[*#†‡]+ |©", re.IGNORECASE)


def find_header(head: list[list[str]], options: ReadOptions, separator: str | None) -> Header:
    """The header of the table that starts in `head`, below any title and above any units."""
    if max(map(len, head), default=0) > limits.FILE_COLUMNS:
        raise LimitError(
            f"The file has more than {limits.FILE_COLUMNS:,} columns, which is the limit."
        )
    if separator == " ":  # numpy.savetxt writes "# x y"
        head = [row[1:] if row[:1] == ["#"] else row for row in head]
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
        notes.append((warning if options.new_rows else note)("units_row", text, [rows]))
    if row < 0:
        names = [f"x{j + 1}" for j in range(max(len(head[i]) for i in body))]
    else:
        # A name merged over two rows of a header is in the upper one.
        upper = head[row - 1] if top.filled.get(row - 1, 0) > 1 else []
        pairs = zip(head[row], chain(upper, repeat("")), strict=False)
        names = [clean_name(cell.strip() or above) for cell, above in pairs]
        if separator != "," and _has_row_names([head[i] for i in body], len(names)):
            names.insert(0, "")
    sample = list(zip_longest(*(top.rows[i] for i in body), fillvalue=""))
    # Spaces cannot show which cell is missing, so between them a row needs every one.
    needed = len(names) if separator == " " else max(top.numeric, default=0) + 1
    needed += max(len(names) - 2 * EDGE_COLUMNS, 0)
    return Header(names, rows, min(needed, len(names)), sample, separator, tuple(notes))


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R writes a name before each row, and no cell above those names."""
    if not body or any(len(row) != width + 1 for row in body):
        return False
    return any(row[-1].strip() for row in body) and len({row[0] for row in body}) == len(body)


class _FirstRows:
    """The first rows, seen as words and numbers. Rows and columns count from 0."""

    def __init__(self, head: list[list[str]]) -> None:
        edges = (row[:EDGE_COLUMNS] + row[EDGE_COLUMNS:][-EDGE_COLUMNS:] for row in head)
        self.rows = rows = [list(map(str.strip, row)) for row in edges]
        for row in rows:
            while row and not row[-1]:
                row.pop()
        self.filled = filled = {i: len(row) - row.count("") for i, row in enumerate(rows) if row}
        if not filled:
            raise DataError("The file is empty.")
        wide = [i for i in filled if filled[i] > 1]
        usual = median_high([filled[i] for i in wide] or [1])
        width = median_high([len(rows[i]) for i in wide] or [1])
        # A title has few cells, and a line such as "Year, 2024" stops short of the last column.
        full = (i for i in filled if filled[i] > 2 or len(rows[i]) >= width)
        self.full = [i for i in full if 2 * filled[i] > usual] or list(filled)
        lower = (rows[i] for i in self.full[len(self.full) // 2 :])
        columns = enumerate(zip_longest(*lower, fillvalue=""))
        self.numeric = [j for j, cells in columns if _mostly_numbers(cells)]

    def _among_numbers(self, i: int) -> list[str]:
        """The row's cells in the columns that hold numbers."""
        return [self.rows[i][j] for j in self.numeric if j < len(self.rows[i])]

    def _has_figures(self, i: int) -> bool:
        return any(map(is_number, self._among_numbers(i)))

    def _words(self, i: int) -> set[str]:
        """What could be names, where numbers belong."""
        cells = filterfalse(is_number, self._among_numbers(i))
        return {cell for cell in cells if not (is_gap(cell) or _BAD_NUMBER.fullmatch(cell))}

    def is_units(self, i: int) -> bool:
        """Whether a row has words, and no figures, where numbers belong; or is (1), (2), (3)."""
        cells = list(filter(None, self.rows[i]))
        if self._has_figures(i) or not self._words(i):
            return len(cells) > 2 and cells == [f"({j + 1})" for j in range(len(cells))]
        return len(self._words(i)) > 1 or not self.rows[i][0]

    def header_row(self) -> int:
        """Above the first numbers, the first row that names the most columns of numbers."""
        words = {}
        for first in self.full:
            if count := len(self._words(first)):
                words[first] = count
            elif self._has_figures(first):
                break
        else:
            return self.full[0]
        if best := [i for i in words if words[i] == max(words.values())]:
            return min(best, key=lambda i: sum(map(is_number, self.rows[i])))
        if self.filled.get(first - 1, 0) > 1:
            return first - 1
        if _is_series(list(filter(is_number, self.rows[first]))):
            return first
        raise DataError(
            f"Row {first + 1} starts with {quoted(next(filter(None, self.rows[first])))} and "
            f"looks like data, with no column names above it. Use {option('header', 0)} to call "
            f"the columns x1, x2 and so on, or {option('header', first + 1)} if it holds the names."
        )


def _mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether half of those that are not gaps are numbers."""
    if are_bare_numbers(cells):
        return any(cells)
    numbers = values = 0
    for cell, count in Counter(cells).items():
        numbers += count * is_number(cell)
        values += count * (not is_gap(cell))
    return 2 * numbers >= values and numbers > 0


def _is_series(cells: list[str]) -> bool:
    """Whether numbers run in order, as years or wavelengths do when they are names."""
    values = [min(number.readings.values()) for number in map(parse_number, cells) if number]
    in_order = {(a < b) - (a > b) for a, b in pairwise(values)} in ({1}, {-1})
    are_years = all(re.fullmatch(r"(18|19|20)\d\d", cell) for cell in cells)
    return are_years or (in_order and (len(cells) > 5 or all(map(str.isdigit, cells))))


def table_cells(
    records: list[list[str]], first: int, header: Header, options: ReadOptions, last: bool
) -> Cells:
    """Rows numbered from `first`, without empty ones, repeats of the header and footnotes."""
    given = dict(enumerate(records[: options.last_row and options.last_row + 1 - first], first))
    rows = {number: row for number, row in given.items() if any(map(str.strip, row))}
    width, notes, is_new = len(header.names), [], options.new_rows
    tell = warning if is_new else note

    def leave_out(code: str, what: str, numbers: list[int]) -> None:
        if numbers:
            notes.append(tell(code, f"Left out {rows_named(numbers)} as {what}.", numbers))
        for number in numbers:
            del rows[number], given[number]

    at_end = last or first + len(records) - 1 not in rows
    alike = (n for n, row in rows.items() if row[0].strip() == header.names[0])
    repeats = [n for n in alike if list(map(clean_name, rows[n])) == header.names]
    leave_out("repeated_header", "a repeat of the header", repeats)
    named = is_new and not _mostly_numbers([row[0].strip() for row in rows.values()])
    foot = [*takewhile(lambda n: at_end and _is_footnote(rows[n], header, named), reversed(rows))]
    leave_out("footnotes", "text below the table", foot[::-1])
    if is_new:  # as in pandas, a line of empty cells is a row, and a blank line is not
        end = max(rows if foot else given, default=0)  # the space above a footnote goes with it
        lines = (n for n, row in given.items() if n in rows or len(row) >= min(width, 2))
        rows = {n: rows.get(n, [""] * width) for n in lines if n <= end}
    for number, row in rows.items():
        if len(row) < header.needed or any(map(str.strip, row[width:])):
            raise _ragged(number, row, header)
        row += [""] * (width - len(row))
    columns = [pa.chunked_array([[r[j] for r in rows.values()]], "string") for j in range(width)]
    return Cells(columns, np.fromiter(rows, int), notices=tuple(notes))


def _is_footnote(row: list[str], header: Header, named: bool) -> bool:
    """Marked text, or text alone at the left edge, unless it may be all of a `named` new row."""
    (place, first), *others = ((j, cell) for j, cell in enumerate(row) if cell.strip())
    if (width := len(header.names)) == 1 or not _WORDS.search("".join(row)):
        return False
    if _FOOTNOTE.match(first + " " * (header.separator == " ")):  # it may spill into other cells
        return len(row) != width or not any(map(is_number, row))
    is_row = others or any(header.names[:place]) or (named and len(row) >= width)
    return not (is_row or is_number(first.strip()) or is_gap(first))


def _ragged(number: int, row: list[str], header: Header) -> DataError:
    """A row may stop before its last remarks. Any other length may have shifted its cells."""
    advice = f"Give a missing value an empty cell, or end with {option('last_row', number - 1)}"
    if len(row) > len(header.names):
        advice = f"Put quotes around a cell with the separator, or use {option('separator', ';')}"
    elif header.separator == " ":
        advice = "Keep only names in the header, in quotes if they hold spaces. Write NA in any gap"
    return DataError(
        f"Row {number}, which starts with {quoted(row[0])}, has {counted(len(row), 'cell')} where "
        f"the header has {len(header.names)}. {advice}."
    )
