"""The least ½|z - R γ|² + t Σ|γ| at every t, for each member of a batch.

As t falls, γ moves in straight lines, and turns where a coefficient leaves or reaches zero. Each
turn changes the active columns' pseudo-inverse by rank one.
"""

from typing import Protocol

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.sizes import CACHE_VALUES

TINY = 1e-280  # in place of a coefficient that has just entered
TIED = 1e-12  # of t: the least gap, so that rounding does not bring in a repeated column
DEPENDENT = 1e-20  # a column of whose squared length the active ones leave this little stays out
CANCELLED = 1e-4  # and one of which they leave this little is projected twice


class Columns(Protocol):
    """Those of each member's R."""

    def products(self, vectors: Array) -> Array:
        """(members, p): their inner products with vectors (members, m)."""

    def each(self, chosen: Array) -> Array:
        """(members, m): one column of each member."""


class Homotopy:
    """It goes only as far as it is asked to, and remembers the way.

    Args:
        columns: those of R.
        z: (members, m).
        rank: (members,) that of R, or a little more.
    """

    def __init__(self, columns: Columns, z: Array, rank: Array) -> None:
        self.correlations = columns.products(z)
        (members, p), m = self.correlations.shape, z.shape[1]
        self.columns, self.rank, self.members = columns, rank, np.arange(members)
        self.t = np.abs(self.correlations).max(axis=1)
        self.outside = np.ones((members, p + 1))  # 1 for the columns that may enter
        # Each active column has a slot. An empty one points to a spare column, and holds zeros.
        slots = min(p, m) + 1
        self.held = np.full((members, slots), p)
        self.signs, self.gamma = np.zeros((2, members, slots))
        self.active, self.inverse = np.zeros((2, members, slots, m))
        self.used = 1  # slots, by any member so far
        self.lines: list[tuple[Array, Array, Array, Array]] = []  # t, held, γ and its slope

    @np.errstate(all="ignore")  # a member that has reached t = 0 goes through the motions
    def at(self, t: Array) -> Array:
        """(candidates, members, p), for t (candidates, members)."""
        least, p = np.fmin.reduce(t, axis=0), self.correlations.shape[1]
        most_turns = 100 + 50 * self.held.shape[1]
        while not self.lines or ((self.t > least).any() and len(self.lines) < most_turns):
            self._follow_line()
        starts, *lines = map(np.array, zip(*self.lines, strict=True))
        line = np.maximum((starts[:, None] > t).sum(axis=0) - 1, 0), self.members
        held, gamma, slope = (each[..., : self.used][line] for each in lines)
        found = np.zeros((*t.shape, p + 1))
        gamma += np.maximum(starts[line] - t, 0)[..., None] * slope
        np.put_along_axis(found, held, gamma, axis=-1)
        found[~(t >= self.t)] = np.nan
        return found[..., :p]

    def _follow_line(self) -> None:
        """To the next turn. Each rate is one over the fall in t that would bring its event."""
        members, used, t = self.members, self.used, self.t
        signs, inverse = self.signs[:, :used], self.inverse[:, :used]
        move = (signs[:, None] @ inverse).mT  # of the fitted values, as t falls by 1
        slope = np.zeros(self.gamma.shape)
        slope[:, :used] = (inverse @ move)[..., 0]
        fall = self.columns.products(move[..., 0])
        self.lines.append((t, self.held.copy(), self.gamma, slope))

        bound, least = t[:, None], TIED * t[:, None] + TINY
        rates = (1 - fall) / np.maximum(bound - self.correlations, least)
        downward = (1 + fall) / np.maximum(bound + self.correlations, least)
        np.maximum(rates, downward, out=rates)
        rates *= self.outside[:, :-1]
        column = rates.argmax(axis=1)
        entry = rates[members, column] * (np.abs(signs).sum(axis=1) < self.rank)
        rates = -slope * self.signs / np.maximum(self.gamma * self.signs, TINY)
        slot = rates.argmax(axis=1)
        departure = rates[members, slot]

        step = np.fmin(1 / np.abs(np.maximum(entry, departure)), t)
        self.t, self.gamma = t - step, self.gamma + step[:, None] * slope
        self.correlations -= step[:, None] * fall
        going = self.t > 0
        self._turn(going & (entry > departure), column, going & (entry <= departure), slot)

    def _turn(self, enters: Array, column: Array, leaves: Array, slot: Array) -> None:
        """Greville's update of the pseudo-inverse, which has one form for both events."""
        members, spare = self.members, self.correlations.shape[1]
        active, inverse = self.active[:, : self.used], self.inverse[:, : self.used]
        vector = np.where(
            leaves[:, None], inverse[members, slot * leaves], self.columns.each(column)
        )
        shares = inverse @ vector[..., None]
        new = vector - (shares.mT @ active)[:, 0] * enters[:, None]
        whole, square = dot(vector, vector), dot(new, new)
        if (square < CANCELLED * whole).any():
            more = (inverse @ new[..., None]) * enters[:, None, None]
            shares, new = shares + more, new - (more.mT @ active)[:, 0]
            square = dot(new, new)
        self.outside[members, np.where(enters, column, spare)] = 0
        enters = enters & (square > DEPENDENT * whole)
        new *= np.where(enters | leaves, 1 / square, 0)[:, None]
        step = max(CACHE_VALUES // inverse[0].size, 1)
        for part in (slice(first, first + step) for first in range(0, len(members), step)):
            inverse[part] -= np.einsum("ia,im->iam", shares[part, :, 0], new[part])

        # Members with no event write zeros to a slot that is empty already.
        slot = np.where(leaves, slot, self.held.argmax(axis=1))
        at, kept = (members, slot), enters[:, None]
        self.held[at] = np.where(enters, column, spare)
        self.signs[at], self.gamma[at] = np.sign(self.correlations[members, column]) * enters, 0
        self.active[at], self.inverse[at] = vector * kept, new * kept
        if leaves.any():  # which also frees any column that was kept out as dependent
            self.outside[leaves] = 1
            self.outside[members[:, None], self.held] = 0
        self.used = max(self.used, int(slot.max()) + 1)
