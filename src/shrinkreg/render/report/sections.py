"""The body of a report, with its plots as images. A part that cannot be made says why."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib.style

from shrinkreg.bases import Base
from shrinkreg.errors import ShrinkregError
from shrinkreg.render.document import Block, Notes
from shrinkreg.render.plots import analyses as analysis_plots
from shrinkreg.render.plots import fits as fit_plots
from shrinkreg.render.plots.canvas import drawn, offscreen
from shrinkreg.render.report.finding import Analyses
from shrinkreg.render.summaries import analyses as analysis_tables
from shrinkreg.render.summaries import fits as fit_tables

HALF, WIDE = (4.1, 3.1), (5.0, 3.1)  # inches: small enough to stay legible on a phone
MOST_VECTOR_POINTS = 200  # more points than this take less room as pixels
STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # the browser draws the letters, in any script
    "svg.hashsalt": "shrinkreg",  # the same data give the same page
    "axes.edgecolor": "#6b7280",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
}
FONTS = "system-ui,'Segoe UI',Helvetica,Arial,sans-serif"
ABOUT_COLUMNS = ("collinearity", "coefficients", "combinations")
ABOUT_ROWS = ("rows", "errors")


@dataclass(frozen=True)
class Figure:
    uri: str
    caption: str
    inches: float


def figure(
    draw: Callable[..., object],
    result: Any,
    caption: str,
    size: tuple[float, float] = HALF,
    **options: Any,
) -> Figure:
    """Drawn without pyplot and without the user's styles, which it leaves as they were."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas, ax = offscreen(size)
        for line in drawn(draw, result, ax, **options).lines:
            line.set_rasterized(len(line.get_xydata()) > MOST_VECTOR_POINTS)  # type: ignore[arg-type]
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        canvas.savefig(buffer := io.StringIO(), format="svg", dpi=170, metadata=metadata)
    svg = re.sub(r"\s+", " ", buffer.getvalue()[buffer.getvalue().index("<svg") :])
    svg = re.sub(r"font-family: 'DejaVu Sans'[^;\"]*", f"font-family:{FONTS}", svg)
    svg = re.sub(r'<path d="[^"]*', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg)
    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return Figure(uri, caption, size[0])


Part = Block | list[Figure]  # figures in a list stand side by side


def of(analyses: Analyses) -> dict[str, list[Part]]:
    sections = {
        "Diagnosis": _diagnosis,
        "Coefficients": _coefficients,
        "Other estimators": _comparison,
        "Residual checks": _residuals,
    }
    return {title: list(_as_far_as_possible(parts(analyses))) for title, parts in sections.items()}


def _as_far_as_possible(parts: Iterator[Part]) -> Iterator[Part]:
    try:
        yield from parts
    except ShrinkregError as error:
        yield f"The rest of this section could not be made. {error}"


def _diagnosis(analyses: Analyses) -> Iterator[Part]:
    if isinstance(diagnosis := analyses.diagnosis, str):
        yield f"No diagnosis could be made. {diagnosis}"
        return
    yield from analysis_tables.paragraphs(diagnosis, ABOUT_COLUMNS)
    if diagnosis.severity == "wide" or diagnosis.vif.count() < 2:
        return
    yield [
        figure(
            analysis_plots.vif,
            diagnosis,
            "How many times the other predictors inflate the variance of each coefficient. Past "
            "the dashed line at 10, that is usually thought harmful.",
            most=12,
        ),
        figure(
            analysis_plots.correlations,
            diagnosis,
            "Correlations between the predictors, from −1 (red) to 1 (blue).",
            most=12,
        ),
    ]
    yield analysis_tables.condition_numbers(diagnosis)
    yield Notes([note for note in diagnosis.notes if note not in analyses.fit.notes], title="")


def _coefficients(analyses: Analyses) -> Iterator[Part]:
    fit, table = analyses.fit, analyses.table
    if fit_plots.of_interest(fit):
        caption = (
            f"The change in {fit_tables.outcome_of(fit)} that goes with a rise of one standard "
            "deviation (SD) in each predictor. Where a bar crosses zero, the sign is uncertain."
        )
        if table.lower[fit_plots.of_interest(fit)].isna().any():
            caption += " A point without a bar has no interval, and may be far out."
        yield [figure(fit_plots.coefficients_from, fit, caption, WIDE, table=table, most=40)]
    controls = [fit.design.names[j - 1] for j in fit.method.controlled(fit.design)]
    yield fit_tables.coefficients(fit, table.loc[[*table.index.drop(controls), *controls]])
    yield fit_tables.statistics(fit)
    for title, frame in fit_tables.further_tables(fit, table.attrs["level"]).items():
        yield fit_tables.further_table(title, frame)
    yield Notes([note for note in fit.notes if note not in fit.warnings])


def _comparison(analyses: Analyses) -> Iterator[Part]:
    if isinstance(comparison := analyses.comparison, str):
        yield f"The estimators could not be compared. {comparison}"
        return
    fit = analyses.fit
    yield comparison.headline
    yield analysis_tables.ranking(comparison)
    notes = [note for note in comparison.notes if note not in fit.notes]
    yield Notes([analysis_tables.key(comparison), *notes], title="")
    caption = "How well each predicts rows it has not seen. Lower is better."
    ranked = comparison.table.cv.notna().any()
    figures = [figure(analysis_plots.losses, comparison, caption)] if ranked else []
    estimator = fit.method.estimator
    if estimator.shrinks and estimator.has_factors and fit.solution.problem.p > 1:
        caption = (
            "How much of the unshrunk estimate this report's estimator keeps in each direction. "
            "The data say least about the directions on the left."
        )
        figures.append(figure(fit_plots.factors, fit, caption))
    if figures:
        yield figures
    if fit.solution.problem.p > 1:
        caption = "The slopes as ridge shrinkage grows. Those that swing are the unstable ones."
        yield [figure(fit_plots.FIT_PLOTS["trace"], fit, caption, WIDE, estimator="ridge")]


def _residuals(analyses: Analyses) -> Iterator[Part]:
    fit, diagnosis = analyses.fit, analyses.diagnosis
    if not isinstance(diagnosis, str):
        yield from analysis_tables.paragraphs(diagnosis, ABOUT_ROWS)
    yield [figure(draw, fit, caption) for draw, caption in _residual_plots(fit.base)]
    if not isinstance(diagnosis, str) and diagnosis.checks.p.notna().any():
        yield analysis_tables.checks(diagnosis)


def _residual_plots(base: Base) -> Iterator[tuple[Callable[..., None], str]]:
    """Those that suit the base, each with its caption."""
    if base.distribution.support.binary or base.distribution.support.ranked:
        band = "If the model is right, about 95% of these averages lie within the grey band."
        line = (
            "Points near the line mean that the predictions can be taken at face value, at "
            "least in these rows."
        )
    elif base.censored:
        band = "Rows far above zero had their event early for their risk, and those far below late."
        line = "Survival by thirds of risk. If the model is right, it follows the dotted curves."
    else:
        band = (
            "Residuals should form an even band about zero. A bend suggests a missing term, and a "
            "funnel unequal variance."
        )
        line = "The response against the model's value for it."
    yield fit_plots.residuals, band
    yield fit_plots.observed, line
    if not base.additive:
        return
    tails = "Normal errors follow the line. Ends that leave it are heavy tails or outliers."
    yield fit_plots.quantiles, tails
    if "outliers" in base.allows_for:
        yield fit_plots.weights, "Rows near 0 were treated as outliers, and count for little."
    else:
        runs = (
            "Residuals in order. In a time series, long runs on one side suggest serial correlation"
        )
        ending = ", which this model allows for." if base.ordered else "."
        yield fit_plots.sequence, runs + ending
