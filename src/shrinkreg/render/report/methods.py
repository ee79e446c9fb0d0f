"""A paragraph that can go into a paper as it stands, and the way to repeat the analysis."""

from collections.abc import Iterator

from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import confidence, number
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.render.about_fit import cited, title_of
from shrinkreg.render.document import Block, Code, Notes
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.references import cited_in
from shrinkreg.render.report.repeating import Call
from shrinkreg.shrinkage.rules import Rule
from shrinkreg.version import __version__

SCALES = {"unit": "scaled to unit length", "sd": "scaled to unit variance", "none": "not scaled"}
DESCRIPTIONS = {  # of the estimators that no formula or single source defines
    "adaptive": "The estimator was adaptive: it learns the kind and amount of shrinkage from the "
    "data, by weighing normal priors that range from ridge regression (Hoerl and Kennard 1970) to "
    "dropping the weak principal components (Massy 1965)."
}
ROLES = {
    "weights": "The rows had case weights",
    "trials": "The response counted successes out of each row's trials",
    "offset": "The model had an offset",
}


def of(analyses: Analyses, call: Call, output: str) -> Iterator[Block]:
    fit = analyses.fit
    sentences = [*_model(fit), *_rows(fit, call), *_shrinkage(fit), *_inference(analyses)]
    paragraph = " ".join([*sentences, f"We used shrinkreg {__version__}."])
    yield paragraph
    if command := call.command(output):
        yield from ("This command makes the report again:", Code(command))
    else:
        yield "With the same data, this Python makes the report again:"
        yield Code(f"import shrinkreg as sr\n{call.python(output)}")
    rules = [rule for rule in fit.method.settings.values() if isinstance(rule, Rule)]
    sources = [part.source for part in (fit.base, fit.method.estimator, *rules)]
    yield Notes(cited_in(paragraph, sources), "References")


def _model(fit: Fit) -> Iterator[str]:
    design, base = fit.design, fit.base
    predictors = listing(design.terms, most=12) or "a constant"
    if fit.method.intercept == "none":
        predictors += ", without an intercept,"
    yield (
        f"We modelled '{design.response}' on {predictors} in {counted(fit.n, 'row')}, by "
        f"{cited(base.title, base.source)}."
    )
    if equations := fit.method.restrictions:
        equations = [equations] if isinstance(equations, str) else equations
        yield f"The coefficients were restricted by {listing(equations)}."


def _rows(fit: Fit, call: Call) -> Iterator[str]:
    """What a reader must know of the rows to repeat the fit."""
    recipe = fit.design.recipe
    for role, sentence in ROLES.items():
        value = call.options.get(role)
        if value is not None or (role == "offset" and (recipe.offsets or recipe.needs_offset)):
            yield f"{sentence} ('{value}')." if isinstance(value, str) else f"{sentence}."
    if dropped := fit.design.origin.tally.incomplete:
        yield f"We left out {counted(dropped, 'further row')} with missing values."


def _coordinates(method: Method) -> str:
    prepared = SCALES[method.scale]
    if method.intercept == "free":
        prepared = f"centred and {prepared}"
    shrunk = "coefficients" if method.intercept == "shrunk" else "slopes"
    if method.free:
        shrunk += f", other than that of {listing(method.free)},"
    toward = "zero" if method.target is None else "a prior guess"
    if method.target_fraction:
        toward = f"{method.target_fraction:g} times their unshrunk values"
    return f"With the predictors {prepared}, we shrank the {shrunk} toward {toward}."


def _shrinkage(fit: Fit) -> Iterator[str]:
    method, estimator = fit.method, fit.method.estimator
    if not estimator.shrinks:
        return
    yield _coordinates(method)
    used = cited(f"We used the {title_of(estimator)} estimator", estimator.source)
    if estimator.name in DESCRIPTIONS and estimator.tunes_itself:
        yield DESCRIPTIONS[estimator.name]
    elif not estimator.formula:
        yield f"{used}."
    elif estimator.has_factors:
        yield f"{used}, with filter factors {estimator.formula}."
    else:
        yield f"{used}, defined as: {estimator.formula}."
    for name, value in fit.tuning.items():
        if isinstance(rule := method.settings[name], Rule):
            source = "" if rule.name == "auto" else rule.source  # which is this package
            how = "; ".join(filter(None, [rule.definition, source]))
            yield cited(f"The rule '{rule.name}'", how) + f" gave {name} = {number(value, 4)}."
        else:
            yield f"We fixed {name} at {value:g}."


def _inference(analyses: Analyses) -> Iterator[str]:
    about, comparison = analyses.table.attrs, analyses.comparison
    yield f"The {confidence(about['level'])} intervals are {about['label']}."
    if analyses.fit.method.estimator.shrinks and analyses.table.p_value.notna().any():
        yield "P-values are those of the unshrunk fit, and are not adjusted for multiple tests."
    if not isinstance(analyses.diagnosis, str):
        yield (
            "We assessed collinearity by variance inflation factors and condition numbers "
            "(Belsley, Kuh and Welsch 1980)."
        )
    if not isinstance(comparison, str) and comparison.table.cv.notna().any():
        scheme = comparison.scheme if comparison.forecasts else f"{comparison.scheme} (Stone 1974)"
        yield (
            f"We compared {len(comparison.table)} estimators by {comparison.loss} in {scheme}, "
            "repeating the tuning inside every fold."
        )
