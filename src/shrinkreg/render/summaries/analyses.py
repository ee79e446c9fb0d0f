"""What the analyses found, in sentences and then in figures: diagnosis, comparison, dominance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd

from shrinkreg.checks import flag
from shrinkreg.errors import SpecificationError
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.style import Names, TableStyle
from shrinkreg.explain.wording import ABSENT, fixed, number, percent, probability, significant
from shrinkreg.render.document import Block, Document, Notes, Table
from shrinkreg.render.summaries import MOST_TERMS, largest_rows
from shrinkreg.render.summaries.example import side_by_side

if TYPE_CHECKING:
    from shrinkreg.analysis.comparison import Comparison
    from shrinkreg.analysis.diagnosis import Diagnosis
    from shrinkreg.analysis.dominance import Dominance

LARGE_SHARE = 0.5  # of a coefficient's variance: Belsley's sign that it takes part
MOST_COMPONENTS = 5  # components shown in the short table
MOST_IN_PROPORTIONS = 12  # columns; with more, that table is printed only on request
CONDITION_NUMBERS = {
    "belsley": "Belsley's",
    "centred": "centred",
    "raw": "unscaled",
    "eigenvalue_ratio": "eigenvalue ratio",
}


def of_diagnosis(diagnosis: Diagnosis, full: bool = False) -> Document:
    """`full` adds the correlations, every component and the literature's other measures."""
    return Document(
        f"Diagnosis of {diagnosis.n:,} rows: {diagnosis.design.formula}".removesuffix(": ~ ."),
        [*paragraphs(diagnosis), *_diagnosis_tables(diagnosis, full)],
        notes=Notes(diagnosis.notes, warnings=diagnosis.design.warnings),
        data=_diagnosis_data(diagnosis),
        sheet=diagnosis.columns.rename_axis("column"),
    )


def paragraphs(diagnosis: Diagnosis, topics: tuple[str, ...] | None = None) -> Iterator[str]:
    """A paragraph for each group of collinear columns, and for each other topic."""
    for topic, findings in groupby(diagnosis.findings, lambda finding: finding.topic):
        if topics is None or topic in topics:
            texts = [finding.text for finding in findings]
            yield from texts if topic == "collinearity" else [" ".join(texts)]


def inflation(diagnosis: Diagnosis, rows: int | None = MOST_TERMS) -> Table:
    vif = diagnosis.term_vif
    frame = pd.DataFrame({"vif": vif, "tolerance": 1 / vif, "widening": vif**0.5})
    shown = largest_rows(frame.rename_axis("term"), vif.to_numpy(), rows)
    captions = [f"The {len(shown)} largest of {len(frame):,}."] * (len(shown) < len(frame))
    if (counts := diagnosis.gvif.df[shown.index]).max() > 1:
        shown = shown.assign(coefficients=counts)
        captions.append("A term with several coefficients is taken whole: its VIF is GVIF^(1/df).")
    return Table(
        shown,
        "Variance inflation",
        caption=" ".join(captions),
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


def _diagnosis_tables(diagnosis: Diagnosis, full: bool) -> Iterator[Block]:
    if diagnosis.severity == "wide":
        return
    yield inflation(diagnosis, None if full else MOST_TERMS)
    if full and (diagnosis.gvif.df > 1).any():
        labels = {"gvif": "GVIF", "adjusted": "GVIF^(1/(2 df))"}
        yield Table(diagnosis.gvif.rename_axis("term"), "Factors, taken whole", labels=labels)
    yield condition_numbers(diagnosis)
    if full or (diagnosis.severity != "none" and len(diagnosis.vif) <= MOST_IN_PROPORTIONS):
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
    return Table(
        shares.rename_axis("coefficient"),
        "Share of each coefficient's variance, by component",
        marked=shares >= LARGE_SHARE,
        mark="Half or more. Two or more marks under a condition index above 30 show a dependency",
        formats=dict.fromkeys(shares, fixed),
        labels={j: ("condition index", significant(index, 3)) for j, index in indices.items()},
    )


def _diagnosis_data(diagnosis: Diagnosis) -> dict[str, Any]:
    words = {
        "formula": diagnosis.design.formula,
        "n": diagnosis.n,
        "severity": diagnosis.severity,
        "headline": diagnosis.headline,
        "findings": diagnosis.sentences,
        "suggested_base": diagnosis.suggested_base,
        "suggested_formula": diagnosis.suggested_formula,
        "lags": diagnosis.lags.to_dict("records"),
    }
    if diagnosis.severity == "wide":
        return words
    return words | {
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


def of_comparison(
    comparison: Comparison,
    coefficients: bool = False,
    paper: bool = False,
    across: str | None = None,
    digits: int | None = None,
    decimals: int | None = None,
    caption: str | None = None,
    label: str | None = None,
    math: Mapping[str, str] | None = None,
    focus: Names = None,
    width: float | None = None,
) -> Document:
    """`coefficients` adds the table that papers print, and `paper` gives that table alone."""
    options: dict[str, Any] = {"caption": caption, "label": label, "focus": focus, "width": width}
    style = TableStyle(digits=digits, decimals=decimals, math=math, **options)
    coefficients = flag("coefficients", coefficients) | flag("paper", paper)
    for word, value in (options | {"across": across, "decimals": decimals}).items():
        if value is not None and not coefficients:
            raise SpecificationError(f"{word} is for the table of coefficients. Ask for that too.")
    table = comparison.table.rename_axis("estimator")
    beside = side_by_side(comparison, style, across or "estimator")
    notes = Notes(comparison.notes, warnings=comparison.design.warnings, for_author=paper)
    if paper:
        return Document("", [beside], notes=notes)
    return Document(
        f"Estimators compared: {comparison.design.formula}",
        [
            comparison.headline,
            replace(ranking(comparison, digits or 4), names={**comparison.names, **beside.names}),
            beside if coefficients else None,
        ],
        notes=notes,
        data={
            "headline": comparison.headline,
            "best": comparison.best,
            "baseline": comparison.baseline,
            "loss": comparison.loss,
            "scheme": comparison.scheme,
            "table": table,
            "coef": dict(comparison.coef.items()),
            "unavailable": comparison.unavailable,
        },
        sheet=beside.frame if coefficients else table,
    )


def ranking(comparison: Comparison, digits: int = 4) -> Table:
    """By one kind of error. The others are in `Comparison.table`, the CSV and the JSON."""
    table = comparison.table.rename_axis("estimator")
    if table.cv.notna().any():
        shown = table[["rank", "cv", "df"]]
        shown.insert(2, "gap", table.cv / table.cv.min() - 1)
        caption = f"The loss is {comparison.loss} in {comparison.scheme}, tuned in each fold."
    else:
        shown = table[["mse", "df"]]
        caption = "The plug-in MSE takes the unshrunk fit as the truth, so it is not used to rank."
    return Table(
        shown.dropna(axis=1, how="all"),
        caption=f"{caption} The df are the number of slopes, in effect, after shrinkage.",
        marked={"cv": table.cv_tied},
        mark="The best, or too close to it to tell apart",
        digits=digits,
        formats={
            "gap": _gap,
            "mse": lambda mse: significant(mse, max(digits - 1, 1)),
            "df": lambda df: fixed(df, 1),
        },
        labels={
            "cv": ("held-out", "loss"),
            "gap": ("above", "the best"),
            "mse": ("plug-in", "MSE"),
        },
        names=comparison.names,
    )


def _gap(share: float) -> str:
    return ">1,000%" if share > 10 else f"{share:.1%}" if share >= 0 else ABSENT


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
                    "share_a": (f"draws, {dominance.prior} prior", "A wins"),
                    "share_b": (f"draws, {dominance.prior} prior", "B wins"),
                },
            ),
        ],
        notes=Notes(dominance.notes),
        data={"a": first, "b": second, "table": table, "mse": dominance.mse},
    )
