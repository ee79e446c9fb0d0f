"""The account of a choice of terms: what each costs, what stands in for it, and how firm it is."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from numpy.random import Generator

from shrinkreg.analysis.drivers import drivers_of
from shrinkreg.analysis.explained import explained_by
from shrinkreg.analysis.inputs import resampled_rows
from shrinkreg.analysis.submodels import Submodels
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.expressions import all_variables
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit

LIKE = 0.25  # the share of a term that another must reproduce to be its stand-in
ALIKE = 0.64  # and to be its twin: a correlation of 0.8
CLEAR_GAP = 4.0  # in error variances: a swap that loses less cannot be told from chance
TRIVIAL_GAP = 0.05  # of the unexplained: a swap that loses less hardly shows in a prediction
# Nor does one matter that loses less than this share of what the stand-in adds, up to this R².
SLIGHT, MOST_SLIGHT = 0.2, 0.05


@dataclass(frozen=True)
class Choice:
    design: Design
    method: Method
    fit: Fit | None  # of all the terms, if there is a response
    models: Submodels
    kept: Array  # (terms,)
    choose: Callable[[Rows, Generator], Array]  # the same choice, made on other rows
    draws: int
    rng: Generator

    def account(self) -> pd.DataFrame:
        """As `Selection.table` describes it."""
        kept, names = self.kept, np.array(self.models.names, object)
        likeness = self._likeness * kept * ~kept[:, None]
        nearest, share = likeness.argmax(axis=1), likeness.max(axis=1)
        twin = (share >= ALIKE) & (self._likeness[nearest, np.arange(len(kept))] >= ALIKE)
        twin &= self._free_to_swap(nearest)
        recovered = self._recovered()
        if self.fit is None:
            cost, swaps = 1 - recovered, {}
        else:
            cost, swap = self._costs(self.fit, nearest, twin)
            twin, swaps = np.isfinite(swap), {"swap": swap}
        columns = {
            "keep": kept,
            **self._holds(),
            "cost": cost.clip(0),
            "stand_in": np.where(share >= LIKE, names[nearest], ""),
            "recovered": np.where(kept, np.nan, recovered),
            "twin": twin,
            **swaps,
        }
        return pd.DataFrame(columns, pd.Index(self.models.names, name="term"))

    def _free_to_swap(self, nearest: Array) -> Array:
        """(terms,) whether no other kept term, such as a square, needs the variables of a term or
        of its stand-in. One that did would have to be measured, whichever was kept."""
        design, names = self.design, self.models.names
        sources = dict(zip(design.terms, map(all_variables, design.recipe.terms), strict=True))
        for driver in drivers_of(self.fit, None) if self.fit else ():
            if driver.powers:  # ready-made, as 'agesq' is
                sources |= dict.fromkeys(driver.terms, driver.variables)
        own = [set(sources[name]) for name in names]
        uses = Counter(v for used in compress(own, self.kept) for v in used)
        needed = np.array([max(uses[v] for v in used) for used in own])
        return (needed == 0) & (needed[nearest] == 1)

    def _holds(self) -> dict[str, Array]:
        rows = self.design.rows
        if not (self.draws and isinstance(rows, Rows)):
            return {}
        source, rng = resampled_rows(self.design, self.method.base)[0], deepcopy(self.rng)
        resamples = (replace(rows, copies=source.copies(1, rng)[0]) for _ in range(self.draws))
        same = [self.choose(each, rng) == self.kept for each in resamples]
        return {"holds": np.mean(same, axis=0)}

    @cached_property
    def _correlations(self) -> Array:
        """Of the terms' axes, given the controls."""
        axes = self.models.beyond_shared(self.models.factor)[:, :-1]
        return axes.T @ axes

    @cached_property
    def _mean_by_term(self) -> Array:
        """(terms, r): averages over each term's axes."""
        own = self.models.owner == np.arange(len(self.models))[:, None]
        return ratio(own, self.models.sizes[:, None])

    @cached_property
    def _likeness(self) -> Array:
        """(terms, terms): the share of the row's term that the column's reproduces."""
        return self._mean_by_term @ self._correlations**2 @ (self._mean_by_term > 0).T

    def _recovered(self) -> Array:
        """(terms,) the share of each that the kept terms reproduce, other than itself."""
        inside = self.kept[self.models.owner]
        across = self._correlations[inside]
        inverse = np.linalg.inv(across[:, inside] + 1e-12 * np.eye(len(across)))
        found = np.einsum("ij,ij->j", across, inverse @ across)
        found[inside] = 1 - 1 / inverse.diagonal()
        return np.where(self.models.sizes > 0, self._mean_by_term @ found, 1).clip(0, 1)

    def _costs(self, fit: Fit, nearest: Array, twin: Array) -> tuple[Array, Array]:
        """What is lost without each term, and by a twin in its stand-in's place, if little."""
        lower, itself, kept = self.models.lower, np.eye(len(self.kept), dtype=bool), self.kept
        with_it = kept | itself | lower
        without = with_it & ~(itself | lower.T)
        swapped = (with_it & ~itself[nearest])[twin]
        masks = np.r_[[kept], with_it, without, swapped]
        distinct, which = np.unique(masks, axis=0, return_inverse=True)
        explained = explained_by(self.models, fit.solution.prepared).of_subsets(distinct)
        values = explained[which.ravel(), 0]
        # As in the adjusted R², so that a factor gets no credit for the noise that its levels fit.
        left = fit.n - self.models.shared_axes.shape[1] - masks @ self.models.sizes
        values = 1 - (1 - values) * (fit.n - (0 in self.models.always)) / left.clip(1)
        chosen, gained, lost, swaps = np.split(values, np.cumsum([1, len(kept), len(kept)]))
        cost, swap = gained - lost, np.full(len(kept), np.nan)
        slight = np.minimum(SLIGHT * cost[nearest], MOST_SLIGHT)
        swap[twin] = (chosen - swaps).clip(0)
        margin = np.maximum((1 - chosen) * max(CLEAR_GAP / fit.n, TRIVIAL_GAP), slight)
        return cost, np.where(swap <= margin, swap, np.nan)
