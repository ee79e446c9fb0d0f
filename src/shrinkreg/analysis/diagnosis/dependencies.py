"""Which columns depend on which, and which combinations of their slopes are well determined.

Columns are set aside one at a time, the best predicted first, until no VIF is high. Each is one
dependency. Its equation uses as few of the columns then left as will nearly do.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkreg.analysis.diagnosis.measures import VaryingColumns, floored_singular_values
from shrinkreg.core.arrays import Array, dot
from shrinkreg.data import Design
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.terms import by_term
from shrinkreg.explain.wording import linear, spelt
from shrinkreg.model.result import Fit
from shrinkreg.notation import Prose

SIMPLE_WEIGHTS_COST = 1.5  # simpler weights may multiply a combination's variance by this
MOST_EQUATIONS = 100  # the tightest; nobody reads more
SHORT_EQUATION_COST = 2  # leaving columns out may multiply an equation's error variance by this
LEAST_GAIN = 2  # for a combination to be worth reporting
TIED_R2 = 0.75  # the least R² of an equation, or r² of a pair, that ties columns together

Enough = Callable[[Array | float, int], bool]  # whether this RSS will do, from so many columns


@dataclass(frozen=True)
class Dependency:
    """`column` ≈ `intercept` + Σ `slopes`, in data units, rounded as far as does no harm.

    Attributes:
        column: the predictor that the others determine.
        slopes: its slope on each of them.
        intercept: the equation's constant.
        r2: the share of the column's variation that the equation reproduces.
        error: the root mean square of what it leaves.
        exact: whether it holds up to rounding.
        columns: all that take part, in the model's order.

    Examples:
        >>> found = sr.diagnose("y ~ .", sr.datasets.load("portland_cement")).dependencies[0]
        >>> found.equation, found.exact
        ('x1 + x2 + x3 + x4 ≈ 97.4', False)
    """

    column: str
    slopes: Mapping[str, float]
    intercept: float
    r2: float
    error: float
    exact: bool
    columns: tuple[str, ...]

    @property
    def equation(self) -> str:
        """The whole equation, as text."""
        sign = "=" if self.exact else "≈"
        if len(self.slopes) > 1 and max(self.slopes.values()) < 0:  # parts of a fixed whole
            parts = {name: -self.slopes.get(name, -1) for name in self.columns}
            return Prose(f"{linear(parts)} {sign} {self.intercept:.15g}")
        return Prose(f"{spelt(self.column)} {sign} {linear(self.slopes, self.intercept)}")

    def __str__(self) -> str:
        return self.equation


class Group(NamedTuple):
    """Columns that are tied together, as positions among those that vary."""

    members: Array
    redundant: Array  # those of them that were set aside, one for each dependency
    dependencies: list[Dependency]
    common: float  # the share of their variation that lies along one direction


class Combination(NamedTuple):
    weights: dict[str, float]  # on the slopes, in data units
    estimate: float
    spread: float  # its standard error over σ
    gain: float  # how many times smaller that is than if the slopes' errors did not cancel


@dataclass(frozen=True)
class Collinearity:
    """How a model's columns are tied together, for its tables and sentences."""

    design: Design
    columns: VaryingColumns
    sigma: float  # the scale of the base's standard errors; NaN where it has none
    unadjusted: VaryingColumns  # the same as `columns`, unless there are controls
    names: list[str]  # of the columns that are not controls
    unshrunk: Fit  # whose intervals say what is settled

    def se(self, combination: Combination) -> float:
        """The model's, unless the fit has another covariance, as for `Fit.se`."""
        if self.unshrunk.covariance is None or not self.sigma > 0:
            return self.sigma * combination.spread
        weights = pd.Series(combination.weights)
        return float(weights @ self.unshrunk.cov.loc[weights.index, weights.index] @ weights) ** 0.5

    @property
    def constant(self) -> list[str]:
        varying = set(self.unadjusted.names)
        return [name for name in self.names if name not in varying]

    @cached_property
    def left_by_controls(self) -> pd.Series:
        """The share of each varying column's variation that the controls do not account for."""
        after, before = (pd.Series(c.lengths, c.names) for c in (self.columns, self.unadjusted))
        before = before[before.index.isin(self.names)]
        return (after.reindex(before.index, fill_value=0) / before) ** 2

    @cached_property
    def groups(self) -> list[Group]:
        return _find_groups(self.columns)

    @cached_property
    def combinations(self) -> list[Combination]:
        return [found for group in self.groups for found in _well_determined(self.columns, group)]

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """Each term that varies, with the positions of its columns among those that do."""
        owned = by_term(self.design, self.columns.names).items()
        return {term: [self._positions[name] for name in own] for term, own in owned}

    @cached_property
    def parts(self) -> dict[str, str]:
        """The columns that mean little alone, such as a factor's levels, each with its term."""
        names = self.design.names
        return {names[j]: t for t, own in self.design.terms.items() if len(own) > 1 for j in own}

    @cached_property
    def term_vif(self) -> pd.Series:
        """The VIF of a term of one column, and its like for the others: GVIF^(1/df)."""
        vif = [self.columns.gvif(own) ** (1 / len(own)) for own in self.terms.values()]
        return pd.Series(vif, list(self.terms), float, "vif")

    def term_correlations(self, terms: Sequence[str]) -> Array:
        """Where a term has several columns, the largest canonical correlation."""
        from scipy.linalg import orth

        units = [self.columns.unit[:, self.terms[term]] for term in terms]
        bases = [unit if unit.shape[1] == 1 else orth(unit, 1e-8) for unit in units]
        found = np.eye(len(terms))
        for i, j in combinations(range(len(terms)), 2):
            r = bases[i].T @ bases[j]
            found[i, j] = found[j, i] = r.item() if r.size == 1 else np.linalg.norm(r, 2)
        return found.clip(-1, 1)

    def sources(self, found: Dependency) -> list[str]:
        """The other terms in an equation, the weightiest first. There are none if a column nearly
        follows from the rest of its own term, as a level does whose baseline is rare."""
        unit, position = self.columns.unit, self._positions
        (_, (target, *fellows)), *others = by_term(
            self.design, [found.column, *found.slopes]
        ).items()
        if fellows and not found.exact:
            x, y = unit[:, [position[name] for name in fellows]], unit[:, position[target]]
            if np.sum((x @ np.linalg.lstsq(x, y)[0]) ** 2) >= TIED_R2:
                return []

        def weight(names: list[str]) -> float:
            js = [position[name] for name in names]
            slopes = self.columns.lengths[js] * [found.slopes[name] for name in names]
            return float(np.linalg.norm(unit[:, js] @ slopes))

        return [term for term, names in sorted(others, key=lambda each: -weight(each[1]))]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.columns.names)}

    @cached_property
    def gvif(self) -> pd.DataFrame:
        owned = [self.terms.get(term, []) for term in self.design.terms]
        gvif, df = np.array([self.columns.gvif(js) for js in owned]), np.array([*map(len, owned)])
        table = {"gvif": gvif, "df": df, "adjusted": gvif ** (0.5 / np.maximum(df, 1))}
        examined = np.isin(self.design.names, self.names)
        shown = [examined[list(js)].any() for js in self.design.terms.values()]
        return pd.DataFrame(table, list(self.design.terms)).loc[shown]


def _find_groups(columns: VaryingColumns) -> list[Group]:
    """The tightest first."""
    if columns.wide or not (columns.vif >= HIGH_VIF).any():
        return []
    exact, near = _redundant(columns)
    order, equations = [*exact, *near], {}
    for i, target in enumerate(order[:MOST_EQUATIONS]):
        others = np.setdiff1d(np.arange(columns.p), order[: max(i + 1, len(exact))])
        found = _dependency(columns, target, others, 1 / near.get(target, np.inf))
        if found.r2 >= TIED_R2:
            equations[target] = found
    position = {name: j for j, name in enumerate(columns.names)}
    ties = [[position[name] for name in found.columns] for found in equations.values()]
    groups = []
    for members in _connected(columns, ties):
        if dependencies := [equations[j] for j in equations if j in members]:
            dependencies.sort(key=lambda found: -found.r2)
            top = np.linalg.eigvalsh(columns.correlations[np.ix_(members, members)])[-1]
            redundant = np.intersect1d(members, order)
            groups.append(Group(members, redundant, dependencies, top / len(members)))
    return sorted(groups, key=lambda group: -group.dependencies[0].r2)


def _redundant(columns: VaryingColumns) -> tuple[list[int], dict[int, float]]:
    """The columns that the others determine exactly; then those that they nearly do, with VIFs."""
    null = columns.problem.vectors[:, columns.problem.lam == 0]
    # Of columns that could equally go, the later does: a copy or a total comes after its source.
    exact = [j for j, _ in _pivots(null, 1e-8, tie=0.1)]
    rest = np.setdiff1d(np.arange(columns.p), exact)
    root = (columns.only(rest) if exact else columns).inverse_root
    return exact, {int(rest[j]): vif for j, vif in _pivots(root, HIGH_VIF, tie=1 - 1e-6)}


def _pivots(root: Array, least: float, tie: float) -> Iterator[tuple[int, float]]:
    """Take the longest row and project it out of the others, while its square is that large."""
    root = root.copy()
    while (sizes := dot(root, root)).max() >= least:
        j = int(np.flatnonzero(sizes >= tie * sizes.max())[-1])
        yield j, float(sizes[j])
        root -= np.outer(root @ root[j] / sizes[j], root[j])


def _dependency(
    columns: VaryingColumns, target: int, others: Array, tolerance: float
) -> Dependency:
    """`tolerance` is the share of the target's variation that all the others leave."""
    unit, lengths, problem = columns.unit, columns.lengths, columns.problem
    y, floor, exact = unit[:, target], 0.0, tolerance == 0
    if exact:
        floor = float(floored_singular_values(problem)[problem.lam == 0].max() / 10) ** 2
    chosen = np.sort(others[_stepwise(unit[:, others], y, tolerance, columns.df, floor)])
    x = unit[:, chosen] * lengths[chosen] / lengths[target]
    best = np.linalg.lstsq(unit[:, chosen], y, rcond=0)[0] * lengths[target] / lengths[chosen]

    def misfit(slopes: Array) -> float:
        return float(np.sum((y - x @ slopes) ** 2))

    slopes = _rounded(best, misfit, max(1.1 * misfit(best), floor))
    left = misfit(slopes)
    spread = lengths[target] / np.sqrt(columns.factor.spread.total or np.nan)
    constant = 0.0
    if columns.intercept:  # from the rounded slopes, so that the equation holds as it is printed
        means = columns.factor.means
        step = np.sqrt(max(left, floor, 1e-26)) * spread
        constant = round(means[target] - slopes @ means[chosen], -int(np.floor(np.log10(step / 2))))
    return Dependency(
        columns.names[target],
        dict(zip(columns.names[chosen], slopes.tolist(), strict=True)),
        float(constant) + 0.0,
        1.0 if exact else 1 - left,
        0.0 if exact else float(np.sqrt(left) * spread),
        exact,
        tuple(columns.names[sorted([target, *chosen])]),
    )


def _rounded(values: Array, cost: Callable[[Array], float], most: float) -> Array:
    """To the fewest significant digits, from two up, at which they cost no more than `most`."""
    for digits in range(1, 15):
        candidate = np.array([float(f"{value:.{digits}e}") for value in values])
        if cost(candidate) <= most:
            return candidate
    return values


def _stepwise(x: Array, y: Array, tolerance: float, df: float, floor: float) -> list[int]:
    """Columns of `x` that predict `y` nearly as well as all do."""
    variance = SHORT_EQUATION_COST * tolerance / max(df - x.shape[1], 1)

    def enough(left: Array | float, used: int) -> bool:
        return bool(left <= max(variance * (df - used), floor))

    chosen, rss = _forward_selection(x, y, enough)
    return _backward_elimination(x, y, chosen, rss, enough)


def _forward_selection(x: Array, y: Array, enough: Enough) -> tuple[list[int], float]:
    """Add the column that lowers the RSS most, until that is low enough. Also gives the RSS."""
    chosen: list[int] = []
    basis, left, lengths = np.empty((0, len(y))), y.copy(), np.ones(x.shape[1])
    while len(chosen) < x.shape[1] and not (chosen and enough(dot(left, left), len(chosen))):
        gains = (left @ x) ** 2 / np.maximum(lengths, 1e-14)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        along = x[:, chosen[-1]]
        for _ in range(2):  # twice is enough to make it orthogonal
            along = along - basis @ along @ basis
        along /= np.linalg.norm(along)
        basis, lengths = np.vstack([basis, along]), lengths - (along @ x) ** 2
        left -= along * (along @ left)
    return chosen, float(dot(left, left))


def _backward_elimination(
    x: Array, y: Array, chosen: list[int], rss: float, enough: Enough
) -> list[int]:
    """Drop the column that raises the RSS least, while that stays low enough."""
    root = np.linalg.pinv(x[:, chosen], rcond=0)
    while len(chosen) > 1:
        sizes = dot(root, root)
        costs = (root @ y) ** 2 / sizes
        j = int(costs.argmin())
        if not enough(rss := rss + costs[j], len(chosen) - 1):
            break
        root = np.delete(root - np.outer(root @ root[j] / sizes[j], root[j]), j, axis=0)
        del chosen[j]
    return chosen


def _connected(columns: VaryingColumns, ties: list[list[int]]) -> list[Array]:
    """Join the columns of each equation, and each harmed column to those that it moves with."""
    label = np.arange(columns.p)
    tied = np.isin(label, [j for tie in ties for j in tie])
    harmed = columns.vif >= HIGH_VIF
    pairs: list[list[int]] = []
    for j in np.flatnonzero(harmed).tolist():
        pairs.append([j, *np.flatnonzero(harmed & (columns.correlations[j] ** 2 >= TIED_R2))])
        if not tied[j] and len(pairs[-1]) <= 2:  # left out of every equation, yet harmed
            root = columns.inverse_root
            partial = (root @ root[j]) ** 2 / dot(root, root)
            partial[j] = 0
            pairs.append([j, int(partial.argmax())])
    for tie in (*ties, *pairs):
        label[np.isin(label, label[tie])] = label[tie].min()
    return [np.flatnonzero(label == first) for first in np.unique(label[tied])]


def _well_determined(columns: VaryingColumns, group: Group) -> Iterator[Combination]:
    members = group.members
    root = columns.inverse_root[members] / columns.lengths[members, None]

    def inflation(weights: Array) -> float:
        """The combination's own VIF."""
        scaled = weights / columns.lengths[members]
        return float(np.sum((weights @ root) ** 2) / dot(scaled, scaled))

    for best in _candidates(columns, group):
        weights = _simplified(best, columns.lengths[members], inflation)
        full = np.zeros((1, columns.p))
        full[0, members] = weights
        (estimate,), (spread,) = columns.estimates(full)
        used = np.flatnonzero(full[0])
        gain = np.linalg.norm(full[0, used] / columns.lengths[used] * columns.vif[used] ** 0.5)
        if inflation(weights) < HIGH_VIF and gain >= LEAST_GAIN * spread:
            used = used[np.argsort(full[0, used] < 0, kind="stable")]
            named = {columns.names[j]: float(full[0, j]) for j in used.tolist()}
            yield Combination(named, float(estimate), float(spread), float(gain / spread))


def _simplified(best: Array, lengths: Array, inflation: Callable[[Array], float]) -> Array:
    """Without the small weights, and with the others ±1 or rounded, as far as that costs little."""
    most = SIMPLE_WEIGHTS_COST * inflation(best)
    size = np.abs(best / lengths)
    trimmed = (best * (size > share * size.max()) for share in (0.1, 1e-4))
    simpler = next((weights for weights in trimmed if inflation(weights) <= most), best)
    signs = np.sign(simpler)
    return _rounded(simpler, inflation, most) if inflation(signs) > most else signs


def _candidates(columns: VaryingColumns, group: Group) -> Iterator[Array]:
    """Weights on the group's slopes: each is a way in which the columns do move in the data."""
    members, lengths = group.members, columns.lengths[group.members]
    stays = ~np.isin(members, group.redundant)
    if group.common >= TIED_R2:
        together = np.linalg.eigh(columns.correlations[np.ix_(members, members)])[1][:, -1]
        first = np.flatnonzero(np.abs(together) > np.abs(together).max() / 2)[0]
        yield together * lengths / (together * lengths)[first]
        return
    # Otherwise move one column, with the redundant ones following as their equations say.
    unit = columns.unit[:, members]
    follow = np.linalg.lstsq(unit[:, stays], unit[:, ~stays], rcond=0)[0]
    for j, followers in zip(np.flatnonzero(stays), follow, strict=True):
        move = np.zeros(len(members))
        move[j], move[~stays] = 1, followers
        yield move * lengths / lengths[j]
