"""A paper's example on real data: each estimator's coefficients, tuning and MSE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.style import TableStyle, names_among
from shrinkreg.mathematics import labels_of, read
from shrinkreg.render.document import Table
from shrinkreg.shrinkage.catalogue import CATALOGUE

if TYPE_CHECKING:
    from shrinkreg.analysis.comparison import Comparison


def side_by_side(comparison: Comparison, style: TableStyle, across: str) -> Table:
    frame = comparison.side_by_side.rename_axis(index="term", columns=None)
    names_among("across", [across], "choice", ["estimator", "term"])
    parameters = [name for name in frame.index[len(comparison.coef) :] if len(name) == 1]
    symbols = {name: read(name) for name in parameters if name.isascii() and name.isalpha()}
    names = symbols | labels_of(style.math, [*frame.columns, *frame.index])
    focus = names_among("focus", style.focus, "estimator", frame.columns)
    if style.focus is None:
        estimators = {label: fit.method.estimator for label, fit in comparison.fits.items()}
        own = [label for label, e in estimators.items() if CATALOGUE.get(e.name) is not e]
        focus = style.own_focus(own)
    caption = "The MSE is a plug-in figure, which takes the unshrunk fit as the truth."
    has_mse = len(frame) > len(comparison.coef) and frame.index[-1] == "MSE"
    if across == "term":
        frame, focus = frame.T.rename_axis(index="estimator", columns=None), []
    return Table(
        frame,
        style.caption or "Estimates, side by side",
        caption=caption * has_mse,
        formats=dict.fromkeys(frame.columns, style.shown),
        labels=names,
        names=names,
        kept=focus,
        label=style.label or "tab:coefficients",
        width=style.width,
    )
