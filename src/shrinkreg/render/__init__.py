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

# Where a result's type is defined: the module with its `summary`, and the one with its `PLOTS`.
# They are named, not imported, so that printing a fit loads neither Matplotlib nor the studies.
_VIEWS = {
    "model.result": ("summaries.fit", "plots.fit"),
    "model.saving": ("summaries.saved", None),
    "model.inference.hypotheses": ("summaries.hypothesis", None),
    "model.bayesian": ("summaries.posterior", "plots.posterior"),
    "analysis.diagnosis": ("summaries.diagnosis", "plots.diagnosis"),
    "analysis.comparison": ("summaries.comparison", "plots.comparison"),
    "analysis.dominating": ("summaries.dominance", "plots.dominance"),
    "analysis.paths": ("summaries.path", "plots.path"),
    "study.papers": ("papers", "papers_plots"),
    "study": ("study", "study_plots"),
}


def summary(result: Any, **options: Any) -> Document:
    """A result as a document that prints, shows in a notebook and exports."""
    write = _view(result, 0).summary
    _check(write, options)
    return write(result, **options)


def plot(result: Any, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one of a result's plots, by default the first, on `ax` or on a new figure."""
    plots = _view(result, 1).PLOTS
    kind = next(iter(plots)) if kind is None else kind
    if not isinstance(kind, str) or kind not in plots:
        raise SpecificationError(
            f"There is no plot {kind!r} of this result. Choose {listing(plots, 16, 'or')}, and "
            "give any axes as ax=."
        )
    _check(plots[kind], options)
    from shrinkreg.render.plots.canvas import drawn

    return drawn(plots[kind], result, ax, **options)


def _view(result: Any, which: int) -> Any:
    for kind in type(result).__mro__:
        for home, modules in _VIEWS.items():
            if kind.__module__.startswith(f"shrinkreg.{home}") and modules[which]:
                return import_module(f"{__name__}.{modules[which]}")
    raise SpecificationError(f"A {type(result).__name__} has no {('summary', 'plots')[which]}.")


def _check(function: Callable[..., Any], options: dict[str, Any]) -> None:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    names = [parameter.name for parameter in parameters if parameter.name != "ax"]
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for word in options.keys() - set(names):
            raise SpecificationError(unknown("option", word, names))
