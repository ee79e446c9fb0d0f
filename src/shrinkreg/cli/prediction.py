"""The command `predict`."""

import warnings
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
    file: Annotated[str, typer.Argument(metavar="FILE", help="The new rows: a file or a pattern.")],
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
    scale: Annotated[
        str | None,
        option(
            PREDICTION,
            "NAME",
            "Of an ordinal fit: probability, mean or response. Of a Cox fit: risk or median. "
            "Of zip or zinb: any_zero, extra_zero or count.",
        ),
    ] = None,
    times: Annotated[
        str | None,
        option(PREDICTION, "T,T", "Of a Cox fit: give the chance of surviving to these times."),
    ] = None,
    offset: Annotated[
        str | None, option(PREDICTION, "COLUMN", "The offset, if it is not in the fit's column.")
    ] = None,
    weights: Annotated[
        str | None,
        option(PREDICTION, "COLUMN", "The weights, if they are not in the fit's column."),
    ] = None,
    trials: Annotated[
        str | None, option(PREDICTION, "COLUMN", "The trials, if they are not in the fit's column.")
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
    """Predict new rows from a saved fit, with intervals.

    A row that lacks a predictor keeps its place, with an empty prediction. Rows of totals are left
    out, unless you add --totals keep.
    """
    from shrinkreg.data.files import find_column
    from shrinkreg.data.files.names import folded
    from shrinkreg.render.summaries.saved import predictions

    if forecast and (link or trials or interval == "confidence"):
        raise SpecificationError(
            "A forecast is of a new observation: drop --link, --trials and --interval."
        )
    if (scale or times) and (link or forecast):
        raise SpecificationError("--scale and --times do not go with --link or --forecast.")
    if start is not None and not forecast:
        raise SpecificationError("--start goes with --forecast.")
    output.check(saved, data := locate(file))
    fit, keep = sr.load(saved), keep or []
    needed = {folded(name) for name in (*fit.recipe.known_columns, weights, trials, offset)}
    verbatim = [name for name in keep if folded(name) not in needed]  # so that 007 is not 7
    table: Any = fit.recipe.read_files(data, reading.arguments.get("read"), verbatim)
    kept = table.frame[list(dict.fromkeys(find_column(name, table.frame) for name in keep))]
    if kept.index.nlevels > 1:  # several files, each with its own row numbers
        kept = kept.rename(columns={"file": "file (given)"}).rename_axis(["file", "row"])
        kept = kept.reset_index("file")
    scale = scale or ("survival" if times else None)
    preferred = () if "extra zeros" in fit.base.allows_for else fit.base.scales[:1]
    usual = "response" if interval == "prediction" else (*preferred, "response")[0]
    scale = "link" if link else scale or usual
    of_mean = fit.base.distribution.support.binary or scale != "response"
    # Limits for every level's probability would be too many columns to give unasked.
    interval = interval or (
        "none" if scale in preferred else "confidence" if of_mean else "prediction"
    )
    options = given({"level": level, "offset": offset, "weights": weights, "trials": trials})
    if times:
        options["times"] = _numbers(times)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ShrinkregWarning)
        if forecast:
            found = sr.forecast(fit, table, start=start, **options)
        else:
            kind = None if interval == "none" else interval
            found = fit.predict(table, kind, scale=scale, **options)
    said = [str(each.message) for each in raised if each.category is ShrinkregWarning]
    advice = [CARRY_ON] if fit.base.ordered and not forecast else []
    notes = Notes([*table.notes, *advice], warnings=said)
    output.show(predictions(fit, found, kept, interval, level, scale, digits, notes))


def _numbers(times: str) -> list[float]:
    try:
        return [float(time) for time in times.split(",")]
    except ValueError:
        raise SpecificationError("--times takes numbers and commas, as in 365,730.") from None
