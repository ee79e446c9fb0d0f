"""The names of columns: as a file writes them, and as a user types them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from shrinkreg.errors import DataError, listing, unknown

T = TypeVar("T")


def folded(name: object) -> str:
    """Without case, padding or variant forms of letters, for comparing names."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column called `name`, or else the only one that differs from it in case or padding."""
    columns = list(columns)
    if name in columns:
        return name
    matches = [column for column in columns if folded(column) == folded(name)]
    if len(matches) > 1:
        raise DataError(f"'{name}' could be {listing(matches, last='or')}. Give the exact name.")
    if not matches:
        raise DataError(unknown("column", name, map(str, columns)))
    return matches[0]


def for_columns(given: Mapping[str, T], columns: Iterable[str]) -> dict[str, T]:
    """The entries that name one of the columns, under that column's own name."""
    columns = list(columns) if given else []
    exact = set(columns)
    loose = {folded(name): value for name, value in given.items() if name not in exact}
    found = {name: loose[folded(name)] for name in columns if loose and folded(name) in loose}
    return found | {name: value for name, value in given.items() if name in exact}


def clean_name(cell: str) -> str:
    """A column's name on one line. Those that pandas and R make up for a blank are blank again."""
    name = re.sub(r"\s*[\r\n\u00a0]\s*", " ", unicodedata.normalize("NFC", cell)).strip()
    return "" if re.fullmatch(r"Unnamed: 0|\.\.\.1", name) else name


def unique_names(given: list[str]) -> tuple[list[str], dict[str, str]]:
    """A different name for each column, and why those without one of their own cannot be used."""
    places = defaultdict(list)
    for j, name in enumerate(given):
        places[name].append(j + 1)
    names, faults = [], {}
    for place, name in enumerate(given, 1):
        unique = name
        if not name or place != places[name][0]:
            unique = f"{name} (column {place})".lstrip()
            while unique in places:
                unique += "'"
        names.append(unique)
        if not name:
            faults[unique] = (
                f"Column {place} has values but no name. Name it, or list the predictors that you "
                "want in a formula."
            )
        elif len(places[name]) > 1:
            faults[unique] = (
                f"Columns {listing(places[name])} have the same name, '{name}'. Rename one of them."
            )
    return names, faults
