"""What is known of a paper before anything is run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from shrinkreg.study.papers.claims import Claim
from shrinkreg.study.papers.examples import Example, ExampleData
from shrinkreg.study.specification import Study

HERE = Path(__file__).parent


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
        return printed_tables(self.name, self.keys) if self.measures else {}


def printed_tables(name: str, keys: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    table = pd.read_csv(HERE / f"{name}.csv", comment="#")
    table = table.assign(measure=table.get("measure", "mse")).set_index(list(keys))
    return {
        str(measure): rows.drop(columns="measure") for measure, rows in table.groupby("measure")
    }
