"""`shrinkreg diagnose`, `compare`, `report` and `list`."""

import itertools
import os
from pathlib import Path
from typing import Annotated

import typer

import shrinkreg as sr
from shrinkreg.cli.options import (
    ESTIMATOR,
    MODEL,
    OUTPUT,
    Choice,
    CoordinateOptions,
    Digits,
    File,
    Intervals,
    Model,
    Reading,
    Response,
    arguments,
    given,
    locate,
    option,
)
from shrinkreg.cli.output import Output, check_target, tell
from shrinkreg.render.document import Document, Notes
from shrinkreg.render.flags import as_in_the_file


def diagnose(
    file: File,
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help=f"{MODEL} Without it, every column is examined.")
    ] = "~ .",
    *,
    response: Response,
    full: Annotated[bool, option(OUTPUT, "", "Add every other measure.", "--full")] = False,
    output: Output,
    reading: Reading,
) -> None:
    """Say which predictors are collinear, and what that harms."""
    output.check(data := locate(file))
    diagnosis = sr.diagnose(model, data, **arguments(response, reading))
    document = diagnosis.summary(full=full)
    output.show(document.reworded(lambda text: as_in_the_file(text, diagnosis.findings)))


def compare(
    file: File,
    model: Model,
    *,
    response: Response,
    estimator: Annotated[
        list[str] | None,
        option(
            ESTIMATOR, "NAME", "One to compare. Repeat it, or leave it out.", "--estimator", "-e"
        ),
    ] = None,
    folds: Annotated[int | None, option(ESTIMATOR, "N", "Of the cross-validation.")] = None,
    coordinates: CoordinateOptions,
    coefficients: Annotated[
        bool, option(OUTPUT, "", "Add the coefficients, side by side.", "--coefficients")
    ] = False,
    digits: Digits = 4,
    output: Output,
    reading: Reading,
) -> None:
    """Rank estimators by cross-validation on your data."""
    output.check(data := locate(file))
    options = arguments(response, coordinates, reading) | given({"folds": folds})
    comparison = sr.compare(model, data, estimator or None, **options)
    output.show(comparison.summary(coefficients=coefficients, digits=digits))


def report(
    file: File,
    model: Model,
    *,
    output: Annotated[
        Path | None,
        option(OUTPUT, "FILE", "By default report.html, or the next free name.", "--output", "-o"),
    ] = None,
    title: Annotated[str | None, option(OUTPUT, "TEXT", "The page's title.")] = None,
    response: Response,
    choice: Choice,
    coordinates: CoordinateOptions,
    intervals: Intervals,
    reading: Reading,
) -> None:
    """Write the whole analysis as one web page, to send or print."""
    from shrinkreg.render.report import require_html

    output = output or _unused_report_name()
    check_target(output, [data := locate(file)])
    require_html(output)
    options = arguments(response, choice, coordinates, intervals, reading)
    page = sr.report(model, data, title=title, **intervals.display, **options)
    page.save(output)
    notes = Notes(page.fit.notes, warnings=page.fit.warnings)
    Output().show(Document("", page.finding, notes=notes))
    tell(f"Wrote {output}")


def _unused_report_name() -> Path:
    names = (f"report-{count}.html" if count > 1 else "report.html" for count in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def catalogue(
    what: Annotated[
        str | None,
        typer.Argument(
            metavar="WHAT",
            help="estimators, papers, rules, bases, datasets, or a word to look for.",
        ),
    ] = None,
    *,
    output: Output,
) -> None:
    """List the estimators, rules, bases and data sets."""
    from shrinkreg.render.catalogue import catalogue

    output.check()
    output.show(catalogue(what))
