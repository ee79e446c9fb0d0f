"""A paper's example on real data: each estimator's coefficients, tuning and MSE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.style import TableStyle, names_among
from shrinkreg.mathematics import labels_of, read
from shrinkreg.render.document import Table
from shrinkreg.shrinkage.catalogue import CATALOGUE

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.analysis.comparison import Comparison

SCALES = {
    "unit": ", with the predictors scaled to unit length, not in the units shown",
    "sd": ", with the predictors scaled to unit variance, not in the units shown",
    "none": "",
}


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
    has_mse = len(frame) > len(comparison.coef) and frame.index[-1] == "MSE"
    caption = _about_mse(comparison) if has_mse else ""
    frame = _with_whole_numbers(frame, comparison)
    if across == "term":
        frame, focus = frame.T.rename_axis(index="estimator", columns=None), []
    return Table(
        frame,
        style.caption or "Estimates, side by side",
        caption=caption,
        formats=dict.fromkeys(frame.columns, style.shown),
        labels=names,
        names=names,
        kept=focus,
        label=style.label or "tab:coefficients",
        width=style.width,
    )


def _about_mse(comparison: Comparison) -> str:
    """It is not of the coefficients as the table prints them, and a reader must be told so."""
    methods = [fit.method for fit in comparison.fits.values()]
    if len({(m.scale, m.intercept, m.free, m.controls) for m in methods}) > 1:
        summed = "what each estimator shrinks, on its own scale, so the values do not all compare"
    else:
        first = methods[0]
        summed = "the shrunk slopes" if first.free or first.controls else "the slopes"
        summed += " and the intercept" * (first.intercept == "shrunk") + SCALES[first.scale]
    held = "the tuning" + " and the terms kept" * any(m.estimator.selects for m in methods)
    return (
        f"The MSE is summed over {summed}. It is a plug-in figure, which takes the unshrunk fit "
        f"as the truth, and {held} as fixed."
    )


def _with_whole_numbers(frame: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """A number of components has no decimals."""
    for label, fit in comparison.fits.items():
        for name, value in fit.tuning.items():
            if fit.method.estimator.domain(name).whole and value % 1 == 0:
                row = len(frame) - 1 - list(frame.index)[::-1].index(name)  # a term may share it
                frame = frame.astype({label: object})
                frame.iat[row, list(frame.columns).index(label)] = int(value)
    return frame
