"""What goes wrong in generalised linear fits, as sentences."""

from collections.abc import Iterator

from shrinkreg.bases.base import Base
from shrinkreg.bases.glm import separation
from shrinkreg.bases.glm.surface import BaseSurface
from shrinkreg.bases.result import Context
from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note, warning

FEW_EVENTS = 10  # for each predictor (Peduzzi et al. 1996)


def no_maximum(surface: BaseSurface, context: Context, remedy: str, base: Base) -> str:
    if finite := base.remedies.get("separation"):
        remedy += f'; or use base="{finite}", whose estimate is always finite'
    return (
        f"{_separation(surface, context, base)} So there is no maximum likelihood estimate"
        f"{' to shrink' if context.shrunk else ''}. {remedy}."
    )


def penalised(surface: BaseSurface, context: Context, base: Base) -> Notice:
    return warning(
        "separation",
        f"{_separation(surface, context, base)} So there is no maximum likelihood estimate. "
        "Shrinkage makes this fit finite, but the sizes of those effects and "
        "the intervals rest on a prior. For p-values, use likelihood-ratio tests.",
    )


def overdispersion(ratio: float, context: Context, base: Base) -> Notice:
    other = base.remedies.get("overdispersion")
    advice = f'Use base="{other}".' if other else 'Use cov="hc3".'
    if context.covariance == "model":
        effect = ", so that model's intervals and p-values are too small."
    else:
        effect = ". The default intervals and p-values allow for that, but `se` and the AIC do not."
        advice = advice if other else 'For a robust `se`, use cov="hc3".'
    text = (
        f"Overdispersion: '{context.data.response}' varies {ratio:.3g} times as much as "
        f"{base.title} allows{effect} {advice}"
    )
    remedy = {"base": other} if other else {"cov": "hc3"}
    return Notice("overdispersion", "warning", text, remedy=remedy)


def quasi_likelihood(context: Context) -> Notice:
    return note(
        "quasi_likelihood",
        f"'{context.data.response}' is fitted by quasi-likelihood, which suits fractions: its "
        "dispersion is estimated, and there is no AIC.",
    )


def few_events(rarer: float, predictors: int, context: Context, base: Base) -> Iterator[Notice]:
    if rarer >= FEW_EVENTS * predictors:
        return
    text = (
        f"The rarer outcome occurs {rarer:,.6g} times, which is {rarer / predictors:.2g} events "
        f"per variable. Below about {FEW_EVENTS}, maximum likelihood overstates effects"
    )
    if not context.shrunk and (other := base.remedies.get("separation")):
        advice = f'prefer the default estimator, or base="{other}"'
        yield note("few_events", f"{text}: {advice}.", base=other)
    else:
        yield note("few_events", f"{text}.")


def _separation(surface: BaseSurface, context: Context, base: Base) -> str:
    """What separates which rows."""
    names, response, n = context.data.names, f"'{context.data.response}'", context.n
    if surface.rank >= n:
        return (
            f"Separation: {len(names):,} predictors can fit any {n:,} rows of {response} exactly."
        )
    found = separation.describe(surface)
    columns = listing(names[j - 1] for j in found.columns)
    subject = columns if len(found.columns) == 1 else f"a combination of {columns or 'the columns'}"
    rows = f"{found.rows:,} of the {n:,} rows"
    if base.censored:
        return (
            f"Monotone likelihood: {subject} is always at its most extreme, among the rows at "
            "risk, in the one that has the event, as happens when a group has no events."
        )
    if base.distribution.support.ranked:
        return f"Separation: {subject} leaves no overlap between levels of {response}, in {rows}."
    if not base.distribution.support.binary:
        return f"Separation: {subject} picks out {rows}, in all of which {response} is 0."
    if found.complete:
        return f"Complete separation: {subject} predicts {response} perfectly in all {n:,} rows."
    return f"Quasi-complete separation: {subject} predicts {response} perfectly in {rows}."
