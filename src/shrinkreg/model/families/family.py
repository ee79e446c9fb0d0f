"""What the fits of one kind of base mean to a user. Each family overrides what differs."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.bases import Base
    from shrinkreg.data import Design
    from shrinkreg.model.result import Fit


class BaseInference(NamedTuple):
    """Intervals and p-values (1 + p,) for the base's coefficients; NaN where it has none."""

    lower: Array
    upper: Array
    p: Array
    method: str  # such as "profile likelihood"


class Family:
    def check(self, design: Design, base: Base) -> None:
        """Refuse a response that does not suit the base, naming the base that does."""

    def adapt(self, design: Design, base: Base) -> Base:
        """The base with any settings that follow from the data."""
        return base

    def cause(self, fit: Fit, status: Status) -> str | None:
        """Why the base failed, with the columns to blame and the way out."""
        return None

    def warnings(self, fit: Fit) -> list[str]:
        """What must be said with every fit, and so has to be cheap to find."""
        return []

    def notes(self, fit: Fit) -> list[str]:
        """What the user should also be told; found only when the notes are read."""
        return []

    def statistics(self, fit: Fit) -> dict[str, float]:
        """The figures that this model's users look for in a summary, by label."""
        return {}

    def tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        """Further tables for the summary, by title: odds ratios, down-weighted rows."""
        return {}

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        """At the shrunk estimate, with the number of parameters besides the coefficients."""
        return None

    def inference(self, fit: Fit, level: float) -> BaseInference | None:
        """The base's own intervals, where Wald's are not good enough."""
        return None
