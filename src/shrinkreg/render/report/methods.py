"""A paragraph that can go into a paper as it stands, and the way to repeat the analysis."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shrinkreg import __version__
from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import confidence, number
from shrinkreg.render.about_fit import cited, is_shrunk
from shrinkreg.render.document import Block, Code, Notes
from shrinkreg.render.report.references import cited_in
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Rule

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit
    from shrinkreg.render.report.analyses import Analyses
    from shrinkreg.render.report.repeating import Call

SCALES = {"unit": "scaled to unit length", "sd": "scaled to unit variance", "none": "not scaled"}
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
    yield Notes(cited_in(paragraph), "References")


def _model(fit: Fit) -> Iterator[str]:
    design, base = fit.design, fit.method.base
    predictors = listing(design.terms, most=12) or "a constant"
    yield (
        f"We modelled '{design.response}' on {predictors}"
        f"{', without an intercept,' * (fit.method.intercept == 'none')} in "
        f"{counted(fit.n, 'row')}, by {cited(base.title, base.source * (base.name != 'ols'))}."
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


def _shrinkage(fit: Fit) -> Iterator[str]:
    if not is_shrunk(fit):
        return
    method, estimator = fit.method, fit.method.estimator
    toward = "zero" if method.target is None else "a prior guess"
    if method.target_fraction:
        toward = f"{method.target_fraction:g} times their unshrunk values"
    yield (
        f"With the predictors {'centred and ' * (method.intercept == 'free')}"
        f"{SCALES[method.scale]}, we shrank the "
        f"{'coefficients' if method.intercept == 'shrunk' else 'slopes'}"
        f"{f', other than that of {listing(method.free)},' * bool(method.free)} toward {toward}."
    )
    if estimator is ADAPTIVE:
        yield (
            "The estimator was adaptive: it learns the kind and amount of shrinkage from the data, "
            "by weighing normal priors that range from ridge regression (Hoerl and Kennard 1970) "
            "to dropping the weak principal components (Massy 1965)."
        )
    else:
        formula = f", with filter factors {estimator.formula}" * bool(estimator.formula)
        name = estimator.title or f"'{estimator.name}'"
        yield cited(f"We used the {name} estimator", estimator.source) + f"{formula}."
    for name, value in fit.tuning.items():
        if isinstance(rule := method.settings[name], Rule):
            how = "; ".join(filter(None, [rule.definition, rule.source * (rule.name != "auto")]))
            yield cited(f"The rule '{rule.name}'", how) + f" gave {name} = {number(value, 4)}."
        else:
            yield f"We fixed {name} at {value:g}."


def _inference(analyses: Analyses) -> Iterator[str]:
    about, comparison = analyses.table.attrs, analyses.comparison
    yield f"The {confidence(about['level'])} intervals are {about['label']}."
    if is_shrunk(analyses.fit) and analyses.table.p_value.notna().any():
        yield "P-values are those of the unshrunk fit, and are not adjusted for multiple tests."
    if not isinstance(analyses.diagnosis, str):
        yield (
            "We assessed collinearity by variance inflation factors and condition numbers "
            "(Belsley, Kuh and Welsch 1980)."
        )
    if not isinstance(comparison, str) and comparison.table.cv.notna().any():
        yield (
            f"We compared {len(comparison.table)} estimators by {comparison.loss} in "
            f"{comparison.scheme}{' (Stone 1974)' * ('cross' in comparison.scheme)}, repeating the "
            "tuning inside every fold."
        )
