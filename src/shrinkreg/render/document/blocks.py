"""The parts of a document. A plain string is a paragraph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from shrinkreg.explain.wording import number
from shrinkreg.render.document.table import Table


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2  # 1 is the document's title


@dataclass(frozen=True)
class Notes:
    """A bulleted list. Warnings come first, and stand out."""

    items: Sequence[str]
    title: str = "Notes"
    warnings: Sequence[str] = ()
    for_author: bool = False  # and not for a paper's readers, so LaTeX has them as comments

    def entries(self) -> list[tuple[str, bool]]:
        """Each sentence once, and whether it is a warning."""
        sentences = dict.fromkeys([*self.warnings, *self.items])
        return [(sentence, sentence in self.warnings) for sentence in sentences]

    def reworded(self, change: Callable[[str], str]) -> Notes:
        items, warnings = ([*map(change, texts)] for texts in (self.items, self.warnings))
        return replace(self, items=items, warnings=warnings)


@dataclass(frozen=True)
class Facts:
    """A few labelled figures, set side by side."""

    values: Mapping[str, Any]

    def entries(self) -> list[tuple[str, str]]:
        return [
            (label, str(number(value, 4) if isinstance(value, Real) else value))  # type: ignore[arg-type]
            for label, value in self.values.items()
        ]


@dataclass(frozen=True)
class Code:
    """A command, which is never wrapped."""

    text: str


Block = str | Heading | Table | Facts | Notes | Code
