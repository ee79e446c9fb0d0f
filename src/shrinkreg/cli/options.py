"""The options that commands share, and the arguments of the library that they stand for."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from shrinkreg import datasets
from shrinkreg.errors import SpecificationError

DATA, ESTIMATOR, INTERVALS = "The model", "Shrinkage", "Intervals"
OUTPUT, TABLE = "Output", "The table"
READING = "Reading the file (needed only where a message asks)"

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, Excel, Parquet, SPSS, Stata or SAS; a quoted pattern of CSV or Parquet files; "
        "or a data set such as motor_trend.",
    ),
]
MODEL = 'The response\'s name, or a formula such as "y ~ a + log(b)".'
Model = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL)]


def option(panel: str, value: str, meaning: str, *names: str) -> Any:
    """`value` is what the help calls the option's value; a switch has none."""
    return typer.Option(*names, metavar=value, help=meaning, rich_help_panel=panel)


def locate(file: str) -> str | Path:
    """A file of that name comes before a bundled data set."""
    return datasets.path(file) if file in datasets.names() and not os.path.lexists(file) else file


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != []}


def numbers_by_name(flag: str, pairs: list[str], word: str | None = None) -> dict[str, Any]:
    """`word` may stand in place of a number."""
    try:
        split = (map(str.strip, pair.rsplit("=", 1)) for pair in pairs)
        return {name: value if value == word else float(value) for name, value in split}
    except ValueError:
        raise SpecificationError(
            f"{flag} takes a column and a number, as in {flag} age=10. Repeat it for each column."
        ) from None


@dataclass(frozen=True)
class OptionGroup:
    """Options that several commands share. Each field is one."""

    @property
    def arguments(self) -> dict[str, Any]:
        return given(asdict(self))


@dataclass(frozen=True)
class Reading(OptionGroup):
    sheet: Annotated[str | None, option(READING, "NAME", "A sheet's name or position.")] = None
    encoding: Annotated[str | None, option(READING, "NAME", "If not UTF-8, such as cp1252.")] = None
    separator: Annotated[str | None, option(READING, "MARK", "A character, tab or space.")] = None
    decimal: Annotated[str | None, option(READING, "MARK", "The decimal mark: . or ,")] = None
    header: Annotated[int | None, option(READING, "ROW", "The row of names; 0 for none.")] = None
    last_row: Annotated[int | None, option(READING, "ROW", "The table's last row.")] = None
    date_order: Annotated[str | None, option(READING, "ORDER", "dmy, mdy or ymd.")] = None
    totals: Annotated[str | None, option(READING, "WHAT", "drop or keep rows of totals.")] = None
    labelled: Annotated[
        str | None, option(READING, "AS", "factors or numbers: SPSS, Stata and SAS value labels.")
    ] = None
    missing: Annotated[
        list[str] | None, option(READING, "TEXT", "Also means missing, such as -999. Repeatable.")
    ] = None
    text: Annotated[
        list[str] | None, option(READING, "COLUMN", "Read as labels, not numbers. Repeatable.")
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        return given({"read": given(asdict(self)) or None})


@dataclass(frozen=True)
class Response(OptionGroup):
    base: Annotated[
        str | None,
        option(
            DATA,
            "NAME",
            "The unshrunk fit: ols (the default); huber, bisquare or mm for outliers; logistic, "
            "firth, probit or cloglog for yes/no; beta for proportions; poisson, negbin or bell "
            "for counts, and zip or zinb with extra zeros; gamma or inverse_gaussian for amounts; "
            "ordinal for ratings; cox for censored times; ar1 for a time series; heteroscedastic. "
            'Settings go in the name: "huber(c=1.5)".',
            "--base",
            "-b",
        ),
    ] = None
    weights: Annotated[
        str | None, option(DATA, "COLUMN", "Relative weights, such as a survey's.")
    ] = None
    counts: Annotated[
        str | None, option(DATA, "COLUMN", "How many identical rows each row stands for.")
    ] = None
    offset: Annotated[
        str | None, option(DATA, "COLUMN", 'Added to the linear predictor: "log(years)".')
    ] = None
    trials: Annotated[
        str | None, option(DATA, "COLUMN", "The response counts successes out of these.")
    ] = None
    event: Annotated[
        str | None, option(DATA, "LEVEL", "The level of a yes/no response to model.")
    ] = None
    time: Annotated[
        str | None, option(DATA, "COLUMN", "The period or date, which puts the rows in order.")
    ] = None
    groups: Annotated[
        str | None, option(DATA, "COLUMN", "The clusters' labels, or the units of a panel.")
    ] = None


@dataclass(frozen=True)
class Choice(OptionGroup):
    estimator: Annotated[
        str | None,
        option(
            ESTIMATOR,
            "NAME",
            'adaptive (the default), none, ridge, "kl(k=0.01)", or any in shrinkreg list.',
            "--estimator",
            "-e",
        ),
    ] = None
    k: Annotated[
        str | None, option(ESTIMATOR, "VALUE", "auto, a number or a rule.", "--k", "-k")
    ] = None
    d: Annotated[str | None, option(ESTIMATOR, "VALUE", "The same for d.", "--d", "-d")] = None
    r: Annotated[
        str | None, option(ESTIMATOR, "VALUE", "The components that pls or pcr keeps.", "--r")
    ] = None
    l1: Annotated[
        str | None, option(ESTIMATOR, "SHARE", "The lasso's share of elastic_net's penalty.")
    ] = None


Controls = Annotated[
    list[str] | None,
    option(
        ESTIMATOR, "TERM", "Adjust for this term: it is not shrunk, and is no finding. Repeatable."
    ),
]
Folds = Annotated[int | None, option(ESTIMATOR, "N", "Of the cross-validation.")]


@dataclass(frozen=True)
class CoordinateOptions(OptionGroup):
    controls: Controls = None
    free: Annotated[
        list[str] | None, option(ESTIMATOR, "COLUMN", "Do not shrink this column. Repeatable.")
    ] = None
    target: Annotated[
        list[str] | None, option(ESTIMATOR, "COLUMN=B", "Shrink toward B, not 0. Repeatable.")
    ] = None
    target_fraction: Annotated[
        float | None, option(ESTIMATOR, "SHARE", "Shrink toward this share of the unshrunk fit.")
    ] = None
    restrict: Annotated[
        list[str] | None,
        option(
            ESTIMATOR, "EQUATION", 'Such as "a + b = 1", "a >= 0", "a = 2 +/- 0.1". Repeatable.'
        ),
    ] = None
    scale: Annotated[str | None, option(ESTIMATOR, "HOW", "unit (default), sd or none.")] = None
    intercept: Annotated[
        str | None, option(ESTIMATOR, "HOW", "free (default), shrunk or none.")
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        values = asdict(self)
        values["restrictions"] = values.pop("restrict")
        return given(values | {"target": self.target and numbers_by_name("--target", self.target)})


Level = Annotated[float, option(INTERVALS, "SHARE", "The intervals' level.")]
Cov = Annotated[
    str | None, option(INTERVALS, "KIND", 'model (textbook), hc3, hac, "hac(lags=4)" or cluster.')
]


@dataclass(frozen=True)
class ForPaper(OptionGroup):
    paper: Annotated[bool, option(TABLE, "", "Give only the table, as for a paper.", "--paper")] = (
        False
    )
    digits: Annotated[int | None, option(TABLE, "N", "Significant digits; by default 4.")] = None
    decimals: Annotated[int | None, option(TABLE, "N", "Digits after the point.")] = None
    caption: Annotated[str | None, option(TABLE, "TEXT", "Its caption.")] = None
    label: Annotated[str | None, option(TABLE, "KEY", "Its label in LaTeX, as tab:mse.")] = None
    math: Annotated[
        list[str] | None,
        option(TABLE, "NAME=TEX", r"Show a name as mathematics: 'kl=\hat\beta_k'."),
    ] = None
    focus: Annotated[
        list[str] | None, option(TABLE, "NAME", "An estimator to repeat beside all its rivals.")
    ] = None
    width: Annotated[
        float | None, option(TABLE, "POINTS", "The page's width in LaTeX; by default 345.")
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        return super().arguments | given({"math": dict(pairs_of("--math", self.math)) or None})


def pairs_of(flag: str, pairs: list[str] | None) -> list[tuple[str, str]]:
    """Each is cut at the first = outside brackets, since a name may be kl(k=hkb)."""
    found = []
    for pair in pairs or []:
        signs = (i for i, character in enumerate(pair) if character == "=")
        if not (
            at := next((i for i in signs if pair.count("(", 0, i) <= pair.count(")", 0, i)), 0)
        ):
            raise SpecificationError(f"{flag} takes NAME=VALUE. Repeat it for each name.")
        found.append((pair[:at].strip(), pair[at + 1 :].strip()))
    return found


Digits = Annotated[
    int,
    typer.Option(min=1, max=17, metavar="N", help="Significant digits.", rich_help_panel=OUTPUT),
]


@dataclass(frozen=True)
class Intervals(OptionGroup):
    level: Level = 0.95
    interval: Annotated[
        str | None, option(INTERVALS, "METHOD", "default, posterior, bootstrap or wald.")
    ] = None
    draws: Annotated[int | None, option(INTERVALS, "N", "The bootstrap's draws.")] = None
    seed: Annotated[int | None, option(INTERVALS, "N", "The bootstrap's seed.")] = None
    cov: Cov = None

    @property
    def arguments(self) -> dict[str, Any]:
        """For the fit."""
        return given({"cov": self.cov})

    @property
    def display(self) -> dict[str, Any]:
        """For its summary."""
        values = {"method": self.interval, "draws": self.draws, "seed": self.seed}
        return given({"level": self.level, **values})


def arguments(*groups: OptionGroup) -> dict[str, Any]:
    return {name: value for group in groups for name, value in group.arguments.items()}
