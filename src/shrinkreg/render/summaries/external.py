"""A model that was fitted elsewhere and shrunk here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import capital
from shrinkreg.render.document import Document, Facts, Notes
from shrinkreg.render.summaries.intervals import estimates_table

if TYPE_CHECKING:
    from shrinkreg.model.external import ShrunkModel


def of_shrunk(model: ShrunkModel, level: float = 0.95, digits: int = 4) -> Document:
    """The coefficients with their intervals at this `level`, beside the model's own."""
    table, method = model.table(level).rename_axis("term"), model.method
    shown = table[["coef", "lower", "upper", "base_coef", "p_value"]]
    if method.estimator.selects:
        shown = shown.drop(columns="p_value")
    caption = "The intervals are the model's own, widened to take in the shrunk estimate."
    return Document(
        f"{capital(method.estimator.title or method.estimator.name)}, on {method.base.title}",
        [
            estimates_table(shown, level, digits, caption=caption),
            Facts({**model.tuning, "effective df": model.df}),
        ],
        notes=Notes(model.notes, warnings=model.warnings),
        data={"coef": model.coef, "tuning": model.tuning, "table": table},
        sheet=table,
    )
