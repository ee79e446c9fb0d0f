"""What a study's table says overall: who does best, and what the reader must not overlook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note

if TYPE_CHECKING:
    import pandas as pd


def ranking(
    table: pd.DataFrame, mse: pd.DataFrame, relative: pd.DataFrame, reps: int
) -> pd.DataFrame:
    """Each estimator's MSE over the first one's, across all the comparisons.

    `mse` and `relative` have a column for each estimator. `reps` counts all of a cell's draws.
    """
    import pandas as pd

    with np.errstate(all="ignore"):
        logs = np.log(relative)
    # Where the reference has no estimate there is no ratio. Any other gap may hide a loss.
    compared = logs.iloc[:, 0].notna()
    logs = logs[compared]
    scores = relative.where(compared, mse, axis=0)
    by_estimator = table.groupby("estimator", sort=False)
    frame = pd.DataFrame(
        {
            "ratio": np.exp(logs.mean(skipna=False)),
            "worst_ratio": np.exp(logs.max(skipna=False)),
            "best": scores.eq(scores.min(axis=1), axis=0).sum(),
            "wins": by_estimator.wins.sum() / (len(mse) * reps),
            "failed": by_estimator.failed.sum(),
        }
    )
    for beta in table.beta.unique():
        part = logs[logs.index.get_level_values("beta") == beta]
        frame[f"ratio_{beta}"] = np.exp(part.mean(skipna=False))
    return frame.rename_axis("estimator").sort_values("ratio", kind="stable")


def failure_notices(table: pd.DataFrame, causes: Sequence[str], reps: int) -> Iterator[Notice]:
    if table.failed.any():
        failing = listing(table.estimator[table.failed > 0].unique(), most=4)
        yield note(
            "failures",
            f"In up to {table.failed.max():,} of a cell's {reps:,} replications, {failing} gave no "
            f"estimate ({', '.join(causes).replace('_', ' ')}). Those are left out of their "
            "measures and not redrawn, which flatters an estimator that fails on hard samples. "
            "Ratios and differences of MSE use only the samples that both estimators could fit.",
        )
    if table.fallbacks.any():
        yield note(
            "fallbacks",
            f"In up to {table.fallbacks.max():,} of a cell's replications the base had no unique "
            f"estimate, and {listing(table.estimator[table.fallbacks > 0].unique(), most=4)} "
            "gave one all the same. Those count in the measures, and as fallbacks.",
        )


def design_notices(
    table: pd.DataFrame, mse: pd.DataFrame, zero: pd.DataFrame, draws: int
) -> Iterator[Notice]:
    """Ways in which the study's own settings may mislead. `zero` is the constant 0's MSE."""
    if beaten := int((zero.iloc[:, 0] < mse.min(axis=1)).sum()):
        yield note(
            "zero_wins",
            f"The constant 0, which ignores the data, beats every estimator in {beaten} of "
            f"{len(mse)} comparisons. Those reward shrinking, not estimating.",
        )
    if set(table.beta) == {"top"}:
        yield note(
            "leading_eigenvector",
            "beta is the leading eigenvector, where any shrinkage wins. Leave beta out to try "
            "other directions too.",
        )
    if imprecise := int((table.mse_se > 0.2 * table.mse).sum()):
        yield note(
            "simulation_error",
            f"In {imprecise} of {len(table)} rows the MSE's standard error is over a fifth of it. "
            f"Raise {'draws' if draws > 1 else 'reps'}; if that does not help, the errors "
            "are heavy-tailed and the MSE may not exist.",
        )
