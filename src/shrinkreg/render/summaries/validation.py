"""How well a model predicts."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

from shrinkreg.explain.wording import fixed
from shrinkreg.render.document import Document, Notes, Table
from shrinkreg.render.document.table import ShownNumber
from shrinkreg.render.summaries.fits import method_of

if TYPE_CHECKING:
    from shrinkreg.analysis.validation import Validation

UNITLESS = ("r2", "auc", "concordance", "calibration_slope")
MEASURES = {
    "r2": "R²",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "deviance": "mean deviance",
    "auc": "AUC (0.5 is chance)",
    "accuracy": "share at the predicted level",
    "within_one": "share within one level of it",
    "rps": "ranked probability score",
    "brier": "Brier score",
    "log_loss": "log loss",
    "bias": "mean predicted less observed",
    "calibration_slope": "calibration slope (1 is right)",
}


def of_validation(validation: Validation, digits: int = 3) -> Document:
    """The verdict, and each held-out measure beside the baseline's."""
    words = {"headline": validation.headline, "scheme": validation.scheme}
    figures = {"skill": validation.skill, "gain": validation.gain, "table": validation.table}
    return Document(
        f"Prediction of held-out rows: {validation.fit.design.formula}",
        [" ".join(validation.sentences), measures(validation, digits)],
        notes=Notes(validation.notes, warnings=validation.warnings),
        data=words | figures | {"calibration": validation.calibration.to_dict("records")},
        sheet=validation.table,
    )


def measures(validation: Validation, digits: int = 3) -> Table:
    baseline = "controls alone" if validation.fit.method.controls else "no predictors"
    table = validation.table
    # A figure that is all but 0 gets the decimals of its fellows, and no exponent.
    sizes = table.abs().max(axis=1).mask(table.index.isin(UNITLESS), 0.5)
    sizes["bias"] = sizes.get("rmse", 0.5)
    shown = table.apply(lambda row: row.map(partial(_shown, sizes[row.name], digits)), axis=1)
    return Table(
        shown.rename(MEASURES),
        caption=(
            f"The fit is by {method_of(validation.fit)}. The whole method, with any tuning, was "
            "repeated in each fold."
        ),
        digits=digits,
        labels={"value": "model", "baseline": baseline},
    )


def _shown(size: float, digits: int, value: float) -> ShownNumber | float:
    if not (1e-4 < size < 1e4 and math.isfinite(value)):
        return value
    return ShownNumber(value, fixed(value, max(digits - 1 - math.floor(math.log10(size)), 0)))
