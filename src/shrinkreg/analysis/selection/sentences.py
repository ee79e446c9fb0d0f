"""A selection in plain words, from its tables."""

from collections.abc import Iterator

import pandas as pd

from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import fixed, joined, percent

NOTICEABLE = 0.001  # a loss of R²
FIRM = 0.7  # the share of resamples in which a decision has to hold


def of_pruning(table: pd.DataFrame, limit: float) -> str:
    dropped = table.index[~table.keep]
    if dropped.empty:
        under = (table.vif < limit).all()
        return f"Every VIF is already under {limit:g}. Keep all." if under else "Keep all."
    rest = f"the other {table.keep.sum():,}" if table.keep.sum() > 1 else "the other"
    under = (table.vif[table.keep] < limit).all()
    outcome = f": the VIFs of {rest} are then under {limit:g}" if under else ""
    return f"Drop {listing(dropped, 12)}{outcome}."


def of_sizes(table: pd.DataFrame, sizes: pd.DataFrame, loss: str) -> str:
    kept, terms = table.index[table.keep], counted(len(table), "term")
    if len(kept) == len(table):
        which = "the one term" if len(kept) == 1 else f"all {terms}"
        return f"Keep {which}: no smaller model predicts about as well."
    if kept.empty:
        return f"Keep none: no choice among the {terms} clearly predicts better than none of them."
    text = f"Keep {len(kept):,} of the {terms}: {listing(kept, 12)}."
    if not (whole := sizes.loss.iloc[-1]) > 0:
        return text
    change = sizes.loss[sizes.enough].iloc[0] / whole - 1
    amount = f"{percent(abs(change), 1)} {'more' if change > 0 else 'less'} than"
    amount = "the same as" if abs(change) < 0.0005 else amount
    return f"{text} Chosen in this way, a model's held-out {loss} is {amount} with all the terms."


def of_width(sizes: pd.DataFrame) -> str:
    """For a model that keeps as many columns as it has rows."""
    shorter = sizes.loss.iloc[:-1]
    excess = shorter.min() / sizes.loss.iloc[-1] - 1
    return (
        "That does not show that each matters: the rows are too few to find those that do. The "
        f"best shorter list has {counted(int(shorter.idxmin()), 'term')}, and a loss that is "
        f"{percent(excess)} larger."
    ) + " To accept such a loss, raise tolerance=." * bool(excess < 1)


def of_twins(table: pd.DataFrame) -> Iterator[str]:
    twins = table[table.twin].sort_values("swap" if "swap" in table else "cost", kind="stable")
    groups = twins.groupby("stand_in", sort=False).groups
    swaps = [
        f"{listing(others, 6, 'or')} could replace '{kept}'" for kept, others in groups.items()
    ]
    if swaps:
        more = [f"{len(swaps) - 5:,} more have twins"] if len(swaps) > 5 else []
        why = "The data give little reason to choose between them"
        if "swap" in twins and (most := twins.swap.max()) >= NOTICEABLE:
            why = f"A swap costs at most {fixed(100 * most, 1)} points of R²"
        yield (
            f"Near twins are interchangeable: {'; '.join(swaps[:5] + more)}. {why}, so keep "
            "whichever is cheaper to measure or easier to explain."
        )


def of_firmness(table: pd.DataFrame) -> Iterator[str]:
    if "holds" not in table or ("vif" in table and table.keep.all()) or not table.keep.any():
        return
    shaky = table.holds[table.keep & (table.holds < FIRM)]
    if shaky.empty:
        least = table.holds[table.keep].min()
        kept = "every resample" if least == 1 else f"at least {percent(least)} of resamples"
        each = "Each" if table.keep.sum() > 1 else "It"
        if len(missed := table.index[table.holds < FIRM]):
            yield f"{each} is kept in {kept}, but many resamples also keep {listing(missed, 6)}."
        else:
            yield f"The choice is firm: {each.lower()} is kept in {kept}."
    elif len(shaky) > 4:
        yield (
            f"The choice is not firm: {len(shaky)} of these terms are each kept in under "
            f"{percent(FIRM)} of resamples. Another sample would give another list."
        )
    else:
        shares = joined([f"{percent(share)} keep '{name}'" for name, share in shaky.items()])
        yield f"Another sample might choose otherwise: of the resamples, {shares}."
