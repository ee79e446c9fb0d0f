"""An estimator is a filter: a function of the eigenvalues and of its own parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError
from shrinkreg.shrinkage.arithmetic import Arithmetic

Values = Mapping[str, Array]  # parameters by name, each of shape (...)

NOT_PARAMETERS = ("alpha", "sigma2", "n", "p", "nu")  # what a rule knows, and a filter does not
HUGE = 1e50  # stands in for an infinite parameter, where a ratio of polynomials would give NaN


class Domain(NamedTuple):
    low: float
    high: float
    whole: bool = False  # a count of directions


@dataclass(frozen=True, eq=False)
class Estimator:
    """A named filter f(lam, ...): the share of the base estimate that each direction keeps.

    `filter` is a function whose arguments broadcast, or plain arithmetic as text:

        Estimator("mine", lambda lam, k, d: (lam - k) / (lam + k * d))
        Estimator("mine", "(lam - k) / (lam + k * d)", domains={"d": (0, 2)})

    Rules keep to `domains`: by default 0 to 1 for names that start with d, and 0 to ∞ otherwise.
    """

    name: str
    filter: Callable[..., Array] | str
    _: KW_ONLY
    domains: Mapping[str, tuple[float, float] | Domain] = field(default_factory=dict)
    title: str = ""
    source: str = ""

    # What is known of the filter's algebra. Each makes a rule exact or faster; none is required.
    affine: str | None = None  # a parameter in which the filter is a straight line
    redundant: str | None = None  # a parameter that only rescales k
    roots: Mapping[str, str] = field(default_factory=dict)  # parameter: where f = w / (1 + w)
    mixture: tuple[str, str] | None = None  # (c, κ) such that f = c + (1 - c) λ / (λ + κ)

    def __post_init__(self) -> None:
        if strays := set(self.domains) - set(self.parameters):
            raise SpecificationError(
                f"The filter '{self.name}' has no parameter '{min(strays)}' to give a domain to."
            )
        for name in self.parameters:
            misspelt = name in NOT_PARAMETERS or name.lower().startswith(("lam", "λ"))
            if misspelt and isinstance(self.filter, str):  # a function names its own arguments
                raise SpecificationError(
                    f"The filter '{self.name}' would tune '{name}' as a parameter. Write the "
                    "eigenvalue as lam, and put what depends on the data in a rule for k or d."
                )
            low, high, _ = self.domain(name)
            if not -np.inf < low < high:
                raise SpecificationError(
                    f"The domain of '{name}' must be (low, high), with a finite low below high."
                )

    @cached_property
    def function(self) -> Callable[..., Array]:
        if isinstance(self.filter, str):
            return Arithmetic(self.filter, first="lam")
        if not callable(self.filter):
            raise SpecificationError(
                f"The filter '{self.name}' must be a function such as "
                "lambda lam, k: lam / (lam + k), or that arithmetic as text."
            )
        return self.filter

    @cached_property
    def defaults(self) -> dict[str, float | str]:
        """Each parameter's setting when none is given: "auto", or the function's own number."""
        if isinstance(self.function, Arithmetic):
            return dict.fromkeys(self.function.variables, "auto")
        arguments = list(inspect.signature(self.function).parameters.values())[1:]
        return {
            argument.name: "auto" if argument.default is argument.empty else argument.default
            for argument in arguments
            if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
            and (argument.default is argument.empty or type(argument.default) in (int, float))
        }

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """k comes first, as rules take them."""
        return tuple(sorted(self.defaults, key=lambda name: name != "k"))

    @property
    def formula(self) -> str:
        return self.filter if isinstance(self.filter, str) else inspect.getdoc(self.filter) or ""

    def domain(self, name: str) -> Domain:
        return Domain(*self.domains.get(name, (0.0, 1.0 if name.startswith("d") else np.inf)))

    def __call__(self, lam: Array, **values: Array | float) -> Array:
        """The filter factors, with `values` broadcast against `lam` as they are."""
        capped = {name: np.minimum(value, HUGE) for name, value in values.items()}
        with np.errstate(all="ignore"):
            return self.function(lam, **capped) + np.zeros_like(lam)
