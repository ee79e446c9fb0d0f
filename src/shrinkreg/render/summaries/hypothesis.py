"""A test of linear combinations of the coefficients."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import probability
from shrinkreg.render.document import Document, Facts, Notes, Table
from shrinkreg.render.summaries.estimates import interval_labels, with_enough_digits

if TYPE_CHECKING:
    from shrinkreg.model.inference.hypotheses import Hypothesis


def summary(hypothesis: Hypothesis, digits: int = 4) -> Document:
    table = hypothesis.table.rename_axis("hypothesis")
    (name, statistic), *others = hypothesis.statistics.items()
    name = f"all together, {name}" if len(table) > 1 else name
    columns = ["coef", "lower", "upper", "base_coef"]
    return Document(
        "Test",
        [
            Table(
                with_enough_digits(table, columns, digits)[[*columns, "p_value"]],
                formats={"p_value": probability},
                labels={
                    "coef": "estimate",
                    **interval_labels(hypothesis.level),
                    "base_coef": ("unshrunk", "estimate"),
                    "p_value": ("unshrunk", "p"),
                },
            ),
            Facts({name: statistic, **dict(others)}),
        ],
        notes=Notes(hypothesis.notes),
        data={"table": table, "statistics": hypothesis.statistics},
        sheet=table,
    )
