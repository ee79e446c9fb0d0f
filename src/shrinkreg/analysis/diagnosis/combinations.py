"""The combinations of collinear slopes that the data do determine well."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.dependencies import TIED_R2, Group, rounded
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.core.arrays import Array, dot
from shrinkreg.explain.collinearity import HIGH_VIF

LEAST_GAIN = 2  # for a combination to be worth reporting
SIMPLICITY_COST = 1.5  # simpler weights may multiply a combination's variance by this


class Combination(NamedTuple):
    weights: dict[str, float]  # on the slopes, in data units
    estimate: float
    spread: float  # its standard error over σ
    gain: float  # how many times smaller that is than if the slopes' errors did not cancel


def well_determined(
    columns: VaryingColumns, group: Group, names: Sequence[str]
) -> list[Combination]:
    members, found = group.members, []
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
            named = {names[j]: float(full[0, j]) for j in used.tolist()}
            found.append(Combination(named, float(estimate), float(spread), float(gain / spread)))
    return found


def _simplified(best: Array, lengths: Array, inflation: Callable[[Array], float]) -> Array:
    """Without the small weights, and with the others ±1 or rounded, as far as that costs little."""
    most = SIMPLICITY_COST * inflation(best)
    size = np.abs(best / lengths)
    trimmed = (best * (size > share * size.max()) for share in (0.1, 1e-4))
    simpler = next((weights for weights in trimmed if inflation(weights) <= most), best)
    signs = np.sign(simpler)
    return rounded(simpler, inflation, most) if inflation(signs) > most else signs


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
