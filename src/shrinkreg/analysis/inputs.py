"""Every analysis starts from data, as `sr.fit` takes them, or from a fit already made."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from shrinkreg.core.factor import NotFiniteError
from shrinkreg.data import Design, read_design
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.model.result import Fit

T = TypeVar("T")


def on_design(analyse: Callable[[Design], T], model: Any, data: Any, **source: Any) -> T:
    """Run `analyse` on the data, searching them for gaps only if it meets one."""
    if isinstance(model, Fit):
        _refuse_given({"data": data, **source})
        return analyse(model.design)
    try:
        return analyse(read_design(model, data, check=False, **source))
    except NotFiniteError:
        return analyse(read_design(model, data, **source))


def _refuse_given(arguments: Mapping[str, Any]) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise SpecificationError(f"A fit brings its own data, so leave out {listing(given)}.")


def options_of(fit: Fit | None) -> dict[str, Any]:
    """The fit's base and coordinates, as `sr.fit` takes them."""
    words = ("base", "scale", "intercept", "free", "target", "restrictions")
    return {word: getattr(fit.method, word) for word in words} if fit else {}
