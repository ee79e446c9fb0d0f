"""Which of a model's columns another baseline, level order or origin would mix together.

A column is read as a monomial in the model's variables: I((x - 1990)^2):g is x * x * g. A new
origin or baseline adds to it only multiples of the monomials that divide it.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping
from itertools import product
from typing import NamedTuple, TypeVar

from shrinkreg.arithmetic import Expression
from shrinkreg.core.terms import Positions, Term, Terms
from shrinkreg.data import limits
from shrinkreg.data.coding import Coding
from shrinkreg.data.expressions import all_variables, degree, operation, variables
from shrinkreg.data.splines import SPLINES

T = TypeVar("T", bound=Hashable)
Powers = Counter[Expression]


class Power(NamedTuple):
    variable: Expression  # a factor is ("C", column), whatever its baseline
    exponent: int


# It holds each power of a variable up to its own, so that a divisor is a subset.
Monomial = frozenset[Power]


def structure(coding: Coding, booleans: Container[str] = ()) -> Terms | None:
    """None if every column stands alone. `booleans` are the columns of true and false."""
    if coding.plain and not booleans:
        return None
    columns = _monomials(coding, _alone(coding, booleans))
    below = _closed(_mixed_into(columns, coding.intercept))

    def positions(monomials: Iterable[Monomial]) -> Positions:
        return tuple(sorted(j for monomial in monomials for j in columns[monomial]))

    terms = set()
    for monomial, reached in below.items():
        peers = {other for other in reached if monomial in below[other]}
        factor = all(_is_factor(power.variable, booleans) for peer in peers for power in peer)
        term = Term(positions(peers), positions(reached - peers), factor)
        if factor or term.lower or len(monomial) > 1 or len(term.columns) > 1:
            terms.add(term)
    regions = {region for region in map(positions, _regions(below)) if len(region) > 1}
    return Terms(tuple(sorted(terms)), tuple(sorted(regions))) if terms else None


def _is_factor(variable: Expression, booleans: Container[str]) -> bool:
    return variable in booleans or operation(variable) in ("C", "<", "<=", ">", ">=", "==", "!=")


def _alone(coding: Coding, booleans: Container[str]) -> set[Expression]:
    """Plain columns that are in no other term. A wide table has too many to look at each."""
    if coding.levels and not coding.intercept:  # a factor then stands in for the constant
        return set()
    plain, others = set[Expression](), set[Expression]()
    for first, *rest in coding.terms:
        if rest or isinstance(first, tuple) or first in coding.levels or first in booleans:
            others.update(all_variables([first, *rest]))
        else:
            plain.add(first)
    return plain - others


def _monomials(coding: Coding, alone: set[Expression]) -> dict[Monomial, list[int]]:
    """The coefficients of each. A term has one, unless it holds a polynomial."""
    columns = defaultdict(list)
    owners = [
        t for t, span in zip(coding.terms, coding.layout.terms.values(), strict=True) for _ in span
    ]
    j = 0
    for piece in coding.layout.products:
        if piece[0][0] in alone:
            j += 1
            continue
        # A piece may lack some of its term's factors: in a:b alone, the first is a's contrasts.
        factors = [Power(("C", variables(a)[0]), 1) for a in owners[j] if a in coding.levels]
        for choice in product(*(_atom_columns(coding, *part) for part in piece)):
            j += 1
            columns[_monomial(sum(choice, Powers())).union(factors)].append(j)
    return columns


def _monomial(powers: Powers) -> Monomial:
    return frozenset(Power(v, k + 1) for v, highest in powers.items() for k in range(highest))


def _atom_columns(coding: Coding, atom: Expression, first_level: int) -> list[Powers]:
    """The powers of numeric variables in each of an atom's columns."""
    if atom in coding.levels:
        return [Powers()] * len(coding.levels[atom][first_level:])
    if operation(atom) in ("poly", "powers"):
        return [_powers(("**", atom[1], k + 1.0)) for k in range(degree(atom))]  # type: ignore[index]
    if operation(atom) in SPLINES:  # its trend is a lower term of its bends, as x is of x²
        trend = _powers(atom[1])  # type: ignore[index]
        return [trend, *[trend + Powers([atom])] * (degree(atom) - 1)]
    return [_powers(atom)]


def _powers(expression: Expression) -> Powers:
    """The leading monomial. Anything that has none, such as log(x) or x + z, is a variable."""
    if not variables(expression):
        return Powers()
    match expression:
        case ("center" | "scale", inner):
            return _powers(inner)
        case ("lag", inner, periods):
            return Powers({("lag", v, periods): power for v, power in _powers(inner).items()})
        case ("log2" | "log10", inner):
            return _powers(("log", inner))
        case ("/", inner, divisor) if not variables(divisor):
            return _powers(inner)
        case ("*", left, right):
            return _powers(left) + _powers(right)
        case ("**", inner, float(k)) if k in range(1, limits.DEGREE + 1):
            powers = Powers({v: power * int(k) for v, power in _powers(inner).items()})
            if powers.total() <= limits.DEGREE * limits.ORDER:
                return powers
        case ("+" | "-", left, right):
            a, b = _powers(left), _powers(right)
            if a < b or b < a:
                return a | b
    return Powers([expression])


def _mixed_into(model: Mapping[Monomial, object], intercept: bool) -> dict[Monomial, set[Monomial]]:
    """For each monomial, itself and those whose columns span one of its divisors.

    A divisor that is no term is spanned by the terms that add only factors to it, as x is by x:g
    in g + x:g, or the constant is by g where there is no intercept.
    """
    numeric = {m: frozenset(p for p in m if operation(p.variable) != "C") for m in model}
    constant = [] if intercept else [m for m in model if not numeric[m]]
    holders = defaultdict(list)
    for monomial in model:
        for power in monomial:
            holders[power].append(monomial)
    return {
        m: {
            other
            for other in set(constant).union(*(holders[power] for power in m))
            if other <= m or (numeric[other] <= m and other & m not in model)
        }
        for m in model
    }


def _regions(below: Mapping[Monomial, set[Monomial]]) -> list[set[Monomial]]:
    """Those that each variable is mixed into, then each family that shared terms join."""
    regions = defaultdict(set)
    linked: dict[Expression, set[Expression]] = defaultdict(set)
    for monomial, reached in below.items():
        held = {power.variable for other in reached for power in other}
        for variable in held:
            regions[variable].add(monomial)
            linked[variable] |= held
    families = set(map(frozenset, _closed(linked).values()))
    return [*regions.values(), *({m for v in family for m in regions[v]} for family in families)]


def _closed(steps: Mapping[T, set[T]]) -> dict[T, set[T]]:
    """All that each key reaches in any number of steps."""
    closure: dict[T, set[T]] = {}
    for start in steps:
        reached, new = set[T](), {start}
        while new:
            reached |= new
            new = set[T]().union(*(closure.get(key, steps[key]) for key in new)) - reached
        closure[start] = reached
    return closure
