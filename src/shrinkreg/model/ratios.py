"""Coefficients as odds, rate or mean ratios."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.model.estimates import Estimates

if TYPE_CHECKING:
    import pandas as pd

# The rise in a predictor that its ratio refers to: for every predictor, or by name.
Per: TypeAlias = float | Literal["sd"] | Mapping[str, float | str]


def ratio_table(fit: Estimates, table: pd.DataFrame, per: Per | None) -> pd.DataFrame:
    """From the fit's `table` of coefficients."""
    import pandas as pd

    base, names = fit.method.base, list(fit.design.names)
    if base.ratio is None:
        raise SpecificationError(
            f"The coefficients of {base.title} are not logs of ratios. Ratios need a base such as "
            "logistic or poisson; for this one, see the marginal effects."
        )
    slopes, units = table.iloc[int(fit.prepared.layout.intercept) :][: len(names)], _units(fit, per)
    with np.errstate(over="ignore"):
        ratio, *limits = np.exp(slopes[["coef", "lower", "upper"]].to_numpy().T * units)
    lower, upper = np.sort(limits, axis=0)
    columns = {"ratio": ratio, "lower": lower, "upper": upper, "p_value": slopes.p_value.to_numpy()}
    frame = pd.DataFrame(
        columns if per is None else {"per": units, **columns}, pd.Index(names, name="term")
    )
    frame.attrs = {
        "level": table.attrs["level"],
        "label": f"{base.ratio}s, with {table.attrs['label']}",
    }
    return frame


def _units(fit: Estimates, per: Per | None) -> Array:
    names, spread = fit.design.names, fit.prepared.base_fit.case_spread
    if not isinstance(per, Mapping):
        per = dict.fromkeys(names, 1 if per is None else per)
    units, position = np.ones(len(names)), {name: j for j, name in enumerate(names)}
    for name, unit in per.items():
        if (j := position.get(name)) is None:
            raise SpecificationError("In per: " + unknown("predictor", name, names))
        if isinstance(unit, str) and unit == "sd":
            units[j] = spread.centred[j] / np.sqrt(
                spread.total * (1 - 1 / max(int(fit.solution.problem.n), 2))
            )
        elif is_number(unit) and 0 < abs(float(unit)) < np.inf:
            units[j] = float(unit)
        else:
            raise SpecificationError(f'per must be "sd" or a number other than 0, not {unit!r}.')
    return units
