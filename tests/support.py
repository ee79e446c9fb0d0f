"""Data for the tests: seeded samples, reference values, and the optional folder of public data."""

from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.core.rows import Rows, RowSource

FIXTURES = Path(__file__).parent / "fixtures"
SHARED = Path(__file__).parents[2] / "shared"


def shared(path):
    """A file of the public data kept beside the checkout; the test skips without it."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs {path}, public data that the project does not ship")
    return SHARED / path


def dataset(name):
    """A public data set, with the response last."""
    if name in sr.datasets.names():
        return sr.datasets.load(name)
    return pd.read_csv(shared(f"data/{name}.csv"))


@cache
def reference_table():
    """Values computed from the definitions and compared with R and Python peers."""
    table = pd.read_csv(FIXTURES / "reference.csv", dtype=str, keep_default_na=False)
    return table.assign(value=table.value.map(float))


def reference(name, quantity, setting=""):
    """The values of one quantity, by term."""
    table = reference_table()
    rows = table[
        (table.dataset == name) & (table.quantity == quantity) & (table.setting == setting)
    ]
    assert len(rows), (name, quantity, setting)
    return rows.set_index("term").value


def collinear(n=40, p=4, rho=0.9, sigma=1.0, seed=0):
    """X with pairwise correlation rho, in varied units, and a linear response."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    y = 2 + z @ rng.normal(1, 1, p) + sigma * rng.normal(size=n)
    return z * rng.uniform(0.5, 5, p) + rng.normal(0, 3, p), y


@dataclass
class InParts(RowSource):
    """Rows that can be had only `size` at a time, as those of a large file can."""

    rows: Rows
    size: int

    @property
    def width(self):
        return self.rows.width

    def reduce_parts(self, function, merge):
        starts = range(0, len(self.rows), self.size)
        return reduce(merge, (function(self.rows[i : i + self.size]) for i in starts))
