"""Tables, plots and the report, as functions of results."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from shrinkreg.errors import SpecificationError, listing, unknown

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.axes import Axes

    from shrinkreg.render.document import Document

# By the name of a result's class: its function in `summaries`, and its dict of plots in `plots`.
# They are named, not imported, so that printing a fit loads neither the analyses nor the studies.
RENDERERS = {
    "Fit": {"summary": "fits:of_fit", "plots": "fits:FIT_PLOTS"},
    "SavedFit": {"summary": "saved:of_saved", "plots": "fits:SAVED_PLOTS"},
    "ShrunkModel": {"summary": "external:of_shrunk"},
    "Hypothesis": {"summary": "fits:of_hypothesis"},
    "BayesianFit": {"summary": "posterior:of_posterior", "plots": "fits:POSTERIOR_PLOTS"},
    "Diagnosis": {"summary": "analyses:of_diagnosis", "plots": "analyses:DIAGNOSIS_PLOTS"},
    "Comparison": {"summary": "analyses:of_comparison", "plots": "analyses:COMPARISON_PLOTS"},
    "Importance": {"summary": "terms:of_importance", "plots": "terms:IMPORTANCE_PLOTS"},
    "Selection": {"summary": "terms:of_selection", "plots": "terms:SELECTION_PLOTS"},
    "Validation": {"summary": "validation:of_validation", "plots": "validation:VALIDATION_PLOTS"},
    "Dominance": {"summary": "analyses:of_dominance", "plots": "paths:DOMINANCE_PLOTS"},
    "Path": {"summary": "paths:of_path", "plots": "paths:PATH_PLOTS"},
    "Simulation": {"summary": "study:of_simulation", "plots": "study:SIMULATION_PLOTS"},
    "Reproduction": {"summary": "papers:of_reproduction", "plots": "papers:REPRODUCTION_PLOTS"},
}


def summary(result: object, **options: Any) -> Document:
    """A result as a document that prints, shows in a notebook and exports."""
    write = resolve_name(f"{__name__}.summaries.{_entry_for(result, 'summary')}")
    _refuse_unknown_options(write, options)
    return write(result, **options)


def plot(result: object, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one of a result's plots, by default the first, on `ax` or on a new figure."""
    plots = resolve_name(f"{__name__}.plots.{_entry_for(result, 'plots')}")
    kind = next(iter(plots)) if kind is None else kind
    if not isinstance(kind, str) or kind not in plots:
        raise SpecificationError(
            f"There is no plot {kind!r} of this result. Choose {listing(plots, 16, 'or')}, and "
            "give any axes as ax=."
        )
    _refuse_unknown_options(plots[kind], options)
    from shrinkreg.render.plots.canvas import drawn

    return drawn(plots[kind], result, ax, **options)


def publish(result: object, folder: Any, more: dict[str, Any]) -> list[Path]:
    """Write a study's tables and figures as files for a paper."""
    return resolve_name(f"{__name__}.manuscript:write")(result, folder, more)


def _entry_for(result: object, what: str) -> str:
    for ancestor in reversed(type(result).__mro__):  # ours first, whatever a subclass is called
        if what in RENDERERS.get(ancestor.__name__, {}):
            return RENDERERS[ancestor.__name__][what]
    raise SpecificationError(f"A {type(result).__name__} has no {what}.")


def _refuse_unknown_options(function: Callable[..., Any], options: dict[str, Any]) -> None:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    names = [parameter.name for parameter in parameters if parameter.name != "ax"]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not takes_any and (strays := [word for word in options if word not in names]):
        raise SpecificationError(unknown("option", strays[0], names))
