"""`sr.importance`: how much of what a model explains is owed to each of its terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from shrinkreg.analysis import shapley
from shrinkreg.analysis.constant import refitted_with_intercept
from shrinkreg.analysis.explained import Deviance, Explained, Squares, explained_by, working_columns
from shrinkreg.analysis.inputs import as_fit, resampled_rows
from shrinkreg.analysis.submodels import Submodels, require_variation
from shrinkreg.checks import Seed, count, generator
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import factorise
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.rows import Rows
from shrinkreg.data.types import Data, FormulaOrX, PerRow
from shrinkreg.errors import DataError, EstimationError, LimitError, SpecificationError, listing
from shrinkreg.explain.wording import fixed, joined, percent
from shrinkreg.inference.normal import check_level, critical
from shrinkreg.model.display import Displayed
from shrinkreg.model.method.columns import Columns
from shrinkreg.model.method.method import as_names
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notation import Prose
from shrinkreg.notice import Notice, Noticed, note, warning

CONTROLS = "(controls)"
FOR_CLUSTERS = "For clusters or units of rows, give groups= to sr.fit, and pass that fit."
DRAWS = 400
MOST_COLUMNS = 500
MOST_EXACT = 20  # terms
# The work allowed, roughly in nanoseconds, and the orders that are sampled in it.
EXACT_WORK, SAMPLED_WORK = 5e9, 1e9
BOOTSTRAP_SHARE = 0.05  # of that work, for all its draws together
FEWEST_ORDERS, MOST_ORDERS = 24, 20_000
RESAMPLED_VALUES = 4_000_000  # in one batch of draws


def importance(
    model: FormulaOrX | Fit,
    data: Data | None = None,
    *,
    groups: Mapping[str, str | Sequence[str]] | PerRow | None = None,
    level: float = 0.95,
    draws: int = DRAWS,
    seed: Seed = 0,
    **options: Any,
) -> Importance:
    """Share the unshrunk R², or the deviance explained, among the terms, by Shapley's rule (LMG).

    A term's share is what it adds, averaged over the orders in which the terms could enter. A
    factor enters whole, a product after its main effects, and the controls before all else.

    The shares are exact up to 20 terms; a GLM refits every sub-model, so it samples the orders
    sooner. Robust and GLS bases share out the R² of their weighted rows. The limits come from a
    bootstrap, but are not its percentiles, which could never reach 0. It takes at most 500 columns,
    and needs more rows than columns.

    Args:
        model: a fit; or a formula or X, as for `sr.fit`.
        data: the table, path or y.
        groups: terms that count as one, by the name to give them: {"size": ["height", "girth"]}.
            Or each row's cluster or unit, as for `sr.fit`. For both, pass a fit with the clusters.
        level: of the intervals.
        draws: the bootstrap's, or 0 for no intervals.
        seed: for the bootstrap, and for the orders where those are sampled.
        **options: those of `sr.fit`, such as `base` and `controls`.

    Returns:
        The shares, which print as a summary.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.importance("y ~ x1 + x2", cement).table.share.round(3).to_dict()
        {'x2': 0.555, 'x1': 0.423}
    """
    check_level(level)
    if draws != 0:
        count("draws", draws, 20, 100_000)
    if options.get("estimator") not in (None, "none"):
        raise SpecificationError("The shares are those of the unshrunk fit. Leave out estimator=.")
    fit, groups = _fit_and_terms(model, data, groups, options)
    fit = refitted_with_intercept(fit)
    require_variation(fit)
    models = _submodels(fit, groups)
    rng = generator(seed)
    loss = explained_by(models, fit.solution.prepared)
    shares, error, orders = _shares(loss, models, fit, rng)
    columns = {"share": shares, **_first_and_last(loss, models)}
    if orders:
        columns["error"] = error
    table = pd.DataFrame(columns, pd.Index(models.names, name="term"))
    scheme = ""
    if draws and isinstance(fit.design.rows, Rows):
        scheme, table["lower"], table["upper"] = _limits(
            loss, models, fit, shares, level, draws, rng
        )
    table = table.sort_values("share", ascending=False, kind="stable")
    if len(models.always) > (0 in models.always):
        table.loc[CONTROLS, "share"] = 1 - loss.unexplained_by_controls[0]
    table.insert(1, "of_explained", ratio(table.share, np.asarray(table.share.sum())))
    measure = "deviance" if isinstance(loss, Deviance) else "variance"
    measure = "variation" if fit.base.censored else measure
    return Importance(fit, table, measure, orders, level, scheme and f"{draws:,} draws, {scheme}")


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Displayed, Noticed):
    """The result of `sr.importance`.

    Attributes:
        fit: the model that is shared out.
        table: a row for each term, the largest first. `share` adds up to `explained`, and has the
            limits `lower` and `upper`; `of_explained` adds up to 1. `first` and `last` are what the
            term adds if it enters as early or as late as it can. Where the orders are sampled,
            `error` is the standard error that this adds to the share.
        measure: "variance" or "deviance"; for censored times, "variation".
        orders: how many were sampled, or 0 if the shares are exact.
        level: of the intervals.
        scheme: how the bootstrap was drawn, or "" if it was not.

    Examples:
        >>> found = sr.importance("y ~ x1 + x2", sr.datasets.load("portland_cement"))
        >>> round(found.explained, 4), found.orders
        (0.9787, 0)
    """

    fit: Fit
    table: pd.DataFrame
    measure: str
    orders: int
    level: float
    scheme: str

    @property
    def explained(self) -> float:
        """The unshrunk R², or the share of the null deviance that the model explains."""
        return float(self.table.share.sum())

    @cached_property
    def headline(self) -> str:
        """What the model explains, and which terms that is mostly owed to."""
        terms = self.table.drop(CONTROLS, errors="ignore")
        text = (
            f"The model explains {percent(self.explained)} of the {self.measure} of "
            f"'{self.fit.design.response}'"
        )
        if self.fit.design.has_zero_terms:  # which are in every sub-model
            text += " that the predictors of its extra zeros leave"
        if len(terms) < len(self.table):
            text += f", of which the controls take {percent(self.table.share[CONTROLS])}"
        if len(terms) == 1:
            return Prose(f"{text}.")
        leaders = terms[terms.share >= terms.share.iloc[0] / 2]
        named = [f"'{name}' ({percent(share, 1)})" for name, share in leaders.share.items()]
        if len(named) > 4:
            most = f"No term stands out: {len(named)} have at least half the share of {named[0]}"
        elif leaders.share.sum() > self.explained / 2:
            most = f"Most is owed to {joined(named)}"
        else:
            most = f"The leading {'terms are' if named[1:] else 'term is'} {joined(named)}"
        return Prose(f"{text}. {most}.")

    @cached_property
    def sentences(self) -> list[str]:
        """The headline, and how far the leading terms' credit is their own."""
        terms = self.table.drop(CONTROLS, errors="ignore").head(4)
        terms = terms[terms.share >= terms.share.iloc[0] / 2]
        shared = list(terms.index[terms["last"] < terms.share / 5])
        if not shared:
            return [self.headline]
        verb = "adds" if len(shared) == 1 else "each add"
        return [
            self.headline,
            Prose(
                f"{listing(shared)} {verb} little once the others are in. That credit is shared "
                "with correlated terms, and the data cannot say which of them is the cause."
            ),
        ]

    @cached_property
    def notices(self) -> list[Notice]:
        """Everything that the user should be told."""
        found = list(self.fit.design.notices)
        size = self.fit.statistics["events"] if self.fit.base.censored else self.fit.n
        chance = float(self.fit.solution.problem.p) / size
        if chance > self.explained / 2:
            text = (
                f"With this many coefficients, pure noise would explain about {percent(chance)}. "
                "Much of these shares may be chance."
            )
            found.append(warning("shares_of_noise", text))
        if self.orders:
            text = (
                f"The shares are averages over {self.orders:,} sampled orders, which leaves them "
                f"standard errors of at most {fixed(100 * self.table.error.max())} points."
            )
            found.append(note("sampled_orders", text))
        if not isinstance(self.fit.design.rows, Rows):
            found.append(note("no_bootstrap", "Data that are read in blocks get no intervals."))
        return found


def _fit_and_terms(
    model: Any, data: Any, groups: Any, options: dict[str, Any]
) -> tuple[Fit, Mapping[str, Any]]:
    """`groups` joins terms, unless it is a column: then it is the fit's, as everywhere else."""
    if not isinstance(model, Fit) and (isinstance(groups, str) or hasattr(groups, "shape")):
        return as_fit(model, data, options | {"groups": groups}), {}
    if not isinstance(groups, Mapping | None):
        raise SpecificationError(
            'Here groups are terms that count as one, as in {"size": ["height", "girth"]}. '
            + FOR_CLUSTERS
        )
    try:
        return as_fit(model, data, options), groups or {}
    except (DataError, SpecificationError) as error:
        if not (groups and "groups=" in str(error)):
            raise
        raise type(error)(f"{error} Here groups= already joins terms. {FOR_CLUSTERS}") from None


def _submodels(fit: Fit, groups: Mapping[str, Any]) -> Submodels:
    design, method, prepared = fit.design, fit.method, fit.solution.prepared
    if prepared.problem.nu <= 0:
        raise EstimationError(
            "There are too few rows for these predictors: any response would be explained "
            "wholly, so there is nothing to share out. Use sr.select, or fewer predictors."
        )
    factor = prepared.base_fit.information if method.base.closed_form else factorise(design.rows)
    models = Submodels.of(design, method, factor, _together(fit, groups))
    if (width := sum(map(len, models.columns.values()))) > MOST_COLUMNS:
        raise LimitError(
            f"Importance takes at most {MOST_COLUMNS} columns, and the model has {width:,}. Name "
            "large factors in controls=, or use fewer terms."
        )
    if not models.sizes.any():
        raise SpecificationError("The model has no terms that vary, besides any controls.")
    return models.largest_first()  # whose columns then need not be carried for many subsets


def _together(fit: Fit, groups: Mapping[str, Any]) -> dict[str, list[int]]:
    columns, design = Columns(fit.design), fit.design
    found = {str(name): columns.find("groups", as_names(terms)) for name, terms in groups.items()}
    taken = {0, *fit.method.controlled(design)}
    for name, own in found.items():
        if twice := taken.intersection(own):
            terms = [[INTERCEPT, *design.names][j] for j in sorted(twice)]
            raise SpecificationError(
                f"The group '{name}' holds {listing(terms)}, which is in another group or in "
                "every model. Take it out."
            )
        taken.update(own)
    for name in found:
        if not found[name] or not taken.issuperset(1 + j for j in design.terms.get(name, ())):
            raise SpecificationError(f"The group '{name}' is empty, or has another term's name.")
    return found


def _shares(
    loss: Explained, models: Submodels, fit: Fit, rng: Generator
) -> tuple[Array, Array, int]:
    """With their sampling errors and the number of orders, which are 0 if the shares are exact."""
    if _affordable(loss, models, EXACT_WORK):
        return _exact(loss, models)[0], np.zeros(len(models)), 0
    orders = _orders(loss, models, SAMPLED_WORK, rng)
    gains = loss.gains_along(orders)[:, 0]
    if isinstance(loss, Deviance) and not fit.solution.prepared.base_fit.status:
        # The likelihood's quadratic is quick and nearly right, so only its error is sampled.
        quadratic = Squares.of(models, fit.solution.prepared.base_fit.information)
        if _affordable(quadratic, models, EXACT_WORK):
            rough = _exact(quadratic, models)
            gains -= (quadratic.gains_along(orders)[:, 0] - rough) * ratio(
                gains[0].sum(), rough.sum()
            )
    return gains.mean(axis=0).clip(0), gains.std(axis=0, ddof=1) / np.sqrt(len(gains)), len(gains)


def _affordable(loss: Explained, models: Submodels, work: float) -> bool:
    few = 2 ** len(models) <= FEWEST_ORDERS * len(models)  # then sampling would save nothing
    return few or (len(models) <= MOST_EXACT and loss.work[0] <= work)


def _exact(loss: Explained, models: Submodels) -> Array:
    return shapley.exact_shares(loss.of_every_subset(), models.lower).T.clip(0)


def _orders(loss: Explained, models: Submodels, work: float, rng: Generator) -> Array:
    number = int(np.clip(work / loss.work[1], FEWEST_ORDERS, MOST_ORDERS))
    return shapley.random_orders(models.lower, number, rng)


def _first_and_last(loss: Explained, models: Submodels) -> dict[str, Array]:
    lower, itself = models.lower, np.eye(len(models), dtype=bool)
    terms, depth = np.arange(len(models)), np.broadcast_to(lower.sum(axis=1), lower.shape)
    orders = {
        "first": np.lexsort([depth, ~(lower | itself)]),
        "last": np.lexsort([depth, lower.T | itself]),
    }
    return {name: loss.gains_along(each)[terms, 0, terms].clip(0) for name, each in orders.items()}


def _limits(
    loss: Explained,
    models: Submodels,
    fit: Fit,
    shares: Array,
    level: float,
    draws: int,
    rng: Generator,
) -> tuple[str, Array, Array]:
    """Percentiles would never reach 0, since noise can only add to a share. So the lower limit
    takes off the bootstrap's bias. And a share is a square, whose error grows with it: the upper
    limit is (√share + t √noise)², written out."""
    (source, dof), resampled = resampled_rows(fit.design, fit.base), _resampler(loss, models, fit)
    batches = -(-draws * len(fit.design.rows.in_memory("")) // RESAMPLED_VALUES)
    found, orders, centre = [], None, shares
    for part in np.array_split(np.arange(draws), min(batches, draws)):
        again = resampled(source.copies(len(part), rng))
        if _affordable(again, models, EXACT_WORK * BOOTSTRAP_SHARE / batches):
            found.append(_exact(again, models))
            continue
        if orders is None:  # the same for every draw, or their error would pass for the data's
            orders = _orders(again, models, SAMPLED_WORK * BOOTSTRAP_SHARE / batches, rng)
            orders = shapley.balanced(orders, models.lower)
            centre = loss.gains_along(orders).mean(axis=0)[0]
        found.append(again.gains_along(orders).mean(axis=0))
    drawn = np.concatenate(found)
    t, bias = critical(level, dof), (drawn.mean(axis=0) - centre).clip(0)
    reach = t * drawn.std(axis=0, ddof=1)
    if isinstance(loss, Deviance):
        noise = ratio(estimates_of(fit).sigma ** 2, loss.of_null)
    else:
        noise = (loss.unexplained_by_controls - shares.sum()) / fit.solution.problem.nu
    lower, upper = shares - bias - reach, shares + reach + t**2 * noise * (models.sizes > 0)
    return source.scheme, lower.clip(0), upper.clip(max=1)


def _resampler(loss: Explained, models: Submodels, fit: Fit) -> Callable[[Array], Explained]:
    if isinstance(loss, Deviance):
        return lambda copies: replace(loss, copies=copies)
    columns = working_columns(models, fit.solution.prepared)
    return lambda copies: Squares.of_working_columns(models, columns, copies)
