"""A filter: the shrinker that is a function of the eigenvalues and of its own parameters."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from shrinkreg import arithmetic
from shrinkreg.core.arrays import Array
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.numerics.search import Domain
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered

NOT_PARAMETERS = ("alpha", "sigma2", "n", "p", "nu")  # what a rule knows, and a filter does not
HUGE = 1e50  # stands in for an infinite parameter, where a ratio of polynomials would give NaN


def _over_directions(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    return lambda values: reduce(np.atleast_1d(values), axis=-1, keepdims=True)


# max(a) is over the directions, and max(a, b) is the larger.
FUNCTIONS: arithmetic.Functions = {
    **arithmetic.OPERATORS,
    **{(f.__name__, 1): f for f in (np.sqrt, np.log, np.exp)},
    **{(f.__name__, 1): _over_directions(f) for f in (np.sum, np.mean, np.median, np.min, np.max)},
    ("abs", 1): np.abs,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


class _FilterTranslator(arithmetic.Translator):
    functions = FUNCTIONS
    deepest = 60

    def not_allowed(self, node: ast.expr) -> SpecificationError:
        names = dict.fromkeys(name for name, _ in FUNCTIONS if name.isidentifier())
        return SpecificationError(
            f"{self.text!r} is not plain arithmetic. Use numbers, names, + - * / ^ and "
            f"the functions {listing(names, most=12)}."
        )


class Arithmetic:
    """Text as a function of the names in it. The name `first` is passed by position."""

    def __init__(self, text: str, first: str | None = None) -> None:
        self.text, self.first = text, first
        tree = arithmetic.parse(text.replace("^", "**"), "arithmetic, such as lam / (lam + k)")
        self.expression = _FilterTranslator(text).translate(tree)
        names = (part for part in arithmetic.parts(self.expression) if isinstance(part, str))
        self.variables = tuple(name for name in dict.fromkeys(names) if name != first)

    def __call__(self, first: Array | None = None, /, **values: Array | float) -> Array:
        named = {self.first or "": first, **values}
        with np.errstate(all="ignore"):
            return arithmetic.evaluate(self.expression, FUNCTIONS, named.__getitem__)


@dataclass(frozen=True, eq=False)
class Estimator(Shrinker):
    """A named filter f(lam, ...): the share of the base estimate that each direction keeps.

    Args:
        name: the word for it in tables.
        filter: a function of the eigenvalues and the parameters, whose arguments broadcast, or
            plain arithmetic as text.
        domains: where rules keep each parameter. By default that is 0 to 1 for names that start
            with d, and 0 to ∞ otherwise.
        title: its name in a sentence.
        source: who proposed it.
        affine: a parameter in which the filter is a straight line. This and the next three make a
            rule exact or faster; none is required.
        redundant: a parameter that only rescales k.
        roots: for each parameter, arithmetic for its value where f = w / (1 + w).
        mixture: arithmetic for (c, κ) such that f = c + (1 - c) λ / (λ + κ).

    Examples:
        >>> mine = sr.Estimator("mine", "(lam - k) / (lam + k * d)", domains={"d": (0, 2)})
        >>> mine(np.array([3.0, 1.0]), k=1, d=1)
        array([0.5, 0. ])
        >>> same = sr.Estimator("mine", lambda lam, k, d: (lam - k) / (lam + k * d))
        >>> sr.fit("y ~ .", sr.datasets.load("portland_cement"), same, k=0.001, d=0.5).tuning
        {'k': 0.001, 'd': 0.5}
    """

    name: str
    filter: Callable[..., Array] | str
    _: KW_ONLY
    domains: Mapping[str, tuple[float, float] | Domain] = field(default_factory=dict)
    title: str = ""
    source: str = ""
    affine: str | None = None
    redundant: str | None = None
    roots: Mapping[str, str] = field(default_factory=dict)
    mixture: tuple[str, str] | None = None

    linear = True
    has_factors = True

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
        """The filter, as a function even if it was given as text."""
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

    @property
    def formula(self) -> str:
        """The filter's text, or its function's docstring."""
        return self.filter if isinstance(self.filter, str) else inspect.getdoc(self.filter) or ""

    def factors(self, lam: Array, values: Values) -> Array:
        """(..., m) for parameters of shape (...); 0 where the data determine no direction."""
        factors = self(lam, **{name: value[..., None] for name, value in values.items()})
        return factors if lam.all() else np.where(lam > 0, factors, 0)

    def solve(self, problem: Canonical, values: Values) -> Filtered:
        """The estimate at these parameters."""
        return Filtered(problem, self.factors(problem.lam, values))

    def needs_unique_base(self, values: Values) -> Array:
        """(...) whether it keeps any of a direction that the data do not determine."""
        at_zero = self(np.zeros(1), **{name: value[..., None] for name, value in values.items()})
        return ~(np.abs(at_zero[..., 0]) < 1 / HUGE)

    def __call__(self, lam: Array, **values: Array | float) -> Array:
        """The filter factors, with `values` broadcast against `lam` as they are."""
        capped = {name: np.minimum(value, HUGE) for name, value in values.items()}
        with np.errstate(all="ignore"):
            return self.function(lam, **capped) + np.zeros_like(lam)
