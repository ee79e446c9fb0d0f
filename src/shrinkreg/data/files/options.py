"""What the user can say about a file, to settle what its contents leave open."""

from __future__ import annotations

import codecs
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from shrinkreg.errors import SpecificationError, listing, unknown

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "totals": ("drop", "keep"),
    "labelled": ("factors", "numbers"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The keys of `ReadDict`, checked. Whatever is None is worked out from the file."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    last_row: int | None = None
    date_order: str | None = None
    totals: str | None = None
    labelled: str | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    new_rows: ClassVar[bool] = False  # whether the rows are to be predicted, and not fitted

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            self._check(name, getattr(self, name) in (None, *choices), listing(choices, last="or"))
        for name in ("header", "last_row"):
            row = getattr(self, name)
            self._check(name, row is None or (type(row) is int and row >= 0), "a row's number")
        self._check("sheet", isinstance(self.sheet, str | int | None), "a name or a position")
        self._check("encoding", _is_encoding(self.encoding), "one such as 'utf-8' or 'cp1252'")
        if self.separator is not None:
            mark = SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            usable = len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
            self._check("separator", usable, "one character, 'tab' or 'space'")
            object.__setattr__(self, "separator", mark)
        for name in ("missing", "text"):
            given = getattr(self, name) or ()
            words = given if isinstance(given, list | tuple | set) else [given]
            object.__setattr__(self, name, tuple(map(str, words)))

    def _check(self, name: str, valid: bool, expected: str) -> None:
        if not valid:
            raise SpecificationError(
                f"The reading option {name} cannot be {getattr(self, name)!r}. Give {expected}."
            )

    @classmethod
    def of(cls, given: ReadOptions | Mapping[str, Any] | None) -> ReadOptions:
        """Options from a dict of them. A value of None stands for the default."""
        if isinstance(given, ReadOptions | None):
            return given or DEFAULTS
        if not isinstance(given, Mapping):
            raise SpecificationError('Give the reading options as a dict: read={"decimal": ","}.')
        names = [field.name for field in fields(cls)]
        for name in given:
            if name not in names:
                raise SpecificationError(unknown("reading option", name, names))
        return cls(**{name: value for name, value in given.items() if value is not None})

    def refuse(self, what: str, *names: str) -> None:
        """Refuse these options, or any if none is named, as having no meaning for `what`."""
        for name, default in vars(DEFAULTS).items():
            if getattr(self, name) != default and (name in names or not names):
                raise SpecificationError(f"The reading option {name} does not apply to {what}.")


def _is_encoding(name: str | None) -> bool:
    try:
        codec = codecs.lookup("utf-8" if name is None else name)
        "".encode(codec.name)  # refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        return False
    return True


DEFAULTS = ReadOptions()  # shared, as checking them again would slow a small fit


def option(name: str, value: str | int) -> str:
    """An option as it is typed on the command line and in Python, for a message."""
    typed = json.dumps(value, ensure_ascii=False)
    word = str(value) if str(value).replace("-", "").isalnum() else typed
    return f'--{name.replace("_", "-")} {word} (in Python, read={{"{name}": {typed}}})'
