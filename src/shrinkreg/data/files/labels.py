"""Columns of words: the levels of a factor, or true and false."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkreg.data.files.cells import Mask, distinct, is_gap, quoted
from shrinkreg.data.files.names import folded

TRUTHS = {"true": True, "false": False}
MOST_LEVELS = 10_000  # past this the labels name rows, and their spelling does not matter

_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?([^\d\s.,].{0,11})")


class Booleans:
    """Reads one column as true and false."""

    def __init__(self) -> None:
        self.notes: set[str] = set()

    def read(self, text: pa.ChunkedArray) -> tuple[Any, Mask]:
        """The values, and where a cell holds something else."""
        cells, codes = distinct(text)
        words = [cell.casefold() for cell in cells]
        values = pd.array([*map(TRUTHS.get, words), None], dtype="boolean")[codes]
        bad = np.array([*(not (word in TRUTHS or is_gap(word)) for word in words), False])
        return values if values.isna().any() else values.to_numpy(dtype=bool), bad[codes]

    def complaint(self, cell: str) -> str:
        """What is wrong with a cell that `read` marked."""
        return "but its other cells are true or false. Correct the cell."


class Labels:
    """Reads one column as text, and marks the cells that would make a false level of a factor."""

    def __init__(self, checked: bool) -> None:
        self.checked = checked
        self.spellings: dict[str, str] = {}  # the usual one of each level
        self.notes: set[str] = set()

    def read(self, text: pa.ChunkedArray) -> tuple[Any, Mask]:
        """The values, and where a cell is another level misspelt, or a measurement."""
        if len(self.spellings) > MOST_LEVELS:
            return text.to_pandas().array, np.zeros(len(text), dtype=bool)
        cells, codes = distinct(text)
        labels = [_normal(cell) for cell in cells]
        bad = np.zeros(len(cells) + 1, dtype=bool)
        for i in np.argsort(-np.bincount(codes + 1)[1:], kind="stable"):
            bad[i] = self.spellings.setdefault(_level(labels[i]), labels[i]) != labels[i]
        if _are_measurements(labels):
            bad[:-1] = [_WITH_UNIT.fullmatch(label) is not None for label in labels]
        elif len(self.spellings) > min(0.9 * len(text), MOST_LEVELS):
            bad[:] = False
        values = pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
        return values.to_pandas().array, bad[codes] & self.checked

    def complaint(self, cell: str) -> str:
        """What is wrong with a cell that `read` marked."""
        usual = self.spellings[_level(_normal(cell))]
        if usual != _normal(cell):
            return f"but {quoted(usual)} elsewhere. Spell them alike if they are one level."
        return "a number with a unit. Move the unit to the column's name."


def _normal(cell: str) -> str:
    """Without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def _level(label: str) -> str:
    return folded(label).removesuffix(".")


def _are_measurements(labels: list[str]) -> bool:
    """Whether most are like '12.5 kg', and too many to be the doses of an experiment."""
    units = [match[1] for match in map(_WITH_UNIT.fullmatch, labels[:200]) if match]
    same = max(map(units.count, set(units)), default=0)
    return same > max(8, 0.8 * len(labels[:200]))
