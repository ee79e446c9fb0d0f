"""The verdict on two fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.analysis.dominance.criteria import Difference
from shrinkreg.analysis.dominance.pairing import Pair
from shrinkreg.analysis.grids import index_of, make_grid
from shrinkreg.analysis.posterior import posterior_of
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError
from shrinkreg.explain.wording import joined, number
from shrinkreg.model.display import Displayed
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Rule, Task

CRITERIA = ("matrix", "scalar")
DRAWS = 4_000  # a share is then right to within 0.016, 19 times in 20
WIDEST_REGION = 100  # directions, beyond which a region is too dear to work out unasked


@dataclass(frozen=True, repr=False, eq=False)
class Dominance(Displayed):
    pair: Pair

    @cached_property
    def labels(self) -> tuple[str, str]:
        a, b = (fit.method.label for fit in self.pair.fits)
        return (a, b) if a != b else (f"{a} (first)", f"{b} (second)")

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each criterion: the winner, the margin, and how often each wins over the posterior.

        The matrix margin is the least eigenvalue of MSEM(b) − MSEM(a) in units of σ²/λ, and the
        scalar margin is MSE(b) − MSE(a). The first fit wins where a margin is not negative.
        """
        difference = self._difference
        verdicts = {
            (True, True): "tie",
            (True, False): self.labels[0],
            (False, True): self.labels[1],
        }
        holds = zip(_holds(difference), _holds(difference.reversed()), strict=True)
        shares = self._shares()
        columns = {
            "winner": [verdicts.get((bool(a), bool(b)), "neither") for a, b in holds],
            "margin": _margins(difference),
            "share_a": shares[0],
            "share_b": shares[1],
        }
        return pd.DataFrame(columns, pd.Index(CRITERIA, name="criterion"))

    @property
    def matrix(self) -> bool:
        """Whether the first fit beats the second in the MSE-matrix sense."""
        return bool(self.table.winner["matrix"] == self.labels[0])

    @property
    def scalar(self) -> bool:
        """Whether the first fit has the smaller scalar MSE."""
        return bool(self.table.winner["scalar"] == self.labels[0])

    @cached_property
    def mse(self) -> pd.Series:
        difference = self._difference
        values = [float(side.mse(difference.units)) for side in (difference.a, difference.b)]
        return pd.Series(values, list(self.labels), name="mse")

    def region(self, **values: Any) -> pd.DataFrame:
        """The margins, and whether the first fit wins, over a grid such as k=[...], d=[...].

        The grid is of the first fit's parameters, or the second's if the first has none. One that
        is left out runs over its whole range. Where both fits have the same value of a parameter
        it varies in both, as in the papers' theorems; otherwise the other fit stays as it is.
        """
        fits = self.pair.fits
        if (leader := self._leader) is None:
            raise SpecificationError("Neither estimator has a parameter to vary.")
        axes = dict.fromkeys(leader.tuning) | values
        index = index_of(make_grid(leader.method.estimator, leader.solution.problem.lam, axes))
        grid = {name: column.to_numpy() for name, column in index.to_frame().items()}

        def factors(fit: Fit) -> Array:
            moved = {n: v for n, v in grid.items() if fit.tuning.get(n) == leader.tuning[n]}
            own, method = fit.solution.tuned, fit.method
            task = Task(fit.solution.prepared, method.estimator, method.target_fraction)
            found = task.factors({**own.values, **moved}) if moved else own.factors
            return np.broadcast_to(found, (len(index), len(own.factors)))

        def row(a: Array, b: Array) -> tuple[float, float, bool, bool]:
            if not np.isfinite(a.sum() + b.sum()):
                return np.nan, np.nan, False, False
            difference = self.pair.difference((a, b))
            matrix, scalar = _wins(difference)
            return (*_margins(difference), bool(matrix), bool(scalar))

        rows = list(map(row, factors(fits[0]), factors(fits[1])))
        return pd.DataFrame(rows, index, ["matrix_margin", "scalar_margin", *CRITERIA])

    @cached_property
    def headline(self) -> str:
        matrix, scalar = self.table.winner
        a, b = self.labels
        if matrix == "tie":
            return f"'{a}' and '{b}' have the same MSE matrix."
        if matrix != "neither":
            return (
                f"'{matrix}' beats '{b if matrix == a else a}' in the MSE-matrix sense: it "
                "estimates every combination of the coefficients at least as well."
            )
        text = f"Neither '{a}' nor '{b}' is the better for every combination of the coefficients"
        if scalar == "tie":
            return f"{text}, and their scalar MSEs are equal."
        return f"{text}. In total, '{scalar}' has the smaller MSE."

    @cached_property
    def sentences(self) -> list[str]:
        return list(self._sentences())

    @cached_property
    def notes(self) -> list[str]:
        return list(self._notes())

    def _sentences(self) -> Iterator[str]:
        (a, b), table = self.labels, self.table
        at = "At the given β" if self.pair.given is not None else "Taking the base estimate for β"
        mse = [number(value, 4) for value in self.mse]
        yield f"{at}, the MSE is {mse[0]} for '{a}' and {mse[1]} for '{b}'."
        if self.pair.given is None:
            (matrix_a, scalar_a), (matrix_b, scalar_b) = table.share_a, table.share_b
            yield (
                f"But β is uncertain. Over its posterior, '{a}' has the smaller MSE in "
                f"{scalar_a:.0%} of draws and '{b}' in {scalar_b:.0%}; in the matrix sense they "
                f"win in {matrix_a:.0%} and {matrix_b:.0%}."
            )
        if self._leader and self.pair.ground.p <= WIDEST_REGION:
            region = self.region()
            winner = self.pair.fits[0].method.estimator.name
            verb = "vary" if region.index.nlevels > 1 else "varies"
            varying = f"{joined(region.index.names)} {verb}"
            yield (
                f"As {varying}, the first fit, '{winner}', wins in the matrix sense "
                f"{_where(region['matrix'])}, and in the scalar sense {_where(region['scalar'])}."
            )

    def _notes(self) -> Iterator[str]:
        pair = self.pair
        methods = [fit.method for fit in pair.fits]
        rules = any(isinstance(s, Rule) for method in methods for s in method.settings.values())
        if rules or any(method.estimator is ADAPTIVE for method in methods):
            yield (
                "The filters are held fixed, as in the theorems, though they were chosen from "
                "these data. sr.compare and sr.simulate count the cost of that choice."
            )
        if methods[0].base != methods[1].base:
            yield (
                "The bases differ. Each is taken to be unbiased, with the covariance that it "
                f"reports, and '{pair.reference.method.base.name}' stands in for the truth. "
                "The ratio of their error scales is taken as known."
            )
        if methods[0].scale != methods[1].scale:
            yield "The fits are on different scales, so the scalar MSE is in the correlation form."
        if not pair.ground.complete:
            yield "Only the combinations of coefficients that the data determine are compared."

    @cached_property
    def _difference(self) -> Difference:
        return self.pair.difference()

    @property
    def _leader(self) -> Fit | None:
        return next((fit for fit in self.pair.fits if fit.tuning), None)

    def _shares(self) -> Array:
        """(fit, criterion)."""
        pair = self.pair
        if pair.given is not None:
            return np.full((2, 2), np.nan)
        prepared = pair.reference.solution.prepared
        beta, sigma = posterior_of(prepared)[0].sample(DRAWS, np.random.default_rng(0))
        estimate = pair.reference.sigma * np.sqrt(prepared.base_fit.inflation)
        drawn = pair.difference(None, beta, 1.0 if pair.sigmas else sigma / estimate)
        return np.mean([_wins(drawn), _wins(drawn.reversed())], axis=-1)


def _holds(difference: Difference) -> Array:
    return np.array([difference.matrix_holds, difference.scalar_holds])


def _wins(difference: Difference) -> Array:
    return _holds(difference) & ~_holds(difference.reversed())


def _margins(difference: Difference) -> tuple[float, float]:
    """A margin that is negative by rounding alone is 0."""
    margins = difference.eigenvalues[0], difference.scalar_margin
    matrix, scalar = np.where(_holds(difference), np.maximum(margins, 0), margins)
    return float(matrix), float(scalar)


def _where(wins: pd.Series) -> str:
    if wins.all() or not wins.any():
        return "at every value tried" if wins.all() else "at no value tried"
    if wins.index.nlevels > 1:
        return f"at {wins.mean():.0%} of the values tried"
    values, edges = wins.index, np.flatnonzero(np.diff(np.r_[0, wins, 0])).reshape(-1, 2)

    def run(start: int, stop: int) -> str:
        first, last = number(values[start], 2), number(values[stop - 1], 2)
        if start == 0:
            return f"up to about {last}"
        return f"from about {first} up" if stop == len(values) else f"from about {first} to {last}"

    return f"for {values.name} {joined([run(*edge) for edge in edges])}"
