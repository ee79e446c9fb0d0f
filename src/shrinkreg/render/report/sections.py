"""The body of a report. A part that cannot be made gives way to the reason."""

from collections.abc import Callable, Iterator

from shrinkreg.bases import Base
from shrinkreg.errors import ShrinkregError
from shrinkreg.render.about_fit import outcome_of
from shrinkreg.render.document import Block, Notes
from shrinkreg.render.plots import comparison as comparison_plots
from shrinkreg.render.plots import diagnosis as diagnosis_plots
from shrinkreg.render.plots import fit as fit_plots
from shrinkreg.render.plots.coefficients import coefficients_from
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.figures import WIDE, Figure, figure
from shrinkreg.render.summaries import comparison as comparison_tables
from shrinkreg.render.summaries import diagnosis as diagnosis_tables
from shrinkreg.render.summaries import fit as fit_tables

Part = Block | list[Figure]  # figures in a list stand side by side

ABOUT_COLUMNS = ("collinearity", "coefficients", "combinations")
ABOUT_ROWS = ("rows", "errors")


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
    yield from diagnosis_tables.paragraphs(diagnosis, ABOUT_COLUMNS)
    if diagnosis.severity == "wide" or diagnosis.vif.count() < 2:
        return
    yield [
        figure(
            diagnosis_plots.vif,
            diagnosis,
            "How many times the other predictors inflate the variance of each coefficient. Past "
            "the dashed line at 10, that is usually thought harmful.",
            most=12,
        ),
        figure(
            diagnosis_plots.correlations,
            diagnosis,
            "Correlations between the predictors, from −1 (red) to 1 (blue).",
            most=12,
        ),
    ]
    yield diagnosis_tables.condition_numbers(diagnosis)
    yield Notes([note for note in diagnosis.notes if note not in analyses.fit.notes], title="")


def _coefficients(analyses: Analyses) -> Iterator[Part]:
    fit, table = analyses.fit, analyses.table
    if fit.design.names:
        caption = (
            f"The change in {outcome_of(fit)} that goes with a rise of one standard "
            "deviation (SD) in each predictor. Where a bar crosses zero, the sign is uncertain."
        )
        yield [figure(coefficients_from, fit, caption, WIDE, table=table, most=40)]
    yield fit_tables.coefficients(fit, table)
    yield fit_tables.statistics(fit)
    for title, frame in fit.tables(table.attrs["level"]).items():
        yield fit_tables.further_table(title, frame)
    yield Notes([note for note in fit.notes if note not in fit.warnings])


def _comparison(analyses: Analyses) -> Iterator[Part]:
    if isinstance(comparison := analyses.comparison, str):
        yield f"The estimators could not be compared. {comparison}"
        return
    fit = analyses.fit
    yield comparison.headline
    yield comparison_tables.ranking(comparison)
    notes = [note for note in comparison.notes if note not in fit.notes]
    yield Notes([comparison_tables.key(comparison), *notes], title="")
    measure = "cv" if comparison.table.cv.notna().any() else "error"
    meaning = "How well each predicts rows it has not seen" if measure == "cv" else "Expected error"
    figures = [figure(comparison_plots.PLOTS[measure], comparison, f"{meaning}. Lower is better.")]
    estimator = fit.method.estimator
    if estimator.shrinks and estimator.has_factors and fit.solution.problem.p > 1:
        caption = (
            "How much of the unshrunk estimate this report's estimator keeps in each direction. "
            "The data say least about the directions on the left."
        )
        figures.append(figure(fit_plots.factors, fit, caption))
    yield figures
    if fit.solution.problem.p > 1:
        caption = "The slopes as ridge shrinkage grows. Those that swing are the unstable ones."
        yield [figure(fit_plots.PLOTS["trace"], fit, caption, WIDE, estimator="ridge")]


def _residuals(analyses: Analyses) -> Iterator[Part]:
    fit, diagnosis = analyses.fit, analyses.diagnosis
    if not isinstance(diagnosis, str):
        yield from diagnosis_tables.paragraphs(diagnosis, ABOUT_ROWS)
    yield [figure(draw, fit, caption) for draw, caption in _residual_plots(fit.base)]
    if not isinstance(diagnosis, str) and diagnosis.checks.p.notna().any():
        yield diagnosis_tables.checks(diagnosis)


def _residual_plots(base: Base) -> Iterator[tuple[Callable[..., None], str]]:
    """Those that suit the base, each with its caption."""
    if base.distribution.support.binary:
        band = "If the model is right, about 95% of these averages lie within the grey band."
        line = (
            "Points near the line mean that the probabilities can be taken at face value, at "
            "least in these rows."
        )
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
            "Residuals in the order of the rows. Long runs on one side suggest serial correlation"
        )
        ending = ", which this model allows for." if base.ordered else "."
        yield fit_plots.sequence, runs + ending
