"""A few sums over every cell of the data, by which a later pass can tell that they have changed."""

import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, less_offset
from shrinkreg.engine import Prepared
from shrinkreg.errors import DataError

ROUNDING = 1e-12  # of a sum over all the rows, relative to its terms, with room to spare


class ChangedError(DataError):
    def __init__(self) -> None:
        super().__init__(
            "The data were changed in place after the fit, and were too large for it to keep a "
            "copy. Fit again, or pass a copy of the data."
        )


@dataclass(frozen=True)
class Probe:
    """An irregular mix of the columns. Any edit moves its products with them or with y."""

    lengths: Array  # (1 + p,) of the columns [1, x]

    @cached_property
    def mix(self) -> Array:
        turns = np.arange(len(self.lengths))
        shares = (-1) ** turns * (1.5 + np.sin(turns))
        return shares / np.linalg.norm(shares) / self.lengths

    @np.errstate(all="ignore")
    def sums(self, rows: Rows) -> Array:
        """Its weighted products with 1, x and y, and then y's own."""
        x, y, weights = rows.matrix, less_offset(rows), rows.total_weights
        mixed, weighted = self.mix[0] + x @ self.mix[1:], y
        if weights is not None:
            mixed, weighted = mixed * weights, y * weights
        return np.concatenate([[mixed.sum()], mixed @ x, [mixed @ y, weighted @ y]])


@dataclass(frozen=True)
class Imprint:
    """The probe's sums at the time of the fit."""

    probe: Probe
    sums: Array

    @staticmethod
    def of(prepared: Prepared) -> "Imprint":
        """A least-squares factor determines them. For any other base, they take a pass."""
        spread, factor = prepared.base_fit.case_spread, prepared.base_fit.information
        lengths = np.r_[np.sqrt(spread.total), spread.raw[: prepared.rows.width]]
        probe = Probe(np.where(lengths > 0, lengths, 1))
        if not prepared.base.closed_form:
            return Imprint(probe, prepared.rows.reduce(probe.sums, operator.add))
        root, y = factor.about(0 * factor.origin).root, factor.response
        mixed = root @ probe.mix
        return Imprint(probe, np.r_[mixed @ root, mixed @ y, y @ y + factor.rss])

    def require(self, sums: Array) -> None:
        """Refuse rows whose sums are not these."""
        sizes = np.r_[self.probe.lengths, np.sqrt(self.sums[-1]), self.sums[-1]]
        if not (np.abs(sums - self.sums) <= ROUNDING * sizes).all():
            raise ChangedError
