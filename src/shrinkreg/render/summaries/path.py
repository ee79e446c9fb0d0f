"""A path: where each criterion is least, and a sample of the grid."""

import numpy as np

from shrinkreg.analysis.paths import Path
from shrinkreg.render.document import Document, Notes, Table


def summary(path: Path, rows: int | None = 12) -> Document:
    """`rows` of the grid are printed, evenly spaced; CSV and JSON hold them all."""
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
                caption="error is the posterior expected squared error of the coefficients.",
                labels={"gcv": "GCV", "mse": "plug-in MSE", "max_vif": "largest VIF"},
            ),
        ],
        notes=Notes(path.notes),
        data={"chosen": path.chosen, "optima": path.optima, "table": table, "coef": path.coef},
        sheet=table.join(path.coef.add_prefix("coef ")),
    )
