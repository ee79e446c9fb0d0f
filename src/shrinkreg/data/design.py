"""A model's data, ready for the numerical core, with the names that the core does without."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.data.cleaning import RowSample, RowTally
from shrinkreg.data.learning import Learnt
from shrinkreg.data.matrix import model_matrix
from shrinkreg.data.plan import Plan
from shrinkreg.data.recipe import Recipe
from shrinkreg.notice import Notice, texts

if TYPE_CHECKING:
    import pandas as pd


class Origin(Protocol):
    """Where the rows came from, and what became of those that are not among them."""

    @property
    def notices(self) -> tuple[Notice, ...]: ...

    @property
    def tally(self) -> RowTally: ...

    def sample(self, job: str) -> RowSample:
        """The source rows in use, for a `job` that needs them in memory."""


@dataclass(frozen=True)
class InMemory:
    """The origin of rows that are all loaded."""

    rows: RowSample
    notices: tuple[Notice, ...] = ()

    @property
    def tally(self) -> RowTally:
        return self.rows.tally

    def sample(self, job: str) -> RowSample:
        return self.rows


@dataclass(frozen=True)
class Design:
    """The rows of a model, how they were made from the data, and what their columns are called."""

    rows: RowSource
    recipe: Recipe
    origin: Origin
    response: str | None
    formula: str
    levels: tuple[Any, Any] | None = None  # of a two-level response: coded 0, coded 1
    has_trials: bool = False
    groups: Array | None = None  # a code from 0 for each row

    @property
    def names(self) -> tuple[str, ...]:
        return self.recipe.layout.names

    @property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """The columns that each term owns."""
        return self.recipe.layout.terms

    @property
    def intercept(self) -> bool:
        return self.recipe.intercept

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What was tidied, left out or recoded on the way from the data to the rows."""
        return self.origin.notices

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "note"))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(texts(self.notices, "warning"))

    @property
    def index(self) -> Sequence[Any]:
        """The labels of the rows used: a frame's index, a file's row numbers, or positions."""
        return self.origin.sample("Labelling each row").index

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The recipe's variables in the rows used, for `recipe.build`. Dates are in days."""
        import pandas as pd

        sample, columns = self.origin.sample("Changing a variable"), {}
        for name in self.recipe.variables:
            column = sample.frame[name]
            if column.labelled or name in self.recipe.factors:
                columns[name] = pd.Categorical.from_codes(*column.coded(sample.positions()))
            else:
                values = column.values[sample.positions()]
                columns[name] = values if values.dtype == bool else values.astype(float, copy=False)
        return pd.DataFrame(columns, index=pd.Index(sample.index), copy=False)


def encode(sample: RowSample, plan: Plan, learnt: Learnt) -> Rows:
    """The numbers that a base sees."""
    y = _response(sample, plan, learnt)
    per_row = {
        role: sample.finite(name, {}, role)
        for role, name in plan.roles.items()
        if role not in ("groups", "offset")  # groups are labels, and the recipe sums the offsets
    }
    weights, trials = per_row.pop("weights", None), per_row.pop("trials", None)
    if trials is not None:
        _require_successes(y, trials, sample, plan.roles["trials"])
        y, weights = y / trials, trials if weights is None else weights * trials
    offset = learnt.recipe.offset(sample, plan.roles.get("offset"))
    return Rows(model_matrix(sample, learnt.recipe), y, weights, offset, extra=per_row)


def _response(sample: RowSample, plan: Plan, learnt: Learnt) -> Array:
    response = plan.response
    if response is None:
        return np.zeros(len(sample))
    if isinstance(response, str) and learnt.outcomes and isinstance(learnt.outcomes[0], str):
        codes, levels = sample.frame[response].coded(sample.positions())
        return np.array([float(level == learnt.outcomes[1]) for level in levels])[codes]
    return sample.finite(response, learnt.recipe.fitted, plan.label(response))


def _require_successes(y: Array, trials: Array, sample: RowSample, name: str) -> None:
    if (bad := trials != np.round(trials)).any():
        raise sample.refusal(bad, "The trials are not a whole number", "They are a count.")
    if (bad := (y < 0) | (y > trials) | (y != np.round(y))).any():
        raise sample.refusal(
            bad,
            f"The response is not a count between 0 and '{name}'",
            "With trials it is the number of successes, not a proportion.",
        )
