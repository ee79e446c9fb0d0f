"""What a base is shown of a response that another base was given, and what it makes of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from shrinkreg.core.arrays import Array


class TwoValued(NamedTuple):
    """A column of the table, in the model or not."""

    name: str
    second: Array  # for each row, whether it has the second of the two
    values: tuple[str, str]


class Evidence(NamedTuple):
    """Rows are repeated by their counts. The functions take a pass or a fit, so ask them last."""

    response: str
    y: Array
    measured: bool  # the base in use takes it for a quantity, with additive errors
    graded: bool  # its values stand for ordered labels
    chance_of_zero: Callable[[], Array | None]  # by the base in use, if that is for plain counts
    two_valued: Callable[[], Iterator[TwoValued]]
    aic: Callable[[str | None], float]  # of a base, or the one in use; infinite if it has none


class Likeness(NamedTuple):
    """Why a base would suit the response."""

    kind: str  # as in "The response looks like proportions"
    text: str
    advice: str  # a sentence, with {} for the base
    sure: bool = False  # it deserves a flag even where the errors show no fault
    status: tuple[str, str] | None = None  # for Surv(): a column, and its value at an event
