"""The collinearity of a model's predictors, by name, for its tables and sentences."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from shrinkreg.analysis.diagnosis.dependencies import (
    Combination,
    Dependency,
    Group,
    find_groups,
    well_determined,
)
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.data import Design
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF

Severity = Literal["none", "moderate", "strong", "exact", "wide"]


@dataclass(frozen=True)
class Collinearity:
    design: Design
    columns: VaryingColumns
    sigma: float  # the scale of the base's standard errors; NaN where it has none

    @property
    def n(self) -> int:
        return int(self.columns.factor.count)

    @cached_property
    def names(self) -> list[str]:
        """Of the columns that vary."""
        every = self.design.names
        return [every[j] for j in self.columns.kept]

    def names_at(self, positions: Iterable[int]) -> list[str]:
        return [self.names[j] for j in positions]

    @property
    def severity(self) -> Severity:
        if self.columns.wide:
            return "wide"
        largest = self.columns.vif.max(initial=1)
        if np.isinf(largest):
            return "exact"
        if largest >= HIGH_VIF:
            return "strong"
        return "moderate" if largest >= MODERATE_VIF else "none"

    @property
    def harmed(self) -> list[str]:
        return self.names_at(np.flatnonzero(self.columns.vif >= HIGH_VIF))

    @property
    def unharmed(self) -> list[str]:
        return self.names_at(np.flatnonzero(self.columns.vif < HIGH_VIF))

    @property
    def constant(self) -> list[str]:
        varying = set(self.names)
        return [name for name in self.design.names if name not in varying]

    @cached_property
    def groups(self) -> list[Group]:
        return find_groups(self.columns, self.names)

    @property
    def dependencies(self) -> list[Dependency]:
        return [found for group in self.groups for found in group.dependencies]

    @cached_property
    def combinations(self) -> list[Combination]:
        by_group = (well_determined(self.columns, group, self.names) for group in self.groups)
        return [combination for found in by_group for combination in found]

    @cached_property
    def gvif(self) -> pd.DataFrame:
        position = {int(j): i for i, j in enumerate(self.columns.kept)}
        owned = [[position[j] for j in js if j in position] for js in self.design.terms.values()]
        gvif, df = np.array([self.columns.gvif(js) for js in owned]), np.array([*map(len, owned)])
        table = {"gvif": gvif, "df": df, "adjusted": gvif ** (0.5 / np.maximum(df, 1))}
        return pd.DataFrame(table, list(self.design.terms))
