"""SPSS, Stata and SAS files. Labelled values are read as their codes, beside a codebook."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from shrinkreg.data import limits
from shrinkreg.data.columns import level_name
from shrinkreg.data.files.cells import Cells, Header
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import Codebook, Format
from shrinkreg.errors import DataError, listing
from shrinkreg.notice import note

READERS: dict[str, tuple[str, Any]] = {
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".por": ("SPSS", pyreadstat.read_por),
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS", pyreadstat.read_xport),
}
DAY = 86_400
# Only its display format shows that a number is a time. The library knows few of Stata's, and
# wraps durations at 24 hours. Each has its unit in seconds, and its origin if it is a date.
CLOCKS: dict[str, list[tuple[str, float, str | None]]] = {
    "SPSS": [
        (r"[AEJS]?DATE|DATETIME|YMDHMS|(Q|MO|WK)YR", 1, "1582-10-14"),
        (r"[DM]?TIME", 1, None),
    ],
    "Stata": [(r"%-?t[cC].*", 0.001, "1960-01-01"), (r"%-?t?d.*", DAY, "1960-01-01")],
    "SAS": [
        (r"DATETIME|(DATE|MDY)AMPM|DTDATE|NLDATM|(E|B|IS)8601D[TNZ]", 1, "1960-01-01"),
        (
            r"(NL)?DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|JULIAN|"
            r"(WEEK|WORD)DAT[EX]|(E|B|IS)8601DA",
            DAY,
            "1960-01-01",
        ),
        (r"TIME(AMPM)?|TOD|HHMM|MMSS|(E|B|IS)8601TM", 1, None),
    ],
}


class Statistical:
    """A file of one of those programs, which is loaded whole."""

    def __init__(self, path: Path, options: ReadOptions, wanted: list[str] | None) -> None:
        self.path, self.options, suffix = path, options, path.suffix.lower()
        self.program, read = READERS[suffix]
        if suffix == ".por":
            options.refuse("a portable file", "encoding")
        declared = {"user_missing": True} if read is pyreadstat.read_sav else {}
        _, about = self._call(read, path, metadataonly=True, **declared)
        names = about.column_names
        chosen = names if wanted is None else [find_column(name, names) for name in wanted]
        _require_whole(path, about)
        limits.check_file_values((about.number_rows or 0) * len(chosen))
        most = limits.LOADABLE // max(len(chosen), 1) + 1  # some formats do not state their rows
        data, found = self._call(
            read, path, usecols=chosen, row_limit=most, disable_datetime_conversion=True
        )
        limits.check_file_values(data.size)
        labels = self._catalogue(found) if self.program == "SAS" else found.variable_value_labels
        self.columns, books = [], {}
        for name in data.columns:
            book = _codebook(labels.get(name, {}), about.missing_ranges.get(name, []), options)
            if found.readstat_variable_types[name] == "string":
                column = pa.array(data[name], pa.string(), from_pandas=True)
            else:
                values = book.without_missing(data[name].to_numpy(float))
                column = self._timed(values, found.original_variable_types[name] or "")
            if (book.labels or book.missing) and not pa.types.is_temporal(column.type):
                books[name] = book
            self.columns.append(pa.chunked_array([column]))
        spans = [n for n, c in zip(data, self.columns, strict=True) if pa.types.is_duration(c.type)]
        text = f"Read durations and times of day as numbers of days in {listing(spans)}."
        notices = (note("cell_format", text),) if spans else ()
        self.header = Header(list(data), separator=",", notices=notices, typed=True, books=books)
        self.rows = np.arange(1, len(data) + 1)

    def blocks(self, formats: Sequence[Format]) -> Iterator[Cells]:
        yield Cells(self.columns, self.rows)

    def _call(self, read: Any, path: Path, **how: Any) -> Any:
        if self.options.encoding:
            how["encoding"] = codecs.lookup(self.options.encoding).name  # as iconv spells it
        try:
            return read(path, **how)
        except MemoryError:
            raise
        except Exception as error:  # the library's have no common class, and not all are public
            advice = "It may be cut short, or not be what its name says."
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                advice = f"Name the encoding of its text, as in {option('encoding', 'cp1252')}."
            raise DataError(
                f"'{path}' cannot be read as a file of {self.program} ({error}). {advice}"
            ) from None

    def _catalogue(self, about: Any) -> dict[str, dict[Any, str]]:
        """SAS keeps labels in another file, under the names of the columns' formats."""
        beside = {file.name.lower(): file for file in self.path.parent.glob("*.[sS][aA][sS]7*")}
        for stem in (self.path.stem.lower(), "formats"):
            if file := beside.get(f"{stem}.sas7bcat"):
                _, catalogue = self._call(pyreadstat.read_sas7bcat, file)
                sets = {_bare(name): labels for name, labels in catalogue.value_labels.items()}
                formats = about.original_variable_types.items()
                return {name: sets.get(_bare(shown or ""), {}) for name, shown in formats}
        return {}

    def _timed(self, values: np.ndarray, shown: str) -> pa.Array:
        for pattern, unit, origin in CLOCKS[self.program]:
            # Beyond 100,000 years they are no times, whatever their format.
            if re.fullmatch(pattern, _bare(shown)) and not (abs(values) > 3e12 / unit).any():
                spans = np.round(values * (unit * 1e6)).astype("timedelta64[us]")
                return pa.array(spans + np.datetime64(origin) if origin else spans)
        return pa.array(values, from_pandas=True)


def _bare(shown: str) -> str:
    """A display format without its width."""
    return shown.rstrip("0123456789.")


def _codebook(labels: dict[Any, str], ranges: list[dict], options: ReadOptions) -> Codebook:
    """A label can be named as a missing value. Codes that share a label are kept apart."""
    labels = {code: text.strip() for code, text in labels.items() if text.strip() and code == code}
    ends = [(r["lo"], r["hi"]) for r in ranges]
    ends += [(code, code) for code, text in labels.items() if text in options.missing]
    missing = np.nan_to_num([pair for pair in ends if not isinstance(pair[0], str)])  # as for JSON
    uses = Counter(labels.values())
    names = {
        level_name(code): f"{text} ({level_name(code)})"
        if uses[text] > 1 and text not in options.missing
        else text
        for code, text in labels.items()
    }
    return Codebook(names, missing.tolist())


def _require_whole(path: Path, about: Any) -> None:
    """The library reads as many rows as these formats have left, and as many of Stata's labels."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    with path.open("rb") as file:
        top = file.read(1 << 23 if suffix == ".xpt" else 20)
        file.seek(max(size - 80, 0))
        end = file.read()
    if suffix == ".xpt":  # lines of 80 bytes, of which the last is filled with blanks
        start = re.search(rb"HEADER RECORD\*{7}OBS", top)
        width = sum(about.variable_storage_width.values())
        spare = (size - start.start() - 80) % width if start and width else 0
        cut = bool(size % 80 or spare >= 80 or end[80 - spare :].strip())
    elif top.startswith(b"<stata_dta>"):
        cut = b"</stata_dta>" not in end
    else:
        cut = suffix == ".por" and not end.rstrip(b"\r\n\x1a ").endswith(b"Z")
    if cut:
        raise DataError(f"'{path}' is cut short. Copy or save it again.")
