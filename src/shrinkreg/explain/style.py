"""The choices that every table for a paper offers, checked."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from shrinkreg import checks
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.explain.wording import significant

Names = str | Sequence[str] | None

MOST_OWN = 3
LONGEST_CAPTION = 1000
WIDTHS = (200, 800)  # points: from a narrow column to a page on its side


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    """A table or a figure.

    Attributes:
        caption: plain text.
        label: for cross-references in LaTeX.
        math: by name, the mathematics that is shown in its place.
        width: in points.
    """

    caption: str | None = None
    label: str | None = None
    math: Mapping[str, str] | None = None
    width: float | None = None

    def __post_init__(self) -> None:
        caption, label = self.caption, self.label
        if not (
            caption is None or (isinstance(caption, str) and 0 < len(caption) <= LONGEST_CAPTION)
        ):
            raise SpecificationError(
                f"caption must be text of 1 to {LONGEST_CAPTION:,} characters, not "
                f"{checks.brief(caption)}."
            )
        if not (
            label is None or (isinstance(label, str) and re.fullmatch(r"[\w:.-]+", label, re.A))
        ):
            raise SpecificationError(
                "label must be letters, digits and : . _ -, as in 'tab:mse', not "
                f"{checks.brief(label)}."
            )
        if self.width is not None:
            must_be = " of points, from {} to {}".format(*WIDTHS)
            checks.number("width", self.width, must_be, lambda v: WIDTHS[0] <= v <= WIDTHS[1])


@dataclass(frozen=True, kw_only=True)
class TableStyle(Exhibit):
    """A table.

    Attributes:
        digits, decimals: significant digits (4), or else digits after the point.
        focus: the estimators that are repeated beside their rivals if the table is divided.
    """

    digits: int | None = None
    decimals: int | None = None
    focus: Names = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.digits is not None and self.decimals is not None:
            raise SpecificationError("Give digits or decimals, not both.")
        if self.digits is not None:
            checks.count("digits", self.digits, 1, 17)
        if self.decimals is not None:
            checks.count("decimals", self.decimals, 0, 12)

    @staticmethod
    def own_focus(own: Iterable[str]) -> list[str]:
        """The default: the estimators whose filter is the user's own, unless they are many."""
        labels = list(dict.fromkeys(own))
        return labels if len(labels) <= MOST_OWN else []

    def shown(self, value: float, digits: int | None = None) -> str:
        """A value too large or small for the decimals keeps its leading digits, and is never 0."""
        if self.decimals is None or isinstance(value, Integral) or not math.isfinite(value):
            return significant(value, digits or self.digits or 4)
        if abs(value) >= 1e6:
            mantissa, _, power = f"{value:.2e}".partition("e")
            return f"{mantissa}e{int(power)}"
        if value and not round(value, self.decimals):
            return significant(value, 2)
        return f"{value:z{',' if abs(value) >= 1e4 else ''}.{self.decimals}f}"


def names_among(option: str, given: Any, kind: str, choices: Iterable[str]) -> list[str]:
    """An option that takes a name or several, as a list."""
    names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    known = list(choices)
    for i, name in enumerate(names):
        if not isinstance(name, str) or name not in known:
            raise SpecificationError(f"In {option}: " + unknown(kind, name, known))
        if name in names[:i]:
            raise SpecificationError(f"In {option}: '{name}' is given twice.")
    return names
