"""A diagnosis: the sentences, and then the figures behind them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from shrinkreg.analysis.diagnosis import Diagnosis
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import fixed, number, probability, significant
from shrinkreg.render.document import Block, Document, Notes, Table
from shrinkreg.render.summaries.estimates import MOST_ROWS, largest_rows

LARGE_SHARE = 0.5  # of a coefficient's variance: Belsley's sign that it takes part
MOST_COMPONENTS = 5  # components shown in the short table
CONDITION_NUMBERS = {
    "belsley": "Belsley's",
    "centred": "centred",
    "raw": "unscaled",
    "eigenvalue_ratio": "eigenvalue ratio",
}


def summary(diagnosis: Diagnosis, full: bool = False) -> Document:
    """`full` adds the correlations, every component and the literature's other measures."""
    wide = diagnosis.severity == "wide"
    return Document(
        f"Diagnosis of {diagnosis.n:,} rows: {diagnosis.design.formula}".removesuffix(": ~ ."),
        [*paragraphs(diagnosis), *([] if wide else _tables(diagnosis, full))],
        notes=Notes(diagnosis.notes, warnings=diagnosis.design.warnings),
        data=_words(diagnosis) | ({} if wide else _figures(diagnosis)),
        sheet=diagnosis.columns.rename_axis("column"),
    )


def paragraphs(diagnosis: Diagnosis, topics: tuple[str, ...] | None = None) -> Iterator[str]:
    """A paragraph for each group of collinear columns, and for each other topic."""
    for topic, findings in groupby(diagnosis.findings, lambda finding: finding.topic):
        if topics is None or topic in topics:
            texts = [finding.text for finding in findings]
            yield from texts if topic == "collinearity" else [" ".join(texts)]


def inflation(diagnosis: Diagnosis, rows: int | None = MOST_ROWS) -> Table:
    vif = diagnosis.vif
    frame = pd.DataFrame({"vif": vif, "tolerance": diagnosis.tolerance, "widening": vif**0.5})
    shown = largest_rows(frame.rename_axis("column"), vif.to_numpy(), rows)
    return Table(
        shown,
        "Variance inflation",
        caption=f"The {len(shown)} largest of {len(frame):,}." if len(shown) < len(frame) else "",
        marked={"vif": shown.vif >= HIGH_VIF},
        mark=f"{HIGH_VIF} or more: the other predictors nearly determine this one",
        formats={"tolerance": lambda v: significant(v, 3), "widening": lambda v: fixed(v, 1)},
        labels={"vif": "VIF", "widening": "se inflated by"},
    )


def condition_numbers(diagnosis: Diagnosis) -> Table:
    condition = diagnosis.condition
    values = {label: [condition[name]] for name, label in CONDITION_NUMBERS.items()}
    caption = "Belsley's suggests harm from about 30."
    return Table(pd.DataFrame(values), "Condition numbers", caption=caption)


def checks(diagnosis: Diagnosis) -> Table:
    frame = diagnosis.checks.rename_axis("check")
    return Table(
        frame.fillna({"base": ""}) if frame.base.notna().any() else frame.drop(columns="base"),
        "Checks of the model",
        formats={"p": probability, "statistic": lambda value: number(value, 3)},
        labels={"flagged": "found", "base": "base to try"},
    )


def _tables(diagnosis: Diagnosis, full: bool) -> Iterator[Block]:
    yield inflation(diagnosis, None if full else MOST_ROWS)
    if (diagnosis.gvif.df > 1).any():
        labels = {"gvif": "GVIF", "adjusted": "GVIF^(1/(2 df))"}
        yield Table(diagnosis.gvif.rename_axis("term"), "Factors, taken whole", labels=labels)
    yield condition_numbers(diagnosis)
    if full or diagnosis.severity != "none":
        yield _proportions(diagnosis, full)
    if full:
        yield Table(diagnosis.eigenvalues.rename_axis("component").to_frame("λ"), "Eigenvalues")
        correlations = diagnosis.correlations.rename_axis("column")
        yield Table(correlations, "Correlations", formats=dict.fromkeys(correlations, fixed))
        yield Table(diagnosis.columns.rename_axis("column"), "Measures for each column")
        overall = diagnosis.overall.rename_axis("measure").to_frame("value")
        yield Table(overall, "Overall measures")
        yield Table(diagnosis.combinations.rename_axis("combination"), "Well determined")
        yield checks(diagnosis)
        yield Table(
            largest_rows(diagnosis.unusual, diagnosis.unusual.residual.abs(), 50), "Unusual rows"
        )


def _proportions(diagnosis: Diagnosis, full: bool) -> Table:
    """Turned on its side, with the weakest component first, so that any number of columns fits."""
    shares = diagnosis.proportions.iloc[::-1].iloc[: None if full else MOST_COMPONENTS].T
    indices = diagnosis.condition_indices[shares.columns]
    shares = largest_rows(shares, shares.sum(axis=1).to_numpy(), None if full else MOST_ROWS)
    return Table(
        shares.rename_axis("coefficient"),
        "Share of each coefficient's variance, by component",
        marked=shares >= LARGE_SHARE,
        mark="Half or more. Two or more marks under a condition index above 30 show a dependency",
        formats=dict.fromkeys(shares, fixed),
        labels={j: ("condition index", significant(index, 3)) for j, index in indices.items()},
    )


def _words(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "formula": diagnosis.design.formula,
        "n": diagnosis.n,
        "severity": diagnosis.severity,
        "headline": diagnosis.headline,
        "findings": diagnosis.sentences,
        "suggested_base": diagnosis.suggested_base,
    }


def _figures(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "vif": diagnosis.vif,
        "tolerance": diagnosis.tolerance,
        "eigenvalues": diagnosis.eigenvalues.tolist(),
        "condition": diagnosis.condition,
        "condition_indices": diagnosis.condition_indices.tolist(),
        "proportions": {name: shares.tolist() for name, shares in diagnosis.proportions.items()},
        "overall": diagnosis.overall,
        "dependencies": [
            {name: getattr(found, name) for name in ("columns", "equation", "r2", "exact")}
            for found in diagnosis.dependencies
        ],
        "checks": diagnosis.checks.rename_axis("check"),
    }
