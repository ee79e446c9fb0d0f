"""The command `predict`."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import shrinkreg as sr
from shrinkreg.cli.options import (
    INTERVALS,
    OUTPUT,
    Digits,
    Level,
    Reading,
    given,
    locate,
    option,
)
from shrinkreg.cli.output import Output
from shrinkreg.errors import ShrinkregWarning, SpecificationError
from shrinkreg.render.document import Notes

PREDICTION = "Prediction"
CARRY_ON = "If these rows follow the fitted ones in time, --forecast also uses the last residual."


def predict(
    saved: Annotated[Path, typer.Argument(metavar="FIT", help="A file from shrinkreg fit --save.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The new rows.")],
    *,
    forecast: Annotated[
        bool,
        option(PREDICTION, "", "The rows carry on the time series of an ar1 fit.", "--forecast"),
    ] = False,
    start: Annotated[
        int | None,
        option(PREDICTION, "N", "Periods from the last fitted row to the first new one."),
    ] = None,
    link: Annotated[
        bool, option(PREDICTION, "", "Give the linear predictor, such as log odds.", "--link")
    ] = False,
    offset: Annotated[
        str | None, option(PREDICTION, "COLUMN", "The offset, if it is not in the fit's column.")
    ] = None,
    interval: Annotated[
        Literal["prediction", "confidence", "none"] | None,
        option(
            INTERVALS,
            "KIND",
            "prediction, for a new observation (the default); confidence, for the mean (the "
            "default for a probability); or none.",
        ),
    ] = None,
    level: Level = 0.95,
    keep: Annotated[
        list[str] | None, option(OUTPUT, "COLUMN", "Copy this column to the result. Repeatable.")
    ] = None,
    digits: Digits = 4,
    output: Output,
    reading: Reading,
) -> None:
    """Predict new rows from a saved fit, with intervals."""
    from shrinkreg.data.files import find_column, read_table
    from shrinkreg.render.summaries.fits import predictions

    if forecast and (link or interval == "confidence"):
        raise SpecificationError("A forecast is of a new observation: drop --link and --interval.")
    if start is not None and not forecast:
        raise SpecificationError("--start goes with --forecast.")
    output.check(saved, data := locate(file))
    fit, keep = sr.load(saved), keep or []
    reading = replace(reading, text=[*(reading.text or []), *_kept_as_text(fit.recipe, keep)])
    table: Any = read_table(data, reading.arguments.get("read"))
    kept = table.frame[list(dict.fromkeys(find_column(name, table.frame) for name in keep))]
    interval = interval or (
        "confidence" if fit.base.distribution.support.binary or link else "prediction"
    )
    options = given({"level": level, "offset": offset})
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ShrinkregWarning)
        if forecast:
            found = sr.forecast(fit, table, start=start, **options)
        else:
            kind = None if interval == "none" else interval
            found = fit.predict(table, kind, scale="link" if link else "response", **options)
    said = [str(each.message) for each in raised if each.category is ShrinkregWarning]
    advice = [CARRY_ON] if fit.base.ordered and not forecast else []
    notes = Notes([*table.notes, *advice], warnings=said)
    output.show(predictions(fit, found, kept, interval, level, link, digits, notes))


def _kept_as_text(recipe: Any, keep: list[str]) -> list[str]:
    """The columns to read as they are written, so that an ID or a level 007 does not become 7."""
    used = {name.casefold() for name in recipe.variables}
    padded = re.compile(r"0\d").match
    return [
        *(name for name in keep if name.casefold() not in used),
        *(name for name, levels in recipe.factors.items() if any(map(padded, levels))),
    ]
