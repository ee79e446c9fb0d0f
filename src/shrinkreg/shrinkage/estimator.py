"""A filter: the shrinker that is a function of the eigenvalues and of its own parameters."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from shrinkreg import arithmetic
from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.numerics.members import Take, for_each_member, is_ours
from shrinkreg.numerics.search import Domain
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered

DATA = ("alpha", "sigma2", "n", "p", "nu")  # names that stand for the data, and are never tuned
LIKE_DATA = ("alpha", "sigma", "α", "σ")  # a name that starts so was meant for one of those
HUGE = 1e50  # stands in for an infinite parameter, where a ratio of polynomials would give NaN


def _over_directions(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    return lambda values: reduce(np.atleast_1d(values), axis=-1, keepdims=True)


def _quantile(values: Array, share: Array | float) -> Array:
    if np.ndim(share) or not 0 <= share <= 1:
        raise SpecificationError("quantile takes a plain number from 0 to 1: quantile(lam, 0.25).")
    return np.quantile(np.atleast_1d(values), share, axis=-1, keepdims=True)


_SUMMARIES = (np.sum, np.prod, np.mean, np.median, np.min, np.max)
REDUCTIONS: arithmetic.Functions = {
    **{(f.__name__, 1): _over_directions(f) for f in _SUMMARIES},
    ("quantile", 2): _quantile,
}
# max(a) is over the directions, and max(a, b) is the larger.
FUNCTIONS: arithmetic.Functions = {
    **arithmetic.OPERATORS,
    **{(f.__name__, 1): f for f in (np.sqrt, np.log, np.exp)},
    **REDUCTIONS,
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
        filter: a function of one sample's eigenvalues and the parameters, or plain arithmetic as
            text. It may also take the data's `alpha`, `sigma2`, `n`, `p` and `nu`, as a rule does.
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

    has_factors = True

    def __post_init__(self) -> None:
        if strays := set(self.domains) - set(self.parameters):
            raise SpecificationError(
                f"The filter '{self.name}' has no parameter '{min(strays)}' to give a domain to."
            )
        for name in self.parameters:
            if self.defaults[name] == "auto" and name.lower().startswith(self._reserved):
                raise SpecificationError(
                    f"The filter '{self.name}' would tune '{name}' as a parameter. The eigenvalues "
                    f"are lam (a function's first argument), and the data are {listing(DATA)}."
                )
            low, high, _ = self.domain(name)
            if not -np.inf < low < high:
                raise SpecificationError(
                    f"The domain of '{name}' must be (low, high), with a finite low below high."
                )
        object.__setattr__(self, "linear", not self.data)
        object.__setattr__(self, "tunes_itself", bool(self.data))

    @property
    def _reserved(self) -> tuple[str, ...]:
        """A function may call its eigenvalues s and its penalty lam, but not the reverse of k."""
        has_lam = isinstance(self.filter, str) or self._signature[0].name in ("k", "d")
        return (*LIKE_DATA, "lam", "λ") if has_lam else LIKE_DATA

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
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def _arguments(self) -> dict[str, float | str]:
        """Those after the eigenvalues, each with the function's own number or else "auto"."""
        if isinstance(self.function, Arithmetic):
            return dict.fromkeys(self.function.variables, "auto")
        return {
            argument.name: "auto" if argument.default is argument.empty else argument.default
            for argument in self._signature[1:]
            if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
            and (argument.default is argument.empty or type(argument.default) in (int, float))
        }

    @cached_property
    def data(self) -> tuple[str, ...]:
        """What it takes from the data besides the eigenvalues."""
        return tuple(name for name in DATA if self._arguments.get(name) == "auto")

    @cached_property
    def defaults(self) -> dict[str, float | str]:
        """Each parameter's setting when none is given: "auto", or the function's own number."""
        return {name: value for name, value in self._arguments.items() if name not in self.data}

    @property
    def formula(self) -> str:
        """The filter's text, or its function's docstring."""
        return self.filter if isinstance(self.filter, str) else inspect.getdoc(self.filter) or ""

    def factors(self, lam: Array, values: Values, **by_direction: Array) -> Array:
        """(..., m) for parameters of shape (...); 0 where the data determine no direction."""
        each = {name: value[..., None] for name, value in values.items()}
        members = max((len(value) for value in values.values() if value.ndim == 1), default=0)
        shared = lam.ndim == 1 and members > lam.size and is_ours(self.function)
        # A copy for each member, stored by direction, makes NumPy's loops run along the batch.
        factors = self(lam[:, None].repeat(members, 1).T if shared else lam, **each, **by_direction)
        return factors if lam.all() else np.where(lam > 0, factors, 0)

    def solve(self, problem: Canonical, values: Values, **by_direction: Array) -> Filtered:
        """The estimate at these parameters, of which some may have a value for each direction."""
        data = {name: datum(problem, name) for name in self.data}
        return Filtered(problem, self.factors(problem.lam, values, **by_direction, **data))

    def needs_unique_base(self, values: Values, lam: Array | None = None) -> Array:
        """(...) whether it keeps any of a direction that the data do not determine.

        Its factor there may depend on the other eigenvalues, if those are given.
        """
        if self.data:
            return np.asarray(True)
        lam = side_by_side(np.empty(0) if lam is None else lam[..., :-1], np.zeros(1))
        factors = self(lam, **{name: value[..., None] for name, value in values.items()})
        return ~(np.abs(factors[..., -1]) < 1 / HUGE)

    def __call__(self, lam: Array, **values: Array | float) -> Array:
        """The filter factors, with `values` broadcast against `lam` as they are."""
        capped = {name: np.minimum(value, HUGE) for name, value in values.items()}
        if not is_ours(self.function):
            return self._by_member(np.atleast_1d(lam), capped)
        with np.errstate(all="ignore"):
            return self.function(lam, **capped) + np.zeros_like(lam)

    def _by_member(self, lam: Array, values: Values) -> Array:
        """A user's function is given one sample's eigenvalues, and a number for each parameter."""
        values = {name: np.atleast_1d(value) for name, value in values.items()}
        batch = np.broadcast_shapes(*(array.shape[:-1] for array in (lam, *values.values())))
        vectors = {name: values.pop(name) for name in self.data if name == "alpha"}
        what, m = f"The filter '{self.name}'", lam.shape[-1]

        def factors_at(direction: int) -> Array:
            def call(take: Take) -> Any:
                own = {name: take(v[..., direction % v.shape[-1]], 0) for name, v in values.items()}
                own |= {name: take(vector, 1) for name, vector in vectors.items()}
                return self.function(take(lam, 1), **own)

            found = for_each_member(call, batch, what)
            if (shape := found.shape[len(batch) :]) not in ((), (1,), (m,)):
                raise SpecificationError(
                    f"{what} must give a factor for each of {m} eigenvalues, not shape {shape}."
                )
            return found.reshape(*batch, -1) + np.zeros(m)

        count = max((value.shape[-1] for value in values.values()), default=1)
        if count == 1:
            return factors_at(0)
        return np.stack([factors_at(j)[..., j % m] for j in range(count)], axis=-1)


def datum(problem: Canonical, name: str) -> Array:
    """(..., m) or (..., 1). The sign of α is that of an eigenvector, which is arbitrary."""
    if name in ("lam", "alpha"):
        return np.abs(getattr(problem.untied, name))
    return np.asarray(getattr(problem, name), float)[..., None]
