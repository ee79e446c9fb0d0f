"""What a result has to tell its user, in a form that code can ask about without reading English."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from shrinkreg.notation import Prose

Level = Literal["warning", "note"]


@dataclass(frozen=True)
class Notice:
    """One thing that the user of a result should know.

    These codes tell what was done to the data:

    - Rows left out: `missing_values`; `zero_weight`; `lagged_rows`, whose lags reach no earlier
      row; and `totals`.
    - Rows of a file that are not data: `header_row`, `units_row`, `repeated_header` and
      `footnotes`.
    - How it was read: `sheet`, `hidden_rows`, `cell_format`, `value_labels`, `dates_in_days`,
      `response_coding`, and `column_left_out` for one that `.` skipped.
    - Likely mistakes: `similar_levels`, which differ only in case, spacing or leading zeros;
      `mixed_levels`, which are numbers but for a few words; `missing_code`, such as -999;
      `row_counter` and `identifier`, for a predictor that only numbers rows or groups; and
      `weights_or_counts`, for weights that look like frequencies.

    Attributes:
        code: what it is about, such as "collinearity". Unlike the text, it is safe to test for.
        level: "warning" if the result should not be used without reading it, and else "note".
        text: whole sentences.
        rows: the labels of the rows that the text names.
        remedy: the options of `sr.fit` that the text advises, such as {"base": "negbin"}.

    Examples:
        >>> fit = sr.fit("employed ~ .", sr.datasets.load("longley"), "none")
        >>> [(notice.code, notice.level) for notice in fit.notices]
        [('collinearity', 'note')]
    """

    code: str
    level: Level
    text: str
    rows: tuple[object, ...] = ()
    remedy: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", Prose(self.text))

    def __str__(self) -> str:
        return str(self.text)


class Noticed(ABC):
    """Gives the texts of a result's `notices`."""

    @property
    @abstractmethod
    def notices(self) -> list[Notice]: ...

    @property
    def notes(self) -> list[str]:
        """The text of all the notices."""
        return [notice.text for notice in self.notices]

    @property
    def warnings(self) -> list[str]:
        """The text of those that the result should not be used without."""
        return texts(self.notices, "warning")


def warning(code: str, text: str, rows: Iterable[object] = (), **remedy: str) -> Notice:
    return Notice(code, "warning", text, tuple(rows), remedy)


def note(code: str, text: str, rows: Iterable[object] = (), **remedy: str) -> Notice:
    return Notice(code, "note", text, tuple(rows), remedy)


def texts(notices: Iterable[Notice], level: Level) -> list[str]:
    return [notice.text for notice in notices if notice.level == level]
