"""Columns that sample one curve, as a spectrum's do, and so are shown as a curve."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shrinkreg.core.arrays import Array, column_norms, ratio

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit

FEWEST_COLUMNS = 30
NEIGHBOURLY = 0.9  # the least median correlation of neighbouring columns
NUMBERED = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")  # such as x_001, NIR.900 or 1100.5 nm


def spectrum(fit: Fit) -> pd.Series:
    """The number in the name of each column of a spectrum, by name. Empty if there is no spectrum.

    Its columns are many, their names differ only in a number, and each is far more like its
    neighbours than like the distant ones.
    """
    places = _numbered(fit)
    if len(places) >= FEWEST_COLUMNS:
        root = fit.solution.prepared.base_fit.information.root
        centred = root[1:, 1 + pd.Index(fit.design.names).get_indexer(places.index)]
        unit = ratio(centred, column_norms(centred))
        near, far = (_correlation(unit, apart) for apart in (1, len(places) // 2))
        if near >= NEIGHBOURLY and 1 - near < (1 - far) / 2:
            return places
    return places[:0]


def _numbered(fit: Fit) -> pd.Series:
    """The most columns whose names differ only in a number, in the order of that number."""
    controlled = set(fit.method.controlled(fit.design))
    families: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for j, name in enumerate(fit.design.names, 1):
        if j not in controlled and (parts := NUMBERED.fullmatch(name)):
            families[parts[1], parts[3]][name] = float(parts[2])
    return pd.Series(max(families.values(), key=len, default={}), dtype=float).sort_values()


def _correlation(unit: Array, apart: int) -> float:
    return float(np.median((unit[:, apart:] * unit[:, :-apart]).sum(axis=0)))
