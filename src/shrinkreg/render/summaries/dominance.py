"""The verdict on two fits, by each criterion."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import percent
from shrinkreg.render.document import Document, Notes, Table

if TYPE_CHECKING:
    from shrinkreg.analysis.dominance import Dominance


def summary(dominance: Dominance) -> Document:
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
