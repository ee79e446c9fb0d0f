"""Terms taken in or out one at a time, on a factor. A product needs its lower terms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.submodels import Submodels
from shrinkreg.core.arrays import Array, column_norms, ratio
from shrinkreg.core.factor import Factor

RIDGE = 1e-12  # on columns of length 1: it gives aliased ones a finite inverse
SPANNED = 1e-6  # a column with less of its length left than this adds nothing
REFRESH = 1e-4  # once any variance has fallen by this much, its downdates have lost digits
TIE = 1e-9  # of two that are equally bad, the later term goes
TINY = 1e-300
PRICE = 2  # of each column, in error variances, as in AIC: so a factor has to pay for its levels


class Step(NamedTuple):
    terms: Array  # a mask
    rss: float


class Remaining:
    """The terms that are still in, with the inverse of their columns' cross-products."""

    def __init__(self, models: Submodels, joint: Array, terms: Array) -> None:
        self.models, self.terms = models, terms & (models.sizes > 0)
        self.columns = np.flatnonzero(self.terms[models.owner])
        scaled = joint[:, self.columns] * ratio(1, column_norms(joint[:, self.columns]))
        self._gram = scaled.T @ scaled + RIDGE * np.eye(len(self.columns))
        self._cross = scaled.T @ joint[:, -1]
        self._invert()

    def _invert(self) -> None:
        self._inverse = np.linalg.inv(self._gram)
        self._peaks = self._inverse.diagonal().copy()

    @property
    def removable(self) -> Array:
        return self.terms & ~self.models.lower[self.terms].any(axis=0)

    def remove(self, term: int) -> None:
        self.terms[term] = False
        out = self.models.owner[self.columns] == term
        left, across = np.flatnonzero(~out), self._inverse[out]
        self.columns, self._cross = self.columns[left], self._cross[left]
        self._gram = self._gram.take(left, 0).take(left, 1)
        self._inverse = self._inverse.take(left, 0).take(left, 1)
        self._inverse -= across[:, left].T @ np.linalg.solve(across[:, out], across[:, left])
        self._peaks = self._peaks[left]
        partly_aliased = out.sum() > 1 and np.linalg.cond(across[:, out]) > 1 / REFRESH
        if partly_aliased or (self._inverse.diagonal() < REFRESH * self._peaks).any():
            self._invert()

    def vifs(self) -> Array:
        """(terms,) GVIF^(1/df), which for one column is its VIF; 0 for the terms that are out."""
        found = np.zeros(len(self.terms))
        found[self.models.owner[self.columns]] = self._inverse.diagonal() * self._gram.diagonal()
        for term, block in self._blocks():
            volume = np.linalg.slogdet(self._inverse[block] @ self._gram[block]).logabsdet
            found[term] = np.exp(volume / self.models.sizes[term])
        return found

    def explained(self) -> tuple[float, Array]:
        """The sum of squares that all explain, and (terms,) what each one's removal would lose."""
        coef, lost = self._inverse @ self._cross, np.zeros(len(self.terms))
        lost[self.models.owner[self.columns]] = coef**2 / self._inverse.diagonal()
        for term, block in self._blocks():
            own = coef[block[0]]
            lost[term] = own @ np.linalg.solve(self._inverse[block], own)
        return float(coef @ self._cross), lost

    def _blocks(self) -> list[tuple[int, tuple[slice, slice]]]:
        """Of the terms that have several columns."""
        several = np.flatnonzero(self.terms & (self.models.sizes > 1))
        starts = self.models.owner[self.columns].searchsorted(several)
        spans = map(slice, starts, starts + self.models.sizes[several])
        return [(term, (span, span)) for term, span in zip(several.tolist(), spans, strict=True)]


def pruned_by_vif(
    models: Submodels, factor: Factor, limit: float, protected: Array
) -> tuple[Array, Array]:
    """Which terms are kept; and each one's VIF, in the end or when it was dropped."""
    joint = models.beyond_shared(factor)
    remaining = Remaining(models, joint, np.ones(len(models), bool))
    # Where the protected terms are too collinear among themselves, no other's going would help.
    reachable = Remaining(models, joint, protected).vifs() < limit
    found, later = np.full(len(models), np.inf), 1 + TIE * np.arange(len(models))
    while True:
        vifs = remaining.vifs()
        found[remaining.terms] = vifs[remaining.terms]
        high, free = (vifs >= limit) & reachable, remaining.removable & ~protected
        if not (high.any() and free.any()):
            return remaining.terms, found
        # A term that cannot go itself is relieved of its own products, or of the worst other.
        for candidates in (free & high, free & models.lower[:, high].any(axis=1), free):
            if candidates.any():
                remaining.remove(int(np.argmax(vifs * later * candidates)))
                break


def best_of_each_size(models: Submodels, factor: Factor, price: float = PRICE) -> Array:
    """(sizes, terms): from no terms upward, the better of the models that forward selection and
    backward elimination find. Only the second sees a pair whose difference matters, but it needs
    rows: with too few, it starts from where the first stops."""
    joint = models.beyond_shared(factor)
    rows = float(factor.count) - models.shared_axes.shape[1]
    forward = list(_forward(models, joint.copy(), rows, price))
    tall = len(models.owner) <= rows / 2
    start = np.ones(len(models), bool) if tall else forward[-1].terms
    backward = list(_backward(Remaining(models, joint, start), joint, rows, price))[::-1]

    def criterion(step: Step) -> float:
        return rows * np.log(max(step.rss, TINY)) + price * (models.sizes @ step.terms)

    pairs = zip(forward, backward, strict=False)
    return np.array([min(pair, key=criterion).terms for pair in pairs])


def _backward(remaining: Remaining, joint: Array, rows: float, price: float) -> Iterator[Step]:
    models, total = remaining.models, joint[:, -1] @ joint[:, -1]
    later = 1 - TIE * np.arange(len(models))
    while True:
        explained, lost = remaining.explained()
        yield Step(remaining.terms.copy(), total - explained)
        if not remaining.terms.any():
            return
        variance = max(total - explained, 0) / max(rows - len(remaining.columns), 1)
        worth = lost * later - price * variance * models.sizes
        remaining.remove(int(np.argmin(np.where(remaining.removable, worth, np.inf))))


def _forward(models: Submodels, joint: Array, rows: float, price: float) -> Iterator[Step]:
    """It stops short of more than half as many columns as there are rows."""
    waiting, room = models.sizes > 0, rows / 2
    joint[:, :-1] *= ratio(1, column_norms(joint[:, :-1]))
    while True:
        response, lengths = joint[:, -1], column_norms(joint[:, :-1])
        yield Step(~waiting & (models.sizes > 0), float(response @ response))
        ready = waiting & ~models.lower[:, waiting].any(axis=1) & (models.sizes <= room)
        if not ready.any():
            return
        gains, cross = np.zeros(len(models)), response @ joint[:, :-1]
        gains[models.owner] = ratio(cross, lengths * (lengths > SPANNED)) ** 2
        for several in np.flatnonzero(ready & (models.sizes > 1)):
            own = slice(*models.owner.searchsorted([several, several + 1]))
            gram = joint[:, own].T @ joint[:, own] + RIDGE * np.eye(models.sizes[several])
            gains[several] = cross[own] @ np.linalg.solve(gram, cross[own])
        variance = response @ response / (rows / 2 + room)
        term = np.argmax(np.where(ready, gains - price * variance * models.sizes, -np.inf))
        basis = _basis(joint, models.owner == term)
        joint -= basis @ (basis.T @ joint)
        waiting[term], room = False, room - models.sizes[term]


def _basis(joint: Array, columns: Array) -> Array:
    vectors, lengths, _ = np.linalg.svd(joint[:, :-1][:, columns], full_matrices=False)
    return vectors[:, lengths > SPANNED]
