"""What a study's table says overall: who does best, and what the reader must not overlook."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.errors import listing

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.study.results import Simulation


def ranking(result: Simulation) -> pd.DataFrame:
    """Each estimator's MSE over the first one's, across all the comparisons."""
    import pandas as pd

    mse, table = result.wide("mse"), result.table
    with np.errstate(all="ignore"):
        logs = np.log(result.relative)
    # Where the reference has no estimate there is no ratio. Any other gap may hide a loss.
    compared = logs.iloc[:, 0].notna()
    logs = logs[compared]
    scores = result.relative.where(compared, mse, axis=0)
    by_estimator = table.groupby("estimator", sort=False)
    frame = pd.DataFrame(
        {
            "ratio": np.exp(logs.mean(skipna=False)),
            "worst_ratio": np.exp(logs.max(skipna=False)),
            "best": scores.eq(scores.min(axis=1), axis=0).sum(),
            "wins": by_estimator.wins.sum() / (len(mse) * result.study.reps * result.study.draws),
            "failed": by_estimator.failed.sum(),
        }
    )
    for beta in table.beta.unique():
        part = logs[logs.index.get_level_values("beta") == beta]
        frame[f"ratio_{beta}"] = np.exp(part.mean(skipna=False))
    return frame.rename_axis("estimator").sort_values("ratio", kind="stable")


def notes(result: Simulation) -> tuple[str, ...]:
    study, table, said = result.study, result.table, list(result.study.notes)
    if table.failed.any():
        failing = listing(table.estimator[table.failed > 0].unique(), most=4)
        causes = ", ".join(result.failures.cause.unique()).replace("_", " ")
        said.append(
            f"In up to {table.failed.max():,} of a cell's {study.reps * study.draws:,} "
            f"replications, {failing} gave no estimate ({causes}). Those are left out of their "
            "measures and not redrawn, which flatters an estimator that fails on hard samples. "
            "Ratios and differences of MSE use only the samples that both estimators could fit."
        )
    if table.fallbacks.any():
        said.append(
            f"In up to {table.fallbacks.max():,} of a cell's replications the base had no unique "
            f"estimate, and {listing(table.estimator[table.fallbacks > 0].unique(), most=4)} "
            "gave one all the same. Those count in the measures, and as fallbacks."
        )
    best, zero = result.wide("mse").min(axis=1), result.wide("mse_zero").iloc[:, 0]
    if beaten := int((zero < best).sum()):
        said.append(
            f"The constant 0, which ignores the data, beats every estimator in {beaten} of "
            f"{len(best)} comparisons. Those reward shrinking, not estimating."
        )
    if set(table.beta) == {"top"}:
        said.append(
            "beta is the leading eigenvector, where any shrinkage wins. Leave beta out to try "
            "other directions too."
        )
    if rough := int((table.mse_se > 0.2 * table.mse).sum()):
        said.append(
            f"In {rough} of {len(table)} rows the MSE's standard error is over a fifth of it. "
            f"Raise {'draws' if study.draws > 1 else 'reps'}; if that does not help, the errors "
            "are heavy-tailed and the MSE may not exist."
        )
    return tuple(said)
