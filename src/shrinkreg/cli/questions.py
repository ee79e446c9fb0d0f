"""The commands for the analyst's next questions: `select`, `importance`, `validate` and `path`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import shrinkreg as sr
from shrinkreg.cli.options import (
    ESTIMATOR,
    INTERVALS,
    MODEL,
    OUTPUT,
    Choice,
    Controls,
    CoordinateOptions,
    Digits,
    File,
    Folds,
    Level,
    Model,
    Reading,
    Response,
    arguments,
    given,
    locate,
    option,
)
from shrinkreg.cli.output import Output, check_picture, draw, require_distinct
from shrinkreg.errors import SpecificationError

CHOICE = "The choice"


@dataclass(frozen=True)
class PlottedOutput(Output):
    plot: Annotated[Path | None, option(OUTPUT, "FILE", "Also draw it: .png, .pdf or .svg.")] = None

    def check(self, *inputs: str | Path | None) -> None:
        super().check(*inputs)
        if self.plot is not None:
            check_picture(self.plot, inputs)
            require_distinct({"--plot": self.plot, "--output": self.output})

    def present(self, result: Any, **options: Any) -> None:
        document = result.summary(**options)
        if self.plot is not None:
            draw(self.plot, result)
        self.show(document)


@dataclass(frozen=True)
class Resampling:
    draws: Annotated[int | None, option(INTERVALS, "N", "Resamples of the rows; 0 for none.")] = (
        None
    )
    seed: Annotated[int | None, option(INTERVALS, "N", "Their seed.")] = None


def select(
    file: File,
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help=f"{MODEL} Without it, columns are pruned by VIF.")
    ] = "~ .",
    *,
    vif: Annotated[
        float | None, option(CHOICE, "N", "Prune until every VIF is under this.")
    ] = None,
    prefer: Annotated[
        list[str] | None, option(CHOICE, "TERM", "Never drop this term. Repeatable.")
    ] = None,
    tolerance: Annotated[
        float | None, option(CHOICE, "SHARE", "Of held-out loss that may be given up; 0.01.")
    ] = None,
    response: Response,
    choice: Choice,
    controls: Controls = None,
    folds: Folds = None,
    resampling: Resampling,
    output: PlottedOutput,
    reading: Reading,
) -> None:
    """Say which terms to keep, and what stands in for the others."""
    output.check(data := locate(file))
    own = {"vif": vif, "prefer": prefer, "tolerance": tolerance, "controls": controls}
    options = given({**own, "folds": folds, **vars(resampling)})
    output.present(sr.select(model, data, **options, **arguments(response, choice, reading)))


def importance(
    file: File,
    model: Model,
    *,
    response: Response,
    controls: Controls = None,
    group: Annotated[
        list[str] | None,
        option(ESTIMATOR, "NAME=TERMS", 'Terms that count as one: "size = a + b". Repeatable.'),
    ] = None,
    level: Level = 0.95,
    resampling: Resampling,
    output: PlottedOutput,
    reading: Reading,
) -> None:
    """Share out what the model explains among its terms."""
    output.check(data := locate(file))
    pairs = [text.partition("=") for text in group or []]
    groups = {name.strip(): terms for name, _, terms in pairs if name.strip() and terms.strip()}
    if len(groups) < len(pairs):
        raise SpecificationError(
            '--group takes a name of its own and its terms, as in --group "size = height + girth".'
        )
    fit = sr.fit(model, data, controls=controls, **arguments(response, reading))
    output.present(sr.importance(fit, groups=groups, level=level, **given(vars(resampling))))


def validate(
    file: File,
    model: Model,
    *,
    response: Response,
    choice: Choice,
    coordinates: CoordinateOptions,
    folds: Folds = None,
    digits: Digits = 3,
    output: PlottedOutput,
    reading: Reading,
) -> None:
    """Say how well the model predicts rows that it has not seen."""
    output.check(data := locate(file))
    options = arguments(response, choice, coordinates, reading) | given({"folds": folds})
    output.present(sr.validate(model, data, **options), digits=digits)


def path(
    file: File,
    model: Model,
    *,
    response: Response,
    choice: Choice,
    coordinates: CoordinateOptions,
    folds: Folds = None,
    output: PlottedOutput,
    reading: Reading,
) -> None:
    """Trace the coefficients as the shrinkage grows: of ridge, or the estimator that is named."""
    output.check(data := locate(file))
    options = arguments(response, choice, coordinates, reading) | given({"folds": folds})
    output.present(sr.path(model, data, **options))
