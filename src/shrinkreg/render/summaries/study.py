"""A study's results as a document: the ranking, the tables for a paper, and the failures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from shrinkreg import checks
from shrinkreg.errors import counted
from shrinkreg.explain.wording import percent
from shrinkreg.mathematics import join
from shrinkreg.render.document import Document, Facts, Notes, Table
from shrinkreg.render.summaries.journal import Pivot
from shrinkreg.render.summaries.measures import SYMBOLS, shared, shown, values_of, varied
from shrinkreg.study import Simulation
from shrinkreg.study.exhibits import tables_of


def of_simulation(result: Simulation, paper: bool = False, **options: Any) -> Document:
    """`paper` gives the tables alone. The options are those of `exhibits.Layout`."""
    study = result.study
    pivots = {name: Pivot(result, layout) for name, layout in tables_of(study, options).items()}
    tables = [table for pivot in pivots.values() for table in pivot.tables()]
    if checks.flag("paper", paper):
        sheets = {name: pivot.sheet() for name, pivot in pivots.items()}
        notes = Notes(result.notes, for_author=True)
        return Document("", tables, notes=notes, sheet=sheets.get("", sheets))
    facts = shared(result) | {"replications": study.reps, "draws of X": study.draws}
    whole, layouts = result.table, [pivot.layout for pivot in pivots.values()]
    for measure in (m for layout in layouts if layout.relative for m in layout.measures):
        ratios = values_of(result, measure, relative=True)[list(study.lineup.labels)]
        whole = whole.assign(**{f"{measure}_relative": ratios.to_numpy().ravel()})
    symbols = layouts[0].symbols
    return Document(
        study.title or "Monte Carlo study",
        [
            Facts(facts | {"seed": str(study.seed)}),
            _ranking(result, symbols),
            *tables,
            _failures(result, symbols),
        ],
        notes=Notes(result.notes),
        sheet=whole,
        data={"reps": study.reps, "draws": study.draws, "seed": study.seed, "table": whole},
    )


def _ranking(result: Simulation, symbols: Mapping[str, str]) -> Table | None:
    ranking, labels = result.ranking, result.study.lineup.labels
    if len(labels) == 1:
        return None
    ratio = join(" ", ["MSE ÷ that of", symbols.get(labels[0], labels[0])])
    by_beta = [name for name in ranking if name.startswith("ratio_")]
    ratios = ["ratio", *(by_beta if len(by_beta) > 1 else []), "worst_ratio"]
    frame = ranking[[*ratios, "best", "wins"]]
    count = len(result.table) // len(labels)
    over = counted(count, "comparison") + (", and by β" if len(by_beta) > 1 else "")
    caption = (
        f"Ratios are geometric means over {over}. Best counts those in which the estimator has the "
        "least ratio, and wins the replications in which it is nearest the truth. Ties are shared."
    )
    if ranking.failed.any():
        frame = frame.assign(failed=ranking.failed)
        caption += (
            " Failed counts those without an estimate; a ratio leaves out any in which either of "
            "its two estimators failed."
        )
    headings: dict[Any, Any] = {name: (ratio, name.removeprefix("ratio_")) for name in by_beta}
    return Table(
        frame,
        "Ranking",
        caption=caption,
        marked={name: frame[name] == frame[name].min() for name in ratios},
        mark="the least in its column",
        digits=3,
        formats={"wins": percent, "best": shown},
        labels=headings | {"ratio": (ratio, "all"), "worst_ratio": (ratio, "worst")},
        names=symbols,
    )


def _failures(result: Simulation, symbols: Mapping[str, str]) -> Table | None:
    if not result.table.failed.any():
        return None
    counts = result.wide("failed")
    counts = counts.loc[counts.any(axis=1), counts.any()]
    total = result.study.reps * result.study.draws
    keys = counts.index.to_frame(index=False)[varied(result) or ["beta"]].map(shown)
    return Table(
        counts.set_axis(pd.MultiIndex.from_frame(keys.rename(columns=SYMBOLS))),
        f"Replications without an estimate, of {total:,}",
        labels=symbols,
    )
