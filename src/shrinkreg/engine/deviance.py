"""Half a GLM's deviance as a smooth cost, in the coordinates that the lasso's penalty acts on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.distribution import Gaussian
from shrinkreg.bases.glm.likelihood import ClosedForm, Likelihood, Terms
from shrinkreg.bases.links import Identity
from shrinkreg.core.arrays import Array, dot, ratio, times, weighted_gram
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Spread, factorise, shifted
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, member_count
from shrinkreg.numerics.active_set import Slope
from shrinkreg.shrinkage.whole_terms import WholeTerms

PRECISION = 1e-11  # of a sum over the rows, relative to its terms


class _Squared(ClosedForm):
    def terms(self, y: Array, eta: Array) -> Terms:
        residual = y - eta
        return Terms(residual, np.ones_like(eta), residual**2 / 2)


LEAST_SQUARES = _Squared(Gaussian(), Identity())


@dataclass(frozen=True)
class Deviance:
    """The members share their columns, and each has its own scale for them."""

    likelihood: Likelihood
    columns: Array  # (p, n)
    scale: Array  # (members, p)
    lengths: Array  # (members, p) of the scaled columns
    y: Array  # (members, n), as are the next two
    weights: Array
    offset: Array
    alike: bool = False  # the members are folds of many rows, so that one Hessian does for all

    @property
    def height(self) -> int:
        return self.columns.shape[1]

    def predictor(self, gamma: Array) -> Array:
        used = gamma.reshape(-1, gamma.shape[-1]).any(axis=0)
        if 4 * used.sum() < used.size:
            eta = (gamma[..., used] * self.scale[:, used]) @ self.columns[used]
        else:
            eta = (gamma * self.scale) @ self.columns
        return np.add(eta, self.offset, out=eta)

    def at(self, gamma: Array) -> Slope:
        eta = self.predictor(gamma)
        eta *= self.weights > 0  # a row that is held out may be predicted past the largest float
        score, curvature, cost = self.likelihood.terms(self.y, eta)
        weighted, curvature = score * self.weights, curvature * self.weights
        total, information = dot(cost, self.weights), curvature.sum(axis=1)
        noise = np.sqrt(dot(weighted, score) + information)
        return Slope(
            total,
            PRECISION * (np.abs(total) + information + 1),
            weighted @ self.columns.T * self.scale,
            PRECISION * noise[:, None] * self.lengths,
            curvature,
        )

    def root(self, slope: Slope, chosen: Array) -> Array:
        assert slope.weights is not None
        root = self.columns[chosen]
        root *= np.sqrt(slope.weights)[:, None]
        root *= np.take_along_axis(self.scale, chosen, axis=1)[..., None]
        return root

    def curvature(self, slope: Slope, chosen: Array) -> Array:
        if not self.alike or slope.weights is None:
            root = self.root(slope, chosen)
            return root @ root.mT
        used, place = np.unique(chosen, return_inverse=True)
        place, scale = place.reshape(chosen.shape), np.take_along_axis(self.scale, chosen, axis=1)
        gram = weighted_gram(self.columns[used].T, slope.weights.mean(axis=0))
        return gram[place[:, None], place[..., None]] * scale[:, None] * scale[..., None]

    def take(self, members: Array) -> Deviance:
        own = ("scale", "lengths", "y", "weights", "offset")
        taken = {name: getattr(self, name)[members] for name in own}
        return replace(self, likelihood=self.likelihood.take(members), **taken)

    def only(self, columns: Array) -> Deviance:
        scale, lengths = self.scale[:, columns], self.lengths[:, columns]
        return replace(self, columns=self.columns[columns], scale=scale, lengths=lengths)


class Partialled(NamedTuple):
    """For least squares, each member's weighted columns with the free ones taken out. They are
    never formed, so on wide data one matrix product serves all the folds."""

    shared: Array  # (p, n)
    scale: Array  # (members, p), and 0 for a free column
    root: Array  # (members, n) of the weights
    free: Array  # (members, n, free) unweighted, such that root times them is orthonormal
    z: Array  # (members, n) the response, treated as the columns are
    rank: Array  # (members,) at most

    @staticmethod
    def of(deviance: Deviance, shrunk: int) -> Partialled:
        root, scale = np.sqrt(deviance.weights), deviance.scale.copy()
        free = deviance.columns[shrunk:].T * scale[:, None, shrunk:]
        _, s, vt = np.linalg.svd(free * root[..., None], full_matrices=False)
        kept = s > np.sqrt(PRECISION)
        free, scale[:, shrunk:] = free @ vt.mT * ratio(kept, s)[:, None], 0
        rank = np.count_nonzero(root, axis=1) - kept.sum(axis=1)
        found = Partialled(deviance.columns, scale, root, free, root, rank)
        return found._replace(z=found._residual(deviance.y - deviance.offset))

    def products(self, vectors: Array) -> Array:
        products = (vectors * self.root) @ self.shared.T
        return np.multiply(products, self.scale, out=products)

    def each(self, chosen: Array) -> Array:
        scale = self.scale[np.arange(len(chosen)), chosen, None]
        return self._residual(self.shared[chosen] * scale)

    def free_part(self, values: Array) -> Array:
        """(..., members, n): the weighted regression on the free columns, in every row."""
        return times(self.free, times(self.free.mT, values * self.root**2))

    def _residual(self, values: Array) -> Array:
        return (values - self.free_part(values)) * self.root


class Model(NamedTuple):
    """A deviance whose coefficients are the shrunk ones and then the free, and the way back."""

    deviance: Deviance
    shrunk: list[int]
    free: list[int]
    terms: WholeTerms
    shared_scale: Array  # (shrunk,) under which `terms` were found
    origin: Array  # (p,)
    target: Array  # (..., 1 + p)

    @staticmethod
    def of(rows: Rows, likelihood: Likelihood, coordinates: Coordinates) -> Model:
        shape = member_count(rows), len(rows)
        free, shrunk = coordinates.split(rows.width)
        weights = np.broadcast_to(rows.weights_or_ones, shape)
        shared = weights.mean(axis=0)
        means = shared @ rows.matrix / shared.sum()
        centred = shifted(rows, means)
        spread = _spread(centred[:, 1:], means, weights)
        origin = means if coordinates.intercept == "free" else np.zeros(rows.width)
        columns = (centred if origin is means else shifted(rows, origin)).T[shrunk + free]
        count = np.broadcast_to(rows.count, shape[:1])
        scale = coordinates.inverse_lengths(spread, count)[:, shrunk + free]
        unit = replace(coordinates, scale="unit").inverse_lengths(spread, count)[:, shrunk + free]
        lengths, s = ratio(scale, unit), len(shrunk)

        terms, shared_scale = WholeTerms(), np.ones(s)
        if coordinates.terms:  # which are coded once, under the members' mean weights
            factor = factorise(Rows(rows.x, np.zeros(len(rows)), shared))
            whole = canonical(factor, replace(coordinates, target=None))
            terms, shared_scale = WholeTerms.of(whole), whole.inverse_lengths
            columns[:s] = terms.columns(columns[:s].T * shared_scale).T
            size = (
                np.sqrt(shared.sum() / spread.total)[:, None] if coordinates.scale == "unit" else 1
            )
            scale[:, :s] = np.where(terms.recoded, size, ratio(scale[:, :s], shared_scale))
            lengths[:, :s] = np.where(terms.recoded, whole.standard_length, lengths[:, :s])

        target = np.zeros(1 + rows.width) if coordinates.target is None else coordinates.target
        target = target * np.isin(np.arange(1 + rows.width), shrunk)
        y, offset = (np.broadcast_to(a, shape) for a in (rows.y, rows.linear_predictor(target)))
        deviance = Deviance(likelihood, columns, scale, lengths, y, weights, offset)
        return Model(deviance, shrunk, free, terms, shared_scale, origin, target)

    @property
    def start(self) -> Array:
        """(members, p): every slope at its target, and the intercept at a guess."""
        deviance = self.deviance
        start = np.zeros(deviance.scale.shape)
        if 0 in self.free:
            total = deviance.weights.sum(axis=1)
            mean, offset = (dot(a, deviance.weights) / total for a in (deviance.y, deviance.offset))
            level = deviance.likelihood.guess(mean) - offset
            start[:, len(self.shrunk)] = ratio(level, deviance.scale[:, len(self.shrunk)])
        return start

    def coef(self, gamma: Array) -> Array:
        """(..., members, 1 + p) in data units."""
        raw, s = gamma * self.deviance.scale, len(self.shrunk)
        coef = np.zeros((*gamma.shape[:-1], 1 + len(self.origin)))
        coef[..., self.shrunk] = self.terms.scaled(raw[..., :s, None])[..., 0] * self.shared_scale
        coef[..., self.free] = raw[..., s:]
        coef[..., 0] -= coef[..., 1:] @ self.origin
        return coef + self.target


def _spread(centred: Array, means: Array, weights: Array) -> Spread:
    """Of each member, from columns that are centred for them all."""
    total = weights.sum(axis=1)
    sums, squares = weights @ centred, weights @ centred**2
    shift = sums / total[:, None]
    about_mean = squares - sums * shift
    about_mean *= about_mean > PRECISION * squares  # a fold can leave a column constant
    raw = np.sqrt(about_mean + total[:, None] * (means + shift) ** 2)
    return Spread(np.sqrt(about_mean), raw * (raw**2 > PRECISION**2 * squares), total)
