"""A Bayesian fit with its credible intervals, and a test of linear combinations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import fixed, probability, significant
from shrinkreg.render.document import Document, Facts, Notes, Table
from shrinkreg.render.summaries.estimates import interval_labels, with_enough_digits

if TYPE_CHECKING:
    from shrinkreg.model.bayesian.posterior import BayesianFit
    from shrinkreg.model.hypotheses import Hypothesis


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


def of_hypothesis(hypothesis: Hypothesis, digits: int = 4) -> Document:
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
