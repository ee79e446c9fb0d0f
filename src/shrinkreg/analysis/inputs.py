"""Every analysis starts from data, as `sr.fit` takes them, or from a fit already made."""

from collections.abc import Callable
from typing import Any, TypeVar

from shrinkreg.data import Design
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.model.fitting import on_data
from shrinkreg.model.result import Fit

T = TypeVar("T")


def on_design(analyse: Callable[[Design], T], model: Any, data: Any, **source: Any) -> T:
    if not isinstance(model, Fit):
        return on_data(analyse, model, data, **source)
    if given := [name for name, value in {"data": data, **source}.items() if value is not None]:
        raise SpecificationError(f"A fit brings its own data, so leave out {listing(given)}.")
    return analyse(model.design)


def options_of(fit: Fit | None) -> dict[str, Any]:
    """The fit's base and coordinates, as `sr.fit` takes them."""
    words = ("base", "scale", "intercept", "free", "target", "restrictions")
    return {word: getattr(fit.method, word) for word in words} if fit else {}
