"""What every kind of estimator provides, and what the rest of the package may ask of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.numerics.ladder import Ladder
from shrinkreg.numerics.newton import Objective, Point
from shrinkreg.numerics.search import Axis, Domain
from shrinkreg.shrinkage.posterior import Posterior
from shrinkreg.shrinkage.shrunk import Shrunk

Values = Mapping[str, Array]  # parameters by name, each of shape (...)
Tracer = Callable[[Values], Array]  # to the scaled coefficients of one problem


class Shared(Protocol):
    """What is computed once for a base fit, however many shrinkers and rules use it."""

    @property
    def problem(self) -> Canonical: ...

    @property
    def posterior(self) -> Posterior: ...

    @property
    def observations(self) -> Array: ...


class LikelihoodProblem(NamedTuple):
    """A likelihood to penalise, about the fit with every shrunk coefficient at its target."""

    maximum: Canonical  # its quadratic about the base's estimate, where there is one
    overdispersed: bool  # whether the response can vary more than the model allows
    null: Canonical  # its quadratic about that fit
    anchor: Array  # (..., 1 + p) that fit
    axes: Array  # (..., 1 + p, k) one standard error of it: the free axes, then null's directions
    total_weight: Array  # (...) the sum of its working weights
    chosen: Array  # (...) the members to fit
    for_intervals: Array  # (...) those whose intervals will rest on the penalised fit
    objective: Objective  # of the chosen members, at anchor + axes @ theta
    start: Point  # the objective at theta = 0
    dispersion: Array  # (...) what the base's log-likelihood was divided by, to give these

    @property
    def for_intervals_only(self) -> LikelihoodProblem:
        """With no members chosen but those whose intervals need the fit."""
        needed = np.asarray(self.chosen & self.for_intervals)
        kept = np.flatnonzero(needed[self.chosen])
        objective, start = self.objective.take(kept), self.start.take(kept)
        return self._replace(chosen=needed, objective=objective, start=start)

    def of_chosen(self, values: Array, own_axes: int) -> Array:
        """(chosen, ...) from values that have `own_axes` after any batch axis."""
        shape = (*self.chosen.shape, *values.shape[-own_axes:])
        return np.broadcast_to(values, shape)[self.chosen]

    def for_all(self, values: Array) -> Array:
        """(...) from values of the chosen, with 0 for the other members."""
        whole = np.zeros((*self.chosen.shape, *values.shape[1:]))
        whole[self.chosen] = values
        return whole


class PenalisedFit(Protocol):
    """What a shrinker makes of a likelihood. It means nothing for members that were not chosen."""

    @property
    def coef(self) -> Array:
        """(..., 1 + p) the estimate."""

    @property
    def centre(self) -> Array:
        """(..., 1 + p) where to expand the likelihood, if it has no maximum to expand about."""

    def shrunk(self, problem: Canonical, others: Shrunk) -> Shrunk:
        """The estimate's statistics on a quadratic, with `others` for members not chosen."""

    def posterior(self, problem: Canonical) -> Posterior:
        """For intervals, on the quadratic about `centre`."""


class Shrinker(ABC):
    """A way to shrink the base's estimate. A subclass needs a `name` and `solve`.

    To write a filter, which keeps a share of each direction, use `sr.Estimator`.

    Attributes:
        name: the word for it in tables and in the catalogue.
        title: its name in a sentence.
        source: who proposed it.
        defaults: each parameter's setting when none is given: a number, or a rule's name.
        domains: where rules keep each parameter. By default that is 0 to 1 for names that start
            with d, and 0 to ∞ otherwise.
        shrinks: False if the estimate is the base's.
        linear: whether it is an `sr.Estimator`, whose factors depend on the eigenvalues and
            parameters alone. Its moments at fixed parameters are then exact.
        has_factors: whether it keeps a share of each direction, which may depend on the response.
        tunes_itself: whether it learns how much to shrink from the data without a rule.
        pools_restrictions: whether its eigenvalues count what stochastic restrictions tell.
        penalises_likelihood: whether it has `penalise`, for a likelihood far from its quadratic.
        has_path: whether each estimate is quickest to find from the one before, so that it has a
            `ladder` and a `tracer`.
        selects: whether it sets coefficients to exactly their target.

    Examples:
        >>> class Threshold(sr.Shrinker):
        ...     name = "threshold"
        ...     defaults = {"k": "cv"}
        ...
        ...     def solve(self, problem, values):
        ...         base = np.einsum("...jm,...m->...j", problem.vectors, problem.alpha)
        ...         kept = np.abs(base) > values["k"][..., None]
        ...         return sr.Solved(
        ...             problem, base * kept, lambda: problem.vectors * kept[..., None]
        ...         )
        >>> fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), Threshold(), k=10)
        >>> round(fit.df)
        2
    """

    name: str
    title: str = ""
    source: str = ""
    domains: Mapping[str, tuple[float, float] | Domain] = MappingProxyType({})

    shrinks = True
    linear = False
    has_factors = False
    tunes_itself = False
    pools_restrictions = False
    penalises_likelihood = False
    has_path = False
    selects = False

    # What is known of its algebra. Each makes a rule exact or faster; none is required.
    affine: str | None = None  # a parameter in which the estimate is a straight line
    redundant: str | None = None  # a parameter that only rescales k
    chosen_first: str | None = None  # a parameter that the rule for k has to know
    mixture: tuple[str, str] | None = None  # (c, κ) such that f = c + (1 - c) λ / (λ + κ)

    @abstractmethod
    def solve(self, problem: Canonical, values: Values) -> Shrunk:
        """The estimate at these parameters, which broadcast against the problem's batch axes."""

    def solve_shared(self, shared: Shared, values: Values) -> Shrunk:
        """The same, for a shrinker that can reuse more of a base fit than its problem."""
        return self.solve(shared.problem, values)

    def penalise(self, likelihood: LikelihoodProblem, values: Values) -> PenalisedFit:
        """The estimate on a likelihood itself, for a shrinker that `penalises_likelihood`."""
        raise NotImplementedError

    def needs_unique_base(self, values: Values) -> Array:
        """(...) whether the estimate is undefined on aliased columns and wide data."""
        return np.asarray(True)

    def axis(self, problem: Canonical, name: str, leading: int) -> Axis:
        """The values of a parameter that a search tries, ahead of `leading` other axes."""
        return Axis(
            self.domain(name), problem.lam, leading, smooth=name != "k" or bool(self.mixture)
        )

    def ladder(self, problem: Canonical, name: str, values: Values) -> Ladder:
        """In place of `axis`, for a shrinker that `has_path`. `values` hold the others."""
        raise NotImplementedError

    def tracer(self, problem: Canonical) -> Tracer:
        """`solve`, for tuning: it may remember its earlier answers, and be a little rough."""
        return lambda values: self.solve(problem, values).scaled

    @cached_property
    def defaults(self) -> Mapping[str, float | str]:
        """Each parameter's setting when none is given."""
        return {}

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """Their names. k comes first, as rules take them."""
        return tuple(sorted(self.defaults, key=lambda name: name != "k"))

    @property
    def formula(self) -> str:
        """The definition in one line: for one that has factors, theirs."""
        return ""

    def domain(self, name: str) -> Domain:
        """Where rules keep this parameter."""
        return Domain(*self.domains.get(name, (0.0, 1.0 if name.startswith("d") else np.inf)))
