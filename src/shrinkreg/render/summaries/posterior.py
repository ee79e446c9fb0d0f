"""A Bayesian fit's posterior means and credible intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import (
    fixed,
    significant,
)
from shrinkreg.render.document import Document, Facts, Notes, Table
from shrinkreg.render.summaries.intervals import (
    interval_labels,
    with_enough_digits,
)

if TYPE_CHECKING:
    from shrinkreg.model.bayesian.posterior import BayesianFit


def of_posterior(posterior: BayesianFit, level: float = 0.95, digits: int = 4) -> Document:
    table = posterior.table(level).rename_axis("term")
    shown = with_enough_digits(table, ["mean", "lower", "upper"], digits)
    return Document(
        f"Posterior under the {posterior.prior.title}: {posterior.design.formula}",
        [
            Table(
                shown[["mean", "lower", "upper", "sd", "p_positive"]],
                caption="Credible intervals state belief under this prior. How often they cover "
                "the truth depends on what the truth is.",
                formats={
                    "sd": lambda sd: significant(sd, max(digits - 1, 1)),
                    "p_positive": _chance,
                },
                labels={
                    **interval_labels(level, "credible"),
                    "p_positive": "P(positive)",
                },
            ),
            Facts(posterior.statistics),
        ],
        notes=Notes(posterior.notes, warnings=posterior.fit.warnings),
        data={
            "formula": posterior.design.formula,
            "prior": posterior.prior.title,
            "coef": table["mean"],
            "interval": {"level": level, "lower": table.lower, "upper": table.upper},
            "sd": table.sd,
            "p_positive": table.p_positive,
            "statistics": posterior.statistics,
        },
        sheet=table,
    )


def _chance(p: float) -> str:
    """Never rounded to certainty."""
    if p < 0.001:
        return "<0.001"
    return ">0.999" if p > 0.999 else fixed(p, 3)
