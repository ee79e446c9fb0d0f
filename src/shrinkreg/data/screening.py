"""The columns that '.' should not bring into a model unnoticed: labels, dates and remarks."""

import math
import re

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, note

# Each is matched to a column's name as lower-case words, so "PlotID" and "plot_id" are "plot id".
IDENTIFIER = r"|unnamed \d+|index level \d+|(.* )?id|id .*|zip|(zip|post|postal) ?code|phone|sku"
UNIT = r"(sample|subject|patient|participant|respondent|record|case|serial)( (no|nr|num|number|#))?"
COUNTER = r"(.* )?(#|no|nr|num|number|index|idx)|s ?no?|obs|observation|row|rownames|run"
DATE = r"(.* )?(date|datetime|timestamp|datum|fecha|dob)( .*)?"
REMARK = r"(remark|comment|note)s?"
TIME = r"(.* )?(t|time|trend|(day|week|month|quarter|year|period|hour)s?)( .*)?"
_SUSPECT_NAME = re.compile("|".join([IDENTIFIER, UNIT, COUNTER, DATE]))
_WORD, _HUMP = re.compile(r"#|[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")

ADVICE = "Name it in the formula to use it"


def screen(frame: Frame, names: list[str], whole: bool) -> tuple[set[str], tuple[Notice, ...]]:
    """The columns to leave out, and notes. The frame is `whole`, or only a first block."""
    frame.require_usable([name for name in names if not frame.has_dates(name)])
    names = [name for name in names if not frame.plain(name) or _may_be_a_label(frame, name)]
    left_out, notes = set(), []
    for name in names:
        if reason := _reason_to_leave_out(frame, name, whole):
            left_out.add(name)
            notes.append(note("column_left_out", f"Column '{name}' was left out: {reason}."))
        elif _counts_rows(frame, name):
            text = (
                f"Column '{name}' counts the rows, and is fitted as a predictor. "
                "If it only labels them, subtract it in the formula."
            )
            notes.append(note("row_counter", text))
    return left_out, tuple(notes)


def _may_be_a_label(frame: Frame, name: str) -> bool:
    """A quick sifting, for wide tables: by a column's name and its first number."""
    if not (frame.named and frame.length):
        return False
    place = frame.position[name]
    first = frame.runs[place].item(0) if frame.matrix is None else frame.matrix.item(0, place)
    return first in (0, 1) or math.isnan(first) or bool(_SUSPECT_NAME.fullmatch(_words(name)))


def _words(name: str) -> str:
    """A name of symbols alone, such as %, is kept as it is."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", name).lower())) or name.strip()


def _reason_to_leave_out(frame: Frame, name: str, whole: bool) -> str | None:
    column, words = frame[name], _words(name)
    if column.kind == "date":
        return f"it holds dates or times. {ADVICE} as a trend, in days"
    if column.labelled:
        if re.fullmatch(REMARK, words):
            return f"it holds remarks. {ADVICE}"
        return _about_text(column.values[:])
    if any(map(math.isnan, column.values[:1])) and column.missing().all():
        if whole:
            return "it is empty"
        raise DataError(
            f"Column '{name}' is empty in the first {frame.length:,} rows. "
            "Leave it out of the formula, or name it there to use the rows that have it."
        )
    if column.kind == "number" and frame.length and _SUSPECT_NAME.fullmatch(words):
        ordered = np.sort(column.values[:][~column.missing()]).astype(float)
        if not whole and re.fullmatch(IDENTIFIER, words) and _few_whole_numbers(ordered):
            raise DataError(
                f"The first {frame.length:,} rows do not show whether column '{name}' holds "
                f"identifiers. {ADVICE}, or subtract it there."
            )
        return _about_numbers(words, ordered)
    return None


def _about_text(codes: Array) -> str | None:
    present = codes[codes >= 0]
    distinct = np.count_nonzero(np.bincount(present))
    if len(present) < 3 or distinct <= 0.9 * len(present):
        return None
    if 2 * len(present) <= len(codes):
        return (
            f"it has text in only {len(present):,} of {len(codes):,} rows. "
            "If those head groups of rows, fill them down"
        )
    return f"its text is different in {'nearly ' if distinct < len(present) else ''}every row"


def _few_whole_numbers(ordered: Array) -> bool:
    return bool(np.count_nonzero(np.diff(ordered)) < 2 and (ordered == np.round(ordered)).all())


def _about_numbers(words: str, ordered: Array) -> str | None:
    if re.fullmatch(DATE, words) and ordered[0] > 10_000:  # 20240131, or a count of days or seconds
        return f"it holds dates, written as numbers. {ADVICE}"
    if not (np.isfinite(ordered).all() and (ordered == np.round(ordered)).all()):
        return None
    steps = np.diff(ordered)
    if np.count_nonzero(steps) < 2:
        return None
    if not steps.all():
        repeats = words and re.fullmatch(IDENTIFIER, words)
        return f"it holds identifiers. {ADVICE}, inside C() for groups" if repeats else None
    counter = re.fullmatch(COUNTER, words) and np.median(steps) == 1
    if counter or re.fullmatch(f"{IDENTIFIER}|{UNIT}", words):
        return f"it numbers the rows. {ADVICE}"
    return None


def _counts_rows(frame: Frame, name: str) -> bool:
    """Whether it runs 1, 2, 3, ... or 0, 1, 2, ... under a name that does not suggest time."""
    column = frame[name]
    if column.kind != "number" or frame.length < 10 or not frame.named:
        return False
    if column.values[:3].tolist() not in ([0, 1, 2], [1, 2, 3]) or re.fullmatch(TIME, _words(name)):
        return False
    return bool((np.diff(column.values[:]) == 1).all())
