"""A study's measures as its tables and figures take them: their values, names and order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.errors import SpecificationError
from shrinkreg.explain.wording import number
from shrinkreg.mathematics import join, read
from shrinkreg.study import Simulation, Study
from shrinkreg.study.exhibits import OfStudy
from shrinkreg.study.scoring import ZERO

DAGGER = "† leaves out replications that gave no estimate"
SYMBOLS = {"rho": "ρ", "sigma": "σ", "beta": "β", "beta0": "β₀", "r2": "R²"}
IN_ITALICS = ("n", "p", "k", "d", "r")
TITLES = {
    "mse": "MSE",
    "mse_exact": "exact MSE",
    "mse_zero": "MSE of the constant 0",
    "bias": "length of the bias",
    "abs_bias": "absolute bias",
    "prediction": "prediction error",
    "width": "interval width",
}
GREATER_IS_BETTER = ("wins", "beats", "power")


def values_of(result: Simulation, measure: str, relative: bool) -> pd.DataFrame:
    """A column for each estimator, and for the constant 0 if it has the measure."""
    values = result.wide(measure)
    if measure in ("mse", "mse_exact"):
        values[ZERO] = result.wide("mse_zero").to_numpy()[:, 0]
    if relative:
        values = values.div(values.iloc[:, 0].to_numpy(), axis=0)
        if measure == "mse":
            values[result.relative.columns] = result.relative
    return values


def failures_in(result: Simulation, measure: str, relative: bool) -> pd.DataFrame:
    """Which values leave out some replications. A ratio leaves out the reference's too."""
    failed = (result.wide("failed") > 0) & (measure != "failed")
    return failed | failed.to_numpy()[:, :1] if relative else failed


def chosen(values: pd.DataFrame, exhibit: OfStudy) -> pd.DataFrame:
    """The rows and columns that its `where` asks for."""
    for name, wanted in exhibit.chosen.items():
        if name == "estimator":
            values = values[wanted]
        else:
            values = values[values.index.get_level_values(name).isin(wanted)]
    if values.empty:
        raise SpecificationError("No cell has all the settings in where.")
    return values


def nominal(study: Study, measure: str) -> float | None:
    """The value that a measure should have, if it has one."""
    return {"coverage": study.scoring.level, "size": study.scoring.significance}.get(measure)


def losses(values: pd.DataFrame, study: Study, measure: str) -> pd.DataFrame:
    """Ordered so that less is better."""
    if (level := nominal(study, measure)) is not None:
        return np.round((values - level).abs(), 12)
    return -values if measure in GREATER_IS_BETTER else values


def title_of(exhibit: OfStudy, measure: str, relative: bool) -> str:
    symbols, first = exhibit.symbols, exhibit.study.lineup.labels[0]
    title = symbols.get(measure) or TITLES.get(measure, measure)
    if measure not in symbols and measure.startswith("mean_"):
        title = join(" ", ["mean", symbol_of(measure.removeprefix("mean_"), symbols)])
    return join(" ", [title, "relative to", symbols.get(first, first)]) if relative else title


def symbol_of(setting: str, symbols: Mapping[str, str]) -> str:
    usual = read(setting) if setting in IN_ITALICS else SYMBOLS.get(setting, setting)
    return symbols.get(setting, usual)


def varied(result: Simulation) -> list[str]:
    return [name for name in result.settings if result.table[name].nunique(dropna=False) > 1]


def shared(result: Simulation) -> dict[str, str]:
    """The settings that all rows have in common."""
    first, others = result.table.iloc[0].dropna(), varied(result)
    names = [name for name in result.settings if name not in others and name in first]
    return {SYMBOLS.get(name, name): shown(first[name]) for name in names}


def shown(value: Any, digits: int = 6) -> str:
    return value if isinstance(value, str) else number(value, digits)


def told_apart(values: pd.Series) -> pd.Series:
    """A setting's values as text, with the digits that it takes for no two to read the same."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    for digits in (6, 10, 17):
        texts = [shown(value, digits) for value in distinct.tolist()]
        if len(set(texts)) == len(texts):
            break
    return pd.Series(np.array(texts, object)[codes], values.index)
