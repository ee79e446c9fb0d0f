"""What a report is written from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from shrinkreg.analysis.comparison import Comparison, compare
from shrinkreg.analysis.diagnosis import Diagnosis, diagnose
from shrinkreg.errors import ShrinkregError
from shrinkreg.model.result import Fit
from shrinkreg.notice import Notice
from shrinkreg.render.summaries.fit import estimates

T = TypeVar("T")


@dataclass(frozen=True)
class Analyses:
    """An analysis that was refused is the reason why, and the rest of the report goes on."""

    fit: Fit
    table: pd.DataFrame
    diagnosis: Diagnosis | str
    comparison: Comparison | str

    @property
    def notices(self) -> list[Notice]:
        """What the fit and its diagnosis found, without the notes on reading the data."""
        found = [notice for notice in self.fit.notices if notice not in self.fit.design.notices]
        if not isinstance(self.diagnosis, str):
            found += [self.diagnosis.verdict, *self.diagnosis.findings]
        return found

    @staticmethod
    def of(fit: Fit, intervals: dict[str, Any]) -> Analyses:
        table = estimates(fit, **intervals)
        return Analyses(fit, table, _tried(diagnose, fit), _tried(compare, fit))


def _tried(analyse: Callable[[Fit], T], fit: Fit) -> T | str:
    try:
        result = analyse(fit)
        _ = result.headline  # type: ignore[attr-defined]  # results are lazy: this does the work
    except ShrinkregError as error:
        return str(error)
    return result
