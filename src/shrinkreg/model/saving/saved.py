"""What a saved fit holds, and how it is written. A change to what a key means is a new version."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.bases import Base, is_registered
from shrinkreg.core.arrays import Array
from shrinkreg.core.layout import Layout
from shrinkreg.data import Recipe
from shrinkreg.data.files import write_atomically
from shrinkreg.data.types import FilePath
from shrinkreg.errors import LimitError, SpecificationError
from shrinkreg.inference.mixture import Mixture
from shrinkreg.inference.normal import Normal
from shrinkreg.model.display import Displayed
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.prediction.predict import Predicts
from shrinkreg.model.prediction.predictor import Predictor
from shrinkreg.model.prediction.series_end import SeriesEnd
from shrinkreg.version import __version__

if TYPE_CHECKING:
    import pandas as pd

NUMBER_BYTES = 25  # as text, at most
FORMAT = "shrinkreg fit"
VERSION = 2
MOST_BYTES = 2**30


def save(fit: Estimates, model: Predictor, path: FilePath, last_row: bool) -> None:
    design, solution = fit.design, fit.solution
    if not is_registered(model.base):
        raise SpecificationError(
            "A saved fit names its base, and holds no code. To save a fit on a base of your own, "
            "pass its class to sr.bases.register, here and wherever the fit is loaded."
        )
    if last_row and not (model.base.ordered or model.recipe.record.history.ticks):
        raise SpecificationError(
            'last_row is for forecasts, which need base="ar1", or lags and time=.'
        )
    normal, mixture, outcome = model.normal, model.mixture, model.outcome
    numbers = (normal.root.size if normal else 0) + (mixture.directions.size if mixture else 0)
    if NUMBER_BYTES * numbers > MOST_BYTES:
        raise LimitError(
            f"The fit needs {numbers:,} numbers, and the limit is {MOST_BYTES // NUMBER_BYTES:,}."
        )
    widening = model.widening
    record = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"shrinkreg {__version__}",
        "formula": design.formula,
        "response": design.response,
        "levels": design.levels and [str(level) for level in design.levels],
        "estimator": fit.method.label,
        "base": {"name": model.base.name, "settings": model.base.settings},
        "n": int(solution.problem.n),
        "tuning": {name: _or_null(value) for name, value in solution.tuned.values.items()},
        "warnings": [notice.text for notice in fit.warnings],
        "intercept": fit.prepared.layout.intercept,
        "auxiliary": fit.prepared.layout.auxiliary,
        "coef": model.coef,
        "aliased": np.flatnonzero(np.isnan(fit.unless_aliased(model.coef))),
        "recipe": model.recipe.to_dict(last_row),
        "outcome": {
            "law": outcome.distribution.name,
            "dispersion": outcome.distribution.dispersion,
            "log_variance": outcome.log_variance,
        },
        "record": model.base.for_saving(model.record()),
        "sigma": model.sigma,
        "mean_weight": model.weight,
        "trial_correlation": model.trial_correlation,
        "surplus": model.surplus,
        "normal": normal and _normal(normal),
        "margin": model.margin,
        "blind": model.aliases,
        "mixture": mixture and _mixture(mixture),
        "widening": widening and vars(widening) | {"dof": _or_null(widening.dof)},
        "constants": [{"column": j, "value": value} for j, value in model.constants.items()],
        "last_row": SeriesEnd.of(fit).to_dict() if last_row and model.base.ordered else None,
    }
    lines = (f'"{key}": {_dumps(value)}' for key, value in record.items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _normal(normal: Normal) -> dict[str, Any]:
    return {
        "estimate": normal.estimate,
        "root": normal.root,
        "dof": _or_null(normal.dof),
        "freedom": normal.freedom and vars(normal.freedom.portable),
        "blind": normal.blind,
    }


def _mixture(mixture: Mixture) -> dict[str, Any]:
    hidden = mixture.hidden and mixture.hidden._asdict()
    return vars(mixture) | {"dof": _or_null(mixture.dof), "hidden": hidden}


def _dumps(value: Any) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), default=lambda a: a.tolist())


def _or_null(value: Array | float) -> float | None:
    """JSON has no infinity."""
    return None if np.isinf(value) else float(value)


@dataclass(frozen=True, repr=False, eq=False)
class SavedFit(Displayed, Predicts):
    """A fit without its data, from `sr.load`. It predicts exactly as the original does.

    The file is JSON, with about p × min(n, p) numbers and at most 1 GiB. Its vectors have the
    intercept, the slopes, and then an entry for each of `auxiliary`. In `tuning` and `dof`, `null`
    stands for infinity. The keys of version 2 are:

    - `format`, `version`, `written_by`: "shrinkreg fit", 2, and the package's version.
    - `formula`, `response`, `levels`, `estimator`, `n`, `tuning`, `warnings`: a description.
    - `base`: its `name` and `settings`.
    - `recipe`: the terms, levels and transforms that turn new data into columns, and the `record`
      of how those were written.
    - `coef`, `intercept`, `aliased`: the coefficients; whether the model has an intercept; the
      positions shown as NaN.
    - `auxiliary`, `record`: the names of a base's own coefficients, such as thresholds; any vectors
      that it needs to predict.
    - `outcome`, `sigma`, `mean_weight`, `trial_correlation`, `surplus`: how a new observation
      scatters about its mean.
    - `normal`: the base's `estimate`, the `root` of its intervals' covariance, `dof`, and the
      `freedom` and `blind` of clusters; or `null` where it has none.
    - `margin`: the least room between a prediction and a limit, as a share of the interval.
    - `blind`: the directions that aliased columns leave undetermined, or `null`.
    - `mixture`, `widening`: the posterior and what widens its intervals, or `null`.
    - `constants` (optional): the `column`, from 0, and `value` of each predictor that did not vary.
    - `last_row`: the start of an `ar1` forecast, or `null`.

    Version 1 has no `margin`, and no record of units, options or weights. It loads with the
    covariance that it was saved with.

    Attributes:
        formula: the model.
        response: its name.
        label: the estimator, its rules and its base.
        n: the number of rows that were fitted.
        tuning: the estimator's parameters.
        notes: the original's warnings.
        levels: those of a two-level response. A prediction is the second's probability.
        intercept: whether the model has one.

    Examples:
        >>> sr.fit("y ~ x1", sr.datasets.load("portland_cement"), "ridge", k=0.1).save("fit.json")
        >>> sr.load("fit.json").label
        'ridge(k=0.1)'
    """

    formula: str
    response: str
    label: str
    n: int
    tuning: dict[str, float]
    notes: list[str]
    levels: list[str] | None
    intercept: bool
    _auxiliary: tuple[str, ...]
    _determined: Array  # the coefficients that the data determine
    _predictor: Predictor
    _last_row: SeriesEnd | None

    @property
    def base(self) -> Base:
        """The unshrunk estimator."""
        return self._predictor.base

    @property
    def recipe(self) -> Recipe:
        """How new rows become the model's columns. Its `variables` are those that they need."""
        return self._predictor.recipe

    @cached_property
    def coef(self) -> pd.Series:
        """The estimate, in data units."""
        import pandas as pd

        values = np.where(self._determined, self._predictor.coef, np.nan)
        names = self.recipe.layout.names
        layout = Layout(len(names), self.intercept, self._auxiliary)
        return pd.Series(values, layout.names(names), name="coef").iloc[layout.reported]
