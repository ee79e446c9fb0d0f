"""A saved fit, and its predictions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pandas as pd

from shrinkreg.explain.wording import (
    confidence,
)
from shrinkreg.render.document import Document, Notes, Table
from shrinkreg.render.summaries.intervals import (
    interval_labels,
)

if TYPE_CHECKING:
    from shrinkreg.model.saving.saved import SavedFit

SURVIVAL_SCALES = {
    **dict.fromkeys(["risk", "response"], "hazard, relative to the average row's, for"),
    "survival": "chance of surviving to each",
}
MEANINGS = {
    "prediction": "a new observation",
    "confidence": "the mean, not for single observations",
}


def of_saved(saved: SavedFit, digits: int = 4) -> Document:
    table = saved.coef.rename_axis("term").to_frame("coef")
    return Document(
        f"{saved.label}, as saved: {saved.formula}",
        [Table(table, digits=digits, labels={"coef": "estimate"})],
        notes=Notes(saved.notes),
        data={"formula": saved.formula, "estimator": saved.label, "coef": saved.coef},
    )


def predictions(
    fit: SavedFit,
    found: pd.Series | pd.DataFrame,
    kept: pd.DataFrame,
    interval: str,
    level: float,
    scale: str,
    digits: int,
    notes: Notes,
) -> Document:
    """`kept` are columns of the new rows that go along to identify them."""
    found = pd.DataFrame(found)
    if interval == "none":
        found = found.drop(columns=["lower", "upper"], errors="ignore")
    kept = kept.rename(columns={name: f"{name} (given)" for name in ["row", *found]})
    table = pd.concat([kept, found.set_axis(kept.index)], axis=1).rename_axis("row")
    what = "probability of" if fit.base.distribution.support.binary else "value of"
    what = "linear predictor for" if scale == "link" else what
    what = f"{scale} of" if scale in fit.base.scales else what
    what = SURVIVAL_SCALES.get(scale, what) if fit.base.censored else what
    what = f"chance of {scale.replace('_', ' ')} in" if scale.endswith("_zero") else what
    span = f"{confidence(level)} interval"
    meaning = "the model's value" if fit.base.censored else MEANINGS.get(interval)
    caption = "" if interval == "none" else f"The {span} is for {meaning}. "
    return Document(
        f"Predicted {what} {fit.response}" + (f" = {fit.levels[1]}" if fit.levels else ""),
        [
            Table(
                table,
                caption=f"{caption}Rows are numbered as in the file.",
                digits=digits,
                formats=dict.fromkeys(kept, _as_given),
                labels=interval_labels(level),
            )
        ],
        notes=notes,
        data={"response": fit.response, "interval": interval, "level": level, "predictions": table},
    )


def _as_given(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.15g}"
