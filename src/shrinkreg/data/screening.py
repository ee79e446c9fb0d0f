"""What should not enter a model unnoticed: the labels and dates that '.' would bring in.

Frames and files are screened alike. The values decide; a name only bears out what they suggest.
"""

import re
from collections.abc import Iterator

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import limits
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, note, warning

# Each is matched to a column's name as lower-case words, so "PlotID" and "plot_id" are "plot id".
# Words such as lipid, paid and steroid do not end in an "id".
IDENTIFIER = r"(.* )?\w*(?<![aou])(?<!ac|ip|ol|um|gr|ov|al|br)(?<!\b[bk])id|id .*|zip ?(code)?"
NUMBERING = (
    r"|unnamed \d+|row ?names?|seqn|u?uid|.* (#|no|nr)|(id|seq|obs|pat) ?(no|nr|num|number)|"
    r"(sample|subject|patient|participant|respondent|record|case|serial|customer|account|invoice|"
    r"student|employee|row|phone) ?(no|nr|num|number)?"
)
COUNTER = r"#|no|nr|s ?no?|index|idx|key|obs|observation|run"
DATE = r"(.* )?(date|timestamp)|date .*|dob|datum"
TIME = r"(.* )?(t|time|trend|yr|age|(day|week|month|quarter|year|period|hour)s?)( .*)?"
REMARK = r"(remark|comment|note)s?"
_WORD, _HUMP = re.compile(r"#|[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")

FEWEST_ROWS = 5  # in fewer, values that all differ show nothing
FIRST_ROWS = 1000  # of a long column, these show whether the rest need be looked at


def screen(frame: Frame, names: list[str], whole: bool) -> tuple[set[str], tuple[Notice, ...]]:
    """The columns to leave out, and notices. The frame is `whole`, or only a first block."""
    frame.require_unique(names)
    notices = {
        name: notice
        for name in (_suspects(frame, names) if frame.length else ())
        if (notice := _about(frame, name, whole))
    }
    left_out = {name for name, notice in notices.items() if notice.code == "column_left_out"}
    alone = len(names) - len(left_out) == 1  # as in a table of frequencies: it is the predictor
    return left_out, tuple(n for n in notices.values() if not (alone and n.code == "row_counter"))


def _suspects(frame: Frame, names: list[str]) -> Iterator[str]:
    """A quick sifting, for wide tables: a column that starts with a fraction is a measurement."""
    for name in names:
        if not frame.plain(name):
            yield name
        elif frame.named:
            place = frame.position[name]
            top = frame.runs[place].item(0) if frame.matrix is None else frame.matrix.item(0, place)
            if not top % 1 > 0:
                yield name


def _left_out(name: str, reason: str, use: str = "") -> Notice:
    text = f"Column '{name}' was left out: {reason}. To use it{use}, name it in the formula."
    return warning("column_left_out", text)


def _about(frame: Frame, name: str, whole: bool) -> Notice | None:
    if frame.table is not None and name in frame.table.row_labels:
        return note("column_left_out", f"Column '{name}' was left out: it is the table's index.")
    frame.interpret(name)
    column = frame[name]
    kind = frame.formats[name].kind if name in frame.formats else None
    if "date" in (kind, column.kind):
        return _left_out(name, "it holds dates or times", " as a trend, in days")
    values = column.values[:]
    if column.labelled:
        if kind == "number" and _is_named(name, IDENTIFIER, NUMBERING):  # such as 14, 15, 15A
            return _left_out(name, "its name and its cells suggest that it labels rows")
        if kind in ("number", "boolean"):
            return None  # it has a mistyped cell, for which it will be refused
        return _about_text(name, values, column.levels)
    if np.isnan(values[:1]).all() and np.isnan(values).all():
        if whole:
            return note("column_left_out", f"Column '{name}' was left out: it is empty.")
        raise DataError(
            f"Column '{name}' is empty in the first {frame.length:,} rows. "
            "Leave it out of the formula, or name it there to use the rows that have it."
        )
    return _about_numbers(name, values, whole) if column.kind == "number" and frame.named else None


def _is_named(name: str, *patterns: str) -> bool:
    words = " ".join(_WORD.findall(_HUMP.sub(" ", name).lower())) or name.strip()
    return bool(re.fullmatch("|".join(patterns), words))


def _about_text(name: str, codes: Array, levels: tuple[str, ...]) -> Notice | None:
    """As a factor, text with fewer than two rows to a level would use up most of the rows."""
    uses = np.bincount(np.add(codes, 1, dtype=np.intp))[1:]  # a gap's code is -1
    count, distinct = int(uses.sum()), np.count_nonzero(uses)
    if 2 * count <= len(codes) and (distinct == count > 2 or _is_named(name, REMARK)):
        reason = f"it has text in only {count:,} of {len(codes):,} rows"
        return _left_out(name, reason, " (filled down, if those head groups of rows)")
    if distinct == count > 2 and not any(re.match(r"\W*\d", level) for level in levels[:100]):
        text = f"Column '{name}' was left out: its text is different in every row."
        return note("column_left_out", text)  # no guess, since it would fit any response exactly
    if distinct == count > 2 or distinct > min(max(count / 2, FEWEST_ROWS), limits.LEVELS):
        reason = f"it has {distinct:,} different labels in {count:,} rows"
        return _left_out(name, reason, " as a factor")
    return None


def _about_numbers(name: str, values: Array, whole: bool) -> Notice | None:
    top = values[:FIRST_ROWS]
    top = top[np.isfinite(top)].astype(float)
    if len(top) < FEWEST_ROWS or (top != np.floor(top)).any():
        return None
    counted = ((top > 30e3) & (top < 50e3)) | ((top > 1e9) & (top < 2e9))  # Excel's, or Unix's
    if _spell_dates(top) or (counted.all() and _is_named(name, DATE)):
        return _left_out(name, f"it holds dates, written as numbers such as {top[0]:.0f}")
    if len(_distinct(top)) > 0.9 * len(top):
        present = values[np.isfinite(values)]
        distinct = _distinct(present)
        if len(distinct) > 0.9 * len(present) and not (distinct % 1).any():
            counts = np.median(np.diff(distinct)) == 1
            if _is_named(name, IDENTIFIER, NUMBERING) or (counts and _is_named(name, COUNTER)):
                return _left_out(name, "its name and its whole numbers suggest that it labels rows")
            if counts and len(distinct) > 10:
                return _about_counter(name, int(distinct[0]), int(distinct[-1]), top)
    if _is_named(name, IDENTIFIER) and not (whole and top.max() <= 1):
        text = (
            f"Column '{name}' may hold identifiers, and is fitted as a number. If it names groups, "
            "put it inside C() in the formula, or subtract it there. If it is a number, name it."
        )
        return warning("identifier", text)
    return None


def _spell_dates(numbers: Array) -> bool:
    """Whether all are like 20240131."""
    if not 19e6 < numbers.min() <= numbers.max() < 21e6:
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month > 0) & (month < 13) & (day > 0) & (day < 32)).all())


def _distinct(values: Array) -> Array:
    """As `np.unique`, which hashes whole numbers, at twenty times the cost of sorting them."""
    ordered = np.sort(values)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]


def _about_counter(name: str, low: int, high: int, top: Array) -> Notice | None:
    """Whole numbers that follow one another: times, heights, or only the rows' numbers."""
    if _is_named(name, TIME) or 1500 < low < high < 2200:
        return None
    if low > 10_000:
        return _left_out(name, f"it numbers the rows, from {low} to {high}")
    # A numbering starts at 0, 1, 101 or the like, or is long. In no order, it is harmless.
    if (low % 100 > 1 and high - low < 100) or abs(np.sign(np.diff(top)).mean()) < 0.8:
        return None
    text = (
        f"Column '{name}' counts from {low} to {high}, and is fitted as a predictor. If it only "
        "labels the rows, subtract it in the formula. If it is a measurement, name it there."
    )
    return warning("row_counter", text)
