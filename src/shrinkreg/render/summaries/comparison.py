"""Estimators against each other: many in order of their loss, or two by dominance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import fixed, percent, significant
from shrinkreg.render.document import Document, Notes, Table

if TYPE_CHECKING:
    from shrinkreg.analysis.comparison import Comparison
    from shrinkreg.analysis.dominance import Dominance


def summary(comparison: Comparison, coefficients: bool = False, digits: int = 4) -> Document:
    """`coefficients` adds the table that papers print: each estimator's coefficients, k and d."""
    table = comparison.table.rename_axis("estimator")
    side_by_side = comparison.side_by_side.rename_axis(index="term", columns=None)
    return Document(
        f"Estimators compared: {comparison.design.formula}",
        [
            comparison.headline,
            ranking(comparison, digits),
            Table(side_by_side, "Side by side", digits=digits) if coefficients else None,
        ],
        notes=Notes(comparison.notes, warnings=comparison.design.warnings),
        data={
            "headline": comparison.headline,
            "best": comparison.best,
            "loss": comparison.loss,
            "scheme": comparison.scheme,
            "table": table,
            "coef": dict(comparison.coef.items()),
            "unavailable": comparison.unavailable,
        },
        sheet=side_by_side if coefficients else table,
    )


def ranking(comparison: Comparison, digits: int = 4) -> Table:
    table = comparison.table.rename_axis("estimator")
    columns = ["rank", "cv", "cv_se", "error", "error_se", "mse", "df"]
    captions = {
        "cv": f"Prediction: {comparison.loss} in {comparison.scheme}, tuned afresh in every fold.",
        "error": "Coefficients: posterior expected squared error.",
        "cv_se": "± is the standard error of the gap to the best.",
        "mse": "The plug-in MSE takes the unshrunk fit as the truth, so it is not used to rank.",
    }
    shown = table[columns].dropna(axis=1, how="all")
    return Table(
        shown,
        caption=" ".join(text for name, text in captions.items() if name in shown),
        marked={"cv": table.cv_tied, "error": table.error_tied},
        mark="The best, or too close to it to tell apart",
        digits=digits,
        formats={
            "cv_se": lambda se: significant(se, 2),
            "error_se": lambda se: significant(se, 2),
            "error": lambda error: significant(error, max(digits - 1, 1)),
            "mse": lambda mse: significant(mse, max(digits - 1, 1)),
            "df": lambda df: fixed(df, 1),
        },
        labels={
            "cv": ("prediction", "loss"),
            "cv_se": ("prediction", "±"),
            "error": ("coefficients", "error"),
            "error_se": ("coefficients", "±"),
            "mse": ("plug-in", "MSE"),
        },
    )


def key(comparison: Comparison) -> str:
    """The short names spelt out, for a reader who has no catalogue."""
    estimators = (fit.method.estimator for fit in comparison.fits.values())
    titles = {e.name: e.title for e in estimators if e.title.lower() not in ("", e.name)}
    return f"Key: {'; '.join(f'{name} = {title}' for name, title in titles.items())}."


def of_dominance(dominance: Dominance) -> Document:
    """The verdict on two fits, by each criterion."""
    first, second = dominance.labels
    table = dominance.table.rename_axis("criterion")
    return Document(
        f"{first} (A) against {second} (B)",
        [
            " ".join(dominance.sentences),
            Table(
                table.dropna(axis=1, how="all").replace({"winner": {first: "A", second: "B"}}),
                caption="A wins where the margin is not negative.",
                formats={"share_a": percent, "share_b": percent},
                labels={
                    "share_a": ("posterior draws", "A wins"),
                    "share_b": ("posterior draws", "B wins"),
                },
            ),
        ],
        notes=Notes(dominance.notes),
        data={"a": first, "b": second, "table": table, "mse": dominance.mse},
    )
