"""The commands that take a table of data: `fit`, `diagnose`, `compare` and `report`."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import shrinkreg as sr
from shrinkreg.cli.options import (
    ESTIMATOR,
    MODEL,
    OUTPUT,
    TABLE,
    Choice,
    Controls,
    CoordinateOptions,
    Cov,
    Digits,
    File,
    Folds,
    ForPaper,
    Intervals,
    Model,
    Reading,
    Response,
    arguments,
    given,
    locate,
    numbers_by_name,
    option,
)
from shrinkreg.cli.output import Output, check_target, require_distinct, tell
from shrinkreg.errors import ShrinkregError, SpecificationError, listing
from shrinkreg.render.document import Document, Notes
from shrinkreg.render.flags import as_in_the_file, flag_for

MORE = "More results"


@dataclass(frozen=True)
class More:
    per: Annotated[
        list[str] | None,
        option(MORE, "COLUMN=N", "Odds or rate ratios per N units, or per sd. Repeatable."),
    ] = None
    marginal_effects: Annotated[
        bool, option(MORE, "", "Average marginal effects.", "--marginal-effects")
    ] = False
    elasticities: Annotated[
        bool,
        option(MORE, "", "Average elasticities.", "--elasticities"),
    ] = False
    test: Annotated[
        list[str] | None, option(MORE, "EQUATION", 'Test, say, "a + b = 0". Repeatable.')
    ] = None


def fit(
    file: File,
    model: Model,
    *,
    response: Response,
    choice: Choice,
    prior: Annotated[
        str | None,
        option(ESTIMATOR, "NAME", 'A Bayesian fit instead: spectral, flat, conjugate, "g(g=50)".'),
    ] = None,
    coordinates: CoordinateOptions,
    intervals: Intervals,
    more: More,
    save: Annotated[
        Path | None, option(OUTPUT, "FILE", "Keep the fit as JSON, for predict. Not with --prior.")
    ] = None,
    digits: Digits = 4,
    output: Output,
    reading: Reading,
) -> None:
    """Print a short diagnosis, and stable coefficients with intervals."""
    output.check(data := locate(file))
    if save is not None:
        _check_save(save, data, output)
    options = arguments(response, choice, coordinates, intervals, reading)
    if prior is None:
        fitted = sr.fit(model, data, **options)
        document = _with_more(fitted, more, digits, intervals.display)
    else:
        _refuse_beside_prior(options | intervals.display, {**vars(more), "save": save})
        posterior = sr.bayes(model, data, prior, **options)
        fitted, document = posterior.fit, posterior.summary(level=intervals.level, digits=digits)
    document = _with_diagnosis(document, fitted, as_note=output.form == "csv")
    forecasts = fitted.base.ordered or bool(fitted.design.recipe.record.history.ticks)
    if save is not None:
        fitted.save(save, last_row=forecasts)
    output.show(document)
    if save is not None:
        last_row = ", with the last row of the data for forecasts" if forecasts else ""
        tell(f"Saved the fit in {save}{last_row}")


def _check_save(save: Path, data: str | Path, output: Output) -> None:
    check_target(save, [data])
    if save.suffix.lower() != ".json":  # or a slip for --output would put JSON over a table
        raise SpecificationError(
            f"--save keeps the fit for predict, so '{save}' should end in .json. To write the "
            "table of results, use --output."
        )
    require_distinct({"--save": save, "--output": output.output})


def _with_diagnosis(document: Document, fit: "sr.Fit", as_note: bool) -> Document:
    try:
        verdict = sr.diagnose(fit).verdict
    except ShrinkregError:  # there are no predictors; the fit stands without a diagnosis
        return document
    headline = as_in_the_file(verdict.text, [verdict])
    if as_note and (notes := document.notes):  # CSV has no place for a sentence
        return replace(document, notes=replace(notes, items=[headline, *notes.items]))
    data = {**(document.data or {}), "diagnosis": headline}
    return replace(document, blocks=[headline, *document.blocks], data=data)


def _with_more(fit: "sr.Fit", more: More, digits: int, display: dict[str, Any]) -> Document:
    from shrinkreg.render.summaries.fits import further_tables, summary_with

    level = display["level"]
    tables = further_tables(fit, level, numbers_by_name("--per", more.per or [], "sd") or None)
    if more.marginal_effects:
        tables["Average marginal effects"] = sr.marginal_effects(fit, level=level)
    if more.elasticities:
        tables["Average elasticities"] = sr.marginal_effects(fit, elasticity=True, level=level)
    document = summary_with(tables, fit, digits=digits, **display)
    sheets = {"Coefficients": document.sheet, **tables}
    if not more.test:  # CSV is the coefficients alone, unless more was asked for
        return replace(document, sheet=sheets) if any(vars(more).values()) else document
    hypothesis = fit.test(more.test, level=level)
    test = hypothesis.summary(digits=digits)
    notes = Notes([*fit.notes, *hypothesis.notes], warnings=fit.warnings)
    blocks, data = [*document.blocks, *test.blocks], {**(document.data or {}), "test": test.data}
    return replace(
        document, blocks=blocks, data=data, notes=notes, sheet=sheets | {"Tests": test.sheet}
    )


def _refuse_beside_prior(options: dict[str, Any], more: dict[str, Any]) -> None:
    from shrinkreg.model.bayesian.posterior import COORDINATES

    usable = ("base", "weights", "counts", "offset", "read", "k", "level", *COORDINATES)
    names = [name for name in options if name not in usable]
    names += [name for name, value in more.items() if value]
    if flags := list(map(flag_for, names)):
        raise SpecificationError(f"A Bayesian fit (--prior) does not take {listing(flags)}.")


def diagnose(
    file: File,
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help=f"{MODEL} Without it, every column is examined.")
    ] = "~ .",
    *,
    response: Response,
    controls: Controls = None,
    cov: Cov = None,
    full: Annotated[bool, option(OUTPUT, "", "Add every other measure.", "--full")] = False,
    output: Output,
    reading: Reading,
) -> None:
    """Say which predictors are collinear, and what that harms."""
    output.check(data := locate(file))
    diagnosis = sr.diagnose(model, data, controls=controls, cov=cov, **arguments(response, reading))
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
    folds: Folds = None,
    coordinates: CoordinateOptions,
    coefficients: Annotated[
        bool, option(OUTPUT, "", "Add the coefficients, side by side.", "--coefficients")
    ] = False,
    across: Annotated[
        str | None, option(TABLE, "NAME", "What runs across the columns: estimator or term.")
    ] = None,
    table: ForPaper,
    output: Output,
    reading: Reading,
) -> None:
    """Rank estimators by cross-validation on your data."""
    output.check(data := locate(file))
    options = arguments(response, coordinates, reading) | given({"folds": folds})
    comparison = sr.compare(model, data, estimator or None, **options)
    output.show(comparison.summary(coefficients=coefficients, across=across, **table.arguments))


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
    """Write the whole analysis as one web page, to send or print.

    Without --output it writes report.html, or report-2.html and so on if that exists.
    """
    from shrinkreg.render.report import require_html

    output = output or _unused_report_name()
    check_target(output, [data := locate(file)])
    require_html(output)
    options = arguments(response, choice, coordinates, intervals, reading)
    page = sr.report(model, data, title=title, **intervals.display, **options)
    page.save(output)
    Output().show(page.summary())
    tell(f"Wrote {output}")


def _unused_report_name() -> Path:
    names = (f"report-{count}.html" if count > 1 else "report.html" for count in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
