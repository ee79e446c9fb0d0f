"""A test of linear combinations of the coefficients."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.render import wording
from shrinkreg.render.document import Document, Facts, Notes, Table, p_value
from shrinkreg.render.summaries.estimates import resolved

if TYPE_CHECKING:
    from shrinkreg.model.inference.hypotheses import Hypothesis


def summary(hypothesis: Hypothesis, digits: int = 4) -> Document:
    table = hypothesis.table.rename_axis("hypothesis")
    interval = f"{wording.level_of(table.attrs.get('level', 0.95))} interval"
    columns = ["coef", "lower", "upper", "base_coef"]
    return Document(
        "Test",
        [
            Table(
                resolved(table, columns, digits)[[*columns, "p_value"]],
                formats={"p_value": p_value},
                labels={
                    "coef": "estimate",
                    "lower": (interval, "lower"),
                    "upper": (interval, "upper"),
                    "base_coef": ("unshrunk", "estimate"),
                    "p_value": ("unshrunk", "p"),
                },
            ),
            Facts(hypothesis.statistics),
        ],
        notes=Notes(hypothesis.notes),
        data={"table": table, "statistics": hypothesis.statistics},
        sheet=table,
    )
