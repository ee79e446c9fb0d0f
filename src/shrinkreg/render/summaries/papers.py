"""A reproduction as a document: verdicts first, then the evidence."""

from collections.abc import Iterator

import pandas as pd

from shrinkreg.explain.wording import percent, significant
from shrinkreg.render.document import Block, Document, Facts, Heading, Notes, Table
from shrinkreg.render.summaries.measures import SYMBOLS
from shrinkreg.study.papers import PAPERS, Reproduction
from shrinkreg.study.papers.examples import Example
from shrinkreg.study.papers.paper import VERDICTS
from shrinkreg.study.papers.reproduction import LEVEL

SOURCES = {
    "printed": ("", "printed"),
    "ours": ("ours, with β", "the paper's"),
    "random": ("ours, with β", "random"),
    "bottom": ("ours, with β", "last"),
}


def of_reproduction(result: Reproduction, all_cells: bool = False) -> Document:
    """With `all_cells`, every design is listed, and not only the first and the last."""
    study, example = result.simulation.study, result.example
    facts = {
        "designs": len(study.cells) * len(study.lineup.settings),
        "replications": study.reps,
        "draws of X": study.draws,
        "with another β": result.elsewhere.study.draws,
    }
    return Document(
        study.title,
        [
            result.paper.citation,
            Heading("The simulation"),
            Facts(facts),
            Notes(result.paper.remarks, title=""),
            *_agreement_in_words(result),
            _claims(result),
            _ranking(result),
            _agreement(result),
            _cells(result, all_cells),
            Heading("The example"),
            *(_example(example) if example else [_skipped(result)]),
        ],
        notes=Notes(result.notes, warnings=example.warnings if example else ()),
        data={
            "paper": result.paper.name,
            "citation": result.paper.citation,
            "remarks": result.paper.remarks,
            "reps": study.reps,
            "draws": study.draws,
            "claims": result.claims.reset_index(),
            "ranking": result.ranking.reset_index(),
            "agreement": result.agreement.reset_index(),
            "table": result.table,
            "example": example
            and {"table": example.table.reset_index(), "findings": pd.DataFrame(example.findings)},
        },
        sheet=result.table,
    )


def catalogue() -> Document:
    citations = pd.Series({name: paper.citation for name, paper in PAPERS.items()}, name="paper")
    return Document("Papers to reproduce", [Table(citations.rename_axis("name").to_frame())])


def measure_name(result: Reproduction, measure: str) -> str:
    reference = result.simulation.study.lineup.labels[0].upper()
    return {"mse": "MSE", "abs_bias": "absolute bias", "relative": f"MSE/{reference}"}[measure]


def _agreement_in_words(result: Reproduction) -> Iterator[str]:
    table = result.table.dropna(subset="printed")
    table = table[~table.estimator.isin(result.paper.readings)]
    if table.empty:
        return
    draws, measure = result.simulation.study.draws, result.paper.measures[0]
    rows = table[table.measure == measure]
    said = (
        f"Against the {len(rows):,} printed values of {measure_name(result, measure)}, ours have a "
        f"median ratio of {significant(rows.ratio.median(), 3)}."
    )
    if draws == 1:
        yield f"{said} One draw of X gives no interval."
        return
    said += (
        f" Of the printed values, {percent(rows.inside.mean(), 1)} lie in our {_interval(result)}"
    )
    if result.expected < LEVEL:
        said += (
            f", where {percent(result.expected)} would on average if the paper ran this design. A "
            "central 95% takes at least 39 draws"
        )
    yield f"{said}."


def _interval(result: Reproduction) -> str:
    kind = "range" if result.expected < LEVEL else "central 95%"
    return f"{kind} over {result.simulation.study.draws:,} draws of X"


def _claims(result: Reproduction) -> Table:
    claims = result.claims
    words = claims.verdict + " " + claims.share.map(_rounded_down)
    frame = words.unstack().reindex(claims.index.unique("claim"))
    frame = frame[[source for source in SOURCES if source in frame]].fillna("")
    scale = ", ".join(f"{word} from {percent(least)}" for word, least in VERDICTS.items() if least)
    return Table(
        frame.reset_index(),
        "The claims",
        caption="The share of cases (designs and draws of X) in which each is true; a tie is no "
        f"win. Verdicts: {scale}. The last β is the eigenvector of least variance.",
        labels=SOURCES,
    )


def _rounded_down(share: float) -> str:
    """So that no share seems to reach a verdict that it misses."""
    return f"{int(100 * share + 1e-9)}%"


def _ranking(result: Reproduction) -> Table:
    ranking, reference = result.ranking, result.simulation.study.lineup.labels[0]
    return Table(
        ranking,
        f"MSE over that of {reference.upper()}",
        caption="Geometric means over the cases. The constant 0 ignores the data.",
        marked=ranking == ranking.min(),
        mark="The least in its column",
        digits=3,
        labels=SOURCES,
    )


def _agreement(result: Reproduction) -> Table | None:
    if result.agreement.empty:
        return None
    shown = ["inside", "ratio"] if result.simulation.study.draws > 1 else ["ratio"]
    parts = {
        measure_name(result, measure): result.agreement.loc[measure, shown]
        for measure in result.paper.measures
    }
    order = result.agreement.loc["mse"].index
    frame = pd.concat(parts, axis=1).reindex(order)
    caption = "Ratio: the median of ours over the printed."
    if "inside" in shown:
        caption = f"Inside: the share of printed values in our interval. {caption}"
    return Table(
        frame,
        "Agreement with the printed tables",
        caption=caption,
        digits=3,
        formats={(name, "inside"): percent for name in parts},
    )


def _cells(result: Reproduction, everything: bool) -> Table:
    keys, table = list(result.paper.keys), result.table
    several = result.simulation.study.draws > 1
    caption = f"Our median and {_interval(result)}." if several else "Ours, for one draw of X."
    if not everything:
        table = table[table.measure == table.measure.iloc[0]]
        if table.printed.notna().any():
            table = table.dropna(subset="printed")
        design = table.groupby(keys).ngroup()
        table = table[design.isin([0, design.max()])]
        caption += " These are the first and last designs: --all-cells, CSV and JSON give them all."
    names = table.measure.map(lambda measure: measure_name(result, measure))
    stub = ["measure", *keys, "estimator"] if names.nunique() > 1 else [*keys, "estimator"]
    frame = table.assign(measure=names).set_index(stub)
    frame = frame[["printed", "median", "lower", "upper"] if several else ["printed", "median"]]
    outside = (~table.inside).fillna(False).to_numpy(bool) & several
    return Table(
        frame.dropna(axis=1, how="all"),
        f"{', '.join(names.unique())}, design by design",
        caption=caption,
        marked={"printed": outside},
        mark="Outside our interval",
        labels=SYMBOLS,
    )


def _skipped(result: Reproduction) -> str:
    return (
        f"Skipped, as shrinkreg does not ship its data. It needs {result.paper.needs}. Give the "
        "file with --data FILE, or with data= in Python."
    )


def _example(example: Example) -> Iterator[Block]:
    yield Notes(
        [f"{claim} {'Yes' if holds else 'No'}: {why}" for claim, holds, why in example.findings],
        title="",
    )
    table = example.table
    if "printed" not in table.index.unique("source"):
        table = table.droplevel("source")
    yield Table(table, example.title, caption=example.caption)
