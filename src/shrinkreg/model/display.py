"""How a result shows itself: the one place where a lower layer reaches up to `render`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from shrinkreg.model.unshared import Unshared

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.axes import Axes

    from shrinkreg.render.document import Document


class Displayed(Unshared):
    """Gives a result the summary, plot and exports that `render` has for its type."""

    def summary(self, **options: Any) -> Document:
        """A document that prints, shows in a notebook, and has `to_markdown`, `to_latex`, ..."""
        from shrinkreg import render

        return render.summary(self, **options)

    def plot(self, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw a Matplotlib plot of this `kind`, on `ax` or on a new figure."""
        from shrinkreg import render

        return render.plot(self, kind, ax, **options)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def publish(result: Any, folder: Any, more: dict[str, Any]) -> list[Path]:
    from shrinkreg import render

    return render.publish(result, folder, more)
