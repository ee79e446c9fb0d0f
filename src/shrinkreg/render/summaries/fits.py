"""A fit's tables, and those of a test of it.

The plots and the report take their phrases for a fit from here too.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.rows import Rows
from shrinkreg.data.expressions import operation
from shrinkreg.errors import ShrinkregError, ShrinkregWarning, listing
from shrinkreg.explain.selection import headline
from shrinkreg.explain.wording import (
    capital,
    cited,
    number,
    probability,
)
from shrinkreg.model.effects import marginal_effects
from shrinkreg.model.result import estimates_of
from shrinkreg.render.document import Block, Document, Facts, Notes, Table
from shrinkreg.render.summaries import MOST_ROWS, largest_rows
from shrinkreg.render.summaries.columns import (
    controls,
    deviations,
    factors_among,
    spreads,
    taken_whole,
    unlisted,
)
from shrinkreg.render.summaries.intervals import (
    estimates_table,
    interval_labels,
    with_enough_digits,
)
from shrinkreg.render.summaries.spectrum import spectrum
from shrinkreg.shrinkage.rules import Rule

if TYPE_CHECKING:
    from shrinkreg.model.estimates import Per
    from shrinkreg.model.hypotheses import Hypothesis
    from shrinkreg.model.result import Fit
    from shrinkreg.shrinkage.shrinker import Shrinker

MOST_WITH_ZEROS = 40  # in a longer table, the coefficients that were dropped are left out
MOST_EFFECT_WORK = 200_000_000  # rows × columns², beyond which the user would be kept waiting
LONGEST_BESIDE_STD = 16  # characters of a name, in a terminal of 80


def of_fit(
    fit: Fit,
    level: float = 0.95,
    method: str = "default",
    digits: int = 4,
    rows: int | None = MOST_ROWS,
    draws: int | None = None,
    seed: int | None = None,
) -> Document:
    """`method` is that of the intervals; `draws` and `seed` are the bootstrap's. With `rows=None`
    every coefficient is listed."""
    intervals = {"level": level, "method": method, "draws": draws, "seed": seed}
    return summary_with(further_tables(fit, level), fit, digits, rows, **intervals)


def further_tables(fit: Fit, level: float, per: Per | None = None) -> dict[str, pd.DataFrame]:
    """The fit's own; and its marginal effects, where its base is read by those."""
    tables, rows = fit.tables(level, per), fit.design.rows
    quick = isinstance(rows, Rows) and 0 < len(rows) * rows.width**2 <= MOST_EFFECT_WORK
    if fit.base.read_by_effects and quick:
        # The table's caption names any effect that lacks an interval.
        with suppress(ShrinkregError), warnings.catch_warnings():
            warnings.simplefilter("ignore", ShrinkregWarning)
            tables["Average marginal effects"] = marginal_effects(fit, level=level)
    return tables


def summary_with(
    further: dict[str, pd.DataFrame],
    fit: Fit,
    digits: int = 4,
    rows: int | None = MOST_ROWS,
    **intervals: Any,
) -> Document:
    """With these further tables, by title."""
    table = estimates(fit, **intervals)
    kept = headline(fit.design, fit.method.estimator, fit.solution)
    return Document(
        f"{capital(estimator_of(fit))}: {fit.design.formula}",
        [kept, *tables_of(fit, table, further, digits, rows)],
        notes=Notes(fit.notes, warnings=fit.warnings),
        data=_data(fit, table) | {"tables": further},
        sheet=table.rename(columns={"se": "se_conditional"}),
    )


def tables_of(
    fit: Fit,
    table: pd.DataFrame,
    further: dict[str, pd.DataFrame],
    digits: int = 4,
    rows: int | None = MOST_ROWS,
) -> list[Block]:
    """The coefficients in `table`, the factors that are taken whole, the statistics, and then the
    `further` tables."""
    hidden = [] if rows is None else unlisted(fit)
    blocks = [
        coefficients(fit, table, digits, rows),
        None if rows is None else factors(fit),
        statistics(fit),
        *(further_table(title, frame, digits, hidden) for title, frame in further.items()),
    ]
    return Document("", blocks).body  # which leaves out the empty ones


def estimates(fit: Fit, level: float, method: str = "default", **resampling: Any) -> pd.DataFrame:
    given = {name: value for name, value in resampling.items() if value is not None}
    return fit.table(level, method, **given).rename_axis("term")


def coefficients(
    fit: Fit, table: pd.DataFrame, digits: int = 4, rows: int | None = MOST_ROWS
) -> Table:
    """The table, what its columns mean, and any change of sign."""
    shrunk, selects = fit.method.estimator.shrinks, fit.method.estimator.selects
    listed = table if rows is None else table.drop(unlisted(fit))
    shown, cut = _largest(fit, listed, rows)
    columns = ["coef", "lower", "upper"]
    if not shrunk:  # the se that the intervals and p-values beside it use
        columns.append("base_se" if _is_robust(fit, table) else "se")
    elif shown.base_coef.notna().any():
        columns.append("base_coef")
    if shown.p_value.notna().any() and not selects:
        columns.append("p_value")
    captions = [*_units(fit, shown.index), _caption(fit, table)]
    if _compares_well(shown.index.drop(INTERCEPT, errors="ignore")):
        columns.append("std_coef")
        shown = shown.assign(std_coef=shown.std_coef.drop(INTERCEPT, errors="ignore"))
        level = " (or of a factor's level)" * bool(fit.design.recipe.levels)
        unit = ", in standard deviations of the response" * fit.base.additive
        captions.append(f"Std. is the effect of a rise of one standard deviation{level}{unit}.")
    captions += [*_left_out(fit, table, every_row=rows is None), cut]
    if len(shown) < len(table):
        captions.append("For every coefficient, use `shrinkreg fit -o x.csv` or `fit.table()`.")
    return estimates_table(
        shown[columns],
        table.attrs["level"],
        digits,
        shrunk=shrunk,
        caption=" ".join(filter(None, captions)),
        marked={"coef": sign_changes(shown) & ~shown.index.isin(controls(fit))},
        mark=about_signs(fit, shown),
        sign="†",
    )


def _largest(fit: Fit, table: pd.DataFrame, rows: int | None) -> tuple[pd.DataFrame, str]:
    """As many rows as may be printed, and a sentence on the others."""
    spread, controlled = deviations(fit), controls(fit)
    size = (table.coef * spread.reindex(table.index)).abs()
    size = size.where(table.index.isin(spread.index), np.inf)  # the intercept is always listed
    size = size.mask(table.index.isin(controlled), size - size[np.isfinite(size)].max())
    kept = table[table.coef != 0]
    if fit.method.estimator.selects and rows is not None:
        if len(kept) <= rows and len(table) > max(min(rows, MOST_WITH_ZEROS), len(kept)):
            return kept, f"The other {len(table) - len(kept):,} coefficients are 0."
        size = size.mask(table.coef == 0, -np.inf)
    shown = largest_rows(table, size.to_numpy(), rows)
    return shown, (len(shown) < len(table)) * (
        f"These are the {len(shown)} of {len(table):,} coefficients that are largest per standard "
        f"deviation{', controls last' if controlled else ''}."
    )


def _units(fit: Fit, listed: pd.Index) -> Iterator[str]:
    """How to read an estimate, where that is not plain."""
    design, response = fit.design, fit.design.plan.response or ""
    if fit.base.additive and operation(response) == "log":
        yield "The response is in logs, so an estimate of 0.01 means a rise of about 1%."
    elif not fit.base.additive and not fit.base.joint:
        yield f"Estimates are changes in {outcome_of(fit)}."
    baselines = [
        f"{name}[{levels[0]}]"
        for name, levels in design.recipe.factors.items()
        if len(levels) > 2 and f"{name}[{levels[1]}]" in listed
        if f"{name}[{levels[0]}]" not in design.names
    ]
    if baselines:
        yield f"Levels are compared with {listing(baselines)}."


def _left_out(fit: Fit, table: pd.DataFrame, every_row: bool) -> Iterator[str]:
    if named := fit.method.controls:
        unshrunk = ", which are not shrunk" * fit.method.estimator.shrinks
        yield f"Controls{unshrunk}: {listing(named)}."
    if not every_row and (factors := factors_among(fit, controls(fit))):
        count = sum(map(len, factors.values()))
        yield f"The {count:,} coefficients of their levels are not listed."
    if not every_row and len(names := spectrum(fit).index):
        clear = (table.lower[names] > 0) | (table.upper[names] < 0)
        yield (
            f"The {len(names):,} columns from '{names[0]}' to '{names[-1]}' are best read as a "
            f"curve, which the plot of the coefficients draws. Of their intervals, "
            f"{clear.sum() or 'none'} exclude{'s' * int(clear.sum() <= 1)} zero."
        )


def factors(fit: Fit) -> Table:
    """A row for each factor whose levels the table of coefficients leaves out."""
    whole = taken_whole(fit)
    frame = pd.DataFrame({"count": pd.Series(map(len, whole.values()), list(whole), int)})
    frame["spread"] = spreads(fit, whole)
    caption = (
        f"The spread is the standard deviation, over the rows, of what a factor adds to "
        f"{outcome_of(fit)}."
    )
    p = [] if fit.method.estimator.selects else [_joint_p(fit, term) for term in whole]
    if np.isfinite(p).any():
        frame["p"] = p
        caption += " The p-value tests its levels together, as far as the data allow."
    return Table(
        frame.sort_values("spread", ascending=False).rename_axis("term"),
        "Factors, each taken whole",
        caption=caption,
        digits=2,
        formats={"p": probability},
        labels={"count": "coefficients", "p": ("unshrunk" * fit.method.estimator.shrinks, "p")},
    )


def _joint_p(fit: Fit, term: str) -> float:
    from shrinkreg.analysis.drivers.evidence import joint_p  # which most fits need not load

    return joint_p(estimates_of(fit), [1 + j for j in fit.design.terms[term]])


def _compares_well(names: pd.Index) -> bool:
    """Whether there are slopes to compare, and room beside their names for another column."""
    return len(names) > 1 and max(map(len, names)) <= LONGEST_BESIDE_STD


def sign_changes(table: pd.DataFrame) -> np.ndarray:
    """Among the slopes: the intercept's sign depends on where the columns have their zero."""
    opposite = np.sign(table.coef) * np.sign(table.base_coef) < 0
    return opposite.to_numpy() & (table.index != INTERCEPT)


def about_signs(fit: Fit, table: pd.DataFrame) -> str:
    flipped = table[sign_changes(table) & ~table.index.isin(controls(fit))]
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
    """Each parameter's value with the rule that chose it, and then the fit's statistics."""
    tuning = {}
    for name, value in fit.tuning.items():
        rule = fit.method.settings[name]
        tuning[name] = cited(number(value, 4), rule.name if isinstance(rule, Rule) else "")
    return Facts({**tuning, **fit.statistics})


def further_table(
    title: str, frame: pd.DataFrame, digits: int = 4, hidden: Collection[str] = ()
) -> Table:
    """A table that the model layer made, such as the odds ratios, with the label it carries
    and without the `hidden` rows."""
    frame = frame[~frame.index.isin(hidden)]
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


def _is_robust(fit: Fit, table: pd.DataFrame) -> bool:
    """Whether its intervals rest on the default covariance, and so not on `se`."""
    return table.attrs["method"] == "default" and estimates_of(fit).covariance_name == "robust"


def _caption(fit: Fit, table: pd.DataFrame) -> str:
    caption = f"Intervals: {table.attrs['label']}."
    if _is_robust(fit, table):
        fault = "unequal variances" if fit.base.additive else "more variance than the model's"
        caption += f" They allow for {fault}."
    if fit.method.estimator.selects and fit.method.estimator.shrinks:
        caption += (
            " They come from the model with every term. There are no standard errors or "
            "p-values, which would ignore that the data chose the terms."
        )
    return caption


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
        "std_coef": table.std_coef,
        "tuning": fit.tuning,
        "statistics": fit.statistics,
    }


def of_hypothesis(hypothesis: Hypothesis, digits: int = 4) -> Document:
    table = hypothesis.table.rename_axis("hypothesis")
    (name, statistic), *others = hypothesis.statistics.items()
    name = f"all together, {name}" if len(table) > 1 else name
    statistics = Facts({name: statistic, **dict(others)})
    shown = table[["coef", "lower", "upper", "base_coef", "p_value"]]
    return Document(
        "Test",
        [estimates_table(shown, hypothesis.level, digits), statistics],
        notes=Notes(hypothesis.notes),
        data={"table": table, "statistics": hypothesis.statistics},
        sheet=table,
    )


def estimator_of(fit: Fit) -> str:
    """Such as "Kibria-Lukman shrinkage of least squares"."""
    estimator, base = fit.method.estimator, fit.base.title
    if not estimator.shrinks:
        return f"{base}, not shrunk"
    return f"{title_of(estimator)} shrinkage of {base}"


def method_of(fit: Fit) -> str:
    """The estimator as the user names it, for the middle of a sentence."""
    if not fit.method.estimator.shrinks:
        return estimator_of(fit)
    return f"the estimator '{fit.method.estimator.name}' on {fit.base.title}"


def title_of(estimator: Shrinker) -> str:
    return estimator.title.removesuffix(" shrinkage") or f"'{estimator.name}'"


def outcome_of(fit: Fit) -> str:
    """What a slope is a change in."""
    return fit.base.link.scale(str(fit.design.response))
