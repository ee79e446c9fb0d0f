"""Columns of codes with labels, as SPSS, Stata and SAS save them: factors, or else numbers."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.columns import DataColumn, as_column, level_name, natural_order
from shrinkreg.data.files.options import option
from shrinkreg.data.files.table import Codebook, Format
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError, listing
from shrinkreg.notice import Notice, note, warning


def labels_of(frame: Frame, name: str) -> dict[str, str]:
    """Each code's label. Most columns have none."""
    book = frame.formats.get(name, Format()).book
    return book.labels if book else {}


def make_factors(frame: Frame, numbers: Collection[str], factors: Collection[str]) -> None:
    """Put labels in place of codes: in `factors`, and wherever every value has one."""
    for name in [name for name in frame.formats if labels_of(frame, name) and name not in numbers]:
        if name in factors or frame[name].labelled or is_factor(frame, name):
            codes, found = _coded(frame[name])
            frame[name] = _factor(name, codes, found, labels_of(frame, name))
            frame.formats[name] = replace(frame.formats[name], kind="text")


def is_factor(frame: Frame, name: str) -> bool:
    """Whether a column of codes is one, unless the formula says otherwise."""
    labels = labels_of(frame, name)
    if not labels or (frame.table and frame.table.options.labelled == "numbers"):
        return False
    found = _coded(frame[name])[1]
    return bool(found) and all(code in labels for code in found)


def notices(frame: Frame, names: Iterable[str], response: object) -> Iterator[Notice]:
    """How these columns' labels were taken, and where they suggest that this is wrong."""
    names = [name for name in names if labels_of(frame, name)] if frame.formats else []
    if factors := [name for name in names if frame[name].labelled]:
        yield note(
            "value_labels",
            f"Read {listing(factors)} by the labels of their values. To use a column's codes as "
            f"numbers, write it inside I(); for all, use {option('labelled', 'numbers')}.",
        )
    for name in (name for name in names if frame[name].kind == "number" or name == response):
        values, labels = frame[name].values[:], labels_of(frame, name)
        if name in factors:  # the order of a response's levels counts, as a number's size does
            code_of = {label: _number(code) for code, label in labels.items()}
            by_level = [code_of.get(level, np.nan) for level in frame[name].levels]
            values = np.append(by_level, np.nan)[values]
        distinct = np.unique(values[np.isfinite(values)])
        codes = np.array(list(map(level_name, distinct.tolist())))
        has_label = np.isin(codes, list(labels))
        if odd := codes[has_label & _apart(distinct, np.sort(values))].tolist():
            shown = ", ".join(f"{code} ('{labels[code]}')" for code in odd[:5])
            yield warning(
                "missing_code",
                f"Column '{name}' has {shown}, apart from its other values. If that stands for "
                f"no value, use {option('missing', labels[odd[0]])}.",
            )
        elif 0.7 < has_label.sum() / max(len(codes), 1) < 1:
            yield warning(
                "value_labels",
                f"Column '{name}' has no label for {listing(codes[~has_label].tolist())}, so its "
                "codes were read as numbers. If it is a factor, write it inside C().",
            )


def _apart(distinct: Array, ordered: Array) -> Array:
    """Which values lie beyond a wide step on either side of the median, or alone below 0."""
    if len(distinct) < 3:
        return np.zeros(len(distinct), bool)
    steps = np.diff(distinct)
    runs = np.r_[0, np.cumsum(steps > max(1.5 * np.median(steps), 0.08 * steps.sum()))]
    middle = np.searchsorted(distinct, ordered[np.isfinite(ordered).sum() // 2])
    negative = (distinct < 0) & (3 * (distinct < 0).sum() < len(distinct))
    return ((runs != runs[min(middle, len(runs) - 1)]) & (distinct != 0)) | negative


def conform(frame: Frame, name: str, like: Format, own: Codebook | None) -> None:
    """Take later rows, given as codes or as labels, as those that were read `like` this."""
    book, column = like.book or Codebook(), frame[name]
    if like.kind == "number" and not column.labelled:
        frame[name] = column._replace(values=book.without_missing(column.values[:]))
        return
    codes, found = _coded(column)
    if column.labelled and not own:
        found = _as_codes(name, found, book.labels, column.kind == "category")
    values = np.array(list(map(_number, found)))
    kept = book.without_missing(values)
    codes = np.where(np.append(np.isnan(kept) & ~np.isnan(values), False)[codes], -1, codes)
    if like.kind != "number":
        frame[name] = _factor(name, codes, found, (book | own).labels)
    elif not np.isnan(values).any():  # or else the text is refused, as any is among numbers
        frame[name] = DataColumn(np.append(kept, np.nan)[codes])


def _as_codes(name: str, cells: list[str], labels: dict[str, str], declared: bool) -> list[str]:
    """Text is all codes or all labels, which matters where the labels are numbers too."""
    code_of = {label: code for code, label in labels.items()}
    plain = [cell if np.isnan(x := _number(cell)) else level_name(x) for cell in cells]
    as_codes = [cell if cell in labels else code for cell, code in zip(cells, plain, strict=True)]
    as_labels = [code_of.get(cell, code) for cell, code in zip(cells, as_codes, strict=True)]
    fits = [sum(code in labels for code in reading) for reading in (as_codes, as_labels)]
    if declared or fits[1] > fits[0] or as_codes == as_labels:
        return as_labels
    if all(cell in code_of for cell in cells):
        raise DataError(
            f"Column '{name}' has {listing(cells)}, which could be the fit's codes or their "
            "labels. Give a frame, with codes as numbers or with labels as categories."
        )
    return as_codes


def _coded(column: DataColumn) -> tuple[Array, list[str]]:
    """Each row's place among the column's values, or -1, and those values as text."""
    codes, found = column.coded(slice(None))
    kept = found if column.labelled else [value for value in found if value != "nan"]  # the last
    return np.where(column.missing(), -1, codes), list(kept)


def _factor(name: str, codes: Array, found: list[str], labels: dict[str, str]) -> DataColumn:
    """With every level that the labels declare, in the order of the codes."""
    import pandas as pd

    order = sorted({*labels, *found}, key=natural_order)
    levels = pd.Index(dict.fromkeys(labels.get(code, code) for code in order).keys())
    places = levels.get_indexer([labels.get(code, code) for code in found])
    factor = pd.Categorical.from_codes(np.append(places, -1)[codes], levels, ordered=True)
    return as_column(name, pd.Series(factor))


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return np.nan
