"""The body of a report: what a client reads, and the detail that folds away below it."""

from collections.abc import Callable, Iterator, Mapping

from shrinkreg.bases import Base
from shrinkreg.errors import ShrinkregError
from shrinkreg.render.document import Block, Notes
from shrinkreg.render.plots import fits as fit_plots
from shrinkreg.render.plots import slopes as slope_plots
from shrinkreg.render.plots import terms as term_plots
from shrinkreg.render.plots import validation as validation_plots
from shrinkreg.render.report import advice
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.figures import WIDE, Figure, figure
from shrinkreg.render.summaries import analyses as analysis_tables
from shrinkreg.render.summaries import fits as fit_tables
from shrinkreg.render.summaries import validation as validation_tables
from shrinkreg.render.summaries.columns import controls, of_interest
from shrinkreg.render.summaries.spectrum import spectrum

ABOUT_COLUMNS = ("collinearity", "coefficients", "combinations")
ABOUT_ROWS = ("rows", "errors")
MOST_TERMS = 12

Part = Block | list[Figure]  # figures in a list stand side by side
Sections = dict[str, list[Part]]


def main(analyses: Analyses) -> Sections:
    if not analyses.ranked:
        return {}
    parts = {
        "What could be dropped": advice.what_to_drop,
        "What matters, and how well it predicts": _charts,
    }
    return _made(parts, analyses)


def detail(analyses: Analyses) -> Sections:
    parts = {
        "Coefficients": _coefficients,
        "Collinearity": _collinearity,
        "Checks of the model": _checks,
        "Other estimators": _comparison,
    }
    return _made(parts, analyses)


def _made(
    parts: Mapping[str, Callable[[Analyses], Iterator[Part]]], analyses: Analyses
) -> Sections:
    made = {title: list(_as_far_as_possible(part(analyses))) for title, part in parts.items()}
    return {title: section for title, section in made.items() if section}


def _as_far_as_possible(parts: Iterator[Part]) -> Iterator[Part]:
    try:
        yield from parts
    except ShrinkregError as error:
        yield f"The rest of this section could not be made. {error}"


def _charts(analyses: Analyses) -> Iterator[Part]:
    fit, importance, validation = analyses.fit, analyses.importance, analyses.validation
    figures = []
    if not isinstance(importance, str) and len(analyses.ranked) > 1:
        caption = (
            "How much each explains in these rows. Credit that correlated predictors could both "
            "claim is shared between them."
        )
        figures.append(figure(term_plots.shares, importance, caption, most=MOST_TERMS))
    if len(spectrum(fit)):
        caption = (
            "The coefficients along the spectrum. Neighbours stand in for each other, so do not "
            "read much into a single peak."
        )
        figures.append(figure(slope_plots.curve, fit, caption, table=analyses.table))
    if not isinstance(validation, str):
        caption = (
            "Predictions for rows that the model had not seen, against what happened. If they can "
            "be taken at face value, the blue points follow the dashed line."
        )
        if analyses.controls:
            caption += " The predictions use the controls too."
        figures.append(figure(validation_plots.calibration, validation, caption))
    if figures:
        yield figures


def _coefficients(analyses: Analyses) -> Iterator[Part]:
    fit, table = analyses.fit, analyses.table
    if of_interest(fit) and not len(spectrum(fit)):
        caption = (
            f"The change in {fit_tables.outcome_of(fit)} that goes with a rise of one standard "
            "deviation (SD) in each predictor. Where a bar crosses zero, the sign is uncertain."
        )
        if slope_plots.drawn_whole(fit):
            caption += " A grey diamond is the usual size of a whole term's effect, with no sign."
        if table.lower[of_interest(fit)].isna().any():
            caption += " A point without a bar has no interval, and may be far out."
        yield [figure(slope_plots.coefficients_from, fit, caption, WIDE, table=table, most=20)]
    table = table.loc[[*table.index.drop(controls(fit)), *controls(fit)]]
    yield from fit_tables.tables_of(fit, table, fit_tables.further_tables(fit, analyses.level))
    yield Notes(fit.notes, warnings=fit.warnings)


def _collinearity(analyses: Analyses) -> Iterator[Part]:
    if isinstance(diagnosis := analyses.diagnosis, str):
        yield f"No diagnosis could be made. {diagnosis}"
        return
    yield from analysis_tables.paragraphs(diagnosis, ABOUT_COLUMNS)
    if diagnosis.severity not in ("none", "wide") and not len(spectrum(analyses.fit)):
        yield analysis_tables.inflation(diagnosis, MOST_TERMS)
    yield Notes([note for note in diagnosis.notes if note not in analyses.fit.notes], title="")


def _checks(analyses: Analyses) -> Iterator[Part]:
    fit, diagnosis, validation = analyses.fit, analyses.diagnosis, analyses.validation
    if not isinstance(diagnosis, str):
        yield from analysis_tables.paragraphs(diagnosis, ABOUT_ROWS)
    yield [figure(draw, fit, caption) for draw, caption in _residual_plots(fit.base)]
    if not isinstance(validation, str):
        yield f"The predictions were scored by {validation.scheme}."
        yield validation_tables.measures(validation)
        yield Notes([note for note in validation.notes if note not in fit.notes], title="")


def _residual_plots(base: Base) -> Iterator[tuple[Callable[..., None], str]]:
    """Those that suit the base, each with its caption."""
    if base.distribution.support.binary or base.distribution.support.ranked:
        caption = "If the model is right, about 95% of these averages lie within the grey band."
        yield fit_plots.residuals, caption
    elif base.censored:
        caption = "Survival by thirds of risk. If the model is right, it follows the dotted curves."
        yield fit_plots.observed, caption
    else:
        caption = (
            "Residuals should form an even band about zero. A bend suggests a missing term, and a "
            "funnel unequal variance."
        )
        yield fit_plots.residuals, caption
    if "outliers" in base.allows_for:
        yield fit_plots.weights, "Rows near 0 were treated as outliers, and count for little."


def _comparison(analyses: Analyses) -> Iterator[Part]:
    if isinstance(comparison := analyses.comparison, str):
        yield f"The estimators could not be compared. {comparison}"
        return
    yield comparison.headline
    yield analysis_tables.ranking(comparison)
    yield Notes([note for note in comparison.notes if note not in analyses.fit.notes], title="")
