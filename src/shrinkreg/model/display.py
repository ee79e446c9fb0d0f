"""How a result shows itself: the one place where a lower layer reaches up to `render`."""

from typing import Any


def _render() -> Any:
    from shrinkreg import render

    return render


class Displayed:
    """Gives a result the summary, plot and exports that `render` has for its type."""

    def summary(self, **options: Any) -> Any:
        """A document that prints, shows in a notebook, and has `to_markdown`, `to_latex`, ..."""
        return _render().summary(self, **options)

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw a Matplotlib plot, by kind, on `ax=` or on a new figure."""
        return _render().plot(self, *args, **options)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()
