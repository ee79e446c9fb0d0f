"""A fit's summary: the intervals first, and the unshrunk fit beside the shrunk one."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.core.layout import INTERCEPT
from shrinkreg.errors import listing
from shrinkreg.explain.wording import capital, number, probability, significant
from shrinkreg.model.result import Fit
from shrinkreg.render.about_fit import deviations, estimator_of, tuning_of
from shrinkreg.render.document import Document, Facts, Notes, Table
from shrinkreg.render.summaries.estimates import (
    MOST_ROWS,
    interval_labels,
    largest_rows,
    with_enough_digits,
)


def summary(
    fit: Fit,
    level: float = 0.95,
    method: str = "default",
    digits: int = 4,
    rows: int | None = MOST_ROWS,
    draws: int | None = None,
    seed: int | None = None,
) -> Document:
    """`method` is that of the intervals; `draws` and `seed` are the bootstrap's."""
    intervals = {"level": level, "method": method, "draws": draws, "seed": seed}
    return summary_with(fit.tables(level), fit, digits, rows, **intervals)


def summary_with(
    further: dict[str, pd.DataFrame],
    fit: Fit,
    digits: int = 4,
    rows: int | None = MOST_ROWS,
    **intervals: Any,
) -> Document:
    """With these further tables, by title."""
    table = estimates(fit, **intervals)
    return Document(
        f"{capital(estimator_of(fit))}: {fit.design.formula}",
        [
            coefficients(fit, table, digits, rows),
            statistics(fit),
            *(further_table(title, frame, digits) for title, frame in further.items()),
        ],
        notes=Notes(fit.notes, warnings=fit.warnings),
        data=_data(fit, table) | {"tables": further},
        sheet=table.rename(columns={"se": "se_conditional"}),
    )


def estimates(
    fit: Fit,
    level: float,
    method: str = "default",
    draws: int | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    resampling = {"draws": draws, "seed": seed}
    given = {name: value for name, value in resampling.items() if value is not None}
    return fit.table(level, method, **given).rename_axis("term")


def coefficients(
    fit: Fit, table: pd.DataFrame, digits: int = 4, rows: int | None = MOST_ROWS
) -> Table:
    """The table, what its columns mean, and any change of sign."""
    shrunk = fit.method.estimator.shrinks
    spread = deviations(fit)
    size = (table.coef * spread.reindex(table.index)).abs()
    size = size.where(table.index.isin(spread.index), np.inf)  # the intercept is always listed
    shown = largest_rows(table, size.to_numpy(), rows)
    flipped = sign_changes(shown)
    columns = ["coef", "lower", "upper", "se"]
    if shrunk and table.base_coef.notna().any():
        columns.append("base_coef")
    if table.p_value.notna().any():
        columns.append("p_value")
    caption = _caption(fit, table, has_p="p_value" in columns)
    if len(shown) < len(table):
        caption += (
            f" These are the {len(shown)} of {len(table):,} coefficients that are largest per "
            "standard deviation; CSV and JSON hold them all."
        )
    return Table(
        with_enough_digits(shown, ["coef", "lower", "upper", "base_coef"], digits)[columns],
        caption=caption,
        marked={"coef": flipped},
        mark=about_signs(fit, table),
        sign="†",
        formats={"p_value": probability, "se": lambda se: significant(se, max(digits - 1, 1))},
        labels={
            "coef": "estimate",
            **interval_labels(table.attrs["level"]),
            "se": ("cond.", "se") if shrunk else "se",
            "base_coef": ("unshrunk", "estimate"),
            "p_value": ("unshrunk" if shrunk else "", "p"),
        },
    )


def sign_changes(table: pd.DataFrame) -> np.ndarray:
    """Among the slopes: the intercept's sign depends on where the columns have their zero."""
    opposite = np.sign(table.coef) * np.sign(table.base_coef) < 0
    return opposite.to_numpy() & (table.index != INTERCEPT)


def about_signs(fit: Fit, table: pd.DataFrame) -> str:
    flipped = table[sign_changes(table)]
    if flipped.empty:
        return ""
    sentence = f"Shrinkage reverses the sign of {listing(flipped.index, most=5)}."
    firm = flipped.index[flipped.p_value < 1 - table.attrs["level"]]
    if firm.empty:
        those = "that sign" if len(flipped) == 1 else "those signs"
        return f"{sentence} The data alone do not settle {those}."
    which = "" if len(firm) == len(flipped) else f" for {listing(firm)}"
    return (
        f"{sentence} Take care{which}: {fit.base.title} finds the opposite sign "
        "significant, so the change comes from the shrinkage and not from the data."
    )


def statistics(fit: Fit) -> Facts:
    return Facts({**tuning_of(fit), **fit.statistics})


def further_table(title: str, frame: pd.DataFrame, digits: int = 4) -> Table:
    """A table that the model layer made, such as the odds ratios, with the label it carries."""
    label = capital(frame.attrs.get("label", "")).removeprefix(f"{title}, ")
    labels: dict[str, Any] = {"p_value": "p"}
    if "level" in frame.attrs:
        frame = with_enough_digits(frame, ["ratio", "effect", "lower", "upper"], digits)
        labels |= interval_labels(frame.attrs["level"])
    return Table(
        frame,
        title,
        caption=label and f"{capital(label).rstrip('.')}.",
        digits=digits,
        formats={"p_value": probability, "per": lambda per: number(per, 4)},
        labels=labels,
    )


def _caption(fit: Fit, table: pd.DataFrame, has_p: bool) -> str:
    caption = f"Intervals: {table.attrs['label']}."
    if not fit.method.estimator.shrinks:
        return caption
    if has_p:
        caption += " The p-values are those of the unshrunk fit."
    return (
        f"{caption} The se is conditional on the amount of shrinkage and ignores bias: do not test "
        "with it."
    )


def _data(fit: Fit, table: pd.DataFrame) -> dict[str, Any]:
    return {
        "formula": fit.design.formula,
        "estimator": fit.method.label,
        "base": fit.base.name,
        "n": fit.n,
        "coef": table.coef,
        "interval": {
            **{name: table.attrs[name] for name in ("level", "method", "label")},
            "lower": table.lower,
            "upper": table.upper,
        },
        "se_conditional": table.se,
        "base_coef": table.base_coef,
        "base_se": table.base_se,
        "p_value": table.p_value,
        "tuning": fit.tuning,
        "statistics": fit.statistics,
    }
