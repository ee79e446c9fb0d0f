"""`sr.select` and its result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import pandas as pd
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.analysis.constant import refitted_with_intercept, with_intercept
from shrinkreg.analysis.inputs import on_design
from shrinkreg.analysis.ranking import folds_of
from shrinkreg.analysis.selection import sentences
from shrinkreg.analysis.selection.choice import Choice
from shrinkreg.analysis.selection.sizes import (
    Sizes,
    of_size,
    quadratic,
    refitted,
    resampled_quadratic,
    try_sizes,
)
from shrinkreg.analysis.selection.stepwise import PRICE, best_of_each_size, pruned_by_vif
from shrinkreg.analysis.submodels import Submodels, require_variation
from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.formula import around_bar
from shrinkreg.data.types import Data, FormulaOrX, take_source
from shrinkreg.engine import Prepared
from shrinkreg.engine.cross_validation import FOLDS
from shrinkreg.errors import EstimationError, LimitError, SpecificationError, listing
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import spelt
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method import Method
from shrinkreg.model.method.columns import Columns
from shrinkreg.model.method.method import as_names, given_options
from shrinkreg.model.result import Fit
from shrinkreg.notation import Prose
from shrinkreg.notice import Notice, Noticed, note, warning
from shrinkreg.shrinkage.shrinker import Shrinker

DRAWS = 100
TOLERANCE = 0.01
MOST_COLUMNS = 2000


def select(
    model: FormulaOrX | Fit,
    data: Data | None = None,
    estimator: str | Shrinker | None = None,
    *,
    vif: float | None = None,
    prefer: str | Sequence[str] | None = None,
    folds: int | None = None,
    tolerance: float | None = None,
    draws: int = DRAWS,
    seed: checks.Seed = 0,
    **options: Any,
) -> Selection:
    """Which terms to keep: the fewest that predict about as well, or those that are not collinear.

    A factor goes or stays whole, and a main effect stays while a product of it does.

    With a response, forward selection and backward elimination propose a model of each size in each
    fold. The smallest size wins whose held-out loss is near enough to the least: see `tolerance`.
    With `vif`, a factor's VIF is its GVIF^(1/df), and each term is measured beside the controls and
    its own lower terms, so a square is not blamed for resembling its root. The limit is 2,000
    columns.

    Args:
        model: a formula or X, as for `sr.fit`; or a fit, which lends its estimator and options.
        data: the table, path or y. Leave it out to prune X by VIF.
        estimator: how each smaller model is fitted; the default, unless one is named.
        vif: drop the worst term until every VIF is under this, whatever the response. Without a
            response it is 10.
        prefer: terms that are never dropped.
        folds: of the cross-validation, in each of which the terms are chosen afresh; 10 by default.
        tolerance: the share by which the held-out loss may exceed the least; 0.01 by default. A
            loss within 1.25 standard errors of the least is near enough too (within two, for the
            model with no terms), unless it is over 25% above it.
        draws: the resamples that show how often each decision holds, or 0 for none.
        seed: for those.
        **options: those of `sr.fit`, such as `base`, `controls`, `weights` and `groups`.

    Returns:
        The choice, which prints as a summary.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.select("y ~ .", cement).formula
        'y ~ x1 + x2 + x4'
        >>> sr.select(cement.drop(columns="y"), vif=10, prefer="x4").drop
        ['x2']
    """
    fit, source = model if isinstance(model, Fit) else None, take_source(options)
    if fit and (given := given_options({"estimator": estimator, **options})):
        raise SpecificationError(f"The fit is already made, so leave out {listing(given)}.")
    method = fit.method if fit else Method.of(estimator or "adaptive", options)
    if draws != 0:
        checks.count("draws", draws, 10, 10_000)
    rng = checks.generator(seed)

    def fitted(design: Design) -> Fit:
        return refitted_with_intercept(fit or fit_design(design, method))

    def analyse(design: Design) -> Selection:
        _check_width(design)
        # By term, since a model that is rewritten with an intercept has other columns.
        columns = {j - 1 for j in Columns(design).find("prefer", as_names(prefer or ()))}
        preferred = [title for title, own in design.terms.items() if columns.intersection(own)]
        if design.response is not None and vif is None:
            count = checks.whole("folds", FOLDS if folds is None else folds, 2)
            slack = checks.share("tolerance", TOLERANCE if tolerance is None else tolerance)
            return _by_prediction(fitted(design), preferred, count, slack, draws, rng)
        unused = {"estimator": estimator, "folds": folds, "tolerance": tolerance}
        if design.response is None:
            unused |= {name: options[name] for name in options.keys() - {"controls", "intercept"}}
        if unused := given_options(unused):
            raise SpecificationError(f"Pruning by VIF has no use for {listing(unused)}.")
        limit = checks.number("vif", HIGH_VIF if vif is None else vif, " above 1", lambda v: v > 1)
        whole = None if design.response is None else fitted(design)
        written = (whole.design, whole.method) if whole else with_intercept(design, method)
        return _by_vif(*written, whole, preferred, limit, draws, rng)

    return on_design(analyse, model, data, **source)


def _check_width(design: Design) -> None:
    if not design.names:
        raise SpecificationError("The model has no predictors, so there is nothing to select.")
    if len(design.names) > MOST_COLUMNS:
        raise LimitError(
            f"Selection takes at most {MOST_COLUMNS:,} columns, and the model has "
            f'{len(design.names):,}. Use the estimator "lasso".'
        )


def _by_vif(
    design: Design,
    method: Method,
    fit: Fit | None,
    preferred: Sequence[str],
    limit: float,
    draws: int,
    rng: Generator,
) -> Selection:
    method = method if design.intercept else replace(method, intercept="none")
    models = Submodels.of(design, method, factorise(design.rows))
    protected = models.holding(Columns(design).find("prefer", preferred))
    kept, vifs = pruned_by_vif(models, models.factor, limit, protected)
    choose = partial(_pruned_again, models, limit, protected)
    choice = Choice(design, method, fit, models, kept, choose, draws, rng)
    return Selection(choice, limit=limit, _vifs=vifs)


def _by_prediction(
    fit: Fit, preferred: Sequence[str], count: int, tolerance: float, draws: int, rng: Generator
) -> Selection:
    design, prepared = fit.design, fit.solution.prepared
    require_variation(fit)
    folds = folds_of(design, count, fit.base.ordered, prepared.coordinates.free)
    models = Submodels.of(design, fit.method, factorise(design.rows))
    protected = models.holding(Columns(design).find("prefer", preferred))
    if protected.all():
        raise SpecificationError("Every term is a control or is preferred, so none can be dropped.")
    rest = models.beside(protected)
    sizes = try_sizes(fit, rest, folds, tolerance)
    kept = _with_best(rest, protected, quadratic(prepared), sizes.chosen, PRICE)
    choose = partial(_chosen_again, prepared, rest, protected, sizes)
    choice = Choice(design, fit.method, fit, models, kept, choose, draws, rng)
    table = sizes.table.rename(lambda size: size + int(protected.sum()))
    return Selection(choice, sizes=table, scheme=folds.scheme)


def _with_best(rest: Submodels, protected: Array, factor: Factor, size: int, price: float) -> Array:
    kept = protected.copy()
    kept[~protected] = of_size(best_of_each_size(rest, factor, price), size) & (rest.sizes > 0)
    return kept


def _chosen_again(
    prepared: Prepared, rest: Submodels, protected: Array, sizes: Sizes, rows: Rows, rng: Generator
) -> Array:
    # In a resample, each column also fits the noise of resampling: one more error variance.
    factor = resampled_quadratic(prepared, rows)
    return _with_best(rest, protected, factor, sizes.redrawn(rng), PRICE + 1)


def _pruned_again(
    models: Submodels, limit: float, protected: Array, rows: Rows, rng: Generator
) -> Array:
    return pruned_by_vif(models, factorise(rows), limit, protected)[0]


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Displayed, Noticed):
    """The result of `sr.select`. It has no p-values: after a selection they would be too small.

    Attributes:
        limit: of the VIFs, if the terms were pruned by those.
        sizes: otherwise, by the number of terms: the held-out `loss`, the `se` of its gap to the
            least, and whether it is near `enough`.
        scheme: how rows were held out for that.

    Examples:
        >>> chosen = sr.select("y ~ .", sr.datasets.load("portland_cement"))
        >>> chosen.drop, chosen.table.stand_in["x3"]
        (['x3'], 'x1')
    """

    _choice: Choice
    limit: float | None = None
    sizes: pd.DataFrame | None = None
    scheme: str = ""
    _vifs: Array | None = None

    @property
    def design(self) -> Design:
        """The data, as they were read."""
        return self._choice.design

    @property
    def fit(self) -> Fit | None:
        """The fit with all the terms, if there is a response."""
        return self._choice.fit

    @property
    def keep(self) -> list[str]:
        """The terms to keep, with any controls, in the model's order."""
        dropped = set(self.drop)
        return [name for name in self.design.terms if name not in dropped]

    @property
    def drop(self) -> list[str]:
        """The terms to drop, in the model's order."""
        return list(compress(self._choice.models.names, ~self._choice.kept))

    @property
    def formula(self) -> str:
        """The model with only the kept terms, as `sr.fit` takes it."""
        design, recipe, kept = self.design, self.design.recipe, set(self.keep)

        def written(atom: Expression) -> str:
            return spelt(atom) if isinstance(atom, str) else recipe.label(atom)

        named = zip(design.terms, recipe.terms, strict=True)
        terms = [":".join(map(written, term)) for name, term in named if name in kept]
        # Offsets that were given beside the formula come first, and stay beside it.
        offsets = recipe.offsets[::-1][: design.formula.count("offset(")]
        terms += [f"offset({written(offset)})" for offset in offsets[::-1]]
        left = re.split(r"~(?=(?:[^`]*`[^`]*`)*[^`]*$)", design.formula)[0].strip()
        right = f"{' + '.join(terms) or 1}{'' if design.intercept else ' - 1'}"
        return f"{left} ~ {right}{around_bar(design.formula)[1]}".lstrip()

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each term but the controls, the kept ones first.

        `keep` is the decision, and `holds` the share of resamples that make the same one. `cost` is
        the adjusted R², or share of the deviance, that is lost without the term, beside those that
        are kept. For a dropped term, `recovered` is the share of it that the kept ones reproduce,
        `stand_in` is the one most like it, and `twin` says that the two could change places, for a
        loss of `swap`.
        Without a response, `cost` is the share of a term that the other kept ones do not reproduce.
        Pruning adds each term's `vif`, in the end or when it was dropped.
        """
        table = self._choice.account()
        if self._vifs is not None:
            table.insert(1, "vif", self._vifs)
        return table.sort_values(["keep", "cost"], ascending=False, kind="stable")

    @cached_property
    def coef(self) -> pd.Series:
        """The estimate with only the kept terms. The others' coefficients are 0."""
        fit, models = self._choice.fit, self._choice.models
        if fit is None:
            raise SpecificationError("There is no response, so there are no coefficients.")
        prepared = fit.solution.prepared
        coef, failed = refitted(prepared, fit.method, models, self._choice.kept)
        if failed:
            raise EstimationError("The kept terms have no estimate. Use the default estimator.")
        return pd.Series(coef[prepared.layout.reported], fit.terms, name="coef")

    @cached_property
    def headline(self) -> str:
        """What to keep, and what that gives up."""
        if self.sizes is None:
            return Prose(sentences.of_pruning(self.table, self.limit or 0))
        base = self._choice.method.base
        return Prose(
            sentences.of_sizes(self.table, self.sizes, base.loss_name.removeprefix("the "))
        )

    @cached_property
    def sentences(self) -> list[str]:
        """The headline, the twins, and how firm the choice is."""
        more = [*sentences.of_twins(self.table), *sentences.of_firmness(self.table)]
        wide = self.fit is not None and len(self.design.names) >= self.fit.n
        if self.sizes is not None and wide and self.table.keep.all():
            more.insert(0, sentences.of_width(self.sizes))
        return [self.headline, *map(Prose, more)]

    @cached_property
    def notices(self) -> list[Notice]:
        """Everything that the user should be told."""
        found = list(self.design.notices)
        if self.limit and (high := list(self.table.query("keep and vif >= @self.limit").index)):
            text = (
                f"The VIF of {listing(high)} is still {self.limit:g} or more, and only dropping a "
                "preferred term would lower it."
            )
            found.append(warning("still_collinear", text))
        if self.sizes is not None and self.drop:
            text = (
                "The response chose these terms, so p-values and intervals from refitting them to "
                "the same data would be too confident. Take those from the full model."
            )
            found.append(note("after_selection", text))
        if self.design.has_zero_terms:
            found.append(note("zeros_kept", "The terms after '|' stay in every model."))
        if not isinstance(self.design.rows, Rows):
            found.append(note("no_bootstrap", "Data that are read in blocks are not resampled."))
        return found
