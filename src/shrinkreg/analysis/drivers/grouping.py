"""Which terms count as one: a factor, a variable with its powers or lags, a collinear group."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from shrinkreg.analysis.diagnosis import Diagnosis
from shrinkreg.core.arrays import ratio
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.expressions import source_columns
from shrinkreg.data.terms import Term
from shrinkreg.model.result import Fit

Kind = Literal["slope", "factor", "curve", "lags", "product", "group"]

ROWS_READ, MOST_COLUMNS = 200, 500  # in the search for columns that are powers of others
LONG_RUN = 10  # neighbouring columns, as of a spectrum: their group is named by its ends
STORED_DIGITS = 1e-5  # a power may have been saved in single precision


@dataclass(frozen=True)
class Driver:
    """Terms that are one finding.

    Attributes:
        name: for a table or a plot.
        kind: what ties its columns together; "slope" for one column alone.
        variables: the table's columns that it is made from.
        terms: the model's, by title.
        columns: its coefficients, where the intercept is 0.
        powers: for each of the table's columns that is a power of the first variable, the
            multiplier and the exponent.
        members: the drivers that a collinear group is made of, the most typical first.
    """

    name: str
    kind: Kind
    variables: tuple[str, ...]
    terms: Mapping[str, Term]
    columns: tuple[int, ...]
    powers: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    members: tuple[Driver, ...] = ()


def drivers_of(fit: Fit, diagnosis: Diagnosis | None) -> list[Driver]:
    """Every term but the controls is in one. Lags and collinear groups come from the diagnosis."""
    design = fit.design
    drivers = list(_by_variable(design, set(fit.method.controlled(design))))
    for base, power, multiplier, exponent in _ready_made_powers(design, drivers):
        owner, other = _owners(drivers, [base]), _owners(drivers, [power])
        if owner != other and other[0].kind == "slope":
            powers = {**owner[0].powers, other[0].variables[0]: (multiplier, exponent)}
            curve = replace(_joined(owner + other, owner[0].variables[0], "curve"), powers=powers)
            drivers = _in_place_of(owner + other, curve, drivers)
    if diagnosis is None:
        return drivers
    position = {name: j for j, name in enumerate(design.names, 1)}
    for names in diagnosis.lags["columns"]:
        columns = [position[name] for name in names]
        parts = _owners(drivers, columns)
        if sum(len(part.columns) for part in parts) == len(columns):
            latest = _owners(parts, columns[:1])[0]
            lags = replace(_joined(parts, latest.name, "lags"), columns=tuple(columns))
            drivers = _in_place_of(parts, lags, drivers)
    # Dummies, products, powers and lags are collinear by their making, which ties no variables.
    single = [each for each in drivers if each.kind not in ("factor", "product")]
    for names in [*diagnosis.groups, *(each.columns for each in diagnosis.dependencies)]:
        columns = [position[name] for name in names]
        if len(_owners(single, columns)) == len(names) and (parts := _owners(drivers, columns))[1:]:
            drivers = _in_place_of(parts, _group(parts, design, diagnosis), drivers)
    return drivers


def products_of(design: Design, driver: Driver) -> dict[str, tuple[str, ...]]:
    """The other terms that tie one of its variables to another variable, with their variables."""
    sources = {title: source_columns(term) for title, term in _terms(design).items()}
    return {
        title: source
        for title, source in sources.items()
        if title not in driver.terms and len(source) > 1 and {*source} & {*driver.variables}
    }


def _terms(design: Design) -> dict[str, Term]:
    written = {":".join(map(design.recipe.label, term)): term for term in design.recipe.terms}
    return {title: written.get(title) or (title.strip("`"),) for title in design.terms}


def _by_variable(design: Design, controlled: set[int]) -> Iterator[Driver]:
    """Terms that are made from the same columns of the table go together."""
    recipe = design.recipe
    by_source: dict[frozenset[str], dict[str, Term]] = {}
    for title, term in _terms(design).items():
        if not controlled.issuperset(1 + j for j in design.terms[title]):
            by_source.setdefault(frozenset(source_columns(term)), {})[title] = term
    for source, terms in by_source.items():
        (title, term), *_ = terms.items()
        variables = source_columns(term)
        columns = tuple(1 + j for each in terms for j in design.terms[each])
        name, kind = variables[0] if len(source) == 1 else title, "slope"
        if len(source) > 1 and (len(term) > 1 or any(other < source for other in by_source)):
            kind = "product"
        elif len(columns) > 1:
            kind = "factor" if len(terms) == 1 and term[0] in recipe.levels else "curve"
        elif term[0] not in recipe.levels:
            name = title
        yield Driver(name, kind, variables, terms, columns)  # type: ignore[arg-type]


def _ready_made_powers(
    design: Design, drivers: Sequence[Driver]
) -> Iterator[tuple[int, int, float, int]]:
    """A coefficient, another whose column is a multiple of its square or cube, and those two
    numbers. Many tables come with a column such as 'agesq'."""
    plain = [
        each.columns[0]
        for each in drivers
        if each.kind == "slope" and each.name == design.names[each.columns[0] - 1] in each.variables
    ]
    if not isinstance(design.rows, Rows) or not 1 < len(plain) <= MOST_COLUMNS:
        return
    read = np.unique(np.linspace(0, len(design.rows) - 1, ROWS_READ).astype(int))
    x = design.rows.select(read).matrix[:, np.subtract(plain, 1)].astype(float)
    sizes = np.abs(x).max(axis=0)
    unit = ratio(x, sizes)
    for j in (j for j in range(len(plain)) if len(np.unique(x[:, j])) > 3):
        for exponent in (2, 3):
            fits = np.abs(unit - unit[:, [j]] ** exponent).max(axis=0) < STORED_DIGITS
            for k in np.flatnonzero(fits):
                if k != j:
                    yield plain[j], plain[k], float(sizes[k] / sizes[j] ** exponent), exponent


def _owners(drivers: Iterable[Driver], columns: Iterable[int]) -> list[Driver]:
    wanted = set(columns)
    return [each for each in drivers if not wanted.isdisjoint(each.columns)]


def _joined(parts: Sequence[Driver], name: str, kind: Kind) -> Driver:
    variables = tuple(dict.fromkeys(name for part in parts for name in part.variables))
    terms = {title: term for part in parts for title, term in part.terms.items()}
    return Driver(name, kind, variables, terms, tuple(j for part in parts for j in part.columns))


def _group(parts: Sequence[Driver], design: Design, diagnosis: Diagnosis) -> Driver:
    """Its most typical member comes first, and gives it its name."""
    members = [member for part in parts for member in part.members or [part]]
    names = [design.names[each.columns[0] - 1] for each in members]
    likeness = (diagnosis.correlations.reindex(index=names, columns=names) ** 2).sum().to_numpy()
    members = [members[j] for j in np.argsort(-likeness.round(9), kind="stable")]
    first, second, *others = (member.name for member in members)
    name = f"{first} and {len(others) + 1:,} others" if others else f"{first} and {second}"
    group = replace(_joined(members, name, "group"), members=tuple(members))
    start, end = min(group.columns), max(group.columns)
    if len(members) == end - start + 1 >= LONG_RUN:
        return replace(group, name=f"{design.names[start - 1]} to {design.names[end - 1]}")
    return group


def _in_place_of(parts: Sequence[Driver], whole: Driver, drivers: list[Driver]) -> list[Driver]:
    return [whole if each is parts[0] else each for each in drivers if each not in parts[1:]]
