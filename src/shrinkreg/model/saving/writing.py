"""From a fit to a file. A change to what a key means is a new version of the format."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import numpy as np

from shrinkreg.bases import is_registered
from shrinkreg.core.arrays import Array
from shrinkreg.data.files import write_atomically
from shrinkreg.data.types import FilePath
from shrinkreg.errors import LimitError, SpecificationError, listing
from shrinkreg.inference.mixture import Mixture
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.prediction.predictor import Predictor, SeriesEnd
from shrinkreg.model.saving.saved import FORMAT, MOST_BYTES, VERSION
from shrinkreg.version import __version__

NUMBER_BYTES = 25  # as text, at most


def save(fit: Estimates, model: Predictor, path: FilePath, last_row: bool) -> None:
    design, solution = fit.design, fit.solution
    if not is_registered(model.base):
        raise SpecificationError(
            "A saved fit names its base, and holds no code. To save a fit on a base of your own, "
            "pass its class to sr.bases.register, here and wherever the fit is loaded."
        )
    if auxiliary := fit.prepared.layout.auxiliary:
        raise SpecificationError(f"A saved fit has no place for {listing(auxiliary)}.")
    if last_row and not model.base.ordered:
        raise SpecificationError('last_row is for forecasts, which need base="ar1".')
    normal, mixture, outcome = model.normal, model.mixture, model.outcome
    numbers = (normal.root.size if normal else 0) + (mixture.directions.size if mixture else 0)
    if NUMBER_BYTES * numbers > MOST_BYTES:
        raise LimitError(
            f"The fit needs {numbers:,} numbers, and the limit is {MOST_BYTES // NUMBER_BYTES:,}."
        )
    record = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"shrinkreg {__version__}",
        "formula": design.formula,
        "response": design.response,
        "levels": design.levels and [str(level) for level in design.levels],
        "estimator": fit.method.label,
        "base": {"name": model.base.name, "settings": dataclasses.asdict(model.base)},
        "n": int(solution.problem.n),
        "tuning": {name: _or_null(value) for name, value in solution.tuned.values.items()},
        "warnings": [notice.text for notice in fit.warnings],
        "intercept": fit.method.intercept != "none",
        "coef": model.coef,
        "aliased": np.flatnonzero(np.isnan(fit.unless_aliased(model.coef))),
        "recipe": model.recipe.to_dict(),
        "outcome": {
            "law": outcome.distribution.name,
            "dispersion": outcome.distribution.dispersion,
            "log_variance": outcome.log_variance,
        },
        "sigma": model.sigma,
        "mean_weight": model.weight,
        "normal": normal and vars(normal) | {"dof": _or_null(normal.dof)},
        "blind": model.aliases,
        "mixture": mixture and _mixture(mixture),
        "constants": [{"column": j, "value": value} for j, value in model.constants.items()],
        "last_row": SeriesEnd.of(fit)._asdict() if last_row else None,
    }
    lines = (f'"{key}": {_dumps(value)}' for key, value in record.items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _mixture(mixture: Mixture) -> dict[str, Any]:
    hidden = mixture.hidden and mixture.hidden._asdict()
    return vars(mixture) | {"dof": _or_null(mixture.dof), "hidden": hidden}


def _dumps(value: Any) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), default=lambda a: a.tolist())


def _or_null(value: Array | float) -> float | None:
    """JSON has no infinity."""
    return None if np.isinf(value) else float(value)
