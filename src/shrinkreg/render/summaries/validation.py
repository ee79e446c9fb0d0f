"""How well a model predicts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.render.document import Document, Notes, Table

if TYPE_CHECKING:
    from shrinkreg.analysis.validation import Validation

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
    return Table(
        validation.table.rename(MEASURES),
        caption="The whole method, with any tuning, was repeated in each fold.",
        digits=digits,
        labels={"value": "model", "baseline": baseline},
    )
