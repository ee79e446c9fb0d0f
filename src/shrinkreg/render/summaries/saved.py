"""A fit that was loaded from a file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.render.document import Document, Notes, Table

if TYPE_CHECKING:
    from shrinkreg.model.saving import SavedFit


def summary(saved: SavedFit, digits: int = 4) -> Document:
    table = saved.coef.rename_axis("term").to_frame("coef")
    return Document(
        f"{saved.label}, as saved: {saved.formula}",
        [Table(table, digits=digits, labels={"coef": "estimate"})],
        notes=Notes(saved.notes),
        data={"formula": saved.formula, "estimator": saved.label, "coef": saved.coef},
    )
