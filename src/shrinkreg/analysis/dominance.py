"""`sr.dominance` and its verdict on two fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shrinkreg.analysis.inputs import make_grid
from shrinkreg.analysis.pairing import Difference, Pair
from shrinkreg.analysis.ranking import posterior_of
from shrinkreg.core.arrays import Array
from shrinkreg.engine import task_for
from shrinkreg.errors import SpecificationError
from shrinkreg.explain.wording import joined, number, percent
from shrinkreg.model.display import Displayed
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notice import Notice, Noticed, note
from shrinkreg.shrinkage.rules import Rule
from shrinkreg.shrinkage.shrunk import Filtered, Shrunk

CRITERIA = ("matrix", "scalar")
DRAWS = 4_000  # a share is then right to within 0.016, 19 times in 20
MOST_REGION_DIRECTIONS = 100  # beyond this a region is too slow to work out unasked


def dominance(
    a: Fit,
    b: Fit,
    *,
    beta: ArrayLike | Mapping[str, float] | None = None,
    sigma: float | tuple[float, float] | None = None,
) -> Dominance:
    """Test whether fit `a` beats fit `b`, by the criteria of the papers' theorems.

    `a` wins in the matrix sense if MSEM(b) − MSEM(a) is positive semi-definite: it then estimates
    every combination of the coefficients at least as well. It wins in the scalar sense if the
    trace of that is positive. The tuning is held fixed, as the theorems hold it.

    The default is compared as the linear map that it is with its scales held fixed. Only the
    coefficients that either fit shrinks are compared. The bases may differ where both covariances
    can be right at once: any of `ols`, `huber`, `bisquare` and `mm`; a GLM and Firth's estimate of
    it; and, if `a` has a sandwich from `cov=`, `ols` with a GLS base or `poisson` with `negbin`.

    Args:
        a: a fit by a filter, or by the default.
        b: another such fit, to the same data.
        beta: the true coefficients in data units, in order or by name. Without them the base
            estimate stands in, and the verdict is repeated over draws from the posterior: under a
            flat prior, or the spectral one where the data leave no residual.
        sigma: the true error scale; or one for each fit, if their bases differ.

    Returns:
        The verdict by each criterion.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> a, b = sr.fit("y ~ .", cement, "ridge", k=0.002), sr.fit("y ~ .", cement, "none")
        >>> sr.dominance(a, b, beta=[1.5, 0.5, 0.1, -0.1], sigma=2.5).scalar
        True
    """
    return Dominance(Pair.of(a, b, beta, sigma))


@dataclass(frozen=True, repr=False, eq=False)
class Dominance(Displayed, Noticed):
    """What `sr.dominance` found.

    Attributes:
        matrix: whether the first fit wins in the matrix sense.
        scalar: whether it wins in the scalar sense.
        table: the winner and the margin by each criterion.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> a, b = sr.fit("y ~ .", cement, "ridge", k=0.002), sr.fit("y ~ .", cement, "none")
        >>> sr.dominance(a, b).region(k=[0.001, 100])["matrix"].tolist()
        [True, False]
    """

    _pair: Pair

    @cached_property
    def labels(self) -> tuple[str, str]:
        """What the two fits are called in the tables."""
        a, b = (fit.method.label for fit in self._pair.fits)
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
        holds = zip(difference.holds, difference.reversed.holds, strict=True)
        shares = self._shares()
        columns = {
            "winner": [verdicts.get((bool(a), bool(b)), "neither") for a, b in holds],
            "margin": difference.margins,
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
        """Each fit's scalar MSE."""
        values = [float(side.mse) for side in (self._difference.a, self._difference.b)]
        return pd.Series(values, list(self.labels), name="mse")

    def region(self, **values: ArrayLike) -> pd.DataFrame:
        """The margins, and whether the first fit wins, over a grid such as k=[...], d=[...].

        The grid is of the first fit's parameters, or the second's if the first has none. One that
        is left out runs over its whole range. Where both fits have the same value of a parameter
        it varies in both, as in the papers' theorems; otherwise the other fit stays as it is.
        """
        fits = self._pair.fits
        if (varied := self._varied) is None:
            raise SpecificationError(
                "Neither estimator has a parameter to vary, other than by direction."
            )
        axes = dict.fromkeys(varied.tuning) | values
        index = make_grid(varied.method.estimator, varied.solution.problem, axes)
        grid = {name: column.to_numpy() for name, column in index.to_frame().items()}

        def along(fit: Fit) -> list[Shrunk]:
            moved = {n: v for n, v in grid.items() if fit.tuning.get(n) == varied.tuning[n]}
            if not moved or fit.solution.tuned.by_direction:
                return [fit.solution.shrunk] * len(index)
            method = fit.method
            task = task_for(fit.solution.prepared, method.estimator, method.target_fraction)
            factors = task.solve({**fit.solution.tuned.values, **moved}).factors
            assert factors is not None
            return [Filtered(task.problem, each) for each in factors]

        def row(a: Shrunk, b: Shrunk) -> tuple[float | bool, ...]:
            if not (a.finite and b.finite):
                return np.nan, np.nan, False, False
            difference = self._pair.difference((a, b))
            return (*difference.margins, *difference.wins.tolist())

        rows = list(map(row, along(fits[0]), along(fits[1])))
        return pd.DataFrame(rows, index, ["matrix_margin", "scalar_margin", *CRITERIA])

    @cached_property
    def headline(self) -> str:
        """The verdict in a sentence."""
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
        """The figures behind the verdict, and how far it holds."""
        return list(self._sentences())

    @cached_property
    def notices(self) -> list[Notice]:
        """What the verdict takes for granted."""
        return list(self._notices())

    def _sentences(self) -> Iterator[str]:
        (a, b), table = self.labels, self.table
        at = "At the given β" if self._pair.given is not None else "Taking the base estimate for β"
        mse = [number(value, 4) for value in self.mse]
        yield f"{at}, the MSE is {mse[0]} for '{a}' and {mse[1]} for '{b}'."
        if self._pair.given is None:
            matrix_a, scalar_a, matrix_b, scalar_b = map(percent, [*table.share_a, *table.share_b])
            yield (
                f"But β is uncertain. Over its posterior under a {self.prior} prior, '{a}' has the "
                f"smaller MSE in {scalar_a} of draws and '{b}' in {scalar_b}; in the matrix sense "
                f"they win in {matrix_a} and {matrix_b}."
            )
        if self._varied and self._pair.problem.p <= MOST_REGION_DIRECTIONS:
            region = self.region()
            winner = self._pair.fits[0].method.estimator.name
            verb = "vary" if region.index.nlevels > 1 else "varies"
            varying = f"{joined(region.index.names)} {verb}"
            yield (
                f"As {varying}, the first fit, '{winner}', wins in the matrix sense "
                f"{_where(region['matrix'])}, and in the scalar sense {_where(region['scalar'])}."
            )

    def _notices(self) -> Iterator[Notice]:
        pair = self._pair
        methods = [fit.method for fit in pair.fits]
        rules = any(isinstance(s, Rule) for method in methods for s in method.settings.values())
        if rules or any(method.estimator.tunes_itself for method in methods):
            yield note(
                "tuning_held_fixed",
                "The tuning is held fixed, as in the theorems, though it was chosen from these "
                "data. sr.compare and sr.simulate count the cost of that choice.",
            )
        if methods[0].base != methods[1].base:
            yield note(
                "bases_differ",
                "The bases differ. Each is taken to be unbiased, with the covariance that it "
                f"reports, and '{pair.reference.method.base.name}' stands in for the truth. "
                "The ratio of their error scales is taken as known.",
            )
        if methods[0].scale != methods[1].scale:
            text = "The fits are on different scales, so the scalar MSE is in the correlation form."
            yield note("coordinates_differ", text)
        if not pair.problem.complete:
            text = "Only the combinations of coefficients that the data determine are compared."
            yield note("aliased", text)

    @cached_property
    def _difference(self) -> Difference:
        return self._pair.difference()

    @property
    def _varied(self) -> Fit | None:
        return next(
            (fit for fit in self._pair.fits if fit.tuning and not fit.solution.tuned.by_direction),
            None,
        )

    def _shares(self) -> Array:
        """(fit, criterion)."""
        pair = self._pair
        if pair.given is not None:
            return np.full((2, 2), np.nan)
        drawn = pair.difference(None, *self._posterior_draws(np.random.default_rng(0)))
        return np.mean([drawn.wins, drawn.reversed.wins], axis=-1)

    @property
    def prior(self) -> str:
        """That of the shares: "flat", which favours neither fit, or else "spectral"."""
        problem = self._pair.problem
        return "flat" if problem.known_dispersion or problem.nu > 0 else "spectral"

    def _posterior_draws(self, rng: np.random.Generator) -> tuple[Array, Array | float]:
        """Of β, and of σ over its estimate or its given value."""
        pair, fit = self._pair, self._pair.reference
        if self.prior != "flat":
            prepared = fit.solution.prepared
            beta, sigma = posterior_of(prepared)[0].sample(DRAWS, rng)
            estimate = estimates_of(fit).sigma * np.sqrt(prepared.base_fit.inflation)
            return beta, 1.0 if pair.sigmas else sigma / estimate
        normal = estimates_of(fit).base_normal
        errors = rng.standard_normal((DRAWS, normal.root.shape[-1])) @ normal.root.T
        if pair.sigmas or not np.isfinite(normal.dof):
            return normal.estimate + errors * pair.unit / estimates_of(fit).sigma, 1.0
        ratio = np.sqrt(normal.dof / rng.chisquare(normal.dof, DRAWS))
        return normal.estimate + errors * ratio[:, None], ratio


def _where(wins: pd.Series) -> str:
    if wins.all() or not wins.any():
        return "at every value tried" if wins.all() else "at no value tried"
    if wins.index.nlevels > 1:
        return f"at {percent(wins.mean())} of the values tried"
    values, edges = wins.index, np.flatnonzero(np.diff(np.r_[0, wins, 0])).reshape(-1, 2)

    def run(start: int, stop: int) -> str:
        first, last = number(values[start], 2), number(values[stop - 1], 2)
        if start == 0:
            return f"up to about {last}"
        return f"from about {first} up" if stop == len(values) else f"from about {first} to {last}"

    return f"for {values.name} {joined([run(*edge) for edge in edges])}"
