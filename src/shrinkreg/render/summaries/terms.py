"""Which terms matter most, and which to keep."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from shrinkreg.analysis.importance import CONTROLS
from shrinkreg.explain.wording import confidence, fixed, percent, significant
from shrinkreg.render.document import Code, Document, Notes, Table
from shrinkreg.render.summaries import MOST_TERMS
from shrinkreg.render.summaries.fits import method_of

if TYPE_CHECKING:
    from shrinkreg.analysis.importance import Importance
    from shrinkreg.analysis.selection import Selection


def of_importance(importance: Importance, rows: int | None = MOST_TERMS) -> Document:
    """`rows` of the table are printed; CSV and JSON hold them all."""
    table = importance.table
    return Document(
        f"Importance of the terms: {importance.fit.design.formula}",
        [" ".join(importance.sentences), shares(importance, rows)],
        notes=Notes(importance.notes, warnings=importance.warnings),
        data={"headline": importance.headline, "explained": importance.explained, "table": table},
        sheet=table,
    )


def shares(importance: Importance, rows: int | None = MOST_TERMS) -> Table:
    table = importance.table
    shown = table.filter(["share", "lower", "upper", "first", "last"]).iloc[:rows]
    interval = f"{confidence(importance.level)} interval"
    captions = [
        _first_of(shown, table),
        "A share is what the term adds, averaged over the orders in which the terms could enter.",
        importance.scheme and f"The intervals are from a bootstrap ({importance.scheme}).",
    ]
    decimals = 1 if table.share.drop(CONTROLS, errors="ignore").max() >= 0.01 else 3
    return Table(
        100 * shown,
        f"Percent of the {importance.measure} explained",
        caption=" ".join(filter(None, captions)),
        formats=dict.fromkeys(shown, lambda value: fixed(value, decimals)),
        labels={
            "lower": (interval, "from"),
            "upper": (interval, "to"),
            "first": ("if it enters", "first"),
            "last": ("if it enters", "last"),
        },
    )


def of_selection(selection: Selection, rows: int | None = MOST_TERMS) -> Document:
    """`rows` of each table are printed; CSV and JSON hold them all."""
    table, design = selection.table, selection.design
    sizes = {} if selection.sizes is None else {"sizes": selection.sizes}
    chosen = {"keep": selection.keep, "drop": selection.drop, "formula": selection.formula}
    return Document(
        f"Which terms to keep: {design.formula.strip()}".removesuffix(": ~ ."),
        [
            *selection.sentences,
            Code(selection.formula) if selection.drop else None,
            _decided(selection, table[table.keep].filter(["vif", "holds", "cost"]), "Keep", rows),
            dropped(selection, rows),
            _method(selection),
        ],
        notes=Notes(selection.notes, warnings=selection.warnings),
        data={"headline": selection.headline, **chosen, "table": table, **sizes},
        sheet=table,
    )


def dropped(selection: Selection, rows: int | None = MOST_TERMS) -> Table:
    table = selection.table[~selection.table.keep].drop(columns="keep")
    if not selection.design.response:  # the cost is then only the rest of what is recovered
        table = table.drop(columns="cost")
    if not selection.keep:
        table = table.drop(columns="recovered")
    return _decided(selection, table, "Drop", rows)


def _decided(selection: Selection, table: pd.DataFrame, title: str, rows: int | None) -> Table:
    shown = table.iloc[:rows]
    if "stand_in" in shown and not shown.stand_in.fillna("").any():
        shown = shown.drop(columns="stand_in")
    return Table(
        shown.drop(columns=["twin", "swap"], errors="ignore"),
        title,
        caption=_first_of(shown, table),
        marked={"stand_in": shown.twin} if "twin" in shown else None,
        mark="A near twin: the two could change places",
        formats={
            "vif": lambda vif: "∞" if vif > 1e10 else significant(vif, 3),
            "holds": percent,
            "cost": lambda cost: percent(cost, 1),
            "recovered": lambda share: f"{share:.1%}",
        },
        labels={
            "vif": "VIF",
            "holds": "kept in" if title == "Keep" else "dropped in",
            "cost": "cost" if selection.design.response else "its own",
            "stand_in": "stand-in",
        },
    )


def _method(selection: Selection) -> str:
    table, parts = selection.table, []
    if "holds" in table:
        parts.append('"Kept in" and "dropped in" are shares of resamples of the rows.')
    if selection.design.response:
        parts.append("The cost is the adjusted R² that is lost without a term, beside those kept.")
    else:
        parts.append('"Its own" is the share of a term that the other kept ones do not reproduce.')
    if selection.drop and selection.keep:
        parts.append('"Recovered" is the share of a dropped term that the kept ones reproduce.')
    if selection.scheme and selection.fit:
        parts.append(
            f"The size was judged by {selection.scheme}, choosing afresh each time. Each model "
            f"was fitted by {method_of(selection.fit)}."
        )
    elif selection.drop:
        parts.append("A dropped term's VIF is the one that it had when it went.")
    return " ".join(parts)


def _first_of(shown: pd.DataFrame, table: pd.DataFrame) -> str:
    return f"The first {len(shown)} of {len(table):,}." if len(shown) < len(table) else ""
