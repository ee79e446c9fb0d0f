"""What is known of a paper before anything is run: its study, printed tables and claims.

A claim is a test of a table of results, so it can be put to the printed one and to ours alike.
A table has a row for each case (a design and, in ours, a draw of X) and a column for each
estimator. A test gives a ratio for each case, and the claim is true of those where it is below 1.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkreg.study.papers.examples import Example, ExampleData
from shrinkreg.study.specification import Study

HERE = Path(__file__).parent
TIE = 1e-9  # a difference this small is rounding, and no win
VERDICTS = {"holds": 0.9, "mostly": 0.5, "sometimes": 0.1, "fails": 0.0}  # the least share of cases


class Judgement(NamedTuple):
    verdict: str
    share: float  # of the cases, in which the claim is true
    ratio: float  # the median
    cases: int


@dataclass(frozen=True)
class Claim:
    text: str
    test: Callable[[pd.DataFrame], pd.Series]
    where: str = ""  # the cases that it speaks of, such as "outliers > 0"
    measure: str = "mse"
    margin: float = 0  # a ratio nearer than this to 1 is too close to call, and is left out

    def judge(self, table: pd.DataFrame) -> Judgement | None:
        """None if the table has no case that bears on it."""
        ratios = self.test(table.query(self.where) if self.where else table)
        ratios = ratios[abs(ratios - 1) >= self.margin]  # and not NaN
        if ratios.empty:
            return None
        share = float((ratios < 1 - TIE).mean())
        verdict = next(word for word, least in VERDICTS.items() if share >= least)
        return Judgement(verdict, share, float(ratios.median()), len(ratios))


def beat(winners: Sequence[str], rivals: Sequence[str]) -> Callable[[pd.DataFrame], pd.Series]:
    """Every winner is below every other rival: the worst of the one over the best of the other."""
    others = [name for name in rivals if name not in winners]

    def test(table: pd.DataFrame) -> pd.Series:
        worst = table.reindex(columns=winners).max(axis=1, skipna=False)
        return worst / table.reindex(columns=others).min(axis=1)

    return test


def rises(setting: str, estimators: Sequence[str]) -> Callable[[pd.DataFrame], pd.Series]:
    """Each estimator's value at one level of the setting, over that at the next."""

    def test(table: pd.DataFrame) -> pd.Series:
        long = table[list(estimators)].stack(future_stack=True)
        by_level = long.unstack(setting).sort_index(axis=1).to_numpy()
        return pd.Series(np.ravel(by_level[:, :-1] / by_level[:, 1:]))

    return test


def falls(setting: str, estimators: Sequence[str]) -> Callable[[pd.DataFrame], pd.Series]:
    return lambda table: 1 / rises(setting, estimators)(table)


@dataclass(frozen=True, eq=False, kw_only=True)
class Paper:
    name: str
    citation: str
    keys: tuple[str, ...]  # the settings that name a row of its tables
    draws: int  # of X, by default: about a minute's work on two cores at most
    claims: tuple[Claim, ...]
    example: Callable[[ExampleData], Example]
    needs: str = ""  # the example's data, where they are not shipped
    measures: tuple[str, ...] = ("mse",)  # set beside the printed ones, the most telling first
    readings: Mapping[str, str] = field(default_factory=dict)  # a second reading: its column
    remarks: tuple[str, ...] = ()  # on how the paper was read

    @property
    def file(self) -> Path:
        return HERE / f"{self.name}.toml"

    @property
    def study(self) -> Study:
        return Study.load(self.file)

    @cached_property
    def printed(self) -> dict[str, pd.DataFrame]:
        """Its tables by measure, with a row for each design and a column for each estimator."""
        if not self.measures:
            return {}
        table = pd.read_csv(HERE / f"{self.name}.csv", comment="#")
        table = table.assign(measure=table.get("measure", "mse")).set_index(list(self.keys))
        return {str(name): rows.drop(columns="measure") for name, rows in table.groupby("measure")}
