"""Tables, plots and the report, as functions of results."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from shrinkreg.errors import SpecificationError, listing, unknown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkreg.render.document import Document

# By the module that defines a result's type: where its `summary` is, and where its `PLOTS` are.
# They are named, not imported, so that printing a fit loads neither Matplotlib nor the studies.
_SUMMARIES = {
    "model.result": "summaries.fit",
    "model.saving": "summaries.saved",
    "model.inference.hypotheses": "summaries.hypothesis",
    "model.bayesian": "summaries.posterior",
    "analysis.diagnosis": "summaries.diagnosis",
    "analysis.comparison": "summaries.comparison",
    "analysis.dominance": "summaries.dominance",
    "analysis.paths": "summaries.path",
    "study.papers": "papers",
    "study": "study",
}
_PLOTS = {
    "model.result": "plots.fit",
    "model.bayesian": "plots.posterior",
    "analysis.diagnosis": "plots.diagnosis",
    "analysis.comparison": "plots.comparison",
    "analysis.dominance": "plots.dominance",
    "analysis.paths": "plots.path",
    "study.papers": "papers_plots",
    "study": "study_plots",
}


def summary(result: Any, **options: Any) -> Document:
    """A result as a document that prints, shows in a notebook and exports."""
    write = _module_for(result, _SUMMARIES, "summary").summary
    _refuse_unknown_options(write, options)
    return write(result, **options)


def plot(result: Any, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one of a result's plots, by default the first, on `ax` or on a new figure."""
    plots = _module_for(result, _PLOTS, "plots").PLOTS
    kind = next(iter(plots)) if kind is None else kind
    if not isinstance(kind, str) or kind not in plots:
        raise SpecificationError(
            f"There is no plot {kind!r} of this result. Choose {listing(plots, 16, 'or')}, and "
            "give any axes as ax=."
        )
    _refuse_unknown_options(plots[kind], options)
    from shrinkreg.render.plots.canvas import drawn

    return drawn(plots[kind], result, ax, **options)


def _module_for(result: Any, modules: dict[str, str], what: str) -> Any:
    for kind in type(result).__mro__:
        for home, module in modules.items():
            if kind.__module__.startswith(f"shrinkreg.{home}"):
                return import_module(f"{__name__}.{module}")
    raise SpecificationError(f"A {type(result).__name__} has no {what}.")


def _refuse_unknown_options(function: Callable[..., Any], options: dict[str, Any]) -> None:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    names = [parameter.name for parameter in parameters if parameter.name != "ax"]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not takes_any and (strays := [word for word in options if word not in names]):
        raise SpecificationError(unknown("option", strays[0], names))
