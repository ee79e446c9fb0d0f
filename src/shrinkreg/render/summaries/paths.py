"""An estimator's path over its parameters."""

import numpy as np
import pandas as pd

from shrinkreg.analysis.paths import Path
from shrinkreg.explain.wording import number
from shrinkreg.render.document import Block, Document, Notes, Table

MOST_ENTRIES = 20


def of_path(path: Path, rows: int | None = 12) -> Document:
    """`rows` of the grid are printed, evenly spaced; CSV and JSON hold them all."""
    if path.estimator.has_path and len(path.parameters) == 1:
        return _of_traced(path, rows)
    table = path.table
    shown = table
    if rows is not None and rows < len(table):
        shown = table.iloc[np.linspace(0, len(table) - 1, rows).round().astype(int)]
    columns = [*path.parameters, "df", "gcv", "mse", "error", "max_vif"]
    return Document(
        f"Path of {path.estimator.name} over {' and '.join(path.parameters)}",
        [
            path.headline,
            Table(path.optima.rename_axis("criterion"), "Where each criterion is least"),
            Table(
                shown.reset_index()[columns].dropna(axis=1, how="all"),
                f"{len(shown)} of the {len(table):,} points" if len(shown) < len(table) else "",
                caption="error is the coefficients' expected squared error (spectral prior).",
                labels={"gcv": "GCV", "mse": "plug-in MSE", "max_vif": "largest VIF"},
            ),
        ],
        notes=Notes(path.notes, warnings=path.warnings),
        data={"chosen": path.chosen, "optima": path.optima, "table": table, "coef": path.coef},
        sheet=table.join(path.coef.add_prefix("coef ")),
    )


def _of_traced(path: Path, rows: int | None) -> Document:
    """For the lasso, the elastic net or PLS, which are judged by how well they predict."""
    (name,), table = path.parameters, path.table.dropna(axis=1, how="all")
    blocks: list[Block] = [path.headline]
    if "cv" in path.optima.index:
        table = table.join(path.cv)
        blocks += _simplest(path, table)
    positions = np.linspace(0, len(table) - 1, min(rows or len(table), len(table))).round()
    chosen = np.flatnonzero(table.index == path.chosen.get(name))
    shown = table.iloc[np.union1d(positions.astype(int), chosen)].reset_index()
    loss = ["cv", "cv_se"] if "cv" in table else ["gcv"]
    blocks.append(
        Table(
            shown.filter([name, "kept", "df", *loss]),
            f"{len(shown)} of the {len(table):,} points" if len(shown) < len(table) else "",
            caption=f"The loss is the {path.marked.base.loss_name} per row.",
            labels={"gcv": "GCV", "cv": ("held-out", "loss"), "cv_se": ("se of gap", "to least")},
            formats=dict.fromkeys(["r", "kept"], lambda count: f"{count:,.0f}"),
        )
    )
    if path.estimator.selects and name == "k":
        entries = path.entries.dropna()[:MOST_ENTRIES]
        entries = entries.assign(kept=entries.kept.map({True: "yes", False: "no"}))
        labels = {"k": "enters at k", "kept": "in the fit"}
        blocks.append(Table(entries, "The first to enter, as k falls", labels=labels))
    return Document(
        f"Path of {path.estimator.name} over {name}",
        blocks,
        notes=Notes(path.notes, warnings=path.warnings),
        data={"chosen": path.chosen, "optima": path.optima, "table": table, "coef": path.coef},
        sheet=table.join(path.coef.add_prefix("coef ")),
    )


def _simplest(path: Path, table: pd.DataFrame) -> list[str]:
    """The most shrinkage whose loss is within a standard error of the least."""
    (name,), near = path.parameters, table[table.cv <= table.cv.min() + table.cv_se]
    value = near.index.min() if name == "r" else near.index.max()
    if name == "l1" or value == table.cv.idxmin():
        return []
    slopes = f" (slopes kept: {near.kept[value]:,.0f})" if "kept" in near else ""
    point = f"{name} = {number(value, 3)}{slopes}"
    return [f"The simplest fit within one standard error of that has {point}."]
